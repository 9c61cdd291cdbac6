//! The record and its readable twin, in the folder that the user chose.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Store;
use crate::model::Time;
use crate::render::report::overview::Overview;
use crate::render::report::{record, timestamp};
use crate::rules::machine::Loop;
use crate::rules::protocol::UnderReview;
use crate::sys::files;

pub const RECORD: &str = "CROSS-REVIEW-LOOP.json";
const LOG: &str = "cross-review-loop.md";

/// Makes the folder and checks that a file can be written there.
pub fn prepare(folder: &Path) -> Result<()> {
    let prove = || {
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempfile_in(folder))
    };
    prove().map(drop).with_context(|| {
        format!("cannot write to the artifact folder {}; name another with --artifacts", folder.display())
    })
}

pub(super) fn publish(store: &Store, state: &Loop) -> Result<()> {
    // The record's format is that of a review, and needs a reviewer.
    if state.is_list() {
        return Ok(());
    }
    if let UnderReview::Plan(plan) = state.under_review() {
        super::plan_log::publish(state, plan)?;
    }
    // The link at `.loop/ID` may just have been cleaned away.
    let folder = if state.setup().artifacts == state.folder() { store.folder() } else { &state.setup().artifacts };
    let record = record::of(state).context("the record cannot be written")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    keep_anothers(folder, &timestamp(state.started_at()))?;
    if !folder.join(record::SCHEMA_FILE).exists() {
        files::replace(&folder.join(record::SCHEMA_FILE), record::SCHEMA)?;
    }
    files::replace(&folder.join(RECORD), &(serde_json::to_string_pretty(&record)? + "\n"))?;
    files::replace(&folder.join(LOG), &Overview::of(state).log()?)
}

/// Moves aside the files of any other loop, under the time of their last change.
fn keep_anothers(folder: &Path, started_at: &str) -> Result<()> {
    let present =
        files::read_plain(&folder.join(RECORD)).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    if present.is_some_and(|record| record["startedAt"] == started_at) {
        return Ok(());
    }
    let existing: Vec<_> =
        [RECORD, LOG].map(|name| folder.join(name)).into_iter().filter(|path| path.is_file()).collect();
    let Some(first) = existing.first() else { return Ok(()) };
    let changed = Time::from(first.metadata()?.modified()?).format("%Y%m%dT%H%M%S%.3f");
    // The record is moved last. After a crash, it still shows that both files belong to another loop.
    for path in existing.iter().rev() {
        let kind = path.extension().unwrap_or_default().to_string_lossy();
        let names = (0..).map(|n| path.with_extension(format!("{changed}{}.{kind}", "+".repeat(n))));
        let free = names.take(100).find(|name| !name.exists()).context("no name is free to keep an earlier record")?;
        fs::rename(path, &free).with_context(|| format!("cannot keep {} as {}", path.display(), free.display()))?;
    }
    Ok(())
}
