//! Checks the seats of a loop before any key is sent, and opens the panes that it needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde::Serialize;

use super::account::{self, Variables};
use crate::agent::Runners;
use crate::config::SeatSpec;
use crate::model::headless::Permissions;
use crate::model::id::{PaneId, SeatId};
use crate::model::seat::{Account, PaneRef, PaneState, Place, Role, Seat};
use crate::rules::machine::Loop;
use crate::seat::headless::{Adapter, Unavailable};
use crate::seat::pane::agent::Agent;
use crate::seat::pane::conversation;
use crate::seat::pane::discover::find_agent;
use crate::seat::pane::open::{ModelChoice, Reviewer};
use crate::store::catalog;
use crate::store::summary::SummaryCache;
use crate::sys::files;
use crate::sys::processes::Table;
use crate::sys::tmux::{PaneInfo, Tmux};

/// The agent in a pane, and the worktree that it works in.
pub async fn agent_in(runners: &Runners, info: &PaneInfo) -> Result<(Agent, PathBuf)> {
    let (agent, id) = (find_agent(runners, &mut Table::open()?, info)?, info.pane.id);
    let suspended = agent.look().await?.reading.state == PaneState::Shell;
    ensure!(!suspended, "pane {id} shows a shell, with its agent in the background; bring that back with `fg`");
    let root = files::worktree_of(&agent.cwd).with_context(|| {
        format!("the agent in pane {id} works in {}, which is in no git worktree; start it in one", agent.cwd.display())
    })?;
    ensure!(root.to_str().is_some(), "the path {} is not UTF-8; rename the folder", root.display());
    Ok((agent, root))
}

/// What is needed to find or open a loop's reviewers.
pub struct Seating<'a> {
    pub runners: &'a Runners,
    pub tmux: Tmux,
    pub worker: Option<&'a Agent>,
    pub permissions: &'a Permissions,
    pub root: &'a Path,
    pub allow_commands: bool,
    /// New panes get a window of their own, even where there is room beside the worker.
    pub keeps_apart: bool,
    /// The environment of the command that seats the agents.
    pub variables: &'a Variables,
}

/// A seat that has passed its checks.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedSeat {
    pub id: SeatId,
    pub role: Role,
    pub runner: String,
    pub effort: Option<String>,
    pane_id: Option<PaneId>,
    /// What a pane that the loop opens will run.
    command: Option<Vec<String>>,
    fallback: Option<String>,
    /// The commands that bring back the user's own conversation, which the first review clears from the pane.
    resume_commands: Vec<String>,
    #[serde(skip)]
    account: Account,
    #[serde(skip)]
    source: Source,
}

enum Source {
    Given(PaneRef),
    New { reviewer: Box<Reviewer>, model: Option<String> },
    Headless(Option<String>),
}

impl PlannedSeat {
    /// The model that the seat is told to run, if any.
    pub fn model(&self) -> Option<&str> {
        match &self.source {
            Source::New { model, .. } | Source::Headless(model) => model.as_deref(),
            Source::Given(_) => None,
        }
    }

    pub fn given(id: SeatId, role: Role, agent: &Agent) -> Self {
        let (runner, source) = (agent.runner.name.clone(), Source::Given(agent.pane.clone()));
        let fallback = agent.fallback.as_ref().map(|fallback| fallback.why.clone());
        Self {
            id,
            role,
            runner,
            effort: None,
            pane_id: Some(agent.pane.id),
            command: None,
            fallback,
            resume_commands: Vec::new(),
            account: Account::default(),
            source,
        }
    }

    pub fn pane(&self) -> Option<&PaneRef> {
        if let Source::Given(pane) = &self.source { Some(pane) } else { None }
    }

    pub fn is_headless(&self) -> bool {
        matches!(self.source, Source::Headless(_))
    }

    /// If the pane holds a conversation of the user's, a warning that says how to get back to it.
    pub fn warning(&self) -> Option<String> {
        let (pane, commands) =
            (self.pane_id.filter(|_| !self.resume_commands.is_empty())?, self.resume_commands.join("` or `"));
        Some(format!(
            "Pane {pane} holds a conversation of yours, which a review clears. To get it back, run `{commands}`."
        ))
    }

    pub fn describe(&self) -> String {
        let optional = if self.role == Role::Optional { "optional, " } else { "" };
        let seat = match &self.source {
            Source::Given(pane) if self.role == Role::Worker => format!("{} in {}, never reset", self.runner, pane.id),
            Source::Given(pane) => format!("{} in {}, {optional}reset before each review", self.runner, pane.id),
            Source::Headless(_) => format!("{}, {optional}headless", self.runner),
            Source::New { reviewer, .. } => {
                format!("{} in a new pane, {optional}as `{}`", self.runner, reviewer.command.join(" "))
            }
        };
        let effort = self.effort.as_ref().map(|effort| format!(", with {effort} effort"));
        let fallback = self.fallback.as_ref().map(|why| format!("; weaker evidence: {why}"));
        seat + &effort.unwrap_or_default() + &fallback.unwrap_or_default()
    }
}

impl Seating<'_> {
    pub async fn plan(&self, id: SeatId, role: Role, spec: &SeatSpec, effort: Option<&str>) -> Result<PlannedSeat> {
        let workers = self.worker.map(|worker| &worker.process.environment);
        match spec {
            SeatSpec::Pane(target) => {
                ensure!(
                    effort.is_none(),
                    "{id} is a pane of yours, whose effort loop cannot set; set it there, or use a new: or headless: seat"
                );
                let pane = self.tmux.resolve(target).await.map_err(anyhow::Error::from);
                let is_runner = self.runners.get(target).is_ok() || self.permissions.own_commands.contains_key(target);
                ensure!(
                    pane.is_ok() || !is_runner,
                    "`{target}` is no pane; for that runner, write `headless:{target}`"
                );
                let (agent, root) = agent_in(self.runners, &pane?).await?;
                ensure!(
                    root == self.root,
                    "pane {} works in {} and the loop in {}; a reviewer must see the worker's own worktree",
                    agent.pane.id,
                    root.display(),
                    self.root.display()
                );
                let resume_commands = conversation::resume_commands(&agent, &agent.look().await?);
                Ok(PlannedSeat { resume_commands, ..PlannedSeat::given(id, role, &agent) })
            }
            SeatSpec::Headless { runner, model } => {
                let variables = match Adapter::find(runner, model.as_deref(), self.permissions) {
                    // The seat is skipped when its turn comes, and the record says so.
                    Err(Unavailable::Missing { .. }) if role == Role::Optional || self.worker.is_none() => {
                        Variables::new()
                    }
                    adapter => {
                        let mut adapter = adapter?;
                        adapter.effort = effort.map(str::to_owned);
                        self.check_headless(&adapter).await?
                    }
                };
                Ok(PlannedSeat {
                    id,
                    role,
                    runner: runner.clone(),
                    effort: effort.map(str::to_owned),
                    pane_id: None,
                    command: None,
                    fallback: None,
                    resume_commands: Vec::new(),
                    account: account::describe(variables, workers),
                    source: Source::Headless(model.clone()),
                })
            }
            SeatSpec::New { runner, model } => {
                let (launched, neighbour) = (self.runners.get(runner)?, self.neighbour().await?);
                let reviewer = Reviewer::plan(
                    launched,
                    ModelChoice { model: model.as_deref(), effort },
                    self.allow_commands,
                    self.root,
                    self.worker,
                    self.variables,
                    neighbour,
                )
                .await?;
                let command = Some(reviewer.command.clone());
                Ok(PlannedSeat {
                    id,
                    role,
                    runner: runner.clone(),
                    effort: effort.map(str::to_owned),
                    pane_id: None,
                    command,
                    fallback: reviewer.fallback.clone(),
                    resume_commands: Vec::new(),
                    account: account::describe(reviewer.account.clone(), workers),
                    source: Source::New { reviewer: Box::new(reviewer), model: model.clone() },
                })
            }
        }
    }

    /// The pane beside which new ones open: the worker's, or else the caller's, or else any.
    async fn neighbour(&self) -> Result<PaneRef> {
        if let Some(worker) = self.worker {
            return Ok(worker.pane.clone());
        }
        let (own, panes) = (std::env::var("TMUX_PANE").unwrap_or_default(), self.tmux.panes().await?);
        let info = panes.iter().find(|info| info.pane.id.to_string() == own).or(panes.last());
        Ok(info.context("the tmux server has no pane; start a session, or use a headless: seat")?.pane.clone())
    }

    /// Checks a headless seat, and returns the variables that its agent would get.
    async fn check_headless(&self, adapter: &Adapter) -> Result<Variables> {
        let can_run = adapter.has_shell() || adapter.cli.is_none() || !self.allow_commands;
        ensure!(can_run, "a read-only headless {} has no shell, so --allow-commands needs --access full", adapter.name);
        adapter.start(self.root)?;
        adapter.check_flags().await.map(|()| adapter.environment.variables())
    }

    /// Opens the new panes: all of them, or none.
    pub async fn take(&self, plan: Vec<PlannedSeat>) -> Result<Vec<Seat>> {
        let mut seats = Vec::new();
        for PlannedSeat { id, role, runner, effort, fallback, account, source, .. } in plan {
            let place = match source {
                Source::Given(pane) => Place::Given { pane },
                Source::Headless(model) => Place::Headless { model },
                Source::New { reviewer, model } => match reviewer.open(self.keeps_apart).await {
                    Ok(pane) => Place::Opened { pane, model, at: Utc::now() },
                    Err(error) => {
                        close_opened(&seats).await;
                        return Err(error);
                    }
                },
            };
            seats.push(Seat { id, role, runner, place, effort, fallback, account });
        }
        Ok(seats)
    }
}

/// Closes the panes that a failed start has opened. Errors are ignored, since the start's own error is the one to
/// report.
pub async fn close_opened(seats: &[Seat]) {
    for seat in seats {
        if let Place::Opened { pane, .. } = &seat.place {
            let _ = Tmux::close(pane).await;
        }
    }
}

/// Refuses panes and an artifact folder that another running loop has, and a pane that has two roles. An
/// `is_exempt` loop is not in the way.
pub fn ensure_free(
    root: &Path,
    is_exempt: impl Fn(&Loop) -> bool,
    panes: &[&PaneRef],
    artifacts: Option<&Path>,
) -> Result<()> {
    for (index, pane) in panes.iter().enumerate() {
        ensure!(
            !panes[..index].contains(pane),
            "pane {} is named for two roles; give each its own pane, or use new:RUNNER",
            pane.id
        );
    }
    let mut stores = catalog::in_worktree(root);
    stores.extend(catalog::everywhere().into_iter().filter(|store| !store.folder().starts_with(root)));
    let listed = SummaryCache::default().list(stores).loops;
    let others = listed.iter().filter(|(_, summary)| !summary.has_ended()).filter_map(|(store, _)| store.load().ok());
    // A loop in its quiet time gives way to any other.
    for other in others.filter(|other: &Loop| other.is_running() && !other.is_quiet() && !is_exempt(other)) {
        let way_out = format!("let it end, or run `loop stop {}`", other.id());
        if let Some(pane) = other.panes().find(|pane| panes.contains(pane)) {
            bail!("pane {} already serves loop {}; {way_out}", pane.id, other.id());
        }
        ensure!(
            artifacts != Some(&other.setup().artifacts),
            "loop {} writes its record to that folder; name another, {way_out}",
            other.id()
        );
    }
    Ok(())
}
