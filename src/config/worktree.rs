//! What a worktree's file may set.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{SeatSpec, Settings};

/// The worktree's file may come from a stranger's branch, so it sets no command, path outside it, or access.
pub const WORKTREE_KEYS: [&str; 15] = [
    "reviewers",
    "optional_reviewers",
    "base",
    "max_cycles",
    "evidence",
    "block_on",
    "nit_cycles",
    "reply_timeout",
    "max_wait",
    "max_time",
    "max_tokens",
    "fingerprint",
    "fingerprint_exclude",
    "templates",
    "artifacts",
];

pub(super) fn vet(root: &Path, table: &toml::Table, settings: &Settings) -> Result<()> {
    let elsewhere = "give it as a flag or in your own config";
    for key in table.keys() {
        ensure!(WORKTREE_KEYS.contains(&key.as_str()), "a worktree may not set `{key}`; {elsewhere}");
    }
    let names_a_pane =
        settings.reviewers.iter().chain(&settings.optional_reviewers).any(|seat| matches!(seat, SeatSpec::Pane(_)));
    ensure!(
        !names_a_pane,
        "a worktree may not name a pane to be reset, and any seat is one that does not start with `new:` or `headless:`; {elsewhere}"
    );
    for path in settings.templates.iter().chain(&settings.artifacts) {
        ensure!(is_inside(root, &root.join(path)), "{} is outside the worktree; {elsewhere}", path.display());
    }
    Ok(())
}

/// Whether the path, which need not exist, stays in the worktree and out of `.git` once links are followed.
pub(super) fn is_inside(root: &Path, path: &Path) -> bool {
    let climbs = path.components().any(|part| part == std::path::Component::ParentDir || part.as_os_str() == ".git");
    let existing =
        path.ancestors().find(|part| part.symlink_metadata().is_ok()).and_then(|part| part.canonicalize().ok());
    !climbs && existing.is_some_and(|real| real.starts_with(root) && !real.starts_with(root.join(".git")))
}
