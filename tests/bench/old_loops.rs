//! What `list` and an idle dashboard cost once a repository has very many loops.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::real::clis::Cli;
use crate::real::model::{Model, Step};
use crate::real::stage::{Stage, eventually, succeed};
use crate::waiting::{resident_megabytes, seconds_used};
use crate::{race, ready_pane};

const LOOPS: usize = 2_000;
/// The first polls and pane captures come in quick succession, which is not yet idling.
const SETTLING: Duration = Duration::from_secs(10);
const WINDOW: Duration = Duration::from_secs(40);

/// Runs one loop that ends with ten open findings, and stores it under many ids.
fn fill(stage: &Stage) {
    let finding = |line| format!("- [P2] [halve.py:{line}] {}\n", "The total is divided by three. ".repeat(line));
    let review = format!("## Verdict\n\nISSUES\n\n## Findings\n\n{}", (1..=10).map(finding).collect::<String>());
    let models = [crate::scale::ready_worker(), Model::serve(Cli::Claude, move |_| Step::Say(review.clone()))];
    let [worker, reviewer] = models.each_ref().map(|model| ready_pane(stage, Cli::Claude, model));
    let ended = stage.ask(1, &["start", "--worker", &worker, "--reviewer", &reviewer, "--max-cycles", "1", "--wait"]);
    eventually("the router's end", || stage.ask(0, &["status"])["pid"].is_null());
    let (id, loops) = (ended["id"].as_str().unwrap(), stage.repo.join(".git/loop/main"));
    let state = fs::read_to_string(loops.join(id).join("state.json")).unwrap();
    for number in 1..LOOPS {
        let copy = format!("200101-{number:06}-abcd");
        succeed(stage.command("cp").arg("-a").args([id, &copy].map(|name| loops.join(name))), 0);
        fs::write(loops.join(&copy).join("state.json"), state.replace(id, &copy)).unwrap();
        for links in [stage.repo.join(".loop"), stage.home.join(".local/state/loop/loops")] {
            symlink(loops.join(&copy), links.join(&copy)).unwrap();
        }
    }
}

pub fn run() {
    let stage = Stage::new();
    fill(&stage);
    let list = || assert!(succeed(&mut stage.loop_command(&["list"]), 0).lines().count() >= LOOPS);
    let began = Instant::now();
    list();
    let first = began.elapsed().as_millis();
    let [later] = race(11, Duration::ZERO, [&list]);
    println!("{LOOPS} loops: list {later:.0} ms; {first} ms the first time, which writes the index");

    let window = ["new-window", "-P", "-F", "#{pane_id} #{pane_pid}", env!("CARGO_BIN_EXE_loop"), "watch"];
    let opened = stage.tmux(&window);
    let (pane, process) = opened.split_once(' ').unwrap();
    let process: Value = process.parse().unwrap();
    eventually("the branch's standing", || stage.screen(pane).contains("✗ no"));
    std::thread::sleep(SETTLING);
    let before = seconds_used(&process);
    std::thread::sleep(WINDOW);
    let share = (seconds_used(&process) - before) / WINDOW.as_secs_f64() * 100.0;
    println!("the idle dashboard: {share:.2}% of a core and {:.1} MB", resident_megabytes(&process));
}
