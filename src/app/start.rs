//! Starts a review loop.

use anyhow::{Result, ensure};

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::seating::ensure_free;
use crate::config::{Effort, Focus, SeatSpec};
use crate::model::id::PaneId;
use crate::model::seat::Role;
use crate::rules::machine::Loop;
use crate::rules::protocol::{FirstAsked, Protocol};

/// Checks a review loop for the agent in that pane.
pub async fn prepare(worker: &str, options: Options, stays: CommandWaits) -> Result<Ready> {
    prepare_draft(Draft::new(Some(worker), options).await?, stays).await
}

pub(super) async fn prepare_draft(mut draft: Draft, stays: CommandWaits) -> Result<Ready> {
    draft.fix_base()?;
    seat_reviewers(&mut draft)?;
    draft.ready(Protocol::Review { first: FirstAsked::Worker }, stays).await
}

/// The worker's pane, if the settings name no reviewer for it. It must be free to work in a new loop.
pub async fn lacks_reviewers(worker: &str) -> Result<Option<PaneId>> {
    let draft = Draft::new(Some(worker), Options::default()).await?;
    let Some(worker) = draft.worker.filter(|_| draft.settings.reviewers.is_empty()) else { return Ok(None) };
    ensure_free(&draft.setup.root, Loop::is_leaving, &[&worker.pane], None).map(|()| Some(worker.pane.id))
}

/// Seats the reviewers that the flags or settings name, or else a new pane of the worker's runner.
pub(super) fn seat_reviewers(draft: &mut Draft) -> Result<()> {
    let (mut required, optional) = (draft.settings.reviewers.clone(), draft.settings.optional_reviewers.clone());
    if required.is_empty()
        && let Some(worker) = &draft.worker
    {
        required.push(SeatSpec::New { runner: worker.runner.name.clone(), model: None });
    }
    draft.seat(Role::Required, &required);
    draft.seat(Role::Optional, &optional);
    let flagged = draft.flags.over_defaults()?;
    for Focus { seat, concern } in &draft.settings.focus {
        if draft.reviewers.iter().any(|(id, ..)| id == seat) {
            let focus = draft.setup.focus.entry(*seat).or_default();
            *focus = format!("{focus}\n{concern}").trim().into();
        } else {
            // A file's focus is for its own list of reviewers, which a flag may have shortened.
            let is_excused = draft.flags.has("reviewers") && flagged.focus.iter().all(|it| it.seat != *seat);
            ensure!(is_excused, "a focus names {seat}, but the reviewers end at r{}; add one", draft.reviewers.len());
        }
    }
    let is_general = |(id, role, _): &(_, Role, _)| *role == Role::Required && !draft.setup.focus.contains_key(id);
    ensure!(
        draft.reviewers.iter().any(is_general),
        "every required reviewer has a focus, so none would judge the whole; add one"
    );
    assign_efforts(draft, &flagged.effort)
}

fn assign_efforts(draft: &mut Draft, flagged: &[Effort]) -> Result<()> {
    let usual: Vec<_> = draft.without_flags.reviewers.iter().chain(&draft.without_flags.optional_reviewers).collect();
    // A file's effort is for its own list of reviewers, which a flag may have replaced.
    let has_other_list = draft.flags.has("reviewers") || draft.flags.has("optional_reviewers");
    for Effort { seat, level } in &draft.settings.effort {
        let is_for_others = has_other_list && flagged.iter().all(|it| it.seat != *seat);
        let index = draft.reviewers.iter().position(|(id, ..)| id == seat);
        let is_meant = |index: usize| {
            let spec = &draft.reviewers[index].2;
            usual.get(index).map_or(!matches!(spec, SeatSpec::Pane(_)), |usual| *usual == spec)
        };
        if is_for_others && !index.is_some_and(is_meant) {
            continue;
        }
        ensure!(
            index.is_some(),
            "an effort names {seat}, but the reviewers end at r{}; add one",
            draft.reviewers.len()
        );
        draft.efforts.insert(*seat, level.clone());
    }
    Ok(())
}
