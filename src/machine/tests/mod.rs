//! The rules, told as stories on a virtual clock.

mod cycles;
mod findings;
mod panel;
mod plan;
mod simulation;
mod steering;
mod waiting;

use std::time::Duration;

use super::outcome::{Outcome, Reason};
use super::request::{Ask, Request};
use super::state::{Phase, Protocol, Setup};
use super::steering::{Order, Refusal};
use super::{Input, Loop, News};
use crate::model::Time;
use crate::model::event::NoticeKind;
use crate::model::id::{FindingId, PaneId, SeatId};
use crate::model::policy::Policy;
use crate::model::seat::{PaneRef, Place, Role, Seat};
use crate::model::turn::{Activity, Background, Cursor, Ending, Failure, Stage, Tokens, Turn};
use crate::prompt;
use crate::report::record;

pub const WORKER: SeatId = SeatId::WORKER;
pub const R1: SeatId = SeatId(1);
pub const R2: SeatId = SeatId(2);
pub const PASS: &str = "## Verdict\n\nPASS\n\n## Findings\n\nNone.";

pub fn issues(findings: &[&str]) -> String {
    format!("## Verdict\n\nISSUES\n\n## Findings\n\n- {}", findings.join("\n- "))
}

pub fn seat(id: SeatId, role: Role, pane: u32) -> Seat {
    let pane = PaneRef { socket: "/tmp/tmux".into(), server_pid: 1, server_started: 1, id: PaneId(pane), pid: 2 };
    Seat { id, role, runner: "claude".into(), place: Place::Given { pane }, fallback: None }
}

pub struct Sim {
    pub state: Loop,
    pub now: Time,
    /// Stands for the content of the worktree.
    pub content: u32,
    pub offset: u64,
}

impl Sim {
    pub fn new(reviewers: &[Role], policy: Policy) -> Self {
        Self::following(Protocol::Review, reviewers, policy)
    }

    pub fn following(protocol: Protocol, reviewers: &[Role], policy: Policy) -> Self {
        let roles = [Role::Worker].iter().chain(reviewers).enumerate();
        let seats = roles.map(|(index, &role)| seat(SeatId(index), role, index as u32)).collect();
        let setup = Setup {
            root: "/repo".into(),
            artifacts: "/repo/out".into(),
            templates: prompt::built_in(),
            ..Setup::default()
        };
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        Self {
            state: Loop::start("260101-000000-abcd".into(), protocol, setup, policy, seats, now).0,
            now,
            content: 0,
            offset: 0,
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

    pub fn fingerprint(&mut self) {
        let digest = self.content.to_string();
        let same = self.state.round().is_some_and(|round| round.fingerprint.as_ref() == Some(&digest));
        self.try_input(Input::Fingerprinted { digest, changed: if same { vec![] } else { vec!["a.rs".into()] } })
            .unwrap();
    }

    pub fn input(&mut self, input: Input) {
        self.try_input(input).unwrap();
        while self.state.wants_fingerprint() {
            self.fingerprint();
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

    pub fn news(&mut self, seat: SeatId, news: News) {
        self.input(Input::Seat(self.request(seat).id, news));
    }

    pub fn cursor(&mut self, assisted: bool) -> Cursor {
        self.offset += 1;
        Cursor { transcript: "t".into(), offset: self.offset, prompt: false, assisted, backgrounded: false }
    }

    pub fn deliver(&mut self, seat: SeatId) {
        if self.request(seat).stage != Stage::Confirmed {
            self.news(seat, News::Intent(Stage::Pasted { at: self.now }));
            self.news(seat, News::Intent(Stage::Entered { at: self.now }));
            let cursor = self.cursor(false);
            self.news(seat, News::Confirmed(cursor));
        }
    }

    pub fn turn(&mut self, ending: Ending, background: Option<Background>, assisted: bool) -> News {
        News::Turn(Turn {
            ending,
            background,
            tokens: Tokens { input: 70, cached: 20, output: 10 },
            cursor: self.cursor(assisted),
        })
    }

    pub fn end_turn(&mut self, seat: SeatId, ending: Ending, background: Option<Background>) {
        self.deliver(seat);
        let turn = self.turn(ending, background, false);
        self.news(seat, turn);
    }

    pub fn answer(&mut self, seat: SeatId, text: &str) {
        self.end_turn(seat, Ending::Answered(text.into()), None);
    }

    /// A turn that a person's own words led to. Nothing is delivered first.
    pub fn assisted(&mut self, seat: SeatId, text: &str) {
        let turn = self.turn(Ending::Answered(text.into()), None, true);
        self.news(seat, turn);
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
        match &self.state.outcome {
            Some(Outcome::Escalated(reason)) => reason,
            other => panic!("not escalated: {other:?}"),
        }
    }

    pub fn is_clean(&self) -> bool {
        self.state.outcome == Some(Outcome::Clean)
    }

    pub fn notices(&self) -> Vec<NoticeKind> {
        self.state.outbox.iter().map(|notice| notice.event).collect()
    }

    pub fn fate(&self, id: u32) -> &'static str {
        self.state.ledger.get(FindingId(id)).unwrap().fate().name()
    }

    pub fn record(&self) -> serde_json::Value {
        record::of(&self.state).unwrap()
    }
}
