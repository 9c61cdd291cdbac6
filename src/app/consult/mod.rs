//! The optional second-vendor pass. It is never a dependency: whatever goes wrong is a skip, with its reason.

mod prompt;
mod vendor;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

pub use self::prompt::PROMPT_CAP;
pub use self::vendor::{Signalled, VendorOutput};
use super::begin::{CommandWaits, Draft, Options, StartedLoop};
use super::caller::refuse_reviewers;
use super::change::Worktree;
use crate::config::{SeatSpec, Settings};
use crate::model::headless::Permissions;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::rules::machine::setup::FOLDER;
use crate::rules::protocol::Protocol;
use crate::rules::protocol::verification::Verification;
use crate::seat::headless::Adapter;
use crate::store::catalog;
use crate::sys::files;

/// Any value but an empty one turns the pass off for the whole machine.
pub const KILL_SWITCH: &str = "TEAM_DISABLE_CROSS_MODEL";
const TRANSCRIPT: &str = "cross-model-raw.md";

pub fn is_disabled() -> bool {
    std::env::var_os(KILL_SWITCH).is_some_and(|value| !value.is_empty())
}

/// Whether one vendor can be asked.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Availability {
    pub cli: String,
    ready: bool,
    /// Why not.
    pub reason: Option<String>,
}

/// The CLIs to consult, and what they may do.
pub struct Vendors {
    pub names: Vec<String>,
    permissions: Permissions,
}

impl Vendors {
    pub fn new(settings: &Settings, permissions: Permissions) -> Self {
        Self { names: settings.consult.clone(), permissions }
    }

    pub fn only(self, cli: String) -> Result<Self> {
        ensure!(self.names.contains(&cli), "`{cli}` is no vendor to consult; use one of {}", list(&self.names));
        Ok(Self { names: vec![cli], ..self })
    }

    pub fn availability(&self) -> Vec<Availability> {
        let of = |cli: &String| {
            let reason = match is_disabled() {
                true => Some(format!("disabled by {KILL_SWITCH}")),
                false => (!self.is_installed(cli)).then(|| "binary not found on PATH".to_owned()),
            };
            Availability { cli: cli.clone(), ready: reason.is_none(), reason }
        };
        self.names.iter().map(of).collect()
    }

    fn is_installed(&self, cli: &str) -> bool {
        Adapter::find(cli, None, &self.permissions).is_ok()
    }

    pub async fn ask(
        &self,
        prompt: &str,
        root: &Path,
        deadline: Duration,
    ) -> Result<Result<Vec<VendorOutput>, Signalled>> {
        refuse_reviewers().await?;
        vendor::ask_all(&self.names, &self.permissions, prompt, root, deadline).await
    }
}

/// One pass over a change or a design.
pub struct Consultation {
    root: PathBuf,
    /// The worktree before any vendor ran.
    before: Worktree,
    /// What the pass is about, in words for the verifier.
    target: String,
    /// `None` if the prompt cannot be made to fit.
    prompt: Option<String>,
    /// The files that were left out for their size.
    pub dropped: Vec<String>,
    /// The plan's own folder, if the design is in one.
    plan_folder: Option<PathBuf>,
}

impl Consultation {
    pub fn of_code(base: Option<&str>, settings: &Settings) -> Result<Self> {
        let root = catalog::required_worktree()?;
        let mut before = Worktree::snapshot(&root, &settings.fingerprint_exclude)?;
        let base = before.repo().base(base.or(settings.base.as_deref()))?;
        let change = before.diff(&base, &settings.generated)?;
        ensure!(
            !change.paths.is_empty(),
            "the diff is empty, so there is nothing to consult about; name another --base"
        );
        let (prompt, dropped) = prompt::code_prompt(&change)?;
        let target = format!("the worktree's change since {base}");
        Ok(Self { root, before, target, prompt, dropped, plan_folder: None })
    }

    pub fn of_design(file: &Path, task_file: Option<PathBuf>, settings: &Settings) -> Result<Self> {
        let (root, design) = (catalog::required_worktree()?, files::read_text(file, files::LARGEST_TEXT)?);
        let task = task_file.or_else(|| Some(file.with_file_name("task.md")).filter(|beside| beside.exists()));
        let task = task.map(|path| files::read_text(&path, files::LARGEST_TEXT)).transpose()?.unwrap_or_default();
        let prompt = prompt::design_prompt(&file.file_name().unwrap_or_default().to_string_lossy(), &design, &task)?;
        let path = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let plan_folder =
            path.parent().filter(|folder| folder.parent() == Some(&root.join("docs/plans"))).map(Path::to_owned);
        let target = format!("the design `{}`", path.strip_prefix(&root).unwrap_or(&path).display());
        let before = Worktree::snapshot(&root, &settings.fingerprint_exclude)?;
        Ok(Self { root, before, target, prompt, dropped: Vec::new(), plan_folder })
    }

    pub async fn ask(&self, vendors: &Vendors, deadline: Duration) -> Result<Result<Vec<VendorOutput>, Signalled>> {
        match &self.prompt {
            Some(prompt) => vendors.ask(prompt, &self.root, deadline).await,
            None => {
                Ok(Ok(vendors.names.iter().map(|cli| VendorOutput::skipped(cli, "prompt over cap".into())).collect()))
            }
        }
    }

    /// Starts the loop in which the verifier checks the vendors' claims.
    pub async fn verify(&mut self, verifier: Draft, opinions: &[VendorOutput]) -> Result<StartedLoop> {
        let outputs = opinions.iter().filter_map(|it| Some((it.cli.clone(), it.claims.clone()?))).collect();
        let protocol = Protocol::Verification(Verification::new(self.target.clone(), outputs));
        verifier.ready(protocol, CommandWaits::ForReviewers).await?.begin(Some(&mut self.before)).await
    }

    /// The paths that have changed since the pass began.
    pub fn changed(&mut self) -> Vec<String> {
        self.before.changed_since()
    }

    /// Appends what the vendors that were called gave, and says where. `None` if none was called.
    pub fn keep_transcript(
        &self,
        path: Option<PathBuf>,
        round: u32,
        vendors: &Vendors,
        opinions: &[VendorOutput],
    ) -> Result<Option<PathBuf>> {
        let called: Vec<_> =
            opinions.iter().filter(|it| self.prompt.is_some() && vendors.is_installed(&it.cli)).collect();
        if called.is_empty() {
            return Ok(None);
        }
        let own_folder = self.root.join(FOLDER);
        let path = path.unwrap_or_else(|| self.plan_folder.as_ref().unwrap_or(&own_folder).join(TRANSCRIPT));
        if path.starts_with(own_folder) {
            catalog::reserve(&self.root)?;
        }
        let topic = self.plan_folder.as_ref().and_then(|folder| folder.file_name());
        let topic = topic.map_or("consult".into(), |name| name.to_string_lossy());
        vendor::append_transcript(&path, &topic, round, &called).map(|()| Some(path))
    }
}

/// Checks the verifier's seat, so that a seat that cannot be filled is refused before any vendor is paid.
pub async fn seat_verifier(seat: &SeatSpec, options: Options) -> Result<Draft> {
    let mut draft = Draft::new(None, options).await?;
    draft.seat(Role::Required, std::slice::from_ref(seat));
    draft.check(CommandWaits::ForReviewers).await?;
    Ok(draft)
}
