//! Reaches the person: a bell, a tmux message, and their own command.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal};
use tokio::io::AsyncWriteExt;

use crate::machine::Loop;
use crate::model::event::{Notice, NoticeKind};
use crate::model::seat::PaneRef;
use crate::tmux::Tmux;

const COMMAND_DEADLINE: Duration = Duration::from_secs(30);

/// All the ways to one loop's person.
#[derive(Debug, Clone)]
pub struct Notifier {
    panes: Vec<PaneRef>,
    command: Option<String>,
    root: PathBuf,
}

impl Notifier {
    pub fn of(state: &Loop) -> Self {
        let panes = state.panes().cloned().collect();
        Self { panes, command: state.setup.notify_command.clone(), root: state.setup.root.clone() }
    }

    /// Tries every way, and returns what failed.
    pub async fn send(self, notice: Notice) -> Vec<anyhow::Error> {
        let (in_tmux, command) = tokio::join!(self.tell_in_tmux(&notice), self.run_command(&notice));
        [in_tmux.context("tmux"), command.context("--notify-command")].into_iter().filter_map(Result::err).collect()
    }

    async fn tell_in_tmux(&self, notice: &Notice) -> Result<()> {
        let headline = match notice.event {
            NoticeKind::Clean => "is clean",
            NoticeKind::Escalated => "has escalated",
            NoticeKind::NeedsYou => "needs you",
        };
        // The bell marks the window of the first seat that is still there, which is the worker's as a rule.
        for pane in &self.panes {
            if let Some((info, _)) = Tmux::look(pane).await.ok().filter(|(info, _)| !info.dead) {
                let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
                let terminal = File::options().write(true).custom_flags(flags.bits() as i32).open(&info.tty);
                terminal.and_then(|mut terminal| terminal.write_all(b"\x07")).context("cannot ring the bell")?;
                break;
            }
        }
        let Some(worker) = self.panes.first() else { return Ok(()) };
        Ok(Tmux::at(&worker.socket).announce(&format!("loop {headline}: {}", notice.reason)).await?)
    }

    async fn run_command(&self, notice: &Notice) -> Result<()> {
        let Some(command) = &self.command else { return Ok(()) };
        let mut shell = tokio::process::Command::new("sh");
        shell.arg("-c").arg(command).current_dir(&self.root).process_group(0);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        let (group, input) =
            (child.id().and_then(|id| Pid::from_raw(id as i32)), serde_json::to_string(notice)? + "\n");
        let finish = async {
            if let Some(mut stdin) = child.stdin.take() {
                // A command is free not to read it.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
            child.wait().await
        };
        let Ok(status) = tokio::time::timeout(COMMAND_DEADLINE, finish).await else {
            group.map(|group| rustix::process::kill_process_group(group, Signal::KILL));
            bail!("it was ended after {} s", COMMAND_DEADLINE.as_secs());
        };
        let status = status?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }
}
