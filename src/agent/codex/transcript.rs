//! Codex's rollout files.

use serde_json::Value;

use crate::agent::tool_log;
use crate::agent::transcript::Entry;
use crate::agent::{Dialect, content, number, text};
use crate::model::turn::Tokens;

/// Reads the transcripts of Codex.
pub struct Codex;

impl Dialect for Codex {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let payload = &record["payload"];
        let call = || text(payload, "/call_id").to_owned();
        let entry = match (text(record, "/type"), text(payload, "/type")) {
            // A subagent's rollout may begin with a copy of its parent's prompts.
            ("session_meta", _) if payload["source"]["subagent"] != Value::Null => Entry::Foreign,
            ("event_msg", "task_started") => Entry::TurnStarted,
            ("event_msg", "item_completed") => return item(&payload["item"]),
            ("turn_context", _) => return Vec::from_iter(tool_log::model(text(payload, "/model"))),
            ("event_msg", "user_message") => Entry::Prompt(text(payload, "/message").to_owned()),
            ("event_msg", "task_complete") => turn_end(payload),
            ("event_msg", "turn_aborted") => Entry::Interrupted,
            ("response_item", "function_call") if text(payload, "/name") == "wait_agent" => Entry::Delegated,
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

    fn times_tool_calls(&self) -> bool {
        true
    }
}

fn item(item: &Value) -> Vec<Entry> {
    let id = text(item, "/id").to_owned();
    match text(item, "/type") {
        "UserMessage" => vec![Entry::Prompt(content(item, "/content"))],
        // The record of the turn's end holds only the last message, and not those before a hook's prompt.
        "AgentMessage" => {
            vec![Entry::Said { message: id, text: content(item, "/content"), last: false, cut_short: false }]
        }
        "HookPrompt" => vec![Entry::Continued],
        "CommandExecution" => {
            let words: Vec<_> = crate::agent::items(item, "/command").iter().filter_map(Value::as_str).collect();
            let line = match words[..] {
                [_shell, "-lc" | "-c", script] => script.to_owned(),
                _ => words.join(" "),
            };
            let exited = item["exit_code"].as_i64().map(|status| Entry::Exited { call: id.clone(), status });
            std::iter::once(Entry::Command { call: id, line }).chain(exited).collect()
        }
        "FileChange" => vec![Entry::Edit(id)],
        _ => Vec::new(),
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
