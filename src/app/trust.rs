//! The user's approval of a worktree's own settings and templates.

use std::path::Path;

use anyhow::{Context, Result};

use super::caller::ensure_no_agent;
use crate::config::ProjectFiles;
use crate::render::prompt;
use crate::sys::git::Repo;

/// Approves the worktree's files as they are now, and returns them.
pub fn approve(root: &Path) -> Result<ProjectFiles> {
    ensure_no_agent("approve a project's settings")?;
    let files = ProjectFiles::in_worktree(root)?;
    prompt::check(&files.templates).context("a template is faulty; fix it or remove it")?;
    files.trust(&Repo::open(root)?)?;
    Ok(files)
}
