//! A seat in a flag or a setting.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a reviewer sits, as the user writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(
    with = "String",
    description = "new:RUNNER[:MODEL], headless:RUNNER[:MODEL], or in the user's file a tmux target."
)]
pub enum SeatSpec {
    /// A tmux target.
    Pane(String),
    New {
        runner: String,
        model: Option<String>,
    },
    Headless {
        runner: String,
        model: Option<String>,
    },
}

impl FromStr for SeatSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((kind @ ("new" | "headless"), rest)) = text.split_once(':') else {
            return Ok(Self::Pane(text.to_owned()));
        };
        let (runner, model) = rest.split_once(':').map_or((rest, None), |(runner, model)| (runner, Some(model)));
        let (runner, model) = (runner.to_owned(), model.map(model_name).transpose()?);
        Ok(if kind == "new" { Self::New { runner, model } } else { Self::Headless { runner, model } })
    }
}

impl TryFrom<String> for SeatSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for SeatSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, runner, model) = match self {
            Self::Pane(target) => return f.write_str(target),
            Self::New { runner, model } => ("new", runner, model),
            Self::Headless { runner, model } => ("headless", runner, model),
        };
        match model {
            Some(model) => write!(f, "{kind}:{runner}:{model}"),
            None => write!(f, "{kind}:{runner}"),
        }
    }
}

impl From<SeatSpec> for String {
    fn from(seat: SeatSpec) -> Self {
        seat.to_string()
    }
}

/// Any name will do that cannot be taken for a flag or break a log.
pub fn model_name(name: &str) -> Result<String, String> {
    let fits = (1..=128).contains(&name.chars().count()) && !name.starts_with('-') && !name.contains(char::is_control);
    let rule = "a model's name has 1 to 128 characters, no control character, and no `-` in front";
    if fits { Ok(name.to_owned()) } else { Err(rule.to_owned()) }
}
