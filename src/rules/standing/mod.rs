//! What clean means: work is clean when it has no remainder and no open finding that blocks.
//!
//! Every command and screen asks [`Standing::of`]. It decides from the loops' entries, and learns of trees and commits
//! only through [`History`].

pub mod check;
pub mod entry;
pub mod findings;
pub mod outline;
pub mod remainder;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use self::entry::{Entry, Pass};
use self::findings::OpenFinding;
use self::outline::{Outline, Sketch};
use self::remainder::Remainder;
use crate::model::Time;
use crate::model::change::Base;
use crate::model::work::Work;

/// The work that is judged.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub branch: Option<String>,
    /// Another name under which it may have been reviewed, such as `#12`.
    pub alias: Option<String>,
    pub head: Option<String>,
    /// Where it left its destination.
    pub base: Base,
    /// Where it left the trunk. That is earlier than `base` for a stacked branch.
    pub fork: String,
    pub tree: String,
    /// The paths that git does not track. Only a worktree has any.
    pub untracked: BTreeSet<String>,
}

/// Where a branch comes from.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    /// The branch's name, and its names before any rename.
    pub names: BTreeSet<String>,
    /// When the branch was made. An earlier branch of the same name was other work.
    pub created_at: Option<Time>,
    /// Its commits that the trunk lacks.
    pub commits: BTreeSet<String>,
}

impl Lineage {
    /// Whether this branch is the one that had that name at that time.
    pub fn was_called(&self, name: Option<&String>, at: Time) -> bool {
        name.is_some_and(|name| self.names.contains(name)) && self.created_at.is_none_or(|created| created <= at)
    }

    fn contains(&self, work: &Work) -> bool {
        work.head.as_ref().is_some_and(|head| *head != work.base && self.commits.contains(head))
    }
}

/// What git knows. A `loop_id` names the loop that keeps the trees which are asked about.
pub trait History {
    /// The paths that differ between two trees or commits, less those that the globs match.
    fn changed(&mut self, from: &str, to: &str, excluded: &[String]) -> Result<Vec<String>>;

    fn outline(&mut self, from: &str, to: &str) -> Result<Rc<Outline>>;

    /// `None` if the trees are gone.
    fn outline_of(&mut self, loop_id: &str, work: &Work) -> Option<Rc<Outline>>;

    /// The sketch is empty if the trees are gone.
    fn sketch(&mut self, loop_id: &str, from: &str, to: &str) -> Rc<Sketch>;

    /// The tree that the change from `base` to `tree` gives on top of `onto`. `None` if that has a conflict.
    fn replay(&mut self, loop_id: &str, base: &str, tree: &str, onto: &str) -> Option<String>;

    /// Whether the history of `base` has had the passed change.
    fn has_landed(&mut self, pass: &Pass, base: &str) -> bool;

    fn lineage(&mut self, candidate: &Candidate) -> Rc<Lineage>;
}

/// A loop whose state cannot be read.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub id: String,
    pub error: String,
    /// What was known of it before, if anything.
    pub entry: Option<Entry>,
}

/// A branch's remainder and its open findings.
#[derive(Debug)]
pub struct Standing<'a> {
    pub remainder: Remainder<'a>,
    pub findings: Vec<OpenFinding<'a>>,
    /// The loops that may have findings on it, and cannot be read.
    pub unreadable: Vec<&'a Unreadable>,
}

impl<'a> Standing<'a> {
    /// `entries` are latest first. With `only`, just that loop's passes count.
    pub fn of(
        candidate: &Candidate,
        (entries, unreadable): (&'a [Entry], &'a [Unreadable]),
        only: Option<&str>,
        history: &mut impl History,
    ) -> Result<Self> {
        let passes =
            entries.iter().filter(|entry| only.is_none_or(|id| entry.id == id)).flat_map(|entry| &entry.passes);
        let mut concerning = Vec::new();
        for damaged in unreadable {
            let is_concerned = match &damaged.entry {
                Some(entry) => entry.is_about(candidate, history)?,
                None => true,
            };
            if is_concerned {
                concerning.push(damaged);
            }
        }
        Ok(Self {
            remainder: Remainder::of(candidate, &passes.collect::<Vec<_>>(), history)?,
            findings: findings::open(candidate, entries, history)?,
            unreadable: concerning,
        })
    }

    pub fn blocking(&self) -> impl Iterator<Item = &OpenFinding<'a>> {
        self.findings.iter().filter(|finding| finding.copy.blocks)
    }

    pub fn is_clean(&self) -> bool {
        self.remainder.paths.is_empty() && self.blocking().next().is_none() && self.unreadable.is_empty()
    }
}
