//! Tells by its screen which conversation a pane is in, where the CLI's files do not say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::agent::{Agent, Observation};
use super::deliver::MARK_OPENING;
use crate::agent::screen::text_of;
use crate::agent::transcript::Entry;
use crate::model::Time;
use crate::seat::archive::records::{self, changed_since};
use crate::seat::archive::{Archive, database};

/// This many letters at the end of a message are enough to tell two messages apart.
const TAIL: usize = 24;
/// Of conversations that the screen does not tell apart, so many are named.
const MOST_NAMED: usize = 3;

/// A conversation with a prompt that `loop` did not send.
struct OwnConversation {
    id: String,
    last_words: String,
    updated_at: Option<Time>,
}

/// The commands that resume what the pane holds. There are several if the CLI's files do not say which is this pane's.
pub fn resume_commands(agent: &Agent, look: &Observation) -> Vec<String> {
    let Some(command) = agent.runner.profile.launch.resume.as_ref() else { return Vec::new() };
    if look.reading.fresh || look.reading.cleared {
        return Vec::new();
    }
    let mut found: Vec<_> = transcripts(agent).iter().filter_map(|path| read(agent, path)).collect();
    let screen = letters(&text_of(&look.screen.rows));
    let is_shown = |it: &OwnConversation| !it.last_words.is_empty() && screen.contains(&it.last_words);
    if found.iter().any(is_shown) {
        found.retain(is_shown);
    }
    found.sort_by_key(|it| std::cmp::Reverse(it.updated_at));
    // The id ends up in a line that the user pastes into a shell.
    found.retain(|it| it.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
    found.iter().take(MOST_NAMED).map(|it| command.replace("{id}", &it.id)).collect()
}

/// The transcripts that the agent may be writing. If its files name many, those unchanged since the agent started are
/// left out.
pub(super) fn transcripts(agent: &Agent) -> Vec<PathBuf> {
    let (began, mut present) = (agent.process.began.map_or_else(Time::default, Time::from), agent.transcripts());
    if let Some(queries) = &agent.runner.profile.files.queries {
        let active = |file: &PathBuf| database::conversations(file, database::offset_before(began), queries);
        return present.iter().filter_map(active).flatten().collect();
    }
    if present.len() > 1 {
        present.retain(|path| changed_since(path, began));
    }
    present
}

fn read(agent: &Agent, transcript: &Path) -> Option<OwnConversation> {
    let named = agent.conversations().into_iter().find(|id| transcript.to_string_lossy().contains(id));
    let id = named.or_else(|| Some(transcript.file_name()?.to_str()?.to_owned()))?;
    let (mut found, mut is_own) = (OwnConversation { id, last_words: String::new(), updated_at: None }, false);
    for records::Record { at, entries, .. } in Archive::of(&agent.runner).read(transcript, 0)? {
        found.updated_at = at.or(found.updated_at);
        for entry in entries {
            match entry {
                Entry::Foreign => return None,
                Entry::Conversation(id) => found.id = id,
                Entry::Prompt(text) => is_own |= !text.contains(MARK_OPENING),
                Entry::Said { text, .. } | Entry::TurnEnded { answer: Some(text), .. } if !text.is_empty() => {
                    found.last_words = last_words(&text);
                }
                _ => {}
            }
        }
    }
    is_own.then_some(found)
}

/// An agent's latest answer, by which to notice that its pane has gone on to another conversation.
pub(super) struct LastAnswer {
    last_words: String,
    /// The conversations that existed when the screen first showed the answer.
    known: Option<BTreeSet<String>>,
}

impl LastAnswer {
    pub(super) fn new(text: &str) -> Self {
        Self { last_words: last_words(text), known: None }
    }

    /// Takes the answer of the latest turn, which is `None` while that runs. The conversations are noted before the
    /// answer comes, since the user may clear it before any look has seen it.
    pub(super) fn follow(&mut self, agent: &Agent, answer: Option<&str>) {
        self.last_words = last_words(answer.unwrap_or_default());
        if answer.is_none() || self.known.is_none() {
            self.known = Some(present(agent));
        }
    }

    /// Whether the answer has left the screen and a new conversation has begun. Either sign alone may have another
    /// cause.
    pub(super) fn is_left_behind(&mut self, agent: &Agent, look: &Observation) -> bool {
        if letters(&text_of(&look.screen.rows)).contains(&self.last_words) {
            self.known.get_or_insert_with(|| present(agent));
            return false;
        }
        self.known.as_ref().is_some_and(|known| !present(agent).is_subset(known))
    }
}

fn present(agent: &Agent) -> BTreeSet<String> {
    let in_database = if agent.runner.profile.files.queries.is_some() { transcripts(agent) } else { Vec::new() };
    in_database.iter().map(|path| path.display().to_string()).chain(agent.conversations()).collect()
}

pub(super) fn last_words(text: &str) -> String {
    let text = letters(text);
    text[text.floor_char_boundary(text.len().saturating_sub(TAIL))..].to_owned()
}

/// Only the letters are compared, because a CLI wraps an answer and draws its Markdown in its own way.
pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}
