//! Everything that a loop knows. It is saved whole, so a new router needs nothing else.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ledger::{Finding, Ledger};
use super::outcome::{Outcome, Reason};
use super::progress::{Phase, Progress};
use super::request::Request;
use crate::model::Time;
use crate::model::change::Snapshot;
use crate::model::coverage::Unshown;
use crate::model::event::{Event, Notice};
use crate::model::id::{RequestId, SeatId};
use crate::model::policy::Policy;
use crate::model::seat::{PaneRef, Role, Seat};
use crate::model::source::Author;
use crate::model::waiver::Waiver;
use crate::redact::Masked;
use crate::rules::protocol::{Protocol, UnderReview};

use super::history::{Cycle, Exchange, Report, Round, Steering};
use super::setup::{FOLDER, Setup};
use super::stopwatch::Stopwatch;

/// One loop. Only [`Loop::handle`] changes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loop {
    pub(super) id: String,
    pub(super) protocol: Protocol,
    pub(super) setup: Setup,
    pub(super) policy: Policy,
    /// The worker first, then the reviewers. A panel may have no worker.
    pub(super) seats: Vec<Seat>,
    pub(super) started_at: Time,
    /// The time of the latest input.
    pub(super) now: Time,
    pub(super) stopwatch: Stopwatch,
    #[serde(flatten)]
    pub(super) progress: Progress,
    /// At most one for each lane.
    pub(super) requests: Vec<Request>,
    pub(super) last_request: RequestId,
    pub(super) first_report: Option<Report>,
    pub(super) cycles: Vec<Cycle>,
    pub(super) ledger: Ledger,
    /// The highest id that other loops have given a finding on this work.
    #[serde(default)]
    pub(super) last_finding: u32,
    /// Fixes in a row that the worker claimed without changing a file.
    pub(super) idle_fixes: u32,
    /// Paths that changed while a panel ran.
    #[serde(default)]
    pub(super) changed_during_panel: Vec<String>,
    /// When the user accepted the work with its open findings.
    #[serde(default)]
    pub(super) accepted_at: Option<Time>,
    /// The waivers that hold for the latest review.
    #[serde(default)]
    pub(super) waivers: Vec<Waiver>,
    pub(super) exchanges: Vec<Exchange>,
    /// Notes from the user that wait for the next request.
    pub(super) notes: Vec<Masked>,
    pub(super) steering: Vec<Steering>,
    /// Notices that have yet to reach the user, oldest first.
    pub(super) outbox: Vec<Notice>,
    #[serde(skip)]
    pub(super) events: Vec<Event>,
}

impl Loop {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    pub fn started_at(&self) -> Time {
        self.started_at
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn stopwatch(&self) -> &Stopwatch {
        &self.stopwatch
    }

    pub fn phase(&self) -> Phase {
        self.progress.phase()
    }

    pub fn paused(&self) -> bool {
        self.progress.is_paused()
    }

    pub fn outcome(&self) -> Option<Outcome<'_>> {
        self.progress.outcome()
    }

    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    pub fn first_report(&self) -> Option<&Report> {
        self.first_report.as_ref()
    }

    pub fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn changed_during_panel(&self) -> &[String] {
        &self.changed_during_panel
    }

    pub fn waivers(&self) -> &[Waiver] {
        &self.waivers
    }

    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub fn steering(&self) -> &[Steering] {
        &self.steering
    }

    pub fn outbox(&self) -> &[Notice] {
        &self.outbox
    }

    pub fn is_running(&self) -> bool {
        self.outcome().is_none()
    }

    /// The record's word for it.
    pub fn status(&self) -> &'static str {
        match self.outcome() {
            None => "running",
            Some(Outcome::Clean) => "clean",
            Some(Outcome::Escalated(_)) => "escalated",
        }
    }

    /// The path by which people and programs reach the loop's files from the worktree.
    pub fn folder(&self) -> PathBuf {
        self.setup.root.join(FOLDER).join(&self.id)
    }

    /// The cycle under way, or the first while it is being prepared.
    pub fn cycle(&self) -> u32 {
        self.cycles.last().map_or(1, |cycle| cycle.number)
    }

    /// Whether the reviewers of this cycle judge just the latest fixes.
    pub fn is_fixes_only(&self) -> bool {
        self.cycles.last().is_some_and(|cycle| cycle.fixes_only)
    }

    /// Whether it has escalated, and could go on once the user has decided.
    pub fn awaits_user(&self) -> bool {
        match &self.progress {
            Progress::Interrupted { reason, .. } | Progress::Deciding(reason) => !matches!(reason, Reason::Stopped(_)),
            Progress::Running { .. } | Progress::Clean | Progress::Over(_) => false,
        }
    }

    /// Whether its first review, or its panel, is over.
    pub fn is_past_first_review(&self) -> bool {
        self.cycles.len() > 1 || matches!(self.phase(), Phase::Deciding | Phase::Fixing | Phase::Closing | Phase::Done)
    }

    pub fn is_last_cycle(&self) -> bool {
        self.cycle() >= self.policy.max_cycles
    }

    pub fn under_review(&self) -> UnderReview<'_> {
        self.protocol.under_review()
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

    /// The seat of a finding's author, if that is a reviewer of this loop.
    pub fn seat_of(&self, author: Author) -> Option<&Seat> {
        self.seat(author.seat()?)
    }

    pub fn author_name(&self, author: Author) -> String {
        self.seat_of(author).map_or_else(|| author.to_string(), Seat::to_string)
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

    /// What a round reviewed. A panel's findings count as round 1.
    pub fn snapshot_of(&self, round: u32) -> Option<&Snapshot> {
        self.rounds().find(|it| it.number == round).map_or(self.setup.snapshot.as_ref(), |it| it.snapshot.as_ref())
    }

    /// The rounds of the cycle under way.
    pub fn rounds_of_cycle(&self) -> &[Round] {
        self.cycles.last().map_or(&[], |cycle| &cycle.rounds)
    }

    pub fn next_round(&self) -> u32 {
        self.round().map_or(1, |round| round.number + 1)
    }

    /// The files that the latest review did not show in full.
    pub fn unshown(&self) -> &[Unshown] {
        self.round().map_or(&[], |round| &round.coverage.unshown)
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

    /// The task as the user gave it, or else as the worker described it.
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

    /// The model that the seat's agent last said it ran, or else the one that it was asked to.
    pub fn model_of<'a>(&'a self, seat: &'a Seat) -> Option<&'a str> {
        let own = self.exchanges.iter().rev().filter(|exchange| exchange.seat == seat.id);
        own.filter_map(|exchange| exchange.model.as_deref()).next().or(seat.model())
    }

    pub fn tokens(&self) -> u64 {
        self.exchanges.iter().fold(0, |sum, exchange| sum.saturating_add(exchange.tokens.total()))
    }
}
