//! The types of settings that take only some strings.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::id::SeatId;
use crate::model::review::Severity;
use crate::redact::Masked;

/// Turns a setting's checked type into the plain type that a loop's state has for it.
pub(super) trait Stored<T> {
    fn stored(self) -> T;
}

impl<T> Stored<T> for T {
    fn stored(self) -> T {
        self
    }
}

impl Stored<u32> for NonZeroU32 {
    fn stored(self) -> u32 {
        self.get()
    }
}

impl Stored<Option<u64>> for Option<NonZeroU64> {
    fn stored(self) -> Option<u64> {
        self.map(NonZeroU64::get)
    }
}

impl Stored<Severity> for BlockingSeverity {
    fn stored(self) -> Severity {
        self.0
    }
}

impl Stored<Duration> for TimeLimit {
    fn stored(self) -> Duration {
        self.0
    }
}

impl Stored<Option<Duration>> for Option<TimeLimit> {
    fn stored(self) -> Option<Duration> {
        self.map(|limit| limit.0)
    }
}

impl Stored<Option<Masked>> for Option<Prompt> {
    fn stored(self) -> Option<Masked> {
        self.filter(|prompt| !prompt.0.trim().is_empty()).map(|prompt| prompt.0.into())
    }
}

// Text for an agent. Blank text counts as none. This is no doc comment, because that would enter the schema.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prompt(String);

/// P0, P1, P2, P3 or nit, in any case.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", extend("pattern" = "^([Pp][0-3]|[Nn][Ii][Tt])$"))]
pub struct BlockingSeverity(pub Severity);

impl TryFrom<String> for BlockingSeverity {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        blocking_severity(&word).map(Self)
    }
}

/// Nothing milder than a nit can block.
pub fn blocking_severity(word: &str) -> Result<Severity, String> {
    word.parse()
        .ok()
        .filter(|&it| it != Severity::StyleOnly)
        .ok_or_else(|| format!("`{word}` cannot block; use P0, P1, P2, P3 or nit"))
}

/// A time above zero, such as 90s or 10m.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct TimeLimit(#[serde(serialize_with = "humantime_serde::serialize")] pub Duration);

impl<'de> Deserialize<'de> for TimeLimit {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time: Duration = humantime_serde::deserialize(deserializer)?;
        if time.is_zero() {
            Err(serde::de::Error::custom("give a time above zero, such as 10m"))
        } else {
            Ok(Self(time))
        }
    }
}

/// Accepts only a plain ref, because a project's file can set it and reviewers will put it in a command.
pub fn git_ref(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/._-~^@{}+#".contains(c));
    if is_plain && !name.is_empty() && !name.starts_with('-') {
        Ok(name.to_owned())
    } else {
        Err(format!("`{name}` is not a git ref; give a branch, tag or commit as the base"))
    }
}

/// A reviewer and its concern, such as r2=security.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Focus {
    pub seat: SeatId,
    pub concern: String,
}

impl TryFrom<String> for Focus {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.split_once('=').map(|(seat, concern)| (seat.trim().to_lowercase().try_into(), concern.trim()));
        match parts {
            Some((Ok(seat), concern)) if seat != SeatId::WORKER && !concern.is_empty() => {
                Ok(Self { seat, concern: concern.to_owned() })
            }
            _ => Err("give a reviewer and its concern, as in r2=security".to_owned()),
        }
    }
}

impl From<Focus> for String {
    fn from(focus: Focus) -> Self {
        format!("{}={}", focus.seat, focus.concern)
    }
}

/// A reviewer and its reasoning effort, such as r1=low.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Effort {
    pub seat: SeatId,
    pub level: String,
}

impl Effort {
    /// Whether `chosen` may give the seat less effort than `usual` does. A CLI's own choice may be high.
    pub fn is_lowered(seat: SeatId, usual: &[Self], chosen: &[Self]) -> bool {
        const RISING: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
        let [usual, chosen] =
            [usual, chosen].map(|all| all.iter().rfind(|it| it.seat == seat).map(|it| it.level.as_str()));
        let rank = |level| RISING.iter().position(|known| *known == level);
        let ranks = rank(usual.unwrap_or("high")).zip(rank(chosen.unwrap_or("medium")));
        usual != chosen && ranks.is_none_or(|(usual, chosen)| chosen < usual)
    }
}

impl TryFrom<String> for Effort {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_word = |level: &str| level.chars().all(|c| c.is_ascii_alphanumeric());
        match Focus::try_from(text) {
            Ok(Focus { seat, concern }) if is_word(&concern) => Ok(Self { seat, level: concern.to_lowercase() }),
            _ => Err("give a reviewer and its effort, as in r1=low".to_owned()),
        }
    }
}

impl From<Effort> for String {
    fn from(effort: Effort) -> Self {
        format!("{}={}", effort.seat, effort.level)
    }
}
