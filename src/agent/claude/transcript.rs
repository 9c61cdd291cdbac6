//! Claude Code's transcript and status file.

use serde_json::Value;

use crate::agent::tool_log::{self, ToolNames};
use crate::agent::transcript::Entry;
use crate::agent::{AgentStatus, Dialect, content, items, number, text};
use crate::model::seat::PaneState;
use crate::model::turn::Tokens;

const TOOLS: ToolNames = ToolNames {
    shell: &["Bash", "PowerShell"],
    edit: &["Edit", "Write", "MultiEdit", "NotebookEdit"],
    subagent: &["Agent", "Task"],
};

/// Reads the transcripts of Claude Code.
pub struct Claude;

impl Dialect for Claude {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        if record["isSidechain"] == true {
            let tool = |entry| match entry {
                Entry::ToolStarted(call) => Some(Entry::SubagentTool(call)),
                Entry::ToolEnded(_) => Some(entry),
                _ => None,
            };
            let tools = assistant(record).into_iter().chain(user(record)).filter_map(tool);
            return usage(record).into_iter().chain(tools).collect();
        }
        match (text(record, "/type"), text(record, "/subtype")) {
            ("user", _) => user(record),
            ("assistant", _) if record["isApiErrorMessage"] == true => vec![Entry::Failed {
                message: content(record, "/message/content"),
                limit: record["error"] == "rate_limit" || matches!(number(record, "/apiErrorStatus"), 429 | 529),
            }],
            ("assistant", _) => assistant(record),
            ("system", "turn_duration") => {
                vec![Entry::TurnEnded { answer: None, subagents: number(record, "/pendingBackgroundAgentCount") > 0 }]
            }
            ("system", "compact_boundary") => vec![Entry::Compacted],
            // A prompt that joins a running turn gets no `user` record.
            ("attachment", _) if text(record, "/attachment/type") == "queued_command" => {
                let prompt = content(record, "/attachment/prompt");
                let typed = matches!(text(record, "/attachment/commandMode"), "" | "prompt") && !is_injected(&prompt);
                if typed { vec![Entry::Prompt(prompt)] } else { Vec::new() }
            }
            _ => Vec::new(),
        }
    }

    fn times_tool_calls(&self) -> bool {
        true
    }

    fn status(&self, file: &Value, _pid: u32) -> Option<AgentStatus> {
        Some(AgentStatus {
            conversation: file["sessionId"].as_str()?.to_owned(),
            state: match text(file, "/status") {
                "idle" | "shell" => Some(PaneState::Idle),
                "busy" => Some(PaneState::Busy),
                "waiting" => Some(PaneState::Dialog),
                _ => None,
            },
            background: file["status"] == "shell",
            process_started: file["procStart"].as_str().map(str::to_owned),
        })
    }
}

fn user(record: &Value) -> Vec<Entry> {
    let results = items(record, "/message/content").iter().filter(|block| block["type"] == "tool_result");
    let is_backgrounded = record["toolUseResult"]["backgroundTaskId"].is_string();
    let ended =
        |block| tool_log::ended(text(block, "/tool_use_id"), exit_status(record, block).filter(|_| !is_backgrounded));
    let mut entries: Vec<_> = results.flat_map(ended).collect();
    if is_backgrounded {
        entries.push(Entry::Backgrounded);
    }
    let said = content(record, "/message/content");
    if said.starts_with("[Request interrupted by user") {
        entries.push(Entry::Interrupted);
    } else if record["promptSource"] == "system" || text(record, "/origin/kind") == "task-notification" {
        entries.push(Entry::TurnStarted);
    } else if entries.is_empty()
        && record["isMeta"] != true
        && record["isCompactSummary"] != true
        && !is_injected(&said)
    {
        entries.push(Entry::Prompt(said));
    }
    entries
}

/// Claude Code records an exit status only for a failure. It does not count some statuses as failures, such as `grep`'s 1.
fn exit_status(record: &Value, result: &Value) -> Option<i64> {
    if result["is_error"] == true {
        content(result, "/content").strip_prefix("Exit code ")?.split_whitespace().next()?.parse().ok()
    } else {
        let details = &record["toolUseResult"];
        (details["returnCodeInterpretation"].is_null() && details["interrupted"] != true).then_some(0)
    }
}

/// Slash commands, shell mode and notices are logged as if they were prompts.
fn is_injected(said: &str) -> bool {
    ["<command-", "<local-command-", "<bash-", "<task-notification", "<system-reminder"]
        .iter()
        .any(|opening| said.starts_with(opening))
}

/// Each block of a message is a record of its own, under the message's id.
fn assistant(record: &Value) -> Vec<Entry> {
    let stop = text(record, "/message/stop_reason");
    let blocks = items(record, "/message/content").iter().flat_map(|block| match text(block, "/type") {
        "text" => vec![Entry::Said {
            message: text(record, "/message/id").to_owned(),
            text: text(block, "/text").to_owned(),
            last: matches!(stop, "end_turn" | "stop_sequence" | "refusal"),
            cut_short: stop == "max_tokens",
        }],
        "tool_use" => TOOLS.started(text(block, "/id"), text(block, "/name"), text(block, "/input/command")),
        _ => Vec::new(),
    });
    blocks.chain(usage(record)).chain(tool_log::model(text(record, "/message/model"))).collect()
}

fn usage(record: &Value) -> Option<Entry> {
    let usage = record.pointer("/message/usage")?;
    let tokens = Tokens {
        input: number(usage, "/input_tokens").saturating_add(number(usage, "/cache_creation_input_tokens")),
        cached: number(usage, "/cache_read_input_tokens"),
        output: number(usage, "/output_tokens"),
    };
    Some(Entry::Usage { message: text(record, "/message/id").to_owned(), tokens })
}
