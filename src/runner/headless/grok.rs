//! `grok --prompt-file`.

use super::{Call, Cli, Envelope, Fault, FaultKind, History, Invocation, Output, Sessions, first_text};
use crate::model::turn::Tokens;
use crate::runner::{number, text};

pub static CLI: Cli = Cli {
    name: "grok",
    title: "Grok",
    provider: Some("xAI"),
    programs: &["grok"],
    install: "npm install -g @xai-official/grok",
    tested_version: Some("1.0.41"),
    variables: &["XAI_", "GROK_"],
    withheld: &[],
    // Its sandbox leaves temporary folders writable, and its permission modes let `touch` run.
    read_only_by: "denying its Bash, Edit and Write tools",
    read_only_shell: false,
    takes_budget: false,
    sessions: Sessions::Assigned,
    history: Some(History { home_variable: "GROK_HOME", home: ".grok", files: "sessions/*/{id}/*.jsonl" }),
    gateway: None,
    help: &["--help"],
    invoke,
    read,
};

fn invoke(call: &Call<'_>) -> Invocation {
    let file = call.scratch.join("prompt.md");
    // Without `--verbatim` a long prompt reaches the model as an excerpt.
    let mut invocation =
        Invocation::new(&["--prompt-file", &file.to_string_lossy(), "--verbatim", "--output-format", "json"])
            .with(&["--always-approve", "--cwd", &call.directory.to_string_lossy()])
            .by_access(call, &["--deny", "Bash", "--deny", "Edit", "--deny", "Write"], &[])
            .flag("--model", call.model)
            .session(call);
    invocation.files.push((file, call.prompt.to_owned()));
    invocation
}

fn read(output: &Output<'_>) -> Envelope {
    let events = output.events();
    let result = events.first();
    let answer = result.map(|result| match text(result, "/stopReason") {
        _ if result["type"] == "error" => Err(Fault::of(0, text(result, "/message"))),
        "end_turn" => Ok(text(result, "/text").to_owned()),
        other => Err(Fault::new(FaultKind::Incomplete, &format!("it stopped for the reason `{other}`"))),
    });
    let usage = result.map(|result| result["usage"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    Envelope {
        answer: output.judge(answer),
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
