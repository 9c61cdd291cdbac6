//! `copilot --output-format json`.

use serde_json::{Value, json};

use crate::agent::headless::{Call, Captured, Cli, Envelope, Fault, Invocation, Parts, Sessions, first_text, last};
use crate::agent::launch::Host;
use crate::agent::{items, number, text};
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "copilot",
    title: "Copilot",
    provider: None,
    programs: &["copilot"],
    install: "npm install -g @github/copilot",
    variables: &["COPILOT_"],
    provider_variables,
    sign_in: None,
    withheld: &["COPILOT_AGENT_SESSION_ID", "COPILOT_ALLOW_ALL"],
    read_only_by: "only its view, grep and glob tools",
    takes_budget: false,
    attaches_files: true,
    sessions: Sessions::Assigned,
    history: None,
    gateway: None,
    help: &["--help"],
    invoke,
    read,
    tool_call: |event| {
        Some((
            event.pointer("/data/toolName")?.as_str()?,
            event.pointer("/data/arguments").filter(|_| event["type"] == "tool.execution_start")?,
        ))
    },
};

/// A `gh` token grants access to more than Copilot, so Copilot gets one only if it has no other login.
fn provider_variables(host: &Host<'_>, _model: Option<&str>) -> Vec<String> {
    let has_own =
        ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"].iter().any(|it| host.variables.contains_key(*it));
    let tokens: &[&str] = if has_own { &[] } else { &["GH_TOKEN", "GITHUB_TOKEN"] };
    ["GH_HOST", "GH_CONFIG_DIR"].iter().chain(tokens).map(ToString::to_string).collect()
}

fn invoke(call: &Call<'_>) -> Invocation {
    let usage = call.scratch.join("usage.json");
    let mut invocation = Invocation::new(&["--output-format", "json", "--stream=on", "--allow-all-tools"])
        .policy(call, &["--allow-all"])
        .flag("--model", call.model)
        .flag("--usage-output-file", Some(usage.display()))
        .session(call)
        .reading(call.prompt);
    invocation.result_file = Some(usage);
    invocation
}

/// How often Copilot has the model go on after the output limit. It then reports the last part as whole, even if cut.
const MOST_CONTINUATIONS: usize = 2;

/// A response that the output limit cut gets no `assistant.message`, so its text is only in the deltas.
fn whole_answer(events: &[Value]) -> Result<String, Fault> {
    let (mut answer, mut streamed, mut cuts) = (Parts::default(), String::new(), 0);
    let is_own = |event: &&Value| event["agentId"].is_null() && event["data"]["parentToolCallId"].is_null();
    for event in events.iter().filter(is_own) {
        match text(event, "/type") {
            "assistant.message_delta" => streamed += text(event, "/data/deltaContent"),
            "assistant.turn_retry" => streamed.clear(),
            "assistant.turn_end" if !streamed.is_empty() => {
                answer.push_cut(&std::mem::take(&mut streamed));
                cuts += 1;
            }
            "assistant.message" => {
                if items(event, "/data/toolRequests").is_empty() {
                    if cuts >= MOST_CONTINUATIONS {
                        return Err(Fault::cut_off());
                    }
                    answer.push(text(event, "/data/content"));
                }
                (streamed, cuts) = (String::new(), 0);
            }
            _ => {}
        }
    }
    Ok(answer.join())
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let message = last(&events, "assistant.message").filter(|message| items(message, "/data/toolRequests").is_empty());
    let answer = match (last(&events, "session.error"), last(&events, "result")) {
        (_, Some(result)) if result["exitCode"] == 0 && message.is_some() => Some(whole_answer(&events)),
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
        model: first_text(&events, "/data/model"),
        session: first_text(&events, "/sessionId"),
        usage: (!models.is_empty())
            .then(|| json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": produced})),
        tokens: Tokens::from_total_input(input, cached, produced),
        usd: None,
    }
    .vouched(false)
}
