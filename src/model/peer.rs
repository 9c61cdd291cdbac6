//! What the two sides of a peer review say: findings, and audits of them.

use serde::{Deserialize, Serialize};

use super::review::{Remark, Severity};

/// The severities of a peer review.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub enum PeerSeverity {
    High,
    Medium,
    Low,
}

/// A finding as one peer proposes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Claim {
    pub severity: PeerSeverity,
    pub location: Option<String>,
    pub claim: String,
    pub evidence: Option<String>,
    pub consequence: Option<String>,
    pub validation: Option<String>,
}

/// What an auditor makes of the other peer's finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    Accept,
    Reject,
    Revise,
    NeedsEvidence,
    /// The audit did not mention the finding.
    LeftOut,
}

/// A [`Decision`], with the auditor's words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub decision: Decision,
    pub rationale: Option<String>,
    pub required: Option<String>,
    pub duplicate_of: Option<String>,
}

impl Claim {
    pub fn bare(severity: PeerSeverity, location: Option<String>, claim: String) -> Self {
        Self { severity, location, claim, evidence: None, consequence: None, validation: None }
    }
}

impl From<Remark> for Claim {
    fn from(remark: Remark) -> Self {
        Self::bare(remark.severity.into(), remark.location, remark.text)
    }
}

impl From<Severity> for PeerSeverity {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::P0 | Severity::P1 => Self::High,
            Severity::P2 => Self::Medium,
            _ => Self::Low,
        }
    }
}
