//! Where a loop stands: the step that it is at, and whether it runs, waits for the user or is over.

use serde::{Deserialize, Serialize};

use super::history::Report;
use super::outcome::{Outcome, Reason};
use crate::model::Time;

/// The work that a loop has in hand.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Step {
    /// A loop that started by itself waits until the user has left the worker alone for a while.
    Quiet {
        /// `None` while the worker's pane is in use.
        since: Option<Time>,
    },
    /// With what the worker has said so far.
    Preparing(Report),
    Panel,
    Snapshotting,
    Testing,
    Reviewing,
    Checking,
    Fixing {
        /// What the worker has said so far.
        draft: Report,
        /// The next cycle is about these fixes alone.
        is_finish: bool,
    },
    Closing,
}

/// Where a loop stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) enum Progress {
    Running {
        step: Step,
        is_paused: bool,
    },
    /// It was cut short, and `resume` goes on with the step.
    Interrupted {
        step: Step,
        reason: Reason,
    },
    /// It is between two reviews, and waits for the user's decision.
    Deciding(Reason),
    Clean,
    /// It ended without a pass, and cannot be resumed.
    Over(Reason),
}

/// What a loop is doing, or was doing when it escalated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It started by itself, and waits until no prompt has come for a while.
    #[serde(rename = "waiting")]
    Quiet,
    /// Waiting for the worker's first report.
    Preparing,
    /// A panel's agents are proposing, auditing or verifying.
    #[serde(rename = "conferring")]
    Panel,
    /// Taking the snapshot that a review will be about.
    #[serde(rename = "sealing")]
    Snapshotting,
    /// Running the project's checks.
    Testing,
    Reviewing,
    /// Taking another snapshot, to see whether the review still holds.
    Checking,
    /// Waiting for the user's decision about the findings.
    Deciding,
    Fixing,
    /// Delivering the `--on-clean` prompt.
    Closing,
    Done,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quiet => "waiting",
            Self::Preparing => "preparing",
            Self::Panel => "conferring",
            Self::Snapshotting => "sealing",
            Self::Testing => "testing",
            Self::Reviewing => "reviewing",
            Self::Checking => "checking",
            Self::Deciding => "deciding",
            Self::Fixing => "fixing",
            Self::Closing => "closing",
            Self::Done => "done",
        }
    }
}

impl Progress {
    pub(super) fn running(step: Step) -> Self {
        Self::Running { step, is_paused: false }
    }

    fn step(&self) -> Option<&Step> {
        match self {
            Self::Running { step, .. } | Self::Interrupted { step, .. } => Some(step),
            Self::Deciding(_) | Self::Clean | Self::Over(_) => None,
        }
    }

    pub(super) fn step_mut(&mut self) -> Option<&mut Step> {
        match self {
            Self::Running { step, .. } | Self::Interrupted { step, .. } => Some(step),
            Self::Deciding(_) | Self::Clean | Self::Over(_) => None,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        match self.step() {
            Some(Step::Quiet { .. }) => Phase::Quiet,
            Some(Step::Preparing(_)) => Phase::Preparing,
            Some(Step::Panel) => Phase::Panel,
            Some(Step::Snapshotting) => Phase::Snapshotting,
            Some(Step::Testing) => Phase::Testing,
            Some(Step::Reviewing) => Phase::Reviewing,
            Some(Step::Checking) => Phase::Checking,
            Some(Step::Fixing { .. }) => Phase::Fixing,
            Some(Step::Closing) => Phase::Closing,
            None if matches!(self, Self::Deciding(_)) => Phase::Deciding,
            None => Phase::Done,
        }
    }

    pub(super) fn outcome(&self) -> Option<Outcome<'_>> {
        match self {
            Self::Running { .. } => None,
            Self::Interrupted { reason, .. } | Self::Deciding(reason) | Self::Over(reason) => {
                Some(Outcome::Escalated(reason))
            }
            Self::Clean => Some(Outcome::Clean),
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        matches!(self, Self::Running { is_paused: true, .. })
    }

    pub(super) fn quiet_since(&self) -> Option<Time> {
        if let Step::Quiet { since } = self.step()? { *since } else { None }
    }

    /// Whether the worker is making the fixes of a finish.
    pub(super) fn is_finishing(&self) -> bool {
        matches!(self.step(), Some(Step::Fixing { is_finish: true, .. }))
    }

    /// What the worker has said so far, if it is the worker's turn.
    pub(super) fn draft(&self) -> Option<&Report> {
        match self.step()? {
            Step::Preparing(draft) | Step::Fixing { draft, .. } => Some(draft),
            _ => None,
        }
    }

    pub(super) fn draft_mut(&mut self) -> Option<&mut Report> {
        match self.step_mut()? {
            Step::Preparing(draft) | Step::Fixing { draft, .. } => Some(draft),
            _ => None,
        }
    }

    /// Moves on to a step. A loop that is paused or interrupted stays so.
    pub(super) fn advance(&mut self, next: Step) {
        match self.step_mut() {
            Some(step) => *step = next,
            None => *self = Self::running(next),
        }
    }

    /// The same step or decision, cut short for this reason.
    pub(super) fn interrupted(&self, reason: Reason) -> Self {
        match self {
            Self::Running { step, .. } | Self::Interrupted { step, .. } => {
                Self::Interrupted { step: step.clone(), reason }
            }
            Self::Deciding(_) => Self::Deciding(reason),
            Self::Clean | Self::Over(_) => self.clone(),
        }
    }

    /// Ends a pause or an interruption.
    pub(super) fn resume(&mut self) {
        if let Some(step) = self.step() {
            *self = Self::running(step.clone());
        }
    }
}

/// A [`Progress`] as `state.json` has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    phase: Phase,
    paused: bool,
    outcome: Option<StoredOutcome>,
    stopped_after: Option<Reason>,
    draft_report: Report,
    #[serde(default)]
    finishing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    quiet_since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredOutcome {
    Clean,
    Escalated(Reason),
}

impl From<Progress> for Stored {
    fn from(progress: Progress) -> Self {
        let (outcome, stopped_after) = match progress.outcome() {
            None => (None, None),
            Some(Outcome::Clean) => (Some(StoredOutcome::Clean), None),
            Some(Outcome::Escalated(reason)) => {
                let before = if let Reason::Stopped(before) = reason { before.as_deref().cloned() } else { None };
                (Some(StoredOutcome::Escalated(reason.clone())), before)
            }
        };
        Self {
            phase: progress.phase(),
            paused: progress.is_paused(),
            outcome,
            stopped_after,
            draft_report: progress.draft().cloned().unwrap_or_default(),
            finishing: progress.is_finishing(),
            quiet_since: progress.quiet_since(),
        }
    }
}

impl TryFrom<Stored> for Progress {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        const MISMATCH: &str = "its phase and its outcome do not go together";
        let reason = match stored.outcome {
            Some(StoredOutcome::Clean) if stored.phase == Phase::Done => return Ok(Self::Clean),
            Some(StoredOutcome::Clean) => return Err(MISMATCH),
            Some(StoredOutcome::Escalated(Reason::Stopped(_))) => {
                Some(Reason::Stopped(stored.stopped_after.map(Box::new)))
            }
            Some(StoredOutcome::Escalated(reason)) => Some(reason),
            None => None,
        };
        let step = match stored.phase {
            Phase::Quiet => Step::Quiet { since: stored.quiet_since },
            Phase::Preparing => Step::Preparing(stored.draft_report),
            Phase::Panel => Step::Panel,
            Phase::Snapshotting => Step::Snapshotting,
            Phase::Testing => Step::Testing,
            Phase::Reviewing => Step::Reviewing,
            Phase::Checking => Step::Checking,
            Phase::Fixing => Step::Fixing { draft: stored.draft_report, is_finish: stored.finishing },
            Phase::Closing => Step::Closing,
            Phase::Deciding => return reason.map(Self::Deciding).ok_or(MISMATCH),
            Phase::Done => return reason.map(Self::Over).ok_or(MISMATCH),
        };
        Ok(match reason {
            Some(reason) => Self::Interrupted { step, reason },
            None => Self::Running { step, is_paused: stored.paused },
        })
    }
}
