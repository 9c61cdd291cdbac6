//! The difference between two trees, as patches for a reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trees::{Difference, Object, SUBMODULE};
use super::{Exclusions, LARGEST_FILE, Trees, fields, secret, shown};
use crate::model::change::Snapshot;

/// How much content of new files a diff holds. A reviewer can read the others in the worktree.
const NEW_CONTENT: u64 = 16 << 20;
const GENERATED: [&str; 8] = ["lock", "lock.json", "lock.yaml", ".sum", ".min.js", ".snap", ".svg", ".map"];

/// One file's part of a diff.
#[derive(Debug, Clone)]
struct Patch {
    path: String,
    text: String,
}

/// A change, file by file.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    /// Every path that differs, with the one that a reviewer needs most first.
    paths: Vec<String>,
    /// In the same order. A file that is too large or was renamed has none of its own.
    patches: Vec<Patch>,
    /// The files whose content is in no patch.
    unread: Vec<String>,
}

impl Trees {
    /// From a commit to a snapshot. A secret file is only named.
    pub fn diff(&mut self, base: &str, snapshot: &Snapshot) -> Result<Diff> {
        let (mut differences, own) = (self.differences(base, &snapshot.tree)?, Exclusions::new(&[])?);
        // A record holds the findings of the other reviewers.
        differences.retain(|it| !own.covers(&it.path));
        let sizes = self.sizes(differences.iter().filter_map(|it| Some(&it.new.as_ref()?.id)))?;
        let size = |it: &Difference| match &it.new {
            Some(new) if new.mode != SUBMODULE => sizes.get(&new.id).copied().filter(|&size| size <= LARGEST_FILE),
            _ => Some(0),
        };
        let differences = by_importance(differences, &self.tracked_changes(base)?, |it| size(it).unwrap_or(u64::MAX));

        let mut diff = Diff { paths: differences.iter().map(|it| shown(&it.path)).collect(), ..Diff::default() };
        let (mut room, mut readable) = (NEW_CONTENT, Vec::new());
        for (difference, path) in differences.iter().zip(diff.paths.clone()) {
            let needed = size(difference).map(|size| if difference.old.is_none() { size } else { 0 });
            if secret::has_secret_name(&difference.path) || snapshot.secrets.contains(&path) {
                let text =
                    format!("diff --git a/{path} b/{path}\n(It may hold secrets: not shown, and not to be read.)\n");
                diff.patches.push(Patch { path, text });
            } else if let Some(left) = needed.and_then(|size| room.checked_sub(size)) {
                room = left;
                readable.push(difference);
            } else {
                diff.unread.push(path);
            }
        }
        diff.patches.extend(self.patches(&readable)?);
        let ranks: BTreeMap<_, _> = diff.paths.iter().zip(0..).collect();
        diff.patches.sort_by_key(|patch| ranks.get(&patch.path).copied().unwrap_or(usize::MAX));
        Ok(diff)
    }

    /// The paths by which the user's index differs from the base.
    fn tracked_changes(&self, base: &str) -> Result<BTreeSet<PathBuf>> {
        let listed = self.git_in(&self.repo, ["diff-index", "--cached", "--name-only", "-z", base, "--"]).run()?;
        Ok(fields(&listed).map(|path| PathBuf::from(OsStr::from_bytes(path))).collect())
    }

    /// Git compares two trees that hold just these files, so it needs no other file's content.
    fn patches(&self, differences: &[&Difference]) -> Result<Vec<Patch>> {
        let tree = |side: fn(&Difference) -> &Option<Object>| {
            self.tree_of(differences.iter().filter_map(|it| Some((it.path.as_path(), side(it).as_ref()?))))
        };
        let (old, new) = (tree(|it| &it.old)?, tree(|it| &it.new)?);
        let compare = |form: &[&str]| {
            let git = self.git([&["diff-tree", "-r", "-M", "--ignore-submodules=none"], form, &[&old, &new]].concat());
            // A partial clone may have to fetch the base's files.
            git.env("GIT_NO_LAZY_FETCH", "0").run()
        };
        let (names, text) = (compare(&["--name-only", "-z"])?, compare(&["--patch"])?);
        let mut paths = fields(&names).map(|path| shown(Path::new(OsStr::from_bytes(path))));
        let mut patches: Vec<Patch> = Vec::new();
        for line in String::from_utf8_lossy(&text).split_inclusive('\n') {
            // A file that became a link has two parts under the same line.
            if line.starts_with("diff --git ") && patches.last().is_none_or(|last| !last.text.starts_with(line)) {
                patches.push(Patch { path: paths.next().unwrap_or_default(), text: String::new() });
            }
            patches.last_mut().into_iter().for_each(|patch| patch.text.push_str(line));
        }
        Ok(patches)
    }
}

/// Edits come first, then other tracked changes, then untracked files, and generated files last. Within each, the
/// kinds of file take turns, so that hundreds of data files do not push out one source file.
fn by_importance(
    mut differences: Vec<Difference>,
    tracked: &BTreeSet<PathBuf>,
    size: impl Fn(&Difference) -> u64,
) -> Vec<Difference> {
    differences.sort_by_cached_key(&size);
    let mut seen = BTreeMap::new();
    let mut ranked: Vec<_> = differences
        .into_iter()
        .map(|it| {
            let is_generated = GENERATED.iter().any(|end| it.path.as_os_str().as_bytes().ends_with(end.as_bytes()));
            let is_untracked = it.old.is_none() && !tracked.contains(&it.path);
            let class = (is_generated, is_untracked, it.old.is_none() || it.new.is_none());
            let turn = seen.entry((class, it.path.extension().map(OsStr::to_owned))).or_insert(0);
            *turn += 1;
            ((class, *turn), it)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, difference)| difference).collect()
}

impl Diff {
    /// Each file's path and its patch. A file that is too large has none.
    pub fn files(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let patches = self.patches.iter().map(|patch| (patch.path.as_str(), Some(patch.text.as_str())));
        patches.chain(self.unread.iter().map(|path| (path.as_str(), None)))
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Every path that differs, the most important first.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    /// As many whole patches as fit in `cap` bytes, in the order of their paths, and the names of the other files.
    pub fn fit(&self, cap: usize) -> (String, Vec<&str>) {
        let mut room = cap;
        let fits = |patch: &&Patch| room.checked_sub(patch.text.len()).inspect(|&left| room = left).is_some();
        let (mut kept, dropped): (Vec<_>, Vec<_>) = self.patches.iter().partition(fits);
        kept.sort_by_key(|patch| &patch.path);
        (
            kept.iter().map(|patch| patch.text.as_str()).collect(),
            dropped.iter().map(|patch| &patch.path).chain(&self.unread).map(String::as_str).collect(),
        )
    }
}
