//! `loop prune`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use serde::Serialize;
use serde_json::json;

use super::check::reviewed_code;
use super::output::{Exit, Output};
use crate::machine::outcome::Outcome;
use crate::machine::state::FOLDER;
use crate::model::between;
use crate::model::text::count;
use crate::store::{Store, catalog};

/// Delete the folders of loops that ended long ago, with their requests, answers and records
#[derive(clap::Args)]
#[command(after_help = "\
A loop that has not ended always stays, and so does a record that --artifacts put elsewhere.

Examples:
  loop prune --dry-run
  loop prune --all --older-than 7d")]
pub struct Args {
    /// Only loops in which nothing has happened for this long
    #[arg(long, value_name = "D", default_value = "30d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Those of every worktree
    #[arg(long)]
    all: bool,
    /// Also a worktree's latest clean loop, which `loop check` relies on
    #[arg(long)]
    include_checked: bool,
    /// Show what would go, but delete nothing
    #[arg(long)]
    dry_run: bool,
}

/// Why a loop stays.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kept {
    Running,
    Recent,
    Checked,
    Unreadable,
    Link,
}

#[derive(Serialize)]
struct Row {
    id: String,
    folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Kept>,
}

pub fn run(args: &Args, out: Output) -> Result<Exit> {
    let roots = if args.all {
        catalog::everywhere().iter().filter_map(|store| Some(store.folder().ancestors().nth(2)?.to_owned())).collect()
    } else {
        BTreeSet::from([catalog::current_worktree().context("this is not a git worktree; go to one, or add --all")?])
    };
    let (stale_links, mut rows) = (catalog::stale_links().len(), Vec::new());
    for root in roots {
        rows.extend(args.prune(&root)?);
    }
    if !args.dry_run {
        catalog::remove_stale_links()?;
    }

    let (removed, kept): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.reason.is_none());
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    let mut lines: Vec<_> = removed.iter().map(|row| format!("{verb} {}", row.folder)).collect();
    lines.extend(kept.iter().filter_map(|row| Some(format!("Kept {}: {}", row.folder, row.reason?.explain()?))));
    let links = if stale_links > 0 { format!(" and {}", count(stale_links, "stale link")) } else { String::new() };
    lines.push(format!("{verb} {}{links}; {} kept.", count(removed.len(), "loop"), kept.len()));
    let value = json!({"dryRun": args.dry_run, "removed": removed, "kept": kept, "staleLinks": stale_links});
    out.print(&value, lines.join("\n")).map(|()| Exit::Done)
}

impl Args {
    fn prune(&self, root: &Path) -> Result<Vec<Row>> {
        let (stores, is_linked) = (catalog::in_worktree(root), root.join(FOLDER).is_symlink());
        let deletes = !self.dry_run && !is_linked && !stores.is_empty();
        // `resume` and `extend` take this too, so no loop comes back to life between the look and the removal.
        let _reservation = deletes.then(|| catalog::reserve(root)).transpose()?;
        let checked = stores.iter().find(|store| {
            store.load().is_ok_and(|state| state.outcome == Some(Outcome::Clean) && reviewed_code(&state))
        });
        let mut rows = Vec::new();
        for store in &stores {
            let folder = store.folder();
            let reason = match is_linked || folder.is_symlink() {
                true => Some(Kept::Link),
                false => self.reason_to_keep(store, checked == Some(store)),
            };
            if deletes && reason.is_none() {
                // This removes a link inside the folder, and not what it leads to.
                fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
            }
            rows.push(Row { id: catalog::id_of(store).to_owned(), folder: folder.display().to_string(), reason });
        }
        Ok(rows)
    }

    fn reason_to_keep(&self, store: &Store, is_checked: bool) -> Option<Kept> {
        let Ok(state) = store.load() else { return Some(Kept::Unreadable) };
        if state.is_running() || store.router().is_some() {
            Some(Kept::Running)
        } else if between(state.now, Utc::now()) < self.older_than {
            Some(Kept::Recent)
        } else {
            (is_checked && !self.include_checked).then_some(Kept::Checked)
        }
    }
}

impl Kept {
    /// A recent loop is what a person expects to stay, and needs no line.
    fn explain(self) -> Option<&'static str> {
        match self {
            Self::Recent => None,
            Self::Running => Some("it has not ended; `loop stop` ends it"),
            Self::Checked => Some("`loop check` relies on it; --include-checked removes it"),
            Self::Unreadable => Some("its state cannot be read, so it may be a newer loop's; remove it by hand"),
            Self::Link => Some("it is behind a symbolic link; remove it by hand"),
        }
    }
}
