//! Every finding of a loop, in its reviewers' words, with all that became of it.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::id::{FindingId, SeatId};
use crate::model::policy::Policy;
use crate::model::reply::Disposition;
use crate::model::review::{Remark, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Work,
    Evidence,
    Validation,
}

/// One reviewer's words about a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// Counts review rounds through the whole loop. A cycle has more than one if a review was repeated.
    pub round: u32,
    pub reviewer: SeatId,
    #[serde(flatten)]
    pub remark: Remark,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case")]
pub enum Change {
    RaisedAgain(Statement),
    /// The reason is `None` where the worker did not mention the finding, which claims that it is fixed.
    Answered {
        disposition: Disposition,
        reason: Option<String>,
    },
    Waived {
        reason: String,
    },
    /// A whole review went by without anyone raising it.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub cycle: u32,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Open,
    Answered(Disposition),
    Waived,
    Closed,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Answered(disposition) => disposition.name(),
            Self::Waived => "waived",
            Self::Closed => "closed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub subject: Subject,
    /// The cycle in which it was first raised.
    pub cycle: u32,
    pub first: Statement,
    pub history: Vec<Step>,
}

impl Finding {
    pub fn fate(&self) -> Fate {
        self.fate_before(u32::MAX)
    }

    /// Its fate without what reviewers have said in `round` or since.
    pub fn fate_before(&self, round: u32) -> Fate {
        let is_later = |change: &&Change| matches!(change, Change::RaisedAgain(statement) if statement.round >= round);
        match self.history.iter().map(|step| &step.change).rfind(|change| !is_later(change)) {
            _ if self.waiver().is_some() => Fate::Waived,
            Some(Change::Answered { disposition, .. }) => Fate::Answered(*disposition),
            Some(Change::Closed) => Fate::Closed,
            _ => Fate::Open,
        }
    }

    pub fn waiver(&self) -> Option<&str> {
        self.history.iter().find_map(|step| match &step.change {
            Change::Waived { reason } => Some(reason.as_str()),
            _ => None,
        })
    }

    /// The worker's latest word on it.
    pub fn response(&self) -> Option<(Disposition, Option<&str>)> {
        self.history.iter().rev().find_map(|step| match &step.change {
            Change::Answered { disposition, reason } => Some((*disposition, reason.as_deref())),
            _ => None,
        })
    }

    /// What was said in the last round before `round` that raised it.
    pub fn statements_before(&self, round: u32) -> Vec<&Statement> {
        let again = self.history.iter().filter_map(|step| match &step.change {
            Change::RaisedAgain(statement) if statement.round < round => Some(statement),
            _ => None,
        });
        let mut all: Vec<_> = std::iter::once(&self.first).chain(again).collect();
        let round = all.last().map(|statement| statement.round);
        all.retain(|statement| Some(statement.round) == round);
        all
    }

    pub fn statements(&self) -> Vec<&Statement> {
        self.statements_before(u32::MAX)
    }

    /// The gravest of the latest statements.
    pub fn latest(&self) -> &Statement {
        self.statements().into_iter().min_by_key(|statement| statement.remark.severity).unwrap_or(&self.first)
    }

    pub fn severity(&self) -> Severity {
        self.latest().remark.severity
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.fate(), Fate::Waived | Fate::Closed)
    }

    pub fn blocks(&self, policy: &Policy) -> bool {
        self.is_live() && self.would_block(self.severity(), policy)
    }

    pub fn would_block(&self, severity: Severity, policy: &Policy) -> bool {
        let late_nit = severity == Severity::Nit && policy.nit_cycles.is_some_and(|last| self.cycle > last);
        severity != Severity::StyleOnly && severity <= policy.block_on && !late_nit
    }

    /// The worker has yet to fix or dispute it.
    pub fn awaits_worker(&self) -> bool {
        matches!(self.fate(), Fate::Open | Fate::Answered(Disposition::CannotFix | Disposition::NeedsHuman))
    }

    pub fn is_disputed(&self) -> bool {
        matches!(self.response(), Some((Disposition::Disputed, _)))
    }

    /// Whether a later remark is about this finding and not a new one.
    fn is_repeated_by(&self, remark: &Remark, citations: &[Citation]) -> bool {
        let known = &self.latest().remark;
        // A waiver silences what it covers, so it must not stretch to something graver.
        if self.fate() == Fate::Waived && remark.severity < known.severity {
            return false;
        }
        let same_file = file(&remark.location).zip(file(&known.location)).is_none_or(|(new, old)| new == old);
        let cited = citations.iter().filter(|citation| citation.id == self.id).any(|citation| match self.fate() {
            Fate::Waived => (citation.leads || citation.insists) && is_near(remark, known) && !adds_news(&remark.text),
            // Any mention of a dispute goes to the person, who can tell better than a pattern.
            Fate::Answered(Disposition::Disputed) => true,
            _ => citation.insists || (citation.leads && same_file),
        });
        cited || (remark.text == known.text && remark.location == known.location)
    }
}

fn file(location: &Option<String>) -> Option<&str> {
    let location = location.as_deref()?;
    let path = location.trim_end_matches(|c: char| c.is_ascii_digit() || ":-,#L".contains(c));
    path.rsplit(['/', '\\']).next()
}

/// Whether two remarks are about one place, allowing for the lines that a fix has moved.
fn is_near(a: &Remark, b: &Remark) -> bool {
    const DRIFT: u64 = 10;
    let line =
        |remark: &Remark| remark.location.as_deref()?.split([':', '-']).find_map(|part| part.parse::<u64>().ok());
    file(&a.location).zip(file(&b.location)).is_none_or(|(a, b)| a == b)
        && line(a).zip(line(b)).is_none_or(|(a, b)| a.abs_diff(b) <= DRIFT)
}

/// "F1 is waived, but it also leaks" is about more than F1. In doubt a finding blocks.
fn adds_news(text: &str) -> bool {
    let words =
        ["but", "however", "also", "new", "another", "separately", "aside", "apart", "besides", "unlike", "now"];
    text.split(|c: char| !c.is_alphabetic()).any(|word| words.iter().any(|turn| word.eq_ignore_ascii_case(turn)))
}

/// A mention of an id. "The fix for F1 broke the build" is one too, but it is about something new.
struct Citation {
    id: FindingId,
    leads: bool,
    insists: bool,
}

fn citations(text: &str) -> Vec<Citation> {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\b)F[0-9]+(?-u:\b)").expect("constant pattern"));
    static LEAD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^\W*(id|re)?\W*$").expect("constant pattern"));
    static INSISTS: LazyLock<Regex> = LazyLock::new(|| {
        let denial = r"(not|n't|partly|partially) (\w+ )?(fixed|resolved|addressed)|un(fixed|resolved|addressed)";
        let phrases = format!(r"(?i)^[^.;\n]{{0,40}}?(\b(still|stands|remains|persists|again)\b|{denial})");
        Regex::new(&phrases).expect("constant pattern")
    });
    let cite = |found: regex::Match<'_>| {
        Some(Citation {
            id: found.as_str().parse().ok()?,
            leads: LEAD.is_match(&text[..found.start()]),
            insists: INSISTS.is_match(&text[found.end()..]),
        })
    };
    ID.find_iter(text).filter_map(cite).collect()
}

/// How one cycle changed the ledger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub new: usize,
    pub repeated: usize,
    pub closed: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ledger(Vec<Finding>);

impl Ledger {
    pub fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.0.iter()
    }

    pub fn get(&self, id: FindingId) -> Option<&Finding> {
        self.0.get((id.0 as usize).checked_sub(1)?)
    }

    pub fn ids(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<FindingId> {
        self.iter().filter(|finding| wanted(finding)).map(|finding| finding.id).collect()
    }

    /// Enters a statement under the earlier findings that it repeats, or else as a new one.
    pub(super) fn raise(&mut self, cycle: u32, subject: Subject, statement: Statement) -> Vec<FindingId> {
        let citations = citations(&statement.remark.text);
        let earlier = self.iter().take_while(|finding| finding.first.round < statement.round);
        let mut repeated: Vec<_> = earlier
            .filter(|finding| match subject {
                Subject::Work => finding.is_repeated_by(&statement.remark, &citations),
                gap => finding.subject == gap && finding.fate() != Fate::Closed,
            })
            .collect();
        // Words that also concern a live finding must reach the worker under that one alone.
        if repeated.iter().any(|finding| finding.fate() != Fate::Waived) {
            repeated.retain(|finding| finding.fate() != Fate::Waived);
        }
        let ids: Vec<_> = repeated.into_iter().map(|finding| finding.id).collect();
        if ids.is_empty() {
            let id = FindingId(self.0.len() as u32 + 1);
            self.0.push(Finding { id, subject, cycle, first: statement, history: Vec::new() });
            return vec![id];
        }
        for &id in &ids {
            self.record(id, cycle, Change::RaisedAgain(statement.clone()));
        }
        ids
    }

    pub(super) fn record(&mut self, id: FindingId, cycle: u32, change: Change) {
        if let Some(finding) = (id.0 as usize).checked_sub(1).and_then(|index| self.0.get_mut(index)) {
            finding.history.push(Step { cycle, change });
        }
    }

    pub(super) fn close_unraised(&mut self, cycle: u32, round: u32) {
        for id in self.ids(|finding| finding.is_live() && finding.latest().round < round) {
            self.record(id, cycle, Change::Closed);
        }
    }

    pub fn tally(&self, cycle: u32) -> Tally {
        let with = |wanted: fn(&Change) -> bool| {
            let changed = |step: &Step| step.cycle == cycle && wanted(&step.change);
            self.iter().filter(|finding| finding.cycle < cycle && finding.history.iter().any(changed)).count()
        };
        Tally {
            new: self.iter().filter(|finding| finding.cycle == cycle).count(),
            repeated: with(|change| matches!(change, Change::RaisedAgain(_))),
            closed: with(|change| matches!(change, Change::Closed)),
        }
    }

    /// The findings in order of first appearance, with those at one place side by side.
    pub fn by_place(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<Vec<&Finding>> {
        let mut groups: Vec<Vec<&Finding>> = Vec::new();
        let mut places = std::collections::HashMap::new();
        for finding in self.iter().filter(|finding| wanted(finding)) {
            let next = groups.len();
            let index =
                finding.latest().remark.location.as_deref().map_or(next, |at| *places.entry(at).or_insert(next));
            match groups.get_mut(index) {
                Some(group) => group.push(finding),
                None => groups.push(vec![finding]),
            }
        }
        groups
    }
}
