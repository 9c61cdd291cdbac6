//! Headless seats in a loop, and the scripted CLIs that they, gates and protocols run.

use std::fs;
use std::path::PathBuf;

use crate::stage::{Stage, eventually, kill, worker};

pub const APPROVE: &str = r"say 'Verdict: APPROVE'";
pub const OBJECT: &str = r"say 'Verdict: REQUEST CHANGES\n\n- [P1] [work.txt:1] It is wrong.'";

pub struct Cli {
    calls: PathBuf,
    name: String,
}

impl Cli {
    pub fn of(stage: &Stage, name: &str) -> Self {
        Self { calls: stage.home.join("calls"), name: name.to_owned() }
    }

    /// A file that its `nth` call left, counting from 1.
    pub fn given(&self, nth: usize, what: &str) -> String {
        fs::read_to_string(self.calls.join(format!("{}{nth}/{what}", self.name))).unwrap_or_default()
    }

    pub fn calls(&self) -> usize {
        (1..).take_while(|nth| self.calls.join(format!("{}{nth}", self.name)).exists()).count()
    }

    /// Its process and that of its child, once it lingers.
    pub fn processes(&self, nth: usize) -> [String; 2] {
        eventually("the CLI to be at work", || self.given(nth, "pid").ends_with('\n'));
        ["pid", "child"].map(|what| self.given(nth, what).trim().to_owned())
    }
}

impl Stage {
    /// Puts a headless CLI of that name on PATH, which behaves as the shell script says. See `fake-cli`.
    pub fn cli(&self, name: &str, script: &str) -> Cli {
        let link = self.home.join("bin").join(name);
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fake-cli"), link).unwrap();
        fs::write(self.home.join(format!("{name}.sh")), script).unwrap();
        Cli::of(self, name)
    }

    pub fn git(&self, line: &str) {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        crate::stage::run(self.command("git").args(identity).args(line.split(' ')), "").exits(0);
    }

    /// Makes the repository a real one, with a commit, a changed file and an untracked one.
    pub fn with_change(self) -> Self {
        ["init -q -b main", "add .", "commit -qm first"].into_iter().for_each(|line| self.git(line));
        fs::write(self.repo.join("work.txt"), "CHANGED\n").unwrap();
        fs::write(self.repo.join("new.txt"), "UNTRACKED\n").unwrap();
        self
    }

    pub fn is_alive(&self, pid: &str) -> bool {
        let state = crate::stage::run(self.command("ps").args(["-o", "state=", "-p", pid]), "").stdout;
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }
}

#[test]
fn a_reviewer_without_a_shell_gets_the_diff_and_its_dollars_are_reported() {
    let stage = Stage::new().with_change();
    let (worker, claude) = (
        stage.agent("codex", worker()),
        stage.cli("claude", &format!("if [ $call = 1 ]; then {OBJECT}; else {APPROVE}; fi")),
    );
    let start = format!("start --worker {} --reviewer headless:claude", worker.pane);
    stage.run(&format!("{start} --allow-commands")).exits(2).mentions("--access full");
    stage.run(&format!("{start} --wait")).exits(0);
    assert!(["+CHANGED", "+UNTRACKED"].iter().all(|line| claude.given(1, "stdin").contains(line)));
    assert!(claude.given(2, "arguments").contains("--max-budget-usd 5") && claude.given(2, "stdin").contains("+fix"));
    assert_eq!(stage.run("report --json").json()["cost"]["reviewers"]["usd"], 0.5);
    assert!(stage.record()["requiredReviewers"][0]["paneId"].is_null());
}

#[test]
fn an_unreadable_answer_is_asked_again_with_all_that_went_before() {
    let stage = Stage::new();
    let codex = stage.cli("codex", &format!("if [ $call = 1 ]; then say 'Some musings.'; else {APPROVE}; fi"));
    stage
        .run(&format!(
            "start --worker {} --reviewer headless:codex --task TASK --wait",
            stage.agent("claude", worker()).pane
        ))
        .exits(0);
    assert!(["TASK", "Some musings.", "could not be read"].iter().all(|part| codex.given(2, "stdin").contains(part)));
}

#[test]
fn a_review_that_outlives_its_router_is_not_paid_for_twice() {
    let stage = Stage::new();
    let codex = stage.cli("codex", &format!("linger; {APPROVE}"));
    stage.run(&format!("start --worker {} --reviewer headless:codex", stage.agent("claude", worker()).pane)).exits(0);
    let processes = codex.processes(1);
    stage.kill_router();
    stage.run("resume").exits(0);
    stage.kill_router();
    fs::write(stage.home.join("go"), "").unwrap();
    eventually("nothing to be left", || !processes.iter().any(|pid| stage.is_alive(pid)));
    stage.run("resume").exits(0);
    stage.ends(0);
    assert_eq!(codex.calls(), 1);
}

#[test]
fn orphans_of_a_killed_supervisor_are_ended_and_so_is_a_reviewer_at_a_stop() {
    let stage = Stage::new();
    let codex = stage.cli("codex", "echo $PPID >$here/parent; linger");
    stage.run(&format!("start --worker {} --reviewer headless:codex", stage.agent("claude", worker()).pane)).exits(0);
    let first = codex.processes(1);
    kill(codex.given(1, "parent").trim().parse().unwrap());
    let second = codex.processes(2);
    assert!(!first.iter().any(|pid| stage.is_alive(pid)));
    stage.run("stop").exits(0);
    eventually("the reviewer to end", || !second.iter().any(|pid| stage.is_alive(pid)));
}

#[test]
fn a_failed_reviewer_leaves_a_handoff_and_the_kill_switch_skips_an_optional_one() {
    let stage = Stage::new();
    let (codex, agy) =
        (stage.cli("codex", "echo 'Not logged in: sk-proj-Ab3dE6gH9jK2mN5p' >&2; exit 1"), stage.cli("agy", APPROVE));
    let line = format!(
        "start --worker {} --reviewer headless:codex --optional-reviewer headless:agy --wait",
        stage.agent("claude", worker()).pane
    );
    let ran = crate::stage::run(stage.command("loop").args(line.split(' ')).env("TEAM_DISABLE_CROSS_MODEL", "0"), "");
    ran.exits(3)
        .mentions("Not logged in: [REDACTED]")
        .mentions("codex exec")
        .mentions("disabled by TEAM_DISABLE_CROSS_MODEL");
    let handoff = PathBuf::from(stage.status()["artifacts"].as_str().unwrap()).join("headless/handoff-Q2-r1.md");
    assert!(fs::read_to_string(handoff).unwrap().contains("auth_failure"));
    assert_eq!((codex.calls(), agy.calls()), (1, 0));
}
