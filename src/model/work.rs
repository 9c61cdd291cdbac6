//! The work on a branch, as a review found it and as a pass covers it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;
use super::id::FindingId;

/// A branch's whole change at one moment, whatever part of it was reviewed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub at: Time,
    /// `None` on a detached head.
    pub branch: Option<String>,
    pub head: Option<String>,
    /// Where it left its destination.
    pub base: String,
    pub tree: String,
    /// What was reviewed, if that was not all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed: Option<Narrowed>,
}

/// A review of less than a branch's change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowed {
    pub base: String,
    pub scope: Scope,
    pub tree: String,
}

/// Which of the files a loop is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    All,
    Staged,
    /// Files and folders, from the worktree's root.
    Paths(Vec<String>),
}

/// The change that a pass of one round would cover.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    pub base: String,
    /// The tree of `base`, which stays at hand after git has dropped that commit.
    pub base_tree: String,
    /// The snapshot, less every file that was withheld.
    pub shown: String,
    /// The snapshot, less the untracked files that were withheld.
    pub accepted: String,
}

/// Names a finding in every loop: the loop that first raised it, and its id there.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Origin(pub String, pub FindingId);
