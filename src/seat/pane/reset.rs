//! Starts a new conversation in an agent, and proves that it began.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::Utc;

use super::agent::{Agent, Observation};
use super::deliver::MARK_OPENING;
use super::keys::{IN_FLIGHT, Keys, Progress, SaveStage};
use crate::agent::frame::Frame;
use crate::agent::screen::text_of;
use crate::model::turn::{Failure, Stage};
use crate::model::{Time, between};

/// A reset in progress.
pub struct Reset {
    keys: Keys,
    known: BTreeSet<String>,
    /// When an earlier process began this reset. That process may have left the command in the composer.
    begun: Option<Time>,
}

impl Reset {
    pub fn new(agent: &Agent, stage: Stage) -> Self {
        let begun = if let Stage::Resetting { at } = stage { Some(at) } else { None };
        let command = agent.runner.profile.composer.reset.clone().unwrap_or_default();
        Self { keys: Keys::new(command, Stage::Waiting), known: BTreeSet::new(), begun }
    }

    pub fn stage(&self) -> Stage {
        self.keys.stage
    }

    /// Takes one step. Done once the agent is in a new conversation, with that conversation's id if known.
    pub async fn advance(
        &mut self,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Option<String>>> {
        if self.keys.text.is_empty() {
            let fault =
                format!("it cannot be reset until your config sets `runners.{}.composer.reset`", agent.runner.name);
            return Ok(Progress::Failed(Failure::Undelivered(fault)));
        }
        if let Some(at) = self.begun.filter(|_| self.stage().is_unsent()) {
            if between(at, Utc::now()) < IN_FLIGHT {
                return Ok(Progress::Typing);
            } else if look.reading.draft.as_deref() == Some(&self.keys.text) {
                self.keys.stage = Stage::Pasted { at };
            }
        }
        let present = agent.conversations();
        match (self.keys.stage, present.difference(&self.known).next()) {
            (Stage::Entered { .. }, _) if !look.takes_input() => {}
            (Stage::Entered { .. }, Some(new)) => return Ok(Progress::Done(Some(new.clone()))),
            (Stage::Entered { at }, None) if looks_fresh(agent, look, at) => return Ok(Progress::Done(None)),
            (Stage::Entered { .. }, None) => {}
            _ => self.known = present,
        }
        // A second reset does no harm, so one saved stage is enough for all of its steps.
        let mut saved = !self.stage().is_unsent();
        let mut journal = |_| {
            saved = saved || journal(Stage::Resetting { at: Utc::now() })?;
            Ok(saved)
        };
        Ok(match self.keys.advance(agent, look, &mut journal).await? {
            Progress::Failed(Failure::DeliveryUnknown) => Progress::Failed(Failure::NotFresh),
            other => other,
        })
    }
}

/// The screen says so, or under a fallback at least shows nothing any more of our earlier requests.
fn looks_fresh(agent: &Agent, look: &Observation, entered: Time) -> bool {
    let markers = &agent.runner.profile.markers;
    if markers.fresh_title.is_some() || markers.fresh_ghost.is_some() || markers.fresh_above.is_some() {
        return look.reading.fresh;
    }
    let shown = text_of(&look.screen.rows);
    let is_cleared = !shown.contains(MARK_OPENING) && !Frame::any_ends_in(&shown);
    agent.fallback.is_some() && is_cleared && between(entered, Utc::now()) >= IN_FLIGHT
}
