//! Grok's session updates, and its list of open sessions.

use serde_json::Value;

use super::transcript::Entry;
use super::{Dialect, Status, items, number, text};
use crate::model::turn::Tokens;

pub struct Grok;

impl Dialect for Grok {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let update = &record["params"]["update"];
        let (said, call) = (|| text(update, "/content/text").to_owned(), || text(update, "/toolCallId").to_owned());
        let entry = match text(update, "/sessionUpdate") {
            "user_message_chunk" if said().starts_with("<system-reminder") => Entry::TurnStarted,
            "user_message_chunk" => Entry::Prompt(said()),
            "agent_message_chunk" => Entry::Said {
                // A request that is tried again starts its text again.
                message: number(record, "/params/_meta/streamStartMs").to_string(),
                text: said(),
                last: false,
                cut_short: false,
            },
            "tool_call" => Entry::ToolStarted(call()),
            "tool_call_update" if matches!(text(update, "/status"), "completed" | "failed") => Entry::ToolEnded(call()),
            "retry_state" if update["type"] == "exhausted" => Entry::Complaint(text(update, "/reason").to_owned()),
            "turn_completed" => {
                let usage = Entry::Usage { message: String::new(), tokens: tokens(&update["usage"]) };
                return vec![usage, turn_end(update)];
            }
            _ => return Vec::new(),
        };
        vec![entry]
    }

    /// An entry outlives `kill -9`, so of two with one pid the later is ours.
    fn status(&self, file: &Value, pid: u32) -> Option<Status> {
        let own = items(file, "").iter().filter(|session| session["pid"] == pid);
        let conversation = own.max_by_key(|session| text(session, "/opened_at"))?["session_id"].as_str()?.to_owned();
        Some(Status { conversation, state: None, background: false, process_started: None })
    }
}

fn turn_end(update: &Value) -> Entry {
    match text(update, "/stop_reason") {
        "end_turn" => Entry::TurnEnded { answer: None, subagents: false },
        "cancelled" => Entry::Interrupted,
        reason => Entry::Failed {
            message: update["agent_result"]
                .as_str()
                .map_or_else(|| format!("it stopped with `{reason}`"), str::to_owned),
            limit: reason == "rate_limit",
        },
    }
}

fn tokens(usage: &Value) -> Tokens {
    let cached = number(usage, "/cachedReadTokens");
    Tokens {
        input: number(usage, "/inputTokens").saturating_sub(cached),
        cached,
        output: number(usage, "/outputTokens"),
    }
}
