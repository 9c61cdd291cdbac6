//! What `.gitattributes` say of the changed files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trees::Object;
use super::{Trees, nul_separated};

/// The attributes of one file that bear on a review.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Attributes {
    /// The file has a filter other than Git LFS.
    pub is_filtered: bool,
    pub is_generated: bool,
}

impl Trees {
    /// The attributes that the tree gives these paths. A path with none is left out.
    pub(super) fn attributes(&self, tree: &str, paths: &[&Path]) -> Result<BTreeMap<PathBuf, Attributes>> {
        let folders: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let names: Vec<_> = folders.iter().map(|it| it.join(".gitattributes").to_string_lossy().into_owned()).collect();
        let found = self.blobs(tree, &names)?.into_iter().zip(&names);
        let files: Vec<_> = found.filter_map(|(blob, name)| Some((Path::new(name), Object::file(blob?.id)))).collect();
        let source = self.tree_of(files.iter().map(|(path, object)| (*path, object)))?;
        // Git before 2.40 takes attributes only from an index, and later ones may be set to take them from `HEAD`.
        let git = |arguments: &[&str]| {
            self.git(arguments).env("GIT_INDEX_FILE", self.scratch("attributes-index")).env("GIT_ATTR_SOURCE", &source)
        };
        git(&["read-tree", &source]).run()?;
        let asked = git(&["check-attr", "--cached", "-z", "--stdin", "filter", "linguist-generated"]);
        let listed = asked.input(nul_separated(paths.iter().copied())).run()?;
        let mut attributes: BTreeMap<_, Attributes> = BTreeMap::new();
        for record in listed.split(|&byte| byte == 0).collect::<Vec<_>>().chunks_exact(3) {
            let path = || PathBuf::from(OsStr::from_bytes(record[0]));
            match (record[1], record[2]) {
                (_, b"unspecified" | b"unset" | b"") | (b"filter", b"lfs" | b"set") => {}
                (b"filter", _) => attributes.entry(path()).or_default().is_filtered = true,
                (_, b"set" | b"true") => attributes.entry(path()).or_default().is_generated = true,
                _ => {}
            }
        }
        Ok(attributes)
    }
}
