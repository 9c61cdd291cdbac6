//! The folders in which other branches are reviewed. They lie outside every worktree, whose files would apply to them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use tempfile::TempDir;

use super::catalog;
use crate::sys::files;

const FOLDER: &str = "loop/checkouts";
/// A younger folder may belong to a loop that is still being started.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

fn home() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().context("there is no home folder; set HOME")?.cache_dir().join(FOLDER))
}

/// Makes an empty folder, which is deleted when the result is dropped unless the caller keeps it.
pub fn create() -> Result<TempDir> {
    let home = home()?;
    files::make_parent(&home)?;
    files::private_folder(&home)?;
    remove_abandoned();
    let folder = tempfile::Builder::new().prefix("review-").tempdir_in(home.canonicalize()?);
    folder.with_context(|| format!("cannot create a folder in {}", home.display()))
}

/// Deletes a checkout. The path comes from a stored state, so a path outside the folder of checkouts is left alone.
pub fn remove(folder: &Path) -> Result<()> {
    let is_ours = folder.file_name().is_some() && folder.parent().is_some_and(|above| above.ends_with(FOLDER));
    match is_ours.then(|| fs::remove_dir_all(folder)) {
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove the checkout {}", folder.display()))
        }
        _ => Ok(()),
    }
}

/// Deletes the checkouts that no running loop has, as after `kill -9`. Errors are ignored, since a leftover is only
/// clutter.
pub fn remove_abandoned() {
    let is_old = |folder: &PathBuf| {
        let changed = folder.symlink_metadata().and_then(|it| it.modified());
        changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age >= ABANDONED_AFTER))
    };
    let mut old: Vec<_> = home().iter().flat_map(|home| files::entries(home)).filter(is_old).collect();
    if old.is_empty() {
        return;
    }
    let running = catalog::everywhere().into_iter().filter_map(|store| store.load().ok()).filter(|it| it.is_running());
    running.for_each(|state| old.retain(|folder| folder.file_name() != state.setup().files().file_name()));
    old.iter().for_each(|folder| drop(remove(folder)));
}
