//! Repositories and worktrees that are moved or renamed.

use std::fs;

use serde_json::{Value, json};

use crate::headless::APPROVE;
use crate::stage::{ISSUES, PASS, Stage, eventually, run, says, worker};

fn rename(stage: &mut Stage) {
    let moved = stage.home.join("renamed");
    fs::rename(&stage.repo, &moved).unwrap();
    stage.repo = moved;
}

/// Every loop, as it is listed from outside any repository.
fn listed(stage: &Stage) -> Value {
    run(stage.command("loop").args(["list", "--all", "--json"]).current_dir(&stage.home), "").exits(0).json()
}

#[test]
fn an_ended_loop_is_read_checked_and_listed_in_a_renamed_repository() {
    let mut stage = Stage::without_server().with_change();
    stage.cli("codex", APPROVE);
    stage.sh("loop review --reviewer headless:codex; loop check; loop list").exits(0);
    eventually("the router to end", || stage.status()["pid"].is_null());
    let (old, id) = (stage.repo.clone(), listed(&stage)[0]["id"].clone());
    rename(&mut stage);

    assert_eq!(stage.status()["worktree"], json!(stage.repo));
    assert_eq!(stage.record()["status"], "clean");
    stage.sh("loop check; loop report | grep -q clean; test -f .loop/*/state.json").exits(0);
    let row = &listed(&stage)[0];
    assert_eq!([&row["id"], &row["worktree"]], [&id, &json!(stage.repo)]);
    assert!(!old.exists());
}

#[test]
fn an_escalated_loop_goes_on_in_a_renamed_repository() {
    let mut stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[ISSUES, PASS])));
    stage.start(&worker, &reviewer, "--max-cycles 1 --artifacts record");
    stage.ends(1);
    eventually("the router to end", || stage.status()["pid"].is_null());
    let old = stage.repo.clone();
    rename(&mut stage);

    stage.run("extend").exits(0);
    stage.ends(0);
    stage.sh("loop check; grep -q clean record/CROSS-REVIEW-LOOP.json").exits(0);
    assert!(!old.exists());
}

#[test]
fn a_running_router_follows_its_repository() {
    let mut stage = Stage::new();
    let reviewer = stage.agent("codex", json!({"replies": [{"until": "go", "say": PASS}]}));
    stage.start(&stage.agent("claude", worker()), &reviewer, "");
    eventually("the review", || stage.status()["seats"][1]["doing"] == "working");
    rename(&mut stage);
    reviewer.release("go");
    stage.ends(0);
    stage.run("check").exits(0);
}

#[test]
fn the_loop_of_a_moved_worktree_is_listed_there_and_that_of_a_copy_stays_with_the_original() {
    let stage = Stage::without_server().with_change();
    stage.cli("codex", APPROVE);
    stage
        .sh("git worktree add -q ~/side; cd ~/side; echo more >> work.txt; loop review --reviewer headless:codex")
        .exits(0);
    eventually("the router to end", || listed(&stage)[0]["pid"].is_null());
    let moved = stage.sh("git worktree move ~/side ~/aside; cd ~/aside; loop check >&2; cd; loop list --all --json");
    assert_eq!(moved.exits(0).json()[0]["worktree"], json!(stage.home.join("aside")));

    stage.run("review --reviewer headless:codex").exits(0);
    eventually("the router to end", || stage.status()["pid"].is_null());
    let copied = stage.sh("cp -R . ~/copy; cd ~/copy; loop status --json");
    assert_eq!(copied.exits(0).json()["worktree"], json!(stage.repo));
}

#[test]
fn the_review_of_another_branch_is_resumed_in_a_renamed_repository() {
    let mut stage = Stage::without_server().with_change();
    stage.sh("git switch -qc theirs; git add .; git commit -qm theirs; git switch -q main").exits(0);
    stage.cli("codex", "exit 1");
    stage.run("review --reviewer headless:codex theirs").exits(3);
    eventually("the router to end", || listed(&stage)[0]["pid"].is_null());
    let id = listed(&stage)[0]["id"].clone();
    rename(&mut stage);

    stage.cli("codex", &format!("git log -1 --format=%s > ~/seen\n{APPROVE}"));
    stage.run(&format!("resume {id}")).exits(0);
    stage.run(&format!("wait --timeout 90s {id}")).exits(0);
    assert_eq!(fs::read_to_string(stage.home.join("seen")).unwrap(), "theirs\n");
}
