//! `loop prune`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::output::{Exit, Output};
use crate::app::prune::{self, KeepReason, Pruning};
use crate::cli::prune::prune::PrunedLoop;
use crate::model::text::count;
use crate::store::catalog;

/// Delete the folders of loops that ended long ago, with their requests, answers, records and snapshots
#[derive(clap::Args)]
#[command(after_help = "\
A loop that has not ended always stays, and so does a record that --artifacts put elsewhere.

Examples:
  loop prune --dry-run
  loop prune --all --older-than 7d")]
pub struct PruneArgs {
    /// Only loops in which nothing has happened for this long
    #[arg(long, value_name = "D", default_value = "30d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Those of every worktree
    #[arg(long)]
    all: bool,
    /// Also the passes that `loop check` relies on
    #[arg(long)]
    include_checked: bool,
    /// Show what would go, but delete nothing
    #[arg(long)]
    dry_run: bool,
}

/// What `loop prune` removed and kept.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pruned<'a> {
    dry_run: bool,
    removed: Vec<&'a PrunedLoop>,
    kept: Vec<&'a PrunedLoop>,
    /// The links to loops that no longer exist.
    stale_links: usize,
}

pub fn run(args: &PruneArgs, out: Output) -> Result<Exit> {
    let stores = match args.all {
        true => catalog::everywhere(),
        false => prune::loops_of(
            &catalog::current_worktree().context("this is not a git worktree; go to one, or add --all")?,
        )?,
    };
    let stale_links = catalog::stale_links().len();
    let pruning = Pruning { older_than: args.older_than, include_checked: args.include_checked, dry_run: args.dry_run };
    let rows = pruning.run(&stores)?;
    if !args.dry_run {
        catalog::remove_stale_links()?;
    }

    let (removed, kept): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.reason.is_none());
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    let mut lines: Vec<_> = removed.iter().map(|row| format!("{verb} {}", row.folder)).collect();
    lines.extend(kept.iter().filter_map(|row| Some(format!("Kept {}: {}", row.folder, explain(row.reason?)?))));
    let links = if stale_links > 0 { format!(" and {}", count(stale_links, "stale link")) } else { String::new() };
    lines.push(format!("{verb} {}{links}; {} kept.", count(removed.len(), "loop"), kept.len()));
    let value = Pruned { dry_run: args.dry_run, removed, kept, stale_links };
    out.print(&value, lines.join("\n")).map(|()| Exit::Done)
}

/// A recent loop is expected to stay, and needs no line.
fn explain(reason: KeepReason) -> Option<&'static str> {
    match reason {
        KeepReason::Recent => None,
        KeepReason::Running => Some("it has not ended; `loop stop` ends it"),
        KeepReason::Checked => Some("`loop check` relies on it; --include-checked removes it"),
        KeepReason::Findings => Some("it has a finding that is open, or closes one of a loop that stays"),
        KeepReason::Unreadable => Some("its state cannot be read, so it may be a newer loop's; remove it by hand"),
        KeepReason::Link => Some("it is behind a symbolic link; remove it by hand"),
    }
}
