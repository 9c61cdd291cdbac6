//! Each CLI's headless mode: its arguments, and how to read its output. Every guard is in `gate`, once for all.

mod agy;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod grok;
mod opencode;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limit::is_limit;
use crate::model::headless::Access;
use crate::model::text::uncoloured;
use crate::model::turn::Tokens;

pub static CLIS: [&Cli; 8] =
    [&claude::CLI, &codex::CLI, &gemini::CLI, &grok::CLI, &opencode::CLI, &copilot::CLI, &cursor::CLI, &agy::CLI];

pub fn find(name: &str) -> Option<&'static Cli> {
    CLIS.into_iter().find(|cli| cli.name == name)
}

pub struct Cli {
    pub name: &'static str,
    /// As the review file names it.
    pub title: &'static str,
    /// Whose models it runs. `None` where the user's own settings decide.
    pub provider: Option<&'static str>,
    pub programs: &'static [&'static str],
    pub install: &'static str,
    /// `None` for a CLI that is known only from its documentation.
    pub tested_version: Option<&'static str>,
    /// Prefixes of its vendor's variables.
    pub variables: &'static [&'static str],
    /// Prefixes among those that describe the session of an agent that calls us.
    pub withheld: &'static [&'static str],
    /// What keeps it from writing.
    pub read_only_by: &'static str,
    /// It has a shell even when read-only, so it can run `git diff` itself.
    pub read_only_shell: bool,
    pub takes_budget: bool,
    pub sessions: Sessions,
    pub history: Option<History>,
    pub gateway: Option<&'static Gateway>,
    /// The arguments that print its flags.
    pub help: &'static [&'static str],
    pub invoke: fn(&Call<'_>) -> Invocation,
    pub read: fn(&Output<'_>) -> Envelope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sessions {
    /// It takes an id of ours.
    Assigned,
    /// It picks an id, and prints it as it starts.
    Announced,
    /// An unfinished conversation cannot be named.
    None,
}

/// Where it keeps a conversation.
pub struct History {
    pub home_variable: &'static str,
    /// Below `HOME`, without that variable.
    pub home: &'static str,
    /// A glob below that, with `{id}`.
    pub files: &'static str,
}

/// How it is sent through a proxy, which must then get no other credential of the user's.
pub struct Gateway {
    /// The address and the token. Only the two together count.
    pub variables: [&'static str; 2],
    /// A file in its home, whose `env` may hold them.
    pub settings: &'static str,
    pub header_variable: &'static str,
    /// The header with which it passes for its interactive self, with `{version}`.
    pub identity: &'static str,
}

pub struct Call<'a> {
    pub prompt: &'a str,
    pub access: Access,
    pub model: Option<&'a str>,
    pub session: &'a str,
    pub resume: bool,
    pub directory: &'a Path,
    /// A private folder for the files of this one call.
    pub scratch: &'a Path,
    pub budget_usd: f64,
    pub more_directories: &'a [PathBuf],
    /// Its output is watched for signs of life.
    pub streaming: bool,
    pub as_root: bool,
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: Option<String>,
    /// To write before it starts.
    pub files: Vec<(PathBuf, String)>,
    /// A file that it writes, and that is part of its output.
    pub result_file: Option<PathBuf>,
    pub variables: BTreeMap<&'static str, String>,
    /// Variables that the user's own values override.
    pub defaults: BTreeMap<&'static str, String>,
}

impl Invocation {
    fn new(words: &[&str]) -> Self {
        Self::default().with(words)
    }

    fn with(mut self, words: &[&str]) -> Self {
        self.arguments.extend(words.iter().map(|&word| word.to_owned()));
        self
    }

    fn by_access(self, call: &Call<'_>, read_only: &[&str], full: &[&str]) -> Self {
        self.with(if call.access == Access::ReadOnly { read_only } else { full })
    }

    /// One word with `=`, so that the value cannot be taken for anything else.
    fn flag(mut self, name: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.arguments.extend(value.map(|value| format!("{name}={value}")));
        self
    }

    fn session(self, call: &Call<'_>) -> Self {
        self.flag(if call.resume { "--resume" } else { "--session-id" }, Some(call.session))
    }

    fn reading(mut self, prompt: impl Into<String>) -> Self {
        self.stdin = Some(prompt.into());
        self
    }
}

pub struct Output<'a> {
    /// `None` if a signal ended it.
    pub exit: Option<i32>,
    pub stdout: &'a str,
    pub stderr: &'a str,
    pub result_file: &'a str,
}

impl Output<'_> {
    /// The JSON objects on stdout, one a line or spread over several. Other lines are passed over.
    fn events(&self) -> Vec<Value> {
        let (mut events, mut rest) = (Vec::new(), self.stdout);
        while !rest.is_empty() {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let object = rest.starts_with('{').then(|| values.next()?.ok()).flatten();
            let after = rest.get(if object.is_some() { values.byte_offset() } else { 0 }..).unwrap_or_default();
            events.extend(object);
            rest = after.split_once('\n').map_or("", |(_, next)| next);
        }
        events
    }

    /// An answer counts only from a process that also ended well. Without one, the last that it said is the cause.
    fn judge(&self, answer: Option<Result<String, Fault>>) -> Result<String, Fault> {
        match answer {
            Some(Err(fault)) => Err(fault),
            Some(Ok(text)) if self.exit == Some(0) && !text.trim().is_empty() => Ok(text),
            _ if self.exit == Some(0) => Err(Fault::new(FaultKind::Empty, "it exited with code 0 and no answer")),
            _ => {
                let said = if self.stderr.trim().is_empty() { self.stdout } else { self.stderr };
                let last: Vec<_> = said.trim().lines().rev().filter(|line| !line.starts_with('{')).take(3).collect();
                let ended =
                    self.exit.map_or("a signal ended it".to_owned(), |code| format!("it exited with code {code}"));
                let words: Vec<_> = std::iter::once(ended.as_str()).chain(last.into_iter().rev()).collect();
                Err(Fault::of(0, &words.join(": ")))
            }
        }
    }
}

/// The last event of a kind.
fn last<'a>(events: &'a [Value], kind: &str) -> Option<&'a Value> {
    events.iter().rfind(|event| event["type"] == kind)
}

/// The first string that any event has at the pointer.
fn first_text(events: &[Value], pointer: &str) -> Option<String> {
    events.iter().find_map(|event| event.pointer(pointer)?.as_str()).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A CLI's result, once it has been checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub answer: Result<String, Fault>,
    pub session: Option<String>,
    /// In the CLI's own words, for the cost log.
    pub usage: Option<Value>,
    pub tokens: Tokens,
    /// Only where the CLI reports it.
    pub usd: Option<f64>,
}

impl Envelope {
    pub fn bare(answer: Result<String, Fault>) -> Self {
        Self { answer, session: None, usage: None, tokens: Tokens::default(), usd: None }
    }

    /// What a command of the user's own printed.
    pub fn plain(output: &Output<'_>) -> Self {
        Self::bare(output.judge(Some(Ok(uncoloured(output.stdout)))))
    }

    /// Fails an answer that comes without its conversation or, if `with_tokens`, without both token counts.
    fn vouched(mut self, with_tokens: bool) -> Self {
        let counted = |usage: &Value| usage["input_tokens"].is_u64() && usage["output_tokens"].is_u64();
        let missing = match &self.session {
            None => Some("a session id"),
            Some(_) => {
                (with_tokens && !self.usage.as_ref().is_some_and(counted)).then_some("input_tokens and output_tokens")
            }
        };
        if let (Ok(_), Some(missing)) = (&self.answer, missing) {
            let why = format!("its output lacks {missing}, so its format may have changed; see `loop doctor`");
            self.answer = Err(Fault::new(FaultKind::Provenance, &why));
        }
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    Auth,
    Limit,
    /// The answer cannot be tied to a conversation.
    Provenance,
    /// The turn did not run to its end.
    Incomplete,
    Empty,
    Timeout,
    Cancelled,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: &str) -> Self {
        Self { kind, message: message.to_owned() }
    }

    /// Tells the kind from the HTTP status, or else from the wording. It is given only the text of failed runs.
    fn of(status: u64, message: &str) -> Self {
        static AUTH: LazyLock<Regex> = LazyLock::new(|| {
            let phrases = r"\b40[13]\b|unauthori[sz]ed|forbidden|authenticat|not logged in|(invalid|missing|incorrect)[ _](x-)?api[ _-]key";
            Regex::new(&format!("(?i-u){phrases}")).expect("constant pattern")
        });
        let kind = match status {
            401 | 403 => FaultKind::Auth,
            429 | 529 => FaultKind::Limit,
            _ if AUTH.is_match(message) => FaultKind::Auth,
            _ if is_limit(message) => FaultKind::Limit,
            _ => FaultKind::Other,
        };
        Self::new(kind, message)
    }
}
