//! Mutual review: two agents propose findings blind, and each audits the other's.

use serde::{Deserialize, Serialize};

use super::Panel;
use crate::machine::request::Ask;
use crate::model::id::SeatId;
use crate::model::review::{Remark, Severity, Unreadable};
use crate::model::text::list;
use crate::model::turn::Failure;
use crate::verdict::records::{Record, read_records, reports_nothing};
use crate::verdict::{read_review, read_severity};

pub const A: SeatId = SeatId(1);
pub const B: SeatId = SeatId(2);
/// Changing objections and new findings must not keep it going for ever.
const LAST_ROUND: u32 = 3;
const FIELDS: [&str; 11] = [
    "id",
    "severity",
    "location",
    "claim",
    "evidence",
    "consequence",
    "validation",
    "decision",
    "rationale",
    "required change",
    "duplicate",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gravity {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub severity: Gravity,
    pub location: Option<String>,
    pub claim: String,
    pub evidence: Option<String>,
    pub consequence: Option<String>,
    pub validation: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    Accept,
    Reject,
    Revise,
    NeedsEvidence,
    /// The audit did not mention the finding.
    LeftOut,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub decision: Decision,
    pub rationale: Option<String>,
    pub required: Option<String>,
    pub duplicate_of: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub ids: Vec<String>,
    #[serde(flatten)]
    pub claim: Claim,
    pub standing: Standing,
    pub audits: Vec<Audit>,
    /// The findings that were merged into it, in their own words.
    pub duplicates: Vec<Claim>,
}

impl Proposal {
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
            Gravity::High => Severity::P1,
            Gravity::Medium => Severity::P2,
            Gravity::Low => Severity::P3,
        };
        Remark {
            severity,
            location: self.claim.location.clone(),
            text: format!("{}: {}", list(&self.ids), all.join("\n\n")),
        }
    }
}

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
    proposals: Vec<Proposal>,
    log: Vec<(u32, String)>,
}

#[derive(Debug, Serialize)]
pub struct Conclusion {
    /// Gravest first.
    pub accepted: Vec<Proposal>,
    pub disputed: Vec<Proposal>,
    pub removed: Vec<Proposal>,
    /// What the other side never judged, as in a one-way review.
    pub unaudited: Vec<Proposal>,
    pub rounds: Vec<Vec<String>>,
}

fn side(seat: SeatId) -> char {
    if seat == A { 'A' } else { 'B' }
}

fn other(seat: SeatId) -> SeatId {
    if seat == A { B } else { A }
}

impl Peer {
    /// `own_findings` stand for side A's proposal.
    pub fn new(target: String, diff: String, has_a: bool, own_findings: Option<&str>) -> Result<Self, Unreadable> {
        let (absent, proposals, log) = Default::default();
        let mut peer =
            Self { target, diff, has_a, round: 1, step: Ask::Propose, awaited: vec![A, B], absent, proposals, log };
        own_findings.map(|findings| peer.hear(A, findings, true)).transpose()?;
        Ok(peer)
    }

    /// The findings that the seat is to audit or to revise.
    pub fn before(&self, seat: SeatId) -> Vec<&Proposal> {
        let wanted = match self.step {
            Ask::Audit => (other(seat), Standing::ToAudit),
            Ask::Revise => (seat, Standing::ToRevise),
            _ => return Vec::new(),
        };
        self.proposals.iter().filter(|it| (it.proposer(), it.standing) == wanted).collect()
    }

    /// A seat's own findings, among which it may find a duplicate. While it proposes it is shown nothing.
    pub fn own(&self, seat: SeatId) -> Vec<&Proposal> {
        self.proposals
            .iter()
            .filter(|it| self.step == Ask::Audit && it.proposer() == seat && it.standing != Standing::Withdrawn)
            .collect()
    }

    fn note(&mut self, seat: SeatId, what: &str, items: &[String]) {
        let items = if items.is_empty() { "nothing".to_owned() } else { items.join(", ") };
        self.log.push((self.round, format!("{} {what}: {items}", side(seat))));
    }

    /// Keeps the author's id where that is of its side and still free.
    fn add(&mut self, seat: SeatId, wish: Option<&str>, claim: Claim, standing: Standing) -> String {
        let numbered = (1..).map(|number| format!("{}{number}", side(seat)));
        let mut candidates = wish.and_then(id_in).filter(|id| id.starts_with(side(seat))).into_iter().chain(numbered);
        let id = candidates.find(|id| self.proposals.iter().all(|taken| taken.id() != id)).unwrap_or_default();
        self.proposals.push(Proposal {
            ids: vec![id.clone()],
            claim,
            standing,
            audits: Vec::new(),
            duplicates: Vec::new(),
        });
        id
    }

    fn propose(&mut self, seat: SeatId, answer: &str, records: &[Record]) -> Result<(), Unreadable> {
        let mut claims: Vec<_> =
            records.iter().filter_map(|record| Some((record.plain("id"), claim_in(record, None)?))).collect();
        if claims.is_empty() {
            // It may have written an ordinary review, with or without a verdict.
            let review = read_review(answer).or_else(|_| read_review(&format!("Verdict: ISSUES\n\n{answer}")));
            let remarks = review.map(|review| review.findings).unwrap_or_default();
            let is_finding = |remark: &Remark| {
                remark.location.is_some() || (!reports_nothing(answer) && answer.contains(['-', '*']))
            };
            claims.extend(remarks.into_iter().filter(is_finding).map(|remark| (None, Claim::from(remark))));
        }
        if claims.is_empty() && !reports_nothing(answer) {
            return Err(Unreadable::NoRecords);
        }
        let ids: Vec<_> =
            claims.into_iter().map(|(wish, claim)| self.add(seat, wish, claim, Standing::ToAudit)).collect();
        self.note(seat, "proposed", &ids);
        Ok(())
    }

    fn audit(&mut self, seat: SeatId, records: &[Record]) -> Result<(), Unreadable> {
        let (added, audits): (Vec<_>, Vec<_>) =
            records.iter().partition(|it| it.get("decision").is_none() && it.section.contains("additional"));
        let audit_of = |id: &str| {
            audits.iter().filter(|it| it.plain("id").and_then(id_in).as_deref() == Some(id)).find_map(|it| audit_in(it))
        };
        if self.before(seat).iter().all(|proposal| audit_of(proposal.id()).is_none()) {
            return Err(Unreadable::NoRecords);
        }
        let (mut decided, last) = (Vec::new(), self.round >= LAST_ROUND);
        for proposal in self.proposals.iter_mut().filter(|it| it.proposer() != seat && it.standing == Standing::ToAudit)
        {
            let audit = audit_of(proposal.id()).unwrap_or(Audit {
                decision: Decision::LeftOut,
                rationale: None,
                required: None,
                duplicate_of: None,
            });
            let repeated = proposal.audits.last().is_some_and(|earlier| earlier.decision == audit.decision);
            proposal.standing = match audit.decision {
                Decision::Accept => Standing::Accepted,
                Decision::Reject => Standing::Rejected,
                _ if repeated || last || (seat == B && !self.has_a) => Standing::Disputed,
                Decision::LeftOut => Standing::Late,
                Decision::Revise | Decision::NeedsEvidence => Standing::ToRevise,
            };
            decided.push(format!(
                "{} {}",
                proposal.id(),
                serde_json::json!(audit.decision).as_str().unwrap_or_default()
            ));
            proposal.audits.push(audit);
        }
        self.note(seat, "audited", &decided);
        let claims = added.into_iter().filter_map(|record| Some((record.plain("id"), claim_in(record, None)?)));
        let ids: Vec<_> = claims.map(|(wish, claim)| self.add(seat, wish, claim, Standing::Late)).collect();
        if !ids.is_empty() {
            self.note(seat, "added", &ids);
        }
        Ok(())
    }

    /// Only a finding that has changed goes round again. One that has not is a disagreement.
    fn revise(&mut self, seat: SeatId, records: &[Record], last_chance: bool) -> Result<(), Unreadable> {
        let record_of =
            |id: &str| records.iter().find(|record| record.plain("id").and_then(id_in).as_deref() == Some(id));
        if !last_chance && self.before(seat).iter().all(|proposal| record_of(proposal.id()).is_none()) {
            return Err(Unreadable::NoRecords);
        }
        let mut done = Vec::new();
        for proposal in
            self.proposals.iter_mut().filter(|it| it.proposer() == seat && it.standing == Standing::ToRevise)
        {
            let record = record_of(proposal.id());
            let decision = record.and_then(|record| record.plain("decision").or(record.plain("title")));
            let changed =
                record.and_then(|record| claim_in(record, Some(&proposal.claim))).filter(|new| *new != proposal.claim);
            let what;
            (proposal.standing, what) = match changed {
                _ if decision.is_some_and(|word| word.to_lowercase().starts_with("withdraw")) => {
                    (Standing::Withdrawn, "withdrawn")
                }
                Some(claim) => {
                    proposal.claim = claim;
                    (Standing::Late, "changed")
                }
                None => (Standing::Disputed, "unchanged, so disputed"),
            };
            done.push(format!("{} {what}", proposal.id()));
        }
        self.note(seat, "revised", &done);
        Ok(())
    }

    /// Once a step has all its answers, moves on to the next in which anyone has something to do.
    fn advance(&mut self) {
        while self.awaited.is_empty() && (self.round, self.step) != (LAST_ROUND, Ask::Revise) {
            if self.step == Ask::Revise {
                self.round += 1;
                self.proposals
                    .iter_mut()
                    .filter(|it| it.standing == Standing::Late)
                    .for_each(|it| it.standing = Standing::ToAudit);
            }
            self.step = if self.step == Ask::Audit { Ask::Revise } else { Ask::Audit };
            self.awaited =
                [A, B].into_iter().filter(|&seat| (seat == B || self.has_a) && !self.before(seat).is_empty()).collect();
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        let with = |wanted: &[Standing]| {
            let mut found: Vec<_> = self.proposals.iter().filter(|it| wanted.contains(&it.standing)).cloned().collect();
            found.sort_by_key(|it| (it.claim.severity, it.proposer()));
            found
        };
        let lines =
            |round| self.log.iter().filter(|(at, _)| *at == round).map(|(_, line)| line.clone()).collect::<Vec<_>>();
        Conclusion {
            accepted: merged(with(&[Standing::Accepted])),
            disputed: with(&[Standing::Disputed, Standing::ToRevise]),
            removed: with(&[Standing::Rejected, Standing::Withdrawn]),
            unaudited: with(&[Standing::ToAudit, Standing::Late]),
            rounds: (1..=LAST_ROUND).map(lines).filter(|lines| !lines.is_empty()).collect(),
        }
    }
}

impl Panel for Peer {
    /// With one side absent the other still gives its own review, but there is nothing mutual left to do.
    fn questions(&self) -> Vec<(SeatId, Ask)> {
        let can_answer = |seat: &SeatId| self.absent.iter().all(|(absent, _)| absent != seat);
        self.awaited.iter().copied().filter(can_answer).map(|seat| (seat, self.step)).collect()
    }

    fn hear(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        let records = read_records(answer, &FIELDS);
        match self.step {
            Ask::Audit => self.audit(seat, &records),
            Ask::Revise => self.revise(seat, &records, last_chance),
            _ => self.propose(seat, answer, &records),
        }?;
        self.awaited.retain(|&awaited| awaited != seat);
        self.advance();
        Ok(())
    }

    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)> {
        &mut self.absent
    }

    fn found_fault(&self) -> bool {
        self.proposals.iter().any(|it| !matches!(it.standing, Standing::Rejected | Standing::Withdrawn))
    }
}

/// Joins the findings that an auditor called duplicates. The gravest, which comes first, speaks for them.
fn merged(accepted: Vec<Proposal>) -> Vec<Proposal> {
    let names = |a: &Proposal, b: &Proposal| {
        a.audits.iter().any(|audit| audit.duplicate_of.as_ref().is_some_and(|id| b.ids.contains(id)))
    };
    let mut groups: Vec<Proposal> = Vec::new();
    for proposal in accepted {
        let linked = |group: &Proposal| names(group, &proposal) || names(&proposal, group);
        let Some(first) = groups.iter().position(linked) else {
            groups.push(proposal);
            continue;
        };
        let joining: Vec<_> = groups.extract_if(first + 1.., |group| linked(group)).collect();
        for other in joining.into_iter().chain([proposal]) {
            let group = &mut groups[first];
            group.ids.extend(other.ids);
            group.audits.extend(other.audits);
            group.duplicates.extend([other.claim].into_iter().chain(other.duplicates));
        }
    }
    groups
}

impl From<Remark> for Claim {
    fn from(remark: Remark) -> Self {
        let (evidence, consequence, validation) = Default::default();
        Self {
            severity: gravity(remark.severity),
            location: remark.location,
            claim: remark.text,
            evidence,
            consequence,
            validation,
        }
    }
}

fn gravity(severity: Severity) -> Gravity {
    match severity {
        Severity::P0 | Severity::P1 => Gravity::High,
        Severity::P2 => Gravity::Medium,
        _ => Gravity::Low,
    }
}

fn id_in(text: &str) -> Option<String> {
    let is_id =
        |word: &&str| word.strip_prefix(['A', 'B', 'a', 'b']).is_some_and(|digits| digits.parse::<u16>().is_ok());
    text.split(|c: char| !c.is_ascii_alphanumeric()).find(is_id).map(str::to_uppercase)
}

/// What a revision leaves out stays as it was `before`.
fn claim_in(record: &Record, before: Option<&Claim>) -> Option<Claim> {
    let field = |name, old: Option<&Option<String>>| record.get(name).map(str::to_owned).or(old.cloned().flatten());
    let title = record.get("title").filter(|_| record.get("location").is_some());
    Some(Claim {
        severity: record
            .plain("severity")
            .and_then(read_severity)
            .map(gravity)
            .or(before.map(|it| it.severity))
            .unwrap_or(Gravity::Medium),
        location: record.plain("location").map(str::to_owned).or(before.and_then(|it| it.location.clone())),
        claim: record
            .get("claim")
            .or(before.map(|it| it.claim.as_str()))
            .or(title)
            .or(record.get("evidence"))?
            .to_owned(),
        evidence: field("evidence", before.map(|it| &it.evidence)),
        consequence: field("consequence", before.map(|it| &it.consequence)),
        validation: field("validation", before.map(|it| &it.validation)),
    })
}

/// An acceptance with a condition, or among other choices, is none.
fn audit_in(record: &Record) -> Option<Audit> {
    let said = record.plain("decision").or(record.plain("title"))?.to_uppercase().replace(['_', '*', '`'], " ");
    let word = said
        .split([':', '(', ',', '.', ';', '—', '–'])
        .next()?
        .split(" - ")
        .next()?
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let duplicate_of =
        record.get("duplicate").or(said.split_once("DUPLICATE OF").map(|(_, rest)| rest)).and_then(id_in);
    let decision = match word.as_str() {
        "ACCEPT" | "ACCEPTED" => Decision::Accept,
        "REJECT" | "REJECTED" => Decision::Reject,
        "NEEDS EVIDENCE" | "NEEDS-EVIDENCE" => Decision::NeedsEvidence,
        _ if word.starts_with("DUPLICATE") && duplicate_of.is_some() => Decision::Accept,
        _ if word == "REVISE" || word.starts_with("ACCEPT WITH") => Decision::Revise,
        _ => return None,
    };
    let text = |name| record.get(name).map(str::to_owned);
    Some(Audit {
        decision,
        rationale: text("rationale").or(text("title")),
        required: text("required change"),
        duplicate_of,
    })
}
