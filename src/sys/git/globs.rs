//! The paths whose changes void no verdict.

use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

/// What loop itself writes into a worktree: its folder, a record and its older copies, and files being replaced.
const OWN_FILES: [&str; 7] = [
    ".loop",
    "CROSS-REVIEW-LOOP.json",
    "CROSS-REVIEW-LOOP.schema.json",
    "CROSS-REVIEW-LOOP.[0-9]*.json",
    "cross-review-loop.md",
    "cross-review-loop.[0-9]*.md",
    ".loop-tmp-*",
];

/// The `fingerprint_exclude` setting, and the record that loop itself writes.
#[derive(Debug, Clone)]
pub struct Exclusions(GlobSet);

impl Exclusions {
    /// A glob without a slash matches a name at any depth.
    pub fn new(globs: &[String]) -> Result<Self> {
        // A file in `.loop` that the user has added to git is theirs, and counts.
        Self::of(OWN_FILES[1..].iter().copied().chain(globs.iter().map(String::as_str)))
    }

    /// The untracked files that no snapshot holds.
    pub(super) fn own_files() -> Result<Self> {
        Self::of(OWN_FILES)
    }

    pub(super) fn of<'a>(globs: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let path = glob.trim_end_matches('/');
            let whole = if path.contains('/') { path.trim_start_matches('/').to_owned() } else { format!("**/{path}") };
            set.add(Glob::new(&whole).with_context(|| format!("`{glob}` in fingerprint_exclude is no glob"))?);
        }
        Ok(Self(set.build()?))
    }

    /// Whether a glob matches the path or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| !path.as_os_str().is_empty() && self.0.is_match(path))
    }
}
