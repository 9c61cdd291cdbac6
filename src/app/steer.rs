//! The user's decisions about findings, for the commands and the dashboard.

use crate::model::waiver::Waiver;
use crate::rules::machine::steering::Refusal;
use anyhow::{Context, Result, ensure};

use super::change::{take_snapshot, trees_of};
use super::router::launch;
use super::waivers;
use crate::model::error::WithKind;
use crate::model::id::{FindingId, WaiverId};
use crate::model::review::Severity;
use crate::redact::Masked;
use crate::rules::machine::steering::Order;
use crate::rules::machine::{Input, Loop};
use crate::store::Store;
use crate::store::catalog;
use crate::store::waivers::Waivers;
use crate::sys::git::{Contents, Globs, Repo};

/// Saves the order.
pub fn give(store: &Store, order: Order) -> Result<Loop> {
    Ok(store.apply([Input::Order(order)])??)
}

/// Waives the findings and every open one of the severity. Gives all that it waived, with their duplicates.
pub fn waive(
    store: &Store,
    findings: Vec<FindingId>,
    severity: Option<Severity>,
    reason: &str,
) -> Result<Vec<FindingId>> {
    give_and_remember(store, Order::Waive { findings, severity, reason: checked(reason)? })
}

/// Waives all that is open, and ends the loop clean.
pub fn accept(store: &Store, reason: &str) -> Result<Vec<FindingId>> {
    let state = store.load()?;
    store.ensure_ours(&state)?;
    let order = Order::Accept { reason: checked(reason)?, changed: changed_since_review(store, &state)? };
    let waived = give_and_remember(store, order)?;
    // It sends the closing prompt and the notice, and closes the panes.
    launch::ensure_router(store).after_sending().map(|_| waived)
}

/// The paths that differ from what the loop's latest review was about.
pub fn changed_since_review(store: &Store, state: &Loop) -> Result<Vec<String>> {
    // A checkout holds a commit, which cannot change.
    let Some(reviewed) = state.snapshot().filter(|_| state.setup().checkout.is_none()) else { return Ok(Vec::new()) };
    let mut trees = trees_of(store, &Repo::open(&state.setup().root)?)?;
    let now = take_snapshot(&mut trees, state, Contents::Hashed)?;
    trees.changed(&reviewed.tree, &now.tree, &Globs::new(&state.setup().excluded())?)
}

/// Takes waivers back, in later loops and in the loop that gave each if that has not ended clean.
pub fn undo(repo: &Repo, ids: &[WaiverId]) -> Result<()> {
    let undone = Waivers::update(repo, |stored| {
        for id in ids {
            let known = stored.waivers.iter().any(|waiver| waiver.id == *id);
            ensure!(known, "there is no waiver {id}; `loop waive --list` shows them");
        }
        Ok(stored.waivers.extract_if(.., |waiver| ids.contains(&waiver.id)).collect::<Vec<_>>())
    })?;
    for store in catalog::in_repository(repo) {
        let of_loop = undone.iter().filter(|waiver| waiver.loop_id == store.id());
        let findings: Vec<_> = of_loop.map(|waiver| waiver.finding).collect();
        if !findings.is_empty() {
            // A loop that is over refuses, and keeps its record as it was.
            let _ = store.apply([Input::Order(Order::Unwaive(findings))])?;
        }
    }
    Ok(())
}

/// The same for findings of one loop, whichever loop waived them.
pub fn undo_findings(store: &Store, ids: &[FindingId]) -> Result<()> {
    let state = store.load()?;
    let repo = store.repository(&state).context("the loop's worktree is gone; run this in its repository")?;
    let inherited: Vec<_> = ids.iter().filter_map(|&id| state.ledger().get(id)?.inherited_waiver()).collect();
    if state.has_passed() {
        let unwaived = ids.iter().find(|&&id| state.ledger().get(id).is_none_or(|it| it.waiver().is_none()));
        unwaived.map_or(Ok(()), |&id| Err(Refusal::NotWaived(id)))?;
    } else {
        give(store, Order::Unwaive(ids.to_vec()))?;
    }
    Waivers::update(&repo, |stored| {
        let is_meant =
            |it: &Waiver| inherited.contains(&it.id) || (it.loop_id == state.id() && ids.contains(&it.finding));
        stored.waivers.retain(|waiver| !is_meant(waiver));
        Ok(())
    })
}

fn give_and_remember(store: &Store, order: Order) -> Result<Vec<FindingId>> {
    let before = store.load()?.ledger().ids(|finding| finding.waiver().is_some());
    let state = give(store, order)?;
    let waived =
        state.ledger().ids(|it| it.waiver().is_some() && it.inherited_waiver().is_none() && !before.contains(&it.id));
    let kept = waivers::remember(store, &state, &waived);
    kept.context("the waiver holds in this loop, but cannot be kept for later ones").after_sending().map(|()| waived)
}

fn checked(reason: &str) -> Result<Masked> {
    ensure!(!reason.trim().is_empty(), "the reason is empty; say why, since the reviewers and the record show it");
    Ok(reason.into())
}
