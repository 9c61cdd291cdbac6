//! OpenCode's messages, each with its parts, as the profile's query gives them.

use serde_json::Value;

use crate::agent::tool_log::{self, ToolNames};
use crate::agent::transcript::Entry;
use crate::agent::{Dialect, items, limit, number, text};
use crate::model::turn::Tokens;

const TOOLS: ToolNames =
    ToolNames { shell: &["bash"], edit: &["edit", "write", "patch", "apply_patch", "multiedit"], subagent: &["task"] };

/// Reads the transcripts of OpenCode.
pub struct OpenCode;

impl Dialect for OpenCode {
    fn entries(&self, record: &Value) -> Vec<Entry> {
        match text(record, "/role") {
            "user" => match said(record) {
                said if said.is_empty() && self.is_final(record) => vec![Entry::TurnStarted],
                said if said.is_empty() => Vec::new(),
                said => vec![Entry::Prompt(said)],
            },
            "assistant" if self.is_final(record) => step(record),
            "assistant" => {
                tools(record).filter(|tool| tool["state"]["status"] == "running").flat_map(started).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A message is written before its parts.
    fn is_final(&self, record: &Value) -> bool {
        if record["role"] == "user" {
            !items(record, "/parts").is_empty()
        } else {
            record["time"]["completed"].is_u64()
        }
    }
}

/// What OpenCode adds to a prompt by itself is marked as synthetic.
fn said(record: &Value) -> String {
    let parts = items(record, "/parts").iter().filter(|part| part["type"] == "text" && part["synthetic"] != true);
    parts.map(|part| text(part, "/text")).collect()
}

fn tools(record: &Value) -> impl Iterator<Item = &Value> {
    items(record, "/parts").iter().filter(|part| part["type"] == "tool")
}

fn started(tool: &Value) -> Vec<Entry> {
    TOOLS.started(text(tool, "/callID"), text(tool, "/tool"), text(tool, "/state/input/command"))
}

fn step(record: &Value) -> Vec<Entry> {
    let count = |name| number(&record["tokens"], name);
    let tokens = Tokens {
        input: count("/input").saturating_add(count("/cache/write")),
        cached: count("/cache/read"),
        output: count("/output").saturating_add(count("/reasoning")),
    };
    let mut entries = vec![Entry::Usage { message: number(record, "/time/created").to_string(), tokens }];
    entries.extend(tool_log::model(text(record, "/modelID")));
    for tool in tools(record) {
        entries.extend(started(tool));
        entries.extend(tool_log::ended(text(tool, "/callID"), tool["state"]["metadata"]["exit"].as_i64()));
    }
    entries.extend(ending(record));
    entries
}

fn ending(record: &Value) -> Option<Entry> {
    Some(match (text(record, "/error/name"), text(record, "/finish")) {
        ("MessageAbortedError", _) | ("", "") => Entry::Interrupted,
        // OpenCode compacts its context and goes on.
        ("ContextOverflowError", _) => Entry::Compacted,
        ("", _) if record["summary"] == true => Entry::Compacted,
        // Some providers say `stop` for a step that calls a tool.
        ("", "tool-calls" | "unknown") => return None,
        ("", _) if tools(record).next().is_some() => return None,
        ("", "stop") => Entry::TurnEnded { answer: Some(said(record)), subagents: false },
        ("", reason) => Entry::Failed { message: format!("its answer was cut off ({reason})"), limit: false },
        (name, _) => {
            let message = record["error"]["data"]["message"].as_str().unwrap_or(name).to_owned();
            let throttled = matches!(number(record, "/error/data/statusCode"), 429 | 529);
            Entry::Failed { limit: throttled || limit::is_limit(&message), message }
        }
    })
}
