//! The difference between two trees, as reviewers get it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::showing::{Showing, Sides};
use super::trees::{Difference, Object};
use super::{Globs, Trees, fields, shown};
use crate::model::change::Snapshot;
use crate::model::coverage::{Omission, Unshown};
use crate::redact::Masked;
use crate::rules::diff::content::{LARGEST_LOCK_DIFF, is_lock_file};
use crate::rules::diff::{Diff, Patch};

/// What decides how a change is shown. The change itself sets none of it.
pub struct DiffTerms<'a> {
    /// The commit whose attributes say which files are generated.
    pub base: &'a str,
    /// More generated files.
    pub generated: &'a Globs,
    /// How many bytes of new files could be shown at most. No more than that is compared.
    pub room: u64,
}

impl Trees {
    /// From a commit or tree to a snapshot.
    pub fn diff(&mut self, from: &str, to: &Snapshot, terms: &DiffTerms<'_>) -> Result<Diff> {
        let differences = self.differences(from, &to.tree)?;
        let mut diff = Diff { paths: differences.iter().map(|it| shown(&it.path)).collect(), ..Diff::default() };
        let mut files = self.showings(&differences, &to.tree, terms)?;
        files.sort_by_key(|file| (self.is_untracked(&file.difference.path), file.bytes));
        // A file that was moved is no new content.
        let removed = files.iter().filter(|file| file.difference.new.is_none()).map(|file| file.bytes);
        let (mut room, mut compared) = (terms.room.saturating_add(removed.sum()), Vec::new());
        for mut file in files {
            if file.sides.is_some() && file.difference.old.is_none() {
                match room.checked_sub(file.bytes) {
                    Some(left) => room = left,
                    None => (file.sides, file.omission) = (None, Some(Omission::PastCap)),
                }
            }
            if let Some(reason) = file.omission {
                diff.unshown.push(self.unshown(&file, reason));
            }
            if file.sides.is_some() {
                compared.push(file);
            }
        }
        let by_path: BTreeMap<_, _> = compared.iter().map(|file| (&file.difference.path, file)).collect();
        for (path, text) in self.patches(&compared)? {
            let Some(file) = by_path.get(&path) else { continue };
            if is_lock_file(&path) && text.len() > LARGEST_LOCK_DIFF {
                diff.unshown.push(self.unshown(file, Omission::LockFile));
            } else {
                let (is_tracked, is_deletion) = (!self.is_untracked(&path), file.difference.new.is_none());
                diff.patches.push(Patch { path: shown(&path), text, is_tracked, is_deletion });
            }
        }
        for path in &to.secrets {
            diff.unshown.push(Unshown { path: path.clone(), reason: Omission::Secret, bytes: 0, tracked: false });
        }
        diff.unshown.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(diff)
    }

    fn unshown(&self, file: &Showing<'_>, reason: Omission) -> Unshown {
        let path = &file.difference.path;
        Unshown { path: shown(path), reason, bytes: file.bytes, tracked: !self.is_untracked(path) }
    }

    /// Git compares two trees that hold just these files, so it needs no other file's content.
    fn patches(&self, files: &[Showing<'_>]) -> Result<Vec<(PathBuf, Masked)>> {
        let sides = || files.iter().filter_map(|file| Some((file.difference, file.sides.as_ref()?)));
        let rewritten = self.store_texts(sides().flat_map(|(_, sides)| sides.texts()))?;
        let object = |side: &Option<Object>, text: &Option<String>| {
            let side = side.clone()?;
            Some(Object { id: text.as_ref().map_or(side.id, |text| rewritten[text.as_str()].clone()), ..side })
        };
        let (mut old, mut new, mut patches) = (Vec::new(), Vec::new(), Vec::new());
        for (Difference { path, old: before, new: after }, Sides { old: was, new: is, hides_old }) in sides() {
            let (before, after) = (object(before, was).filter(|_| !hides_old), object(after, is));
            if before == after {
                let (name, note) = (shown(path), "Only its encoding, or text that is masked, has changed.");
                patches.push((path.clone(), format!("diff --git a/{name} b/{name}\n({note})\n")));
            }
            if let Some(object) = before {
                old.push((path.as_path(), object));
            }
            if let Some(object) = after {
                new.push((path.as_path(), object));
            }
        }
        let tree = |files: &[(&Path, Object)]| self.tree_of(files.iter().map(|(path, object)| (*path, object)));
        let (old, new) = (tree(&old)?, tree(&new)?);
        let compare = |form: &[&str]| {
            self.git([&["diff-tree", "-r", "-M", "--ignore-submodules=none"], form, &[&old, &new]].concat()).run()
        };
        let (names, text) = (compare(&["--name-only", "-z"])?, compare(&["--patch", "--text"])?);
        let mut paths = fields(&names).map(|path| PathBuf::from(OsStr::from_bytes(path)));
        let mut header = "";
        let text = String::from_utf8_lossy(&text);
        for line in text.split_inclusive('\n') {
            // A file that became a link has two parts under the same line.
            if line.starts_with("diff --git ") && line != header {
                header = line;
                patches.push((paths.next().unwrap_or_default(), String::new()));
            }
            if let Some((_, patch)) = patches.last_mut() {
                patch.push_str(line);
            }
        }
        Ok(patches.into_iter().map(|(path, patch)| (path, Masked::from(patch.as_str()))).collect())
    }

    /// Makes an object of each text, and gives its id.
    fn store_texts<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<BTreeMap<&'a str, String>> {
        let texts: BTreeSet<_> = texts.collect();
        if texts.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut names = String::new();
        for (number, text) in texts.iter().enumerate() {
            fs::write(self.scratch(&format!("text-{number}")), text)?;
            names += &format!("text-{number}\n");
        }
        let ids = self.git(["hash-object", "-w", "--no-filters", "--stdin-paths"]).input(names).line()?;
        Ok(texts.into_iter().zip(ids.lines().map(str::to_owned)).collect())
    }
}
