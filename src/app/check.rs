//! Whether a commit or the worktree has passed review. The latest verdict on that very tree decides.

use anyhow::{Context, Result};
use serde::Serialize;

use super::change::{take_snapshot, trees_of};
use crate::model::change::{Base, Freshness, Snapshot};
use crate::rules::machine::Loop;
use crate::rules::machine::snapshot::TreeVerdict;
use crate::store::{Store, catalog};
use crate::sys::git::{Contents, Globs, Repo, Trees};

/// A tree that differs from a reviewed one only by excluded files is found among this many of the latest verdicts.
/// Each costs a run of git.
const COMPARED_VERDICTS: usize = 100;

/// What `loop check` found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    Clean,
    /// The push adds no commit to the remote: it deletes a ref, or names a commit that is there.
    NothingNew,
    /// The latest verdict on the tree is no pass.
    Rejected,
    /// The work that passed has changes which the commit lacks.
    Uncommitted,
    /// A push holds commits from before the base of the pass, which nobody has passed.
    Partial,
    Stale,
    Untied,
    Unreviewed,
}

/// The result for one tree, with the loop that it rests on.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Check {
    pub id: Option<String>,
    pub result: CheckResult,
    /// The paths that differ from what the loop passed.
    pub changed: Vec<String>,
    /// `None` for the worktree.
    pub commit: Option<String>,
    pub base: Option<Base>,
}

impl Check {
    pub fn passes(&self) -> bool {
        matches!(self.result, CheckResult::Clean | CheckResult::NothingNew)
    }

    pub fn nothing_new(commit: Option<String>) -> Self {
        Self { commit, ..Self::of(None, CheckResult::NothingNew, Vec::new()) }
    }

    fn of(state: Option<&Loop>, result: CheckResult, changed: Vec<String>) -> Self {
        let (id, base) = (state.map(|it| it.id().to_owned()), state.and_then(|it| it.setup().base_commit.clone()));
        Self { id, result, changed, commit: None, base }
    }
}

/// The verdicts of every loop of a repository, from all its worktrees.
pub struct Checker {
    trees: Trees,
    /// Latest first.
    loops: Vec<(Store, Loop)>,
    /// Latest first, each with the index of its loop.
    verdicts: Vec<(usize, TreeVerdict)>,
    /// Only this loop's pass counts.
    only: Option<Store>,
}

impl Checker {
    pub fn new(repo: &Repo, only: Option<Store>) -> Result<Self> {
        let stores = catalog::in_repository(repo).into_iter();
        let loops: Vec<_> = stores.filter_map(|store| store.load().ok().map(|state| (store, state))).collect();
        let of_loop = |index: usize| loops[index].1.tree_verdicts().into_iter().rev().map(move |it| (index, it));
        let mut verdicts: Vec<_> = (0..loops.len()).flat_map(of_loop).collect();
        verdicts.retain(|(index, it)| !it.passed || only.as_ref().is_none_or(|only| *only == loops[*index].0));
        verdicts.sort_by_key(|(_, verdict)| std::cmp::Reverse(verdict.at));
        Ok(Self { trees: Trees::new(repo)?, loops, verdicts, only })
    }

    /// Judges the files as they are, committed or not.
    pub fn worktree(&mut self) -> Result<Check> {
        let snapshot = match self.loops.iter().find(|(store, _)| self.only.as_ref() == Some(store)) {
            Some((_, state)) => take_snapshot(&mut self.trees, state, Contents::Hashed)?,
            None => self.trees.snapshot(Contents::Hashed)?,
        };
        self.decided(&snapshot.tree).map_or_else(|| self.undecided(&snapshot.tree, None), Ok)
    }

    /// Judges a commit, whatever the worktree holds.
    pub fn commit(&mut self, commit: &str) -> Result<Check> {
        let tree = self.trees.repo.tree(commit)?;
        let check = match self.decided(&tree) {
            Some(check) if check.passes() => check,
            decided => match self.uncommitted_pass(commit, &tree)? {
                Some(check) => check,
                None => decided.map_or_else(|| self.undecided(&tree, Some(commit)), Ok)?,
            },
        };
        Ok(Check { commit: Some(commit.to_owned()), ..check })
    }

    pub(super) fn decided(&mut self, tree: &str) -> Option<Check> {
        let (verdicts, loops, trees) = (&self.verdicts, &self.loops, &mut self.trees);
        let exact = verdicts.iter().position(|(_, verdict)| verdict.snapshot.tree == tree);
        let is_equivalent = |(index, verdict): &(usize, TreeVerdict)| {
            let (store, state) = &loops[*index];
            changed_since(trees, store, state, &verdict.snapshot, tree).is_ok_and(|changed| changed.is_empty())
        };
        // Every verdict that is later than an exact one is compared, since it may cancel that.
        let equivalent = verdicts.iter().take(exact.unwrap_or(COMPARED_VERDICTS)).position(is_equivalent);
        let (index, verdict) = verdicts.get(equivalent.or(exact)?)?;
        let result = if verdict.passed { CheckResult::Clean } else { CheckResult::Rejected };
        Some(Check::of(Some(&loops[*index].1), result, Vec::new()))
    }

    /// The commit is checked out, and it is the worktree's files that have passed.
    fn uncommitted_pass(&mut self, commit: &str, tree: &str) -> Result<Option<Check>> {
        if self.trees.repo.head().as_deref() != Some(commit) || self.verdicts.iter().all(|(_, it)| !it.passed) {
            return Ok(None);
        }
        let files = self.trees.snapshot(Contents::Hashed)?;
        let Some(check) = self.decided(&files.tree).filter(Check::passes) else { return Ok(None) };
        let changed = self.trees.changed_since(&files, tree, &Globs::default())?;
        Ok(Some(Check { result: CheckResult::Uncommitted, changed, ..check }))
    }

    /// No verdict is about the tree, so it is compared with the pass that the user most likely has in mind.
    fn undecided(&mut self, tree: &str, commit: Option<&str>) -> Result<Check> {
        let repo = self.trees.repo.clone();
        let is_meant = |store: &Store, state: &Loop| match &self.only {
            Some(only) => only == store,
            None => store.belongs_to(&repo) && state.reviews_code() && state.setup().checkout.is_none(),
        };
        let has_passed = |state: &Loop| state.has_passed() && state.round().is_some();
        let Some((store, state)) = self.loops.iter().find(|(store, state)| has_passed(state) && is_meant(store, state))
        else {
            return Ok(Check::of(None, CheckResult::Unreviewed, Vec::new()));
        };
        let Some(passed) = state.passed_snapshot() else {
            let result = if state.policy().fingerprint { CheckResult::Stale } else { CheckResult::Untied };
            return Ok(Check::of(Some(state), result, Vec::new()));
        };
        if passed.head.as_deref().zip(commit).is_some_and(|(head, commit)| !repo.is_ancestor(head, commit))
            && commit != repo.head().as_deref()
        {
            return Ok(Check::of(None, CheckResult::Unreviewed, Vec::new()));
        }
        // Git may have removed what a pass of long ago was compared with.
        Ok(match changed_since(&mut self.trees, store, state, passed, tree) {
            // The pass is too old to have been compared, and so is any verdict that cancels it.
            Ok(changed) if changed.is_empty() && state.reviews_code() => {
                Check::of(None, CheckResult::Unreviewed, changed)
            }
            Ok(changed) if changed.is_empty() => Check::of(Some(state), CheckResult::Clean, changed),
            changed => Check::of(Some(state), CheckResult::Stale, changed.unwrap_or_default()),
        })
    }

    /// The ids of the loops whose findings cancel an earlier pass. Without them that pass would count again.
    pub fn cancelling_loops(&self) -> Vec<String> {
        let passes = self.verdicts.iter().enumerate().filter(|(_, (_, verdict))| verdict.passed);
        let cancelled = passes.filter_map(|(at, (_, pass))| {
            let (index, later) = self.verdicts[..at].iter().find(|(_, it)| it.snapshot.tree == pass.snapshot.tree)?;
            (!later.passed).then(|| self.loops[*index].1.id().to_owned())
        });
        cancelled.collect()
    }
}

pub(super) fn changed_since(
    trees: &mut Trees,
    store: &Store,
    state: &Loop,
    reviewed: &Snapshot,
    tree: &str,
) -> Result<Vec<String>> {
    let globs = if state.reviews_code() { state.setup().excluded() } else { Vec::new() };
    trees.open_kept(store.objects())?;
    trees.changed_since(reviewed, tree, &Globs::new(&globs)?)
}

/// How the worktree stands now to the files that the loop passed. Nothing is known once the worktree is gone.
pub fn freshness(store: &Store, state: &Loop) -> Freshness {
    if let Some(checkout) = &state.setup().checkout {
        return Freshness { changed_since_pass: None, commit: Some(checkout.commit.clone()) };
    }
    let look = || {
        let repo = store.worktree(state).context("the worktree is gone")?;
        let Some(passed) = state.passed_snapshot() else {
            return Ok(Freshness { changed_since_pass: Some(Vec::new()), commit: None });
        };
        let mut trees = trees_of(store, &repo)?;
        let now = take_snapshot(&mut trees, state, Contents::Hashed)?;
        let changed = changed_since(&mut trees, store, state, passed, &now.tree)?;
        let mut holds_it =
            |head: &String| changed_since(&mut trees, store, state, passed, head).is_ok_and(|it| it.is_empty());
        let commit = now.head.filter(|head| holds_it(head));
        anyhow::Ok(Freshness { changed_since_pass: Some(changed).filter(|paths| !paths.is_empty()), commit })
    };
    let is_tied = state.has_passed() && state.round().is_some() && state.policy().fingerprint;
    is_tied.then(look).and_then(Result::ok).unwrap_or_default()
}
