//! Antigravity's `agy`, from its documentation. It has never been run.

use serde_json::json;

use crate::agent::headless::{Call, Captured, Cli, Envelope, Fault, FaultKind, Invocation, Sessions, first_text};
use crate::agent::{number, text};
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "agy",
    title: "Antigravity",
    provider: Some("Google"),
    programs: &["agy"],
    install: "see antigravity.google",
    variables: &["ANTIGRAVITY_", "GEMINI_", "GOOGLE_"],
    provider_variables: |_, _| Vec::new(),
    sign_in: None,
    withheld: &[],
    read_only_by: "its plan mode and sandbox, with every approval denied (untested)",
    takes_budget: false,
    attaches_files: true,
    sessions: Sessions::Announced,
    history: None,
    gateway: None,
    help: &["--help"],
    invoke,
    read,
    tool_call: |_| None,
};

fn invoke(call: &Call<'_>) -> Invocation {
    // The CLI's own timeout is five minutes, and must not fire before the one that `loop` sets.
    Invocation::new(&[
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
        "--disable-slash-commands",
        "--print-timeout=24h",
    ])
    .policy(call, &["--dangerously-skip-permissions"])
    .flag("--model", call.model)
    .flag("--conversation", call.resume.then_some(call.session))
    .reading(format!("{}\n", json!({"event": "user", "message": {"content": call.prompt}})))
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let result = events.iter().rfind(|event| event["event"] == "result").map(|event| &event["result"]);
    let answer = result.map(|result| match (text(result, "/status"), text(result, "/error")) {
        ("SUCCESS", _) => Ok(text(result, "/response").to_owned()),
        (status, "") => Err(Fault::new(FaultKind::Incomplete, &format!("it stopped with the status `{status}`"))),
        (_, error) => Err(Fault::of(0, error)),
    });
    let usage = result.map(|result| result["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    let (cached, produced) =
        (count("/cache_read_tokens"), count("/output_tokens").saturating_add(count("/thinking_tokens")));
    Envelope {
        answer: output.judge(answer),
        model: None,
        session: first_text(&events, "/conversation_id").or_else(|| first_text(&events, "/result/conversation_id")),
        tokens: Tokens::from_total_input(count("/input_tokens"), cached, produced),
        usd: None,
        usage,
    }
    .vouched(false)
}
