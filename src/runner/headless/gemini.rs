//! `gemini -o stream-json`.

use super::{Call, Cli, Envelope, Fault, Invocation, Output, Sessions, first_text, last};
use crate::model::headless::Access;
use crate::model::turn::Tokens;
use crate::runner::{number, text};

/// Its plan mode is not read-only: the model can leave it, which switches approvals off.
const POLICY: &str = r#"[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode", "write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
"#;

pub static CLI: Cli = Cli {
    name: "gemini",
    title: "Gemini",
    provider: Some("Google"),
    programs: &["gemini"],
    install: "npm install -g @google/gemini-cli",
    tested_version: Some("0.72.0"),
    variables: &["GEMINI_", "GOOGLE_"],
    withheld: &["GEMINI_CLI_IDE_", "GEMINI_CLI_NO_RELAUNCH"],
    read_only_by: "a policy that denies its shell, write and plan tools",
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
    let policy = call.scratch.join("policy.toml");
    let mut invocation = Invocation::new(&["-o", "stream-json", "--skip-trust"])
        .by_access(call, &["--policy", &policy.to_string_lossy()], &["--yolo"])
        .flag("--model", call.model)
        .session(call)
        .reading(call.prompt);
    invocation.files.extend((call.access == Access::ReadOnly).then(|| (policy, POLICY.to_owned())));
    invocation
}

fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let result = last(&events, "result");
    // It exits with the HTTP status modulo 256.
    let status = [401, 403, 429].into_iter().find(|status| output.exit == Some(status % 256)).unwrap_or(0) as u64;
    let last_message = events.rsplit(|event| event["type"] == "tool_result").next().unwrap_or_default();
    let pieces = last_message.iter().filter(|event| event["role"] == "assistant").map(|event| text(event, "/content"));
    let answer = match result {
        Some(result) if result["status"] == "success" => Some(Ok(pieces.collect())),
        Some(result) => Some(Err(Fault::of(status, text(result, "/error/message")))),
        None => (status != 0).then(|| Err(Fault::of(status, &format!("the API answered {status}")))),
    };
    let usage = result.map(|result| result["stats"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    Envelope {
        answer: output.judge(answer),
        session: first_text(&events, "/session_id"),
        tokens: Tokens { input: count("/input"), cached: count("/cached"), output: count("/output_tokens") },
        usd: None,
        usage,
    }
    .vouched(false)
}
