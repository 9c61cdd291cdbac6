//! The kinds of request.

use serde::{Deserialize, Serialize};

use super::review::Unreadable;

/// What a request asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    Report,
    Fix,
    /// The worker's turn ended without the ready line.
    Reminder,
    Validation,
    /// A note that came too late for any other request.
    Note,
    Closing,
    Review,
    Restate(Unreadable),
    /// Whether the other words of a pass ask for a change.
    Confirm,
    Propose,
    Audit,
    Revise,
    Verify,
}

impl Ask {
    /// Also the name of its template.
    pub fn name(self) -> &'static str {
        match self {
            Self::Report => "report",
            Self::Fix => "fix",
            Self::Reminder => "reminder",
            Self::Validation => "validation",
            Self::Note => "note",
            Self::Closing => "closing",
            Self::Review => "review",
            Self::Restate(_) => "restate",
            Self::Confirm => "confirm",
            Self::Propose => "propose",
            Self::Audit => "audit",
            Self::Revise => "revise",
            Self::Verify => "verify",
        }
    }

    /// Whoever judges does so with no memory of an earlier question.
    pub fn starts_afresh(self) -> bool {
        matches!(self, Self::Review | Self::Propose | Self::Audit | Self::Revise | Self::Verify)
    }
}
