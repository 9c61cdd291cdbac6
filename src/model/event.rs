//! What a loop tells the world: the lines of its log, and the few notices that call the user.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Time;
use crate::redact::Masked;

/// What a line of the log is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Started,
    Sent,
    Ready,
    Review,
    Verdict,
    Retry,
    Skipped,
    Void,
    NeedsYou,
    Cleared,
    Steered,
    Clean,
    Escalated,
    Warning,
}

/// One line of a loop's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Event {
    pub at: Time,
    pub kind: EventKind,
    pub cycle: u32,
    pub message: String,
}

/// Why the user is notified.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    Clean,
    Escalated,
    NeedsYou,
}

/// A call for the user, kept in the state until it has been sent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub event: NoticeKind,
    pub id: String,
    pub reason: Masked,
    /// What the user should do, where the reason does not say it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub next_step: Option<String>,
    pub cycle: u32,
    pub blocking_findings_open: usize,
    pub artifacts: PathBuf,
}
