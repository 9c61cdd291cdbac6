//! How the branch of a loop stands now, and its change as it is now. The dashboard shows both.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::branch;
use super::change::NEW_CONTENT;
use super::check::{self, Checker};
use super::destination::Destination;
use crate::model::change::Snapshot;
use crate::model::location::Location;
use crate::rules::diff::Diff;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;
use crate::rules::protocol::UnderReview;
use crate::rules::standing::check::Check;
use crate::rules::standing::entry::Fate;
use crate::rules::standing::{Candidate, History, Standing};
use crate::store::Store;
use crate::store::book::Book;
use crate::sys::git::{Contents, DiffTerms, Globs, Repo, Trees};

/// The open findings are read from this many loops, the latest first.
const MOST_READ: usize = 20;

/// A branch's standing.
#[derive(Debug, Clone, PartialEq)]
pub struct Survey {
    /// Its name now, which a rename has changed.
    pub branch: Option<String>,
    /// The worktree that has the branch, so that work on it can go on there.
    pub worktree: Option<PathBuf>,
    /// Of its files, committed or not.
    pub files: Check,
    /// Of its last commit, which is what a push sends.
    pub commit: Check,
    /// Of what the loop is about, if a pass of that can go stale.
    pub subject: Option<Check>,
    /// The size of the remainder.
    pub unreviewed_lines: usize,
    /// No finding that blocks was last raised on the files as they are, so a review could close them all.
    pub is_worth_a_review: bool,
    /// The gravest first.
    pub open: Vec<Finding>,
    /// What the loop must take up to show the branch's one list.
    pub missing: Vec<Finding>,
}

/// A branch's change as it is now.
pub struct BranchChange {
    pub whole: Diff,
    pub remainder: Diff,
    /// The open findings. A place has no lines if its file has changed since they were counted.
    pub findings: Vec<(Finding, Location)>,
}

/// The branch has been deleted, or the detached commit left.
#[derive(Debug, thiserror::Error)]
#[error("its branch is gone")]
pub struct Gone;

/// Differs once the files or the refs do. It reads no loop, so it costs far less than a survey.
pub fn mark(store: &Store, state: &Loop) -> Result<u64> {
    let (repo, mut hasher) = (repository(store, state)?, DefaultHasher::new());
    let trunks = repo.resolve_all(&repo.remote_trunks(&repo.home_remotes()))?;
    let files = Trees::new(&repo)?.snapshot(Contents::Hashed)?;
    (&repo.root, files.tree, files.head, repo.branch(), repo.branches(), trunks).hash(&mut hasher);
    // A plan may be in a file that git ignores.
    if let UnderReview::Plan(_) = state.under_review() {
        check::of_loop(store, state).map(|check| check.passes()).hash(&mut hasher);
    }
    Ok(hasher.finish())
}

pub fn take(store: &Store, state: &Loop) -> Result<Survey> {
    let mut checker = Checker::open(&repository(store, state)?)?;
    let (candidate, destination, worktree) = work(&mut checker, state)?;
    let files = checker.check(&candidate, &destination)?;
    let commit = match &candidate.head {
        Some(head) if checker.judge.repo().tree(head)? != candidate.tree => {
            let (committed, destination) = checker.commit_candidate(head, candidate.branch.as_deref())?;
            checker.check(&committed, &destination)?
        }
        _ => files.clone(),
    };
    let book = checker.judge.book.clone();
    let standing = checker.judge.standing(&book, &candidate, None)?;
    let mut unreviewed_lines = 0;
    if !standing.remainder.paths.is_empty() {
        let outline = checker.judge.outline(&standing.remainder.from, &candidate.tree)?;
        unreviewed_lines = standing.remainder.paths.iter().map(|path| outline.marks(path).len()).sum();
    }
    let subject = match state.under_review() {
        UnderReview::Plan(_) => check::of_loop(store, state),
        UnderReview::Change => state.counts_for_branch().then(|| files.clone()),
    };
    let is_worth_a_review = standing.blocking().all(|finding| finding.work().tree != candidate.tree);
    let holders = holders(&book, &standing);
    let mut open: Vec<_> = open_findings(&holders, &standing).map(|(_, finding)| finding.clone()).collect();
    open.sort_by_key(|finding| (finding.severity(), finding.id));
    let missing = branch::missing(&mut checker.judge, &candidate, state)?;
    Ok(Survey {
        branch: candidate.branch,
        worktree,
        missing,
        files,
        commit,
        subject,
        unreviewed_lines,
        is_worth_a_review,
        open,
    })
}

pub fn change(store: &Store, state: &Loop) -> Result<BranchChange> {
    let mut checker = Checker::open(&repository(store, state)?)?;
    let (candidate, ..) = work(&mut checker, state)?;
    let (book, judge) = (checker.judge.book.clone(), &mut checker.judge);
    let standing = judge.standing(&book, &candidate, None)?;
    let now = Snapshot { tree: candidate.tree.clone(), head: candidate.head, committed: false, secrets: Vec::new() };
    let terms = DiffTerms { base: &candidate.base.commit, generated: &Globs::default(), room: NEW_CONTENT };
    let whole = judge.trees.diff(&candidate.base.commit, &now, &terms)?;
    let (paths, mut remainder) = (&standing.remainder.paths, Diff::default());
    if !paths.is_empty() {
        remainder = judge.trees.diff(&standing.remainder.from, &now, &terms)?;
        remainder.patches.retain(|patch| paths.contains(&patch.path));
        remainder.unshown.retain(|file| paths.contains(&file.path));
    }
    let (holders, mut findings, mut changed) = (holders(&book, &standing), Vec::new(), BTreeMap::new());
    for (holder, finding) in open_findings(&holders, &standing) {
        let placed = finding.all_remarks().rev().find_map(|said| {
            let location = Location::parse(said.remark.location.as_deref()?, holder.setup().files())?;
            Some((location, holder.snapshot_for(finding, said)?))
        });
        let Some((mut location, then)) = placed else { continue };
        let changed = changed
            .entry(&then.tree)
            .or_insert_with(|| judge.open_loop(holder.id()).and_then(|()| judge.changed(&then.tree, &now.tree, &[])));
        if !changed.as_ref().is_ok_and(|paths| !paths.iter().any(|path| path.ends_with(&location.path))) {
            location.lines = None;
        }
        findings.push((finding.clone(), location));
    }
    Ok(BranchChange { whole, remainder, findings })
}

fn repository(store: &Store, state: &Loop) -> Result<Repo> {
    store.branch_worktree(state).or_else(|| store.repository(state)).context("its repository is gone")
}

/// The loop's branch as it is now, and the worktree if that has it checked out.
fn work(checker: &mut Checker, state: &Loop) -> Result<(Candidate, Destination, Option<PathBuf>)> {
    let (repo, setup) = (checker.judge.repo().clone(), state.setup());
    if setup.checkout.is_some() {
        return checker.candidate_of(state).map(|(candidate, destination)| (candidate, destination, None));
    }
    let (current, branch) = (repo.branch(), setup.branch.as_ref());
    let tip = branch.and_then(|name| repo.commit(&format!("refs/heads/{name}")).ok());
    let is_renamed = || repo.lineage(current.as_deref(), None, None).was_called(branch, state.started_at());
    let is_same = current.as_ref() == branch && (branch.is_some() || repo.root == setup.root);
    let is_here = is_same || (tip.is_none() && is_renamed());
    let (candidate, destination) = match is_here {
        true => checker.worktree_candidate()?,
        false => checker.commit_candidate(&tip.ok_or(Gone)?, branch.map(String::as_str))?,
    };
    Ok((candidate, destination, is_here.then_some(repo.root)))
}

/// The loops that have the open findings, by their ids.
fn holders(book: &Book, standing: &Standing<'_>) -> BTreeMap<String, Loop> {
    let load = |id: &String| {
        let state = book.store(id)?.load().ok()?;
        // A finding whose fix is gone is closed in its loop.
        let own = standing.findings.iter().filter(|open| open.entry.id == *id && open.copy.fate != Fate::Open);
        let closed = own.filter_map(|open| state.ledger().get(open.copy.id).cloned()).collect();
        Some((id.clone(), state.with_open(closed)))
    };
    let mut ids: Vec<_> = standing.findings.iter().map(|finding| &finding.entry.id).collect();
    ids.sort();
    ids.dedup();
    ids.into_iter().rev().take(MOST_READ).filter_map(load).collect()
}

fn open_findings<'a>(
    holders: &'a BTreeMap<String, Loop>,
    standing: &'a Standing<'_>,
) -> impl Iterator<Item = (&'a Loop, &'a Finding)> {
    standing.findings.iter().filter_map(|open| {
        let holder = holders.get(&open.entry.id)?;
        Some((holder, holder.ledger().get(open.copy.id)?))
    })
}
