//! Weighs all that an answer says, whatever its format, and concludes.

use std::collections::HashSet;

use super::assessment::assess;
use super::entry::{Context, Entry, Form, Weight};
use super::statement::{Force, Statement};
use super::text::cited_id;
use super::topic::Subject;
use super::wording;
use crate::model::review::{Assessment, Remark, Review, Severity, Unreadable, Verdict};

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
        let Some(opinion) = assess(text) else { return };
        // Of two opinions on one subject, the harsher must not be lost.
        let record = |slot: &mut Option<Assessment>| {
            slot.take_if(|known| !known.lacking);
            slot.get_or_insert_with(|| opinion.clone());
        };
        if subject != Subject::Validation {
            record(&mut self.evidence);
        }
        if subject != Subject::Evidence {
            record(&mut self.validation);
        }
    }

    /// Records an entry, and returns the context of the next.
    pub fn enter(&mut self, entry: Entry, weight: Weight, context: Context) -> Context {
        self.template_echoed |= wording::echoes_template(&entry.plain);
        let next = context.after(&entry, weight);
        match weight {
            Weight::Finding | Weight::Settled => {}
            Weight::Count => self.expect_findings(),
            Weight::Likely | Weight::Suspect => self.doubt_a_pass(Unreadable::UnlistedFindings),
            Weight::Denial(_) | Weight::Possible | Weight::Aside => self.overhear(&entry.plain),
        }
        // `Please fix the issues above` gives the worker nothing to act on.
        let is_vague = entry.form == Form::Prose && entry.location.is_none() && !context.topic.lists_findings();
        if matches!(weight, Weight::Finding | Weight::Likely)
            || (matches!(weight, Weight::Suspect | Weight::Possible) && !is_vague)
        {
            self.candidates.push(Candidate {
                weight,
                is_listed: entry.form != Form::Prose,
                may_repeat: entry.form == Form::Row || !context.topic.lists_findings(),
                remark: Remark { severity: entry.severity(context.topic), location: entry.location, text: entry.text },
            });
        }
        next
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
