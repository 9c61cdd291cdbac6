//! Serves one request in a pane: reset, deliver, follow. It takes one short step at a time, so seats run side by side.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;

use super::Desk;
use crate::machine::request::{Ask, Request};
use crate::machine::{Loop, News};
use crate::model::id::RequestId;
use crate::model::seat::{Place, Seat};
use crate::model::text::excerpt;
use crate::model::turn::{Activity, Failure, Hold, Stage};
use crate::pane::agent::{Agent, Look};
use crate::pane::deliver::{Delivery, Progress, began_conversation};
use crate::pane::discover::{NoAgent, find_agent};
use crate::pane::fallback::{self, Fallback};
use crate::pane::follow::{Follower, Pulse};
use crate::pane::reset::Reset;
use crate::pane::{Pace, mailbox};
use crate::processes::Table;
use crate::runner::Runners;
use crate::runner::profile::Answers;
use crate::runner::screen::{Screen, text_of};
use crate::tmux::{Tmux, TmuxError};
use crate::{change, files, prompt, redact};

const SLOWEST_LOOK: Duration = Duration::from_secs(2);
/// How long tmux may keep failing before the pane counts as lost.
const TMUX_PATIENCE: Duration = Duration::from_mins(1);
/// A reset that is older than this when the pane is next free is done again.
const RESET_HOLDS: Duration = Duration::from_secs(10);
const DRIFTED: &str =
    "its transcript does not show a prompt that its screen does, as when the CLI's format has changed";

pub(super) struct PaneSeat {
    pub request: RequestId,
    agent: Option<Agent>,
    reset: Option<Reset>,
    reset_at: Option<Instant>,
    delivery: Option<Delivery>,
    follower: Option<Follower>,
    pulse: Pulse,
    pace: Pace,
    failing_since: Option<Instant>,
}

impl PaneSeat {
    pub fn new(request: RequestId) -> Self {
        let (agent, reset, reset_at, delivery, follower, failing_since) = Default::default();
        Self {
            request,
            agent,
            reset,
            reset_at,
            delivery,
            follower,
            pulse: Pulse::new(),
            pace: Pace::new(SLOWEST_LOOK),
            failing_since,
        }
    }

    pub fn awaited_file(&self) -> Option<PathBuf> {
        self.follower.as_ref()?.awaited_file()
    }

    /// Trouble with the pane becomes news for the machine. Any other error ends the router.
    pub async fn step(&mut self, desk: &mut Desk, runners: &Runners) -> Result<()> {
        let Some(request) = desk.state.request(self.request).filter(|_| desk.state.is_running()).cloned() else {
            return Ok(());
        };
        let Some(seat) = desk.state.seat(request.seat).cloned() else { return Ok(()) };
        let runner = runners.get(&seat.runner)?;
        self.follower =
            request.cursor.clone().map(|at| self.follower.take().unwrap_or_else(|| Follower::new(runner, at)));
        let failure =
            match self.serve(desk, runners, &seat, &request).await.map_err(anyhow::Error::downcast::<TmuxError>) {
                Ok(failure) => failure,
                Err(Ok(error))
                    if error.is_final()
                        || self.failing_since.get_or_insert_with(Instant::now).elapsed() > TMUX_PATIENCE =>
                {
                    Some(Failure::Lost(error.to_string()))
                }
                Err(Ok(_)) => None,
                Err(Err(error)) => return Err(error),
            };
        // An answer counts even if its pane has closed since.
        match (failure, self.follower.as_mut().and_then(|follower| follower.next_turn(self.agent.as_ref()))) {
            (_, Some(turn)) => drop(desk.tell_turn(&request, turn)?),
            (Some(failure), None) => drop(desk.tell(&request, News::Failed(failure))?),
            (None, None) => return Ok(()),
        }
        self.pace.stir();
        Ok(())
    }

    async fn serve(
        &mut self,
        desk: &mut Desk,
        runners: &Runners,
        seat: &Seat,
        request: &Request,
    ) -> Result<Option<Failure>> {
        if !self.pace.is_due() && !self.follower.as_ref().is_some_and(Follower::awaits_rest) {
            return Ok(None);
        }
        let mut agent = match self.agent.take() {
            Some(agent) => agent,
            None => match bind(runners, seat, &desk.state).await? {
                Ok(Some(agent)) => agent,
                Ok(None) => return report(desk, request, Activity::Held(Hold::Unrecognised)),
                Err(cause) => return Ok(Some(Failure::Lost(cause))),
            },
        };
        match (&seat.fallback, &agent.fallback) {
            (None, Some(declared)) => drop(desk.tell(request, News::Downgraded(declared.why.clone()))?),
            // A seat that has fallen back stays so, and a pane of ours is read-only.
            (Some(why), found) if found.is_none() || matches!(seat.place, Place::Opened { .. }) => {
                agent.fallback = Some(Fallback::through_screen(why.clone()));
            }
            _ => {}
        }
        let result = self.serve_agent(desk, seat, request, &agent).await;
        // What was found may be only the script that is still starting the agent.
        let may_be_starting = request.stage.is_unsent() && request.activity == Activity::Held(Hold::Unrecognised);
        self.agent = (!may_be_starting).then_some(agent);
        result
    }

    async fn serve_agent(
        &mut self,
        desk: &mut Desk,
        seat: &Seat,
        request: &Request,
        agent: &Agent,
    ) -> Result<Option<Failure>> {
        let look = agent.look().await?;
        self.failing_since = None;
        if look.exited {
            return Ok(Some(Failure::Lost(exit_of(seat, &look.screen))));
        }
        let lull = (desk.state.policy.reply_timeout / 4).min(Duration::from_secs(30));
        if let Some(follower) = &mut self.follower {
            if let Some(turn) = follower.next_turn(Some(agent)).or_else(|| follower.unmarked_turn(agent, &look)) {
                self.pace.stir();
                return desk.tell_turn(request, turn).map(|_| None);
            }
            // A follow-up waits for the turn before it, whose answer may make it needless.
            let may_send =
                request.stage.is_unsent() && desk.state.may_send(request, Utc::now()) && !follower.is_in_turn();
            if !may_send {
                return report(desk, request, self.pulse.judge(follower.activity(&look), &look, lull));
            }
        } else if request.stage == Stage::Waiting && !desk.state.may_send(request, Utc::now()) {
            return Ok(None);
        }
        match self.send(desk, seat, request, agent, &look).await? {
            Progress::Failed(failure) => Ok(Some(failure)),
            Progress::Waiting => {
                let known = look.input_hold().map(Activity::Held).or(look.takes_input().then_some(Activity::Idle));
                report(desk, request, self.pulse.judge(known, &look, lull))
            }
            Progress::Typing | Progress::Done(()) => {
                self.pace.stir();
                Ok(None)
            }
        }
    }

    async fn send(
        &mut self,
        desk: &mut Desk,
        seat: &Seat,
        request: &Request,
        agent: &Agent,
        look: &Look,
    ) -> Result<Progress<()>> {
        if request.stage.is_unsent() && look.takes_input() {
            // An agent that was still starting had not yet said where it can read a file.
            self.delivery = None;
        }
        let delivery = match &mut self.delivery {
            Some(delivery) => delivery,
            empty => match composer_text(desk, seat, request, agent).await? {
                Ok(text) => empty.insert(Delivery::new(&request.tag, &text, request.stage, request.pasted_at)),
                Err(fault) => return Ok(Progress::Failed(Failure::Undelivered(fault))),
            },
        };
        let is_fresh =
            is_unused(&desk.state, seat, request) || self.reset_at.is_some_and(|at| at.elapsed() < RESET_HOLDS);
        let mut journal = |stage| desk.tell(request, News::Intent(stage));
        let progress = if let Some(cursor) = delivery.find(agent) {
            Progress::Done(cursor)
        } else if request.fresh && request.stage.is_unsent() && !is_fresh {
            let reset = self.reset.get_or_insert_with(|| Reset::new(agent, request.stage));
            let progress = reset.advance(agent, look, &mut journal).await?;
            if let Progress::Done(_) = progress {
                (self.reset, self.reset_at) = (None, Some(Instant::now()));
            }
            return Ok(progress.map(drop));
        } else {
            delivery.advance(agent, look, &mut journal).await?
        };
        let progress = match (progress, delivery.echo(agent).zip(Fallback::of(Answers::Screen, DRIFTED))) {
            // This answer has no frame and is refused. The request that follows asks for one.
            (Progress::Failed(Failure::DeliveryUnknown), Some((cursor, fallback))) => {
                desk.tell(request, News::Downgraded(fallback.why))?;
                Progress::Done(cursor)
            }
            (progress, _) => progress,
        };
        match progress {
            Progress::Done(cursor) if request.fresh && !began_conversation(agent, &cursor) => {
                Ok(Progress::Failed(Failure::NotFresh))
            }
            Progress::Done(cursor) => {
                self.follower = None;
                desk.tell(request, News::Confirmed(cursor)).map(|_| Progress::Done(()))
            }
            other => Ok(other.map(drop)),
        }
    }
}

fn report(desk: &mut Desk, request: &Request, activity: Activity) -> Result<Option<Failure>> {
    if activity != request.activity {
        desk.tell(request, News::Activity(activity))?;
    }
    Ok(None)
}

/// Finds the seat's agent anew for each request, so that a person may restart it in between.
/// `None` while a pane that the loop opened is still starting.
async fn bind(runners: &Runners, seat: &Seat, state: &Loop) -> Result<Result<Option<Agent>, String>> {
    let (info, capture) = Tmux::look(seat.pane().context("the seat has no pane")?).await?;
    Ok(match find_agent(runners, &mut Table::open()?, &info) {
        Ok(agent) if agent.runner.name != seat.runner => Err(format!("its pane now runs {}", agent.runner.name)),
        Ok(agent) if files::worktree_of(&agent.cwd).as_ref() != Some(&state.setup.root) => {
            Err(format!("its agent now works in {}", agent.cwd.display()))
        }
        Ok(agent) => Ok(Some(agent)),
        Err(why @ (NoAgent::Misnamed(..) | NoAgent::Misdeclared(..))) => Err(why.to_string()),
        Err(why) if matches!(seat.place, Place::Opened { .. }) && !matches!(why, NoAgent::Dead(_)) => Ok(None),
        Err(_) => Err(exit_of(seat, &Screen::parse(&capture, info.width, String::new(), info.caret))),
    })
}

/// Only in a pane of ours is the screen known to hold nothing but the agent's own words.
fn exit_of(seat: &Seat, screen: &Screen) -> String {
    match seat.place {
        Place::Opened { .. } => {
            format!("its agent has exited, leaving \"{}\"", excerpt(&redact::credentials(&text_of(&screen.rows)), 300))
        }
        _ => "its agent has exited".to_owned(),
    }
}

/// A pane that the loop opened and has not yet used needs no reset.
fn is_unused(state: &Loop, seat: &Seat, request: &Request) -> bool {
    let Place::Opened { at, .. } = seat.place else { return false };
    !request.retries.resent && state.exchanges.iter().all(|exchange| exchange.seat != seat.id || exchange.sent_at < at)
}

/// Keeps the request in its file, and returns what to paste: as a rule, one short line that points there.
async fn composer_text(desk: &Desk, seat: &Seat, request: &Request, agent: &Agent) -> Result<Result<String, String>> {
    let path = desk.store.folder().join(request.file());
    let text = match std::fs::read_to_string(&path) {
        Ok(kept) => kept,
        Err(_) => match request_text(&desk.state, seat, request, agent).await {
            Ok(text) => desk.store.keep(&request.file(), &text).map(|_| text)?,
            Err(fault) => return Ok(Err(fault)),
        },
    };
    let words = if request.ask == Ask::Closing {
        mailbox::wording(agent, &request.tag, &text, None)
    } else {
        mailbox::wording(agent, &request.tag, &text, Some(&path))
            .and_then(|it| fallback::instruct(agent, &request.tag, it))
    };
    Ok(words.map_err(|error| format!("{error:#}")))
}

/// A reviewer that the loop opened without a shell cannot ask git, so its request carries the change.
async fn request_text(state: &Loop, seat: &Seat, request: &Request, agent: &Agent) -> Result<String, String> {
    let text = prompt::render(state, request).map_err(|fault| format!("its template is faulty: {fault}"))?;
    let is_read_only = matches!(seat.place, Place::Opened { .. }) && !state.policy.allow_commands;
    if !state.reviews_the_change(request) || !is_read_only || !agent.runner.profile.launch.read_only_lacks_shell {
        return Ok(text);
    }
    let change = change::appendix(&state.setup.root, state.setup.base.as_deref()).await;
    let change = change.map_err(|error| format!("it has no shell, and the change cannot be read for it: {error:#}"))?;
    Ok(text + &redact::credentials(&change))
}
