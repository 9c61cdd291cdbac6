//! A loop that an agent's hook has started. Nobody asked for it, so it waits for quiet and gives way to the user.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::outcome::Reason;
use super::progress::{Phase, Progress, Step};
use super::request::{Request, Wait};
use super::state::Loop;
use super::steering::Refusal;
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::text::span;
use crate::model::turn::{Cursor, Hold};
use crate::model::{Time, between};
use crate::redact::Masked;
use crate::rules::answer::read_reply;

/// The terms of a loop that started by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SelfStart {
    #[serde(with = "humantime_serde")]
    pub quiet_time: Duration,
    /// The user's latest prompt of which the loop knows.
    pub prompt: Cursor,
}

/// Why such a loop has given way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum StepBack {
    #[error("the user went on working")]
    UserWorks,
    #[error("the worker asked the user a question")]
    Question,
    #[error("the work is not ready")]
    NotReady,
    #[error("the files changed")]
    FilesChanged,
    #[error("the worker has left its conversation")]
    WorkerLeft,
    #[error("the worktree no longer needs it")]
    Unneeded,
    #[error("another loop has started")]
    Replaced,
}

/// What is seen of the worker's pane and worktree, apart from the loop's own requests.
#[derive(Debug, Clone)]
pub enum Sighting {
    /// The user has sent a prompt, which is at this offset of the transcript.
    Prompt(u64),
    /// The agent is in a turn, or the user is typing or scrolling.
    InUse,
    AtRest,
    /// The quiet time is over. This is the answer of the worker's latest turn, if that turn gave one.
    QuietOver(Option<Masked>),
    Obstacle(StepBack),
}

impl Loop {
    /// Whether it started by itself, and the user has not taken it over with an order.
    pub fn is_unattended(&self) -> bool {
        self.setup.self_start.is_some() && self.steering.is_empty()
    }

    pub(super) fn is_unattended_worker(&self, request: &Request) -> bool {
        self.is_unattended() && request.seat == SeatId::WORKER
    }

    /// Whether it is waiting out its quiet time, and so has asked nobody yet.
    pub fn is_quiet(&self) -> bool {
        self.is_running() && self.phase() == Phase::Quiet
    }

    pub fn wants_sightings(&self) -> bool {
        self.is_quiet() || (self.is_running() && self.is_unattended())
    }

    /// Since when the worker's pane has been at rest, during the quiet time.
    pub fn quiet_since(&self) -> Option<Time> {
        self.progress.quiet_since()
    }

    pub fn is_quiet_over(&self, now: Time) -> bool {
        let terms = self.setup.self_start.as_ref().filter(|_| self.is_quiet() && !self.paused());
        terms.zip(self.quiet_since()).is_some_and(|(terms, since)| between(since, now) >= terms.quiet_time)
    }

    pub fn has_stepped_back(&self) -> bool {
        matches!(self.progress, Progress::Over(Reason::SteppedBack(_)))
    }

    pub(super) fn begin_quiet(&mut self, time: Duration) {
        self.log(EventKind::Started, format!("waiting for {} with no new prompt", span(time)));
        self.progress.advance(Step::Quiet { since: None });
    }

    pub(super) fn handle_sighting(&mut self, sighting: Sighting) -> Result<(), Refusal> {
        match sighting {
            _ if !self.wants_sightings() => return Err(Refusal::Stale),
            Sighting::Prompt(offset) => self.handle_prompt(offset)?,
            Sighting::Obstacle(why) => self.step_back(why),
            _ if !self.is_quiet() => return Err(Refusal::Stale),
            Sighting::InUse => self.progress.advance(Step::Quiet { since: None }),
            Sighting::AtRest => self.progress.advance(Step::Quiet { since: self.quiet_since().or(Some(self.now)) }),
            Sighting::QuietOver(_) if !self.is_quiet_over(self.now) => return Err(Refusal::Stale),
            Sighting::QuietOver(None) => self.step_back(StepBack::NotReady),
            Sighting::QuietOver(Some(answer)) if read_reply(&answer).asks_question => {
                self.step_back(StepBack::Question);
            }
            Sighting::QuietOver(Some(_)) => self.open_with_worker(),
        }
        Ok(())
    }

    fn handle_prompt(&mut self, offset: u64) -> Result<(), Refusal> {
        let terms = self.setup.self_start.as_mut().filter(|terms| terms.prompt.offset < offset);
        terms.ok_or(Refusal::Stale)?.prompt.offset = offset;
        // The loop has called the user to the worker's pane, so this prompt is their help.
        let is_help = |request: &Request| request.seat == SeatId::WORKER && request.stalled.is_some();
        if self.is_quiet() {
            self.progress.advance(Step::Quiet { since: None });
        } else if !self.requests.iter().any(is_help) {
            self.step_back(StepBack::UserWorks);
        }
        Ok(())
    }

    /// Whether the wait is for a user who is busy in the worker's pane, and needs no telling.
    pub(super) fn waits_silently(&self, request: &Request, wait: Wait) -> bool {
        self.is_unattended_worker(request)
            && matches!(wait, Wait::Held(Hold::Draft | Hold::Scrolled | Hold::Suspended | Hold::Compacting))
    }

    /// Ends the loop without a notice. Its findings stay open on the branch.
    pub(super) fn step_back(&mut self, why: StepBack) {
        if self.phase() == Phase::Closing {
            // The work has passed, and only the closing prompt is given up.
            return self.end_clean();
        }
        self.requests.clear();
        self.end_for_good(Reason::SteppedBack(why));
    }
}
