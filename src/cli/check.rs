//! `loop check`.

use anyhow::{Context, Result};

use super::output::{Exit, Output};
use crate::app::check::{Check, CheckResult, Checker};
use crate::app::push::Push;
use crate::model::change::short;
use crate::store::catalog;
use crate::sys::git::Repo;

const SHOWN_PATHS: usize = 40;

/// Exit 0 if the latest verdict on these very files is a pass, and 1 if not
#[derive(clap::Args)]
#[command(after_help = "\
As git's pre-push hook, it judges the tip of each ref that is pushed.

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
    let named = args.target.as_deref().filter(|_| args.id.is_none()).and_then(|id| catalog::find(Some(id)).ok());
    let revision = args.target.as_deref().filter(|_| named.is_none());
    let only = args.id.as_deref().map(|id| catalog::find(Some(id))).transpose()?.or(named);
    let repo = match only.as_ref().map(|store| store.load().map(|state| store.worktree(&state))).transpose()? {
        Some(Some(repo)) => repo,
        _ => Repo::open(&catalog::required_worktree()?)?,
    };
    let mut checker = Checker::new(&repo, only)?;
    let checks = if let Some(name) = revision {
        let commit = repo.commit(name).ok().with_context(|| format!("`{name}` is no commit and no loop's id"))?;
        vec![(name.to_owned(), checker.commit(&commit)?)]
    } else if let Some(push) = Push::detect(&repo, args.pushing_to.as_deref())? {
        push.check(&repo, &mut checker)?
    } else {
        vec![(String::new(), checker.worktree()?)]
    };
    // Of a push with several refs, what stops it says most.
    let refused: Vec<_> = checks.iter().filter(|(_, check)| !check.passes()).collect();
    let shown = if refused.is_empty() { checks.iter().collect() } else { refused };
    let (_, first) = shown.first().context("there is nothing to check")?;
    out.print(first, shown.iter().map(|(name, check)| describe(name, check)).collect::<Vec<_>>().join("\n"))?;
    Ok(if first.passes() { Exit::Done } else { Exit::NotClean })
}

fn describe(name: &str, check: &Check) -> String {
    let (id, name) = (check.id.as_deref().unwrap_or_default(), name.trim_start_matches("refs/heads/"));
    let subject = match &check.commit {
        Some(commit) if commit.starts_with(name) => short(commit).to_owned(),
        Some(commit) => format!("{name} ({})", short(commit)),
        None => "the worktree".to_owned(),
    };
    let mut paths: String = check.changed.iter().take(SHOWN_PATHS).map(|path| format!("\n  {path}")).collect();
    paths.extend(check.changed.get(SHOWN_PATHS).map(|_| format!("\n  and {} more", check.changed.len() - SHOWN_PATHS)));
    let start = "`loop review` or `loop start --worker PANE`";
    let base = check.base.as_ref().map(|base| format!(", against {base}")).unwrap_or_default();
    match check.result {
        CheckResult::Clean => format!("Clean: {subject} has the files that loop {id} passed{base}."),
        CheckResult::Partial => format!(
            "Partly reviewed: loop {id} passed {subject}{base}, but the push holds work from before that base which has \
             not passed. Review the whole branch, with no --base or range."
        ),
        CheckResult::NothingNew if check.commit.is_none() => format!("Nothing to judge: {name} is deleted."),
        CheckResult::NothingNew => format!("Nothing to judge: the remote has {subject} already."),
        CheckResult::Rejected => {
            format!("Not clean: {subject} did not pass its latest review; see `loop report {id}`.")
        }
        CheckResult::Uncommitted => {
            format!("Not committed: loop {id} passed work that is not in {subject}. Commit these:{paths}")
        }
        CheckResult::Stale => {
            format!("Stale: {subject} has changed since loop {id} passed the work; run {start}.{paths}")
        }
        CheckResult::Untied => {
            format!("Loop {id} ended clean without a fingerprint, so nothing ties it to these files.")
        }
        CheckResult::Unreviewed => format!("Unreviewed: no loop has passed the files that {subject} has; run {start}."),
    }
}
