//! The orders that steer a loop. Each order checks who gives it, so that no front end has to.

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::branch;
use super::caller::{ensure_no_agent, ensure_user};
use super::change::{changed_since_last, take_snapshot, trees_of};
use super::router::{launch, tidy_up};
use super::{check, waivers};
use crate::model::error::WithKind;
use crate::model::id::{FindingId, WaiverId};
use crate::model::review::Severity;
use crate::model::text::list;
use crate::redact::Masked;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::steering::Order;
use crate::rules::machine::{Input, Loop};
use crate::rules::standing::entry::{Fate, FindingCopy};
use crate::store::Store;
use crate::store::book::Book;
use crate::store::waivers::Waivers;
use crate::sys::git::{Contents, Repo};

/// Sends nothing new until the loop is resumed.
pub fn pause(store: &Store) -> Result<()> {
    give(store, Order::Pause).map(drop)
}

/// Ends the loop, and closes the panes that it opened.
pub async fn stop(store: &Store) -> Result<Loop> {
    let state = give(store, Order::Stop)?;
    if store.ensure_ours(&state).is_ok() {
        tidy_up(store, &state).await;
        if !state.outbox().is_empty() {
            launch::ensure_router(store)?;
        }
    }
    Ok(state)
}

/// Adds the user's words to the next request.
pub async fn note(store: &Store, text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "the note is empty; give some text");
    ensure_user(&store.load()?, "add a note").await?;
    give(store, Order::Note(text.into())).map(drop)
}

/// Counts the worker as ready for review once its turn has ended.
pub fn ready(store: &Store, summary: Option<&str>, validation: Option<&str>) -> Result<()> {
    let words = |text: Option<&str>| text.filter(|text| !text.trim().is_empty()).map(Into::into);
    give(store, Order::Ready { summary: words(summary), validation: words(validation) }).map(drop)
}

/// Saves the order. It is private because it does not check who gives the order.
fn give(store: &Store, order: Order) -> Result<Loop> {
    Ok(store.apply([Input::Order(order)])??)
}

/// Waives the findings and every open one of the severity, whichever loop of the branch raised them. Returns all that were waived, duplicates included.
pub async fn waive(
    store: &Store,
    findings: Vec<FindingId>,
    severity: Option<Severity>,
    reason: &str,
) -> Result<Vec<FindingId>> {
    ensure_user(&store.load()?, "waive a finding").await?;
    give_and_remember(store, Order::Waive { findings, severity, reason: checked(reason)? })
}

/// Waives all that is open, and ends the loop clean.
pub async fn accept(store: &Store, reason: &str) -> Result<Vec<FindingId>> {
    let state = store.load()?;
    ensure_user(&state, "accept the work").await?;
    if (state.has_passed() || state.is_list()) && !state.is_running() {
        let shown = branch::with_open(store, state.clone());
        let findings: Vec<_> = shown.blocking().map(|finding| finding.id).collect();
        if let Some(check) = check::of_loop(store, &state).filter(|_| !findings.is_empty()) {
            // This loop has no review to accept, so the passes that there are must cover the work.
            ensure!(
                check.changed.is_empty(),
                "no pass covers the changes to {}; run `loop review` first, or only `loop waive` {}",
                list(&check.changed),
                list(&findings)
            );
            return give_and_remember(store, Order::Waive { findings, severity: None, reason: checked(reason)? });
        }
    }
    store.ensure_ours(&state)?;
    let order = Order::Accept { reason: checked(reason)?, changed: changed_since_review(store, &state)? };
    let waived = give_and_remember(store, order)?;
    // The router sends the closing prompt and the notice, and closes the panes.
    launch::ensure_router(store).after_sending().map(|_| waived)
}

/// The paths that differ from what the loop's latest review was about.
pub fn changed_since_review(store: &Store, state: &Loop) -> Result<Vec<String>> {
    // A checkout holds a commit, and only a check can change its files.
    if state.snapshot().is_none() || (state.setup().checkout.is_some() && !state.wants_checks()) {
        return Ok(Vec::new());
    }
    let mut trees = trees_of(store, &store.worktree(state).context("the loop's worktree is gone")?)?;
    let now = take_snapshot(&mut trees, state, Contents::Hashed)?;
    changed_since_last(&mut trees, state, &now)
}

/// Takes waivers back, and reopens each finding that they covered.
pub fn undo(repo: &Repo, ids: &[WaiverId]) -> Result<()> {
    ensure_no_agent("take back a waiver")?;
    let mut undone = Waivers::load(repo)?.waivers;
    undone.retain(|waiver| ids.contains(&waiver.id));
    for id in ids {
        ensure!(
            undone.iter().any(|waiver| waiver.id == *id),
            "there is no waiver {id}; `loop waive --list` shows them"
        );
    }
    // The findings come first. After a crash the waiver is still listed, and can be taken back again.
    let (book, _) = Book::open(repo);
    for entry in &book.entries {
        let is_covered = |copy: &&FindingCopy| matches!(copy.fate, Fate::Waived(Some(id)) if ids.contains(&id));
        let own = undone.iter().filter(|waiver| waiver.loop_id == entry.id).map(|waiver| waiver.finding);
        let findings = own.chain(entry.findings.iter().filter(is_covered).map(|copy| copy.id));
        for (finding, store) in findings.filter_map(|id| Some((id, book.store(&entry.id)?))) {
            // The machine refuses if the finding is open already, which is no error here.
            let _ = store.apply([Input::Order(Order::Unwaive(vec![finding]))])?;
        }
    }
    Waivers::update(repo, |stored| {
        stored.waivers.retain(|waiver| !ids.contains(&waiver.id));
        Ok(())
    })
}

/// Takes back the waivers of these findings, whichever loop gave them.
pub fn undo_findings(store: &Store, ids: &[FindingId]) -> Result<()> {
    ensure_no_agent("take back a waiver")?;
    let state = store.load()?;
    let repo = store.repository(&state).context("the loop's worktree is gone; run this in its repository")?;
    let inherited: Vec<_> = ids.iter().filter_map(|&id| state.ledger().get(id)?.inherited_waiver()).collect();
    give(store, Order::Unwaive(ids.to_vec()))?;
    let stored = Waivers::load(&repo)?.waivers.into_iter();
    let meant =
        stored.filter(|it| inherited.contains(&it.id) || (it.loop_id == state.id() && ids.contains(&it.finding)));
    undo(&repo, &meant.map(|waiver| waiver.id).collect::<Vec<_>>())
}

/// The waivers are kept before the order is saved, so that a crash in between loses none.
fn give_and_remember(store: &Store, order: Order) -> Result<Vec<FindingId>> {
    let before = store.load()?;
    let is_new =
        |it: &Finding| it.waiver().is_some() && before.ledger().get(it.id).is_none_or(|old| old.waiver().is_none());
    let waived = |state: &Loop| state.ledger().ids(|it| is_new(it) && it.inherited_waiver().is_none());
    let (mut missing, checker) = match branch::missing_now(store, &before) {
        Some((missing, checker)) => (missing, Some(checker)),
        None => (Vec::new(), None),
    };
    let mut expected = before.clone().with_open(missing.clone());
    expected.handle(Utc::now(), Input::Order(order.clone()))?;
    // The others stay with the loops that have them.
    missing.retain(|finding| waived(&expected).contains(&finding.id));
    if let Some(mut checker) = checker {
        for inherited in missing.iter().filter_map(|finding| finding.inherited.as_ref()) {
            for tree in [&inherited.work.tree, &inherited.snapshot.tree] {
                // Git may have dropped what an old finding was raised on. The finding counts without it.
                let _ = checker.judge.trees.keep(Some(&inherited.work.base), tree, &[], &store.objects());
            }
        }
    }
    waivers::remember(store, &expected, &waived(&expected)).context("cannot keep the waiver")?;
    let state = store.apply([Input::TakeUp(missing), Input::Order(order)])??;
    // A reviewer may have raised one more just now.
    let late: Vec<_> = waived(&state).into_iter().filter(|id| !waived(&expected).contains(id)).collect();
    waivers::remember(store, &state, &late).after_sending().map(|()| waived(&state))
}

fn checked(reason: &str) -> Result<Masked> {
    ensure!(!reason.trim().is_empty(), "the reason is empty; say why, since the reviewers and the record show it");
    Ok(reason.into())
}
