//! The project's checks, such as its tests. They run before reviewers are asked, and each that fails is a finding.

use serde::{Deserialize, Serialize};

use super::history::Round;
use super::ledger::{Change, FindingStatus, SignedRemark, Subject};
use super::progress::Phase;
use super::state::Loop;
use crate::model::event::EventKind;
use crate::model::review::{Remark, Severity};
use crate::model::source::{Author, Source};
use crate::model::text::list;
use crate::model::work::Scope;
use crate::redact::Masked;

/// One run of a check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub command: String,
    /// How it failed, with the end of its output. `None` if it passed.
    pub failure: Option<Masked>,
}

impl Loop {
    /// Whether the checks should be running now.
    pub fn wants_checks(&self) -> bool {
        self.is_running() && self.phase() == Phase::Testing
    }

    /// The commands that have no result for the latest round's files.
    pub fn checks_to_run(&self) -> Vec<String> {
        let runs = self.round().map_or(&[][..], |round| &round.checks);
        self.setup.checks.iter().filter(|command| runs.iter().all(|run| run.command != **command)).cloned().collect()
    }

    /// The commands that have passed on the latest round's files.
    pub fn passed_checks(&self) -> Vec<&str> {
        // Checks run on the worktree, of which a review of staged files or of some paths may be about only a part.
        let is_whole = |round: &&Round| {
            self.setup.scope == Scope::All
                || round.snapshot.as_ref().map(|it| &it.tree) == round.work.as_ref().map(|it| &it.tree)
        };
        let runs = self.round().filter(is_whole).map_or(&[][..], |round| &round.checks);
        runs.iter().filter(|run| run.failure.is_none()).map(|run| run.command.as_str()).collect()
    }

    /// Whether a failed check has kept the latest round's files from the reviewers.
    pub fn is_held_by_check(&self) -> bool {
        let is_unjudged =
            |round: &Round| round.judgements.is_empty() && round.checks.iter().any(|it| it.failure.is_some());
        self.round().is_some_and(is_unjudged) && self.blocking().any(|it| matches!(it.source, Source::Check(_)))
    }

    /// `changed` has the paths that differ from the round's snapshot now that the checks have run.
    pub(super) fn handle_checks(&mut self, runs: Vec<CheckRun>, changed: Vec<String>) {
        let has_passed = runs.iter().all(|run| run.failure.is_none());
        for run in &runs {
            let result = if run.failure.is_some() { "failed" } else { "passed" };
            self.log(EventKind::Verdict, format!("the check `{}` {result}", Masked::from(run.command.as_str())));
        }
        let Some(round) = self.round_mut() else { return };
        round.changed.clone_from(&changed);
        if has_passed && !changed.is_empty() {
            self.log(EventKind::Warning, format!("changed while the checks ran: {}", list(&changed)));
            return self.void_round(changed);
        }
        // A failure is relayed even if files have changed, but a success then says nothing of the round's files.
        round.checks.extend(runs.into_iter().filter(|run| run.failure.is_some() || changed.is_empty()));
        self.conclude_checks();
    }

    /// Enters the results in the ledger. The reviewers are asked only if no check blocks.
    pub(super) fn conclude_checks(&mut self) {
        for run in self.round().map(|round| round.checks.clone()).unwrap_or_default() {
            self.enter_run(run);
        }
        // The user has corrected or dropped the command.
        let is_gone =
            |source: &Source| matches!(source, Source::Check(command) if !self.setup.checks.contains(command));
        for id in self.ledger.ids(|finding| finding.is_live() && !self.setup.skips_checks && is_gone(&finding.source)) {
            self.ledger.record(id, self.cycle(), Change::Closed);
        }
        let is_red = |source: &Source| matches!(source, Source::Check(command) if self.setup.checks.contains(command));
        if self.blocking().any(|finding| is_red(&finding.source)) {
            self.act_on_findings();
        } else {
            self.begin_review();
        }
    }

    fn enter_run(&mut self, CheckRun { command, failure }: CheckRun) {
        let (cycle, round) = (self.cycle(), self.round().map_or(1, |round| round.number));
        let (heading, source) =
            (format!("The check `{}` failed.", Masked::from(command.as_str())), Source::Check(command));
        let known = self.ledger.ids(|it| it.source == source && it.status() != FindingStatus::Closed);
        let Some(failure) = failure else {
            for id in self.ledger.ids(|finding| finding.source == source && finding.is_live()) {
                self.ledger.record(id, cycle, Change::Closed);
            }
            return;
        };
        let severity = Severity::P1.min(self.policy.block_on);
        let remark = Remark { severity, location: None, text: format!("{heading}\n{failure}") };
        let signed = SignedRemark { round, reviewer: Author::Check, remark };
        for &id in &known {
            self.ledger.record(id, cycle, Change::RaisedAgain(signed.clone()));
        }
        if known.is_empty() {
            let finding = self.ledger.add(cycle, Subject::Work, signed, self.last_finding);
            finding.source = source;
            let id = finding.id;
            // Output differs from run to run, so a waiver goes by the command.
            if let Some(waiver) = self.waivers.iter().find(|it| it.remark.text.starts_with(&heading)) {
                self.ledger.record(id, cycle, Change::Waived { reason: waiver.reason.clone(), by: Some(waiver.id) });
            }
        }
    }
}
