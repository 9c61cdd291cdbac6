//! One prompt or one reset outside any loop.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::Runners;
use crate::model::seat::PaneState;
use crate::model::turn::{Cursor, Failure, Stage};
use crate::seat::pane::agent::{Agent, Observation};
use crate::seat::pane::caller::Caller;
use crate::seat::pane::deliver::Progress;
use crate::seat::pane::discover::{NoAgent, find_agent};
use crate::seat::pane::driver::{Conversation, Driver, Outgoing};
use crate::seat::pane::{Backoff, fallback, mailbox};
use crate::sys::processes::Table;
use crate::sys::tmux::Tmux;

/// Keys that have gone out get this long to be proved, even past the timeout.
const FINISHING_TIME: Duration = Duration::from_secs(30);

/// Whether the keys arrived.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Delivered {
    Confirmed,
    Refused,
    /// The text may have arrived. Sending it again could start a second turn.
    Unknown,
}

/// Keys that were not confirmed, and why.
pub struct Undelivered(pub Delivered, pub String);

/// Gives the agent and the place of the prompt in its transcript. `is_awaited` says that the answer will be read.
pub async fn prompt(
    target: &str,
    text: &str,
    is_awaited: bool,
    timeout: Duration,
) -> Result<Result<(Agent, Cursor), Undelivered>> {
    let tag = format!("{:08x}", fastrand::u32(..));
    let step = async |driver: &mut Driver, agent: &Agent, look: &Observation| {
        let prompt =
            Outgoing { tag: &tag, stage: driver.stage(), pasted_at: None, conversation: Conversation::Present };
        if driver.needs_text(prompt.stage, look) {
            let words = mailbox::wording(agent, &tag, text, None)?;
            driver.set_text(prompt, &if is_awaited { fallback::instruct(agent, &tag, words)? } else { words });
        }
        Ok(driver.send(prompt, agent, look, &mut |_| Ok(true)).await)
    };
    drive(target, timeout, step).await
}

/// Resets the agent. Returns the agent, and the id of its new conversation if known.
pub async fn reset(target: &str, timeout: Duration) -> Result<Result<(Agent, Option<String>), Undelivered>> {
    let step = async |driver: &mut Driver, agent: &Agent, look: &Observation| {
        Ok(driver.reset(Stage::Waiting, agent, look, &mut |_| Ok(true)).await)
    };
    drive(target, timeout, step).await
}

/// Waits for an agent that may still be starting, and takes steps until one is done or fails.
/// A step's outer error is a fault in the set-up, and its inner one trouble with the pane.
async fn drive<Proof>(
    target: &str,
    timeout: Duration,
    step: impl AsyncFn(&mut Driver, &Agent, &Observation) -> Result<Result<Progress<Proof>>>,
) -> Result<Result<(Agent, Proof), Undelivered>> {
    let (tmux, mut pace, began) = (Tmux::ambient(), Backoff::new(Duration::from_millis(250)), Instant::now());
    // The profiles are read while tmux answers.
    let (shown, runners) = tokio::join!(biased; tmux.resolve(target), async { crate::config::user_runners() });
    let (mut info, runners): (_, Runners) = (shown?, runners?);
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
    let (mut driver, mut checked_caller, mut untried) = (Driver::default(), false, Some(info));
    let lost = |error: anyhow::Error| Failure::Lost(format!("{error:#}"));
    let reason = loop {
        let is_first_try = untried.is_some();
        let look = match untried.take() {
            Some(info) => Observation::presuming_idle(info),
            None => match agent.look().await {
                Ok(look) => look,
                Err(error) => break lost(error.into()).to_string(),
            },
        };
        match step(&mut driver, &agent, &look).await?.unwrap_or_else(|error| Progress::Failed(lost(error))) {
            Progress::Done(proof) => return Ok(Ok((agent, proof))),
            Progress::Failed(failure @ Failure::DeliveryUnknown) => {
                let option = format!("tmux set -p -t {} @loop-answers screen", agent.pane.id);
                break format!("{failure}; if the prompt did arrive, its transcript cannot be read: try `{option}`");
            }
            Progress::Failed(failure @ Failure::Rejected(_)) => {
                return Ok(Err(Undelivered(Delivered::Refused, format!("pane {} {failure}", agent.pane.id))));
            }
            Progress::Failed(failure) => break failure.to_string(),
            Progress::Typing => pace.reset(),
            Progress::Waiting if is_first_try => {}
            Progress::Waiting => {
                let is_unsent = driver.stage().is_unsent();
                let limit = timeout.saturating_add(if is_unsent { Duration::ZERO } else { FINISHING_TIME });
                if look.exited || began.elapsed() >= limit {
                    let hold = look.input_hold().filter(|_| !look.exited).map(|hold| hold.describe().to_owned());
                    break hold.unwrap_or_else(|| format!("is in the state {}", look.state()));
                }
                if is_unsent && look.reading.state == PaneState::Unknown {
                    // What was found may be only the script that is still starting the agent.
                    agent = find_agent(&runners, &mut Table::open()?, &look.info).unwrap_or(agent);
                }
                if is_unsent && !std::mem::replace(&mut checked_caller, true) {
                    ensure!(
                        Caller::identify(&runners, &tmux).await?.panes != [agent.pane.clone()],
                        "pane {} is the caller's own, and stays busy for as long as this command waits; name another",
                        agent.pane.id
                    );
                }
            }
        }
        pace.pause().await;
    };
    let delivery =
        if matches!(driver.stage(), Stage::Entered { .. }) { Delivered::Unknown } else { Delivered::Refused };
    Ok(Err(Undelivered(delivery, format!("pane {} {reason}", agent.pane.id))))
}
