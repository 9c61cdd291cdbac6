//! `loop status` and `loop list`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::output::{Exit, Output, progress, table};
use super::steer::IdArgument;
use crate::app::{branch, check, steer};
use crate::model::text::excerpt;
use crate::model::wording::Circumstances;
use crate::render::report::status::{Status, StatusKind};
use crate::store::book::Book;
use crate::store::summary::{LoopSummary, SummaryCache};
use crate::store::{Store, catalog};

/// How long a loop that is over stays in the status line.
const SHOWN_AFTER_END: TimeDelta = TimeDelta::minutes(10);

/// Show what a loop is doing, and whether it needs you
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop status --json\n  tmux set -g status-right '#(loop status --short)'")]
pub struct StatusArgs {
    #[command(flatten)]
    which: IdArgument,
    /// One short line for tmux's status bar: without an ID, the most urgent loop of any worktree, or nothing
    #[arg(long)]
    short: bool,
}

/// List the loops of this repository's worktrees, latest first
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  loop list --all")]
pub struct ListArgs {
    /// Those of every repository, as outside any
    #[arg(long)]
    all: bool,
    /// Only those of this worktree
    #[arg(long, conflicts_with = "all")]
    here: bool,
}

pub fn show(args: &StatusArgs, out: Output) -> Result<Exit> {
    if args.short { short(&args.which, out) } else { print(&args.which.find()?, out) }
}

/// tmux runs this in no worktree, and shows whatever it prints.
fn short(which: &IdArgument, out: Output) -> Result<Exit> {
    let line = match which.id() {
        Some(_) => one_line(&status_of(&which.find()?)?),
        None => most_urgent(),
    };
    out.print(&line, &line).map(|()| Exit::Done)
}

fn most_urgent() -> String {
    let is_current = |summary: &&LoopSummary| match summary.status.kind {
        StatusKind::Clean | StatusKind::Findings => Utc::now() - summary.updated_at < SHOWN_AFTER_END,
        kind => !matches!(kind, StatusKind::Stopped | StatusKind::Retired | StatusKind::Settled),
    };
    let list = SummaryCache::default().list(catalog::everywhere());
    let current: Vec<_> = list.loops.iter().map(|(_, summary)| &**summary).filter(is_current).collect();
    let first = current.iter().min_by_key(|summary| summary.status.kind);
    let mut line = first.map(|summary| one_line(&summary.status)).unwrap_or_default();
    if current.len() > 1 {
        line += &format!(" +{}", current.len() - 1);
    }
    line
}

/// `● api (retry) fixing 2/3, 4 open`. tmux would read a `#` in a name as the start of a style.
fn one_line(status: &Status) -> String {
    let name = |text: &str, length| excerpt(&text.replace('#', ""), length);
    let parts = [
        Some(format!("{} {}", status.kind.sign(), name(&status.project(), 12))),
        status.branch.as_ref().map(|branch| format!(" ({})", name(branch, 20))),
        Some(format!(" {}", status.headline())),
        status.cycles().map(|cycles| format!(" {cycles}")),
        (status.blocking_findings_open > 0).then(|| format!(", {} open", status.blocking_findings_open)),
    ];
    parts.into_iter().flatten().collect()
}

pub fn status_of(store: &Store) -> Result<Status> {
    let (pid, mut state) = (store.router(), store.load()?);
    let check = if state.is_running() { None } else { check::of_loop(store, &state) };
    if check.as_ref().is_some_and(|check| !check.findings.is_empty()) {
        state = branch::with_open(store, state);
    }
    let mut status = Status::of(&state, pid);
    if status.kind == StatusKind::Escalated {
        status.set_retired_by(&state, store.retired_by());
    }
    if state.can_accept() && steer::changed_since_review(store, &state).is_ok_and(|paths| !paths.is_empty()) {
        let is_retired = status.retired_by.is_some();
        status.next_step = state.next_step_in(Circumstances { files_changed: true, is_retired });
    }
    if !state.setup().root.exists() {
        status.set_worktree_removed(&state, store.folder());
    }
    status.set_check(check);
    Ok(status)
}

/// A list's findings are closed by later loops, which its own state does not know.
fn listed(store: &Store, status: &Status, books: &mut BTreeMap<PathBuf, Option<Book>>) -> Status {
    let mut status = status.clone();
    if status.kind == StatusKind::Findings
        && status.seats.is_empty()
        && let Some(folder) = store.git_folder()
        && let Some(book) = books.entry(folder.to_owned()).or_insert_with(|| Some(Book::open(&store.any_worktree()?).0))
        && let Some(open) = branch::unsettled(book, store.id())
    {
        status.blocking_findings_open = open;
        if open == 0 {
            (status.kind, status.next_step) = (StatusKind::Settled, None);
        }
    }
    status
}

pub fn print(store: &Store, out: Output) -> Result<Exit> {
    let status = status_of(store)?;
    out.print(&status, &status).map(|()| Exit::Done)
}

pub fn list(args: &ListArgs, out: Output) -> Result<Exit> {
    let stores = match catalog::current_worktree().filter(|_| !args.all) {
        _ if args.here => catalog::in_worktree(&catalog::required_worktree()?),
        Some(root) => catalog::around(&root),
        None => catalog::everywhere(),
    };
    let list = SummaryCache::default().list(stores);
    list.errors.iter().for_each(|error| progress(format!("loop: {error}")));
    let mut books = BTreeMap::new();
    let statuses: Vec<_> = list.loops.iter().map(|(store, it)| listed(store, &it.status, &mut books)).collect();
    let rows = statuses.iter().map(|status| {
        [
            status.id.clone(),
            status.headline().to_owned(),
            status.cycles().unwrap_or("-".to_owned()),
            status.blocking_findings_open.to_string(),
            status.branch.clone().unwrap_or("-".to_owned()),
            status.worktree.display().to_string(),
        ]
    });
    let text = match statuses.is_empty() {
        true => "No loops yet. Find your agent with `loop panes`, then run `loop start --worker PANE`.".to_owned(),
        false => table(["ID", "STATE", "CYCLE", "OPEN", "BRANCH", "WORKTREE"], rows),
    };
    out.print(&statuses, text).map(|()| Exit::Done)
}
