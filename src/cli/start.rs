//! `loop start`.

use std::num::NonZeroU32;

use anyhow::{Context, Result};

use super::begin::{Common, Draft, Stays};
use super::output::{Exit, Output};
use super::seating::ensure_free;
use super::watch;
use crate::config::SeatSpec;
use crate::machine::state::Protocol;
use crate::model::seat::Role;
use crate::tui::Preset;

/// Start a review loop. Its router runs in the background, so this returns at once
#[derive(clap::Args)]
#[command(after_help = "\
A SEAT is a tmux target (%5, dev:1.2), which is reset before each review; new:RUNNER[:MODEL], a read-only pane that
loop opens and closes; or headless:RUNNER[:MODEL].

Examples:
  loop start --worker %3 --wait
  loop start --worker %3 --reviewer %5 --optional-reviewer headless:codex --task-file TASK.md")]
pub struct Args {
    /// The pane of the agent that writes the code [at a terminal, a picker asks]
    #[arg(long, value_name = "PANE")]
    worker: Option<String>,
    /// A reviewer that must pass the work; repeat for more [default: new: of the worker's runner]
    #[arg(long, value_name = "SEAT")]
    reviewer: Vec<SeatSpec>,
    /// A reviewer that is skipped if it fails; its findings block like any other
    #[arg(long, value_name = "SEAT")]
    optional_reviewer: Vec<SeatSpec>,
    /// Escalate if findings still block after this many reviews [default: 3]
    #[arg(long, value_name = "N")]
    max_cycles: Option<NonZeroU32>,
    /// Screenshots and other evidence are out of scope
    #[arg(long)]
    no_evidence: bool,
    /// Let reviewers run tests, not only inspect
    #[arg(long)]
    allow_commands: bool,
    /// Do not tie verdicts to the content of the files
    #[arg(long)]
    no_fingerprint: bool,
    /// Follow the loop to its end, as `loop wait` does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(mut args: Args, out: Output) -> Result<Exit> {
    if args.reviewer.is_empty() && !args.common.dry_run && watch::can_ask(out).await? {
        args.pick().await?;
    }
    let worker = args.worker.context("name the worker with --worker PANE; `loop panes` lists the panes")?;
    let mut draft = Draft::new(Some(&worker), args.common).await?;
    let policy = &mut draft.policy;
    policy.max_cycles = args.max_cycles.map_or(policy.max_cycles, NonZeroU32::get);
    policy.evidence &= !args.no_evidence;
    policy.fingerprint &= !args.no_fingerprint;
    policy.allow_commands |= args.allow_commands;

    let first =
        |lists: &[&[SeatSpec]]| lists.iter().find(|seats| !seats.is_empty()).map_or(Vec::new(), |seats| seats.to_vec());
    let default = Vec::from_iter(
        draft.worker.iter().map(|worker| SeatSpec::New { runner: worker.runner.name.clone(), model: None }),
    );
    draft.seat(Role::Required, &first(&[&args.reviewer, &draft.settings.reviewers, &default]));
    draft.seat(Role::Optional, &first(&[&args.optional_reviewer, &draft.settings.optional_reviewers]));
    match draft.begin(Protocol::Review, if args.wait { Stays::ForAll } else { Stays::No }, out).await? {
        Some(begun) => begun.hand_over(args.wait, out).await,
        None => Ok(Exit::Done),
    }
}

impl Args {
    /// Has the person settle what the flags and settings leave open.
    async fn pick(&mut self) -> Result<()> {
        let mut preset = Preset {
            worker: None,
            optional_reviewers: self.optional_reviewer.clone(),
            max_cycles: self.max_cycles.map(NonZeroU32::get),
            no_evidence: self.no_evidence,
            allow_commands: self.allow_commands,
        };
        if self.worker.is_some() {
            let draft = Draft::new(self.worker.as_deref(), Common::default()).await?;
            if !draft.settings.reviewers.is_empty() {
                return Ok(());
            }
            let panes = Vec::from_iter(draft.worker.as_ref().map(|worker| &worker.pane));
            ensure_free(&draft.setup.root, "", &panes, None)?;
            preset.worker = panes.first().map(|pane| pane.id);
        }
        let choice = watch::pick(preset)?.context("nothing was started")?;
        let seat = |seat: Option<String>| seat.map(|it| it.parse().map_err(anyhow::Error::msg)).transpose();
        self.reviewer.extend(seat(choice.reviewer)?);
        if let Some(seat) = seat(choice.optional_reviewer)? {
            self.optional_reviewer = vec![seat];
        }
        (self.worker, self.max_cycles) = (Some(choice.worker.to_string()), NonZeroU32::new(choice.max_cycles));
        (self.no_evidence, self.allow_commands) = (!choice.evidence, choice.allow_commands);
        Ok(())
    }
}
