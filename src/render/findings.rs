//! The result of `loop review`: its verdict, and a line for each finding as a compiler would print it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::report::public;
use crate::model::coverage::Unshown;
use crate::model::id::FindingId;
use crate::model::review::{Severity, Verdict};
use crate::model::source::{Author, Thread};
use crate::model::text::{count, list};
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
    pub text: String,
    pub reviewer: Author,
    /// Its thread on the pull request, if a teammate raised it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<&'a Thread>,
}

impl<'a> ReviewResult<'a> {
    pub fn of(state: &'a Loop) -> Self {
        let folder = format!("{}/", state.setup().files().display());
        let open = state.ledger().iter().filter(|finding| finding.is_live()).map(|finding| {
            let (said, id) = (finding.latest(), finding.id);
            let location = said.remark.location.as_deref().map(|it| it.strip_prefix(&folder).unwrap_or(it));
            OpenFinding {
                id,
                severity: finding.severity(),
                location,
                // A reviewer's "F1 still stands" must not take the place of a person's words.
                text: if public::is_from_person(finding) { finding.own_words() } else { said.remark.text.clone() },
                reviewer: public::raiser(finding),
                thread: finding.source.thread(),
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

    /// For a person: beside graver findings, the nits are only named.
    pub fn folded(&self) -> String {
        let (nits, grave): (Vec<_>, Vec<_>) = self.findings.iter().partition(|finding| finding.severity.is_nit());
        if nits.is_empty() || grave.is_empty() {
            return self.to_string();
        }
        let ids: Vec<_> = nits.iter().map(|nit| nit.id).collect();
        let rest = format!("And {}: {}. See `loop report --full {}`.\n", count(ids.len(), "nit"), list(&ids), self.id);
        grave.iter().map(|finding| format!("{finding}\n")).chain([rest]).collect()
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
            LazyLock::new(|| Regex::new(r#"^(".+"|[^"].*?)(?::L?|#L)([0-9]+)(.*)$"#).expect("constant pattern"));
        let (location, text) = (self.location.unwrap_or(NO_LOCATION), self.text.trim().replace('\n', "\n    "));
        let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let text = format!("{first} [{}]{rest}", self.id);
        match PLACE.captures(location).map(|found| found.extract().1) {
            Some([path, line, ""]) => write!(f, "{path}:{line}: {}: {text}", self.severity),
            Some([path, line, _]) => write!(f, "{path}:{line}: {}: {text} (at {location})", self.severity),
            None => write!(f, "{location}: {}: {text}", self.severity),
        }?;
        self.thread.map_or(Ok(()), |thread| write!(f, "\n    From {}: {}", thread.login, thread.url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::policy::Policy;
    use crate::rules::machine::tests::{R1, Sim, issues};

    #[test]
    fn a_finding_starts_with_one_path_and_line_and_loses_nothing() {
        for (location, text, line) in [
            (Some("a b.rs:2"), "Wrong.", "a b.rs:2: P1: Wrong. [F1]"),
            (Some("a.rs#L2"), "Wrong.", "a.rs:2: P1: Wrong. [F1]"),
            (Some("a.rs:2-5, b.rs:1"), "Wrong.", "a.rs:2: P1: Wrong. [F1] (at a.rs:2-5, b.rs:1)"),
            (Some("\"c:12\":3"), "Wrong.", "\"c:12\":3: P1: Wrong. [F1]"),
            (Some("a.rs"), "Wrong.", "a.rs: P1: Wrong. [F1]"),
            (None, "Wrong.\nb.rs:1: P0: quoted", "-: P1: Wrong. [F1]\n    b.rs:1: P0: quoted"),
        ] {
            let (id, severity, text) = (FindingId(1), Severity::P1, text.to_owned());
            let finding = OpenFinding { id, severity, location, text, reviewer: Author::User, thread: None };
            assert_eq!(finding.to_string(), line);
        }
    }

    #[test]
    fn a_person_gets_the_gravest_first_and_nits_folded_while_a_program_gets_every_line() {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(&["[nit] [a.rs:1] A typo.", "[P2] [a.rs:5] Slow.", "[P0] [a.rs:9] Wrong."]));
        let (result, grave) = (ReviewResult::of(&sim.state), "a.rs:9: P0: Wrong. [F3]\na.rs:5: P2: Slow. [F2]\n");
        assert_eq!(result.to_string(), format!("{grave}a.rs:1: nit: A typo. [F1]\n"));
        assert_eq!(result.folded(), format!("{grave}And 1 nit: F1. See `loop report --full {}`.\n", sim.state.id()));
    }
}
