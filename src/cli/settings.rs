//! `loop config`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::flags::PermissionFlags;
use super::output::progress;
use super::output::{Exit, Output, table};
use crate::agent::{Runner, Runners};
use crate::app::{installed::OTHER, trust};
use crate::config::{self, Config, DECLARATIONS, SeatSpec, WORKTREE_FILE};
use crate::config::{Effort, Settings, Unapproved};
use crate::model::id::SeatId;
use crate::notify;
use crate::redact::MASK;
use crate::redact::Masked;
use crate::seat::headless::{Adapter, Unavailable};
use crate::store::catalog;
use crate::sys::git::Globs;

/// Show each setting, its value and where that came from. It hides what may be a secret
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop config\n  loop config --trust")]
pub struct ConfigArgs {
    /// Approve the worktree's .loop.toml and templates as they are now, in place of the base's, and let its checks run. Only the user may
    #[arg(long)]
    trust: bool,
}

/// The settings that a loop would get here.
#[derive(Serialize, JsonSchema)]
pub struct ShownConfig {
    files: SettingsFiles,
    settings: Vec<SettingRow>,
    /// The worktree's settings or templates differ from those of the base, which apply until they are approved.
    unapproved: bool,
}

#[derive(Serialize, JsonSchema)]
struct SettingsFiles {
    user: Option<SettingsFile>,
    worktree: Option<SettingsFile>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SettingRow {
    key: String,
    value: Value,
    #[schemars(extend("enum" = ["worktree", "user", "default"]))]
    source: &'static str,
    worktree_may_set: bool,
}

#[derive(Serialize, JsonSchema)]
struct SettingsFile {
    path: String,
    exists: bool,
}

pub fn run(args: &ConfigArgs, out: Output) -> Result<Exit> {
    if args.trust {
        let files = trust::approve(&catalog::required_worktree()?)?;
        progress(format!("{}\nApproved, for as long as they stay the same.\n", files.text()));
    }
    let root = catalog::current_worktree();
    let Config { settings, project, unapproved, has_unapproved_checks, .. } =
        Config::load(root.as_deref(), &Default::default())?;
    if has_unapproved_checks {
        progress(config::UNAPPROVED_CHECKS);
    }
    let notice = unapproved.as_ref().map(Unapproved::notice);
    if let Some(Unapproved { files: Err(fault), .. }) = unapproved {
        return Err(fault);
    }
    check(&settings)?;
    let paths = [config::user_file(), root.map(|root| root.join(WORKTREE_FILE))];
    let (user, worktree) = (written(paths[0].as_deref())?, serde_json::to_value(project.table)?);
    let mut rows = Vec::new();
    for setting in DECLARATIONS.iter() {
        let default = setting.default_value().filter(|value| !value.as_table().is_some_and(toml::Table::is_empty));
        let (key, default) = (setting.key, serde_json::to_value(default)?);
        let set =
            [("worktree", &worktree), ("user", &user)].into_iter().find_map(|(name, it)| Some((name, it.get(key)?)));
        let (source, value) = set.unwrap_or(("default", &default));
        for (path, value) in leaves(vec![key], value) {
            let worktree_may_set = setting.project_may_set;
            rows.push(SettingRow {
                key: path.join("."),
                value: without_secrets(&path, value),
                source,
                worktree_may_set,
            });
        }
    }

    let [user, worktree] = paths.map(|path| path.map(SettingsFile::at));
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
    out.print(
        &ShownConfig { files: SettingsFiles { user, worktree }, settings: rows, unapproved: notice.is_some() },
        text,
    )?;
    if let Some(notice) = notice {
        progress(notice);
    }
    Ok(Exit::Done)
}

/// Finds the faults in the files at which `loop start` would stop.
fn check(settings: &Settings) -> Result<()> {
    let (runners, permissions) =
        (config::runners(&settings.runners)?, PermissionFlags::default().permissions(settings)?);
    for seat in settings.reviewers.iter().chain(&settings.optional_reviewers) {
        match seat {
            SeatSpec::New { runner, .. } | SeatSpec::Headless { runner, .. } if runner == OTHER => {}
            SeatSpec::New { runner, .. } => runners.get(runner).map(drop)?,
            SeatSpec::Headless { runner, .. } => {
                if let Err(unknown @ Unavailable::Unknown { .. }) = Adapter::find(runner, None, &permissions) {
                    return Err(unknown.into());
                }
            }
            SeatSpec::Pane(_) => {}
        }
    }
    // With no required reviewer in the files, the command chooses one.
    let chosen = settings.reviewers.is_empty().then_some(None);
    let seats: Vec<_> =
        chosen.into_iter().chain(settings.reviewers.iter().chain(&settings.optional_reviewers).map(Some)).collect();
    let spec_of = |seat: SeatId| {
        let spec = seats.get(seat.0.saturating_sub(1)).copied();
        spec.with_context(|| format!("it names {seat}, but the reviewers end at r{}; add one", seats.len()))
    };
    for focus in &settings.focus {
        spec_of(focus.seat).context("cannot use `focus`")?;
    }
    for effort in &settings.effort {
        spec_of(effort.seat).and_then(|spec| check_effort(effort, spec, &runners)).context("cannot use `effort`")?;
    }
    Globs::new(&[&settings.fingerprint_exclude[..], &settings.generated].concat())?;
    settings.notify_webhook.as_deref().map_or(Ok(()), notify::webhook::check)
}

/// Where the files do not say which runner has the seat, it is enough that some runner has the level.
fn check_effort(Effort { seat, level }: &Effort, spec: Option<&SeatSpec>, runners: &Runners) -> Result<()> {
    let check = |runner: &Runner| runner.profile.launch.choose_effort(&runner.name, level).map(drop);
    match spec {
        Some(SeatSpec::Pane(_)) => bail!("{seat} is a pane of yours, whose effort loop cannot set; set it there"),
        Some(SeatSpec::New { runner, .. }) if runner != OTHER => check(runners.get(runner)?),
        Some(SeatSpec::Headless { runner, .. }) if runner != OTHER => {
            let own = || format!("`{runner}` is a command of your own, which takes no effort; put it in the command");
            check(&Runner::headless(runner).with_context(own)?)
        }
        _ => {
            let mut ways = runners.iter().filter_map(|runner| runner.profile.launch.effort.as_ref());
            ensure!(ways.any(|way| way.levels.contains(level)), "no runner has the effort `{level}`; try low or high");
            Ok(())
        }
    }
}

fn written(path: Option<&Path>) -> Result<Value> {
    Ok(serde_json::to_value(path.map(config::read).transpose()?.unwrap_or_default().0)?)
}

/// Each value of a table and of the tables in it, with the keys that lead there.
fn leaves<'a>(path: Vec<&'a str>, value: &'a Value) -> Vec<(Vec<&'a str>, &'a Value)> {
    match value.as_object().filter(|table| !table.is_empty()) {
        Some(table) => table.iter().flat_map(|(key, value)| leaves([&path[..], &[key]].concat(), value)).collect(),
        None => vec![(path, value)],
    }
}

/// No pattern knows every token, so values that often carry a token are hidden whole: addresses, arguments and
/// variables.
fn without_secrets(path: &[&str], value: &Value) -> Value {
    match (path, value) {
        (["notify_command"], Value::String(line)) => program_of(line.split_whitespace()).join(" ").into(),
        (["headless", _, "command"] | ["runners", _, "launch", "command"], Value::Array(words)) => {
            program_of(words.iter().filter_map(Value::as_str)).into()
        }
        (["notify_webhook"] | ["runners", _, "launch", _, _], Value::String(_))
        | (["runners", _, "launch", "read_only" | "with_commands" | "model"], _) => MASK.into(),
        (_, Value::String(text)) => Masked::from(text.as_str()).as_str().into(),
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

impl SettingsFile {
    fn at(path: PathBuf) -> Self {
        Self { exists: path.exists(), path: path.display().to_string() }
    }
}

fn describe(file: Option<&SettingsFile>) -> String {
    match file {
        Some(SettingsFile { path, exists: true }) => path.clone(),
        Some(SettingsFile { path, exists: false }) => format!("{path} (not there)"),
        None => "none".to_owned(),
    }
}
