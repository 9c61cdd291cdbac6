//! The work that a key asks for. It calls `app` as the commands do, and so meets the same checks.

use anyhow::Result;

use super::app::Message;
use super::picker::Choice;
use crate::app::begin::{CommandWaits, Options};
use crate::app::resume::{self, Changes};
use crate::app::{branch, report, start, steer};
use crate::model::id::FindingId;
use crate::model::seat::PaneRef;
use crate::model::text::printable;
use crate::redact::Masked;
use crate::render::report::summary::SummaryLayout;
use crate::store::Store;
use crate::sys::tmux::Tmux;

/// Work that the dashboard does off its drawing thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Task {
    /// An action on the loop with this id.
    OnLoop(String, LoopTask),
    Start(Choice),
    Jump(PaneRef),
}

/// What the user does with one loop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LoopTask {
    Pause,
    Resume,
    Extend,
    Finish,
    Stop,
    Note(String),
    Waive { findings: Vec<FindingId>, reason: String },
    Accept { reason: String },
    CopyReport,
}

impl Task {
    /// Blocks until the work is done, so call it on a thread of its own.
    pub fn run(self) -> Message {
        let result = super::runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(self.attempt()));
        result.unwrap_or_else(|error| Message::Refused(Masked::from(&error).into()))
    }

    async fn attempt(self) -> Result<Message> {
        match self {
            Self::OnLoop(id, task) => task.attempt(&branch::find(Some(&id))?).await,
            Self::Start(choice) => {
                let mut options = Options::default();
                choice.apply(&mut options.settings);
                let ready = start::prepare(&choice.worker.to_string(), options, CommandWaits::No).await?;
                let begun = ready.begin(None).await?;
                Ok(Message::Started(begun.state.id().to_owned(), begun.warnings))
            }
            Self::Jump(pane) => Ok(match Tmux::jump_to(&pane).await? {
                // A popup belongs to no pane, and would cover the one that was asked for.
                true if std::env::var_os("TMUX_PANE").is_none() => Message::Quit,
                true => Message::Done(format!("Went to pane {}.", pane.id)),
                false => Message::Done(format!("Selected pane {}; attach to its tmux session to see it.", pane.id)),
            }),
        }
    }
}

impl LoopTask {
    async fn attempt(self, store: &Store) -> Result<Message> {
        let changes = Changes { as_started: true, ..Changes::default() };
        let done = match self {
            Self::Pause => {
                steer::pause(store)?;
                "Paused. Answers on their way are still taken."
            }
            Self::Resume => {
                resume::resume(store, changes).await?;
                "Resumed."
            }
            Self::Extend => {
                resume::resume(store, Changes { more_cycles: Some(1), ..changes }).await?;
                "Going on for another cycle."
            }
            Self::Finish => {
                resume::resume(store, Changes { finish: true, ..changes }).await?;
                "Finishing."
            }
            Self::Stop => {
                steer::stop(store).await?;
                "Stopped."
            }
            Self::Note(text) => {
                steer::note(store, &text).await?;
                "The note goes into the next request."
            }
            Self::Waive { findings, reason } => {
                let ids: Vec<_> = findings.iter().map(ToString::to_string).collect();
                steer::waive(store, findings, None, &reason).await?;
                &format!("Waived {}.", ids.join(", "))
            }
            Self::Accept { reason } => {
                steer::accept(store, &reason).await?;
                "Accepted."
            }
            Self::CopyReport => return copy_report(store).await,
        };
        Ok(Message::Done(done.to_owned()))
    }
}

async fn copy_report(store: &Store) -> Result<Message> {
    let report = printable(&report::of(store, SummaryLayout::FOLDED)?.markdown);
    // By default tmux ignores a pane's request to set the clipboard, so tmux is asked directly.
    if std::env::var_os("TMUX").is_some() {
        Tmux::ambient().copy(&report).await?;
    }
    Ok(Message::Report(report))
}
