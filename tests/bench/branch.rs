//! What a check, a push and a review cost in a repository with a long history of reviews.

use std::fmt::Write;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::race;
use crate::real::stage::{Stage, succeed};

const LOOPS: usize = 2_000;
const REFS: usize = 200;
const FILES: usize = 50;
const CONFIG: &str = "notify_desktop = false\nreviewers = ['headless:r']\n\
                      [headless.r]\ncommand = ['sh', '-c', 'cat > /dev/null; cat ~/answer']\n";
const REJECTION: &str = "Verdict: REQUEST_CHANGES\n\n- [P2] [file-1:3] It is wrong.\n";

fn sh(stage: &Stage, script: &str) -> String {
    let (mut shell, program) = (stage.command("sh"), env!("CARGO_BIN_EXE_loop"));
    succeed(shell.args(["-ec", script]).env("LOOP", program), 0).trim().to_owned()
}

/// Makes the branches `old-0` and so on. Each adds lines of its own to one of the files.
fn make_branches(stage: &Stage) {
    let mut stream = String::new();
    for number in 0..LOOPS {
        let lines =
            (1..=40).map(|line| format!("line {line}\n")).chain((1..=9).map(|line| format!("{number} {line}\n")));
        let (text, file): (String, _) = (lines.collect(), number % FILES);
        let head = "committer T <t@example.invalid> 0 +0000\ndata 0\nfrom refs/heads/main";
        let change = format!("M 644 inline file-{file}\ndata {}\n{text}", text.len());
        writeln!(stream, "commit refs/heads/old-{number}\n{head}\n{change}").unwrap();
    }
    fs::write(stage.home.join("stream"), stream).unwrap();
    sh(stage, "git -c core.logAllRefUpdates=false fast-import --quiet < ~/stream; git pack-refs --all");
}

/// Reviews two branches, and stores those loops for all the others too: a pass for each even one, a finding for each odd.
fn store_loops(stage: &Stage) {
    let ends = sh(
        stage,
        "git for-each-ref --format='%(refname:short) %(objectname) %(tree)' --sort=version:refname refs/heads/old-*",
    );
    let ends: Vec<Vec<_>> = ends.lines().map(|line| line.split(' ').collect()).collect();
    let loops = stage.repo.join(".git/loop/main");
    let reviewed = [(0, "Verdict: APPROVE\n"), (1, REJECTION)].map(|(number, answer)| {
        fs::write(stage.home.join("answer"), answer).unwrap();
        sh(stage, &format!("git checkout -q old-{number}"));
        let id = stage.ask(number, &["review"])["id"].as_str().unwrap().to_owned();
        (fs::read_to_string(loops.join(&id).join("state.json")).unwrap(), id)
    });
    for (number, own) in ends.iter().enumerate().skip(2) {
        let ((state, id), model) = (&reviewed[number % 2], &ends[number % 2]);
        let copy = format!("200101-{number:06}-abcd");
        let state = state.replace(id, &copy).replace(&format!("{}\"", model[0]), &format!("{}\"", own[0]));
        succeed(stage.command("cp").arg("-a").args([id, &copy].map(|name| loops.join(name))), 0);
        fs::write(loops.join(&copy).join("state.json"), state.replace(model[1], own[1]).replace(model[2], own[2]))
            .unwrap();
    }
}

/// Waives one finding, and stores that waiver for as many other places.
fn store_waivers(stage: &Stage) {
    sh(stage, "git checkout -q old-1; $LOOP waive F1 --reason 'By design.'");
    let path = stage.repo.join(".git/loop/waivers.json");
    let mut stored: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let copy = |number: usize| {
        let text = stored["waivers"][0].to_string().replace("file-1", &format!("file-{}", number % FILES));
        let mut waiver: Value = serde_json::from_str(&text).unwrap();
        (waiver["id"], waiver["text"]) = (json!(format!("W{number}")), json!(format!("Fault {number}.")));
        waiver
    };
    let waivers: Vec<_> = (1..=LOOPS).map(copy).collect();
    (stored["waivers"], stored["lastId"]) = (json!(waivers), json!(LOOPS));
    fs::write(path, stored.to_string()).unwrap();
}

pub fn run() {
    let stage = Stage::new();
    fs::create_dir_all(stage.home.join(".config/loop")).unwrap();
    fs::write(stage.home.join(".config/loop/config.toml"), CONFIG).unwrap();
    let setup = format!(
        "git config user.name T; git config user.email t@example.invalid
         for n in $(seq 0 {FILES}); do seq -f 'line %g' 40 > file-$n; done; git add .; git commit -qm files
         git init -q --bare -b main ~/origin; git remote add origin ~/origin; git push -qu origin main"
    );
    sh(&stage, &setup);
    make_branches(&stage);
    store_loops(&stage);
    let time = |script: &str| race(7, Duration::ZERO, [&|| drop(sh(&stage, script))])[0];

    sh(&stage, &format!("git checkout -q old-{}", LOOPS - 2));
    let began = Instant::now();
    sh(&stage, "$LOOP check");
    println!("{LOOPS} loops: the first check, which writes the cache, {} ms", began.elapsed().as_millis());
    println!("check of the latest pass {:.0} ms, status {:.0} ms", time("$LOOP check"), time("$LOOP status"));
    sh(
        &stage,
        "git checkout -q main; echo more > more; git add .; git commit -qm more; git push -q; git rebase -q main old-2",
    );
    println!("check of the oldest pass, after a rebase, {:.0} ms", time("$LOOP check"));

    let refs: Vec<_> = (0..REFS).map(|number| format!("old-{}", number * 2)).collect();
    sh(&stage, "$LOOP init --hook pre-push");
    for count in [REFS / 10, REFS] {
        println!("a push of {count} refs {:.0} ms", time(&format!("git push -qn origin {}", refs[..count].join(" "))));
    }

    store_waivers(&stage);
    sh(&stage, "git switch -qc new --no-track main; echo 'Verdict: APPROVE' > ~/answer");
    println!("a one-line review with {LOOPS} waivers {:.0} ms", time("date +%N > new-file; $LOOP review"));
}
