//! The change under review: its snapshots, and what a loop learns from each.

use std::path::Path;

use anyhow::{Context, Result};

use super::judge::Judge;
use super::review_plan::{ReviewPlan, Terms};
use super::{places, project_rules, waivers};
use crate::model::change::{Base, Snapshot};
use crate::model::work::Scope;
use crate::rules::diff::Diff;
use crate::rules::machine::Loop;
use crate::rules::machine::progress::Phase;
use crate::rules::machine::setup::Setup;
use crate::rules::machine::snapshot::Comparison;
use crate::rules::protocol::UnderReview;
use crate::rules::protocol::plan::Plan;
use crate::store::Store;
use crate::sys::git::{Contents, DiffTerms, Globs, Repo, Trees};

/// How much content of new files a diff holds outside a review's parts.
pub const NEW_CONTENT: u64 = 16 << 20;

/// The worktree at one moment, for a command that shows its change or must know what is changed while agents work.
pub struct Worktree {
    pub snapshot: Snapshot,
    trees: Trees,
    excluded: Globs,
}

impl Worktree {
    pub fn snapshot(root: &Path, exclude: &[String]) -> Result<Self> {
        let mut trees = Trees::new(&Repo::open(root)?)?;
        Ok(Self { snapshot: trees.snapshot(Contents::Copied)?, trees, excluded: Globs::new(exclude)? })
    }

    pub fn repo(&self) -> &Repo {
        &self.trees.repo
    }

    pub fn diff(&mut self, base: &Base, generated: &[String]) -> Result<Diff> {
        let terms = DiffTerms { base: &base.commit, generated: &Globs::new(generated)?, room: NEW_CONTENT };
        self.trees.diff(&base.commit, &self.snapshot, &terms)
    }

    pub fn is_unchanged_from(&mut self, base: &Base) -> Result<bool> {
        Ok(self.trees.changed(&base.commit, &self.snapshot.tree, &Globs::default())?.is_empty())
    }

    /// The paths that differ from the commit that is checked out.
    pub fn uncommitted(&mut self) -> Result<Vec<String>> {
        let head = self.snapshot.head.clone().map_or_else(|| self.repo().empty_tree(), Ok)?;
        self.trees.changed(&head, &self.snapshot.tree, &Globs::default())
    }

    /// The paths that have changed since the snapshot. The agents have been paid by then, so a failure becomes a line
    /// in the list, not an error.
    pub fn changed_since(&mut self) -> Vec<String> {
        let now = self.trees.snapshot(Contents::Hashed);
        now.and_then(|now| self.trees.changed(&self.snapshot.tree, &now.tree, &self.excluded))
            .unwrap_or_else(|error| vec![format!("(unknown: {error:#})")])
    }

    /// Keeps the snapshot with a loop.
    pub fn keep(&mut self, store: &Store, base: Option<&Base>) -> Result<()> {
        let since = base.map(|base| base.commit.as_str()).or(self.snapshot.head.as_deref());
        self.trees.keep(since, &self.snapshot.tree, &[], &store.objects())
    }
}

/// The repository's objects, and those of the loop's snapshots.
pub fn trees_of(store: &Store, repo: &Repo) -> Result<Trees> {
    let mut trees = Trees::new(repo)?;
    trees.open_kept(store.objects()).map(|()| trees)
}

/// A snapshot of all that the loop reviews: one document, or else the files in its scope.
pub fn take_snapshot(trees: &mut Trees, state: &Loop, contents: Contents) -> Result<Snapshot> {
    match state.under_review() {
        UnderReview::Plan(Plan { file, .. }) => {
            trees.snapshot_file(file).with_context(|| format!("cannot read {file}"))
        }
        UnderReview::Change => {
            let files = snapshot_files(trees, state.setup(), contents)?;
            let base = state.setup().base_commit.as_ref().map(|base| base.commit.as_str());
            in_scope(trees, &state.setup().scope, base.unwrap_or(&files.tree), &files)
        }
    }
}

/// All the files of the loop's checkout, or else of its worktree.
pub fn snapshot_files(trees: &mut Trees, setup: &Setup, contents: Contents) -> Result<Snapshot> {
    match &setup.checkout {
        Some(checkout) => trees.snapshot_checkout(&Repo::open(&checkout.folder)?, contents),
        None => trees.snapshot(contents),
    }
}

/// The base with only those changes of `files` that are in the scope.
pub fn in_scope(trees: &mut Trees, scope: &Scope, base: &str, files: &Snapshot) -> Result<Snapshot> {
    let (tree, secrets) = match scope {
        Scope::All => return Ok(files.clone()),
        Scope::Staged => (trees.staged_tree()?, Vec::new()),
        Scope::Paths(paths) => {
            let is_named =
                |path: &Path| paths.iter().any(|named| path.starts_with(named) || Path::new(named).starts_with(path));
            let secrets = files.secrets.iter().filter(|path| is_named(Path::new(path))).cloned().collect();
            (trees.restore_where(&files.tree, base, |path| !is_named(path))?, secrets)
        }
    };
    Ok(Snapshot { committed: files.committed && tree == files.tree, tree, head: files.head.clone(), secrets })
}

/// Takes the snapshot that the loop wants. A snapshot that a review will be about is kept.
pub fn compare(store: &Store, state: &Loop) -> Result<Comparison> {
    let (setup, is_opening) = (state.setup(), state.phase() == Phase::Snapshotting);
    if let Some(checkout) = setup.checkout.as_ref().filter(|_| is_opening && state.round().is_some()) {
        Repo::open(&checkout.folder)?.reset_checkout(&checkout.commit)?;
    }
    let repo = Repo::open(&setup.root)?;
    if is_opening && state.under_review() == UnderReview::Change {
        return prepare_review(store, state, &mut Judge::open(&repo)?);
    }
    let mut trees = trees_of(store, &repo)?;
    let snapshot = take_snapshot(&mut trees, state, if is_opening { Contents::Copied } else { Contents::Hashed })?;
    let mut comparison =
        Comparison { changed: changed_since_last(&mut trees, state, &snapshot)?, ..Comparison::default() };
    match (state.under_review(), &setup.base_commit, state.snapshot()) {
        (UnderReview::Plan(plan), _, last) if is_opening => {
            comparison.rules = project_rules::find(&repo, setup, std::slice::from_ref(&plan.file))?;
            trees.keep(last.map(|last| last.tree.as_str()), &snapshot.tree, &[], &store.objects())?;
        }
        (UnderReview::Change, Some(base), Some(last)) => {
            comparison.vanished = trees.vanished(&base.commit, last, &snapshot, &comparison.changed)?;
        }
        _ => {}
    }
    if state.cycles().is_empty() {
        // A place that cannot be resolved stays as it was written.
        comparison.places = places::of_panel(store, state).unwrap_or_default();
    }
    Ok(Comparison { snapshot, ..comparison })
}

/// The paths by which the snapshot differs from the one that the loop last reviewed.
pub fn changed_since_last(trees: &mut Trees, state: &Loop, snapshot: &Snapshot) -> Result<Vec<String>> {
    let excluded = match state.under_review() {
        UnderReview::Change => Globs::new(&state.setup().excluded())?,
        UnderReview::Plan(_) => Globs::default(),
    };
    match state.snapshot() {
        Some(last) => trees.changed(&last.tree, &snapshot.tree, &excluded),
        // A review that state version 1 began.
        None => Ok(vec!["(no snapshot was kept)".to_owned()]),
    }
}

/// All that a new round needs. Its snapshot and the parts of its diff are kept with the loop.
fn prepare_review(store: &Store, state: &Loop, judge: &mut Judge) -> Result<Comparison> {
    let (setup, repo) = (state.setup(), judge.repo().clone());
    judge.trees.open_kept(store.objects())?;
    let files = snapshot_files(&mut judge.trees, setup, Contents::Copied)?;
    let base = base_now(judge, state, &files)?;
    let reviewers = state.reviewers().map(|seat| (seat.id, state.reviewer_name(seat))).collect();
    let terms = Terms { setup, policy: state.policy(), reviewers, state: Some(state) };
    let plan = ReviewPlan::make(judge, &terms, &base, &files)?;
    plan.keep(&mut judge.trees, store, state.next_round())?;
    let has_passed = |command: &&String| {
        let mut passed = judge.book.entries.iter().flat_map(|entry| &entry.passed_checks);
        passed.any(|(known, tree)| known == *command && *tree == plan.work.tree)
    };
    let passed_checks = setup.checks.iter().filter(has_passed).cloned().collect();
    let (trees, material) = (&mut judge.trees, plan.material);
    Ok(Comparison {
        changed: changed_since_last(trees, state, &plan.snapshot)?,
        is_empty: material.coverage.has_nothing_to_show() && material.coverage.withheld_tracked().is_empty(),
        waivers: waivers::for_review(&repo, trees, &plan.snapshot.tree, &material.paths)?,
        rules: project_rules::find(&repo, setup, &material.paths)?,
        coverage: material.coverage,
        passed_checks,
        snapshot: plan.snapshot,
        base: Some(base),
        work: Some(plan.work),
        covered: Some(plan.covered),
        inheritance: plan.inheritance,
        ..Comparison::default()
    })
}

/// The loop's base. It follows a worker that rebases or merges, and the worker's report may move it back.
fn base_now(judge: &Judge, state: &Loop, files: &Snapshot) -> Result<Base> {
    let (setup, repo) = (state.setup(), judge.repo());
    let mut base = setup.base_commit.clone().map_or_else(|| repo.base(setup.base.as_deref()), Ok)?;
    let before = state.snapshot().map_or(&setup.head, |last| &last.head).as_ref();
    let is_free = setup.checkout.is_none() && setup.scope != Scope::Staged;
    if let Some((before, head)) = before.zip(files.head.as_ref()).filter(|(before, head)| is_free && before != head) {
        let fork = match &setup.base {
            Some(name) if repo.branch_named(name).is_some() && name != "HEAD" => Some(repo.named_base(head, name)?),
            Some(_) => None,
            None => Some(judge.destination(None, repo.branch().as_deref(), Some(head))?)
                .filter(|it| !it.is_unknown)
                .map(|it| it.base),
        };
        // The worker's own commits stay under review, even if they have reached the destination.
        let holds_work = |fork: &Base| *before != base.commit && repo.is_ancestor(before, &fork.commit);
        let has_left = !repo.is_ancestor(&base.commit, head) && repo.commit(&base.commit).is_ok();
        if let Some(fork) = fork.filter(|it| has_left || !(repo.is_ancestor(&it.commit, before) || holds_work(it))) {
            base = fork;
        }
    }
    // A report may still name the base that the loop had before a rebase.
    let was_base =
        |named: &Base| state.rounds().any(|round| round.covered.as_ref().is_some_and(|it| it.base == named.commit));
    let named = state.base_named_by_worker().and_then(|words| repo.widened(&base, words));
    let is_former =
        |named: &Base| was_base(named) || setup.base_commit.as_ref().is_some_and(|it| it.commit == named.commit);
    Ok(named.filter(|named| !is_former(named)).unwrap_or(base))
}
