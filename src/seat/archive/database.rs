//! Reads transcripts out of an agent's SQLite database, which is only ever opened read-only.
//!
//! A conversation's path is the database's with its id below it, and an offset is a time in milliseconds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::DateTime;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::records::{CLOCK_SLACK, Record, parse_json};
use crate::agent::Dialect;
use crate::agent::profile::Queries;
use crate::model::Time;

fn open(database: &Path) -> Option<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    // The next look tries again, so a locked database must not hold up the other seats.
    connection.busy_timeout(Duration::from_millis(50)).ok()?;
    Some(connection)
}

pub fn write_ahead_log(conversation: &Path) -> PathBuf {
    let mut name = conversation.parent().unwrap_or(conversation).as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

pub fn offset_before(since: Time) -> u64 {
    (since - CLOCK_SLACK).timestamp_millis().try_into().unwrap_or(0)
}

/// The conversations in which something has been said from `offset` on.
pub fn conversations(database: &Path, offset: u64, queries: &Queries) -> Option<Vec<PathBuf>> {
    let connection = open(database)?;
    let mut query = connection.prepare(&queries.conversations).ok()?;
    let ids = query.query_map([i64::try_from(offset).ok()?], |row| row.get::<_, String>(0)).ok()?;
    Some(ids.flatten().map(|id| database.join(id)).collect())
}

/// The records from `offset` on. A record that is still being written has no length.
pub fn records(conversation: &Path, offset: u64, queries: &Queries, dialect: &dyn Dialect) -> Option<Vec<Record>> {
    let connection = open(conversation.parent()?)?;
    let mut query = connection.prepare(&queries.records).ok()?;
    let parameters = (conversation.file_name()?.to_str()?, i64::try_from(offset).ok()?);
    let rows = query.query_map(parameters, |row| {
        Ok((row.get::<_, i64>(0)?, row.get_ref(1)?.as_bytes().ok().and_then(parse_json).unwrap_or_default()))
    });
    let record = |row: rusqlite::Result<(i64, Value)>| {
        let (time, value) = row.ok()?;
        let (start, at) = (u64::try_from(time).ok()?, DateTime::from_timestamp_millis(time));
        Some(Record { start, end: start + u64::from(dialect.is_final(&value)), at, entries: dialect.entries(&value) })
    };
    rows.ok()?.map(record).collect()
}
