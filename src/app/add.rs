//! Adds the findings of people to the branch that a worktree has checked out.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::caller::ensure_no_agent;
use super::check::Checker;
use crate::config::{Config, LoopSettings, Overrides};
use crate::model::change::Snapshot;
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::model::review::{Remark, Severity};
use crate::model::source::Thread;
use crate::model::work::Work;
use crate::redact::Masked;
use crate::rules::machine::people::Addition;
use crate::rules::machine::setup::{FOLDER, Setup};
use crate::rules::machine::steering::Order;
use crate::rules::machine::{Input, Loop};
use crate::rules::protocol::{FirstAsked, Protocol};
use crate::rules::standing::{Candidate, History, findings};
use crate::store::{Store, catalog};
use crate::sys::files;
use crate::sys::git::{Contents, Repo};

/// New findings, and the loop that holds them.
pub struct Added {
    pub store: Store,
    pub findings: Vec<FindingId>,
    /// The branch has no change, by which the findings would be known on another.
    pub has_no_change: bool,
}

/// The user's own finding. `place` is `FILE`, `FILE:LINE` or `FILE:LINE-LINE`, from `folder`.
pub fn own(root: &Path, folder: &Path, place: &str, severity: Severity, text: &str) -> Result<Added> {
    ensure_no_agent("add a finding in the user's name")?;
    ensure!(!text.trim().is_empty(), "the finding is empty; say what is wrong");
    let location = Some(locate(root, folder, place)?.to_string());
    let remark = Remark { severity, location, text: Masked::from(text.trim()).into() };
    add(&Repo::open(root)?, vec![(remark, None)])?.context("the finding was not added; run this again")
}

/// The place as it is written from the worktree's root. A file that the change deletes is a place too.
fn locate(root: &Path, folder: &Path, place: &str) -> Result<Location> {
    let (mut folder, mut rest) = (folder.to_owned(), place);
    while let Some(below) = rest.strip_prefix("../") {
        folder.pop();
        rest = below;
    }
    let is_lines = |text: &str| text.split('-').all(|number| number.parse::<u32>().is_ok());
    let (name, lines) = rest.rsplit_once(':').filter(|(_, lines)| is_lines(lines)).unwrap_or((rest, ""));
    if let Some((first, last)) = lines.split_once('-') {
        let is_in_order = first.parse::<u32>().ok() <= last.parse().ok() || root.join(place).exists();
        ensure!(is_in_order, "`{place}` ends before it begins; give the lines as {last}-{first}");
    }
    // `loop review` prints places from the root, so they work from any folder. A file's name may look like a place.
    let mut written = Vec::new();
    for folder in [folder.as_path(), root].into_iter().take(if rest == place { 2 } else { 1 }) {
        written.push(folder.join(rest).display().to_string());
        if !lines.is_empty() {
            written.insert(written.len() - 1, format!("\"{}\":{lines}", folder.join(name).display()));
        }
        written.push(format!("\"{}\"", folder.join(rest).display()));
    }
    if place.starts_with('"') {
        written.insert(0, place.to_owned());
    }
    let readings: Vec<_> = written.iter().filter_map(|it| Location::parse(it, root)).collect();
    let found = readings.iter().find(|it| root.join(&it.path).symlink_metadata().is_ok());
    let location = found.or(readings.first()).filter(|it| !it.path.split('/').any(|part| part == ".git")).cloned();
    let location = location.with_context(|| format!("`{place}` is no place in this worktree; give FILE:LINE"))?;
    let lacks_line = location.lines.is_none() && !place.ends_with(location.path.rsplit('/').next().unwrap_or_default());
    ensure!(
        !lacks_line || place.ends_with(['/', '"']),
        "`{place}` names no line that a file can have; lines count from 1"
    );
    let (path, repo) = (root.join(&location.path), Repo::open(root)?);
    if let Ok(content) = files::read_plain(&path) {
        let lines = content.split_inclusive(|&byte| byte == b'\n').count().max(1);
        let is_there = location.first_line().is_none_or(|line| line as usize <= lines);
        ensure!(is_there, "{} ends at line {lines}; give a line of the file as it is now", location.path);
    } else {
        let was_there = repo.base(None).is_ok_and(|base| repo.has_path(&base.commit, &location.path));
        ensure!(path.symlink_metadata().is_ok() || was_there, "there is no file {}; check its spelling", location.path);
    }
    Ok(location)
}

/// Each remark has its thread, unless it is the user's own. A thread that the branch has had before is left out, and
/// `None` means that nothing was new.
pub fn add(repo: &Repo, mut remarks: Vec<(Remark, Option<Thread>)>) -> Result<Option<Added>> {
    // Two at once would give their findings the same id.
    let _reservation = catalog::reserve(&repo.root)?;
    let mut checker = Checker::open(repo)?;
    let snapshot = checker.judge.trees.snapshot(Contents::Copied)?;
    let destination =
        checker.judge.destination(checker.setting.as_deref(), repo.branch().as_deref(), snapshot.head.as_deref())?;
    let (candidate, book) = (destination.candidate(repo.branch().as_deref(), &snapshot), checker.judge.book.clone());
    let known = findings::all(&candidate, &book.entries, &mut checker.judge)?;
    let is_known = |thread: &Thread| known.iter().any(|finding| finding.copy.comment == Some(thread.comment));
    remarks.retain(|(_, thread)| !thread.as_ref().is_some_and(is_known));
    if remarks.is_empty() {
        return Ok(None);
    }
    let last_id = known.iter().map(|finding| finding.copy.id.0).max().unwrap_or(0);
    let Candidate { branch, head, base, tree, .. } = candidate.clone();
    let work = Work { at: Utc::now(), branch, head, base: base.commit, tree, narrowed: None };
    let count = remarks.len();
    let orders = remarks.into_iter().map(|(remark, thread)| {
        let addition = Addition { remark, thread, work: work.clone(), snapshot: snapshot.clone(), last_id };
        Input::Order(Order::Add(Box::new(addition)))
    });
    let orders: Vec<_> = orders.collect();

    let lineage = checker.judge.lineage(&candidate);
    let is_own = |name: Option<&String>, at| lineage.was_called(name, at) || (name.is_none() && work.branch.is_none());
    let latest = book.entries.iter().find(|it| !it.is_checkout && is_own(it.branch.as_ref(), it.started_at));
    let mut keep = |store: &Store| checker.judge.trees.keep(Some(&candidate.fork), &work.tree, &[], &store.objects());
    let has_no_change = repo.tree(&work.base).is_ok_and(|tree| tree == work.tree);
    let newest = |store: Store, state: &Loop| {
        let ids = state.ledger().ids(|_| true);
        Added { store, findings: ids[ids.len().saturating_sub(count)..].to_vec(), has_no_change }
    };
    if let Some(store) = latest.and_then(|entry| book.store(&entry.id))
        && store.load().is_ok_and(|state| state.takes_findings())
    {
        keep(store)?;
        // It refuses if it has ended just now.
        if let Ok(state) = store.apply(orders.clone())? {
            return Ok(Some(newest(store.clone(), &state)));
        }
    }
    let mut state = empty_list(repo, &candidate, &work, &snapshot)?;
    let mut events = Vec::new();
    for order in orders {
        events.extend(state.handle(Utc::now(), order)?);
    }
    let store = Store::prepare(repo, state.id())?;
    keep(&store)?;
    store.create(repo, &state, &events)?;
    Ok(Some(newest(store, &state)))
}

/// A loop with no seats, which holds the findings until a loop with agents takes them over.
fn empty_list(repo: &Repo, candidate: &Candidate, work: &Work, snapshot: &Snapshot) -> Result<Loop> {
    let LoopSettings { mut policy, .. } = Config::load(Some(&repo.root), &Overrides::default())?.settings.for_loop();
    policy.fingerprint = true;
    let id = catalog::new_id(&repo.root, Utc::now());
    let setup = Setup {
        root: repo.root.clone(),
        artifacts: repo.root.join(FOLDER).join(&id),
        branch: work.branch.clone(),
        head: work.head.clone(),
        base_commit: Some(candidate.base.clone()),
        work: Some(work.clone()),
        snapshot: Some(snapshot.clone()),
        ..Setup::default()
    };
    Ok(Loop::start(id, Protocol::Review { first: FirstAsked::Reviewers }, setup, policy, Vec::new(), Utc::now()).0)
}
