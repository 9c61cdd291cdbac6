//! What a gate remembers of its conversation, so that a timeout can be continued. It holds no request and no secret.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::marker::beside;
use crate::seat::headless::artifacts::sha256;
use crate::sys::{files, job};

/// How a gate's last run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    TimedOut,
    Completed,
    Failed,
}

/// What is stored of one gate id.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Continuation {
    pub version: u32,
    /// A hash of everything that must be the same for a continuation.
    pub binding: String,
    pub session_id: Option<String>,
    pub state: RunState,
    pub attempt: u64,
    pub continuation: u64,
    pub successes_before: u64,
    pub parent_pid: u32,
    /// The mark that the gate's processes bear.
    #[serde(default)]
    pub job: Option<String>,
}

pub fn path(marker: &Path, gate_id: &str) -> PathBuf {
    beside(marker, ".sessions").join(format!("{}.json", sha256(gate_id.as_bytes())))
}

/// Holds the conversation of a Claude Code that goes through a proxy, for as long as it may be continued.
pub fn private_home(record: &Path) -> PathBuf {
    record.with_extension("home")
}

impl Continuation {
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let damaged = || format!("{} is damaged; keep it for diagnosis, and use another --gate-id", path.display());
        match fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            bytes => {
                let record: Self = serde_json::from_slice(&bytes.with_context(damaged)?).with_context(damaged)?;
                Some(record).filter(|record| record.version == 1).with_context(damaged).map(Some)
            }
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        if let Some(folder) = path.parent() {
            files::private_folder(folder)?;
        }
        files::replace_durably(path, &(serde_json::to_string_pretty(self)? + "\n"))?;
        if matches!(self.state, RunState::Completed | RunState::Failed) && private_home(path).exists() {
            fs::remove_dir_all(private_home(path)).context("cannot remove the reviewer's private folder")?;
        }
        Ok(())
    }
}

/// Call this under the marker's lock. A gate holds that lock until it ends, so a gate that is still `running` has died.
pub async fn clear_dead_gates(marker: &Path) {
    let files = fs::read_dir(beside(marker, ".sessions")).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in files.filter(|path| path.extension().is_some_and(|kind| kind == "json")) {
        if let Ok(Some(mut record @ Continuation { state: RunState::Running, .. })) = Continuation::load(&path) {
            if let Some(mark) = &record.job {
                job::end_orphans(mark).await;
            }
            record.state = RunState::Failed;
            // A failure is ignored here. The gate that needs this record will fail to save too, and report the cause.
            let _ = record.save(&path);
        }
    }
}
