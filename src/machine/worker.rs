//! The worker's side of a cycle: its reports, and its answers to findings.

use super::ledger::{Change, Fate, Subject};
use super::outcome::Reason;
use super::request::{Answer, Ask, Request, Wait};
use super::state::{Cycle, Loop, Phase, Report};
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::reply::{Disposition, Reply, Response};
use crate::verdict::read_reply;

impl Loop {
    pub(super) fn request_fixes(&mut self) {
        self.phase = Phase::Fixing;
        self.ask(SeatId::WORKER, Ask::Fix);
    }

    /// A server that the worker left running must not hold up a ready line or a question.
    pub(super) fn is_workers_last_word(&self, answer: &Answer) -> bool {
        let reply = read_reply(&answer.text);
        reply.ready.is_some()
            || self.is_arbitration(answer)
            || reply.asks_question
            || self.draft_report.signal.is_some()
    }

    pub(super) fn hear_worker(&mut self, request: &Request, answer: Answer) {
        if self.plan().is_some() {
            return self.hear_arbiter(request, &answer);
        }
        let reply = read_reply(&answer.text);
        // A line for another cycle may be a recap. After a reminder it is only a wrong number.
        let meant = |cycle: Option<u32>| cycle.is_none_or(|n| n == self.next_cycle()) || request.retries.asked_again;
        let signal = reply.ready.clone().filter(|line| meant(line.cycle)).map(|line| line.text);
        let gives_up = reply.responses.iter().any(|response| self.gives_up(response));
        let asks_question = reply.asks_question;
        // A person's own exchange with the worker is no part of its report.
        if signal.is_some() || gives_up || !answer.assisted {
            self.draft_report.absorb(signal, reply, &answer);
        }
        if gives_up {
            self.accept_report();
        } else if self.draft_report.signal.is_some() {
            self.worker_ready(request);
        } else if request.stage.is_unsent() {
            // The follow-up is still needed.
        } else if asks_question {
            self.stall(request, Wait::Question);
        } else if answer.assisted || request.retries.asked_again {
            self.stall(request, Wait::NoAnswer);
        } else {
            self.follow_up(request, Ask::Reminder).retries.asked_again = true;
        }
    }

    fn gives_up(&self, response: &Response) -> bool {
        matches!(response.disposition, Disposition::CannotFix | Disposition::NeedsHuman)
            && self.ledger.get(response.finding).is_some_and(|finding| finding.blocks(&self.policy))
    }

    pub(super) fn worker_ready(&mut self, request: &Request) {
        if self.draft_report.validation.is_some() {
            self.accept_report();
        } else if !request.retries.asked_validation {
            self.follow_up(request, Ask::Validation).retries.asked_validation = true;
        } else if !request.stage.is_unsent() {
            // The reviewers are told that there is none, and it is theirs to judge.
            self.accept_report();
        }
    }

    fn accept_report(&mut self) {
        self.close_request(SeatId::WORKER);
        let report = std::mem::take(&mut self.draft_report);
        if self.phase == Phase::Preparing {
            self.first_report = Some(report);
        } else {
            self.enter_responses(&report);
            if let Some(cycle) = self.cycles.last_mut() {
                cycle.fixes.push(report);
            }
        }
        let stuck = self.ledger.ids(|finding| finding.blocks(&self.policy) && finding.awaits_worker());
        if stuck.is_empty() {
            self.log(EventKind::Ready, format!("the worker is ready for cycle {}", self.next_cycle()));
            self.open_cycle();
        } else {
            self.refer(Reason::Stuck(stuck));
        }
    }

    fn enter_responses(&mut self, report: &Report) {
        let cycle = self.cycle();
        for id in self.ledger.ids(|finding| finding.awaits_worker()) {
            let blocks = self.ledger.get(id).is_some_and(|finding| finding.blocks(&self.policy));
            let change = match report.responses.iter().rfind(|response| response.finding == id) {
                Some(said) => Change::Answered { disposition: said.disposition, reason: Some(said.reason.clone()) },
                None if blocks => Change::Answered { disposition: Disposition::Fixed, reason: None },
                None => continue,
            };
            self.ledger.record(id, cycle, change);
        }
    }

    /// Whether the worker says that it changed the work. Better evidence or validation needs no new file.
    pub(super) fn claims_changed_files(&self) -> bool {
        self.blocking()
            .any(|finding| finding.subject == Subject::Work && finding.fate() == Fate::Answered(Disposition::Fixed))
    }

    pub(super) fn open_cycle(&mut self) {
        let (number, now) = (self.next_cycle(), self.now);
        if let Some(last) = self.cycles.last_mut() {
            last.completed_at = Some(now);
        }
        // Only a person's decision leads past the last cycle, and the review that it calls for is granted with it.
        self.policy.max_cycles = self.policy.max_cycles.max(number);
        let (rounds, sent, fixes) = Default::default();
        self.cycles.push(Cycle { number, started_at: now, completed_at: None, rounds, sent, fixes });
        self.phase = Phase::Sealing;
    }
}

impl Report {
    /// Later words replace earlier ones, but a bare ready line takes nothing away.
    fn absorb(&mut self, signal: Option<String>, reply: Reply, answer: &Answer) {
        self.signal = signal.or(self.signal.take());
        self.task = reply.task.or(self.task.take());
        self.summary = reply.summary.or(self.summary.take());
        self.validation = reply.validation.or(self.validation.take());
        self.responses.extend(reply.responses);
        self.answers.push(answer.text.clone());
        self.assisted |= answer.assisted;
    }
}
