//! Settings: flags over the worktree's `.loop.toml` over the user's config.

mod file;
mod keys;
mod seat;
#[cfg(test)]
mod tests;
mod worktree;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use serde::Deserialize;

pub use self::file::read;
pub use self::seat::{SeatSpec, model_name};
pub use self::worktree::WORKTREE_KEYS;
use self::worktree::{is_inside, vet};
use crate::model::headless::{OwnCommand, is_budget};
use crate::model::policy::{Adjustment, Policy};
use crate::model::review::Severity;
use crate::runner::Runners;
use crate::{files, prompt};

pub const WORKTREE_FILE: &str = ".loop.toml";
const LARGEST_FILE: u64 = 1 << 20;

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

/// Reviewers will put it in a command, and a worktree's file can set it.
pub fn git_ref(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/._-~^@{}+#".contains(c));
    if is_plain && !name.is_empty() && !name.starts_with('-') {
        Ok(name.to_owned())
    } else {
        Err(format!("`{name}` is not a git ref; give a branch, tag or commit as the base"))
    }
}

pub fn user_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("loop/config.toml"))
}

/// The user's own settings, for commands that have no worktree.
pub fn user_settings() -> Result<Settings> {
    Ok(read(&user_file().unwrap_or_default())?.1)
}

pub fn runners(overrides: &toml::Table) -> Result<Runners> {
    Runners::load(overrides)
        .map_err(|error| {
            anyhow!(file::without_value(&error.to_string()) + &keys::misspelt_runner(overrides).unwrap_or_default())
        })
        .with_context(|| format!("cannot use `runners` in {}", user_file().unwrap_or_default().display()))
}

fn read_vetted(root: &Path) -> Result<(toml::Table, Settings)> {
    let path = root.join(WORKTREE_FILE);
    let (table, settings) = read(&path)?;
    vet(root, &table, &settings).with_context(|| format!("cannot use {}", path.display()))?;
    Ok((table, settings))
}

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        Self::of(Some(root))
    }

    /// Outside a worktree there is only the user's file.
    pub fn of(root: Option<&Path>) -> Result<Self> {
        let user_file = user_file().unwrap_or_default();
        let (mut table, user) = read(&user_file)?;
        let (worktree_table, worktree) = root.map(read_vetted).transpose()?.unwrap_or_default();
        let mut config = Self { templates: prompt::built_in(), ..Self::default() };
        config.worktree_overrides = worktree_table.keys().filter(|&key| key != "templates").cloned().collect();
        if let Some(folder) = user.templates.zip(user_file.parent()).map(|(folder, home)| home.join(folder)) {
            config.override_templates(&folder, None)?;
        }
        if let Some((root, folder)) = root.zip(worktree.templates) {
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

impl Settings {
    /// Refuses the values that the matching flags refuse.
    fn check(&self) -> Result<()> {
        self.policy()?;
        self.base.as_deref().map(git_ref).transpose().map_err(anyhow::Error::msg)?;
        let times = [("reply_timeout", self.reply_timeout), ("max_wait", self.max_wait), ("max_time", self.max_time)];
        for (key, time) in times {
            ensure!(time != Some(Duration::ZERO), "`{key}` is zero; give a time such as \"10m\", or leave it out");
        }
        ensure!(self.max_tokens != Some(0), "`max_tokens` is zero; leave it out for no limit");
        ensure!(is_budget(self.max_budget_usd), "`max_budget_usd` must be a positive number");
        let mut variables = self.env.iter().chain(self.headless.values().flat_map(|own| &own.env));
        ensure!(
            variables.all(|name| !name.is_empty() && !name.contains('=')),
            "`env` takes only names; set their values in your environment"
        );
        Ok(())
    }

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
