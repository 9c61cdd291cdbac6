//! Finding loops: those of a worktree, and through links in the user's state folder, those of every other.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use etcetera::BaseStrategy;

use super::{STATE, Store};
use crate::files;
use crate::machine::Loop;
use crate::machine::state::FOLDER;
use crate::model::Time;

/// Makes the worktree's folder, and holds off other starts there for as long as the result lives.
pub fn reserve(root: &Path) -> Result<File> {
    let folder = root.join(FOLDER);
    files::private_folder(&folder)?;
    let lock = files::open_own(&folder.join("start.lock"))?;
    lock.lock().context("cannot lock the worktree's loops")?;
    if files::read_plain(&folder.join(".gitignore")).ok().as_deref() != Some(b"*\n") {
        files::replace(&folder.join(".gitignore"), "*\n")?;
    }
    Ok(lock)
}

/// An id that sorts after every other in the worktree. Its last four letters are enough to name it.
pub fn new_id(root: &Path, now: Time) -> String {
    let latest = in_worktree(root).first().map(|store| id_of(store).to_owned()).unwrap_or_default();
    let stamp = |seconds| (now + TimeDelta::seconds(seconds)).format("%y%m%d-%H%M%S").to_string();
    let stamp = (0..600).map(stamp).find(|stamp| *stamp > latest).unwrap_or_else(|| stamp(0));
    format!("{stamp}-{}", std::iter::repeat_with(fastrand::lowercase).take(4).collect::<String>())
}

pub fn id_of(store: &Store) -> &str {
    store.folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn links() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("loop/loops"))
}

/// Without its link a loop is still found from its own worktree, so a failure here stops nothing.
pub(super) fn register(state: &Loop) {
    if let Some(links) = links().filter(|links| fs::create_dir_all(links).is_ok()) {
        let _ = std::os::unix::fs::symlink(state.folder(), links.join(&state.id));
    }
}

/// The links whose loop is gone. One that merely cannot be looked at is not among them.
pub fn stale_links() -> Vec<PathBuf> {
    let is_stale = |link: &PathBuf| link.is_symlink() && link.join(STATE).try_exists().is_ok_and(|exists| !exists);
    links().into_iter().flat_map(|links| entries(&links)).filter(is_stale).collect()
}

pub fn remove_stale_links() -> Result<()> {
    for link in stale_links() {
        match fs::remove_file(&link) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).with_context(|| format!("cannot remove {}", link.display()));
            }
            _ => {}
        }
    }
    Ok(())
}

fn latest_first(folders: impl Iterator<Item = PathBuf>) -> Vec<Store> {
    let mut stores: Vec<_> = folders.filter(|folder| folder.join(STATE).is_file()).map(Store::at).collect();
    stores.sort_by(|a, b| (id_of(b), &b.folder).cmp(&(id_of(a), &a.folder)));
    stores.dedup();
    stores
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Latest first.
pub fn in_worktree(root: &Path) -> Vec<Store> {
    latest_first(entries(&root.join(FOLDER)))
}

pub fn required_worktree() -> Result<PathBuf> {
    current_worktree().context("this is not a git worktree; run this in the project")
}

pub fn current_worktree() -> Option<PathBuf> {
    files::worktree_of(&std::env::current_dir().ok()?)
}

/// Latest first.
pub fn everywhere() -> Vec<Store> {
    let linked = links().into_iter().flat_map(|links| entries(&links)).filter_map(|link| fs::read_link(link).ok());
    latest_first(linked.chain(current_worktree().into_iter().flat_map(|root| entries(&root.join(FOLDER)))))
}

/// The loop of that id, or else the current worktree's latest.
pub fn find(id: Option<&str>) -> Result<Store> {
    let Some(id) = id else {
        let root = current_worktree()
            .context("this is not a git worktree; go to the loop's, or give an id from `loop list --all`")?;
        let latest = in_worktree(&root).into_iter().next();
        return latest.with_context(|| {
            format!("no loop has run in {}; begin one with `loop start --worker PANE`", root.display())
        });
    };
    let mut found = everywhere();
    found.retain(|store| id_of(store) == id || id_of(store).ends_with(&format!("-{id}")));
    match found.as_slice() {
        [one] => Ok(one.clone()),
        [] => bail!("there is no loop `{id}`; `loop list --all` shows them"),
        _ => bail!("several loops end in `{id}`; give the whole id from `loop list --all`"),
    }
}
