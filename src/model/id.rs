//! Identifiers.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares an id that is a number behind a fixed prefix, and is stored as it is shown.
macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(into = "String", try_from = "String")]
        #[schemars(with = "String", extend("pattern" = concat!("^", $prefix, "[0-9]+$")))]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let number = match text.split_at_checked($prefix.len()) {
                    Some((prefix, digits)) if prefix.eq_ignore_ascii_case($prefix) => digits.parse().ok(),
                    _ => None,
                };
                number.map(Self).ok_or_else(|| format!("`{text}` is not an id such as {}3", $prefix))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

numbered_id!(
    /// Counts from 1 through all the loops on one piece of work.
    FindingId, "F"
);
numbered_id!(
    /// Counts from 1 through the whole repository.
    WaiverId, "W"
);
numbered_id!(
    /// tmux's own id, which outlasts renumbering and moves but not the server.
    PaneId, "%"
);
numbered_id!(
    /// Counts from 1 through the whole loop. A request that is asked again gets a new one.
    RequestId, "Q"
);

/// The worker, or a reviewer by its place in the set-up: `worker`, `r1`, `r2`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", extend("pattern" = "^(worker|r[0-9]+)$"))]
pub struct SeatId(pub usize);

impl SeatId {
    pub const WORKER: Self = Self(0);
}

impl fmt::Display for SeatId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::WORKER => f.pad("worker"),
            Self(number) => f.pad(&format!("r{number}")),
        }
    }
}

impl TryFrom<String> for SeatId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = if text == "worker" { Some(0) } else { text.strip_prefix('r').and_then(|n| n.parse().ok()) };
        number.map(Self).ok_or_else(|| format!("`{text}` is not a seat such as worker or r1"))
    }
}

impl From<SeatId> for String {
    fn from(id: SeatId) -> Self {
        id.to_string()
    }
}
