//! What a key asks of the world. Orders run this same program's commands, so they meet exactly the same checks.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::app::Message;
use crate::model::seat::PaneRef;
use crate::tmux::Tmux;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Errand {
    /// A command's arguments, and what to say once it has worked.
    Order {
        arguments: Vec<String>,
        done: String,
    },
    Start(Vec<String>),
    CopyReport(String),
    Jump(PaneRef),
}

impl Errand {
    /// It blocks, so give it a thread.
    pub fn run(self) -> Message {
        self.attempt().unwrap_or_else(|error| Message::Refused(format!("{error:#}")))
    }

    fn attempt(self) -> Result<Message> {
        match self {
            Self::Order { arguments, done } => own_command(&arguments).map(|_| Message::Done(done)),
            Self::Start(flags) => {
                let started = own_command(&[vec!["start".into(), "--json".into()], flags].concat())?;
                let started: serde_json::Value = serde_json::from_str(&started)?;
                Ok(Message::Started(started["id"].as_str().unwrap_or_default().to_owned()))
            }
            Self::CopyReport(id) => {
                let report = own_command(&["report".into(), format!("--id={id}")])?;
                // tmux keeps a pane's own request from the clipboard, unless it was told otherwise.
                if std::env::var_os("TMUX").is_some() {
                    super::runtime()?.block_on(Tmux::ambient().copy(&report))?;
                }
                Ok(Message::Report(report))
            }
            Self::Jump(pane) => Ok(match super::runtime()?.block_on(Tmux::jump_to(&pane))? {
                // A popup belongs to no pane, and would cover the one that was asked for.
                true if std::env::var_os("TMUX_PANE").is_none() => Message::Quit,
                true => Message::Done(format!("Went to pane {}.", pane.id)),
                false => Message::Done(format!("Selected pane {}; attach to its tmux session to see it.", pane.id)),
            }),
        }
    }
}

fn own_command(arguments: &[String]) -> Result<String> {
    let mut command = Command::new(std::env::current_exe().context("cannot find loop's own program")?);
    // In a group of its own, an order is carried out even if the terminal closes meanwhile.
    command.args(arguments).stdin(Stdio::null()).process_group(0);
    let output = command.output().context("cannot run loop; if it was upgraded, open the dashboard again")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("loop: "));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
