//! Starts a plan review.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::seating::PlannedSeat;
use crate::agent::headless;
use crate::app::doctor::{number_in, version_of};
use crate::config::SeatSpec;
use crate::model::review::Severity;
use crate::model::seat::Role;
use crate::model::text::excerpt;
use crate::rules::protocol::Protocol;
use crate::rules::protocol::plan::{self, Plan};
use crate::seat::headless::find_program;
use crate::sys::files;

const LARGEST_PLAN: u64 = 1 << 20;

/// A plan review that has its plan and its worker, and no reviewers yet.
pub struct PlanDraft {
    draft: Draft,
    plan: Plan,
}

/// Two headless reviewers that would suit a plan.
pub struct Recommendation {
    /// The installed CLIs with their versions, in a phrase.
    pub found: String,
    pub runners: [&'static str; 2],
}

impl PlanDraft {
    pub async fn new(file: &Path, worker: &str, options: Options) -> Result<Self> {
        let text = files::read_masked(file, LARGEST_PLAN).context("there is no plan to review; write it first")?;
        ensure!(!text.trim().is_empty(), "{} is empty; write the plan first", file.display());
        let draft = Draft::new(Some(worker), options).await?;
        Ok(Self { plan: describe(&draft.setup.root, file, &text)?, draft })
    }

    /// Recommends reviewers of two providers, if possible other than the worker's provider.
    pub async fn recommend(&self) -> Result<Recommendation> {
        recommend(self.draft.worker.as_ref().map_or("", |worker| &worker.runner.name)).await
    }

    pub async fn prepare(self, reviewers: &[SeatSpec], max_rounds: NonZeroU32, stays: CommandWaits) -> Result<Ready> {
        let Self { mut draft, plan } = self;
        draft.seat(Role::Required, reviewers);
        let policy = &mut draft.policy;
        (policy.max_cycles, policy.evidence, policy.allow_commands) = (max_rounds.get(), false, false);
        // A reviewer that says REVISE is never overruled by a setting made for code.
        (policy.block_on, policy.nit_cycles) = (Severity::Nit, None);
        draft.ready(Protocol::Plan(plan), stays).await
    }
}

/// Whether the reviewers are of more than one provider.
pub fn is_cross_model(seats: &[PlannedSeat]) -> bool {
    let runners = seats.iter().filter(|seat| seat.role != Role::Worker).map(|seat| seat.runner.as_str());
    let providers = runners.map(|runner| headless::find(runner).and_then(|cli| cli.provider).unwrap_or(runner));
    providers.collect::<BTreeSet<_>>().len() > 1
}

fn describe(root: &Path, path: &Path, text: &str) -> Result<Plan> {
    let file = files::relative_to(root, path)?;
    let title = excerpt(text.lines().find_map(|line| line.strip_prefix("# ")).unwrap_or(&file), 120);
    let words: Vec<_> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").to_lowercase().chars().take(48).collect();
    let folder = format!(
        "{}/{}-{}",
        plan::FOLDER,
        chrono::Local::now().format("%F"),
        if slug.is_empty() { "plan" } else { &slug }
    );
    let mut names = std::iter::once(folder.clone()).chain((2..).map(|nth| format!("{folder}-{nth}")));
    let free = names.find(|name| !root.join(name).exists()).unwrap_or(folder.clone());
    Ok(Plan { file, log_file: plan::LOG.to_owned(), raw_folder: format!("{free}/raw"), title, entries: Vec::new() })
}

async fn recommend(host: &str) -> Result<Recommendation> {
    let mut found: Vec<(&headless::Cli, String)> = Vec::new();
    for cli in headless::all().filter(|cli| cli.provider.is_some() && cli.tested_version().is_some()) {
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
        let missing = headless::all().filter(|cli| {
            cli.provider.is_some() && cli.tested_version().is_some() && found.iter().all(|(it, _)| it.name != cli.name)
        });
        let advice: Vec<_> = missing.map(|cli| format!("`{}`", cli.install)).collect();
        bail!(
            "a plan review needs the CLIs of two providers, and found {listed}; install more with {}",
            advice.join(" or ")
        );
    };
    Ok(Recommendation { found: listed, runners: [first.name, second.name] })
}
