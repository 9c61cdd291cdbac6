//! What the user allows a headless agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Claude Code's ceiling for one request, where none is given.
pub const DEFAULT_BUDGET_USD: f64 = 5.0;

/// What a headless agent may do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    #[default]
    ReadOnly,
    /// Any command, unsandboxed, with your own permissions
    Full,
}

/// A reviewer of the user's own: a command that reads a request on stdin and prints its answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnCommand {
    pub command: Vec<String>,
    /// Variables that it gets beyond the allowlist.
    #[serde(default)]
    pub env: Vec<String>,
}

/// All that the user allows the headless agents of one loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permissions {
    pub access: Access,
    /// Names only. Their values are never stored.
    pub env: Vec<String>,
    pub max_budget_usd: Option<f64>,
    pub own_commands: BTreeMap<String, OwnCommand>,
}

/// Having none is fine, since a default stands in.
pub fn is_budget(usd: Option<f64>) -> bool {
    usd.is_none_or(|usd| usd.is_finite() && usd > 0.0)
}
