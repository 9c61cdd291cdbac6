//! `opencode run`.

use serde_json::{Value, json};

use super::settings;
use crate::agent::headless::{
    Call, Captured, Cli, Envelope, Fault, FaultKind, Invocation, Parts, Sessions, SignIn, first_text, last,
};
use crate::agent::launch::Host;
use crate::agent::{number, text};
use crate::model::headless::Access;
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "opencode",
    title: "OpenCode",
    provider: None,
    programs: &["opencode"],
    install: "npm install -g opencode-ai",
    variables: &["OPENCODE_"],
    provider_variables: settings::provider_variables,
    sign_in: Some(SignIn { arguments: &["auth", "list"], read: is_signed_in }),
    withheld: &["OPENCODE_PID"],
    read_only_by: "only its read, grep and glob tools",
    takes_budget: false,
    attaches_files: false,
    sessions: Sessions::Announced,
    history: None,
    gateway: None,
    help: &["run", "--help"],
    invoke,
    read,
    tool_call: |event| Some((event.pointer("/part/tool")?.as_str()?, event.pointer("/part/state/input")?)),
};

/// Some providers need no sign-in, so an empty list says nothing.
fn is_signed_in(output: &Captured<'_>, _: &Host<'_>) -> Option<bool> {
    [output.stdout, output.stderr].iter().any(|text| text.contains('●')).then_some(true)
}

/// The text of each step that did not end in a tool call. OpenCode goes on by itself after a broken stream.
fn whole_answer(events: &[Value]) -> String {
    let mut answer = Parts::default();
    for step in events.split(|event| event["type"] == "step_start") {
        if step.iter().all(|event| event["type"] != "tool_use") {
            let texts = step.iter().filter(|event| event["type"] == "text").map(|event| text(event, "/part/text"));
            answer.push(&texts.collect::<Vec<_>>().join("\n"));
        }
    }
    answer.join()
}

fn invoke(call: &Call<'_>) -> Invocation {
    let mut invocation = Invocation::new(&["run", "--format", "json"])
        .policy(call, &[])
        .flag("--model", call.model)
        .flag("--session", call.resume.then_some(call.session))
        .reading(call.prompt);
    if call.access == Access::Full {
        let all = json!({"edit": "allow", "bash": "allow", "external_directory": "allow"});
        invocation.variables.insert("OPENCODE_PERMISSION", all.to_string());
    }
    invocation
}

/// There is no result record. The run has answered if its last step stopped by itself.
fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let last_step = events.rsplit(|event| event["type"] == "step_start").next().unwrap_or_default();
    let answer = match (last(&events, "error"), last(last_step, "step_finish").map(|step| text(step, "/part/reason"))) {
        (Some(error), _) => {
            Some(Err(Fault::of(number(error, "/error/data/statusCode"), text(error, "/error/data/message"))))
        }
        (None, Some("stop")) => Some(Ok(whole_answer(&events))),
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
        model: None,
        session: first_text(&events, "/sessionID"),
        usage: (!steps.is_empty()).then(|| json!({"input_tokens": tokens.input, "cached_input_tokens": tokens.cached, "output_tokens": tokens.output})),
        tokens,
        // OpenCode reports zero for a model whose price it does not know.
        usd: Some(steps.iter().filter_map(|step| step["cost"].as_f64()).sum()).filter(|&usd: &f64| usd > 0.0),
    }
    .vouched(false)
}
