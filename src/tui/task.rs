//! What a key asks of the world. Orders run this same program's commands, so they meet exactly the same checks.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::app::Message;
use super::picker::Choice;
use crate::app::begin::{CommandWaits, Options};
use crate::app::branch;
use crate::app::resume::{self, Changes};
use crate::app::start;
use crate::model::seat::PaneRef;
use crate::redact::Masked;
use crate::sys::tmux::Tmux;

/// Work that the dashboard does off its drawing thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Task {
    /// A command's arguments, and what to say once it has worked.
    Order {
        arguments: Vec<String>,
        done: String,
    },
    Start(Choice),
    Resume(String),
    Extend(String),
    Finish(String),
    CopyReport(String),
    Jump(PaneRef),
}

impl Task {
    /// It blocks, so give it a thread.
    pub fn run(self) -> Message {
        self.attempt().unwrap_or_else(|error| Message::Refused(Masked::from(&error).into()))
    }

    fn attempt(self) -> Result<Message> {
        match self {
            Self::Order { arguments, done } => own_command(&arguments).map(|_| Message::Done(done)),
            Self::Start(choice) => super::runtime()?.block_on(async {
                let mut options = Options::default();
                choice.apply(&mut options.settings);
                let ready = start::prepare(&choice.worker.to_string(), options, CommandWaits::No).await?;
                let begun = ready.begin(None).await?;
                Ok(Message::Started(begun.state.id().to_owned(), begun.warnings))
            }),
            Self::Resume(id) => resume(&id, Changes::default(), "Resumed."),
            Self::Extend(id) => {
                resume(&id, Changes { more_cycles: Some(1), ..Changes::default() }, "Going on for another cycle.")
            }
            Self::Finish(id) => resume(&id, Changes { finish: true, ..Changes::default() }, "Finishing."),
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

fn resume(id: &str, changes: Changes, done: &str) -> Result<Message> {
    let (store, changes) = (branch::find(Some(id))?, Changes { as_started: true, ..changes });
    super::runtime()?.block_on(resume::resume(&store, changes)).map(|_| Message::Done(done.to_owned()))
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
