//! A hash of every file that git does not ignore, which ties a verdict to the content that was reviewed.
//! It is computed in process, and no model sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::files::TEMPORARY_PREFIX;
use crate::machine::Loop;
use crate::machine::state::FOLDER;
use crate::store::{Store, artifacts};

/// A file that changed this close to a scan may change again without its times showing it.
const RACY_SECONDS: i64 = 2;

/// The inode, size and times that git also trusts. A program can set back `mtime`, but not `ctime`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, u64, i64, i64, i64);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// By path from the root: the hash, and the stamp under which it can be reused.
    files: BTreeMap<String, (String, Option<Stamp>)>,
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
        walk.filter_entry(move |entry| !excluded.is_match(entry.path().strip_prefix(&base).unwrap_or(entry.path())));
        let mut files = BTreeMap::new();
        for entry in walk.build() {
            let entry = match entry {
                Err(error) if error.io_error().is_none_or(is_passable) => continue,
                entry => entry?,
            };
            let Some(metadata) = entry.metadata().ok().filter(|it| it.is_file() || it.is_symlink()) else { continue };
            let name = name_of(entry.path().strip_prefix(root)?);
            let stamp =
                Stamp(metadata.ino(), metadata.len(), metadata.mtime(), metadata.ctime(), metadata.ctime_nsec());
            let hash = match earlier.files.get(&name) {
                Some((hash, known)) if *known == Some(stamp) => hash.clone(),
                _ => match hash(entry.path(), &metadata) {
                    Err(error) if is_passable(&error) => format!("unreadable {stamp:?}"),
                    hash => hash.with_context(|| format!("cannot read {name}"))?,
                },
            };
            files.insert(name, (hash, (metadata.ctime() < now - RACY_SECONDS).then_some(stamp)));
        }
        Ok(Self { files })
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
        let hash = |of: &Self, name: &str| of.files.get(name).map(|(hash, _)| hash.clone());
        let names: BTreeSet<_> = self.files.keys().chain(other.files.keys()).collect();
        names.into_iter().filter(|name| hash(self, name) != hash(other, name)).cloned().collect()
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.keep(&file_name(&self.digest()), &serde_json::to_string(self)?).map(drop)
    }

    pub fn load(store: &Store, digest: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(store.folder().join(file_name(digest))).ok()?).ok()
    }
}

fn file_name(digest: &str) -> String {
    format!("fingerprints/{digest}.json")
}

/// What has just vanished, or is not ours to read, could not be reviewed or committed either.
fn is_passable(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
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
