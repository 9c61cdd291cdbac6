//! `loop status` and `loop list`.

use anyhow::Result;

use super::output::{Exit, Output, progress, table};
use super::steer::Which;
use crate::report::status::Status;
use crate::store::{Store, catalog};

/// Show what a loop is doing, and whether it needs you
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop status --json")]
pub struct Args {
    #[command(flatten)]
    which: Which,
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
    print(&args.which.find()?, out)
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
