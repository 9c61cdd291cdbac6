//! Where a finding comes from: a review, the user, a check, or a thread of a pull request.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::SeatId;

/// What first raised a finding.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Review,
    User,
    /// With its command.
    Check(String),
    Thread(Thread),
}

/// A teammate's thread on a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// GitHub's id of the thread's first comment, to which replies go.
    pub comment: u64,
    pub login: String,
    pub url: String,
}

impl Source {
    pub fn is_review(&self) -> bool {
        *self == Self::Review
    }

    pub fn thread(&self) -> Option<&Thread> {
        if let Self::Thread(thread) = self { Some(thread) } else { None }
    }

    /// Who wrote a finding from this source, as in "from …". A review's author is its reviewer.
    pub fn describe(&self) -> Option<String> {
        match self {
            Self::Review => None,
            Self::User => Some("the user".to_owned()),
            Self::Check(_) => Some("the project's checks".to_owned()),
            Self::Thread(thread) => Some(format!("{}, on the pull request", thread.login)),
        }
    }
}

/// Who said something about a finding: `r1`, `user`, `check` or `team`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", extend("pattern" = "^(r[0-9]+|user|check|team)$"))]
pub enum Author {
    Reviewer(SeatId),
    User,
    Check,
    Team,
}

impl Author {
    pub fn seat(self) -> Option<SeatId> {
        match self {
            Self::Reviewer(seat) => Some(seat),
            Self::User | Self::Check | Self::Team => None,
        }
    }
}

impl From<SeatId> for Author {
    fn from(seat: SeatId) -> Self {
        Self::Reviewer(seat)
    }
}

impl PartialEq<SeatId> for Author {
    fn eq(&self, seat: &SeatId) -> bool {
        self.seat() == Some(*seat)
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reviewer(seat) => seat.fmt(f),
            Self::User => f.pad("user"),
            Self::Check => f.pad("check"),
            Self::Team => f.pad("team"),
        }
    }
}

impl TryFrom<String> for Author {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_str() {
            "user" => Ok(Self::User),
            "check" => Ok(Self::Check),
            "team" => Ok(Self::Team),
            _ => SeatId::try_from(text).map(Self::Reviewer),
        }
    }
}

impl From<Author> for String {
    fn from(author: Author) -> Self {
        author.to_string()
    }
}
