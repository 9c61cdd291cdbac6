//! Reads the stored loops for `loop stats`.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;

use crate::config;
use crate::model::between;
use crate::render::stats::Stats;
use crate::store::catalog;
use crate::sys::git::Repo;

/// Of this repository or of all, and only of the loops that were active `within` that time.
pub fn gather(all: bool, within: Option<Duration>) -> Result<Stats> {
    let root = catalog::current_worktree();
    let mut stores = match all {
        true => catalog::everywhere(),
        false => catalog::in_worktree(root.as_ref().context("this is not a git worktree; go to one, or add --all")?),
    };
    if let Some(repo) = root.and_then(|root| Repo::open(&root).ok()) {
        stores.extend(catalog::in_repository(&repo));
    }
    stores.sort_by(|a, b| a.id().cmp(b.id()));
    stores.dedup_by(|a, b| a.id() == b.id());
    let (mut stats, now) = (Stats::new(config::user_settings()?.prices, all), Utc::now());
    for store in stores {
        match store.load() {
            Ok(state) if within.is_none_or(|within| between(state.now(), now) <= within) => stats.add(&state),
            Ok(_) => {}
            Err(_) => stats.unreadable.push(store.id().to_owned()),
        }
    }
    Ok(stats.ranked())
}
