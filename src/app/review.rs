//! Starts one round of review, which needs no worker.

use anyhow::{Result, ensure};

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::target::{self, Target};
use super::{installed, start};
use crate::config::SeatSpec;
use crate::model::coverage;
use crate::model::seat::Role;
use crate::model::work::Scope;
use crate::rules::protocol::{FirstAsked, Protocol};
use crate::seat::headless::Adapter;
use crate::sys::git::Repo;

/// A review whose settings are known, and perhaps not yet its reviewer.
pub struct ReviewDraft(pub Draft);

impl ReviewDraft {
    /// `fix` is the pane of a worker that gets the findings.
    pub async fn new(fix: Option<&str>, options: Options) -> Result<Self> {
        Draft::new(fix, options).await.map(Self)
    }

    /// The headless runners to choose from, if no flag, setting or worker decides who reviews. There is at least one.
    pub fn choices(&self) -> Result<Option<Vec<String>>> {
        let Self(draft) = self;
        if draft.worker.is_some() || !draft.settings.reviewers.is_empty() {
            return Ok(None);
        }
        let runners = installed::headless_runners(&draft.setup.permissions);
        ensure!(!runners.is_empty(), "no agent CLI is on PATH to review with; {}", installed::install_advice(None));
        Ok(Some(runners))
    }

    /// `chosen` is one of the choices, if there were any.
    pub async fn prepare(
        self,
        chosen: Option<String>,
        target: Option<&str>,
        scope: Scope,
        stays: CommandWaits,
    ) -> Result<Ready> {
        let Self(mut draft) = self;
        draft.setup.scope = scope;
        if let Some(runner) = chosen {
            draft.settings.reviewers.push(SeatSpec::Headless { runner, model: None });
        }
        start::seat_reviewers(&mut draft)?;
        let repo = Repo::open(&draft.setup.root)?;
        target::select(&mut draft, target.map(|word| Target::parse(&repo, word)).as_ref()).await?;
        let policy = &mut draft.policy;
        match draft.worker {
            // This review is the first cycle, and its fixes need a second.
            Some(_) => policy.max_cycles = policy.max_cycles.max(2),
            None => (policy.max_cycles, policy.on_clean, policy.evidence) = (1, None, false),
        }
        let ready = draft.ready(Protocol::Review { first: FirstAsked::Reviewers }, stays).await?;
        if let Some(coverage) = ready.coverage.as_ref().filter(|it| it.has_nothing_to_show()) {
            let withheld = coverage::sentences(&coverage.unshown).join(" ");
            let cause = match &ready.draft.setup.scope {
                _ if !withheld.is_empty() => &withheld,
                Scope::Staged => "Nothing is staged; run `git add` first.",
                _ => "Those paths have no change; check their spelling.",
            };
            ensure!(!coverage.withheld_tracked().is_empty(), "there is nothing to review. {cause}");
        }
        // A panel goes on without a CLI that is missing, but a review would only fail later.
        for seat in ready.seats.iter().filter(|seat| seat.role == Role::Required && seat.is_headless()) {
            Adapter::find(&seat.runner, None, &ready.draft.setup.permissions)?;
        }
        Ok(ready)
    }
}
