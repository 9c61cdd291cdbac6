//! `loop start`.

use anyhow::{Context, Result};

use super::begin::{CommonFlags, hand_over, preview};
use super::flags::ReviewFlags;
use super::output::{Exit, Output, fail};
use super::watch;
use crate::app::begin::{CommandWaits, Options};
use crate::app::caller::is_reviewer;
use crate::app::needed::{self, Asker, Unneeded};
use crate::app::{hook_fault, start};
use crate::config::Overrides;
use crate::model::error::ErrorKind;
use crate::store::catalog;
use crate::tui::Preset;

/// Start a review loop. Its router runs in the background, so this returns at once
#[derive(clap::Args)]
#[command(after_help = "\
A SEAT is a tmux target (%5, dev:1.2), which is reset before each review; new:RUNNER[:MODEL], a read-only pane that
loop opens and closes; or headless:RUNNER[:MODEL]. The RUNNER `other` is an installed one of another vendor than the
worker's.

Examples:
  loop start --worker %3 --wait
  loop start --worker %3 --reviewer %5 --optional-reviewer headless:codex --task-file TASK.md")]
pub struct StartArgs {
    /// The pane of the agent that writes the code [at a terminal, a picker asks]
    #[arg(long, value_name = "PANE")]
    worker: Option<String>,
    #[command(flatten)]
    settings: ReviewFlags,
    /// Follow the loop to its end, as `loop wait` does
    #[arg(long)]
    wait: bool,
    /// Do nothing if the change is empty, a loop is running, these files have a verdict, or an escalation awaits you
    #[arg(long)]
    if_needed: bool,
    /// The agent that runs this is the worker, and no failure reaches it
    #[arg(long, hide = true, requires = "if_needed", conflicts_with = "wait")]
    from_hook: bool,
    /// Give reviewers the whole change, also what they have passed before
    #[arg(long)]
    full: bool,
    /// Run the checks even on a pull request or on the commits of others. They run that code as you
    #[arg(long)]
    checks: bool,
    #[command(flatten)]
    common: CommonFlags,
}

/// `--if-needed` has started nothing.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct NotStarted {
    unneeded: Unneeded,
}

pub async fn run(args: StartArgs, out: Output) -> Result<Exit> {
    let from_hook = args.from_hook;
    match start(args, out).await {
        Err(error) if from_hook => {
            let is_new = match (catalog::current_worktree(), needed::own_pane().await) {
                (Some(root), Ok(pane)) => hook_fault::tell_once(&root, pane, &error).await.unwrap_or(true),
                _ => true,
            };
            if is_new {
                fail(&error);
            }
            Ok(Exit::Done)
        }
        result => result,
    }
}

async fn start(args: StartArgs, out: Output) -> Result<Exit> {
    let (mut worker, dry_run) = (args.worker, args.common.dry_run);
    let mut options = args.common.options()?;
    (options.settings, options.is_full) = (options.settings.and(args.settings.0), args.full);
    options.forces_checks = args.checks;
    let stays = if args.wait { CommandWaits::ForAll } else { CommandWaits::No };
    if args.if_needed {
        // Some agents show what a hook prints, after every turn.
        let is_silent = args.from_hook && !out.json;
        let skip = |unneeded: Unneeded| {
            if is_silent {
                return Ok(Exit::Done);
            }
            out.print(&NotStarted { unneeded }, format!("No loop is needed: {}.", unneeded.describe()))
                .map(|()| Exit::Done)
        };
        if is_reviewer().await {
            return skip(Unneeded::Reviewer);
        }
        let asker = match &worker {
            Some(target) => Asker::Script(target),
            None => match needed::own_pane().await {
                Ok(pane) => Asker::Hook(pane.id),
                Err(_) if is_silent => return Ok(Exit::Done),
                Err(error) => return Err(error),
            },
        };
        if is_silent && catalog::current_worktree().is_none() {
            return Ok(Exit::Done);
        }
        let ready = match needed::prepare(asker, Options { approve: None, ..options }, stays).await? {
            Ok(ready) if dry_run => return preview(&ready, out),
            Ok(ready) => ready,
            Err(unneeded) => return skip(unneeded),
        };
        let root = ready.draft.setup.root.clone();
        return match ready.begin(None).await.inspect(|_| hook_fault::forget(&root)) {
            Err(error) if ErrorKind::of(&error) == ErrorKind::Usage && needed::is_running(&root) => {
                skip(Unneeded::Running)
            }
            Ok(_) if is_silent => Ok(Exit::Done),
            begun => hand_over(&begun?, args.wait, out).await,
        };
    }
    if !options.settings.has("reviewers") && !dry_run && watch::can_ask(out).await? {
        worker = pick(worker, &mut options.settings).await?;
    }
    let worker = worker.context("name the worker with --worker PANE; `loop panes` lists the panes")?;
    let ready = start::prepare(&worker, options, stays).await?;
    if dry_run { preview(&ready, out) } else { hand_over(&ready.begin(None).await?, args.wait, out).await }
}

/// Has the user settle what the flags and settings leave open, and returns the worker.
async fn pick(worker: Option<String>, flags: &mut Overrides) -> Result<Option<String>> {
    let given = flags.over_defaults()?;
    let mut preset = Preset {
        worker: None,
        optional_reviewers: given.optional_reviewers,
        max_cycles: flags.has("max_cycles").then_some(given.max_cycles.get()),
        no_evidence: !given.evidence,
        allow_commands: given.allow_commands,
    };
    if let Some(target) = &worker {
        preset.worker = start::lacks_reviewers(target).await?;
        if preset.worker.is_none() {
            return Ok(worker);
        }
    }
    let choice = watch::pick(preset)?.context("nothing was started")?;
    choice.apply(flags);
    Ok(Some(choice.worker.to_string()))
}
