//! A hash of every file that git does not ignore, which ties a verdict to the content that was reviewed.
//! It is computed in process, and no model sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};
use ignore::{DirEntry, WalkState};
use serde::{Deserialize, Serialize};

use crate::files::{self, TEMPORARY_PREFIX};
use crate::machine::Loop;
use crate::machine::state::FOLDER;
use crate::store::{Store, artifacts};

/// A file that changed this close to a scan may change again without its times showing it.
const RACY_SECONDS: i64 = 2;

/// The inode, size and times that git also trusts. A program can set back `mtime`, but not `ctime`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, u64, i64, i64, i64);

/// A file's hash, and the stamp under which that can be reused.
type Content = (String, Option<Stamp>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// By path from the root.
    files: BTreeMap<String, Content>,
}

/// What loop itself writes, and the user's globs. A glob without a slash matches a name at any depth.
pub fn exclusions(globs: &[String]) -> Result<GlobSet> {
    let own = artifacts::OWN_FILES
        .into_iter()
        .chain([".git", FOLDER])
        .map(str::to_owned)
        .chain([format!("{TEMPORARY_PREFIX}*")]);
    let mut set = GlobSetBuilder::new();
    for glob in own.chain(globs.iter().cloned()) {
        let path = glob.trim_end_matches('/');
        let whole = if path.contains('/') { path.trim_start_matches('/').to_owned() } else { format!("**/{path}") };
        set.add(Glob::new(&whole).with_context(|| format!("`{glob}` in fingerprint_exclude is no glob"))?);
    }
    Ok(set.build()?)
}

impl Fingerprint {
    /// Of all that the loop reviews: its plan, or else its worktree.
    pub fn for_loop(state: &Loop, root: &Path, earlier: &Self) -> Result<Self> {
        let Some(plan) = state.plan() else { return Self::take(root, &state.setup.fingerprint_exclude, earlier) };
        let content = fs::read(root.join(&plan.file)).with_context(|| format!("cannot read {}", plan.file))?;
        Ok(Self { files: BTreeMap::from([(plan.file.clone(), (blake3::hash(&content).to_string(), None))]) })
    }

    /// Reads again only the files whose stamps differ from those in `earlier`.
    pub fn take(root: &Path, exclude: &[String], earlier: &Self) -> Result<Self> {
        let (excluded, base, now) = (exclusions(exclude)?, root.to_owned(), chrono::Utc::now().timestamp());
        let mut walk = ignore::WalkBuilder::new(root);
        // Only git's own rules count: an `.ignore` file or a leading dot hides nothing from a commit.
        walk.hidden(false).ignore(false).parents(false).current_dir(root);
        walk.filter_entry(move |entry| !excluded.is_match(below(&base, entry.path())));
        let (sender, receiver) = mpsc::channel();
        walk.build_parallel().run(|| {
            let sender = sender.clone();
            Box::new(move |entry| {
                let file = match entry {
                    Ok(entry) => earlier.describe(root, &entry, now).transpose(),
                    Err(error) if error.io_error().is_none_or(is_passable) => None,
                    Err(error) => Some(Err(error.into())),
                };
                if file.is_none_or(|file| sender.send(file).is_ok()) { WalkState::Continue } else { WalkState::Quit }
            })
        });
        Ok(Self { files: receiver.try_iter().collect::<Result<_>>()? })
    }

    /// What a later fingerprint holds for this entry, unless it is a folder or has vanished.
    fn describe(&self, root: &Path, entry: &DirEntry, now: i64) -> Result<Option<(String, Content)>> {
        let Some(metadata) = entry.metadata().ok().filter(|it| it.is_file() || it.is_symlink()) else {
            return Ok(None);
        };
        let name = name_of(below(root, entry.path()));
        let stamp = Stamp(metadata.ino(), metadata.len(), metadata.mtime(), metadata.ctime(), metadata.ctime_nsec());
        let hash = match self.files.get(&name) {
            Some((hash, known)) if *known == Some(stamp) => hash.clone(),
            _ => match hash(entry.path(), &metadata) {
                Err(error) if is_passable(&error) => format!("unreadable {stamp:?}"),
                hash => hash.with_context(|| format!("cannot read {name}"))?,
            },
        };
        Ok(Some((name, (hash, (metadata.ctime() < now - RACY_SECONDS).then_some(stamp)))))
    }

    /// The paths that have changed since. For a review that is already paid for, a failure is one more line of them.
    pub fn changes(&self, root: &Path, exclude: &[String]) -> Vec<String> {
        Self::take(root, exclude, self)
            .map_or_else(|error| vec![format!("(unknown: {error:#})")], |it| it.differences(self))
    }

    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (name, (hash, _)) in &self.files {
            hasher.update(name.as_bytes()).update(b"\0").update(hash.as_bytes()).update(b"\0");
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }

    /// The paths that were added, removed or changed.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.unmatched_in(other).chain(other.unmatched_in(self)).collect();
        names.into_iter().cloned().collect()
    }

    fn unmatched_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let differs = |name: &str, hash: &str| other.files.get(name).is_none_or(|(theirs, _)| theirs != hash);
        self.files.iter().filter(move |(name, (hash, _))| differs(name, hash)).map(|(name, _)| name)
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.keep(&file_name(&self.digest()), &serde_json::to_string(self)?).map(drop)
    }

    pub fn load(store: &Store, digest: &str) -> Option<Self> {
        serde_json::from_slice(&files::read_plain(&store.folder().join(file_name(digest))).ok()?).ok()
    }
}

fn file_name(digest: &str) -> String {
    format!("fingerprints/{digest}.json")
}

/// What has just vanished, or is not ours to read, could not be reviewed or committed either.
fn is_passable(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
}

fn below<'a>(root: &Path, path: &'a Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

fn name_of(path: &Path) -> String {
    path.to_str().map_or_else(|| path.as_os_str().as_bytes().escape_ascii().to_string(), str::to_owned)
}

/// Covers what git would commit: the content or the link's target, and the executable bit.
fn hash(path: &Path, metadata: &Metadata) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    if metadata.is_symlink() {
        hasher.update(b"l").update(fs::read_link(path)?.as_os_str().as_bytes());
    } else {
        hasher.update(if metadata.mode() & 0o100 == 0 { b"f" } else { b"x" }).update_reader(File::open(path)?)?;
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worktree() -> (tempfile::TempDir, Fingerprint) {
        let root = tempfile::tempdir().unwrap();
        for folder in [".git", ".loop", "target", "logs"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        for (name, content) in [(".gitignore", "target\n"), (".ignore", "a.rs\n"), ("a.rs", "one")] {
            fs::write(root.path().join(name), content).unwrap();
        }
        let first = Fingerprint::take(root.path(), &[], &Fingerprint::default()).unwrap();
        (root, first)
    }

    #[test]
    fn one_changed_byte_is_named_even_with_the_time_set_back() {
        let (root, first) = worktree();
        let file = root.path().join("a.rs");
        let modified = file.metadata().unwrap().modified().unwrap();
        fs::write(&file, "ond").unwrap();
        File::options().write(true).open(&file).unwrap().set_modified(modified).unwrap();
        fs::write(root.path().join(".new"), "").unwrap();
        let second = Fingerprint::take(root.path(), &[], &first).unwrap();
        assert_eq!(second.differences(&first), [".new", "a.rs"]);
        assert_ne!(second.digest(), first.digest());
    }

    #[test]
    fn the_same_content_ignored_files_and_our_own_change_nothing() {
        let (root, first) = worktree();
        for name in ["target/out", ".git/index", ".loop/x", "logs/today", "CROSS-REVIEW-LOOP.json"] {
            fs::write(root.path().join(name), "new").unwrap();
        }
        fs::write(root.path().join("a.rs"), "one").unwrap();
        assert_eq!(Fingerprint::take(root.path(), &["logs/".into()], &first).unwrap().digest(), first.digest());
    }
}
