//! A standing in the words of `loop check`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, NoPass};
use super::{Candidate, History, Standing};
use crate::model::change::Base;
use crate::model::id::FindingId;

/// What `loop check` found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    Clean,
    /// The work adds nothing to its destination, or the push adds no commit to the remote.
    NothingNew,
    /// A finding that blocks is open.
    Rejected,
    /// The worktree is clean, and the commit lacks some of its work.
    Uncommitted,
    /// These very files were passed, but only against a later base or without some that were withheld.
    Partial,
    Stale,
    Untied,
    Unreviewed,
    /// An earlier commit of the push holds a withheld file, which a later one removes.
    Withheld,
    /// A loop that may have findings on the work cannot be read.
    Unreadable,
}

/// The result for one piece of work, with the loop that it rests on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub id: Option<String>,
    pub result: CheckResult,
    /// The paths with changes that have not passed.
    pub changed: Vec<String>,
    /// `None` for the worktree.
    pub commit: Option<String>,
    pub base: Option<Base>,
    /// The open findings that block.
    pub findings: Vec<FindingId>,
    /// What else the user should know, such as the files that reviewers were not shown.
    pub notes: Vec<String>,
}

impl Check {
    pub fn passes(&self) -> bool {
        matches!(self.result, CheckResult::Clean | CheckResult::NothingNew)
    }

    pub fn bare(result: CheckResult, commit: Option<String>) -> Self {
        Self { id: None, result, changed: Vec::new(), commit, base: None, findings: Vec::new(), notes: Vec::new() }
    }

    pub fn of(
        standing: &Standing<'_>,
        candidate: &Candidate,
        entries: &[Entry],
        history: &mut impl History,
    ) -> Result<Self> {
        let (remainder, findings) = (&standing.remainder, standing.blocking().map(|it| it.copy.id).collect());
        let mut notes: Vec<_> = remainder.passes.iter().flat_map(|pass| pass.unshown.clone()).collect();
        let mut passes = entries.iter().flat_map(|entry| &entry.passes);
        let of_these_files = passes.find(|pass| pass.tree == candidate.tree).map(|pass| &pass.loop_id);
        let applied = remainder.passes.iter().map(|pass| &pass.loop_id).max();
        let (result, id) = if let Some(damaged) = standing.unreadable.first() {
            notes = standing.unreadable.iter().map(|damaged| damaged.error.clone()).collect();
            (CheckResult::Unreadable, Some(&damaged.id))
        } else if let Some(id) = standing.blocking().map(|finding| &finding.entry.id).max() {
            (CheckResult::Rejected, Some(id))
        } else if standing.is_clean() {
            applied.or(of_these_files).map_or((CheckResult::NothingNew, None), |id| (CheckResult::Clean, Some(id)))
        } else {
            let lineage = history.lineage(candidate);
            let mut own = entries.iter().filter(|it| lineage.was_called(it.branch.as_ref(), it.started_at));
            let latest = own.find(|entry| entry.no_pass.is_some() || !entry.passes.is_empty());
            let is_reviewed = |entry: &&Entry| entry.works.last().is_some_and(|work| work.tree == candidate.tree);
            match (latest, latest.and_then(|entry| entry.no_pass)) {
                (Some(entry), Some(NoPass::Untied)) => (CheckResult::Untied, Some(&entry.id)),
                (Some(entry), Some(NoPass::Loosened)) => {
                    let id = &entry.id;
                    notes.push(format!(
                        "Loop {id} gave no pass, because an agent chose flags looser than the settings."
                    ));
                    (CheckResult::Unreviewed, None)
                }
                _ => match latest.filter(is_reviewed).map(|entry| &entry.id).or(of_these_files) {
                    Some(id) => (CheckResult::Partial, Some(id)),
                    None => match applied.or(latest.map(|entry| &entry.id)) {
                        Some(id) => (CheckResult::Stale, Some(id)),
                        None => (CheckResult::Unreviewed, None),
                    },
                },
            }
        };
        notes.dedup();
        let (id, changed, base) = (id.cloned(), remainder.paths.clone(), Some(candidate.base.clone()));
        Ok(Self { id, result, changed, commit: None, base, findings, notes })
    }
}
