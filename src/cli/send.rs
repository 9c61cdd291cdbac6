//! `loop send` and `loop reset`: the pane driver alone.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{Exit, Output, progress};
use super::runners;
use crate::model::seat::PaneState;
use crate::model::text::printable;
use crate::model::turn::{Cursor, Ending, Failure, Stage};
use crate::pane::agent::{Agent, Look};
use crate::pane::caller::Caller;
use crate::pane::deliver::{Delivery, Progress};
use crate::pane::discover::{NoAgent, find_agent};
use crate::pane::follow::Follower;
use crate::pane::reset::Reset;
use crate::pane::{Pace, fallback, mailbox};
use crate::processes::Table;
use crate::tmux::Tmux;
use crate::{files, redact};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
/// Keys that have gone out get this long to be proved, even past the timeout.
const FINISHING_TIME: Duration = Duration::from_secs(30);
const LARGEST_PROMPT: u64 = 1 << 20;

/// Deliver one prompt to an agent, and prove it from the agent's transcript
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop send %3 'Run the tests' --wait\n  loop send %3 - < prompt.md")]
pub struct Args {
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Delivered {
    Confirmed,
    Refused,
    /// The text may have arrived. Sending it again could start a second turn.
    Unknown,
}

struct Undelivered(Delivered, String);

/// What `send` and `reset` have in common.
trait Errand {
    type Proof;
    async fn advance(&mut self, agent: &Agent, look: &Look) -> Result<Progress<Self::Proof>>;
    fn stage(&self) -> Stage;
}

impl Errand for Delivery {
    type Proof = Cursor;

    async fn advance(&mut self, agent: &Agent, look: &Look) -> Result<Progress<Cursor>> {
        Self::advance(self, agent, look, &mut |_| Ok(true)).await
    }

    fn stage(&self) -> Stage {
        Self::stage(self)
    }
}

impl Errand for Reset {
    type Proof = Option<String>;

    async fn advance(&mut self, agent: &Agent, look: &Look) -> Result<Progress<Self::Proof>> {
        Self::advance(self, agent, look, &mut |_| Ok(true)).await
    }

    fn stage(&self) -> Stage {
        Self::stage(self)
    }
}

pub async fn send(args: &Args, out: Output) -> Result<Exit> {
    let text = if args.text == "-" { files::read_text(Path::new("-"), LARGEST_PROMPT)? } else { args.text.clone() };
    ensure!(!printable(&text).trim().is_empty(), "the prompt is empty; give some text");
    if args.wait {
        // Without a thread the same work is done later.
        let _ = std::thread::Builder::new().spawn(redact::prepare);
    }
    let began = Instant::now();
    let tag = format!("{:08x}", fastrand::u32(..));
    let errand = |agent: &Agent| {
        let words = mailbox::wording(agent, &tag, &text, None)?;
        let words = if args.wait { fallback::instruct(agent, &tag, words)? } else { words };
        Ok(Delivery::new(&tag, &words, Stage::Waiting, None))
    };
    let (agent, cursor) = match run(&args.pane, began, args.timeout.unwrap_or(DEFAULT_TIMEOUT), errand).await? {
        Ok(delivered) => delivered,
        Err(failure) => return undelivered(failure, out),
    };
    let mut result = confirmed(&agent);
    result["outcome"] = Value::Null;
    if !args.wait {
        return out.print(&result, "confirmed").map(|()| Exit::Done);
    }
    let patience = args.timeout.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
    let (outcome, words) = match Follower::new(&agent.runner, cursor).final_turn(&agent, patience).await {
        Err(error) => ("lost", format!("{error:#}")),
        Ok(None) => ("timeout", "no answer came in time, and the agent may still be working".to_owned()),
        Ok(Some(turn)) => {
            result["assisted"] = turn.cursor.assisted.into();
            result["tokens"] = json!(agent.fallback.is_none().then_some(turn.tokens));
            match turn.ending {
                Ending::Answered(answer) if answer.is_empty() && agent.fallback.is_some() => {
                    ("partial", "no whole answer stands between the two marker lines".to_owned())
                }
                Ending::Answered(answer) => ("answered", answer),
                Ending::Limited { message, .. } => ("limited", message),
                Ending::Failed(message) => ("error", message),
                Ending::Interrupted | Ending::Swallowed => {
                    ("interrupted", "the turn ended without an answer".to_owned())
                }
            }
        }
    };
    let (words, answered) = (redact::credentials(&words), outcome == "answered");
    result["outcome"] = outcome.into();
    result[if answered { "answer" } else { "reason" }] = words.as_str().into();
    if !answered {
        progress(format!("loop: the prompt arrived, but has no answer ({outcome}): {words}"));
    }
    out.print(&result, if answered { &words } else { "" })?;
    Ok(if answered { Exit::Done } else { Exit::Incomplete })
}

pub async fn reset(args: &ResetArgs, out: Output) -> Result<Exit> {
    match run(&args.pane, Instant::now(), args.timeout, |agent| Ok(Reset::new(agent, Stage::Waiting))).await? {
        Ok((agent, conversation)) => {
            let mut result = confirmed(&agent);
            result["conversation"] = conversation.into();
            out.print(&result, "confirmed").map(|()| Exit::Done)
        }
        Err(failure) => undelivered(failure, out),
    }
}

/// Also tells the person if the proof is weaker than a transcript.
fn confirmed(agent: &Agent) -> Value {
    let fallback = agent.fallback.as_ref().map(|fallback| &fallback.why);
    if let Some(why) = fallback {
        progress(format!("loop: pane {} gives weaker evidence: {why}", agent.pane.id));
    }
    json!({"delivery": Delivered::Confirmed, "reason": null, "answer": null, "fallback": fallback})
}

fn undelivered(Undelivered(delivery, reason): Undelivered, out: Output) -> Result<Exit> {
    progress(format!("loop: {reason}"));
    let word = if delivery == Delivered::Refused { "refused" } else { "unknown" };
    out.print(&json!({"delivery": delivery, "reason": reason, "answer": null}), word).map(|()| Exit::Incomplete)
}

/// Waits for an agent that may still be starting, and sees the errand through.
async fn run<E: Errand>(
    target: &str,
    began: Instant,
    timeout: Duration,
    prepare: impl Fn(&Agent) -> Result<E>,
) -> Result<Result<(Agent, E::Proof), Undelivered>> {
    let (tmux, mut pace) = (Tmux::ambient(), Pace::new(Duration::from_millis(250)));
    // The profiles are read while tmux answers.
    let (shown, runners) = tokio::join!(biased; tmux.resolve(target), async { runners() });
    let (mut info, runners) = (shown?, runners?);
    let mut agent = loop {
        match find_agent(&runners, &mut Table::open()?, &info) {
            Ok(agent) => break agent,
            Err(why @ (NoAgent::Invisible(_) | NoAgent::Misnamed(..) | NoAgent::Misdeclared(..))) => {
                return Err(why.into());
            }
            Err(why) if info.dead || began.elapsed() >= timeout => {
                return Ok(Err(Undelivered(Delivered::Refused, why.to_string())));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
        info = Tmux::look(&info.pane).await?.0;
    };
    let (mut errand, mut checked_caller, mut untried) = (prepare(&agent)?, false, Some(info));
    let reason = loop {
        let is_first_try = untried.is_some();
        let step = async {
            let look = match untried.take() {
                Some(info) => Look::presuming_idle(info),
                None => agent.look().await?,
            };
            if !is_first_try && errand.stage().is_unsent() && look.takes_input() {
                // An agent that was still starting had not yet said where it can read a file.
                errand = prepare(&agent)?;
            }
            anyhow::Ok((errand.advance(&agent, &look).await?, look))
        };
        let look = match step.await {
            Ok((Progress::Done(proof), _)) => return Ok(Ok((agent, proof))),
            Ok((Progress::Failed(failure @ Failure::DeliveryUnknown), _)) => {
                let option = format!("tmux set -p -t {} @loop-answers screen", agent.pane.id);
                break format!("{failure}; if the prompt did arrive, its transcript cannot be read: try `{option}`");
            }
            Ok((Progress::Failed(failure), _)) => break failure.to_string(),
            Ok((Progress::Typing, _)) => {
                pace.stir();
                None
            }
            Ok((Progress::Waiting, look)) => Some(look).filter(|_| !is_first_try),
            Err(error) => break Failure::Lost(format!("{error:#}")).to_string(),
        };
        if let Some(look) = look {
            let unsent = errand.stage().is_unsent();
            if look.exited
                || began.elapsed() >= timeout.saturating_add(if unsent { Duration::ZERO } else { FINISHING_TIME })
            {
                let hold = look.input_hold().filter(|_| !look.exited);
                break hold
                    .map_or_else(|| format!("is in the state {}", look.state()), |hold| hold.describe().to_owned());
            }
            if unsent && look.reading.state == PaneState::Unknown {
                // What was found may be only the script that is still starting the agent.
                agent = find_agent(&runners, &mut Table::open()?, &look.info).unwrap_or(agent);
            }
            if unsent && !std::mem::replace(&mut checked_caller, true) {
                let own = Caller::identify(&runners, &tmux).await?.panes == [agent.pane.clone()];
                ensure!(
                    !own,
                    "pane {} is the caller's own, and stays busy for as long as this command waits; name another",
                    agent.pane.id
                );
            }
        }
        pace.pause().await;
    };
    let delivery =
        if matches!(errand.stage(), Stage::Entered { .. }) { Delivered::Unknown } else { Delivered::Refused };
    Ok(Err(Undelivered(delivery, format!("pane {} {reason}", agent.pane.id))))
}
