//! The work that a key asks for. It calls `app` as the commands do, and so meets the same checks.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::app::Message;
use super::picker::Choice;
use crate::app::begin::{CommandWaits, Options, Ready};
use crate::app::resume::{self, Changes, Ruling};
use crate::app::review::ReviewDraft;
use crate::app::{add, branch, report, start, steer};
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::model::seat::{PaneRef, Place, Role};
use crate::model::text::{list, printable};
use crate::model::work::Scope;
use crate::redact::Masked;
use crate::render::report::summary::SummaryLayout;
use crate::store::Store;
use crate::sys::git::Repo;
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
    Waive {
        findings: Vec<FindingId>,
        reason: String,
    },
    Accept {
        reason: String,
    },
    Uphold(FindingId),
    /// The user's own finding, on `branch` in the worktree at `root`.
    Add {
        branch: Option<String>,
        root: PathBuf,
        place: String,
        severity: Severity,
        text: String,
    },
    /// Another review of `branch` in the worktree at `root`, by the loop's headless reviewers.
    ReviewAgain {
        branch: Option<String>,
        root: PathBuf,
    },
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
                begin(start::prepare(&choice.worker.to_string(), options, CommandWaits::No).await?).await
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
            Self::Uphold(id) => {
                let ruling = Some(Ruling { findings: vec![id], reason: None });
                resume::resume(store, Changes { ruling, ..changes }).await?;
                &format!("Upheld {id}. The worker must fix it.")
            }
            Self::Add { branch, root, place, severity, text } => {
                ensure_checked_out(&root, branch)?;
                let added = add::own(&root, &root, &place, severity, &text)?;
                return Ok(Message::Added(added.store.id().to_owned(), format!("Added {}.", list(&added.findings))));
            }
            Self::ReviewAgain { branch, root } => {
                ensure_checked_out(&root, branch)?;
                return review_again(store, root).await;
            }
            Self::CopyReport => return copy_report(store).await,
        };
        Ok(Message::Done(done.to_owned()))
    }
}

async fn begin(ready: Ready) -> Result<Message> {
    let begun = ready.begin(None).await?;
    Ok(Message::Started(begun.state.id().to_owned(), begun.warnings))
}

/// The screen can be some seconds behind the worktree.
fn ensure_checked_out(root: &Path, branch: Option<String>) -> Result<()> {
    ensure!(Repo::open(root)?.branch() == branch, "{} has another branch now; switch back first", root.display());
    Ok(())
}

async fn review_again(store: &Store, root: PathBuf) -> Result<Message> {
    let (state, mut options) = (store.load()?, Options { root: Some(root), ..Options::default() });
    for (key, role) in [("reviewers", Role::Required), ("optional_reviewers", Role::Optional)] {
        let seats = state.reviewers().filter(|seat| seat.role == role).map(|seat| match &seat.place {
            Place::Headless { model: Some(model) } => format!("headless:{}:{model}", seat.runner),
            _ => format!("headless:{}", seat.runner),
        });
        options.settings.set(key, seats.collect::<Vec<_>>());
    }
    begin(ReviewDraft::new(None, options).await?.prepare(None, None, Scope::All, CommandWaits::No).await?).await
}

async fn copy_report(store: &Store) -> Result<Message> {
    let report = printable(&report::of(store, SummaryLayout::FOLDED)?.markdown);
    // By default tmux ignores a pane's request to set the clipboard, so tmux is asked directly.
    if std::env::var_os("TMUX").is_some() {
        Tmux::ambient().copy(&report).await?;
    }
    Ok(Message::Report(report))
}
