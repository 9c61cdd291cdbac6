//! The change under review: its base and snapshots, what `check` guards, and a history that outlives the worktree.

use std::fs;

use serde_json::{Value, json};

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{Agent, ISSUES, PASS, READY, Ran, Stage, eventually, says, worker};

/// A repository whose `main` is on its remote, with the given hook, and one commit that is not pushed.
fn with_remote(hook: &str) -> Stage {
    let stage = Stage::new();
    stage.sh("git add . && git commit -qm first && git clone -q --bare . ../remote.git").exits(0);
    stage.sh("git remote add origin ../remote.git && git fetch -q && git branch -qu origin/main").exits(0);
    stage.sh(&format!("echo INJECTION >> work.txt && git commit -qam second && {hook}")).exits(0);
    stage
}

const PLAIN_HOOK: &str =
    r"mkdir -p .git/hooks; printf '#!/bin/sh\nexec loop check\n' > .git/hooks/pre-push; chmod +x .git/hooks/*";

fn review(stage: &Stage, worker: &Agent, script: &str, flags: &str) -> Ran {
    stage.cli("codex", script);
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex {flags}", worker.pane))
}

fn check(stage: &Stage, target: &str) -> Value {
    stage.run(&format!("check --json {target}")).json()["result"].clone()
}

#[test]
fn a_push_is_refused_until_the_fix_that_passed_is_committed() {
    for hook in [PLAIN_HOOK, "loop init --hook pre-push"] {
        let stage = with_remote(hook);
        stage.sh("git push").exits(1).mentions("Unreviewed");
        let script = format!("if [ $call = 1 ]; then {OBJECT}; else {APPROVE}; fi");
        review(&stage, &stage.agent("claude", worker()), &script, "").exits(0);
        stage.sh("git push").exits(1).mentions("Not committed").mentions("work.txt");
        stage.sh("git commit -qam fix && git push").exits(0);

        // Each tip is judged, whatever is checked out.
        stage.sh("git switch -qc other && echo more > more.txt && git add . && git commit -qm more").exits(0);
        stage.sh("git switch -q main && git push origin main other").exits(1).mentions("other");
        stage.sh("git push origin main~1:refs/heads/old && git push origin :old").exits(0);
    }
}

#[test]
fn a_pass_against_a_later_base_lets_a_push_through_only_if_the_work_before_it_has_passed() {
    let stage = with_remote(PLAIN_HOOK);
    stage.cli("codex", APPROVE);
    stage.sh("echo more > more.txt && git add . && git commit -qm third").exits(0);
    stage.run("review HEAD~1..HEAD --reviewer headless:codex").exits(0);
    stage.sh("git push").exits(1).mentions("Partly reviewed");
    stage.run("review HEAD~1 --reviewer headless:codex").exits(0);
    stage.sh("git push").exits(0);
}

#[test]
fn a_later_loop_retires_an_escalation_whose_advice_then_names_it() {
    let stage = with_remote("true");
    let worker = stage.agent("claude", worker());
    let id = review(&stage, &worker, OBJECT, "--max-cycles 1 --json").exits(1).json()["id"].clone();
    let id = id.as_str().unwrap();
    review(&stage, &worker, OBJECT, "--max-cycles 1").exits(1);
    let status = stage.run(&format!("status {id} --json")).json();
    assert!(status["kind"] == "retired" && stage.status()["kind"] == "escalated");
    assert!(status["nextStep"].as_str().unwrap().contains(&format!("`loop extend --id {id}`")), "{status}");
}

#[test]
fn passes_and_findings_count_in_every_worktree() {
    let stage = with_remote("git worktree add -q -b twin ../twin");
    let twin = stage.home.join("twin");
    review(&stage, &stage.agent("claude", says(&[READY])), APPROVE, "").exits(0);
    assert_eq!([check(&stage, "twin"), check(&stage, "origin/main")], ["clean", "nothing-new"]);

    stage.cli("codex", OBJECT);
    let pane = stage.agent_in(&twin, "claude", says(&[READY])).pane;
    let start = format!("start --wait --max-cycles 1 --worker {pane} --reviewer headless:codex");
    stage.run(&start).exits(1).mentions(&format!("It reviews {}", twin.display()));
    stage.sh("git worktree remove --force ../twin").exits(0);
    assert_eq!(check(&stage, ""), "rejected");
}

#[test]
fn an_agent_in_an_unchanged_worktree_is_refused_from_one_that_has_the_change() {
    let stage = with_remote("git worktree add -q -b idle ../idle origin/main");
    let worker = stage.agent_in(&stage.home.join("idle"), "claude", says(&[READY]));
    review(&stage, &worker, APPROVE, "").exits(2).mentions("which has a change");
}

#[test]
fn a_pass_is_called_stale_once_the_files_change() {
    let stage = with_remote("true");
    review(&stage, &stage.agent("claude", says(&[READY])), APPROVE, "").exits(0);
    let commits = stage.sh("git rev-parse --short=12 origin/main HEAD").stdout;
    let report = commits.lines().fold(stage.run("report"), Ran::mentions);
    assert!(!report.stdout.contains("changed since"));
    stage.sh("echo later >> work.txt").exits(0);
    for command in ["status", "report", "check"] {
        stage.run(command).mentions("changed since").mentions("work.txt");
    }
    assert_eq!(check(&stage, "HEAD"), "clean");
}

#[test]
fn an_empty_change_is_refused_before_a_reviewer_is_asked() {
    let stage = with_remote("git push -q");
    let (worker, reviewer) = (stage.agent("claude", says(&[READY])), stage.cli("codex", APPROVE));
    let ran = stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane));
    assert!(ran.code != 0 && reviewer.calls() == 0, "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_secret_file_is_named_but_neither_sent_nor_stored() {
    let stage = with_remote("echo DB_PASSWORD=hunter2hunter2 > .env");
    let (worker, reviewer) = (stage.agent("codex", says(&[READY])), stage.cli("claude", APPROVE));
    stage.run(&format!("start --wait --worker {} --reviewer headless:claude", worker.pane)).exits(0);
    let request = reviewer.given(1, "stdin");
    assert!(request.contains(".env") && request.contains("+INJECTION") && !request.contains("hunter2"));
    stage.sh("grep -r hunter2 .git .loop/").exits(1);
    let find = "GIT_ALTERNATE_OBJECT_DIRECTORIES=$(echo .git/loop/main/*/objects) git cat-file -e";
    stage.sh(&format!("{find} $(git hash-object work.txt) && ! {find} $(git hash-object .env)")).exits(0);
}

#[test]
fn work_that_a_reviewer_stashes_escalates_at_once() {
    let stage = with_remote("echo uncommitted >> work.txt");
    let reviewer = stage.agent("codex", json!({"replies": [{"run": "git stash", "say": PASS}]}));
    stage.start(&stage.agent("claude", says(&[READY])), &reviewer, "");
    let ended = stage.run("wait --timeout 90s").mentions("work.txt");
    assert!(ended.code != 0 && reviewer.prompts().len() == 1);
}

#[test]
fn a_running_loop_survives_a_worker_that_cleans_the_worktree() {
    let stage = with_remote("true");
    let cleans = json!({"run": "git stash --all; git clean -fdx; echo fix >> work.txt", "say": READY});
    let worker = stage.agent("claude", json!({"replies": [{"say": READY}, cleans]}));
    let id = stage.start(&worker, &stage.agent("codex", says(&[ISSUES, PASS])), "")["id"].clone();
    stage.ends(0);
    let folder = stage.repo.join(".loop").join(id.as_str().unwrap());
    assert!(folder.join("CROSS-REVIEW-LOOP.json").exists() && folder.join("answers").read_dir().unwrap().count() == 4);
}

/// A limit on file size fails writes as a full disk does, and can be lifted again.
#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_the_user_is_told_and_no_review_runs_twice() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let stage = with_remote("true");
    let (worker, reviewer) = (stage.agent("claude", says(&[READY])), stage.cli("codex", &format!("linger; {APPROVE}")));
    let notify = "ulimit -Sf unlimited; cat >> ~/notices";
    let start = format!("loop start --worker {} --reviewer headless:codex --notify-command '{notify}'", worker.pane);
    stage.sh(&format!("trap '' XFSZ; {start}")).exits(0);
    eventually("the review to be under way", || stage.status()["seats"][1]["doing"] == "working");
    let supervisor = stage.sh(&format!("ps -o ppid= -p {}", reviewer.processes(1)[0])).stdout.trim().parse().unwrap();
    let limit = |pid: i64, current| {
        prlimit(Pid::from_raw(pid as i32), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    };
    let router = stage.status()["pid"].as_i64().unwrap();
    [supervisor, router].into_iter().for_each(|pid| limit(pid, Some(0)));
    fs::write(stage.home.join("go"), "").unwrap();
    for (told, pid) in [(1, supervisor), (2, router)] {
        assert_eq!(stage.notices(told), vec!["needs-you"; told]);
        assert_eq!(stage.status()["status"], "running");
        limit(pid, None);
    }
    stage.ends(0);
    assert_eq!(reviewer.calls(), 1);
    assert_eq!(stage.notices(3), ["needs-you", "needs-you", "clean"]);
}

#[test]
fn a_router_that_fails_tells_the_user() {
    let stage = Stage::new();
    let worker = stage.agent("claude", json!({"replies": [{"until": "never"}]}));
    let started = stage.start(&worker, &stage.agent("codex", says(&[PASS])), "");
    worker.is_asked(1);
    let state = stage.repo.join(".loop").join(started["id"].as_str().unwrap()).join("state.json");
    // A save that was under way may replace the damage.
    eventually("the notification", || fs::write(&state, "{").is_ok() && stage.home.join("notices").exists());
    assert_eq!(stage.notices(1), ["needs-you"]);
    stage.sh("cat ~/notices").mentions("The router has stopped");
}
