//! Gemini CLI's chat files.

use std::path::Path;

use serde_json::Value;

use super::transcript::Entry;
use super::{Dialect, content, items, limit, number, text};
use crate::model::turn::Tokens;

/// Its notices that a token limit, a filter or its loop detection has ended an answer early.
const CUT_SHORT: [&str; 3] = ["Response truncated", "Response stopped", "has been halted"];

pub struct Gemini;

impl Dialect for Gemini {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let said = content(record, "/content");
        let entry = match text(record, "/type") {
            "gemini" => return reply(record, said),
            // Tool results are `user` records without text.
            "user" if said.is_empty() || said.starts_with("<session_context>") => return Vec::new(),
            // It discards an answer that it finds repetitive, and prompts the model again by itself.
            "user" if said.starts_with("System: ") => Entry::TurnStarted,
            "user" => Entry::Prompt(said),
            "error" if said.starts_with("[API Error") => Entry::Failed { limit: limit::is_limit(&said), message: said },
            "error" => Entry::Complaint(said),
            "info" if said.starts_with("Request cancelled") => Entry::Interrupted,
            "info" if CUT_SHORT.iter().any(|words| said.contains(words)) => {
                Entry::Failed { message: said, limit: false }
            }
            _ if record["$rewindTo"].is_string() => Entry::Retracted,
            _ if record["kind"] == "subagent" => Entry::Foreign,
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
        let id = text(call, "/id").to_owned();
        entries.push(Entry::ToolStarted(id.clone()));
        entries
            .extend(matches!(text(call, "/status"), "success" | "error" | "cancelled").then_some(Entry::ToolEnded(id)));
    }
    let cached = number(record, "/tokens/cached");
    let tokens = Tokens {
        input: number(record, "/tokens/input").saturating_sub(cached),
        cached,
        output: number(record, "/tokens/output").saturating_add(number(record, "/tokens/thoughts")),
    };
    entries.push(Entry::Usage { message, tokens });
    entries
}
