//! Reads a transcript file from an offset, so that its size does not matter.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use chrono::TimeDelta;
use serde_json::Value;

use crate::agent::Dialect;
use crate::agent::transcript::Entry;
use crate::model::Time;

/// A longer line, such as a pasted video, is passed over.
const LONGEST_LINE: u64 = 64 << 20;
/// Allows for file times in whole seconds, and for a clock that was adjusted.
pub const CLOCK_SLACK: TimeDelta = TimeDelta::seconds(30);

/// One record of a transcript, with its place there.
pub struct Record {
    pub start: u64,
    pub end: u64,
    pub at: Option<Time>,
    pub entries: Vec<Entry>,
}

/// The whole lines of a file from some offset on. A line that is still being written is left for later.
pub struct Records {
    reader: BufReader<File>,
    dialect: &'static dyn Dialect,
    offset: u64,
}

impl Records {
    pub fn open(path: &Path, offset: u64, dialect: &'static dyn Dialect) -> io::Result<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Self { reader: BufReader::with_capacity(1 << 16, file), dialect, offset })
    }

    fn next_line(&mut self) -> Option<(u64, Vec<u8>)> {
        let (start, mut line) = (self.offset, Vec::new());
        let mut length = self.reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).ok()? as u64;
        if length == LONGEST_LINE && !line.ends_with(b"\n") {
            length += self.reader.skip_until(b'\n').ok()? as u64;
            line = b"\n".to_vec();
        }
        if !line.ends_with(b"\n") {
            return None;
        }
        self.offset += length;
        Some((start, line))
    }

    fn parse(&self, start: u64, line: &[u8]) -> Record {
        let value = parse_json(line).unwrap_or_default();
        let at = match &value["timestamp"] {
            Value::String(at) => at.parse().ok(),
            seconds => seconds.as_i64().and_then(Time::from_timestamp_secs),
        };
        Record { start, end: self.offset, at, entries: self.dialect.entries(&value) }
    }
}

impl Iterator for Records {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        self.next_line().map(|(start, line)| self.parse(start, &line))
    }
}

/// JavaScript writes half of a surrogate pair as an escape that serde refuses. The record still counts.
pub fn parse_json(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().or_else(|| {
        let escapes = regex::Regex::new(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..").ok()?;
        let repair = |found: &regex::Captures<'_>| found.get(1).map_or("\u{fffd}", |whole| whole.as_str()).to_owned();
        serde_json::from_str(&escapes.replace_all(&String::from_utf8_lossy(line), repair)).ok()
    })
}

pub fn changed_since(path: &Path, since: Time) -> bool {
    path.metadata().and_then(|file| file.modified()).is_ok_and(|modified| Time::from(modified) >= since - CLOCK_SLACK)
}

/// An offset at or before the first record written since `since`, found by stepping back from the end.
pub fn offset_before(path: &Path, since: Time, dialect: &'static dyn Dialect) -> io::Result<u64> {
    let length = path.metadata()?.len();
    let mut window = 1 << 18;
    while window < length {
        let mut records = Records::open(path, length - window, dialect)?;
        records.next_line();
        if let Some(first) = records.find(|record| record.at.is_some())
            && first.at < Some(since - CLOCK_SLACK)
        {
            return Ok(first.start);
        }
        window *= 4;
    }
    Ok(0)
}

/// Searches on from `offset` for a prompt that holds the mark. Otherwise returns the offset that the search reached.
pub fn find_prompt(
    path: &Path,
    offset: u64,
    mark: &str,
    dialect: &'static dyn Dialect,
) -> io::Result<Result<u64, u64>> {
    let mut records = Records::open(path, offset, dialect)?;
    let finder = memchr::memmem::Finder::new(mark);
    while let Some((start, line)) = records.next_line() {
        let is_ours = |entry: &Entry| matches!(entry, Entry::Prompt(text) if text.contains(mark));
        if finder.find(&line).is_some() && records.parse(start, &line).entries.iter().any(is_ours) {
            let foreign =
                Records::open(path, 0, dialect)?.next().is_some_and(|first| first.entries.contains(&Entry::Foreign));
            return Ok(if foreign { Err(records.offset) } else { Ok(start) });
        }
    }
    Ok(Err(records.offset))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Runners;

    fn prompt(at: &str, text: &str) -> String {
        format!("{}\n", serde_json::json!({"type": "user", "timestamp": at, "message": {"content": text}}))
    }

    fn claude() -> &'static dyn Dialect {
        Runners::built_in().unwrap().get("claude").unwrap().dialect
    }

    #[test]
    fn a_search_in_a_long_transcript_starts_near_its_end() {
        let old = prompt("2026-01-01T00:00:00Z", &"x".repeat(1000)).repeat(3000);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, old.clone() + &prompt("2026-02-01T00:00:01Z", "[loop a-1] hello")).unwrap();
        let offset = offset_before(file.path(), "2026-02-01T00:00:00Z".parse().unwrap(), claude()).unwrap();
        assert!(offset > old.len() as u64 * 9 / 10);
        assert_eq!(find_prompt(file.path(), offset, "[loop a-1]", claude()).unwrap(), Ok(old.len() as u64));
    }

    #[test]
    fn a_half_written_line_is_left_for_later() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, prompt("2026-01-01T00:00:00Z", "[loop a-1]").trim_end()).unwrap();
        assert_eq!(find_prompt(file.path(), 0, "[loop a-1]", claude()).unwrap(), Err(0));
    }

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_record() {
        assert_eq!(parse_json(br#""a\ud83d \ud83d\ude42 \\ud83d""#).unwrap(), "a\u{fffd} 🙂 \\ud83d");
    }
}
