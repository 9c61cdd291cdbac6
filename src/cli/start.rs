//! `loop start`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde_json::json;

use super::output::{Exit, Output, progress};
use super::seating::{Planned, Seating, agent_in, close_opened, ensure_free};
use super::{runners, wait};
use crate::config::{Config, SeatSpec, Settings, blocking_severity};
use crate::driver::launch;
use crate::machine::Loop;
use crate::machine::state::{FOLDER, Setup};
use crate::model::id::SeatId;
use crate::model::policy::{Adjustment, Policy};
use crate::model::review::Severity;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::pane::agent::Agent;
use crate::pane::caller::Caller;
use crate::pane::open::REVIEWER_VARIABLE;
use crate::store::{Store, artifacts, catalog};
use crate::tmux::Tmux;
use crate::{files, fingerprint, redact};

const LARGEST_TASK: u64 = 1 << 20;

/// Start a review loop. Its router runs in the background, so this returns at once
#[derive(clap::Args)]
#[command(after_help = "\
A SEAT is a tmux target (%5, dev:1.2), which is reset before each review, or new:RUNNER[:MODEL], a read-only pane
that loop opens and closes.

Examples:
  loop start --worker %3 --wait
  loop start --worker %3 --reviewer %5 --optional-reviewer new:codex --task-file TASK.md")]
pub struct Args {
    /// The pane of the agent that writes the code
    #[arg(long, value_name = "PANE")]
    worker: String,
    /// A reviewer that must pass the work; repeat for more [default: new: of the worker's runner]
    #[arg(long, value_name = "SEAT")]
    reviewer: Vec<SeatSpec>,
    /// A reviewer that is skipped if it fails; its findings block like any other
    #[arg(long, value_name = "SEAT")]
    optional_reviewer: Vec<SeatSpec>,
    /// What the work is meant to do [default: as the worker describes it]
    #[arg(long, value_name = "TEXT", conflicts_with = "task_file", allow_hyphen_values = true)]
    task: Option<String>,
    /// Read the task from a file, or - for standard input
    #[arg(long, value_name = "FILE")]
    task_file: Option<PathBuf>,
    /// What the change is compared with [default: the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Escalate if findings still block after this many reviews [default: 3]
    #[arg(long, value_name = "N")]
    max_cycles: Option<NonZeroU32>,
    /// Where the record goes [default: .loop/ID]
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Screenshots and other evidence are out of scope
    #[arg(long)]
    no_evidence: bool,
    /// Let reviewers run tests, not only inspect
    #[arg(long)]
    allow_commands: bool,
    /// Do not tie verdicts to the content of the files
    #[arg(long)]
    no_fingerprint: bool,
    /// A shell command that gets each notification as JSON on its stdin
    #[arg(long, value_name = "CMD")]
    notify_command: Option<String>,
    /// An http(s) address that gets each notification as a JSON POST, which Slack and Discord accept
    #[arg(long, value_name = "URL")]
    notify_webhook: Option<String>,
    /// Follow the loop to its end, as `loop wait` does
    #[arg(long)]
    wait: bool,
    /// Check the set-up and show the plan, but start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    limits: Limits,
}

// The settings that `resume` and `extend` can change too.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The mildest severity that blocks: P0, P1, P2, P3 or nit [default: nit]
    #[arg(long, value_name = "SEVERITY", value_parser = blocking_severity)]
    block_on: Option<Severity>,
    /// Nits first raised after this many cycles do not block
    #[arg(long, value_name = "N")]
    nit_cycles: Option<u32>,
    /// How long an agent may show no sign of life [default: 20m]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    reply_timeout: Option<Duration>,
    /// How long to wait for you, or for a rate limit, before escalating [default: 12h]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    max_wait: Option<Duration>,
    /// Escalate after this much time in all, not counting pauses
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    max_time: Option<Duration>,
    /// Escalate after this many tokens in all
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// One closing prompt for the worker once the work is clean
    #[arg(long, value_name = "TEXT")]
    on_clean: Option<String>,
}

impl From<Limits> for Adjustment {
    fn from(limits: Limits) -> Self {
        let Limits { block_on, nit_cycles, reply_timeout, max_wait, max_time, max_tokens, on_clean } = limits;
        let on_clean = on_clean.filter(|text| !text.trim().is_empty()).map(|text| redact::credentials(&text));
        Self { block_on, nit_cycles, reply_timeout, max_wait, max_time, max_tokens, on_clean }
    }
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text)
        .ok()
        .filter(|it| !it.is_zero())
        .ok_or_else(|| "give a time such as 90s or 10m".to_owned())
}

pub async fn run(mut args: Args, out: Output) -> Result<Exit> {
    ensure!(
        std::env::var_os(REVIEWER_VARIABLE).is_none(),
        "a reviewer may not start reviews of its own; give your verdict instead"
    );
    let (runners, tmux) = (runners()?, Tmux::ambient());
    let info = tmux.resolve(&args.worker).await?;
    let (worker, root) = agent_in(&runners, &info).await?;
    let config = Config::load(&root)?;
    let policy = args.policy(&config.settings)?;
    let reviewers = args.reviewers(&config.settings, &worker);
    let artifacts = args.artifacts(&config.settings, &root)?;
    let mut setup = args.setup(config, &root)?;

    let seating =
        Seating { runners: &runners, tmux, worker: &worker, root: &root, allow_commands: policy.allow_commands };
    let mut plan = vec![Planned::given(SeatId::WORKER, Role::Worker, &worker)];
    for (role, spec) in reviewers {
        plan.push(seating.plan(SeatId(plan.len()), role, &spec).await?);
    }
    let caller = Caller::identify(&runners, &seating.tmux).await?;
    check_caller(&caller, &worker, &plan, args.wait)?;
    let reservation = if args.dry_run { None } else { Some(catalog::reserve(&root)?) };
    ensure_free(&root, "", &plan.iter().filter_map(Planned::pane).collect::<Vec<_>>(), artifacts.as_deref())?;
    if args.dry_run {
        return show_plan(&plan, &policy, &root, artifacts.as_deref(), out);
    }

    let id = catalog::new_id(&root, Utc::now());
    artifacts.as_deref().map(artifacts::prepare).transpose()?;
    setup.artifacts = artifacts.unwrap_or_else(|| root.join(FOLDER).join(&id));
    let (state, events) = Loop::start(id, setup, policy, seating.take(plan).await?, Utc::now());
    let store = match Store::create(&state, &events) {
        Ok(store) => store,
        Err(error) => {
            close_opened(&state.seats).await;
            return Err(error);
        }
    };
    let pid = launch::ensure_router(&store)?;
    drop(reservation);

    let started = json!({"id": state.id, "artifacts": state.setup.artifacts, "pid": pid});
    if args.wait {
        progress(format!("loop {} runs in the background; Ctrl-C stops only the watching", state.id));
        return wait::follow(&store, None, out).await;
    }
    let next = if caller.may_be_in(&worker.pane) {
        "End your turn now, without waiting or polling. The loop's first request comes to you as a new message."
    } else {
        "Follow it with `loop wait`, or look in with `loop status`."
    };
    out.print(&started, format!("Started loop {} with {}.\n{next}", state.id, list(&state.seats))).map(|()| Exit::Done)
}

impl Args {
    fn policy(&mut self, settings: &Settings) -> Result<Policy> {
        let mut policy = settings.policy()?;
        policy.max_cycles = self.max_cycles.map_or(policy.max_cycles, NonZeroU32::get);
        policy.evidence &= !self.no_evidence;
        policy.fingerprint &= !self.no_fingerprint;
        policy.allow_commands |= self.allow_commands;
        Adjustment::from(std::mem::take(&mut self.limits)).apply(&mut policy);
        Ok(policy)
    }

    fn reviewers(&self, settings: &Settings, worker: &Agent) -> Vec<(Role, SeatSpec)> {
        let default = [SeatSpec::New { runner: worker.runner.name.clone(), model: None }];
        let first = |lists: &[&[SeatSpec]]| {
            lists.iter().find(|seats| !seats.is_empty()).map_or(Vec::new(), |seats| seats.to_vec())
        };
        let required =
            first(&[&self.reviewer, &settings.reviewers, &default]).into_iter().map(|seat| (Role::Required, seat));
        let optional = first(&[&self.optional_reviewer, &settings.optional_reviewers])
            .into_iter()
            .map(|seat| (Role::Optional, seat));
        required.chain(optional).collect()
    }

    fn artifacts(&self, settings: &Settings, root: &Path) -> Result<Option<PathBuf>> {
        let flag = self.artifacts.as_ref().map(std::path::absolute).transpose().context("--artifacts is not a path")?;
        let folder = flag.or_else(|| Some(root.join(settings.artifacts.as_ref()?)));
        if let Some(existing) = folder.iter().flat_map(|folder| folder.ancestors()).find(|part| part.exists()) {
            let writable = existing.is_dir() && rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok();
            ensure!(
                writable,
                "cannot write the artifacts: {} is no writable folder; name another with --artifacts",
                existing.display()
            );
        }
        Ok(folder.map(|folder| folder.canonicalize().unwrap_or(folder)))
    }

    fn setup(&self, config: Config, root: &Path) -> Result<Setup> {
        let Config { settings, templates, worktree_overrides } = config;
        let from_file = self.task_file.as_ref().map(|file| files::read_text(file, LARGEST_TASK)).transpose()?;
        let task = self.task.clone().or(from_file).map(|task| redact::credentials(task.replace("\r\n", "\n").trim()));
        ensure!(task.as_deref() != Some(""), "the task is empty; describe it, or leave it out and the worker will");
        let base = self.base.clone().or(settings.base);
        // Reviewers will put it in a command, and a worktree's file can set it.
        let is_ref = |base: &str| {
            !base.starts_with('-') && base.chars().all(|c| c.is_alphanumeric() || "/._-~^@{}+#".contains(c))
        };
        if let Some(base) = base.as_deref().filter(|base| base.is_empty() || !is_ref(base)) {
            bail!("`{base}` is not a git ref; give a branch, tag or commit as the base");
        }
        fingerprint::exclusions(&settings.fingerprint_exclude)?;
        Ok(Setup {
            root: root.to_owned(),
            artifacts: PathBuf::new(),
            task,
            base,
            notify_command: self.notify_command.clone().or(settings.notify_command),
            notify_webhook: self.notify_webhook.clone().or(settings.notify_webhook),
            notify_desktop: settings.notify_desktop.unwrap_or(true),
            fingerprint_exclude: settings.fingerprint_exclude,
            worktree_overrides,
            templates,
            runners: settings.runners,
        })
    }
}

fn check_caller(caller: &Caller, worker: &Agent, plan: &[Planned], waits: bool) -> Result<()> {
    let inherited = std::env::var("TMUX_PANE").is_ok_and(|pane| pane == worker.pane.id.to_string());
    if caller.through_daemon && inherited && !caller.may_be_in(&worker.pane) {
        let own: Vec<_> = caller.panes.iter().map(|pane| pane.id).collect();
        let hint = if own.is_empty() {
            "find yours, which is busy, with `loop panes`".to_owned()
        } else {
            format!("yours is {}", list(&own))
        };
        bail!(
            "pane {} is not the caller's: under a shared daemon $TMUX_PANE names the first pane that was opened; {hint}",
            worker.pane.id
        );
    }
    if let Some(pane) = plan.iter().filter_map(Planned::pane).find(|pane| waits && caller.may_be_in(pane)) {
        bail!(
            "--wait from pane {} would deadlock, since the loop waits for its turn to end; leave it out and end your turn",
            pane.id
        );
    }
    Ok(())
}

fn show_plan(plan: &[Planned], policy: &Policy, root: &Path, artifacts: Option<&Path>, out: Output) -> Result<Exit> {
    let record = artifacts.map_or_else(|| root.join(FOLDER).join("ID"), Path::to_owned);
    let mut lines = vec![format!("Would start a loop in {}:", root.display())];
    lines.extend(plan.iter().map(|seat| format!("  {:<7}{}", seat.id, seat.describe())));
    lines.push(format!(
        "Up to {} cycles; {} and graver block. Record: {}",
        policy.max_cycles,
        policy.block_on,
        record.display()
    ));
    let value = json!({"worktree": root, "artifacts": record.to_string_lossy(), "seats": plan, "policy": policy});
    out.print(&value, lines.join("\n")).map(|()| Exit::Done)
}
