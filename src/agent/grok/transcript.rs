//! Grok's session updates, and its list of open sessions.

use serde_json::Value;

use crate::agent::tool_log::{self, ToolNames};
use crate::agent::transcript::Entry;
use crate::agent::{AgentStatus, Dialect, items, number, text};
use crate::model::turn::Tokens;

/// Tools are listed by kind, because their names change and their kinds do not.
const TOOLS: ToolNames = ToolNames { shell: &["execute"], edit: &["edit", "write"], subagent: &["task", "subagent"] };

/// Reads the transcripts of Grok.
pub struct Grok;

impl Dialect for Grok {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        let update = &record["params"]["update"];
        let (said, call) = (|| text(update, "/content/text").to_owned(), text(update, "/toolCallId"));
        let stream = number(record, "/params/_meta/streamStartMs");
        let entry = match text(update, "/sessionUpdate") {
            "user_message_chunk" if said().starts_with("<system-reminder") => Entry::TurnStarted,
            "user_message_chunk" => Entry::Prompt(said()),
            "agent_message_chunk" => {
                // A request that is tried again starts its text again.
                let said = Entry::Said { message: stream.to_string(), text: said(), last: false, cut_short: false };
                return vec![Entry::Stream(stream), said];
            }
            "tool_call" => {
                let (kind, command) = (text(update, "/_meta/x.ai~1tool/kind"), text(update, "/rawInput/command"));
                return [vec![Entry::Stream(stream)], TOOLS.started(call, kind, command)].concat();
            }
            "tool_call_update" if matches!(text(update, "/status"), "completed" | "failed") => {
                return tool_log::ended(call, update["rawOutput"]["exit_code"].as_i64());
            }
            "hook_execution"
                if update["event_name"] == "stop"
                    && items(update, "/runs").iter().any(|run| run["status"]["blocked"] == true) =>
            {
                Entry::Continued
            }
            "retry_state" if update["type"] == "exhausted" => Entry::Complaint(text(update, "/reason").to_owned()),
            "retry_state" => Entry::Retried,
            "turn_completed" => {
                let usage = Entry::Usage { message: String::new(), tokens: tokens(&update["usage"]) };
                // Grok also reports `end_turn` for a stream that the server closed early, but leaves that stream out of
                // this count.
                let whole = (update["stop_reason"] == "end_turn")
                    .then(|| Entry::WholeStreams(number(update, "/usage/modelCalls")));
                return [Some(usage), whole, Some(turn_end(update))].into_iter().flatten().collect();
            }
            _ => return Vec::new(),
        };
        tool_log::model(text(update, "/_meta/modelId")).into_iter().chain([entry]).collect()
    }

    /// An entry outlives `kill -9`, so if two entries have the same pid, the later one is the live process.
    fn status(&self, file: &Value, pid: u32) -> Option<AgentStatus> {
        let own = items(file, "").iter().filter(|session| session["pid"] == pid);
        let conversation = own.max_by_key(|session| text(session, "/opened_at"))?["session_id"].as_str()?.to_owned();
        Some(AgentStatus { conversation, state: None, background: false, process_started: None })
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
