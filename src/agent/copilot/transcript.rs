//! GitHub Copilot CLI's session events.

use serde_json::Value;

use crate::agent::tool_log::{self, ToolNames};
use crate::agent::transcript::Entry;
use crate::agent::{Dialect, items, number, text};
use crate::model::turn::Tokens;

const TOOLS: ToolNames = ToolNames {
    shell: &["bash", "powershell"],
    edit: &["edit", "create", "apply_patch", "str_replace_editor"],
    subagent: &["task", "read_agent"],
};

/// Reads the transcripts of Copilot CLI.
pub struct Copilot;

impl Dialect for Copilot {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let data = &record["data"];
        let (said, call) = (|| text(data, "/content").to_owned(), text(data, "/toolCallId"));
        let entry = match text(record, "/type") {
            "session.usage_record" => {
                let usage = Entry::Usage { message: text(record, "/id").to_owned(), tokens: tokens(&data["usage"]) };
                // After the output limit Copilot has the model go on, and records only the last piece. It does not
                // record a filter.
                let is_cut = matches!(text(data, "/usage/finishReason"), "length" | "content_filter");
                let truncated = is_cut.then_some(Entry::Truncated);
                return std::iter::once(usage).chain(truncated).collect();
            }
            // A subagent writes into its parent's file. Only its tools matter, as signs of life.
            kind if record["agentId"].is_string() || data["parentToolCallId"].is_string() => match kind {
                "tool.execution_start" => Entry::SubagentTool(call.to_owned()),
                "tool.execution_complete" => Entry::ToolEnded(call.to_owned()),
                _ => return Vec::new(),
            },
            "user.message" if said().starts_with("<system_notification") => Entry::TurnStarted,
            "user.message" => Entry::Prompt(said()),
            "assistant.message" => Entry::Said {
                message: text(data, "/messageId").to_owned(),
                text: said(),
                last: items(data, "/toolRequests").is_empty() && !said().is_empty() && data["phase"] != "commentary",
                cut_short: false,
            },
            "tool.execution_start" => {
                return TOOLS.started(call, text(data, "/toolName"), text(data, "/arguments/command"));
            }
            "tool.execution_complete" => return tool_log::ended(call, data["shellExecution"]["exitCode"].as_i64()),
            "hook.end" if data["hookType"] == "agentStop" && data["output"]["decision"] == "block" => Entry::Continued,
            // This event follows every request to the model, even one that calls a tool or fails.
            "assistant.turn_end" => Entry::StepEnded,
            "session.compaction_complete" => Entry::Compacted,
            "session.error" => Entry::Failed {
                message: text(data, "/message").to_owned(),
                limit: matches!(text(data, "/errorType"), "rate_limit" | "quota") || data["statusCode"] == 429,
            },
            "abort" => Entry::Interrupted,
            _ => return Vec::new(),
        };
        tool_log::model(text(data, "/model")).into_iter().chain([entry]).collect()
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
