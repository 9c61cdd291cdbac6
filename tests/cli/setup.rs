//! What `loop start` refuses before it sends any key, and the settings that it reads.

use std::fs;

use serde_json::json;

use crate::stage::{PASS, Stage, says, worker};

#[test]
fn without_a_server_it_says_to_start_one() {
    Stage::without_server().run("start --worker %3").exits(2).mentions("start tmux");
}

#[test]
fn a_bad_set_up_exits_2_with_the_next_step_and_sends_nothing() {
    let stage = Stage::new();
    let other = stage.home.join("other");
    fs::create_dir_all(other.join(".git")).unwrap();
    let agents =
        [stage.agent("claude", worker()), stage.agent("codex", json!({})), stage.agent_in(&other, "codex", json!({}))];
    let refusals = [
        ("--worker %9", "no pane `%9`"),
        ("--worker %0", "runs a shell"),
        ("--worker %1 --reviewer %1", "two roles"),
        ("--worker %1 --reviewer %2 --optional-reviewer 0:2", "two roles"),
        ("--worker %1 --reviewer %3", "worker's own worktree"),
        ("--worker %1 --reviewer new:hal", "use one of claude"),
        ("--worker %1 --reviewer new:codex:--yolo", "a model's name"),
        ("--worker %1 --artifacts work.txt/out", "--artifacts"),
        ("--worker %1 --task-file missing.md", "missing.md"),
        ("--worker %1 --base 'main; rm x'", "not a git ref"),
        ("--worker %1 --max-cycles 0", "--max-cycles"),
    ];
    for (arguments, cause) in refusals {
        stage.run(&format!("start {arguments}")).exits(2).mentions(cause);
    }
    assert!(agents.iter().all(|agent| agent.prompts().is_empty() && stage.pane(&agent.pane)["state"] == "idle"));
    assert_eq!(
        (stage.run("list --json").json(), stage.run("panes --json").json().as_array().unwrap().len()),
        (json!([]), 4)
    );
}

#[test]
fn a_pane_belongs_to_one_loop_at_a_time() {
    let stage = Stage::new();
    let (busy, reviewer) =
        (stage.agent("claude", json!({"replies": [{"until": "never"}]})), stage.agent("codex", says(&[PASS])));
    let id = stage.start(&busy, &reviewer, "")["id"].as_str().unwrap().to_owned();
    let second = format!("start --worker {} --reviewer {} --wait", stage.agent("claude", worker()).pane, reviewer.pane);
    stage.run(&second).exits(2).mentions(&format!("loop stop {id}"));
    stage.run("stop").exits(0);
    stage.run(&second).exits(0);
    stage.run(&format!("wait {}", &id[id.len() - 4..])).exits(3).mentions("stopped");
}

#[test]
fn a_dry_run_shows_the_plan_and_leaves_no_trace() {
    let stage = Stage::new();
    let pane = stage.agent("claude", worker()).pane;
    stage
        .run(&format!("start --worker {pane} --optional-reviewer new:codex:o9 --dry-run"))
        .exits(0)
        .mentions("-c notify=[] --model=o9");
    assert!(!stage.repo.join(".loop").exists());
}

#[test]
fn a_new_pane_is_planned_for_the_settings_that_it_inherits_from_tmux() {
    let stage = Stage::new();
    let start = format!("start --worker {} --reviewer new:codex --dry-run", stage.agent("claude", worker()).pane);
    for (folder, server) in [(".codex", "usual"), ("of-server", "servers"), ("of-session", "sessions")] {
        fs::create_dir(stage.home.join(folder)).unwrap();
        fs::write(stage.home.join(folder).join("config.toml"), format!("mcp_servers.{server}.command = 'x'")).unwrap();
    }
    stage.run(&start).exits(0).mentions(r#""usual"={enabled=false}"#);
    stage.tmux(&["set-environment", "-g", "CODEX_HOME", stage.home.join("of-server").to_str().unwrap()]);
    stage.run(&start).exits(0).mentions(r#""servers"={enabled=false}"#);
    stage.tmux(&["set-environment", "CODEX_HOME", stage.home.join("of-session").to_str().unwrap()]);
    stage.run(&start).exits(0).mentions(r#""sessions"={enabled=false}"#);
}

#[test]
fn flags_beat_the_worktrees_file_which_beats_the_users() {
    let stage = Stage::new();
    let pane = stage.agent("claude", worker()).pane;
    fs::create_dir_all(stage.home.join(".config/loop")).unwrap();
    fs::write(stage.home.join(".config/loop/config.toml"), "max_cycles = 4\nblock_on = 'P1'\nreply_timeout = '9m'")
        .unwrap();
    stage.trust("max_cycles = 5\nblock_on = 'P2'");
    let policy =
        &stage.run(&format!("start --worker {pane} --max-cycles 6 --dry-run --json")).exits(0).json()["policy"];
    assert_eq!(json!([policy["maxCycles"], policy["blockOn"], policy["replyTimeout"]]), json!([6, "P2", "9m"]));
}

#[test]
fn a_worktrees_file_sets_no_command_access_pane_or_outside_path() {
    let stage = Stage::new();
    let pane = stage.agent("claude", worker()).pane;
    std::os::unix::fs::symlink(&stage.home, stage.repo.join("link")).unwrap();
    let lines = [
        "notify_command = 'x'",
        "allow_commands = true",
        "runners.claude.launch.command = ['x']",
        "reviewers = ['%0']",
        "artifacts = '../x'",
        "templates = 'link'",
    ];
    for line in lines {
        fs::write(stage.repo.join(".loop.toml"), line).unwrap();
        stage.run("config --trust").exits(2).mentions("your own config");
        stage.run(&format!("start --worker {pane} --dry-run")).exits(0).mentions("your own config");
    }
}

#[test]
fn a_projects_template_is_checked_at_the_start_frozen_and_named_in_the_report() {
    let stage = Stage::new();
    let (worker, reviewer) = (
        stage.agent("claude", json!({"replies": [{"until": "go", "say": crate::stage::READY}]})),
        stage.agent("codex", says(&[PASS])),
    );
    fs::create_dir(stage.repo.join("prompts")).unwrap();
    fs::write(stage.repo.join(".loop.toml"), "templates = 'prompts'").unwrap();
    let template = stage.repo.join("prompts/review.md");
    fs::write(&template, "{{ tsak }}").unwrap();
    stage.run("config --trust").exits(2).mentions("review.md").mentions("tsak");
    fs::write(&template, "Ours: {{ task }}").unwrap();
    stage.run("config --trust").exits(0).mentions("Ours: {{ task }}");
    stage.start(&worker, &reviewer, "--task '{{ cycle }}'");
    fs::write(&template, "Changed").unwrap();
    worker.release("go");
    stage.ends(0);
    assert_eq!(reviewer.request(0).lines().next(), Some("Ours: {{ cycle }}"));
    stage.run("report").exits(0).mentions("template review.md");
}

#[test]
fn a_link_in_place_of_the_loops_folder_is_refused() {
    let stage = Stage::new();
    std::os::unix::fs::symlink(&stage.home, stage.repo.join(".loop")).unwrap();
    stage.run(&format!("start --worker {}", stage.agent("claude", worker()).pane)).exits(2).mentions("is a link");
}
