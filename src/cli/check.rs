//! `loop check`.

use anyhow::{Context, Result};

use super::output::{Exit, Output};
use crate::app::check::{self, Checker};
use crate::app::push::Push;
use crate::render::check::describe;
use crate::rules::protocol::UnderReview;
use crate::store::catalog;
use crate::sys::git::Repo;

/// Exit 0 if all of the change has passed and no finding blocks, and 1 if not
#[derive(clap::Args)]
#[command(after_help = "\
As git's pre-push hook, it judges what each ref adds to the remote.

Examples:
  loop check
  loop check HEAD
  loop init --hook pre-push")]
pub struct CheckArgs {
    /// A commit to judge in place of the worktree, or the id of the one loop whose pass counts
    #[arg(value_name = "REV|ID")]
    target: Option<String>,
    /// Only this loop's pass counts
    #[arg(long)]
    id: Option<String>,
    /// Judge the refs that git lists on standard input for this remote, as in a pre-push hook
    #[arg(long, value_name = "REMOTE", conflicts_with = "target")]
    pushing_to: Option<String>,
}

pub fn run(args: &CheckArgs, out: Output) -> Result<Exit> {
    let named = args.target.as_deref().filter(|_| args.id.is_none()).and_then(|id| catalog::find(id).ok());
    let revision = args.target.as_deref().filter(|_| named.is_none());
    let only = args.id.as_deref().map(catalog::find).transpose()?.or(named);
    let only = only.map(|store| store.load().map(|state| (store, state))).transpose()?;
    let repo = match only.as_ref().and_then(|(store, state)| store.worktree(state)) {
        Some(repo) => repo,
        None => Repo::open(&catalog::required_worktree()?)?,
    };
    let mut checker = Checker::open(&repo)?;
    checker.only = only.as_ref().map(|(store, _)| store.id().to_owned());
    let checks = if let Some((store, state)) = only.filter(|(_, state)| state.under_review() != UnderReview::Change) {
        vec![(String::new(), check::document(&store, &state, &repo)?)]
    } else if let Some(name) = revision {
        let commit = repo.commit(name).ok().with_context(|| format!("`{name}` is no commit and no loop's id"))?;
        // `work~2` is an earlier state of the branch `work`.
        let branch = repo.branch_named(name.split(['~', '^']).next().unwrap_or(name));
        vec![(name.to_owned(), checker.commit(&commit, branch.as_deref())?)]
    } else if let Some(push) = Push::detect(&repo, args.pushing_to.as_deref())? {
        push.check(&mut checker)?
    } else {
        vec![(String::new(), checker.worktree()?)]
    };
    // If a push has several refs, the refs that are refused matter most.
    let refused: Vec<_> = checks.iter().filter(|(_, check)| !check.passes()).collect();
    let shown = if refused.is_empty() { checks.iter().collect() } else { refused };
    let (_, first) = shown.first().context("there is nothing to check")?;
    out.print(first, shown.iter().map(|(name, check)| describe(name, check)).collect::<Vec<_>>().join("\n"))?;
    Ok(if first.passes() { Exit::Done } else { Exit::NotClean })
}
