//! The course of a request that is the same for every seat: delivery, the end of each turn, and failure.

use std::time::Duration;

use super::SeatEvent;
use super::history::Exchange;
use super::outcome::Reason;
use super::progress::Phase;
use super::request::{Answer, Request, Wait};
use super::self_start::StepBack;
use super::state::Loop;
use super::steering::Refusal;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::id::{RequestId, SeatId};
use crate::model::seat::Role;
use crate::model::text::{count, excerpt};
use crate::model::turn::{Activity, Background, Cursor, Ending, Failure, Stage, Tokens, Turn};
use crate::model::{Time, between};

const MOST_CLEARS: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_mins(15);

impl Loop {
    pub(super) fn handle_seat_event(&mut self, id: RequestId, event: SeatEvent) -> Result<(), Refusal> {
        // An event of a closed request describes a conversation, or code, that has moved on.
        let request = self.request(id).filter(|_| self.is_running()).ok_or(Refusal::Stale)?.clone();
        match event {
            SeatEvent::Intent(stage) => self.intend(&request, stage)?,
            SeatEvent::Confirmed(_) if request.stage == Stage::Confirmed => return Err(Refusal::Stale),
            SeatEvent::Confirmed(cursor) => self.confirm(&request, cursor),
            SeatEvent::Activity(activity) => self.update(id, |request, now| request.show(activity, now)),
            SeatEvent::Places(places) => {
                if let Some(round) = self.round_mut() {
                    round.places.extend(places);
                }
            }
            SeatEvent::Turn(turn) => self.end_turn(request, turn)?,
            SeatEvent::Cleared if self.is_unattended_worker(&request) => self.step_back(StepBack::WorkerLeft),
            SeatEvent::Cleared => self.ask_after_clear(request),
            SeatEvent::Billed(usd) => {
                for exchange in self.exchanges.iter_mut().filter(|it| it.request == id) {
                    exchange.usd = Some(usd);
                }
            }
            SeatEvent::Downgraded(why) => {
                self.log(EventKind::Warning, format!("{} gives weaker evidence: {why}", self.name(request.seat)));
                if let Some(seat) = self.seat_mut(request.seat) {
                    seat.fallback = Some(why);
                }
            }
            SeatEvent::Failed(Failure::NotFresh) if !request.retries.resent => {
                self.log(EventKind::Retry, format!("{} {}", self.name(request.seat), Failure::NotFresh));
                let again = self.ask(request.lane(), request.ask);
                (again.notes, again.retries.resent) = (request.notes, true);
            }
            SeatEvent::Failed(failure) => self.fail(&request, failure),
        }
        Ok(())
    }

    pub(super) fn update(&mut self, id: RequestId, change: impl FnOnce(&mut Request, Time)) {
        let now = self.now;
        if let Some(request) = self.request_mut(id) {
            change(request, now);
        }
    }

    /// The new conversation knows nothing of the request, so the whole of it is sent again.
    fn ask_after_clear(&mut self, request: Request) {
        if request.retries.clears >= MOST_CLEARS {
            return self.fail(&request, Failure::Lost("its conversation is cleared again and again".to_owned()));
        }
        self.log(EventKind::Retry, format!("{} is in a new conversation, and is asked again", self.name(request.seat)));
        let again = self.ask(request.lane(), self.main_ask(request.seat));
        (again.notes, again.retries.clears) = (request.notes, request.retries.clears + 1);
    }

    fn intend(&mut self, request: &Request, stage: Stage) -> Result<(), Refusal> {
        let allowed = match (request.stage, stage) {
            (Stage::Waiting | Stage::Resetting { .. }, Stage::Resetting { .. } | Stage::Pasted { .. }) => {
                self.may_send(request, self.now)
            }
            (Stage::Pasted { .. }, Stage::Pasted { .. } | Stage::Entered { .. }) => true,
            (Stage::Entered { .. }, Stage::Entered { .. }) => true,
            _ => false,
        };
        if !allowed {
            return Err(Refusal::Stale);
        }
        self.update(request.id, |request, _| {
            request.stage = stage;
            (request.cursor, request.provisional) = (None, None);
            if let Stage::Pasted { at } = stage {
                request.pasted_at.get_or_insert(at);
            }
        });
        Ok(())
    }

    fn confirm(&mut self, request: &Request, cursor: Cursor) {
        self.update(request.id, |request, now| {
            (request.stage, request.cursor, request.not_before) = (Stage::Confirmed, Some(cursor), None);
            request.show(Activity::Working, now);
        });
        self.exchanges.push(Exchange {
            request: request.id,
            seat: request.seat,
            part: request.part,
            cycle: self.cycle(),
            ask: request.ask,
            sent_at: self.now,
            ended_at: None,
            tokens: Tokens::default(),
            usd: None,
            model: None,
            answers: Vec::new(),
        });
        let what = match request.ask {
            Ask::Report => "the request for a ready report".to_owned(),
            Ask::Fix => count(request.findings.len(), "finding"),
            Ask::Reminder => "a reminder of the ready line".to_owned(),
            Ask::Validation => "the request for its validation".to_owned(),
            Ask::Note => "the user's note".to_owned(),
            Ask::Closing => "the closing prompt".to_owned(),
            Ask::Review => match (request.part, self.round().map(|round| round.coverage.brief(request.seat).1.parts)) {
                (Some(part), Some(parts)) if parts > 1 || part.halvings > 0 => part.among(parts),
                _ => "the review request".to_owned(),
            },
            Ask::Restate(_) => "the request to give its answer again".to_owned(),
            Ask::Confirm => "the question about its pass".to_owned(),
            Ask::Propose | Ask::Audit | Ask::Revise | Ask::Verify => format!("the request to {}", request.ask.name()),
        };
        self.log(EventKind::Sent, format!("{} received {what}", self.name(request.seat)));
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.sent.extend(&request.findings);
            cycle.sent.sort();
            cycle.sent.dedup();
        }
        if request.ask == Ask::Closing {
            self.end_clean();
        }
    }

    fn end_turn(&mut self, mut request: Request, turn: Turn) -> Result<(), Refusal> {
        let unread = |at: &Cursor| at.transcript == turn.cursor.transcript && at.offset < turn.cursor.offset;
        if !request.cursor.as_ref().is_some_and(unread) {
            return Err(Refusal::Stale);
        }
        let file = self.next_answer_file(&request);
        let is_chat = request.seat == SeatId::WORKER && turn.cursor.assisted && !self.is_workers_report(&turn.ending);
        if let Some(exchange) = self.exchanges.iter_mut().rfind(|exchange| exchange.lane() == request.lane()) {
            // The first turn is the loop's own, even if the user typed into it.
            if !is_chat || exchange.ended_at.is_none() {
                exchange.tokens += turn.tokens;
                exchange.ended_at = Some(self.now);
            }
            exchange.model = turn.model.as_deref().map(|name| excerpt(name, 80)).or(exchange.model.take());
            if matches!(turn.ending, Ending::Answered(_)) {
                exchange.answers.push(file.clone());
            }
        }
        if let (Some(uses), Some(draft)) = (turn.tool_uses, self.progress.draft_mut()) {
            draft.commands.get_or_insert_default().extend(uses);
        }
        let assisted = turn.cursor.assisted;
        let earlier = request.provisional.take();
        (request.cursor, request.stalled) = (Some(turn.cursor), None);
        request.told = request.told.filter(|&wait| wait == Wait::Limited);
        request.activity_since = self.now;
        request.activity = match turn.background {
            Some(Background::Subagents) => Activity::Working,
            Some(Background::Commands) => Activity::Background,
            None => Activity::Idle,
        };
        if matches!(turn.ending, Ending::Answered(_)) {
            (request.retries.limits, request.retries.limited_since) = (0, None);
        }
        self.update(request.id, |stored, _| *stored = request.clone());
        match turn.ending {
            Ending::Answered(text) => {
                let answer = Answer { text, file, assisted };
                let standing =
                    earlier.filter(|earlier| request.seat != SeatId::WORKER && self.outlasts(earlier, &answer));
                self.weigh(&request, standing.unwrap_or(answer), turn.background);
            }
            // The follow-up that is about to go out already answers whatever went wrong.
            _ if request.stage.is_unsent() => {}
            Ending::Limited { message, until } => self.wait_out_limit(&request, &message, until),
            Ending::TooLong(message) => self.halve(&request, &message),
            Ending::Failed(_) if request.retries.outlived_failure => {
                self.follow_up(&request, request.ask).retries.outlived_failure = false;
            }
            Ending::Failed(message) => self.fail(&request, Failure::Error(excerpt(&message, 700))),
            Ending::Swallowed if !request.retries.resent => {
                self.log(
                    EventKind::Retry,
                    format!("{} lost the request before it had answered", self.name(request.seat)),
                );
                self.follow_up(&request, request.ask).retries.resent = true;
            }
            Ending::Swallowed if self.seat(request.seat).is_some_and(|seat| seat.pane().is_none()) => {
                self.fail(&request, Failure::Error("its process was ended twice before it had answered".to_owned()));
            }
            Ending::Swallowed => self.stall(&request, Wait::NoAnswer),
            Ending::Interrupted if self.is_unattended_worker(&request) => self.step_back(StepBack::UserWorks),
            Ending::Interrupted => self.stall(&request, Wait::Interrupted),
        }
        Ok(())
    }

    /// Takes the answer, or keeps it as provisional while its background work may still change it.
    pub(super) fn weigh(&mut self, request: &Request, answer: Answer, background: Option<Background>) {
        let waits = match background {
            Some(Background::Subagents) => true,
            Some(Background::Commands) if request.seat == SeatId::WORKER => !self.is_workers_last_word(&answer),
            Some(Background::Commands) => true,
            None => false,
        };
        match (waits, request.seat) {
            (true, _) => self.update(request.id, |request, _| request.provisional = Some(answer)),
            (false, SeatId::WORKER) => self.handle_worker_answer(request, answer),
            (false, _) => self.handle_reviewer_answer(request, answer),
        }
    }

    pub(super) fn is_optional(&self, seat: SeatId) -> bool {
        self.seat(seat).is_some_and(|seat| seat.role == Role::Optional)
    }

    pub(super) fn stall(&mut self, request: &Request, why: Wait) {
        if why == Wait::NoAnswer && self.is_unattended_worker(request) {
            return self.step_back(StepBack::NotReady);
        }
        self.update(request.id, |request, _| request.stalled = Some(why));
    }

    fn wait_out_limit(&mut self, request: &Request, message: &str, until: Option<Time>) {
        let now = self.now;
        let backoff = FIRST_BACKOFF.saturating_mul(1 << request.retries.limits.min(16)).min(LONGEST_BACKOFF);
        // A stated time that proved wrong once must not have the agent asked every second.
        let earliest = if request.retries.limits == 0 { now } else { now + backoff };
        let not_before = until.map_or(now + backoff, |stated| stated.max(earliest));
        let waited = between(request.retries.limited_since.unwrap_or(now), not_before);
        if let Some(until) = until.filter(|_| waited > self.policy.max_wait) {
            return self.fail(request, Failure::LongLimit { until, message: excerpt(message, 300) });
        }
        // Others can go on without these, and should not wait hours for them.
        if (self.is_optional(request.seat) || self.phase() == Phase::Panel) && waited > self.policy.reply_timeout {
            return self.fail(request, Failure::Error(excerpt(message, 300)));
        }
        self.log(EventKind::Retry, format!("{} hit a limit: {}", self.name(request.seat), excerpt(message, 200)));
        let again = self.follow_up(request, request.ask);
        again.not_before = Some(not_before);
        again.retries.limits += 1;
        again.retries.limited_since.get_or_insert(now);
        again.told = request.told;
    }

    pub(super) fn fail(&mut self, request: &Request, failure: Failure) {
        let name = self.name(request.seat);
        if request.ask == Ask::Closing {
            self.log(EventKind::Warning, format!("the closing prompt was not delivered: {name} {failure}"));
            self.end_clean();
        } else if self.is_unattended_worker(request) && matches!(failure, Failure::Lost(_)) {
            self.step_back(StepBack::WorkerLeft);
        } else if self.phase() == Phase::Panel {
            self.lose_panelist(request.seat, failure);
        } else if self.is_optional(request.seat) && request.unconfirmed.is_none() {
            // One that has not confirmed its pass is not skipped, because its words may hold a finding.
            self.log(EventKind::Skipped, format!("skipping optional {name}, which {failure}"));
            self.skip_reviewer(request.seat, failure);
        } else if self.is_leaving() && request.unconfirmed.is_none() {
            // No pass can follow, but the findings of the other reviewers are paid for.
            self.log(EventKind::Skipped, format!("giving up on {name}, which {failure}"));
            self.skip_reviewer(request.seat, failure);
        } else {
            for other in self.requests.iter_mut().filter(|other| other.seat == request.seat) {
                other.retries.outlived_failure = other.id != request.id;
            }
            self.escalate(Reason::SeatFailed(request.seat, failure));
        }
    }
}
