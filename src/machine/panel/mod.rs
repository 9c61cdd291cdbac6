//! Protocols in which agents judge each other's words, with no worker in between.
//!
//! Each is a small machine that says whom it wants to hear and takes their answers. Delivery, waiting, limits, second
//! chances and recovery are the loop's, and the same as for a review.

pub mod peer;
pub mod verification;

use super::ledger::{Statement, Subject};
use super::outcome::Reason;
use super::request::{Answer, Ask, Request};
use super::state::{Loop, Phase, Protocol, Round};
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::review::{Remark, Unreadable};
use crate::model::turn::Failure;

trait Panel {
    /// The questions that are open, at most one for each seat. None means that it is over.
    fn questions(&self) -> Vec<(SeatId, Ask)>;
    /// After `last_chance`, a flaw that can be lived with is.
    fn hear(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable>;
    /// The seats that could not answer. The others go on without them.
    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)>;
    /// The findings that stand, each with who raised it.
    fn faults(&self) -> Vec<(SeatId, Remark)>;
}

impl Loop {
    fn panel(&mut self) -> Option<&mut dyn Panel> {
        match &mut self.protocol {
            Protocol::Peer(peer) => Some(peer),
            Protocol::Verification(verification) => Some(verification),
            Protocol::Review | Protocol::Plan(_) => None,
        }
    }

    /// What a panel is asking of the seat.
    pub fn question_for(&self, seat: SeatId) -> Option<Ask> {
        let questions = match &self.protocol {
            Protocol::Peer(peer) if self.phase == Phase::Conferring => peer.questions(),
            Protocol::Verification(verification) => verification.questions(),
            _ => Vec::new(),
        };
        questions.into_iter().find(|(asked, _)| *asked == seat).map(|(_, ask)| ask)
    }

    pub(super) fn hear_panelist(&mut self, request: &Request, answer: &Answer) -> Result<(), Unreadable> {
        if let Some(panel) = self.panel() {
            panel.hear(request.seat, &answer.text, request.retries.asked_again)?;
        }
        self.log(EventKind::Verdict, format!("{} has answered", self.name(request.seat)));
        self.close_request(request.seat);
        self.confer();
        Ok(())
    }

    pub(super) fn lose_panelist(&mut self, seat: SeatId, failure: Failure) {
        self.log(EventKind::Skipped, format!("{} {failure}", self.name(seat)));
        self.close_request(seat);
        self.panel().into_iter().for_each(|panel| panel.absent().push((seat, failure.clone())));
        self.confer();
    }

    pub(super) fn reconvene(&mut self) {
        self.panel().into_iter().for_each(|panel| panel.absent().clear());
        self.confer();
    }

    /// Puts the panel's open questions, or concludes when there are none.
    pub(super) fn confer(&mut self) {
        let Some(panel) = self.panel() else { return };
        let (questions, absent, faults) = (panel.questions(), panel.absent().first().cloned(), panel.faults());
        self.phase = Phase::Conferring;
        self.requests.retain(|request| questions.iter().any(|(seat, _)| *seat == request.seat));
        for &(seat, ask) in &questions {
            if self.requests.iter().all(|request| request.seat != seat) {
                self.ask(seat, ask);
            }
        }
        match absent {
            _ if !questions.is_empty() => {}
            Some((seat, failure)) => self.escalate(Reason::SeatFailed(seat, failure)),
            None if self.hand_to_worker() => {}
            None if !faults.is_empty() => {
                self.enter_findings(faults);
                self.phase = Phase::Done;
                self.escalate(Reason::Findings);
            }
            None => self.end_clean(),
        }
    }

    /// With a worker seated, the accepted findings are the first cycle of a review loop.
    fn hand_to_worker(&mut self) -> bool {
        let Protocol::Peer(peer) = &self.protocol else { return false };
        let findings = peer.for_worker();
        if findings.is_empty() || self.seat(SeatId::WORKER).is_none() {
            return false;
        }
        self.open_cycle();
        self.cycles.last_mut().into_iter().for_each(|cycle| cycle.rounds.push(Round { number: 1, ..Round::default() }));
        self.enter_findings(findings);
        self.request_fixes();
        true
    }

    fn enter_findings(&mut self, findings: Vec<(SeatId, Remark)>) {
        for (reviewer, remark) in findings {
            self.ledger.raise(1, Subject::Work, Statement { round: 1, reviewer, remark });
        }
    }
}
