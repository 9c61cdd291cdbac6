//! Sets of paths, as the settings name them.

use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::rules::machine::setup::{FOLDER, RECORD_FILES};

/// Globs such as those of `fingerprint_exclude`.
#[derive(Debug, Clone, Default)]
pub struct Globs(GlobSet);

impl Globs {
    /// A glob without a slash matches a name at any depth.
    pub fn new(globs: &[impl AsRef<str>]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for glob in globs.iter().map(AsRef::as_ref) {
            let path = glob.trim_end_matches('/');
            let whole = if path.contains('/') { path.trim_start_matches('/').to_owned() } else { format!("**/{path}") };
            set.add(Glob::new(&whole).with_context(|| format!("`{glob}` in the settings is no glob"))?);
        }
        Ok(Self(set.build()?))
    }

    /// The untracked files that no snapshot holds, because loop wrote them.
    pub(super) fn own_files() -> Result<Self> {
        Self::new(&[&RECORD_FILES[..], &[FOLDER]].concat())
    }

    /// Whether a glob matches the path or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        !self.0.is_empty() && path.ancestors().any(|path| !path.as_os_str().is_empty() && self.0.is_match(path))
    }
}
