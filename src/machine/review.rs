//! The reviewers' side of a cycle: a round of reviews, and what follows from it.

use super::ledger::{Fate, Statement, Subject};
use super::outcome::Reason;
use super::request::{Answer, Ask, Request, Wait};
use super::state::{Judgement, Loop, Phase, Round};
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::review::{Remark, Review, Severity, Unreadable, Verdict};
use crate::model::text::{count, list};
use crate::model::turn::Failure;
use crate::verdict::read_review;

/// A reviewer gives weak evidence or validation no severity, and a finding without one is a P2.
const GAP_SEVERITY: Severity = Severity::P2;
const IDLE_FIX_LIMIT: u32 = 2;

impl Loop {
    pub(super) fn fingerprinted(&mut self, digest: Option<String>, changed: Vec<String>) {
        let same = self.round().is_some_and(|round| round.fingerprint == digest);
        if self.phase == Phase::Checking {
            return self.conclude_round(same, changed);
        }
        if self.cycles.last().is_some_and(|cycle| cycle.rounds.is_empty()) {
            let idle = same && digest.is_some() && self.plan().is_none();
            self.idle_fixes = if idle { self.idle_fixes + u32::from(self.claims_changed_files()) } else { 0 };
            if self.idle_fixes >= IDLE_FIX_LIMIT {
                self.idle_fixes = 0;
                self.cycles.pop();
                return self.refer(Reason::NoProgress);
            }
        }
        self.open_round(digest);
    }

    fn open_round(&mut self, fingerprint: Option<String>) {
        let number = self.round().map_or(1, |round| round.number + 1);
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.rounds.push(Round { number, fingerprint, ..Round::default() });
        }
        self.phase = Phase::Reviewing;
        let reviewers: Vec<_> = self.reviewers().map(|seat| seat.id).collect();
        let asking = format!("cycle {} of {}: asking {}", self.cycle(), self.policy.max_cycles, list(&reviewers));
        self.log(EventKind::Review, asking);
        for seat in reviewers {
            self.ask(seat, Ask::Review);
        }
    }

    /// The review, if the loop can act on it.
    pub(super) fn read(&self, answer: &Answer) -> Result<Review, Unreadable> {
        // A bare "LGTM" may answer whatever the person asked, and not our request.
        if answer.assisted && !answer.text.to_lowercase().contains("verdict") {
            return Err(Unreadable::NoVerdict);
        }
        let review = read_review(&answer.text)?;
        let review = if self.plan().is_some() { Self::as_plan_review(review, &answer.text) } else { review };
        match review.verdict() {
            Err(why) if self.gaps(&review).is_empty() => Err(why),
            _ => Ok(review),
        }
    }

    /// Findings stand when a later turn gives no verdict. A pass does not, since that turn may hold bad news.
    pub(super) fn outlasts(&self, earlier: &Answer, later: &Answer) -> bool {
        let found_fault = self.read(earlier).is_ok_and(|review| review.verdict() != Ok(Verdict::Pass));
        found_fault && self.read(later).is_err_and(|why| why == Unreadable::NoVerdict)
    }

    fn gaps(&self, review: &Review) -> Vec<(Subject, Remark)> {
        let evidence = review.evidence.as_ref().filter(|_| self.policy.evidence);
        [(Subject::Evidence, evidence), (Subject::Validation, review.validation.as_ref())]
            .into_iter()
            .filter_map(|(subject, assessment)| {
                let text = assessment.filter(|assessment| assessment.lacking)?.text.clone();
                Some((subject, Remark { severity: GAP_SEVERITY, location: None, text }))
            })
            .collect()
    }

    pub(super) fn hear_reviewer(&mut self, request: &Request, answer: Answer) {
        let heard = match self.phase {
            Phase::Conferring => self.hear_panelist(request, &answer),
            _ => self.read(&answer).map(|review| self.enter_review(request.seat, review, answer.clone())),
        };
        let is_unframed = answer.text.is_empty() && self.seat(request.seat).is_some_and(|seat| seat.fallback.is_some());
        match heard.map_err(|why| if is_unframed { Unreadable::Unframed } else { why }) {
            Ok(()) => {}
            Err(_) if request.stage.is_unsent() => {}
            Err(_) if answer.assisted => self.stall(request, Wait::NoAnswer),
            Err(why) if request.retries.asked_again => self.fail(request, Failure::Unreadable(why)),
            Err(why) => {
                self.log(EventKind::Retry, format!("{} gave an unreadable answer: {why}", self.name(request.seat)));
                self.follow_up(request, Ask::Restate(why)).retries.asked_again = true;
            }
        }
    }

    fn enter_review(&mut self, reviewer: SeatId, review: Review, answer: Answer) {
        let (cycle, round) = (self.cycle(), self.round().map_or(1, |round| round.number));
        let gaps = self.gaps(&review);
        self.log_critique(reviewer, &answer.text);
        let remarks = review.findings.into_iter().map(|remark| (Subject::Work, remark)).chain(gaps);
        let (mut findings, mut blocking, mut found_fault) = (Vec::new(), Vec::new(), false);
        for (subject, remark) in remarks {
            let severity = remark.severity;
            found_fault |= severity != Severity::StyleOnly;
            for id in self.ledger.raise(cycle, subject, Statement { round, reviewer, remark }) {
                findings.push(id);
                let blocks = self.ledger.get(id).filter(|it| it.is_live() && it.would_block(severity, &self.policy));
                blocking.extend(blocks.map(|finding| finding.id));
            }
        }
        for ids in [&mut findings, &mut blocking] {
            ids.sort();
            ids.dedup();
        }
        let verdict = match review.stated {
            Verdict::Blocked => Verdict::Blocked,
            _ if blocking.is_empty() => Verdict::Pass,
            _ => Verdict::Issues,
        };
        let helped = if answer.assisted { " (assisted)" } else { "" };
        let blockers = count(blocking.len(), "blocking finding");
        self.log(EventKind::Verdict, format!("{} says {verdict}{helped}, with {blockers}", self.name(reviewer)));
        if let Some(round) = self.round_mut() {
            round.judgements.push(Judgement {
                reviewer,
                verdict,
                excused: found_fault && verdict == Verdict::Pass,
                findings,
                blocking: blocking.len(),
                evidence: review.evidence,
                validation: review.validation,
                answer: answer.file,
                assisted: answer.assisted,
            });
        }
        self.reviewer_done(reviewer);
    }

    pub(super) fn reviewer_done(&mut self, reviewer: SeatId) {
        self.close_request(reviewer);
        if self.requests.is_empty() {
            self.phase = Phase::Checking;
        }
    }

    fn conclude_round(&mut self, unchanged: bool, changed: Vec<String>) {
        let Some(round) = self.round_mut() else { return };
        round.changed = changed.clone();
        let number = round.number;
        if let Some(blocked) = round.judgements.iter().find(|judgement| judgement.verdict == Verdict::Blocked) {
            let reviewer = blocked.reviewer;
            return self.refer(Reason::Blocked(reviewer));
        }
        let passed = !self.blocking().any(|finding| finding.latest().round == number);
        if passed && !unchanged {
            return self.void_round(changed);
        }
        if !unchanged {
            self.log(EventKind::Warning, format!("changed during the review: {}", list(&changed)));
        }
        self.ledger.close_unraised(self.cycle(), number);
        let rejected = self.ledger.ids(|it| it.blocks(&self.policy) && it.fate() == Fate::Open && it.is_disputed());
        if passed {
            self.pass();
        } else if self.plan().is_some() {
            self.request_fixes();
        } else if !rejected.is_empty() {
            self.refer(Reason::DisputeRejected(rejected));
        } else if self.cycle() >= self.policy.max_cycles {
            self.refer(Reason::CycleLimit);
        } else {
            self.request_fixes();
        }
    }

    fn void_round(&mut self, changed: Vec<String>) {
        let repeated = self.cycles.last().is_some_and(|cycle| cycle.rounds.iter().any(|round| round.void));
        if let Some(round) = self.round_mut() {
            round.void = true;
        }
        self.log(EventKind::Void, format!("the pass is void, because these changed meanwhile: {}", list(&changed)));
        if repeated {
            self.refer(Reason::Stale(changed));
        } else {
            self.phase = Phase::Sealing;
        }
    }

    fn pass(&mut self) {
        if self.policy.on_clean.is_some() {
            self.phase = Phase::Closing;
            self.ask(SeatId::WORKER, Ask::Closing);
        } else {
            self.end_clean();
        }
    }
}
