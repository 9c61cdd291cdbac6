//! A private tmux server, a repository and a home, in which real CLIs run with nothing of the caller's.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::clis::Cli;
use crate::model::{BY_HAND, Model};

/// The file under review, and the line of it that is not committed.
pub const WORK: &str = "halve.py";
pub const CHANGE: &str = "half = total / 3";

pub struct Stage {
    _scratch: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
    path: OsString,
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_mins(2), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn pid(number: &Value) -> Option<Pid> {
    Pid::from_raw(number.as_i64()?.try_into().ok()?)
}

/// The folder of the CLIs, once it is certain that they can reach no other machine.
fn isolated_agents() -> PathBuf {
    let table = |name| fs::read_to_string(Path::new("/proc/self/net").join(name)).unwrap_or_default();
    let is_cut_off = table("route").lines().count() <= 1 && table("ipv6_route").lines().all(|it| it.ends_with(" lo"));
    let agents = std::env::var_os("LOOP_REAL_AGENTS").filter(|_| is_cut_off && cfg!(target_os = "linux"));
    agents.expect("these tests run only without a network; use scripts/test --real-agents").into()
}

impl Stage {
    pub fn new() -> Self {
        let folder_of = |program| which::which(program).unwrap().with_file_name("");
        let folders = [isolated_agents(), folder_of("tmux"), folder_of("node"), "/usr/bin".into(), "/bin".into()];
        // Sandboxes leave /tmp writable, which a real repository is not.
        let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, repo, path) = (root.join("home"), root.join("repo"), std::env::join_paths(folders).unwrap());
        let stage = Self { _scratch: scratch, home, repo, path };
        [&stage.home, &stage.repo].into_iter().try_for_each(fs::create_dir).unwrap();
        fs::write(stage.repo.join(WORK), "total = 8\n").unwrap();
        let commit =
            "git init -qb main && git add . && git -c user.name=T -c user.email=t@example.invalid commit -qm One";
        succeed(stage.command("sh").args(["-c", commit]), 0);
        fs::write(stage.repo.join(WORK), format!("total = 8\n{CHANGE}\n")).unwrap();
        stage.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "110", "-y", "36", "sh"]);
        stage
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.repo).stdin(Stdio::null()).env("PATH", &self.path);
        command.envs(["HOME", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, &self.home)));
        // OpenCode asks npm for a package as it starts.
        command.envs([
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
            ("npm_config_offline", "true"),
        ]);
        command
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        succeed(self.command("tmux").args(arguments), 0).trim_end().to_owned()
    }

    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", pane])
    }

    /// Presses the keys once the pane shows the question.
    #[track_caller]
    pub fn answer(&self, pane: &str, question: &str, keys: &[&str]) {
        eventually(question, || self.screen(pane).contains(question));
        self.tmux(&[&["send-keys", "-t", pane], keys].concat());
    }

    pub fn loop_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_loop"));
        command.args(arguments);
        command
    }

    /// Runs `loop`, expects this exit code, and returns what it reports.
    #[track_caller]
    pub fn ask(&self, code: i32, arguments: &[&str]) -> Value {
        serde_json::from_str(&succeed(self.loop_command(&["--json"]).args(arguments), code)).unwrap()
    }

    #[track_caller]
    pub fn becomes(&self, pane: &str, state: &str) {
        eventually(state, || self.ask(0, &["explain", pane])["state"] == state);
    }

    /// Starts the CLI from a shell in a new window, as the user would, and returns its pane without waiting.
    pub fn launch(&self, cli: Cli, arguments: &str, model: &Model) -> String {
        let variables = cli.configure(&self.home, &self.repo, model.port);
        let variables: Vec<_> = variables.iter().map(|(name, value)| format!("-e{name}={value}")).collect();
        let mut window = vec!["new-window", "-d", "-P", "-F", "#{pane_id}", "-c", self.repo.to_str().unwrap()];
        window.extend(variables.iter().map(String::as_str).chain(["bash --norc"]));
        let pane = self.tmux(&window);
        self.tmux(&["send-keys", "-t", &pane, &format!("{} {arguments}", cli.name()), "Enter"]);
        pane
    }

    /// `loop review` by the CLI in a `headless` or a `new` seat.
    pub fn review(&self, cli: Cli, seat: &str, model: &Model) -> Command {
        let mut review =
            self.loop_command(&["review", "--task", BY_HAND, "--reviewer", &format!("{seat}:{}", cli.name())]);
        self.connect(&mut review, cli, model);
        review
    }

    /// Has a command of `loop` pass on the variables that lead the CLI to the model.
    pub fn connect(&self, command: &mut Command, cli: Cli, model: &Model) {
        for (name, value) in cli.configure(&self.home, &self.repo, model.port) {
            command.env(name, value).args(["--env", name]);
        }
        command.args(["--env", "npm_config_offline"]);
    }

    /// The files in its home that match a glob.
    pub fn files(&self, pattern: &str) -> Vec<PathBuf> {
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build().unwrap().compile_matcher();
        let files = walkdir::WalkDir::new(&self.home).into_iter().flatten().map(|entry| entry.into_path());
        files.filter(|file| glob.is_match(file.strip_prefix(&self.home).unwrap())).collect()
    }

    /// The router and Codex's daemons, which outlive tmux. A daemon runs from a copy in this home.
    fn survivors(&self) -> Vec<Pid> {
        let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).ok();
        let status = self.loop_command(&["status", "--json"]).output().ok().and_then(|it| json(&it.stdout));
        let files = self.files("codex-*/app-server-daemon/*.pid");
        let daemons = files.into_iter().filter_map(|file| json(&fs::read(file).ok()?)).filter(|daemon| {
            fs::read_link(format!("/proc/{}/exe", daemon["pid"])).is_ok_and(|program| program.starts_with(&self.home))
        });
        daemons.chain(status).filter_map(|process| pid(&process["pid"])).collect()
    }
}

#[track_caller]
pub fn succeed(command: &mut Command, code: i32) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(status.code(), Some(code), "{:?}\n{stdout}\n{stderr}", command.get_args());
    stdout
}

impl Drop for Stage {
    fn drop(&mut self) {
        let tmux = |arguments: &[&str]| {
            let output = self.command("tmux").args(arguments).output();
            output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
        };
        for pane in tmux(&["list-panes", "-a", "-F", "#{pane_id}"]).lines().filter(|_| std::thread::panicking()) {
            println!("--- {pane}\n{}", tmux(&["capture-pane", "-p", "-t", pane]).trim_end());
        }
        let survivors = self.survivors();
        tmux(&["kill-server"]);
        for survivor in survivors {
            let _ = rustix::process::kill_process(survivor, Signal::KILL);
        }
    }
}
