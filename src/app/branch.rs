//! The loops of the branch that is checked out, which a command means when it is given no id.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::check::Checker;
use super::judge::Judge;
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::render::report::story::Story;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Finding, FindingStatus};
use crate::rules::protocol::UnderReview;
use crate::rules::standing::entry::{Entry, Fate};
use crate::rules::standing::{Candidate, History, findings};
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

/// As `find_unambiguous`, but for the loop that speaks for the branch if the latest, such as a plan's, does not and
/// lacks these findings.
pub fn find_with(id: Option<&str>, wanted: &[FindingId], severity: Option<Severity>) -> Result<Store> {
    let store = find_unambiguous(id)?;
    let state = store.load()?;
    let has_them = wanted.iter().all(|&id| state.ledger().get(id).is_some())
        && severity.is_none_or(|wanted| state.ledger().iter().any(|it| it.is_live() && it.severity() == wanted));
    if id.is_some() || state.counts_for_branch() || has_them {
        return Ok(store);
    }
    Ok(latest_about(&Repo::open(&catalog::required_worktree()?)?, |entry| !entry.works.is_empty()).unwrap_or(store))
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
    latest_about(&repo, |_| true).with_context(|| {
        let advice = "begin one with `loop review` or `loop start --worker PANE`, or give an id from `loop list`";
        let work = branch.map_or("this commit".to_owned(), |branch| format!("the branch {branch}"));
        format!("no loop has run on {work} in {}; {advice}", root.display())
    })
}

/// The latest of the wanted loops that reviewed the worktree's work, also before that had its branch.
fn latest_about(repo: &Repo, is_wanted: fn(&Entry) -> bool) -> Option<Store> {
    let mut checker = Checker::open(repo).ok().filter(|checker| !checker.judge.book.entries.is_empty())?;
    let (book, (candidate, _)) = (checker.judge.book.clone(), checker.worktree_candidate().ok()?);
    let mut wanted = book.entries.iter().filter(|entry| is_wanted(entry));
    let entry = wanted.find(|entry| entry.is_about(&candidate, &mut checker.judge).unwrap_or(false))?;
    book.store(&entry.id).cloned()
}

/// Whether the loop speaks for the candidate's branch: it runs, or no later loop has been about that branch's code.
pub fn speaks_for(judge: &mut Judge, candidate: &Candidate, state: &Loop) -> bool {
    let lineage = judge.lineage(candidate);
    let is_own = |entry: &Entry| match candidate.branch {
        None if entry.branch.is_none() => entry.head == candidate.head,
        _ => lineage.was_called(entry.branch.as_ref(), entry.started_at),
    };
    let mut later = judge.book.entries.iter().filter(|entry| entry.id.as_str() > state.id());
    state.is_running() || !later.any(|entry| !entry.works.is_empty() && is_own(entry))
}

/// The candidate's open findings that the loop has closed and, if it speaks for the branch, those that only other
/// loops have. Each has the id that it gets in this loop.
pub fn missing(judge: &mut Judge, candidate: &Candidate, state: &Loop) -> Result<Vec<Finding>> {
    if !state.counts_for_branch() {
        return Ok(Vec::new());
    }
    let (book, speaks) = (judge.book.clone(), speaks_for(judge, candidate, state));
    let (mut holders, mut missing) = (BTreeMap::new(), Vec::new());
    for open in findings::open(candidate, &book.entries, judge)? {
        let is_missing = state.copy_of(&open.copy.origin).map_or(speaks, |own| own.status() == FindingStatus::Closed);
        let Some(store) = book.store(&open.entry.id).filter(|_| is_missing) else { continue };
        if !holders.contains_key(store.id()) {
            judge.open_loop(store.id())?;
            holders.insert(store.id(), store.load()?);
        }
        let holder = &holders[store.id()];
        if let Some(finding) = holder.ledger().get(open.copy.id) {
            // Its holder's settings say whether it blocks.
            missing.push(Finding { is_aside: !open.copy.blocks, ..holder.hand_on(finding, open.work().clone()) });
        }
    }
    let shown = state.clone().with_open(missing.clone());
    for finding in &mut missing {
        finding.id = shown.copy_of(&shown.origin_of(finding)).map_or(finding.id, |own| own.id);
    }
    Ok(missing)
}

/// As `missing`, for the loop's work as it is now, with a checker that can read those findings' files. `None` if that
/// work cannot be told.
pub fn missing_now(store: &Store, state: &Loop) -> Option<(Vec<Finding>, Checker)> {
    let mut checker = Checker::open(&store.workplace(state).filter(|_| state.counts_for_branch())?).ok()?;
    let (candidate, _) = checker.candidate_of(state).ok()?;
    Some((missing(&mut checker.judge, &candidate, state).ok()?, checker))
}

/// The loop as a command shows it: with its branch's one list of open findings.
pub fn with_open(store: &Store, state: Loop) -> Loop {
    match missing_now(store, &state) {
        Some((missing, _)) => state.with_open(missing),
        None => state,
    }
}

/// How many of a loop's blocking findings no loop has closed or waived. `None` if the book lacks the loop.
pub fn unsettled(book: &Book, id: &str) -> Option<usize> {
    let settled = || book.entries.iter().flat_map(|entry| &entry.findings).filter(|copy| copy.fate != Fate::Open);
    let own = book.entries.iter().find(|entry| entry.id == id)?.findings.iter().filter(|copy| copy.blocks);
    Some(own.filter(|own| settled().all(|copy| copy.origin != own.origin)).count())
}

/// How the loop's work stands now, and the other loops that have reviewed it.
pub fn story(store: &Store, state: &Loop) -> Story {
    let tell = || {
        let mut checker = Checker::open(&store.workplace(state)?).ok().filter(|_| state.counts_for_branch())?;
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
pub fn other_loops(checker: &mut Checker, candidate: &Candidate, own: &str) -> Result<Vec<Loop>> {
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
