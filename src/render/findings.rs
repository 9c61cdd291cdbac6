//! The result of `loop review`: its verdict, and a line for each finding as a compiler would print it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::coverage::Unshown;
use crate::model::id::FindingId;
use crate::model::review::{Severity, Verdict};
use crate::model::source::Author;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::{Outcome, Reason};

/// In place of the path of a finding that names none.
const NO_LOCATION: &str = "-";

/// What a review found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ReviewResult<'a> {
    /// The loop's id.
    pub id: &'a str,
    /// Null if the review could not be completed, or does not hold because files changed.
    pub verdict: Option<Verdict>,
    /// The open findings, gravest first. Some may not block.
    pub findings: Vec<OpenFinding<'a>>,
    /// The changed files that reviewers were not shown in full.
    pub unshown: &'a [Unshown],
}

/// One finding, in its reviewer's words.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OpenFinding<'a> {
    pub id: FindingId,
    pub severity: Severity,
    /// The place as the reviewer wrote it, without the folder in which the review ran.
    pub location: Option<&'a str>,
    pub text: &'a str,
    pub reviewer: Author,
}

impl<'a> ReviewResult<'a> {
    pub fn of(state: &'a Loop) -> Self {
        let folder = format!("{}/", state.setup().files().display());
        let open = state.ledger().iter().filter(|finding| finding.is_live()).map(|finding| {
            let (said, id) = (finding.latest(), finding.id);
            let location = said.remark.location.as_deref().map(|it| it.strip_prefix(&folder).unwrap_or(it));
            OpenFinding {
                id,
                severity: said.remark.severity,
                location,
                text: &said.remark.text,
                reviewer: said.reviewer,
            }
        });
        let mut findings: Vec<_> = open.collect();
        findings.sort_by_key(|finding| finding.severity);
        let is_judged = state.rounds().any(|round| !round.judgements.is_empty());
        let verdict = match state.outcome() {
            _ if state.has_passed() => Some(Verdict::Pass),
            Some(Outcome::Escalated(Reason::Blocked(_))) => Some(Verdict::Blocked),
            // A finding of an earlier loop is no verdict of a review that could not be made.
            Some(Outcome::Escalated(reason)) if !reason.is_about_the_work() && !is_judged => None,
            _ => state.blocking().next().map(|_| Verdict::Issues),
        };
        Self { id: state.id(), verdict, findings, unshown: state.unshown() }
    }
}

impl fmt::Display for ReviewResult<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))
    }
}

/// `path:line: severity: text [id]`. Further lines are indented, so that none is taken for another finding.
impl fmt::Display for OpenFinding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        static PLACE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.+?)(?::L?|#L)([0-9]+)(.*)$").expect("constant pattern"));
        let (location, text) = (self.location.unwrap_or(NO_LOCATION), self.text.trim().replace('\n', "\n    "));
        let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let text = format!("{first} [{}]{rest}", self.id);
        match PLACE.captures(location).map(|found| found.extract().1) {
            Some([path, line, ""]) => write!(f, "{path}:{line}: {}: {text}", self.severity),
            Some([path, line, _]) => write!(f, "{path}:{line}: {}: {text} (at {location})", self.severity),
            None => write!(f, "{location}: {}: {text}", self.severity),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_starts_with_one_path_and_line_and_loses_nothing() {
        for (location, text, line) in [
            (Some("a b.rs:2"), "Wrong.", "a b.rs:2: P1: Wrong. [F1]"),
            (Some("a.rs#L2"), "Wrong.", "a.rs:2: P1: Wrong. [F1]"),
            (Some("a.rs:2-5, b.rs:1"), "Wrong.", "a.rs:2: P1: Wrong. [F1] (at a.rs:2-5, b.rs:1)"),
            (Some("a.rs"), "Wrong.", "a.rs: P1: Wrong. [F1]"),
            (None, "Wrong.\nb.rs:1: P0: quoted", "-: P1: Wrong. [F1]\n    b.rs:1: P0: quoted"),
        ] {
            let finding =
                OpenFinding { id: FindingId(1), severity: Severity::P1, location, text, reviewer: Author::User };
            assert_eq!(finding.to_string(), line);
        }
    }
}
