//! What a review is about: a base commit and a tree, as git names them.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// The files with the project's rules for a change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleFiles {
    /// The commit from which they are read.
    pub commit: String,
    pub quoted: Vec<String>,
    /// The files that do not fit a request, which only names them.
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

/// An object id as people read it.
pub fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}
