//! How a loop ends.

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::event::{EventKind, NoticeKind};
use crate::model::id::{FindingId, SeatId};
use crate::model::turn::Failure;

/// How a loop ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome<'a> {
    Clean,
    Escalated(&'a Reason),
}

/// Why a loop ended without a pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    CycleLimit,
    /// The rounds of a plan review are spent.
    Deadlock,
    /// A panel has agreed on findings, or could not agree.
    Findings,
    DisputeRejected(Vec<FindingId>),
    /// The worker has disputed findings that a person raised or upheld.
    PersonDisputed(Vec<FindingId>),
    /// The worker answered `cannot-fix` or `needs-human`.
    Stuck(Vec<FindingId>),
    NoProgress,
    /// The reviewers that raised these have failed since, so nobody has checked the worker's answer.
    AuthorFailed(Vec<FindingId>),
    /// A review of just the fixes has found fault.
    FixesRejected,
    Blocked(SeatId),
    /// These tracked files were withheld, and nothing else stands in the way.
    Withheld(Vec<String>),
    Stale(Vec<String>),
    /// These paths changed while a panel ran that found nothing.
    ChangedDuringPanel(Vec<String>),
    /// The work in these paths was undone during a review.
    WorkVanished(Vec<String>),
    /// Nothing differs from the base.
    EmptyChange,
    SeatFailed(SeatId, Failure),
    #[serde(rename = "no-fingerprint")]
    NoSnapshot(String),
    TimeCap,
    TokenCap,
    /// It started by itself, and has given way.
    SteppedBack(StepBack),
    /// With the reason for which it had escalated before, if it had.
    Stopped(#[serde(skip)] Option<Box<Reason>>),
}

impl Reason {
    /// Whether the reviews ran and the work was found wanting, as opposed to the loop being cut short.
    pub fn is_about_the_work(&self) -> bool {
        !matches!(
            self,
            Self::SeatFailed(..)
                | Self::NoSnapshot(_)
                | Self::EmptyChange
                | Self::TimeCap
                | Self::TokenCap
                | Self::SteppedBack(_)
                | Self::Stopped(_)
        )
    }
}

impl Loop {
    pub(super) fn end_clean(&mut self) {
        self.requests.clear();
        self.end(Progress::Clean);
    }

    /// Ends the loop so that it cannot be resumed.
    pub(super) fn end_for_good(&mut self, reason: Reason) {
        self.end(Progress::Over(reason));
    }

    /// Whether it is a review with no worker, whose result is its findings.
    pub fn ended_with_findings(&self) -> bool {
        self.progress == Progress::Over(Reason::Findings)
    }

    /// Hands the findings to the user.
    pub(super) fn refer(&mut self, reason: Reason) {
        self.end(Progress::Deciding(reason));
    }

    /// Open requests stay, so that a resumed loop takes the answers that arrive meanwhile.
    pub(super) fn escalate(&mut self, reason: Reason) {
        self.end(self.progress.interrupted(reason));
    }

    fn end(&mut self, mut progress: Progress) {
        // A loop that is leaving calls nobody, and leaves nothing to decide.
        if let Some(why) = self.leaving()
            && !matches!(progress, Progress::Clean | Progress::Over(Reason::SteppedBack(_)))
        {
            self.requests.clear();
            progress = Progress::Over(Reason::SteppedBack(why));
        }
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.completed_at = Some(self.now);
        }
        self.progress = progress;
        let (event, notice) = match self.outcome() {
            // Nobody waits for a loop that started by itself.
            Some(Outcome::Clean) => (EventKind::Clean, (!self.is_unattended()).then_some(NoticeKind::Clean)),
            Some(Outcome::Escalated(Reason::SteppedBack(_))) => (EventKind::Escalated, None),
            // Whoever stops a loop needs no telling.
            Some(Outcome::Escalated(Reason::Stopped(_))) => (EventKind::Escalated, None),
            _ => (EventKind::Escalated, Some(NoticeKind::Escalated)),
        };
        self.log_plan_resolution();
        let reason = self.stop_reason().unwrap_or_default();
        self.log(event, reason.clone());
        if let Some(notice) = notice {
            self.notify(notice, reason);
        }
    }
}
