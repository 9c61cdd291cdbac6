//! The reviewers' side of a cycle: a round of reviews, and what follows from it.

use std::collections::BTreeSet;

use super::history::{Judgement, Round};
use super::ledger::{self, Finding, FindingStatus, Ledger, SignedRemark, Subject};
use super::outcome::Reason;
use super::progress::{Phase, Step};
use super::request::{Answer, Lane, Request, Wait};
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::id::{FindingId, SeatId};
use crate::model::review::{Remark, Review, Severity, Unreadable, Verdict};
use crate::model::text::{count, list};
use crate::model::turn::Failure;
use crate::rules::answer::{is_bare_rating, subject_of};
use crate::rules::protocol::UnderReview;

/// A reviewer gives weak evidence or validation no severity, and a finding without one is a P2.
const GAP_SEVERITY: Severity = Severity::P2;

/// The findings under which one review was entered in the ledger.
#[derive(Default)]
struct Raised {
    findings: BTreeSet<FindingId>,
    blocking: BTreeSet<FindingId>,
    found_fault: bool,
}

impl Loop {
    pub(super) fn open_round(&mut self, round: Round) {
        let is_handed_over = self.setup.begins_with_fixes && self.round().is_none();
        let is_unfixed = |finding: &Finding| {
            let was_reviewed_so = is_handed_over && round.unchanged.contains(&finding.id);
            finding.awaits_worker() && (was_reviewed_so || finding.has_person_behind())
        };
        let needs_fixes = self.blocking().any(is_unfixed);
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.rounds.push(round);
        }
        match self.worker() {
            Some(worker) if needs_fixes => self.request_fixes(worker, false),
            _ if self.checks_to_run().is_empty() => self.conclude_checks(),
            _ => {
                self.log(EventKind::Review, format!("running {}", count(self.checks_to_run().len(), "check")));
                self.progress.advance(Step::Testing);
            }
        }
    }

    pub(super) fn begin_review(&mut self) {
        if self.round().is_some_and(|round| !round.coverage.has_nothing_to_show()) {
            let reviewers = list(&self.reviewers().map(|seat| seat.id).collect::<Vec<_>>());
            let message = format!("cycle {} of {}: asking {reviewers}", self.cycle(), self.policy.max_cycles);
            self.log(EventKind::Review, message);
        }
        self.progress.advance(Step::Reviewing);
        self.ask_reviewers();
    }

    /// The review, if the loop can act on it.
    pub(super) fn read(&self, answer: &Answer) -> Result<Review, Unreadable> {
        // A bare "LGTM" may answer whatever the user asked, and not our request.
        if answer.assisted && !answer.text.to_lowercase().contains("verdict") {
            return Err(Unreadable::NoVerdict);
        }
        let review = self.under_review().read_review(&answer.text)?;
        match review.verdict() {
            Err(why) if self.gaps(&review).is_empty() => Err(why),
            _ => Ok(review),
        }
    }

    /// Findings stand when a later turn gives no verdict. A pass does not, since that turn may hold a complaint.
    pub(super) fn outlasts(&self, earlier: &Answer, later: &Answer) -> bool {
        let found_fault = self.read(earlier).is_ok_and(|review| review.verdict() != Ok(Verdict::Pass));
        found_fault && self.read(later).is_err_and(|why| why == Unreadable::NoVerdict)
    }

    /// The weak ratings that become findings: those in scope, for which the reviewer has listed none.
    fn gaps(&self, review: &Review) -> Vec<(Subject, Remark)> {
        let is_listed = |subject| {
            let mut faults = review.findings.iter().filter(|finding| finding.severity != Severity::StyleOnly);
            faults.any(|finding| subject_of(&finding.text) == subject)
        };
        review
            .weak_ratings()
            .filter(|&(subject, _)| (subject != Subject::Evidence || self.policy.evidence) && !is_listed(subject))
            .map(|(subject, text)| (subject, Remark { severity: GAP_SEVERITY, location: None, text: text.to_owned() }))
            .collect()
    }

    /// The reasons given for weak ratings that become no finding.
    fn unlisted_reasons(&self, review: &Review) -> Vec<String> {
        let gaps = self.gaps(review);
        let unlisted = review.weak_ratings().filter(|(subject, _)| gaps.iter().all(|(gap, _)| gap != subject));
        unlisted.filter(|(_, text)| !is_bare_rating(text)).map(|(subject, text)| format!("{subject}: {text}")).collect()
    }

    /// Whether every word of the review is the form or a finding.
    pub(super) fn is_plain(&self, review: &Review) -> bool {
        review.is_plain && self.unlisted_reasons(review).is_empty()
    }

    /// Whether the review would keep its round from passing.
    pub(super) fn would_stop(&self, reviewer: SeatId, review: &Review) -> bool {
        review.stated == Verdict::Blocked || !self.raise(&mut self.ledger.clone(), reviewer, review).blocking.is_empty()
    }

    pub(super) fn handle_reviewer_answer(&mut self, request: &Request, answer: Answer) {
        if let Some(first) = &request.unconfirmed
            && request.ask == Ask::Confirm
            && self.read(&answer) != Err(Unreadable::NothingToFix)
        {
            return self.handle_confirmation(request, first, answer);
        }
        let read = match self.phase() {
            Phase::Panel => self.handle_panel_answer(request, &answer),
            _ => self.read(&answer).map(|review| {
                if self.is_plain(&review) || self.would_stop(request.seat, &review) {
                    self.log_plan_review(request.seat, &answer.text);
                    self.enter_review(request.lane(), review, answer.clone());
                } else {
                    self.ask_to_confirm(request, answer.clone());
                }
            }),
        };
        let is_unframed = answer.text.is_empty() && self.seat(request.seat).is_some_and(|seat| seat.fallback.is_some());
        match read.map_err(|why| if is_unframed { Unreadable::Unframed } else { why }) {
            Ok(()) => {}
            Err(_) if request.stage.is_unsent() => {}
            Err(_) if answer.assisted => self.stall(request, Wait::NoAnswer),
            Err(_) if request.unconfirmed.is_some() => self.enter_as_one_finding(request, answer),
            Err(Unreadable::NothingToFix) if request.retries.asked_again => self.enter_as_one_finding(request, answer),
            Err(why) if request.retries.asked_again => self.fail(request, Failure::Unreadable(why)),
            Err(why) => {
                self.log(EventKind::Retry, format!("{} gave an unreadable answer: {why}", self.name(request.seat)));
                let again = self.follow_up(request, Ask::Restate(why));
                again.retries.asked_again = true;
                again.unconfirmed = (why == Unreadable::NothingToFix).then_some(answer);
            }
        }
    }

    /// A request for changes must not be lost, so if asking again brought no finding, all that was said is one.
    fn enter_as_one_finding(&mut self, request: &Request, answer: Answer) {
        let text = match &request.unconfirmed {
            Some(first) if first.text != answer.text => format!("{}\n\n{}", first.text.trim(), answer.text.trim()),
            _ => answer.text.to_string(),
        };
        self.log_plan_review(request.seat, &text);
        let severity = Severity::P2.min(self.policy.block_on);
        let review = Review {
            stated: Verdict::Issues,
            findings: vec![Remark { severity, location: None, text: text.trim().to_owned() }],
            evidence: None,
            validation: None,
            other_words: String::new(),
            is_plain: true,
        };
        self.enter_review(request.lane(), review, answer);
    }

    fn raise(&self, ledger: &mut Ledger, reviewer: SeatId, review: &Review) -> Raised {
        let (cycle, round) = (self.cycle(), self.round().map_or(1, |round| round.number));
        let listed = review.findings.iter().map(|remark| (subject_of(&remark.text), remark.clone()));
        let mut raised = Raised::default();
        let tree_of = |round| self.snapshot_of(round).map(|snapshot| &snapshot.tree);
        let has_same_lines = |earlier| !self.counts_for_branch() || tree_of(earlier) == tree_of(round);
        let context = ledger::Review {
            loop_id: &self.id,
            cycle,
            last_id: self.last_finding,
            waivers: &self.waivers,
            has_same_lines: &has_same_lines,
        };
        for (subject, mut remark) in listed.chain(self.gaps(review)) {
            if let Some(round) = self.round() {
                remark.resolve(&round.places);
            }
            let severity = remark.severity;
            raised.found_fault |= severity != Severity::StyleOnly;
            for id in ledger.raise(subject, SignedRemark { round, reviewer: reviewer.into(), remark }, &context) {
                raised.findings.insert(id);
                if ledger.get(id).is_some_and(|it| it.is_live() && it.would_block(severity, &self.policy)) {
                    raised.blocking.insert(id);
                }
            }
        }
        raised
    }

    pub(super) fn enter_review(&mut self, lane: Lane, review: Review, answer: Answer) {
        let reviewer = lane.seat;
        let mut ledger = std::mem::take(&mut self.ledger);
        let Raised { findings, blocking, found_fault } = self.raise(&mut ledger, reviewer, &review);
        self.ledger = ledger;
        let other_words = [vec![review.other_words.clone()], self.unlisted_reasons(&review)].concat().join("\n\n");
        let verdict = match review.stated {
            Verdict::Blocked => Verdict::Blocked,
            _ if blocking.is_empty() => Verdict::Pass,
            _ => Verdict::Issues,
        };
        let judgement = Judgement {
            reviewer,
            verdict,
            excused: found_fault && verdict == Verdict::Pass,
            findings: findings.into_iter().collect(),
            blocking: blocking.len(),
            evidence: review.evidence,
            validation: review.validation,
            other_words: other_words.trim().to_owned(),
            answer: answer.file,
            assisted: answer.assisted,
        };
        if let Some(whole) = self.part_done(lane, judgement) {
            let helped = if whole.assisted { " (assisted)" } else { "" };
            let blockers = match whole.verdict {
                Verdict::Blocked => ": it could not review the work".to_owned(),
                _ => format!(", with {}", count(whole.blocking, "blocking finding")),
            };
            self.log(EventKind::Verdict, format!("{} says {}{helped}{blockers}", self.name(reviewer), whole.said()));
        }
        self.ask_next_parts();
    }

    pub(super) fn conclude_round(&mut self, changed: Vec<String>, vanished: Vec<String>) {
        let gives_way = self.is_unattended() && !changed.is_empty();
        // Only a loop that was leaving goes on without a required reviewer.
        let lacks_verdict = self.round().is_some_and(|it| it.skipped.iter().any(|(seat, _)| !self.is_optional(*seat)));
        let why = self.leaving().unwrap_or(StepBack::UserWorks);
        let Some(round) = self.round_mut() else { return };
        round.changed = changed.clone();
        if gives_way {
            return self.step_back(StepBack::FilesChanged);
        } else if lacks_verdict {
            return self.step_back(why);
        }
        let (number, unchanged, withheld) = (round.number, changed.is_empty(), round.coverage.withheld_tracked());
        if round.coverage.has_nothing_to_show() {
            return self.refer(Reason::Withheld(withheld));
        }
        if !vanished.is_empty() {
            round.void = round.judgements.iter().all(|judgement| judgement.verdict == Verdict::Pass);
            return self.refer(Reason::WorkVanished(vanished));
        }
        if let Some(blocked) = round.judgements.iter().find(|judgement| judgement.verdict == Verdict::Blocked) {
            let reviewer = blocked.reviewer;
            return self.refer(Reason::Blocked(reviewer));
        }
        self.ledger.keep_duplicates(self.cycle(), number);
        let passed = !self.blocking().any(|finding| finding.stands_in(number));
        if passed && !unchanged {
            return self.void_round(changed);
        }
        if !unchanged {
            self.log(EventKind::Warning, format!("changed during the review: {}", list(&changed)));
        }
        if let Some(round) = self.round_mut() {
            round.passed = passed;
        }
        let unchecked = self.close_omitted();
        if passed && !self.blocking().any(Finding::is_kept) {
            return match (unchecked.is_empty(), withheld.is_empty()) {
                (false, _) => self.refer(Reason::AuthorFailed(unchecked)),
                (true, false) => self.refer(Reason::Withheld(withheld)),
                (true, true) => self.pass_unless_noted(),
            };
        }
        self.act_on_findings();
    }

    /// Sends the findings that block to the worker, or else to the user.
    pub(super) fn act_on_findings(&mut self) {
        let Some(worker) = self.worker() else { return self.end_for_good(Reason::Findings) };
        let rejected = self.blocking().filter(|it| it.status() == FindingStatus::Open && it.is_disputed());
        let rejected: Vec<_> = rejected.map(|finding| finding.id).collect();
        if let UnderReview::Plan(_) = self.under_review() {
            // The worker has the last word on a plan, even in the last round.
            self.request_fixes(worker, false);
        } else if !rejected.is_empty() {
            self.refer(Reason::DisputeRejected(rejected));
        } else if self.is_fixes_only() {
            self.refer(Reason::FixesRejected);
        } else if !self.is_last_cycle() {
            self.request_fixes(worker, false);
        } else if self.policy.finish && self.check_finish().is_ok() {
            self.log(EventKind::Review, "only minor findings are open, so just their fixes will be reviewed".into());
            self.request_fixes(worker, true);
        } else {
            self.refer(Reason::CycleLimit);
        }
    }

    pub(super) fn void_round(&mut self, changed: Vec<String>) {
        let repeated = self.rounds_of_cycle().iter().any(|round| round.void);
        if let Some(round) = self.round_mut() {
            round.void = true;
        }
        self.log(EventKind::Void, format!("the pass is void, because these changed meanwhile: {}", list(&changed)));
        if repeated && self.is_unattended() {
            self.step_back(StepBack::FilesChanged);
        } else if repeated {
            self.refer(Reason::Stale(changed));
        } else {
            self.progress.advance(Step::Snapshotting);
        }
    }

    /// A note that no request has taken must reach an agent first. A closing prompt takes it along.
    pub(super) fn pass_unless_noted(&mut self) {
        match self.worker() {
            _ if self.notes.is_empty() => self.pass(),
            Some(_) if self.policy.on_clean.is_some() => self.pass(),
            Some(worker) if self.under_review() == UnderReview::Change => self.request_fixes(worker, false),
            _ => self.progress.advance(Step::Snapshotting),
        }
    }

    /// Whether the latest review has passed all of the change, and nothing blocks.
    pub(super) fn has_standing_pass(&self) -> bool {
        let is_whole = |round: &Round| round.passed && round.coverage.withheld_tracked().is_empty();
        self.round().is_some_and(is_whole) && self.blocking().next().is_none()
    }

    pub(super) fn pass(&mut self) {
        match self.worker() {
            Some(worker) if self.policy.on_clean.is_some() => self.turn_to(worker, Step::Closing),
            _ => self.end_clean(),
        }
    }
}
