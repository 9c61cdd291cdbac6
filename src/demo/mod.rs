//! `loop demo`: the real commands and the real router, on a private tmux server with stand-in agents.

mod disguise;
mod stand_in;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

pub use self::stand_in::{Part, play};
use crate::model::seat::PaneRef;
use crate::store::catalog;
use crate::tmux::{Opening, Tmux};

const PATIENCE: Duration = Duration::from_mins(2);

struct Stage {
    scratch: tempfile::TempDir,
    root: PathBuf,
    program: PathBuf,
    socket: PathBuf,
}

/// Returns whether the loop ended clean.
pub async fn run(json: bool) -> Result<bool> {
    let stage = Stage::build()?;
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let result = tokio::select! {
        result = stage.perform(json) => result,
        _ = interrupt.recv() => Ok(false),
        _ = terminate.recv() => Ok(false),
        _ = hangup.recv() => Ok(false),
    };
    stage.clear().await;
    result
}

impl Stage {
    fn build() -> Result<Self> {
        let scratch =
            tempfile::Builder::new().prefix("loop-demo-").tempdir().context("cannot make a scratch folder")?;
        let (home, program) = (scratch.path().canonicalize()?, std::env::current_exe()?);
        let root = home.join("project");
        fs::create_dir(&root)?;
        let git = std::process::Command::new("git")
            .args(["init", "--quiet"])
            .env_remove("GIT_DIR")
            .current_dir(&root)
            .output();
        ensure!(
            git.is_ok_and(|git| git.status.success()),
            "the demo needs git to make its scratch repository; install git"
        );
        fs::write(root.join(stand_in::SCRIPT), stand_in::PLANTED)?;
        // The router tells an agent by its program's name.
        for name in ["claude", "codex"] {
            std::os::unix::fs::symlink(&program, home.join(name))?;
        }
        Ok(Self { root, program, socket: home.join("tmux"), scratch })
    }

    fn home(&self) -> &Path {
        self.scratch.path()
    }

    async fn perform(&self, json: bool) -> Result<bool> {
        say(
            "The demo runs a real loop between two stand-in agents, on a private tmux server. They are scripts, not models.",
        );
        say(&format!("The worker has written {}, which has a defect:\n\n{}", stand_in::SCRIPT, stand_in::PLANTED));
        let (worker, reviewer) = self.open_panes().await?;
        let (worker, reviewer) = (worker.id.to_string(), reviewer.id.to_string());
        let task = "Print the mean of the arguments, or nothing if there are none.";
        say(&format!("$ loop start --worker {worker} --reviewer {reviewer} --wait"));
        let mut start =
            self.command(&["start", "--worker", &worker, "--reviewer", &reviewer, "--task", task, "--wait"]);
        let ended = tokio::time::timeout(PATIENCE, start.stdout(Stdio::null()).status()).await;
        let clean = ended.context("the demo's loop did not end in time")??.success();
        say("\n$ loop report");
        self.command(if json { &["report", "--json"] } else { &["report"] }).status().await?;
        say(&format!("\n{} is now:\n\n{}", stand_in::SCRIPT, fs::read_to_string(self.root.join(stand_in::SCRIPT))?));
        say(
            "To have your own agent's work reviewed, find its pane with `loop panes` and run `loop start --worker PANE`.",
        );
        Ok(clean)
    }

    async fn open_panes(&self) -> Result<(PaneRef, PaneRef)> {
        let path = |name: &str| self.home().join(name).to_string_lossy().into_owned();
        let environment =
            BTreeMap::from([("CLAUDE_CONFIG_DIR".into(), path("worker")), ("CODEX_HOME".into(), path("reviewer"))]);
        let commands = [("claude", "worker"), ("codex", "reviewer")]
            .map(|(name, part)| [path(name), "stand-in".into(), part.into()]);
        let [worker, reviewer] =
            commands.each_ref().map(|command| Opening { directory: &self.root, environment: &environment, command });
        let worker = Tmux::at(&self.socket).start_server((160, 40), &worker).await?;
        let reviewer = Tmux::open_beside(&Tmux::look(&worker).await?.0, &reviewer).await?;
        let began = Instant::now();
        for pane in [&worker, &reviewer] {
            while !Tmux::look(pane).await?.1.contains("Stand-in") {
                ensure!(began.elapsed() < PATIENCE, "the stand-in in pane {} did not start", pane.id);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        Ok((worker, reviewer))
    }

    /// `loop` as a person would run it, but on the private server and without their settings.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(&self.root).stdin(Stdio::null()).kill_on_drop(true).env_clear();
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "TZ"));
        command.env("HOME", self.home()).env("TMUX", format!("{},0,0", self.socket.display()));
        command
    }

    /// Ends the router and the server. The scratch folder goes with `self`.
    async fn clear(self) {
        let routers = || catalog::in_worktree(&self.root).into_iter().filter_map(|store| store.router());
        for pid in routers().filter_map(|pid| rustix::process::Pid::from_raw(pid as i32)) {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        }
        let _ = Tmux::at(&self.socket).stop_server().await;
    }
}

fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
