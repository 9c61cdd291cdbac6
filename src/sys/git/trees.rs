//! Compares and keeps trees, in an object folder of our own.
//!
//! Git writes new objects there and reads the repository's as alternates. So no ref names a snapshot, none can be
//! pushed, and `git gc` removes none.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::showing::BATCH;
use super::{Git, Globs, LARGEST_FILE, Repo, fields, lines, shown};
use crate::model::change::Snapshot;
use crate::rules::diff::{content, secret};
use crate::sys::scratch::Scratch;

/// How many loops' snapshots are read at once.
const MOST_OPEN: usize = 64;
pub(super) const SUBMODULE: &str = "160000";

/// A workspace for snapshots. Its objects are deleted with it, unless [`Trees::keep`] has copied them out.
pub struct Trees {
    pub repo: Repo,
    /// The folder that has the files under review, for those too large to be read from git.
    pub(super) files: PathBuf,
    /// The untracked files of the snapshots so far.
    pub(super) untracked: BTreeSet<PathBuf>,
    /// The files of the snapshots so far whose content was not copied.
    pub(super) hashed: BTreeSet<PathBuf>,
    scratch: Scratch,
    /// The object folders of the repository and of its submodules.
    sources: BTreeSet<PathBuf>,
    kept: Vec<PathBuf>,
}

/// A mode and an object id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Object {
    pub mode: String,
    pub id: String,
}

impl Object {
    pub fn file(id: String) -> Self {
        Self { mode: "100644".to_owned(), id }
    }
}

/// A path that differs between two trees. A side is `None` where the path is absent.
#[derive(Debug, Clone)]
pub(super) struct Difference {
    pub path: PathBuf,
    pub old: Option<Object>,
    pub new: Option<Object>,
}

impl Trees {
    pub fn new(repo: &Repo) -> Result<Self> {
        super::ensure_version()?;
        let scratch = Scratch::new()?;
        fs::create_dir_all(scratch.path().join("objects/info"))?;
        let (untracked, hashed, sources, kept) = Default::default();
        let mut trees =
            Self { repo: repo.clone(), files: repo.root.clone(), untracked, hashed, scratch, sources, kept };
        trees.read_from(repo).map(|()| trees)
    }

    pub fn is_untracked(&self, path: &Path) -> bool {
        self.untracked.contains(path)
    }

    pub(super) fn is_hashed(&self, path: &Path) -> bool {
        self.hashed.contains(path)
    }

    /// The untracked files of the snapshots so far.
    pub fn untracked_paths(&self) -> BTreeSet<String> {
        self.untracked.iter().map(|path| shown(path)).collect()
    }

    /// Reads the snapshots that were kept in this folder too.
    pub fn open_kept(&mut self, folder: PathBuf) -> Result<()> {
        if !folder.is_dir() || self.kept.contains(&folder) {
            return Ok(());
        }
        // Git opens every folder for each command.
        if self.kept.len() == MOST_OPEN {
            self.kept.remove(1);
        }
        self.kept.push(folder);
        self.write_alternates()
    }

    pub(super) fn read_from(&mut self, repo: &Repo) -> Result<()> {
        self.sources.insert(repo.common_dir.join("objects"));
        self.write_alternates()
    }

    fn write_alternates(&self) -> Result<()> {
        let lines: Vec<_> = self.sources.iter().chain(&self.kept).map(|path| path.as_os_str().as_bytes()).collect();
        fs::write(self.scratch("objects/info/alternates"), lines.join(&b'\n')).context("cannot write a temporary file")
    }

    pub(super) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(super) fn git_in(&self, repo: &Repo, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        // A partial clone would ask its remote for each file that we left out on purpose.
        repo.git(arguments).env("GIT_OBJECT_DIRECTORY", self.scratch("objects")).env("GIT_NO_LAZY_FETCH", "1")
    }

    /// A command that sees only objects. No `.gitattributes` of the work under review can hide a file from it.
    pub(super) fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        let mut git = self.git_in(&self.repo, arguments).env("GIT_INDEX_FILE", self.scratch("no-index"));
        git.command.current_dir(self.scratch.path());
        git.env("GIT_DIR", &self.repo.git_dir).env("GIT_WORK_TREE", self.scratch.path())
    }

    /// The paths that differ between two trees or commits, less the excluded ones.
    pub fn changed(&mut self, from: &str, to: &str, excluded: &Globs) -> Result<Vec<String>> {
        let differences = self.differences(from, to)?;
        Ok(differences.iter().filter(|it| !excluded.covers(&it.path)).map(|it| shown(&it.path)).collect())
    }

    /// The paths among `changed` whose work is undone, as by `git stash`, `git checkout` or `git reset`.
    pub fn vanished(&mut self, base: &str, old: &Snapshot, new: &Snapshot, changed: &[String]) -> Result<Vec<String>> {
        let mut paths = |from: &str, to: &str| -> Result<BTreeSet<String>> {
            Ok(self.differences(from, to)?.iter().map(|it| shown(&it.path)).collect())
        };
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        let (work, left) = (paths(base, &old.tree)?, paths(base, &new.tree)?);
        let uncommitted = paths(old.head.as_deref().unwrap_or(base), &new.tree)?;
        let lost_commits =
            old.head.as_ref().is_some_and(|old| new.head.as_ref().is_none_or(|new| !self.repo.is_ancestor(old, new)));
        let is_undone = |path: &String| lost_commits || !left.contains(path) || !uncommitted.contains(path);
        Ok(changed.iter().filter(|&path| work.contains(path) && is_undone(path)).cloned().collect())
    }

    /// Each file that differs, also inside submodules.
    pub(super) fn differences(&mut self, from: &str, to: &str) -> Result<Vec<Difference>> {
        self.differences_below(Path::new(""), from, to, &mut Vec::new())
    }

    /// The differences between two trees. Also gathers the ids of the new side's subtrees.
    fn differences_below(
        &mut self,
        at: &Path,
        from: &str,
        to: &str,
        trees: &mut Vec<String>,
    ) -> Result<Vec<Difference>> {
        let mut all = Vec::new();
        for difference in self.own_differences(at, from, to, trees)? {
            match self.submodule_trees(&difference) {
                Some((old, new)) => all.extend(self.differences_below(&difference.path, &old, &new, trees)?),
                None => all.push(difference),
            }
        }
        Ok(all)
    }

    /// The differences within one repository, where a submodule counts as a single entry.
    fn own_differences(&self, at: &Path, from: &str, to: &str, trees: &mut Vec<String>) -> Result<Vec<Difference>> {
        let mut all = Vec::new();
        if from == to {
            return Ok(all);
        }
        trees.push(to.to_owned());
        let output =
            self.git(["diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none", from, to]).run()?;
        let mut fields = fields(&output);
        while let (Some(record), Some(path)) = (fields.next(), fields.next()) {
            let record = String::from_utf8_lossy(record);
            let [old_mode, new_mode, old_id, new_id, _] = record.split([':', ' ']).skip(1).collect::<Vec<_>>()[..]
            else {
                continue;
            };
            if new_mode == "040000" {
                trees.push(new_id.to_owned());
            }
            let side = |mode: &str, id: &str| {
                (!matches!(mode, "000000" | "040000")).then(|| Object { mode: mode.to_owned(), id: id.to_owned() })
            };
            let path = at.join(OsStr::from_bytes(path));
            let difference = Difference { path, old: side(old_mode, old_id), new: side(new_mode, new_id) };
            if difference.old.is_some() || difference.new.is_some() {
                all.push(difference);
            }
        }
        Ok(all)
    }

    /// The two trees of a submodule that differs, if this machine has both.
    fn submodule_trees(&mut self, difference: &Difference) -> Option<(String, String)> {
        let is_submodule = |side: &Object| side.mode == SUBMODULE;
        let new = difference
            .new
            .as_ref()
            .filter(|new| is_submodule(new) && difference.old.as_ref().is_none_or(is_submodule))?;
        // A submodule that is not checked out, as on another branch, may still have its objects in the git folder.
        let checked_out = Repo::open(&self.repo.root.join(&difference.path)).map(|inner| inner.common_dir);
        let objects =
            checked_out.unwrap_or(self.repo.common_dir.join("modules").join(&difference.path)).join("objects");
        if objects.is_dir() && self.sources.insert(objects) {
            self.write_alternates().ok()?;
        }
        let tree = |side: &Object| self.git(["rev-parse", "--verify", &format!("{}^{{tree}}", side.id)]).line().ok();
        Some((difference.old.as_ref().map_or_else(|| self.repo.empty_tree().ok(), tree)?, tree(new)?))
    }

    /// The size of each of these objects that is at hand.
    pub(super) fn sizes<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Result<BTreeMap<String, u64>> {
        let listed = self.git(["cat-file", "--batch-check=%(objectname) %(objectsize)"]).input(lines(ids)).line()?;
        let size = |line: &str| line.split_once(' ').and_then(|(id, size)| Some((id.to_owned(), size.parse().ok()?)));
        Ok(listed.lines().filter_map(size).collect())
    }

    /// The content of each of these objects that is at hand.
    pub(super) fn contents<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Result<BTreeMap<String, Vec<u8>>> {
        let (asked, mut contents) = (lines(ids), BTreeMap::new());
        if asked.is_empty() {
            return Ok(contents);
        }
        let output = self.git(["cat-file", "--batch=%(objectname) %(objectsize)"]).input(asked).run()?;
        let mut rest = &output[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            if let Some((id, size)) = header.split_once(' ')
                && let Some((content, after)) = size.parse().ok().and_then(|size| rest.split_at_checked(size))
            {
                contents.insert(id.to_owned(), content.to_vec());
                rest = after.get(1..).unwrap_or_default();
            }
        }
        Ok(contents)
    }

    /// Copies what the tree adds to `since` into the folder. Large files are left out, and so are files of secrets:
    /// those that their name or content gives away, and those among `secrets`.
    pub fn keep(&mut self, since: Option<&str>, tree: &str, secrets: &[String], folder: &Path) -> Result<()> {
        let since = since.map_or_else(|| self.repo.empty_tree(), |since| Ok(since.to_owned()))?;
        let mut subtrees = Vec::new();
        let differences = self.differences_below(Path::new(""), &since, tree, &mut subtrees)?;
        let files = differences.iter().filter_map(|it| Some((it.path.as_path(), it.new.as_ref()?)));
        let files: Vec<_> = files.filter(|(_, file)| file.mode != SUBMODULE).collect();
        let mut sizes = self.sizes(subtrees.iter().chain(files.iter().map(|(_, file)| &file.id)))?;
        sizes.retain(|_, size| *size <= LARGEST_FILE);
        let (mut batch, mut total) = (Vec::new(), 0);
        for (index, &(path, file)) in files.iter().enumerate() {
            if secret::by_name(path).is_some() || secrets.contains(&shown(path)) {
                sizes.remove(&file.id);
            } else if let Some(size) = sizes.get(&file.id) {
                batch.push((path, &file.id));
                total += size;
            }
            if total > BATCH || index + 1 == files.len() {
                for id in self.holding_secrets(&std::mem::take(&mut batch))? {
                    sizes.remove(id);
                }
                total = 0;
            }
        }
        let small = lines(sizes.keys());
        if small.is_empty() {
            return Ok(());
        }
        let packs = folder.join("pack");
        fs::create_dir_all(&packs).with_context(|| format!("cannot create {}", packs.display()))?;
        let pack = self.git(["pack-objects", "--quiet", "--window=0", "--stdout"]).input(small).run()?;
        let index = self.repo.git(["-c", "core.fsync=pack,pack-metadata", "index-pack", "--stdin"]);
        index.env("GIT_OBJECT_DIRECTORY", folder).input(pack).run().map(drop)
    }

    /// The ids of those files that their content shows to hold secrets.
    fn holding_secrets<'a>(&self, files: &[(&Path, &'a String)]) -> Result<Vec<&'a String>> {
        let contents = self.contents(files.iter().map(|(_, id)| *id))?;
        let is_secret = |(path, id): &&(&Path, &String)| {
            let text = contents.get(*id).map(|bytes| content::text(bytes)).unwrap_or_default();
            secret::secrecy(path, &text).is_some() || secret::has_private_key(&text)
        };
        Ok(files.iter().filter(is_secret).map(|(_, id)| *id).collect())
    }

    /// The tree with these paths as they are in `source`. A path inside a submodule restores the whole submodule.
    pub fn restore(&self, tree: &str, source: &str, paths: &BTreeSet<&str>) -> Result<String> {
        if paths.is_empty() {
            return Ok(tree.to_owned());
        }
        let holds_one = |path: &Path| {
            let (name, below) = (shown(path), format!("{}/", shown(path)));
            paths.contains(name.as_str())
                || paths.range(below.as_str()..).next().is_some_and(|it| it.starts_with(&below))
        };
        self.restore_where(tree, source, holds_one)
    }

    /// The tree with each chosen path restored to its entry in `source`.
    pub fn restore_where(&self, tree: &str, source: &str, is_chosen: impl Fn(&Path) -> bool) -> Result<String> {
        let mut differences = self.own_differences(Path::new(""), source, tree, &mut Vec::new())?;
        differences.retain(|it| is_chosen(&it.path));
        if differences.is_empty() {
            return Ok(tree.to_owned());
        }
        self.with_entries(tree, differences.iter().map(|it| (it.path.as_path(), it.old.as_ref())))
    }

    /// The tree with these entries set. A path whose entry is `None` is removed.
    fn with_entries<'a>(
        &self,
        tree: &str,
        entries: impl Iterator<Item = (&'a Path, Option<&'a Object>)>,
    ) -> Result<String> {
        let removal = Object { mode: "0".to_owned(), id: "0".repeat(tree.len()) };
        let folder = tempfile::tempdir_in(self.scratch.path())?;
        let git = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", folder.path().join("index"));
        git(&["read-tree", tree]).run()?;
        let entries = index_info(entries.map(|(path, object)| (path, object.unwrap_or(&removal))));
        git(&["update-index", "--replace", "-z", "--index-info"]).input(entries).run()?;
        git(&["write-tree", "--missing-ok"]).line()
    }

    /// A tree of just these files.
    pub(super) fn tree_of<'a>(&self, files: impl Iterator<Item = (&'a Path, &'a Object)>) -> Result<String> {
        let folder = tempfile::tempdir_in(self.scratch.path())?;
        let git = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", folder.path().join("index"));
        git(&["update-index", "-z", "--index-info"]).input(index_info(files)).run()?;
        git(&["write-tree", "--missing-ok"]).line()
    }
}

/// The input of `git update-index -z --index-info`.
pub(super) fn index_info<'a>(files: impl Iterator<Item = (&'a Path, &'a Object)>) -> Vec<u8> {
    let line = |(path, file): (&Path, &Object)| {
        [format!("{} {}\t", file.mode, file.id).as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
    };
    files.flat_map(line).collect()
}
