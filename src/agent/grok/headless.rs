//! `grok --prompt-file`.

use serde_json::Value;

use crate::agent::headless::{
    Call, Captured, Cli, Envelope, Fault, FaultKind, Invocation, Parts, Sessions, SignIn, busiest_model, first_text,
};
use crate::agent::launch::Host;
use crate::agent::{number, text};
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "grok",
    title: "Grok",
    provider: Some("xAI"),
    programs: &["grok"],
    install: "npm install -g @xai-official/grok",
    variables: &["XAI_", "GROK_"],
    provider_variables,
    sign_in: Some(SignIn { arguments: &["models"], read: is_signed_in }),
    withheld: &[],
    read_only_by: "denying its Bash, Edit, Write and MCP tools",
    takes_budget: false,
    attaches_files: true,
    sessions: Sessions::Assigned,
    history: Some("sessions/*/{id}/*.jsonl"),
    gateway: None,
    help: &["--help"],
    invoke,
    read,
    tool_call: |event| {
        Some((event["toolName"].as_str().filter(|_| event["type"] == "tool_call")?, event.get("rawInput")?))
    },
};

/// A model that the user has configured names the variables that may hold its key.
fn provider_variables(host: &Host<'_>, model: Option<&str>) -> Vec<String> {
    let config = host.toml(&host.folder("GROK_HOME", ".grok").join("config.toml"));
    let key = &config["model"][model.unwrap_or(text(&config, "/models/default"))]["env_key"];
    let names = key.as_array().map_or(std::slice::from_ref(key), Vec::as_slice);
    names.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn is_signed_in(output: &Captured<'_>, _: &Host<'_>) -> Option<bool> {
    let line = output.stdout.lines().find(|line| line.starts_with("You are "))?;
    Some(!line.starts_with("You are not"))
}

/// A `usage` event closes each response, and a tool call follows it unless the response was meant as the last.
/// Grok reports `end_turn` even if the stream broke, but the `usage` event is then missing.
fn whole_answer(events: &[Value]) -> Result<String, Fault> {
    let (mut answer, mut said) = (Parts::default(), String::new());
    let mut events =
        events.iter().filter(|event| matches!(text(event, "/type"), "text" | "usage" | "tool_call")).peekable();
    while let Some(event) = events.next() {
        match text(event, "/type") {
            "text" => said += text(event, "/data"),
            "usage" if events.peek().is_none_or(|next| next["type"] != "tool_call") => {
                answer.push(&std::mem::take(&mut said))
            }
            _ => said.clear(),
        }
    }
    if said.is_empty() { Ok(answer.join()) } else { Err(Fault::cut_off()) }
}

fn invoke(call: &Call<'_>) -> Invocation {
    let file = call.scratch.join("prompt.md");
    // Without `--verbatim` a long prompt reaches the model as an excerpt.
    let mut invocation =
        Invocation::new(&["--prompt-file", &file.to_string_lossy(), "--verbatim", "--output-format", "streaming-json"])
            .with(&["--always-approve", "--cwd", &call.directory.to_string_lossy()])
            .policy(call, &[])
            .flag("--model", call.model)
            .session(call);
    invocation.files.push((file, call.prompt.to_owned()));
    invocation
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let result = events.iter().rfind(|event| event["type"] == "error" || event["stopReason"].is_string());
    let answer = result.map(|result| match text(result, "/stopReason") {
        _ if result["type"] == "error" => Err(Fault::of(0, text(result, "/message"))),
        "end_turn" => result["text"].as_str().map_or_else(|| whole_answer(&events), |whole| Ok(whole.to_owned())),
        other => Err(Fault::new(FaultKind::Incomplete, &format!("it stopped for the reason `{other}`"))),
    });
    let usage = result.map(|result| result["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    Envelope {
        answer: output.judge(answer),
        model: result.and_then(|result| busiest_model(&result["modelUsage"], "/outputTokens")),
        session: first_text(&events, "/sessionId").or_else(|| first_text(&events, "/session_id")),
        tokens: Tokens {
            input: count("/input_tokens"),
            cached: count("/cache_read_input_tokens"),
            output: count("/output_tokens"),
        },
        usd: result
            .filter(|result| result["cost_is_partial"] != true)
            .and_then(|result| result["total_cost_usd"].as_f64()),
        usage,
    }
    .vouched(true)
}
