//! `loop peer`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::begin::{Common, Draft, Stays};
use super::output::{Exit, Output, progress};
use super::wait;
use crate::change::Change;
use crate::config::SeatSpec;
use crate::fingerprint::Fingerprint;
use crate::gate::{CUSTOM, CUSTOM_VARIABLE};
use crate::machine::panel::peer::{A, B, Peer};
use crate::machine::state::Protocol;
use crate::model::seat::Role;
use crate::model::text::list;
use crate::{files, redact, report};

/// Have two agents review blind and audit each other. Exits 1 if a finding is accepted or disputed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loop peer --agent headless:claude --agent headless:codex
  loop peer main..HEAD --findings mine.md --agent headless:codex
  loop peer --agent headless:claude --agent %5 --fix %3")]
pub struct Args {
    /// Files, a commit range or a branch [default: the working tree]
    #[arg(value_name = "TARGET", value_hint = clap::ValueHint::AnyPath, conflicts_with = "branch")]
    target: Vec<String>,
    /// The target is this branch, even if a file has its name
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Give it twice: first side A, then side B [default for B: the command in PEER_REVIEW_AGENT_CMD]
    #[arg(long, value_name = "SEAT")]
    agent: Vec<SeatSpec>,
    /// Your own findings, as side A's. A lone --agent is then side B
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// Hand the accepted findings to this worker, and go on as a review loop with both agents as reviewers
    #[arg(long, value_name = "PANE")]
    fix: Option<String>,
    /// With --fix, escalate after this many reviews, the peer review being the first [default: 3]
    #[arg(long, value_name = "N", requires = "fix", value_parser = clap::value_parser!(u32).range(2..))]
    max_cycles: Option<u32>,
    /// With --fix, follow that loop to its end
    #[arg(long, requires = "fix")]
    wait: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(mut args: Args, out: Output) -> Result<Exit> {
    let mut draft = Draft::new(args.fix.as_deref(), std::mem::take(&mut args.common)).await?;
    let (root, exclude) = (draft.setup.root.clone(), draft.setup.fingerprint_exclude.clone());
    let mut agents = args.agent.clone();
    let wanted = if args.findings.is_some() { 1 } else { 2 };
    if agents.len() + 1 == wanted && draft.setup.grant.own_commands.contains_key(CUSTOM) {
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
    draft.policy.max_cycles = args.max_cycles.unwrap_or(draft.policy.max_cycles.max(2));

    let (target, diff) = args.target(&root, draft.setup.base.as_deref()).await?;
    let own = args.findings.as_ref().map(|file| files::read_text(file, files::LARGEST_TEXT)).transpose()?;
    let peer = Peer::new(
        target,
        redact::credentials(&diff),
        draft.reviewers.len() == 2,
        own.map(|it| redact::credentials(&it)).as_deref(),
    );
    let peer =
        peer.context("--findings cannot be read; give each finding the lines ID, Severity, Location and Claim")?;
    let before = Fingerprint::take(&root, &exclude, &Fingerprint::default())?;
    let stays = if args.wait { Stays::ForAll } else { Stays::ForReviewers };
    let Some(begun) = draft.begin(Protocol::Peer(peer), stays, out).await? else { return Ok(Exit::Done) };

    let mut events = begun.store.events();
    let (exit, state) = begun.see_panel_through(&mut events).await?;
    let is_fixing = !state.cycles.is_empty();
    // Once the worker has the findings, a change is its work and no reviewer's.
    let changed = if is_fixing { Vec::new() } else { before.changes(&root, &exclude) };
    let (value, text) = report::panel::peer(&state, &changed)?.context("the loop is no peer review")?;
    out.print(&value, text)?;
    if !changed.is_empty() {
        begun.store.warn(&state, &format!("changed during the review: {}", list(&changed)));
        // Finding nothing in files that have since changed is no clean result.
        Ok(if exit == Exit::Done { Exit::NotClean } else { exit })
    } else if !is_fixing {
        Ok(exit)
    } else if args.wait {
        wait::until(&begun.store, &mut events, None, |_| false).await.map(|(exit, ..)| exit)
    } else {
        progress(format!("The accepted findings go to the worker, as loop {}. {}", state.id, begun.next_step()));
        Ok(Exit::NotClean)
    }
}

impl Args {
    /// The target in a phrase, and its diff.
    async fn target(&self, root: &Path, base: Option<&str>) -> Result<(String, String)> {
        let named = match self.target.as_slice() {
            [one] if !Path::new(one).exists() => Some(one),
            _ => None,
        };
        let paths: Vec<_> = self.target.iter().filter(|_| named.is_none()).collect();
        if !paths.is_empty() {
            let inside =
                paths.iter().map(|path| files::relative_to(root, Path::new(path))).collect::<Result<Vec<_>>>()?;
            return Ok((format!("the whole of `{}`", inside.join("`, `")), String::new()));
        }
        let (target, change) = match (named.filter(|name| name.contains("..")), self.branch.as_ref().or(named)) {
            (Some(range), _) => (format!("the commits `{range}`"), Change::of_range(root, range).await?),
            (None, Some(branch)) => (
                format!("the branch `{branch}`"),
                Change::of_branch(root, branch, base).await.context("the target is no file, range or branch")?,
            ),
            (None, None) => ("the working tree's change".to_owned(), Change::since(root, base).await?),
        };
        ensure!(
            !change.is_empty(),
            "the diff of {target} is empty, so there is nothing to review; name another target or --base"
        );
        Ok((target, change.for_request()))
    }
}
