//! Watches the worker's pane for a loop that started by itself, and tells the machine what the user does there.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;

use super::pane_seat::bind;
use super::saved::SavedLoop;
use crate::agent::Runners;
use crate::app::needed;
use crate::model::id::SeatId;
use crate::model::seat::Seat;
use crate::rules::machine::self_start::{Sighting, StepBack};
use crate::rules::machine::{Input, Loop};
use crate::seat::pane::agent::Agent;
use crate::seat::pane::follow::Follower;
use crate::seat::pane::latest_turn::LatestTurn;
use crate::sys::tmux::TmuxError;

const LOOK_INTERVAL: Duration = Duration::from_millis(900);

/// Keeps nothing that a new router could not read again.
#[derive(Default)]
pub(super) struct Lookout {
    /// The follower only tells whether the user has begun another conversation.
    readers: Option<(LatestTurn, Follower)>,
    agent: Option<Agent>,
    looked_at: Option<Instant>,
}

impl Lookout {
    pub async fn step(&mut self, saved: &mut SavedLoop, runners: &Runners) -> Result<()> {
        let terms = saved.state.setup().self_start.as_ref().filter(|_| saved.state.wants_sightings());
        let Some((terms, worker)) = terms.zip(saved.state.seat(SeatId::WORKER).cloned()) else {
            *self = Self::default();
            return Ok(());
        };
        let (runner, known) = (runners.get(&worker.runner)?, &terms.prompt);
        let (turn, _) = self.readers.get_or_insert_with(|| {
            (LatestTurn::at(runner, &known.transcript, known.offset), Follower::new(runner, known.clone()))
        });
        let mut latest = known.offset;
        turn.read_on(|prompt| {
            if !prompt.is_from_loop(saved.state.id()) {
                latest = latest.max(prompt.offset);
            }
        });
        if latest > known.offset {
            saved.apply(Input::Sighting(Sighting::Prompt(latest)))?;
        }
        if !saved.state.wants_sightings() || self.looked_at.is_some_and(|at| at.elapsed() < LOOK_INTERVAL) {
            return Ok(());
        }
        self.looked_at = Some(Instant::now());
        let sighting = match self.look(&saved.state, runners, &worker).await.map_err(|it| it.downcast::<TmuxError>()) {
            Ok(sighting) => sighting,
            Err(Ok(error)) => error.is_final().then_some(Sighting::Obstacle(StepBack::WorkerLeft)),
            Err(Err(error)) => return Err(error),
        };
        sighting.map_or(Ok(()), |sighting| saved.apply(Input::Sighting(sighting)).map(drop))
    }

    /// What the machine does not know yet, if anything.
    async fn look(&mut self, state: &Loop, runners: &Runners, worker: &Seat) -> Result<Option<Sighting>> {
        if self.agent.is_none() {
            self.agent = bind(runners, worker, state).await?.ok().flatten();
        }
        let left = Some(Sighting::Obstacle(StepBack::WorkerLeft));
        let (Some(agent), Some((turn, follower))) = (&self.agent, &mut self.readers) else { return Ok(left) };
        follower.note_answer(agent, turn.answer().as_deref());
        let look = agent.look().await?;
        Ok(match (look.takes_input(), state.quiet_since()) {
            _ if look.exited || follower.is_cleared(agent, &look) => left,
            _ if !state.is_quiet() => None,
            (false, since) => since.map(|_| Sighting::InUse),
            (true, None) => Some(Sighting::AtRest),
            (true, Some(_)) if !state.is_quiet_over(Utc::now()) || follower.may_be_cleared() => None,
            // What an earlier loop's review finds decides what is left for this one.
            (true, Some(_)) if needed::awaits_earlier_review(state) => None,
            // A worktree that cannot be read is left to the snapshot, which says why.
            (true, Some(_)) if needed::has_lapsed(state).unwrap_or(false) => {
                Some(Sighting::Obstacle(StepBack::Unneeded))
            }
            (true, Some(_)) => Some(Sighting::QuietOver(turn.answer().map(Into::into))),
        })
    }
}
