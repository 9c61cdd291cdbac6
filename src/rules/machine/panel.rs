//! Runs a protocol's panel: puts its questions, hands it the answers, and concludes from its findings.

use super::history::Round;
use super::ledger::{SignedRemark, Subject};
use super::outcome::Reason;
use super::progress::{Phase, Step};
use super::request::{Answer, Request};
use super::state::Loop;
use super::worker::Worker;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::location::Places;
use crate::model::review::{Remark, Unreadable};
use crate::model::text::list;
use crate::model::turn::Failure;

impl Loop {
    /// What a panel is asking of the seat.
    pub(super) fn question_for(&self, seat: SeatId) -> Option<Ask> {
        let panel = self.protocol.panel().filter(|_| self.phase() == Phase::Panel)?;
        panel.questions().into_iter().find(|(asked, _)| *asked == seat).map(|(_, ask)| ask)
    }

    pub(super) fn handle_panel_answer(&mut self, request: &Request, answer: &Answer) -> Result<(), Unreadable> {
        if let Some(panel) = self.protocol.panel_mut() {
            panel.take_answer(request.seat, &answer.text, request.retries.asked_again)?;
        }
        self.log(EventKind::Verdict, format!("{} has answered", self.name(request.seat)));
        self.close_request(request.seat);
        self.advance_panel();
        Ok(())
    }

    pub(super) fn lose_panelist(&mut self, seat: SeatId, failure: Failure) {
        self.log(EventKind::Skipped, format!("{} {failure}", self.name(seat)));
        self.close_request(seat);
        if let Some(panel) = self.protocol.panel_mut() {
            panel.absent().push((seat, failure));
        }
        self.advance_panel();
    }

    pub(super) fn reconvene(&mut self) {
        if let Some(panel) = self.protocol.panel_mut() {
            panel.absent().clear();
        }
        self.advance_panel();
    }

    /// Puts the panel's open questions, or concludes when there are none.
    pub(super) fn advance_panel(&mut self) {
        let Some(panel) = self.protocol.panel_mut() else { return };
        let (questions, absent) = (panel.questions(), panel.absent().first().cloned());
        self.progress.advance(Step::Panel);
        self.requests.retain(|request| questions.iter().any(|(seat, _)| *seat == request.seat));
        for &(seat, ask) in &questions {
            if self.requests.iter().all(|request| request.seat != seat) {
                self.ask(seat, ask);
            }
        }
        match absent {
            _ if !questions.is_empty() => {}
            Some((seat, failure)) => self.escalate(Reason::SeatFailed(seat, failure)),
            None => self.progress.advance(Step::Checking),
        }
    }

    /// The findings that stand in the loop's panel, each with who raised it.
    pub fn panel_findings(&self) -> Vec<(SeatId, Remark)> {
        self.protocol.panel().map(|panel| panel.findings()).unwrap_or_default()
    }

    /// Ends a panel, now that it is known what changed while it ran.
    pub(super) fn conclude_panel(&mut self, changed: Vec<String>, vanished: Vec<String>, places: &Places) {
        let mut findings = self.panel_findings();
        for (_, remark) in &mut findings {
            remark.resolve(places);
        }
        if !changed.is_empty() {
            self.log(EventKind::Warning, format!("changed during the review: {}", list(&changed)));
        }
        self.changed_during_panel = changed.clone();
        if let Some(worker) = self.worker().filter(|_| vanished.is_empty() && !findings.is_empty()) {
            return self.hand_to(worker, findings);
        }
        let reason = match () {
            _ if !vanished.is_empty() => Reason::WorkVanished(vanished),
            _ if !findings.is_empty() => Reason::Findings,
            _ if !changed.is_empty() => Reason::ChangedDuringPanel(changed),
            _ => return self.end_clean(),
        };
        self.enter_findings(findings);
        self.end_for_good(reason);
    }

    /// With a worker seated, the findings that stand are the first cycle of a review loop.
    fn hand_to(&mut self, worker: Worker, findings: Vec<(SeatId, Remark)>) {
        self.open_cycle(false);
        let (snapshot, changed) = (self.setup.snapshot.clone(), self.changed_during_panel.clone());
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.rounds.push(Round { number: 1, snapshot, changed, ..Round::default() });
        }
        self.enter_findings(findings);
        self.ledger.set_aside(&[]);
        self.request_fixes(worker, false);
    }

    fn enter_findings(&mut self, findings: Vec<(SeatId, Remark)>) {
        for (reviewer, remark) in findings {
            self.ledger.add(
                1,
                Subject::Work,
                SignedRemark { round: 1, reviewer: reviewer.into(), remark },
                self.last_finding,
            );
        }
    }
}
