//! Every finding of a loop, in its reviewers' words, with all that became of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::repeats::{citations, covers};
use crate::model::id::{FindingId, SeatId, WaiverId};
use crate::model::policy::Policy;
use crate::model::reply::Disposition;
pub use crate::model::review::Subject;
use crate::model::review::{Remark, Severity};
use crate::model::waiver::Waiver;

/// One reviewer's words about a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// Counts review rounds through the whole loop. A cycle has more than one if a review was repeated.
    pub round: u32,
    pub reviewer: SeatId,
    #[serde(flatten)]
    pub remark: Remark,
}

/// One thing that can happen to a finding.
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
        /// The earlier loop's waiver that covers it, unless the user waived it in this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<WaiverId>,
    },
    /// The waiver was taken back, or its code has changed.
    Unwaived,
    /// The worker says that another finding says the same.
    Duplicate {
        of: FindingId,
    },
    /// Nobody raised it, but a duplicate of it was raised.
    Stands {
        with: FindingId,
    },
    /// A whole review went by without anyone raising it.
    Closed,
}

/// A [`Change`], with the cycle in which it happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub cycle: u32,
    #[serde(flatten)]
    pub change: Change,
}

/// Where a finding stands now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingStatus {
    Open,
    Answered(Disposition),
    Waived,
    Closed,
}

impl FindingStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Answered(disposition) => disposition.name(),
            Self::Waived => "waived",
            Self::Closed => "closed",
        }
    }
}

/// A fault that a reviewer raised, with all that happened to it.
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
    pub fn status(&self) -> FindingStatus {
        self.status_before(u32::MAX)
    }

    /// Its status without what reviewers have said in `round` or since.
    pub fn status_before(&self, round: u32) -> FindingStatus {
        let is_later = |change: &&Change| matches!(change, Change::RaisedAgain(statement) if statement.round >= round);
        match self.history.iter().map(|step| &step.change).rfind(|change| !is_later(change)) {
            _ if self.waiver().is_some() => FindingStatus::Waived,
            Some(Change::Answered { disposition, .. }) => FindingStatus::Answered(*disposition),
            Some(Change::Closed) => FindingStatus::Closed,
            _ => FindingStatus::Open,
        }
    }

    /// The reason for which it is waived.
    pub fn waiver(&self) -> Option<&str> {
        self.waived().map(|(reason, _)| reason)
    }

    /// The earlier loop's waiver by which it is waived.
    pub fn inherited_waiver(&self) -> Option<WaiverId> {
        self.waived()?.1
    }

    fn waived(&self) -> Option<(&str, Option<WaiverId>)> {
        self.history.iter().rev().find_map(|step| match &step.change {
            Change::Waived { reason, by } => Some(Some((reason.as_str(), *by))),
            Change::Unwaived => Some(None),
            _ => None,
        })?
    }

    /// The finding of which the worker has called it a duplicate.
    pub fn original(&self) -> Option<FindingId> {
        self.history.iter().rev().find_map(|step| match step.change {
            Change::Duplicate { of } => Some(of),
            _ => None,
        })
    }

    /// Whether it counts against that round: it was raised there, or has come back without a reviewer.
    pub(super) fn stands_in(&self, round: u32) -> bool {
        let last = self.history.last().map(|step| &step.change);
        self.latest().round == round || matches!(last, Some(Change::Unwaived | Change::Stands { .. }))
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
        let later = self.all_statements().skip(1).filter(|statement| statement.round < round);
        let mut all: Vec<_> = std::iter::once(&self.first).chain(later).collect();
        let round = all.last().map(|statement| statement.round);
        all.retain(|statement| Some(statement.round) == round);
        all
    }

    pub fn statements(&self) -> Vec<&Statement> {
        self.statements_before(u32::MAX)
    }

    /// All that reviewers have said of it, oldest first.
    pub fn all_statements(&self) -> impl DoubleEndedIterator<Item = &Statement> {
        let again = self.history.iter().filter_map(|step| match &step.change {
            Change::RaisedAgain(statement) => Some(statement),
            _ => None,
        });
        std::iter::once(&self.first).chain(again)
    }

    /// The gravest of the latest statements.
    pub fn latest(&self) -> &Statement {
        self.statements().into_iter().min_by_key(|statement| statement.remark.severity).unwrap_or(&self.first)
    }

    /// What it is about and what was last said, since a repeat may say no more than "F1 still stands".
    pub fn own_words(&self) -> String {
        let (first, latest) = (&self.first.remark.text, &self.latest().remark.text);
        if latest.contains(first.as_str()) { latest.clone() } else { format!("{first}\n\nRaised again: {latest}") }
    }

    pub fn severity(&self) -> Severity {
        self.latest().remark.severity
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.status(), FindingStatus::Waived | FindingStatus::Closed)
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
        matches!(
            self.status(),
            FindingStatus::Open | FindingStatus::Answered(Disposition::CannotFix | Disposition::NeedsHuman)
        )
    }

    pub fn is_disputed(&self) -> bool {
        matches!(self.response(), Some((Disposition::Disputed, _)))
    }
}

/// How one cycle changed the ledger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Tally {
    pub new: usize,
    pub repeated: usize,
    pub closed: usize,
}

/// All the findings of a loop.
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
    pub(super) fn raise(
        &mut self,
        cycle: u32,
        subject: Subject,
        statement: Statement,
        waivers: &[Waiver],
    ) -> Vec<FindingId> {
        // A reviewer may say the same in each part of a change.
        let is_said = |finding: &&Finding| finding.all_statements().any(|said| *said == statement);
        if let Some(finding) = self.iter().find(is_said) {
            return vec![finding.id];
        }
        let citations = citations(&statement.remark.text);
        let earlier = self.iter().take_while(|finding| finding.first.round < statement.round);
        let mut repeated: Vec<_> =
            earlier.filter(|finding| finding.is_raised_again_by(subject, &statement.remark, &citations)).collect();
        // Words that also concern a live finding must reach the worker under that one alone.
        if repeated.iter().any(|finding| finding.status() != FindingStatus::Waived) {
            repeated.retain(|finding| finding.status() != FindingStatus::Waived);
        }
        let ids: Vec<_> = repeated.into_iter().map(|finding| finding.id).collect();
        if ids.is_empty() {
            let id = FindingId(self.0.len() as u32 + 1);
            let waiver = waivers.iter().find(|waiver| covers(waiver, &statement.remark));
            let waived = waiver.map(|waiver| Change::Waived { reason: waiver.reason.clone(), by: Some(waiver.id) });
            let history = Vec::from_iter(waived.map(|change| Step { cycle, change }));
            self.0.push(Finding { id, subject, cycle, first: statement, history });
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

    /// The finding and its duplicates, in the order of their ids.
    pub fn group_of(&self, id: FindingId) -> Vec<FindingId> {
        let links: Vec<_> = self.iter().filter_map(|finding| Some([finding.id, finding.original()?])).collect();
        let mut group = BTreeSet::from([id]);
        while let Some(link) = links.iter().find(|[a, b]| group.contains(a) != group.contains(b)) {
            group.extend(link);
        }
        group.into_iter().collect()
    }

    /// The live ones among these findings and their duplicates, in the order of their ids.
    pub fn with_duplicates(&self, ids: &[FindingId]) -> Vec<FindingId> {
        let tied: BTreeSet<_> = ids.iter().flat_map(|&id| self.group_of(id)).collect();
        self.ids(|finding| finding.is_live() && tied.contains(&finding.id))
    }

    /// Keeps the duplicates of what this round raised open.
    pub(super) fn keep_duplicates(&mut self, cycle: u32, round: u32) {
        for with in self.ids(|finding| finding.is_live() && finding.latest().round == round) {
            for id in self.group_of(with) {
                if self.get(id).is_some_and(|finding| finding.is_live() && !finding.stands_in(round)) {
                    self.record(id, cycle, Change::Stands { with });
                }
            }
        }
    }

    pub(super) fn close_unraised(&mut self, cycle: u32, round: u32, except: &[FindingId]) {
        for id in self.ids(|finding| finding.is_live() && !finding.stands_in(round) && !except.contains(&finding.id)) {
            self.record(id, cycle, Change::Closed);
        }
    }

    /// Forgets the inherited waivers that are not among these, so that their findings block if they are raised again.
    pub(super) fn keep_waivers(&mut self, cycle: u32, waivers: &[Waiver]) {
        let has_lapsed = |id| waivers.iter().all(|waiver| waiver.id != id);
        for id in self.ids(|finding| finding.inherited_waiver().is_some_and(has_lapsed)) {
            self.record(id, cycle, Change::Unwaived);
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
