//! `loop add --pr` and the answers of `loop publish`, with the real `gh` and a mock of GitHub.

use serde_json::{Value, json};

use crate::github::{Fault, GitHub, LOGIN, URL};
use crate::publishing::{pull_request, review};
use crate::stage::{Stage, run};

const HERE: &Value = &Value::Null;

/// The place and the words of each finding.
fn findings(stage: &Stage) -> Vec<(Value, String)> {
    let report = stage.run("report --json").exits(0).json();
    let mut all: Vec<_> = report["findings"].as_array().unwrap().iter().flat_map(|it| it.as_array().unwrap()).collect();
    all.sort_by_key(|finding| finding["id"].as_str());
    all.iter().map(|it| (it["location"].clone(), it["history"][0]["words"].as_str().unwrap().to_owned())).collect()
}

fn answers(github: &GitHub, thread: usize) -> Vec<String> {
    let state = github.state();
    let ours = state.inline.iter().filter(|it| it["in_reply_to_id"] == thread && it["user"]["login"] == LOGIN);
    ours.map(|reply| reply["body"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_unresolved_threads_of_people_with_write_access_are_taken_once() {
    let (stage, github) = pull_request();
    github.run(&stage, "add --pr").exits(0).mentions("Nothing new");
    {
        let mut state = github.state();
        for _ in 0..120 {
            state.begin_thread("mate", "Settled.", &json!({"isResolved": true}));
        }
        let first = state.begin_thread("mate", "Use digits.", &json!({"startLine": 19}));
        state.add_inline("stranger", "UNHEARD", Some(first));
        state.add_inline("owner", "Everywhere.", Some(first));
        state.begin_thread("owner", "Old.", &json!({"isOutdated": true, "line": null, "originalLine": 3}));
        state.begin_thread("owner", "Keep it.", &json!({"diffSide": "LEFT"}));
        for login in ["stranger", "", "hidden", "helper[bot]"] {
            let theirs = state.begin_thread(login, "Theirs.", HERE);
            state.add_inline("mate", "No.", Some(theirs));
        }
        state.begin_thread("mate", "<!-- loop:finding 1 -->\nOurs.", HERE);
    }
    github
        .run(&stage, "add --pr")
        .exits(0)
        .mentions("Added F1, F2, F3.")
        .mentions(&format!("{URL}#discussion_r121"))
        .mentions("without write access: helper[bot], stranger.")
        .mentions("their access: hidden.")
        .mentions("deleted account: ghost.");
    let first = "Use digits.\n\nowner replied: Everywhere.\n\n(Left out: 1 comment by people without write access.)";
    let expected = json!([
        ["work.txt:19-20", first],
        ["work.txt", "Old.\n\n(This is about line 3 of an earlier version of the file.)"],
        ["work.txt", "Keep it.\n\n(This is about line 20 of the base's version of the file.)"],
    ]);
    assert_eq!(json!(findings(&stage)), expected);
    stage.run("check").exits(1).mentions("F1");
    github.run(&stage, "add --pr 7").exits(0).mentions("Nothing new").mentions("3 unresolved threads");
    let named = github.run(&stage, "add --pr --from @Stranger --json").exits(0).json();
    assert_eq!(json!([named["findings"], named["knownThreads"]]), json!([["F4"], 3]));
    assert_eq!(github.state().writes, [""; 0]);
}

#[test]
fn a_threads_text_is_masked_and_bounded() {
    let (stage, github) = pull_request();
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let thread = github.state().begin_thread("mate", &format!("\x1b[2J {key} {}", "é".repeat(60_000)), HERE);
    for _ in 0..9 {
        github.state().add_inline("owner", &"More. ".repeat(900), Some(thread));
    }
    github.run(&stage, "add --pr").exits(0);
    let (_, text) = findings(&stage).remove(0);
    assert!(!text.contains(&key) && !text.contains('\x1b') && text.contains("owner replied"));
    assert!(text.chars().count() < 16_100 && text.ends_with("(cut short)"));
}

#[test]
fn an_agent_may_take_threads_but_not_choose_whose_or_make_them_milder() {
    let (stage, github) = pull_request();
    github.state().begin_thread("mate", "Use digits.", HERE);
    let as_agent = |flags: &[&str]| {
        let mut command = github.command(&stage);
        run(command.env("LOOP_REVIEWER", "1").args(["add", "--pr"]).args(flags), "")
    };
    as_agent(&["--from", "stranger"]).exits(2).mentions("only the user");
    as_agent(&["--severity", "nit"]).exits(2).mentions("only the user");
    as_agent(&[]).exits(0).mentions("Added F1");
}

#[test]
fn the_threads_of_other_work_or_of_a_closed_pull_request_are_refused() {
    let (stage, github) = pull_request();
    stage.sh("git switch -q main").exits(0);
    github.run(&stage, "add --pr 7").exits(2).mentions("gh pr checkout 7");
    github.state().closed = true;
    github.run(&stage, "add --pr 7").exits(2).mentions("is closed");
}

#[test]
fn a_thread_is_answered_once_for_each_new_state_whichever_loop_settled_it() {
    let (stage, github) = pull_request();
    let [fixed, waived] = ["Use digits.", "Rename it."].map(|text| github.state().begin_thread("mate", text, HERE));
    github.state().add_inline("stranger", "<!-- loop:answer open -->", Some(fixed));
    github.run(&stage, "add --pr").exits(0);
    github.run(&stage, "publish --dry-run").exits(0).mentions(&format!("Reply to {URL}#discussion_r1"));
    github.state().fault = Some(Fault::LoseAnswer("replies"));
    github.run(&stage, "publish").exits(3).mentions("run this again");
    github.run(&stage, "publish").exits(0).mentions("Threads answered: F2 open\n").mentions("is failure");

    stage.run("waive F2 --reason 'Ask @octocat.'").exits(0);
    stage.sh("echo fix >> work.txt; git commit -qam fix; git push -q").exits(0);
    review(&stage, "", &[]);
    stage.sh("echo more >> work.txt; git commit -qam more; git push -q").exits(0);
    review(&stage, "", &[]);
    github.run(&stage, "publish").exits(0).mentions("F1 fixed, F2 waived").mentions("is success");
    assert!(!github.run(&stage, "publish").exits(0).stdout.contains("Threads"));
    github.run(&stage, "add --pr").exits(0).mentions("Nothing new");

    let (fixed, waived) = (answers(&github, fixed), answers(&github, waived));
    assert!(
        matches!(&fixed[..], [open, last] if open.contains("still open") && last.contains("is fixed")),
        "{fixed:?}"
    );
    assert!(matches!(&waived[..], [_, last] if last.ends_with("`Ask @octocat.`")), "{waived:?}");
    assert!(github.state().reviews.is_empty());
}

#[test]
fn a_dispute_goes_to_the_thread_and_a_deleted_thread_gets_no_answer() {
    let (stage, github) = pull_request();
    stage.start_server();
    let [disputed, _] = ["Use digits.", "Gone."].map(|text| github.state().begin_thread("mate", text, HERE));
    github.run(&stage, "add --pr").exits(0);
    let say =
        "- F1: disputed - Words, @mate.\n- F2: disputed - No.\n\n## Validation\n\nRan it.\n\nready for cross-review";
    let worker = stage.agent("claude", json!({"replies": [{"say": say}]}));
    stage.cli("codex", crate::headless::APPROVE);
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane)).exits(1);
    assert!(worker.request(0).contains("mate, on the pull request"));
    github.state().inline.pop();
    github.run(&stage, "publish").exits(0).mentions("Threads answered: F1 disputed\n");
    assert!(answers(&github, disputed)[0].ends_with("`Words, @mate.`"));
}

#[test]
fn a_teammates_finding_names_its_author_and_thread_wherever_it_is_shown() {
    let (stage, github) = pull_request();
    github.state().begin_thread("mate", "Use digits.", HERE);
    github.run(&stage, "add --pr").exits(0);
    let link = format!("{URL}#discussion_r1");
    stage.run("report").exits(0).mentions(&format!("from [mate]({link}): `Use digits.`"));
    stage.run("report --format sarif").exits(0).mentions(&link);
    stage.cli("codex", r"say 'Verdict: REQUEST CHANGES\n\n- [nit] [work.txt:20] F1 still stands.'");
    let reviewed = stage.run("review --reviewer headless:codex").exits(1);
    reviewed.mentions("work.txt:20: P1: Use digits. [F1]\n").mentions(&format!("\n    From mate: {link}"));
    stage.run("report").exits(0).mentions(&format!("from [mate]({link})"));
}

#[test]
fn a_checkout_that_lacks_the_head_takes_no_thread() {
    let (stage, github) = pull_request();
    stage.sh("echo new >> work.txt; git commit -qam new; git push -q; git reset -q --hard HEAD~").exits(0);
    github.state().begin_thread("mate", "Not this.", &json!({"line": 41}));
    for line in ["add --pr", "add --pr 7"] {
        github.run(&stage, line).exits(2).mentions("git pull");
    }
    stage.sh("git merge -q --ff-only origin/work").exits(0);
    github.run(&stage, "add --pr").exits(0).mentions("work.txt:41");
    stage.reviewed(crate::headless::APPROVE, "").exits(1);
}

#[test]
fn a_thread_is_not_called_fixed_on_the_commit_that_it_was_written_on() {
    let (stage, github) = pull_request();
    let thread = github.state().begin_thread("mate", "Use digits.", HERE);
    let head = github.state().head();
    github.state().inline[0]["original_commit_id"] = json!(head);
    stage.sh("echo draft >> work.txt").exits(0);
    github.run(&stage, "add --pr").exits(0);
    stage.sh("git checkout -q work.txt").exits(0);
    review(&stage, "", &[]);
    github.run(&stage, "publish").exits(0);
    assert_eq!(answers(&github, thread), [""; 0]);
}

#[test]
fn a_threads_lines_follow_the_edits_that_the_pull_request_lacks() {
    let (stage, github) = pull_request();
    for lines in
        [json!({"line": 2}), json!({"startLine": 19}), json!({"line": 30, "originalLine": 30}), json!({"line": 33})]
    {
        github.state().begin_thread("mate", "Here.", &lines);
    }
    stage.sh("(seq 5; seq -f 'new %g' 8; tail -n +6 work.txt) > new; mv new work.txt; git commit -qam ahead").exits(0);
    stage.sh("grep -vx 30 work.txt > new; mv new work.txt").exits(0);
    github.run(&stage, "add --pr").exits(0);
    let expected = json!([
        ["work.txt:2", "Here."],
        ["work.txt:27-28", "Here."],
        ["work.txt", "Here.\n\n(This is about line 30 of an earlier version of the file.)"],
        ["work.txt:40", "Here."],
    ]);
    assert_eq!(json!(findings(&stage)), expected);
}

#[test]
fn an_added_finding_is_published_in_one_list_with_the_reviewers() {
    let (stage, github) = pull_request();
    review(&stage, "", &["[nit] [work.txt:19] A name.", "[P0] [work.txt:20] It is wrong."]);
    stage.run("add work.txt:21 Mine.").exits(0);
    github.run(&stage, "publish").exits(0).mentions("2 new").mentions("3 blocking findings open");
    assert!(github.state().comments[0]["body"].as_str().unwrap().contains("Open findings: 3\n\n- **F2** [P0]"));
    stage.run("waive F3 --reason No.").exits(0);
    github.run(&stage, "publish").exits(0).mentions("0 new, 1 there already").mentions("2 blocking findings open");
}
