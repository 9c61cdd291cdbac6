//! Weighs all that an answer says, whatever its format, and concludes.

use std::collections::HashSet;

use super::assessment::assess;
use super::standing::Standing;
use super::statement::{Force, Statement};
use super::tag::{Position, Tag};
use super::text::{cited_id, is_crossed, is_ticked};
use super::topic::{Subject, Topic};
use super::wording::{self, Denial};
use crate::model::review::{Assessment, Remark, Review, Severity, Unreadable, Verdict};

/// A stretch of the answer that may be one finding.
pub struct Entry {
    pub form: Form,
    pub text: String,
    /// Without code and quotations.
    pub plain: String,
    pub tag: Option<Tag>,
    pub location: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A list item, a heading with its body, or a JSON element.
    Listed,
    Row,
    Prose,
}

/// Where an entry stands.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub topic: Topic,
    /// What the section has come to so far.
    pub so_far: SoFar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SoFar {
    Nothing,
    /// It has said that there are no findings.
    Denied,
    /// It has listed findings, or denied only the grave ones.
    Answered,
}

impl Context {
    pub fn new(topic: Topic) -> Self {
        Self { topic, so_far: SoFar::Nothing }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Finding,
    /// A finding unless the reviewer passes the work, and then a reason to ask again.
    Likely,
    /// A reason to doubt a pass; a finding only if changes are asked for and nothing else is listed.
    Suspect,
    /// No reason to doubt a pass; a finding on the same terms.
    Possible,
    /// It counts findings that are listed elsewhere.
    Count,
    Denial(Denial),
    Settled,
    Aside,
}

impl Entry {
    pub fn weight(&self, context: Context) -> Weight {
        let Context { topic, so_far } = context;
        let position = self.tag.as_ref().map(|tag| tag.position);
        let claim =
            self.tag.as_ref().filter(|tag| tag.position == Position::Leading).map_or(&self.plain, |tag| &tag.rest);
        // `[P1] src/a.rs:3 No issue is raised when…` is a finding, for all its first words.
        let is_pinned = position == Some(Position::Leading) && (self.location.is_some() || claim.len() > 40);
        match wording::denial(claim).filter(|_| !is_pinned) {
            Some(Denial::WithException) if topic.lists_findings() => return Weight::Suspect,
            Some(denial) if position != Some(Position::Inner) => return Weight::Denial(denial),
            _ if wording::is_count(claim) && self.location.is_none() && !is_pinned => return Weight::Count,
            _ => {}
        }
        let is_listed = self.form != Form::Prose;
        let is_marked = position == Some(Position::Leading) || (position == Some(Position::Inner) && is_listed);
        let is_specific = is_marked || self.location.is_some() || cited_id(&self.plain).is_some();
        match Standing::of(&self.text, &self.plain, topic) {
            Standing::Settled => return Weight::Settled,
            Standing::Open if is_listed || is_marked || self.plain.starts_with('f') => return Weight::Finding,
            Standing::Unsure if is_marked && topic.lists_findings() => return Weight::Finding,
            Standing::Unsure if is_marked || (is_listed && is_specific) => return Weight::Likely,
            Standing::Open => return Weight::Suspect,
            Standing::Unsure if is_listed || is_specific => return Weight::Suspect,
            Standing::Unsure | Standing::New => {}
        }
        match topic {
            _ if is_marked => Weight::Finding,
            Topic::Findings(_) if position == Some(Position::Inner) => Weight::Finding,
            _ if position == Some(Position::Inner) => Weight::Suspect,
            Topic::Findings(_) if self.is_praise() => Weight::Possible,
            Topic::Findings(_) if so_far == SoFar::Denied && is_listed => Weight::Likely,
            Topic::Findings(_) if is_listed => Weight::Finding,
            Topic::Findings(severity) if so_far != SoFar::Denied && (is_specific || severity.is_some()) => {
                Weight::Likely
            }
            Topic::Findings(_) if so_far == SoFar::Nothing => Weight::Suspect,
            Topic::Assessment(_) => Weight::Aside,
            _ if self.sounds_like_a_finding(topic) => Weight::Suspect,
            Topic::Untitled | Topic::Verdict if is_listed || is_specific => Weight::Possible,
            _ => Weight::Aside,
        }
    }

    fn is_praise(&self) -> bool {
        wording::approves(&self.plain) || (is_ticked(&self.text) && !self.text.starts_with('['))
    }

    fn sounds_like_a_finding(&self, topic: Topic) -> bool {
        let complains = topic != Topic::Checks && self.location.is_some() && wording::complains(&self.plain);
        complains || wording::demands(&self.plain) || (self.form != Form::Prose && is_crossed(&self.text))
    }

    pub fn severity(&self, topic: Topic) -> Severity {
        let of_section = if let Topic::Findings(severity) = topic { severity } else { None };
        match &self.tag {
            Some(Tag { severity, position: Position::Incidental, .. }) => of_section.or(*severity),
            Some(tag) => tag.severity.or(of_section),
            None => of_section,
        }
        .unwrap_or(Severity::P2)
    }
}

struct Candidate {
    remark: Remark,
    weight: Weight,
    is_listed: bool,
    /// It stands in a table or outside the findings, so it may only sum up a finding given in full elsewhere.
    may_repeat: bool,
}

#[derive(Default)]
pub struct Ledger {
    statements: Vec<(Force, Statement)>,
    candidates: Vec<Candidate>,
    evidence: Option<Assessment>,
    validation: Option<Assessment>,
    findings_promised: bool,
    template_echoed: bool,
    /// What makes the answer unreadable if it comes to a pass.
    doubt: Option<Unreadable>,
}

impl Ledger {
    pub fn state(&mut self, force: Force, statement: Statement) {
        self.findings_promised |= statement == Statement::PassWithRemarks;
        self.statements.push((force, statement));
    }

    pub fn doubt_a_pass(&mut self, reason: Unreadable) {
        self.doubt.get_or_insert(reason);
    }

    pub fn expect_findings(&mut self) {
        self.findings_promised = true;
    }

    /// Takes note of plain words that are part of no finding.
    pub fn overhear(&mut self, plain: &str) {
        self.findings_promised |= wording::promises_findings(plain);
        if wording::undermines_pass(plain) {
            self.doubt_a_pass(Unreadable::Unclear);
        }
    }

    /// Takes note of a plain title or verdict line, which may slip a complaint in.
    pub fn overhear_closely(&mut self, plain: &str) {
        self.overhear(plain);
        if wording::demands(plain) {
            self.doubt_a_pass(Unreadable::UnlistedFindings);
        }
    }

    pub fn assess(&mut self, subject: Subject, text: &str) {
        let slots = [(Subject::Validation, &mut self.evidence), (Subject::Evidence, &mut self.validation)];
        for (other, slot) in slots {
            // Of two opinions on one subject, the harsher must not be lost.
            if subject != other && !slot.as_ref().is_some_and(|known| known.lacking) {
                *slot = assess(text).or(slot.take());
            }
        }
    }

    pub fn enter(&mut self, entry: Entry, weight: Weight, context: &mut Context) {
        self.template_echoed |= wording::echoes_template(&entry.plain);
        context.so_far = match weight {
            Weight::Denial(Denial::Total) if entry.tag.is_none() && context.so_far == SoFar::Nothing => SoFar::Denied,
            Weight::Denial(_) | Weight::Settled if context.so_far == SoFar::Denied => SoFar::Denied,
            Weight::Finding | Weight::Denial(_) | Weight::Settled => SoFar::Answered,
            _ => context.so_far,
        };
        match weight {
            Weight::Finding | Weight::Settled => {}
            Weight::Count => self.expect_findings(),
            Weight::Likely | Weight::Suspect => self.doubt_a_pass(Unreadable::UnlistedFindings),
            Weight::Denial(_) if entry.sounds_like_a_finding(context.topic) => {
                self.doubt_a_pass(Unreadable::UnlistedFindings)
            }
            Weight::Denial(_) | Weight::Possible | Weight::Aside => self.overhear(&entry.plain),
        }
        if matches!(weight, Weight::Finding | Weight::Likely | Weight::Suspect | Weight::Possible) {
            self.candidates.push(Candidate {
                weight,
                is_listed: entry.form != Form::Prose,
                may_repeat: entry.form == Form::Row || !context.topic.lists_findings(),
                remark: Remark { severity: entry.severity(context.topic), location: entry.location, text: entry.text },
            });
        }
    }

    pub fn close(self) -> Result<Review, Unreadable> {
        let stated = self.stated()?;
        let findings = without_repeats(chosen(self.candidates, stated));
        let review = Review { stated, findings, evidence: self.evidence, validation: self.validation };
        match self.doubt {
            _ if self.template_echoed => Err(Unreadable::Unclear),
            _ if review.verdict() != Ok(Verdict::Pass) => Ok(review),
            Some(reason) => Err(reason),
            None if self.findings_promised && review.findings.is_empty() => Err(Unreadable::UnlistedFindings),
            None => Ok(review),
        }
    }

    fn stated(&self) -> Result<Verdict, Unreadable> {
        let has_firm = self.statements.iter().any(|(force, _)| *force == Force::Firm);
        let firm_pass = self.statements.iter().any(|(force, statement)| *force == Force::Firm && statement.passes());
        // A loose statement yields to a firm one, but may still spoil a pass.
        let binding = self.statements.iter().filter(|(force, _)| *force == Force::Firm || !has_firm || firm_pass);
        let verdicts: Option<Vec<Verdict>> = binding.map(|(_, statement)| statement.verdict()).collect();
        match verdicts.ok_or(Unreadable::Unclear)?.as_slice() {
            [] => Err(Unreadable::NoVerdict),
            [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(*first),
            _ => Err(Unreadable::Contradictory),
        }
    }
}

/// The less clearly findings are marked, the more the verdict has to vouch for them.
fn chosen(mut candidates: Vec<Candidate>, stated: Verdict) -> Vec<Candidate> {
    let is_clear = |candidate: &Candidate| match candidate.weight {
        Weight::Likely => stated != Verdict::Pass,
        weight => weight == Weight::Finding,
    };
    if stated != Verdict::Issues || candidates.iter().any(is_clear) {
        candidates.retain(is_clear);
    } else if candidates.iter().any(|candidate| candidate.is_listed) {
        candidates.retain(|candidate| candidate.is_listed);
    }
    candidates
}

fn without_repeats(candidates: Vec<Candidate>) -> Vec<Remark> {
    let in_full = || candidates.iter().filter(|candidate| !candidate.may_repeat).map(|candidate| &candidate.remark);
    let blocking = in_full().filter(|remark| remark.severity != Severity::StyleOnly);
    let ids: HashSet<u32> = blocking.filter_map(|remark| cited_id(&remark.text)).collect();
    let place = |remark: &Remark| Some((remark.severity.name(), remark.location.clone()?));
    let places: HashSet<_> = in_full().filter_map(place).collect();
    let repeats = |remark: &Remark| {
        cited_id(&remark.text).is_some_and(|id| ids.contains(&id))
            || place(remark).is_some_and(|at| places.contains(&at))
    };
    let kept = candidates.into_iter().filter(|candidate| !(candidate.may_repeat && repeats(&candidate.remark)));
    kept.map(|candidate| candidate.remark).collect()
}
