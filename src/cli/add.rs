//! `loop add`.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::{Exit, Output};
use crate::app::add::{self, Added};
use crate::app::threads::{self, Exclusion, LeftOut, Taken};
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list};
use crate::rules::machine::Loop;
use crate::store::catalog;

/// Raise a finding of your own on this branch, or take those of its pull request
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loop add src/stats.py:12 'An empty list divides by zero'
  loop add --pr")]
pub struct AddArgs {
    /// FILE:LINE, FILE:LINE-LINE or FILE
    #[arg(required_unless_present = "pr")]
    place: Option<String>,
    /// What is wrong
    #[arg(allow_hyphen_values = true, required_unless_present = "pr")]
    text: Option<String>,
    /// P0, P1, P2, P3 or nit
    #[arg(long, default_value_t = threads::USUAL_SEVERITY, value_parser = crate::config::blocking_severity)]
    severity: Severity,
    /// Take the unresolved threads that people with write access began on the branch's pull request, or on this one
    #[arg(long, value_name = "NUMBER|URL", conflicts_with_all = ["place", "text"])]
    pr: Option<Option<String>>,
    /// With --pr, take this person's comments too. They go to an agent with a shell. Repeat for more
    #[arg(long, value_name = "LOGIN", requires = "pr", conflicts_with_all = ["place", "text"])]
    from: Vec<String>,
}

/// What `loop add` has added.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddResult {
    /// The loop that holds them. Null if nothing was new.
    id: Option<String>,
    findings: Vec<FindingId>,
    /// With --pr, how many unresolved threads the branch has had before.
    known_threads: usize,
    /// With --pr, the people whose comments were not taken.
    left_out: Vec<LeftOut>,
}

pub async fn run(args: &AddArgs, out: Output) -> Result<Exit> {
    let root = catalog::required_worktree()?;
    let (mut result, mut lines) = (AddResult::default(), Vec::new());
    let added = match (&args.pr, &args.place, &args.text) {
        (Some(name), ..) => {
            let taken = threads::take(&root, name.as_deref(), &args.from, args.severity).await?;
            lines = not_taken(&taken);
            (result.known_threads, result.left_out) = (taken.known, taken.left_out);
            taken.added
        }
        (None, Some(place), Some(text)) => {
            Some(add::own(&root, &std::env::current_dir()?, place, args.severity, text)?)
        }
        _ => bail!("give FILE:LINE and what is wrong there, or --pr"),
    };
    if let Some(Added { store, findings, has_no_change }) = added {
        let state = store.load()?;
        let mut news: Vec<_> = findings.iter().filter_map(|&id| thread_lines(&state, id)).collect();
        news.push(format!("Added {}. {}", list(&findings), next_step(&state, has_no_change)));
        lines.splice(..0, news);
        (result.id, result.findings) = (Some(state.id().to_owned()), findings);
    }
    out.print(&result, lines.join("\n")).map(|()| Exit::Done)
}

fn next_step(state: &Loop, has_no_change: bool) -> String {
    if state.is_running() {
        format!("Loop {} takes it up.", state.id())
    } else if state.is_list() && has_no_change {
        let here = state.setup().branch.as_deref().unwrap_or("this commit");
        format!(
            "It stays on {here}, which has no change that could carry it to a new branch. `loop start --worker PANE` \
             has your agent fix it here. To fix it on another branch, waive it here and add it there."
        )
    } else if state.is_list() {
        "`loop start --worker PANE` has your agent fix it.".to_owned()
    } else {
        state.next_step().unwrap_or_default()
    }
}

fn thread_lines(state: &Loop, id: FindingId) -> Option<String> {
    let finding = state.ledger().get(id)?;
    let (thread, remark) = (finding.source.thread()?, &finding.first.remark);
    let place = remark.location.as_deref().map(|place| format!(" on {place}")).unwrap_or_default();
    Some(format!("{id} from {}{place}: {}\n    {}", thread.login, excerpt(&remark.text, 80), thread.url))
}

fn not_taken(Taken { pull_request, added, known, left_out }: &Taken) -> Vec<String> {
    let had = format!("The branch has had {} before.", count(*known, "unresolved thread"));
    let mut lines = match (added, known) {
        (Some(_), 0) => Vec::new(),
        (Some(_), _) => vec![had],
        (None, 0) => vec![format!("Nothing new: pull request {pull_request} has no unresolved thread to take.")],
        (None, _) => vec![format!("Nothing new on pull request {pull_request}. {had}")],
    };
    for (reason, words) in [
        (Exclusion::NoWriteAccess, "without write access"),
        (Exclusion::AccessUnknown, "since GitHub does not tell you their access"),
        (Exclusion::Deleted, "as a deleted account"),
    ] {
        let logins: Vec<_> = left_out.iter().filter(|it| it.reason == reason).map(|it| &it.login).collect();
        lines.extend((!logins.is_empty()).then(|| format!("Left out, {words}: {}.", list(&logins))));
    }
    if !left_out.is_empty() {
        lines.push("Once you have read their comments, `loop add --pr --from LOGIN` takes their threads.".to_owned());
    }
    lines
}
