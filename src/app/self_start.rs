//! Whether the turn that an agent is ending calls for a loop, and how such a loop makes room for the next.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use chrono::TimeDelta;

use super::begin::Draft;
use super::change::Worktree;
use super::needed::Unneeded;
use super::router::launch;
use crate::model::Time;
use crate::model::id::SeatId;
use crate::model::seat::Seat;
use crate::rules::answer::read_reply;
use crate::rules::machine::self_start::{SelfStart, Sighting, StepBack};
use crate::rules::machine::{Input, Loop};
use crate::seat::pane::latest_turn::LatestTurn;
use crate::store::summary::SummaryCache;
use crate::store::{Store, catalog};
use crate::sys::git::Repo;

/// The kernel stamps files by a clock that is behind by less than this.
const FILE_CLOCK_LAG: TimeDelta = TimeDelta::milliseconds(20);

/// A turn that has left work to review.
pub(super) struct WorkingTurn {
    pub terms: SelfStart,
    pub has_committed: bool,
}

/// The worktree's running loops that are about its own files.
pub(super) fn running_loops(root: &Path) -> Vec<(Store, Loop)> {
    let listed = SummaryCache::default().list(catalog::in_worktree(root)).loops;
    let running = listed.into_iter().filter(|(_, summary)| !summary.has_ended() && summary.status.target.is_none());
    running.filter_map(|(store, _)| store.load().ok().map(|state| (store, state))).collect()
}

/// Ends the worktree's loops that are still in their quiet time.
pub(super) fn replace_quiet_loops(root: &Path) -> Result<()> {
    for (store, _) in running_loops(root).iter().filter(|(_, state)| state.is_quiet()) {
        replace(store)?;
    }
    Ok(())
}

fn replace(store: &Store) -> Result<()> {
    // It is refused if the loop has just ended by itself.
    let _ = store.apply([Input::Sighting(Sighting::Obstacle(StepBack::Replaced))])?;
    // The router closes the loop's panes.
    launch::ensure_router(store).map(drop)
}

/// Judges the latest turn of the draft's worker. `latest` is the branch's latest loop.
pub(super) async fn working_turn(draft: &Draft, latest: Option<&Loop>) -> Result<Result<WorkingTurn, Unneeded>> {
    let (root, Some(worker)) = (&draft.setup.root, &draft.worker) else { return Ok(Err(Unneeded::NoEdit)) };
    let repo = Repo::open(root)?;
    if !draft.settings.self_start {
        return Ok(Err(Unneeded::TurnedOff));
    } else if repo.is_in_mid_operation() {
        return Ok(Err(Unneeded::MidOperation));
    }
    let Some(turn) = LatestTurn::of(worker, &worker.look().await?) else { return Ok(Err(Unneeded::NoEdit)) };
    let running = running_loops(root);
    let mut loops = running.iter().map(|(_, state)| state).chain(latest);
    let is_loops = turn.prompt.as_ref().is_some_and(|prompt| loops.any(|state| prompt.is_from_loop(state.id())));
    let began = turn.prompt.as_ref().and_then(|prompt| prompt.at).filter(|_| turn.has_acted && !is_loops);
    let Some((began, prompt)) = began.zip(turn.cursor()) else { return Ok(Err(Unneeded::NoEdit)) };
    for (store, state) in running.iter().filter(|(_, state)| state.wants_sightings()) {
        if state.is_unattended() && store.router().is_none() {
            // Nobody will resume a loop that nobody asked for, so it would block the hook for good.
            replace(store)?;
            continue;
        }
        let is_followed = state.setup().self_start.as_ref().is_some_and(|it| it.prompt.transcript == prompt.transcript);
        if !is_followed || state.seat(SeatId::WORKER).and_then(Seat::pane) != Some(&worker.pane) {
            continue;
        }
        // A short turn can end before the router has seen its prompt. If the router has, this is refused.
        let _ = store.apply([Input::Sighting(Sighting::Prompt(prompt.offset))])?;
        if state.is_quiet() && state.setup().branch == draft.setup.branch {
            return Ok(Err(Unneeded::Running));
        }
    }
    if read_reply(&turn.last_message()).asks_question {
        return Ok(Err(Unneeded::Question));
    }
    let has_committed = repo.committed_at().is_some_and(|at| at.timestamp() >= began.timestamp());
    if !has_committed && !has_written(root, began - FILE_CLOCK_LAG)? {
        return Ok(Err(Unneeded::NoEdit));
    }
    Ok(Ok(WorkingTurn { terms: SelfStart { quiet_time: draft.settings.quiet_time.0, prompt }, has_committed }))
}

/// Whether a file that is not committed has changed since then. The transcript cannot tell, because a shell command
/// may or may not write. What a checkout or a pull wrote is committed, and so does not count.
fn has_written(root: &Path, since: Time) -> Result<bool> {
    let is_new = |path: &String| {
        // A deleted file leaves its mark on its folder. Unlike the time of writing, this time also tells of a rename.
        let file = root.join(path).ancestors().find_map(|path| path.symlink_metadata().ok());
        file.and_then(|it| Time::from_timestamp(it.ctime(), it.ctime_nsec().try_into().ok()?)) >= Some(since)
    };
    Ok(Worktree::snapshot(root, &[])?.uncommitted()?.iter().any(is_new))
}
