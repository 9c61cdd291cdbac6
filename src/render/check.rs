//! What `loop check` says.

use crate::model::change::short;
use crate::model::id::FindingId;
use crate::model::text::list;
use crate::rules::standing::check::{Check, CheckResult};

const SHOWN_PATHS: usize = 40;

/// The result in one sentence and its next step. `name` is the ref or revision that was judged, if one was.
pub fn headline(name: &str, check: &Check) -> String {
    let (id, name) = (check.id.as_deref().unwrap_or_default(), name.trim_start_matches("refs/heads/"));
    let subject = match &check.commit {
        Some(commit) if commit.starts_with(name) => short(commit).to_owned(),
        Some(commit) => format!("{name} ({})", short(commit)),
        None => "the worktree".to_owned(),
    };
    let start = "`loop review` or `loop start --worker PANE`";
    let since = check.base.as_ref().map(|base| format!(" since {base}")).unwrap_or_default();
    match check.result {
        CheckResult::Clean => format!("Clean: all that {subject} has changed{since} has passed, last in loop {id}."),
        CheckResult::Partial => {
            format!("Partly reviewed: loop {id} passed only some of what {subject} has changed{since}; run {start}.")
        }
        CheckResult::NothingNew if check.base.is_some() => format!("Nothing to judge: {subject} has no change{since}."),
        CheckResult::NothingNew if check.commit.is_none() => format!("Nothing to judge: {name} gets no commit."),
        CheckResult::NothingNew => format!("Nothing to judge: the remote has the commits of {subject} already."),
        CheckResult::Rejected => {
            format!("Not clean: {subject} has open findings ({}); see `loop report {id}`.", list(&check.findings))
        }
        CheckResult::Uncommitted => {
            let commit = check.commit.as_deref().map_or("HEAD", short);
            format!(
                "Not committed: loop {id} passed work that is not in {subject}. Commit it, or if it does not belong \
                 there, run `loop review {commit}`."
            )
        }
        CheckResult::Withheld => format!(
            "Not clean: a commit before {subject} holds files that are withheld from reviewers, such as secrets. \
             Take them out of the history, as by a squash."
        ),
        CheckResult::Stale => format!("Stale: {subject} has changed since loop {id} passed the work; run {start}."),
        CheckResult::Untied => {
            format!("Loop {id} ended clean without a fingerprint, so nothing ties it to these files.")
        }
        CheckResult::Unreviewed => format!("Unreviewed: no loop has passed the files that {subject} has; run {start}."),
        CheckResult::Unreadable => format!("Not clean: loop {id} cannot be read, and may have findings on {subject}."),
    }
}

/// The headline, the paths that have not passed, and the notes.
pub fn describe(name: &str, check: &Check) -> String {
    let is_about_paths = matches!(
        check.result,
        CheckResult::Partial | CheckResult::Stale | CheckResult::Uncommitted | CheckResult::Withheld
    );
    let paths = if is_about_paths { &check.changed[..] } else { &[] };
    let mut lines = vec![headline(name, check)];
    lines.extend(paths.iter().take(SHOWN_PATHS).map(|path| format!("  {path}")));
    if paths.len() > SHOWN_PATHS {
        lines.push(format!("  and {} more", paths.len() - SHOWN_PATHS));
    }
    lines.extend(check.notes.iter().cloned());
    lines.join("\n")
}

/// Why a loop's pass no longer makes its work clean.
pub fn staleness(result: CheckResult, changed: &[String], findings: &[FindingId]) -> String {
    match result {
        CheckResult::Rejected => format!("The branch has open findings: {}.", list(findings)),
        CheckResult::Partial => format!("This pass leaves changes of the branch unreviewed: {}.", list(changed)),
        CheckResult::Stale if !changed.is_empty() => format!("Files have changed since this pass: {}.", list(changed)),
        _ => "This pass does not make the branch clean; `loop check` says why.".to_owned(),
    }
}
