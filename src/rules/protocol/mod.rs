//! What differs between the kinds of loop: how each begins, what it reviews, and what its panel asks.
//!
//! Delivery, waiting, limits, second chances and recovery are the machine's, and the same for all. A protocol knows
//! nothing of the machine.

pub mod peer;
pub mod plan;
mod under_review;
pub mod verification;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::peer::Peer;
use self::plan::Plan;
pub use self::under_review::{UnderReview, WorkerAnswer};
use self::verification::Verification;
use crate::model::ask::Ask;
use crate::model::id::SeatId;
use crate::model::review::{Remark, Unreadable};
use crate::model::turn::Failure;

/// Which rules a loop follows, with the state that only they need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Protocol {
    Plan(Plan),
    Peer(Peer),
    Verification(Verification),
    /// Reviewers judge a change, and the worker, if there is one, fixes what they find.
    #[serde(untagged)]
    Review {
        #[serde(rename = "name")]
        first: FirstAsked,
    },
}

/// Who has the first turn in a review of a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FirstAsked {
    /// For its report, as under `loop start`.
    #[serde(rename = "review")]
    Worker,
    /// As under `loop review`.
    #[serde(rename = "quick")]
    Reviewers,
}

/// How a loop begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// The worker is asked for its report.
    Report,
    /// The reviewers are asked at once.
    Review,
    /// The protocol's [`Panel`] puts its questions.
    Panel,
}

impl Protocol {
    /// As `status --json` shows it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Review { first: FirstAsked::Worker } => "review",
            Self::Review { first: FirstAsked::Reviewers } => "quick",
            Self::Plan(_) => "plan",
            Self::Peer(_) => "peer",
            Self::Verification(_) => "verification",
        }
    }

    pub fn opening(&self) -> Opening {
        match self {
            Self::Review { first: FirstAsked::Worker } => Opening::Report,
            Self::Review { first: FirstAsked::Reviewers } | Self::Plan(_) => Opening::Review,
            Self::Peer(_) | Self::Verification(_) => Opening::Panel,
        }
    }

    pub fn under_review(&self) -> UnderReview<'_> {
        match self {
            Self::Plan(plan) => UnderReview::Plan(plan),
            Self::Review { .. } | Self::Peer(_) | Self::Verification(_) => UnderReview::Change,
        }
    }

    /// Whether its findings are about a branch's change, and are more than advice.
    pub fn judges_branch(&self) -> bool {
        matches!(self, Self::Review { .. } | Self::Peer(_))
    }

    pub fn panel(&self) -> Option<&dyn Panel> {
        match self {
            Self::Peer(peer) => Some(peer),
            Self::Verification(verification) => Some(verification),
            Self::Review { .. } | Self::Plan(_) => None,
        }
    }

    pub fn panel_mut(&mut self) -> Option<&mut dyn Panel> {
        match self {
            Self::Peer(peer) => Some(peer),
            Self::Verification(verification) => Some(verification),
            Self::Review { .. } | Self::Plan(_) => None,
        }
    }

    /// The protocols' template variables for a request to this seat. Those of the other protocols are null.
    pub fn variables(&self, seat: SeatId) -> BTreeMap<&'static str, Value> {
        let own = match self {
            Self::Plan(plan) => plan.variable(),
            Self::Peer(peer) => peer.variable(seat),
            Self::Verification(verification) => json!(verification),
            Self::Review { .. } => Value::Null,
        };
        let value = |name| if name == self.name() { own.clone() } else { Value::Null };
        sample_variables().into_keys().map(|name| (name, value(name))).collect()
    }
}

/// An example of each protocol's template variable, with which a project's own templates are tried at the start.
pub fn sample_variables() -> BTreeMap<&'static str, Value> {
    BTreeMap::from([
        ("plan", json!({"file": "x", "log": "x"})),
        ("peer", Peer::sample_variable()),
        ("verification", json!({"target": "x", "outputs": [["x", "x"]]})),
    ])
}

/// Agents that judge each other's words, with no worker in between. It says whom to ask, and takes their answers.
pub trait Panel {
    /// The questions that are open, at most one for each seat. With none, the panel is over.
    fn questions(&self) -> Vec<(SeatId, Ask)>;

    /// On the seat's `last_chance`, an answer with a minor flaw is taken as it is.
    fn take_answer(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable>;

    /// The seats that could not answer. The others go on without them.
    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)>;

    /// The findings that stand, each with who raised it.
    fn findings(&self) -> Vec<(SeatId, Remark)>;
}
