//! `loop plan`.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::begin::{Common, Draft, Stays};
use super::output::{Exit, Output, progress};
use super::seating::Planned;
use super::watch;
use crate::config::SeatSpec;
use crate::gate::doctor::{number_in, version_of};
use crate::gate::find_program;
use crate::machine::plan::Plan;
use crate::machine::state::Protocol;
use crate::model::review::Severity;
use crate::model::seat::Role;
use crate::model::text::excerpt;
use crate::runner::headless::{self, CLIS};
use crate::store::plan_log;
use crate::{files, redact};

const LARGEST_PLAN: u64 = 1 << 20;

/// Have a plan reviewed by other vendors' models until all approve it in one round. The worker arbitrates
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  loop plan PLAN.md --worker %3 --reviewer headless:codex --reviewer headless:gemini"
)]
pub struct Args {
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
    common: Common,
}

pub async fn run(args: Args, out: Output) -> Result<Exit> {
    let text = files::read_text(&args.file, LARGEST_PLAN).context("there is no plan to review; write it first")?;
    ensure!(!text.trim().is_empty(), "{} is empty; write the plan first", args.file.display());
    let mut draft = Draft::new(Some(&args.worker), args.common).await?;
    let plan = describe(&draft.setup.root, &args.file, &redact::credentials(&text))?;
    let host = draft.worker.as_ref().map(|worker| worker.runner.name.clone()).unwrap_or_default();
    let reviewers = if args.reviewer.is_empty() { choose(&host, out).await? } else { args.reviewer };
    let stays = if args.wait { Stays::ForAll } else { Stays::No };
    draft.seat(Role::Required, &reviewers);
    if providers(&draft.check(stays).await?.0).len() < 2 {
        progress("loop: the reviewers are of one provider, so this is no cross-model review");
    }
    let policy = &mut draft.policy;
    (policy.max_cycles, policy.evidence, policy.allow_commands) = (args.max_rounds.get(), false, false);
    // A reviewer that says REVISE is never overruled by a setting made for code.
    (policy.block_on, policy.nit_cycles) = (Severity::Nit, None);
    match draft.begin(Protocol::Plan(plan), stays, out).await? {
        Some(begun) => begun.hand_over(args.wait, out).await,
        None => Ok(Exit::Done),
    }
}

fn providers(seats: &[Planned]) -> BTreeSet<&str> {
    let runners = seats.iter().filter(|seat| seat.role != Role::Worker).map(|seat| seat.runner.as_str());
    runners.map(|runner| headless::find(runner).and_then(|cli| cli.provider).unwrap_or(runner)).collect()
}

fn describe(root: &Path, path: &Path, text: &str) -> Result<Plan> {
    let file = files::relative_to(root, path)?;
    let title = excerpt(text.lines().find_map(|line| line.strip_prefix("# ")).unwrap_or(&file), 120);
    let words: Vec<_> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").to_lowercase().chars().take(48).collect();
    let folder = format!(
        "{}/{}-{}",
        plan_log::FOLDER,
        chrono::Local::now().format("%F"),
        if slug.is_empty() { "plan" } else { &slug }
    );
    let mut names = std::iter::once(folder.clone()).chain((2..).map(|nth| format!("{folder}-{nth}")));
    let free = names.find(|name| !root.join(name).exists()).unwrap_or(folder.clone());
    Ok(Plan { file, log_file: plan_log::LOG.to_owned(), raw_folder: format!("{free}/raw"), title, entries: Vec::new() })
}

/// Recommends two providers, other than the worker's if it can, and takes them only on a person's yes.
async fn choose(host: &str, out: Output) -> Result<Vec<SeatSpec>> {
    let mut found: Vec<(&headless::Cli, String)> = Vec::new();
    for cli in CLIS.into_iter().filter(|cli| cli.provider.is_some() && cli.tested_version.is_some()) {
        if let Some(program) = cli.programs.iter().find_map(|program| find_program(program)) {
            found.push((cli, version_of(&program).await.ok().and_then(|line| number_in(&line)).unwrap_or_default()));
        }
    }
    let listed: Vec<_> = found
        .iter()
        .map(|(cli, version)| format!("{} {version} ({})", cli.name, cli.provider.unwrap_or_default()))
        .collect();
    let listed = if listed.is_empty() { "none".to_owned() } else { listed.join(", ") };
    found.sort_by_key(|(cli, _)| cli.name == host);
    let [(first, _), (second, _), ..] = found.as_slice() else {
        let missing = CLIS.into_iter().filter(|cli| {
            cli.provider.is_some() && cli.tested_version.is_some() && found.iter().all(|(it, _)| it.name != cli.name)
        });
        let advice: Vec<_> = missing.map(|cli| format!("`{}`", cli.install)).collect();
        bail!(
            "a plan review needs the CLIs of two providers, and found {listed}; install more with {}",
            advice.join(" or ")
        );
    };
    let flags = format!("--reviewer headless:{} --reviewer headless:{}", first.name, second.name);
    if watch::can_ask(out).await? {
        progress(format!("Found {listed}.\nGo on with {flags}? [y/N]"));
        if std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .is_some_and(|answer| answer.trim().to_lowercase().starts_with('y'))
        {
            return Ok([first, second]
                .map(|cli| SeatSpec::Headless { runner: cli.name.to_owned(), model: None })
                .into());
        }
    }
    bail!("the reviewers are yours to choose. Found {listed}; recommended: {flags}")
}
