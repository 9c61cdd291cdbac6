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
    /// Why the loop ends once the review that is under way has been recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<StepBack>,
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

    /// Whether it has left the worker alone for good, and only waits for reviews that are already paid for.
    pub fn is_leaving(&self) -> bool {
        self.leaving().is_some()
    }

    pub(super) fn leaving(&self) -> Option<StepBack> {
        self.setup.self_start.as_ref()?.leaving.filter(|_| self.is_running() && self.is_unattended())
    }

    pub fn wants_sightings(&self) -> bool {
        self.is_quiet() || (self.is_running() && self.is_unattended() && !self.is_leaving())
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

    /// What a loop in its quiet time, or one that is leaving, waits for.
    pub(super) fn unattended_wait(&self) -> Option<String> {
        if let Some(why) = self.leaving() {
            return Some(format!("It records the review that is under way and then ends, because {why}."));
        }
        let time = span(self.setup.self_start.as_ref().filter(|_| self.is_quiet())?.quiet_time);
        Some(format!("It waits until the worker's pane has been at rest for {time}. `loop ready` ends the wait."))
    }

    pub(super) fn begin_quiet(&mut self, time: Duration) {
        self.log(EventKind::Started, format!("waiting for {} with no new prompt", span(time)));
        self.progress.advance(Step::Quiet { since: None });
    }

    pub(super) fn handle_sighting(&mut self, sighting: Sighting) -> Result<(), Refusal> {
        match sighting {
            Sighting::Obstacle(why @ StepBack::Replaced) if self.wants_sightings() || self.is_leaving() => {
                self.step_back(why);
            }
            _ if !self.wants_sightings() => return Err(Refusal::Stale),
            Sighting::Prompt(offset) => self.handle_prompt(offset)?,
            Sighting::Obstacle(why) => self.leave(why),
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
            self.leave(StepBack::UserWorks);
        }
        Ok(())
    }

    /// Steps back, but not before a review that is already paid for has been recorded.
    fn leave(&mut self, why: StepBack) {
        let is_paid = match self.phase() {
            Phase::Reviewing => {
                self.requests.iter().any(|request| !request.stage.is_unsent())
                    || self.exchanges.iter().any(|it| it.seat != SeatId::WORKER && it.cycle == self.cycle())
            }
            phase => phase == Phase::Checking,
        };
        match &mut self.setup.self_start {
            Some(terms) if is_paid => {
                terms.leaving = Some(why);
                self.log(EventKind::Review, format!("{why}, so the loop ends after this review"));
            }
            _ => self.step_back(why),
        }
    }

    /// Whether the wait needs no telling: the user is busy in the worker's pane, or it ends by itself.
    pub(super) fn waits_silently(&self, request: &Request, wait: Wait) -> bool {
        match wait {
            Wait::Held(Hold::Compacting) => self.is_unattended_worker(request) || self.is_leaving(),
            Wait::Held(Hold::Draft | Hold::Scrolled | Hold::Suspended) => self.is_unattended_worker(request),
            _ => false,
        }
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
