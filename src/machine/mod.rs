//! The rules of a review loop, as a state machine that does no I/O and reads no clock.
//!
//! The caller applies an [`Input`], saves the [`Loop`], and only then does what the saved state asks for: serves its
//! open requests, takes the fingerprint that it wants, and sends the notices in its outbox. Since that work is read
//! from the state and not from a queue, a router that starts after a crash finds all of it.

mod exchange;
pub mod ledger;
pub mod outcome;
pub mod panel;
pub mod plan;
pub mod request;
mod review;
pub mod state;
pub mod steering;
#[cfg(test)]
pub mod tests;
mod waiting;
mod worker;

use self::outcome::Reason;
use self::request::Ask;
pub use self::state::Loop;
use self::state::{Phase, Protocol, Setup};
use self::steering::{Order, Refusal};
use crate::model::Time;
use crate::model::event::{Event, EventKind, Notice, NoticeKind};
use crate::model::id::{RequestId, SeatId};
use crate::model::policy::Policy;
use crate::model::seat::Seat;
use crate::model::text::list;
use crate::model::turn::{Activity, Cursor, Failure, Stage, Turn};

#[derive(Debug, Clone)]
pub enum Input {
    Seat(RequestId, News),
    /// The worktree's fingerprint, and the paths that differ from the latest round's.
    Fingerprinted {
        digest: String,
        changed: Vec<String>,
    },
    FingerprintFailed(String),
    /// The oldest notice has been sent, or has failed for good.
    Notified,
    Order(Order),
    /// Changes nothing unless it also yields an event.
    Tick,
}

/// What a seat has to say about a request.
#[derive(Debug, Clone)]
pub enum News {
    /// It is about to send the keys of this stage, and does so only if the machine agrees.
    Intent(Stage),
    Confirmed(Cursor),
    Activity(Activity),
    Turn(Turn),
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
            phase: Phase::Preparing,
            paused: false,
            outcome: None,
            stopped_after: None,
            requests: Vec::new(),
            last_request: RequestId(0),
            first_report: None,
            draft_report: Default::default(),
            cycles: Vec::new(),
            ledger: Default::default(),
            idle_fixes: 0,
            exchanges: Vec::new(),
            notes: Vec::new(),
            steering: Vec::new(),
            outbox: Vec::new(),
            events: Vec::new(),
        };
        state.log(EventKind::Started, format!("started with {}", list(&state.seats)));
        match state.protocol {
            Protocol::Review => _ = state.ask(SeatId::WORKER, Ask::Report),
            Protocol::Plan(_) => state.open_cycle(),
            Protocol::Peer(_) | Protocol::Verification(_) => state.confer(),
        }
        let events = state.settle();
        (state, events)
    }

    /// Applies one input and returns the lines for the log. After a refusal, discard the state.
    pub fn handle(&mut self, now: Time, input: Input) -> Result<Vec<Event>, Refusal> {
        self.now = now;
        // An order may come when no router has looked at the panes for hours, so it sets off no deadline.
        let watched = !matches!(input, Input::Order(_));
        match input {
            Input::Seat(request, news) => self.hear(request, news)?,
            Input::Fingerprinted { .. } | Input::FingerprintFailed(_) if !self.wants_fingerprint() => {
                return Err(Refusal::Stale);
            }
            Input::Fingerprinted { digest, changed } => self.fingerprinted(Some(digest), changed),
            Input::FingerprintFailed(cause) => self.escalate(Reason::NoFingerprint(cause)),
            Input::Notified => drop(self.outbox.drain(..self.outbox.len().min(1))),
            Input::Order(order) => self.obey(order)?,
            Input::Tick => {}
        }
        if watched {
            self.watch_requests();
        }
        Ok(self.settle())
    }

    /// While paused nothing is sealed, because a person who pauses may be about to edit.
    pub fn wants_fingerprint(&self) -> bool {
        self.is_running() && (self.phase == Phase::Checking || (self.phase == Phase::Sealing && !self.paused))
    }

    /// Does what follows from any input: caps, and handing notes to the next requests.
    fn settle(&mut self) -> Vec<Event> {
        while !self.policy.fingerprint && self.wants_fingerprint() {
            self.fingerprinted(None, Vec::new());
        }
        self.enforce_caps();
        self.hand_out_notes();
        self.stopwatch.run(self.is_running() && !self.paused, self.now);
        std::mem::take(&mut self.events)
    }

    fn hand_out_notes(&mut self) {
        let mut handed = false;
        for request in self.requests.iter_mut().filter(|request| request.stage.is_unsent()) {
            request.notes.extend(self.notes.iter().cloned());
            handed = true;
        }
        if handed {
            self.notes.clear();
        }
    }

    fn log(&mut self, kind: EventKind, message: String) {
        self.events.push(Event { at: self.now, kind, cycle: self.cycle(), message });
    }

    fn notify(&mut self, event: NoticeKind, reason: String) {
        self.outbox.push(Notice {
            event,
            id: self.id.clone(),
            reason,
            cycle: self.cycle(),
            blocking_findings_open: self.blocking().count(),
            artifacts: self.setup.artifacts.clone(),
        });
    }
}
