//! `claude -p`.

use super::{Call, Cli, Envelope, Fault, Gateway, History, Invocation, Output, Sessions, first_text, last};
use crate::model::turn::Tokens;
use crate::runner::{number, text};

const GATEWAY: Gateway = Gateway {
    variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"],
    settings: "settings.json",
    header_variable: "ANTHROPIC_CUSTOM_HEADERS",
    identity: "User-Agent: claude-cli/{version}",
};

pub static CLI: Cli = Cli {
    name: "claude",
    title: "ClaudeCode",
    provider: Some("Anthropic"),
    programs: &["claude"],
    install: "npm install -g @anthropic-ai/claude-code",
    tested_version: Some("2.1.358"),
    variables: &["ANTHROPIC_", "CLAUDE_"],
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
    // With Bash among them, an allow rule of the user's could let it write.
    read_only_by: "only its Read, Grep and Glob tools",
    read_only_shell: false,
    takes_budget: true,
    sessions: Sessions::Assigned,
    history: Some(History { home_variable: "CLAUDE_CONFIG_DIR", home: ".claude", files: "projects/*/{id}.jsonl" }),
    gateway: Some(&GATEWAY),
    help: &["--help"],
    invoke,
    read,
};

fn invoke(call: &Call<'_>) -> Invocation {
    let read_only =
        ["--permission-mode=dontAsk", "--tools=Read,Grep,Glob", "--setting-sources=user", "--strict-mcp-config"];
    let full: &[&str] = match call.as_root {
        // It refuses to bypass its permissions as root.
        true => &["--permission-mode=dontAsk", "--allowedTools=Bash,Read,Edit,Write,Grep,Glob,WebFetch,WebSearch"],
        false => &["--permission-mode", "bypassPermissions", "--dangerously-skip-permissions"],
    };
    let format: &[&str] =
        if call.streaming { &["stream-json", "--verbose", "--include-partial-messages"] } else { &["json"] };
    let mut invocation = Invocation::new(&["-p", "--output-format"])
        .with(format)
        .by_access(call, &read_only, full)
        .flag("--model", call.model)
        .session(call)
        .with(&["--max-budget-usd", &call.budget_usd.to_string()])
        .reading(call.prompt);
    invocation.arguments.extend(call.more_directories.iter().map(|path| format!("--add-dir={}", path.display())));
    // Left to itself it retries a 401 for three minutes.
    invocation.defaults.insert("CLAUDE_CODE_MAX_RETRIES", "2".to_owned());
    invocation
}

fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let result = last(&events, "result").or(events.last().filter(|event| event["type"].is_null()));
    // `subtype` says "success" even after a 401.
    let answer = result.map(|result| match (text(result, "/result"), number(result, "/api_error_status")) {
        (answer, 0) if result["is_error"] == false => Ok(answer.to_owned()),
        ("", status) => Err(Fault::of(status, text(result, "/subtype"))),
        (message, status) => Err(Fault::of(status, message)),
    });
    let usage = result.map(|result| result["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    let input = count("/input_tokens").saturating_add(count("/cache_creation_input_tokens"));
    Envelope {
        answer: output.judge(answer),
        session: first_text(&events, "/session_id"),
        tokens: Tokens { input, cached: count("/cache_read_input_tokens"), output: count("/output_tokens") },
        usd: result.and_then(|result| result["total_cost_usd"].as_f64()),
        usage,
    }
}
