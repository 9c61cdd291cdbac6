//! One loop's folder: its state, its log, and every request and answer.
//!
//! Any process may change the state, in a transaction under a lock. So an order works alike whether a router runs or
//! not, and the router acts only on what has been saved.

pub mod artifacts;
pub mod catalog;
mod events;
pub mod lease;
pub mod plan_log;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde::{Deserialize, Serialize};

pub use self::events::EventTail;
use crate::files;
use crate::machine::steering::Refusal;
use crate::machine::{Input, Loop};
use crate::model::event::{Event, EventKind};

const VERSION: u32 = 1;
const STATE: &str = "state.json";

#[derive(Serialize, Deserialize)]
struct Versioned<State> {
    version: u32,
    #[serde(rename = "loop")]
    state: State,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    folder: PathBuf,
}

/// Changes with every save.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision(u64, i64, i64, u64);

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn create(state: &Loop, events: &[Event]) -> Result<Self> {
        let store = Self::at(state.folder());
        files::private_folder(&store.folder)?;
        artifacts::publish(state)?;
        store.save(state)?;
        store.log(events)?;
        catalog::register(state);
        Ok(store)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn revision(&self) -> Revision {
        let of = |file: fs::Metadata| Revision(file.ino(), file.mtime(), file.mtime_nsec(), file.len());
        self.folder.join(STATE).metadata().map(of).unwrap_or_default()
    }

    pub fn load(&self) -> Result<Loop> {
        let path = self.folder.join(STATE);
        let bytes = files::read_plain(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let damaged =
            || format!("{} is damaged; start a new loop, and keep this folder for its answers", path.display());
        let version = serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes).with_context(damaged)?.version;
        ensure!(version <= VERSION, "{} was written by a newer loop; upgrade this one", path.display());
        Ok(serde_json::from_slice::<Versioned<Loop>>(&bytes).with_context(damaged)?.state)
    }

    fn save(&self, state: &Loop) -> Result<()> {
        files::replace(&self.folder.join(STATE), &serde_json::to_string(&Versioned { version: VERSION, state })?)
    }

    /// Held for the length of one transaction. It is a file of its own, because the state's file is replaced.
    pub fn lock(&self) -> Result<File> {
        let lock = files::open_own(&self.folder.join("state.lock"))?;
        lock.lock().context("cannot lock the loop's state")?;
        Ok(lock)
    }

    /// Applies all of the inputs and saves the result, or else none of them.
    pub fn apply(&self, inputs: impl IntoIterator<Item = Input>) -> Result<Result<Loop, Refusal>> {
        let _lock = self.lock()?;
        let (mut state, mut events) = (self.load()?, Vec::new());
        for input in inputs {
            match state.handle(Utc::now(), input) {
                Ok(more) => events.extend(more),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        self.save(&state)?;
        if !events.is_empty() {
            // The state is what counts, and it is safe. The log and the record only follow it.
            let _ = self.log(&events);
            self.publish(&state);
        }
        Ok(Ok(state))
    }

    /// Brings the record up to date. Call it under the lock.
    pub fn publish(&self, state: &Loop) {
        if let Err(error) = artifacts::publish(state) {
            self.warn(state, &format!("the record is out of date: {error:#}"));
        }
    }

    pub fn warn(&self, state: &Loop, message: &str) {
        let event =
            Event { at: Utc::now(), kind: EventKind::Warning, cycle: state.cycle(), message: message.to_owned() };
        if self.log(&[event]).is_err() {
            eprintln!("loop: {message}");
        }
    }

    /// Writes `SUBFOLDER/NAME` and returns its whole path.
    pub fn keep(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::private_folder(&self.folder)?;
        files::private_folder(path.parent().unwrap_or(&self.folder))?;
        files::replace(&path, content).map(|()| path)
    }

    /// A state can name commands to run, and a stranger's branch can carry a `.loop` folder.
    pub fn ensure_ours(&self, state: &Loop) -> Result<()> {
        let folder = self.folder.symlink_metadata()?;
        let private =
            folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw() && folder.mode() & 0o077 == 0;
        ensure!(
            private && state.folder() == self.folder,
            "{} was moved, or is not private to you, so it can be read but not run; start a new loop",
            self.folder.display()
        );
        Ok(())
    }
}
