//! `codex exec`.

use super::{Call, Cli, Envelope, Fault, FaultKind, History, Invocation, Output, Sessions, last};
use crate::model::turn::Tokens;
use crate::runner::{number, text};

pub static CLI: Cli = Cli {
    name: "codex",
    title: "Codex",
    provider: Some("OpenAI"),
    programs: &["codex"],
    install: "npm install -g @openai/codex",
    tested_version: Some("0.177.3"),
    variables: &["OPENAI_", "CODEX_"],
    withheld: &["CODEX_CI", "CODEX_SANDBOX", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID"],
    read_only_by: "its own sandbox",
    read_only_shell: true,
    takes_budget: false,
    sessions: Sessions::Announced,
    history: Some(History { home_variable: "CODEX_HOME", home: ".codex", files: "*sessions/**/rollout-*-{id}.jsonl" }),
    gateway: None,
    help: &["exec", "--help"],
    invoke,
    read,
};

fn invoke(call: &Call<'_>) -> Invocation {
    let full = ["--sandbox", "danger-full-access", "--dangerously-bypass-approvals-and-sandbox"];
    // After `resume` it takes no sandbox flag.
    let resume: &[&str] = if call.resume { &["resume", call.session, "-"] } else { &["-"] };
    Invocation::new(&["exec", "--json", "--skip-git-repo-check"])
        .by_access(call, &["-s", "read-only"], &full)
        .flag("--model", call.model)
        .with(resume)
        .reading(call.prompt)
}

fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let message =
        events.iter().rfind(|event| event["type"] == "item.completed" && event["item"]["type"] == "agent_message");
    let completed = last(&events, "turn.completed");
    // `error` events also announce retries and warnings. Only `turn.failed` is the end.
    let answer = match (last(&events, "turn.failed"), completed) {
        (Some(failed), _) => Some(Err(Fault::of(0, text(failed, "/error/message")))),
        (None, Some(_)) => message.map(|message| Ok(text(message, "/item/text").to_owned())),
        (None, None) if output.exit == Some(0) && !events.is_empty() => {
            let kinds: std::collections::BTreeSet<_> = events.iter().map(|event| text(event, "/type")).collect();
            Some(Err(Fault::new(FaultKind::Provenance, &format!("it reported no turn.completed, only {kinds:?}"))))
        }
        (None, None) => None,
    };
    let usage = completed.map(|completed| completed["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    let cached = count("/cached_input_tokens");
    let started = events.iter().find(|event| event["type"] == "thread.started");
    Envelope {
        answer: output.judge(answer),
        session: started.and_then(|started| started["thread_id"].as_str()).map(str::to_owned),
        tokens: Tokens {
            input: count("/input_tokens").saturating_sub(cached),
            cached,
            output: count("/output_tokens"),
        },
        usd: None,
        usage,
    }
    .vouched(true)
}
