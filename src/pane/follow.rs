//! Follows a conversation from our prompt on, turn by turn, and tells life from silence.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{Local, Utc};
use tokio::time::sleep;

use super::agent::{Agent, Look, below};
use super::archive::Archive;
use super::fallback::Watch;
use super::records;
use crate::alarm::Alarm;
use crate::model::seat::PaneState;
use crate::model::turn::{Activity, Background, Cursor, Ending, Tokens, Turn};
use crate::model::{Time, between};
use crate::runner::transcript::{Assembler, Close, Entry};
use crate::runner::{Runner, limit};

/// How long an agent must sit idle in an open turn before the turn is taken to be over.
const ABANDONED_AFTER: Duration = Duration::from_secs(4);
/// The same after an answer from a CLI that marks no turn's end. Its screen lags behind a tool call by less than this.
const ANSWERED_AFTER: Duration = Duration::from_millis(400);
/// A look takes time from the agent and from tmux, so a quick answer is waited for without one.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Linux takes some 15 ms to end a file watch, so for this long a transcript's length is polled instead.
const QUICK_ANSWER: Duration = Duration::from_secs(1);
const QUICK_POLL: Duration = Duration::from_millis(1);

pub struct Follower {
    archive: Archive,
    /// Takes the place of the archive under a fallback.
    watch: Option<Watch>,
    subagents: Option<String>,
    cursor: Cursor,
    assembler: Assembler,
    /// When the turn under way began, by its first record.
    began: Option<Time>,
    idle_since: Option<Instant>,
    /// The transcript has grown since the last look.
    grew: bool,
}

impl Follower {
    pub fn new(runner: &Runner, cursor: Cursor) -> Self {
        Self {
            archive: Archive::of(runner),
            watch: Watch::at(&cursor),
            subagents: runner.profile.files.subagents.clone(),
            cursor,
            assembler: Assembler::default(),
            began: None,
            idle_since: None,
            grew: false,
        }
    }

    pub fn is_in_turn(&self) -> bool {
        if self.watch.is_some() { self.cursor.prompt } else { self.assembler.is_open() }
    }

    /// It has what may be the answer, and only the screen can say whether the turn is over.
    pub fn awaits_rest(&self) -> bool {
        self.assembler.has_answer() && !self.archive.dialect.marks_end_of_turn()
    }

    /// The file whose change may bring the end of the turn. `None` if only the screen can show that.
    pub fn awaited_file(&self) -> Option<PathBuf> {
        (self.watch.is_none() && !self.awaits_rest()).then(|| self.archive.growing_file(&self.cursor.transcript))
    }

    /// Reads on to the end of the next turn, if the transcript has got that far. It outlives its agent.
    pub fn next_turn(&mut self, agent: Option<&Agent>) -> Option<Turn> {
        if self.watch.is_some() {
            return None;
        }
        for record in self.archive.read(&self.cursor.transcript, self.cursor.offset)? {
            let at = record.at.unwrap_or_else(Utc::now);
            if self.awaits_rest() && matches!(record.entries.first(), Some(Entry::Prompt(_))) {
                // The next prompt came before any look saw the agent at rest.
                let (close, tokens) = self.assembler.abandon();
                return Some(self.turn(agent, close, tokens, at));
            } else if record.end == record.start {
                // It is still being written, so it is read again. A tool that runs in it is life all the same.
                self.grew |= !record.entries.is_empty();
                return None;
            }
            let ours = std::mem::take(&mut self.cursor.prompt);
            (self.cursor.offset, self.idle_since) = (record.end, None);
            self.grew |= !record.entries.is_empty();
            self.began = self.began.or(record.at);
            for entry in record.entries {
                self.cursor.assisted |= !ours && matches!(entry, Entry::Prompt(_));
                self.cursor.backgrounded |= entry == Entry::Backgrounded;
                if let Some((close, tokens)) = self.assembler.push(entry) {
                    return Some(self.turn(agent, close, tokens, at));
                }
            }
        }
        None
    }

    /// Ends a turn whose end only the screen shows, as after Esc before its first word.
    pub fn unmarked_turn(&mut self, agent: &Agent, look: &Look) -> Option<Turn> {
        if let Some(watch) = &mut self.watch {
            return watch.turn(agent, look, &mut self.cursor);
        }
        let is_left = look.is_at_rest() && self.is_in_turn();
        let patience = if self.awaits_rest() { ANSWERED_AFTER } else { ABANDONED_AFTER };
        self.idle_since = is_left.then(|| self.idle_since.unwrap_or_else(Instant::now));
        self.idle_since.take_if(|since| since.elapsed() >= patience)?;
        let (close, tokens) = self.assembler.abandon();
        Some(self.turn(Some(agent), close, tokens, Utc::now()))
    }

    /// Waits for the last turn, after which nothing that the agent started has more to add. `None` if time runs out.
    pub async fn final_turn(&mut self, agent: &Agent, patience: Duration) -> anyhow::Result<Option<Turn>> {
        let (mut alarm, began) = (None, Instant::now());
        let (mut provisional, mut activity, mut activity_since, mut looked) = (None, None, began, began);
        while began.elapsed() < patience {
            let mut turn = self.next_turn(Some(agent));
            let needs_screen = self.awaited_file().is_none();
            if turn.is_none() && looked.elapsed() >= if needs_screen { LOOK_INTERVAL / 10 } else { LOOK_INTERVAL } {
                let look = agent.look().await?;
                (turn, looked) =
                    (self.next_turn(Some(agent)).or_else(|| self.unmarked_turn(agent, &look)), Instant::now());
                anyhow::ensure!(turn.is_some() || !look.exited, "the agent in pane {} has exited", agent.pane.id);
                let present = self.activity(&look);
                if present != activity {
                    (activity, activity_since) = (present, looked);
                }
            }
            let stands =
                activity.and_then(Activity::answer_stands_after).is_some_and(|it| activity_since.elapsed() >= it);
            match turn {
                Some(Turn { ending: Ending::Answered(_), background: Some(_), .. }) => {
                    (provisional, activity) = (turn, None)
                }
                Some(_) => return Ok(turn),
                None if stands && provisional.is_some() => return Ok(provisional),
                None if began.elapsed() < QUICK_ANSWER && !self.archive.is_database() => sleep(QUICK_POLL).await,
                None => {
                    let alarm = alarm.get_or_insert_with(|| Alarm::new(LOOK_INTERVAL / 50));
                    let hears = self.awaited_file().is_some_and(|file| alarm.watch([file]));
                    alarm.wait(if hears { LOOK_INTERVAL / 4 } else { LOOK_INTERVAL / 50 }).await;
                }
            }
        }
        Ok(None)
    }

    fn turn(&mut self, agent: Option<&Agent>, close: Close, mut tokens: Tokens, at: Time) -> Turn {
        tokens += self.subagent_tokens(at);
        self.began = Some(at);
        let background = match close {
            Close::Answered { subagents: true, .. } => Some(Background::Subagents),
            // A server from before our prompt is no part of its answer.
            _ if self.cursor.backgrounded && agent.and_then(Agent::status).is_some_and(|it| it.background) => {
                Some(Background::Commands)
            }
            _ => None,
        };
        let ending = match close {
            Close::Answered { text, .. } => Ending::Answered(text),
            Close::Failed { message, limit: true } => {
                Ending::Limited { until: limit::lifts_at(&message, &at.with_timezone(&Local)), message }
            }
            Close::Failed { message, .. } => Ending::Failed(message),
            Close::Interrupted => Ending::Interrupted,
            Close::Swallowed => Ending::Swallowed,
        };
        Turn { ending, background, tokens, cursor: self.cursor.clone() }
    }

    fn subagent_tokens(&self, until: Time) -> Tokens {
        let mut assembler = Assembler::default();
        let (Some(pattern), Some(since)) = (&self.subagents, self.began) else { return Tokens::default() };
        let files: Vec<PathBuf> = below(&self.cursor.transcript.with_extension(""), pattern).collect();
        for file in files.iter().filter(|file| records::changed_since(file, since)) {
            let records = self.archive.read(file, 0).into_iter().flatten();
            for record in records.filter(|record| record.at.is_some_and(|at| at > since && at <= until)) {
                record
                    .entries
                    .into_iter()
                    .filter(|entry| matches!(entry, Entry::Usage { .. }))
                    .for_each(|entry| drop(assembler.push(entry)));
            }
        }
        assembler.abandon().1
    }

    /// What the agent is doing about our request, or `None` if it is in a turn and shows nothing new.
    pub fn activity(&mut self, look: &Look) -> Option<Activity> {
        let grew = std::mem::take(&mut self.grew);
        if let Some(hold) = look.agent_hold() {
            Some(Activity::Held(hold))
        } else if self.is_in_turn() {
            (grew || self.assembler.runs_a_tool()).then_some(Activity::Working)
        } else if look.reading.state == PaneState::Busy {
            // Busy between turns: its subagents are at work.
            Some(Activity::Working)
        } else if self.cursor.backgrounded && look.status.as_ref().is_some_and(|status| status.background) {
            Some(Activity::Background)
        } else {
            Some(Activity::Idle)
        }
    }
}

/// Remembers the last sign of life. A spinner that only ticks is none.
pub struct Pulse {
    last: String,
    since: Time,
}

impl Pulse {
    pub fn new() -> Self {
        Self { last: String::new(), since: Utc::now() }
    }

    /// Passes on an activity that is known, and otherwise judges by the screen. Silence shorter than `lull` is work.
    pub fn judge(&mut self, known: Option<Activity>, look: &Look, lull: Duration) -> Activity {
        let now = Utc::now();
        if known.is_some() || look.reading.pulse != self.last {
            (self.last, self.since) = (look.reading.pulse.clone(), now);
        }
        let silent = between(self.since, now) >= lull;
        known.unwrap_or(if silent { Activity::Silent { since: self.since } } else { Activity::Working })
    }
}
