//! Whether a worktree needs a loop, for `loop start --if-needed`.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use super::begin::{CommandWaits, Draft, Options, Ready};
use super::change::Worktree;
use super::check::Checker;
use super::self_start::{running_loops, working_turn};
use super::start;
use crate::config::{self, Config, Overrides};
use crate::model::change::Base;
use crate::model::id::PaneId;
use crate::model::id::SeatId;
use crate::model::seat::PaneRef;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::self_start::StepBack;
use crate::rules::machine::setup::Setup;
use crate::rules::standing::findings::is_same;
use crate::seat::pane::caller::Caller;
use crate::store::catalog;
use crate::sys::git::Repo;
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
    /// The setting `self_start` is off.
    TurnedOff,
    /// A merge, rebase, cherry-pick, revert or bisect is under way.
    MidOperation,
    /// The agent's latest turn changed no file and made no commit, as far as can be told.
    NoEdit,
    /// The agent's latest turn ends in a question.
    Question,
    /// The change's commits are someone else's, and the agent used no edit tool and made no commit.
    OthersWork,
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
            Self::TurnedOff => "the setting `self_start` is off",
            Self::MidOperation => "git is in the middle of a merge, rebase or the like",
            Self::NoEdit => "the agent's latest turn shows no change to a file and no commit",
            Self::Question => "the agent's latest turn ends in a question",
            Self::OthersWork => "the commits are someone else's, and the agent used no edit tool and made no commit",
        }
    }
}

/// Who asks for the loop.
#[derive(Clone, Copy)]
pub enum Asker<'a> {
    /// The user or a script, for the worker in this pane. The loop starts at once.
    Script(&'a str),
    /// The agent in this pane, as its turn ends.
    Hook(PaneId),
}

/// Checks a review loop if one is needed.
pub async fn prepare(asker: Asker<'_>, options: Options, stays: CommandWaits) -> Result<Result<Ready, Unneeded>> {
    let worker = match asker {
        Asker::Script(target) => target.to_owned(),
        Asker::Hook(pane) => pane.to_string(),
    };
    let mut draft = Draft::new(Some(&worker), options).await?;
    match why_not(&mut draft, asker).await? {
        Some(why) => Ok(Err(why)),
        None => start::prepare_draft(draft, stays).await.map(Ok),
    }
}

/// Whether a loop runs in the worktree, as after a start that came just before ours. One in its quiet time gives way,
/// and one that is leaving ends by itself.
pub fn is_running(root: &Path) -> bool {
    running_loops(root).iter().any(|(_, state)| !state.is_quiet() && !state.is_leaving())
}

/// Whether an earlier loop of the worktree is still recording its last review.
pub fn awaits_earlier_review(state: &Loop) -> bool {
    running_loops(&state.setup().root).iter().any(|(store, earlier)| earlier.is_leaving() && store.router().is_some())
}

/// The pane of the agent that runs this command.
pub async fn own_pane() -> Result<PaneRef> {
    // A faulty config is reported later, once it is known that an agent in a pane has asked.
    let runners = config::user_runners().or_else(|_| config::runners(&toml::Table::new()))?;
    match Caller::identify(&runners, &Tmux::ambient()).await?.panes.as_slice() {
        [pane] => Ok(pane.clone()),
        _ => bail!("cannot tell which agent runs this command; name the worker with --worker PANE"),
    }
}

/// Why the draft's worktree needs no loop, if it needs none.
async fn why_not(draft: &mut Draft, asker: Asker<'_>) -> Result<Option<Unneeded>> {
    let mut loops = catalog::in_worktree(&draft.setup.root).into_iter().filter_map(|store| store.load().ok());
    let latest = loops.find(|state| state.seat(SeatId::WORKER).is_some() && state.setup().branch == draft.setup.branch);
    let (latest, pane) = (latest.as_ref(), draft.worker.as_ref().map(|worker| &worker.pane));
    let (mut is_new_work, mut is_inferred) = (true, false);
    if let Asker::Hook(_) = asker {
        // A reviewer's hook can fire after the loop has ended, and must not start a loop of its own.
        if latest.is_some_and(|state| state.reviewers().any(|seat| seat.pane() == pane)) {
            return Ok(Some(Unneeded::Reviewer));
        }
        match working_turn(draft, latest).await? {
            Ok(turn) => {
                draft.setup.self_start = Some(turn.terms);
                (is_new_work, is_inferred) = (turn.has_committed, turn.is_inferred);
            }
            Err(why) => return Ok(Some(why)),
        }
    }
    if is_running(&draft.setup.root) {
        return Ok(Some(Unneeded::Running));
    } else if latest.is_some_and(Loop::awaits_user) {
        return Ok(Some(Unneeded::Escalated));
    }
    let mut files = Worktree::snapshot(&draft.setup.root, &[])?;
    let base = draft.fix_base()?;
    if let Some(why) = nothing_to_review(&mut files, &base, &draft.setup)? {
        return Ok(Some(why));
    } else if is_inferred && files.repo().is_by_others(&base.commit) {
        return Ok(Some(Unneeded::OthersWork));
    }
    let tree = &files.snapshot.tree;
    let has_these_files = |state: &Loop| state.is_leaving() && state.snapshot().is_some_and(|it| it.tree == *tree);
    if running_loops(&draft.setup.root).iter().any(|(_, state)| has_these_files(state)) {
        return Ok(Some(Unneeded::Running));
    }
    draft.setup.first_tree = Some(tree.clone());
    // Otherwise the end of the worker's turn would start again what the user has just stopped.
    let awaited_answer = Some(Outcome::Escalated(&Reason::SteppedBack(StepBack::Question)));
    let stopped = latest.filter(|state| !(state.is_unattended() && (is_new_work || state.outcome() == awaited_answer)));
    let last_tree = stopped.and_then(|state| state.snapshot().map(|it| &it.tree).or(state.setup().first_tree.as_ref()));
    Ok((last_tree == Some(tree)).then_some(Unneeded::Unchanged))
}

fn nothing_to_review(files: &mut Worktree, base: &Base, setup: &Setup) -> Result<Option<Unneeded>> {
    if files.is_unchanged_from(base)? {
        return Ok(Some(Unneeded::Empty));
    }
    let mut checker = Checker::open(files.repo())?;
    let (book, (candidate, _)) = (checker.judge.book.clone(), checker.worktree_candidate()?);
    let standing = checker.judge.standing(&book, &candidate, None)?;
    let (is_passed, excluded) = (!standing.remainder.passes.is_empty() && standing.is_clean(), setup.excluded());
    let has_verdict = is_passed
        || standing.blocking().any(|it| is_same(&candidate, &it.entry.id, it.work(), &excluded, &mut checker.judge));
    Ok(has_verdict.then_some(Unneeded::Reviewed))
}

/// Whether the cause for which a loop started by itself has gone during its quiet time.
pub fn has_lapsed(state: &Loop) -> Result<bool> {
    let (setup, repo) = (state.setup(), Repo::open(&state.setup().root)?);
    let is_turned_off = Config::load(Some(&setup.root), &Overrides::default()).is_ok_and(|it| !it.settings.self_start);
    if is_turned_off || repo.is_in_mid_operation() || is_running(&setup.root) {
        return Ok(true);
    }
    let mut files = Worktree::snapshot(&setup.root, &[])?;
    if repo.branch() != setup.branch && setup.first_tree.as_ref() != Some(&files.snapshot.tree) {
        return Ok(true);
    }
    let Some(base) = &setup.base_commit else { return Ok(false) };
    Ok(nothing_to_review(&mut files, base, setup)?.is_some())
}
