//! `loop review`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::begin::{CommonFlags, follow_first_review, next_step, preview, subject};
use super::flags::ReviewFlags;
use super::output::{Exit, Output, progress};
use super::{wait, watch};
use crate::app::begin::CommandWaits;
use crate::app::review::ReviewDraft;
use crate::model::error::WithKind;
use crate::model::review::Verdict;
use crate::model::work::Scope;
use crate::render::findings::ReviewResult;
use crate::rules::machine::Loop;
use crate::sys::{files, job};

/// Have a change, a branch or a pull request reviewed once, and print the findings. It needs no worker
#[derive(clap::Args)]
#[command(
    mut_arg("reviewers", |reviewer| reviewer.help(
        "A reviewer that must pass the work. Repeat for more [default: the one installed CLI, headless]"
    )),
    mut_args(hide_if_for_worker),
    after_help = "\
A SEAT is headless:RUNNER[:MODEL], which needs no tmux; new:RUNNER[:MODEL], a read-only pane that loop opens and closes; \
or a tmux target. With --fix it also takes the flags of `loop start` for cycles and the worker. It exits 0 for a pass, \
1 if a finding blocks, and 3 if the review could not be completed.

Examples:
  loop review
  loop review main..topic --reviewer headless:codex --json
  loop review --staged
  loop review -- src/api
  loop review 128 --reviewer headless:claude
  loop review --fix %3"
)]
pub struct ReviewArgs {
    /// A branch, a range, or a pull request's number or URL [default: the working tree]
    #[arg(value_name = "TARGET")]
    target: Option<String>,
    /// Review and pass only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Review and pass only what is staged
    #[arg(long, conflicts_with_all = ["target", "paths", "fix", "base"])]
    staged: bool,
    #[command(flatten)]
    settings: ReviewFlags,
    /// Hand the findings to this worker, and go on as a review loop
    #[arg(long, value_name = "PANE")]
    fix: Option<String>,
    /// With --fix, follow that loop to its end
    #[arg(long, requires = "fix")]
    wait: bool,
    /// Give reviewers the whole change, also what they have passed before
    #[arg(long)]
    full: bool,
    /// Run the checks even on a pull request or on the commits of others. They run that code as you
    #[arg(long)]
    checks: bool,
    #[command(flatten)]
    common: CommonFlags,
}

/// The settings that do nothing in one review with no worker, and their flags. Scripts may still pass those.
const FOR_WORKER: [(&str, &str); 4] =
    [("max_cycles", "--max-cycles"), ("finish", "--finish"), ("evidence", "--no-evidence"), ("on_clean", "--on-clean")];

fn hide_if_for_worker(flag: clap::Arg) -> clap::Arg {
    let is_for_worker = flag.get_id() == "nit_cycles" || FOR_WORKER.iter().any(|(key, _)| flag.get_id() == key);
    if is_for_worker { flag.hide(true) } else { flag }
}

pub async fn run(args: ReviewArgs, out: Output) -> Result<Exit> {
    let dry_run = args.common.dry_run;
    let mut options = args.common.options()?;
    (options.settings, options.is_full) = (options.settings.and(args.settings.0), args.full);
    options.forces_checks = args.checks;
    for (_, flag) in FOR_WORKER.iter().filter(|(key, _)| args.fix.is_none() && options.settings.has(key)) {
        progress(format!("{flag} does nothing without --fix PANE."));
    }
    let draft = ReviewDraft::new(args.fix.as_deref(), options).await?;
    let chosen = match draft.choices()? {
        // If no reviewer is chosen, the warnings may explain why: the unapproved settings may name a reviewer.
        Some(runners) => Some(choose(runners, out).await.inspect_err(|_| draft.0.warnings.iter().for_each(progress))?),
        None => None,
    };
    let stays = if args.wait { CommandWaits::ForAll } else { CommandWaits::ForReviewers };
    let scope = match &args.paths[..] {
        [] if args.staged => Scope::Staged,
        [] => Scope::All,
        paths => {
            Scope::Paths(paths.iter().map(|path| files::named_in(&draft.0.setup.root, path)).collect::<Result<_>>()?)
        }
    };
    let ready = draft.prepare(chosen, args.target.as_deref(), scope, stays).await?;
    if dry_run {
        return preview(&ready, out);
    }
    let begun = ready.begin(None).await?;
    if let Some(subject) = subject(&begun) {
        progress(subject);
    }
    let mut events = begun.store.events();
    let (mut exit, mut state) = follow_first_review(&begun, &mut events).await?;
    if args.wait && exit == Exit::Done && state.is_running() {
        let rest = wait::until(&begun.store, &mut events, None, |_| false);
        tokio::select! {
            ended = rest => (exit, state, _) = ended?,
            // The loop goes on, as with `loop wait`.
            _ = job::interruption().after_sending()? => return Ok(Exit::Interrupted),
        }
    }
    let result = ReviewResult::of(&state);
    // A program reads every finding from a pipe.
    let text = if std::io::stdout().is_terminal() { result.folded() } else { result.to_string() };
    out.print(&result, text).after_sending()?;
    if exit == Exit::Done && !state.has_passed() {
        progress(format!("The findings go to the worker, as loop {}. {}", state.id(), next_step(&begun)));
        return Ok(Exit::NotClean);
    }
    progress(closing_words(&state, result.verdict));
    Ok(exit)
}

fn closing_words(state: &Loop, verdict: Option<Verdict>) -> String {
    let judgements = state.round().into_iter().flat_map(|round| &round.judgements);
    let blocked = judgements.filter(|judgement| judgement.verdict == Verdict::Blocked);
    let reasons = blocked.map(|judgement| format!("{} says: {}\n", judgement.reviewer, judgement.other_words));
    let verdict = verdict.map_or("No verdict.".to_owned(), |verdict| format!("{verdict}."));
    let id = state.setup().checkout.as_ref().map(|_| format!("Its id is {}.", state.id()));
    let sentences: Vec<_> = [Some(verdict), state.stop_reason(), id, state.next_step()].into_iter().flatten().collect();
    reasons.chain([sentences.join(" ")]).collect()
}

/// The code goes to that runner's vendor, so among several only the user chooses.
async fn choose(mut runners: Vec<String>, out: Output) -> Result<String> {
    if runners.len() == 1 {
        return Ok(runners.remove(0));
    } else if !watch::can_ask(out).await? {
        let flags: Vec<_> = runners.iter().map(|runner| format!("\n  --reviewer headless:{runner}")).collect();
        bail!("name a reviewer, or set `reviewers` in your config. These can review:{}", flags.concat());
    }
    runners.iter().zip(1..).for_each(|(runner, number)| progress(format!("  {number}  headless:{runner}")));
    progress("Who should review? Give a number or a name. `reviewers` in your config saves this question.");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    let answer = answer.trim().trim_start_matches("headless:");
    let chosen = runners.into_iter().zip(1..).find(|(runner, number)| runner == answer || number.to_string() == answer);
    chosen.map(|(runner, _)| runner).context("no reviewer was chosen, so nothing was started")
}
