//! A waiver that outlasts its loop.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;
use super::id::{FindingId, WaiverId};
use super::review::Remark;
use crate::redact::Masked;

/// The user's decision that a finding needs no fix. It holds in every loop of the repository while its code is there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiver {
    pub id: WaiverId,
    /// The loop in which it was given.
    pub loop_id: String,
    /// The finding's id in that loop.
    pub finding: FindingId,
    pub at: Time,
    pub reason: Masked,
    #[serde(flatten)]
    pub remark: Remark,
    pub anchor: Anchor,
}

/// The code that a waiver is about, as hashes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Anchor {
    /// A run of `count` lines, wherever in the file it has moved. The finding's own line is `offset` lines into it.
    Lines { path: String, count: usize, offset: usize, hash: String },
    /// For a finding that names a file and no line in it.
    File { path: String, hash: String },
    /// For one that names no file.
    Tree { tree: String },
}

impl Anchor {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Lines { path, .. } | Self::File { path, .. } => Some(path),
            Self::Tree { .. } => None,
        }
    }
}
