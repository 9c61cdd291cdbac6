//! Dead routers, lost panes and restarted servers.

use std::time::Instant;

use serde_json::json;

use crate::stage::{ISSUES, PASS, Stage, eventually, kill, says, worker};

#[test]
fn a_router_killed_at_every_save_sends_each_request_once_and_keeps_the_cycle_limit() {
    let stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[ISSUES])));
    let started = stage.start(&worker, &reviewer, "--max-cycles 2");
    let state = std::path::Path::new(started["artifacts"].as_str().unwrap()).join("state.json");
    let (mut kills, read) = (0, || std::fs::read_to_string(&state).unwrap());
    while stage.status()["status"] == "running" {
        let (pid, saved) = (stage.status()["pid"].as_i64(), read());
        eventually("the next save", || read() != saved || !saved.contains("\"outcome\":null"));
        pid.into_iter().for_each(kill);
        eventually("the router to be gone", || stage.status()["pid"].is_null());
        kills += 1;
        stage.run("resume");
    }
    stage.ends(1);
    assert_eq!([worker.histories(), reviewer.histories()], [[0, 1], [0, 0]]);
    assert!(kills >= 3 && worker.file("stray").is_empty() && reviewer.file("stray").is_empty(), "{kills} kills");
}

#[test]
fn a_dead_router_is_shown_as_dead_and_the_answer_that_came_meanwhile_is_taken() {
    let stage = Stage::new();
    let reviewer = stage.agent("codex", json!({"replies": [{"until": "go", "say": PASS}]}));
    stage.start(&stage.agent("claude", worker()), &reviewer, "");
    eventually("the review to be under way", || stage.status()["seats"][1]["doing"] == "working");
    stage.kill_router();
    assert_eq!(stage.status()["router"], "dead");
    stage.run("list").exits(0).mentions("dead");
    stage.ends(3).mentions("loop resume");
    reviewer.release("go");
    stage.becomes(&reviewer.pane, "idle");
    stage.tmux(&["kill-pane", "-t", &reviewer.pane]);
    stage.run("resume").exits(0);
    stage.ends(0);
}

#[test]
fn a_doubtful_send_is_not_repeated_after_a_crash() {
    let stage = Stage::new();
    let worker = stage.agent("claude", json!({"swallows_prompts": true}));
    stage.start(&worker, &stage.agent("codex", says(&[PASS])), "");
    eventually("Enter", || !worker.file("swallowed").is_empty());
    stage.kill_router();
    stage.run("resume").exits(0);
    stage.ends(3).mentions("may or may not");
    assert_eq!(worker.file("swallowed").lines().count(), 1);
}

#[test]
fn a_lost_reviewer_is_reported_at_once_and_can_be_replaced() {
    let stage = Stage::new();
    let (worker, lost) =
        (stage.agent("claude", worker()), stage.agent("codex", json!({"replies": [{"until": "never"}]})));
    stage.start(&worker, &lost, "");
    lost.is_asked(1);
    kill(stage.pane(&lost.pane)["pid"].as_i64().unwrap());
    stage.ends(3).mentions("has exited");
    stage.run("resume").exits(2).mentions("--reviewer");
    stage.run(&format!("resume --reviewer {}", worker.pane)).exits(2).mentions("two roles");
    stage.run(&format!("resume --reviewer {}", stage.agent("claude", says(&[PASS])).pane)).exits(0);
    stage.ends(0);
    assert_eq!(worker.prompts().len(), 1);
}

#[test]
fn a_pane_of_a_restarted_server_is_not_ours_though_it_has_our_id() {
    let stage = Stage::new();
    let (first, reviewer) =
        (stage.agent("claude", json!({"replies": [{"until": "never"}]})), stage.agent("codex", says(&[PASS])));
    stage.start(&first, &reviewer, "");
    first.is_asked(1);
    stage.kill_router();
    stage.tmux(&["kill-server"]);
    eventually("the server to be gone", || stage.run("panes").stderr.contains("no server running"));
    stage.start_server();
    let (second, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[PASS])));
    assert_eq!(second.pane, first.pane);
    stage.run("resume").exits(0);
    stage.ends(3).mentions("restarted");
    assert!(second.prompts().is_empty());
    stage.run(&format!("resume --worker {} --reviewer {}", second.pane, reviewer.pane)).exits(0);
    stage.ends(0);
}

#[test]
fn renumbering_and_moving_panes_changes_nothing() {
    let stage = Stage::new();
    let worker = stage.agent("claude", json!({"replies": [{"until": "go", "say": crate::stage::READY}]}));
    let reviewer = stage.agent("codex", says(&[PASS]));
    stage.run("start --worker 0:1 --reviewer 0:2").exits(0);
    stage.tmux(&["swap-window", "-s", "0:1", "-t", "0:2"]);
    worker.release("go");
    stage.ends(0);
    assert_eq!([worker.prompts().len(), reviewer.prompts().len()], [1, 1]);
}

#[test]
fn a_save_that_the_disk_refuses_leaves_the_last_good_state() {
    let stage = Stage::new();
    let worker = stage.agent("claude", json!({"replies": [{"until": "go", "say": crate::stage::READY}]}));
    stage.start(&worker, &stage.agent("codex", says(&[PASS])), "");
    // A limit on file size fails a write halfway, as a full disk does.
    let full = crate::stage::run(stage.command("sh").args(["-c", "trap '' XFSZ; ulimit -f 2; loop pause"]), "");
    full.exits(2).mentions("cannot write");
    assert_eq!(stage.status()["paused"], false);
    worker.release("go");
    stage.ends(0);
}

/// Installs a git that waits for as long as the file `hold` is there, if the router runs it with this word.
fn slow_git(stage: &Stage, word: &str) {
    let script = format!(
        r#"git=$(command -v git); cd; touch hold; cat > bin/git <<END; chmod +x bin/git
#!/bin/sh
case "\$(ps -o args= -p \$PPID) -- \$*" in
  *' router '*' -- '*{word}*) touch ~/held; while [ -e ~/hold ]; do sleep 0.1; done
esac
exec $git "\$@"
END"#
    );
    stage.sh(&script).exits(0);
}

/// Gives a loop that started after `began` a time cap that it will soon reach.
fn cap_time(stage: &Stage, began: Instant) {
    // A cap that is already reached is refused. A pause stops the loop's clock while the cap is set.
    stage.run("pause").exits(0);
    stage.run(&format!("resume --max-time {}s", began.elapsed().as_secs() + 1)).exits(0);
}

#[test]
fn a_router_keeps_deadlines_while_git_reads_a_requests_commit_messages() {
    let stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[PASS])));
    stage.git("commit -q --allow-empty -m first");
    slow_git(&stage, "%B");
    let began = Instant::now();
    stage.start(&worker, &reviewer, "");
    eventually("the request", || stage.home.join("held").exists() && stage.status()["phase"] == "reviewing");
    cap_time(&stage, began);
    assert_eq!(stage.notices(1), ["escalated"]);

    stage.sh("loop resume --max-time 1h; rm ~/hold").exits(0);
    stage.ends(0);
    assert_eq!(reviewer.prompts().len(), 1);
}

#[test]
fn a_router_keeps_deadlines_and_sends_notices_while_git_is_slow() {
    let stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[PASS])));
    slow_git(&stage, "");
    let began = Instant::now();
    stage.start(&worker, &reviewer, "");
    eventually("the snapshot", || stage.home.join("held").exists() && stage.status()["phase"] == "sealing");
    cap_time(&stage, began);
    assert_eq!(stage.notices(1), ["escalated"]);

    stage.sh("echo LATER >> work.txt; loop resume --max-time 1h; rm ~/hold").exits(0);
    stage.ends(0);
    assert!(reviewer.prompts().len() == 1 && reviewer.request(0).contains("LATER"));
}
