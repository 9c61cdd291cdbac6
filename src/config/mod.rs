//! Settings: flags over the project's `.loop.toml` over the user's config.

mod declaration;
mod file;
mod keys;
mod overrides;
mod project;
mod schema;
mod seat;
mod settings;
#[cfg(test)]
mod tests;
mod trust;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use etcetera::BaseStrategy;

pub use self::declaration::{Declaration, Flag, FlagGroup, FlagValue, LoopSettings};
pub use self::file::read;
pub use self::overrides::Overrides;
pub use self::project::ProjectFiles;
#[cfg(test)]
pub use self::schema::schema;
pub use self::seat::{SeatSpec, model_name};
pub use self::settings::{DECLARATIONS, Settings};
pub use self::values::{Effort, Focus, blocking_severity};
use crate::agent::Runners;
use crate::model::change::Base;
use crate::model::id::SeatId;
use crate::render::prompt;
use crate::sys::git::Repo;

pub const WORKTREE_FILE: &str = ".loop.toml";
const CHECKS: &str = "checks";
const SELF_START: &str = "self_start";
pub const UNAPPROVED_CHECKS: &str =
    "The checks in .loop.toml do not run until the user has read them, and approved them with `loop config --trust`.";
const LARGEST_FILE: u64 = 1 << 20;

/// The two files, merged.
#[derive(Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub templates: BTreeMap<String, String>,
    /// The keys and templates that the project set.
    pub worktree_overrides: Vec<String>,
    /// The version of the project's files that applies.
    pub project: ProjectFiles,
    /// The worktree's version of those files, if it differs and so does not apply.
    pub unapproved: Option<Unapproved>,
    /// The project names checks that do not apply, because the user has not approved them.
    pub has_unapproved_checks: bool,
    /// The settings as they would be without the command line.
    pub without_flags: Settings,
}

/// A worktree's settings or templates that differ from those of the base, and that the user has not approved.
#[derive(Debug)]
pub struct Unapproved {
    pub base: Base,
    pub files: Result<ProjectFiles>,
}

impl Unapproved {
    pub fn notice(&self) -> String {
        let opening =
            format!("The worktree's {WORKTREE_FILE} or its templates differ from those of {}, which apply.", self.base);
        match &self.files {
            Ok(_) => format!("{opening} The user can approve the worktree's with `loop config --trust`."),
            Err(fault) => format!("{opening} The worktree's have a fault: {fault:#}."),
        }
    }
}

pub fn user_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("loop/config.toml"))
}

/// The user's own settings, for commands that have no worktree.
pub fn user_settings() -> Result<Settings> {
    Ok(read(&user_file().unwrap_or_default())?.1)
}

/// The runners as the user's config describes them.
pub fn user_runners() -> Result<Runners> {
    runners(&user_settings()?.runners)
}

pub fn runners(overrides: &toml::Table) -> Result<Runners> {
    Runners::load(overrides)
        .map_err(|error| {
            anyhow!(file::without_value(&error.to_string()) + &keys::misspelt_runner(overrides).unwrap_or_default())
        })
        .with_context(|| format!("cannot use `runners` in {}", user_file().unwrap_or_default().display()))
}

impl Config {
    /// Loads the settings files and applies the command line's overrides. Outside a worktree there is only the user's
    /// file.
    pub fn load(root: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        Self::load_from(overrides.over_defaults()?.base, root, overrides)
    }

    /// Like `load`, but reads the project's settings from `base`, or else from the usual base, whatever `overrides`
    /// say.
    pub fn load_from(base: Option<String>, root: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let user_file = user_file().unwrap_or_default();
        let (mut table, user) = read(&user_file)?;
        let base = base.or(user.base);
        let (mut project, unapproved) =
            root.map(|root| choose_version(root, base.as_deref())).transpose()?.unwrap_or_default();
        let repo = root.filter(|_| project.table.contains_key(CHECKS)).map(Repo::open).transpose()?;
        let has_unapproved_checks = repo.is_some_and(|repo| project.has_unapproved_checks(&repo));
        if has_unapproved_checks {
            project.table.remove(CHECKS);
        }
        let mut templates = prompt::built_in();
        if let Some((folder, home)) = user.templates.zip(user_file.parent()) {
            templates.extend(project::read_templates(&home.join(folder), None)?);
        }
        templates.extend(project.templates.clone());
        prompt::check(&templates).context("a template is faulty; fix it or remove it")?;
        table.extend(project.table.clone());
        let without_flags: Settings = table.clone().try_into()?;
        table.extend(overrides.0.clone());
        let (mut settings, worktree_overrides): (Settings, _) = (table.try_into()?, project.names());
        keep_other_seats(&mut settings.effort, &without_flags.effort, |it| it.seat);
        keep_other_seats(&mut settings.focus, &without_flags.focus, |it| it.seat);
        Ok(Self { settings, templates, worktree_overrides, project, unapproved, has_unapproved_checks, without_flags })
    }
}

/// A flag for one seat replaces only what the files say of that seat.
fn keep_other_seats<T: Clone>(chosen: &mut Vec<T>, usual: &[T], seat: fn(&T) -> SeatId) {
    let others: Vec<_> = usual.iter().filter(|it| chosen.iter().all(|own| seat(own) != seat(it))).cloned().collect();
    chosen.extend(others);
}

/// The base that the settings name, if they name one.
pub fn base_setting(root: &Path) -> Result<Option<String>> {
    let own = user_settings()?.base;
    let project = choose_version(root, own.as_deref())?.0.table;
    Ok(project.get("base").and_then(toml::Value::as_str).map(str::to_owned).or(own))
}

/// The work under review must not set its own terms, so its version applies only once the user has approved it.
fn choose_version(root: &Path, base: Option<&str>) -> Result<(ProjectFiles, Option<Unapproved>)> {
    let (repo, files) = (Repo::open(root)?, ProjectFiles::in_worktree(root));
    if files.as_ref().is_ok_and(|files| files.is_trusted(&repo)) {
        return Ok((files?, None));
    }
    // A base that does not exist is no error here. The command that needs the base for a review reports it.
    let base = repo.base(base).or_else(|_| repo.base(None))?;
    let mut committed = ProjectFiles::in_base(&repo, &base).with_context(|| {
        format!(
            "cannot use the {WORKTREE_FILE} of {base}; fix the worktree's, and approve that with `loop config --trust`"
        )
    })?;
    // Turning the hook off loosens no verdict, so it needs no approval.
    if files.as_ref().is_ok_and(|files| files.table.get(SELF_START) == Some(&false.into())) {
        committed.table.insert(SELF_START.to_owned(), false.into());
    }
    let differs = files.as_ref().ok() != Some(&committed);
    Ok((committed, differs.then_some(Unapproved { base, files })))
}
