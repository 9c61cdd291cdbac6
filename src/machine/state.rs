//! Everything that a loop knows. It is saved whole, so a new router needs nothing else.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::{Finding, Ledger};
use super::outcome::{Outcome, Reason};
use super::panel::peer::Peer;
use super::panel::verification::Verification;
use super::plan::Plan;
use super::request::{Ask, Request};
use crate::model::event::{Event, Notice};
use crate::model::headless::Grant;
use crate::model::id::{FindingId, RequestId, SeatId};
use crate::model::policy::Policy;
use crate::model::reply::Response;
use crate::model::review::{Assessment, Verdict};
use crate::model::seat::{PaneRef, Role, Seat};
use crate::model::turn::{Failure, Tokens};
use crate::model::{Time, between};

/// Holds every loop of a worktree, at its root.
pub const FOLDER: &str = ".loop";

/// Which rules a loop follows, with the state that only they need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Protocol {
    Review,
    Plan(Plan),
    Peer(Peer),
    Verification(Verification),
}

impl Protocol {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Plan(_) => "plan",
            Self::Peer(_) => "peer",
            Self::Verification(_) => "verification",
        }
    }
}

/// What is fixed when a loop starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub root: PathBuf,
    pub artifacts: PathBuf,
    pub task: Option<String>,
    pub base: Option<String>,
    pub notify_command: Option<String>,
    pub notify_webhook: Option<String>,
    pub notify_desktop: bool,
    pub fingerprint_exclude: Vec<String>,
    /// The settings and templates that came from the worktree, whose author may be a stranger.
    pub worktree_overrides: Vec<String>,
    pub templates: BTreeMap<String, String>,
    /// The user's changes to the runners' profiles, and runners of their own.
    pub runners: toml::Table,
    pub grant: Grant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Waiting for the worker's first report.
    Preparing,
    /// A panel's agents are proposing, auditing or verifying.
    Conferring,
    /// Taking the fingerprint that a review will be about.
    Sealing,
    Reviewing,
    /// Taking the fingerprint again, to see whether the review still holds.
    Checking,
    /// Waiting for a person's decision about the findings.
    Deciding,
    Fixing,
    /// Delivering the `--on-clean` prompt.
    Closing,
    Done,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Conferring => "conferring",
            Self::Sealing => "sealing",
            Self::Reviewing => "reviewing",
            Self::Checking => "checking",
            Self::Deciding => "deciding",
            Self::Fixing => "fixing",
            Self::Closing => "closing",
            Self::Done => "done",
        }
    }
}

/// The worker's account of its work, gathered over as many turns as it took.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub signal: Option<String>,
    pub answers: Vec<String>,
    pub responses: Vec<Response>,
    pub task: Option<String>,
    pub summary: Option<String>,
    pub validation: Option<String>,
    pub assisted: bool,
}

impl Report {
    /// Its summary, or all of its words if it has no such section.
    pub fn summary(&self) -> String {
        self.summary.clone().unwrap_or_else(|| self.answers.join("\n\n"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub reviewer: SeatId,
    pub verdict: Verdict,
    /// The reviewer found fault, and only a person's choice made this a pass.
    pub excused: bool,
    pub findings: Vec<FindingId>,
    pub blocking: usize,
    pub evidence: Option<Assessment>,
    pub validation: Option<Assessment>,
    /// The raw answer, relative to the loop's folder.
    pub answer: String,
    pub assisted: bool,
}

/// One review by every reviewer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    pub fingerprint: Option<String>,
    pub judgements: Vec<Judgement>,
    pub skipped: Vec<(SeatId, Failure)>,
    /// Paths that changed while it ran.
    pub changed: Vec<String>,
    pub void: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cycle {
    pub number: u32,
    pub started_at: Time,
    pub completed_at: Option<Time>,
    pub rounds: Vec<Round>,
    /// The findings that the worker is known to have received.
    pub sent: Vec<FindingId>,
    pub fixes: Vec<Report>,
}

/// A request that arrived, and what it cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    pub request: RequestId,
    pub seat: SeatId,
    pub cycle: u32,
    pub ask: Ask,
    pub sent_at: Time,
    pub ended_at: Option<Time>,
    pub tokens: Tokens,
    /// Only where the CLI reports it.
    pub usd: Option<f64>,
    pub answers: Vec<String>,
}

impl Exchange {
    /// The request's text, relative to the loop's folder.
    pub fn file(&self) -> String {
        super::request::file_name(self.request, self.seat, self.ask)
    }
}

/// An order that was carried out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    pub at: Time,
    pub cycle: u32,
    pub order: String,
}

/// Counts the time during which a loop is neither paused nor ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stopwatch {
    #[serde(with = "humantime_serde")]
    spent: Duration,
    since: Option<Time>,
}

impl Stopwatch {
    pub fn read(&self, now: Time) -> Duration {
        self.spent.saturating_add(self.since.map(|since| between(since, now)).unwrap_or_default())
    }

    pub(super) fn run(&mut self, running: bool, now: Time) {
        if running != self.since.is_some() {
            *self = Self { spent: self.read(now), since: running.then_some(now) };
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loop {
    pub id: String,
    pub protocol: Protocol,
    pub setup: Setup,
    pub policy: Policy,
    /// The worker first, then the reviewers. A panel may have no worker.
    pub seats: Vec<Seat>,
    pub started_at: Time,
    /// The time of the latest input.
    pub now: Time,
    pub stopwatch: Stopwatch,
    pub phase: Phase,
    pub paused: bool,
    pub outcome: Option<Outcome>,
    /// Why it had escalated, if it was stopped after that.
    pub stopped_after: Option<Reason>,
    /// At most one for each seat.
    pub requests: Vec<Request>,
    pub last_request: RequestId,
    pub first_report: Option<Report>,
    /// What the worker has said so far in answer to its open request.
    pub draft_report: Report,
    pub cycles: Vec<Cycle>,
    pub ledger: Ledger,
    /// Fixes in a row that the worker claimed without changing a file.
    pub idle_fixes: u32,
    pub exchanges: Vec<Exchange>,
    /// Notes from the person that wait for the next request.
    pub notes: Vec<String>,
    pub steering: Vec<Steering>,
    /// Notices that have yet to reach the person, oldest first.
    pub outbox: Vec<Notice>,
    #[serde(skip)]
    pub(super) events: Vec<Event>,
}

impl Loop {
    pub fn is_running(&self) -> bool {
        self.outcome.is_none()
    }

    /// The record's word for it.
    pub fn status(&self) -> &'static str {
        match self.outcome {
            None => "running",
            Some(Outcome::Clean) => "clean",
            Some(Outcome::Escalated(_)) => "escalated",
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.setup.root.join(FOLDER).join(&self.id)
    }

    /// The cycle under way, or the first while it is being prepared.
    pub fn cycle(&self) -> u32 {
        self.cycles.last().map_or(1, |cycle| cycle.number)
    }

    /// The cycle that the worker's next ready line opens.
    pub fn next_cycle(&self) -> u32 {
        self.cycles.last().map_or(1, |cycle| cycle.number + 1)
    }

    pub fn seat(&self, id: SeatId) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.id == id)
    }

    pub(super) fn seat_mut(&mut self, id: SeatId) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.id == id)
    }

    /// A seat as people read it: `r1 (codex in %5)`.
    pub fn name(&self, id: SeatId) -> String {
        self.seat(id).map_or_else(|| id.to_string(), Seat::to_string)
    }

    /// The worker's pane, then those of the reviewers that have one.
    pub fn panes(&self) -> impl Iterator<Item = &PaneRef> {
        self.seats.iter().filter_map(Seat::pane)
    }

    pub fn reviewers(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter(|seat| seat.role != Role::Worker)
    }

    pub fn request(&self, id: RequestId) -> Option<&Request> {
        self.requests.iter().find(|request| request.id == id)
    }

    pub fn rounds(&self) -> impl DoubleEndedIterator<Item = &Round> {
        self.cycles.iter().flat_map(|cycle| &cycle.rounds)
    }

    pub fn round(&self) -> Option<&Round> {
        self.rounds().next_back()
    }

    pub(super) fn round_mut(&mut self) -> Option<&mut Round> {
        self.cycles.last_mut()?.rounds.last_mut()
    }

    pub fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.ledger.iter().filter(|finding| finding.blocks(&self.policy))
    }

    /// The task as the person gave it, or else as the worker described it.
    pub fn task(&self) -> Option<&str> {
        self.setup.task.as_deref().or(self.first_report.as_ref()?.task.as_deref())
    }

    /// The worker's report on the latest fixes made before `cycle`.
    pub fn fix_before(&self, cycle: u32) -> Option<&Report> {
        self.cycles.iter().filter(|earlier| earlier.number < cycle).flat_map(|earlier| &earlier.fixes).next_back()
    }

    /// The report that `cycle` reviewed.
    pub fn report_for(&self, cycle: u32) -> Option<&Report> {
        self.fix_before(cycle).or(self.first_report.as_ref())
    }

    pub fn tokens(&self) -> u64 {
        self.exchanges.iter().fold(0, |sum, exchange| sum.saturating_add(exchange.tokens.total()))
    }
}
