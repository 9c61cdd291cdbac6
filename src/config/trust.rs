//! The versions of a project's settings that the user has approved. They are kept outside the repository.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{CHECKS, ProjectFiles};
use crate::sys::files;
use crate::sys::git::Repo;

impl ProjectFiles {
    pub(super) fn is_trusted(&self, repo: &Repo) -> bool {
        self.approval(repo).is_ok_and(|file| file.is_file())
    }

    /// Approves this very content, for every worktree of the repository.
    pub fn trust(&self, repo: &Repo) -> Result<()> {
        for file in [self.approval(repo)?, self.approval_of_checks(repo)?] {
            files::make_parent(&file)?;
            files::replace(&file, &format!("{}\n", repo.common_dir.display()))?;
        }
        Ok(())
    }

    /// Whether it names checks that the user has not approved. Even those of the base are somebody else's commands.
    pub(super) fn has_unapproved_checks(&self, repo: &Repo) -> bool {
        self.table.contains_key(CHECKS) && !self.approval_of_checks(repo).is_ok_and(|file| file.is_file())
    }

    fn approval(&self, repo: &Repo) -> Result<PathBuf> {
        marker(&(repo.common_dir.as_os_str(), &self.table, &self.templates))
    }

    /// It outlasts a change to the other settings.
    fn approval_of_checks(&self, repo: &Repo) -> Result<PathBuf> {
        marker(&(repo.common_dir.as_os_str(), CHECKS, self.table.get(CHECKS)))
    }
}

fn marker(approved: &impl Serialize) -> Result<PathBuf> {
    let name = blake3::hash(&serde_json::to_vec(approved)?).to_hex();
    Ok(files::state_folder()?.join("trusted").join(name.as_str()))
}
