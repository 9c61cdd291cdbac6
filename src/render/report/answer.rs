//! The reply that tells a teammate's thread what became of its finding.

use schemars::JsonSchema;
use serde::Serialize;

use super::pull_request::{MARKER_START, quote};
use crate::model::id::FindingId;
use crate::model::reply::Disposition;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;

/// One reply in a thread that `loop add --pr` took.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ThreadAnswer {
    pub finding: FindingId,
    /// GitHub's id of the thread's first comment.
    pub comment: u64,
    pub url: String,
    pub state: ThreadState,
    /// The reply's text. Its first line is a marker that names the state.
    pub body: String,
}

/// How a thread's finding stands on the pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ThreadState {
    Open,
    Disputed,
    Waived,
    Fixed,
}

impl ThreadState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Disputed => "disputed",
            Self::Waived => "waived",
            Self::Fixed => "fixed",
        }
    }

    /// The state that a reply names, if it is one of loop's.
    pub fn told_by(body: &str) -> Option<Self> {
        [Self::Open, Self::Disputed, Self::Waived, Self::Fixed].into_iter().find(|it| body.starts_with(&it.marker()))
    }

    fn marker(self) -> String {
        format!("{MARKER_START}answer {} -->", self.name())
    }
}

impl ThreadAnswer {
    /// `None` for a finding that comes from no thread.
    pub fn of(state: &Loop, finding: &Finding, now: ThreadState) -> Option<Self> {
        let thread = finding.source.thread()?;
        let worker = |wanted: &[Disposition]| {
            let (_, reason) = finding.response().filter(|(disposition, _)| wanted.contains(disposition))?;
            Some(("The worker says", reason?))
        };
        let (sentence, words) = match now {
            ThreadState::Open => ("is still open.", worker(&[Disposition::CannotFix, Disposition::NeedsHuman])),
            ThreadState::Disputed => {
                ("is disputed, and stays open until a person decides.", worker(&[Disposition::Disputed]))
            }
            ThreadState::Waived => ("is waived.", finding.waiver().map(|reason| ("The reason", reason))),
            ThreadState::Fixed => (
                "is fixed: the work has changed, and its review did not raise this again.",
                worker(&[Disposition::Fixed]),
            ),
        };
        let mut body = format!("{}\nCross-review: this is **{}**, which {sentence}", now.marker(), finding.id);
        if let Some((who, words)) = words.filter(|(_, words)| !words.trim().is_empty()) {
            body += &format!("\n\n{who}:\n\n{}", quote(state, words));
        }
        Some(Self { finding: finding.id, comment: thread.comment, url: thread.url.clone(), state: now, body })
    }
}
