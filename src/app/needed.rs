//! Whether a worktree needs a loop, for `loop start --if-needed`.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::caller::is_reviewer;
use super::change::Worktree;
use super::check::Checker;
use super::start;
use crate::config;
use crate::model::id::PaneId;
use crate::model::id::SeatId;
use crate::rules::machine::Loop;
use crate::rules::standing::findings::is_same;
use crate::seat::pane::caller::Caller;
use crate::store::catalog;
use crate::store::summary::SummaryCache;
use crate::sys::tmux::Tmux;

/// Why no loop is started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unneeded {
    /// Nothing differs from the base.
    Empty,
    /// A loop is running in the worktree.
    Running,
    /// The latest loop has escalated, and waits for the user.
    Escalated,
    /// These files have a verdict.
    Reviewed,
    /// The latest loop ended on these files without a verdict, as when the user stopped it.
    Unchanged,
    /// A reviewer runs the command.
    Reviewer,
}

impl Unneeded {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Empty => "nothing differs from the base",
            Self::Running => "a loop is running",
            Self::Escalated => "an escalation awaits the user",
            Self::Reviewed => "these files have a verdict",
            Self::Unchanged => "no file has changed since the last loop",
            Self::Reviewer => "this agent is a reviewer",
        }
    }
}

/// Checks a review loop if one is needed. Without a `worker`, it is for the agent that runs this command.
pub async fn prepare(worker: Option<&str>, options: Options, stays: CommandWaits) -> Result<Result<Ready, Unneeded>> {
    if is_reviewer().await {
        return Ok(Err(Unneeded::Reviewer));
    }
    let own = if worker.is_none() { own_pane().await?.to_string() } else { String::new() };
    let mut draft = Draft::new(Some(worker.unwrap_or(&own)), options).await?;
    match why_not(&mut draft, worker.is_none())? {
        Some(why) => Ok(Err(why)),
        None => start::prepare_draft(draft, stays).await.map(Ok),
    }
}

/// Whether a loop runs in the worktree, as after a start that came just before ours.
pub fn is_running(root: &Path) -> bool {
    let listed = SummaryCache::default().list(catalog::in_worktree(root)).loops;
    listed.iter().any(|(_, summary)| !summary.has_ended() && summary.status.target.is_none())
}

async fn own_pane() -> Result<PaneId> {
    let runners = config::user_runners()?;
    match Caller::identify(&runners, &Tmux::ambient()).await?.panes.as_slice() {
        [pane] => Ok(pane.id),
        _ => bail!("cannot tell which agent runs this command; name the worker with --worker PANE"),
    }
}

/// Why the draft's worktree needs no loop, if it needs none.
fn why_not(draft: &mut Draft, is_unnamed: bool) -> Result<Option<Unneeded>> {
    if is_running(&draft.setup.root) {
        return Ok(Some(Unneeded::Running));
    }
    let mut loops = catalog::in_worktree(&draft.setup.root).into_iter().filter_map(|store| store.load().ok());
    let latest = loops.find(|state| state.seat(SeatId::WORKER).is_some() && state.setup().branch == draft.setup.branch);
    let (latest, pane) = (latest.as_ref(), draft.worker.as_ref().map(|worker| &worker.pane));
    // A reviewer's hook can fire after the loop has ended, and must not start a loop of its own.
    if is_unnamed && latest.is_some_and(|state| state.reviewers().any(|seat| seat.pane() == pane)) {
        return Ok(Some(Unneeded::Reviewer));
    } else if latest.is_some_and(Loop::awaits_user) {
        return Ok(Some(Unneeded::Escalated));
    }
    let mut files = Worktree::snapshot(&draft.setup.root, &[])?;
    if files.is_unchanged_from(&draft.fix_base()?)? {
        return Ok(Some(Unneeded::Empty));
    }
    let tree = &files.snapshot.tree;
    draft.setup.first_tree = Some(tree.clone());
    let mut checker = Checker::open(files.repo())?;
    let (book, (candidate, _)) = (checker.judge.book.clone(), checker.worktree_candidate()?);
    let standing = checker.judge.standing(&book, &candidate, None)?;
    let (is_passed, excluded) = (!standing.remainder.passes.is_empty() && standing.is_clean(), draft.setup.excluded());
    if is_passed
        || standing.blocking().any(|it| is_same(&candidate, &it.entry.id, it.work(), &excluded, &mut checker.judge))
    {
        return Ok(Some(Unneeded::Reviewed));
    }
    // Otherwise the end of the worker's turn would start again what the user has just stopped.
    let last_tree = latest.and_then(|state| state.snapshot().map(|it| &it.tree).or(state.setup().first_tree.as_ref()));
    Ok((last_tree == Some(tree)).then_some(Unneeded::Unchanged))
}
