//! Deletes loops that ended long ago.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;

use super::check::Checker;
use crate::model::between;
use crate::rules::machine::Loop;
use crate::seat::launch;
use crate::store::{Store, catalog, checkouts, location};
use crate::sys::git::Repo;

/// Which loops go.
pub struct Pruning {
    pub older_than: Duration,
    pub include_checked: bool,
    pub dry_run: bool,
}

/// Why a loop stays.
#[derive(Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeepReason {
    Running,
    Recent,
    Checked,
    Unreadable,
    Link,
}

/// One loop, with no reason if it goes.
#[derive(Serialize, schemars::JsonSchema)]
pub struct PrunedLoop {
    pub id: String,
    pub folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<KeepReason>,
}

/// The worktree's own loops, and those of the repository's removed worktrees, which have no other place to be pruned from.
pub fn loops_of(root: &Path) -> Result<Vec<Store>> {
    let (repo, mut stores) = (Repo::open(root)?, catalog::in_worktree(root));
    let is_orphan = |store: &Store| store.load().is_ok_and(|state| store.worktree(&state).is_none());
    stores.extend(catalog::in_repository(&repo).into_iter().filter(is_orphan));
    Ok(stores)
}

impl Pruning {
    /// `stores` are latest first.
    pub fn run(&self, stores: &[Store]) -> Result<Vec<PrunedLoop>> {
        let mut rows = Vec::new();
        let mut by_worktree: BTreeMap<_, Vec<_>> = BTreeMap::new();
        stores.iter().for_each(|store| by_worktree.entry(store.folder().parent()).or_default().push(store));
        for stores in by_worktree.values() {
            rows.extend(self.prune_worktree(stores)?);
        }
        if !self.dry_run {
            checkouts::remove_abandoned();
            launch::remove_unused_folders();
        }
        Ok(rows)
    }

    fn prune_worktree(&self, stores: &[&Store]) -> Result<Vec<PrunedLoop>> {
        let repo = stores.iter().find_map(|store| store.worktree(&store.load().ok()?));
        // `resume` and `extend` take this too, so no loop comes back to life between the look and the removal.
        let _lock = repo.as_ref().filter(|_| !self.dry_run).map(catalog::hold_starts).transpose()?;
        let passed_code = |state: Loop| {
            state.has_passed() && state.round().is_some() && state.reviews_code() && state.setup().checkout.is_none()
        };
        let latest_pass = stores.iter().find(|store| repo.is_some() && store.load().is_ok_and(passed_code));
        let any_worktree = repo.clone().or_else(|| Repo::open(&catalog::current_worktree()?).ok());
        let cancelling = any_worktree.map(|repo| Checker::new(&repo, None)).transpose()?;
        let cancelling = cancelling.map(|checker| checker.cancelling_loops()).unwrap_or_default();
        let mut rows = Vec::new();
        for &store in stores {
            let (folder, state) = (store.folder(), store.load());
            let is_checked = latest_pass == Some(&store) || cancelling.iter().any(|id| id == store.id());
            let reason = match &state {
                _ if folder.ancestors().take(2).any(Path::is_symlink) => Some(KeepReason::Link),
                Err(_) => Some(KeepReason::Unreadable),
                Ok(state) if state.is_running() || store.router().is_some() => Some(KeepReason::Running),
                Ok(state) if between(state.now(), Utc::now()) < self.older_than => Some(KeepReason::Recent),
                Ok(_) => (is_checked && !self.include_checked).then_some(KeepReason::Checked),
            };
            if reason.is_none() && !self.dry_run {
                store.remove(&state?)?;
            }
            rows.push(PrunedLoop { id: store.id().to_owned(), folder: folder.display().to_string(), reason });
        }
        if let Some(repo) =
            repo.filter(|_| !self.dry_run && rows.iter().all(|row| row.reason != Some(KeepReason::Running)))
        {
            location::remove_old_mail(&repo.root, self.older_than.max(Duration::from_hours(1)));
        }
        Ok(rows)
    }
}
