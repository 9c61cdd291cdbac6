//! Gets one prompt into one agent, exactly once.
//!
//! A prompt counts as sent only when the agent's own transcript shows it. Under a fallback its screen must do.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;

use super::Backoff;
use super::agent::{Agent, Observation};
use super::fallback;
use super::keys::Keys;
pub use super::keys::{Progress, SaveStage};
use super::search::Search;
use crate::agent::frame::{Frame, Framed};
use crate::agent::screen::text_of;
use crate::model::Time;
use crate::model::seat::PaneState;
use crate::model::text::printable;
use crate::model::turn::Failure;
use crate::model::turn::{Cursor, Stage};
use crate::redact::Masked;
use crate::seat::archive::Archive;

/// Starts every prompt of ours.
pub(super) const MARK_OPENING: &str = "[loop ";
const RECORDED_WITHIN: Duration = Duration::from_millis(250);

/// The delivery of one prompt.
pub struct Delivery {
    keys: Keys,
    since: Option<Time>,
    search: Search,
    frame: Frame,
    /// Since Enter was pressed, the prompt's mark has been seen on the screen with the composer empty.
    echoed: bool,
}

impl Delivery {
    /// `stage` and `since`, the time of the first paste, take up where an earlier process left off.
    pub fn new(tag: &str, text: &str, stage: Stage, since: Option<Time>) -> Self {
        let mark = format!("{MARK_OPENING}{tag}]");
        // The mark in front keeps `!` and `/` from starting a command, in the agent or in a shell. The space behind
        // keeps a final `\`, `@path` or `$name` from taking the Enter.
        let text = format!("{mark} {} ", printable(text).trim_end());
        Self { keys: Keys::new(text, stage), since, search: Search::new(mark), frame: Frame::of(tag), echoed: false }
    }

    pub fn stage(&self) -> Stage {
        self.keys.stage
    }

    pub async fn advance(
        &mut self,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Cursor>> {
        if let Some(cursor) = self.find(agent).or_else(|| self.witness(agent, look)) {
            return Ok(Progress::Done(cursor));
        }
        if let Some(why) = self.rejection(agent, look) {
            return Ok(Progress::Failed(Failure::Rejected(why)));
        }
        let (began, before) = (Utc::now(), self.stage());
        if before.is_unsent() && look.takes_input() {
            self.search.skip_what_is_there(agent);
        }
        let progress = self.keys.advance(agent, look, journal).await?;
        if !self.stage().is_unsent() {
            self.since.get_or_insert(began);
        }
        let has_just_entered = self.stage() != before && matches!(self.stage(), Stage::Entered { .. });
        if has_just_entered
            && agent.fallback.is_none()
            && let Some(cursor) = self.await_record(agent).await
        {
            return Ok(Progress::Done(cursor));
        }
        Ok(progress)
    }

    /// What a hook said as it rejected the prompt, if the screen shows that.
    fn rejection(&self, agent: &Agent, look: &Observation) -> Option<String> {
        let marker =
            agent.runner.profile.markers.rejected.as_ref().filter(|_| matches!(self.stage(), Stage::Entered { .. }))?;
        let why = marker.reason_near(&self.search.mark, &text_of(&look.screen.rows))?;
        Some(crate::model::text::excerpt(&Masked::from(why.replace(['┃', '└'], " ")), 300))
    }

    /// Waits for the transcript to show the prompt. Reading the screen would slow the agent as it starts work, and is
    /// rarely needed.
    async fn await_record(&mut self, agent: &Agent) -> Option<Cursor> {
        let (pace, began) = (Backoff::new(RECORDED_WITHIN), Instant::now());
        while began.elapsed() < RECORDED_WITHIN {
            pace.pause().await;
            if let Some(cursor) = self.find(agent) {
                return Some(cursor);
            }
        }
        None
    }

    /// Where the agent recorded our prompt, if it has.
    pub fn find(&mut self, agent: &Agent) -> Option<Cursor> {
        self.search.find(agent, self.since.filter(|_| agent.fallback.is_none())?)
    }

    /// Under a fallback, the proof is that the text left the composer and the agent echoed it, set to work or answered.
    fn witness(&mut self, agent: &Agent, look: &Observation) -> Option<Cursor> {
        let is_busy = look.reading.state == PaneState::Busy;
        let has_left = look.reading.draft.is_none() && (is_busy || look.reading.state.takes_input());
        if !has_left || !matches!(self.stage(), Stage::Entered { .. }) {
            return None;
        }
        self.echoed |= [&text_of(&look.screen.rows), &look.history].iter().any(|it| it.contains(&self.search.mark));
        let is_proved = || self.echoed || is_busy || fallback::answer(agent, &self.frame, look) != Framed::Absent;
        (agent.fallback.is_some() && is_proved()).then(|| fallback::cursor(agent, &self.frame))
    }

    /// What to follow instead, when the transcript never showed a prompt that the screen did.
    pub fn echo(&self, agent: &Agent) -> Option<Cursor> {
        self.echoed.then(|| fallback::cursor(agent, &self.frame))
    }
}

/// Whether the prompt at the cursor is the first of its conversation. This is the final proof that a reset happened.
/// A fallback has no such word.
pub fn began_conversation(agent: &Agent, cursor: &Cursor) -> bool {
    fallback::frame_at(cursor).is_some() || Archive::of(&agent.runner).begins_at(cursor)
}
