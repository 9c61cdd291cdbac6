//! The change under review: its snapshots, and what a loop learns from each.

use std::path::Path;

use anyhow::{Context, Result};

use super::material::{Material, Narrowing};
use super::{project_rules, waivers};
use crate::model::change::{Base, Comparison, Snapshot};
use crate::model::coverage::View;
use crate::rules::diff::Diff;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::Setup;
use crate::rules::machine::state::Phase;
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

    /// The paths that have changed since. The agents are paid by then, so a failure is one more line and no error.
    pub fn changed_since(&mut self) -> Vec<String> {
        let now = self.trees.snapshot(Contents::Hashed);
        now.and_then(|now| self.trees.changed(&self.snapshot.tree, &now.tree, &self.excluded))
            .unwrap_or_else(|error| vec![format!("(unknown: {error:#})")])
    }

    /// Keeps the snapshot with a loop.
    pub fn keep(&mut self, store: &Store) -> Result<()> {
        self.trees.keep(self.snapshot.head.as_deref(), &self.snapshot.tree, &[], &store.objects())
    }
}

/// The repository's objects, and those of the loop's snapshots.
pub fn trees_of(store: &Store, repo: &Repo) -> Result<Trees> {
    let mut trees = Trees::new(repo)?;
    trees.open_kept(store.objects()).map(|()| trees)
}

/// A snapshot of all that the loop reviews: one document, or else its worktree.
pub fn take_snapshot(trees: &mut Trees, state: &Loop, contents: Contents) -> Result<Snapshot> {
    match state.protocol().document() {
        Some(file) => trees.snapshot_file(file).with_context(|| format!("cannot read {file}")),
        None => snapshot_files(trees, state.setup(), contents),
    }
}

pub fn snapshot_files(trees: &mut Trees, setup: &Setup, contents: Contents) -> Result<Snapshot> {
    match &setup.checkout {
        Some(checkout) => trees.snapshot_checkout(&Repo::open(&checkout.folder)?, contents),
        None => trees.snapshot(contents),
    }
}

/// Takes the snapshot that the loop wants. One that a review will be about is kept.
pub fn compare(store: &Store, state: &Loop) -> Result<Comparison> {
    let (setup, is_opening) = (state.setup(), state.phase() == Phase::Snapshotting);
    if let Some(checkout) = setup.checkout.as_ref().filter(|_| is_opening && state.round().is_some()) {
        Repo::open(&checkout.folder)?.reset_checkout(&checkout.commit)?;
    }
    let repo = Repo::open(&setup.root)?;
    let mut trees = trees_of(store, &repo)?;
    let snapshot = take_snapshot(&mut trees, state, if is_opening { Contents::Copied } else { Contents::Hashed })?;
    let base = state.reviews_code().then(|| base_of(&repo, state)).transpose()?;
    let excluded = if base.is_some() { Globs::new(&setup.excluded())? } else { Globs::default() };
    let changed = match state.snapshot() {
        Some(last) => trees.changed(&last.tree, &snapshot.tree, &excluded)?,
        // A review that state version 1 began.
        None => vec!["(no snapshot was kept)".to_owned()],
    };
    let mut comparison = Comparison { snapshot, base, changed, ..Comparison::default() };
    if is_opening {
        prepare_review(store, state, &mut trees, &mut comparison)?;
    } else if let Some((base, last)) = comparison.base.as_ref().zip(state.snapshot()) {
        comparison.vanished = trees.vanished(&base.commit, last, &comparison.snapshot, &comparison.changed)?;
    }
    Ok(comparison)
}

/// Adds what a new round needs, and keeps its snapshot and the parts of its diff.
fn prepare_review(store: &Store, state: &Loop, trees: &mut Trees, comparison: &mut Comparison) -> Result<()> {
    let (setup, snapshot, repo) = (state.setup(), &comparison.snapshot, trees.repo.clone());
    let last = state.snapshot().map(|last| last.tree.as_str());
    let Some(base) = &comparison.base else {
        comparison.rules =
            project_rules::find(&repo, setup, &Vec::from_iter(state.protocol().document().map(str::to_owned)))?;
        return trees.keep(last, &snapshot.tree, &[], &store.objects());
    };
    let reviewers: Vec<_> = state.reviewers().map(|seat| seat.id).collect();
    let reviewed = state.cycles().iter().rev().skip(1).find_map(|cycle| cycle.rounds.last()?.snapshot.as_ref());
    let narrowing = reviewed.filter(|_| state.is_fixes_only()).map(|reviewed| Narrowing {
        view: View::Fixes,
        from: reviewed.tree.clone(),
        seats: reviewers.clone(),
    });
    let material = Material::deal(trees, (setup, state.policy()), (&base.commit, snapshot), &reviewers, narrowing)?;
    material.store(store, state.next_round())?;
    trees.keep(last.or(Some(&base.commit)), &snapshot.tree, &material.secrets(), &store.objects())?;
    comparison.is_empty = material.coverage.has_nothing_to_show() && material.coverage.withheld_tracked().is_empty();
    comparison.waivers = waivers::for_review(&repo, state, trees, &snapshot.tree, &material.paths)?;
    comparison.rules = project_rules::find(&repo, setup, &material.paths)?;
    comparison.coverage = material.coverage;
    Ok(())
}

fn base_of(repo: &Repo, state: &Loop) -> Result<Base> {
    let base = state.setup().base_commit.clone().map_or_else(|| repo.base(state.setup().base.as_deref()), Ok)?;
    Ok(state.base_named_by_worker().and_then(|words| repo.widened(&base, words)).unwrap_or(base))
}
