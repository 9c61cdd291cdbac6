//! `claude -p`.

use serde_json::Value;

use crate::agent::headless::{
    AWS_VARIABLES, Call, Captured, Cli, Envelope, Fault, GOOGLE_CLOUD_VARIABLES, Gateway, Invocation, Parts, Sessions,
    SignIn, first_text, last,
};
use crate::agent::launch::Host;
use crate::agent::{content, items, number, text};
use crate::model::turn::Tokens;

const GATEWAY: Gateway = Gateway {
    variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"],
    settings: "settings.json",
    header_variable: "ANTHROPIC_CUSTOM_HEADERS",
    identity: "User-Agent: claude-cli/{version}",
};

pub(super) static CLI: Cli = Cli {
    name: "claude",
    title: "ClaudeCode",
    provider: Some("Anthropic"),
    programs: &["claude"],
    install: "npm install -g @anthropic-ai/claude-code",
    variables: &["ANTHROPIC_", "CLAUDE_"],
    provider_variables,
    sign_in: Some(SignIn {
        arguments: &["auth", "status"],
        read: |output, _| output.events().first()?["loggedIn"].as_bool(),
    }),
    withheld: &[
        GATEWAY.header_variable,
        "CLAUDE_AGENT_SDK_",
        "CLAUDE_CODE_CHILD_",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_",
        "CLAUDE_CODE_SESSION_",
        "CLAUDE_CODE_SSE_",
        "CLAUDE_CODE_STARTER_",
        "CLAUDE_PID",
    ],
    read_only_by: "only its Read, Grep and Glob tools",
    takes_budget: true,
    attaches_files: false,
    sessions: Sessions::Assigned,
    history: Some("projects/*/{id}.jsonl"),
    gateway: Some(&GATEWAY),
    help: &["--help"],
    invoke,
    read,
    tool_call: |event| {
        let call = items(event, "/message/content").iter().find(|part| part["type"] == "tool_use")?;
        Some((call["name"].as_str()?, &call["input"]))
    },
};

/// A cloud provider is switched on by a variable, in the environment or in the `env` of its settings.
fn provider_variables(host: &Host<'_>, _model: Option<&str>) -> Vec<String> {
    let settings = host.read(&host.folder("CLAUDE_CONFIG_DIR", ".claude").join(GATEWAY.settings));
    let settings: Value = serde_json::from_str(&settings).unwrap_or_default();
    let is_on = |switch: &str| {
        let name = format!("CLAUDE_CODE_USE_{switch}");
        let value = settings["env"].get(&name).map(Value::to_string).or_else(|| host.variables.get(&name).cloned());
        value
            .is_some_and(|value| matches!(value.trim_matches('"').to_lowercase().as_str(), "1" | "true" | "yes" | "on"))
    };
    let azure: &[&str] = &["AZURE_CLIENT_", "AZURE_TENANT_ID", "AZURE_CONFIG_DIR", "AZURE_FEDERATED_TOKEN_FILE"];
    let clouds = [
        ("BEDROCK", AWS_VARIABLES),
        ("MANTLE", AWS_VARIABLES),
        ("ANTHROPIC_AWS", AWS_VARIABLES),
        ("VERTEX", GOOGLE_CLOUD_VARIABLES),
        ("FOUNDRY", azure),
    ];
    clouds
        .into_iter()
        .filter(|(switch, _)| is_on(switch))
        .flat_map(|(_, names)| names)
        .map(ToString::to_string)
        .collect()
}

/// If a user event without a tool result follows a message, that message was meant as the last: the output limit cut it,
/// or a Stop hook had the model go on.
fn whole_answer(events: &[Value], last_message: &str) -> String {
    let (mut answer, mut said) = (Parts::default(), String::new());
    for event in events.iter().filter(|event| event["parent_tool_use_id"].is_null()) {
        let words = content(event, "/message/content");
        let has = |kind| items(event, "/message/content").iter().any(|block| block["type"] == kind);
        match text(event, "/type") {
            "assistant" => said += &words,
            "user" if has("tool_result") => said.clear(),
            "user" if words.starts_with("Output token limit hit") => answer.push_cut(&std::mem::take(&mut said)),
            "user" => answer.push(&std::mem::take(&mut said)),
            _ => {}
        }
    }
    // The result holds only the last block of the last message.
    answer.push(if said.contains(last_message) { &said } else { last_message });
    answer.join()
}

fn invoke(call: &Call<'_>) -> Invocation {
    let full: &[&str] = match call.as_root {
        // Claude Code refuses to bypass its permissions as root.
        true => &["--permission-mode=dontAsk", "--allowedTools=Bash,Read,Edit,Write,Grep,Glob,WebFetch,WebSearch"],
        false => &["--permission-mode", "bypassPermissions", "--dangerously-skip-permissions"],
    };
    // The `json` format holds only the last message of an answer.
    let mut invocation = Invocation::new(&["-p", "--output-format", "stream-json", "--verbose"])
        .with(if call.streaming { &["--include-partial-messages"] } else { &[] })
        .policy(call, full)
        .flag("--model", call.model)
        .session(call)
        .with(&["--max-budget-usd", &call.budget_usd.to_string()])
        .reading(call.prompt);
    invocation.arguments.extend(call.more_directories.iter().map(|path| format!("--add-dir={}", path.display())));
    // By default Claude Code retries a 401 for three minutes.
    invocation.defaults.insert("CLAUDE_CODE_MAX_RETRIES", "2".to_owned());
    invocation
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let result = last(&events, "result").or(events.last().filter(|event| event["type"].is_null()));
    // `subtype` says "success" even after a 401.
    let answer = result.map(|result| match (text(result, "/result"), number(result, "/api_error_status")) {
        _ if result["stop_reason"] == "max_tokens" => Err(Fault::cut_off()),
        (answer, 0) if result["is_error"] == false => Ok(whole_answer(&events, answer)),
        ("", status) => Err(Fault::of(status, text(result, "/subtype"))),
        (message, status) => Err(Fault::of(status, message)),
    });
    let usage = result.map(|result| result["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    let input = count("/input_tokens").saturating_add(count("/cache_creation_input_tokens"));
    Envelope {
        answer: output.judge(answer),
        model: first_text(&events, "/model"),
        session: first_text(&events, "/session_id"),
        tokens: Tokens { input, cached: count("/cache_read_input_tokens"), output: count("/output_tokens") },
        usd: result.and_then(|result| result["total_cost_usd"].as_f64()),
        usage,
    }
}
