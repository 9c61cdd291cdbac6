//! Mutual review: two agents propose findings blind, and each audits the other's.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Panel;
use crate::model::ask::Ask;
use crate::model::id::SeatId;
use crate::model::peer::{Audit, Claim, Decision, PeerSeverity};
use crate::model::review::{Remark, Severity, Unreadable};
use crate::model::text::list;
use crate::model::turn::Failure;
use crate::rules::answer::claims::{self, NumberedClaim, audit_in, claim_in, decision_in, id_of};

pub const A: SeatId = SeatId(1);
pub const B: SeatId = SeatId(2);
/// Changing objections and new findings must not keep it going for ever.
const LAST_ROUND: u32 = 3;

/// How far a finding has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AuditStatus {
    /// To be audited in the next round.
    Late,
    ToAudit,
    ToRevise,
    Accepted,
    Rejected,
    Withdrawn,
    Disputed,
}

/// A finding, or in a conclusion also several that the auditors call duplicates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TrackedClaim {
    pub ids: Vec<String>,
    #[serde(flatten)]
    pub claim: Claim,
    pub standing: AuditStatus,
    pub audits: Vec<Audit>,
    /// The findings that were merged into it, in their own words.
    pub duplicates: Vec<Claim>,
}

impl TrackedClaim {
    fn id(&self) -> &str {
        self.ids.first().map_or("", String::as_str)
    }

    pub fn proposer(&self) -> SeatId {
        if self.id().starts_with('A') { A } else { B }
    }

    /// As a finding of a review loop.
    pub fn remark(&self) -> Remark {
        let words = |claim: &Claim| {
            let details =
                [("Evidence", &claim.evidence), ("Consequence", &claim.consequence), ("Validation", &claim.validation)];
            let details =
                details.into_iter().filter_map(|(name, value)| Some(format!("\n{name}: {}", value.as_ref()?)));
            claim.claim.clone() + &details.collect::<String>()
        };
        let all: Vec<_> = std::iter::once(&self.claim).chain(&self.duplicates).map(words).collect();
        let severity = match self.claim.severity {
            PeerSeverity::High => Severity::P1,
            PeerSeverity::Medium => Severity::P2,
            PeerSeverity::Low => Severity::P3,
        };
        Remark {
            severity,
            location: self.claim.location.clone(),
            text: format!("{}: {}", list(&self.ids), all.join("\n\n")),
        }
    }
}

/// A peer review, as far as it has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    /// What is reviewed, in a phrase.
    pub target: String,
    pub diff: String,
    /// Without an agent for side A, nobody audits B's findings or revises A's.
    has_a: bool,
    round: u32,
    step: Ask,
    /// The seats that have yet to answer in this step.
    awaited: Vec<SeatId>,
    absent: Vec<(SeatId, Failure)>,
    #[serde(rename = "proposals")]
    claims: Vec<TrackedClaim>,
    log: Vec<(u32, String)>,
}

/// A peer review's findings, by what became of them.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Conclusion {
    /// Gravest first.
    pub accepted: Vec<TrackedClaim>,
    pub disputed: Vec<TrackedClaim>,
    pub removed: Vec<TrackedClaim>,
    /// What the other side never judged, as in a one-way review.
    pub unaudited: Vec<TrackedClaim>,
    pub rounds: Vec<Vec<String>>,
}

fn side(seat: SeatId) -> char {
    if seat == A { 'A' } else { 'B' }
}

fn other(seat: SeatId) -> SeatId {
    if seat == A { B } else { A }
}

impl Peer {
    /// `own_findings` stand for side A's claims.
    pub fn new(target: String, diff: String, has_a: bool, own_findings: Option<&str>) -> Result<Self, Unreadable> {
        let (absent, claims, log) = Default::default();
        let mut peer =
            Self { target, diff, has_a, round: 1, step: Ask::Propose, awaited: vec![A, B], absent, claims, log };
        if let Some(findings) = own_findings {
            peer.take_answer(A, findings, true)?;
        }
        Ok(peer)
    }

    /// The findings that the seat is to audit or to revise.
    fn before(&self, seat: SeatId) -> Vec<&TrackedClaim> {
        let wanted = match self.step {
            Ask::Audit => (other(seat), AuditStatus::ToAudit),
            Ask::Revise => (seat, AuditStatus::ToRevise),
            _ => return Vec::new(),
        };
        self.claims.iter().filter(|it| (it.proposer(), it.standing) == wanted).collect()
    }

    /// A seat's own findings, among which it may find a duplicate. While it proposes it is shown nothing.
    fn own(&self, seat: SeatId) -> Vec<&TrackedClaim> {
        self.claims
            .iter()
            .filter(|it| self.step == Ask::Audit && it.proposer() == seat && it.standing != AuditStatus::Withdrawn)
            .collect()
    }

    fn note(&mut self, seat: SeatId, what: &str, items: &[String]) {
        let items = if items.is_empty() { "nothing".to_owned() } else { items.join(", ") };
        self.log.push((self.round, format!("{} {what}: {items}", side(seat))));
    }

    /// Keeps the author's id where that is of its side and still free.
    fn add(&mut self, seat: SeatId, (wish, claim): NumberedClaim, standing: AuditStatus) -> String {
        let numbered = (1..).map(|number| format!("{}{number}", side(seat)));
        let mut candidates = wish.filter(|id| id.starts_with(side(seat))).into_iter().chain(numbered);
        let id = candidates.find(|id| self.claims.iter().all(|taken| taken.id() != id)).unwrap_or_default();
        self.claims.push(TrackedClaim {
            ids: vec![id.clone()],
            claim,
            standing,
            audits: Vec::new(),
            duplicates: Vec::new(),
        });
        id
    }

    fn propose(&mut self, seat: SeatId, answer: &str) -> Result<(), Unreadable> {
        let proposed = claims::read_claims(answer)?;
        let ids: Vec<_> = proposed.into_iter().map(|it| self.add(seat, it, AuditStatus::ToAudit)).collect();
        self.note(seat, "proposed", &ids);
        Ok(())
    }

    fn audit(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        let audited: Vec<_> = self.before(seat).into_iter().map(TrackedClaim::id).collect();
        let (records, mut added) = (claims::records(answer), claims::read_additions(answer, &audited, last_chance)?);
        added.retain(|(_, new)| self.claims.iter().all(|known| known.claim.claim != new.claim));
        let audit_of = |id: &str| records.iter().filter(|it| id_of(it).as_deref() == Some(id)).find_map(audit_in);
        if self.before(seat).iter().all(|tracked| audit_of(tracked.id()).is_none()) {
            return Err(Unreadable::NoRecords);
        }
        let (mut decided, last) = (Vec::new(), self.round >= LAST_ROUND);
        for tracked in self.claims.iter_mut().filter(|it| it.proposer() != seat && it.standing == AuditStatus::ToAudit)
        {
            let audit = audit_of(tracked.id()).unwrap_or(Audit {
                decision: Decision::LeftOut,
                rationale: None,
                required: None,
                duplicate_of: None,
            });
            let repeated = tracked.audits.last().is_some_and(|earlier| earlier.decision == audit.decision);
            tracked.standing = match audit.decision {
                Decision::Accept => AuditStatus::Accepted,
                Decision::Reject => AuditStatus::Rejected,
                _ if repeated || last || (seat == B && !self.has_a) => AuditStatus::Disputed,
                Decision::LeftOut => AuditStatus::Late,
                Decision::Revise | Decision::NeedsEvidence => AuditStatus::ToRevise,
            };
            decided.push(format!("{} {}", tracked.id(), json!(audit.decision).as_str().unwrap_or_default()));
            tracked.audits.push(audit);
        }
        self.note(seat, "audited", &decided);
        self.keep_mutual_duplicates();
        let ids: Vec<_> = added.into_iter().map(|it| self.add(seat, it, AuditStatus::Late)).collect();
        if !ids.is_empty() {
            self.note(seat, "added", &ids);
        }
        Ok(())
    }

    /// If each side rejects the other's finding as a duplicate of its own, both hold that it is real.
    fn keep_mutual_duplicates(&mut self) {
        let yields_to = |it: &TrackedClaim| {
            let original = it.audits.last().filter(|audit| audit.decision == Decision::Reject)?.duplicate_of.clone()?;
            Some((it.id().to_owned(), original))
        };
        let pairs: Vec<_> = self.claims.iter().filter_map(yields_to).collect();
        for tracked in &mut self.claims {
            if yields_to(tracked).is_some_and(|(id, original)| id != original && pairs.contains(&(original, id))) {
                tracked.standing = AuditStatus::Accepted;
            }
        }
    }

    /// Only a finding that has changed goes round again. One that has not is a disagreement.
    fn revise(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        let records = claims::records(answer);
        let record_of = |id: &str| records.iter().find(|record| id_of(record).as_deref() == Some(id));
        if !last_chance && self.before(seat).iter().all(|tracked| record_of(tracked.id()).is_none()) {
            return Err(Unreadable::NoRecords);
        }
        let mut done = Vec::new();
        for tracked in self.claims.iter_mut().filter(|it| it.proposer() == seat && it.standing == AuditStatus::ToRevise)
        {
            let record = record_of(tracked.id());
            let decision = record.and_then(decision_in);
            let changed =
                record.and_then(|record| claim_in(record, Some(&tracked.claim))).filter(|new| *new != tracked.claim);
            let what;
            (tracked.standing, what) = match changed {
                _ if decision.is_some_and(|word| word.starts_with("withdraw")) => (AuditStatus::Withdrawn, "withdrawn"),
                Some(claim) => {
                    tracked.claim = claim;
                    (AuditStatus::Late, "changed")
                }
                None => (AuditStatus::Disputed, "unchanged, so disputed"),
            };
            done.push(format!("{} {what}", tracked.id()));
        }
        self.note(seat, "revised", &done);
        Ok(())
    }

    /// Once a step has all its answers, moves on to the next in which anyone has something to do.
    fn advance(&mut self) {
        while self.awaited.is_empty() && (self.round, self.step) != (LAST_ROUND, Ask::Revise) {
            if self.step == Ask::Revise {
                self.round += 1;
                self.claims
                    .iter_mut()
                    .filter(|it| it.standing == AuditStatus::Late)
                    .for_each(|it| it.standing = AuditStatus::ToAudit);
            }
            self.step = if self.step == Ask::Audit { Ask::Revise } else { Ask::Audit };
            self.awaited =
                [A, B].into_iter().filter(|&seat| (seat == B || self.has_a) && !self.before(seat).is_empty()).collect();
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        let with = |wanted: &[AuditStatus]| {
            let mut found: Vec<_> = self.claims.iter().filter(|it| wanted.contains(&it.standing)).cloned().collect();
            found.sort_by_key(|it| (it.claim.severity, it.proposer()));
            found
        };
        let lines =
            |round| self.log.iter().filter(|(at, _)| *at == round).map(|(_, line)| line.clone()).collect::<Vec<_>>();
        Conclusion {
            accepted: merged(with(&[AuditStatus::Accepted])),
            disputed: with(&[AuditStatus::Disputed, AuditStatus::ToRevise]),
            removed: with(&[AuditStatus::Rejected, AuditStatus::Withdrawn]),
            unaudited: with(&[AuditStatus::ToAudit, AuditStatus::Late]),
            rounds: (1..=LAST_ROUND).map(lines).filter(|lines| !lines.is_empty()).collect(),
        }
    }

    pub(super) fn variable(&self, seat: SeatId) -> Value {
        let (findings, own) = (self.before(seat), self.own(seat));
        json!({"target": self.target, "diff": self.diff, "side": side(seat), "findings": findings, "own": own})
    }

    pub(super) fn sample_variable() -> Value {
        let tracked = json!({
            "ids": ["x"], "severity": "x", "location": "x", "claim": "x", "evidence": "x", "consequence": "x",
            "validation": "x", "audits": [{"decision": "x", "rationale": "x", "required": "x"}],
        });
        json!({"target": "x", "diff": "x", "side": "x", "findings": [tracked], "own": [tracked]})
    }
}

impl Panel for Peer {
    /// With one side absent the other still gives its own review, but there is nothing mutual left to do.
    fn questions(&self) -> Vec<(SeatId, Ask)> {
        let can_answer = |seat: &SeatId| self.absent.iter().all(|(absent, _)| absent != seat);
        self.awaited.iter().copied().filter(can_answer).map(|seat| (seat, self.step)).collect()
    }

    fn take_answer(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        match self.step {
            Ask::Audit => self.audit(seat, answer, last_chance),
            Ask::Revise => self.revise(seat, answer, last_chance),
            _ => self.propose(seat, answer),
        }?;
        self.awaited.retain(|&awaited| awaited != seat);
        self.advance();
        Ok(())
    }

    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)> {
        &mut self.absent
    }

    fn findings(&self) -> Vec<(SeatId, Remark)> {
        let Conclusion { accepted, disputed, unaudited, .. } = self.conclusion();
        let labelled = [("", accepted), ("(disputed) ", disputed), ("(not audited) ", unaudited)];
        let remarks = labelled.iter().flat_map(|(label, claims)| claims.iter().map(move |it| (label, it, it.remark())));
        remarks
            .map(|(label, it, remark)| (it.proposer(), Remark { text: format!("{label}{}", remark.text), ..remark }))
            .collect()
    }
}

/// Joins the findings that an auditor called duplicates. The gravest, which comes first, speaks for them.
fn merged(accepted: Vec<TrackedClaim>) -> Vec<TrackedClaim> {
    let names = |a: &TrackedClaim, b: &TrackedClaim| {
        a.audits.iter().any(|audit| audit.duplicate_of.as_ref().is_some_and(|id| b.ids.contains(id)))
    };
    let mut groups: Vec<TrackedClaim> = Vec::new();
    for tracked in accepted {
        let linked = |group: &TrackedClaim| names(group, &tracked) || names(&tracked, group);
        let Some(first) = groups.iter().position(linked) else {
            groups.push(tracked);
            continue;
        };
        let joining: Vec<_> = groups.extract_if(first + 1.., |group| linked(group)).collect();
        for other in joining.into_iter().chain([tracked]) {
            let group = &mut groups[first];
            group.ids.extend(other.ids);
            group.audits.extend(other.audits);
            group.duplicates.extend([other.claim].into_iter().chain(other.duplicates));
        }
    }
    groups
}
