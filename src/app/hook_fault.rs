//! Tells the user why the hook cannot start a loop. Most agents hide what a hook prints.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config;
use crate::model::seat::PaneRef;
use crate::notify::Alert;
use crate::redact::Masked;
use crate::rules::machine::setup::Setup;
use crate::sys::files;

/// The file that holds the fault of which the user was last told in this worktree.
fn marker(root: &Path) -> Result<PathBuf> {
    let name = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
    Ok(files::state_folder()?.join("hook-faults").join(name.as_str()))
}

/// Notifies the user, unless they already know of this fault. Returns whether it was new.
pub async fn tell_once(root: &Path, pane: PaneRef, fault: &anyhow::Error) -> Result<bool> {
    let (marker, reason) = (marker(root)?, format!("The hook cannot start a loop: {}", Masked::from(fault)));
    if fs::read_to_string(&marker).is_ok_and(|told| told == reason) {
        return Ok(false);
    }
    files::make_parent(&marker)?;
    files::replace(&marker, &reason)?;
    // The user's config may be what is faulty, and the channels that need none still work.
    let setup = Setup { root: root.to_owned(), ..config::user_settings().unwrap_or_default().for_loop().setup };
    Alert::without_loop(setup, pane, reason).send().await;
    Ok(true)
}

/// A loop has started, so any later fault is a new one.
pub fn forget(root: &Path) {
    if let Ok(marker) = marker(root) {
        let _ = fs::remove_file(marker);
    }
}
