//! The time from a prompt to its answer, from a model that answers at once.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::real::clis::Cli;
use crate::real::model::{BY_HAND, Model};
use crate::real::stage::{Stage, succeed};
use crate::{answering, race, ready_pane, riddle};

const ROUNDS: usize = 21;
/// Lets the CLI finish what it does after a turn.
const REST: Duration = Duration::from_millis(700);
const LONG_TRANSCRIPT: u64 = 200 << 20;
const OLD_TRANSCRIPTS: u32 = 5000;

/// A CLI that has answered once.
struct Conversation {
    cli: Cli,
    stage: Stage,
    pane: String,
    transcript: PathBuf,
    _model: Model,
}

impl Conversation {
    fn begin(cli: Cli) -> Self {
        let (stage, model) = (Stage::new(), answering(cli));
        let pane = ready_pane(&stage, cli, &model);
        let mut begun = Self { cli, stage, pane, transcript: PathBuf::new(), _model: model };
        let answer = begun.through_loop();
        let pattern = if cli == Cli::Claude { ".claude/projects/*/*.jsonl" } else { "codex-*/sessions/**/*.jsonl" };
        let mut files = begun.stage.files(pattern).into_iter();
        begun.transcript = files.find(|file| fs::read_to_string(file).unwrap().contains(&answer)).unwrap();
        begun
    }

    fn through_loop(&self) -> String {
        let (question, answer) = riddle();
        assert_eq!(succeed(&mut self.stage.loop_command(&["send", &self.pane, &question, "--wait"]), 0).trim(), answer);
        answer
    }

    /// The floor: a paste and Enter with no look, and then a spin on what the transcript gains.
    fn blindly(&self) {
        let ((question, answer), pane) = (riddle(), self.pane.as_str());
        let (mut file, mut gained) = (File::open(&self.transcript).unwrap(), Vec::new());
        file.seek(SeekFrom::End(0)).unwrap();
        let text = format!("{BY_HAND} {question}");
        self.stage.tmux(&[
            "set-buffer",
            &text,
            ";",
            "paste-buffer",
            "-pd",
            "-t",
            pane,
            ";",
            "send-keys",
            "-t",
            pane,
            "Enter",
        ]);
        let end = if self.cli == Cli::Claude { "turn_duration" } else { "task_complete" };
        while !String::from_utf8_lossy(&gained).split_once(&answer).is_some_and(|(before, after)| {
            after.contains(end) || before.lines().last().is_some_and(|line| line.contains(end))
        }) {
            std::thread::sleep(Duration::from_millis(1));
            file.read_to_end(&mut gained).unwrap();
        }
    }

    /// With its default settings, as its manual shows it.
    fn through_tmux_cli(&self) {
        let (program, pane) = (std::env::var("LOOP_TMUX_CLI").unwrap(), format!("--pane={}", self.pane));
        let run = |arguments: &[&str]| succeed(self.stage.command(&program).args(arguments).arg(&pane), 0);
        let (question, answer) = riddle();
        run(&["send", &format!("{BY_HAND} {question}")]);
        run(&["wait_idle"]);
        assert!(run(&["capture"]).contains(&answer));
    }

    /// The CLI keeps its conversation in memory, so only a reader of the file has more to do.
    fn lengthen(&self) {
        let record =
            json!({"type": "progress", "timestamp": chrono::Utc::now(), "output": "x".repeat(2000)}).to_string();
        let mut file = BufWriter::new(File::options().append(true).open(&self.transcript).unwrap());
        (0..LONG_TRANSCRIPT / record.len() as u64).for_each(|_| writeln!(file, "{record}").unwrap());
        file.into_inner().unwrap().sync_all().unwrap();
    }

    fn surround(&self) {
        let content = fs::read(&self.transcript).unwrap();
        for index in 0..OLD_TRANSCRIPTS {
            let (id, month, day) = (uuid::Uuid::new_v4(), index % 12 + 1, index / 12 % 28 + 1);
            let path = match self.cli {
                Cli::Claude => self.transcript.with_file_name(format!("{id}.jsonl")),
                _ => (self.transcript.ancestors().nth(4).unwrap())
                    .join(format!("2025/{month:02}/{day:02}/rollout-2025-{month:02}-{day:02}T09-00-00-{id}.jsonl")),
            };
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &content).unwrap();
        }
    }
}

pub fn against_rivals() {
    for cli in [Cli::Claude, Cli::Codex] {
        let it = Conversation::begin(cli);
        let [floor, ours, rival] =
            race(ROUNDS, REST, [&|| it.blindly(), &|| drop(it.through_loop()), &|| it.through_tmux_cli()]);
        println!(
            "{}: loop {ours:.0} ms; floor {floor:.0} ms ({:.2}x); tmux-cli {rival:.0} ms ({:.0}x slower)",
            cli.name(),
            ours / floor,
            rival / ours
        );
    }
}

pub fn against_history() {
    for cli in [Cli::Claude, Cli::Codex] {
        let (new, old) = (Conversation::begin(cli), Conversation::begin(cli));
        old.surround();
        old.lengthen();
        let [fresh, laden] = race(ROUNDS, REST, [&|| drop(new.through_loop()), &|| drop(old.through_loop())]);
        println!("{}: {laden:.0} ms with a long history; {fresh:.0} ms fresh ({:.2}x)", cli.name(), laden / fresh);
    }
}
