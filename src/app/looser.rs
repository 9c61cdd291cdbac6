//! The flags by which a command makes a review looser than the settings would.

use crate::config::{SeatSpec, Settings};
use crate::model::change::Base;
use crate::model::id::SeatId;
use crate::sys::git::Repo;

/// `chosen` has the command's flags and `usual` has not. `base` is the one that results.
pub(super) fn flags(repo: &Repo, usual: &Settings, chosen: &Settings, base: Option<&Base>) -> Vec<String> {
    let is_narrower = |base: &&Base| {
        repo.base(usual.base.as_deref()).is_ok_and(|usual| !repo.is_ancestor(&base.commit, &usual.commit))
    };
    let nit_cycles = chosen.nit_cycles.filter(|&cycles| usual.nit_cycles.is_none_or(|usual| cycles < usual));
    let drops_reviewer = usual.reviewers.iter().any(|seat| !chosen.reviewers.contains(seat));
    let switch = |is_looser: bool, flag: &str| is_looser.then(|| flag.to_owned());
    let flags = [
        (chosen.block_on.0 < usual.block_on.0).then(|| format!("--block-on {}", chosen.block_on.0)),
        nit_cycles.map(|cycles| format!("--nit-cycles {cycles}")),
        base.filter(|_| chosen.base != usual.base).filter(is_narrower).map(|base| format!("--base {}", base.name)),
        switch(usual.evidence && !chosen.evidence, "--no-evidence"),
        switch(usual.fingerprint && !chosen.fingerprint, "--no-fingerprint"),
        switch(!usual.finish && chosen.finish, "--finish"),
        switch(!usual.allow_commands && chosen.allow_commands, "--allow-commands"),
        switch(chosen.focus.iter().any(|focus| !usual.focus.contains(focus)), "--focus"),
        switch(drops_reviewer, "--reviewer"),
    ];
    flags.into_iter().flatten().collect()
}

/// Whether the flags drop or narrow a review that the settings ask for.
pub(super) fn has_fewer_reviews(usual: &Settings, chosen: &Settings, has_worker: bool) -> bool {
    let is_narrowed = |seat: &SeatSpec| {
        let is_focused =
            |index| chosen.focus.iter().any(|it| it.seat == SeatId(index + 1) && !usual.focus.contains(it));
        chosen.reviewers.iter().position(|it| it == seat).is_none_or(is_focused)
    };
    usual.reviewers.iter().any(is_narrowed) || (has_worker && usual.evidence && !chosen.evidence)
}
