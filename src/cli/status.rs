//! `loop status` and `loop list`.

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::output::{Exit, Output, progress, table};
use super::steer::Which;
use crate::model::text::excerpt;
use crate::report::status::Status;
use crate::store::{Store, catalog};
use crate::tui::{Standing, Watched};

/// How long a loop that is over stays in the status line.
const AFTERGLOW: TimeDelta = TimeDelta::minutes(10);

/// Show what a loop is doing, and whether it needs you
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop status --json\n  tmux set -g status-right '#(loop status --short)'")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// One short line for tmux's status bar: without an ID, the most urgent loop of any worktree, or nothing
    #[arg(long)]
    short: bool,
}

/// List this worktree's loops, latest first
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  loop list --all")]
pub struct ListArgs {
    /// Those of every worktree, as outside any
    #[arg(long)]
    all: bool,
}

pub fn show(args: &Args, out: Output) -> Result<Exit> {
    if args.short { short(&args.which, out) } else { print(&args.which.find()?, out) }
}

/// tmux runs this in no worktree, and shows whatever it prints.
fn short(which: &Which, out: Output) -> Result<Exit> {
    let look = |store: &Store| {
        let router = store.router();
        store.load().map(|state| Watched::new(state, router, Vec::new()))
    };
    let is_news = |watched: &Watched| match watched.standing {
        Standing::Clean | Standing::Found => Utc::now() - watched.state.now < AFTERGLOW,
        standing => standing != Standing::Stopped,
    };
    let mut loops = match which.id() {
        Some(_) => vec![look(&which.find()?)?],
        None => catalog::everywhere().iter().filter_map(|store| look(store).ok()).filter(is_news).collect(),
    };
    loops.sort_by_key(|watched| watched.standing);
    let mut line = loops.first().map(one_line).unwrap_or_default();
    line.extend((loops.len() > 1).then(|| format!(" +{}", loops.len() - 1)));
    out.print(&line, &line).map(|()| Exit::Done)
}

/// `● api fixing 2/3, 4 open`. tmux would read a `#` in a folder's name as the start of a style.
fn one_line(watched: &Watched) -> String {
    let (state, project) = (&watched.state, excerpt(&watched.project().replace('#', ""), 12));
    let open = if watched.blocking > 0 { format!(", {} open", watched.blocking) } else { String::new() };
    let (sign, cycle, last) = (watched.standing.sign(), state.cycle(), state.policy.max_cycles);
    format!("{sign} {project} {} {cycle}/{last}{open}", watched.headline)
}

pub fn print(store: &Store, out: Output) -> Result<Exit> {
    let (pid, state) = (store.router(), store.load()?);
    let status = Status::of(&state, pid);
    out.print(&status, &status).map(|()| Exit::Done)
}

pub fn list(args: &ListArgs, out: Output) -> Result<Exit> {
    let root = catalog::current_worktree().filter(|_| !args.all);
    let stores = root.as_deref().map_or_else(catalog::everywhere, catalog::in_worktree);
    let load = |store: &Store| {
        Some((store.router(), store.load().inspect_err(|error| progress(format!("loop: {error:#}"))).ok()?))
    };
    let loops: Vec<_> = stores.iter().filter_map(load).collect();
    let statuses: Vec<_> = loops.iter().map(|(pid, state)| Status::of(state, *pid)).collect();
    let rows = statuses.iter().map(|status| {
        let (cycle, open) =
            (format!("{}/{}", status.cycle, status.max_cycles), status.blocking_findings_open.to_string());
        [status.id.to_owned(), status.headline().to_owned(), cycle, open, status.worktree.display().to_string()]
    });
    let text = match statuses.is_empty() {
        true => "No loops yet. Find your agent with `loop panes`, then run `loop start --worker PANE`.".to_owned(),
        false => table(["ID", "STATE", "CYCLE", "OPEN", "WORKTREE"], rows),
    };
    out.print(&statuses, text).map(|()| Exit::Done)
}
