//! A question put to one seat, from the moment it is decided until it is answered.

use serde::{Deserialize, Serialize};

use super::state::Loop;
use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::coverage::Part;
use crate::model::id::{FindingId, RequestId, SeatId};
use crate::model::turn::{Activity, Cursor, Hold, Stage};
use crate::redact::Masked;

/// Why a seat waits for the user, or at least why the user should know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    Held(Hold),
    /// Silent in a turn that is not ours, so the request cannot go out.
    Occupied,
    Limited,
    Question,
    Interrupted,
    /// Its turns end without a ready line or a verdict, and asking again is not the loop's part.
    NoAnswer,
}

/// An answer, with the file that keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub text: Masked,
    pub file: String,
    pub assisted: bool,
}

/// The second chances that a seat has had. They pass from a request to its follow-ups.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retries {
    pub asked_again: bool,
    pub asked_validation: bool,
    /// The prompt was lost to a compaction or to a reset that did not happen.
    pub resent: bool,
    /// How often the user has cleared the conversation.
    #[serde(default)]
    pub clears: u32,
    /// It was under way when another part's failure stopped the loop, so its own failure may have that same cause.
    #[serde(default)]
    pub outlived_failure: bool,
    pub limits: u32,
    pub limited_since: Option<Time>,
}

/// A seat, and the part of the change that it is asked about. A lane has at most one open request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub seat: SeatId,
    pub part: Option<Part>,
}

impl From<SeatId> for Lane {
    fn from(seat: SeatId) -> Self {
        Self { seat, part: None }
    }
}

/// One prompt for one seat, until it is answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub id: RequestId,
    pub seat: SeatId,
    /// `None` unless it is about a change to code.
    #[serde(default)]
    pub part: Option<Part>,
    pub ask: Ask,
    /// Marks the prompt, so that it can be found in the agent's transcript.
    pub tag: String,
    /// The agent must forget its conversation first.
    pub fresh: bool,
    pub notes: Vec<Masked>,
    pub findings: Vec<FindingId>,
    #[serde(flatten)]
    pub stage: Stage,
    /// When the tag was first pasted. No transcript can hold it from before then.
    pub pasted_at: Option<Time>,
    /// Until a follow-up is sent this is its predecessor's, whose answer may yet come.
    pub cursor: Option<Cursor>,
    pub not_before: Option<Time>,
    pub retries: Retries,
    pub activity: Activity,
    pub activity_since: Time,
    /// The last answer of a turn that left work running. It stands if no other turn follows.
    pub provisional: Option<Answer>,
    /// The pass that an `Ask::Confirm` is about, or the request for changes that an `Ask::Restate` is about.
    #[serde(default)]
    pub unconfirmed: Option<Answer>,
    /// Why its last turn left it waiting for the user.
    pub stalled: Option<Wait>,
    /// What the user was last told about it.
    pub told: Option<Wait>,
}

pub(super) fn file_name(id: RequestId, seat: SeatId, ask: Ask) -> String {
    format!("requests/{id}-{seat}-{}.md", ask.name())
}

impl Request {
    pub fn lane(&self) -> Lane {
        Lane { seat: self.seat, part: self.part }
    }

    /// Relative to the loop's folder.
    pub fn file(&self) -> String {
        file_name(self.id, self.seat, self.ask)
    }

    pub(super) fn show(&mut self, activity: Activity, now: Time) {
        if self.activity != activity {
            (self.activity, self.activity_since) = (activity, now);
        }
    }
}

impl Loop {
    /// Opens a request in place of any that the lane has.
    pub(super) fn ask(&mut self, lane: impl Into<Lane>, ask: Ask) -> &mut Request {
        let lane @ Lane { seat, part } = lane.into();
        self.close_request(lane);
        let id = self.next_request();
        let findings = if ask == Ask::Fix { self.findings_for_worker() } else { Vec::new() };
        self.requests.push_mut(Request {
            id,
            seat,
            part,
            ask,
            tag: format!("{}-{}", self.id, id.0),
            fresh: ask.starts_afresh(),
            notes: Vec::new(),
            findings,
            stage: Stage::Waiting,
            pasted_at: None,
            cursor: None,
            not_before: None,
            retries: Retries::default(),
            activity: Activity::Idle,
            activity_since: self.now,
            provisional: None,
            unconfirmed: None,
            stalled: None,
            told: None,
        })
    }

    /// Asks something more in the conversation of an earlier request.
    pub(super) fn follow_up(&mut self, earlier: &Request, ask: Ask) -> &mut Request {
        let request = self.ask(earlier.lane(), ask);
        request.fresh = false;
        request.cursor = earlier.cursor.clone();
        request.retries = earlier.retries.clone();
        if ask == earlier.ask {
            request.notes = earlier.notes.clone();
            request.unconfirmed = earlier.unconfirmed.clone();
        }
        request
    }

    /// Gives each unsent request a new id, so that it is written again with what has changed since.
    pub(super) fn revise_unsent(&mut self) {
        let findings = self.findings_for_worker();
        let mut requests = std::mem::take(&mut self.requests);
        for request in requests.iter_mut().filter(|request| request.stage.is_unsent()) {
            request.id = self.next_request();
            if request.ask == Ask::Fix {
                request.findings = findings.clone();
            }
        }
        self.requests = requests;
    }

    pub(super) fn close_request(&mut self, lane: impl Into<Lane>) {
        let lane = lane.into();
        self.requests.retain(|request| request.lane() != lane);
    }

    pub(super) fn request_mut(&mut self, id: RequestId) -> Option<&mut Request> {
        self.requests.iter_mut().find(|request| request.id == id)
    }

    /// Whether the first keys of a request may go out.
    pub fn may_send(&self, request: &Request, now: Time) -> bool {
        self.is_running() && !self.paused() && request.not_before.is_none_or(|time| now >= time)
    }

    /// Where the seat's next answer is kept, relative to the loop's folder.
    pub fn next_answer_file(&self, request: &Request) -> String {
        let exchange = self.exchanges.iter().rfind(|exchange| exchange.lane() == request.lane());
        let (id, earlier) = exchange.map_or((request.id, 0), |exchange| (exchange.request, exchange.answers.len()));
        format!("answers/{id}-{}-{}.md", request.seat, earlier + 1)
    }

    pub(super) fn findings_for_worker(&self) -> Vec<FindingId> {
        self.ledger.ids(|finding| finding.awaits_worker())
    }

    fn next_request(&mut self) -> RequestId {
        self.last_request = RequestId(self.last_request.0 + 1);
        self.last_request
    }
}
