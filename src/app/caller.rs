//! Who runs this command: the user, or an agent that has a seat in a loop.

use anyhow::{Result, bail, ensure};

use crate::agent::Runners;
use crate::config;
use crate::model::id::SeatId;
use crate::model::seat::REVIEWER_VARIABLE;
use crate::rules::machine::Loop;
use crate::seat::pane::caller::Caller;
use crate::store::catalog;
use crate::sys::tmux::{Tmux, TmuxError};

/// The seat whose agent runs this command. If tmux is out of reach, any agent counts as the first seat, to be safe.
pub async fn seat_of_caller(state: &Loop) -> Option<SeatId> {
    let runners = Runners::load(&state.setup().runners).ok()?;
    let socket = &state.panes().next()?.socket;
    let seat = match Caller::identify(&runners, &Tmux::at(socket)).await {
        Ok(caller) => state.seats().iter().find(|seat| seat.pane().is_some_and(|pane| caller.may_be_in(pane))),
        Err(error) if error.downcast_ref().is_some_and(TmuxError::is_final) => None,
        Err(_) => state.seats().first(),
    };
    seat.map(|seat| seat.id)
}

/// Whether any agent runs this command, in a pane or not.
pub fn is_agent(runners: &Runners) -> bool {
    std::env::var_os(REVIEWER_VARIABLE).is_some() || Caller::runner(runners).is_some()
}

/// Refuses every agent, for a decision that concerns more than one loop.
pub(super) fn ensure_no_agent(act: &str) -> Result<()> {
    ensure!(
        !is_agent(&config::user_runners()?),
        "only the user may {act}, and an agent is running this command; ask the user to run it"
    );
    Ok(())
}

/// Refuses an agent of this loop. `act` completes "only the user may".
pub(super) async fn ensure_user(state: &Loop, act: &str) -> Result<()> {
    // A review with no worker has no seat for the agent that wrote the code.
    let may_be_author = state.seat(SeatId::WORKER).is_none() && is_agent(&Runners::load(&state.setup().runners)?);
    if may_be_author || seat_of_caller(state).await.is_some() || std::env::var_os(REVIEWER_VARIABLE).is_some() {
        bail!("only the user may {act}, and an agent of this loop is running this command; ask the user to run it");
    }
    Ok(())
}

/// Whether a reviewer runs this command. A reviewer that a loop started has a variable set, and a reviewer in a user's
/// pane is known by its process.
pub async fn is_reviewer() -> bool {
    let stores = catalog::current_worktree().map(|root| catalog::in_worktree(&root)).unwrap_or_default();
    for state in stores.iter().filter(|store| store.router().is_some()).filter_map(|store| store.load().ok()) {
        let is_reviewing = |seat| seat != SeatId::WORKER && state.requests().iter().any(|request| request.seat == seat);
        if seat_of_caller(&state).await.is_some_and(is_reviewing) {
            return true;
        }
    }
    std::env::var_os(REVIEWER_VARIABLE).is_some()
}

pub(super) async fn refuse_reviewers() -> Result<()> {
    ensure!(!is_reviewer().await, "a reviewer may not start reviews of its own; give your answer instead");
    Ok(())
}
