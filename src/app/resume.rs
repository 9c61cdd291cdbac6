//! Takes a loop on after a pause, an escalation or a dead router, with other seats or limits if need be.

use anyhow::{Context, Result, bail, ensure};

use super::account::{self, Variables};
use super::caller::ensure_user;
use super::seating::{PlannedSeat, Seating, agent_in, close_opened, ensure_free};
use crate::agent::Runners;
use crate::app::router::launch;
use crate::config::SeatSpec;
use crate::model::error::WithKind;
use crate::model::event::NoticeKind;
use crate::model::id::FindingId;
use crate::model::id::SeatId;
use crate::model::policy::Adjustment;
use crate::model::seat::{Place, Role, Seat};
use crate::redact::Masked;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::progress::Phase;
use crate::rules::machine::steering::Order;
use crate::rules::machine::{Input, Loop};
use crate::seat::launch::own_variables;
use crate::seat::pane::discover::find_agent;
use crate::store::{Store, catalog, checkouts};
use crate::sys::files;
use crate::sys::git::Repo;
use crate::sys::processes::Table;
use crate::sys::tmux::Tmux;

/// What changes as a loop goes on.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    /// A tmux target in place of the worker's pane.
    pub worker: Option<String>,
    /// Each as `SEAT`, or as `rN=SEAT`.
    pub reviewers: Vec<String>,
    pub limits: Adjustment,
    pub more_cycles: Option<u32>,
    /// The open findings are fixed, and just those fixes are reviewed.
    pub finish: bool,
    /// The user sides with disputed findings.
    pub ruling: Option<Ruling>,
    /// Use the environment that the loop started with, because the user did not choose the caller's, as in a popup.
    pub as_started: bool,
}

/// The findings that the user upholds, or every disputed one if none is named.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ruling {
    pub findings: Vec<FindingId>,
    pub reason: Option<Masked>,
}

/// What came of resuming a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resumed {
    Running,
    /// The loop had ended, and at most its last notice was still to be sent.
    Ended,
}

pub async fn resume(store: &Store, changes: Changes) -> Result<Resumed> {
    let (routed, state) = (store.router().is_some(), store.load()?);
    store.ensure_ours(&state)?;
    let (plain, adjustment, more_cycles) = (
        changes == Changes { as_started: changes.as_started, ..Changes::default() },
        changes.limits.clone(),
        changes.more_cycles,
    );
    // The router died between ending the loop and saying so. Nobody has decided anything yet.
    let untold = state.outbox().iter().any(|notice| notice.event != NoticeKind::NeedsYou)
        && state.steering().last().is_none_or(|order| order.at < state.now());
    if plain && !state.is_running() && (state.outcome() == Some(Outcome::Clean) || (untold && !routed)) {
        launch::ensure_router(store)?;
        return Ok(Resumed::Ended);
    }
    if adjustment.block_on.is_some() || adjustment.nit_cycles.is_some() || !changes.reviewers.is_empty() {
        ensure_user(&state, "change what blocks or who reviews").await?;
    }
    if changes.finish {
        ensure_user(&state, "narrow a review to its fixes").await?;
    }
    if changes.ruling.is_some() {
        ensure_user(&state, "rule in a dispute").await?;
    }
    let _reservation = catalog::reserve(&state.setup().root)?;
    restore_checkout(&state)?;
    let (seats, variables) = reseat(&state, &changes, routed && state.is_running()).await?;
    let mut orders: Vec<_> = seats.iter().cloned().map(Order::Reseat).collect();
    if adjustment != Adjustment::default() {
        orders.push(Order::Adjust(adjustment));
    }
    if let Some(cycles) = more_cycles {
        orders.push(Order::Extend(cycles));
    }
    let is_live = routed && state.is_running();
    if changes.finish {
        orders.push(Order::Finish);
    } else if let Some(Ruling { findings, reason }) = changes.ruling {
        orders.extend([Order::Uphold { findings, reason }, Order::Resume]);
    } else if is_live && plain && !state.paused() && state.unanswered().next().is_some() {
        orders.push(Order::AskAgain);
    } else if more_cycles.is_none() || (state.is_running() && !routed) {
        orders.push(Order::Resume);
    }
    if let Err(error) = store.apply(orders.into_iter().map(Input::Order)).and_then(|applied| Ok(applied?)) {
        close_opened(&seats).await;
        return Err(error);
    }
    launch::ensure_router_with(store, &variables).after_sending()?;
    Ok(Resumed::Running)
}

/// Makes the loop's checkout again if it is gone or unusable.
fn restore_checkout(state: &Loop) -> Result<()> {
    let (setup, is_over) = (state.setup(), state.phase() == Phase::Done);
    if let Some((checkout, base)) = setup.checkout.as_ref().zip(setup.base_commit.as_ref()).filter(|_| !is_over)
        // A checkout borrows the repository's objects, and loses them if the repository is moved.
        && Repo::open(&checkout.folder).and_then(|repo| repo.commit(&checkout.commit)).is_err()
    {
        checkouts::remove(&checkout.folder)?;
        files::private_folder(&checkout.folder)?;
        Repo::open(&setup.root)?.check_out(&base.commit, &checkout.commit, &checkout.folder)?;
    }
    Ok(())
}

/// The environment in which these seats find their accounts.
async fn environment(runners: &Runners, state: &Loop, seats: &[&Seat], as_started: bool) -> Result<Variables> {
    let mut worker = None;
    if let Some(pane) = state.seat(SeatId::WORKER).and_then(Seat::pane)
        && let Ok((info, _)) = Tmux::look(pane).await
    {
        worker = find_agent(runners, &mut Table::open()?, &info).ok();
    }
    let (mut own, workers) = (own_variables(), worker.as_ref().map(|worker| &worker.process.environment));
    seats.iter().try_for_each(|seat| account::restore(seat, &mut own, workers, as_started)).map(|()| own)
}

/// The seats that change: those that the user names, and panes of the loop's own that have gone. It also gives the
/// environment for the router, unless that `is_live` and keeps its own.
async fn reseat(state: &Loop, changes: &Changes, is_live: bool) -> Result<(Vec<Seat>, Variables)> {
    let (runners, root) = (Runners::load(&state.setup().runners)?, &state.setup().root);
    let mut lost = Vec::new();
    for seat in state.seats() {
        if is_lost(&runners, seat).await {
            lost.push(seat);
        }
    }
    let mut wanted = named_reviewers(state, &changes.reviewers, &lost)?;
    let will_start = |seat: &&Seat| lost.contains(seat) || (seat.pane().is_none() && !is_live);
    let unnamed = state.reviewers().filter(|seat| wanted.iter().all(|(id, _)| *id != seat.id));
    let starting: Vec<_> = unnamed.filter(will_start).filter(|_| state.phase() != Phase::Done).collect();
    let variables = environment(&runners, state, &starting, changes.as_started).await?;
    for seat in lost.iter().filter(|seat| wanted.iter().all(|(id, _)| *id != seat.id)).collect::<Vec<_>>() {
        match (&seat.place, seat.role) {
            (Place::Opened { model, .. }, _) => {
                wanted.push((seat.id, SeatSpec::New { runner: seat.runner.clone(), model: model.clone() }))
            }
            (_, Role::Worker) if changes.worker.is_some() => {}
            // A running loop first takes whatever this seat answered before it went.
            (_, Role::Worker | Role::Required) if matches!(state.outcome(), Some(Outcome::Escalated(Reason::SeatFailed(id, _))) if *id == seat.id) =>
            {
                let flag = if seat.role == Role::Worker { "--worker PANE" } else { "--reviewer SEAT" };
                bail!("{seat} is still lost; start its agent again, or give another with {flag}");
            }
            _ => {}
        }
    }
    let kept = state.seats().iter().filter(|seat| wanted.iter().all(|(id, _)| *id != seat.id));
    let kept: Vec<_> =
        kept.filter(|seat| seat.role != Role::Worker || changes.worker.is_none()).filter_map(Seat::pane).collect();
    let is_own = |other: &Loop| other.id() == state.id();
    if wanted.is_empty() && changes.worker.is_none() {
        return ensure_free(root, is_own, &kept, Some(&state.setup().artifacts)).map(|()| (Vec::new(), variables));
    }
    let info = match (&changes.worker, state.seat(SeatId::WORKER).and_then(Seat::pane)) {
        (Some(target), Some(_)) => Some(Tmux::ambient().resolve(target).await?),
        (Some(_), None) => bail!("this loop has no worker to replace; leave out --worker"),
        (None, Some(pane)) => Some(Tmux::look(pane).await.context("the worker is lost too; add --worker PANE")?.0),
        (None, None) => None,
    };
    let mut worker = None;
    if let Some(info) = &info {
        let (agent, its_root) = agent_in(&runners, info).await?;
        ensure!(
            its_root == *root,
            "pane {} works in {}; start the agent in {}",
            info.pane.id,
            its_root.display(),
            root.display()
        );
        worker = Some(agent);
    }
    let tmux = info.map_or_else(Tmux::ambient, |info| Tmux::at(&info.pane.socket));
    let (worker, permissions, allow_commands) =
        (worker.as_ref(), &state.setup().permissions, state.policy().allow_commands);
    let seating = Seating {
        runners: &runners,
        tmux,
        worker,
        root: state.setup().files(),
        permissions,
        allow_commands,
        keeps_apart: state.setup().self_start.is_some(),
        variables: &variables,
    };
    let mut plan = Vec::new();
    if changes.worker.is_some()
        && let Some(worker) = worker
    {
        plan.push(PlannedSeat::given(SeatId::WORKER, Role::Worker, worker));
    }
    for (id, spec) in &wanted {
        let role = state.seat(*id).map_or(Role::Required, |seat| seat.role);
        let spec = seating.resolve_other(spec, &[])?;
        // An effort is a word of one CLI's, so only a seat of the same runner keeps it.
        let is_same = |seat: &&Seat| matches!(&spec, SeatSpec::New { runner, .. } | SeatSpec::Headless { runner, .. } if *runner == seat.runner);
        let effort = state.seat(*id).filter(is_same).and_then(|seat| seat.effort.as_deref());
        plan.push(seating.plan(*id, role, &spec, effort).await?);
    }
    let panes: Vec<_> = kept.into_iter().chain(plan.iter().filter_map(PlannedSeat::pane)).collect();
    ensure_free(root, is_own, &panes, Some(&state.setup().artifacts))?;
    let replaced = state.seats().iter().filter(|seat| {
        plan.iter().any(|new| new.id == seat.id) && seat.pane().is_some_and(|pane| !panes.contains(&pane))
    });
    close_opened(&replaced.cloned().collect::<Vec<_>>()).await;
    Ok((seating.take(plan).await?, variables))
}

async fn is_lost(runners: &Runners, seat: &Seat) -> bool {
    let Some(pane) = seat.pane() else { return false };
    match (Tmux::look(pane).await, &seat.place) {
        (Err(error), _) => error.is_final(),
        (Ok((info, _)), Place::Opened { .. }) => info.dead,
        (Ok((info, _)), _) => Table::open().is_ok_and(|mut table| find_agent(runners, &mut table, &info).is_err()),
    }
}

fn named_reviewers(state: &Loop, given: &[String], lost: &[&Seat]) -> Result<Vec<(SeatId, SeatSpec)>> {
    let failed = match state.outcome() {
        Some(Outcome::Escalated(Reason::SeatFailed(seat, _))) => Some(*seat),
        _ => None,
    };
    let only = state.reviewers().next().filter(|_| state.reviewers().count() == 1).map(|seat| seat.id);
    let mut vacant = lost.iter().map(|seat| seat.id).chain(failed).chain(only).filter(|&id| id != SeatId::WORKER);
    let mut named: Vec<(SeatId, SeatSpec)> = Vec::new();
    for word in given {
        let explicit = word.split_once('=').and_then(|(id, spec)| Some((SeatId::try_from(id.to_owned()).ok()?, spec)));
        let is_free = |id: &SeatId| named.iter().all(|(taken, _)| taken != id);
        let (id, spec) = explicit.or_else(|| Some((vacant.find(is_free)?, word.as_str()))).with_context(|| {
            format!("no reviewer is lost, so say which one to replace, as in `--reviewer r1={word}`")
        })?;
        ensure!(
            state.reviewers().any(|seat| seat.id == id) && is_free(&id),
            "{id} is no reviewer to replace; `loop status` lists them"
        );
        named.push((id, spec.parse().map_err(anyhow::Error::msg)?));
    }
    Ok(named)
}
