//! What a review is about: a base commit and a tree, as git names them.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::text::list;
use super::waiver::Waiver;

/// The commit that a change is compared with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    /// In a repository without commits, this is the empty tree.
    pub commit: String,
    /// The branch or other name by which it was found.
    pub name: String,
}

/// `1a2b3c4d5e6f (origin/main)`.
impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.commit.starts_with(&self.name) {
            true => f.write_str(short(&self.commit)),
            false => write!(f, "{} ({})", short(&self.commit), self.name),
        }
    }
}

/// The worktree's files at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The tree that `git add -A` would give, less `secrets`.
    pub tree: String,
    /// The commit that was checked out.
    pub head: Option<String>,
    /// The tree is that commit's own.
    pub committed: bool,
    /// The untracked files that hold secrets. They are left out of the tree.
    pub secrets: Vec<String>,
}

/// A new snapshot, and how it differs from the base and from the loop's last one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Comparison {
    pub snapshot: Snapshot,
    /// The base from now on. A plan has none.
    pub base: Option<Base>,
    /// Nothing differs from the base.
    pub is_empty: bool,
    /// The paths that differ from the last snapshot.
    pub changed: Vec<String>,
    /// Those of them whose work has been undone.
    pub vanished: Vec<String>,
    /// What the reviewers are given.
    pub coverage: Coverage,
    /// The rules for the paths that differ from the base.
    pub rules: RuleFiles,
    /// The waivers of other loops that hold for the snapshot.
    pub waivers: Vec<Waiver>,
}

/// The files with the project's rules for a change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleFiles {
    /// The commit from which they are read.
    pub commit: String,
    pub quoted: Vec<String>,
    /// Those that do not fit a request, which only names them.
    pub named: Vec<String>,
}

/// A temporary folder with the files of a commit, in which that is reviewed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// As in "a review of …".
    pub name: String,
    pub commit: String,
    pub folder: PathBuf,
}

/// How the worktree stands now to the files that a loop passed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Freshness {
    /// `None` while the pass holds. The list is empty if the paths are not known.
    pub changed_since_pass: Option<Vec<String>>,
    /// The commit that is checked out, if it has just the files that passed.
    pub commit: Option<String>,
}

impl Freshness {
    /// The sentence that says that the pass is stale, if it is.
    pub fn warning(&self) -> Option<String> {
        let paths = self.changed_since_pass.as_ref()?;
        let named = if paths.is_empty() { String::new() } else { format!(": {}", list(paths)) };
        Some(format!("Stale: files have changed since this pass{named}."))
    }
}

/// An object id as people read it.
pub fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}
