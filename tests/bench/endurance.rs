//! Many sends, counted at the model.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::Value;

use crate::real::clis::Cli;
use crate::real::model::Model;
use crate::real::stage::Stage;
use crate::{answering, ready_pane, riddle};

const SENDS_EACH: usize = 168;
/// Every core is kept busy during the last of them.
const UNDER_LOAD: usize = 48;
const RESET_EVERY: usize = 12;
const SURROUNDINGS: [(&str, &str); 6] =
    [("", ""), ("!", ""), ("/", " \\"), ("two lines 两行\n", " 🙂"), ("-n ", " @halve.py"), ("C-c ", " $HOME;")];

#[derive(Default)]
struct Tally {
    lost: usize,
    doubled: usize,
    wrongly_confirmed: usize,
}

impl Tally {
    fn send(&mut self, stage: &Stage, model: &Model, pane: &str, index: usize) {
        if index % RESET_EVERY == RESET_EVERY - 1 {
            stage.ask(0, &["reset", pane]);
        }
        let ((question, answer), (before, after)) = (riddle(), SURROUNDINGS[index % SURROUNDINGS.len()]);
        let text = format!("{before}{question}{after}");
        let output = stage.loop_command(&["--json", "send", "--wait", "--timeout=2m", pane, &text]).output().unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        let arrivals = model.prompts().iter().filter(|turn| turn.prompt.contains(&text)).count();
        let (confirmed, answered) = (result["delivery"] == "confirmed", result["answer"] == answer);
        self.lost += usize::from(arrivals == 0 || !confirmed);
        self.doubled += usize::from(arrivals > 1);
        self.wrongly_confirmed += usize::from(confirmed && (arrivals == 0 || !answered));
        if arrivals != 1 || !confirmed || !answered {
            println!("send {index} arrived {arrivals} times: {result}\n{}", stage.screen(pane));
        }
    }
}

/// Ends the load even if a send panics.
struct Load<'a>(&'a AtomicBool);

impl Drop for Load<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

pub fn run() {
    for cli in [Cli::Claude, Cli::Codex, Cli::Gemini, Cli::OpenCode, Cli::Grok, Cli::Copilot] {
        let (stage, model, mut tally) = (Stage::new(), answering(cli), Tally::default());
        let (pane, loaded) = (ready_pane(&stage, cli, &model), AtomicBool::new(true));
        (UNDER_LOAD..SENDS_EACH).for_each(|index| tally.send(&stage, &model, &pane, index));
        thread::scope(|scope| {
            let _load = Load(&loaded);
            for _ in 0..thread::available_parallelism().unwrap().get() {
                scope.spawn(|| {
                    while loaded.load(Ordering::Relaxed) {
                        std::hint::spin_loop()
                    }
                });
            }
            (0..UNDER_LOAD).for_each(|index| tally.send(&stage, &model, &pane, index));
        });
        let Tally { lost, doubled, wrongly_confirmed } = tally;
        println!(
            "{}: {SENDS_EACH} sends, {UNDER_LOAD} under load: {lost} lost, {doubled} doubled, {wrongly_confirmed} wrongly confirmed",
            cli.name()
        );
    }
}
