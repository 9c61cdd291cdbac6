//! Every finding of a loop, in its reviewers' words, with all that became of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::repeats::covers;
use crate::model::change::Snapshot;
use crate::model::id::{FindingId, WaiverId};
use crate::model::policy::Policy;
use crate::model::reply::Disposition;
pub use crate::model::review::Subject;
use crate::model::review::{Remark, Severity};
use crate::model::source::{Author, Source};
use crate::model::waiver::Waiver;
use crate::model::work::{Origin, Work};
use crate::redact::Masked;

/// One author's words about a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedRemark {
    /// Counts review rounds through the whole loop. A cycle has more than one if a review was repeated.
    /// It is 0 for what was said in an earlier loop, or by a person.
    pub round: u32,
    pub reviewer: Author,
    #[serde(flatten)]
    pub remark: Remark,
}

/// One thing that can happen to a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case")]
pub enum Change {
    RaisedAgain(SignedRemark),
    /// The reason is `None` where the worker did not mention the finding, which claims that it is fixed.
    Answered {
        disposition: Disposition,
        reason: Option<String>,
    },
    Waived {
        reason: Masked,
        /// The earlier loop's waiver that covers it, unless the user waived it in this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<WaiverId>,
    },
    /// The waiver was taken back, or its code has changed.
    Unwaived,
    /// The user has sided with the finding against the worker's dispute.
    Upheld {
        reason: Option<Masked>,
    },
    /// The worker says that another finding says the same.
    Duplicate {
        of: FindingId,
    },
    /// Nobody raised it, but a duplicate of it was raised.
    Stands {
        with: FindingId,
    },
    /// A review left it out, but nothing has happened since it was raised that could have mended it.
    Kept,
    /// A review left it out after an edit, a dispute or a new report.
    Closed,
    /// It was closed, but no reviewed fix holds for the branch as it is now.
    Reopened,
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

/// A fault that someone raised, with all that happened to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub subject: Subject,
    #[serde(default, skip_serializing_if = "Source::is_review")]
    pub source: Source,
    /// The cycle in which it was first raised.
    pub cycle: u32,
    pub first: SignedRemark,
    pub history: Vec<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inherited>,
    /// It is about other files than this loop reviews, so it is shown and no more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
}

/// What is known of a finding that no round of this loop raised.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inherited {
    pub origin: Origin,
    /// The cycle of that loop in which it was first raised.
    pub cycle: u32,
    /// The reviewer that last raised it, by its name in a pass.
    pub author: String,
    /// The work on which it was last raised, and the files that were reviewed then.
    pub work: Work,
    pub snapshot: Snapshot,
}

/// What a remark is compared with as it enters the ledger.
pub(super) struct Review<'a> {
    pub loop_id: &'a str,
    pub cycle: u32,
    /// The highest id that other loops have given.
    pub last_id: u32,
    pub waivers: &'a [Waiver],
    /// Whether lines that were counted in that round are still the same lines.
    pub has_same_lines: &'a dyn Fn(u32) -> bool,
}

impl Finding {
    pub fn status(&self) -> FindingStatus {
        self.status_before(u32::MAX)
    }

    /// Its status without what reviewers have said in `round` or since.
    pub fn status_before(&self, round: u32) -> FindingStatus {
        let is_later = |change: &&Change| matches!(change, Change::RaisedAgain(signed) if signed.round >= round);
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
    pub fn remarks_before(&self, round: u32) -> Vec<&SignedRemark> {
        let later = self.all_remarks().skip(1).filter(|signed| signed.round < round);
        let mut all: Vec<_> = std::iter::once(&self.first).chain(later).collect();
        let round = all.last().map(|signed| signed.round);
        all.retain(|signed| Some(signed.round) == round);
        all
    }

    pub fn remarks(&self) -> Vec<&SignedRemark> {
        self.remarks_before(u32::MAX)
    }

    /// All that reviewers have said of it, oldest first.
    pub fn all_remarks(&self) -> impl DoubleEndedIterator<Item = &SignedRemark> {
        let again = self.history.iter().filter_map(|step| match &step.change {
            Change::RaisedAgain(signed) => Some(signed),
            _ => None,
        });
        std::iter::once(&self.first).chain(again)
    }

    /// The gravest of the latest remarks.
    pub fn latest(&self) -> &SignedRemark {
        self.remarks().into_iter().min_by_key(|signed| signed.remark.severity).unwrap_or(&self.first)
    }

    /// What it is about and what was last said, since a repeat may say no more than "F1 still stands".
    pub fn own_words(&self) -> String {
        let (first, latest) = (&self.first.remark.text, &self.latest().remark.text);
        if latest.contains(first.as_str()) { latest.clone() } else { format!("{first}\n\nRaised again: {latest}") }
    }

    pub fn severity(&self) -> Severity {
        let latest = self.latest().remark.severity;
        // A reviewer cannot make a person's finding milder.
        if self.has_person_behind() { latest.min(self.first.remark.severity) } else { latest }
    }

    /// Whether a person raised it or upheld it. Then only the user can settle a dispute of it.
    pub fn has_person_behind(&self) -> bool {
        matches!(self.source, Source::User | Source::Thread(_)) || self.ruling().is_some()
    }

    /// The user's latest reason for upholding it, if they upheld it. It is empty if they never gave one.
    pub fn ruling(&self) -> Option<&str> {
        let rulings = self.history.iter().filter_map(|step| match &step.change {
            Change::Upheld { reason } => Some(reason.as_deref().unwrap_or_default()),
            _ => None,
        });
        rulings.reduce(|earlier, later| if later.is_empty() { earlier } else { later })
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.status(), FindingStatus::Waived | FindingStatus::Closed)
    }

    pub fn blocks(&self, policy: &Policy) -> bool {
        self.is_live() && !self.is_aside && self.would_block(self.severity(), policy)
    }

    pub fn would_block(&self, severity: Severity, policy: &Policy) -> bool {
        let cycle = self.inherited.as_ref().map_or(self.cycle, |inherited| inherited.cycle);
        let late_nit = severity == Severity::Nit && policy.nit_cycles.is_some_and(|last| cycle > last);
        // The settings say which of the reviewers' findings block. A person means theirs.
        self.has_person_behind() || (severity != Severity::StyleOnly && severity <= policy.block_on && !late_nit)
    }

    /// The worker has yet to fix or dispute it.
    pub fn awaits_worker(&self) -> bool {
        !self.is_aside
            && matches!(
                self.status(),
                FindingStatus::Open | FindingStatus::Answered(Disposition::CannotFix | Disposition::NeedsHuman)
            )
    }

    /// The latest review left it out, and could not close it.
    pub fn is_kept(&self) -> bool {
        self.history.last().is_some_and(|step| step.change == Change::Kept)
    }

    /// Whether the worker's latest word is a dispute on which the user has not ruled.
    pub fn is_disputed(&self) -> bool {
        let is_word = |change: &&Change| matches!(change, Change::Answered { .. } | Change::Upheld { .. });
        let latest = self.history.iter().map(|step| &step.change).rfind(is_word);
        matches!(latest, Some(Change::Answered { disposition: Disposition::Disputed, .. }))
    }
}

/// How one cycle changed the ledger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Tally {
    pub new: usize,
    pub repeated: usize,
    pub closed: usize,
}

/// All the findings of a loop, in the order of their ids.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ledger(Vec<Finding>);

impl Ledger {
    pub fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.0.iter()
    }

    pub fn get(&self, id: FindingId) -> Option<&Finding> {
        self.0.get(self.position(id).ok()?)
    }

    fn position(&self, id: FindingId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&id, |finding| finding.id)
    }

    fn get_mut(&mut self, id: FindingId) -> Option<&mut Finding> {
        self.position(id).ok().and_then(|index| self.0.get_mut(index))
    }

    fn next_id(&self, last_id: u32) -> FindingId {
        FindingId(self.0.last().map_or(0, |last| last.id.0).max(last_id).saturating_add(1))
    }

    pub fn ids(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<FindingId> {
        self.iter().filter(|finding| wanted(finding)).map(|finding| finding.id).collect()
    }

    /// Enters a remark under the earlier findings that it repeats, or else as a new one.
    pub(super) fn raise(&mut self, subject: Subject, signed: SignedRemark, review: &Review<'_>) -> Vec<FindingId> {
        // A reviewer may say the same in each part of a change.
        if let Some(finding) = self.iter().find(|finding| finding.all_remarks().any(|said| *said == signed)) {
            return vec![finding.id];
        }
        let (remark, is_earlier) = (&signed.remark, |finding: &Finding| finding.first.round < signed.round);
        let mut ids = self.ids(|finding| is_earlier(finding) && finding.is_repeated_by(subject, remark));
        let is_exact = |finding: &Finding| {
            finding
                .all_remarks()
                .any(|said| (&said.remark.text, &said.remark.location) == (&remark.text, &remark.location))
        };
        // Several findings may have the same words about different lines.
        if let Some(&exact) = ids.iter().find(|&&id| self.get(id).is_some_and(is_exact)) {
            ids = vec![exact];
        }
        let waiver = review.waivers.iter().find(|waiver| covers(waiver, remark));
        if ids.is_empty() {
            let is_covered = |finding: &Finding| {
                let is_own = |waiver: &Waiver| waiver.loop_id == review.loop_id && waiver.finding == finding.id;
                let is_in_place = remark.location.is_none() || (review.has_same_lines)(finding.latest().round);
                waiver.is_some_and(|it| {
                    finding.waiver().is_some() && (is_own(it) || finding.inherited_waiver() == Some(it.id))
                }) || (is_in_place && finding.is_waived_as(remark))
            };
            ids = self.ids(is_covered);
        }
        for &id in &ids {
            self.record(id, review.cycle, Change::RaisedAgain(signed.clone()));
        }
        if ids.is_empty() {
            ids.push(self.add(review.cycle, subject, signed, review.last_id).id);
        }
        if let (Some(waiver), &[id]) = (waiver, &ids[..])
            && self.get(id).is_some_and(|finding| finding.is_live() && covers(waiver, &finding.latest().remark))
        {
            self.record(id, review.cycle, Change::Waived { reason: waiver.reason.clone(), by: Some(waiver.id) });
        }
        ids
    }

    pub(super) fn add(&mut self, cycle: u32, subject: Subject, first: SignedRemark, last_id: u32) -> &mut Finding {
        let (id, source, history) = (self.next_id(last_id), Source::Review, Vec::new());
        self.0.push_mut(Finding { id, subject, source, cycle, first, history, inherited: None, is_aside: false })
    }

    /// Enters another loop's finding. It keeps its id, unless a finding of other work has that here.
    pub(super) fn take_over(&mut self, finding: Finding, cycle: u32, last_id: u32) -> FindingId {
        let (id, index) = match self.position(finding.id) {
            Err(index) => (finding.id, index),
            Ok(_) => (self.next_id(last_id), self.0.len()),
        };
        self.0.insert(index, Finding { id, cycle, ..finding });
        id
    }

    /// Notes what another loop has said of a finding since.
    pub(super) fn renew(&mut self, id: FindingId, later: Finding, cycle: u32) {
        self.record(id, cycle, Change::RaisedAgain(later.latest().clone()));
        if let Some(finding) = self.get_mut(id) {
            finding.inherited = later.inherited;
        }
    }

    pub(super) fn set_aside(&mut self, ids: &[FindingId]) {
        for finding in &mut self.0 {
            finding.is_aside = ids.contains(&finding.id);
        }
    }

    pub(super) fn record(&mut self, id: FindingId, cycle: u32, change: Change) {
        if let Some(finding) = self.get_mut(id) {
            finding.is_aside &= !matches!(change, Change::RaisedAgain(_) | Change::Waived { .. });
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

    /// The live ones among these findings and their duplicates, in the order of their ids. Whoever waives a nit has
    /// not read the graver finding that the worker tied to it, so that one is left out.
    pub fn with_duplicates(&self, ids: &[FindingId]) -> Vec<FindingId> {
        let severity = |id: FindingId| self.get(id).map(Finding::severity);
        let no_graver =
            |&id: &FindingId| self.group_of(id).into_iter().filter(move |&other| severity(other) >= severity(id));
        let tied: BTreeSet<_> = ids.iter().flat_map(no_graver).collect();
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
            self.iter()
                .filter(|finding| {
                    (finding.cycle < cycle || finding.inherited.is_some()) && finding.history.iter().any(changed)
                })
                .count()
        };
        Tally {
            new: self.iter().filter(|finding| finding.cycle == cycle && finding.inherited.is_none()).count(),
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
