//! One loop's folder: its state, its log, and every request and answer.
//!
//! Any process may change the state, in a transaction under a lock. So an order works alike whether a router runs or
//! not, and the router acts only on what has been saved.

pub mod artifacts;
pub mod book;
pub mod catalog;
pub mod checkouts;
mod events;
pub mod lease;
pub mod location;
mod migration;
mod plan_log;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod waivers;

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde::{Deserialize, Serialize};

pub use self::events::EventTail;
use crate::model::event::{Event, EventKind};
use crate::rules::machine::steering::Refusal;
use crate::rules::machine::{Input, Loop};
use crate::sys::files;
use crate::sys::git::Repo;

const VERSION: u32 = 3;
const STATE: &str = "state.json";

#[derive(Serialize, Deserialize)]
struct Versioned<State> {
    version: u32,
    #[serde(rename = "loop")]
    state: State,
}

/// Why a state cannot be used. The advice is kept apart for a caller that has advice of its own.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {advice}")]
struct UnusableState {
    cause: String,
    advice: &'static str,
}

/// The folder of one loop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    folder: PathBuf,
}

/// Changes with every save.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision(u64, i64, i64, u64);

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The folder of a loop that is about to start.
    pub fn prepare(repo: &Repo, id: &str) -> Result<Self> {
        let store = Self::at(location::home(repo).join(id));
        files::private_folder(&store.folder).map(|()| store)
    }

    /// Saves the loop's first state. From then on, commands can find the loop.
    pub fn create(&self, repo: &Repo, state: &Loop, events: &[Event]) -> Result<()> {
        self.link(repo)?;
        self.log(events)?;
        let _lock = self.lock()?;
        self.save(state)?;
        // The record comes last, since a program that sees it may ask for the loop at once.
        artifacts::publish(self, state).inspect_err(|_| _ = fs::remove_file(self.folder.join(STATE)))?;
        catalog::register(self);
        Ok(())
    }

    pub fn id(&self) -> &str {
        self.folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The folder with the git objects of the loop's snapshots.
    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn revision(&self) -> Revision {
        let of = |file: fs::Metadata| Revision(file.ino(), file.mtime(), file.mtime_nsec(), file.len());
        self.folder.join(STATE).metadata().map(of).unwrap_or_default()
    }

    /// Reads the state. If the worktree has been moved, the state's paths are those of its new place.
    pub fn load(&self) -> Result<Loop> {
        let path = self.folder.join(STATE);
        let bytes = files::read_plain(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let damaged = || UnusableState {
            cause: format!("{} is damaged", path.display()),
            advice: "start a new loop, and keep this folder for its answers",
        };
        let version = serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes).with_context(damaged)?.version;
        if version > VERSION {
            let cause = format!("{} was written by a newer loop", path.display());
            bail!(UnusableState { cause, advice: "upgrade this one" });
        }
        let mut state = serde_json::from_slice::<Versioned<Loop>>(&bytes).with_context(damaged)?.state;
        if let Some(root) = self.moved_root(&state.setup().root) {
            state.move_to(root);
        }
        Ok(state)
    }

    fn save(&self, state: &Loop) -> Result<()> {
        files::replace(&self.folder.join(STATE), &serde_json::to_string(&Versioned { version: VERSION, state })?)
    }

    /// Locks the state for one transaction. The lock is a separate file, because each save replaces the state's file.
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
            // The state is saved, and only the state counts. A failure to write the log or the record is no error.
            let _ = self.log(&events);
            self.publish(&state);
        }
        Ok(Ok(state))
    }

    /// Brings the record up to date. Call it under the lock.
    pub fn publish(&self, state: &Loop) {
        // The loop needs no link itself, and the next event tries again.
        if let Some(repo) = self.worktree(state) {
            let _ = self.link(&repo);
        }
        if let Err(error) = artifacts::publish(self, state) {
            self.warn(state, &format!("the record is out of date: {error:#}"));
        }
    }

    pub fn warn(&self, state: &Loop, message: &str) {
        let event =
            Event { at: Utc::now(), kind: EventKind::Warning, cycle: state.cycle(), message: message.to_owned() };
        // A terminal may be showing the dashboard, which nothing must print over.
        if self.log(&[event]).is_err() && !io::stderr().is_terminal() {
            // A router's stderr is a file on the same disk, and `eprintln!` panics if that is full.
            let _ = writeln!(io::stderr(), "loop: {message}");
        }
    }

    /// Writes `SUBFOLDER/NAME` and returns its whole path.
    pub fn keep(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::private_folder(&self.folder)?;
        files::private_folder(path.parent().unwrap_or(&self.folder))?;
        files::replace(&path, content).map(|()| path)
    }

    /// Refuses to run a loop that this user did not start here. A state can name commands to run, and a
    /// stranger's branch can carry a `.loop` folder.
    pub fn ensure_ours(&self, state: &Loop) -> Result<()> {
        let is_at_home = Repo::open(&state.setup().root).is_ok_and(|repo| self.belongs_to(&repo));
        ensure!(
            self.is_private() && is_at_home,
            "loop {} can be read but not run: its worktree was removed or copied, it is not private to you, or an older \
             loop still routes it; start a new loop",
            self.id()
        );
        Ok(())
    }

    fn is_private(&self) -> bool {
        let is_mine = |uid| uid == rustix::process::geteuid().as_raw();
        self.folder.symlink_metadata().is_ok_and(|it| it.is_dir() && is_mine(it.uid()) && it.mode() & 0o077 == 0)
    }
}
