//! The event log: one JSON object a line, only ever appended to.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Result;

use super::Store;
use crate::model::event::Event;
use crate::sys::files;

const EVENTS: &str = "events.jsonl";

impl Store {
    pub(super) fn log(&self, events: &[Event]) -> Result<()> {
        let lines = events.iter().map(|event| Ok(serde_json::to_string(event)? + "\n")).collect::<Result<String>>()?;
        files::append_lines(&self.folder.join(EVENTS), &lines)
    }

    pub fn events(&self) -> EventTail {
        EventTail { path: self.folder.join(EVENTS), offset: 0 }
    }
}

/// Follows a loop's log as it grows.
pub struct EventTail {
    path: PathBuf,
    offset: u64,
}

impl EventTail {
    /// The events since the last call. A torn line is passed over.
    pub fn read(&mut self) -> Vec<Event> {
        let Ok(mut file) = files::open_plain(&self.path) else { return Vec::new() };
        if file.seek(SeekFrom::Start(self.offset)).is_err() {
            return Vec::new();
        }
        let (mut reader, mut line, mut events) = (BufReader::new(file), Vec::new(), Vec::new());
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            events.extend(serde_json::from_slice::<Event>(&line));
            line.clear();
        }
        events
    }
}
