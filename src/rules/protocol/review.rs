//! The review loop of `loop start`: the worker reports, reviewers judge, and the worker fixes what they find.

use serde::{Deserialize, Serialize};

use super::{Next, Opening, Rules};
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::FindingStatus;
use crate::rules::machine::outcome::Reason;

/// The rules of the review loop, which need no state of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewLoop;

impl Rules for ReviewLoop {
    fn name(&self) -> &'static str {
        "review"
    }

    fn opening(&self) -> Opening {
        Opening::Report
    }
}

pub(super) fn after_findings(state: &Loop) -> Next {
    let rejected = state.blocking().filter(|it| it.status() == FindingStatus::Open && it.is_disputed());
    let rejected: Vec<_> = rejected.map(|finding| finding.id).collect();
    if !rejected.is_empty() {
        Next::Escalate(Reason::DisputeRejected(rejected))
    } else if state.is_last_cycle() {
        Next::Escalate(Reason::CycleLimit)
    } else {
        Next::Fix
    }
}

pub(super) fn after_fixes(state: &Loop) -> Option<Reason> {
    let stuck: Vec<_> = state.blocking().filter(|finding| finding.awaits_worker()).map(|finding| finding.id).collect();
    (!stuck.is_empty()).then_some(Reason::Stuck(stuck))
}
