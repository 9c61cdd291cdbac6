//! Whether a commit or the worktree is clean.

use anyhow::{Context, Result};

use super::change::{take_snapshot, trees_of};
use super::destination::Destination;
use super::judge::Judge;
use crate::config;
use crate::model::change::Snapshot;
use crate::rules::machine::Loop;
use crate::rules::protocol::UnderReview;
use crate::rules::standing::Candidate;
use crate::rules::standing::check::{Check, CheckResult};
use crate::store::Store;
use crate::sys::git::{Contents, Globs, Repo};

/// Judges work by the `base` that the settings name.
pub struct Checker {
    pub judge: Judge,
    pub setting: Option<String>,
    /// Only this loop's passes count.
    pub only: Option<String>,
}

impl Checker {
    pub fn open(repo: &Repo) -> Result<Self> {
        Ok(Self { judge: Judge::open(repo)?, setting: config::base_setting(&repo.root)?, only: None })
    }

    /// The files as they are, committed or not.
    pub fn worktree_candidate(&mut self) -> Result<(Candidate, Destination)> {
        let (snapshot, branch) = (self.judge.trees.snapshot(Contents::Copied)?, self.judge.repo().branch());
        let destination =
            self.judge.destination(self.setting.as_deref(), branch.as_deref(), snapshot.head.as_deref())?;
        let untracked = self.judge.trees.untracked_paths();
        Ok((Candidate { untracked, ..destination.candidate(branch.as_deref(), &snapshot) }, destination))
    }

    pub fn commit_candidate(&mut self, commit: &str, branch: Option<&str>) -> Result<(Candidate, Destination)> {
        let destination = self.judge.destination(self.setting.as_deref(), branch, Some(commit))?;
        Ok((destination.candidate(branch, &committed(commit, self.judge.repo().tree(commit)?)), destination))
    }

    pub fn worktree(&mut self) -> Result<Check> {
        let (candidate, destination) = self.worktree_candidate()?;
        self.check(&candidate, &destination)
    }

    /// Judges a commit, whatever the worktree holds.
    pub fn commit(&mut self, commit: &str, branch: Option<&str>) -> Result<Check> {
        let (candidate, destination) = self.commit_candidate(commit, branch)?;
        let check = self.check(&candidate, &destination)?;
        self.explain_commit(check, &candidate)
    }

    pub fn check(&mut self, candidate: &Candidate, destination: &Destination) -> Result<Check> {
        let book = self.judge.book.clone();
        let standing = self.judge.standing(&book, candidate, self.only.as_deref())?;
        let mut check = Check::of(&standing, candidate, &book.entries, &mut self.judge)?;
        // With no destination, that nothing differs from the last commit says nothing of the commits.
        if destination.is_unknown && check.result == CheckResult::NothingNew {
            check.result = CheckResult::Unreviewed;
        }
        Ok(check)
    }

    /// Names the commit, and says so if it is checked out and only lacks work that has passed in the worktree.
    pub fn explain_commit(&mut self, mut check: Check, candidate: &Candidate) -> Result<Check> {
        let has_passes = self.judge.book.entries.iter().any(|entry| !entry.passes.is_empty());
        if !check.passes() && has_passes && self.judge.repo().head() == candidate.head {
            let (files, destination) = self.worktree_candidate()?;
            let of_files = self.check(&files, &destination)?;
            let changed = self.judge.trees.changed(&files.tree, &candidate.tree, &Globs::default())?;
            if of_files.result == CheckResult::Clean && !changed.is_empty() {
                check = Check { result: CheckResult::Uncommitted, changed, ..of_files };
            }
        }
        Ok(Check { commit: candidate.head.clone(), ..check })
    }

    /// The work that the loop is about, as it is now: its worktree while that has its branch, or else that branch.
    pub fn candidate_of(&mut self, state: &Loop) -> Result<(Candidate, Destination)> {
        let (repo, setup) = (self.judge.repo().clone(), state.setup());
        let branch = state.work().map_or(setup.branch.clone(), |work| work.branch);
        let tip = branch.as_ref().and_then(|name| repo.commit(&format!("refs/heads/{name}")).ok());
        if let Some(checkout) = &setup.checkout {
            let destination =
                setup.destination.clone().or(setup.base_commit.clone()).context("the loop has no base")?;
            let (destination, files) =
                (Destination::at(destination), committed(&checkout.commit, repo.tree(&checkout.commit)?));
            return Ok((destination.candidate(branch.as_deref(), &files), destination));
        }
        // Work that was not committed moves to a new branch with the worktree.
        let is_committed = state.snapshot().is_some_and(|snapshot| snapshot.committed);
        let has_moved = !is_committed && tip.is_some() && tip == state.snapshot().and_then(|it| it.head.clone());
        match tip.filter(|_| branch != repo.branch() && !has_moved) {
            Some(tip) => self.commit_candidate(&tip, branch.as_deref()),
            None => self.worktree_candidate(),
        }
    }
}

pub fn committed(commit: &str, tree: String) -> Snapshot {
    Snapshot { tree, head: Some(commit.to_owned()), committed: true, secrets: Vec::new() }
}

/// For a loop that reviews one document, which is no part of any branch's standing.
pub fn document(store: &Store, state: &Loop, repo: &Repo) -> Result<Check> {
    let mut check = Check { id: Some(state.id().to_owned()), ..Check::bare(CheckResult::Unreviewed, None) };
    if let Some(passed) = state.passed_snapshot() {
        let mut trees = trees_of(store, repo)?;
        let now = take_snapshot(&mut trees, state, Contents::Hashed)?;
        check.changed = trees.changed(&passed.tree, &now.tree, &Globs::default())?;
        check.result = if check.changed.is_empty() { CheckResult::Clean } else { CheckResult::Stale };
    } else if state.has_passed() {
        check.result = CheckResult::Untied;
    } else if state.blocking().next().is_some() {
        (check.result, check.findings) = (CheckResult::Rejected, state.blocking().map(|finding| finding.id).collect());
    }
    Ok(check)
}

/// How the work that a loop is about stands now. `None` if that cannot be told, as once its worktree is gone.
pub fn of_loop(store: &Store, state: &Loop) -> Option<Check> {
    let repo = store.workplace(state)?;
    if let UnderReview::Plan(_) = state.under_review() {
        return document(store, state, &repo).ok();
    }
    let mut checker = Checker::open(&repo).ok().filter(|_| state.counts_for_branch())?;
    let (candidate, destination) = checker.candidate_of(state).ok()?;
    let is_commit = candidate.branch != repo.branch() || state.setup().checkout.is_some();
    let check = checker.check(&candidate, &destination).ok()?;
    Some(Check { commit: candidate.head.filter(|_| is_commit), ..check })
}
