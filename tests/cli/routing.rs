//! Whole loops.

use std::fs;

use serde_json::json;

use crate::stage::{Agent, ISSUES, PASS, READY, Stage, eventually, says, worker};

#[test]
fn findings_travel_verbatim_and_fresh_reviewers_end_it_clean() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let first = stage.agent("codex", json!({"replies": [{"until": "go", "say": ISSUES}, {"say": PASS}]}));
    let second = stage.agent("codex", says(&[PASS]));
    stage.start(&worker, &first, &format!("--optional-reviewer {} --task TASK", second.pane));
    // Reviewers run side by side: the second is asked while the first still works.
    second.is_asked(1);
    first.release("go");
    stage.ends(0);
    assert_eq!([worker.histories(), first.histories(), second.histories()], [[0, 1], [0, 0], [0, 0]]);
    assert!(worker.request(1).contains("a*b*c divides by zero.") && second.request(1).contains("TASK"));
    let record = stage.record();
    assert_eq!(record["cycleRecords"][0]["findingsSentToWorker"][0]["reference"], "pkg/__init__.py:2");
    assert_eq!(stage.notices(1), ["clean"]);
    assert_eq!(fs::read_to_string(stage.repo.join(".loop/.gitignore")).unwrap(), "*\n");
}

#[test]
fn the_line_that_points_to_a_request_is_short_and_harmless_in_a_shell() {
    let stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("claude", says(&[PASS])));
    stage.start(&worker, &reviewer, &format!("--task '$(touch ran); {}'", "long ".repeat(5000)));
    stage.ends(0);
    let line = reviewer.prompts()[0]["prompt"].as_str().unwrap().to_owned();
    assert!(line.len() < 150 && !line.contains('\n') && reviewer.request(0).len() > 25_000);
    let shell = stage.command("sh").args(["-c", &line]).output().unwrap();
    assert!(shell.status.code() == Some(127) && !stage.repo.join("ran").exists());
}

#[test]
fn an_agent_in_a_subfolder_that_may_not_read_above_it_gets_the_request_pasted() {
    let stage = Stage::new();
    fs::create_dir(stage.repo.join("sub")).unwrap();
    let reviewer = stage.agent_in(&stage.repo.join("sub"), "claude", says(&[PASS]));
    stage.start(&stage.agent("codex", worker()), &reviewer, "");
    stage.ends(0);
    assert!(reviewer.prompts()[0]["prompt"].as_str().unwrap().contains("## Your answer"));
}

#[test]
fn an_escalation_rings_shows_a_message_and_runs_the_command_once() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let reviewer = stage.agent("codex", says(&[ISSUES]));
    // A second tmux, in a pane of the first, is the user's terminal.
    let socket = stage.pane_fact("%0", "socket_path");
    let terminal = stage.tmux(&[
        "new-session",
        "-d",
        "-x",
        "200",
        "-P",
        "-F",
        "#{pane_id}",
        &format!("TMUX= tmux -S {socket} attach -t 0"),
    ]);
    eventually("the client", || !stage.tmux(&["list-clients"]).is_empty());
    stage.start(&worker, &reviewer, "--max-cycles 1");
    stage.ends(1).mentions("loop extend");
    eventually("the message", || stage.screen(&terminal).contains("loop has escalated: The last cycle"));
    eventually("the bell", || stage.pane_fact(&worker.pane, "window_bell_flag") == "1");
    assert_eq!(stage.notices(1), ["escalated"]);
}

#[test]
fn an_escalated_loop_is_steered_to_a_clean_end() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let reviewer = stage.agent("codex", says(&[ISSUES, ISSUES, PASS]));
    stage.start(&worker, &reviewer, "--max-cycles 1");
    stage.ends(1);
    stage.run("resume").exits(2).mentions("loop extend");
    stage.run("note 'Keep the API'").exits(0);
    stage.run("extend").exits(0);
    stage.ends(1);
    stage.run("waive F7 --reason x").exits(2).mentions("F7");
    stage.run("waive F1 --reason 'Out of scope'").exits(0);
    stage.run("resume --on-clean 'Commit it'").exits(0);
    stage.ends(0).mentions("waived F1");
    assert!(worker.request(1).contains("Keep the API") && reviewer.request(2).contains("Out of scope"));
    assert!(worker.prompts()[2]["prompt"].as_str().unwrap().contains("Commit it"));
    stage.run("report").exits(0).mentions("raised again").mentions("Out of scope").mentions("extended by 1 cycle");
}

#[test]
fn a_draft_holds_the_loop_tells_the_person_once_and_clears_by_itself() {
    let stage = Stage::new();
    let reviewer = stage.agent("claude", says(&["ok", PASS]));
    stage.type_in(&reviewer.pane, "my words");
    stage.start(&stage.agent("claude", worker()), &reviewer, "--reply-timeout 1h");
    assert_eq!(stage.notices(1), ["needs-you"]);
    assert!(stage.status()["needsYou"].as_str().unwrap().contains(&reviewer.pane));
    stage.run("wait --timeout 100ms").exits(4);
    stage.enter(&reviewer.pane);
    stage.ends(0);
    assert_eq!((&reviewer.prompts()[0]["prompt"], reviewer.histories()), (&json!("my words"), vec![0, 0]));
    assert_eq!(stage.notices(2), ["needs-you", "clean"]);
}

#[test]
fn a_silent_reviewer_fails_the_loop() {
    let stage = Stage::new();
    let reviewer = stage.agent("codex", json!({"replies": [{"until": "never"}]}));
    stage.start(&stage.agent("claude", worker()), &reviewer, "--reply-timeout 3s");
    stage.ends(3).mentions("no sign of life");
}

#[test]
fn a_reviewers_edit_voids_its_pass_and_is_never_undone() {
    let stage = Stage::new();
    let reviewer = stage.agent("codex", json!({"replies": [{"run": "echo x >> meddled.txt", "say": PASS}]}));
    stage.start(&stage.agent("claude", worker()), &reviewer, "");
    stage.ends(1).mentions("meddled.txt");
    assert_eq!(fs::read_to_string(stage.repo.join("meddled.txt")).unwrap(), "x\nx\n");
    stage.run("check").exits(1).mentions("Unreviewed");
}

#[test]
fn check_holds_for_the_same_content_and_names_a_changed_file() {
    let stage = Stage::new();
    stage.start(&stage.agent("claude", worker()), &stage.agent("codex", says(&[PASS])), "--artifacts .");
    stage.ends(0);
    fs::write(stage.repo.join("work.txt"), "work\n").unwrap();
    stage.run("check").exits(0);
    fs::write(stage.repo.join("work.txt"), "worK\n").unwrap();
    assert_eq!(stage.run("check --json").exits(1).json()["changed"], json!(["work.txt"]));
}

#[test]
fn a_credential_in_an_answer_is_neither_stored_nor_relayed() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    stage.start(&worker, &stage.agent("codex", says(&[&format!("{ISSUES} sk-ant-api03-AAAABBBB"), PASS])), "");
    stage.ends(0);
    assert!(worker.request(1).contains("[REDACTED]"));
    assert_eq!(stage.command("grep").args(["-r", "AAAABBBB", ".loop"]).status().unwrap().code(), Some(1));
}

#[test]
fn a_worker_starts_its_own_loop_in_mid_turn_and_the_opened_reviewer_is_closed() {
    let stage = Stage::new();
    let opened =
        Agent { pane: String::new(), folder: stage.openable(&json!({"replies": [{"until": "go", "say": PASS}]})) };
    let run =
        "loop start --worker $TMUX_PANE --wait; loop start --worker $TMUX_PANE; loop wait; loop waive F1 --reason x";
    let worker = stage.agent("claude", json!({"replies": [{"run": run, "say": "Started."}, {"say": READY}]}));
    stage.tmux(&["resize-window", "-t", &worker.pane, "-x", "160"]);
    stage.run(&format!("send {} go --wait", worker.pane)).exits(0);
    let output = worker.file("output");
    assert!(
        output.matches("deadlock").count() == 2 && output.contains("End your turn") && output.contains("only the user"),
        "{output}"
    );
    opened.is_asked(1);
    assert_eq!(
        [stage.pane_fact(&worker.pane, "window_panes"), stage.pane_fact(&worker.pane, "pane_active")],
        ["2", "1"]
    );
    assert!(opened.file("arguments").contains("--permission-mode=dontAsk"));
    opened.release("go");
    stage.ends(0);
    eventually("the reviewer's pane to close", || stage.pane_fact(&worker.pane, "window_panes") == "1");
}

#[test]
fn a_reviewer_opens_in_a_new_window_where_a_split_would_be_too_small() {
    let stage = Stage::new();
    stage.openable(&says(&[ISSUES]));
    let worker = stage.agent("claude", worker());
    stage.run(&format!("start --worker {} --reviewer new:codex --max-cycles 1 --wait", worker.pane)).exits(1);
    assert_eq!([stage.pane_fact(&worker.pane, "window_panes"), stage.pane_fact("%0", "session_windows")], ["1", "3"]);
    assert_eq!(stage.pane_fact("%0", "window_active"), "1");
    stage.run("stop").exits(0);
    assert_eq!(stage.pane_fact("%0", "session_windows"), "2");
}

#[test]
fn under_a_shared_daemon_a_wrong_tmux_pane_is_refused() {
    let stage = Stage::new();
    let (first, caller) =
        (stage.agent("codex", worker()), stage.agent("codex", json!({"replies": [{"until": "never"}]})));
    stage.run(&format!("send {} go", caller.pane)).exits(0);
    stage.becomes(&caller.pane, "busy");
    // What the daemon's command looks like: a child of `codex app-server`, with the first pane's environment.
    let daemon = stage.home.join("codex");
    fs::write(&daemon, "loop start --worker $TMUX_PANE; exit $?").unwrap();
    let mut command = stage.command("sh");
    command.arg(daemon).arg("app-server").env("CODEX_THREAD_ID", "t").env("TMUX_PANE", &first.pane);
    crate::stage::run(&mut command, "").exits(2).mentions(&format!("yours is {}", caller.pane));
}

#[test]
fn the_demo_finds_and_fixes_its_defect_without_a_terminal_and_leaves_nothing() {
    let stage = Stage::without_server();
    let scratch = stage.home.join("t");
    fs::create_dir(&scratch).unwrap();
    let ran = crate::stage::run(stage.command("loop").args(["demo", "--json"]).env("TMPDIR", &scratch), "").exits(0);
    let report = ran.json();
    assert_eq!(json!([report["status"], report["cycles"][1]["closed"]]), json!(["clean", 1]));
    ran.mentions("stand-in").mentions("|| exit 0").mentions("# Usage:").mentions("What is left after earlier passes");
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}
