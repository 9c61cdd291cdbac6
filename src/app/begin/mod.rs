//! How a loop of any protocol begins: a [`Draft`] is filled in, checked into a [`Ready`], and started.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use tempfile::TempDir;

use super::account::Variables;
use super::caller::{is_agent, refuse_reviewers};
use super::permissions::PermissionOptions;
use super::seating::{PlannedSeat, Seating, agent_in, close_opened, ensure_free};
use super::{looser, project_rules};
use crate::agent::Runners;
use crate::app::change::{Worktree, snapshot_files};
use crate::app::judge::Judge;
use crate::app::review_plan::{ReviewPlan, Terms};
use crate::app::router::launch;
use crate::config::{self, Config, LoopSettings, Overrides, ProjectFiles, SeatSpec, Settings, Unapproved};
use crate::model::change::Base;
use crate::model::coverage::Coverage;
use crate::model::error::WithKind;
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::model::work::{Scope, Work};
use crate::notify;
use crate::redact::Masked;
use crate::rules::machine::Loop;
use crate::rules::machine::branch::Inheritance;
use crate::rules::machine::setup::{FOLDER, Setup};
use crate::rules::protocol::{Opening, Protocol};
use crate::seat::launch::own_variables;
use crate::seat::pane::agent::Agent;
use crate::seat::pane::caller::Caller;
use crate::store::{Store, artifacts, catalog};
use crate::sys::git::{self, Contents, Globs, Repo};
use crate::sys::tmux::Tmux;

/// What a command may say about any loop that it begins. The settings decide the rest.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub task: Option<Masked>,
    pub settings: Overrides,
    /// Reviewers get the whole change, whatever has passed before.
    pub is_full: bool,
    pub permissions: PermissionOptions,
    /// Asks the user whether the worktree's own settings may apply.
    pub approve: Option<fn(&ProjectFiles) -> bool>,
}

/// A loop that is about to begin. A command fills in what is its own.
pub struct Draft {
    pub worker: Option<Agent>,
    pub reviewers: Vec<(SeatId, Role, SeatSpec)>,
    pub settings: Settings,
    pub setup: Setup,
    pub policy: Policy,
    runners: Runners,
    pub artifacts: Option<PathBuf>,
    /// Deleted with the draft, unless the loop begins.
    pub checkout: Option<TempDir>,
    /// The settings that the command line gave.
    pub flags: Overrides,
    /// The settings as they would be without those.
    without_flags: Settings,
    variables: Variables,
    pub warnings: Vec<String>,
}

/// Whether the command stays until the loop's seats have answered, and so must not be run by one of them.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandWaits {
    No,
    ForReviewers,
    ForAll,
}

/// A loop that has passed its checks. Nothing has been sent or saved yet.
pub struct Ready {
    pub draft: Draft,
    pub seats: Vec<PlannedSeat>,
    /// What the reviewers would be given now. `None` unless they review a change to code.
    pub coverage: Option<Coverage>,
    /// The branch's open findings, for a loop that takes no snapshot before it asks.
    inheritance: Option<Inheritance>,
    protocol: Protocol,
    by_worker: bool,
}

/// A loop whose router runs.
pub struct StartedLoop {
    pub store: Store,
    pub state: Loop,
    pub pid: Option<u32>,
    /// The worker itself asked for it.
    pub by_worker: bool,
    pub coverage: Option<Coverage>,
    /// What the user should know, and the event log keeps.
    pub warnings: Vec<String>,
}

impl Draft {
    /// The loop's worktree is the worker's, or without a worker the current one.
    pub async fn new(worker: Option<&str>, options: Options) -> Result<Self> {
        refuse_reviewers().await?;
        let runners = config::runners(&config::user_settings()?.runners)?;
        let (worker, root) = match worker {
            Some(target) => agent_in(&runners, &Tmux::ambient().resolve(target).await?)
                .await
                .map(|(agent, root)| (Some(agent), root))?,
            None => (None, catalog::required_worktree()?),
        };
        git::ensure_version()?;
        // An agent could name a commit of its own as the base, and with it that commit's settings.
        let base = options.settings.over_defaults()?.base.filter(|_| !is_agent(&runners));
        let mut config = Config::load_from(base, Some(&root), &options.settings)?;
        let files = config.unapproved.as_ref().and_then(|unapproved| unapproved.files.as_ref().ok());
        if let Some(files) =
            files.filter(|files| options.approve.is_some_and(|approve| !is_agent(&runners) && approve(files)))
        {
            files.trust(&Repo::open(&root)?)?;
            config = Config::load(Some(&root), &options.settings)?;
        }
        let Config { settings, templates, worktree_overrides, unapproved, without_flags, .. } = config;
        Globs::new(&[&settings.fingerprint_exclude[..], &settings.generated].concat())?;
        let artifacts = artifacts_folder(&settings, &root)?;
        let LoopSettings { policy, setup } = settings.for_loop();
        let setup = Setup {
            task: options.task()?,
            usual_base: without_flags.base.clone(),
            is_full: options.is_full,
            branch: Repo::open(&root)?.branch(),
            head: Repo::open(&root)?.head(),
            root,
            artifacts: artifacts.clone().unwrap_or_default(),
            worktree_overrides,
            templates,
            permissions: options.permissions.checked(&settings)?,
            ..setup
        };
        setup.notify_webhook.as_deref().map(notify::webhook::check).transpose()?;
        Ok(Self {
            worker,
            reviewers: Vec::new(),
            settings,
            setup,
            policy,
            runners,
            artifacts,
            checkout: None,
            flags: options.settings,
            without_flags,
            variables: own_variables(),
            warnings: unapproved.iter().map(Unapproved::notice).collect(),
        })
    }

    /// Fixes the commit that the change is compared with.
    pub fn fix_base(&mut self) -> Result<Base> {
        let repo = Repo::open(&self.setup.root)?;
        let base = match &self.setup.head {
            Some(head) if self.setup.scope == Scope::Staged => Base { commit: head.clone(), name: "HEAD".to_owned() },
            Some(head) => self.base_for(&repo, &head.clone(), true)?,
            None => repo.base(self.setup.base.as_deref())?,
        };
        Ok(self.setup.base_commit.insert(base).clone())
    }

    /// The base of the branch in the set-up, whose commit is `tip`.
    pub fn base_for(&mut self, repo: &Repo, tip: &str, is_checked_out: bool) -> Result<Base> {
        let setup = &mut self.setup;
        if let Some(name) = setup.base.as_ref() {
            let behind = repo.remote_ahead_of(name, tip);
            self.warnings.extend(behind.map(|copy| {
                format!("The base {name} is behind {copy}, so the change holds commits of others; update it, or name {copy}.")
            }));
        }
        if let Some(name) = setup.base.as_ref().filter(|_| self.flags.has("base")) {
            let is_other = repo.branch_named(name) != setup.branch && !is_agent(&self.runners);
            setup.destination_ref = repo.full_name(name).filter(|full| is_other && full.starts_with("refs/remotes/"));
            return repo.named_base(tip, name);
        }
        let mut judge = Judge::open(repo)?;
        let destination = judge.destination(setup.base.as_deref(), setup.branch.as_deref(), Some(tip))?;
        let has_edits = |judge: &mut Judge| Ok(is_checked_out && !judge.trees.snapshot(Contents::Hashed)?.committed);
        judge.review_base(&destination, setup.branch.as_deref(), tip, has_edits)
    }

    pub fn seat(&mut self, role: Role, specs: &[SeatSpec]) {
        for spec in specs {
            self.reviewers.push((SeatId(self.reviewers.len() + 1), role, spec.clone()));
        }
    }

    fn seating(&self) -> Seating<'_> {
        Seating {
            runners: &self.runners,
            tmux: Tmux::ambient(),
            worker: self.worker.as_ref(),
            root: self.setup.files(),
            permissions: &self.setup.permissions,
            variables: &self.variables,
            allow_commands: self.policy.allow_commands,
        }
    }

    /// Checks every seat, and changes nothing.
    pub async fn check(&self, stays: CommandWaits) -> Result<(Vec<PlannedSeat>, Caller)> {
        let seating = self.seating();
        let mut plan =
            Vec::from_iter(seating.worker.map(|worker| PlannedSeat::given(SeatId::WORKER, Role::Worker, worker)));
        for (id, role, spec) in &self.reviewers {
            let seated: Vec<_> = plan.iter().map(|seat| seat.runner.as_str()).collect();
            let spec = seating.resolve_other(spec, &seated)?;
            plan.push(seating.plan(*id, *role, &spec).await?);
        }
        let in_tmux = plan.iter().any(|seat| seat.pane().is_some());
        let caller = if in_tmux { Caller::identify(&self.runners, &seating.tmux).await? } else { Caller::default() };
        check_caller(&caller, &plan, stays).map(|()| (plan, caller))
    }

    /// Makes the last checks.
    pub async fn ready(mut self, protocol: Protocol, stays: CommandWaits) -> Result<Ready> {
        let (seats, caller) = self.check(stays).await?;
        let by_worker = self.worker.as_ref().is_some_and(|worker| caller.may_be_in(&worker.pane));
        self.setup.base_commit.as_ref().map(|base| check_worktree(&self.setup.root, base, by_worker)).transpose()?;
        let repo = Repo::open(&self.setup.root)?;
        self.setup.rules.commit = self.setup.base_commit.clone().map_or_else(|| repo.base(None), Ok)?.commit;
        self.warnings.extend(project_rules::missing(&repo, &self.setup)?);
        if is_agent(&self.runners) {
            let (usual, base) = (&self.without_flags, self.setup.base_commit.as_ref());
            self.setup.agent_flags = looser::flags(&repo, usual, &self.settings, base)?;
            self.setup.usual_policy = (!self.setup.agent_flags.is_empty()).then(|| usual.for_loop().policy);
            self.setup.has_fewer_reviews = looser::has_fewer_reviews(usual, &self.settings, self.worker.is_some());
        }
        let mut ready = Ready { coverage: None, inheritance: None, draft: self, seats, protocol, by_worker };
        if ready.protocol.document().is_none() && !ready.protocol.is_advisory() {
            ready.look_ahead(&repo)?;
        }
        Ok(ready)
    }
}

impl Ready {
    /// Works out what the first review would be, were it to begin now.
    fn look_ahead(&mut self, repo: &Repo) -> Result<()> {
        let Draft { setup, policy, .. } = &mut self.draft;
        let Some(base) = setup.base_commit.clone() else { return Ok(()) };
        let mut judge = Judge::open(repo)?;
        let files = snapshot_files(&mut judge.trees, setup, Contents::Copied)?;
        let reviewers = self.seats.iter().filter(|seat| seat.role != Role::Worker);
        let reviewers =
            reviewers.map(|seat| (seat.id, setup.reviewer_name(seat.id, &seat.runner, seat.model()))).collect();
        let plan = ReviewPlan::make(&mut judge, &Terms { setup, policy, reviewers, state: None }, &base, &files)?;
        match self.protocol.opening() {
            Opening::Report if plan.awaits_fixes(policy) => {
                // The earlier review is the first cycle, and its fixes need a second.
                (setup.begins_with_fixes, policy.max_cycles) = (true, policy.max_cycles.max(2));
            }
            Opening::Panel => {
                // A panel is shown the open findings, and can close none.
                let aside =
                    plan.inheritance.findings.iter().filter_map(|it| Some(it.inherited.as_ref()?.origin.clone()));
                self.inheritance = Some(Inheritance { aside: aside.collect(), ..plan.inheritance });
                setup.work = Some(Work { tree: files.tree, ..plan.work });
                return Ok(());
            }
            _ => {}
        }
        self.coverage = Some(plan.material.coverage);
        Ok(())
    }

    /// What the user should know about this set-up.
    pub fn warnings(&self) -> Vec<String> {
        self.draft.warnings.iter().cloned().chain(self.seats.iter().filter_map(PlannedSeat::warning)).collect()
    }

    /// Refuses panes and a folder that another running loop has.
    pub fn ensure_free(&self) -> Result<()> {
        let panes: Vec<_> = self.seats.iter().filter_map(PlannedSeat::pane).collect();
        ensure_free(&self.draft.setup.root, "", &panes, self.draft.artifacts.as_deref())
    }

    /// Opens the panes, saves the loop and starts its router. A panel gives the worktree as it was `before`.
    pub async fn begin(self, before: Option<&mut Worktree>) -> Result<StartedLoop> {
        let root = self.draft.setup.root.clone();
        let reservation = catalog::reserve(&root)?;
        self.ensure_free()?;
        let warnings = self.warnings();
        let Self { mut draft, seats, coverage, inheritance, protocol, by_worker } = self;
        let id = catalog::new_id(&root, Utc::now());
        draft.artifacts.as_deref().map(artifacts::prepare).transpose()?;
        let seats = draft.seating().take(seats).await?;
        draft.setup.artifacts = draft.artifacts.unwrap_or_else(|| root.join(FOLDER).join(&id));
        draft.setup.snapshot = before.as_ref().map(|worktree| worktree.snapshot.clone());
        let (mut state, events) = Loop::start(id, protocol, draft.setup, draft.policy, seats, Utc::now());
        state.inherit(inheritance.unwrap_or_default());
        let create = || {
            let repo = Repo::open(&root)?;
            let store = Store::prepare(&repo, state.id())?;
            before.map(|worktree| worktree.keep(&store, state.setup().base_commit.as_ref())).transpose()?;
            store.create(&repo, &state, &events).map(|()| store)
        };
        let store = match create() {
            Ok(store) => store,
            Err(error) => {
                close_opened(state.seats()).await;
                return Err(error);
            }
        };
        drop(draft.checkout.map(TempDir::keep));
        warnings.iter().for_each(|warning| store.warn(&state, warning));
        let pid = launch::ensure_router(&store).after_sending()?;
        drop(reservation);
        Ok(StartedLoop { store, state, pid, by_worker, coverage, warnings })
    }
}

impl Options {
    fn task(&self) -> Result<Option<String>> {
        let task = self.task.as_ref().map(|task| task.trim().to_owned());
        ensure!(task.as_deref() != Some(""), "the task is empty; describe it, or leave it out and the worker will");
        Ok(task)
    }
}

fn artifacts_folder(settings: &Settings, root: &Path) -> Result<Option<PathBuf>> {
    let folder = settings.artifacts.as_ref().map(|folder| root.join(folder));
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

/// Refuses to review the agent's worktree when the command was most likely meant for the one that it is run in.
fn check_worktree(root: &Path, base: &Base, by_worker: bool) -> Result<()> {
    let (theirs, here) = (Repo::open(root)?, catalog::current_worktree().and_then(|root| Repo::open(&root).ok()));
    let Some(here) = here.filter(|here| here.common_dir == theirs.common_dir && here.git_dir != theirs.git_dir) else {
        return Ok(());
    };
    let is_empty = |root: &Path, base: &Base| Worktree::snapshot(root, &[])?.is_unchanged_from(base);
    // An agent that runs this in another worktree has most likely done its work there too.
    let is_mistake = (by_worker || is_empty(root, base)?) && !is_empty(&here.root, &here.base(None)?)?;
    ensure!(
        !is_mistake,
        "the worker was started in {0}, which is what would be reviewed, but this command runs in {1}, which has a \
         change; start the agent in {1}, or run this in {0}",
        root.display(),
        here.root.display()
    );
    Ok(())
}

fn check_caller(caller: &Caller, plan: &[PlannedSeat], stays: CommandWaits) -> Result<()> {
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
            CommandWaits::ForAll => "leave out --wait and end your turn",
            CommandWaits::ForReviewers if seat.role != Role::Worker => "name another seat",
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
