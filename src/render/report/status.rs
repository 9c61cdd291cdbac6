//! A loop at a glance: what `status`, `list` and `wait` print.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::change::Base;
use crate::model::coverage::{self, Unshown};
use crate::model::id::{PaneId, SeatId};
use crate::model::review::Verdict;
use crate::model::seat::{Role, Seat};
use crate::model::text::{count, excerpt, list};
use crate::model::turn::{Activity, Stage};
use crate::model::wording::Circumstances;
use crate::render::check;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::progress::Phase;
use crate::rules::machine::request::Request;
use crate::rules::standing::check::{Check, CheckResult};

/// Whether a process drives the loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RouterStatus {
    Running,
    /// The loop has not ended, and nothing drives it.
    Dead,
    Finished,
}

/// A loop's status in one word, from the most urgent down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StatusKind {
    NeedsYou,
    Dead,
    Escalated,
    RateLimited,
    Running,
    Paused,
    /// A one-off review has ended with findings.
    Findings,
    /// The loop passed files that have since changed.
    Stale,
    Clean,
    /// None of its findings blocks any more, which is no pass.
    Settled,
    /// The loop escalated, and a later loop has started on its branch.
    Retired,
    Stopped,
}

/// A loop at a glance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub id: String,
    #[schemars(extend("enum" = ["running", "clean", "escalated"]))]
    pub status: String,
    pub kind: StatusKind,
    pub phase: Phase,
    pub cycle: u32,
    pub pid: Option<u32>,
    pub needs_you: Option<String>,
    pub protocol: String,
    /// The loop is one review, with no cycles to follow.
    pub one_off: bool,
    pub router: RouterStatus,
    pub paused: bool,
    pub max_cycles: u32,
    pub blocking_findings_open: usize,
    pub stop_reason: Option<String>,
    pub next_step: Option<String>,
    pub branch: Option<String>,
    /// What the loop reviews in a checkout of its own, in place of the worktree's files.
    pub target: Option<String>,
    pub base: Option<Base>,
    /// The changed files that the latest review did not show in full.
    pub unshown: Vec<Unshown>,
    /// The paths that have changed since a pass. Only `status` looks, so elsewhere it is always null.
    pub changed_since_pass: Option<Vec<String>>,
    /// How the loop's branch stands now, as `loop check` would say. Only `status` looks.
    pub check: Option<Check>,
    /// The later loop that has retired this one's escalation.
    pub retired_by: Option<String>,
    pub started_at: Time,
    pub worktree: PathBuf,
    pub artifacts: PathBuf,
    pub seats: Vec<SeatStatus>,
}

/// A seat at a glance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeatStatus {
    pub id: SeatId,
    pub role: Role,
    pub runner: String,
    pub pane_id: Option<PaneId>,
    /// Why the seat's evidence is weaker, if it is.
    pub fallback: Option<String>,
    pub doing: String,
    pub tokens: u64,
}

/// How far a seat is with its request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeatProgress {
    Idle,
    BeingAsked,
    FinishingOwnTurn,
    Working,
    Silent,
    RateLimited,
    NeedsYou,
    Answered(Verdict),
    Unanswered,
    Skipped,
}

impl StatusKind {
    pub fn needs_user(self) -> bool {
        self <= Self::Escalated
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::NeedsYou => "!",
            Self::Dead => "✗",
            Self::Escalated => "▲",
            Self::Running | Self::RateLimited => "●",
            Self::Paused => "‖",
            Self::Findings => "◆",
            Self::Stale => "≠",
            Self::Clean => "✓",
            Self::Settled => "○",
            Self::Retired => "△",
            Self::Stopped => "■",
        }
    }

    /// A running loop goes by its phase.
    pub fn name(self, phase: Phase) -> &'static str {
        match self {
            Self::NeedsYou => "needs you",
            Self::Dead => "dead",
            Self::Escalated => "escalated",
            Self::RateLimited => "rate-limited",
            Self::Running => phase.name(),
            Self::Paused => "paused",
            Self::Findings => "findings",
            Self::Stale => "stale",
            Self::Clean => "clean",
            Self::Settled => "settled",
            Self::Retired => "retired",
            Self::Stopped => "stopped",
        }
    }

    fn of(state: &Loop, router: RouterStatus) -> Self {
        let any_seat = |wanted| state.seats().iter().any(|seat| SeatProgress::of(state, seat) == wanted);
        match &state.outcome() {
            Some(Outcome::Clean) => Self::Clean,
            Some(Outcome::Escalated(Reason::Stopped(_) | Reason::SteppedBack(_))) => Self::Stopped,
            Some(_) if state.is_list() && state.blocking().next().is_none() => Self::Settled,
            Some(Outcome::Escalated(Reason::Findings)) => Self::Findings,
            Some(Outcome::Escalated(_)) => Self::Escalated,
            None if router == RouterStatus::Dead => Self::Dead,
            None if any_seat(SeatProgress::NeedsYou) => Self::NeedsYou,
            None if state.needs_you().is_some() => Self::RateLimited,
            None if state.paused() => Self::Paused,
            None => Self::Running,
        }
    }
}

impl Status {
    /// `pid` is the router's, if one runs.
    pub fn of(state: &Loop, pid: Option<u32>) -> Self {
        let router = match pid {
            Some(_) => RouterStatus::Running,
            None if state.is_running() => RouterStatus::Dead,
            None => RouterStatus::Finished,
        };
        let orphaned = || format!("The router for {} is dead; run `loop resume`.", list(state.seats()));
        Self {
            id: state.id().to_owned(),
            status: state.status().to_owned(),
            kind: StatusKind::of(state, router),
            phase: state.phase(),
            cycle: state.cycle(),
            pid,
            needs_you: if router == RouterStatus::Dead { Some(orphaned()) } else { state.needs_you() },
            protocol: state.protocol().name().to_owned(),
            one_off: state.seat(SeatId::WORKER).is_none()
                || (state.phase() == Phase::Done && state.cycles().is_empty() && !state.has_stepped_back()),
            router,
            paused: state.paused(),
            max_cycles: state.policy().max_cycles,
            blocking_findings_open: state.blocking().count(),
            stop_reason: state.stop_reason(),
            next_step: state.next_step(),
            branch: state.setup().branch.clone(),
            target: state.setup().checkout.as_ref().map(|checkout| checkout.name.clone()),
            base: state.setup().base_commit.clone(),
            unshown: state.unshown().to_vec(),
            changed_since_pass: None,
            check: None,
            retired_by: None,
            started_at: state.started_at(),
            worktree: state.setup().root.clone(),
            artifacts: state.setup().artifacts.clone(),
            seats: state.seats().iter().map(|seat| SeatStatus::of(state, seat)).collect(),
        }
    }

    /// Marks a pass as stale because these paths have changed, or as clean again. Other loops are left as they are.
    pub fn set_changed_since_pass(&mut self, paths: Option<Vec<String>>) {
        if matches!(self.kind, StatusKind::Clean | StatusKind::Stale) {
            self.kind = if paths.is_some() { StatusKind::Stale } else { StatusKind::Clean };
            self.changed_since_pass = paths;
        }
    }

    pub fn set_check(&mut self, check: Option<Check>) {
        self.set_changed_since_pass(check.as_ref().filter(|check| !check.passes()).map(|check| check.changed.clone()));
        self.check = check;
    }

    /// Marks an escalated loop as retired by the later loop `id`, or as no longer retired. `state` is this loop's own.
    pub fn set_retired_by(&mut self, state: &Loop, id: Option<String>) {
        if matches!(self.kind, StatusKind::Escalated | StatusKind::Retired) {
            self.kind = if id.is_some() { StatusKind::Retired } else { StatusKind::Escalated };
            self.next_step = state.next_step_in(Circumstances { is_retired: id.is_some(), files_changed: false });
            self.retired_by = id;
        }
    }

    /// Nothing resumes or accepts a loop whose worktree was removed. `folder` is where the loop is kept.
    pub fn set_worktree_removed(&mut self, state: &Loop, folder: &Path) {
        if self.artifacts == state.folder() {
            self.artifacts = folder.to_owned();
        }
        if self.next_step.is_some() {
            let step = "Its worktree was removed. To go on, run `loop review` or `loop start --worker PANE` in one that has the work.";
            self.next_step = Some(step.to_owned());
        }
    }

    pub fn headline(&self) -> &'static str {
        self.kind.name(self.phase)
    }

    /// `2/3`. A one-off review has no cycles to count.
    pub fn cycles(&self) -> Option<String> {
        (!self.one_off).then(|| format!("{}/{}", self.cycle, self.max_cycles))
    }

    /// The name of the worktree's folder.
    pub fn project(&self) -> String {
        excerpt(&self.worktree.file_name().unwrap_or(self.worktree.as_os_str()).to_string_lossy(), 40)
    }

    /// The four letters that are enough to name the loop.
    pub fn short_id(&self) -> &str {
        self.id.rsplit('-').next().unwrap_or_default()
    }

    /// The sentence that says why a pass or an escalation is out of date, if it is.
    pub fn outdated(&self) -> Option<String> {
        let (result, findings) =
            self.check.as_ref().map_or((CheckResult::Stale, &[][..]), |it| (it.result, &it.findings));
        let stale = self
            .changed_since_pass
            .as_ref()
            .map(|paths| format!("Stale. {}", check::staleness(result, paths, findings)));
        stale.or_else(|| Some(format!("Retired: loop {} has since started here.", self.retired_by.as_ref()?)))
    }
}

impl SeatStatus {
    fn of(state: &Loop, seat: &Seat) -> Self {
        let own = state.exchanges().iter().filter(|exchange| exchange.seat == seat.id);
        Self {
            id: seat.id,
            role: seat.role,
            runner: seat.runner.clone(),
            pane_id: seat.pane().map(|pane| pane.id),
            fallback: seat.fallback.clone(),
            doing: SeatProgress::of(state, seat).to_string(),
            tokens: own.fold(0, |sum, exchange| sum.saturating_add(exchange.tokens.total())),
        }
    }
}

impl SeatProgress {
    pub fn of(state: &Loop, seat: &Seat) -> Self {
        let round = state.round().filter(|_| seat.role != Role::Worker);
        let said = round.and_then(|round| round.judgements.iter().find(|judgement| judgement.reviewer == seat.id));
        match (state.requests().iter().find(|request| request.seat == seat.id), said) {
            (Some(_), _) if matches!(state.outcome(), Some(Outcome::Escalated(_))) => Self::Unanswered,
            (Some(request), _) => Self::with(request),
            (None, Some(judgement)) => Self::Answered(judgement.said()),
            _ if round.is_some_and(|round| round.skipped.iter().any(|(id, _)| *id == seat.id)) => Self::Skipped,
            _ => Self::Idle,
        }
    }

    fn with(request: &Request) -> Self {
        match (request.stage, request.activity) {
            _ if request.not_before.is_some() => Self::RateLimited,
            _ if request.told.is_some() => Self::NeedsYou,
            (Stage::Confirmed, Activity::Silent { .. }) => Self::Silent,
            (Stage::Confirmed, _) => Self::Working,
            (Stage::Waiting, Activity::Working | Activity::Silent { .. }) => Self::FinishingOwnTurn,
            _ => Self::BeingAsked,
        }
    }
}

impl fmt::Display for SeatProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "idle",
            Self::BeingAsked => "being asked",
            Self::FinishingOwnTurn => "finishing its own turn",
            Self::Working => "working",
            Self::Silent => "silent",
            Self::RateLimited => "rate-limited",
            Self::NeedsYou => "needs you",
            Self::Answered(verdict) => return write!(f, "said {verdict}"),
            Self::Unanswered => "has not answered",
            Self::Skipped => "skipped",
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open = count(self.blocking_findings_open, "blocking finding");
        let cycle = if self.one_off { String::new() } else { format!(" cycle {} of {},", self.cycle, self.max_cycles) };
        writeln!(f, "loop {}: {},{cycle} {open} open", self.id, self.headline())?;
        for seat in &self.seats {
            let role = if seat.role == Role::Optional { " (optional)" } else { "" };
            let pane = seat.pane_id.map_or("-".to_owned(), |pane| pane.to_string());
            let weaker = if seat.fallback.is_some() { " (weaker evidence)" } else { "" };
            writeln!(f, "  {:<7}{:<9}{pane:<5}{}{role}{weaker}", seat.id, seat.runner, seat.doing)?;
        }
        let branch = self.branch.as_ref().map(|branch| format!("Branch: {branch}"));
        let base = self.base.as_ref().map(|base| format!("Base: {base}"));
        // The stop reason already names the unshown files.
        let unshown = coverage::sentences(&self.unshown).join(" ");
        let told = self.stop_reason.clone().or((!unshown.is_empty()).then_some(unshown));
        // A pass that is out of date has its own sentence.
        let standing = self
            .check
            .as_ref()
            .filter(|it| self.status == "escalated" && it.passes())
            .map(|it| check::headline("", it));
        let lines = [&self.needs_you, &told, &self.outdated(), &standing, &self.next_step, &branch, &base];
        // A list of added findings has no seats, and writes no record.
        let record = (!self.seats.is_empty()).then(|| format!("Record: {}", self.artifacts.display()));
        let lines: Vec<_> = lines.into_iter().chain([&record]).flatten().map(String::as_str).collect();
        f.write_str(&lines.join("\n"))
    }
}
