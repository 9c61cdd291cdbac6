//! `opencode run`.

use serde_json::json;

use super::{Call, Cli, Envelope, Fault, FaultKind, Invocation, Output, Sessions, first_text, last};
use crate::model::headless::Access;
use crate::model::turn::Tokens;
use crate::runner::{number, text};

pub static CLI: Cli = Cli {
    name: "opencode",
    title: "OpenCode",
    provider: None,
    programs: &["opencode"],
    install: "npm install -g opencode-ai",
    tested_version: Some("1.19.5"),
    variables: &["OPENCODE_"],
    withheld: &["OPENCODE_PID"],
    // Its plan agent can write, and so can `git diff --output`.
    read_only_by: "denying edits, its shell and other folders",
    read_only_shell: false,
    takes_budget: false,
    sessions: Sessions::Announced,
    history: None,
    gateway: None,
    help: &["run", "--help"],
    invoke,
    read,
};

fn invoke(call: &Call<'_>) -> Invocation {
    let mut invocation = Invocation::new(&["run", "--format", "json"])
        .flag("--model", call.model)
        .flag("--session", call.resume.then_some(call.session))
        .reading(call.prompt);
    let word = if call.access == Access::ReadOnly { "deny" } else { "allow" };
    invocation
        .variables
        .insert("OPENCODE_PERMISSION", json!({"edit": word, "bash": word, "external_directory": word}).to_string());
    invocation
}

/// There is no result record. The run has answered if its last step stopped by itself.
fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let last_step = events.rsplit(|event| event["type"] == "step_start").next().unwrap_or_default();
    let said = last_step.iter().filter(|event| event["type"] == "text").map(|event| text(event, "/part/text"));
    let answer = match (last(&events, "error"), last(last_step, "step_finish").map(|step| text(step, "/part/reason"))) {
        (Some(error), _) => {
            Some(Err(Fault::of(number(error, "/error/data/statusCode"), text(error, "/error/data/message"))))
        }
        (None, Some("stop")) => Some(Ok(said.collect::<Vec<_>>().join("\n"))),
        (None, Some(reason)) => {
            Some(Err(Fault::new(FaultKind::Incomplete, &format!("it stopped for the reason `{reason}`"))))
        }
        (None, None) => None,
    };
    let steps: Vec<_> =
        events.iter().filter(|event| event["type"] == "step_finish").map(|event| &event["part"]).collect();
    let mut tokens = Tokens::default();
    for step in &steps {
        let sum = |first, second| number(step, first).saturating_add(number(step, second));
        let (input, output) = (sum("/tokens/input", "/tokens/cache/write"), sum("/tokens/output", "/tokens/reasoning"));
        tokens += Tokens { input, cached: number(step, "/tokens/cache/read"), output };
    }
    Envelope {
        answer: output.judge(answer),
        session: first_text(&events, "/sessionID"),
        usage: (!steps.is_empty()).then(|| json!({"input_tokens": tokens.input, "cached_input_tokens": tokens.cached, "output_tokens": tokens.output})),
        tokens,
        // It reports zero for a model whose price it does not know.
        usd: Some(steps.iter().filter_map(|step| step["cost"].as_f64()).sum()).filter(|&usd: &f64| usd > 0.0),
    }
    .vouched(false)
}
