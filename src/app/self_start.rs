//! Whether the turn that an agent is ending calls for a loop, and how such a loop makes room for the next.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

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
use crate::seat::pane::tool_times::Span;
use crate::store::summary::SummaryCache;
use crate::store::{Store, catalog};
use crate::sys::files;
use crate::sys::git::Repo;

/// Git takes a file for binary if so many bytes at its start hold a NUL.
const SNIFFED: usize = 8000;

/// A turn that has left work to review.
pub(super) struct WorkingTurn {
    pub terms: SelfStart,
    pub has_committed: bool,
    /// Only the times of files tell of the work, and the user or a command's side effect may be their cause.
    pub is_inferred: bool,
}

/// The worktree's running loops that are about its own files.
pub(super) fn running_loops(root: &Path) -> Vec<(Store, Loop)> {
    let listed = SummaryCache::default().list(catalog::in_worktree(root)).loops;
    let running = listed.into_iter().filter(|(_, summary)| !summary.has_ended() && summary.status.target.is_none());
    // A router outlives its loop for a moment, to tidy up.
    running.filter_map(|(store, _)| store.load().ok().filter(Loop::is_running).map(|state| (store, state))).collect()
}

/// Ends the worktree's loops that give way to the draft. One that starts by itself waits for a review that is paid for.
pub(super) fn make_room(draft: &Draft) -> Result<()> {
    let gives_way = |state: &Loop| state.is_quiet() || (state.is_leaving() && draft.setup.self_start.is_none());
    for (store, _) in running_loops(&draft.setup.root).iter().filter(|(_, state)| gives_way(state)) {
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
    let Some(prompt) = turn.cursor().filter(|_| !is_loops) else { return Ok(Err(Unneeded::NoEdit)) };
    let (spans, reply) = (turn.spans(), read_reply(&turn.last_message()));
    let Some(began) = spans.iter().map(|span| span.from).min() else { return Ok(Err(Unneeded::NoEdit)) };
    for (store, state) in running.iter().filter(|(_, state)| state.wants_sightings() || state.is_leaving()) {
        if state.is_unattended() && store.router().is_none() {
            // Nobody will resume a loop that nobody asked for, so it would block the hook for good.
            replace(store)?;
            continue;
        }
        let is_followed = state.setup().self_start.as_ref().is_some_and(|it| it.prompt.transcript == prompt.transcript);
        if !is_followed || state.seat(SeatId::WORKER).and_then(Seat::pane) != Some(&worker.pane) {
            continue;
        }
        // The hook can run before the router has seen the turn's prompt or its end. If the router has, these are refused.
        let _ = store.apply([Input::Sighting(Sighting::Prompt(prompt.offset))])?;
        if !state.is_quiet() && reply.ready.is_none() {
            let _ = store.apply([Input::Sighting(Sighting::Obstacle(StepBack::UserWorks))])?;
        } else if state.is_quiet() && state.setup().branch == draft.setup.branch {
            return Ok(Err(Unneeded::Running));
        }
    }
    if reply.asks_question {
        return Ok(Err(Unneeded::Question));
    }
    let has_committed = repo.has_committed(began, |at| spans.iter().any(|span| span.holds_second(at)));
    let writing = if has_committed { Vec::new() } else { spans_with_writes(root, spans)? };
    if !has_committed && writing.is_empty() {
        return Ok(Err(Unneeded::NoEdit));
    }
    let terms = SelfStart { quiet_time: draft.settings.quiet_time.0, prompt, leaving: None };
    let is_inferred = !has_committed && writing.iter().all(|span| !span.has_edited);
    Ok(Ok(WorkingTurn { terms, has_committed, is_inferred }))
}

/// The spans in which a text file that is not committed last changed. The transcript cannot tell, because a shell
/// command may or may not write. What a checkout or a pull wrote is committed, and so does not count.
fn spans_with_writes(root: &Path, mut spans: Vec<Span>) -> Result<Vec<Span>> {
    // Unlike the time of writing, this time also tells of a rename.
    let changed_at = |path: &Path| {
        let file = path.symlink_metadata().ok()?;
        Time::from_timestamp(file.ctime(), file.ctime_nsec().try_into().ok()?)
    };
    let is_written = |path: &Path, span: &Span| match changed_at(path) {
        // Running a program leaves binary files behind, such as those in `__pycache__`.
        Some(at) => span.holds(at) && !files::read_start(path, SNIFFED).is_ok_and(|start| start.contains(&0)),
        // A deleted file leaves its mark on its folder, which anything may have changed again since.
        None => path.ancestors().find_map(changed_at) >= Some(span.from),
    };
    let paths = Worktree::snapshot(root, &[])?.uncommitted()?;
    spans.retain(|span| paths.iter().any(|path| is_written(&root.join(path), span)));
    Ok(spans)
}
