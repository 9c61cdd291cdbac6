//! `gemini -o stream-json`.

use crate::agent::headless::{
    Call, Captured, Cli, Envelope, Fault, GOOGLE_CLOUD_VARIABLES, Invocation, Sessions, busiest_model, first_text,
    last, objects,
};
use crate::agent::{items, number, text};
use crate::model::turn::Tokens;

pub(super) static CLI: Cli = Cli {
    name: "gemini",
    title: "Gemini",
    provider: Some("Google"),
    programs: &["gemini"],
    install: "npm install -g @google/gemini-cli",
    variables: &["GEMINI_", "GOOGLE_"],
    provider_variables: |_, _| GOOGLE_CLOUD_VARIABLES.iter().map(ToString::to_string).collect(),
    sign_in: None,
    withheld: &["GEMINI_CLI_IDE_", "GEMINI_CLI_NO_RELAUNCH"],
    read_only_by: "a policy that denies its shell, write and plan tools",
    takes_budget: false,
    attaches_files: true,
    sessions: Sessions::Assigned,
    history: None,
    gateway: None,
    help: &["--help"],
    invoke,
    read,
    tool_call: |event| Some((event["tool_name"].as_str()?, event.get("parameters")?)),
};

fn invoke(call: &Call<'_>) -> Invocation {
    let mut invocation = Invocation::new(&["-o", "stream-json", "--skip-trust"])
        .policy(call, &["--yolo"])
        .flag("--model", call.model)
        .session(call)
        .reading(call.prompt);
    // Only Gemini's telemetry says why the model stopped. With an outfile, no telemetry is sent anywhere.
    let log = call.scratch.join("telemetry.json");
    invocation.variables.extend([
        ("GEMINI_TELEMETRY_ENABLED", "true".to_owned()),
        ("GEMINI_TELEMETRY_TARGET", "local".to_owned()),
        ("GEMINI_TELEMETRY_LOG_PROMPTS", "false".to_owned()),
        ("GEMINI_TELEMETRY_OUTFILE", log.to_string_lossy().into_owned()),
    ]);
    (invocation.result_file, invocation.forgets_on_sigterm) = (Some(log), true);
    invocation
}

/// Whether the last response ended for any reason but the model's own choice.
fn was_cut_off(telemetry: &str) -> bool {
    let records = objects(telemetry);
    let mut attributes = records.iter().map(|record| &record["attributes"]);
    let response = attributes.rfind(|it| it["event.name"] == "gemini_cli.api_response" && it["role"] == "main");
    response.is_some_and(|response| items(response, "/finish_reasons").iter().any(|reason| reason != "stop"))
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let result = last(&events, "result");
    // Gemini exits with the HTTP status modulo 256.
    let status = [401, 403, 429].into_iter().find(|status| output.exit == Some(status % 256)).unwrap_or(0) as u64;
    let last_message = events.rsplit(|event| event["type"] == "tool_result").next().unwrap_or_default();
    let pieces = last_message.iter().filter(|event| event["role"] == "assistant").map(|event| text(event, "/content"));
    let answer = match result {
        Some(result) if result["status"] == "success" && was_cut_off(output.result_file) => Some(Err(Fault::cut_off())),
        Some(result) if result["status"] == "success" => Some(Ok(pieces.collect())),
        Some(result) => Some(Err(Fault::of(status, text(result, "/error/message")))),
        None => (status != 0).then(|| Err(Fault::of(status, &format!("the API answered {status}")))),
    };
    let usage = result.map(|result| result["stats"].clone()).filter(|usage| usage.is_object());
    let count = |pointer| usage.as_ref().map_or(0, |usage| number(usage, pointer));
    Envelope {
        answer: output.judge(answer),
        model: result
            .and_then(|it| busiest_model(&it["stats"]["models"], "/output_tokens"))
            .or_else(|| first_text(&events, "/model")),
        session: first_text(&events, "/session_id"),
        tokens: Tokens { input: count("/input"), cached: count("/cached"), output: count("/output_tokens") },
        usd: None,
        usage,
    }
    .vouched(false)
}
