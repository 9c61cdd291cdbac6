//! Thousands of seeded random loops, with crashes, steering, and agents that do everything wrong.
//!
//! The world keeps its own account of what was pasted and said, so the promises are not checked against the machine's.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::model::id::RequestId;
use crate::model::policy::Adjustment;
use crate::model::review::Severity;
use crate::model::turn::Hold;

const RUNS: u64 = 3000;
const STEPS: usize = 150;

/// What a reviewer last said, and about which content.
struct Said {
    content: u32,
    gravest: Option<Severity>,
    cites: Option<FindingId>,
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
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let roles = [Role::Required, Role::Optional, Role::Required];
        let policy = Policy {
            max_cycles: rng.u32(1..5),
            nit_cycles: (rng.u8(..5) == 0).then_some(1),
            max_tokens: (rng.u8(..10) == 0).then_some(700),
            on_clean: rng.bool().then(|| "Commit.".into()),
            ..Policy::default()
        };
        let (entered, saw, said, past) = Default::default();
        Self { sim: Sim::new(&roles[..rng.usize(1..=3)], policy), rng, entered, saw, said, past, passed: false }
    }

    fn tell(&mut self, request: &Request, news: News) -> bool {
        let input = Input::Seat(request.id, news);
        if matches!(input, Input::Seat(_, News::Turn(_) | News::Confirmed(_))) {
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
            _ if self.sim.state.wants_fingerprint() => self.sim.fingerprint(),
            _ if !self.sim.state.is_running() || self.sim.state.paused => self.steer(),
            (_, Some(request)) => self.serve(&request),
            (_, None) => panic!("a running loop has nothing to do"),
        }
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
        let order = match self.rng.u8(..14) {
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
            _ => Order::Resume,
        };
        let _ = self.sim.try_input(Input::Order(order));
    }

    fn serve(&mut self, request: &Request) {
        let at = self.sim.now;
        let news = match (self.rng.u8(..100), request.stage) {
            (0..2, _) => {
                News::Failed(self.rng.choice([Failure::Silent, Failure::NotFresh, Failure::DeliveryUnknown]).unwrap())
            }
            (2..8, _) => {
                let activities =
                    [Activity::Held(Hold::Dialog), Activity::Silent { since: at }, Activity::Idle, Activity::Working];
                News::Activity(self.rng.choice(activities).unwrap())
            }
            (8..20, Stage::Waiting) if request.cursor.is_some() => return self.speak(request),
            (_, Stage::Waiting | Stage::Resetting { .. }) | (8..20, Stage::Pasted { .. } | Stage::Entered { .. }) => {
                if self.tell(request, News::Intent(Stage::Pasted { at })) {
                    assert!(!self.entered.contains(&request.id), "{} was sent twice", request.id);
                    assert!(!request.stage.is_unsent() || !self.sim.state.paused, "a paused loop sent a request");
                    if request.fresh {
                        self.saw.insert(request.seat, self.sim.content);
                        self.said.remove(&request.seat);
                    }
                }
                return;
            }
            (_, Stage::Pasted { .. }) => {
                self.entered.insert(request.id);
                News::Intent(Stage::Entered { at })
            }
            (_, Stage::Entered { .. }) => News::Confirmed(self.sim.cursor(false)),
            (_, Stage::Confirmed) => return self.speak(request),
        };
        self.tell(request, news);
    }

    fn speak(&mut self, request: &Request) {
        let ending = match self.rng.u8(..30) {
            0 => Ending::Interrupted,
            1 => Ending::Swallowed,
            2 => Ending::Failed("500".into()),
            3 => Ending::Limited { message: "429".into(), until: None },
            4..7 => Ending::Answered(self.rng.choice(["", "PASS or ISSUES", "Shall I go on?"]).unwrap().into()),
            _ if request.seat == WORKER => Ending::Answered(self.reply()),
            _ => Ending::Answered(self.review(request.seat)),
        };
        let background =
            self.rng.choice([None, None, None, None, Some(Background::Commands), Some(Background::Subagents)]).unwrap();
        let assisted = self.rng.u8(..10) == 0;
        let turn = self.sim.turn(ending, background, assisted);
        self.tell(request, turn);
    }

    fn reply(&mut self) -> String {
        self.sim.content += u32::from(self.rng.u8(..4) > 0);
        let word = self.rng.choice(["fixed", "fixed", "disputed", "cannot-fix"]).unwrap();
        self.sim.report(&format!("- F{}: {word} - because", self.rng.u8(1..4)))
    }

    fn review(&mut self, seat: SeatId) -> String {
        let gravest = self.rng.bool().then(|| Severity::ALL[self.rng.usize(..5)]);
        let cites = self.rng.bool().then(|| FindingId(self.rng.u32(1..4)));
        self.said.insert(seat, Said { content: self.saw[&seat], gravest, cites });
        let text = cites.map_or_else(|| format!("Fault {}.", self.rng.u64(..)), |id| format!("{id} still stands."));
        gravest.map_or(PASS.into(), |severity| issues(&[&format!("[{severity}] [a.rs:1] {text}")]))
    }

    fn check_promises(&mut self) {
        let state = &self.sim.state;
        let passed = matches!(state.phase, Phase::Closing | Phase::Done);
        if passed && !std::mem::replace(&mut self.passed, true) {
            for seat in state.reviewers().filter(|seat| seat.role == Role::Required) {
                let said = self.said.get(&seat.id).expect("clean without a required reviewer's answer");
                assert_eq!(said.content, self.sim.content, "clean for other content");
                let waived = state.steering.iter().any(|it| it.order.starts_with("waived"));
                let excused = |severity| {
                    severity > state.policy.block_on
                        || (severity == Severity::Nit && state.policy.nit_cycles.is_some())
                        || (waived
                            && (said.cites.is_some()
                                || state.ledger.iter().any(|it| it.waiver().is_some() && it.cycle == state.cycle())))
                };
                assert!(said.gravest.is_none_or(excused), "clean over a blocking finding");
            }
        }
        let seats: BTreeSet<_> = state.requests.iter().map(|request| request.seat).collect();
        assert_eq!(seats.len(), state.requests.len(), "a seat has two requests");
        assert!(state.cycle() <= state.policy.max_cycles);
    }

    /// With every agent fallen idle, the loop must end or name what it waits for.
    fn check_no_silent_wait(&mut self) {
        for _ in 0..60 {
            let state = &self.sim.state;
            if state.stop_reason().is_some() || state.paused || state.needs_you().is_some() {
                return;
            } else if state.wants_fingerprint() {
                self.sim.fingerprint();
                continue;
            }
            let request = state.requests.first().expect("a running loop has nothing to do").clone();
            let at = self.sim.now;
            let news = match request.stage {
                Stage::Confirmed if request.provisional.is_some() || request.stalled.is_some() => {
                    News::Activity(Activity::Idle)
                }
                Stage::Confirmed => News::Activity(Activity::Silent { since: at }),
                Stage::Pasted { .. } | Stage::Entered { .. } => News::Confirmed(self.sim.cursor(false)),
                _ => News::Intent(Stage::Pasted { at }),
            };
            self.tell(&request, news);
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
                let before = (world.sim.state.phase, world.sim.state.status(), world.sim.state.exchanges.len());
                world.step();
                world.check_promises();
                if before != (world.sim.state.phase, world.sim.state.status(), world.sim.state.exchanges.len()) {
                    world.sim.record();
                    endings.extend(world.sim.state.outcome.as_ref().map(|it| format!("{it:?}")));
                }
                if world.sim.is_clean() {
                    break;
                }
            }
            world.check_no_silent_wait();
            endings
        });
        for ending in run.unwrap_or_else(|_| panic!("seed {seed} broke a promise")) {
            let kind = ending.trim_start_matches("Escalated(").split(['(', ')']).next().unwrap().to_owned();
            *endings.entry(kind).or_default() += 1;
        }
    }
    // A simulation that never gets far would prove nothing.
    for kind in
        ["Clean", "CycleLimit", "DisputeRejected", "Stuck", "NoProgress", "Stale", "SeatFailed", "TokenCap", "Stopped"]
    {
        assert!(endings.contains_key(kind), "no run ended as {kind}: {endings:?}");
    }
    assert!(endings["Clean"] > RUNS as u32 / 4, "{endings:?}");
}
