//! The flags by which a command makes a review looser than the settings would.

use anyhow::Result;

use crate::config::{Effort, SeatSpec, Settings};
use crate::model::change::Base;
use crate::model::id::SeatId;
use crate::sys::git::Repo;

/// `chosen` has the command's flags and `usual` has not. `base` is the loop's resulting base.
pub(super) fn flags(repo: &Repo, usual: &Settings, chosen: &Settings, base: Option<&Base>) -> Result<Vec<String>> {
    let mut flags = chosen.looser_flags(usual)?;
    // Only git can tell whether another base leaves out commits, so that setting's declaration cannot.
    if let Some(base) = base
        && chosen.base != usual.base
        && repo.base(usual.base.as_deref()).is_ok_and(|usual| !repo.is_ancestor(&base.commit, &usual.commit))
    {
        flags.push(format!("--base {}", base.name));
    }
    Ok(flags)
}

/// Whether the flags drop or narrow a review that the settings ask for.
pub(super) fn has_fewer_reviews(usual: &Settings, chosen: &Settings, has_worker: bool) -> bool {
    let is_narrowed = |seat: &SeatSpec| {
        let is_focused =
            |index| chosen.focus.iter().any(|it| it.seat == SeatId(index + 1) && !usual.focus.contains(it));
        chosen.reviewers.iter().position(|it| it == seat).is_none_or(|index| {
            is_focused(index) || Effort::is_lowered(SeatId(index + 1), &usual.effort, &chosen.effort)
        })
    };
    usual.reviewers.iter().any(is_narrowed) || (has_worker && usual.evidence && !chosen.evidence)
}
