//! What routers cost while nothing happens.

use std::fs;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::ready_pane;
use crate::real::clis::Cli;
use crate::real::model::{Model, Step};
use crate::real::stage::{Stage, eventually, pid};

/// A router looks ever more rarely after something has happened.
const SETTLING: Duration = Duration::from_secs(30);
const WINDOW: Duration = Duration::from_secs(40);
const TICKS_PER_SECOND: f64 = 100.0;

/// The processor time of a process and of the children that it has waited for.
pub fn seconds_used(process: &Value) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(4);
    ticks.map(|field| field.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

pub fn resident_megabytes(process: &Value) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Measures the routers with the tmux server that answers them, and ends them.
fn measure(stage: &Stage, what: &str, routers: &[Value]) {
    let server: Value = stage.tmux(&["display-message", "-p", "#{pid}"]).parse().unwrap();
    let used = || [routers.iter().map(seconds_used).sum(), seconds_used(&server)];
    std::thread::sleep(SETTLING);
    let before = used();
    std::thread::sleep(WINDOW);
    let after = used();
    let [own, served] = [0, 1].map(|part| (after[part] - before[part]) / WINDOW.as_secs_f64() * 100.0);
    let memory: f64 = routers.iter().map(resident_megabytes).sum();
    println!("{what}: {own:.2}% of a core and {memory:.1} MB; the tmux server {served:.2}%");
    routers.iter().for_each(|router| kill_process(pid(router).unwrap(), Signal::KILL).unwrap());
}

fn on_a_question(loops: usize) {
    let (stage, model) = (Stage::new(), Model::serve(Cli::Claude, |_| Step::Say("Which branch do you mean?".into())));
    let start = |_| {
        let worker = ready_pane(&stage, Cli::Claude, &model);
        let started = stage.ask(0, &["start", "--worker", &worker, "--reviewer", "headless:claude"]);
        eventually("the question", || {
            stage.ask(0, &["status", started["id"].as_str().unwrap()])["needsYou"].is_string()
        });
        started["pid"].clone()
    };
    measure(&stage, &format!("{loops} waiting for the user"), &(0..loops).map(start).collect::<Vec<_>>());
}

fn on_two_reviewers() {
    let (stage, worker) = (Stage::new(), crate::scale::ready_worker());
    let slow = [Cli::Claude, Cli::Codex].map(|cli| {
        let model = Model::serve(cli, |_| {
            std::thread::sleep((SETTLING + WINDOW) * 2);
            Step::Say("PASS".into())
        });
        (ready_pane(&stage, cli, &model), model)
    });
    let worker = ready_pane(&stage, Cli::Claude, &worker);
    let started = stage.ask(0, &["start", "--worker", &worker, "--reviewer", &slow[0].0, "--reviewer", &slow[1].0]);
    eventually("the reviews", || slow.iter().all(|(_, model)| !model.prompts().is_empty()));
    measure(&stage, "1 waiting for two reviewers", &[started["pid"].clone()]);
}

pub fn run() {
    on_two_reviewers();
    on_a_question(1);
    on_a_question(20);
}
