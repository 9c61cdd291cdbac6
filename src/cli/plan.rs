//! `loop plan`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::begin::{CommonFlags, hand_over, preview};
use super::output::{Exit, Output, progress};
use super::watch;
use crate::app::begin::CommandWaits;
use crate::app::plan::{self, PlanDraft, Recommendation};
use crate::config::SeatSpec;

/// Have a plan reviewed by other vendors' models until all approve it in one round. The worker arbitrates
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  loop plan PLAN.md --worker %3 --reviewer headless:codex --reviewer headless:gemini"
)]
pub struct PlanArgs {
    /// The plan, in the worker's worktree
    #[arg(default_value = "PLAN.md")]
    file: PathBuf,
    /// The pane of the agent that owns the plan
    #[arg(long, value_name = "PANE")]
    worker: String,
    /// Repeat for more. Without any, loop recommends two and leaves the choice to you
    #[arg(long, value_name = "SEAT")]
    reviewer: Vec<SeatSpec>,
    /// Report a deadlock after this many rounds
    #[arg(long, value_name = "N", default_value = "5")]
    max_rounds: NonZeroU32,
    /// Follow the review to its end, as `loop wait` does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    common: CommonFlags,
}

pub async fn run(args: PlanArgs, out: Output) -> Result<Exit> {
    let dry_run = args.common.dry_run;
    let draft = PlanDraft::new(&args.file, &args.worker, args.common.options()?).await?;
    let reviewers =
        if args.reviewer.is_empty() { confirm(draft.recommend().await?, out).await? } else { args.reviewer };
    let ready = draft
        .prepare(&reviewers, args.max_rounds, if args.wait { CommandWaits::ForAll } else { CommandWaits::No })
        .await?;
    if !plan::is_cross_model(&ready.seats) {
        progress("loop: the reviewers are of one provider, so this is no cross-model review");
    }
    if dry_run { preview(&ready, out) } else { hand_over(&ready.begin(None).await?, args.wait, out).await }
}

/// The recommended reviewers are taken only on the user's yes.
async fn confirm(Recommendation { found, runners }: Recommendation, out: Output) -> Result<Vec<SeatSpec>> {
    let flags = runners.map(|runner| format!("--reviewer headless:{runner}")).join(" ");
    if watch::can_ask(out).await? {
        progress(format!("Found {found}.\nGo on with {flags}? [y/N]"));
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        if answer.trim().to_lowercase().starts_with('y') {
            return Ok(runners.map(|runner| SeatSpec::Headless { runner: runner.to_owned(), model: None }).into());
        }
    }
    bail!("the reviewers are yours to choose. Found {found}; recommended: {flags}")
}
