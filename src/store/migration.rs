//! Brings older loops up to date. Those of state version 1 lay in the worktree's `.loop`, and had file hashes for
//! snapshots. Those of version 2 kept no passes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{STATE, Store, catalog, location};
use crate::model::change::{Base, Snapshot};
use crate::rules::machine::Loop;
use crate::rules::machine::setup::FOLDER;
use crate::rules::protocol::UnderReview;
use crate::rules::protocol::plan::Plan;
use crate::sys::files;
use crate::sys::git::{Contents, Globs, Repo, Trees};

/// A file in `fingerprints/`: each path's hash.
#[derive(Deserialize)]
struct Fingerprint {
    files: BTreeMap<String, (String, IgnoredAny)>,
}

/// The loops that are real folders in the worktree.
pub(super) fn in_place(root: &Path) -> Vec<Store> {
    let entries = fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
    folders.filter(|folder| folder.join(STATE).is_file()).map(Store::at).collect()
}

/// Moves the worktree's loops into the git folder. One whose router still runs waits for a later call, and one that
/// came with a checkout stays for good.
pub(super) fn migrate(repo: &Repo) -> Result<()> {
    let is_movable = |store: &Store| store.is_private() && store.router().is_none() && store.load().is_ok();
    if repo.root.join(FOLDER).is_symlink() || !in_place(&repo.root).iter().any(is_movable) {
        return Ok(());
    }
    let _lock = catalog::lock(repo, "migration.lock")?;
    let mut loops = Vec::new();
    for store in in_place(&repo.root).into_iter().filter(is_movable) {
        if !repo.tracks(&Path::new(FOLDER).join(store.id()))? {
            loops.push((store.load()?, store));
        }
    }
    loops.sort_by(|(a, _), (b, _)| b.id().cmp(a.id()));
    let mut snapshots = snapshots(repo, &loops);
    for (_, store) in loops {
        let _lock = store.lock()?;
        let mut state = store.load()?;
        state.adopt_snapshots(|digest| {
            let Some((snapshot, trees)) = snapshots.get_mut(digest) else { return Ok(None) };
            trees.keep(snapshot.head.as_deref(), &snapshot.tree, &[], &store.objects()).map(|()| Some(snapshot.clone()))
        })?;
        state.adopt_branch(repo.branch());
        store.save(&state)?;
        let moved = Store::at(location::home(repo).join(store.id()));
        move_folder(&store.folder, &moved.folder).with_context(|| format!("cannot move {}", store.folder.display()))?;
        moved.link(repo)?;
        catalog::register(&moved);
    }
    Ok(())
}

impl Store {
    /// The state, with the pass that a loop of version 2 or 1 gave in today's terms. Nothing is saved but git objects.
    pub(super) fn load_with_passes(&self, repo: &Repo) -> Result<Loop> {
        let mut state = self.load()?;
        let (named, head) = (state.setup().base.clone(), state.snapshot().and_then(|snapshot| snapshot.head.clone()));
        if state.setup().base_commit.is_none() {
            state.adopt_branch(self.worktree(&state).and_then(|worktree| worktree.branch()));
        }
        let branch = state.setup().branch.clone();
        let base = || match (head, named) {
            (None, _) => repo.empty_base("no commit yet").ok(),
            (Some(head), Some(name)) => repo.named_base(&head, &name).ok(),
            (Some(head), None) => {
                let trunk = repo.trunk_base(&head, branch.as_deref()).ok()?;
                Some(trunk.unwrap_or(Base { commit: head, name: "HEAD".to_owned() }))
            }
        };
        state.adopt_passes(base, |base, snapshot| {
            let without = || {
                let mut trees = Trees::new(repo)?;
                trees.open_kept(self.objects())?;
                let tree =
                    trees.restore(&snapshot.tree, base, &snapshot.secrets.iter().map(String::as_str).collect())?;
                trees.keep(Some(base), &tree, &[], &self.objects()).map(|()| tree)
            };
            // The unchanged tree would give the secret files a pass, so on failure the base stands in for the tree.
            snapshot.tree = without().unwrap_or(base.to_owned());
        });
        Ok(state)
    }
}

/// A snapshot for each fingerprint that still matters and still describes the worktree, so that its verdict stands.
fn snapshots(repo: &Repo, latest_first: &[(Loop, Store)]) -> BTreeMap<String, (Snapshot, Trees)> {
    let passed = latest_first.iter().find(|(state, _)| state.has_passed() && state.protocol().judges_branch());
    let running = latest_first.iter().filter(|(state, _)| state.is_running());
    let snapshot = |(state, store): &(Loop, Store)| {
        let digest = state.round()?.fingerprint.clone()?;
        let listed = files::read_plain(&store.folder.join(format!("fingerprints/{digest}.json"))).ok()?;
        Some((digest, snapshot_if_same(repo, state, &serde_json::from_slice(&listed).ok()?).ok()??))
    };
    latest_first.first().into_iter().chain(passed).chain(running).filter_map(snapshot).collect()
}

fn snapshot_if_same(repo: &Repo, state: &Loop, fingerprint: &Fingerprint) -> Result<Option<(Snapshot, Trees)>> {
    let mut trees = Trees::new(repo)?;
    if let UnderReview::Plan(Plan { file, .. }) = state.under_review() {
        let hash = blake3::hash(&fs::read(repo.root.join(file))?).to_string();
        let is_same = fingerprint.files.get(file).is_some_and(|(known, _)| *known == hash);
        return Ok(is_same.then_some((trees.snapshot_file(file)?, trees)));
    }
    let snapshot = trees.snapshot(Contents::Copied)?;
    let is_same =
        |(path, (known, _)): (&String, &(String, _))| hash(&repo.root.join(path)).is_ok_and(|it| it == *known);
    // The fingerprint left out ignored files. They may be in the tree, as long as the change does not touch them.
    let (base, excluded) = (repo.base(state.setup().base.as_deref())?, Globs::new(&state.setup().excluded())?);
    let touched = BTreeSet::from_iter(trees.changed(&base.commit, &snapshot.tree, &excluded)?);
    let was_seen = |path: &String| fingerprint.files.contains_key(path) || !repo.root.join(path).exists();
    Ok((touched.iter().all(was_seen) && fingerprint.files.iter().all(is_same)).then_some((snapshot, trees)))
}

/// Version 1's hash of a file: its content or the link's target, and the executable bit.
fn hash(path: &Path) -> io::Result<String> {
    let (mut hasher, file) = (blake3::Hasher::new(), path.symlink_metadata()?);
    if file.is_symlink() {
        hasher.update(b"l").update(fs::read_link(path)?.as_os_str().as_bytes());
    } else {
        hasher.update(if file.mode() & 0o100 == 0 { b"f" } else { b"x" }).update_reader(files::open_plain(path)?)?;
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

/// A linked worktree may be on another disk than its repository.
fn move_folder(from: &Path, to: &Path) -> Result<()> {
    fn copy(from: &Path, to: &Path) -> Result<()> {
        files::private_folder(to)?;
        for entry in fs::read_dir(from)? {
            let (entry, kind) = entry.and_then(|entry| entry.file_type().map(|kind| (entry, kind)))?;
            if kind.is_dir() {
                copy(&entry.path(), &to.join(entry.file_name()))?;
            } else if kind.is_file() {
                fs::copy(entry.path(), to.join(entry.file_name()))?;
                File::open(to.join(entry.file_name()))?.sync_all()?;
            }
        }
        Ok(())
    }
    if fs::rename(from, to).is_err() {
        copy(from, to)?;
        fs::remove_dir_all(from)?;
    }
    Ok(())
}
