//! The keys for one text: a paste, then Enter.
//!
//! Until Enter has been tried the text may be pasted again; after that only Enter is repeated, and only while our own
//! text is seen in the composer.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;

use super::Backoff;
use super::agent::{Agent, Observation};
use crate::model::seat::PaneState;
use crate::model::turn::{Failure, Stage};
use crate::model::{Time, between};
use crate::sys::tmux::Tmux;

const MAX_PASTES: u32 = 3;
const MAX_ENTERS: u32 = 5;
/// How long keys that were just sent may still be changing the screen.
pub const IN_FLIGHT: Duration = Duration::from_secs(1);
/// Less than a new look would take.
const LOOK_HOLDS: Duration = Duration::from_millis(1);
/// How long a paste may take to show before it is taken to be lost.
const PASTE_GRACE: Duration = Duration::from_secs(5);
/// How long an Enter may take to empty the composer. The time doubles with each further Enter.
const ENTER_GRACE: Duration = Duration::from_millis(700);
/// How long an idle agent may take to record a prompt or begin a conversation.
const PROOF_GRACE: Duration = Duration::from_secs(15);

/// Saves a stage before its keys are sent, and says whether the keys may be sent.
pub type SaveStage<'a> = &'a mut dyn FnMut(Stage) -> Result<bool>;

/// What came of one step.
#[derive(Debug)]
pub enum Progress<Proof> {
    /// The pane is not ready, or another writer has it.
    Waiting,
    /// Keys are on their way, so look again very soon.
    Typing,
    Done(Proof),
    Failed(Failure),
}

/// One text on its way into a composer.
pub struct Keys {
    pub text: String,
    pub stage: Stage,
    pastes: u32,
    enters: u32,
    /// Since when the composer has been empty and the agent idle, with no proof of the text.
    vanished: Option<Instant>,
}

#[derive(Debug, PartialEq)]
enum Move {
    Wait,
    Watch,
    Paste,
    Enter,
    GiveUp(Failure),
}

impl Keys {
    pub fn new(text: String, stage: Stage) -> Self {
        Self { text, stage, pastes: 0, enters: 0, vanished: None }
    }

    /// `empty`: the agent is idle and its composer empty. `ours`: it is idle and holds just our text.
    fn choose(&self, now: Time, empty: bool, ours: bool) -> Move {
        let undelivered = |why: &str| Move::GiveUp(Failure::Undelivered(why.to_owned()));
        let gone_for = self.vanished.map(|since| since.elapsed()).unwrap_or_default();
        match self.stage {
            Stage::Waiting | Stage::Resetting { .. } if empty => Move::Paste,
            Stage::Pasted { .. } if ours => Move::Enter,
            Stage::Pasted { .. } if empty && gone_for < PASTE_GRACE => Move::Watch,
            Stage::Pasted { .. } if empty && self.pastes < MAX_PASTES => Move::Paste,
            Stage::Pasted { .. } if empty => undelivered("the pasted text never showed in its composer"),
            Stage::Entered { at } if ours && between(at, now) < ENTER_GRACE * (1 << self.enters.saturating_sub(1)) => {
                Move::Watch
            }
            Stage::Entered { .. } if ours && self.enters < MAX_ENTERS => Move::Enter,
            Stage::Entered { .. } if ours => {
                undelivered("Enter does not submit the text, which is still in its composer")
            }
            Stage::Entered { .. } if empty && gone_for >= PROOF_GRACE => Move::GiveUp(Failure::DeliveryUnknown),
            Stage::Pasted { at } | Stage::Entered { at } if between(at, now) < IN_FLIGHT => Move::Watch,
            _ => Move::Wait,
        }
    }

    pub async fn advance<Proof>(
        &mut self,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Proof>> {
        let (now, empty) = (Utc::now(), look.takes_input());
        self.vanished = (empty && !self.stage.is_unsent()).then(|| self.vanished.unwrap_or_else(Instant::now));
        match self.choose(now, empty, self.is_shown(agent, look)) {
            Move::Wait => Ok(Progress::Waiting),
            Move::Watch => Ok(Progress::Typing),
            Move::GiveUp(failure) => Ok(Progress::Failed(failure)),
            Move::Paste => self.paste(agent, look, journal).await,
            Move::Enter => self.enter(agent, None, journal).await,
        }
    }

    fn is_shown(&self, agent: &Agent, look: &Observation) -> bool {
        let draft = look.reading.draft.as_deref().filter(|_| look.state() == PaneState::Draft && !look.info.input_off);
        draft.is_some_and(|draft| agent.runner.profile.shows(draft, &self.text))
    }

    /// Goes straight on to Enter, so that a loop which ends just now leaves no text behind.
    async fn paste<Proof>(
        &mut self,
        agent: &Agent,
        look: &Observation,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Proof>> {
        let Some(_writer) = lock_pane(look) else { return Ok(Progress::Waiting) };
        let stage = Stage::Pasted { at: Utc::now() };
        let look = agent.look().await?;
        if !look.takes_input() || !journal(stage)? {
            return Ok(Progress::Waiting);
        }
        let before = std::mem::replace(&mut self.stage, stage);
        if !Tmux::paste(&look.info, &self.text).await? {
            self.stage = before;
            return Ok(Progress::Waiting);
        }
        (self.pastes, self.vanished) = (self.pastes + 1, None);
        let (pace, pasted) = (Backoff::new(Duration::from_millis(50)), Instant::now());
        while pasted.elapsed() < Duration::from_secs(2) {
            let look = agent.look().await?;
            if self.is_shown(agent, &look) {
                return self.enter(agent, Some(look), journal).await;
            }
            pace.pause().await;
        }
        Ok(Progress::Typing)
    }

    /// `latest` is a look that was taken this very moment.
    async fn enter<Proof>(
        &mut self,
        agent: &Agent,
        latest: Option<Observation>,
        journal: SaveStage<'_>,
    ) -> Result<Progress<Proof>> {
        let (settle, began) = (agent.runner.profile.composer.settle, Instant::now());
        if !settle.is_zero() {
            tokio::time::sleep(settle).await;
        }
        let stage = Stage::Entered { at: Utc::now() };
        if !journal(stage)? {
            return Ok(Progress::Waiting);
        }
        self.stage = stage;
        // Saving can be slow, and Enter in a dialog approves the dialog. So the screen is read once more after the
        // save.
        let look = match latest.filter(|_| began.elapsed() < LOOK_HOLDS) {
            Some(look) => look,
            None => agent.look().await?,
        };
        if self.is_shown(agent, &look) && Tmux::press_enter(&look.info).await? {
            self.enters += 1;
        }
        Ok(Progress::Typing)
    }
}

/// Locks the pane's terminal device. That lock needs no file of ours and ends with the process. `None` if another
/// writer holds the lock.
fn lock_pane(look: &Observation) -> Option<Option<File>> {
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
    let Ok(tty) = File::options().write(true).custom_flags(flags.bits() as i32).open(&look.info.tty) else {
        return Some(None);
    };
    match tty.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => None,
        _ => Some(Some(tty)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(stage: Stage, gone_for: u64) -> Keys {
        Keys { vanished: Instant::now().checked_sub(Duration::from_secs(gone_for)), ..Keys::new("text".into(), stage) }
    }

    #[test]
    fn after_enter_the_text_is_never_pasted_again() {
        let (at, later) = (Utc::now(), Utc::now() + Duration::from_secs(60));
        assert_eq!(keys(Stage::Pasted { at }, 20).choose(later, true, false), Move::Paste);
        assert_eq!(keys(Stage::Entered { at }, 2).choose(later, true, false), Move::Wait);
        assert_eq!(keys(Stage::Entered { at }, 20).choose(later, true, false), Move::GiveUp(Failure::DeliveryUnknown));
    }

    #[test]
    fn enter_is_repeated_only_on_our_own_text_and_not_for_ever() {
        let (at, later) = (Utc::now(), Utc::now() + Duration::from_secs(60));
        let entered = |enters| Keys { enters, ..keys(Stage::Entered { at }, 0) };
        assert_eq!(entered(1).choose(at, false, true), Move::Watch);
        assert_eq!(entered(1).choose(later, false, true), Move::Enter);
        assert_eq!(entered(1).choose(later, false, false), Move::Wait);
        assert!(matches!(entered(MAX_ENTERS).choose(later, false, true), Move::GiveUp(Failure::Undelivered(_))));
    }
}
