//! Every wait has a name, a moment at which the user is told, and a deadline.

use std::time::Duration;

use super::outcome::Reason;
use super::progress::Phase;
use super::request::{Request, Wait};
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::event::{EventKind, NoticeKind};
use crate::model::id::SeatId;
use crate::model::turn::{Activity, Failure, Hold, Stage};
use crate::model::{Time, between};

/// The user who is at the pane clears a hold before anyone needs telling.
const HOLD_GRACE: Duration = Duration::from_secs(2);
/// An agent that is starting shows nothing recognisable for a while.
const UNRECOGNISED_GRACE: Duration = Duration::from_secs(20);
/// An agent that ends its turn with "the tests are running" gets this long before it is asked again.
const NO_ANSWER_LINGER: Duration = Duration::from_mins(10);

impl Loop {
    pub(super) fn watch_requests(&mut self) {
        for id in self.requests.iter().map(|request| request.id).collect::<Vec<_>>() {
            if let Some(request) = self.request(id).filter(|_| self.is_running()).cloned() {
                self.watch(&request);
            }
        }
    }

    /// Takes the time that ended just now, and that nobody watched, off every clock.
    pub(super) fn discount(&mut self, gap: Duration) {
        let now = self.now;
        let later = |since: Time| now - between(since, now).saturating_sub(gap);
        for request in &mut self.requests {
            request.activity_since = later(request.activity_since);
            request.retries.limited_since = request.retries.limited_since.map(later);
            if let Activity::Silent { since } = &mut request.activity {
                *since = later(*since);
            }
        }
        self.stopwatch.shift(later);
    }

    fn watch(&mut self, request: &Request) {
        let lasted = between(request.activity_since, self.now);
        if let Some(answer) = request.provisional.clone() {
            let is_verdict = || request.seat != SeatId::WORKER && self.read(&answer).is_ok();
            let is_awaited = || request.activity == Activity::Background && !is_verdict();
            if request.activity.answer_stands_after().is_some_and(|patience| lasted >= patience)
                && (lasted >= NO_ANSWER_LINGER.max(self.policy.reply_timeout) || !is_awaited())
            {
                self.log(EventKind::Cleared, format!("{} had nothing to add", self.name(request.seat)));
                self.update(request.id, |request, _| request.provisional = None);
                return self.weigh(request, answer, None);
            }
        }
        if request.stage == Stage::Confirmed && self.has_gone_silent(request) {
            return self.fail(request, Failure::Silent);
        }
        let wait = self.wait_of(request);
        let since = request.retries.limited_since.filter(|_| wait == Some(Wait::Limited));
        let waited = since.map_or(lasted, |since| between(since, self.now));
        if wait.is_some_and(|wait| self.waits_silently(request, wait)) {
            if waited >= self.policy.max_wait {
                self.step_back(StepBack::UserWorks);
            }
        } else if wait.is_some() && self.is_leaving() {
            self.fail(request, Failure::Lost("it has stalled, and the user is not to be called".to_owned()));
        } else if wait.is_some() && !self.paused() && waited >= self.policy.max_wait {
            self.fail(request, Failure::WaitedTooLong);
        } else if wait != request.told {
            self.tell(request, wait);
        }
    }

    fn has_gone_silent(&self, request: &Request) -> bool {
        matches!(request.activity, Activity::Silent { since } if between(since, self.now) >= self.policy.reply_timeout)
    }

    fn wait_of(&self, request: &Request) -> Option<Wait> {
        if self.paused() && request.stage.is_unsent() {
            return None;
        }
        let lasted = between(request.activity_since, self.now);
        let grace = |hold: Hold| if hold.is_unreadable() { UNRECOGNISED_GRACE } else { HOLD_GRACE };
        match request.activity {
            Activity::Held(hold) if lasted >= grace(hold) || request.told == Some(Wait::Held(hold)) => {
                Some(Wait::Held(hold))
            }
            _ if request.retries.limits > 0 && request.stage != Stage::Confirmed => Some(Wait::Limited),
            _ if self.has_gone_silent(request) => Some(Wait::Occupied),
            Activity::Idle | Activity::Background => {
                request.stalled.filter(|&why| lasted >= HOLD_GRACE || request.told == Some(why))
            }
            _ => None,
        }
    }

    fn tell(&mut self, request: &Request, wait: Option<Wait>) {
        self.update(request.id, |request, _| request.told = wait);
        let Some(wait) = wait else {
            return self.log(EventKind::Cleared, format!("{} is no longer waiting", self.name(request.seat)));
        };
        let sentence = self.describe(request, wait);
        self.log(EventKind::NeedsYou, sentence.clone());
        // A limit that comes back at each retry is still one episode.
        if wait != Wait::Limited || request.retries.limits == 1 {
            self.notify(NoticeKind::NeedsYou, sentence);
        }
    }

    /// What the loop waits for, in a sentence that names each pane.
    pub fn needs_you(&self) -> Option<String> {
        let waits = self.requests.iter().filter_map(|request| Some(self.describe(request, request.told?)));
        Some(waits.collect::<Vec<_>>().join(" ")).filter(|sentences| self.is_running() && !sentences.is_empty())
    }

    fn describe(&self, request: &Request, wait: Wait) -> String {
        let way_out = if request.seat == SeatId::WORKER { "`loop ready`" } else { "`loop resume` to ask again" };
        let what = match wait {
            Wait::Held(hold) => hold.describe().to_owned(),
            Wait::Occupied => "is in a turn of its own and shows no sign of life; look at it".to_owned(),
            Wait::Limited => {
                let until = request.not_before.unwrap_or(self.now);
                let until =
                    until.format(if until.date_naive() == self.now.date_naive() { "%T UTC" } else { "%F %T UTC" });
                format!("hit a rate or usage limit; it is asked again at {until}, and needs nothing from you")
            }
            Wait::Question => {
                "asks you a question; answer it there, and if it then gives no ready line, run `loop ready`".to_owned()
            }
            Wait::Interrupted => "was interrupted; tell it to go on, or run `loop resume` to ask again".to_owned(),
            Wait::NoAnswer => {
                let missing = if request.seat == SeatId::WORKER { "the ready line" } else { "a verdict" };
                format!("ended its turn without {missing}; help it there, or run {way_out}")
            }
        };
        format!("{} {what}.", self.name(request.seat))
    }

    /// A review that is already paid for is still concluded.
    pub(super) fn enforce_caps(&mut self) {
        if self.is_running()
            && !matches!(self.phase(), Phase::Checking | Phase::Closing)
            && let Some(cap) = self.exceeded_cap()
        {
            self.escalate(cap);
        }
    }

    pub(super) fn exceeded_cap(&self) -> Option<Reason> {
        if self.policy.max_time.is_some_and(|cap| self.stopwatch.read(self.now) >= cap) {
            Some(Reason::TimeCap)
        } else {
            self.policy.max_tokens.filter(|&cap| self.tokens() >= cap).map(|_| Reason::TokenCap)
        }
    }
}
