//! What has happened in a loop: its cycles, with their reports and verdicts, its exchanges and its orders.

use serde::{Deserialize, Serialize};

use super::checks::CheckRun;
use super::request::Lane;
use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::change::Snapshot;
use crate::model::commands::CommandLog;
use crate::model::coverage::{Coverage, Part};
use crate::model::id::{FindingId, RequestId, SeatId};
use crate::model::location::Places;
use crate::model::reply::Response;
use crate::model::review::{Assessment, Verdict};
use crate::model::turn::{Failure, Tokens};
use crate::model::work::{Covered, Work};
use crate::redact::Masked;

/// The worker's account of its work, gathered over as many turns as it took.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub signal: Option<String>,
    pub answers: Vec<String>,
    pub responses: Vec<Response>,
    pub task: Option<String>,
    #[serde(default)]
    pub base: Option<String>,
    pub summary: Option<String>,
    pub validation: Option<String>,
    pub assisted: bool,
    /// What its transcript shows for those turns. `None` if none was read.
    #[serde(default)]
    pub commands: Option<CommandLog>,
}

impl Report {
    /// Its summary, or all of its words if it has no such section.
    pub fn summary(&self) -> String {
        self.summary.clone().unwrap_or_else(|| self.answers.join("\n\n"))
    }
}

/// One reviewer's verdict in one round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub reviewer: SeatId,
    pub verdict: Verdict,
    /// The reviewer found fault, and only a waiver or a setting made this a pass.
    pub excused: bool,
    pub findings: Vec<FindingId>,
    pub blocking: usize,
    pub evidence: Option<Assessment>,
    pub validation: Option<Assessment>,
    /// What it wrote outside its findings, such as the reason for a BLOCKED.
    #[serde(default)]
    pub other_words: String,
    /// The raw answer, relative to the loop's folder.
    pub answer: String,
    pub assisted: bool,
}

impl Judgement {
    /// The reviewer's own verdict, before any waiver or setting.
    pub fn said(&self) -> Verdict {
        if self.excused { Verdict::Issues } else { self.verdict }
    }
}

/// One review by every reviewer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    /// What was reviewed.
    #[serde(default)]
    pub snapshot: Option<Snapshot>,
    /// In state version 1, which had no snapshots, the name of its file in `fingerprints/`.
    pub fingerprint: Option<String>,
    /// The branch's whole change then. `None` for a document, and before state version 3.
    #[serde(default)]
    pub work: Option<Work>,
    #[serde(default)]
    pub covered: Option<Covered>,
    /// No reviewer raised anything that blocks, and the files stayed as they were.
    #[serde(default)]
    pub passed: bool,
    /// The findings that were last raised on this very change.
    #[serde(default)]
    pub unchanged: Vec<FindingId>,
    #[serde(default)]
    pub places: Places,
    #[serde(default)]
    pub coverage: Coverage,
    /// The parts that wait for their turn.
    #[serde(default)]
    pub unasked: Vec<(SeatId, Part)>,
    /// The user's notes, for those parts.
    #[serde(default)]
    pub notes: Vec<Masked>,
    /// The verdicts so far of the reviewers that have parts left.
    #[serde(default)]
    pub partial: Vec<Judgement>,
    #[serde(default)]
    pub checks: Vec<CheckRun>,
    /// The reviewers whose unconfirmed pass the user has accepted.
    #[serde(default)]
    pub accepted_passes: Vec<SeatId>,
    pub judgements: Vec<Judgement>,
    pub skipped: Vec<(SeatId, Failure)>,
    /// Paths that changed while it ran.
    pub changed: Vec<String>,
    pub void: bool,
}

/// The reviews of one version of the work, and the worker's answer to them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cycle {
    pub number: u32,
    pub started_at: Time,
    pub completed_at: Option<Time>,
    pub rounds: Vec<Round>,
    /// The findings that the worker is known to have received.
    pub sent: Vec<FindingId>,
    pub fixes: Vec<Report>,
    /// Its reviewers judge just the fixes since the cycle before.
    #[serde(default)]
    pub fixes_only: bool,
}

/// A request that arrived, and what it cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    pub request: RequestId,
    pub seat: SeatId,
    #[serde(default)]
    pub part: Option<Part>,
    pub cycle: u32,
    pub ask: Ask,
    pub sent_at: Time,
    pub ended_at: Option<Time>,
    pub tokens: Tokens,
    /// Only where the CLI reports it.
    pub usd: Option<f64>,
    /// Only where the CLI names it.
    #[serde(default)]
    pub model: Option<String>,
    pub answers: Vec<String>,
}

impl Exchange {
    pub fn lane(&self) -> Lane {
        Lane { seat: self.seat, part: self.part }
    }

    /// The request's text, relative to the loop's folder.
    pub fn file(&self) -> String {
        super::request::file_name(self.request, self.seat, self.ask)
    }
}

/// An order that was carried out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Steering {
    pub at: Time,
    pub cycle: u32,
    pub order: String,
}
