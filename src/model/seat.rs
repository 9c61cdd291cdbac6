//! Who takes part in a loop, and where they sit.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Time;
use super::id::{PaneId, SeatId};

/// Set in a reviewer's environment, so that it cannot start reviews of its own.
pub const REVIEWER_VARIABLE: &str = "LOOP_REVIEWER";

/// A pane beyond doubt: a restarted server counts from `%0` again, and `respawn-pane` keeps the id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PaneRef {
    pub socket: PathBuf,
    pub server_pid: u32,
    pub server_started: u64,
    pub id: PaneId,
    pub pid: u32,
}

/// Whether a pane takes input, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PaneState {
    Idle,
    Draft,
    Busy,
    Dialog,
    Error,
    Scrolled,
    Shell,
    Dead,
    Unknown,
}

impl PaneState {
    /// After an error the composer is empty and waiting, just as when idle.
    pub fn takes_input(self) -> bool {
        matches!(self, Self::Idle | Self::Error)
    }
}

impl fmt::Display for PaneState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a seat does in a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Worker,
    Required,
    Optional,
}

/// Where a seat's agent runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Place {
    /// A pane of the user's. It is never closed.
    Given { pane: PaneRef },
    /// A read-only pane that the loop opened.
    Opened { pane: PaneRef, model: Option<String>, at: Time },
    /// A process of its own for each request.
    Headless { model: Option<String> },
}

/// The worker or one reviewer of a loop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub id: SeatId,
    pub role: Role,
    pub runner: String,
    pub place: Place,
    /// The reasoning effort that its agent was started with, if one was chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// Why its answers do not come from its own transcript, which makes them weaker evidence.
    pub fallback: Option<String>,
    /// Empty for a pane of the user's.
    #[serde(default)]
    pub account: Account,
}

impl Seat {
    /// The model that its agent was asked to run.
    pub fn model(&self) -> Option<&str> {
        match &self.place {
            Place::Opened { model, .. } | Place::Headless { model } => model.as_deref(),
            Place::Given { .. } => None,
        }
    }

    pub fn label(&self) -> String {
        self.pane()
            .map_or_else(|| format!("headless {}", self.runner), |pane| format!("{} in {}", self.runner, pane.id))
    }

    pub fn pane(&self) -> Option<&PaneRef> {
        match &self.place {
            Place::Given { pane } | Place::Opened { pane, .. } => Some(pane),
            Place::Headless { .. } => None,
        }
    }
}

/// `r1 (codex in %5)`.
impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.label())
    }
}

/// A proxy or certificate setting, which every reviewer needs to reach its vendor.
pub fn is_network_variable(name: &str) -> bool {
    const NETWORK: [&str; 9] = [
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",
    ];
    NETWORK.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Where a reviewer's sign-in came from when its loop started. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// The names of the variables that were set for it.
    pub variables: Vec<String>,
    /// The values of those that only name folders, and `PATH`.
    pub folders: std::collections::BTreeMap<String, String>,
    /// The worker's process had the same values.
    pub shared_with_worker: bool,
}
