//! Everything that is specific to one agent CLI is in that CLI's folder: `profile.toml` describes its pane,
//! `transcript.rs` reads its records and `headless.rs` calls it. `BUILT_IN` is the one list of them.

mod agy;
mod claude;
mod codex;
mod composer;
mod copilot;
mod cursor;
pub mod effort;
pub mod frame;
mod gemini;
mod grok;
pub mod headless;
pub mod launch;
pub mod limit;
mod opencode;
pub mod profile;
pub mod reading;
mod registry;
pub mod screen;
#[cfg(test)]
mod tests;
pub mod tool_log;
pub mod transcript;

use std::path::Path;

use serde_json::Value;

use self::profile::Profile;
pub use self::registry::{Runners, UnknownRunner};
use self::transcript::Entry;
use crate::model::seat::PaneState;

static BUILT_IN: &[&BuiltIn] = &[
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &opencode::AGENT,
    &grok::AGENT,
    &copilot::AGENT,
    &cursor::AGENT,
    &agy::AGENT,
];

/// What an agent's folder provides.
struct BuiltIn {
    /// The text of the agent's `profile.toml`.
    profile: &'static str,
    /// `None` if the agent's transcripts cannot be read.
    dialect: Option<&'static dyn Dialect>,
    headless: &'static headless::Cli,
    overrides: Option<launch::FindOverrides>,
}

impl BuiltIn {
    fn name(&self) -> &'static str {
        self.headless.name
    }
}

/// What an agent says of itself in its status file.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    pub conversation: String,
    pub state: Option<PaneState>,
    /// A command runs in the background.
    pub background: bool,
    /// The kernel's start time of the process that wrote the file. It exposes a stale file, which outlives `kill -9`.
    pub process_started: Option<String>,
}

/// Reads the files that one CLI writes.
pub trait Dialect: Sync {
    /// What one record of a transcript means. Most mean nothing.
    fn entries(&self, record: &Value) -> Vec<Entry>;

    fn status(&self, _file: &Value, _pid: u32) -> Option<AgentStatus> {
        None
    }

    /// The name that the CLI has given a working directory, looked up in its file of projects.
    fn project(&self, _file: &Value, _cwd: &Path) -> Option<String> {
        None
    }

    /// Whether the transcript marks a turn's end. If not, a turn is over once it ends in an answer and the screen is idle.
    fn marks_end_of_turn(&self) -> bool {
        true
    }

    /// Whether the records of a tool call's start and end bear the times of those moments.
    fn times_tool_calls(&self) -> bool {
        false
    }

    /// Whether a database record is complete. The CLI fills records in as it goes.
    fn is_final(&self, _record: &Value) -> bool {
        true
    }
}

/// An agent CLI that `loop` can drive.
#[derive(Clone)]
pub struct Runner {
    pub name: String,
    pub profile: Profile,
    pub dialect: &'static dyn Dialect,
    pub overrides: Option<launch::FindOverrides>,
}

/// The string at a JSON pointer, or an empty one.
fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The count at a JSON pointer, or zero.
fn number(value: &Value, pointer: &str) -> u64 {
    value.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

/// The items of the array at a JSON pointer, or none.
fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Message content, which is either a string or a list of parts.
fn content(value: &Value, pointer: &str) -> String {
    let parts = items(value, pointer).iter().map(|part| text(part, "/text"));
    std::iter::once(text(value, pointer)).chain(parts).collect()
}
