//! Thousands of seeded random loops, with crashes, steering, and agents that do everything wrong.
//!
//! The world keeps its own account of what was pasted and said, so the promises are not checked against the machine's.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::model::ask::Ask;
use crate::model::id::RequestId;
use crate::model::policy::Adjustment;
use crate::model::review::Severity;
use crate::model::turn::Hold;
use crate::rules::machine::checks::CheckRun;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::self_start::{Sighting, StepBack};
use crate::rules::protocol::peer::Peer;

const RUNS: u64 = 2400;
/// From this seed on, a hook starts the loop.
const FIRST_BY_HOOK: u64 = 2000;
const STEPS: usize = 150;

/// What a reviewer last said, and about which content.
struct Said {
    content: u32,
    gravest: Option<Severity>,
    is_blocked: bool,
    text: String,
}

struct World {
    sim: Sim,
    rng: Rng,
    entered: BTreeSet<RequestId>,
    /// The content at which each reviewer's conversation began.
    saw: BTreeMap<SeatId, u32>,
    said: BTreeMap<SeatId, Said>,
    /// Inputs that were already applied, to be played again late.
    past: Vec<Input>,
    passed: bool,
    /// The user's waivers that were carried out, and whether they accepted the work.
    waived: BTreeSet<FindingId>,
    accepted: bool,
    /// The most cycles that the settings and the user's orders have allowed.
    cycles_allowed: u32,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let roles = [Role::Required, Role::Optional, Role::Required];
        let policy = Policy {
            max_cycles: rng.u32(1..5),
            nit_cycles: (rng.u8(..5) == 0).then_some(1),
            max_tokens: (rng.u8(..10) == 0).then_some(700),
            finish: rng.u8(..4) == 0,
            on_clean: rng.bool().then(|| "Commit.".into()),
            ..Policy::default()
        };
        let cycles_allowed = policy.max_cycles + u32::from(policy.finish);
        let reviewers = &roles[..rng.usize(1..=3)];
        let mut sim = match seed % 10 {
            _ if seed >= FIRST_BY_HOOK => Sim::new(reviewers, policy).by_hook(),
            0 => Sim::following(Protocol::Review { first: FirstAsked::Reviewers }, reviewers, policy),
            1 => Sim::following(super::plan::plan(), &[Role::Required; 2], policy),
            2 | 3 => {
                let peer = Peer::new("it".into(), "DIFF".into(), true, None).unwrap();
                Sim::following(Protocol::Peer(peer), &[Role::Required; 2], policy)
            }
            4 => Sim::following(super::panel::verification(), &[Role::Required], policy),
            _ => Sim::new(reviewers, policy),
        };
        if seed < FIRST_BY_HOOK && (seed % 10 == 4 || (matches!(seed % 10, 0 | 2 | 3) && rng.bool())) {
            sim.state.seats.retain(|seat| seat.id != WORKER);
        }
        if seed % 10 > 7 || seed.is_multiple_of(20) {
            sim.state.setup.checks = vec!["make test".into()];
        }
        sim.state.setup.snapshot =
            sim.state.protocol.panel().map(|_| Snapshot { tree: "0".into(), ..Snapshot::default() });
        let (entered, saw, said, past, waived) = Default::default();
        Self { sim, rng, entered, saw, said, past, passed: false, waived, accepted: false, cycles_allowed }
    }

    fn tell(&mut self, request: &Request, event: SeatEvent) -> bool {
        let input = Input::Seat(request.id, event);
        if matches!(input, Input::Seat(_, SeatEvent::Turn(_) | SeatEvent::Confirmed(_))) {
            self.past.push(input.clone());
        }
        self.sim.try_input(input).is_ok()
    }

    fn step(&mut self) {
        self.sim.now += Duration::from_secs(self.rng.u64(..40));
        let request = self.rng.choice(&self.sim.state.requests).cloned();
        match (self.rng.u8(..100), request) {
            (0..3, _) => self.crash(),
            (3..6, _) => self.sim.content += 1,
            (6..12, _) => self.steer(),
            (12..17, _) => {
                if let Some(old) = self.rng.choice(&self.past).cloned() {
                    assert_eq!(self.sim.try_input(old), Err(Refusal::Stale), "a late or doubled input was taken");
                }
            }
            (17..22, _) => self.sim.try_input(Input::Tick).unwrap(),
            (22..24, _) if self.sim.state.wants_sightings() => self.prompt_worker(),
            _ if self.sim.state.is_quiet() && !self.sim.state.paused() => self.look_at_worker(),
            _ if self.sim.state.wants_snapshot() => self.sim.snapshot(),
            _ if self.sim.state.wants_checks() => self.run_checks(),
            _ if !self.sim.state.is_running() || self.sim.state.paused() => self.steer(),
            (_, Some(request)) => self.serve(&request),
            (_, None) => panic!("a running loop has nothing to do"),
        }
    }

    fn prompt_worker(&mut self) {
        let (prompt, notices) = (self.sim.users_prompt(), self.sim.notices());
        let (findings, was_quiet) = (self.sim.state.blocking().count(), self.sim.state.is_quiet());
        self.past.push(prompt.clone());
        self.sim.try_input(prompt).unwrap();
        let state = &self.sim.state;
        assert!(!was_quiet || (state.is_quiet() && state.quiet_since().is_none()), "a prompt left the clock running");
        assert_eq!(state.blocking().count(), findings, "stepping back lost a finding");
        assert!(state.is_running() || (self.sim.notices() == notices && !state.awaits_user()), "it ended loudly");
    }

    fn look_at_worker(&mut self) {
        let since = self.sim.state.quiet_since();
        let sighting = match self.rng.u8(..60) {
            0 => Sighting::Obstacle(StepBack::WorkerLeft),
            1 => Sighting::QuietOver(Some("Shall I go on?".into())),
            2..5 => Sighting::InUse,
            5..25 => Sighting::AtRest,
            _ => Sighting::QuietOver(Some("Done.".into())),
        };
        let _ = self.sim.try_input(Input::Sighting(sighting));
        let has_rested = since.is_some_and(|since| since + Duration::from_mins(2) <= self.sim.now);
        assert!(
            self.sim.state.requests.is_empty() || has_rested,
            "the worker was asked before the quiet time was over"
        );
    }

    fn run_checks(&mut self) {
        let failure = (self.rng.u8(..4) == 0).then(|| "Red.".into());
        let runs = vec![CheckRun { command: "make test".into(), failure }];
        self.sim.try_input(Input::Checks { runs, changed: Vec::new() }).unwrap();
    }

    /// Only what was saved survives.
    fn crash(&mut self) {
        let saved: Loop = serde_json::from_str(&serde_json::to_string(&self.sim.state).unwrap()).unwrap();
        assert_eq!(saved, self.sim.state);
        self.sim.state = saved;
        if self.sim.state.is_running() {
            let _ = self.sim.try_input(Input::Order(Order::Resume));
        }
    }

    fn steer(&mut self) {
        let id = FindingId(self.rng.u32(1..5));
        let order = match self.rng.u8(..19) {
            0 => Order::Pause,
            1 => Order::Stop,
            2 | 3 => Order::Extend(1),
            4 => Order::Note("A note.".into()),
            5 | 6 => Order::Waive { findings: vec![id], severity: None, reason: "Waived.".into() },
            7 => Order::Ready { summary: None, validation: self.rng.bool().then(|| "Ran it.".into()) },
            8 => Order::Adjust(Adjustment {
                block_on: Some(Severity::ALL[self.rng.usize(2..5)]),
                ..Adjustment::default()
            }),
            9 => Order::Reseat(self.rng.choice(&self.sim.state.seats).unwrap().clone()),
            10 => Order::AskAgain,
            11 => Order::Finish,
            12 => {
                let is_same = self.sim.state.snapshot().is_some_and(|it| it.tree == self.sim.content.to_string());
                Order::Accept { reason: "Fine.".into(), changed: if is_same { vec![] } else { vec!["a.rs".into()] } }
            }
            13 => Order::Unwaive(vec![id]),
            14 => super::people::addition(&self.sim, &format!("Mine {}.", self.rng.u64(..))),
            15 => Order::Uphold { findings: Vec::new(), reason: None },
            _ => Order::Resume,
        };
        if self.sim.try_input(Input::Order(order.clone())).is_ok() {
            match order {
                Order::Waive { .. } => self.waived.extend(self.sim.state.ledger.group_of(id)),
                Order::Unwaive(_) => _ = self.waived.remove(&id),
                Order::Accept { .. } => self.accepted = true,
                _ => {}
            }
            // Each of these may lead to one review past the limit.
            self.cycles_allowed += u32::from(!matches!(order, Order::Pause | Order::Stop));
        }
    }

    fn serve(&mut self, request: &Request) {
        let at = self.sim.now;
        let event = match (self.rng.u8(..100), request.stage) {
            (0..2, _) => SeatEvent::Failed(
                self.rng.choice([Failure::Silent, Failure::NotFresh, Failure::DeliveryUnknown]).unwrap(),
            ),
            (2..8, _) => {
                let activities =
                    [Activity::Held(Hold::Dialog), Activity::Silent { since: at }, Activity::Idle, Activity::Working];
                SeatEvent::Activity(self.rng.choice(activities).unwrap())
            }
            (8..20, Stage::Waiting) if request.cursor.is_some() => return self.speak(request),
            (_, Stage::Waiting | Stage::Resetting { .. }) | (8..20, Stage::Pasted { .. } | Stage::Entered { .. }) => {
                if self.tell(request, SeatEvent::Intent(Stage::Pasted { at })) {
                    assert!(!self.entered.contains(&request.id), "{} was sent twice", request.id);
                    assert!(!request.stage.is_unsent() || !self.sim.state.paused(), "a paused loop sent a request");
                    if request.fresh {
                        self.saw.insert(request.seat, self.sim.content);
                        self.said.remove(&request.seat);
                    }
                }
                return;
            }
            (_, Stage::Pasted { .. }) => {
                self.entered.insert(request.id);
                SeatEvent::Intent(Stage::Entered { at })
            }
            (_, Stage::Entered { .. }) => SeatEvent::Confirmed(self.sim.cursor(false)),
            (_, Stage::Confirmed) => return self.speak(request),
        };
        self.tell(request, event);
    }

    fn speak(&mut self, request: &Request) {
        let ending = match self.rng.u8(..30) {
            0 => Ending::Interrupted,
            1 => Ending::Swallowed,
            2 => Ending::Failed("500".into()),
            3 => Ending::Limited { message: "429".into(), until: None },
            4..7 => Ending::Answered(self.rng.choice(["", "PASS or ISSUES", "Shall I go on?"]).unwrap().into()),
            _ if request.seat == WORKER => Ending::Answered(self.reply().into()),
            _ if self.sim.state.phase() == Phase::Panel => Ending::Answered(self.panel_answer(request.seat).into()),
            _ => Ending::Answered(self.review(request.seat).into()),
        };
        let background =
            self.rng.choice([None, None, None, None, Some(Background::Commands), Some(Background::Subagents)]).unwrap();
        let assisted = self.rng.u8(..10) == 0;
        let turn = self.sim.turn(ending, background, assisted);
        self.tell(request, turn);
    }

    fn reply(&mut self) -> String {
        self.sim.content += u32::from(self.rng.u8(..4) > 0);
        let word = self.rng.choice(["fixed", "fixed", "disputed", "cannot-fix", "duplicate of F1"]).unwrap();
        if self.sim.state.under_review() != UnderReview::Change {
            return format!("**Accepted:**\n- F1: done\n\n**Rejected:**\n- F{} because\n", self.rng.u8(2..5));
        }
        self.sim.report(&format!("- F{}: {word} - because", self.rng.u8(1..4)))
    }

    fn review(&mut self, seat: SeatId) -> String {
        let gravest = self.rng.bool().then(|| Severity::ALL[self.rng.usize(..5)]);
        let cites = self.rng.bool().then(|| FindingId(self.rng.u32(1..4)));
        let text = cites.map_or_else(|| format!("Fault {}.", self.rng.u64(..)), |id| format!("{id} still stands."));
        let is_change = self.sim.state.under_review() == UnderReview::Change;
        let is_blocked = is_change && self.rng.u8(..12) == 0;
        self.said.insert(seat, Said { content: self.saw[&seat], gravest, is_blocked, text: text.clone() });
        let answer = match (gravest, is_change) {
            (None, true) => PASS.into(),
            (None, false) => "VERDICT: APPROVED".into(),
            (Some(severity), true) => issues(&[&format!("[{severity}] [a.rs:1] {text}")]),
            (Some(severity), false) => format!("- [{severity}] [PLAN.md:1] {text}\n\nVERDICT: REVISE"),
        };
        match self.rng.u8(..5) {
            _ if is_blocked => answer.replace("PASS", "BLOCKED").replace("ISSUES", "BLOCKED"),
            0 => format!("I have read it all, and have a thought or two.\n\n{answer}"),
            _ => answer,
        }
    }

    fn panel_answer(&mut self, seat: SeatId) -> String {
        let (own, other) = if seat == R1 { ("A1", "B1") } else { ("B1", "A1") };
        match self.sim.state.main_ask(seat) {
            Ask::Audit => super::panel::audit(&[(other, self.rng.choice(["ACCEPT", "REJECT", "REVISE"]).unwrap())]),
            Ask::Verify if self.rng.bool() => "None".into(),
            Ask::Verify => {
                "- Vendor: codex\n  Fate: verified\n  Severity: P1\n  Location: a.rs:2\n  Claim: Mine.".into()
            }
            _ if self.rng.bool() => "No findings.".into(),
            _ => super::panel::finding(own, "High"),
        }
    }

    fn check_promises(&mut self) {
        let state = &self.sim.state;
        if state.has_passed() && !std::mem::replace(&mut self.passed, true) {
            assert!(state.blocking().next().is_none(), "clean over an open finding");
            match state.protocol.panel().filter(|_| state.cycles.is_empty()) {
                Some(panel) => {
                    assert!(panel.findings().is_empty() && self.sim.content == 0, "a panel is falsely clean")
                }
                None => state
                    .reviewers()
                    .filter(|seat| seat.role == Role::Required)
                    .for_each(|seat| self.check_pass(seat.id)),
            }
        }
        let seats: BTreeSet<_> = state.requests.iter().map(|request| request.seat).collect();
        assert!(!state.is_leaving() || !seats.contains(&WORKER), "a loop that is leaving asks the worker");
        assert_eq!(seats.len(), state.requests.len(), "a seat has two requests");
        assert!(seats.iter().all(|&seat| state.seat(seat).is_some()), "a seat that is not there is asked");
        // A panel's findings are a first cycle, and their fixes get a second.
        let allowed = self.cycles_allowed + u32::from(state.protocol.panel().is_some());
        assert!(state.cycle() <= allowed, "a cycle began that nobody allowed");
    }

    fn check_pass(&self, reviewer: SeatId) {
        let (state, said) =
            (&self.sim.state, self.said.get(&reviewer).expect("clean without a required reviewer's answer"));
        assert_eq!(said.content, self.sim.content, "clean for other content");
        assert!(!said.is_blocked, "clean though a reviewer could not review");
        let is_said = |finding: &&Finding| finding.all_remarks().any(|it| it.remark.text == said.text);
        let is_excused = |severity| {
            self.accepted
                || severity > state.policy.block_on
                || (severity == Severity::Nit && state.policy.nit_cycles.is_some())
                || state.ledger.iter().filter(is_said).any(|finding| self.waived.contains(&finding.id))
        };
        assert!(said.gravest.is_none_or(is_excused), "clean over a blocking finding");
    }

    /// Tries each command that the advice names, as the user would, on a copy of the loop.
    fn check_advice(&self) {
        let Some(advice) = self.sim.state.next_step() else { return };
        let names = |command: &str| advice.contains(&format!("`loop {command}"));
        let findings: Vec<_> = self.sim.state.blocking().map(|finding| finding.id).collect();
        let waive = Order::Waive { findings: findings.clone(), severity: None, reason: "Waived.".into() };
        let mut resume = vec![Order::Resume];
        if advice.contains("and then `loop resume`") {
            resume.insert(0, waive.clone());
        }
        let ways = [
            ("resume", resume),
            ("extend", vec![Order::Extend(1)]),
            ("uphold", vec![Order::Uphold { findings: Vec::new(), reason: None }]),
            ("finish", vec![Order::Finish]),
            ("accept", vec![Order::Accept { reason: "Fine.".into(), changed: Vec::new() }]),
            ("waive", vec![waive]),
            ("note", vec![Order::Note("A note.".into())]),
        ];
        for (command, mut orders) in ways.into_iter().filter(|(command, _)| names(command)) {
            let mut state = self.sim.state.clone();
            if advice.contains("--max-tokens") && matches!(command, "resume" | "extend" | "uphold") {
                orders.insert(0, Order::Adjust(Adjustment { max_tokens: Some(u64::MAX), ..Adjustment::default() }));
            }
            for order in orders {
                let taken = state.handle(self.sim.now, Input::Order(order));
                assert!(taken.is_ok(), "{command} is refused with {taken:?}, after: {advice}");
            }
            assert!(state.requests.iter().all(|it| state.seat(it.seat).is_some()), "{command} asks nobody: {advice}");
            let goes_on = state.is_running() || state.has_passed() || matches!(command, "waive" | "note");
            assert!(goes_on, "{command} ends in {:?}, after: {advice}", state.outcome());
        }
    }

    /// With every agent fallen idle, the loop must end or name what it waits for.
    fn check_no_silent_wait(&mut self) {
        for _ in 0..60 {
            let state = &self.sim.state;
            if state.stop_reason().is_some() || state.paused() || state.needs_you().is_some() {
                return;
            } else if state.is_quiet() {
                self.sim.try_input(Input::Sighting(Sighting::AtRest)).unwrap();
                self.sim.now += Duration::from_mins(2);
                self.sim.try_input(Input::Sighting(Sighting::QuietOver(Some("Done.".into())))).unwrap();
                continue;
            } else if state.wants_snapshot() {
                self.sim.snapshot();
                continue;
            } else if state.wants_checks() {
                self.run_checks();
                continue;
            }
            let request = state.requests.first().expect("a running loop has nothing to do").clone();
            let at = self.sim.now;
            let event = match request.stage {
                Stage::Confirmed if request.provisional.is_some() || request.stalled.is_some() => {
                    SeatEvent::Activity(Activity::Idle)
                }
                Stage::Confirmed => SeatEvent::Activity(Activity::Silent { since: at }),
                Stage::Pasted { .. } | Stage::Entered { .. } => SeatEvent::Confirmed(self.sim.cursor(false)),
                _ => SeatEvent::Intent(Stage::Pasted { at }),
            };
            self.tell(&request, event);
            self.sim.now += Duration::from_mins(30);
            self.sim.try_input(Input::Tick).unwrap();
        }
        panic!("the loop waits for no named cause");
    }
}

#[test]
fn no_run_of_faults_crashes_and_orders_breaks_a_promise() {
    let mut endings = BTreeMap::<String, u32>::new();
    for seed in 0..RUNS {
        let run = std::panic::catch_unwind(|| {
            let mut world = World::new(seed);
            let mut endings = BTreeSet::new();
            for _ in 0..STEPS {
                let before = (world.sim.state.phase(), world.sim.state.status(), world.sim.state.exchanges.len());
                world.step();
                world.check_promises();
                world.check_advice();
                if before != (world.sim.state.phase(), world.sim.state.status(), world.sim.state.exchanges.len()) {
                    world.sim.record();
                    endings.extend(
                        world.sim.state.outcome().map(|it| (world.sim.state.protocol.name(), format!("{it:?}"))),
                    );
                }
                if world.sim.state.phase() == Phase::Done {
                    break;
                }
            }
            world.check_no_silent_wait();
            endings
        });
        for (protocol, ending) in run.unwrap_or_else(|_| panic!("seed {seed} broke a promise")) {
            let kind = ending.trim_start_matches("Escalated(").split(['(', ')']).next().unwrap().to_owned();
            *endings.entry(format!("{protocol} {kind}")).or_default() += 1;
        }
    }
    // A simulation that never gets far would prove nothing.
    let expected = [
        ("review", "Clean CycleLimit DisputeRejected Stuck NoProgress Stale SeatFailed TokenCap Stopped FixesRejected"),
        ("review", "SteppedBack"),
        ("quick", "Clean Findings Blocked SeatFailed"),
        ("plan", "Clean Deadlock SeatFailed"),
        ("peer", "Clean Findings ChangedDuringPanel CycleLimit SeatFailed"),
        ("verification", "Clean Findings SeatFailed"),
    ];
    for (protocol, kinds) in expected {
        for kind in kinds.split(' ') {
            assert!(endings.contains_key(&format!("{protocol} {kind}")), "no {protocol} ended as {kind}: {endings:?}");
        }
    }
    assert!(endings["review Clean"] > RUNS as u32 / 8, "{endings:?}");
}
