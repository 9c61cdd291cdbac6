//! Findings that a person raises, and the user's ruling in a dispute. No agent can dismiss either.

use super::branch::Inheritance;
use super::ledger::{Change, Finding, FindingStatus, Inherited, SignedRemark, Subject};
use super::progress::Phase;
use super::state::Loop;
use super::steering::Refusal;
use crate::model::change::Snapshot;
use crate::model::id::FindingId;
use crate::model::review::Remark;
use crate::model::source::{Author, Source, Thread};
use crate::model::work::{Origin, Work};
use crate::redact::Masked;

/// A finding of the user's or a teammate's, with the files that it is about.
#[derive(Debug, Clone)]
pub struct Addition {
    pub remark: Remark,
    /// `None` for the user's own.
    pub thread: Option<Thread>,
    pub work: Work,
    pub snapshot: Snapshot,
    /// The highest id that other loops have given a finding on this work.
    pub last_id: u32,
}

impl Loop {
    /// Whether it only records findings that people have added, and has never had an agent.
    pub fn is_list(&self) -> bool {
        self.seats.is_empty()
    }

    /// Whether a finding can be added to it. A loop that is over takes none, since its files may have changed since.
    pub fn takes_findings(&self) -> bool {
        let is_panel = self.protocol.panel().is_some() && self.cycles.is_empty();
        let is_open = !is_panel && !matches!(self.phase(), Phase::Closing | Phase::Done);
        self.counts_for_branch() && (is_open || self.is_list())
    }

    pub(super) fn add(&mut self, addition: Addition) -> Result<(), Refusal> {
        if !self.takes_findings() {
            return Err(Refusal::Over);
        }
        let Addition { remark, thread, work, snapshot, last_id } = addition;
        let (reviewer, source) = match thread {
            Some(thread) => (Author::Team, Source::Thread(thread)),
            None => (Author::User, Source::User),
        };
        self.last_finding = self.last_finding.max(last_id);
        let (cycle, own_id) = (self.cycle(), self.id.clone());
        let finding =
            self.ledger.add(cycle, Subject::Work, SignedRemark { round: 0, reviewer, remark }, self.last_finding);
        let (id, author) = (finding.id, source.describe().unwrap_or_default());
        // It is about the files as they are now, which no round of this loop need have seen.
        finding.inherited = Some(Inherited { origin: Origin(own_id, id), cycle, author, work, snapshot });
        finding.source = source;
        self.keep_open_in_this_round(id);
        self.revise_unsent();
        Ok(())
    }

    /// The loop with these open findings of its branch, for showing. Saved, they would outlast the return of their fix.
    pub fn with_open(mut self, findings: Vec<Finding>) -> Self {
        self.take_up(findings);
        self
    }

    pub(super) fn take_up(&mut self, findings: Vec<Finding>) {
        for finding in findings {
            match self.copy_of(&self.origin_of(&finding)).map(|own| (own.id, own.status())) {
                Some((id, FindingStatus::Closed)) => self.ledger.record(id, self.cycle(), Change::Reopened),
                Some(_) => {}
                None => _ = self.ledger.take_over(finding, self.cycle(), self.last_finding),
            }
        }
    }

    pub fn copy_of(&self, origin: &Origin) -> Option<&Finding> {
        self.ledger.iter().find(|own| self.origin_of(own) == *origin)
    }

    /// Sides with the findings against the worker's dispute, and goes on. With no id, that is every disputed one.
    pub(super) fn uphold(&mut self, mut ids: Vec<FindingId>, reason: Option<Masked>) -> Result<(), Refusal> {
        let disputed = self.disputed();
        if let Some(&id) = ids.iter().find(|id| !disputed.contains(id)) {
            return Err(Refusal::NotDisputed(id));
        } else if ids.is_empty() {
            ids = disputed;
        }
        if ids.is_empty() {
            return Err(Refusal::NoDispute);
        }
        for id in ids {
            self.ledger.record(id, self.cycle(), Change::Upheld { reason: reason.clone() });
            self.keep_open_in_this_round(id);
        }
        self.revise_unsent();
        if self.phase() == Phase::Deciding {
            // The ruling calls for a fix, and the fix for a review.
            self.policy.max_cycles = self.policy.max_cycles.max(self.next_cycle());
            self.resume()?;
        }
        Ok(())
    }

    /// The open findings that the worker has disputed.
    pub fn disputed(&self) -> Vec<FindingId> {
        self.ledger.ids(|finding| finding.is_live() && finding.is_disputed())
    }

    /// Whether a person stands behind the finding, and the worker has yet to get it in this cycle.
    pub(super) fn is_news_to_worker(&self, finding: &Finding) -> bool {
        let was_sent = self.cycles.last().is_some_and(|cycle| cycle.sent.contains(&finding.id));
        finding.has_person_behind() && finding.awaits_worker() && !was_sent
    }

    /// Whether the worker's first request is to fix a person's finding, which needs no change to be there yet.
    pub(super) fn begins_with_persons_finding(&self, inheritance: &Inheritance) -> bool {
        let is_due = |it: &Finding| {
            it.has_person_behind() && it.awaits_worker() && !inheritance.aside.contains(&self.origin_of(it))
        };
        self.worker().is_some() && self.round().is_none() && inheritance.findings.iter().any(is_due)
    }

    /// A review that is under way is no review of the finding's fix.
    fn keep_open_in_this_round(&mut self, id: FindingId) {
        if let Some(round) = self.round_mut() {
            round.unchanged.push(id);
        }
    }
}
