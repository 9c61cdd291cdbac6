//! A private tmux server, a scratch repository and a home of their own, with scripted agents in the panes.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::schemas;

const PATIENCE: Duration = Duration::from_secs(90);
pub const PASS: &str = "## Verdict\n\nPASS\n\n## Findings\n\nNone.";
pub const ISSUES: &str = "## Verdict\n\nISSUES\n\n## Findings\n\n- [P1] [pkg/__init__.py:2] a*b*c divides by zero.";
pub const READY: &str = "## Summary\n\nDone.\n\n## Validation\n\n3 passed\n\n{ready}";

pub fn says(answers: &[&str]) -> Value {
    json!({"replies": answers.iter().map(|text| json!({"say": text})).collect::<Vec<_>>()})
}

/// A worker that reports, and changes a file for each later request.
pub fn worker() -> Value {
    json!({"replies": [{"say": READY}, {"run": "echo fix >> work.txt", "say": READY}]})
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn mentions(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in: {}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn run(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    // A command that hangs fails its test, and does not hold up the rest.
    let (pid, (finished, watch)) = (child.id(), std::sync::mpsc::channel::<()>());
    std::thread::spawn(move || {
        if watch.recv_timeout(2 * PATIENCE) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            kill(pid.into());
        }
    });
    let output = child.wait_with_output().unwrap();
    drop(finished);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let ran =
        Ran { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) };
    schemas::check_output(command, &ran.stdout);
    ran
}

pub struct Agent {
    pub pane: String,
    pub folder: PathBuf,
}

impl Agent {
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    pub fn prompts(&self) -> Vec<Value> {
        self.file("prompts.jsonl").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// For each prompt, how many came before it in its conversation.
    pub fn histories(&self) -> Vec<u64> {
        self.prompts().iter().map(|prompt| prompt["history"].as_u64().unwrap()).collect()
    }

    pub fn request(&self, index: usize) -> String {
        self.prompts()[index]["request"].as_str().unwrap().to_owned()
    }

    pub fn is_asked(&self, times: usize) {
        eventually("the agent to be asked", || self.prompts().len() >= times);
    }

    pub fn release(&self, name: &str) {
        fs::write(self.folder.join(name), "").unwrap();
    }
}

pub struct Stage {
    _scratch: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
}

impl Stage {
    pub fn without_server() -> Self {
        // A socket's path must be short, and macOS's own temporary folder is not.
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let repo = home.join("my répo");
        fs::create_dir(&repo).unwrap();
        fs::create_dir(home.join("bin")).unwrap();
        fs::write(repo.join("work.txt"), "work\n").unwrap();
        let program = Path::new(env!("CARGO_BIN_EXE_loop"));
        let fake = program.with_file_name("examples/fake-agent");
        assert!(fake.exists(), "build the scripted agent first: cargo build --examples");
        for (name, target) in [("loop", program), ("claude", &fake), ("codex", &fake), ("renamed", &fake)] {
            std::os::unix::fs::symlink(target, home.join("bin").join(name)).unwrap();
        }
        fs::write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n").unwrap();
        let stage = Self { _scratch: scratch, home, repo };
        stage.sh("git init -qb main").exits(0);
        stage
    }

    pub fn sh(&self, script: &str) -> Ran {
        run(self.command("sh").args(["-ec", script]), "")
    }

    pub fn new() -> Self {
        let stage = Self::without_server();
        stage.start_server();
        stage
    }

    pub fn start_server(&self) {
        self.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", "sh"]);
    }

    /// Built from nothing, and without a locale, so that nothing of the caller's reaches it.
    pub fn command(&self, program: &str) -> Command {
        let path = format!("{}:{}", self.home.join("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home)
            .env("TMUX_TMPDIR", &self.home)
            .env("SHELL", "/bin/sh");
        command.current_dir(&self.repo);
        command
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        run(self.command("tmux").env("LANG", "C.UTF-8").arg("-u").args(arguments), "")
            .exits(0)
            .stdout
            .trim_end()
            .to_owned()
    }

    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", pane])
    }

    pub fn pane_fact(&self, pane: &str, name: &str) -> String {
        self.tmux(&["display-message", "-p", "-t", pane, &format!("#{{{name}}}")])
    }

    /// Runs `loop` with the words of the line, split as a shell would.
    pub fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: &str) -> Ran {
        run(self.command("loop").args(shlex::split(line).unwrap()), input)
    }

    /// Writes an agent's script, and returns its folder and the variables that lead it there.
    pub fn prepare(&self, script: &Value) -> (PathBuf, Vec<String>) {
        let folder = tempfile::tempdir_in(&self.home).unwrap().keep();
        fs::write(folder.join("script.json"), script.to_string()).unwrap();
        // All agents share one home, as the user's do, and it is not the default one.
        let variables = [
            ("FAKE_AGENT", folder.clone()),
            ("CLAUDE_CONFIG_DIR", self.home.join("c")),
            ("CODEX_HOME", self.home.join("x")),
        ];
        (folder, variables.map(|(name, path)| format!("{name}={}", path.display())).into())
    }

    pub fn agent(&self, runner: &str, script: Value) -> Agent {
        self.agent_in(&self.repo, runner, script)
    }

    /// Starts the agent from a shell in a new window, as the user would.
    pub fn agent_in(&self, directory: &Path, program: &str, script: Value) -> Agent {
        let (folder, variables) = self.prepare(&script);
        let mut arguments = vec!["new-window", "-d", "-P", "-F", "#{pane_id}", "-c", directory.to_str().unwrap()];
        arguments.extend(variables.iter().flat_map(|variable| ["-e", variable]).chain(["sh"]));
        let pane = self.tmux(&arguments);
        // Keys that come before the shell's prompt would put that prompt on the agent's first line.
        eventually("the shell's prompt", || !self.screen(&pane).is_empty());
        self.tmux(&["send-keys", "-t", &pane, &self.home.join("bin").join(program).to_string_lossy(), "Enter"]);
        eventually("the agent to start", || self.screen(&pane).contains("idle"));
        Agent { pane, folder }
    }

    /// Has `new:RUNNER` open an agent with this script.
    pub fn openable(&self, script: &Value) -> PathBuf {
        let (folder, variables) = self.prepare(script);
        for (name, value) in variables.iter().filter_map(|variable| variable.split_once('=')) {
            self.tmux(&["set-environment", "-g", name, value]);
        }
        folder
    }

    pub fn type_in(&self, pane: &str, text: &str) {
        self.tmux(&["send-keys", "-t", pane, "-l", text]);
        eventually("the text to show", || self.screen(pane).contains(text));
    }

    pub fn enter(&self, pane: &str) {
        self.tmux(&["send-keys", "-t", pane, "Enter"]);
    }

    pub fn pane(&self, pane: &str) -> Value {
        self.run(&format!("explain {pane} --json")).exits(0).json()
    }

    pub fn becomes(&self, pane: &str, state: &str) {
        eventually(state, || self.pane(pane)["state"] == state);
    }

    pub fn start(&self, worker: &Agent, reviewer: &Agent, more: &str) -> Value {
        let notify = format!("--notify-command 'cat >> {}'", self.home.join("notices").display());
        self.run(&format!("start --json --worker {} --reviewer {} {notify} {more}", worker.pane, reviewer.pane))
            .exits(0)
            .json()
    }

    pub fn status(&self) -> Value {
        self.run("status --json").exits(0).json()
    }

    #[track_caller]
    pub fn ends(&self, code: i32) -> Ran {
        self.run("wait --timeout 90s").exits(code)
    }

    pub fn record(&self) -> Value {
        let path = Path::new(self.status()["artifacts"].as_str().unwrap()).join("CROSS-REVIEW-LOOP.json");
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    /// The events that the notify command got, once there are that many.
    pub fn notices(&self, count: usize) -> Vec<String> {
        let read = || fs::read_to_string(self.home.join("notices")).unwrap_or_default();
        eventually("the notifications", || read().matches('\n').count() >= count);
        read()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn kill_router(&self) {
        if let Some(pid) = self.status()["pid"].as_i64() {
            kill(pid);
            eventually("the router to be gone", || self.status()["pid"].is_null());
        }
    }
}

pub fn kill(pid: i64) {
    let _ = rustix::process::kill_process(
        rustix::process::Pid::from_raw(pid as i32).unwrap(),
        rustix::process::Signal::KILL,
    );
}

impl Drop for Stage {
    fn drop(&mut self) {
        let listed = self.command("loop").args(["list", "--all", "--json"]).output().map(|output| output.stdout);
        let loops: Value = serde_json::from_slice(&listed.unwrap_or_default()).unwrap_or_default();
        loops.as_array().into_iter().flatten().filter_map(|status| status["pid"].as_i64()).for_each(kill);
        let _ = self.command("tmux").arg("kill-server").output();
        if !std::thread::panicking() {
            schemas::check_logs(self);
        }
    }
}
