//! When a loop wants a snapshot of the worktree, and what it concludes from one.

use super::history::{Cycle, Round};
use super::outcome::{Outcome, Reason};
use super::state::{Loop, Phase};
use crate::model::Time;
use crate::model::change::{Comparison, Snapshot};
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::review::Verdict;

const IDLE_FIX_LIMIT: u32 = 2;

/// What a loop decided about one tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeVerdict {
    pub at: Time,
    pub snapshot: Snapshot,
    pub passed: bool,
}

impl Loop {
    /// While paused no review begins, because the user who pauses may be about to edit.
    pub fn wants_snapshot(&self) -> bool {
        self.is_running() && (self.phase == Phase::Checking || (self.phase == Phase::Snapshotting && !self.paused))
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
        self.outcome == Some(Outcome::Clean) || self.phase == Phase::Closing
    }

    /// Gives the rounds of state version 1 the snapshots that stand for their fingerprints.
    pub fn adopt_snapshots<E>(&mut self, mut find: impl FnMut(&str) -> Result<Option<Snapshot>, E>) -> Result<(), E> {
        for round in self.cycles.iter_mut().flat_map(|cycle| &mut cycle.rounds).filter(|it| it.snapshot.is_none()) {
            round.snapshot = round.fingerprint.as_deref().map(&mut find).transpose()?.flatten();
        }
        Ok(())
    }

    /// Its verdicts on code, oldest first. A panel that finds nothing passes nothing, since it gives no verdict.
    pub fn tree_verdicts(&self) -> Vec<TreeVerdict> {
        let of_round = |cycle: &Cycle, round: &Round| {
            let passed = self.passed_snapshot().is_some() && self.round() == Some(round);
            let refused = round.judgements.iter().any(|it| it.verdict != Verdict::Pass);
            let reviews = self.exchanges.iter().filter(|it| it.cycle == cycle.number && it.seat != SeatId::WORKER);
            let at = reviews.filter_map(|exchange| exchange.ended_at).max().unwrap_or(cycle.started_at);
            let at = self.accepted_at.filter(|_| passed).unwrap_or(at);
            (passed || refused).then_some(TreeVerdict { at, snapshot: round.snapshot.clone()?, passed })
        };
        let found_fault = self.ledger.iter().any(|finding| finding.first.round == 1);
        let of_panel = self.setup.panel_tree.clone().filter(|_| found_fault).map(|tree| TreeVerdict {
            at: self.cycles.first().map_or(self.now, |cycle| cycle.started_at),
            snapshot: Snapshot { tree, ..self.setup.snapshot.clone().unwrap_or_default() },
            passed: false,
        });
        let cycles = self.cycles.iter().filter(|_| self.reviews_code());
        let of_rounds = cycles.flat_map(|cycle| cycle.rounds.iter().filter_map(|round| of_round(cycle, round)));
        of_panel.into_iter().chain(of_rounds).collect()
    }

    pub(super) fn handle_snapshot(&mut self, comparison: Comparison) {
        let Comparison { snapshot, base, is_empty, changed, vanished, coverage, rules, waivers } = comparison;
        if self.phase == Phase::Checking {
            return match self.cycles.is_empty() {
                true => self.conclude_panel(changed, vanished),
                false => self.conclude_round(changed, vanished),
            };
        }
        if let Some(base) = base.filter(|base| self.setup.base_commit.as_ref() != Some(base)) {
            self.log(EventKind::Ready, format!("the base is now {base}"));
            self.setup.base_commit = Some(base);
        }
        if is_empty {
            return self.escalate(Reason::EmptyChange);
        }
        if self.cycles.last().is_some_and(|cycle| cycle.rounds.is_empty()) {
            let idle = self.policy.fingerprint && self.snapshot().is_some() && changed.is_empty();
            let counts = idle && self.protocol.demands_proof();
            self.idle_fixes = if counts { self.idle_fixes + u32::from(self.claims_changed_files()) } else { 0 };
            if self.idle_fixes >= IDLE_FIX_LIMIT {
                self.idle_fixes = 0;
                self.cycles.pop();
                return self.refer(Reason::NoProgress);
            }
        }
        self.ledger.keep_waivers(self.cycle(), &waivers);
        (self.setup.rules, self.waivers) = (rules, waivers);
        self.open_round(snapshot, coverage);
    }

    /// Concludes a review that is not tied to the files, and so needs no second snapshot.
    pub(super) fn skip_needless_check(&mut self) {
        let is_tied = if self.cycles.is_empty() { self.setup.snapshot.is_some() } else { self.policy.fingerprint };
        if self.wants_snapshot() && self.phase == Phase::Checking && !is_tied {
            self.handle_snapshot(Comparison::default());
        }
    }
}
