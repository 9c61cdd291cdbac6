//! What one loop adds to its branch's continuing review. It follows from the loop's state alone.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Candidate, History, findings};
use crate::model::Time;
use crate::model::coverage::{self, Unshown};
use crate::model::id::{FindingId, WaiverId};
use crate::model::review::{Severity, Subject};
use crate::model::source::Source;
use crate::model::text::list;
use crate::model::work::{Origin, Work};
use crate::rules::machine::Loop;
use crate::rules::machine::history::Round;
use crate::rules::machine::ledger::{Change, Finding, FindingStatus};

/// One loop's passes and findings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub started_at: Time,
    pub branch: Option<String>,
    /// The commit that was checked out.
    pub head: Option<String>,
    pub root: PathBuf,
    /// It reviewed a checkout of its own, and not the worktree.
    pub is_checkout: bool,
    pub is_running: bool,
    /// The ref that its pull request, or the user, named as the branch's destination.
    pub destination: Option<String>,
    /// Why it ended clean and gave no pass, if it did.
    pub no_pass: Option<NoPass>,
    /// Oldest first.
    pub works: Vec<Work>,
    /// Latest first.
    pub passes: Vec<Pass>,
    pub findings: Vec<FindingCopy>,
    /// Each check that has passed, with the tree that it ran on.
    pub passed_checks: Vec<(String, String)>,
    /// It was stored before loops were shown each other's findings.
    pub is_isolated: bool,
}

/// Why a loop that ended clean says nothing about its branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoPass {
    Untied,
    /// The agent that started it chose fewer or narrower reviews than the settings ask for.
    Loosened,
}

/// The approval of one change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub loop_id: String,
    pub base: String,
    /// The tree of `base`, or else `base` again.
    pub base_tree: String,
    /// The tree that passed, less the files that were withheld.
    pub tree: String,
    /// Globs of the files that may change after it.
    pub excluded: Vec<String>,
    /// The untracked files that were withheld.
    pub withheld: Vec<String>,
    /// Who gave it, as [`Loop::reviewer_name`] names them.
    pub reviewers: Vec<String>,
    /// The sentences on the files that were not shown.
    pub unshown: Vec<String>,
}

/// A finding as one loop has it. Each later loop on the same work has a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingCopy {
    pub origin: Origin,
    pub id: FindingId,
    /// The id of its thread's first comment, if it comes from a pull request.
    pub comment: Option<u64>,
    pub severity: Severity,
    pub blocks: bool,
    /// The index in `works` of the work on which it was last raised.
    pub raised_on: usize,
    pub fate: Fate,
}

/// What became of a finding in one loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Open,
    /// With the earlier waiver that covered it, if one did.
    Waived(Option<WaiverId>),
    /// A review of the work at this index of `works` left it out, after an edit.
    Fixed(usize),
    /// A review left it out after a dispute or a new report.
    Dropped,
}

impl Entry {
    pub fn of(state: &Loop) -> Self {
        let (setup, last) = (state.setup(), state.work());
        let mut entry = Self {
            id: state.id().to_owned(),
            started_at: state.started_at(),
            branch: last.as_ref().map_or(setup.branch.clone(), |work| work.branch.clone()),
            head: last.as_ref().map_or(setup.head.clone(), |work| work.head.clone()),
            root: setup.root.clone(),
            is_checkout: setup.checkout.is_some(),
            is_running: state.is_running(),
            destination: setup.destination_ref.clone(),
            no_pass: None,
            works: Vec::new(),
            passes: Vec::new(),
            findings: Vec::new(),
            passed_checks: state.rounds().flat_map(passed_checks).collect(),
            is_isolated: state.rounds().all(|round| round.work.is_none()) && setup.work.is_none(),
        };
        if state.has_passed() && state.protocol().judges_branch() && state.round().is_some() {
            let is_loosened = state.round().is_some_and(|round| state.is_loosened(round));
            entry.no_pass = if !state.policy().fingerprint {
                Some(NoPass::Untied)
            } else {
                is_loosened.then_some(NoPass::Loosened)
            };
        }
        if state.counts_for_branch() {
            entry.passes = state.rounds().rev().filter_map(|round| pass(state, round)).collect();
            for finding in state.ledger().iter().filter(|finding| !finding.is_aside) {
                let copy = entry.copy(state, finding);
                entry.findings.extend(copy);
            }
            if let Some(last) = last {
                entry.works.push(last);
            }
        }
        entry
    }

    fn index_of(&mut self, work: Work) -> usize {
        self.works.iter().position(|known| *known == work).unwrap_or_else(|| {
            self.works.push(work);
            self.works.len() - 1
        })
    }

    fn copy(&mut self, state: &Loop, finding: &Finding) -> Option<FindingCopy> {
        let raised_on = self.index_of(state.work_of(finding)?);
        let closed_in = finding
            .history
            .iter()
            .rfind(|step| step.change == Change::Closed)
            .and_then(|step| state.cycles().iter().find(|cycle| cycle.number == step.cycle)?.rounds.last());
        let was_waived = finding.history.iter().any(|step| matches!(step.change, Change::Waived { .. }));
        let needed_edit = finding.subject == Subject::Work && !finding.is_disputed() && !was_waived;
        let fate = match (finding.status(), closed_in) {
            (FindingStatus::Waived, _) => Fate::Waived(finding.inherited_waiver()),
            (FindingStatus::Closed, Some(round)) if state.is_loosened(round) => Fate::Open,
            (FindingStatus::Closed, Some(Round { work: Some(work), .. })) if needed_edit => {
                // A later pass of this loop was shown the finding too, so it vouches for whatever has been undone since.
                let passed = state.rounds().rfind(|round| round.passed && !state.is_loosened(round));
                let later = passed.and_then(|round| round.work.as_ref()).filter(|it| it.at > work.at);
                let fix = later.filter(|it| it.tree != self.works[raised_on].tree).unwrap_or(work);
                Fate::Fixed(self.index_of(fix.clone()))
            }
            (FindingStatus::Closed, _) => Fate::Dropped,
            _ => Fate::Open,
        };
        let (severity, terms) = (finding.severity(), state.setup().usual_policy.as_ref().unwrap_or(state.policy()));
        let (origin, blocks) = (state.origin_of(finding), finding.would_block(severity, terms));
        let comment = if let Source::Thread(thread) = &finding.source { Some(thread.comment) } else { None };
        Some(FindingCopy { origin, id: finding.id, comment, severity, blocks, raised_on, fate })
    }

    /// Whether the loop reviewed the candidate's work, at some stage of it.
    pub fn is_about(&self, candidate: &Candidate, history: &mut impl History) -> Result<bool> {
        match self.works.last() {
            _ if history.lineage(candidate).was_called(self.branch.as_ref(), self.started_at) => Ok(true),
            Some(work) => findings::applies(candidate, &self.id, work, history),
            None => Ok(false),
        }
    }
}

fn passed_checks(round: &Round) -> Vec<(String, String)> {
    let Some(work) = &round.work else { return Vec::new() };
    let passed = round.checks.iter().filter(|run| run.failure.is_none());
    passed.map(|run| (run.command.clone(), work.tree.clone())).collect()
}

fn pass(state: &Loop, round: &Round) -> Option<Pass> {
    let is_accepted = state.is_accepted() && state.round() == Some(round);
    let covered = round.covered.as_ref().filter(|_| is_accepted || (round.passed && !state.is_loosened(round)))?;
    let judges = round.judgements.iter().filter_map(|judgement| state.seat(judgement.reviewer));
    let is_taken = |file: &Unshown| is_accepted && file.tracked && file.reason.is_withheld();
    let (taken, others): (Vec<_>, Vec<_>) = round.coverage.unshown.iter().cloned().partition(is_taken);
    let mut unshown = coverage::sentences(&others);
    if !taken.is_empty() {
        unshown.push(format!("Withheld from reviewers, and accepted by the user: {}.", list(&taken)));
    }
    Some(Pass {
        loop_id: state.id().to_owned(),
        base: covered.base.clone(),
        base_tree: covered.base_tree.clone(),
        tree: if is_accepted { covered.accepted.clone() } else { covered.shown.clone() },
        excluded: state.setup().excluded(),
        withheld: round.coverage.withheld().filter(|file| !file.tracked).map(|file| file.path.clone()).collect(),
        reviewers: match round.coverage.has_nothing_to_show() {
            true => state.reviewers().map(|seat| state.reviewer_name(seat)).collect(),
            false => judges.map(|seat| state.reviewer_name(seat)).collect(),
        },
        unshown,
    })
}
