//! `codex exec`.

use serde_json::Value;

use super::settings;
use crate::agent::headless::{
    Call, Captured, Cli, Envelope, Fault, FaultKind, Invocation, Parts, Sessions, SignIn, last,
};
use crate::agent::launch::Host;
use crate::agent::{number, text};
use crate::model::headless::Access;
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "codex",
    title: "Codex",
    provider: Some("OpenAI"),
    programs: &["codex"],
    install: "npm install -g @openai/codex",
    variables: &["OPENAI_", "CODEX_"],
    provider_variables: |host, _| settings::provider_variables(host),
    sign_in: Some(SignIn { arguments: &["login", "status"], read: is_signed_in }),
    withheld: &["CODEX_CI", "CODEX_SANDBOX", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID"],
    read_only_by: "its own sandbox",
    takes_budget: false,
    attaches_files: false,
    sessions: Sessions::Announced,
    history: Some("*sessions/**/rollout-*-{id}.jsonl"),
    gateway: None,
    help: &["exec", "--help"],
    invoke,
    read,
    tool_call: |event| Some(("$", event.pointer("/item/command").filter(|_| event["type"] == "item.started")?)),
};

/// `login status` only reports a stored login. With a key in the environment or another provider, none is needed.
fn is_signed_in(output: &Captured<'_>, host: &Host<'_>) -> Option<bool> {
    match output.exit {
        _ if settings::has_own_provider(host) => None,
        Some(0) => Some(true),
        _ if host.variables.contains_key("CODEX_API_KEY") => Some(true),
        _ => output.stderr.contains("Not logged in").then_some(false),
    }
}

/// A turn has several final messages if a Stop hook or a broken stream had the model go on.
fn whole_answer(events: &[Value]) -> Option<String> {
    let items = events.iter().filter(|event| event["type"] == "item.completed").map(|event| &event["item"]);
    let messages: Vec<_> = items.filter(|item| item["type"] == "agent_message").collect();
    let (last, earlier) = messages.split_last()?;
    let mut answer = Parts::default();
    for message in earlier.iter().filter(|message| message["phase"] == "final_answer").chain([last]) {
        answer.push(text(message, "/text"));
    }
    Some(answer.join())
}

fn invoke(call: &Call<'_>) -> Invocation {
    let full = ["--sandbox", "danger-full-access", "--dangerously-bypass-approvals-and-sandbox"];
    // `codex exec resume` takes no sandbox flag.
    let resume: &[&str] = if call.resume { &["resume", call.session, "-"] } else { &["-"] };
    Invocation::new(&["exec", "--json", "--skip-git-repo-check"])
        .policy(call, &full)
        // Unlike the pane, `codex exec` has a flag that drops allow rules, so the plain sandbox is enough.
        .with(if call.access == Access::ReadOnly { &["-s", "read-only", "--ignore-rules"] } else { &[] })
        .flag("--model", call.model)
        .with(resume)
        .reading(call.prompt)
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let completed = last(&events, "turn.completed");
    // `error` events also announce retries and warnings. Only `turn.failed` is the end.
    let answer = match (last(&events, "turn.failed"), completed) {
        (Some(failed), _) => Some(Err(Fault::of(0, text(failed, "/error/message")))),
        (None, Some(_)) => whole_answer(&events).map(Ok),
        (None, None) if output.exit == Some(0) && !events.is_empty() => {
            let kinds: std::collections::BTreeSet<_> = events.iter().map(|event| text(event, "/type")).collect();
            Some(Err(Fault::new(FaultKind::Provenance, &format!("it reported no turn.completed, only {kinds:?}"))))
        }
        (None, None) => None,
    };
    let usage = completed.map(|completed| completed["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    let started = events.iter().find(|event| event["type"] == "thread.started");
    Envelope {
        answer: output.judge(answer),
        model: None,
        session: started.and_then(|started| started["thread_id"].as_str()).map(str::to_owned),
        tokens: Tokens::from_total_input(
            count("/input_tokens"),
            count("/cached_input_tokens"),
            count("/output_tokens"),
        ),
        usd: None,
        usage,
    }
    .vouched(true)
}
