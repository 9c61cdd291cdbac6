//! When a loop wants a snapshot of the worktree, and what it concludes from one.

use super::branch::Inheritance;
use super::checks::CheckRun;
use super::history::Round;
use super::outcome::{Outcome, Reason};
use super::progress::Phase;
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::change::{Base, RuleFiles, Snapshot};
use crate::model::coverage::Coverage;
use crate::model::event::EventKind;
use crate::model::location::Places;
use crate::model::waiver::Waiver;
use crate::model::work::{Covered, Work};

const IDLE_FIX_LIMIT: u32 = 2;

/// A new snapshot, how it differs from the loop's last one, and all that a review of it needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Comparison {
    pub snapshot: Snapshot,
    /// The paths that differ from the last snapshot.
    pub changed: Vec<String>,
    /// The changed paths whose work has been undone.
    pub vanished: Vec<String>,
    /// The base from now on. A plan has none.
    pub base: Option<Base>,
    /// Nothing that can be shown differs from the base.
    pub is_empty: bool,
    pub work: Option<Work>,
    pub covered: Option<Covered>,
    pub coverage: Coverage,
    pub inheritance: Inheritance,
    /// The rules for the paths that differ from the base.
    pub rules: RuleFiles,
    /// The checks that have passed on these files before.
    pub passed_checks: Vec<String>,
    /// The waivers that hold for the snapshot.
    pub waivers: Vec<Waiver>,
    /// The places of a panel's findings.
    pub places: Places,
}

impl Loop {
    /// While paused no review begins, because the user who pauses may be about to edit.
    pub fn wants_snapshot(&self) -> bool {
        self.is_running()
            && (self.phase() == Phase::Checking || (self.phase() == Phase::Snapshotting && !self.paused()))
    }

    /// The snapshot that the latest review is about.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.round().map_or(self.setup.snapshot.as_ref(), |round| round.snapshot.as_ref())
    }

    /// What the worker last wrote under `## Base`.
    pub fn base_named_by_worker(&self) -> Option<&str> {
        self.report_for(u32::MAX)?.base.as_deref()
    }

    /// The snapshot that the loop passed, if it ended clean after a review.
    pub fn passed_snapshot(&self) -> Option<&Snapshot> {
        self.round()?.snapshot.as_ref().filter(|_| self.has_passed() && self.policy.fingerprint)
    }

    /// The closing prompt may have the worker push, so the pass counts from before that is delivered.
    pub fn has_passed(&self) -> bool {
        self.outcome() == Some(Outcome::Clean) || self.phase() == Phase::Closing
    }

    /// Gives the rounds of state version 1 the snapshots that stand for their fingerprints.
    pub fn adopt_snapshots<E>(&mut self, mut find: impl FnMut(&str) -> Result<Option<Snapshot>, E>) -> Result<(), E> {
        for round in self.cycles.iter_mut().flat_map(|cycle| &mut cycle.rounds).filter(|it| it.snapshot.is_none()) {
            round.snapshot = round.fingerprint.as_deref().map(&mut find).transpose()?.flatten();
        }
        Ok(())
    }

    pub(super) fn handle_snapshot(&mut self, comparison: Comparison) {
        let Comparison {
            snapshot,
            base,
            is_empty,
            changed,
            vanished,
            work,
            covered,
            coverage,
            inheritance,
            rules,
            passed_checks,
            waivers,
            places,
        } = comparison;
        if self.phase() == Phase::Checking {
            return match self.cycles.is_empty() {
                true => self.conclude_panel(changed, vanished, &places),
                false => self.conclude_round(changed, vanished),
            };
        }
        let has_same_base = base == self.setup.base_commit;
        if let Some(base) = base.filter(|base| self.setup.base_commit.as_ref() != Some(base)) {
            self.log(EventKind::Ready, format!("the base is now {base}"));
            self.setup.base_commit = Some(base);
        }
        if is_empty && self.is_unattended() {
            return self.step_back(StepBack::Unneeded);
        } else if is_empty && !self.begins_with_persons_finding(&inheritance) {
            return self.escalate(Reason::EmptyChange);
        }
        if self.cycles.last().is_some_and(|cycle| cycle.rounds.is_empty()) {
            let idle = self.policy.fingerprint && self.snapshot().is_some() && changed.is_empty();
            // The worker has answered a note and changed nothing, so the review need not be paid for again.
            if idle && has_same_base && self.has_standing_pass() && inheritance.findings.is_empty() {
                self.cycles.pop();
                return self.pass_unless_noted();
            }
            let counts = idle && self.under_review().demands_proof();
            self.idle_fixes = if counts { self.idle_fixes + u32::from(self.claims_changed_files()) } else { 0 };
            if self.idle_fixes >= IDLE_FIX_LIMIT {
                self.idle_fixes = 0;
                self.cycles.pop();
                return self.refer(Reason::NoProgress);
            }
        }
        self.ledger.keep_waivers(self.cycle(), &waivers);
        (self.setup.rules, self.waivers) = (rules, waivers);
        if let Some(work) = work.as_ref().filter(|_| self.setup.checkout.is_none()) {
            self.setup.branch.clone_from(&work.branch);
        }
        let (number, unchanged) = (self.next_round(), self.inherit(inheritance));
        let checks = passed_checks.into_iter().map(|command| CheckRun { command, failure: None });
        self.open_round(Round {
            number,
            snapshot: Some(snapshot),
            work,
            covered,
            coverage,
            unchanged,
            checks: checks.collect(),
            ..Round::default()
        });
    }

    /// Concludes a review that is not tied to the files, and so needs no second snapshot.
    pub(super) fn skip_needless_check(&mut self) {
        let is_tied = if self.cycles.is_empty() { self.setup.snapshot.is_some() } else { self.policy.fingerprint };
        if self.wants_snapshot() && self.phase() == Phase::Checking && !is_tied {
            self.handle_snapshot(Comparison::default());
        }
    }
}
