//! Where loops are kept: in the repository's git folder, which `git clean`, `git stash` and `git worktree remove` leave
//! alone. The worktree has only links to them, and copies of what an agent must read.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Store;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::FOLDER;
use crate::sys::files;
use crate::sys::git::Repo;

const MAIN: &str = "loop/main";
const LINKED: &str = "loop/worktrees";
const MAIL: &str = "mail";

/// The folder of a worktree's loops. It is named after git's name for the worktree, which stays the same if the
/// worktree is moved.
pub(super) fn home(repo: &Repo) -> PathBuf {
    match repo.git_dir.file_name().filter(|_| repo.git_dir != repo.common_dir) {
        Some(name) => repo.common_dir.join(LINKED).join(name),
        None => repo.common_dir.join(MAIN),
    }
}

/// The folders of loops of all the repository's worktrees, removed worktrees included.
pub(super) fn homes(repo: &Repo) -> impl Iterator<Item = PathBuf> + use<> {
    files::entries(&repo.common_dir.join(LINKED)).chain([repo.common_dir.join(MAIN)])
}

/// The root of the linked worktree that has this git folder.
fn linked_root(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = git_dir.join(fs::read_to_string(git_dir.join("gitdir")).ok()?.trim_end_matches(['\r', '\n']));
    dot_git.parent().map(Path::to_owned)
}

/// Makes the worktree's `.loop`, private and out of git's sight.
pub fn worktree_folder(root: &Path) -> Result<PathBuf> {
    let folder = root.join(FOLDER);
    files::private_folder(&folder)?;
    if files::read_plain(&folder.join(".gitignore")).ok().as_deref() != Some(b"*\n") {
        files::replace(&folder.join(".gitignore"), "*\n")?;
    }
    Ok(folder)
}

/// Makes the folder for files on their way to and from agents.
pub fn mail_folder(root: &Path) -> Result<PathBuf> {
    let folder = worktree_folder(root)?.join(MAIL);
    files::private_folder(&folder).map(|()| folder)
}

/// Deletes the mail that has lain there for this long.
pub fn remove_old_mail(root: &Path, age: Duration) {
    let is_old = |path: &PathBuf| {
        path.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|it| it >= age))
    };
    mail(root).filter(is_old).for_each(|path| drop(fs::remove_file(path)));
}

/// The files in the mail folder. No link is followed, since a checkout may have brought one.
fn mail(root: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = root.join(FOLDER).join(MAIL);
    let is_real = !folder.ancestors().take(2).any(Path::is_symlink);
    files::entries(&folder).filter(move |path| is_real && !path.ends_with(".gitignore"))
}

/// Points the link at the target, unless something other than a link is in its place.
pub(super) fn point(link: &Path, target: &Path) -> std::io::Result<()> {
    match fs::read_link(link) {
        Ok(present) if present == target => Ok(()),
        Ok(_) => fs::remove_file(link).and_then(|()| symlink(target, link)),
        Err(_) => symlink(target, link),
    }
}

/// Remembers where worktrees have moved, so that a cache of thousands of loops asks the disk once for each worktree.
#[derive(Default)]
pub(super) struct Moves(HashMap<(OsString, OsString), bool>);

impl Moves {
    /// Whether the loop's worktree, which a cache has at `root`, is now elsewhere.
    pub fn has_moved(&mut self, store: &Store, root: &Path) -> bool {
        let home = store.folder.parent().unwrap_or(&store.folder);
        *self.0.entry((home.into(), root.into())).or_insert_with(|| store.moved_root(root).is_some())
    }
}

impl Store {
    /// Whether this is a loop of this worktree, kept where no checkout could have put it.
    pub fn belongs_to(&self, repo: &Repo) -> bool {
        self.folder.parent() == Some(&home(repo))
    }

    /// The loop's worktree, unless that is gone.
    pub fn worktree(&self, state: &Loop) -> Option<Repo> {
        self.first_own(std::iter::once(state.setup().root.clone()).chain(super::catalog::current_worktree()))
    }

    fn first_own(&self, roots: impl Iterator<Item = PathBuf>) -> Option<Repo> {
        roots.filter_map(|root| Repo::open(&root).ok()).find(|repo| self.belongs_to(repo))
    }

    /// Where the loop's worktree is now, if it has been moved away from `stored`.
    pub(super) fn moved_root(&self, stored: &Path) -> Option<PathBuf> {
        // If the loop is still at the old place, nothing has moved or this folder is a copy. A copy must not drive the
        // original's panes.
        let is_still_there = self.folder.parent() == Some(&stored.join(".git").join(MAIN))
            || Repo::open(stored).is_ok_and(|repo| home(&repo).join(self.id()).exists());
        if is_still_there {
            return None;
        }
        let repo = self.first_own(self.root_by_git().into_iter().chain(super::catalog::current_worktree()))?;
        repo.root.canonicalize().ok()
    }

    /// The root of the loop's worktree according to the git folder that holds the loop.
    fn root_by_git(&self) -> Option<PathBuf> {
        let (home, git_folder) = (self.folder.parent()?, self.git_folder()?);
        if !home.parent()?.ends_with(LINKED) {
            return git_folder.parent().map(Path::to_owned);
        }
        linked_root(&git_folder.join("worktrees").join(home.file_name()?))
    }

    /// Any worktree of the loop's repository, and its own if that is there.
    pub fn repository(&self, state: &Loop) -> Option<Repo> {
        self.worktree(state).or_else(|| self.any_worktree())
    }

    /// The worktree that has the loop's branch checked out now.
    pub fn branch_worktree(&self, state: &Loop) -> Option<Repo> {
        let branch = state.setup().branch.as_ref().filter(|_| state.setup().checkout.is_none())?;
        let has_branch = |repo: &Repo| repo.branch().as_ref() == Some(branch);
        self.worktree(state).filter(has_branch).or_else(|| self.worktrees().into_iter().find(has_branch))
    }

    /// Where the loop's work is now: in its own worktree, or once that is gone in the one that has its branch.
    pub fn workplace(&self, state: &Loop) -> Option<Repo> {
        self.worktree(state).or_else(|| self.branch_worktree(state))
    }

    /// The worktrees of the loop's repository, the main one first.
    fn worktrees(&self) -> Vec<Repo> {
        let Some(git_folder) = self.git_folder() else { return Vec::new() };
        let mut roots = Vec::from_iter(git_folder.parent().map(Path::to_owned));
        roots.extend(files::entries(&git_folder.join("worktrees")).filter_map(|git_dir| linked_root(&git_dir)));
        let repos = roots.iter().filter_map(|root| Repo::open(root).ok());
        repos.filter(|repo| self.folder.starts_with(&repo.common_dir)).collect()
    }

    /// The git folder of the loop's repository.
    pub fn git_folder(&self) -> Option<&Path> {
        let home = self.folder.parent()?;
        let depth = if home.parent()?.ends_with(LINKED) { 3 } else { 2 };
        home.ancestors().nth(depth)
    }

    /// The current worktree if it is of the loop's repository, or else another of that repository's.
    pub fn any_worktree(&self) -> Option<Repo> {
        let current = super::catalog::current_worktree().and_then(|root| Repo::open(&root).ok());
        current.filter(|repo| self.folder.starts_with(&repo.common_dir)).or_else(|| self.worktrees().into_iter().next())
    }

    /// Makes the worktree's link to the loop again, if the worktree is there.
    pub fn restore_link(&self) {
        if let Some(repo) = self.load().ok().and_then(|state| self.worktree(&state)) {
            let _ = self.link(&repo);
        }
    }

    /// Makes `.loop/ID` lead here, as it must again after a `git clean`.
    pub(super) fn link(&self, repo: &Repo) -> Result<()> {
        let link = worktree_folder(&repo.root)?.join(self.id());
        // A relative link survives a move of the whole repository.
        let target = self.folder.strip_prefix(&repo.root).map_or(self.folder.clone(), |it| Path::new("..").join(it));
        point(&link, &target).with_context(|| format!("cannot create {}", link.display()))
    }

    /// Where the worktree has a copy of one of the loop's files. An agent would ask its user before reading outside the
    /// worktree.
    pub fn shared_path(&self, root: &Path, name: &str) -> PathBuf {
        root.join(FOLDER).join(MAIL).join(format!("{}-{}", self.id(), name.rsplit('/').next().unwrap_or(name)))
    }

    /// Writes the worktree's copy of one of the loop's files.
    pub fn share(&self, root: &Path, name: &str, content: &str) -> Result<PathBuf> {
        mail_folder(root)?;
        let path = self.shared_path(root, name);
        files::replace(&path, content).map(|()| path)
    }

    /// Deletes the worktree's copies. Errors are ignored, since a copy that stays is only clutter.
    pub fn unshare(&self, root: &Path) {
        let prefix = format!("{}-", self.id());
        let is_ours = |path: &PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&prefix));
        mail(root).filter(is_ours).for_each(|path| drop(fs::remove_file(path)));
    }

    /// Deletes the loop, its snapshots, and its link and copies in the worktree. No link inside the loop's folder is
    /// followed.
    pub fn remove(&self, state: &Loop) -> Result<()> {
        if let Some(repo) = self.worktree(state).filter(|repo| !repo.root.join(FOLDER).is_symlink()) {
            self.unshare(&repo.root);
            let _ = fs::remove_file(repo.root.join(FOLDER).join(self.id()));
        }
        fs::remove_dir_all(&self.folder).with_context(|| format!("cannot remove {}", self.folder.display()))
    }
}
