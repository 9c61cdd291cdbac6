//! `loop resume` and `loop extend`.

use anyhow::{Context, Result, bail, ensure};

use super::flags::Limits;
use super::output::{Exit, Output};
use super::seating::{Planned, Seating, agent_in, close_opened, ensure_free};
use super::steer::{IdFlag, Which, confirm, ensure_person, give};
use crate::config::SeatSpec;
use crate::driver::launch;
use crate::machine::Loop;
use crate::machine::outcome::{Outcome, Reason};
use crate::machine::steering::Order;
use crate::model::event::NoticeKind;
use crate::model::id::SeatId;
use crate::model::policy::Adjustment;
use crate::model::seat::{Place, Role, Seat};
use crate::pane::discover::find_agent;
use crate::processes::Table;
use crate::runner::Runners;
use crate::store::{Store, catalog};
use crate::tmux::Tmux;

/// Go on after a pause, an escalation or a dead router, with other panes or limits if need be
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop resume\n  loop resume --block-on P2\n  loop resume --reviewer r2=%9")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    changes: Changes,
}

/// Allow more cycles, and go on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop extend 2")]
pub struct ExtendArgs {
    /// How many more
    #[arg(default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    cycles: u32,
    #[command(flatten)]
    which: IdFlag,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args, Default)]
pub struct Changes {
    /// A pane in place of the worker's
    #[arg(long, value_name = "PANE")]
    worker: Option<String>,
    /// A seat in place of a lost reviewer's, or of the one that it names, as in r2=%9
    #[arg(long, value_name = "[rN=]SEAT")]
    reviewer: Vec<String>,
    #[command(flatten)]
    limits: Limits,
}

pub async fn resume(args: Args, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    let done = go_on(&store, args.changes, None).await?;
    confirm(&store, done, out)
}

pub async fn extend(args: ExtendArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    go_on(&store, args.changes, Some(args.cycles)).await?;
    confirm(&store, &format!("The loop may now run {} cycles.", store.load()?.policy.max_cycles), out)
}

pub async fn go_on(store: &Store, mut changes: Changes, more_cycles: Option<u32>) -> Result<&'static str> {
    let (routed, state) = (store.router().is_some(), store.load()?);
    store.ensure_ours(&state)?;
    let adjustment = Adjustment::from(std::mem::take(&mut changes.limits));
    let plain = adjustment == Adjustment::default()
        && more_cycles.is_none()
        && changes.worker.is_none()
        && changes.reviewer.is_empty();
    // The router died between ending the loop and saying so. Nobody has decided anything yet.
    let untold = state.outbox.iter().any(|notice| notice.event != NoticeKind::NeedsYou)
        && state.steering.last().is_none_or(|order| order.at < state.now);
    if plain && !state.is_running() && (state.outcome == Some(Outcome::Clean) || (untold && !routed)) {
        launch::ensure_router(store)?;
        return Ok("The loop has ended; `loop status` says how.");
    }
    if adjustment.block_on.is_some() || adjustment.nit_cycles.is_some() || !changes.reviewer.is_empty() {
        ensure_person(&state, "change what blocks or who reviews").await?;
    }
    let _reservation = catalog::reserve(&state.setup.root)?;
    let seats = reseat(&state, &changes).await?;
    let mut orders: Vec<_> = seats.iter().cloned().map(Order::Reseat).collect();
    orders.extend((adjustment != Adjustment::default()).then_some(Order::Adjust(adjustment)));
    orders.extend(more_cycles.map(Order::Extend));
    let is_live = routed && state.is_running();
    if is_live && plain && !state.paused && state.unanswered().next().is_some() {
        orders.push(Order::AskAgain);
    } else if more_cycles.is_none() || (state.is_running() && !routed) {
        orders.push(Order::Resume);
    }
    if let Err(error) = give(store, orders) {
        close_opened(&seats).await;
        return Err(error);
    }
    launch::ensure_router(store)?;
    Ok("Resumed. Follow it with `loop wait`.")
}

/// The seats that change: those that the person names, and panes of the loop's own that have gone.
async fn reseat(state: &Loop, changes: &Changes) -> Result<Vec<Seat>> {
    let (runners, root) = (Runners::load(&state.setup.runners)?, &state.setup.root);
    let mut lost = Vec::new();
    for seat in &state.seats {
        lost.extend(is_lost(&runners, seat).await.then_some(seat));
    }
    let mut wanted = named_reviewers(state, &changes.reviewer, &lost)?;
    for seat in lost.iter().filter(|seat| wanted.iter().all(|(id, _)| *id != seat.id)).collect::<Vec<_>>() {
        match (&seat.place, seat.role) {
            (Place::Opened { model, .. }, _) => {
                wanted.push((seat.id, SeatSpec::New { runner: seat.runner.clone(), model: model.clone() }))
            }
            (_, Role::Worker) if changes.worker.is_some() => {}
            // A running loop first takes whatever this seat answered before it went.
            (_, Role::Worker | Role::Required) if matches!(state.outcome, Some(Outcome::Escalated(Reason::SeatFailed(id, _))) if id == seat.id) =>
            {
                let flag = if seat.role == Role::Worker { "--worker PANE" } else { "--reviewer SEAT" };
                bail!("{seat} is still lost; start its agent again, or give another with {flag}");
            }
            _ => {}
        }
    }
    let kept = state.seats.iter().filter(|seat| wanted.iter().all(|(id, _)| *id != seat.id));
    let kept: Vec<_> =
        kept.filter(|seat| seat.role != Role::Worker || changes.worker.is_none()).filter_map(Seat::pane).collect();
    if wanted.is_empty() && changes.worker.is_none() {
        return ensure_free(root, &state.id, &kept, Some(&state.setup.artifacts)).map(|()| Vec::new());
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
    let (worker, grant, allow_commands) = (worker.as_ref(), &state.setup.grant, state.policy.allow_commands);
    let seating = Seating { runners: &runners, tmux, worker, root, grant, allow_commands };
    let new_worker = worker.filter(|_| changes.worker.is_some());
    let mut plan = Vec::from_iter(new_worker.map(|worker| Planned::given(SeatId::WORKER, Role::Worker, worker)));
    for (id, spec) in &wanted {
        plan.push(seating.plan(*id, state.seat(*id).map_or(Role::Required, |seat| seat.role), spec).await?);
    }
    let panes: Vec<_> = kept.into_iter().chain(plan.iter().filter_map(Planned::pane)).collect();
    ensure_free(root, &state.id, &panes, Some(&state.setup.artifacts))?;
    let replaced = state.seats.iter().filter(|seat| {
        plan.iter().any(|new| new.id == seat.id) && seat.pane().is_some_and(|pane| !panes.contains(&pane))
    });
    close_opened(&replaced.cloned().collect::<Vec<_>>()).await;
    seating.take(plan).await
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
    let failed = match state.outcome {
        Some(Outcome::Escalated(Reason::SeatFailed(seat, _))) => Some(seat),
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
