//! The worker's side of a cycle: its reports, and its answers to findings.

use super::history::{Cycle, Report};
use super::ledger::{Change, Finding, FindingStatus, Subject};
use super::outcome::Reason;
use super::progress::{Phase, Step};
use super::request::{Answer, Request, Wait};
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::reply::{Disposition, Reply, Response};
use crate::model::turn::Ending;
use crate::rules::protocol::{UnderReview, WorkerAnswer};

/// Proof that a loop has a worker. No step that waits for one can begin without it.
pub(super) struct Worker(());

impl Loop {
    pub(super) fn worker(&self) -> Option<Worker> {
        self.seat(SeatId::WORKER).map(|_| Worker(()))
    }

    /// Begins a step of the worker's, and asks it.
    pub(super) fn turn_to(&mut self, _: Worker, step: Step) {
        self.progress.advance(step);
        if let Some(why) = self.leaving() {
            return self.step_back(why);
        }
        self.ask(SeatId::WORKER, self.main_ask(SeatId::WORKER));
    }

    /// Asks the worker for its report, unless the branch's open findings come first.
    pub(super) fn open_with_worker(&mut self) {
        match self.worker() {
            Some(worker) if !self.setup.begins_with_fixes => self.turn_to(worker, Step::Preparing(Report::default())),
            _ => self.open_cycle(false),
        }
    }

    pub(super) fn request_fixes(&mut self, worker: Worker, is_finish: bool) {
        self.turn_to(worker, Step::Fixing { draft: Report::default(), is_finish });
    }

    /// Whether the worker has given its ready line, or `loop ready` has, in an earlier turn.
    fn is_worker_ready(&self) -> bool {
        self.progress.draft().is_some_and(|draft| draft.signal.is_some())
    }

    /// Whether the worker must still say what it ran.
    fn lacks_validation(&self) -> bool {
        self.under_review().demands_proof() && self.progress.draft().is_none_or(|draft| draft.validation.is_none())
    }

    pub(super) fn read_worker(&self, answer: &str) -> WorkerAnswer {
        self.under_review().read_worker(answer, &self.findings_for_worker())
    }

    /// Whether the turn ended in what the loop asked the worker for.
    pub(super) fn is_workers_report(&self, ending: &Ending) -> bool {
        let Ending::Answered(text) = ending else { return false };
        let WorkerAnswer { reply, is_complete } = self.read_worker(text);
        is_complete || reply.ready.is_some() || !reply.responses.is_empty()
    }

    /// A server that the worker left running must not hold up a ready line or a question.
    pub(super) fn is_workers_last_word(&self, answer: &Answer) -> bool {
        let WorkerAnswer { reply, is_complete } = self.read_worker(&answer.text);
        is_complete || reply.ready.is_some() || reply.asks_question || self.is_worker_ready()
    }

    pub(super) fn handle_worker_answer(&mut self, request: &Request, answer: Answer) {
        let WorkerAnswer { reply, is_complete } = self.read_worker(&answer.text);
        // A line for another cycle may be a recap. After a reminder it is only a wrong number.
        let meant = |cycle: Option<u32>| cycle.is_none_or(|n| n == self.next_cycle()) || request.retries.asked_again;
        let signal = reply.ready.clone().filter(|line| meant(line.cycle)).map(|line| line.text);
        let is_final = is_complete || reply.responses.iter().any(|response| self.gives_up(response));
        let asks_question = reply.asks_question;
        let may_decline = self.is_unattended() && self.phase() == Phase::Preparing;
        // A report in the requested form may only have forgotten the ready line.
        let is_owed_reminder = reply.validation.is_some() && !request.retries.asked_again;
        // The user's own exchange with the worker is no part of its report.
        if let Some(draft) = self.progress.draft_mut()
            && (signal.is_some() || is_final || !answer.assisted)
        {
            draft.absorb(signal, reply, &answer);
        }
        if is_final {
            self.accept_report();
        } else if self.is_worker_ready() {
            self.worker_ready(request);
        } else if request.stage.is_unsent() {
            // The follow-up is still needed.
        } else if self.is_unattended() && answer.assisted {
            self.step_back(StepBack::UserWorks);
        } else if may_decline && asks_question {
            self.step_back(StepBack::Question);
        } else if may_decline && !is_owed_reminder {
            self.step_back(StepBack::NotReady);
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
        if !self.lacks_validation() {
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
        let report = self.progress.draft().cloned().unwrap_or_default();
        if self.phase() == Phase::Preparing {
            self.first_report = Some(report);
        } else {
            self.enter_responses(&report);
            self.log_plan_response(report.answers.last().map_or("", String::as_str));
            if let Some(cycle) = self.cycles.last_mut() {
                cycle.fixes.push(report);
            }
        }
        if let Some(reason) = self.why_no_review() {
            return self.refer(reason);
        } else if let Some(worker) = self.worker().filter(|_| self.phase() == Phase::Fixing)
            && self.blocking().any(|finding| self.is_news_to_worker(finding))
        {
            return self.request_fixes(worker, self.progress.is_finishing());
        }
        self.log(EventKind::Ready, format!("the worker is ready for cycle {}", self.next_cycle()));
        self.open_cycle(self.progress.is_finishing());
    }

    /// Why no review follows the worker's answer, if none does.
    fn why_no_review(&self) -> Option<Reason> {
        match self.under_review() {
            UnderReview::Change => {
                let ids = |wanted: fn(&Finding) -> bool| -> Vec<_> {
                    self.blocking().filter(|finding| wanted(finding)).map(|finding| finding.id).collect()
                };
                let stuck = ids(|it| it.awaits_worker() && it.status() != FindingStatus::Open);
                let disputed = ids(|it| it.has_person_behind() && it.is_disputed());
                if !stuck.is_empty() {
                    Some(Reason::Stuck(stuck))
                } else {
                    (!disputed.is_empty()).then_some(Reason::PersonDisputed(disputed))
                }
            }
            UnderReview::Plan(_) => self.is_last_cycle().then_some(Reason::Deadlock),
        }
    }

    fn enter_responses(&mut self, report: &Report) {
        // A finding that a person has added since the request went out cannot have been answered.
        let was_asked = |finding: &Finding| {
            let is_answered = report.responses.iter().any(|response| response.finding == finding.id);
            finding.awaits_worker() && (is_answered || !self.is_news_to_worker(finding))
        };
        let (cycle, asked) = (self.cycle(), self.ledger.ids(was_asked));
        let response = |id| report.responses.iter().rfind(|response| response.finding == id);
        // A finding that is closed or waived cannot take another with it.
        let original = |said: &Response| said.duplicate_of.filter(|of| asked.contains(of));
        for &id in &asked {
            let blocks = self.ledger.get(id).is_some_and(|finding| finding.blocks(&self.policy));
            let change = match response(id) {
                Some(said) => {
                    let mut disposition = said.disposition;
                    if let Some(of) = original(said) {
                        self.ledger.record(id, cycle, Change::Duplicate { of });
                        disposition = response(of).map_or(Disposition::Fixed, |first| first.disposition);
                    }
                    Change::Answered { disposition, reason: Some(said.reason.clone()) }
                }
                None if blocks => Change::Answered { disposition: Disposition::Fixed, reason: None },
                None => continue,
            };
            self.ledger.record(id, cycle, change);
        }
    }

    /// Whether the worker says that it changed the work. Better evidence or validation needs no new file.
    pub(super) fn claims_changed_files(&self) -> bool {
        self.blocking().any(|finding| {
            finding.subject == Subject::Work && finding.status() == FindingStatus::Answered(Disposition::Fixed)
        })
    }

    pub(super) fn open_cycle(&mut self, fixes_only: bool) {
        let (number, now) = (self.next_cycle(), self.now);
        if let Some(last) = self.cycles.last_mut() {
            last.completed_at = Some(now);
        }
        // Only the user's decision leads past the last cycle, and the review that it calls for is granted with it.
        self.policy.max_cycles = self.policy.max_cycles.max(number);
        let (rounds, sent, fixes) = Default::default();
        self.cycles.push(Cycle { number, started_at: now, completed_at: None, rounds, sent, fixes, fixes_only });
        self.progress.advance(Step::Snapshotting);
    }
}

impl Report {
    /// Later words replace earlier ones, but a bare ready line takes nothing away.
    fn absorb(&mut self, signal: Option<String>, reply: Reply, answer: &Answer) {
        self.signal = signal.or(self.signal.take());
        self.task = reply.task.or(self.task.take());
        self.base = reply.base.or(self.base.take());
        self.summary = reply.summary.or(self.summary.take());
        self.validation = reply.validation.or(self.validation.take());
        self.responses.extend(reply.responses);
        self.answers.push(answer.text.to_string());
        self.assisted |= answer.assisted;
    }
}
