//! Deletes loops that ended long ago.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;

use super::check::Checker;
use crate::model::between;
use crate::rules::standing::entry::Fate;
use crate::rules::standing::findings;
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
    Findings,
    Unreadable,
    Link,
}

/// One loop, with the reason to keep it. A loop with no reason is removed.
#[derive(Serialize, schemars::JsonSchema)]
pub struct PrunedLoop {
    pub id: String,
    pub folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<KeepReason>,
}

/// The worktree's own loops, and those of the repository's removed worktrees, which have no other place to be pruned
/// from.
pub fn loops_of(root: &Path) -> Result<Vec<Store>> {
    let (repo, mut stores) = (Repo::open(root)?, catalog::in_worktree(root));
    let is_orphan = |store: &Store| store.load().is_ok_and(|state| store.worktree(&state).is_none());
    stores.extend(catalog::in_repository(&repo).into_iter().filter(is_orphan));
    Ok(stores)
}

impl Pruning {
    /// `stores` are latest first.
    pub fn run(&self, stores: &[Store]) -> Result<Vec<PrunedLoop>> {
        let mut by_repository: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for store in stores {
            by_repository.entry(store.git_folder()).or_default().push(store);
        }
        let mut rows = Vec::new();
        for stores in by_repository.values() {
            rows.extend(self.prune_repository(stores)?);
        }
        if !self.dry_run {
            checkouts::remove_abandoned();
            launch::remove_unused_folders();
        }
        Ok(rows)
    }

    fn prune_repository(&self, stores: &[&Store]) -> Result<Vec<PrunedLoop>> {
        let mut worktrees = BTreeMap::new();
        for store in stores {
            if !worktrees.contains_key(&store.folder().parent())
                && let Some(repo) = store.load().ok().and_then(|state| store.worktree(&state))
            {
                worktrees.insert(store.folder().parent(), repo);
            }
        }
        // `resume` and `extend` take these locks too, so no loop comes back to life between the check and the removal.
        let _locks: Vec<_> =
            worktrees.values().filter(|_| !self.dry_run).map(catalog::hold_starts).collect::<Result<_>>()?;
        let mut reasons: BTreeMap<_, _> = stores.iter().map(|store| (store.id(), self.reason(store))).collect();
        let any = worktrees.values().next().cloned().or_else(|| stores.first()?.any_worktree());
        if let Some(repo) = any.filter(|_| reasons.values().any(Option::is_none)) {
            self.keep_standings(&repo, &mut reasons)?;
        }
        // The oldest go first, so that a crash never leaves a finding without the loop that closed it.
        for store in stores.iter().rev().filter(|store| reasons[store.id()].is_none() && !self.dry_run) {
            store.remove(&store.load()?)?;
        }
        if !self.dry_run && !reasons.values().any(|reason| *reason == Some(KeepReason::Running)) {
            for repo in worktrees.values() {
                location::remove_old_mail(&repo.root, self.older_than.max(Duration::from_hours(1)));
            }
        }
        let row = |store: &&Store| PrunedLoop {
            id: store.id().to_owned(),
            folder: store.folder().display().to_string(),
            reason: reasons[store.id()],
        };
        Ok(stores.iter().map(row).collect())
    }

    fn reason(&self, store: &Store) -> Option<KeepReason> {
        match store.load() {
            _ if store.folder().ancestors().take(2).any(Path::is_symlink) => Some(KeepReason::Link),
            Err(_) => Some(KeepReason::Unreadable),
            Ok(state) if state.is_running() || store.router().is_some() => Some(KeepReason::Running),
            Ok(state) => (between(state.now(), Utc::now()) < self.older_than).then_some(KeepReason::Recent),
        }
    }

    /// Keeps the loops without which a branch or a worktree would stand otherwise.
    fn keep_standings(&self, repo: &Repo, reasons: &mut BTreeMap<&str, Option<KeepReason>>) -> Result<()> {
        let mut keep = |id: &str, why| {
            if let Some(reason) = reasons.get_mut(id) {
                reason.get_or_insert(why);
            }
        };
        let book = Checker::open(repo)?.judge.book.clone();
        let reviewed: BTreeSet<_> = book.entries.iter().filter_map(|entry| entry.branch.as_ref()).collect();
        let roots: BTreeSet<_> = book.entries.iter().map(|entry| &entry.root).chain([&repo.root]).collect();
        let worktrees = roots.into_iter().filter_map(|root| Repo::open(root).ok());
        for worktree in worktrees.filter(|it| it.common_dir == repo.common_dir) {
            let mut checker = Checker::open(&worktree)?;
            let mut candidates = vec![checker.worktree_candidate()];
            let is_reviewed =
                |name: &String| repo.lineage(Some(name), None, None).names.iter().any(|it| reviewed.contains(it));
            for (name, tip) in repo.branches().into_iter().filter(|(name, _)| worktree == *repo && is_reviewed(name)) {
                candidates.push(checker.commit_candidate(&tip, Some(&name)));
            }
            // Work that has no base, as in a shallow clone, is not clean with or without its loops.
            for (candidate, destination) in candidates.into_iter().flatten() {
                let standing = checker.judge.standing(&book, &candidate, None)?;
                standing
                    .findings
                    .iter()
                    .filter(|it| it.copy.blocks)
                    .for_each(|it| keep(&it.entry.id, KeepReason::Findings));
                if self.include_checked {
                    continue;
                }
                standing.remainder.passes.iter().for_each(|pass| keep(&pass.loop_id, KeepReason::Checked));
                // Taking a waiver back must still reopen its finding, and so must undoing a fix.
                for settled in findings::all(&candidate, &book.entries, &mut checker.judge)? {
                    let is_fixed = matches!(settled.copy.fate, Fate::Fixed(_)) && !standing.remainder.passes.is_empty();
                    if is_fixed || matches!(settled.copy.fate, Fate::Waived(_)) {
                        keep(&settled.entry.id, KeepReason::Checked);
                    }
                }
                if let Some(first) = destination.first_review {
                    keep(&first, KeepReason::Checked);
                }
            }
        }
        let stays = |id: &&str| reasons.get(id).is_none_or(Option::is_some);
        for id in
            findings::loops_needed(&book.entries, &book.entries.iter().map(|it| it.id.as_str()).filter(stays).collect())
        {
            reasons.get_mut(id).map(|reason| reason.get_or_insert(KeepReason::Findings));
        }
        Ok(())
    }
}
