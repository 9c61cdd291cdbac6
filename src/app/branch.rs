//! The loops of the branch that is checked out, which a command means when it is given no id.

use anyhow::{Context, Result, bail};

use super::check::Checker;
use crate::model::id::FindingId;
use crate::render::report::story::Story;
use crate::rules::machine::Loop;
use crate::rules::protocol::UnderReview;
use crate::rules::standing::entry::Entry;
use crate::rules::standing::{History, findings};
use crate::store::book::Book;
use crate::store::{Store, catalog};
use crate::sys::git::{Repo, TRUNKS};

/// How many earlier loops a report tells of.
const MOST_TOLD: usize = 20;

/// The loop of that id, or else the latest of the branch or detached commit that is checked out.
pub fn find(id: Option<&str>) -> Result<Store> {
    let store = match id {
        Some(id) => catalog::find(id)?,
        None => latest()?,
    };
    // The paths that the command prints must lead somewhere, also after a `git clean`.
    store.restore_link();
    Ok(store)
}

/// As `find`, for a decision that must not fall on another loop than the user has just seen.
pub fn find_unambiguous(id: Option<&str>) -> Result<Store> {
    let found = find(id);
    let latest = catalog::current_worktree()
        .filter(|_| id.is_none())
        .and_then(|root| catalog::in_worktree(&root).into_iter().next());
    if let Some(state) = latest.filter(|latest| found.as_ref().ok() != Some(latest)).and_then(|store| store.load().ok())
        && let Some(checkout) = &state.setup().checkout
    {
        let own = found.map(|store| format!(", or {} for this branch's", store.id())).unwrap_or_default();
        bail!("the latest review was of {}; give the id {} for that one{own}", checkout.name, state.id());
    }
    found
}

/// As `find_unambiguous`, but for the loop that has these findings open if the branch's latest loop has not.
pub fn find_with(id: Option<&str>, wanted: &[FindingId]) -> Result<Store> {
    let store = find_unambiguous(id)?;
    let state = store.load()?;
    if id.is_some() || (state.counts_for_branch() && wanted.iter().all(|&id| state.ledger().get(id).is_some())) {
        return Ok(store);
    }
    let holder = || {
        let mut checker = Checker::open(&Repo::open(&catalog::current_worktree()?).ok()?).ok()?;
        let (book, (candidate, _)) = (checker.judge.book.clone(), checker.worktree_candidate().ok()?);
        let open = checker.judge.standing(&book, &candidate, None).ok()?.findings;
        let is_lacking = |id: &FindingId| wanted.contains(id) && state.ledger().get(*id).is_none();
        book.store(&open.iter().find(|finding| is_lacking(&finding.copy.id))?.entry.id).cloned()
    };
    Ok(holder().unwrap_or(store))
}

fn latest() -> Result<Store> {
    let root = catalog::current_worktree()
        .context("this is not a git worktree; go to the loop's, or give an id from `loop list --all`")?;
    let repo = Repo::open(&root)?;
    let (book, sketches) = Book::open(&repo);
    book.save(&sketches, false);
    let (branch, head) = (repo.branch(), repo.head());
    let lineage = repo.lineage(branch.as_deref(), None, None);
    // A worker may leave its branch for a moment, as in a rebase.
    let is_working = |entry: &&Entry| {
        entry.is_running
            && !entry.is_checkout
            && book.store(&entry.id).is_some_and(|it| it.belongs_to(&repo) && it.router().is_some())
    };
    let is_own = |entry: &Entry| match branch {
        Some(_) => lineage.was_called(entry.branch.as_ref(), entry.started_at),
        None => entry.head == head,
    };
    let damaged = book.unreadable.iter().filter(|it| it.entry.as_ref().is_none_or(is_own)).map(|it| &it.id);
    let own = book.entries.iter().find(|entry| is_own(entry)).map(|entry| &entry.id).max(damaged.max());
    let found = book.entries.iter().find(is_working).map(|entry| &entry.id).or(own).and_then(|id| book.store(id));
    if let Some(store) = found {
        return Ok(store.clone());
    }
    carried_over(&repo).with_context(|| {
        let advice = "begin one with `loop review` or `loop start --worker PANE`, or give an id from `loop list`";
        let work = branch.map_or("this commit".to_owned(), |branch| format!("the branch {branch}"));
        format!("no loop has run on {work} in {}; {advice}", root.display())
    })
}

/// The latest loop that reviewed this work before it had this branch.
fn carried_over(repo: &Repo) -> Option<Store> {
    let mut checker = Checker::open(repo).ok().filter(|checker| !checker.judge.book.entries.is_empty())?;
    let (book, (candidate, _)) = (checker.judge.book.clone(), checker.worktree_candidate().ok()?);
    let entry = book.entries.iter().find(|entry| entry.is_about(&candidate, &mut checker.judge).unwrap_or(false))?;
    book.store(&entry.id).cloned()
}

/// How the loop's work stands now, and the other loops that have reviewed it.
pub fn story(store: &Store, state: &Loop) -> Story {
    let tell = || {
        let mut checker = Checker::open(&store.worktree(state)?).ok().filter(|_| state.counts_for_branch())?;
        let (candidate, destination) = checker.candidate_of(state).ok()?;
        let check = checker.check(&candidate, &destination).ok()?;
        let is_committed = |head: &String| checker.judge.repo().tree(head).is_ok_and(|tree| tree == candidate.tree);
        let commit = candidate.head.clone().filter(|head| is_committed(head) && state.has_passed() && check.passes());
        Some(Story { check: Some(check), commit, loops: other_loops(&mut checker, &candidate, state.id()).ok()? })
    };
    let of_document = || Story { check: super::check::of_loop(store, state), ..Story::default() };
    match state.under_review() {
        UnderReview::Change => tell().unwrap_or_default(),
        UnderReview::Plan(_) => of_document(),
    }
}

/// The loops besides this one that have reviewed the work, oldest first.
pub fn other_loops(
    checker: &mut Checker,
    candidate: &crate::rules::standing::Candidate,
    own: &str,
) -> Result<Vec<Loop>> {
    let (book, judge) = (checker.judge.book.clone(), &mut checker.judge);
    let standing = judge.standing(&book, candidate, None)?;
    let mut ids: Vec<_> = standing.remainder.passes.iter().map(|pass| &pass.loop_id).collect();
    ids.extend(standing.findings.iter().map(|finding| &finding.entry.id));
    // A trunk's name outlasts each piece of work on it.
    let is_trunk = candidate.branch.as_deref().is_some_and(|name| TRUNKS.contains(&name));
    let is_current =
        |entry: &Entry| entry.works.last().is_some_and(|work| !is_trunk || work.base == candidate.base.commit);
    let lineage = judge.lineage(candidate);
    let named = book.entries.iter().filter(|entry| lineage.was_called(entry.branch.as_ref(), entry.started_at));
    let raising = findings::all(candidate, &book.entries, judge)?.into_iter().map(|finding| finding.entry);
    ids.extend(named.chain(raising).filter(|entry| is_current(entry)).map(|entry| &entry.id));
    ids.sort();
    ids.dedup();
    let latest = ids.into_iter().rev().filter(|id| *id != own).take(MOST_TOLD);
    let mut loops: Vec<_> = latest.filter_map(|id| book.store(id)?.load().ok()).collect();
    loops.reverse();
    Ok(loops)
}
