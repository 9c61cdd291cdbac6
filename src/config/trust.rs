//! The versions of a project's settings that the user has approved. They are kept outside the repository.

use std::path::PathBuf;

use anyhow::Result;

use super::ProjectFiles;
use crate::sys::files;
use crate::sys::git::Repo;

impl ProjectFiles {
    pub(super) fn is_trusted(&self, repo: &Repo) -> bool {
        self.approval(repo).is_ok_and(|file| file.is_file())
    }

    /// Approves this very content, for every worktree of the repository.
    pub fn trust(&self, repo: &Repo) -> Result<()> {
        let file = self.approval(repo)?;
        files::make_parent(&file)?;
        files::replace(&file, &format!("{}\n", repo.common_dir.display()))
    }

    fn approval(&self, repo: &Repo) -> Result<PathBuf> {
        let content = serde_json::to_vec(&(repo.common_dir.as_os_str(), &self.table, &self.templates))?;
        Ok(files::state_folder()?.join("trusted").join(blake3::hash(&content).to_hex().as_str()))
    }
}
