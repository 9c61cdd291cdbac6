//! The measurements of `docs/speed.md`. `scripts/bench` runs those that it is given by name, or else all.
#![allow(clippy::unwrap_used, clippy::panic)]

mod branch;
mod endurance;
mod latency;
mod old_loops;
mod scale;
mod waiting;

#[allow(dead_code, reason = "the tests of the real CLIs use the rest")]
#[path = "../real"]
mod real {
    pub mod clis;
    pub mod model;
    pub mod stage;
    pub mod wire;
}

use std::time::{Duration, Instant};

use real::clis::Cli;
use real::model::{Model, Step, Turn};
use real::stage::Stage;
use real::{clis, model, wire};

const MEASURES: &[(&str, fn())] = &[
    ("send", latency::against_rivals),
    ("history", latency::against_history),
    ("endurance", endurance::run),
    ("waiting", waiting::run),
    ("old-loops", old_loops::run),
    ("branch", branch::run),
    ("snapshot", scale::snapshot),
    ("large-files", scale::large_files),
    ("verdict", scale::verdict),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = Vec::from_iter(MEASURES.iter().map(|(name, _)| *name));
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "choose from {names:?}");
    for (name, measure) in MEASURES.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name)) {
        println!("## {name}");
        measure();
    }
}

/// The median milliseconds of each contender. They take turns, so that whatever else the machine does hits all alike.
fn race<const N: usize>(rounds: usize, rest: Duration, contenders: [&dyn Fn(); N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (contender, times) in contenders.iter().zip(&mut times) {
            std::thread::sleep(rest);
            let began = Instant::now();
            contender();
            times.push(began.elapsed());
        }
    }
    times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    })
}

/// A question that no other is like, and the answer that `answering` gives to it.
fn riddle() -> (String, String) {
    let code = format!("{:016x}", fastrand::u64(..));
    (format!("question-{code}"), format!("answer-{code}"))
}

fn answering(cli: Cli) -> Model {
    Model::serve(cli, |turn: &Turn| {
        let code = turn.prompt.split_once("question-").and_then(|(_, rest)| rest.get(..16));
        Step::Say(format!("answer-{}", code.unwrap_or_default()))
    })
}

/// Starts the CLI and waits until it takes input.
fn ready_pane(stage: &Stage, cli: Cli, model: &Model) -> String {
    let pane = stage.launch(cli, cli.unattended(), model);
    stage.becomes(&pane, "idle");
    pane
}
