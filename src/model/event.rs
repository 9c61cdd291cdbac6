//! What a loop tells the world: the lines of its log, and the few notices that call a person.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    pub kind: EventKind,
    pub cycle: u32,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    Clean,
    Escalated,
    NeedsYou,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub event: NoticeKind,
    pub id: String,
    pub reason: String,
    pub cycle: u32,
    pub blocking_findings_open: usize,
    pub artifacts: PathBuf,
}
