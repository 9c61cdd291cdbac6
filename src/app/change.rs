//! The change under review: its snapshots, and how reviewers are shown it.

use std::path::Path;

use anyhow::{Context, Result};

use super::{project_rules, waivers};
use crate::model::change::{Base, Comparison, Snapshot};
use crate::model::text::{count, fenced};
use crate::redact::Masked;
use crate::rules::machine::Loop;
use crate::rules::machine::state::Phase;
use crate::seat::headless::artifacts::sha256;
use crate::store::{Store, location};
use crate::sys::files;
use crate::sys::git::{Contents, Diff, Exclusions, Repo, Trees};

/// How much of a diff goes into a request.
const REQUEST_CAP: usize = 384 << 10;
/// How much of a request a list of paths may take.
const NAMES_CAP: usize = 24 << 10;

/// The worktree at one moment, for a command that shows its change or must know what is changed while agents work.
pub struct Worktree {
    pub snapshot: Snapshot,
    trees: Trees,
    excluded: Exclusions,
}

impl Worktree {
    pub fn snapshot(root: &Path, exclude: &[String]) -> Result<Self> {
        let mut trees = Trees::new(&Repo::open(root)?)?;
        Ok(Self { snapshot: trees.snapshot(Contents::Copied)?, trees, excluded: Exclusions::new(exclude)? })
    }

    pub fn repo(&self) -> &Repo {
        &self.trees.repo
    }

    pub fn diff(&mut self, base: &Base) -> Result<Diff> {
        self.trees.diff(&base.commit, &self.snapshot)
    }

    pub fn is_unchanged_from(&mut self, base: &Base) -> Result<bool> {
        Ok(self.trees.changed(&base.commit, &self.snapshot.tree, &Exclusions::new(&[])?)?.is_empty())
    }

    /// The paths that have changed since. The agents are paid by then, so a failure is one more line and no error.
    pub fn changed_since(&mut self) -> Vec<String> {
        let now = self.trees.snapshot(Contents::Hashed);
        now.and_then(|now| self.trees.changed(&self.snapshot.tree, &now.tree, &self.excluded))
            .unwrap_or_else(|error| vec![format!("(unknown: {error:#})")])
    }

    /// Keeps the snapshot with a loop.
    pub fn keep(&mut self, store: &Store) -> Result<()> {
        self.trees.keep(self.snapshot.head.as_deref(), &self.snapshot.tree, &store.objects())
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
        None => trees.snapshot(contents),
    }
}

/// Takes the snapshot that the loop wants. One that a review will be about is kept.
pub fn compare(store: &Store, state: &Loop) -> Result<Comparison> {
    let (repo, is_opening) = (Repo::open(state.setup().files())?, state.phase() == Phase::Snapshotting);
    if let Some(checkout) = state.setup().checkout.as_ref().filter(|_| is_opening && state.round().is_some()) {
        repo.reset_checkout(&checkout.commit)?;
    }
    let mut trees = trees_of(store, &repo)?;
    let snapshot = take_snapshot(&mut trees, state, if is_opening { Contents::Copied } else { Contents::Hashed })?;
    let base = state.reviews_code().then(|| base_of(&repo, state)).transpose()?;
    let (own_files, mut comparison) = (Exclusions::new(&[])?, Comparison::default());
    let excluded =
        if base.is_some() { Exclusions::new(&state.setup().fingerprint_exclude)? } else { own_files.clone() };
    match state.snapshot() {
        Some(last) => comparison.changed = trees.changed(&last.tree, &snapshot.tree, &excluded)?,
        // A review that state version 1 began.
        None => comparison.changed.push("(no snapshot was kept)".to_owned()),
    }
    if is_opening {
        let base = base.as_ref().map(|base| base.commit.as_str());
        let changed = base.map(|base| trees.changed(base, &snapshot.tree, &own_files)).transpose()?;
        comparison.is_empty = changed.as_ref().is_some_and(Vec::is_empty);
        let home = Repo::open(&state.setup().root)?;
        if let Some(changed) = &changed {
            comparison.waivers = waivers::for_review(&home, state, &trees, &snapshot.tree, changed)?;
        }
        let paths = changed.unwrap_or_else(|| Vec::from_iter(state.protocol().document().map(str::to_owned)));
        comparison.rules = project_rules::find(&home, state.setup(), &paths)?;
        trees.keep(state.snapshot().map(|last| last.tree.as_str()).or(base), &snapshot.tree, &store.objects())?;
    } else if let Some((base, last)) = base.as_ref().zip(state.snapshot()) {
        comparison.vanished = trees.vanished(&base.commit, last, &snapshot, &comparison.changed)?;
    }
    Ok(Comparison { snapshot, base, ..comparison })
}

fn base_of(repo: &Repo, state: &Loop) -> Result<Base> {
    let base = state.setup().base_commit.clone().map_or_else(|| repo.base(state.setup().base.as_deref()), Ok)?;
    Ok(state.base_named_by_worker().and_then(|words| repo.widened(&base, words)).unwrap_or(base))
}

/// The section of a review request that shows the change. Every reviewer can read the whole diff in a file, and one
/// without a shell also gets as much as fits.
pub fn section(store: &Store, state: &Loop, has_shell: bool) -> Result<String> {
    let (root, repo) = (state.setup().files(), Repo::open(state.setup().files())?);
    let (mut trees, base) = (trees_of(store, &repo)?, base_of(&repo, state)?);
    let snapshot = state.snapshot().cloned().map_or_else(|| trees.snapshot(Contents::Copied), Ok)?;
    let diff = trees.diff(&base.commit, &snapshot)?;
    let name = format!("change-{}.diff", state.round().map_or(0, |round| round.number));
    let file = store.share(root, &name, &whole(&diff))?;
    let (files, file) = (count(diff.paths().len(), "file"), file.display());
    let reviewed = state.cycles().iter().rev().skip(1).find_map(|cycle| cycle.rounds.last()?.snapshot.as_ref());
    if let Some(reviewed) = reviewed.filter(|_| state.is_fixes_only()) {
        let fixes = trees.diff(&reviewed.tree, &snapshot)?;
        let fixes = if fixes.is_empty() { "No file has changed.".to_owned() } else { fenced(&for_request(&fixes)) };
        let opening =
            format!("\n## The fixes\n\nThis has changed since the last review. The whole change is in `{file}`.");
        return Ok(format!("{opening}\n\n{fixes}\n"));
    }
    let opening = format!("\n## The change\n\nSince {base}, it touches {files}. The whole diff is in `{file}`.");
    Ok(match has_shell {
        true => format!("{opening} `git diff` leaves out the untracked ones.\n\n{}\n", fenced(&names(diff.paths()))),
        false => format!("{opening} You can read any file for more.\n\n{}\n", fenced(&for_request(&diff))),
    })
}

/// The diff for a request that is written before any loop exists. What does not fit is put in a file.
pub fn standalone(root: &Path, diff: &Diff) -> Result<String> {
    let text = for_request(diff);
    if diff.fit(REQUEST_CAP).1.is_empty() {
        return Ok(text.into());
    }
    let whole = whole(diff);
    let file = location::mail_folder(root)?.join(format!("change-{:.12}.diff", sha256(whole.as_bytes())));
    files::replace(&file, &whole)?;
    Ok(format!("{text}\nThe whole diff is in {}\n", file.display()))
}

/// As much of the diff as fits a request, and the names of the other files.
fn for_request(diff: &Diff) -> Masked {
    match diff.fit(REQUEST_CAP) {
        (text, left_out) if left_out.is_empty() => text.into(),
        (text, left_out) => {
            format!("{text}\nLeft out for their size, and to be reviewed too:\n{}", names(&left_out)).into()
        }
    }
}

/// Every patch, and then the name of every file that has none.
fn whole(diff: &Diff) -> Masked {
    match diff.fit(usize::MAX) {
        (text, unread) if unread.is_empty() => text.into(),
        (text, unread) => {
            format!("{text}\nToo large for a diff; read these in the worktree:\n{}\n", unread.join("\n")).into()
        }
    }
}

/// One path a line, as many as fit.
fn names(paths: &[impl AsRef<str>]) -> String {
    let (mut text, mut rest) = (String::new(), paths);
    while let [path, others @ ..] = rest
        && text.len() < NAMES_CAP
    {
        (text, rest) = (text + path.as_ref() + "\n", others);
    }
    if rest.is_empty() { text } else { format!("{text}and {} more\n", rest.len()) }
}
