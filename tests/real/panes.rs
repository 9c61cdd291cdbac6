//! `send` and `reset` on a real CLI.

use rustix::process::{Signal, getpgid, kill_process, kill_process_group};
use serde_json::json;

use crate::clis::Cli;
use crate::model::{BY_HAND, Model, Step};
use crate::stage::{Stage, eventually, pid};
use crate::wire::{CACHED_INPUT, FRESH_INPUT, OUTPUT};

/// Every CLI's screen garbles some of this.
const ANSWER: &str = "## Exact\n\n- [P1] [pkg/__init__.py:3] `a*b*c` in Vec<T>, 空 🙂\n\n| a |\n|---|\n| \\d+ |";

/// Texts that a CLI could take for a command or a completion arrive once, and the answer and its cost come back exact.
pub fn delivery(cli: Cli) {
    let (stage, model) = (Stage::new(), Model::serve(cli, |_| Step::Say(ANSWER.into())));
    let pane = stage.launch(cli, cli.unattended(), &model);
    let long = (0..80).map(|line| format!("line {line} of a paste that collapses")).collect::<Vec<_>>().join("\n");
    let conversations = [&["!touch ran", "/clear", "look at @halve.py"][..], &["a final \\", "第一\nsecond;", &long]];
    let mut sent = 0;
    for texts in conversations {
        for (history, text) in texts.iter().enumerate() {
            let result = stage.ask(0, &["send", &pane, text, "--wait", "--timeout=2m"]);
            assert_eq!(
                json!([result["delivery"], result["answer"], result["fallback"]]),
                json!(["confirmed", ANSWER, null])
            );
            assert_eq!(result["tokens"], json!({"input": FRESH_INPUT, "cached": CACHED_INPUT, "output": OUTPUT}));
            sent += 1;
            let prompts = model.prompts();
            let last = prompts.last().unwrap();
            assert!(prompts.len() == sent && last.prompt.contains(text) && last.history == history, "{prompts:#?}");
        }
        stage.ask(0, &["reset", &pane]);
    }
    assert_eq!(stage.ask(0, &["explain", &pane])["runner"], cli.name());
    assert!(!stage.repo.join("ran").exists());
}

/// Some CLIs draw another composer once they know the terminal's colours, as on most people's screens.
pub fn in_colour(cli: Cli) {
    let (stage, model) = (Stage::new(), Model::serve(cli, |_| Step::Say(ANSWER.into())));
    stage.tmux(&["set-option", "-g", "window-style", "fg=#eeeeee,bg=#202030"]);
    stage.tmux(&["set-environment", "-g", "COLORTERM", "truecolor"]);
    let pane = stage.launch(cli, cli.unattended(), &model);
    for text in ["one line", "two\n\nparagraphs"] {
        assert_eq!(stage.ask(0, &["send", &pane, text, "--wait", "--timeout=2m"])["answer"], ANSWER);
        stage.ask(0, &["reset", &pane]);
    }
}

/// With its transcript declared unreadable, the CLI's real screen gives a whole answer and no partial one.
pub fn fallback(cli: Cli) {
    let model = Model::serve(cli, |turn| {
        let code = turn.prompt.split_once("and the code ").and_then(|(_, rest)| rest.split(' ').next()).unwrap();
        let end = if turn.prompt.contains("in full") { format!("END-{code}") } else { String::new() };
        Step::Say(format!("BEGIN-{code}\n\nfirst\n\nsecond\n\n{end}"))
    });
    let stage = Stage::new();
    let pane = stage.launch(cli, cli.unattended(), &model);
    stage.tmux(&["set-option", "-p", "-t", &pane, "@loop-answers", "screen"]);
    let whole = stage.ask(0, &["send", &pane, "Answer in full.", "--wait", "--timeout=2m"]);
    assert_eq!(whole["answer"].as_str().unwrap().trim(), "first\n\nsecond");
    assert!(whole["fallback"].is_string());
    assert_eq!(stage.ask(3, &["send", &pane, "Stop early.", "--wait", "--timeout=2m"])["outcome"], "partial");
}

/// Nothing is typed into copy-mode, a draft, an approval dialog, the shell under a killed agent or a dead pane.
pub fn hazards(cli: Cli) {
    let stage = Stage::new();
    let approved = stage.home.join("approved");
    let command = format!("sh -c 'echo yes > {}'", approved.display());
    let model = Model::serve(cli, move |turn| match turn.results.len() {
        0 => Step::RunOutside(command.clone()),
        _ => Step::Say("Done.".into()),
    });
    let pane = stage.launch(cli, cli.asking(), &model);
    let refuses = |state| {
        stage.becomes(&pane, state);
        assert_eq!(stage.ask(3, &["send", &pane, "UNWANTED", "--timeout=1s"])["delivery"], "refused", "{state}");
        assert!(!stage.screen(&pane).contains("UNWANTED"), "{state}");
    };
    // A CLI that has been reset is past its start, during which it may drop what the user types.
    stage.ask(0, &["reset", &pane]);
    stage.tmux(&["copy-mode", "-t", &pane]);
    refuses("scrolled");
    stage.tmux(&["copy-mode", "-q", "-t", &pane]);
    stage.tmux(&["set-buffer", &format!("{BY_HAND} a thought"), ";", "paste-buffer", "-pd", "-t", &pane]);
    refuses("draft");
    stage.tmux(&["send-keys", "-t", &pane, "Enter"]);
    eventually("the draft to be sent", || !model.prompts().is_empty());
    refuses("dialog");
    let agent = pid(&stage.ask(0, &["explain", &pane])["pid"]);
    kill_process_group(getpgid(Some(agent.unwrap())).unwrap(), Signal::KILL).unwrap();
    refuses("shell");
    stage.tmux(&["set-option", "-p", "-t", &pane, "remain-on-exit", "on"]);
    let shell = stage.tmux(&["display-message", "-p", "-t", &pane, "#{pane_pid}"]);
    kill_process(pid(&shell.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    refuses("dead");
    assert!(!approved.exists(), "the dialog was approved");
    assert!(model.requests().iter().all(|turn| !turn.prompt.contains("UNWANTED")));
}
