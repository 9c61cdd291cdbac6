//! Starts a peer review.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::project_rules;
use super::target::{self, Target};
use crate::app::change::Worktree;
use crate::app::material;
use crate::config::SeatSpec;
use crate::model::seat::Role;
use crate::redact::Masked;
use crate::rules::protocol::Protocol;
use crate::rules::protocol::peer::{A, B, Peer};
use crate::seat::headless::{CUSTOM, CUSTOM_VARIABLE};
use crate::sys::files;
use crate::sys::git::Repo;

/// What a command says about a peer review.
#[derive(Debug, Clone, Default)]
pub struct PeerOptions {
    pub target: Vec<String>,
    pub branch: Option<String>,
    /// Side A, then side B.
    pub agents: Vec<SeatSpec>,
    /// The user's own findings, as side A's.
    pub findings: Option<Masked>,
    /// The pane of the worker that gets the accepted findings.
    pub fix: Option<String>,
    pub max_cycles: Option<u32>,
    pub common: Options,
}

/// Checks a peer review. Also returns the worktree as it is before the review begins.
pub async fn prepare(options: PeerOptions, stays: CommandWaits) -> Result<(Ready, Worktree)> {
    let mut draft = Draft::new(options.fix.as_deref(), options.common.clone()).await?;
    let mut agents = options.agents.clone();
    let wanted = if options.findings.is_some() { 1 } else { 2 };
    if agents.len() + 1 == wanted && draft.setup.permissions.own_commands.contains_key(CUSTOM) {
        agents.push(SeatSpec::Headless { runner: CUSTOM.to_owned(), model: None });
    }
    ensure!(
        (wanted..=2).contains(&agents.len()),
        "a peer review has two sides; give --agent twice, or once with --findings or {CUSTOM_VARIABLE}"
    );
    draft.reviewers =
        [B, A].into_iter().zip(agents.into_iter().rev()).map(|(id, spec)| (id, Role::Required, spec)).collect();
    draft.reviewers.reverse();
    // The peer review is the first cycle, and its fixes need a second.
    draft.policy.max_cycles = options.max_cycles.unwrap_or(draft.policy.max_cycles.max(2));

    let (target, diff, paths, before) = options.target(&mut draft).await?;
    let peer = Peer::new(target, diff, draft.reviewers.len() == 2, options.findings.as_deref());
    let peer =
        peer.context("--findings cannot be read; give each finding the lines ID, Severity, Location and Claim")?;
    let mut ready = draft.ready(Protocol::Peer(peer), stays).await?;
    let setup = &mut ready.draft.setup;
    setup.rules = project_rules::find(&Repo::open(&setup.root)?, setup, &paths)?;
    Ok((ready, before))
}

impl PeerOptions {
    /// A phrase that names the target, its diff, its paths, and a snapshot of the files around it.
    async fn target(&self, draft: &mut Draft) -> Result<(String, String, Vec<String>, Worktree)> {
        let repo = Repo::open(&draft.setup.root)?;
        let target = match (self.target.as_slice(), &self.branch) {
            (_, Some(branch)) => Some(Target::Branch(branch.clone())),
            ([], None) => None,
            ([one], None) if !Path::new(one).exists() => Some(Target::parse(&repo, one)),
            (paths, None) => {
                let inside = paths.iter().map(|path| files::relative_to(&repo.root, Path::new(path)));
                let inside = inside.collect::<Result<Vec<_>>>()?;
                draft.fix_base()?;
                let worktree = Worktree::snapshot(&repo.root, &draft.setup.fingerprint_exclude)?;
                return Ok((format!("the whole of `{}`", inside.join("`, `")), String::new(), inside, worktree));
            }
        };
        let (name, base, mut files) = target::select(draft, target.as_ref()).await?;
        let diff = files.diff(&base, &draft.settings.generated)?;
        Ok((name, material::standalone(draft.setup.files(), &diff)?, diff.paths, files))
    }
}
