//! GitHub Copilot CLI's session events.

use serde_json::Value;

use super::transcript::Entry;
use super::{Dialect, items, number, text};
use crate::model::turn::Tokens;

pub struct Copilot;

impl Dialect for Copilot {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let data = &record["data"];
        let (said, call) = (|| text(data, "/content").to_owned(), || text(data, "/toolCallId").to_owned());
        let entry = match text(record, "/type") {
            "session.usage_record" => {
                let usage = Entry::Usage { message: text(record, "/id").to_owned(), tokens: tokens(&data["usage"]) };
                // Past the limit it has the model go on, and records only the last piece. A filter it does not mention.
                let is_cut = matches!(text(data, "/usage/finishReason"), "length" | "content_filter");
                let truncated = is_cut.then_some(Entry::Truncated);
                return std::iter::once(usage).chain(truncated).collect();
            }
            // A subagent writes into its parent's file.
            _ if record["agentId"].is_string() || data["parentToolCallId"].is_string() => return Vec::new(),
            "user.message" if said().starts_with("<system_notification") => Entry::TurnStarted,
            "user.message" => Entry::Prompt(said()),
            "assistant.message" => Entry::Said {
                message: text(data, "/messageId").to_owned(),
                text: said(),
                last: items(data, "/toolRequests").is_empty() && !said().is_empty() && data["phase"] != "commentary",
                cut_short: false,
            },
            "tool.execution_start" => Entry::ToolStarted(call()),
            "tool.execution_complete" => Entry::ToolEnded(call()),
            // It follows every request to the model, also one that calls a tool or fails.
            "assistant.turn_end" => Entry::StepEnded,
            "session.compaction_complete" => Entry::Compacted,
            "session.error" => Entry::Failed {
                message: text(data, "/message").to_owned(),
                limit: matches!(text(data, "/errorType"), "rate_limit" | "quota") || data["statusCode"] == 429,
            },
            "abort" => Entry::Interrupted,
            _ => return Vec::new(),
        };
        vec![entry]
    }
}

fn tokens(usage: &Value) -> Tokens {
    let cached = number(usage, "/cacheReadTokens");
    Tokens {
        input: number(usage, "/inputTokens").saturating_sub(cached),
        cached,
        output: number(usage, "/outputTokens"),
    }
}
