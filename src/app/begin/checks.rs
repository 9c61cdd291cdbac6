//! Mistakes in a set-up that are refused before anything is sent.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::CommandWaits;
use crate::app::change::Worktree;
use crate::app::seating::PlannedSeat;
use crate::config::Settings;
use crate::model::change::Base;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::seat::pane::caller::Caller;
use crate::store::catalog;
use crate::sys::git::Repo;

/// The folder that the settings name for the record, if they name one. It must be writable.
pub(super) fn artifacts_folder(settings: &Settings, root: &Path) -> Result<Option<PathBuf>> {
    let folder = settings.artifacts.as_ref().map(|folder| root.join(folder));
    if let Some(existing) = folder.as_ref().and_then(|folder| folder.ancestors().find(|part| part.exists())) {
        let writable = existing.is_dir() && rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok();
        ensure!(
            writable,
            "cannot write the artifacts: {} is no writable folder; name another with --artifacts",
            existing.display()
        );
    }
    Ok(folder.map(|folder| folder.canonicalize().unwrap_or(folder)))
}

/// Refuses to review the agent's worktree when the command was most likely meant for the one that it is run in.
pub(super) fn check_worktree(root: &Path, base: &Base, by_worker: bool) -> Result<()> {
    let (theirs, here) = (Repo::open(root)?, catalog::current_worktree().and_then(|root| Repo::open(&root).ok()));
    let Some(here) = here.filter(|here| here.common_dir == theirs.common_dir && here.git_dir != theirs.git_dir) else {
        return Ok(());
    };
    let is_empty = |root: &Path, base: &Base| Worktree::snapshot(root, &[])?.is_unchanged_from(base);
    // An agent that runs this in another worktree has most likely done its work there too.
    let is_mistake = (by_worker || is_empty(root, base)?) && !is_empty(&here.root, &here.base(None)?)?;
    ensure!(
        !is_mistake,
        "the worker was started in {0}, which is what would be reviewed, but this command runs in {1}, which has a \
         change; start the agent in {1}, or run this in {0}",
        root.display(),
        here.root.display()
    );
    Ok(())
}

/// Refuses a worker's pane that is not the caller's own, and a wait from a pane that the loop itself waits for.
pub(super) fn check_caller(caller: &Caller, plan: &[PlannedSeat], stays: CommandWaits) -> Result<()> {
    for (seat, pane) in plan.iter().filter_map(|seat| Some((seat, seat.pane()?))) {
        let inherited =
            seat.role == Role::Worker && std::env::var("TMUX_PANE").is_ok_and(|own| own == pane.id.to_string());
        if caller.through_daemon && inherited && !caller.may_be_in(pane) {
            let own: Vec<_> = caller.panes.iter().map(|pane| pane.id).collect();
            let hint = if own.is_empty() {
                "find yours, which is busy, with `loop panes`".to_owned()
            } else {
                format!("yours is {}", list(&own))
            };
            bail!(
                "pane {} is not the caller's: under a shared daemon $TMUX_PANE names the first pane that was opened; {hint}",
                pane.id
            );
        }
        let way_out = match stays {
            CommandWaits::ForAll => "leave out --wait and end your turn",
            CommandWaits::ForReviewers if seat.role != Role::Worker => "name another seat",
            _ => continue,
        };
        ensure!(
            !caller.may_be_in(pane),
            "waiting from pane {} would deadlock, since the loop waits for its turn to end; {way_out}",
            pane.id
        );
    }
    Ok(())
}
