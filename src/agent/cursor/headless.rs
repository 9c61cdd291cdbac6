//! Cursor's `agent -p`, from its documentation. It has never been run.

use crate::agent::headless::{Call, Captured, Cli, Envelope, Fault, Invocation, Sessions, first_text, last};
use crate::agent::text;

pub(super) static CLI: Cli = Cli {
    name: "cursor",
    title: "Cursor",
    provider: None,
    // Cursor also installs itself as `agent`, but another program may have that name.
    programs: &["cursor-agent"],
    install: "see cursor.com/cli",
    variables: &["CURSOR_"],
    provider_variables: |_, _| Vec::new(),
    sign_in: None,
    withheld: &["CURSOR_AGENT"],
    read_only_by: "its ask mode (untested)",
    takes_budget: false,
    attaches_files: true,
    sessions: Sessions::None,
    history: None,
    gateway: None,
    help: &["--help"],
    invoke,
    read,
    tool_call: |_| None,
};

/// Cursor's documentation offers no way to give the prompt except as an argument.
fn invoke(call: &Call<'_>) -> Invocation {
    Invocation::new(&["--output-format", "json", "--trust"])
        .policy(call, &["--force"])
        .flag("--model", call.model)
        .with(&["-p", call.prompt])
}

fn read(output: &Captured<'_>) -> Envelope {
    let events = output.events();
    let answer = last(&events, "result").map(|result| match text(result, "/result") {
        answer if result["is_error"] == false && result["subtype"] == "success" => Ok(answer.to_owned()),
        message => Err(Fault::of(0, message)),
    });
    Envelope { session: first_text(&events, "/session_id"), ..Envelope::bare(output.judge(answer)) }.vouched(false)
}
