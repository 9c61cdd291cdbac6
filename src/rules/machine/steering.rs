//! The user's orders to a loop, running or escalated.

use super::history::Steering;
use super::ledger::{Change, Finding};
use super::outcome::{Outcome, Reason};
use super::people::Addition;
use super::progress::{Phase, Progress, Step};
use super::request::{Request, Retries, Wait};
use super::state::Loop;
use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::id::{FindingId, SeatId};
use crate::model::policy::Adjustment;
use crate::model::review::Severity;
use crate::model::seat::Seat;
use crate::model::text::{count, list};
use crate::model::turn::{Activity, Failure, Stage};
use crate::redact::Masked;
use crate::rules::protocol::UnderReview;

/// What the user tells a loop to do.
#[derive(Debug, Clone)]
pub enum Order {
    Pause,
    Resume,
    Stop,
    /// Repeats the requests whose turn ended without an answer.
    AskAgain,
    /// More cycles. It resumes too.
    Extend(u32),
    Note(Masked),
    Waive {
        findings: Vec<FindingId>,
        severity: Option<Severity>,
        reason: Masked,
    },
    Unwaive(Vec<FindingId>),
    Add(Box<Addition>),
    /// Sides with findings that the worker has disputed, or with all such if none is named. It resumes too.
    Uphold {
        findings: Vec<FindingId>,
        reason: Option<Masked>,
    },
    /// Has the open findings fixed, and just those fixes reviewed. It resumes too.
    Finish,
    /// Waives all that is open and ends the loop clean, unless paths have `changed` since the last review.
    Accept {
        reason: Masked,
        changed: Vec<String>,
    },
    Adjust(Adjustment),
    /// Stands for the worker's ready line.
    Ready {
        summary: Option<Masked>,
        validation: Option<Masked>,
    },
    /// Puts another agent in the seat of the same id.
    Reseat(Seat),
}

/// Why a loop does not take an [`Order`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the loop has moved on")]
    Stale,
    #[error("this loop is over; `loop review` or `loop start` begins another")]
    Over,
    #[error("this loop is not running; `loop resume` goes on with it")]
    NotRunning,
    #[error("the loop is not waiting for the worker just now; `loop status` says what it is doing")]
    NotWorkersTurn,
    #[error("{0} is not an open finding of this loop; `loop report` lists them")]
    NotOpen(FindingId),
    #[error("no open finding has that severity; `loop report` lists them")]
    NothingToWaive,
    #[error("the last cycle is spent and findings still block; run `loop extend`, or `loop waive` them first")]
    NoCyclesLeft,
    #[error("the loop's time or tokens are spent; add a higher --max-time or --max-tokens")]
    CapReached,
    #[error("this needs a completed review of the code as its last step; `loop status` says where the loop stands")]
    NoWholeReview,
    #[error("this loop has no worker to make fixes; run `loop review --fix PANE`")]
    NoWorker,
    #[error("only P3s and nits can be finished, and graver ones are open: {}; run `loop extend`, or `loop waive` them", list(.0))]
    TooGrave(Vec<FindingId>),
    #[error("no finding blocks, so there is nothing to fix; run `loop accept` or `loop resume`")]
    NothingToFinish,
    #[error("files have changed since the last review: {}; undo that, or have them reviewed", list(.0))]
    FilesChanged(Vec<String>),
    #[error("{0} is not waived in this loop; `loop waive --list` shows the waivers")]
    NotWaived(FindingId),
    #[error("{0} is no open finding that the worker has disputed; `loop report` lists them")]
    NotDisputed(FindingId),
    #[error("the worker has disputed no open finding; `loop status` says where the loop stands")]
    NoDispute,
}

impl Order {
    fn describe(&self) -> String {
        match self {
            Self::Pause => "paused".to_owned(),
            Self::Resume => "resumed".to_owned(),
            Self::Stop => "stopped".to_owned(),
            Self::AskAgain => "asked again".to_owned(),
            Self::Extend(cycles) => format!("extended by {}", count(*cycles as usize, "cycle")),
            Self::Note(text) => format!("note: {text}"),
            Self::Waive { findings, severity, reason } => {
                let ids = findings.iter().map(FindingId::to_string);
                let waived: Vec<_> = ids.chain(severity.map(|severity| format!("every open {severity}"))).collect();
                format!("waived {}: {reason}", list(&waived))
            }
            Self::Unwaive(findings) => format!("took back the waiver of {}", list(findings)),
            Self::Add(addition) => match &addition.thread {
                Some(thread) => format!("added the thread of {}", thread.login),
                None => "added a finding".to_owned(),
            },
            Self::Uphold { findings, reason } => {
                let upheld = if findings.is_empty() { "every disputed finding".to_owned() } else { list(findings) };
                format!("upheld {upheld}{}", reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default())
            }
            Self::Finish => "asked to finish with a review of just the fixes".to_owned(),
            Self::Accept { reason, .. } => format!("accepted the work: {reason}"),
            Self::Adjust(adjustment) => format!("set {}", adjustment.flags().join(" ")),
            Self::Ready { .. } => "marked the worker ready".to_owned(),
            Self::Reseat(seat) => format!("seated {seat}"),
        }
    }
}

impl Loop {
    pub(super) fn apply_order(&mut self, order: Order) -> Result<(), Refusal> {
        // Findings outlast their loop.
        let holds_after_end = match order {
            Order::Waive { .. } | Order::Unwaive(_) => self.counts_for_branch() || self.ended_with_findings(),
            Order::Accept { .. } => self.ended_with_findings(),
            Order::Add(_) => self.is_list(),
            _ => false,
        };
        if self.phase() == Phase::Done && !holds_after_end {
            return Err(Refusal::Over);
        }
        self.log(EventKind::Steered, order.describe());
        self.steering.push(Steering { at: self.now, cycle: self.cycle(), order: order.describe() });
        match order {
            Order::AskAgain | Order::Ready { .. } if !self.is_running() => return Err(Refusal::NotRunning),
            Order::Pause => match &mut self.progress {
                Progress::Running { is_paused, .. } => *is_paused = true,
                _ => return Err(Refusal::NotRunning),
            },
            Order::Resume => self.resume()?,
            Order::AskAgain => {
                for request in self.unanswered().cloned().collect::<Vec<_>>() {
                    self.follow_up(&request, self.main_ask(request.seat));
                }
            }
            // The work has passed, and only the closing prompt is given up.
            Order::Stop if self.phase() == Phase::Closing => self.end_clean(),
            Order::Stop => self.escalate(Reason::Stopped(self.escalation().cloned().map(Box::new))),
            Order::Extend(cycles) => {
                self.policy.max_cycles = self.policy.max_cycles.saturating_add(cycles);
                if !self.is_running() {
                    self.resume()?;
                }
            }
            Order::Note(text) => {
                self.notes.push(text);
                self.revise_unsent();
            }
            Order::Waive { findings, severity, reason } => self.waive(findings, severity, &reason)?,
            Order::Unwaive(findings) => self.unwaive(&findings)?,
            Order::Add(addition) => self.add(*addition)?,
            Order::Uphold { findings, reason } => self.uphold(findings, reason)?,
            Order::Finish => self.finish()?,
            Order::Accept { reason, changed } => self.accept(&reason, changed)?,
            Order::Adjust(adjustment) => {
                adjustment.apply(&mut self.policy);
                if let Some(usual) = &mut self.setup.usual_policy {
                    adjustment.apply(usual);
                }
                self.reconsider();
            }
            Order::Ready { summary, validation } => {
                if self.is_quiet() {
                    self.open_with_worker();
                    if self.phase() != Phase::Preparing {
                        return Ok(());
                    }
                }
                self.mark_ready(summary.map(Into::into), validation.map(Into::into))?
            }
            Order::Reseat(seat) => self.reseat(seat),
        }
        Ok(())
    }

    /// Why it has escalated, even if it was stopped after that.
    pub(super) fn escalation(&self) -> Option<&Reason> {
        match self.outcome()? {
            Outcome::Escalated(Reason::Stopped(before)) => before.as_deref(),
            Outcome::Escalated(reason) => Some(reason),
            Outcome::Clean => None,
        }
    }

    /// Lets the latest cycle go on, unless it has ended and a cap is reached.
    pub(super) fn reopen(&mut self) -> Result<(), Refusal> {
        if !self.is_running() && self.exceeded_cap().is_some() {
            return Err(Refusal::CapReached);
        }
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.completed_at = None;
        }
        Ok(())
    }

    pub(super) fn resume(&mut self) -> Result<(), Refusal> {
        self.reopen()?;
        if self.needs_more_cycles() {
            return Err(Refusal::NoCyclesLeft);
        } else if self.phase() == Phase::Deciding {
            self.act_on_decision(false);
            return Ok(());
        }
        let (had_ended, escalation) = (!self.is_running(), self.escalation().cloned());
        self.progress.resume();
        for request in self.requests.clone() {
            match &escalation {
                Some(Reason::SeatFailed(seat, failure))
                    if *seat == request.seat && !request.retries.outlived_failure =>
                {
                    self.retry(&request, failure);
                }
                // Time that nobody watched counts as neither silence nor waiting.
                _ => self.update(request.id, restart_clocks),
            }
        }
        if self.phase() == Phase::Panel && had_ended {
            self.reconvene();
        }
        Ok(())
    }

    fn retry(&mut self, failed: &Request, failure: &Failure) {
        if failed.stage.is_unsent() {
            return self.update(failed.id, restart_clocks);
        }
        let keeps_context = matches!(failure, Failure::Silent | Failure::Error(_) | Failure::WaitedTooLong);
        let is_unanswered = failed.ask == Ask::Confirm && !matches!(failure, Failure::Unconfirmed { .. });
        let ask = if is_unanswered { Ask::Confirm } else { self.main_ask(failed.seat) };
        let again = self.follow_up(failed, ask);
        again.retries = Retries::default();
        again.fresh = ask.starts_afresh() && !(keeps_context && failed.stage == Stage::Confirmed);
        if failed.stage != Stage::Confirmed && *failure != Failure::NotFresh {
            // The same tag is looked for first, so a prompt that did arrive is not sent again.
            (again.tag, again.pasted_at) = (failed.tag.clone(), failed.pasted_at);
        }
    }

    /// What the phase is asking of the seat, as opposed to any follow-up.
    pub fn main_ask(&self, seat: SeatId) -> Ask {
        match self.phase() {
            Phase::Preparing => Ask::Report,
            Phase::Fixing if self.has_standing_pass() => Ask::Note,
            Phase::Fixing => Ask::Fix,
            Phase::Closing => Ask::Closing,
            _ => self.question_for(seat).unwrap_or(Ask::Review),
        }
    }

    /// Whether it cannot be resumed, because the worker has findings to answer and the last cycle is spent.
    pub(super) fn needs_more_cycles(&self) -> bool {
        // A point of a plan that the worker has answered still needs the round in which reviewers see that answer.
        let needs_cycle = |finding: &Finding| finding.awaits_worker() || self.under_review() != UnderReview::Change;
        self.phase() == Phase::Deciding
            && self.worker().is_some()
            && self.is_last_cycle()
            && self.blocking().any(needs_cycle)
    }

    pub(super) fn act_on_decision(&mut self, is_finish: bool) {
        match self.worker() {
            Some(worker) if self.blocking().any(Finding::awaits_worker) => self.request_fixes(worker, is_finish),
            _ => self.review_again(is_finish),
        }
    }

    /// A cycle that found nothing to fix, because it was void or blocked, is repeated. Any other is over.
    fn review_again(&mut self, is_finish: bool) {
        let last = self.cycles.last().and_then(|cycle| cycle.rounds.last());
        if is_finish || last.is_some_and(|round| round.judgements.iter().any(|judgement| judgement.blocking > 0)) {
            self.open_cycle(is_finish);
        } else {
            self.progress.advance(Step::Snapshotting);
        }
    }

    fn waive(&mut self, mut ids: Vec<FindingId>, severity: Option<Severity>, reason: &Masked) -> Result<(), Refusal> {
        if let Some(&id) = ids.iter().find(|&&id| !self.ledger.get(id).is_some_and(|finding| finding.is_live())) {
            return Err(Refusal::NotOpen(id));
        }
        ids.extend(self.ledger.ids(|finding| finding.is_live() && Some(finding.severity()) == severity));
        ids = self.ledger.with_duplicates(&ids);
        ids.sort();
        ids.dedup();
        if ids.is_empty() {
            return Err(Refusal::NothingToWaive);
        }
        for id in ids {
            self.ledger.record(id, self.cycle(), Change::Waived { reason: reason.to_owned(), by: None });
        }
        self.reconsider();
        Ok(())
    }

    fn unwaive(&mut self, ids: &[FindingId]) -> Result<(), Refusal> {
        if self.has_passed() && !self.counts_for_branch() {
            return Err(Refusal::Over);
        }
        for &id in ids {
            let finding = self.ledger.get(id).filter(|it| it.waiver().is_some()).ok_or(Refusal::NotWaived(id))?;
            let (by, own) = (finding.inherited_waiver(), (&self.id, id));
            self.waivers.retain(|waiver| Some(waiver.id) != by && (&waiver.loop_id, waiver.finding) != own);
            self.ledger.record(id, self.cycle(), Change::Unwaived);
        }
        if self.has_passed() && self.blocking().next().is_some() {
            self.requests.clear();
            // The user, who has just done this, needs no telling.
            self.progress = Progress::Over(Reason::Findings);
        }
        self.revise_unsent();
        Ok(())
    }

    /// Brings unsent requests in line with what blocks now, and drops a fix request that has lost its point.
    fn reconsider(&mut self) {
        self.revise_unsent();
        let pointless = !self.blocking().any(|finding| finding.awaits_worker());
        let unsent_fix = |request: &&Request| request.ask == Ask::Fix && request.stage.is_unsent();
        if let Some(fix) = self.requests.iter().find(unsent_fix).filter(|_| pointless) {
            self.notes.splice(..0, fix.notes.clone());
            self.close_request(SeatId::WORKER);
            self.review_again(self.progress.is_finishing());
        }
    }

    fn mark_ready(&mut self, summary: Option<String>, validation: Option<String>) -> Result<(), Refusal> {
        let open = self.requests.iter().find(|request| request.seat == SeatId::WORKER && request.ask != Ask::Closing);
        let request = open.ok_or(Refusal::NotWorkersTurn)?.clone();
        let mut report = self.progress.draft().ok_or(Refusal::NotWorkersTurn)?.clone();
        report.signal = Some("loop ready".to_owned());
        if let Some(text) = summary {
            report.answers.push(format!("## Summary\n\n{text}"));
            report.summary = Some(text);
        }
        if let Some(text) = validation {
            report.answers.push(format!("## Validation\n\n{text}"));
            report.validation = Some(text);
        }
        let stated = self.read_worker(&report.answers.join("\n\n"));
        if stated.is_complete {
            report.responses = stated.reply.responses;
        }
        let needs_no_request = self.under_review().demands_proof() && report.validation.is_some();
        if let Some(draft) = self.progress.draft_mut() {
            *draft = report;
        }
        let between_turns = matches!(request.activity, Activity::Idle | Activity::Background);
        if let Some(answer) = request.provisional.clone().filter(|_| between_turns) {
            self.handle_worker_answer(&request, answer);
        } else if (request.stage == Stage::Confirmed && between_turns)
            || (request.stage.is_unsent() && needs_no_request)
        {
            self.worker_ready(&request);
        }
        // Otherwise the worker's report is still to come, and counts as ready when its turn ends.
        Ok(())
    }

    fn reseat(&mut self, seat: Seat) {
        let id = seat.id;
        if let Some(place) = self.seat_mut(id) {
            *place = seat;
        }
        let open: Vec<_> = self.requests.extract_if(.., |request| request.seat == id).collect();
        let parts: Vec<_> = open.iter().filter_map(|request| Some((id, request.part?))).collect();
        if let Some(round) = self.round_mut().filter(|_| !parts.is_empty()) {
            round.unasked.splice(..0, parts);
            self.ask_next_parts();
        } else if let Some(open) = open.into_iter().next() {
            self.ask(id, self.main_ask(id)).notes = open.notes;
        }
    }

    /// The requests that only the user can move on, other than by answering a question.
    pub fn unanswered(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| matches!(request.told, Some(Wait::Interrupted | Wait::NoAnswer)))
    }
}

fn restart_clocks(request: &mut Request, now: Time) {
    if matches!(request.activity, Activity::Silent { .. }) {
        request.activity = Activity::Working;
    }
    request.activity_since = now;
    request.retries.limited_since = request.retries.limited_since.map(|_| now);
}
