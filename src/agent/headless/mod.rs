//! What each agent's `headless.rs` fills in: its arguments, and how to read its output. The guards are in `seat::headless`.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::launch::Host;
use super::limit::is_limit;
use crate::model::headless::Access;
use crate::model::text::uncoloured;
use crate::model::turn::Tokens;

/// The headless mode of every built-in agent.
pub fn all() -> impl Iterator<Item = &'static Cli> {
    super::BUILT_IN.iter().map(|agent| agent.headless)
}

pub fn find(name: &str) -> Option<&'static Cli> {
    all().find(|cli| cli.name == name)
}

/// One agent's headless mode.
pub struct Cli {
    pub name: &'static str,
    /// The agent's name in the review file.
    pub title: &'static str,
    /// The provider whose models the CLI runs. `None` if the user's own settings decide.
    pub provider: Option<&'static str>,
    pub programs: &'static [&'static str],
    pub install: &'static str,
    /// Prefixes of the vendor's environment variables.
    pub variables: &'static [&'static str],
    /// Finds the variable prefixes of the provider that the user's settings, or the given model, choose.
    pub provider_variables: fn(&Host<'_>, Option<&str>) -> Vec<String>,
    /// `None` if the CLI cannot report whether it is signed in without calling a model.
    pub sign_in: Option<SignIn>,
    /// Prefixes of variables that are not passed on, because they describe the session of an agent that called `loop`.
    pub withheld: &'static [&'static str],
    /// How the profile's `launch.read_only` keeps the CLI from writing, in words for `loop doctor`.
    pub read_only_by: &'static str,
    pub takes_budget: bool,
    /// The CLI attaches, or may attach, the file that an `@path` in the prompt names, and cannot be told not to.
    pub attaches_files: bool,
    pub sessions: Sessions,
    /// A glob of the files that keep a conversation, below the agent's folder and with `{id}`.
    pub history: Option<&'static str>,
    pub gateway: Option<&'static Gateway>,
    /// The arguments that make the CLI print its flags.
    pub help: &'static [&'static str],
    pub invoke: fn(&Call<'_>) -> Invocation,
    pub read: fn(&Captured<'_>) -> Envelope,
    /// Reads the tool's name and input from an output event that calls a tool.
    pub tool_call: fn(&Value) -> Option<(&str, &Value)>,
}

impl Cli {
    /// `None` for a CLI that is known only from its documentation.
    pub fn tested_version(&self) -> Option<String> {
        super::Runner::headless(self.name)?.profile.tested
    }

    /// What a line of output shows the CLI doing, such as `Read src/a.rs`.
    pub fn activity(&self, line: &[u8]) -> Option<String> {
        let event = serde_json::from_slice(line).ok()?;
        let (tool, input) = (self.tool_call)(&event)?;
        let subject = input.as_str().or_else(|| input.as_object()?.values().find_map(Value::as_str));
        Some(format!("{tool} {}", subject.unwrap_or_default()))
    }
}

/// How to ask a CLI whether it is signed in.
pub struct SignIn {
    pub arguments: &'static [&'static str],
    /// `None` if the output does not say.
    pub read: fn(&Captured<'_>, &Host<'_>) -> Option<bool>,
}

/// The variables that keep a CLI from attaching the file that an `@path` names.
pub const NO_ATTACHMENTS: [&str; 1] = [super::claude::NO_ATTACHMENTS];

/// The variables by which the AWS SDKs find an account.
pub(super) const AWS_VARIABLES: &[&str] = &["AWS_"];
/// The variables by which the Google Cloud SDKs find an account. Gemini's API keys are not among them.
pub(super) const GOOGLE_CLOUD_VARIABLES: &[&str] =
    &["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_", "GCLOUD_PROJECT", "CLOUDSDK_", "CLOUD_ML_", "VERTEX_"];

/// How a CLI names its conversations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sessions {
    /// The CLI takes an id that `loop` chooses.
    Assigned,
    /// The CLI picks an id, and prints it at the start.
    Announced,
    /// An unfinished conversation cannot be named.
    None,
}

/// How a CLI is sent through a proxy. The proxy must get no other credential of the user's.
pub struct Gateway {
    /// The variables for the proxy's address and token. They count only if both are set.
    pub variables: [&'static str; 2],
    /// A settings file in the CLI's folder, whose `env` may set those variables.
    pub settings: &'static str,
    pub header_variable: &'static str,
    /// The header that identifies the CLI as its interactive version, with a `{version}` placeholder.
    pub identity: &'static str,
}

/// What a CLI's command line is made from.
pub struct Call<'a> {
    pub prompt: &'a str,
    pub access: Access,
    /// The arguments from the profile's `launch` table that enforce the access.
    pub policy: &'a [String],
    pub model: Option<&'a str>,
    pub session: &'a str,
    pub resume: bool,
    pub directory: &'a Path,
    /// A private folder for the files of this one call.
    pub scratch: &'a Path,
    pub budget_usd: f64,
    pub more_directories: &'a [PathBuf],
    /// The CLI's output is watched for signs of life.
    pub streaming: bool,
    pub as_root: bool,
}

/// A CLI's command line, input and variables for one call.
#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: Option<String>,
    /// Files to write before the CLI starts.
    pub files: Vec<(PathBuf, String)>,
    /// A file that the CLI writes as part of its output.
    pub result_file: Option<PathBuf>,
    pub variables: BTreeMap<&'static str, String>,
    /// Variables that the user's own values override.
    pub defaults: BTreeMap<&'static str, String>,
    /// On SIGTERM the CLI drops the unfinished turn from its conversation, which then cannot be resumed.
    pub forgets_on_sigterm: bool,
}

impl Invocation {
    pub(super) fn new(words: &[&str]) -> Self {
        Self::default().with(words)
    }

    pub(super) fn with(mut self, words: &[&str]) -> Self {
        self.arguments.extend(words.iter().map(|&word| word.to_owned()));
        self
    }

    /// Adds the profile's policy, and the arguments that lift every limit if the call has full access.
    pub(super) fn policy(mut self, call: &Call<'_>, full: &[&str]) -> Self {
        self.arguments.extend_from_slice(call.policy);
        self.with(if call.access == Access::Full { full } else { &[] })
    }

    /// Adds `name=value` as one argument, so that the value cannot be taken for a flag.
    pub(super) fn flag(mut self, name: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.arguments.extend(value.map(|value| format!("{name}={value}")));
        self
    }

    pub(super) fn session(self, call: &Call<'_>) -> Self {
        self.flag(if call.resume { "--resume" } else { "--session-id" }, Some(call.session))
    }

    pub(super) fn reading(mut self, prompt: impl Into<String>) -> Self {
        self.stdin = Some(prompt.into());
        self
    }
}

/// All that a CLI's process left behind.
pub struct Captured<'a> {
    /// `None` if a signal ended the process.
    pub exit: Option<i32>,
    pub stdout: &'a str,
    pub stderr: &'a str,
    pub result_file: &'a str,
}

impl Captured<'_> {
    pub(super) fn events(&self) -> Vec<Value> {
        objects(self.stdout)
    }

    /// An answer counts only if the process also ended well. With no answer, the process's last output is the cause.
    pub(super) fn judge(&self, answer: Option<Result<String, Fault>>) -> Result<String, Fault> {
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
                Err(Fault { is_quoted: false, ..Fault::of(0, &words.join(": ")) })
            }
        }
    }
}

/// The JSON objects in a text, one a line or spread over several. Other lines are passed over.
pub(super) fn objects(text: &str) -> Vec<Value> {
    let (mut events, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let object = rest.starts_with('{').then(|| values.next()?.ok()).flatten();
        let after = rest.get(if object.is_some() { values.byte_offset() } else { 0 }..).unwrap_or_default();
        events.extend(object);
        rest = after.split_once('\n').map_or("", |(_, next)| next);
    }
    events
}

/// The messages of one turn with which the model meant to stop.
#[derive(Default)]
pub(super) struct Parts {
    messages: Vec<String>,
    /// The start of a message that the output limit cut.
    cut: String,
}

impl Parts {
    pub(super) fn push_cut(&mut self, text: &str) {
        self.cut += text;
    }

    pub(super) fn push(&mut self, text: &str) {
        let message = std::mem::take(&mut self.cut) + text;
        self.messages.extend((!message.trim().is_empty()).then_some(message));
    }

    pub(super) fn join(self) -> String {
        self.messages.join(crate::model::turn::CONTINUATION)
    }
}

/// The last event of a kind.
pub(super) fn last<'a>(events: &'a [Value], kind: &str) -> Option<&'a Value> {
    events.iter().rfind(|event| event["type"] == kind)
}

/// The model that wrote most, given each model's usage. A small model may have run only to choose the main one.
pub(super) fn busiest_model(usage: &Value, output_tokens: &str) -> Option<String> {
    let (name, _) =
        usage.as_object()?.iter().max_by_key(|(_, usage)| usage.pointer(output_tokens).and_then(Value::as_u64))?;
    Some(name.clone())
}

/// The first string that any event has at the pointer.
pub(super) fn first_text(events: &[Value], pointer: &str) -> Option<String> {
    events.iter().find_map(|event| event.pointer(pointer)?.as_str()).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A CLI's result, once it has been checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub answer: Result<String, Fault>,
    pub session: Option<String>,
    /// The usage as the CLI reported it, for the cost log.
    pub usage: Option<Value>,
    pub tokens: Tokens,
    /// The cost in dollars, if the CLI reports it.
    pub usd: Option<f64>,
    /// The model that answered, if the CLI reports it.
    #[serde(default)]
    pub model: Option<String>,
}

impl Envelope {
    pub fn bare(answer: Result<String, Fault>) -> Self {
        Self { answer, session: None, usage: None, tokens: Tokens::default(), usd: None, model: None }
    }

    /// Takes the output of a user-defined command as the answer.
    pub fn plain(output: &Captured<'_>) -> Self {
        Self::bare(output.judge(Some(Ok(uncoloured(output.stdout)))))
    }

    /// Fails an answer that lacks a conversation id or, if `with_tokens`, either token count.
    pub(super) fn vouched(mut self, with_tokens: bool) -> Self {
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

/// Why a call gave no answer.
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

/// A call's failure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// The message is the CLI's own report of the error.
    #[serde(default)]
    pub is_quoted: bool,
}

impl Fault {
    pub fn new(kind: FaultKind, message: &str) -> Self {
        Self { kind, message: message.to_owned(), is_quoted: false }
    }

    pub(super) fn cut_off() -> Self {
        Self::new(FaultKind::Incomplete, "its answer was cut off, by the model's output limit or a broken stream")
    }

    /// Classifies a failure by its HTTP status, or else by its wording. The text of a successful run never comes here.
    pub(super) fn of(status: u64, message: &str) -> Self {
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
        Self { is_quoted: true, ..Self::new(kind, message) }
    }
}
