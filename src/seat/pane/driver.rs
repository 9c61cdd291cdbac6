//! Gets one prompt to an agent, after a reset if that is wanted. A loop and `loop send` both go through it.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::agent::{Agent, Observation};
use super::deliver::{Delivery, Progress, SaveStage, began_conversation};
use super::reset::Reset;
use crate::model::Time;
use crate::model::turn::{Cursor, Failure, Stage};

/// A reset that is older than this when the pane is next free is done again.
const RESET_HOLDS: Duration = Duration::from_secs(10);

/// How far a prompt has got, according to what its sender has saved.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    /// Marks the prompt in the agent's transcript.
    pub tag: &'a str,
    pub stage: Stage,
    pub pasted_at: Option<Time>,
    pub conversation: Conversation,
}

/// The conversation that a prompt is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Conversation {
    Present,
    /// The agent must be reset first.
    New,
    /// The conversation must be new, and is: the agent has had no prompt yet.
    Unused,
}

/// Takes one short step at a time, so that several panes can be served side by side.
#[derive(Default)]
pub struct Driver {
    reset: Option<Reset>,
    reset_at: Option<Instant>,
    delivery: Option<Delivery>,
}

impl Driver {
    /// Whether the next step needs the prompt's text. The text is made late, since a starting agent has not yet said
    /// where it can read a file.
    pub fn needs_text(&self, stage: Stage, look: &Observation) -> bool {
        self.delivery.is_none() || (stage.is_unsent() && look.takes_input())
    }

    pub fn set_text(&mut self, prompt: Outgoing<'_>, text: &str) {
        self.delivery = Some(Delivery::new(prompt.tag, text, prompt.stage, prompt.pasted_at));
    }

    /// Done once the agent's transcript shows the prompt.
    pub async fn send(
        &mut self,
        prompt: Outgoing<'_>,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Cursor>> {
        let is_reset = self.reset_at.is_some_and(|at| at.elapsed() < RESET_HOLDS);
        let Some(delivery) = &mut self.delivery else { return Ok(Progress::Waiting) };
        let progress = match delivery.find(agent) {
            Some(cursor) => Progress::Done(cursor),
            None if prompt.conversation == Conversation::New && prompt.stage.is_unsent() && !is_reset => {
                return Ok(match self.reset(prompt.stage, agent, look, journal).await? {
                    Progress::Done(_) | Progress::Typing => Progress::Typing,
                    Progress::Waiting => Progress::Waiting,
                    Progress::Failed(failure) => Progress::Failed(failure),
                });
            }
            None => delivery.advance(agent, look, journal).await?,
        };
        Ok(match progress {
            Progress::Done(at) if prompt.conversation != Conversation::Present && !began_conversation(agent, &at) => {
                Progress::Failed(Failure::NotFresh)
            }
            other => other,
        })
    }

    /// Takes one step of a reset. Done once the agent is in a new conversation, with that conversation's id if known.
    pub async fn reset(
        &mut self,
        stage: Stage,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Option<String>>> {
        let progress = self.reset.get_or_insert_with(|| Reset::new(agent, stage)).advance(agent, look, journal).await?;
        if let Progress::Done(_) = progress {
            (self.reset, self.reset_at) = (None, Some(Instant::now()));
        }
        Ok(progress)
    }

    /// How far the keys of the reset or of the prompt have got.
    pub fn stage(&self) -> Stage {
        self.reset.as_ref().map(Reset::stage).or(self.delivery.as_ref().map(Delivery::stage)).unwrap_or_default()
    }

    /// What to follow instead, when the transcript never showed a prompt that the screen did.
    pub fn echo(&self, agent: &Agent) -> Option<Cursor> {
        self.delivery.as_ref()?.echo(agent)
    }
}
