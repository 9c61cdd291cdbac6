//! Settings: flags over the worktree's `.loop.toml` over the user's config.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::model::headless::OwnCommand;
use crate::model::policy::{Adjustment, Policy};
use crate::model::review::Severity;
use crate::runner::Runners;
use crate::{files, prompt};

const WORKTREE_FILE: &str = ".loop.toml";
const LARGEST_FILE: u64 = 1 << 20;
/// The worktree's file may come from a stranger's branch, so it sets no command, path outside it, or access.
const WORKTREE_KEYS: [&str; 15] = [
    "reviewers",
    "optional_reviewers",
    "base",
    "max_cycles",
    "evidence",
    "block_on",
    "nit_cycles",
    "reply_timeout",
    "max_wait",
    "max_time",
    "max_tokens",
    "fingerprint",
    "fingerprint_exclude",
    "templates",
    "artifacts",
];

/// Where a reviewer sits, as a person writes it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum SeatSpec {
    /// A tmux target.
    Pane(String),
    New {
        runner: String,
        model: Option<String>,
    },
    Headless {
        runner: String,
        model: Option<String>,
    },
}

impl FromStr for SeatSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((kind @ ("new" | "headless"), rest)) = text.split_once(':') else {
            return Ok(Self::Pane(text.to_owned()));
        };
        let (runner, model) = rest.split_once(':').map_or((rest, None), |(runner, model)| (runner, Some(model)));
        let (runner, model) = (runner.to_owned(), model.map(model_name).transpose()?);
        Ok(if kind == "new" { Self::New { runner, model } } else { Self::Headless { runner, model } })
    }
}

impl TryFrom<String> for SeatSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Any name will do that cannot be taken for a flag or break a log.
pub fn model_name(name: &str) -> Result<String, String> {
    let fits = (1..=128).contains(&name.chars().count()) && !name.starts_with('-') && !name.contains(char::is_control);
    let rule = "a model's name has 1 to 128 characters, no control character, and no `-` in front";
    if fits { Ok(name.to_owned()) } else { Err(rule.to_owned()) }
}

/// Nothing milder than a nit can block.
pub fn blocking_severity(word: &str) -> Result<Severity, String> {
    word.parse()
        .ok()
        .filter(|&it| it != Severity::StyleOnly)
        .ok_or_else(|| format!("`{word}` cannot block; use P0, P1, P2, P3 or nit"))
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    pub reviewers: Vec<SeatSpec>,
    pub optional_reviewers: Vec<SeatSpec>,
    pub base: Option<String>,
    pub max_cycles: Option<NonZeroU32>,
    pub evidence: Option<bool>,
    pub allow_commands: Option<bool>,
    pub block_on: Option<String>,
    pub nit_cycles: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub reply_timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_wait: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub on_clean: Option<String>,
    pub fingerprint: Option<bool>,
    pub fingerprint_exclude: Vec<String>,
    pub templates: Option<PathBuf>,
    pub artifacts: Option<PathBuf>,
    pub notify_command: Option<String>,
    pub notify_webhook: Option<String>,
    pub notify_desktop: Option<bool>,
    pub runners: toml::Table,
    pub consult: Option<Vec<String>>,
    pub env: Vec<String>,
    pub max_budget_usd: Option<f64>,
    pub headless: BTreeMap<String, OwnCommand>,
}

/// The two files, merged.
#[derive(Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub templates: BTreeMap<String, String>,
    /// The keys and templates that the worktree set.
    pub worktree_overrides: Vec<String>,
}

pub fn user_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("loop/config.toml"))
}

/// The file's keys as written, and as understood.
fn read(path: &Path) -> Result<(toml::Table, Settings)> {
    let text = if path.exists() { files::read_text(path, LARGEST_FILE)? } else { String::new() };
    let context = || format!("cannot use {}", path.display());
    Ok((toml::from_str(&text).with_context(context)?, toml::from_str(&text).with_context(context)?))
}

/// The user's own settings, for commands that have no worktree.
pub fn user_settings() -> Result<Settings> {
    Ok(read(&user_file().unwrap_or_default())?.1)
}

pub fn runners(overrides: &toml::Table) -> Result<Runners> {
    Runners::load(overrides)
        .with_context(|| format!("cannot use `runners` in {}", user_file().unwrap_or_default().display()))
}

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        let user_file = user_file().unwrap_or_default();
        let (mut table, user) = read(&user_file)?;
        let (worktree_table, worktree) = read(&root.join(WORKTREE_FILE))?;
        vet(root, &worktree_table, &worktree)
            .with_context(|| format!("cannot use {}", root.join(WORKTREE_FILE).display()))?;
        let mut config = Self { templates: prompt::built_in(), ..Self::default() };
        config.worktree_overrides = worktree_table.keys().filter(|&key| key != "templates").cloned().collect();
        if let Some(folder) = user.templates.zip(user_file.parent()).map(|(folder, home)| home.join(folder)) {
            config.override_templates(&folder, None)?;
        }
        if let Some(folder) = worktree.templates {
            config.override_templates(&root.join(folder), Some(root))?;
        }
        prompt::check(&config.templates).context("a template is faulty; mend it or remove it")?;
        table.extend(worktree_table);
        config.settings = table.try_into()?;
        Ok(config)
    }

    fn override_templates(&mut self, folder: &Path, worktree: Option<&Path>) -> Result<()> {
        ensure!(
            folder.is_dir(),
            "the templates folder {} does not exist; create it or remove the setting",
            folder.display()
        );
        for (name, source) in self.templates.iter_mut().filter(|(name, _)| folder.join(name).exists()) {
            let path = folder.join(name);
            if let Some(root) = worktree {
                ensure!(
                    is_inside(root, &path),
                    "the template {} leads out of the worktree; make it a plain file",
                    path.display()
                );
                self.worktree_overrides.push(format!("template {name}"));
            }
            *source = files::read_text(&path, LARGEST_FILE)?;
        }
        Ok(())
    }
}

fn vet(root: &Path, table: &toml::Table, settings: &Settings) -> Result<()> {
    let elsewhere = "give it as a flag or in your own config";
    for key in table.keys() {
        ensure!(WORKTREE_KEYS.contains(&key.as_str()), "a worktree may not set `{key}`; {elsewhere}");
    }
    let names_a_pane =
        settings.reviewers.iter().chain(&settings.optional_reviewers).any(|seat| matches!(seat, SeatSpec::Pane(_)));
    ensure!(!names_a_pane, "a worktree may not name a pane to be reset; {elsewhere}");
    for path in settings.templates.iter().chain(&settings.artifacts) {
        ensure!(is_inside(root, &root.join(path)), "{} is outside the worktree; {elsewhere}", path.display());
    }
    Ok(())
}

/// Whether the path, which need not exist, stays in the worktree and out of `.git` once links are followed.
fn is_inside(root: &Path, path: &Path) -> bool {
    let climbs = path.components().any(|part| part == std::path::Component::ParentDir || part.as_os_str() == ".git");
    let existing =
        path.ancestors().find(|part| part.symlink_metadata().is_ok()).and_then(|part| part.canonicalize().ok());
    !climbs && existing.is_some_and(|real| real.starts_with(root) && !real.starts_with(root.join(".git")))
}

impl Settings {
    pub fn policy(&self) -> Result<Policy> {
        let default = Policy::default();
        let mut policy = Policy {
            max_cycles: self.max_cycles.map_or(default.max_cycles, NonZeroU32::get),
            evidence: self.evidence.unwrap_or(default.evidence),
            allow_commands: self.allow_commands.unwrap_or(default.allow_commands),
            fingerprint: self.fingerprint.unwrap_or(default.fingerprint),
            ..default
        };
        let adjustment = Adjustment {
            block_on: self
                .block_on
                .as_deref()
                .map(blocking_severity)
                .transpose()
                .map_err(anyhow::Error::msg)
                .context("block_on")?,
            nit_cycles: self.nit_cycles,
            reply_timeout: self.reply_timeout,
            max_wait: self.max_wait,
            max_time: self.max_time,
            max_tokens: self.max_tokens,
            on_clean: self.on_clean.clone(),
        };
        adjustment.apply(&mut policy);
        Ok(policy)
    }
}
