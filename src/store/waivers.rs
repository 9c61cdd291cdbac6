//! The waivers of a repository, which all its worktrees share and `prune` leaves alone.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::id::WaiverId;
use crate::model::waiver::Waiver;
use crate::sys::files;
use crate::sys::git::Repo;

const VERSION: u32 = 1;

/// The content of `waivers.json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waivers {
    version: u32,
    /// No id is given twice, since loops refer to waivers by id.
    last_id: u32,
    /// Oldest first.
    pub waivers: Vec<Waiver>,
}

impl Waivers {
    pub fn load(repo: &Repo) -> Result<Self> {
        let path = path(repo);
        if !path.exists() {
            return Ok(Self::default());
        }
        let damaged = || format!("{} is damaged; remove it, which forgets the waivers", path.display());
        let stored: Self = serde_json::from_slice(&files::read_plain(&path)?).with_context(damaged)?;
        ensure!(stored.version <= VERSION, "{} was written by a newer loop; upgrade this one", path.display());
        Ok(stored)
    }

    /// Applies `change` to the repository's waivers and saves them, unless `change` fails.
    pub fn update<T>(repo: &Repo, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let path = path(repo);
        files::make_parent(&path)?;
        let lock: File = files::open_own(&path.with_extension("lock"))?;
        lock.lock().context("cannot lock the waivers")?;
        let mut stored = Self { version: VERSION, ..Self::load(repo)? };
        let result = change(&mut stored)?;
        files::replace_privately(&path, &serde_json::to_string_pretty(&stored)?).map(|()| result)
    }

    pub fn next_id(&mut self) -> WaiverId {
        self.last_id = self.last_id.saturating_add(1);
        WaiverId(self.last_id)
    }
}

fn path(repo: &Repo) -> PathBuf {
    repo.common_dir.join("loop/waivers.json")
}
