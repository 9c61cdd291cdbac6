//! A reviewer's effort, as the model gets it.

use std::fs;

use crate::clis::Cli;
use crate::model::{BY_HAND, Model};
use crate::reviews::verdict;
use crate::stage::{Stage, succeed};

/// A model that reasons, where the CLI's usual one in these tests does not, and what low and high effort send.
fn expected(cli: Cli) -> (&'static str, [&'static str; 2]) {
    let effort = [r#""effort":"low""#, r#""effort":"high""#];
    let reasoning_effort = [r#""reasoning_effort":"low""#, r#""reasoning_effort":"high""#];
    match cli {
        Cli::Claude | Cli::Codex => ("", effort),
        Cli::Gemini => (":gemini-3-pro-preview", [r#""thinkingLevel":"LOW""#, r#""thinkingLevel":"HIGH""#]),
        Cli::OpenCode => (":anthropic/claude-opus-4-6", effort),
        Cli::Grok => ("", reasoning_effort),
        Cli::Copilot => (":o3", reasoning_effort),
    }
}

/// Reviews with that effort, and returns what the CLI sent for the review. Its request for a title may differ.
fn sent(stage: &Stage, cli: Cli, model: &Model, seat: &str, effort: &str) -> String {
    let mut review = stage.loop_command(&["review", "--full", "--task", BY_HAND, "--reviewer", seat]);
    stage.connect(review.arg(format!("--effort=r1={effort}")), cli, model);
    succeed(&mut review, 0);
    model.requests().pop().unwrap().body
}

#[track_caller]
fn assert_holds(body: &str, words: &str) {
    let found = regex::Regex::new(r#""\w*(effort|thinking[LB])\w*":[^,}]*"#).unwrap();
    let found: Vec<_> = found.find_iter(body).map(|it| it.as_str()).collect();
    assert!(body.contains(words), "no {words} among {found:?}");
}

pub fn effort(cli: Cli) {
    let (stage, model) = (Stage::new(), Model::serve(cli, |_| verdict(true)));
    let (name, [low, high]) = expected(cli);
    if cli == Cli::Grok {
        cli.configure(&stage.home, &stage.repo, model.port);
        let file = &stage.files("grok-*/config.toml")[0];
        fs::write(file, fs::read_to_string(file).unwrap() + "supports_reasoning_effort = true\n").unwrap();
    }
    let sent = |kind, name, effort| sent(&stage, cli, &model, &format!("{kind}:{}{name}", cli.name()), effort);
    assert_holds(&sent("headless", name, "high"), high);
    assert_holds(&sent("headless", name, "low"), low);
    if cli == Cli::Gemini {
        assert_holds(&sent("headless", ":gemini-2.5-pro", "low"), r#""thinkingBudget":1024"#);
    }
    // OpenCode's pane takes no effort.
    if cli != Cli::OpenCode {
        assert_holds(&sent("new", name, "low"), low);
    }
}
