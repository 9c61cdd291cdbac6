//! Finds a prompt in the transcripts of a pane's agent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::Utc;

use super::agent::Agent;
use crate::agent::profile::Queries;
use crate::agent::transcript::Entry;
use crate::model::turn::Cursor;
use crate::model::{Time, between};
use crate::seat::archive::{database, records};

/// Once this has passed, a prompt is also looked for in transcripts that are not the agent's present ones.
const WIDE_SEARCH_AFTER: Duration = Duration::from_secs(1);

/// The search for the prompt that bears one mark.
pub struct Search {
    pub mark: String,
    /// How far each file has been searched.
    searched: BTreeMap<PathBuf, u64>,
    /// When the agent's folders may be listed again. They can hold thousands of files.
    next_listing: Instant,
    widened: Option<Instant>,
}

impl Search {
    pub fn new(mark: String) -> Self {
        Self { mark, searched: BTreeMap::new(), next_listing: Instant::now(), widened: None }
    }

    /// Call this before the paste, so that what the transcripts already hold need not be read.
    pub fn skip_what_is_there(&mut self, agent: &Agent) {
        let files = if agent.runner.profile.files.queries.is_none() { self.list(agent) } else { Vec::new() };
        self.searched =
            files.into_iter().filter_map(|path| Some((path.clone(), path.metadata().ok()?.len()))).collect();
    }

    /// The agent's present transcripts, or none if listing them would take over a twentieth of the time.
    fn list(&mut self, agent: &Agent) -> Vec<PathBuf> {
        let began = Instant::now();
        if began < self.next_listing {
            return Vec::new();
        }
        let transcripts = agent.transcripts();
        self.next_listing = began + began.elapsed() * 20;
        transcripts
    }

    /// Where the agent recorded the prompt, which was first pasted at `since`.
    pub fn find(&mut self, agent: &Agent, since: Time) -> Option<Cursor> {
        let (transcript, offset) = match &agent.runner.profile.files.queries {
            Some(queries) => self.in_databases(agent, since, queries),
            None => self.in_files(agent, since),
        }?;
        Some(Cursor { transcript, offset, prompt: true, assisted: false, backgrounded: false })
    }

    fn in_files(&mut self, agent: &Agent, since: Time) -> Option<(PathBuf, u64)> {
        let dialect = agent.runner.dialect;
        let wide = between(since, Utc::now()) >= WIDE_SEARCH_AFTER
            && self.widened.is_none_or(|last| last.elapsed() >= WIDE_SEARCH_AFTER);
        if wide {
            self.widened = Some(Instant::now());
        }
        let mut candidates = BTreeSet::from_iter(if wide { agent.all_transcripts() } else { self.list(agent) });
        candidates.extend(self.searched.keys().cloned());
        candidates.into_iter().filter(|path| records::changed_since(path, since)).find_map(|transcript| {
            // A file that has shrunk was written anew.
            let length = transcript.metadata().ok()?.len();
            let searched = self.searched.get(&transcript).copied().filter(|&reached| reached <= length);
            let from = searched.or_else(|| records::offset_before(&transcript, since, dialect).ok())?;
            match records::find_prompt(&transcript, from, &self.mark, dialect).ok()? {
                Ok(offset) => Some((transcript, offset)),
                Err(reached) => {
                    self.searched.insert(transcript, reached);
                    None
                }
            }
        })
    }

    fn in_databases(&self, agent: &Agent, since: Time, queries: &Queries) -> Option<(PathBuf, u64)> {
        let from = database::offset_before(since);
        let is_ours = |entry: &Entry| matches!(entry, Entry::Prompt(text) if text.contains(&self.mark));
        let active = agent.all_transcripts().into_iter().filter_map(|it| database::conversations(&it, from, queries));
        active.flatten().find_map(|conversation| {
            let records = database::records(&conversation, from, queries, agent.runner.dialect)?;
            Some((conversation, records.iter().find(|record| record.entries.iter().any(is_ours))?.start))
        })
    }
}
