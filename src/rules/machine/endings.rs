//! Two ways for the user to end a loop whose findings are not worth more full reviews: `finish` and `accept`.

use super::history::Round;
use super::ledger::Change;
use super::progress::{Phase, Progress, Step};
use super::state::Loop;
use super::steering::Refusal;
use crate::model::review::{Severity, Verdict};
use crate::redact::Masked;
use crate::rules::protocol::UnderReview;

/// The gravest severity that `finish` takes.
const MINOR: Severity = Severity::P3;

impl Loop {
    /// Whether the worker could fix what is open, with only those fixes reviewed.
    pub fn can_finish(&self) -> bool {
        self.is_between_reviews() && self.check_finish().is_ok() && self.exceeded_cap().is_none()
    }

    /// Whether the user could accept the work, if its files are still those that were reviewed.
    pub fn can_accept(&self) -> bool {
        let is_reviewed = self.whole_review().is_some_and(|round| round.changed.is_empty());
        (is_reviewed && (self.is_between_reviews() || self.ended_with_findings()))
            || (self.unconfirmed_request().is_some() && self.exceeded_cap().is_none())
    }

    fn is_between_reviews(&self) -> bool {
        matches!(self.phase(), Phase::Deciding | Phase::Fixing)
    }

    /// The latest round, if its reviewers have judged the code.
    fn whole_review(&self) -> Option<&Round> {
        let is_judged = |round: &Round| !round.judgements.is_empty() || round.coverage.has_nothing_to_show();
        let round = self
            .round()
            .filter(|round| self.under_review() == UnderReview::Change && !round.void && is_judged(round))?;
        round.judgements.iter().all(|judgement| judgement.verdict != Verdict::Blocked).then_some(round)
    }

    pub(super) fn check_finish(&self) -> Result<(), Refusal> {
        let grave: Vec<_> = self.blocking().filter(|it| it.severity() < MINOR).map(|it| it.id).collect();
        match () {
            _ if self.whole_review().is_none() => Err(Refusal::NoWholeReview),
            _ if self.worker().is_none() => Err(Refusal::NoWorker),
            _ if !grave.is_empty() => Err(Refusal::TooGrave(grave)),
            _ if self.blocking().next().is_none() => Err(Refusal::NothingToFinish),
            _ => Ok(()),
        }
    }

    pub(super) fn finish(&mut self) -> Result<(), Refusal> {
        if !self.is_between_reviews() {
            return Err(Refusal::NoWholeReview);
        }
        self.check_finish()?;
        if let Some(Step::Fixing { is_finish, .. }) = self.progress.step_mut() {
            *is_finish = true;
            return self.resume();
        }
        self.reopen()?;
        self.act_on_decision(true);
        Ok(())
    }

    pub(super) fn accept(&mut self, reason: &Masked, changed: Vec<String>) -> Result<(), Refusal> {
        if !self.can_accept() {
            return Err(Refusal::NoWholeReview);
        } else if !changed.is_empty() {
            return Err(Refusal::FilesChanged(changed));
        } else if let Some(request) = self.unconfirmed_request().cloned() {
            return self.accept_unconfirmed(&request);
        }
        for id in self
            .ledger
            .ids(|finding| finding.is_live() && !finding.is_aside && finding.severity() != Severity::StyleOnly)
        {
            self.ledger.record(id, self.cycle(), Change::Waived { reason: reason.to_owned(), by: None });
        }
        (self.accepted_at, self.progress) = (Some(self.now), Progress::running(Step::Checking));
        self.requests.clear();
        self.pass();
        Ok(())
    }
}
