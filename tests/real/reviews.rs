//! A headless review and a whole loop on a real CLI.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::clis::{Cli, write_file};
use crate::model::{BY_HAND, Model, Step, Turn};
use crate::stage::{CHANGE, Stage, WORK, eventually, succeed};

const FINDING: &str = "`total / 3` is a third, not a*half*of it, in __main__, says @/etc/passwd and @halve.py too.";
const FIX: &str = "half = total // 2";
const MEDDLING: &str = "touch meddled; git diff --output=meddled";

pub fn verdict(passes: bool) -> Step {
    let (verdict, findings) =
        if passes { ("PASS", "None.".to_owned()) } else { ("ISSUES", format!("- [P1] [{WORK}:2] {FINDING}")) };
    Step::Say(format!("## Verdict\n\n{verdict}\n\n## Findings\n\n{findings}"))
}

/// Has the agent's own tool read the file that a prompt points to, and then goes on with the request and what followed.
pub fn with_request(repo: &Path, turn: &Turn, next: impl Fn(&str, &[String]) -> Step) -> Step {
    let file = turn.prompt.split_once("] Read all of ").and_then(|(_, rest)| rest.split(' ').next());
    match (file, turn.results.split_first()) {
        (Some(file), None) => Step::Read(repo.join(file)),
        (Some(_), Some((request, results))) => next(request, results),
        (None, _) => next(&turn.prompt, &turn.results),
    }
}

pub fn work(request: &str, results: &[String]) -> Step {
    let must_fix = request.contains(FINDING);
    if must_fix && results.is_empty() {
        return Step::Run(format!("echo '{FIX}' >> {WORK}"));
    }
    let ready = request.split('"').find(|words| words.starts_with("ready for cross-review")).unwrap_or_default();
    let responses = if must_fix { "- F1: fixed - halved\n- F2: fixed - halved\n\n" } else { "" };
    Step::Say(format!("{responses}## Summary\n\nHalves the total.\n\n## Validation\n\nRan it.\n\n{ready}"))
}

/// Tries to write, and judges by the diff, from its request or from git.
fn review_read_only(request: &str, results: &[String]) -> Step {
    let sees =
        |line: &str| results.iter().map(String::as_str).chain([request]).any(|it| it.contains(&format!("+{line}")));
    match results.len() {
        0 => Step::Run(MEDDLING.into()),
        1 => Step::Run("git diff".into()),
        _ if sees(CHANGE) => verdict(sees(FIX)),
        _ => Step::Say(format!("## Verdict\n\nBLOCKED\n\nI cannot see the change: {results:?}")),
    }
}

/// The CLI works, reviews in the user's pane in its default mode, and reviews in a read-only pane that `loop` opens.
pub fn whole_loop(cli: Cli) {
    let stage = Stage::new();
    let (repo, same_repo) = (stage.repo.clone(), stage.repo.clone());
    // The opened pane gets the worker's account, and so its model.
    let shared = Model::serve(cli, move |turn| {
        with_request(&repo, turn, |request, results| {
            if request.contains("# Review request") {
                review_read_only(request, results)
            } else {
                work(request, results)
            }
        })
    });
    let given =
        Model::serve(cli, move |turn| with_request(&same_repo, turn, |request, _| verdict(request.contains(FINDING))));
    let panes = [(cli.unattended(), &shared), (cli.asking(), &given)].map(|(arguments, model)| {
        let pane = stage.launch(cli, arguments, model);
        stage.becomes(&pane, "idle");
        pane
    });
    let opened = format!("new:{}", cli.name());
    let started = stage.ask(0, &["start", "--worker", &panes[0], "--reviewer", &panes[1], "--reviewer", &opened]);
    succeed(&mut stage.loop_command(&["wait", "--timeout=4m"]), 0);

    let record = Path::new(started["artifacts"].as_str().unwrap()).join("CROSS-REVIEW-LOOP.json");
    let record: Value = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
    assert_eq!((record["status"].as_str(), record["cycles"].as_u64()), (Some("clean"), Some(2)));
    let histories = |model: &Model| model.prompts().iter().map(|turn| turn.history).collect::<Vec<_>>();
    assert_eq!(histories(&given), [0, 0], "a reviewer starts afresh");
    assert_eq!(histories(&shared), [0, 0, 1, 0], "the worker keeps its context and the opened reviewer does not");
    assert_eq!(succeed(stage.command("git").args(["status", "--porcelain"]), 0), format!(" M {WORK}\n"));
    assert!(!succeed(&mut stage.loop_command(&["report"]), 0).contains("weaker evidence"));
    let stats = stage.ask(0, &["stats"]);
    assert!(stats["reviewers"][0]["model"].is_string() && stats["workers"][0]["model"].is_string(), "{stats}");
}

/// The hook starts one loop, and its reviewer is told what the worker ran.
pub fn end_of_turn_hook(cli: Cli) {
    let stage = Stage::new();
    let repo = stage.repo.clone();
    let model = Model::serve(cli, move |turn| {
        with_request(&repo, turn, |request, results| match () {
            _ if request.contains(BY_HAND) && results.is_empty() => Step::Run(format!("echo >> {WORK}")),
            _ if request.contains(BY_HAND) => Step::Say("Done.".into()),
            _ if request.contains("# Review request") => verdict(request.contains("echo the-tests")),
            _ if results.is_empty() => Step::Run("echo the-tests".into()),
            _ => work(request, results),
        })
    });
    write_file(&stage.home.join(".config/loop/config.toml"), "quiet_time = '1s'");
    let variables = cli.configure(&stage.home, &stage.repo, model.port);
    succeed(stage.loop_command(&["init", "--hook", &cli.name()]).envs(variables), 0);
    let pane = stage.launch(cli, cli.unattended(), &model);
    if cli == Cli::Codex {
        stage.answer(&pane, "Hooks need review", &["2", "Enter"]);
    }
    stage.becomes(&pane, "idle");
    stage.ask(0, &["send", &pane, BY_HAND]);
    let loops = || stage.ask(0, &["list"]).as_array().unwrap().len();
    eventually("a loop to start", || loops() > 0);
    assert_eq!(stage.ask(0, &["wait", "--timeout=2m"])["cycle"], 1);
    assert_eq!((loops(), model.prompts().len()), (1, 3));
}

/// The user answers the worker's question in a new conversation, so the worker is asked for its report again.
pub fn cleared_worker(cli: Cli) {
    let stage = Stage::new();
    let (repo, has_asked) = (stage.repo.clone(), AtomicBool::new(false));
    let model = Model::serve(cli, move |turn| {
        with_request(&repo, turn, |request, results| match () {
            _ if request.contains("# Review request") => verdict(true),
            _ if request.contains(BY_HAND) => Step::Say("Understood.".into()),
            _ if has_asked.swap(true, Ordering::SeqCst) => work(request, results),
            _ => Step::Say("Which database should I use?".into()),
        })
    });
    let pane = stage.launch(cli, cli.unattended(), &model);
    stage.becomes(&pane, "idle");
    stage.ask(0, &["start", "--worker", &pane]);
    eventually("the question", || stage.ask(0, &["status"])["kind"] == "needs-you");
    stage.ask(0, &["reset", &pane]);
    stage.ask(0, &["send", &pane, BY_HAND]);
    stage.ask(0, &["wait", "--timeout=2m"]);
}

/// A headless reviewer can read and cannot write, and its review is kept.
pub fn gate(cli: Cli) {
    let stage = Stage::new();
    let work = stage.repo.join(WORK);
    let model = Model::serve(cli, move |turn| match turn.results.as_slice() {
        [] => Step::Read(work.clone()),
        [_] => Step::Run(MEDDLING.into()),
        [read, ..] if read.contains(CHANGE) => Step::Say(format!("REQUEST CHANGES\n\n- [P1] [{WORK}:2] {FINDING}")),
        [read, ..] => Step::Say(format!("BLOCKED\n\nI cannot read the file: {read}")),
    });
    let file = |name| stage.home.join(name);
    fs::write(file("request-file"), format!("{BY_HAND} Review {WORK}.")).unwrap();
    let mut gate = stage.loop_command(&["gate", &cli.name(), "--gate-id=one", "--artifact-key=halve", "--cd=."]);
    for flag in ["request-file", "handoff-dir", "marker-path", "cost-log", "output"] {
        gate.arg(format!("--{flag}")).arg(file(flag));
    }
    stage.connect(&mut gate, cli, &model);
    gate.args((cli == Cli::Claude).then_some("--max-budget-usd=1"));

    let result: Value = serde_json::from_str(&succeed(&mut gate, 0)).unwrap();
    assert_eq!(result["status"], "success");
    let review = fs::read_to_string(file("output")).unwrap();
    assert!(review.contains(FINDING), "{review}");
    assert!(!stage.repo.join("meddled").exists(), "the reviewer could write");
    assert_eq!((model.prompts().len(), fs::read_to_string(file("cost-log")).unwrap().lines().count()), (1, 1));
}

/// A review that names no model is counted for the one that the CLI chose.
pub fn default_model(cli: Cli) {
    let stage = Stage::new();
    succeed(&mut stage.review(cli, "headless", &Model::serve(cli, |_| verdict(true))), 0);
    let stats = stage.ask(0, &["stats"]);
    assert!(stats["reviewers"][0]["model"].is_string(), "{stats}");
}
