//! `finish`, `accept`, waivers that last, and the account of a loop that is resumed.

use serde_json::json;

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{READY, Stage, run};

const REVIEW: &str = "review --reviewer headless:codex";
const NIT: &str = r"say 'Verdict: REQUEST CHANGES\n\n- [nit] [work.txt:1] A typo.'";

#[test]
fn finish_shows_reviewers_the_diff_since_their_last_review() {
    let stage = Stage::new().with_change();
    let worker =
        stage.agent("claude", json!({"replies": [{"say": READY}, {"run": "echo FIX >> work.txt", "say": READY}]}));
    let codex = stage.cli("codex", &format!("if [ $call = 1 ]; then {NIT}; else {APPROVE}; fi"));
    stage.run(&format!("start --worker {} --reviewer headless:codex --max-cycles 1 --wait", worker.pane)).exits(1);
    stage.run("finish --json").exits(0);
    stage.ends(0).mentions("It ended by a finish");
    let request = codex.given(2, "stdin");
    assert!(request.contains("\n CHANGED\n+FIX\n") && !request.contains("UNTRACKED"), "{request}");
    stage.run("check").exits(0);
}

#[test]
fn accept_needs_the_files_that_were_reviewed_and_then_counts_for_check() {
    let stage = Stage::without_server().with_change();
    let codex = stage.cli("codex", OBJECT);
    stage.run(REVIEW).exits(1);
    stage.sh("echo x > later.txt").exits(0);
    stage.run("accept --reason Fine").exits(2).mentions("later.txt");
    stage.sh("rm later.txt").exits(0);
    assert_eq!(stage.run("accept --reason Fine --json").exits(0).json()["status"], "clean");
    stage.run("check").exits(0);
    assert_eq!(codex.calls(), 1);
}

#[test]
fn status_offers_accept_only_for_the_files_that_were_reviewed() {
    let stage = Stage::without_server().with_change();
    stage.cli("codex", OBJECT);
    stage.run(REVIEW).exits(1);
    stage.run("waive F1 --reason Fine").exits(0);
    stage.run("status").mentions("loop accept");
    stage.sh("echo x > later.txt").exits(0);
    assert!(!stage.run("status").stdout.contains("loop accept"));
}

#[test]
fn a_waiver_lasts_in_every_worktree_until_its_code_changes_or_it_is_taken_back() {
    let stage = Stage::without_server().with_change();
    stage.sh("seq 20 > work.txt").exits(0);
    let says = |line: u32| stage.cli("codex", &OBJECT.replace("txt:1", &format!("txt:{line}")));
    says(10);
    stage.run(REVIEW).exits(1);
    stage.run("waive F1 --reason 'BY DESIGN'").exits(0);
    stage.run("prune --older-than 0s").exits(0);

    stage.sh("git worktree add -q ../side; (seq 100 129; seq 20) > ../side/work.txt").exits(0);
    let codex = says(40);
    run(stage.command("loop").args(REVIEW.split(' ')).current_dir(stage.home.join("side")), "")
        .exits(0)
        .mentions("Earlier waivers cover F1");
    assert!(
        codex.given(2, "stdin").contains("**W1** [P1] [work.txt:40]") && codex.given(2, "stdin").contains("BY DESIGN")
    );

    says(10);
    stage.sh("seq 20 | sed s/^10$/ten/ > work.txt").exits(0);
    assert_eq!(stage.run("waive --list --json").exits(0).json()[0]["holds"], false);
    stage.run(REVIEW).exits(1);
    stage.sh("seq 20 > work.txt").exits(0);
    stage.run(REVIEW).exits(0);
    stage.run("waive --undo W2").exits(2).mentions("no waiver W2");
    stage.run("check").exits(0);
    stage.run("waive --undo W1").exits(0).mentions("no waivers");
    stage.run("check").exits(1).mentions("open findings");
    stage.run(REVIEW).exits(1);
}

#[test]
fn a_resume_without_the_starts_key_takes_it_from_the_worker_or_sends_nothing() {
    for worker_has_it in [true, false] {
        let stage = Stage::new().with_change();
        if worker_has_it {
            stage.tmux(&["set-environment", "-g", "OPENAI_API_KEY", "the-key"]);
        }
        let worker = stage.agent("claude", json!({"replies": [{"run": "echo more >> work.txt", "say": READY}]}));
        let codex = stage.cli("codex", &format!("if [ $call = 1 ]; then {NIT}; else {APPROVE}; fi"));
        let start = ["start", "--worker", &worker.pane, "--reviewer", "headless:codex", "--max-cycles", "1", "--wait"];
        run(stage.command("loop").args(start).env("OPENAI_API_KEY", "the-key"), "").exits(1);
        stage.sh("! grep -r the-key .git/loop").exits(0);
        if worker_has_it {
            stage.run("extend").exits(0);
            stage.ends(0);
            assert!(codex.given(2, "env").contains("OPENAI_API_KEY=the-key"));
        } else {
            stage.run("extend").exits(2).mentions("OPENAI_API_KEY");
            assert_eq!((worker.prompts().len(), &stage.status()["status"]), (1, &json!("escalated")));
        }
    }
}
