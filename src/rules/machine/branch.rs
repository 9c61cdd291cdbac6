//! A loop as one stage of its branch's review: the findings that it takes over, and when a review closes one.

use super::history::Round;
use super::ledger::{Change, Finding, FindingStatus, Inherited, SignedRemark, Step, Subject};
use super::repeats::place;
use super::state::Loop;
use crate::model::change::{Base, Snapshot};
use crate::model::event::EventKind;
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::model::policy::Policy;
use crate::model::reply::Disposition;
use crate::model::seat::Seat;
use crate::model::source::Source;
use crate::model::text::list;
use crate::model::work::{Covered, Origin, Work};
use crate::rules::protocol::UnderReview;

/// What the branch's other loops bring to a review.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inheritance {
    /// The open findings, as [`Loop::hand_on`] gives them.
    pub findings: Vec<Finding>,
    /// The highest id that a finding on this work has had.
    pub last_id: u32,
    /// The findings, of any loop, that were last raised on the very same change.
    pub unchanged: Vec<Origin>,
    /// The findings that are about other files than the review is.
    pub aside: Vec<Origin>,
}

/// What a review does to a finding that it leaves out.
enum Omitted {
    Closes,
    /// Nothing has happened that could have mended it.
    Stays,
    /// Only its author can close it, and that one has failed.
    AwaitsAuthor,
    /// Its file was withheld from the reviewers.
    Unseen,
}

impl Loop {
    /// Whether its passes and findings are its branch's.
    pub fn counts_for_branch(&self) -> bool {
        self.protocol.judges_branch() && self.policy.fingerprint
    }

    /// Whether the round was less of a review than the settings ask for, by an agent's choice.
    pub fn is_loosened(&self, round: &Round) -> bool {
        let is_fixes_only = self.cycles.iter().any(|cycle| cycle.fixes_only && cycle.rounds.contains(round));
        let is_agents_finish =
            self.setup.usual_policy.as_ref().is_some_and(|usual| self.policy.finish && !usual.finish);
        self.setup.has_fewer_reviews || (is_fixes_only && is_agents_finish)
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted_at.is_some()
    }

    /// The seat's runner, with the model and the focus that it was given. A pass by one counts for its namesakes.
    pub fn reviewer_name(&self, seat: &Seat) -> String {
        self.setup.reviewer_name(seat.id, &seat.runner, seat.model(), seat.effort.as_deref())
    }

    /// The branch's work at the latest review.
    pub fn work(&self) -> Option<Work> {
        self.work_in(self.round().map_or(1, |round| round.number))
    }

    /// The branch's work when the finding was last raised.
    pub fn work_of(&self, finding: &Finding) -> Option<Work> {
        match (finding.latest().round, &finding.inherited) {
            (0, Some(inherited)) => Some(inherited.work.clone()),
            (round, _) => self.work_in(round),
        }
    }

    fn work_in(&self, number: u32) -> Option<Work> {
        let round = self.rounds().find(|round| round.number == number);
        let known = round.and_then(|round| round.work.clone()).or(self.setup.work.clone());
        // A loop of state version 2 or 1 has only its base and its snapshots.
        known.or_else(|| {
            let (snapshot, base) = (self.snapshot_of(number)?, self.setup.base_commit.as_ref()?);
            let (branch, head, tree) = (self.setup.branch.clone(), snapshot.head.clone(), snapshot.tree.clone());
            Some(Work { at: self.started_at, branch, head, base: base.commit.clone(), tree, narrowed: None })
        })
    }

    /// The files in which a remark's lines were counted.
    pub fn snapshot_for<'a>(&'a self, finding: &'a Finding, said: &SignedRemark) -> Option<&'a Snapshot> {
        match &finding.inherited {
            Some(inherited) if said.round == 0 => Some(&inherited.snapshot),
            _ => self.snapshot_of(said.round),
        }
    }

    pub fn origin_of(&self, finding: &Finding) -> Origin {
        finding.inherited.as_ref().map_or_else(|| Origin(self.id.clone(), finding.id), |it| it.origin.clone())
    }

    /// The finding as a later loop takes it over: its first and latest words, and the worker's dispute.
    pub fn hand_on(&self, finding: &Finding, work: Work) -> Finding {
        let (latest, earlier) = (finding.latest(), finding.inherited.as_ref());
        let author = match earlier.filter(|_| latest.round == 0) {
            Some(earlier) => earlier.author.clone(),
            None => match self.seat_of(latest.reviewer) {
                Some(seat) => self.reviewer_name(seat),
                None => finding.source.describe().unwrap_or_default(),
            },
        };
        let snapshot = self.snapshot_for(finding, latest).cloned().unwrap_or_default();
        let latest = SignedRemark { round: 0, ..latest.clone() };
        let mut first = latest.clone();
        if finding.has_person_behind() {
            (first.reviewer, first.remark.severity) = (finding.first.reviewer, finding.severity());
        }
        // Only a check's latest output matters.
        if !matches!(finding.source, Source::Check(_)) {
            first.remark.text.clone_from(&finding.first.remark.text);
        }
        let dispute = finding.response().filter(|_| finding.status() == FindingStatus::Answered(Disposition::Disputed));
        let changes = [
            (first != latest).then_some(Change::RaisedAgain(latest)),
            finding.ruling().map(|reason| Change::Upheld { reason: Some(reason.into()) }),
            dispute.map(|(disposition, reason)| Change::Answered { disposition, reason: reason.map(str::to_owned) }),
        ];
        let cycle = earlier.map_or(finding.cycle, |earlier| earlier.cycle);
        Finding {
            first,
            history: changes.into_iter().flatten().map(|change| Step { cycle: 1, change }).collect(),
            inherited: Some(Inherited { origin: self.origin_of(finding), cycle, author, work, snapshot }),
            is_aside: false,
            source: finding.source.clone(),
            ..*finding
        }
    }

    /// Takes over the branch's open findings. Gives those that are on the same change as when they were raised.
    pub fn inherit(&mut self, inheritance: Inheritance) -> Vec<FindingId> {
        self.last_finding = self.last_finding.max(inheritance.last_id);
        let mut taken = Vec::new();
        for finding in inheritance.findings {
            let origin = self.origin_of(&finding);
            match self.ledger.iter().find(|own| self.origin_of(own) == origin) {
                None => taken.push(self.ledger.take_over(finding, self.cycle(), self.last_finding)),
                // Another loop has raised it again since this one last did.
                Some(own) if self.work_of(own).map(|it| it.at) < self.work_of(&finding).map(|it| it.at) => {
                    self.ledger.renew(own.id, finding, self.cycle());
                }
                Some(_) => {}
            }
        }
        if !taken.is_empty() {
            self.log(EventKind::Review, format!("open from earlier reviews: {}", list(&taken)));
        }
        let among = |origins: &[Origin]| self.ledger.ids(|finding| origins.contains(&self.origin_of(finding)));
        let (unchanged, aside) = (among(&inheritance.unchanged), among(&inheritance.aside));
        self.ledger.set_aside(&aside);
        unchanged
    }

    /// Closes what the round left out, where it may. Gives the blocking findings whose authors have failed.
    pub(super) fn close_omitted(&mut self) -> Vec<FindingId> {
        let Some(round) = self.round() else { return Vec::new() };
        let left_out = self.ledger.iter().filter(|it| it.is_live() && !it.is_aside && !it.stands_in(round.number));
        let fates: Vec<_> = left_out.map(|it| (it.id, it.blocks(&self.policy), self.omitted(it, round))).collect();
        let mut unchecked = Vec::new();
        for (id, blocks, fate) in fates {
            match fate {
                Omitted::Closes => self.ledger.record(id, self.cycle(), Change::Closed),
                Omitted::Stays if blocks => self.ledger.record(id, self.cycle(), Change::Kept),
                Omitted::AwaitsAuthor if blocks => unchecked.push(id),
                Omitted::Stays | Omitted::AwaitsAuthor | Omitted::Unseen => {}
            }
        }
        unchecked
    }

    fn omitted(&self, finding: &Finding, round: &Round) -> Omitted {
        let was_skipped = |said: &&SignedRemark| {
            let mut skipped = round.skipped.iter().filter_map(|(seat, _)| self.seat(*seat));
            match finding.inherited.as_ref().filter(|_| said.round == 0) {
                Some(inherited) => skipped.any(|seat| self.reviewer_name(seat) == inherited.author),
                None => skipped.any(|seat| said.reviewer == seat.id),
            }
        };
        let is_raised_in_this_cycle = self.rounds_of_cycle().iter().any(|it| it.number == finding.latest().round);
        let has_new_report = self.report_for(self.cycle()).is_some() && !is_raised_in_this_cycle;
        let is_answered = match finding.subject {
            _ if matches!(finding.source, Source::Check(_)) => false,
            _ if finding.has_person_behind() && finding.is_disputed() => false,
            _ if finding.status() == FindingStatus::Answered(Disposition::Disputed) => true,
            _ if !self.counts_for_branch() => true,
            Subject::Work => !round.unchanged.contains(&finding.id),
            Subject::Evidence | Subject::Validation => has_new_report,
        };
        let is_withheld = |at: Location| round.coverage.withheld_tracked().contains(&at.path);
        if !is_answered {
            Omitted::Stays
        } else if !finding.is_disputed() && place(&finding.latest().remark).is_some_and(is_withheld) {
            Omitted::Unseen
        } else if finding.remarks().iter().all(was_skipped) {
            Omitted::AwaitsAuthor
        } else {
            Omitted::Closes
        }
    }

    /// Gives a loop of state version 2 or 1 what its passes need. `without_secrets` takes a snapshot's untracked
    /// secrets out of its tree, which held them then.
    pub fn adopt_passes(
        &mut self,
        base: impl FnOnce() -> Option<Base>,
        mut without_secrets: impl FnMut(&str, &mut Snapshot),
    ) {
        if self.under_review() != UnderReview::Change
            || self.setup.work.is_some()
            || self.rounds().any(|round| round.work.is_some())
        {
            return;
        }
        self.setup.base_commit = self.setup.base_commit.take().or_else(base);
        if self.setup.agent_flags.iter().any(|flag| flag.starts_with("--block-on") || flag.starts_with("--nit-cycles"))
        {
            self.setup.usual_policy.get_or_insert(Policy { finish: self.policy.finish, ..Policy::DEFAULT });
        }
        let has_passed = self.has_passed();
        let Some(base) = self.setup.base_commit.as_ref().map(|base| base.commit.clone()) else { return };
        for round in self.cycles.iter_mut().flat_map(|cycle| &mut cycle.rounds) {
            if let Some(snapshot) = round.snapshot.as_mut().filter(|snapshot| !snapshot.secrets.is_empty()) {
                without_secrets(&base, snapshot);
            }
        }
        if let Some(round) = self.round_mut().filter(|_| has_passed) {
            let tree = round.snapshot.as_ref().map(|snapshot| snapshot.tree.clone());
            round.covered =
                tree.map(|tree| Covered { base_tree: base.clone(), base, shown: tree.clone(), accepted: tree });
            round.passed = true;
        }
    }

    /// Follows the worktree to a new place. A record that was inside the worktree has moved with it.
    pub fn move_to(&mut self, root: std::path::PathBuf) {
        if let Ok(inside) = self.setup.artifacts.strip_prefix(&self.setup.root) {
            self.setup.artifacts = root.join(inside);
        }
        self.setup.root = root;
    }

    /// Gives a loop of state version 1, which knew no branch, that of its worktree.
    pub fn adopt_branch(&mut self, branch: Option<String>) {
        if self.setup.base_commit.is_none() && self.setup.branch.is_none() && self.setup.head.is_none() {
            self.setup.branch = branch;
        }
    }
}
