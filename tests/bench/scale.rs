//! Large inputs: a tree of many files, and answers of many megabytes.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::real::clis::Cli;
use crate::real::model::{Model, Step};
use crate::real::stage::{Stage, succeed};
use crate::{race, ready_pane};

const FILES: usize = 100_000;

pub fn ready_worker() -> Model {
    let report = "## Summary\n\nHalves the total.\n\n## Validation\n\nRan it.\n\nready for cross-review cycle 1";
    Model::serve(Cli::Claude, |_| Step::Say(report.into()))
}

/// `loop check` takes the fingerprint anew, and compares it with that of a clean loop.
pub fn fingerprint() {
    let stage = Stage::new();
    for index in 0..FILES {
        let folder = stage.repo.join(format!("package{}/module{}", index / 2000, index / 20 % 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("file{index}.py")), format!("value = {index}\n").repeat(20)).unwrap();
    }
    let commit = "git add . && git -c gc.auto=0 -c user.name=T -c user.email=t@example.invalid commit -qm Many && sync";
    succeed(stage.command("sh").args(["-c", commit]), 0);
    let models = [ready_worker(), Model::serve(Cli::Claude, |_| Step::Say("## Verdict\n\nPASS".into()))];
    let [worker, reviewer] = models.each_ref().map(|model| ready_pane(&stage, Cli::Claude, model));
    stage.ask(0, &["start", "--worker", &worker, "--reviewer", &reviewer, "--no-evidence", "--wait"]);
    let status = || drop(succeed(stage.command("git").arg("status"), 0));
    let [git, ours] = race(11, Duration::ZERO, [&status, &|| drop(stage.ask(0, &["check"]))]);
    println!("{FILES} files: loop check {ours:.0} ms; git status {git:.0} ms ({:.2}x)", ours / git);
}

/// A name, and what the answer repeats until it is large enough.
fn shapes() -> [(&'static str, String); 9] {
    let ladder = (0..200).map(|depth| format!("{}- [P2] [a.rs:{depth}] deeper\n", "  ".repeat(depth))).collect();
    [
        ("findings", "- [P1] [src/a.rs:3] An empty list divides by zero, so `mean` panics.\n".into()),
        ("prose", "The change reads well, and nothing in this paragraph is a finding.\n\n".into()),
        ("headings", "### P2: A title\n\nIts body, at `src/a.rs:3`.\n\n".into()),
        ("table", "| P1 | src/a.rs:3 | An empty list divides by zero |\n".into()),
        ("nested lists", ladder),
        ("one line of lists", "- ".into()),
        ("one line of quotes", "> ".into()),
        ("open brackets", "[a](<{\"b\":[".into()),
        ("open emphasis", "*a **b _c `".into()),
    ]
}

pub fn verdict() {
    let stage = Stage::new();
    for (name, unit) in shapes() {
        let [small, large] = [1, 10].map(|megabytes| {
            let file = stage.home.join(format!("{megabytes}.md"));
            let findings = unit.repeat(megabytes * 1_000_000 / unit.len());
            fs::write(&file, format!("## Verdict\n\nISSUES\n\n## Findings\n\n{findings}")).unwrap();
            file
        });
        let read = |file| {
            let mut command = stage.loop_command(&["verdict", "--json"]);
            let status = command.arg(file).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
            assert!(matches!(status.code(), Some(1 | 3)), "{name}: {status}");
        };
        let [one, ten] = race(5, Duration::ZERO, [&|| read(&small), &|| read(&large)]);
        println!("{name}: 1 MB {one:.0} ms; 10 MB {ten:.0} ms ({:.1}x)", ten / one);
    }
}
