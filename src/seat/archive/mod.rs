//! An agent's own record of its conversations, whether it keeps that in files or in a database.

pub mod database;
pub mod records;

use std::path::{Path, PathBuf};

use self::records::{Record, Records};
use crate::agent::profile::Queries;
use crate::agent::transcript::Entry;
use crate::agent::{Dialect, Runner};
use crate::model::turn::Cursor;
use crate::sys::files::below;

/// Codex names the model a few records before the prompt.
const MODEL_WITHIN_BYTES: u64 = 1 << 18;

/// Reads a runner's transcripts, whether they are files or a database.
pub struct Archive {
    pub dialect: &'static dyn Dialect,
    queries: Option<Queries>,
}

impl Archive {
    pub fn of(runner: &Runner) -> Self {
        Self { dialect: runner.dialect, queries: runner.profile.files.queries.clone() }
    }

    /// The records of a conversation from `offset` on, or `None` if there is none to be read.
    pub fn read(&self, transcript: &Path, offset: u64) -> Option<Box<dyn Iterator<Item = Record>>> {
        Some(match &self.queries {
            Some(queries) => Box::new(database::records(transcript, offset, queries, self.dialect)?.into_iter()),
            None if transcript.metadata().ok()?.len() <= offset => return None,
            None => Box::new(Records::open(transcript, offset, self.dialect).ok()?),
        })
    }

    pub fn is_database(&self) -> bool {
        self.queries.is_some()
    }

    /// The file that changes when the conversation grows.
    pub fn growing_file(&self, transcript: &Path) -> PathBuf {
        if self.is_database() { database::write_ahead_log(transcript) } else { transcript.to_owned() }
    }

    /// The model that a file names shortly before the cursor.
    pub fn model_before(&self, cursor: &Cursor) -> Option<String> {
        if self.is_database() {
            return None;
        }
        let records = self.read(&cursor.transcript, cursor.offset.saturating_sub(MODEL_WITHIN_BYTES))?;
        last_model(records.take_while(|record| record.start < cursor.offset))
    }

    /// Whether no prompt came before the record at the cursor.
    pub fn begins_at(&self, cursor: &Cursor) -> bool {
        self.read(&cursor.transcript, 0).is_some_and(|records| {
            let mut earlier = records.take_while(|record| record.start < cursor.offset);
            !earlier.any(|record| record.entries.iter().any(|entry| matches!(entry, Entry::Prompt(_))))
        })
    }
}

/// The model that last answered in the conversation with this id. `home` is the agent's own folder.
pub fn model_of(runner: &Runner, home: &Path, id: &str) -> Option<String> {
    let archive = Archive::of(runner);
    let pattern = runner.profile.files.transcripts.replace("{project}", "*").replace("{id}", &globset::escape(id));
    let transcripts = below(home, &pattern).map(|file| if archive.is_database() { file.join(id) } else { file });
    last_model(transcripts.filter_map(|transcript| archive.read(&transcript, 0)).flatten())
}

fn last_model(records: impl Iterator<Item = Record>) -> Option<String> {
    let entries = records.flat_map(|record| record.entries);
    entries.filter_map(|entry| if let Entry::Model(name) = entry { Some(name) } else { None }).last()
}
