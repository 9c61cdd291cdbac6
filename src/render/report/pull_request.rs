//! What `loop publish` puts on a pull request: a summary, comments on lines, and a commit status.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Serialize;

use super::overview::Overview;
use super::public;
use super::summary::{HistoryView, SummaryLayout};
use crate::model::id::FindingId;
use crate::model::text::count;
use crate::render::markdown::{block, inert};
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::outcome::Outcome;
use crate::rules::standing::check::Check;

/// How every comment of loop's begins.
pub const MARKER_START: &str = "<!-- loop:";
/// The first line of the summary, by which it is found again. GitHub does not show it.
pub const SUMMARY_MARKER: &str = "<!-- loop:summary -->";
const STATUS_CONTEXT: &str = "loop/review";
/// GitHub's limit is 65,536 characters, and a character takes at least a byte.
const LARGEST_COMMENT: usize = 65_000;
/// The bytes of one agent's words in an inline comment.
const LARGEST_QUOTE: usize = 16_000;
/// More would bury the diff, and GitHub times out on large reviews.
const MOST_COMMENTS: usize = 50;

/// One open finding, on its lines.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InlineComment {
    pub finding: FindingId,
    pub path: String,
    pub start_line: u32,
    pub line: u32,
    /// The comment's text. Its first line is a marker that names the finding.
    pub body: String,
}

/// The result that branch protection can require.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CommitStatus {
    pub context: &'static str,
    pub state: CommitState,
    pub description: String,
}

/// GitHub's word for a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CommitState {
    Success,
    Failure,
    /// The review could not be completed.
    Error,
}

impl CommitState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Error => "error",
        }
    }
}

/// The commit status for the pull request's `check`. `None` for a panel that found nothing, since such a panel gives no
/// verdict.
pub fn status(state: &Loop, check: &Check) -> Option<CommitStatus> {
    let (result, description) = match state.outcome() {
        _ if check.passes() && state.round().is_some() => {
            let waived = state.ledger().iter().filter(|finding| finding.waiver().is_some()).count();
            let note = if waived > 0 { format!(", with {} waived", count(waived, "finding")) } else { String::new() };
            (CommitState::Success, format!("Clean after {}{note}", count(state.cycle() as usize, "cycle")))
        }
        _ if !check.findings.is_empty() => {
            (CommitState::Failure, format!("{} open", count(check.findings.len(), "blocking finding")))
        }
        _ if state.is_list() => (CommitState::Failure, "The work has not passed a review".to_owned()),
        Some(Outcome::Escalated(reason)) if reason.is_about_the_work() => {
            (CommitState::Failure, "The review did not pass".to_owned())
        }
        Some(Outcome::Escalated(_)) => (CommitState::Error, "The review could not be completed".to_owned()),
        _ => return None,
    };
    Some(CommitStatus { context: STATUS_CONTEXT, state: result, description })
}

/// The fullest summary that GitHub takes.
pub fn summary(overview: &Overview<'_>, commented: &[FindingId]) -> anyhow::Result<String> {
    let sizes = [
        (HistoryView::Folded, usize::MAX, 2000),
        (HistoryView::Omitted, usize::MAX, 2000),
        (HistoryView::Omitted, usize::MAX, 160),
        (HistoryView::Omitted, 150, 160),
        (HistoryView::Omitted, 10, 160),
    ];
    let mut text = String::new();
    for (history, listed, characters) in sizes {
        let layout = SummaryLayout { history, listed, characters, commented, is_local: false };
        text = format!("{SUMMARY_MARKER}\n{}", overview.summary(layout)?.trim_end());
        if text.len() <= LARGEST_COMMENT {
            break;
        }
    }
    Ok(text)
}

/// A comment for each open finding on a line that the diff shows. `patches` holds GitHub's patch of each path.
/// A nit is not worth one, and a teammate's finding has its thread.
pub fn inline_comments(state: &Loop, patches: &BTreeMap<String, String>) -> Vec<InlineComment> {
    let fingerprints = public::fingerprints(state);
    let comment = |finding: &Finding| {
        // Lines that were counted in other files may have moved.
        let counted_in = state.snapshot_for(finding, finding.latest()).map(|snapshot| &snapshot.tree);
        let location =
            public::location(state, finding).filter(|_| counted_in == state.snapshot().map(|it| &it.tree))?;
        let lines = location.lines?;
        let shown = |hunk: RangeInclusive<u32>| *hunk.start().max(lines.start())..=*hunk.end().min(lines.end());
        let lines = hunks(patches.get(&location.path)?).map(shown).find(|lines| !lines.is_empty())?;
        let body = format!("{MARKER_START}finding {} -->\n{}", fingerprints[&finding.id], body(state, finding));
        Some(InlineComment {
            finding: finding.id,
            path: location.path,
            start_line: *lines.start(),
            line: *lines.end(),
            body,
        })
    };
    let needs_one = |finding: &&Finding| !finding.severity().is_nit() && finding.source.thread().is_none();
    public::open_findings(state).into_iter().filter(needs_one).filter_map(comment).take(MOST_COMMENTS).collect()
}

/// The lines of the new file that each hunk shows.
fn hunks(patch: &str) -> impl Iterator<Item = RangeInclusive<u32>> {
    patch.lines().filter_map(|line| {
        let new = line.strip_prefix("@@ -")?.split(' ').nth(1)?.strip_prefix('+')?;
        let (first, length) = new.split_once(',').unwrap_or((new, "1"));
        let (first, length): (u32, u32) = (first.parse().ok()?, length.parse().ok()?);
        Some(first..=first.checked_add(length.checked_sub(1)?)?)
    })
}

/// Someone's words as code, of a size that fits a comment.
pub(super) fn quote(state: &Loop, text: &str) -> String {
    let text = public::relative(state, text);
    let (kept, rest) = text.split_at(text.floor_char_boundary(LARGEST_QUOTE));
    block(&format!("{kept}{}", if rest.is_empty() { "" } else { "… (cut short)" }))
}

fn body(state: &Loop, finding: &Finding) -> String {
    let agent = public::author(state, finding).map(|agent| format!(" ({})", inert(&agent)));
    let mark = if finding.blocks(state.policy()) { "" } else { ", not blocking" };
    let mut body = format!(
        "**{}** [{}] from {}{}{mark}:",
        finding.id,
        finding.severity(),
        public::byline(finding),
        agent.unwrap_or_default()
    );
    body += &format!("\n\n{}", quote(state, &finding.own_words()));
    if let Some((disposition, Some(reason))) = finding.response() {
        body += &format!("\n\nThe worker, {}:\n\n{}", disposition.name(), quote(state, reason));
    }
    body
}
