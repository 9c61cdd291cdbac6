//! What every protocol's command does to begin a loop: check the seats, save the state, start the router.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde_json::json;

use super::flags::{GrantFlags, Limits};
use super::output::{Exit, Output, progress};
use super::seating::{Planned, Seating, agent_in, close_opened, ensure_free};
use super::{refuse_reviewers, wait};
use crate::config::{self, Config, SeatSpec, Settings};
use crate::driver::launch;
use crate::machine::state::{FOLDER, Protocol, Setup};
use crate::machine::steering::Order;
use crate::machine::{Input, Loop};
use crate::model::id::SeatId;
use crate::model::policy::{Adjustment, Policy};
use crate::model::seat::Role;
use crate::model::text::list;
use crate::pane::agent::Agent;
use crate::pane::caller::Caller;
use crate::report::status::Status;
use crate::runner::Runners;
use crate::store::{EventTail, Store, artifacts, catalog};
use crate::tmux::Tmux;
use crate::{files, fingerprint, job, notify, redact};

const LARGEST_TASK: u64 = 1 << 20;

#[derive(clap::Args, Default)]
pub struct Common {
    /// What the work is meant to do
    #[arg(long, value_name = "TEXT", conflicts_with = "task_file", allow_hyphen_values = true)]
    task: Option<String>,
    /// Read the task from a file, or - for standard input
    #[arg(long, value_name = "FILE")]
    task_file: Option<PathBuf>,
    /// What the change is compared with [default: the merge base with the default branch]
    #[arg(long, value_name = "REF", value_parser = config::git_ref)]
    base: Option<String>,
    /// Where the record goes [default: .loop/ID]
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// A shell command that gets each notification as JSON on its stdin
    #[arg(long, value_name = "CMD")]
    notify_command: Option<String>,
    /// An http(s) address that gets each notification as a JSON POST, which Slack and Discord accept
    #[arg(long, value_name = "URL")]
    notify_webhook: Option<String>,
    /// Check the set-up and show the plan, but start nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    grant: GrantFlags,
}

/// A loop that is about to begin. A command fills in what is its own.
pub struct Draft {
    pub worker: Option<Agent>,
    pub reviewers: Vec<(SeatId, Role, SeatSpec)>,
    pub settings: Settings,
    pub setup: Setup,
    pub policy: Policy,
    runners: Runners,
    artifacts: Option<PathBuf>,
    dry_run: bool,
}

/// Whether the command stays until the loop's seats have answered, and so must not be run by one of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Stays {
    No,
    ForReviewers,
    ForAll,
}

pub struct Begun {
    pub store: Store,
    state: Loop,
    pid: Option<u32>,
    by_worker: bool,
}

impl Draft {
    /// The loop's worktree is the worker's, or without a worker the current one.
    pub async fn new(worker: Option<&str>, common: Common) -> Result<Self> {
        refuse_reviewers().await?;
        let runners = config::runners(&config::user_settings()?.runners)?;
        let (worker, root) = match worker {
            Some(target) => agent_in(&runners, &Tmux::ambient().resolve(target).await?)
                .await
                .map(|(agent, root)| (Some(agent), root))?,
            None => (None, catalog::required_worktree()?),
        };
        let Config { settings, templates, worktree_overrides } = Config::load(&root)?;
        fingerprint::exclusions(&settings.fingerprint_exclude)?;
        let (artifacts, mut policy) = (common.artifacts(&settings, &root)?, settings.policy()?);
        let setup = Setup {
            task: common.task()?,
            base: common.base.or(settings.base.clone()),
            root,
            artifacts: PathBuf::new(),
            notify_command: common.notify_command.or(settings.notify_command.clone()),
            notify_webhook: common.notify_webhook.or(settings.notify_webhook.clone()),
            notify_desktop: settings.notify_desktop.unwrap_or(true),
            fingerprint_exclude: settings.fingerprint_exclude.clone(),
            worktree_overrides,
            templates,
            runners: settings.runners.clone(),
            grant: common.grant.grant(&settings)?,
        };
        setup.notify_webhook.as_deref().map(notify::webhook::check).transpose()?;
        Adjustment::from(common.limits).apply(&mut policy);
        Ok(Self { worker, reviewers: Vec::new(), settings, setup, policy, runners, artifacts, dry_run: common.dry_run })
    }

    pub fn seat(&mut self, role: Role, specs: &[SeatSpec]) {
        for spec in specs {
            self.reviewers.push((SeatId(self.reviewers.len() + 1), role, spec.clone()));
        }
    }

    fn seating(&self) -> Seating<'_> {
        let (worker, Setup { root, grant, .. }) = (self.worker.as_ref(), &self.setup);
        Seating {
            runners: &self.runners,
            tmux: Tmux::ambient(),
            worker,
            root,
            grant,
            allow_commands: self.policy.allow_commands,
        }
    }

    /// Checks every seat, and changes nothing.
    pub async fn check(&self, stays: Stays) -> Result<(Vec<Planned>, Caller)> {
        let seating = self.seating();
        let mut plan =
            Vec::from_iter(seating.worker.map(|worker| Planned::given(SeatId::WORKER, Role::Worker, worker)));
        for (id, role, spec) in &self.reviewers {
            plan.push(seating.plan(*id, *role, spec).await?);
        }
        let in_tmux = plan.iter().any(|seat| seat.pane().is_some());
        let caller = if in_tmux { Caller::identify(&self.runners, &seating.tmux).await? } else { Caller::default() };
        check_caller(&caller, &plan, stays).map(|()| (plan, caller))
    }

    /// `None` after a dry run, which has printed the plan.
    pub async fn begin(mut self, protocol: Protocol, stays: Stays, out: Output) -> Result<Option<Begun>> {
        let (root, (plan, caller)) = (self.setup.root.clone(), self.check(stays).await?);
        let panes: Vec<_> = plan.iter().filter_map(Planned::pane).collect();
        let reservation = if self.dry_run { None } else { Some(catalog::reserve(&root)?) };
        ensure_free(&root, "", &panes, self.artifacts.as_deref())?;
        if self.dry_run {
            return self.show(&plan, out).map(|()| None);
        }

        let id = catalog::new_id(&root, Utc::now());
        self.artifacts.as_deref().map(artifacts::prepare).transpose()?;
        let seats = self.seating().take(plan).await?;
        self.setup.artifacts = self.artifacts.unwrap_or_else(|| root.join(FOLDER).join(&id));
        let (state, events) = Loop::start(id, protocol, self.setup, self.policy, seats, Utc::now());
        let store = match Store::create(&state, &events) {
            Ok(store) => store,
            Err(error) => {
                close_opened(&state.seats).await;
                return Err(error);
            }
        };
        let pid = launch::ensure_router(&store)?;
        drop(reservation);
        Ok(Some(Begun {
            store,
            state,
            pid,
            by_worker: self.worker.is_some_and(|worker| caller.may_be_in(&worker.pane)),
        }))
    }

    fn show(&self, plan: &[Planned], out: Output) -> Result<()> {
        let (root, policy) = (&self.setup.root, &self.policy);
        let record = self.artifacts.clone().unwrap_or_else(|| root.join(FOLDER).join("ID"));
        let mut lines = vec![format!("Would start a loop in {}:", root.display())];
        lines.extend(plan.iter().map(|seat| format!("  {:<7}{}", seat.id, seat.describe())));
        lines.push(format!(
            "Up to {} cycles; {} and graver block. Record: {}",
            policy.max_cycles,
            policy.block_on,
            record.display()
        ));
        out.print(
            &json!({"worktree": root, "artifacts": record.to_string_lossy(), "seats": plan, "policy": policy}),
            lines.join("\n"),
        )
    }
}

impl Begun {
    /// Follows the loop to its end, or says how to.
    pub async fn hand_over(&self, waits: bool, out: Output) -> Result<Exit> {
        let state = &self.state;
        if waits {
            progress(format!("loop {} runs in the background; Ctrl-C stops only the watching", state.id));
            return wait::follow(&self.store, None, out).await;
        }
        let started = json!({"id": state.id, "artifacts": state.setup.artifacts, "pid": self.pid});
        out.print(&started, format!("Started loop {} with {}.\n{}", state.id, list(&state.seats), self.next_step()))
            .map(|()| Exit::Done)
    }

    pub fn next_step(&self) -> String {
        let Loop { id, setup, .. } = &self.state;
        if self.by_worker {
            "End your turn now, without waiting or polling. The loop's request comes to you as a new message."
                .to_owned()
        } else if catalog::current_worktree().as_ref() == Some(&setup.root) {
            "Follow it with `loop wait`, or watch it with `loop`.".to_owned()
        } else {
            format!("It works in {}. Follow it with `loop wait {id}`, or watch it with `loop`.", setup.root.display())
        }
    }

    /// Stays in the foreground while a panel confers. A signal stops the loop, and with it the agents.
    pub async fn see_panel_through(&self, events: &mut EventTail) -> Result<(Exit, Loop)> {
        let conferred = |state: &Loop| !state.cycles.is_empty();
        tokio::select! {
            ended = wait::until(&self.store, events, None, conferred) => {
                let (exit, state, pid) = ended?;
                Status::of(&state, pid).needs_you.filter(|_| pid.is_none()).into_iter().for_each(progress);
                return Ok((exit, state));
            }
            _ = job::interruption()? => {}
        }
        let state = self.store.apply([Input::Order(Order::Stop)])?.or_else(|_| self.store.load())?;
        Ok((Exit::Incomplete, state))
    }
}

impl Common {
    pub fn granting(grant: GrantFlags) -> Self {
        Self { grant, ..Self::default() }
    }

    fn task(&self) -> Result<Option<String>> {
        let from_file = self.task_file.as_ref().map(|file| files::read_text(file, LARGEST_TASK)).transpose()?;
        let task = self.task.clone().or(from_file).map(|task| redact::credentials(task.trim()));
        ensure!(task.as_deref() != Some(""), "the task is empty; describe it, or leave it out and the worker will");
        Ok(task)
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
}

fn check_caller(caller: &Caller, plan: &[Planned], stays: Stays) -> Result<()> {
    for (seat, pane) in plan.iter().filter_map(|seat| Some((seat, seat.pane()?))) {
        let inherited =
            seat.role == Role::Worker && std::env::var("TMUX_PANE").is_ok_and(|own| own == pane.id.to_string());
        if caller.through_daemon && inherited && !caller.may_be_in(pane) {
            let own: Vec<_> = caller.panes.iter().map(|pane| pane.id).collect();
            let hint = if own.is_empty() {
                "find yours, which is busy, with `loop panes`".to_owned()
            } else {
                format!("yours is {}", list(&own))
            };
            bail!(
                "pane {} is not the caller's: under a shared daemon $TMUX_PANE names the first pane that was opened; {hint}",
                pane.id
            );
        }
        let way_out = match stays {
            Stays::ForAll => "leave out --wait and end your turn",
            Stays::ForReviewers if seat.role != Role::Worker => "name another seat",
            _ => continue,
        };
        ensure!(
            !caller.may_be_in(pane),
            "waiting from pane {} would deadlock, since the loop waits for its turn to end; {way_out}",
            pane.id
        );
    }
    Ok(())
}
