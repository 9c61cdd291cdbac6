//! An hour of ordinary prompts to a real CLI that has the end-of-turn hook, with the waits cut short.

use std::fs;

use serde_json::Value;

use crate::clis::{Cli, write_file};
use crate::model::{BY_HAND, Model, Step};
use crate::reviews::{verdict, with_request, work};
use crate::stage::{Stage, eventually, succeed};

/// Whether the user leaves the agent alone after a turn until any loop has ended.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Pauses,
    GoesOn,
}

/// What the agent runs and says for each prompt, what the user does next, and how many loops there are by then.
const HOUR: [(&str, &str, Then, usize); 15] = [
    // The worktree has an unreviewed change from the start.
    ("cat halve.py", "It divides by three.", Then::Pauses, 0),
    ("git stash -q; git switch -q theirs; git diff main", "That branch adds a file.", Then::Pauses, 0),
    ("git switch -qc mine main", "We are on a new branch.", Then::Pauses, 0),
    ("echo 'a = 1' > a.py", "Should an empty list be an error?", Then::Pauses, 0),
    // The first piece of work takes three prompts.
    ("echo 'b = 2' >> a.py", "It is an error now.", Then::GoesOn, 1),
    ("echo 'c = 3' >> a.py", "Renamed.", Then::GoesOn, 1),
    ("cat a.py", "It sets three names.", Then::Pauses, 1),
    ("git add -A; git commit -qm Names", "Committed.", Then::Pauses, 1),
    ("", "You are welcome.", Then::Pauses, 1),
    // The second is a rebase.
    ("git rebase theirs", "The rebase has stopped at a conflict.", Then::Pauses, 1),
    ("echo 'a = 4' > a.py", "The conflict is resolved.", Then::Pauses, 1),
    ("git add -A; GIT_EDITOR=true git rebase --continue", "Rebased.", Then::Pauses, 2),
    ("git log --oneline", "There are two commits.", Then::Pauses, 2),
    // The third is committed at once.
    ("echo 'd = 5' > d.py; git add -A; git commit -qm More", "Added and committed.", Then::Pauses, 3),
    ("git status", "Nothing is left to do.", Then::Pauses, 3),
];

const HISTORY: &str = "git config user.name T; git config user.email t@example.invalid; git switch -qc theirs; \
    echo 'a = 0' > a.py; git add a.py; GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm Theirs; git switch -q main";

/// Each of three finished pieces of work gets one loop, and nothing raises an alert.
pub fn an_hour(cli: Cli) {
    let stage = Stage::new();
    succeed(stage.command("sh").args(["-ec", HISTORY]), 0);
    let repo = stage.repo.clone();
    let model = Model::serve(cli, move |turn| {
        with_request(&repo, turn, |request, results| {
            let step = (0..HOUR.len()).rfind(|index| request.contains(&format!("{BY_HAND} Prompt {index}.")));
            match step.map(|index| HOUR[index]) {
                Some((command, ..)) if results.is_empty() && !command.is_empty() => Step::Run(command.into()),
                Some((_, answer, ..)) => Step::Say(answer.into()),
                None if request.contains("# Review request") => verdict(true),
                None => work(request, results),
            }
        })
    });
    let (alerts, hooks) = (stage.home.join("alerts"), stage.home.join("hooks"));
    let settings = format!("quiet_time = '8s'\nnotify_command = 'cat >> {}'", alerts.display());
    write_file(&stage.home.join(".config/loop/config.toml"), &settings);
    let variables = cli.configure(&stage.home, &stage.repo, model.port);
    let init = succeed(stage.loop_command(&["init", "--json", "--hook", &cli.name()]).envs(variables), 0);
    // Each run of the hook leaves a line, so that the test knows when it has decided.
    let init: Value = serde_json::from_str(&init).unwrap();
    let file = init[0]["path"].as_str().unwrap();
    let counted = format!("|| true; echo >> {}", hooks.display());
    fs::write(file, fs::read_to_string(file).unwrap().replace("|| true", &counted)).unwrap();
    let pane = stage.launch(cli, cli.unattended(), &model);
    if cli == Cli::Codex {
        stage.answer(&pane, "Hooks need review", &["2", "Enter"]);
    }
    let hook_runs = || fs::read_to_string(&hooks).unwrap_or_default().lines().count();
    // Grok records its answer after the hook has run, so its question ends a loop that has asked nobody.
    let is_groks_question =
        |it: &Value| cli == Cli::Grok && it["stopReason"].as_str().is_some_and(|why| why.contains("a question"));
    let loops = || {
        let mut loops = stage.ask(0, &["list"]).as_array().unwrap().clone();
        loops.retain(|it| !is_groks_question(it));
        loops
    };
    for (index, (_, answer, then, expected)) in HOUR.into_iter().enumerate() {
        stage.becomes(&pane, "idle");
        let before = hook_runs();
        stage.ask(0, &["send", &pane, &format!("{BY_HAND} Prompt {index}."), "--wait"]);
        eventually("the hook", || hook_runs() > before);
        if then == Then::Pauses {
            eventually("the loop to end", || loops().iter().all(|it| it["status"] != "running"));
            assert_eq!(stage.tmux(&["display", "-p", "-t", &pane, "#{window_panes}"]), "1");
        }
        assert_eq!(loops().len(), expected, "after \"{answer}\": {:#?}", loops());
    }
    assert!(loops().iter().all(|it| it["status"] == "clean"), "{:#?}", loops());
    assert_eq!(model.prompts().len(), HOUR.len() + 3 * 2, "each loop asks for one report and one review");
    assert_eq!(fs::read_to_string(alerts).unwrap_or_default(), "");
}
