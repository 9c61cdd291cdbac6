//! Gemini CLI's chat files.

use std::path::Path;

use serde_json::Value;

use crate::agent::tool_log::{self, ToolNames};
use crate::agent::transcript::Entry;
use crate::agent::{Dialect, content, items, limit, number, text};
use crate::model::turn::Tokens;

const TOOLS: ToolNames =
    ToolNames { shell: &["run_shell_command"], edit: &["write_file", "replace"], subagent: &["invoke_agent"] };

/// Gemini's notices that a token limit, a filter or its loop detection has ended an answer early.
const CUT_SHORT: [&str; 3] = ["Response truncated", "Response stopped", "has been halted"];

/// Reads the transcripts of Gemini CLI.
pub struct Gemini;

impl Dialect for Gemini {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let said = content(record, "/content");
        let entry = match text(record, "/type") {
            "gemini" => return reply(record, said),
            // Tool results are `user` records without text.
            "user" if said.is_empty() || said.starts_with("<session_context>") => return Vec::new(),
            // Gemini discards an answer that it finds repetitive, and prompts the model again by itself.
            "user" if said.starts_with("System: ") => Entry::TurnStarted,
            "user" => Entry::Prompt(said),
            "error" if said.starts_with("[API Error") => Entry::Failed { limit: limit::is_limit(&said), message: said },
            "error" => Entry::Complaint(said),
            "warning" if said.starts_with("Agent execution blocked") => Entry::Continued,
            "info" if said.starts_with("Request cancelled") => Entry::Interrupted,
            "info" if CUT_SHORT.iter().any(|words| said.contains(words)) => {
                Entry::Failed { message: said, limit: false }
            }
            _ if record["$rewindTo"].is_string() => Entry::Retracted,
            _ if record["kind"] == "subagent" => Entry::Foreign,
            _ if record["sessionId"].is_string() => Entry::Conversation(text(record, "/sessionId").to_owned()),
            _ => return Vec::new(),
        };
        vec![entry]
    }

    fn project(&self, file: &Value, cwd: &Path) -> Option<String> {
        Some(file["projects"][cwd.to_str()?].as_str()?.to_owned())
    }

    fn marks_end_of_turn(&self) -> bool {
        false
    }
}

/// A reply is written again, whole, each time that its tool calls change.
fn reply(record: &Value, said: String) -> Vec<Entry> {
    let message = text(record, "/id").to_owned();
    let mut entries = vec![
        Entry::Retracted,
        Entry::Said { message: message.clone(), last: !said.is_empty(), text: said, cut_short: false },
    ];
    for call in items(record, "/toolCalls") {
        entries.extend(TOOLS.started(text(call, "/id"), text(call, "/name"), text(call, "/args/command")));
        if matches!(text(call, "/status"), "success" | "error" | "cancelled") {
            entries.extend(tool_log::ended(text(call, "/id"), exit_status(call)));
        }
    }
    entries.extend(tool_log::model(text(record, "/model")));
    let cached = number(record, "/tokens/cached");
    let tokens = Tokens {
        input: number(record, "/tokens/input").saturating_sub(cached),
        cached,
        output: number(record, "/tokens/output").saturating_add(number(record, "/tokens/thoughts")),
    };
    entries.push(Entry::Usage { message, tokens });
    entries
}

/// Gemini adds a line after the output for any status but zero, and for a signal or a command in the background.
fn exit_status(call: &Value) -> Option<i64> {
    let output = call.pointer("/result/0/functionResponse/response/output")?.as_str()?;
    let last = output.lines().rev().skip_while(|line| !line.starts_with("Process Group PGID: ")).nth(1)?;
    match last.split_once(": ") {
        Some(("Exit Code", status)) => status.parse().ok(),
        Some(("Signal" | "Background PIDs" | "Error", _)) => None,
        _ => Some(0),
    }
}
