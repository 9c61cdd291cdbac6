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
use crate::app::material::Material;
use crate::app::router::launch;
use crate::config::{self, Config, Overrides, ProjectFiles, SeatSpec, Settings, Unapproved};
use crate::model::change::Base;
use crate::model::coverage::Coverage;
use crate::model::error::WithKind;
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::notify;
use crate::redact::Masked;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::{FOLDER, Setup};
use crate::rules::protocol::{Opening, Protocol};
use crate::seat::launch::own_variables;
use crate::seat::pane::agent::Agent;
use crate::seat::pane::caller::Caller;
use crate::store::{Store, artifacts, catalog};
use crate::sys::git::{Contents, Globs, Repo, Trees};
use crate::sys::tmux::Tmux;

/// What a command may say about any loop that it begins. The settings decide the rest.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub task: Option<Masked>,
    pub settings: Overrides,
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
        let mut config = Config::load(Some(&root), &options.settings)?;
        let files = config.unapproved.as_ref().and_then(|unapproved| unapproved.files.as_ref().ok());
        if let Some(files) =
            files.filter(|files| options.approve.is_some_and(|approve| !is_agent(&runners) && approve(files)))
        {
            files.trust(&Repo::open(&root)?)?;
            config = Config::load(Some(&root), &options.settings)?;
        }
        let Config { settings, templates, worktree_overrides, unapproved, without_flags, .. } = config;
        Globs::new(&[&settings.fingerprint_exclude[..], &settings.generated].concat())?;
        let (artifacts, policy) = (artifacts_folder(&settings, &root)?, settings.policy());
        let setup = Setup {
            task: options.task()?,
            base: settings.base.clone(),
            branch: Repo::open(&root)?.branch(),
            root,
            notify_command: settings.notify_command.clone(),
            notify_webhook: settings.notify_webhook.clone(),
            notify_desktop: settings.notify_desktop,
            fingerprint_exclude: settings.fingerprint_exclude.clone(),
            generated: settings.generated.clone(),
            artifacts: artifacts.clone().unwrap_or_default(),
            worktree_overrides,
            templates,
            more_rules: settings.rules.clone(),
            runners: settings.runners.clone(),
            permissions: options.permissions.checked(&settings)?,
            ..Setup::default()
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
        let base = Repo::open(&self.setup.root)?.base(self.setup.base.as_deref())?;
        Ok(self.setup.base_commit.insert(base).clone())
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
            self.setup.agent_flags =
                looser::flags(&repo, &self.without_flags, &self.settings, self.setup.base_commit.as_ref());
        }
        let reviews_change = protocol.document().is_none() && protocol.opening() != Opening::Panel;
        let coverage = self.setup.base_commit.as_ref().filter(|_| reviews_change).map(|base| self.measure(&repo, base));
        Ok(Ready { coverage: coverage.transpose()?, draft: self, seats, protocol, by_worker })
    }

    fn measure(&self, repo: &Repo, base: &Base) -> Result<Coverage> {
        let (mut trees, reviewers) = (Trees::new(repo)?, self.reviewers.iter().map(|it| it.0).collect::<Vec<_>>());
        let snapshot = snapshot_files(&mut trees, &self.setup, Contents::Copied)?;
        let material =
            Material::deal(&mut trees, (&self.setup, &self.policy), (&base.commit, &snapshot), &reviewers, None);
        Ok(material?.coverage)
    }
}

impl Ready {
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
        let Self { mut draft, seats, coverage, protocol, by_worker } = self;
        let id = catalog::new_id(&root, Utc::now());
        draft.artifacts.as_deref().map(artifacts::prepare).transpose()?;
        let seats = draft.seating().take(seats).await?;
        draft.setup.artifacts = draft.artifacts.unwrap_or_else(|| root.join(FOLDER).join(&id));
        draft.setup.snapshot = before.as_ref().map(|worktree| worktree.snapshot.clone());
        let (state, events) = Loop::start(id, protocol, draft.setup, draft.policy, seats, Utc::now());
        let create = || {
            let repo = Repo::open(&root)?;
            let store = Store::prepare(&repo, state.id())?;
            before.map(|worktree| worktree.keep(&store)).transpose()?;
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
