//! Plan review: a review loop about one document, in which the worker has the last word on each point.
//!
//! There is no ready report, a rejected point goes round again in place of escalating, and the last round is
//! arbitrated too.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::WorkerAnswer;
use crate::model::id::FindingId;
use crate::model::reply::{Disposition, Reply, Response};
use crate::model::review::{Remark, Review, Severity, Verdict};
use crate::rules::answer::{Arbitration, read_arbitration, read_reply};

pub const LOG: &str = "PLAN-REVIEW-LOG.md";
/// Holds the raw answers of every plan review.
pub const FOLDER: &str = ".plan-reviews";

/// The plan under review, and the log of its review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The three paths are relative to the worktree.
    pub file: String,
    pub log_file: String,
    pub raw_folder: String,
    pub title: String,
    /// The entries of the log after its heading. They are only ever added to.
    pub entries: Vec<LogEntry>,
}

/// One section of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub text: String,
    /// The name and content of the file that keeps a reviewer's raw answer.
    pub raw: Option<(String, String)>,
}

impl Plan {
    /// What the other reviewers of this round have said is left out, so that each judges alone.
    pub(super) fn variable(&self) -> Value {
        let answered = self.entries.iter().rposition(|entry| entry.raw.is_none()).map_or(0, |last| last + 1);
        let log: Vec<_> = self.entries[..answered].iter().map(|entry| entry.text.as_str()).collect();
        json!({"file": self.file, "log": log.join("\n\n")})
    }
}

/// An approval stands over nits and minor points, and a call to revise stands even if it lists no point.
pub(super) fn interpret(review: Review, answer: &str) -> Review {
    let Review { stated, mut findings, mut other_words, is_plain, .. } = review;
    if stated == Verdict::Pass {
        findings.retain(|finding| finding.severity < Severity::P3);
    } else if stated == Verdict::Issues && findings.iter().all(|finding| finding.severity == Severity::StyleOnly) {
        findings = vec![Remark { severity: Severity::P2, location: None, text: answer.trim().to_owned() }];
        other_words.clear();
    }
    Review { stated, findings, evidence: None, validation: None, other_words, is_plain }
}

pub(super) fn read_worker(answer: &str, open: &[FindingId]) -> WorkerAnswer {
    let arbitration = read_arbitration(answer);
    let reply = Reply {
        responses: arbitration.as_ref().map(|arbitration| responses(arbitration, open)).unwrap_or_default(),
        asks_question: read_reply(answer).asks_question,
        ..Reply::default()
    };
    WorkerAnswer { reply, is_complete: arbitration.is_some() }
}

/// The worker's word on each open point that it speaks of.
fn responses(arbitration: &Arbitration, open: &[FindingId]) -> Vec<Response> {
    // Items that name no point can be told apart only by a reader, so each unnamed point gets all of them.
    let unnamed = |items: &[String]| {
        let items: Vec<_> = items.iter().filter(|item| !open.iter().any(|&id| cites(item, id))).cloned().collect();
        (!items.is_empty()).then(|| items.join("\n"))
    };
    let (accepted, rejected) = (unnamed(&arbitration.accepted), unnamed(&arbitration.rejected));
    let response = |&finding: &FindingId| {
        let about = |items: &[String]| items.iter().find(|item| cites(item, finding)).cloned();
        let (disposition, reason) = match (about(&arbitration.rejected), about(&arbitration.accepted)) {
            (Some(reason), _) => (Disposition::Disputed, reason),
            (None, Some(reason)) => (Disposition::Fixed, reason),
            (None, None) if rejected.is_some() => (Disposition::Disputed, rejected.clone()?),
            (None, None) => (Disposition::Fixed, accepted.clone()?),
        };
        Some(Response { finding, disposition, reason, duplicate_of: None })
    };
    open.iter().filter_map(response).collect()
}

/// Whether the item answers that point. It answers those that it begins with, or else all that it names:
/// "F2: needless, now that F1 is done" says nothing of F1.
fn cites(item: &str, id: FindingId) -> bool {
    let words = || item.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "and"));
    let leading: Vec<_> =
        words().map_while(|word| word.parse::<FindingId>().ok().filter(|_| word.starts_with('F'))).collect();
    if leading.is_empty() { words().any(|word| word == id.to_string()) } else { leading.contains(&id) }
}
