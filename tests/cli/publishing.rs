//! `loop publish`, with the real `gh` and a mock of GitHub.

use std::fs;

use serde_json::{Value, json};

use crate::github::{Fault, GitHub, LOGIN, URL, comment};
use crate::stage::{Stage, run};

const INSIDE: &str = "[P1] [work.txt:20] It is wrong. Ask @octocat, and it closes #3.";
const RANGE: &str = "[P2] [work.txt:19-30] It runs on.";
const OUTSIDE: &str = "[P2] [work.txt:2] This line is not in the diff.";

/// A pushed branch that changes line 20 of `work.txt`.
pub fn pull_request() -> (Stage, GitHub) {
    let stage = Stage::without_server();
    stage.sh("seq 40 > work.txt; git add .; git commit -qm first").exits(0);
    let github = GitHub::serve(&stage);
    stage.sh("seq 40 | sed s/20/twenty/ > work.txt; git commit -qam work; git push -qu origin work").exits(0);
    (stage, github)
}

/// Has a reviewer raise these findings, and returns the loop's id.
pub fn review(stage: &Stage, flags: &str, findings: &[&str]) -> String {
    let answer = match findings {
        [] => "Verdict: APPROVE".to_owned(),
        _ => format!("Verdict: REQUEST CHANGES\\n\\n- {}", findings.join("\\n- ")),
    };
    stage.cli("codex", &format!("say '{answer}'"));
    let ran = stage.run(&format!("review --json --reviewer headless:codex {flags}"));
    ran.exits(i32::from(!findings.is_empty())).json()["id"].as_str().unwrap().to_owned()
}

fn body(comment: &Value) -> &str {
    comment["body"].as_str().unwrap()
}

#[test]
fn findings_go_on_their_lines_and_a_later_pass_updates_the_summary() {
    let (stage, github) = pull_request();
    review(&stage, "", &[INSIDE, RANGE, OUTSIDE]);
    github.run(&stage, "publish").exits(0).mentions(URL).mentions("2 new");
    {
        let state = github.state();
        let places = state.inline.iter().map(|it| json!([it["path"], it["start_line"], it["line"]]));
        assert_eq!(places.collect::<Value>(), json!([["work.txt", null, 20], ["work.txt", 19, 23]]));
        assert!(body(&state.inline[0]).ends_with("Ask @octocat, and it closes #3.`"), "{}", state.inline[0]);
        assert!(body(&state.comments[0]).contains("This line is not in the diff."));
        assert_eq!(state.reviews[0]["event"], "COMMENT");
        let status = ["context", "state", "sha", "target_url"].map(|key| &state.statuses[0][key]);
        assert_eq!(json!(status), json!(["loop/review", "failure", state.head(), state.comments[0]["html_url"]]));
    }
    github.run(&stage, "publish").exits(0).mentions("Summary: unchanged").mentions("0 new, 2 there already");

    stage.sh("echo fix >> work.txt").exits(0);
    review(&stage, "", &[]);
    stage.sh("git commit -qam fix; git push -q").exits(0);
    github.run(&stage, "publish").exits(0).mentions("Summary: updated");
    let state = github.state();
    assert_eq!((state.comments.len(), state.inline.len(), state.reviews.len()), (1, 2, 1));
    assert!(body(&state.comments[0]).contains(&format!("commit {}", &state.head()[..12])));
    assert_eq!(json!([state.statuses[2]["state"], state.statuses[2]["sha"]]), json!(["success", state.head()]));
}

#[test]
fn a_dry_run_shows_just_what_is_then_sent() {
    let (stage, github) = pull_request();
    review(&stage, "", &[INSIDE, OUTSIDE]);
    let shown = github.run(&stage, "publish --dry-run").exits(0).mentions("loop/review is failure").stdout;
    assert_eq!(github.run(&stage, "publish --dry-run --json").exits(0).json()["comments"][0]["line"], 20);
    assert_eq!(github.state().writes, [""; 0]);
    github.run(&stage, "publish").exits(0);
    let state = github.state();
    for sent in [&state.comments[0], &state.inline[0], &state.reviews[0]] {
        assert!(shown.contains(body(sent)), "{sent} is not in {shown}");
    }
}

#[test]
fn a_failure_halfway_leaves_no_duplicate() {
    let (stage, github) = pull_request();
    review(&stage, "", &[INSIDE]);
    for fault in [Fault::LoseAnswer("reviews"), Fault::LoseAnswer("comments"), Fault::Refuse("statuses", 500)] {
        github.state().fault = Some(fault);
        github.run(&stage, "publish").exits(3).mentions("run this again");
    }
    github.run(&stage, "publish").exits(0);
    let state = github.state();
    assert_eq!([&state.reviews, &state.inline, &state.comments, &state.statuses].map(Vec::len), [1; 4]);
}

#[test]
fn comments_that_github_does_not_take_go_in_the_summary() {
    let (stage, github) = pull_request();
    review(&stage, "", &[&format!("{INSIDE} {} The end.", "And so on. ".repeat(30))]);
    github.state().fault = Some(Fault::Refuse("reviews", 422));
    github.run(&stage, "publish").exits(0).mentions("did not take the inline comments");
    let state = github.state();
    let (unfolded, _) = body(&state.comments[0]).split_once("<details>").unwrap();
    assert!(state.inline.is_empty() && unfolded.contains("The end."), "{unfolded}");
}

#[test]
fn its_own_comments_are_found_on_any_page_and_a_strangers_never_count() {
    let (stage, github) = pull_request();
    review(&stage, "", &[INSIDE]);
    let planned = github.run(&stage, "publish --dry-run --json").exits(0).json();
    let forged = |body: &Value| (1..=230).map(|id| comment(id, "stranger", body.as_str().unwrap())).collect::<Vec<_>>();
    github.state().comments = forged(&planned["summary"]);
    github.state().inline = forged(&planned["comments"][0]["body"]);
    github.run(&stage, "publish").exits(0).mentions("Summary: posted").mentions("1 new");
    github.run(&stage, "publish").exits(0).mentions("Summary: unchanged").mentions("0 new");
    let state = github.state();
    assert_eq!((state.comments.len(), state.inline.len()), (231, 231));
    assert_eq!(state.comments[230]["user"]["login"], LOGIN);
}

#[test]
fn a_huge_review_keeps_to_githubs_limits() {
    let (stage, github) = pull_request();
    let mut findings = vec![format!("[P0] [work.txt:20] {}", "Très long. ".repeat(9000))];
    findings.extend((1..400).map(|nth| format!("[P2] [work.txt:21] Fault {nth}. {}", "More on it. ".repeat(20))));
    review(&stage, "", &findings.iter().map(String::as_str).collect::<Vec<_>>());
    github.run(&stage, "publish").exits(0).mentions("50 new");
    github.run(&stage, "publish").exits(0).mentions("0 new");
    let state = github.state();
    assert!(body(&state.inline[0]).contains("(cut short)") && body(&state.comments[0]).contains("Open findings: 400"));
}

#[test]
fn a_head_with_other_files_is_refused_and_one_with_the_same_files_is_not() {
    let (stage, github) = pull_request();
    stage.sh("echo more > more.txt").exits(0);
    review(&stage, "", &[]);
    github.run(&stage, "publish").exits(2).mentions("it differs in more.txt");
    stage.sh("git add .; git commit -qm more; git push -q; git clone -qb work ~/github.git ~/other").exits(0);
    stage.sh("cd ~/other; echo late >> work.txt; git commit -qam late; git push -q").exits(0);
    github.run(&stage, "publish").exits(2).mentions("is not here");
    stage.sh("git fetch -q ~/github.git work").exits(0);
    github.run(&stage, "publish").exits(2).mentions("is not what loop");
    assert_eq!(github.state().writes, [""; 0]);

    stage.sh("cd ~/other; git revert --no-edit HEAD; git push -q; cd -; git fetch -q ~/github.git work").exits(0);
    github.run(&stage, "publish").exits(0).mentions("loop/review is success");
    let state = github.state();
    assert_eq!(state.statuses[0]["sha"], state.head());
}

#[test]
fn a_pass_is_not_published_after_a_later_finding_or_for_a_part_of_the_change() {
    let (stage, github) = pull_request();
    let (pass, later) = (review(&stage, "", &[]), review(&stage, "", &[INSIDE]));
    github.run(&stage, &format!("publish {pass}")).exits(2).mentions(&format!("loop publish {later}"));
    stage.sh("for n in 1 2; do echo more $n >> work.txt; git commit -qam more; done; git push -q").exits(0);
    review(&stage, "--base HEAD~1", &[]);
    github.run(&stage, "publish").exits(2).mentions("part of pull request 7 is not reviewed");
    assert_eq!(github.state().writes, [""; 0]);
}

#[test]
fn the_pull_request_is_that_of_the_loops_branch_even_after_its_worktree_is_gone() {
    let (mut stage, github) = pull_request();
    stage.sh("git switch -q main; git worktree add -q ~/side work").exits(0);
    let main = std::mem::replace(&mut stage.repo, stage.home.join("side"));
    let id = review(&stage, "", &[INSIDE]);
    stage.repo = main;
    stage.sh("git worktree remove --force ~/side").exits(0);
    github.run(&stage, &format!("publish {id}")).exits(0).mentions("1 new");
}

#[test]
fn a_pull_request_is_fetched_reviewed_and_published_from_a_clone_that_lacks_it() {
    let (stage, github) = pull_request();
    // The mock does not speak git, so `origin` is fetched from its folder, and `web` tells `gh` the repository.
    stage
        .sh("git push -q origin work:refs/pull/7/head; git switch -q main; git branch -qD work
             git update-ref -d refs/remotes/origin/work; git reflog expire --expire=now --all; git gc -q --prune=now
             git config url.$HOME/github.git.insteadOf http://github.localhost/acme/demo.git
             git remote add web http://github.localhost/acme/demo; git for-each-ref > ~/refs")
        .exits(0);
    let codex = stage.cli("codex", &format!("say 'Verdict: REQUEST CHANGES\\n\\n- {INSIDE}'"));
    let id = github.run(&stage, "review 7 --json --reviewer headless:codex").exits(1).json()["id"].clone();
    assert!(["work.txt", "Spell out twenty"].iter().all(|words| codex.given(1, "stdin").contains(words)));
    stage.sh("git for-each-ref | cmp - ~/refs; test -z \"$(git status --porcelain)\"").exits(0);
    github.run(&stage, &format!("publish {}", id.as_str().unwrap())).exits(0).mentions("1 new");
}

#[test]
fn each_missing_piece_is_named() {
    let (stage, github) = pull_request();
    stage.sh("git switch -qc elsewhere").exits(0);
    review(&stage, "", &[]);
    github.run(&stage, "publish").exits(2).mentions("no pull requests found");
    github.run(&stage, "publish --pr 8").exits(2).mentions("Could not resolve");
    github.run(&stage, &format!("publish --dry-run --pr {URL}")).exits(0);
    github.state().closed = true;
    github.run(&stage, "publish --pr 7").exits(2).mentions("is closed");
    fs::create_dir(stage.home.join("only")).unwrap();
    let without_gh = r#"ln -s "$(command -v git)" "$(command -v loop)" ~/only; PATH=~/only; loop publish"#;
    stage.sh(without_gh).exits(2).mentions("install GitHub's CLI");
}

#[test]
fn a_pull_request_is_judged_by_its_base_as_it_is_now() {
    let (stage, github) = pull_request();
    stage.sh("git config url.\"$HOME/github.git\".insteadOf http://github.localhost/acme/demo.git").exits(0);
    review(&stage, "", &[]);
    let publish =
        || run(github.command(&stage).env("GH_REPO", "github.localhost/acme/demo").args(["publish", "--pr", "7"]), "");
    // Without the fetch, the trunk's new commit would be taken for the branch's own.
    stage
        .sh("git switch -q main; echo x > mate.txt; git add .; git commit -qm mate; git push -q ~/github.git main")
        .exits(0);
    stage
        .sh("git switch -q work; git rebase -q main; git push -qf; git update-ref refs/remotes/origin/main main~1")
        .exits(0);
    publish().exits(0).mentions("is success");
    stage.sh("git push -qf ~/github.git main~1:main; git update-ref refs/remotes/origin/main main").exits(0);
    publish().exits(2).mentions("mate.txt");
}

#[test]
fn without_push_access_the_comments_are_posted_and_no_status_is_set() {
    let (stage, github) = pull_request();
    review(&stage, "", &[INSIDE]);
    github.state().fault = Some(Fault::Refuse("statuses", 403));
    github.run(&stage, "publish").exits(0).mentions("no status was set");
    let state = github.state();
    assert_eq!((state.inline.len(), state.comments.len(), state.statuses.len()), (1, 1, 0));
}

#[test]
fn a_nit_is_folded_in_the_summary_and_gets_no_inline_comment() {
    let (stage, github) = pull_request();
    review(&stage, "", &["[nit] [work.txt:21] A typo.", INSIDE]);
    github.run(&stage, "publish").exits(0).mentions("1 new");
    let state = github.state();
    let (unfolded, folded) = body(&state.comments[0]).split_once("<details>\n<summary>And 1 nit<").unwrap();
    assert!(unfolded.contains("It is wrong.") && !unfolded.contains("A typo.") && folded.contains("A typo."));
}

#[test]
fn a_merged_pull_request_is_reviewed_as_the_change_that_it_made() {
    for merge in ["git merge -q --no-ff -m merged work", "git merge -q --squash work; git commit -qm squashed"] {
        let (stage, github) = pull_request();
        stage
            .sh(&format!(
                "git push -q origin work:refs/pull/7/head; git switch -q main
                 echo x > before.txt; git add .; git commit -qm before; {merge}
                 echo x > after.txt; git add .; git commit -qm after; git push -q origin main; git branch -qD work
                 git config url.$HOME/github.git.insteadOf http://github.localhost/acme/demo.git
                 git remote add web http://github.localhost/acme/demo"
            ))
            .exits(0);
        github.state().merged = true;
        let codex = stage.cli("codex", &format!("say 'Verdict: REQUEST CHANGES\\n\\n- {INSIDE}'"));
        github.run(&stage, "review 7 --reviewer headless:codex").exits(1).mentions("work.txt:20: P1");
        let request = codex.given(1, "stdin");
        assert!(request.contains("+twenty"), "{merge}: {request}");
        assert!(!request.contains("before.txt") && !request.contains("after.txt"), "{merge}: {request}");
    }
}
