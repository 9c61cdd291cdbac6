//! `loop config`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::flags::GrantFlags;
use super::output::{Exit, Output, table};
use crate::config::{self, Config, SeatSpec, WORKTREE_FILE, WORKTREE_KEYS};
use crate::gate::consult::DEFAULT_VENDORS;
use crate::gate::{Adapter, Unavailable};
use crate::model::headless::DEFAULT_BUDGET_USD;
use crate::model::policy::Policy;
use crate::model::text::span;
use crate::redact::{self, MASK};
use crate::store::catalog;
use crate::{fingerprint, notify};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    key: String,
    value: Value,
    source: &'static str,
    worktree_may_set: bool,
}

#[derive(Serialize)]
struct File {
    path: String,
    exists: bool,
}

pub fn show(out: Output) -> Result<Exit> {
    let root = catalog::current_worktree();
    check(root.as_deref())?;
    let paths = [config::user_file(), root.map(|root| root.join(WORKTREE_FILE))];
    let (user, worktree) = (written(paths[0].as_deref())?, written(paths[1].as_deref())?);
    let mut rows = Vec::new();
    for (key, default) in defaults() {
        let set =
            [("worktree", &worktree), ("user", &user)].into_iter().find_map(|(name, it)| Some((name, it.get(key)?)));
        let (source, value) = set.unwrap_or(("default", &default));
        for (path, value) in leaves(vec![key], value) {
            let worktree_may_set = WORKTREE_KEYS.contains(&key);
            rows.push(Row { key: path.join("."), value: without_secrets(&path, value), source, worktree_may_set });
        }
    }

    let [user, worktree] = paths.map(|path| path.map(File::at));
    let cells = rows.iter().map(|row| {
        let value = if row.value.is_null() { "-".to_owned() } else { row.value.to_string() };
        [row.key.clone(), row.source.to_owned(), value]
    });
    let text = format!(
        "user:      {}\nworktree:  {}\n\n{}",
        describe(user.as_ref()),
        describe(worktree.as_ref()),
        table(["SETTING", "FROM", "VALUE"], cells)
    );
    out.print(&json!({"files": {"user": user, "worktree": worktree}, "settings": rows}), text).map(|()| Exit::Done)
}

/// Finds the faults in the files at which `loop start` would stop.
fn check(root: Option<&Path>) -> Result<()> {
    let settings = Config::of(root)?.settings;
    let (runners, grant) = (config::runners(&settings.runners)?, GrantFlags::default().grant(&settings)?);
    for seat in settings.reviewers.iter().chain(&settings.optional_reviewers) {
        match seat {
            SeatSpec::New { runner, .. } => runners.get(runner).map(drop)?,
            SeatSpec::Headless { runner, .. } => {
                if let Err(unknown @ Unavailable::Unknown { .. }) = Adapter::find(runner, None, &grant) {
                    return Err(unknown.into());
                }
            }
            SeatSpec::Pane(_) => {}
        }
    }
    fingerprint::exclusions(&settings.fingerprint_exclude)?;
    settings.notify_webhook.as_deref().map_or(Ok(()), notify::webhook::check)
}

fn written(path: Option<&Path>) -> Result<Value> {
    Ok(serde_json::to_value(path.map(config::read).transpose()?.unwrap_or_default().0)?)
}

fn defaults() -> [(&'static str, Value); 25] {
    let policy = Policy::default();
    [
        ("reviewers", json!([])),
        ("optional_reviewers", json!([])),
        ("base", Value::Null),
        ("max_cycles", json!(policy.max_cycles)),
        ("evidence", json!(policy.evidence)),
        ("allow_commands", json!(policy.allow_commands)),
        ("block_on", json!(policy.block_on)),
        ("nit_cycles", json!(policy.nit_cycles)),
        ("reply_timeout", json!(span(policy.reply_timeout))),
        ("max_wait", json!(span(policy.max_wait))),
        ("max_time", json!(policy.max_time.map(span))),
        ("max_tokens", json!(policy.max_tokens)),
        ("on_clean", json!(policy.on_clean)),
        ("fingerprint", json!(policy.fingerprint)),
        ("fingerprint_exclude", json!([])),
        ("templates", Value::Null),
        ("artifacts", Value::Null),
        ("notify_command", Value::Null),
        ("notify_webhook", Value::Null),
        ("notify_desktop", json!(true)),
        ("consult", json!(DEFAULT_VENDORS)),
        ("env", json!([])),
        ("max_budget_usd", json!(DEFAULT_BUDGET_USD)),
        ("headless", Value::Null),
        ("runners", Value::Null),
    ]
}

/// Each value of a table and of the tables in it, with the keys that lead there.
fn leaves<'a>(path: Vec<&'a str>, value: &'a Value) -> Vec<(Vec<&'a str>, &'a Value)> {
    match value.as_object().filter(|table| !table.is_empty()) {
        Some(table) => table.iter().flat_map(|(key, value)| leaves([&path[..], &[key]].concat(), value)).collect(),
        None => vec![(path, value)],
    }
}

/// No pattern knows every token, so whatever is apt to carry one is hidden whole: an address, arguments, variables.
fn without_secrets(path: &[&str], value: &Value) -> Value {
    match (path, value) {
        (["notify_command"], Value::String(line)) => program_of(line.split_whitespace()).join(" ").into(),
        (["headless", _, "command"] | ["runners", _, "launch", "command"], Value::Array(words)) => {
            program_of(words.iter().filter_map(Value::as_str)).into()
        }
        (["notify_webhook"] | ["runners", _, "launch", _, _], Value::String(_))
        | (["runners", _, "launch", "read_only" | "with_commands" | "model"], _) => MASK.into(),
        (_, Value::String(text)) => redact::credentials(text).into(),
        (_, Value::Array(items)) => items.iter().map(|item| without_secrets(path, item)).collect(),
        _ => value.clone(),
    }
}

/// A command's first word, unless that is more than a path, and a mask for the rest.
fn program_of<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    match words.next() {
        Some(first) if first.chars().all(|c| c.is_alphanumeric() || "/._-~".contains(c)) => {
            std::iter::once(first).chain(words.next().map(|_| MASK)).collect()
        }
        first => Vec::from_iter(first.map(|_| MASK)),
    }
}

impl File {
    fn at(path: PathBuf) -> Self {
        Self { exists: path.exists(), path: path.display().to_string() }
    }
}

fn describe(file: Option<&File>) -> String {
    match file {
        Some(File { path, exists: true }) => path.clone(),
        Some(File { path, exists: false }) => format!("{path} (not there)"),
        None => "none".to_owned(),
    }
}
