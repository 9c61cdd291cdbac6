//! Collects the verdicts, findings and ratings of an answer, whatever its format, and makes a review of them.

use std::collections::HashSet;
use std::ops::Range;

use super::assessment::assess;
use super::entry::{Certainty, Context, Layout, ReviewEntry};
use super::statement::{LabelStrength, StatedVerdict};
use super::text::cited_id;
use super::topic::RatingSubject;
use super::wording;
use crate::model::review::{Assessment, Remark, Review, Severity, Unreadable, Verdict};

/// Where a part of the answer stands: in Markdown its bytes, and in JSON its place among the values.
#[derive(Debug, Clone, Default)]
pub struct Extent {
    pub whole: Range<usize>,
    /// Its first line, with those onto which a sentence wraps. The rest is a guess, on which no pass may rest.
    pub certain: Range<usize>,
}

impl From<Range<usize>> for Extent {
    fn from(whole: Range<usize>) -> Self {
        Self { certain: whole.clone(), whole }
    }
}

struct Candidate {
    remark: Remark,
    extent: Extent,
    weight: Certainty,
    is_listed: bool,
    /// It stands in a table or outside the findings, so it may only sum up a finding given in full elsewhere.
    may_repeat: bool,
}

/// What has been read of one answer so far.
#[derive(Default)]
pub struct Collector {
    statements: Vec<(LabelStrength, StatedVerdict)>,
    candidates: Vec<Candidate>,
    evidence: Option<(Assessment, Extent)>,
    validation: Option<(Assessment, Extent)>,
    template_echoed: bool,
}

impl Collector {
    pub fn state(&mut self, force: LabelStrength, statement: StatedVerdict) {
        self.statements.push((force, statement));
    }

    pub fn has_verdict(&self) -> bool {
        !self.statements.is_empty()
    }

    pub fn assess(&mut self, subject: RatingSubject, text: &str, extent: &Extent) {
        let Some(opinion) = assess(text) else { return };
        // Of two opinions on one subject, the harsher must not be lost.
        let record = |slot: &mut Option<(Assessment, Extent)>| {
            slot.take_if(|(known, _)| !known.lacking);
            slot.get_or_insert_with(|| (opinion.clone(), extent.clone()));
        };
        if subject != RatingSubject::Validation {
            record(&mut self.evidence);
        }
        if subject != RatingSubject::Evidence {
            record(&mut self.validation);
        }
    }

    /// Records an entry, and returns the context of the next.
    pub fn enter(&mut self, entry: ReviewEntry, extent: Extent, weight: Certainty, context: Context) -> Context {
        self.template_echoed |= wording::echoes_template(&entry.plain);
        let next = context.after(&entry, weight);
        // `Please fix the issues above` gives the worker nothing to act on.
        let is_vague = entry.layout == Layout::Prose && entry.location.is_none() && !context.topic.lists_findings();
        if matches!(weight, Certainty::Finding | Certainty::Likely) || (weight == Certainty::Possible && !is_vague) {
            self.candidates.push(Candidate {
                extent,
                weight,
                is_listed: entry.layout != Layout::Prose,
                may_repeat: entry.layout == Layout::Row || !context.topic.lists_findings(),
                remark: Remark { severity: entry.severity(context.topic), location: entry.location, text: entry.text },
            });
        }
        next
    }

    /// `other_words` gives what the answer says outside the form and the given ranges.
    pub fn close(self, other_words: impl Fn(&[Range<usize>], Verdict) -> String) -> Result<Review, Unreadable> {
        let stated = self.stated()?;
        if self.template_echoed {
            return Err(Unreadable::Unclear);
        }
        let findings = without_repeats(chosen(self.candidates, stated));
        let weak = self.evidence.iter().chain(&self.validation).filter(|(assessment, _)| assessment.lacking);
        let taken = findings.iter().map(|finding| &finding.extent).chain(weak.map(|(_, extent)| extent));
        let (whole, certain): (Vec<_>, Vec<_>) = taken.map(|it| (it.whole.clone(), it.certain.clone())).unzip();
        Ok(Review {
            stated,
            findings: findings.into_iter().map(|finding| finding.remark).collect(),
            evidence: self.evidence.map(|(assessment, _)| assessment),
            validation: self.validation.map(|(assessment, _)| assessment),
            other_words: other_words(&whole, stated),
            is_plain: other_words(&certain, stated).is_empty(),
        })
    }

    fn stated(&self) -> Result<Verdict, Unreadable> {
        let has_firm = self.statements.iter().any(|(force, _)| *force == LabelStrength::Firm);
        let firm_pass =
            self.statements.iter().any(|(force, statement)| *force == LabelStrength::Firm && statement.passes());
        // A loose statement yields to a firm one, but may still contradict a pass.
        let binding =
            self.statements.iter().filter(|(force, _)| *force == LabelStrength::Firm || !has_firm || firm_pass);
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
        Certainty::Likely => stated != Verdict::Pass,
        weight => weight == Certainty::Finding,
    };
    if stated != Verdict::Issues || candidates.iter().any(is_clear) {
        candidates.retain(is_clear);
    } else if candidates.iter().any(|candidate| candidate.is_listed) {
        candidates.retain(|candidate| candidate.is_listed);
    }
    candidates
}

fn without_repeats(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let in_full = || candidates.iter().filter(|candidate| !candidate.may_repeat).map(|candidate| &candidate.remark);
    let blocking = in_full().filter(|remark| remark.severity != Severity::StyleOnly);
    let ids: HashSet<u32> = blocking.filter_map(|remark| cited_id(&remark.text)).collect();
    let place = |remark: &Remark| Some((remark.severity.name(), remark.location.clone()?));
    let places: HashSet<_> = in_full().filter_map(place).collect();
    let repeats = |remark: &Remark| {
        cited_id(&remark.text).is_some_and(|id| ids.contains(&id))
            || place(remark).is_some_and(|at| places.contains(&at))
    };
    candidates.retain(|candidate| !(candidate.may_repeat && repeats(&candidate.remark)));
    candidates
}
