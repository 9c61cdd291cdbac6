//! The rules of a review loop, as a state machine that does no I/O and reads no clock.
//!
//! The caller applies an [`Input`], saves the [`Loop`], and only then does what the saved state asks for: serves its
//! open requests, takes the snapshot that it wants, and sends the notices in its outbox. Since that work is read
//! from the state and not from a queue, a router that starts after a crash finds all of it.

mod advice;
pub mod branch;
pub mod checks;
mod confirm;
mod endings;
mod exchange;
mod explanation;
pub mod history;
pub mod ledger;
pub mod outcome;
mod panel;
mod parts;
pub mod people;
mod plan_log;
pub mod progress;
mod repeats;
pub mod request;
mod review;
pub mod self_start;
pub mod setup;
pub mod snapshot;
pub mod state;
pub mod steering;
mod stopwatch;
#[cfg(test)]
pub mod tests;
mod waiting;
mod worker;

use self::checks::CheckRun;
use self::ledger::Finding;
use self::outcome::Reason;
use self::progress::{Phase, Progress, Step};
use self::self_start::Sighting;
use self::setup::Setup;
use self::snapshot::Comparison;
pub use self::state::Loop;
use self::steering::{Order, Refusal};
use crate::model::Time;
use crate::model::event::{Event, EventKind, Notice, NoticeKind};
use crate::model::id::RequestId;
use crate::model::location::Places;
use crate::model::policy::Policy;
use crate::model::seat::Seat;
use crate::model::text::list;
use crate::model::turn::{Activity, Cursor, Failure, Stage, Turn};
use crate::rules::protocol::{Opening, Protocol};

/// Something that has happened, of which the loop must know.
#[derive(Debug, Clone)]
pub enum Input {
    Seat(RequestId, SeatEvent),
    /// The snapshot that the loop wants.
    Snapshot(Box<Comparison>),
    SnapshotFailed(String),
    /// The checks that the loop wants have run.
    Checks {
        runs: Vec<CheckRun>,
        /// The paths that changed meanwhile.
        changed: Vec<String>,
    },
    Sighting(Sighting),
    /// The oldest notice has been sent, or has failed for good.
    Notified,
    Order(Order),
    /// Open findings of its branch that it lacks or has closed, which the next order is about.
    TakeUp(Vec<Finding>),
    /// Time has passed, so a deadline may be due. If none is, the state stays as it was and need not be saved.
    Tick,
    /// The router did not run for this long, as while a laptop sleeps. That is neither silence, waiting nor time spent.
    Unwatched(std::time::Duration),
}

/// What a seat has to say about a request.
#[derive(Debug, Clone)]
pub enum SeatEvent {
    /// It is about to send the keys of this stage, and does so only if the machine agrees.
    Intent(Stage),
    Confirmed(Cursor),
    Activity(Activity),
    /// The places in the answer that follows, as they are written from the worktree's root.
    Places(Places),
    Turn(Turn),
    /// The user has begun another conversation in its pane.
    Cleared,
    /// What the request cost in dollars.
    Billed(f64),
    /// From now on its answers come by a weaker way than its transcript, for this reason.
    Downgraded(String),
    Failed(Failure),
}

impl Loop {
    pub fn start(
        id: String,
        protocol: Protocol,
        setup: Setup,
        policy: Policy,
        seats: Vec<Seat>,
        now: Time,
    ) -> (Self, Vec<Event>) {
        let mut state = Self {
            id,
            protocol,
            setup,
            policy,
            seats,
            started_at: now,
            now,
            stopwatch: Default::default(),
            progress: Progress::running(Step::Snapshotting),
            requests: Vec::new(),
            last_request: RequestId(0),
            first_report: None,
            cycles: Vec::new(),
            ledger: Default::default(),
            last_finding: 0,
            idle_fixes: 0,
            changed_during_panel: Vec::new(),
            accepted_at: None,
            waivers: Vec::new(),
            exchanges: Vec::new(),
            notes: Vec::new(),
            steering: Vec::new(),
            outbox: Vec::new(),
            events: Vec::new(),
        };
        if state.is_list() {
            state.progress = Progress::Over(Reason::Findings);
            return (state, Vec::new());
        }
        let base = state.setup.base_commit.as_ref().map(|base| format!(", on the change since {base}"));
        state.log(EventKind::Started, format!("started with {}{}", list(&state.seats), base.unwrap_or_default()));
        match (state.protocol.opening(), state.setup.self_start.as_ref().map(|terms| terms.quiet_time)) {
            (Opening::Report, Some(time)) => state.begin_quiet(time),
            (Opening::Report, None) => state.open_with_worker(),
            (Opening::Review, _) => state.open_cycle(false),
            (Opening::Panel, _) => state.advance_panel(),
        }
        let events = state.settle();
        (state, events)
    }

    /// Applies one input and returns the lines for the log. After a refusal, discard the state.
    pub fn handle(&mut self, now: Time, input: Input) -> Result<Vec<Event>, Refusal> {
        self.now = now;
        // An order may come when no router has looked at the panes for hours, so it sets off no deadline.
        let watched = !matches!(input, Input::Order(_) | Input::TakeUp(_));
        match input {
            Input::Seat(request, event) => self.handle_seat_event(request, event)?,
            Input::Snapshot(_) if !self.wants_snapshot() => return Err(Refusal::Stale),
            Input::SnapshotFailed(_) if !self.wants_snapshot() && !self.wants_checks() => return Err(Refusal::Stale),
            Input::Snapshot(comparison) => self.handle_snapshot(*comparison),
            Input::SnapshotFailed(cause) => self.escalate(Reason::NoSnapshot(cause)),
            Input::Checks { .. } if !self.wants_checks() => return Err(Refusal::Stale),
            Input::Checks { runs, changed } => self.handle_checks(runs, changed),
            Input::Sighting(sighting) => self.handle_sighting(sighting)?,
            Input::Notified => drop(self.outbox.drain(..self.outbox.len().min(1))),
            Input::Order(order) => self.apply_order(order)?,
            Input::TakeUp(findings) => self.take_up(findings),
            Input::Tick => {}
            Input::Unwatched(gap) => self.discount(gap),
        }
        if watched {
            self.watch_requests();
        }
        Ok(self.settle())
    }

    /// Whether it would carry out the order now.
    pub fn allows(&self, order: Order) -> bool {
        self.clone().apply_order(order).is_ok()
    }

    /// Does what follows from any input: caps, and handing notes to the next requests.
    fn settle(&mut self) -> Vec<Event> {
        self.restart_review_without_parts();
        self.skip_needless_check();
        self.enforce_caps();
        self.hand_out_notes();
        self.stopwatch.run(self.is_running() && !self.paused() && !self.is_quiet(), self.now);
        std::mem::take(&mut self.events)
    }

    fn hand_out_notes(&mut self) {
        let mut handed = false;
        for request in self.requests.iter_mut().filter(|request| request.stage.is_unsent()) {
            request.notes.extend(self.notes.iter().cloned());
            handed = true;
        }
        if handed {
            let (notes, is_reviewing) = (std::mem::take(&mut self.notes), self.phase() == Phase::Reviewing);
            if let Some(round) = self.round_mut().filter(|_| is_reviewing) {
                round.notes.extend(notes);
            }
        }
    }

    fn log(&mut self, kind: EventKind, message: String) {
        self.events.push(Event { at: self.now, kind, cycle: self.cycle(), message });
    }

    fn notify(&mut self, event: NoticeKind, reason: String) {
        self.outbox.push(self.notice(event, reason));
    }

    /// A call for the user, about the loop as it stands.
    pub fn notice(&self, event: NoticeKind, reason: String) -> Notice {
        Notice {
            event,
            id: self.id.clone(),
            reason: reason.into(),
            next_step: self.next_step().filter(|_| event == NoticeKind::Escalated),
            cycle: self.cycle(),
            blocking_findings_open: self.blocking().count(),
            artifacts: self.setup.artifacts.clone(),
        }
    }
}
