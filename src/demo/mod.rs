//! `loop demo`: the real commands and the real router, on a private tmux server with stand-in agents.

mod disguise;
mod project;
mod stand_in;
mod story;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use self::project::{PLANTED, SCRIPT, TASK};
pub use self::stand_in::{StandInRole, play};
use self::story::{SCENES, SETUP};
use crate::model::seat::PaneRef;
use crate::store::catalog;
use crate::sys::tmux::{NewPane, Tmux};
use crate::sys::{child, job};
use crate::tui;

const PATIENCE: Duration = Duration::from_mins(2);
/// How long a stand-in takes over an answer while the user watches.
const PACE: Duration = Duration::from_secs(5);
const PACE_FILE: &str = "pace";
/// The smallest terminal that holds the dashboard and both stand-ins.
const SMALLEST: (u16, u16) = (80, 23);

struct Demo {
    scratch: tempfile::TempDir,
    root: PathBuf,
    program: PathBuf,
    socket: PathBuf,
}

/// Returns whether the story went as it should.
pub async fn run(json: bool) -> Result<bool> {
    let stage = Demo::build()?;
    let size = (!json && tui::has_terminal()).then(crossterm::terminal::size).and_then(Result::ok);
    let screen = size.filter(|&(columns, rows)| columns >= SMALLEST.0 && rows >= SMALLEST.1);
    let interruption = job::interruption()?;
    let result = tokio::select! {
        result = stage.perform(json, screen) => result,
        _ = interruption => Ok(false),
    };
    stage.clear().await;
    result
}

impl Demo {
    fn build() -> Result<Self> {
        let scratch =
            tempfile::Builder::new().prefix("loop-demo-").tempdir().context("cannot make a scratch folder")?;
        let (home, program) = (scratch.path().canonicalize()?, std::env::current_exe()?);
        let root = home.join("project");
        fs::create_dir(&root)?;
        fs::create_dir(home.join("bin"))?;
        std::os::unix::fs::symlink(&program, home.join("bin/loop"))?;
        // The router recognises an agent by its program's name.
        for name in ["claude", "codex"] {
            std::os::unix::fs::symlink(&program, home.join(name))?;
        }
        Ok(Self { root, program, socket: home.join("tmux"), scratch })
    }

    fn home(&self) -> &Path {
        self.scratch.path()
    }

    /// Shows the dashboard if `screen` gives a terminal's size. Otherwise prints the loop's progress.
    async fn perform(&self, json: bool, screen: Option<(u16, u16)>) -> Result<bool> {
        say(
            "The demo runs a real loop between two stand-in agents, on a private tmux server. They are scripts, not models.",
        );
        self.unseen(SETUP).await.context("the demo needs git to make its scratch repository")?;
        fs::write(self.root.join(SCRIPT), PLANTED)?;
        say(&format!("On the branch `mean`, the worker has written {SCRIPT}, which has two defects:\n\n{PLANTED}"));
        let (worker, reviewer) = self.open_panes(screen.map_or(Duration::ZERO, |_| PACE)).await?;
        let seats = [worker.id, reviewer.id].map(|id| id.to_string());
        say(&format!("$ loop start --worker {} --reviewer {}", seats[0], seats[1]));
        let mut start = self.command(&["start", "--worker", &seats[0], "--reviewer", &seats[1], "--task", TASK]);
        start.args(screen.is_none().then_some("--wait")).stdout(Stdio::null());
        let worked = finish(&mut start).await?;
        if let Some(size) = screen.filter(|_| worked) {
            self.show_dashboard(&worker, size).await?;
            // The user may have left early.
            fs::remove_file(self.path(PACE_FILE))?;
            self.unseen("loop wait").await.context("the demo's loop did not end clean")?;
        }
        say("\n$ loop report");
        finish(&mut self.command(if json { &["report", "--json"] } else { &["report"] })).await?;
        if worked {
            self.tell_story(&seats).await?;
        }
        say(&format!("\n{SCRIPT} is now:\n\n{}", fs::read_to_string(self.root.join(SCRIPT))?));
        say(
            "In your own project, `loop review` has the change reviewed once, and `loop start --worker PANE` until it is clean.",
        );
        Ok(worked)
    }

    async fn tell_story(&self, [worker, reviewer]: &[String; 2]) -> Result<()> {
        for scene in &SCENES {
            say(&format!("\n{}", scene.narration));
            self.unseen(scene.unseen).await?;
            for (line, succeeds) in scene.commands {
                let line = line.replace("WORKER", worker).replace("REVIEWER", reviewer);
                say(&format!("\n$ {line}"));
                // Standard output is for the report alone.
                let has_succeeded = finish(self.shell(&line).stdout(std::io::stderr())).await?;
                ensure!(has_succeeded == *succeeds, "`{line}` did not end as the demo expects; its output says why");
            }
        }
        Ok(())
    }

    /// Runs a script whose output the user does not need.
    async fn unseen(&self, script: &str) -> Result<()> {
        let ran = child::run(self.shell(script).stdout(Stdio::null()).stderr(Stdio::piped()), None, PATIENCE).await?;
        ensure!(ran.end.is_success(), "{}", ran.stderr.trim());
        Ok(())
    }

    /// Returns when the user closes the dashboard or detaches.
    async fn show_dashboard(&self, beside: &PaneRef, size: (u16, u16)) -> Result<()> {
        let store = catalog::in_worktree(&self.root).into_iter().next().context("the demo's loop did not start")?;
        // Private folders keep the demo away from the user's own loops and settings.
        let folders = [("HOME", ""), ("XDG_STATE_HOME", ".local/state"), ("XDG_CONFIG_HOME", ".config")];
        let environment = folders.map(|(name, folder)| (name.to_owned(), self.path(folder))).into();
        let command = [self.program.to_string_lossy().into_owned(), "watch".into(), store.id().to_owned()];
        let opening = NewPane { directory: &self.root, environment: &environment, command: &command };
        let dashboard = Tmux::open_beside(&Tmux::look(beside).await?.0, &opening).await?;
        Tmux::feature(&dashboard, size).await?;
        let tmux = Tmux::at(&self.socket);
        let end_with_dashboard = async {
            while Tmux::look(&dashboard).await.is_ok_and(|(info, _)| !info.dead) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            let _ = tmux.detach().await;
            std::future::pending().await
        };
        tokio::select! {
            attached = tmux.attach() => Ok(attached?),
            never = end_with_dashboard => never,
        }
    }

    fn path(&self, name: &str) -> String {
        self.home().join(name).to_string_lossy().into_owned()
    }

    async fn open_panes(&self, pace: Duration) -> Result<(PaneRef, PaneRef)> {
        let environment = BTreeMap::from([
            ("CLAUDE_CONFIG_DIR".into(), self.path("worker")),
            ("CODEX_HOME".into(), self.path("reviewer")),
            (stand_in::PACE_VARIABLE.into(), self.path(PACE_FILE)),
        ]);
        fs::write(self.path(PACE_FILE), pace.as_millis().to_string())?;
        let commands = [("claude", "worker"), ("codex", "reviewer")]
            .map(|(name, part)| [self.path(name), "stand-in".into(), part.into()]);
        let [worker, reviewer] =
            commands.each_ref().map(|command| NewPane { directory: &self.root, environment: &environment, command });
        let worker = Tmux::at(&self.socket).start_server((160, 50), &worker).await?;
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

    fn command(&self, arguments: &[&str]) -> Command {
        self.private(Command::new(&self.program), arguments)
    }

    fn shell(&self, script: &str) -> Command {
        self.private(Command::new("/bin/sh"), &["-ec", script])
    }

    /// The command as the user would run it, but on the private server and without their settings.
    fn private(&self, mut command: Command, arguments: &[&str]) -> Command {
        command.args(arguments).current_dir(&self.root).stdin(Stdio::null()).kill_on_drop(true).env_clear();
        command.envs(std::env::vars_os().filter(|(name, _)| name == "TZ"));
        command.env("PATH", format!("{}:{}", self.path("bin"), std::env::var("PATH").unwrap_or_default()));
        command.env("HOME", self.home()).env("TMUX", format!("{},0,0", self.socket.display()));
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "Demo")));
        command.env("EMAIL", "demo@example.invalid").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// Ends the router and the server. Dropping `self` removes the scratch folder.
    async fn clear(self) {
        let routers = || catalog::in_worktree(&self.root).into_iter().filter_map(|store| store.router());
        for pid in routers().filter_map(|pid| rustix::process::Pid::from_raw(pid as i32)) {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        }
        let _ = Tmux::at(&self.socket).stop_server().await;
    }
}

/// Whether the command succeeds.
async fn finish(command: &mut Command) -> Result<bool> {
    let ended = tokio::time::timeout(PATIENCE, command.status()).await;
    Ok(ended.context("a step of the demo did not end in time")??.success())
}

fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
