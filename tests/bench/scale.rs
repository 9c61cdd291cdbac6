//! Large inputs: a tree of many files, and answers of many megabytes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use crate::real::clis::Cli;
use crate::real::model::{Model, Step};
use crate::real::stage::{Stage, succeed};
use crate::{race, ready_pane};

const FILES: usize = 50_000;

pub fn ready_worker() -> Model {
    let report = "## Summary\n\nHalves the total.\n\n## Validation\n\nRan it.\n\nready for cross-review cycle 1";
    Model::serve(Cli::Claude, |_| Step::Say(report.into()))
}

/// `loop check` takes a snapshot of an uncommitted change, and compares it with that of a clean loop.
pub fn snapshot() {
    let stage = Stage::new();
    let sh = |script: &str| drop(succeed(stage.command("sh").args(["-c", script]), 0));
    for index in 0..FILES {
        let folder = stage.repo.join(format!("package{}/module{}", index / 2000, index / 20 % 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("file{index}.py")), format!("value = {index}\n").repeat(20)).unwrap();
    }
    sh("git add . && git -c gc.auto=0 -c user.name=T -c user.email=t@example.invalid commit -qm Many");
    sh("echo edit >> package0/module0/file0.py && echo new > new.py && sleep 2 && git status && sync");
    let models = [ready_worker(), Model::serve(Cli::Claude, |_| Step::Say("## Verdict\n\nPASS".into()))];
    let [worker, reviewer] = models.each_ref().map(|model| ready_pane(&stage, Cli::Claude, model));
    stage.ask(0, &["start", "--worker", &worker, "--reviewer", &reviewer, "--no-evidence", "--wait"]);
    let status = || drop(succeed(stage.command("git").arg("status"), 0));
    let [git, ours] = race(11, Duration::ZERO, [&status, &|| drop(stage.ask(0, &["check"]))]);
    println!("{FILES} files: loop check {ours:.0} ms; git status {git:.0} ms ({:.2}x)", ours / git);
}

/// The peak memory of a whole loop's router, with the git commands that it runs, and what the loop leaves on disk.
pub fn large_files() {
    let cases = [
        ("200 MB staged", "seq 24000000 | head -c 200000000 > large.txt && git add large.txt"),
        ("1 GB untracked", "seq 120000000 | head -c 1000000000 > large.txt"),
    ];
    for (name, script) in cases {
        let stage = Stage::new();
        let sh = |script: &str| succeed(stage.command("sh").args(["-c", script]), 0);
        sh(script);
        // The router is nobody's child, so a wrapper around git records the peak of each call.
        let (bin, peaks) = (stage.home.join("measured"), stage.home.join("peaks"));
        let wrapper =
            format!("#!/bin/sh\nexec time -a -o {} -f %M {} \"$@\"\n", peaks.display(), sh("which git").trim());
        fs::create_dir(&bin).unwrap();
        fs::write(bin.join("git"), wrapper).unwrap();
        fs::set_permissions(bin.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
        let models = [ready_worker(), Model::serve(Cli::Claude, |_| Step::Say("## Verdict\n\nPASS".into()))];
        let [worker, reviewer] = models.each_ref().map(|model| ready_pane(&stage, Cli::Claude, model));
        // The router's child reads its peak at the end of the loop.
        let router = stage.home.join("router");
        let notify = format!("grep VmHWM /proc/$PPID/status > {}", router.display());
        let mut start = stage.loop_command(&["start", "--worker", &worker, "--reviewer", &reviewer, "--no-evidence"]);
        start.env("PATH", format!("{}:{}", bin.display(), sh("echo $PATH").trim()));
        succeed(start.args(["--wait", "--notify-command", &notify]), 0);
        let peak = |text: String| text.split_whitespace().filter_map(|it| it.parse::<u64>().ok()).max().unwrap() / 1024;
        let [own, git] = [router, peaks].map(|file| peak(fs::read_to_string(file).unwrap()));
        let kept = sh("du -sk .git/loop | cut -f1");
        println!("{name}: the router {own} MB; its largest git {git} MB; {} KB kept", kept.trim());
    }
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
