//! Codex's rollout files.

use serde_json::Value;

use super::transcript::Entry;
use super::{Dialect, content, number, text};
use crate::model::turn::Tokens;

pub struct Codex;

impl Dialect for Codex {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let payload = &record["payload"];
        let call = || text(payload, "/call_id").to_owned();
        let entry = match (text(record, "/type"), text(payload, "/type")) {
            // A subagent's rollout may begin with a copy of its parent's prompts.
            ("session_meta", _) if payload["source"]["subagent"] != Value::Null => Entry::Foreign,
            ("event_msg", "task_started") => Entry::TurnStarted,
            ("event_msg", "item_completed") if payload["item"]["type"] == "UserMessage" => {
                Entry::Prompt(content(payload, "/item/content"))
            }
            ("event_msg", "user_message") => Entry::Prompt(text(payload, "/message").to_owned()),
            ("event_msg", "task_complete") => turn_end(payload),
            ("event_msg", "turn_aborted") => Entry::Interrupted,
            ("response_item", "function_call" | "custom_tool_call") => Entry::ToolStarted(call()),
            ("response_item", "function_call_output" | "custom_tool_call_output") => Entry::ToolEnded(call()),
            ("compacted", _) => Entry::Compacted,
            ("token_usage_record", _) => {
                Entry::Usage { message: text(payload, "/response_id").to_owned(), tokens: tokens(&payload["usage"]) }
            }
            _ => return Vec::new(),
        };
        vec![entry]
    }
}

fn turn_end(payload: &Value) -> Entry {
    let error = &payload["error"];
    if error.is_null() {
        return Entry::TurnEnded { answer: Some(text(payload, "/last_agent_message").to_owned()), subagents: false };
    }
    let info = &error["codex_error_info"];
    let throttled = info.as_object().is_some_and(|info| info.values().any(|kind| kind["http_status_code"] == 429));
    let limit = throttled
        || matches!(info.as_str(), Some("usage_limit_exceeded" | "rate_limit_exceeded" | "server_overloaded"));
    Entry::Failed { message: text(error, "/message").to_owned(), limit }
}

/// Codex counts cached input as part of the input.
fn tokens(usage: &Value) -> Tokens {
    let cached = number(usage, "/cached_input_tokens");
    Tokens {
        input: number(usage, "/input_tokens").saturating_sub(cached),
        cached,
        output: number(usage, "/output_tokens"),
    }
}
