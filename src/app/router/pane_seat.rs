//! Serves one request in a pane: reset, deliver, follow. It takes one short step at a time, so seats run side by side.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;

use super::saved::SavedLoop;
use crate::agent::Runners;
use crate::agent::profile::Answers;
use crate::agent::screen::{Screen, text_of};
use crate::model::ask::Ask;
use crate::model::id::RequestId;
use crate::model::seat::{Place, Seat};
use crate::model::text::excerpt;
use crate::model::turn::{Activity, Failure, Hold, Stage};
use crate::redact::Masked;
use crate::rules::machine::request::Request;
use crate::rules::machine::{Loop, SeatEvent};
use crate::seat::pane::agent::{Agent, Observation};
use crate::seat::pane::deliver::Progress;
use crate::seat::pane::discover::{NoAgent, find_agent};
use crate::seat::pane::driver::Conversation;
use crate::seat::pane::driver::Driver;
use crate::seat::pane::driver::Outgoing;
use crate::seat::pane::fallback::{self, Fallback};
use crate::seat::pane::follow::{Follower, Liveness};
use crate::seat::pane::{Backoff, mailbox};
use crate::sys::files;
use crate::sys::processes::Table;
use crate::sys::tmux::{Tmux, TmuxError};

const SLOWEST_LOOK: Duration = Duration::from_secs(2);
/// How long tmux may keep failing before the pane counts as lost.
const TMUX_PATIENCE: Duration = Duration::from_mins(1);
const DRIFTED: &str =
    "its transcript does not show a prompt that its screen does, as when the CLI's format has changed";

/// Serves one seat's requests through its pane.
pub(super) struct PaneSeat {
    pub request: RequestId,
    agent: Option<Agent>,
    driver: Driver,
    follower: Option<Follower>,
    pulse: Liveness,
    pace: Backoff,
    failing_since: Option<Instant>,
}

impl PaneSeat {
    pub fn new(request: RequestId) -> Self {
        let (agent, driver, follower, failing_since) = Default::default();
        Self {
            request,
            agent,
            driver,
            follower,
            pulse: Liveness::new(),
            pace: Backoff::new(SLOWEST_LOOK),
            failing_since,
        }
    }

    pub fn awaited_file(&self) -> Option<PathBuf> {
        self.follower.as_ref()?.awaited_file()
    }

    /// Trouble with the pane becomes an event for the machine. Any other error ends the router.
    pub async fn step(&mut self, saved: &mut SavedLoop, runners: &Runners) -> Result<()> {
        let Some(request) = saved.state.request(self.request).filter(|_| saved.state.is_running()).cloned() else {
            return Ok(());
        };
        let Some(seat) = saved.state.seat(request.seat).cloned() else { return Ok(()) };
        let runner = runners.get(&seat.runner)?;
        self.follower =
            request.cursor.clone().map(|at| self.follower.take().unwrap_or_else(|| Follower::new(runner, at)));
        let failure =
            match self.serve(saved, runners, &seat, &request).await.map_err(anyhow::Error::downcast::<TmuxError>) {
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
            (_, Some(turn)) => saved.end_turn(&request, turn),
            (Some(failure), None) => drop(saved.tell(&request, SeatEvent::Failed(failure))?),
            (None, None) => return Ok(()),
        }
        self.pace.reset();
        Ok(())
    }

    async fn serve(
        &mut self,
        saved: &mut SavedLoop,
        runners: &Runners,
        seat: &Seat,
        request: &Request,
    ) -> Result<Option<Failure>> {
        if !self.pace.is_due() && !self.follower.as_ref().is_some_and(Follower::awaits_rest) {
            return Ok(None);
        }
        let mut agent = match self.agent.take() {
            Some(agent) => agent,
            None => match bind(runners, seat, &saved.state).await? {
                Ok(Some(agent)) => agent,
                Ok(None) => return report(saved, request, Activity::Held(Hold::Unrecognised)),
                Err(cause) => return Ok(Some(Failure::Lost(cause))),
            },
        };
        match (&seat.fallback, &agent.fallback) {
            (None, Some(declared)) => drop(saved.tell(request, SeatEvent::Downgraded(declared.why.clone()))?),
            // A seat that has fallen back stays so, and a pane of ours is read-only.
            (Some(why), found) if found.is_none() || matches!(seat.place, Place::Opened { .. }) => {
                agent.fallback = Some(Fallback::through_screen(why.clone()));
            }
            _ => {}
        }
        let result = self.serve_agent(saved, seat, request, &agent).await;
        // What was found may be only the script that is still starting the agent.
        let may_be_starting =
            request.stage.is_unsent() && matches!(request.activity, Activity::Held(hold) if hold.is_unreadable());
        self.agent = (!may_be_starting).then_some(agent);
        result
    }

    async fn serve_agent(
        &mut self,
        saved: &mut SavedLoop,
        seat: &Seat,
        request: &Request,
        agent: &Agent,
    ) -> Result<Option<Failure>> {
        let look = agent.look().await?;
        self.failing_since = None;
        if look.exited {
            return Ok(Some(Failure::Lost(exit_of(seat, &look.screen))));
        }
        let lull = (saved.state.policy().reply_timeout / 4).min(Duration::from_secs(30));
        if let Some(follower) = &mut self.follower {
            if let Some(turn) = follower.next_turn(Some(agent)).or_else(|| follower.unmarked_turn(agent, &look)) {
                self.pace.reset();
                saved.end_turn(request, turn);
                return Ok(None);
            }
            if follower.is_cleared(agent, &look) {
                return saved.tell(request, SeatEvent::Cleared).map(|_| None);
            }
            // A follow-up waits for the previous turn, whose answer may make the follow-up needless.
            let may_send =
                request.stage.is_unsent() && saved.state.may_send(request, Utc::now()) && !follower.is_in_turn();
            if !may_send {
                return report(
                    saved,
                    request,
                    self.pulse.judge(follower.activity(&look), &look, lull, request.activity),
                );
            }
        } else if request.stage == Stage::Waiting && !saved.state.may_send(request, Utc::now()) {
            return Ok(None);
        }
        match self.send(saved, seat, request, agent, &look).await? {
            Progress::Failed(failure) => Ok(Some(failure)),
            Progress::Waiting => {
                let known = look.input_hold().map(Activity::Held).or(look.takes_input().then_some(Activity::Idle));
                report(saved, request, self.pulse.judge(known, &look, lull, request.activity))
            }
            Progress::Typing | Progress::Done(()) => {
                self.pace.reset();
                Ok(None)
            }
        }
    }

    async fn send(
        &mut self,
        saved: &mut SavedLoop,
        seat: &Seat,
        request: &Request,
        agent: &Agent,
        look: &Observation,
    ) -> Result<Progress<()>> {
        let conversation = match request.fresh {
            false => Conversation::Present,
            true if is_unused(&saved.state, seat, request) => Conversation::Unused,
            true => Conversation::New,
        };
        let prompt = Outgoing { tag: &request.tag, stage: request.stage, pasted_at: request.pasted_at, conversation };
        if self.driver.needs_text(request.stage, look) {
            match composer_text(saved, request, agent) {
                Ok(Some(text)) => self.driver.set_text(prompt, &text),
                Ok(None) => return Ok(Progress::Typing),
                Err(error) if files::is_disk_full(&error) => return Err(error),
                Err(error) => return Ok(Progress::Failed(Failure::Undelivered(format!("{error:#}")))),
            }
        }
        let mut journal = |stage| saved.tell(request, SeatEvent::Intent(stage));
        let progress = self.driver.send(prompt, agent, look, &mut journal).await?;
        let cursor = match (progress, self.driver.echo(agent)) {
            // This answer has no frame and is refused. The request that follows asks for one.
            (Progress::Failed(Failure::DeliveryUnknown), Some(cursor)) => {
                let why = Fallback::of(Answers::Screen, DRIFTED).map(|fallback| fallback.why).unwrap_or_default();
                saved.tell(request, SeatEvent::Downgraded(why)).map(|_| cursor)?
            }
            (Progress::Done(cursor), _) => cursor,
            (Progress::Failed(failure), _) => return Ok(Progress::Failed(failure)),
            (Progress::Waiting, _) => return Ok(Progress::Waiting),
            (Progress::Typing, _) => return Ok(Progress::Typing),
        };
        self.follower = None;
        saved.tell(request, SeatEvent::Confirmed(cursor)).map(|_| Progress::Done(()))
    }
}

fn report(saved: &mut SavedLoop, request: &Request, activity: Activity) -> Result<Option<Failure>> {
    if activity != request.activity {
        saved.tell(request, SeatEvent::Activity(activity))?;
    }
    Ok(None)
}

/// Finds the seat's agent anew for each request, so that the user may restart it in between.
/// `None` while a pane that the loop opened is still starting.
pub(super) async fn bind(runners: &Runners, seat: &Seat, state: &Loop) -> Result<Result<Option<Agent>, String>> {
    let (info, capture) = Tmux::look(seat.pane().context("the seat has no pane")?).await?;
    Ok(match find_agent(runners, &mut Table::open()?, &info) {
        Ok(agent) if agent.runner.name != seat.runner => Err(format!("its pane now runs {}", agent.runner.name)),
        Ok(agent)
            if !matches!(seat.place, Place::Opened { .. })
                && files::worktree_of(&agent.cwd).as_ref() != Some(&state.setup().files().to_owned()) =>
        {
            Err(format!("its agent now works in {}", agent.cwd.display()))
        }
        Ok(agent) => Ok(Some(agent)),
        Err(why @ (NoAgent::Misnamed(..) | NoAgent::Misdeclared(..))) => Err(why.to_string()),
        Err(why) if matches!(seat.place, Place::Opened { .. }) && !matches!(why, NoAgent::Dead(_)) => Ok(None),
        Err(_) => Err(exit_of(seat, &Screen::parse(&capture, info.width, String::new(), info.caret))),
    })
}

/// Says how the agent exited. The screen is quoted only for a pane that the loop opened, since a user's pane may show
/// other text.
fn exit_of(seat: &Seat, screen: &Screen) -> String {
    match seat.place {
        Place::Opened { .. } => {
            format!("its agent has exited, leaving \"{}\"", excerpt(&Masked::from(&*text_of(&screen.rows)), 300))
        }
        _ => "its agent has exited".to_owned(),
    }
}

/// A pane that the loop opened and has not yet used needs no reset.
fn is_unused(state: &Loop, seat: &Seat, request: &Request) -> bool {
    let Place::Opened { at, .. } = seat.place else { return false };
    !request.retries.resent
        && state.exchanges().iter().all(|exchange| exchange.seat != seat.id || exchange.sent_at < at)
}

/// Keeps the request in its file, and returns what to paste: as a rule, one short line that points there.
/// `None` while the request's text is not ready.
fn composer_text(saved: &mut SavedLoop, request: &Request, agent: &Agent) -> Result<Option<String>> {
    let text = match std::fs::read_to_string(saved.store.folder().join(request.file())) {
        Ok(kept) => kept,
        Err(_) => {
            let Some(text) = saved.request_text(request)? else { return Ok(None) };
            saved.store.keep(&request.file(), &text)?;
            text
        }
    };
    if request.ask == Ask::Closing {
        return mailbox::wording(agent, &request.tag, &text, None).map(Some);
    }
    let copy = saved.store.share(saved.state.setup().files(), &request.file(), &text)?;
    fallback::instruct(agent, &request.tag, mailbox::wording(agent, &request.tag, &text, Some(&copy))?).map(Some)
}
