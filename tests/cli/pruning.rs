//! `loop prune`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::stage::{Agent, PASS, READY, Stage, eventually, run, says};

/// A worker and a reviewer that end every loop clean.
fn agreeable(stage: &Stage) -> (Agent, Agent) {
    (stage.agent("claude", says(&[READY])), stage.agent("codex", says(&[PASS])))
}

/// Runs a loop until its router has gone, and returns its folder.
fn finish(stage: &Stage, (worker, reviewer): &(Agent, Agent), flags: &str) -> PathBuf {
    let id = stage.start(worker, reviewer, flags)["id"].clone();
    stage.ends(0);
    eventually("the router to end", || stage.status()["pid"].is_null());
    stage.repo.join(".git/loop/main").join(id.as_str().unwrap())
}

/// How many it removed, and why it kept each other one, latest first.
fn prune(stage: &Stage, flags: &str) -> Value {
    let result = stage.run(&format!("prune --json {flags}")).exits(0).json();
    let reasons: Vec<_> = result["kept"].as_array().unwrap().iter().map(|row| &row["reason"]).collect();
    json!([result["removed"].as_array().unwrap().len(), reasons])
}

fn links(stage: &Stage) -> usize {
    fs::read_dir(stage.home.join(".local/state/loop/loops")).unwrap().count()
}

#[test]
fn old_loops_go_but_not_a_running_one_nor_the_one_that_check_relies_on() {
    let stage = Stage::new();
    let agents = agreeable(&stage);
    let (oldest, checked) = (finish(&stage, &agents, "--artifacts ../record"), finish(&stage, &agents, ""));
    stage.start(&stage.agent("claude", json!({"replies": [{"until": "never"}]})), &agents.1, "");
    stage.kill_router();

    assert_eq!(prune(&stage, ""), json!([0, ["running", "recent", "recent"]]));
    assert_eq!(prune(&stage, "--older-than 0s --dry-run"), json!([1, ["running", "checked"]]));
    assert!(oldest.exists() && links(&stage) == 3);
    assert_eq!(prune(&stage, "--older-than 0s"), json!([1, ["running", "checked"]]));
    assert!(!oldest.exists() && links(&stage) == 2 && stage.home.join("record/CROSS-REVIEW-LOOP.json").exists());
    stage.run("check").exits(0);

    let outside = |line: &str| run(stage.command("loop").args(line.split(' ')).current_dir(&stage.home), "");
    outside("prune --older-than 0s").exits(2).mentions("--all");
    outside("prune --older-than 0s --all --include-checked").exits(0).mentions("Removed 1 loop; 1 kept");
    assert!(!checked.exists() && stage.status()["status"] == "running");
}

#[test]
fn it_follows_no_link_and_keeps_what_it_cannot_read() {
    let stage = Stage::new();
    let (folder, everything) = (finish(&stage, &agreeable(&stage), ""), "--older-than 0s --include-checked");
    let elsewhere = stage.home.join("elsewhere");
    for linked in [&stage.repo.join(".git/loop/main"), &folder] {
        fs::rename(linked, &elsewhere).unwrap();
        symlink(&elsewhere, linked).unwrap();
        assert_eq!(prune(&stage, everything), json!([0, ["link"]]));
        fs::remove_file(linked).unwrap();
        fs::rename(&elsewhere, linked).unwrap();
    }

    let state = fs::read(folder.join("state.json")).unwrap();
    fs::write(folder.join("state.json"), r#"{"version": 999, "loop": {}}"#).unwrap();
    assert_eq!(prune(&stage, everything), json!([0, ["unreadable"]]));
    fs::write(folder.join("state.json"), state).unwrap();

    symlink(&stage.repo, folder.join("planted")).unwrap();
    assert_eq!(prune(&stage, everything), json!([1, []]));
    assert!(!folder.exists() && stage.repo.join("work.txt").exists());
    assert!(!stage.repo.join(".loop").join(folder.file_name().unwrap()).is_symlink());
}

#[test]
fn the_link_of_a_deleted_worktree_goes_and_no_folder_is_made() {
    let stage = Stage::without_server();
    let catalog = stage.home.join(".local/state/loop/loops");
    fs::create_dir_all(&catalog).unwrap();
    symlink(stage.home.join("gone/.loop/id"), catalog.join("id")).unwrap();
    stage.run("prune --dry-run").exits(0).mentions("Would remove 0 loops and 1 stale link");
    assert_eq!(links(&stage), 1);
    stage.run("prune").exits(0);
    assert!(links(&stage) == 0 && !stage.repo.join(".loop").exists());
}

#[test]
fn a_reviewers_own_folder_goes_once_its_project_is_gone() {
    let stage = Stage::without_server().with_change();
    stage.sh("git switch -qc topic; git add .; git commit -qm topic; echo more >> work.txt").exits(0);
    stage.cli("gemini", "exit 1");
    stage.run("review --reviewer headless:gemini").exits(3);
    let id = stage.run("review topic --reviewer headless:gemini --json").exits(3).json()["id"].clone();
    stage.run(&format!("stop {}", id.as_str().unwrap())).exits(0);
    let count = |folder: &str| fs::read_dir(stage.home.join(folder)).unwrap().count();
    eventually("the checkout to go", || count(".cache/loop/checkouts") == 0);
    assert_eq!(count(".local/state/loop/reviewers"), 2);
    stage.run("prune").exits(0);
    assert_eq!(count(".local/state/loop/reviewers"), 1);
}
