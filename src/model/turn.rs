//! What a seat reports about a request: how far it got, what the agent is doing, and how each turn ended.

use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;
use super::review::Unreadable;
use crate::redact::Masked;

/// Stands between two parts of an answer, where the agent had meant to stop and a hook or its CLI had it go on.
pub const CONTINUATION: &str = "\n\n<!-- the agent was made to go on -->\n\n";

/// How far a prompt has got. Each stage is saved before the keys that it announces are sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub enum Stage {
    #[default]
    Waiting,
    /// The reset command in the composer, if there is one, is ours.
    Resetting {
        at: Time,
    },
    Pasted {
        at: Time,
    },
    /// The prompt may have arrived, so it is never pasted again.
    Entered {
        at: Time,
    },
    Confirmed,
}

impl Stage {
    pub fn is_unsent(self) -> bool {
        matches!(self, Self::Waiting | Self::Resetting { .. })
    }
}

/// Where to go on reading an agent's transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub transcript: PathBuf,
    pub offset: u64,
    /// The record at the offset is our own prompt.
    pub prompt: bool,
    /// The user has typed into the conversation since our prompt.
    pub assisted: bool,
    /// The agent has sent a command to the background since our prompt.
    pub backgrounded: bool,
}

/// What a request cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Tokens {
    /// Input that was not read from the vendor's cache.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Tokens {
    /// For a vendor whose count of input includes what it read from its cache.
    pub fn from_total_input(input: u64, cached: u64, output: u64) -> Self {
        Self { input: input.saturating_sub(cached), cached, output }
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.cached).saturating_add(self.output)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
    }
}

/// How a turn ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answered(Masked),
    /// A rate or usage limit, with the time at which it lifts if the agent states one.
    Limited {
        message: Masked,
        until: Option<Time>,
    },
    /// The model refused the request for its length.
    TooLong(Masked),
    Failed(Masked),
    Interrupted,
    /// The agent lost the request: it fell idle after a compaction, or its process was ended.
    Swallowed,
}

/// Work that outlives a turn and will start another by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Background {
    Commands,
    Subagents,
}

/// Something that an agent did, by its transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "lowercase")]
pub enum ToolUse {
    /// The status is `None` where the transcript has none.
    Command { line: String, exit: Option<i64> },
    /// It called one of its tools for changing files.
    Edit,
}

/// One turn of an agent's, from a prompt to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Turn {
    pub ending: Ending,
    pub background: Option<Background>,
    pub tokens: Tokens,
    /// Just past this turn.
    pub cursor: Cursor,
    /// `None` if no transcript was read.
    pub tool_uses: Option<Vec<ToolUse>>,
    /// As the CLI names it, if it does.
    pub model: Option<String>,
}

impl Turn {
    /// A turn of which only the ending is known.
    pub fn bare(ending: Ending, cursor: Cursor) -> Self {
        Self { ending, background: None, tokens: Tokens::default(), cursor, tool_uses: None, model: None }
    }
}

/// What an agent that has a request is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    /// It shows life: new output, a running tool or a subagent.
    Working,
    /// In mid-turn, with no sign of life.
    Silent {
        since: Time,
    },
    /// Between turns, while a command that it started still runs.
    Background,
    Idle,
    Held(Hold),
}

impl Activity {
    /// How long this must last before an answer that was given with work still running is taken as the last word.
    pub fn answer_stands_after(self) -> Option<Duration> {
        match self {
            // The turn that follows background work starts a moment after that work ends.
            Self::Idle => Some(Duration::from_secs(4)),
            // The command may be a server that never ends.
            Self::Background => Some(Duration::from_mins(1)),
            _ => None,
        }
    }
}

/// Something in a pane that the loop must wait out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    Dialog,
    Draft,
    Scrolled,
    InputOff,
    Suspended,
    Compacting,
    TooSmall,
    Unrecognised,
}

impl Hold {
    /// An agent that is still starting shows such a screen too.
    pub fn is_unreadable(self) -> bool {
        matches!(self, Self::TooSmall | Self::Unrecognised)
    }

    /// Follows the name of a pane.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Dialog => "shows a dialog; answer it",
            Self::Draft => "has a draft in its composer; send or clear it",
            Self::Scrolled => "is in copy-mode; leave it with q",
            Self::InputOff => "has its input turned off; turn it on with `tmux select-pane -e`",
            Self::Suspended => "has its agent in the background; bring it back with `fg`",
            Self::Compacting => "is compacting its context; that ends by itself",
            Self::TooSmall => "is too small for its agent's composer to be read; enlarge it",
            Self::Unrecognised => "shows a screen that loop does not know; see `loop explain`",
        }
    }
}

/// Why a seat could not serve a request. Each sentence follows the seat's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    #[error("is lost: {0}")]
    Lost(String),
    #[error("did not take the request: {0}")]
    Undelivered(String),
    #[error("has a hook that rejected the prompt: {0}")]
    Rejected(String),
    #[error("may or may not have the request: Enter was pressed, but its transcript does not show it")]
    DeliveryUnknown,
    #[error("still had its old conversation after a reset")]
    NotFresh,
    #[error("showed no sign of life within the reply timeout")]
    Silent,
    #[error("ended its turn with an error: {0}")]
    Error(String),
    #[error("gave an unreadable answer twice: {0}")]
    Unreadable(Unreadable),
    #[error("wrote more than a plain pass, and then gave neither a plain PASS nor a list of changes; read {}{}", .answer.display(), .reply.as_ref().map(|it| format!(" and {}", it.display())).unwrap_or_default())]
    Unconfirmed {
        answer: PathBuf,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply: Option<PathBuf>,
    },
    #[error("kept the loop waiting for longer than --max-wait allows")]
    WaitedTooLong,
    #[error("hit a limit that lifts at {}, later than --max-wait allows: {message}", .until.format("%F %R UTC"))]
    LongLimit { until: Time, message: String },
}
