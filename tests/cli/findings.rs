//! Findings that no reviewer raised: the user's own, and those of the project's checks.

use serde_json::json;

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{READY, Stage};
use crate::standing::{branch, on_branch};

const DISPUTE: &str = "- F1: disputed - It cannot happen.\n\n## Validation\n\nRan it.\n\nready for cross-review";

fn with_checks(stage: Stage, checks: &str) -> Stage {
    stage.sh(&format!("mkdir -p ~/.config/loop; cat >> ~/.config/loop/config.toml <<'END'\n{checks}\nEND")).exits(0);
    stage
}

#[test]
fn the_users_finding_takes_back_a_pass_until_a_review_of_the_fix() {
    let stage = branch();
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("mkdir sub; cd sub; loop add ../work.txt:3 'It is mine.'").exits(0).mentions("Added F1");
    assert_eq!(stage.run("add work.txt:4-5 Another. --severity nit --json").exits(0).json()["findings"], json!(["F2"]));
    stage.stands("", "rejected");
    stage.run("report").exits(0).mentions("It is mine.");
    stage.reviewed(APPROVE, "").exits(1).mentions("work.txt:3: P1: It is mine. [F1]");
    assert!(stage.last_request().contains("raised by the user"));
    stage.sh("echo fix >> work.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.stands("", "clean");
}

#[test]
fn a_place_that_is_not_there_is_refused() {
    let stage = branch();
    for (place, cause) in [
        ("wrok.txt:1", "no file wrok.txt"),
        ("work.txt:99", "ends at line 49"),
        ("work.txt:0", "count from 1"),
        ("/etc/hosts:1", "no place"),
        (".git/config:1", "no place"),
        ("work.txt:9-3", "give the lines as 3-9"),
    ] {
        stage.run(&format!("add {place} Wrong.")).exits(2).mentions(cause);
    }
}

#[test]
fn a_dispute_of_the_users_finding_comes_back_and_the_ruling_goes_out() {
    let stage = on_branch(Stage::new());
    let replies = json!([{"say": DISPUTE}, {"run": "echo fix >> work.txt", "say": READY}]);
    let (worker, codex) = (stage.agent("claude", json!({"replies": replies})), stage.cli("codex", APPROVE));
    stage.run("add work.txt:3 MINE").exits(0);
    let start = format!("start --wait --worker {} --reviewer headless:codex", worker.pane);
    stage.run(&start).exits(1).mentions("loop uphold");
    assert_eq!(codex.calls(), 0);
    assert!(stage.run("uphold --reason RULING --json").exits(0).json()["id"].is_string());
    stage.run("wait").exits(0);
    assert!(worker.request(1).contains("RULING") && stage.last_request().contains("RULING"));
}

#[test]
fn a_red_check_is_a_finding_and_no_reviewer_is_paid_until_it_passes() {
    let check =
        r#"checks = ["echo ran >> ~/runs; grep -q fix work.txt || { seq 999; echo $MY_TOKEN RED >&2; exit 7; }"]"#;
    let stage = with_checks(branch(), check);
    let codex = stage.cli("codex", OBJECT);
    let red =
        stage.sh("MY_TOKEN=made-up-value loop review --reviewer headless:codex").exits(1).mentions("exited with 7");
    assert!(red.stdout.contains("[REDACTED] RED") && !red.stdout.contains("\n    500\n") && codex.calls() == 0);
    stage.stands("", "rejected");
    stage.sh("echo fix >> work.txt").exits(0);
    assert_eq!(stage.reviewed(OBJECT, "").exits(1).stdout, "work.txt:1: P1: It is wrong. [F2]\n");
    assert!(stage.last_request().contains("Checks that have passed"));
    stage.reviewed(OBJECT, "").exits(1);
    assert_eq!(stage.sh("cat ~/runs").stdout, "ran\nran\n");
}

#[test]
fn a_waived_check_does_not_block_the_same_files() {
    let stage = with_checks(branch(), r#"checks = ["echo $$; false"]"#);
    stage.reviewed(APPROVE, "").exits(1);
    stage.run("waive F1 --reason Known.").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
}

#[test]
fn a_check_is_ended_with_its_children_at_its_limit() {
    let stage = with_checks(branch(), "check_timeout = '1s'\nchecks = ['sleep 600 & echo $! > ~/child; wait']");
    stage.reviewed(APPROVE, "").exits(1).mentions("check_timeout");
    stage.sh("! ps -o stat= -p $(cat ~/child) | grep -v Z").exits(0);
}

#[test]
fn a_projects_checks_need_approval_and_no_check_runs_on_a_strangers_commits() {
    let stage = branch();
    stage.mate_lands("echo 'checks = [\"touch ~/ran\"]' > .loop.toml");
    stage.sh("git rebase -q origin/main").exits(0);
    stage.reviewed(APPROVE, "").exits(0).mentions("loop config --trust");
    stage.sh("loop config --trust; git commit -q --allow-empty -m x --author 'Other <other@example.invalid>'").exits(0);
    stage.reviewed(APPROVE, "--base HEAD~2").exits(0).mentions("other@example.invalid").mentions("--checks");
    stage.sh("test ! -e ~/ran").exits(0);
    stage.reviewed(APPROVE, "--checks").exits(0);
    stage.sh("rm ~/ran").exits(0);
}

#[test]
fn a_check_that_is_left_out_keeps_its_finding_and_one_that_is_corrected_does_not() {
    let stage = with_checks(branch(), "checks = ['nosuch']");
    stage.reviewed(APPROVE, "").exits(1);
    stage.sh("echo x >> work.txt; git commit -qam x --author 'Other <other@example.invalid>'").exits(0);
    stage.reviewed(APPROVE, "").exits(1).mentions("the checks were left out");
    stage.sh("echo \"checks = ['true']\" > ~/.config/loop/config.toml").exits(0);
    stage.reviewed(APPROVE, "--checks").exits(0);
    stage.stands("", "clean");
}

#[test]
fn a_check_shows_no_value_of_an_ignored_file_of_secrets() {
    let stage = with_checks(branch(), "checks = ['cut -d= -f2 .env; false']");
    stage.sh("echo .env > .git/info/exclude; echo 'DB=\"made-up-value\"' > .env").exits(0);
    assert!(!stage.reviewed(APPROVE, "").exits(1).mentions("[REDACTED]").stdout.contains("made-up"));
}

#[test]
fn the_users_finding_blocks_whatever_blocks_of_the_reviewers() {
    let stage = with_checks(branch(), "block_on = 'P0'");
    stage.run("add work.txt:3 Mine. --severity nit").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn a_list_of_added_findings_is_not_taken_for_a_review() {
    let stage = branch();
    stage.run("add work.txt:3 Mine.").exits(0);
    let report = stage.run("report").exits(0).mentions("from the user: `Mine.`").stdout;
    assert!(!report.contains("Reviewed") && !report.contains("Reviewers"), "{report}");
    assert!(!stage.run("status").exits(0).mentions("people added").stdout.contains("Record"));
    stage.run("report --format sarif").exits(0).mentions(r#""executionSuccessful": false"#);
    stage.run("stats").exits(0).mentions("No loop to count");
}

#[test]
fn the_report_says_which_checks_passed_and_that_a_red_one_kept_reviewers_away() {
    let stage = with_checks(branch(), "checks = ['true', 'grep -q fix work.txt']");
    stage.reviewed(APPROVE, "").exits(1).mentions("no reviewer was asked");
    stage.run("report").exits(0).mentions("passed on these files: `true`\n").mentions("from a check");
    stage.sh("echo fix >> work.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.run("report").exits(0).mentions("these files: `true`, `grep -q fix work.txt`").mentions("passes now");
}

#[test]
fn a_file_whose_name_looks_like_a_place_takes_a_finding() {
    let stage = branch();
    stage
        .sh("mkdir e; seq 3 | tee c:12 > 'e/x#L3'; loop add c:12:2 A.; loop add c:12 B.; cd e; loop add 'x#L3:1-2' C.")
        .exits(0);
    stage.run(r#"add "c:12":3 D."#).exits(0);
    let log = stage.run("report --format sarif").exits(0).json();
    let places = log["runs"][0]["results"].as_array().unwrap().iter().map(|it| &it["locations"][0]["physicalLocation"]);
    let places: Vec<_> = places.map(|it| json!([it["artifactLocation"]["uri"], it["region"]["endLine"]])).collect();
    assert_eq!(json!(places), json!([["c%3A12", 2], ["c%3A12", null], ["e/x%23L3", 2], ["c%3A12", 3]]));
}

#[test]
fn an_added_finding_joins_the_reviewers_in_one_list() {
    let stage = branch();
    stage.sh("echo draft >> work.txt").exits(0);
    stage.reviewed(r"say 'Verdict: ISSUES\n\n- [nit] [work.txt:41] A name.\n- [P0] [work.txt:42] Grave.'", "").exits(1);
    stage.run("add work.txt:27 Mine.").exits(0);
    let report = stage.run("report --full").exits(0).mentions("Open findings: 3").mentions("findings, by codex").stdout;
    assert!(report.find("Grave.") < report.find("Mine.") && report.find("Mine.") < report.find("A name."), "{report}");
    stage.run("report --format sarif").exits(0).mentions("Grave.");
    stage.run("status").exits(0).mentions("3 blocking findings");
    stage.run("accept --reason All.").exits(2).mentions("no pass covers");
    stage.run("waive --severity nit --reason Later.").exits(0).mentions("F1 [nit]").mentions("2 blocking");
    stage.run("waive F2 F3 --reason Never.").exits(0).mentions("0 blocking");
    stage.stands("", "unreviewed");
    stage.run("list").exits(0).mentions("settled");
    stage.run("waive --undo F2").exits(0);
    stage.run("check").exits(1).mentions("(F2)");
}

#[test]
fn a_finding_whose_fix_is_gone_shows_as_open_and_can_be_waived() {
    for (later_reviews, decision) in [(0, "waive F1"), (1, "waive --severity P1"), (0, "accept")] {
        let stage = branch();
        stage.reviewed(APPROVE, "").exits(0);
        stage.sh("loop add work.txt:42 Mine.; git tag before").exits(0);
        for _ in 0..=later_reviews {
            stage.sh("echo fix >> work.txt; git commit -qam fix").exits(0);
            stage.reviewed(APPROVE, "").exits(0);
        }
        stage.run("list").exits(0).mentions("settled  -      0");
        stage.sh("git reset -q --hard before").exits(0);
        let report = stage.run("report").exits(0).mentions("Open findings: 1").stdout;
        assert!(!report.contains("Closed findings") && !report.contains("Left open"), "{report}");
        stage.run("status").exits(0).mentions("1 blocking finding open");
        stage.run(&format!("{decision} --reason Fine.")).exits(0);
        stage.stands("", "clean");
        stage.run("report").exits(0).mentions("Waived findings: 1");
    }
}

#[test]
fn a_loop_whose_worktree_was_removed_gives_advice_and_a_path_that_work() {
    let stage = branch();
    stage.cli("codex", OBJECT);
    stage
        .sh("git switch -q main; git worktree add -q ~/other work; cd ~/other; loop review --reviewer headless:codex")
        .exits(1);
    stage.sh("git worktree remove --force ~/other; git switch -q work").exits(0);
    assert!(!stage.run("waive F1 --reason Fine.").exits(0).mentions("worktree was removed").stdout.contains("accept"));
    let record = stage.status()["artifacts"].as_str().unwrap().to_owned();
    assert!(std::path::Path::new(&record).join("CROSS-REVIEW-LOOP.json").is_file(), "{record}");
}

#[test]
fn a_finding_on_a_branch_with_no_change_says_that_it_stays_there_and_is_fixed_there() {
    let stage = on_branch(Stage::new());
    let worker = stage.agent("claude", json!({"replies": [{"run": "echo fix >> work.txt", "say": READY}]}));
    stage.cli("codex", APPROVE);
    stage.sh("git switch -q main; loop add work.txt:3 MINE").exits(0).mentions("It stays on main");
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane)).exits(0);
    assert!(worker.request(0).contains("MINE"));
    stage.stands("", "clean");
}
