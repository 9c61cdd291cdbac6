//! How a loop of any protocol begins: a [`Draft`] is filled in, checked into a [`Ready`], and started.

mod checks;
mod ready;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use self::checks::{artifacts_folder, check_caller, check_worktree};
pub use self::ready::{Ready, StartedLoop};
use super::account::Variables;
use super::caller::{ensure_no_agent, is_agent, refuse_reviewers};
use super::permissions::PermissionOptions;
use super::seating::{PlannedSeat, Seating, agent_in};
use super::{looser, project_rules};
use crate::agent::Runners;
use crate::app::judge::Judge;
use crate::config::{self, Config, LoopSettings, Overrides, ProjectFiles, SeatSpec, Settings};
use crate::model::change::Base;
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::seat::Role;
use crate::model::work::Scope;
use crate::notify;
use crate::redact::Masked;
use crate::rules::machine::setup::Setup;
use crate::rules::protocol::Protocol;
use crate::seat::launch::own_variables;
use crate::seat::pane::agent::Agent;
use crate::seat::pane::caller::Caller;
use crate::store::catalog;
use crate::sys::git::{self, Contents, Globs, Repo};
use crate::sys::tmux::Tmux;

/// What a command may say about any loop that it begins. The settings decide the rest.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub task: Option<Masked>,
    pub settings: Overrides,
    /// The worktree of a loop with no worker, in place of the current one.
    pub root: Option<PathBuf>,
    /// Reviewers get the whole change, whatever has passed before.
    pub is_full: bool,
    /// The checks run even on a pull request or on the commits of others.
    pub forces_checks: bool,
    pub permissions: PermissionOptions,
    /// Asks the user whether the worktree's own settings may apply.
    pub approve: Option<fn(&ProjectFiles) -> bool>,
}

/// A loop that is about to begin. Each command fills in the parts that only it knows.
pub struct Draft {
    pub worker: Option<Agent>,
    pub reviewers: Vec<(SeatId, Role, SeatSpec)>,
    pub efforts: BTreeMap<SeatId, String>,
    pub settings: Settings,
    pub setup: Setup,
    pub policy: Policy,
    runners: Runners,
    pub artifacts: Option<PathBuf>,
    /// Deleted with the draft, unless the loop begins.
    pub checkout: Option<TempDir>,
    /// The settings that the command line gave.
    pub flags: Overrides,
    /// The settings as they would be without the command line.
    pub(super) without_flags: Settings,
    forces_checks: bool,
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

impl Draft {
    /// The loop's worktree is the worker's, or without a worker the current one.
    pub async fn new(worker: Option<&str>, options: Options) -> Result<Self> {
        refuse_reviewers().await?;
        let runners = config::runners(&config::user_settings()?.runners)?;
        let (worker, root) = match worker {
            Some(target) => agent_in(&runners, &Tmux::ambient().resolve(target).await?)
                .await
                .map(|(agent, root)| (Some(agent), root))?,
            None => (None, options.root.clone().map_or_else(catalog::required_worktree, Ok)?),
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
        let Config {
            settings, templates, worktree_overrides, unapproved, has_unapproved_checks, without_flags, ..
        } = config;
        let mut warnings = Vec::new();
        if let Some(unapproved) = unapproved {
            warnings.push(unapproved.notice());
        }
        if has_unapproved_checks {
            warnings.push(config::UNAPPROVED_CHECKS.to_owned());
        }
        if options.forces_checks {
            ensure_no_agent("run the checks on the work of others")?;
        }
        Globs::new(&[&settings.fingerprint_exclude[..], &settings.generated].concat())?;
        let artifacts = artifacts_folder(&settings, &root)?;
        let LoopSettings { policy, setup } = settings.for_loop();
        let setup = Setup {
            task: options.task()?,
            usual_base: without_flags.base.clone(),
            is_full: options.is_full,
            skips_checks: has_unapproved_checks,
            branch: Repo::open(&root)?.branch(),
            head: Repo::open(&root)?.head(),
            root,
            artifacts: artifacts.clone().unwrap_or_default(),
            worktree_overrides,
            templates,
            permissions: options.permissions.checked(&settings)?,
            ..setup
        };
        if let Some(address) = &setup.notify_webhook {
            notify::webhook::check(address)?;
        }
        Ok(Self {
            worker,
            reviewers: Vec::new(),
            efforts: BTreeMap::new(),
            settings,
            setup,
            policy,
            runners,
            artifacts,
            checkout: None,
            flags: options.settings,
            without_flags,
            forces_checks: options.forces_checks,
            variables: own_variables(),
            warnings,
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
        if let Some(name) = &setup.base
            && let Some(copy) = repo.remote_ahead_of(name, tip)
        {
            self.warnings.push(format!(
                "The base {name} is behind {copy}, so the change holds commits of others; update it, or name {copy}."
            ));
        }
        if let Some(name) = setup.base.as_ref().filter(|_| self.flags.has("base")) {
            let is_other = repo.branch_named(name) != setup.branch && !is_agent(&self.runners);
            setup.destination_ref = repo.full_name(name).filter(|full| is_other && full.starts_with("refs/remotes/"));
            return repo.named_base(tip, name);
        }
        let mut judge = Judge::open(repo)?;
        let destination = judge.destination(setup.base.as_deref(), setup.branch.as_deref(), Some(tip))?;
        if destination.is_unknown {
            repo.ensure_trunk_is_fetched()?;
        }
        let has_edits = |judge: &mut Judge| Ok(is_checked_out && !judge.trees.snapshot(Contents::Hashed)?.committed);
        judge.review_base(&destination, setup.branch.as_deref(), tip, has_edits)
    }

    /// The commit whose rules and marks of generated files hold. A base that is only an earlier part of the work, as
    /// under `--staged` or in a stack, must not set them, so then it is where the work left the trunk.
    fn rules_commit(&self, repo: &Repo) -> Result<String> {
        let Some(base) = &self.setup.base_commit else { return Ok(repo.base(None)?.commit) };
        let is_destination = match self.flags.has("base") {
            true => !is_agent(&self.runners),
            false => self.setup.pull_request.is_some() || repo.is_remote_branch(&base.name),
        };
        let trunk = || match &self.setup.usual_base {
            Some(name) => repo.named_base(&base.commit, name).ok(),
            None => repo.trunk_base(&base.commit, self.setup.branch.as_deref()).ok()?,
        };
        Ok(if is_destination { None } else { trunk() }.unwrap_or(base.clone()).commit)
    }

    /// A check runs the work's code, so it runs on a stranger's only if the user says so.
    fn drop_unsafe_checks(&mut self, repo: &Repo, protocol: &Protocol) -> Result<()> {
        let setup = &mut self.setup;
        if !protocol.judges_branch() {
            setup.checks.clear();
        }
        if setup.checks.is_empty() || self.forces_checks {
            return Ok(());
        }
        let tip = setup.checkout.as_ref().map(|checkout| &checkout.commit).or(setup.head.as_ref());
        let whose = match tip {
            _ if setup.pull_request.is_some() => Some("a pull request".to_owned()),
            Some(tip) => {
                let fork = Judge::open(repo)?.destination(None, setup.branch.as_deref(), Some(tip))?.fork;
                repo.other_author(&fork, tip)?.map(|author| format!("{author}, who is not git's `user.email` here"))
            }
            None => None,
        };
        if let Some(whose) = whose {
            (setup.checks, setup.skips_checks) = (Vec::new(), true);
            self.warnings.push(format!(
                "The checks would run the code of {whose}, so they are left out. Add --checks to run them."
            ));
        }
        Ok(())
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
            keeps_apart: self.setup.self_start.is_some(),
        }
    }

    /// Checks every seat, and changes nothing.
    pub async fn check(&self, stays: CommandWaits) -> Result<(Vec<PlannedSeat>, Caller)> {
        let seating = self.seating();
        let mut plan = Vec::new();
        if let Some(worker) = seating.worker {
            plan.push(PlannedSeat::given(SeatId::WORKER, Role::Worker, worker));
        }
        for (id, role, spec) in &self.reviewers {
            let seated: Vec<_> = plan.iter().map(|seat| seat.runner.as_str()).collect();
            let spec = seating.resolve_other(spec, &seated)?;
            plan.push(seating.plan(*id, *role, &spec, self.efforts.get(id).map(String::as_str)).await?);
        }
        let in_tmux = plan.iter().any(|seat| seat.pane().is_some());
        let caller = if in_tmux { Caller::identify(&self.runners, &seating.tmux).await? } else { Caller::default() };
        check_caller(&caller, &plan, stays).map(|()| (plan, caller))
    }

    /// Checks the seats and the worktree, and works out what the first review would cover.
    pub async fn ready(mut self, protocol: Protocol, stays: CommandWaits) -> Result<Ready> {
        let (seats, caller) = self.check(stays).await?;
        let by_worker = self.worker.as_ref().is_some_and(|worker| caller.may_be_in(&worker.pane));
        if let Some(base) = &self.setup.base_commit {
            check_worktree(&self.setup.root, base, by_worker)?;
        }
        let repo = Repo::open(&self.setup.root)?;
        self.setup.rules.commit = self.rules_commit(&repo)?;
        self.warnings.extend(project_rules::missing(&repo, &self.setup)?);
        if is_agent(&self.runners) {
            let (usual, base) = (&self.without_flags, self.setup.base_commit.as_ref());
            self.setup.agent_flags = looser::flags(&repo, usual, &self.settings, base)?;
            self.setup.usual_policy = (!self.setup.agent_flags.is_empty()).then(|| usual.for_loop().policy);
            self.setup.has_fewer_reviews = looser::has_fewer_reviews(usual, &self.settings, self.worker.is_some());
        }
        self.drop_unsafe_checks(&repo, &protocol)?;
        Ready::new(self, seats, protocol, by_worker, &repo)
    }
}

impl Options {
    fn task(&self) -> Result<Option<Masked>> {
        let task = self.task.as_ref().map(|task| Masked::from(task.trim()));
        ensure!(task.as_deref() != Some(""), "the task is empty; describe it, or leave it out and the worker will");
        Ok(task)
    }
}
