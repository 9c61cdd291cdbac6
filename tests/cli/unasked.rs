//! `start --if-needed`, and the hook that calls it.

use std::fs;

use serde_json::{Value, json};

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{Agent, ISSUES, READY, Stage, eventually, run, says};

const HOOK: &str = "loop start --if-needed --from-hook --json";

/// A turn that runs the command and then the hook.
fn turn(command: &str, answer: &str) -> Value {
    json!({"run": format!("{command}; {HOOK}"), "say": answer})
}

/// A change with a headless reviewer that passes it, and with these settings.
fn hooked(settings: &str) -> Stage {
    let stage = Stage::new().with_change();
    // Git gives times in seconds, so a commit of this very second could count as a turn's.
    stage.sh("GIT_COMMITTER_DATE='2020-01-01T00:00:00Z' git commit -q --amend --no-edit").exits(0);
    stage.cli("codex", APPROVE);
    let notices = stage.home.join("notices");
    let notify = format!("notify_command = 'cat >> {}'", notices.display());
    stage.configure(&format!("reviewers = ['headless:codex']\n{notify}\n{settings}"));
    stage
}

/// Prompts the worker as the user would, and returns why its hook started no loop.
fn prompt(stage: &Stage, worker: &Agent) -> Value {
    stage.run(&format!("send {} work --wait", worker.pane)).exits(0);
    let output = worker.file("output");
    let last = &output[output.rfind("\n{").map_or(output.find('{').unwrap(), |at| at + 1)..];
    serde_json::Deserializer::from_str(last).into_iter::<Value>().next().unwrap().unwrap()["unneeded"].clone()
}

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
    stage.configure("reviewers = ['headless:codex']\nquiet_time = '1ms'");
    stage.run("start --if-needed").exits(2).mentions("cannot tell which agent");
    let as_reviewer = run(stage.command("loop").args(["start", "--if-needed"]).env("LOOP_REVIEWER", "1"), "");
    as_reviewer.exits(0).mentions("this agent is a reviewer");
    let _other = stage.agent("claude", says(&[READY]));
    let worker = stage.agent("claude", json!({"replies": [turn("echo a >> work.txt", "Done."), {"say": READY}]}));
    assert_eq!(prompt(&stage, &worker), json!(null));
    stage.ends(0);
    assert_eq!(stage.status()["seats"][0]["paneId"], worker.pane);
}

#[test]
fn outside_tmux_the_hook_prints_nothing() {
    let ran = Stage::without_server().sh("loop start --if-needed --from-hook 2>&1 | wc -c").exits(0);
    assert_eq!(ran.json(), 0);
}

#[test]
fn only_a_turn_that_leaves_work_starts_a_loop_and_a_script_does_not_wait_for_it() {
    let stage = hooked("self_start = false");
    let replies = [
        turn("echo a >> work.txt", "Done."),
        turn("cat work.txt", "Read."),
        turn("git bisect start; echo b >> work.txt", "Bisecting."),
        turn("git bisect reset; mv work.txt moved.txt", "Moved."),
        turn("echo c >> moved.txt", "Done."),
        turn("echo d >> moved.txt", "Done."),
        json!({"say": READY}),
    ];
    let worker = stage.agent("claude", json!({"replies": replies}));
    assert_eq!(prompt(&stage, &worker), "turned-off");
    stage.configure("reviewers = ['headless:codex']");
    for expected in [json!("no-edit"), json!("mid-operation"), json!(null), json!("running")] {
        assert_eq!(prompt(&stage, &worker), expected);
    }
    stage.kill_router();
    assert_eq!(prompt(&stage, &worker), json!(null));
    assert_eq!(stage.status()["phase"], "waiting");
    stage.run(&format!("start --if-needed --worker {}", worker.pane)).exits(0);
    stage.ends(0);
    assert_eq!(stage.run("list --json").json()[1]["kind"], "stopped");
}

#[test]
fn a_loop_that_stepped_back_closes_its_window_and_does_not_block_the_hook() {
    let stage = Stage::new().with_change();
    let reviewer = stage.openable(&json!({"replies": [{"until": "go", "say": ISSUES}]}));
    stage.configure("quiet_time = '1ms'");
    let replies = [
        turn("echo a >> work.txt", "Done."),
        json!({"say": "not ready"}),
        turn("echo b >> work.txt", "Done."),
        json!({"say": READY}),
        json!({"say": "It appends a line."}),
    ];
    let worker = stage.agent("claude", json!({"replies": replies}));
    let panes = || stage.tmux(&["list-panes", "-a"]).lines().count();
    let before = panes();
    assert_eq!(prompt(&stage, &worker), json!(null));
    eventually("the loop to end", || stage.status()["router"] == "finished");
    stage.run("status").mentions("the work is not ready");
    assert_eq!(prompt(&stage, &worker), json!(null));
    eventually("the review", || stage.status()["seats"][1]["doing"] == "working");
    assert_eq!((panes(), stage.pane_fact(&worker.pane, "window_panes").as_str()), (before + 1, "1"));
    stage.run(&format!("send {} explain --wait", worker.pane)).exits(0);
    eventually("the loop to notice", || stage.status()["nextStep"].is_string());
    fs::write(reviewer.join("go"), "").unwrap();
    eventually("the loop to end", || stage.status()["router"] == "finished");
    stage.run("status").mentions("the user went on working").mentions("1 blocking finding");
    assert_eq!((panes(), worker.prompts().len()), (before, 5));
}

#[test]
fn work_during_a_review_gets_its_own_loop_once_that_review_is_recorded() {
    let stage = hooked("quiet_time = '1ms'");
    let go = stage.home.join("go");
    stage.cli("codex", &format!("until [ -e '{}' ]; do sleep 0.05; done; {APPROVE}", go.display()));
    let replies = [
        turn("echo a >> work.txt", "Done."),
        json!({"say": READY}),
        turn("git commit -qam Work", "Committed."),
        turn("echo b >> work.txt", "Done."),
        json!({"say": READY}),
    ];
    let worker = stage.agent("claude", json!({"replies": replies}));
    assert_eq!(prompt(&stage, &worker), json!(null));
    eventually("the review", || stage.status()["seats"][1]["doing"] == "working");
    assert_eq!([prompt(&stage, &worker), prompt(&stage, &worker)], [json!("running"), json!(null)]);
    let phases = || [0, 1].map(|index| stage.run("list --json").json()[index]["phase"].clone());
    assert!(phases().contains(&json!("waiting")) && phases().contains(&json!("reviewing")), "{:?}", phases());
    fs::write(go, "").unwrap();
    eventually("both loops to end", || phases() == ["done", "done"]);
    stage.run("check").exits(0);
    assert!(!stage.home.join("notices").exists());
}

#[test]
fn what_a_turn_only_looked_at_or_left_behind_starts_no_loop() {
    let stage = hooked("");
    let as_mate = "-c user.email=mate@example.invalid";
    stage.sh("git worktree add -qb theirs ~/theirs; cd ~/theirs; echo a > a.txt; git add .").exits(0);
    let edit = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "e", "name": "Edit"}]}});
    let replies = [
        turn("mkdir __pycache__; printf 'a\\0b' > __pycache__/a.pyc", "It runs."),
        turn(&format!("git -C ~/theirs {as_mate} commit -qm Theirs; git switch -q --detach theirs"), "It adds a file."),
        turn("git stash -q; cat work.txt; git stash pop -q", "It was shorter."),
        json!({"run": "echo b >> a.txt", "records": [edit], "say": "Is that right?"}),
        turn("true", "Good."),
    ];
    let worker = stage.agent("claude", json!({"replies": replies}));
    for expected in ["no-edit", "no-edit", "others-work"] {
        assert_eq!(prompt(&stage, &worker), expected);
    }
    prompt(&stage, &worker);
    assert_eq!(prompt(&stage, &worker), json!(null));
}

#[test]
fn work_that_ended_in_a_question_gets_its_loop_after_the_answer() {
    let stage = hooked("");
    // The scripted agent answers after its hook, so these turns only name the hook.
    let asking = |command: &str| json!({"run": format!("{command}; : --from-hook"), "say": "Done. Shall I commit it?"});
    let replies = [asking("cat work.txt"), turn("true", "Fine."), asking("echo a >> work.txt"), asking("true")];
    let worker = stage.agent("claude", json!({"replies": ([&replies[..], &[turn("true", "Fine.")]].concat())}));
    let ask = || stage.run(&format!("send {} work --wait", worker.pane)).exits(0);
    ask();
    assert_eq!(prompt(&stage, &worker), "no-edit");
    ask();
    ask();
    assert_eq!(prompt(&stage, &worker), json!(null));
    stage.run("status").mentions("at rest for 2m").mentions("`loop ready`");
}

#[test]
fn a_clear_in_codex_ends_the_quiet_time() {
    let stage = hooked("");
    fs::remove_file(stage.home.join("bin/codex")).unwrap();
    fs::copy(stage.home.join("bin/claude"), stage.home.join("bin/codex")).unwrap();
    stage.configure("reviewers = ['headless:mine']\nheadless.mine.command = ['true']");
    let worker = stage.agent("codex", json!({"replies": [turn("echo a >> work.txt", "It is appended.")]}));
    assert_eq!(prompt(&stage, &worker), json!(null));
    let state = stage.repo.join(".loop").join(stage.status()["id"].as_str().unwrap()).join("state.json");
    eventually("the quiet time", || fs::read_to_string(&state).unwrap().contains("quietSince"));
    stage.run(&format!("reset {}", worker.pane)).exits(0);
    eventually("the loop to end", || stage.status()["router"] == "finished");
    stage.run("status").mentions("the worker has left its conversation");
}

#[test]
fn a_project_turns_the_hook_off_without_approval_and_not_on() {
    let stage = hooked("");
    fs::write(stage.repo.join(".loop.toml"), "self_start = false\nmax_cycles = 9").unwrap();
    assert_eq!(
        [stage.setting("self_start"), stage.setting("max_cycles")],
        [json!([false, "worktree"]), json!([3, "default"])]
    );
    let worker = stage.agent("claude", json!({"replies": [turn("echo a >> work.txt", "Done.")]}));
    assert_eq!(prompt(&stage, &worker), "turned-off");
    stage.configure("self_start = false");
    fs::write(stage.repo.join(".loop.toml"), "self_start = true").unwrap();
    assert_eq!(prompt(&stage, &worker), "turned-off");
}

#[test]
fn the_user_is_told_once_of_each_fault_in_the_set_up() {
    let stage = hooked("effort = ['r1=bogus']");
    let worker = stage.agent("claude", json!({"replies": [turn("echo a >> work.txt", "Done.")]}));
    let work = || stage.run(&format!("send {} work --wait", worker.pane)).exits(0);
    work();
    work();
    assert_eq!(stage.notices(1), ["needs-you"]);
    assert!(fs::read_to_string(stage.home.join("notices")).unwrap().contains("codex has no effort `bogus`"));
    let output = worker.file("output");
    assert_eq!((output.matches("bogus").count(), output.matches("exit 0").count()), (1, 2));
    stage.configure("reviewerz = []");
    stage.type_in(&worker.pane, "once more");
    stage.enter(&worker.pane);
    eventually("the fault in the config", || worker.file("output").contains("`reviewerz` is no setting"));
}

#[test]
fn a_settings_link_with_no_file_yet_stays_a_link() {
    let stage = Stage::without_server();
    fs::create_dir(stage.home.join(".claude")).unwrap();
    let link = stage.home.join(".claude/settings.json");
    std::os::unix::fs::symlink("../dotfiles/claude.json", &link).unwrap();
    stage.run("init --hook claude").exits(0).mentions("`quiet_time`");
    assert!(link.is_symlink() && fs::read_to_string(&link).unwrap().contains("--if-needed"));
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
