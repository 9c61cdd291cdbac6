//! `loop send` and `loop reset`: the pane driver alone.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::{Exit, Output, progress};
use crate::app::send::{self, Delivered, Undelivered};
use crate::model::text::printable;
use crate::model::turn::{Ending, Tokens, Turn};
use crate::redact::{self, Masked};
use crate::seat::pane::agent::Agent;
use crate::seat::pane::follow::Follower;
use crate::sys::files;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
const LARGEST_PROMPT: u64 = 1 << 20;

/// Deliver one prompt to an agent, and prove it from the agent's transcript
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop send %3 'Run the tests' --wait\n  loop send %3 - < prompt.md")]
pub struct SendArgs {
    /// A tmux target, such as %3 or dev:1.2
    pane: String,
    /// The prompt, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Wait for the answer and print it
    #[arg(long)]
    wait: bool,
    /// Give up after this long [default: 2m for the pane to be ready, and no limit on the answer]
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

/// Start a new conversation in an agent's pane, and prove that it began
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop reset %5")]
pub struct ResetArgs {
    /// A tmux target, such as %3 or dev:1.2
    pane: String,
    /// How long to wait for the pane to be ready
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration, default_value = "2m")]
    timeout: Duration,
}

/// What came of a prompt or a reset.
#[derive(Serialize, JsonSchema)]
pub struct SendReport {
    delivery: Delivered,
    /// Why the prompt was not confirmed, or has no answer.
    reason: Option<String>,
    answer: Option<String>,
    /// Why the proof is weaker than a transcript.
    fallback: Option<String>,
    /// Null unless the answer was waited for.
    outcome: Option<SendOutcome>,
    /// The user typed into the conversation meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    assisted: Option<bool>,
    tokens: Option<Tokens>,
    /// After a reset, the new conversation's id if it has one yet.
    conversation: Option<String>,
}

/// How the wait for an answer ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SendOutcome {
    Answered,
    Partial,
    Limited,
    Error,
    Interrupted,
    Timeout,
    Lost,
}

impl SendReport {
    fn new(delivery: Delivered) -> Self {
        let (reason, answer, fallback, outcome, assisted, tokens, conversation) = Default::default();
        Self { delivery, reason, answer, fallback, outcome, assisted, tokens, conversation }
    }

    /// A confirmed delivery. Warns the user if the proof is weaker than a transcript.
    fn confirmed(agent: &Agent) -> Self {
        let fallback = agent.fallback.as_ref().map(|fallback| fallback.why.clone());
        if let Some(why) = &fallback {
            progress(format!("loop: pane {} gives weaker evidence: {why}", agent.pane.id));
        }
        Self { fallback, ..Self::new(Delivered::Confirmed) }
    }
}

pub async fn send(args: &SendArgs, out: Output) -> Result<Exit> {
    let text = if args.text == "-" { files::read_text(Path::new("-"), LARGEST_PROMPT)? } else { args.text.clone() };
    ensure!(!printable(&text).trim().is_empty(), "the prompt is empty; give some text");
    if args.wait {
        // Without a thread the same work is done later.
        let _ = std::thread::Builder::new().spawn(redact::prepare);
    }
    let began = Instant::now();
    let (agent, cursor) =
        match send::prompt(&args.pane, &text, args.wait, args.timeout.unwrap_or(DEFAULT_TIMEOUT)).await? {
            Ok(delivered) => delivered,
            Err(failure) => return undelivered(failure, out),
        };
    let mut sent = SendReport::confirmed(&agent);
    if !args.wait {
        return out.print(&sent, "confirmed").map(|()| Exit::Done);
    }
    let patience = args.timeout.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
    let (outcome, words) = match Follower::new(&agent.runner, cursor).final_turn(&agent, patience).await {
        Err(error) => (SendOutcome::Lost, format!("{error:#}").into()),
        Ok(None) => (SendOutcome::Timeout, "no answer came in time, and the agent may still be working".into()),
        Ok(Some(turn)) => {
            (sent.assisted, sent.tokens) =
                (Some(turn.cursor.assisted), agent.fallback.is_none().then_some(turn.tokens));
            outcome_of(turn, &agent)
        }
    };
    sent.outcome = Some(outcome);
    if outcome == SendOutcome::Answered {
        sent.answer = Some(words.to_string());
        return out.print(&sent, words).map(|()| Exit::Done);
    }
    progress(format!(
        "loop: the prompt arrived, but has no answer ({}): {words}",
        format!("{outcome:?}").to_lowercase()
    ));
    sent.reason = Some(words.into());
    out.print(&sent, "").map(|()| Exit::Incomplete)
}

fn outcome_of(turn: Turn, agent: &Agent) -> (SendOutcome, Masked) {
    match turn.ending {
        Ending::Answered(answer) if answer.is_empty() && agent.fallback.is_some() => {
            (SendOutcome::Partial, "no whole answer stands between the two marker lines".into())
        }
        Ending::Answered(answer) => (SendOutcome::Answered, answer),
        Ending::Limited { message, .. } => (SendOutcome::Limited, message),
        Ending::Failed(message) | Ending::TooLong(message) => (SendOutcome::Error, message),
        Ending::Interrupted | Ending::Swallowed => {
            (SendOutcome::Interrupted, "the turn ended without an answer".into())
        }
    }
}

pub async fn reset(args: &ResetArgs, out: Output) -> Result<Exit> {
    match send::reset(&args.pane, args.timeout).await? {
        Ok((agent, conversation)) => {
            out.print(&SendReport { conversation, ..SendReport::confirmed(&agent) }, "confirmed").map(|()| Exit::Done)
        }
        Err(failure) => undelivered(failure, out),
    }
}

fn undelivered(Undelivered(delivery, reason): Undelivered, out: Output) -> Result<Exit> {
    progress(format!("loop: {reason}"));
    let word = if delivery == Delivered::Refused { "refused" } else { "unknown" };
    out.print(&SendReport { reason: Some(reason), ..SendReport::new(delivery) }, word).map(|()| Exit::Incomplete)
}
