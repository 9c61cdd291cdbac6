//! A loop at a glance: what `status`, `list` and `wait` print.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::machine::Loop;
use crate::machine::outcome::Outcome;
use crate::machine::request::Request;
use crate::machine::state::Phase;
use crate::model::Time;
use crate::model::id::{PaneId, SeatId};
use crate::model::seat::{Role, Seat};
use crate::model::text::{count, list};
use crate::model::turn::{Activity, Stage};

const NEEDS_YOU: &str = "needs you";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Router {
    Running,
    /// The loop has not ended, and nothing drives it.
    Dead,
    Finished,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    pub id: &'a str,
    pub status: &'static str,
    pub phase: Phase,
    pub cycle: u32,
    pub pid: Option<u32>,
    pub needs_you: Option<String>,
    pub protocol: &'static str,
    pub router: Router,
    pub paused: bool,
    pub max_cycles: u32,
    pub blocking_findings_open: usize,
    pub stop_reason: Option<String>,
    pub next_step: Option<String>,
    pub started_at: Time,
    pub worktree: &'a Path,
    pub artifacts: &'a Path,
    pub seats: Vec<SeatStatus<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SeatStatus<'a> {
    pub id: SeatId,
    pub role: Role,
    pub runner: &'a str,
    pub pane_id: Option<PaneId>,
    /// Why its evidence is weaker, if it is.
    pub fallback: Option<&'a str>,
    pub doing: String,
    pub tokens: u64,
}

impl<'a> Status<'a> {
    /// `pid` is the router's, if one runs.
    pub fn of(state: &'a Loop, pid: Option<u32>) -> Self {
        let router = match pid {
            Some(_) => Router::Running,
            None if state.is_running() => Router::Dead,
            None => Router::Finished,
        };
        let orphaned = format!("The router for {} is dead; run `loop resume`.", list(&state.seats));
        Self {
            id: &state.id,
            status: state.status(),
            phase: state.phase,
            cycle: state.cycle(),
            pid,
            needs_you: if router == Router::Dead { Some(orphaned) } else { state.needs_you() },
            protocol: state.protocol.name(),
            router,
            paused: state.paused,
            max_cycles: state.policy.max_cycles,
            blocking_findings_open: state.blocking().count(),
            stop_reason: state.stop_reason(),
            next_step: state.next_step(),
            started_at: state.started_at,
            worktree: &state.setup.root,
            artifacts: &state.setup.artifacts,
            seats: state.seats.iter().map(|seat| SeatStatus::of(state, seat)).collect(),
        }
    }

    /// The one word that says most.
    pub fn headline(&self) -> &'static str {
        match self.router {
            Router::Dead => "dead",
            _ if self.status != "running" => self.status,
            _ if self.seats.iter().all(|seat| seat.doing != NEEDS_YOU) && self.needs_you.is_some() => "rate-limited",
            _ if self.needs_you.is_some() => NEEDS_YOU,
            _ if self.paused => "paused",
            _ => self.phase.name(),
        }
    }
}

impl<'a> SeatStatus<'a> {
    fn of(state: &Loop, seat: &'a Seat) -> Self {
        let round = state.round().filter(|_| seat.role != Role::Worker);
        let said = round.and_then(|round| round.judgements.iter().find(|judgement| judgement.reviewer == seat.id));
        let doing = match (state.requests.iter().find(|request| request.seat == seat.id), said) {
            (Some(_), _) if matches!(state.outcome, Some(Outcome::Escalated(_))) => "has not answered".to_owned(),
            (Some(request), _) => doing(request).to_owned(),
            (None, Some(judgement)) => format!("said {}", judgement.verdict),
            _ if round.is_some_and(|round| round.skipped.iter().any(|(id, _)| *id == seat.id)) => "skipped".to_owned(),
            _ => "idle".to_owned(),
        };
        let own = state.exchanges.iter().filter(|exchange| exchange.seat == seat.id);
        let tokens = own.fold(0u64, |sum, exchange| sum.saturating_add(exchange.tokens.total()));
        Self {
            id: seat.id,
            role: seat.role,
            runner: &seat.runner,
            pane_id: seat.pane().map(|pane| pane.id),
            fallback: seat.fallback.as_deref(),
            doing,
            tokens,
        }
    }
}

fn doing(request: &Request) -> &'static str {
    match (request.stage, request.activity) {
        _ if request.not_before.is_some() => "rate-limited",
        _ if request.told.is_some() => NEEDS_YOU,
        (Stage::Confirmed, Activity::Silent { .. }) => "silent",
        (Stage::Confirmed, _) => "working",
        (Stage::Waiting, Activity::Working | Activity::Silent { .. }) => "finishing its own turn",
        _ => "being asked",
    }
}

impl fmt::Display for Status<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open = count(self.blocking_findings_open, "blocking finding");
        writeln!(f, "loop {}: {}, cycle {} of {}, {open} open", self.id, self.headline(), self.cycle, self.max_cycles)?;
        for seat in &self.seats {
            let role = if seat.role == Role::Optional { " (optional)" } else { "" };
            let pane = seat.pane_id.map_or("-".to_owned(), |pane| pane.to_string());
            let weaker = if seat.fallback.is_some() { " (weaker evidence)" } else { "" };
            writeln!(f, "  {:<7}{:<9}{pane:<5}{}{role}{weaker}", seat.id, seat.runner, seat.doing)?;
        }
        for sentence in [&self.needs_you, &self.stop_reason, &self.next_step].into_iter().flatten() {
            writeln!(f, "{sentence}")?;
        }
        write!(f, "Record: {}", self.artifacts.display())
    }
}
