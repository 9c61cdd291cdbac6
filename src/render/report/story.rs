//! What a report says of a loop's branch: how it stands, and its other reviews.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::public;
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::model::text::excerpt;
use crate::rules::machine::Loop;
use crate::rules::standing::check::Check;

const BRIEF: usize = 120;

/// A loop's branch, as it is now.
#[derive(Debug, Default)]
pub struct Story {
    pub check: Option<Check>,
    /// The commit that has just the files which passed, if one has.
    pub commit: Option<String>,
    /// The branch's other loops, oldest first.
    pub loops: Vec<Loop>,
}

/// Another loop on the same branch.
#[derive(Serialize, JsonSchema)]
pub struct OtherLoop {
    id: String,
    status: &'static str,
    /// Empty for a list of findings that people added.
    reviewers: Vec<String>,
    /// The loop's findings that no later loop has taken over.
    findings: Vec<OtherFinding>,
}

#[derive(Serialize, JsonSchema)]
struct OtherFinding {
    id: FindingId,
    severity: Severity,
    location: Option<String>,
    /// The finding's opening words.
    text: String,
    /// Who raised it, in Markdown, unless a reviewer did.
    from: Option<String>,
    fate: &'static str,
    waiver: Option<String>,
}

impl Story {
    /// Each finding is told once, by `state` or else by the latest loop that has it.
    pub(super) fn other_loops(&self, state: &Loop) -> Vec<OtherLoop> {
        let mut told: BTreeSet<_> = state.ledger().iter().map(|finding| state.origin_of(finding)).collect();
        let mut others = Vec::new();
        for other in self.loops.iter().rev() {
            let cut = |text: &str| excerpt(&public::relative(other, text), BRIEF);
            let untold = other.ledger().iter().filter(|finding| told.insert(other.origin_of(finding)));
            let findings = untold.map(|finding| OtherFinding {
                id: finding.id,
                severity: finding.severity(),
                location: finding.latest().remark.location.as_deref().map(cut),
                text: cut(&finding.own_words()),
                from: (!finding.source.is_review()).then(|| public::byline(finding)),
                fate: finding.status().name(),
                waiver: finding.waiver().map(cut),
            });
            others.insert(
                0,
                OtherLoop {
                    id: other.id().to_owned(),
                    status: if other.ended_with_findings() { "findings" } else { other.status() },
                    reviewers: other.reviewers().map(|seat| public::agent(other, seat)).collect(),
                    findings: findings.collect(),
                },
            );
        }
        others
    }
}
