//! The rules, told as stories on a virtual clock.

mod confirm;
mod cycles;
mod endings;
mod findings;
mod panel;
mod parts;
pub mod people;
mod plan;
mod self_start;
mod simulation;
mod snapshots;
mod steering;
mod waiting;
mod waivers;

use std::time::Duration;

use super::branch::Inheritance;
use super::outcome::{Outcome, Reason};
use super::progress::Phase;
use super::request::Request;
use super::setup::Setup;
use super::snapshot::Comparison;
use super::steering::{Order, Refusal};
use super::{Input, Loop, SeatEvent};
use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::change::Snapshot;
use crate::model::coverage::Coverage;
use crate::model::event::NoticeKind;
use crate::model::id::{FindingId, PaneId, SeatId};
use crate::model::policy::Policy;
use crate::model::seat::{PaneRef, Place, Role, Seat};
use crate::model::turn::{Activity, Background, Cursor, Ending, Failure, Stage, Tokens, Turn};
use crate::model::waiver::Waiver;
use crate::model::work::{Covered, Work};
use crate::render::prompt;
use crate::render::report::record;
use crate::rules::protocol::Protocol;
use crate::rules::protocol::{FirstAsked, UnderReview};
use crate::rules::standing::entry::Entry;

pub const WORKER: SeatId = SeatId::WORKER;
pub const R1: SeatId = SeatId(1);
pub const R2: SeatId = SeatId(2);
pub const PASS: &str = "## Verdict\n\nPASS\n\n## Findings\n\nNone.";

pub fn issues(findings: &[&str]) -> String {
    format!("## Verdict\n\nISSUES\n\n## Findings\n\n- {}", findings.join("\n- "))
}

pub fn seat(id: SeatId, role: Role, pane: u32) -> Seat {
    let pane = PaneRef { socket: "/tmp/tmux".into(), server_pid: 1, server_started: 1, id: PaneId(pane), pid: 2 };
    Seat {
        id,
        role,
        runner: "claude".into(),
        place: Place::Given { pane },
        effort: None,
        fallback: None,
        account: Default::default(),
    }
}

pub struct Sim {
    pub state: Loop,
    pub now: Time,
    /// Stands for the content of the worktree.
    pub content: u32,
    pub offset: u64,
    /// Those of earlier loops that hold for the content.
    pub waivers: Vec<Waiver>,
    /// What reviewers are given of the content.
    pub coverage: Coverage,
}

impl Sim {
    pub fn new(reviewers: &[Role], policy: Policy) -> Self {
        Self::following(Protocol::Review { first: FirstAsked::Worker }, reviewers, policy)
    }

    pub fn following(protocol: Protocol, reviewers: &[Role], policy: Policy) -> Self {
        let roles = [Role::Worker].iter().chain(reviewers).enumerate();
        let seats = roles.map(|(index, &role)| seat(SeatId(index), role, index as u32)).collect();
        let setup = Setup { root: "/repo".into(), artifacts: "/repo/out".into(), ..Setup::default() };
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        Self {
            state: Loop::start("260101-000000-abcd".into(), protocol, setup, policy, seats, now).0,
            now,
            content: 0,
            offset: 0,
            waivers: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    /// One required reviewer, asked for the first review.
    pub fn reviewing(policy: Policy) -> Self {
        let mut sim = Self::new(&[Role::Required], policy);
        sim.worker_ready("");
        sim
    }

    /// The worker has been asked to fix F1.
    pub fn fixing(policy: Policy) -> Self {
        let mut sim = Self::reviewing(policy);
        sim.answer(R1, &issues(&["[P1] [a.rs:1] It divides by zero."]));
        sim
    }

    /// Applies the input as the store does: a refusal leaves the state as it was.
    pub fn try_input(&mut self, input: Input) -> Result<(), Refusal> {
        let mut next = self.state.clone();
        next.handle(self.now, input)?;
        self.state = next;
        Ok(())
    }

    pub fn snapshot(&mut self) {
        let snapshot = Snapshot { tree: self.content.to_string(), ..Snapshot::default() };
        let changed = if self.state.snapshot() == Some(&snapshot) { vec![] } else { vec!["a.rs".into()] };
        let tree = snapshot.tree.clone();
        let is_unchanged = |finding: &&_| self.state.work_of(finding).is_some_and(|work| work.tree == tree);
        let unchanged = self.state.ledger.iter().filter(is_unchanged).map(|it| self.state.origin_of(it)).collect();
        self.try_input(Input::Snapshot(Box::new(Comparison {
            work: (self.state.under_review() == UnderReview::Change).then(|| Work {
                at: self.now,
                branch: self.state.setup.branch.clone(),
                tree: tree.clone(),
                ..Work::default()
            }),
            covered: Some(Covered { shown: tree.clone(), accepted: tree, ..Covered::default() }),
            inheritance: Inheritance { unchanged, ..Inheritance::default() },
            snapshot,
            changed,
            waivers: self.waivers.clone(),
            coverage: self.coverage.clone(),
            ..Comparison::default()
        })))
        .unwrap();
    }

    pub fn input(&mut self, input: Input) {
        self.try_input(input).unwrap();
        while self.state.wants_snapshot() {
            self.snapshot();
        }
        record::of(&self.state).unwrap();
    }

    pub fn order(&mut self, order: Order) {
        self.input(Input::Order(order));
    }

    pub fn waive(&mut self, id: u32) {
        self.order(Order::Waive { findings: vec![FindingId(id)], severity: None, reason: "Not ours.".into() });
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.input(Input::Tick);
    }

    pub fn request(&self, seat: SeatId) -> &Request {
        self.state.requests.iter().find(|request| request.seat == seat).expect("the seat has no request")
    }

    pub fn prompt(&self, seat: SeatId) -> String {
        prompt::render(&self.state, self.request(seat)).unwrap()
    }

    pub fn event(&mut self, seat: SeatId, event: SeatEvent) {
        self.input(Input::Seat(self.request(seat).id, event));
    }

    pub fn cursor(&mut self, assisted: bool) -> Cursor {
        self.offset += 1;
        Cursor { transcript: "t".into(), offset: self.offset, prompt: false, assisted, backgrounded: false }
    }

    pub fn deliver(&mut self, seat: SeatId) {
        if self.request(seat).stage != Stage::Confirmed {
            self.event(seat, SeatEvent::Intent(Stage::Pasted { at: self.now }));
            self.event(seat, SeatEvent::Intent(Stage::Entered { at: self.now }));
            let cursor = self.cursor(false);
            self.event(seat, SeatEvent::Confirmed(cursor));
        }
    }

    pub fn turn(&mut self, ending: Ending, background: Option<Background>, assisted: bool) -> SeatEvent {
        let tokens = Tokens { input: 70, cached: 20, output: 10 };
        SeatEvent::Turn(Turn { background, tokens, ..Turn::bare(ending, self.cursor(assisted)) })
    }

    pub fn end_turn(&mut self, seat: SeatId, ending: Ending, background: Option<Background>) {
        self.deliver(seat);
        let turn = self.turn(ending, background, false);
        self.event(seat, turn);
    }

    pub fn answer(&mut self, seat: SeatId, text: &str) {
        self.end_turn(seat, Ending::Answered(text.into()), None);
    }

    /// A turn that the user's own words led to. Nothing is delivered first.
    pub fn assisted(&mut self, seat: SeatId, text: &str) {
        let turn = self.turn(Ending::Answered(text.into()), None, true);
        self.event(seat, turn);
    }

    pub fn report(&self, responses: &str) -> String {
        let cycle = self.state.next_cycle();
        format!(
            "{responses}\n\n## Summary\n\nDone.\n\n## Validation\n\n3 passed\n\nready for cross-review cycle {cycle}"
        )
    }

    pub fn worker_ready(&mut self, responses: &str) {
        self.answer(WORKER, &self.report(responses));
    }

    pub fn worker_fixes(&mut self) {
        self.content += 1;
        self.worker_ready("");
    }

    pub fn reason(&self) -> &Reason {
        match self.state.outcome() {
            Some(Outcome::Escalated(reason)) => reason,
            other => panic!("not escalated: {other:?}"),
        }
    }

    pub fn is_clean(&self) -> bool {
        self.state.outcome() == Some(Outcome::Clean)
    }

    pub fn notices(&self) -> Vec<NoticeKind> {
        self.state.outbox.iter().map(|notice| notice.event).collect()
    }

    pub fn status(&self, id: u32) -> &'static str {
        self.state.ledger.get(FindingId(id)).unwrap().status().name()
    }

    pub fn entry(&self) -> Entry {
        Entry::of(&self.state)
    }

    pub fn record(&self) -> serde_json::Value {
        record::of(&self.state).unwrap()
    }
}

/// Lets the tests of other modules arrange a loop.
impl Loop {
    pub fn rename(&mut self, id: &str) {
        self.id = id.into();
    }

    pub fn setup_mut(&mut self) -> &mut Setup {
        &mut self.setup
    }

    pub fn policy_mut(&mut self) -> &mut Policy {
        &mut self.policy
    }

    pub fn seats_mut(&mut self) -> &mut [Seat] {
        &mut self.seats
    }

    pub fn started_at_mut(&mut self) -> &mut Time {
        &mut self.started_at
    }

    pub fn ledger_mut(&mut self) -> &mut super::ledger::Ledger {
        &mut self.ledger
    }
}
