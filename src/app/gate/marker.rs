//! The counters that cap the reviews of each artifact.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::sys::files;

/// Of attempts, and of successes.
pub const CAP: u64 = 2;

/// How often one artifact has been reviewed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub attempts: u64,
    pub successes: u64,
}

/// A marker file, locked for as long as this lives.
pub struct Marker {
    path: PathBuf,
    _lock: File,
}

/// The path with more added to its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Marker {
    /// Waits behind any other gate on this marker.
    pub fn lock(path: &Path) -> Result<Self> {
        files::make_parent(path)?;
        let lock = files::open_own(&beside(path, ".lock"))?;
        lock.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn read(&self) -> Result<BTreeMap<String, Counts>> {
        let damaged = || {
            format!("{} is damaged; keep a copy for diagnosis, then delete it but not its lock", self.path.display())
        };
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            bytes => bytes.with_context(damaged)?,
        };
        let entries: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&bytes).with_context(damaged)?;
        let counts = |(key, entry): (String, serde_json::Value)| match entry.as_u64() {
            // The older form counted only successes.
            Some(count) => Some((key, Counts { attempts: count, successes: count })),
            None => Some((key, Counts::deserialize(&entry).ok().filter(|_| entry.is_object())?)),
        };
        entries.into_iter().map(counts).collect::<Option<_>>().with_context(damaged)
    }

    pub fn write(&self, key: &str, counts: Counts) -> Result<()> {
        let mut entries = self.read()?;
        entries.insert(key.to_owned(), counts);
        files::replace_durably(&self.path, &(serde_json::to_string_pretty(&entries)? + "\n"))
    }
}
