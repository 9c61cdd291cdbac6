//! What the worker said, once it has been read.

use serde::{Deserialize, Serialize};

use super::id::FindingId;

/// The worker's answer to one finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disposition {
    Fixed,
    Disputed,
    CannotFix,
    NeedsHuman,
}

impl Disposition {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Disputed => "disputed",
            Self::CannotFix => "cannot-fix",
            Self::NeedsHuman => "needs-human",
        }
    }
}

/// The worker's answer to one finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    pub finding: FindingId,
    pub disposition: Disposition,
    pub reason: String,
    /// The finding that says the same. Its disposition counts for both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<FindingId>,
}

/// The line with which the worker asks for a review.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadyLine {
    /// The line as written.
    pub text: String,
    pub cycle: Option<u32>,
}

/// One answer of the worker's. Sections hold its exact words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    pub ready: Option<ReadyLine>,
    pub responses: Vec<Response>,
    pub task: Option<String>,
    pub base: Option<String>,
    pub summary: Option<String>,
    pub validation: Option<String>,
    /// It ends by asking its user something.
    pub asks_question: bool,
}
