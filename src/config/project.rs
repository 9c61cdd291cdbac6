//! A project's `.loop.toml` and the templates that it names, as the worktree or a commit has them.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};

use super::{DECLARATIONS, LARGEST_FILE, SeatSpec, Settings, WORKTREE_FILE, file};
use crate::model::change::Base;
use crate::render::prompt;
use crate::sys::files;
use crate::sys::git::Repo;

/// One version of a project's settings and templates. Versions that differ only in comments or layout are equal.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProjectFiles {
    pub table: toml::Table,
    pub templates: BTreeMap<String, String>,
}

impl ProjectFiles {
    pub fn in_worktree(root: &Path) -> Result<Self> {
        let path = root.join(WORKTREE_FILE);
        let (table, settings) = file::read(&path)?;
        vet(root, &table, &settings).with_context(|| format!("cannot use {}", path.display()))?;
        let templates = settings.templates.map(|folder| read_templates(&root.join(folder), Some(root))).transpose()?;
        Ok(Self { table, templates: templates.unwrap_or_default() })
    }

    pub(super) fn in_base(repo: &Repo, base: &Base) -> Result<Self> {
        let read = |paths: &[String]| -> Result<Vec<Option<String>>> {
            let blobs = repo.blobs(&base.commit, paths)?.into_iter().zip(paths);
            let texts = blobs.map(|(blob, path)| {
                let Some(blob) = blob else { return Ok(None) };
                ensure!(blob.size <= LARGEST_FILE, "{path} is over the limit of {} MiB", LARGEST_FILE >> 20);
                files::decode(&repo.read(&blob)?, path).map(Some)
            });
            texts.collect()
        };
        let (table, settings) = file::parse(&read(&[WORKTREE_FILE.to_owned()])?.pop().flatten().unwrap_or_default())?;
        vet(&repo.root, &table, &settings)?;
        let mut templates = BTreeMap::new();
        if let Some(folder) = settings.templates {
            let folder = folder.strip_prefix(&repo.root).unwrap_or(&folder);
            let folder: std::path::PathBuf = folder.components().filter(|part| *part != Component::CurDir).collect();
            let names: Vec<_> = prompt::built_in().into_keys().collect();
            let paths: Vec<_> = names.iter().map(|name| folder.join(name).to_string_lossy().into_owned()).collect();
            templates.extend(names.into_iter().zip(read(&paths)?).filter_map(|(name, text)| Some((name, text?))));
        }
        Ok(Self { table, templates })
    }

    /// The keys that the project sets and the templates that it replaces.
    pub(super) fn names(&self) -> Vec<String> {
        let keys = self.table.keys().filter(|&key| key != "templates").cloned();
        keys.chain(self.templates.keys().map(|name| format!("template {name}"))).collect()
    }

    /// The settings and templates in full, for the user to read before approving them.
    pub fn text(&self) -> String {
        let settings = if self.table.is_empty() { "(no settings)\n".to_owned() } else { self.table.to_string() };
        let templates = self.templates.iter().map(|(name, source)| format!("\n--- template {name}\n{source}"));
        std::iter::once(format!("--- {WORKTREE_FILE}\n{settings}")).chain(templates).collect()
    }
}

/// The templates in a folder, by name. If a `worktree` is given, no template may lead outside that worktree.
pub(super) fn read_templates(folder: &Path, worktree: Option<&Path>) -> Result<BTreeMap<String, String>> {
    ensure!(
        folder.is_dir(),
        "the templates folder {} does not exist; create it or remove the setting",
        folder.display()
    );
    let names: Vec<_> = prompt::built_in().into_keys().collect();
    for file in files::entries(folder).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())) {
        let is_meant = |name: &&String| !names.contains(&file) && strsim::osa_distance(name, &file.to_lowercase()) <= 1;
        if let Some(meant) = names.iter().find(is_meant) {
            bail!("{} is no template; rename it to {meant}", folder.join(file).display());
        }
    }
    let present = names.into_iter().filter(|name| folder.join(name).exists());
    let read = |name: String| {
        let path = folder.join(&name);
        let is_allowed = path.is_file() && worktree.is_none_or(|root| is_inside(root, &path));
        ensure!(
            is_allowed,
            "the template {} leads out of the worktree or to no file; make it a plain file",
            path.display()
        );
        Ok((name, files::read_text(&path, LARGEST_FILE)?))
    };
    present.map(read).collect()
}

pub(super) fn vet(root: &Path, table: &toml::Table, settings: &Settings) -> Result<()> {
    let elsewhere = "give it as a flag or in your own config";
    for key in DECLARATIONS.iter().filter(|setting| !setting.project_may_set).map(|setting| setting.key) {
        ensure!(!table.contains_key(key), "a worktree may not set `{key}`; {elsewhere}");
    }
    let names_a_pane =
        settings.reviewers.iter().chain(&settings.optional_reviewers).any(|seat| matches!(seat, SeatSpec::Pane(_)));
    ensure!(
        !names_a_pane,
        "a project's reviewers must be `new:RUNNER` or `headless:RUNNER`, such as `headless:codex`; to name a pane, {elsewhere}"
    );
    for path in settings.templates.iter().chain(&settings.artifacts) {
        ensure!(is_inside(root, &root.join(path)), "{} is outside the worktree; {elsewhere}", path.display());
    }
    Ok(())
}

/// Whether the path, which need not exist, stays in the worktree and out of `.git` once links are followed.
fn is_inside(root: &Path, path: &Path) -> bool {
    let climbs = path.components().any(|part| part == Component::ParentDir || part.as_os_str() == ".git");
    let existing =
        path.ancestors().find(|part| part.symlink_metadata().is_ok()).and_then(|part| part.canonicalize().ok());
    !climbs && existing.is_some_and(|real| real.starts_with(root) && !real.starts_with(root.join(".git")))
}
