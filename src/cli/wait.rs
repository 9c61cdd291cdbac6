//! `loop wait`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::Local;

use super::output::{Exit, Output, progress};
use super::steer::IdArgument;
use crate::app::caller::seat_of_caller;
use crate::app::router::launch;
use crate::model::error::WithKind;
use crate::model::event::EventKind;
use crate::render::report::status::Status;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::Outcome;
use crate::store::{EventTail, Store};
use crate::sys::files;

const POLL: Duration = Duration::from_millis(100);
/// How long an ended loop's router gets to close its panes and send its notice.
const TIDYING_TIME: Duration = Duration::from_secs(3);

/// Follow a loop to its end, and exit as it did
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop wait --timeout 30m && git push")]
pub struct WaitArgs {
    #[command(flatten)]
    which: IdArgument,
    /// Exit 4 if the loop still runs after this long
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

/// A loop's status, and the code with which the command exits.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitResult<'a> {
    #[serde(flatten)]
    status: &'a Status,
    exit_code: u8,
}

pub async fn run(args: WaitArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    let state = store.load()?;
    let deadlocks = state.is_running() && args.timeout.is_none() && seat_of_caller(&state).await.is_some();
    ensure!(
        !deadlocks,
        "waiting from a pane of this loop would deadlock, since the loop waits for its turn to end; end your turn"
    );
    follow(&store, args.timeout, out).await
}

pub async fn follow(store: &Store, timeout: Option<Duration>, out: Output) -> Result<Exit> {
    let (exit, state, pid) = until(store, &mut store.events(), timeout, |_| false).await?;
    let status = Status::of(&state, pid);
    out.print(&WaitResult { status: &status, exit_code: exit as u8 }, &status).map(|()| exit)
}

/// Shows the loop's progress until the loop ends or has gone `far_enough`. Returns the exit code, the state and the
/// router's process id.
pub async fn until(
    store: &Store,
    events: &mut EventTail,
    timeout: Option<Duration>,
    far_enough: impl Fn(&Loop) -> bool,
) -> Result<(Exit, Loop, Option<u32>)> {
    let (began, mut ended, mut is_full) = (Instant::now(), None, false);
    let (mut revision, mut state) = (store.revision(), store.load().after_sending()?);
    let (exit, pid) = loop {
        // Asked first, so that a router which has just finished is not taken for dead.
        let pid = store.router();
        if revision != store.revision() {
            (revision, state) = (store.revision(), store.load().after_sending()?);
        }
        // The loop's last event is left out, since the status that follows says how the loop ended.
        for event in events.read().into_iter().filter(|it| !matches!(it.kind, EventKind::Clean | EventKind::Escalated))
        {
            progress(format!("{} {}", event.at.with_timezone(&Local).format("%T"), event.message));
        }
        let was_full = std::mem::replace(&mut is_full, files::is_on_full_disk(store.folder()));
        if is_full && !was_full {
            progress("the disk is full; free some space, and the loop goes on by itself");
        }
        ended = state.outcome().map(|_| ended.unwrap_or_else(Instant::now));
        let tidying = pid.is_some() && ended.is_some_and(|at| at.elapsed() < TIDYING_TIME);
        match state.outcome() {
            Some(_) if tidying => {}
            Some(Outcome::Clean) => break (Exit::Done, pid),
            Some(Outcome::Escalated(reason)) if reason.is_about_the_work() => break (Exit::NotClean, pid),
            Some(Outcome::Escalated(_)) => break (Exit::Incomplete, pid),
            None if far_enough(&state) => break (Exit::Done, pid),
            None if pid.is_none() && is_still_dead(store).await.after_sending()? => {
                if let Some(words) = launch::last_words(store) {
                    progress(words);
                }
                break (Exit::Incomplete, None);
            }
            None if timeout.is_some_and(|limit| began.elapsed() >= limit) => break (Exit::TimedOut, pid),
            None => {}
        }
        // A short review should not wait for a long poll.
        tokio::time::sleep((began.elapsed() / 20).clamp(POLL / 10, POLL)).await;
    };
    Ok((exit, state, pid))
}

/// `resume` saves the state a moment before its router has the lease.
async fn is_still_dead(store: &Store) -> Result<bool> {
    tokio::time::sleep(3 * POLL).await;
    Ok(store.router().is_none() && store.load()?.is_running())
}
