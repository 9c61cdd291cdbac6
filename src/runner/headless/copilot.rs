//! `copilot --output-format json`.

use serde_json::{Value, json};

use super::{Call, Cli, Envelope, Fault, Invocation, Output, Sessions, first_text, last};
use crate::model::turn::Tokens;
use crate::runner::{items, number, text};

pub static CLI: Cli = Cli {
    name: "copilot",
    title: "Copilot",
    provider: None,
    programs: &["copilot"],
    install: "npm install -g @github/copilot",
    tested_version: Some("1.0.102"),
    // `GH_TOKEN` opens more than Copilot, so it takes `--env GH_TOKEN`.
    variables: &["COPILOT_"],
    withheld: &["COPILOT_AGENT_SESSION_ID", "COPILOT_ALLOW_ALL"],
    read_only_by: "denying its shell and write tools",
    read_only_shell: false,
    takes_budget: false,
    sessions: Sessions::Assigned,
    history: None,
    gateway: None,
    help: &["--help"],
    invoke,
    read,
};

fn invoke(call: &Call<'_>) -> Invocation {
    let usage = call.scratch.join("usage.json");
    let mut invocation = Invocation::new(&["--output-format", "json", "--no-ask-user", "--allow-all-tools"])
        .by_access(call, &["--deny-tool=shell", "--deny-tool=write"], &["--allow-all"])
        .flag("--model", call.model)
        .flag("--usage-output-file", Some(usage.display()))
        .session(call)
        .reading(call.prompt);
    invocation.result_file = Some(usage);
    invocation
}

fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let message = last(&events, "assistant.message").filter(|message| items(message, "/data/toolRequests").is_empty());
    let answer = match (last(&events, "session.error"), last(&events, "result")) {
        (_, Some(result)) if result["exitCode"] == 0 && message.is_some() => {
            message.map(|it| Ok(text(it, "/data/content").to_owned()))
        }
        (Some(error), _) => Some(Err(Fault::of(number(error, "/data/statusCode"), text(error, "/data/message")))),
        _ => None,
    };
    // After a resume these are the sums for the whole conversation.
    let file: Value = serde_json::from_str(output.result_file).unwrap_or_default();
    let models: Vec<_> = file["modelMetrics"].as_object().into_iter().flat_map(|models| models.values()).collect();
    let count = |pointer| models.iter().fold(0u64, |sum, model| sum.saturating_add(number(&model["usage"], pointer)));
    let (input, cached, produced) = (count("/inputTokens"), count("/cacheReadTokens"), count("/outputTokens"));
    Envelope {
        answer: output.judge(answer),
        session: first_text(&events, "/sessionId"),
        usage: (!models.is_empty())
            .then(|| json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": produced})),
        tokens: Tokens { input: input.saturating_sub(cached), cached, output: produced },
        usd: None,
    }
    .vouched(false)
}
