//! Reads the latest turn of an agent's conversation, whoever prompted it.

use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};

use super::agent::{Agent, Observation};
use super::conversation::{last_words, letters, transcripts};
use super::deliver::MARK_OPENING;
use super::tool_times::{Span, ToolTimes};
use crate::agent::Runner;
use crate::agent::screen::text_of;
use crate::agent::transcript::{Assembler, Entry, TurnEnd};
use crate::model::Time;
use crate::model::turn::Cursor;
use crate::rules::answer::read_reply;
use crate::seat::archive::{Archive, database, records};

/// How many minutes back a turn's prompt is looked for, nearest first, so that a long transcript is not read whole.
const LOOK_BACK: [i64; 4] = [10, 120, 1440, 525_600];

/// Text that was submitted in an agent's composer.
pub struct Prompt {
    pub offset: u64,
    pub at: Option<Time>,
    text: String,
}

impl Prompt {
    pub fn is_from_loop(&self, id: &str) -> bool {
        self.text.contains(&format!("{MARK_OPENING}{id}-"))
    }
}

/// All that follows the latest prompt of one conversation.
pub struct LatestTurn {
    archive: Archive,
    transcript: PathBuf,
    offset: u64,
    assembler: Assembler,
    /// A hook has had the agent go on, and the next prompt may be the hook's.
    is_continued: bool,
    is_foreign: bool,
    updated_at: Option<Time>,
    ending: Option<TurnEnd>,
    pub prompt: Option<Prompt>,
    tools: ToolTimes,
    /// The spans of the turns just before this one that each ended in a question.
    earlier: Vec<Span>,
    /// The turn before those has been read, so none of them is missing.
    is_whole: bool,
}

impl LatestTurn {
    /// Has read nothing yet.
    pub fn at(runner: &Runner, transcript: &Path, offset: u64) -> Self {
        Self {
            archive: Archive::of(runner),
            transcript: transcript.to_owned(),
            offset,
            assembler: Assembler::default(),
            is_continued: false,
            is_foreign: false,
            updated_at: None,
            ending: None,
            prompt: None,
            tools: ToolTimes::default(),
            earlier: Vec::new(),
            is_whole: false,
        }
    }

    /// The turn that the agent is ending. Where the CLI's files do not say which conversation is this pane's, it is
    /// the latest of those that the screen shows.
    pub fn of(agent: &Agent, look: &Observation) -> Option<Self> {
        let screen = letters(&text_of(&look.screen.rows));
        let is_shown = |text: &str| Some(last_words(text)).is_some_and(|it| !it.is_empty() && screen.contains(&it));
        let turns = transcripts(agent).into_iter().filter_map(|transcript| Self::last_in(&agent.runner, &transcript));
        turns.max_by_key(|turn| {
            let shows_prompt = turn.prompt.as_ref().is_some_and(|prompt| is_shown(&prompt.text));
            (shows_prompt || is_shown(&turn.last_message()), turn.updated_at)
        })
    }

    fn last_in(runner: &Runner, transcript: &Path) -> Option<Self> {
        let archive = Archive::of(runner);
        if !archive.is_database() && archive.read(transcript, 0)?.next()?.entries.contains(&Entry::Foreign) {
            return None;
        }
        LOOK_BACK.into_iter().find_map(|minutes| {
            let since = Utc::now() - TimeDelta::minutes(minutes);
            let offset = match archive.is_database() {
                true => database::offset_before(since),
                false => records::offset_before(transcript, since, runner.dialect).ok()?,
            };
            let mut turn = Self::at(runner, transcript, offset);
            turn.read_on(|_| {});
            let is_whole = turn.is_whole || offset == 0 || LOOK_BACK.last() == Some(&minutes);
            (turn.prompt.is_some() && is_whole && !turn.is_foreign).then_some(turn)
        })
    }

    /// Reads what the transcript has gained, and shows each new prompt to `on_prompt`.
    pub fn read_on(&mut self, mut on_prompt: impl FnMut(&Prompt)) {
        let records = self.archive.read(&self.transcript, self.offset).into_iter().flatten();
        // A record without a length is still being written, so it is read later.
        for record in records.take_while(|record| record.end != record.start) {
            (self.offset, self.updated_at) = (record.end, record.at.or(self.updated_at));
            for entry in record.entries {
                match &entry {
                    Entry::Prompt(_) if self.is_continued => self.is_continued = false,
                    Entry::Prompt(text) => {
                        let prompt = Prompt { offset: record.start, at: self.updated_at, text: text.clone() };
                        self.close_turn();
                        on_prompt(self.prompt.insert(prompt));
                    }
                    Entry::Continued => self.is_continued = true,
                    Entry::Said { .. } => self.is_continued = false,
                    Entry::Foreign => self.is_foreign = true,
                    _ => {}
                }
                self.tools.push(&entry, self.updated_at.unwrap_or_default());
                if let Some((ending, _)) = self.assembler.push(entry) {
                    self.ending = Some(ending);
                }
            }
        }
    }

    /// Ends the turn that a new prompt follows. Work that ended in a question goes on in the next turn.
    fn close_turn(&mut self) {
        // Some CLIs open the next turn before they record its prompt.
        let ending = if self.assembler.has_answer() { Some(self.assembler.abandon().0) } else { self.ending.take() };
        match ending {
            Some(TurnEnd::Answered { text, .. }) if read_reply(&text).asks_question => {
                self.earlier.extend(self.own_spans(true));
            }
            _ => {
                self.is_whole |= ending.is_some() || self.prompt.is_some();
                self.earlier.clear();
            }
        }
        (self.assembler, self.ending, self.tools) = Default::default();
    }

    fn own_spans(&self, is_over: bool) -> Vec<Span> {
        let Some(began) = self.prompt.as_ref().and_then(|prompt| prompt.at) else { return Vec::new() };
        self.tools.spans(began, is_over, self.archive.dialect.times_tool_calls())
    }

    /// When the agent may have changed files: in this turn, and in those just before it that ended in a question.
    pub fn spans(&self) -> Vec<Span> {
        [self.earlier.clone(), self.own_spans(false)].concat()
    }

    /// The message with which the agent meant to stop.
    pub fn answer(&self) -> Option<String> {
        let ending = if self.assembler.is_open() { self.assembler.clone().abandon().0 } else { self.ending.clone()? };
        if let TurnEnd::Answered { text, .. } = ending { Some(text) } else { None }
    }

    /// The answer, or else the latest message. A hook runs before some CLIs mark a message as the last.
    pub fn last_message(&self) -> String {
        self.answer().unwrap_or_else(|| self.assembler.latest_message().to_owned())
    }

    /// Where the turn's prompt is.
    pub fn cursor(&self) -> Option<Cursor> {
        let (transcript, offset) = (self.transcript.clone(), self.prompt.as_ref()?.offset);
        Some(Cursor { transcript, offset, prompt: true, assisted: false, backgrounded: false })
    }
}
