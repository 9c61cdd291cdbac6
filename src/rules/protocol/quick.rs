//! `loop review`: the reviewers are asked at once, with no report. With a worker seated, it goes on as a review loop.

use serde::{Deserialize, Serialize};

use super::{Next, Opening, Rules, review};
use crate::model::id::SeatId;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::Reason;

/// The rules of a quick review, which need no state of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuickReview;

impl Rules for QuickReview {
    fn name(&self) -> &'static str {
        "quick"
    }

    fn opening(&self) -> Opening {
        Opening::Review
    }

    fn after_findings(&self, state: &Loop) -> Next {
        match state.seat(SeatId::WORKER) {
            Some(_) => review::after_findings(state),
            None => Next::End(Reason::Findings),
        }
    }
}
