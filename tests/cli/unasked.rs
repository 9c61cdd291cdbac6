//! `start --if-needed`, and the hook that calls it.

use std::fs;

use serde_json::json;

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{READY, Stage, run, says};

#[test]
fn one_state_of_the_work_gets_one_loop() {
    let stage = Stage::new().with_change();
    let worker = stage.agent("claude", json!({"replies": [{"until": "go", "say": READY}]}));
    stage.cli("codex", APPROVE);
    let start = format!("start --if-needed --worker {} --reviewer headless:codex --max-cycles 1 --json", worker.pane);
    let unneeded = || stage.run(&start).exits(0).json()["unneeded"].clone();
    stage.sh("git stash -qu").exits(0);
    assert_eq!(unneeded(), "empty");
    stage.sh("git stash pop -q").exits(0);
    assert_eq!([unneeded(), unneeded()], [json!(null), json!("running")]);
    worker.is_asked(1);
    stage.run("stop").exits(0);
    assert_eq!(unneeded(), "unchanged");
    worker.release("go");
    stage.run("resume").exits(0);
    stage.ends(0);
    assert_eq!(unneeded(), "reviewed");
    stage.cli("codex", OBJECT);
    stage.sh("echo more >> work.txt").exits(0);
    assert_eq!(unneeded(), json!(null));
    stage.ends(1);
    stage.sh("echo more >> work.txt").exits(0);
    assert_eq!(unneeded(), "escalated");
}

#[test]
fn from_a_hook_the_caller_is_the_worker_and_no_failure_reaches_it() {
    let stage = Stage::new().with_change();
    stage.cli("codex", APPROVE);
    stage.configure("reviewers = ['headless:codex']");
    stage.run("start --if-needed --from-hook").exits(0).mentions("cannot tell which agent");
    let as_reviewer = run(stage.command("loop").args(["start", "--if-needed"]).env("LOOP_REVIEWER", "1"), "");
    as_reviewer.exits(0).mentions("this agent is a reviewer");
    let _other = stage.agent("claude", says(&[READY]));
    let worker = stage.agent(
        "claude",
        json!({"replies": [{"run": "loop start --if-needed --from-hook", "say": "Done."}, {"say": READY}]}),
    );
    stage.run(&format!("send {} work --wait", worker.pane)).exits(0);
    stage.ends(0);
    assert_eq!(stage.status()["seats"][0]["paneId"], worker.pane);
}

#[test]
fn the_hook_is_installed_once_and_removed_for_each_runner() {
    let stage = Stage::without_server();
    fs::create_dir(stage.home.join(".claude")).unwrap();
    let own = "{\n  \"model\": \"opus\"\n}\n";
    fs::write(stage.home.join("dotfile"), own).unwrap();
    std::os::unix::fs::symlink(stage.home.join("dotfile"), stage.home.join(".claude/settings.json")).unwrap();
    for runner in ["claude", "codex", "gemini", "grok", "copilot", "opencode"] {
        let init = |more| stage.run(&format!("init --hook {runner} --json {more}")).exits(0).json()[0].clone();
        let path = init("")["path"].as_str().unwrap().to_owned();
        let has_hook = || fs::read_to_string(&path).unwrap_or_default().contains("\"loop start --if-needed");
        assert!(path.contains(&format!("{runner}/")), "{path}");
        assert!(init("")["result"] == "unchanged" && has_hook(), "{runner}");
        assert!(init("--remove")["result"] == "removed" && !has_hook(), "{runner}");
    }
    assert!(stage.home.join(".claude/settings.json").is_symlink());
    assert_eq!(fs::read_to_string(stage.home.join("dotfile")).unwrap(), own);
    stage.run("init --hook cursor").exits(2).mentions("no end-of-turn hook");
}

#[test]
fn settings_that_are_damaged_or_too_large_are_refused_and_left_alone() {
    let stage = Stage::without_server();
    fs::create_dir(stage.home.join(".claude")).unwrap();
    let (path, large) = (stage.home.join(".claude/settings.json"), format!("{{}}{}", " ".repeat(4 << 20)));
    for (content, cause) in [(&b"{\"name\": \"Ren\xe9\"}"[..], "not UTF-8"), (large.as_bytes(), "over the limit")] {
        fs::write(&path, content).unwrap();
        stage.run("init --hook claude").exits(2).mentions(cause);
        assert!(fs::read(&path).unwrap() == content);
    }
}
