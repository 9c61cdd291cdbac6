//! How a gate ended. `docs/headless.md` explains each status.

use std::fmt;

use anyhow::anyhow;
use serde::{Serialize, Serializer};

use crate::agent::headless::FaultKind;

/// The one line on stdout.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct GateReport {
    #[schemars(with = "String")]
    pub status: GateStatus,
    pub(super) attempt: Option<u64>,
    pub(super) continuation: Option<u64>,
    pub(super) continuation_state_path: Option<String>,
    pub(super) exit_code: Option<i32>,
    pub handoff_path: Option<String>,
    pub(super) output_path: Option<String>,
    pub(super) resumable: bool,
    pub(super) session_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) changed_paths: Vec<String>,
    /// Why the gate failed, redacted.
    #[serde(skip)]
    pub detail: Option<String>,
    #[serde(skip)]
    pub(super) answer: Option<String>,
}

/// Success, or the kind of failure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum GateStatus {
    Success,
    Timeout,
    /// This runner is not installed.
    Unavailable(String),
    AttemptCapExceeded,
    AuthFailure,
    BudgetRequired,
    CompletionFailure,
    ContinuationRejected,
    ContinuationStateFailure,
    CostLogFailure,
    InvalidMarker,
    #[default]
    OtherError,
    PersistenceFailure,
    ProvenanceFailure,
    RoundCapExceeded,
    RoundStateFailure,
    SetupFailure,
}

impl fmt::Display for GateStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Success => "success",
            Self::Timeout => "timeout",
            Self::Unavailable(runner) => return write!(f, "{runner}_unavailable"),
            Self::AttemptCapExceeded => "attempt_cap_exceeded",
            Self::AuthFailure => "auth_failure",
            Self::BudgetRequired => "budget_required",
            Self::CompletionFailure => "completion_failure",
            Self::ContinuationRejected => "continuation_rejected",
            Self::ContinuationStateFailure => "continuation_state_failure",
            Self::CostLogFailure => "cost_log_failure",
            Self::InvalidMarker => "invalid_marker",
            Self::OtherError => "other_error",
            Self::PersistenceFailure => "persistence_failure",
            Self::ProvenanceFailure => "provenance_failure",
            Self::RoundCapExceeded => "round_cap_exceeded",
            Self::RoundStateFailure => "round_state_failure",
            Self::SetupFailure => "setup_failure",
        })
    }
}

impl Serialize for GateStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<FaultKind> for GateStatus {
    fn from(kind: FaultKind) -> Self {
        match kind {
            FaultKind::Auth => Self::AuthFailure,
            FaultKind::Timeout => Self::Timeout,
            FaultKind::Provenance => Self::ProvenanceFailure,
            FaultKind::Incomplete => Self::CompletionFailure,
            FaultKind::Limit | FaultKind::Empty | FaultKind::Cancelled | FaultKind::Other => Self::OtherError,
        }
    }
}

/// A status and its cause.
pub(super) struct GateError(pub GateStatus, pub anyhow::Error);

/// Gives an error the status with which the gate ends.
pub(super) trait OrFail<T> {
    fn or_fail(self, status: GateStatus) -> Result<T, GateError>;
}

impl<T> OrFail<T> for anyhow::Result<T> {
    fn or_fail(self, status: GateStatus) -> Result<T, GateError> {
        self.map_err(|error| GateError(status, error))
    }
}

pub(super) fn require(holds: bool, status: GateStatus, detail: &str) -> Result<(), GateError> {
    if holds { Ok(()) } else { Err(GateError(status, anyhow!("{detail}"))) }
}
