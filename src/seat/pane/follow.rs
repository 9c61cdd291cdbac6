//! Follows a conversation from our prompt on, turn by turn, and tells life from silence.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{Local, Utc};
use tokio::time::sleep;

use super::agent::{Agent, Observation};
use super::conversation::LastAnswer;
use super::fallback::FallbackWatch;
use crate::agent::tool_log::ToolLog;
use crate::agent::transcript::{Assembler, Entry, TurnEnd};
use crate::agent::{Runner, limit};
use crate::model::seat::PaneState;
use crate::model::turn::{Activity, Background, Cursor, Ending, Tokens, Turn};
use crate::model::{Time, between};
use crate::seat::archive::{Archive, records};
use crate::sys::files::below;
use crate::sys::watcher::FileWatcher;

/// How long an agent must sit idle in an open turn before the turn is taken to be over.
const ABANDONED_AFTER: Duration = Duration::from_secs(4);
/// The idle time that ends a turn after an answer, for a CLI that marks no turn's end. Its screen lags behind a tool
/// call by less than this.
const ANSWERED_AFTER: Duration = Duration::from_millis(400);
/// The screen and the status lag behind the first prompt of a conversation by less than this.
const CLEARED_AFTER: Duration = Duration::from_secs(3);
/// Reading the screen takes time from the agent and from tmux, so it is done rarely enough that a quick answer needs no
/// reading.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Linux takes some 15 ms to end a file watch, so for this long a transcript's length is polled instead.
const QUICK_ANSWER: Duration = Duration::from_secs(1);
const QUICK_POLL: Duration = Duration::from_millis(1);

/// Reads one conversation from a cursor on.
pub struct Follower {
    archive: Archive,
    /// Takes the place of the archive under a fallback.
    watch: Option<FallbackWatch>,
    subagents: Option<String>,
    cursor: Cursor,
    assembler: Assembler,
    tool_log: ToolLog,
    model: Option<String>,
    /// A hook has had the agent go on, and the next prompt may be the hook's.
    is_continued: bool,
    /// How far each subagent's transcript has been read, and what it has shown.
    subagent_progress: BTreeMap<PathBuf, (u64, Assembler)>,
    last_answer: Option<LastAnswer>,
    /// Since when the agent has been seen in another conversation.
    cleared_since: Option<Instant>,
    /// When the turn under way began, by its first record.
    began: Option<Time>,
    idle_since: Option<Instant>,
    /// The transcript has grown since the last look.
    grew: bool,
}

impl Follower {
    pub fn new(runner: &Runner, cursor: Cursor) -> Self {
        let archive = Archive::of(runner);
        let model = archive.model_before(&cursor);
        Self {
            archive,
            watch: FallbackWatch::at(&cursor),
            subagents: runner.profile.files.subagents.clone(),
            cursor,
            assembler: Assembler::default(),
            tool_log: ToolLog::default(),
            model,
            is_continued: false,
            subagent_progress: BTreeMap::new(),
            last_answer: None,
            cleared_since: None,
            began: None,
            idle_since: None,
            grew: false,
        }
    }

    pub fn is_in_turn(&self) -> bool {
        if self.watch.is_some() { self.cursor.prompt } else { self.assembler.is_open() }
    }

    /// Whether the transcript has a possible answer, and only the screen can say whether the turn is over.
    pub fn awaits_rest(&self) -> bool {
        self.assembler.has_answer() && !self.archive.dialect.marks_end_of_turn()
    }

    /// The file whose change may bring the end of the turn. `None` if only the screen can show that.
    pub fn awaited_file(&self) -> Option<PathBuf> {
        (self.watch.is_none() && !self.awaits_rest()).then(|| self.archive.growing_file(&self.cursor.transcript))
    }

    /// Reads on to the end of the next turn, if the transcript has got that far. This works after the agent has exited
    /// too.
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
                // The record is still being written, so it is read again later. A tool that runs meanwhile still counts
                // as a sign of life.
                self.grew |= !record.entries.is_empty();
                return None;
            }
            let ours = std::mem::take(&mut self.cursor.prompt);
            (self.cursor.offset, self.idle_since) = (record.end, None);
            self.grew |= !record.entries.is_empty();
            self.began = self.began.or(record.at);
            for entry in record.entries {
                match &entry {
                    Entry::Prompt(_) => self.cursor.assisted |= !std::mem::take(&mut self.is_continued) && !ours,
                    Entry::Continued => self.is_continued = true,
                    Entry::Said { .. } => self.is_continued = false,
                    Entry::Model(name) => self.model = Some(name.clone()),
                    _ => self.tool_log.push(&entry),
                }
                self.cursor.backgrounded |= entry == Entry::Backgrounded;
                if let Some((close, tokens)) = self.assembler.push(entry) {
                    return Some(self.turn(agent, close, tokens, at));
                }
            }
        }
        None
    }

    /// Ends a turn whose end only the screen shows, as after Esc before its first word.
    pub fn unmarked_turn(&mut self, agent: &Agent, look: &Observation) -> Option<Turn> {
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
        let (mut watcher, began) = (None, Instant::now());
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
                    let watcher = watcher.get_or_insert_with(|| FileWatcher::new(LOOK_INTERVAL / 50));
                    let is_watched = self.awaited_file().is_some_and(|file| watcher.watch([file]));
                    watcher.wait(if is_watched { LOOK_INTERVAL / 4 } else { LOOK_INTERVAL / 50 }).await;
                }
            }
        }
        Ok(None)
    }

    fn turn(&mut self, agent: Option<&Agent>, close: TurnEnd, mut tokens: Tokens, at: Time) -> Turn {
        tokens += self.subagent_tokens(at);
        self.began = Some(at);
        let background = match close {
            TurnEnd::Answered { subagents: true, .. } => Some(Background::Subagents),
            // A server that was started before our prompt must not delay the answer.
            _ if self.cursor.backgrounded && agent.and_then(Agent::status).is_some_and(|it| it.background) => {
                Some(Background::Commands)
            }
            _ => None,
        };
        self.last_answer = if let TurnEnd::Answered { text, .. } = &close { Some(LastAnswer::new(text)) } else { None };
        let ending = match close {
            TurnEnd::Answered { text, .. } => Ending::Answered(text.into()),
            TurnEnd::Failed { message, limit } => limit::ending(message, limit, &at.with_timezone(&Local)),
            TurnEnd::Interrupted => Ending::Interrupted,
            TurnEnd::Swallowed => Ending::Swallowed,
        };
        let (tool_uses, model) = (Some(self.tool_log.take()), self.model.clone());
        Turn { ending, background, tokens, cursor: self.cursor.clone(), tool_uses, model }
    }

    /// Gives `is_cleared` the latest answer, for a follower that reads no turns itself.
    pub fn note_answer(&mut self, agent: &Agent, answer: Option<&str>) {
        self.last_answer.get_or_insert_with(|| LastAnswer::new("")).follow(agent, answer);
    }

    /// Whether the user has begun another conversation, so that no answer can come in this one.
    pub fn is_cleared(&mut self, agent: &Agent, look: &Observation) -> bool {
        let is_elsewhere = || {
            let (present, ours) = (agent.conversations(), self.cursor.transcript.to_string_lossy());
            !present.is_empty() && present.iter().all(|id| !ours.contains(id))
        };
        let is_marked = self.watch.is_none() && (look.reading.fresh || look.reading.cleared || is_elsewhere());
        // The marks are gone once the user has typed a prompt in the new conversation.
        let is_seen = is_marked
            || !self.is_in_turn() && self.last_answer.as_mut().is_some_and(|it| it.is_left_behind(agent, look));
        self.cleared_since = is_seen.then(|| self.cleared_since.unwrap_or_else(Instant::now));
        self.cleared_since.is_some_and(|since| since.elapsed() >= CLEARED_AFTER)
    }

    /// Whether the last look showed another conversation, though not yet for long enough to be sure.
    pub fn may_be_cleared(&self) -> bool {
        self.cleared_since.is_some()
    }

    fn subagent_files(&self) -> Vec<PathBuf> {
        let (Some(pattern), Some(since)) = (&self.subagents, self.began) else { return Vec::new() };
        let files = below(&self.cursor.transcript.with_extension(""), pattern);
        files.into_iter().filter(|file| records::changed_since(file, since)).collect()
    }

    /// Whether a subagent has written since the last look, or is running a tool.
    fn subagents_show_life(&mut self) -> bool {
        let mut grew = false;
        for file in self.subagent_files() {
            let (offset, assembler) = self.subagent_progress.entry(file.clone()).or_default();
            for record in self.archive.read(&file, *offset).into_iter().flatten() {
                (*offset, grew) = (record.end, true);
                record.entries.into_iter().for_each(|entry| drop(assembler.push(entry)));
            }
        }
        grew || self.subagent_progress.values().any(|(_, assembler)| assembler.runs_a_tool())
    }

    fn subagent_tokens(&self, until: Time) -> Tokens {
        let mut assembler = Assembler::default();
        let Some(since) = self.began else { return Tokens::default() };
        for file in self.subagent_files() {
            let records = self.archive.read(&file, 0).into_iter().flatten();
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
    pub fn activity(&mut self, look: &Observation) -> Option<Activity> {
        let grew = std::mem::take(&mut self.grew);
        if let Some(hold) = look.agent_hold() {
            Some(Activity::Held(hold))
        } else if self.is_in_turn() || look.reading.state == PaneState::Busy {
            // Between turns the agent looks busy for as long as any subagent has not ended, even a subagent that hangs.
            (self.subagents_show_life() || grew || self.assembler.runs_a_tool()).then_some(Activity::Working)
        } else if self.cursor.backgrounded && look.status.as_ref().is_some_and(|status| status.background) {
            Some(Activity::Background)
        } else {
            Some(Activity::Idle)
        }
    }
}

/// Remembers the last sign of life. A spinner that only ticks is none.
pub struct Liveness {
    last: String,
    since: Time,
}

impl Liveness {
    pub fn new() -> Self {
        Self { last: String::new(), since: Utc::now() }
    }

    /// Passes on an activity that is known, and otherwise judges by the screen. Silence shorter than `lull` is work.
    ///
    /// A silence that was `reported` already keeps its start, which the machine moves past any time that nobody
    /// watched.
    pub fn judge(
        &mut self,
        known: Option<Activity>,
        look: &Observation,
        lull: Duration,
        reported: Activity,
    ) -> Activity {
        let now = Utc::now();
        if known.is_some() || look.reading.pulse != self.last {
            (self.last, self.since) = (look.reading.pulse.clone(), now);
        }
        known.unwrap_or(match reported {
            _ if between(self.since, now) < lull => Activity::Working,
            Activity::Silent { .. } => reported,
            _ => Activity::Silent { since: now - lull },
        })
    }
}
