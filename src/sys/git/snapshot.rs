//! Takes a snapshot: the tree that `git add -A` would give, less untracked secrets. It is built on a copy of the user's index.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::Access;

use super::trees::{Object, SUBMODULE, index_info};
use super::{Globs, LARGEST_FILE, Repo, Trees, fields, nul_separated, shown};
use crate::model::change::Snapshot;
use crate::rules::diff::content;
use crate::rules::diff::secret::{self, SNIFFED};
use crate::sys::files;

/// How much content one snapshot copies, tracked and small files first. The rest is only hashed.
const LARGEST_COPY: u64 = 32 << 20;
/// Remembers the ids of large files, in the worktree's git folder.
const LARGE_FILES: &str = "loop-large-files.json";
/// A file that changed more recently than this may change again without its times showing it.
const SETTLED: Duration = Duration::from_secs(2);

/// Whether a snapshot must be able to show its files, or is only compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Copied,
    Hashed,
}

/// What `git status` says of a worktree.
#[derive(Default)]
struct WorktreeStatus {
    head: Option<String>,
    has_staged: bool,
    /// The paths that differ from the index, each with whether it is untracked.
    dirty: Vec<(PathBuf, bool)>,
}

/// The dirty paths, by how they enter the index.
#[derive(Default)]
struct Updates {
    copied: Vec<PathBuf>,
    hashed: Vec<PathBuf>,
    known: Vec<(PathBuf, Object)>,
    secrets: Vec<String>,
}

impl Trees {
    pub fn snapshot(&mut self, contents: Contents) -> Result<Snapshot> {
        self.snapshot_of(&self.repo.clone(), Path::new(""), contents)
    }

    /// A snapshot of a checkout of this repository's. The repository has the submodules and LFS objects that it lacks.
    pub fn snapshot_checkout(&mut self, checkout: &Repo, contents: Contents) -> Result<Snapshot> {
        self.files.clone_from(&checkout.root);
        self.snapshot_of(checkout, Path::new(""), contents)
    }

    /// The tree that `git commit` would record.
    pub fn staged_tree(&self) -> Result<String> {
        let folder = tempfile::tempdir_in(self.scratch(""))?;
        let index = folder.path().join("index");
        copy_index(&self.repo.git_dir.join("index"), &index).context("cannot copy git's index")?;
        let tree = self.git_in(&self.repo, ["write-tree", "--missing-ok"]).env("GIT_INDEX_FILE", &index).line();
        tree.context("cannot read what is staged; resolve any conflict first")
    }

    /// A snapshot of one file, whether git ignores it or not.
    pub fn snapshot_file(&self, path: &str) -> Result<Snapshot> {
        let id = self.git_in(&self.repo, ["hash-object", "-w", "--no-filters", "--", path]).line()?;
        let tree = self.tree_of([(Path::new(path), &Object::file(id))].into_iter())?;
        Ok(Snapshot { tree, ..Snapshot::default() })
    }

    /// `at` is the repository's path in the outermost one.
    fn snapshot_of(&mut self, repo: &Repo, at: &Path, contents: Contents) -> Result<Snapshot> {
        let folder = tempfile::tempdir_in(self.scratch(""))?;
        let index = folder.path().join("index");
        copy_index(&repo.git_dir.join("index"), &index).context("cannot copy git's index")?;
        let status = ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
        let status = repo.git(status.into_iter().chain(["--untracked-files=all", "--ignore-submodules=none"]));
        let status = parse_status(&status.env("GIT_INDEX_FILE", &index).run()?);
        let Updates { copied, hashed, known, secrets } = self.updates(repo, at, status.dirty, contents)?;
        self.hashed.extend(hashed.iter().chain(known.iter().map(|(path, _)| path)).map(|path| at.join(path)));
        let head_tree = status.head.as_deref().map(|head| repo.tree(head)).transpose()?;
        let is_clean = !status.has_staged && copied.is_empty() && hashed.is_empty() && known.is_empty();
        if let Some(tree) = head_tree.clone().filter(|_| is_clean) {
            return Ok(Snapshot { tree, head: status.head, committed: true, secrets });
        }

        // The copy is read again at once and then deleted, so it needs no checksum.
        let git = |arguments: &[&str]| {
            let settings = ["-c", "index.skipHash=true", "-c", "core.looseCompression=0"];
            self.git_in(repo, [&settings, arguments].concat()).env("GIT_INDEX_FILE", &index)
        };
        for (paths, how) in [(copied, "--add"), (hashed, "--info-only")].iter().filter(|(paths, _)| !paths.is_empty()) {
            let paths = nul_separated(paths.iter().map(PathBuf::as_path));
            git(&["update-index", "--add", "--remove", "--replace", how, "-z", "--stdin"]).input(paths).run()?;
        }
        if !known.is_empty() {
            let entries = index_info(known.iter().map(|(path, object)| (path.as_path(), object)));
            git(&["update-index", "--replace", "-z", "--index-info"]).input(entries).run()?;
        }
        let tree = git(&["write-tree", "--missing-ok"]).line()?;
        Ok(Snapshot { committed: head_tree.as_ref() == Some(&tree), tree, head: status.head, secrets })
    }

    fn updates(&mut self, repo: &Repo, at: &Path, dirty: Vec<(PathBuf, bool)>, contents: Contents) -> Result<Updates> {
        let (own, mut updates, mut small, mut large) = (Globs::own_files()?, Updates::default(), vec![], vec![]);
        for (path, is_untracked) in dirty.into_iter().filter(|(path, untracked)| !(*untracked && own.covers(path))) {
            let whole = repo.root.join(&path);
            if is_untracked {
                self.untracked.insert(at.join(&path));
            }
            let Ok(file) = whole.symlink_metadata() else {
                small.push((false, 0, path));
                continue;
            };
            if file.is_dir() && whole.join(".git").exists() {
                updates
                    .known
                    .extend(self.submodule(repo, at, &path, contents, &mut updates.secrets)?.map(|it| (path, it)));
            } else if is_untracked && file.is_file() && rustix::fs::access(&whole, Access::READ_OK).is_err() {
                // Such a file could be neither reviewed nor committed.
            } else if is_untracked && holds_secrets(&whole) {
                updates.secrets.push(shown(&at.join(&path)));
            } else if file.is_file() && file.len() > LARGEST_FILE {
                large.push((path, file));
            } else {
                small.push((is_untracked, file.len(), path));
            }
        }
        small.sort();
        let mut total = 0;
        for (is_untracked, size, path) in small {
            total += size;
            let is_copied = contents == Contents::Copied && (!is_untracked || total <= LARGEST_COPY);
            if is_copied { &mut updates.copied } else { &mut updates.hashed }.push(path);
        }
        updates.known.extend(self.large_files(repo, large)?);
        Ok(updates)
    }

    /// A submodule's entry: its commit, or its own snapshot's tree while it has uncommitted work.
    /// Another worktree of this same repository has none, since its work is someone else's.
    fn submodule(
        &mut self,
        repo: &Repo,
        at: &Path,
        path: &Path,
        contents: Contents,
        secrets: &mut Vec<String>,
    ) -> Result<Option<Object>> {
        let inner = Repo::open(&repo.root.join(path))?;
        if inner.common_dir == repo.common_dir {
            return Ok(None);
        }
        self.read_from(&inner)?;
        let snapshot =
            self.snapshot_of(&inner, &at.join(path), contents).with_context(|| format!("in {}", shown(path)))?;
        secrets.extend(snapshot.secrets);
        let id = snapshot.head.filter(|_| snapshot.committed).unwrap_or(snapshot.tree);
        Ok(Some(Object { mode: SUBMODULE.to_owned(), id }))
    }

    /// Hashing a gigabyte takes seconds, so an id is reused while the file's size and times are the same.
    fn large_files(&self, repo: &Repo, large: Vec<(PathBuf, Metadata)>) -> Result<Vec<(PathBuf, Object)>> {
        let cache = repo.git_dir.join(LARGE_FILES);
        let read = || serde_json::from_slice::<BTreeMap<String, String>>(&fs::read(&cache).ok()?).ok();
        let (known, mut settled, mut entries) = (read().unwrap_or_default(), BTreeMap::new(), Vec::new());
        for (path, file) in large {
            let stamp =
                format!("{} {} {} {}.{}", shown(&path), file.ino(), file.len(), file.ctime(), file.ctime_nsec());
            let is_settled = chrono::Utc::now().timestamp() - file.ctime() > SETTLED.as_secs() as i64;
            let id = known.get(&stamp).cloned().map_or_else(|| self.hash_large(repo, &path), Ok)?;
            if is_settled {
                settled.insert(stamp, id.clone());
            }
            let mode = if file.mode() & 0o100 == 0 { "100644" } else { "100755" };
            entries.push((path, Object { mode: mode.to_owned(), id }));
        }
        if settled != known {
            // Without the cache the next snapshot is only slower.
            let _ = files::replace(&cache, &serde_json::to_string(&settled)?);
        }
        Ok(entries)
    }

    /// Hashes large files without converting line ends, for which git would load a whole file. A filter such as LFS
    /// takes a stream, and still applies.
    fn hash_large(&self, repo: &Repo, path: &Path) -> Result<String> {
        let on_path = |words: &[&str]| self.git_in(repo, words.iter().map(OsStr::new).chain([path.as_os_str()])).line();
        match on_path(&["check-attr", "filter", "--"])?.ends_with(": unspecified") {
            true => on_path(&["hash-object", "--no-filters", "--"]),
            false => on_path(&["hash-object", "--"]),
        }
    }
}

fn holds_secrets(file: &Path) -> bool {
    secret::secrecy(file, &content::text(&files::read_start(file, SNIFFED).unwrap_or_default())).is_some()
}

/// The copy keeps the index's time, by which git knows the entries whose own times prove nothing.
fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    std::io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

fn parse_status(output: &[u8]) -> WorktreeStatus {
    let mut status = WorktreeStatus::default();
    for record in fields(output) {
        let path = |skipped: usize| {
            let path = record.splitn(skipped + 1, |&byte| byte == b' ').last().unwrap_or_default();
            PathBuf::from(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)))
        };
        match record {
            [b'?', ..] => status.dirty.push((path(1), true)),
            [b'u', ..] => status.dirty.push((path(10), false)),
            [b'1', b' ', staged, unstaged, ..] => {
                status.has_staged |= *staged != b'.';
                if *unstaged != b'.' {
                    status.dirty.push((path(8), false));
                }
            }
            _ => {
                let head = record.strip_prefix(b"# branch.oid ").filter(|id| *id != b"(initial)");
                status.head = head.map(|id| String::from_utf8_lossy(id).into_owned()).or(status.head);
            }
        }
    }
    status
}
