//! Collects the verdicts, entries and ratings of an answer, whatever its format, and makes a review of them.

use std::ops::Range;

use super::assessment::assess;
use super::entry::{Entry, Sign};
use super::form;
use super::topic::{RatingSubject, Topic};
use super::verdict::{LabelStrength, Stated};
use crate::model::review::{Assessment, Remark, Review, Unreadable, Verdict};

/// Where a part of the answer stands: a range of bytes in Markdown, and a range of values in JSON.
#[derive(Debug, Clone, Default)]
pub struct Extent {
    pub whole: Range<usize>,
    /// The first line, and those onto which its sentence wraps. Later lines may be about something else, so they
    /// rule out a plain pass.
    pub certain: Range<usize>,
}

impl From<Range<usize>> for Extent {
    fn from(whole: Range<usize>) -> Self {
        Self { certain: whole.clone(), whole }
    }
}

/// What has been read of one answer so far.
#[derive(Default)]
pub struct Collector {
    verdicts: Vec<(LabelStrength, Stated)>,
    entries: Vec<(Entry, Topic, Extent)>,
    evidence: Option<(Assessment, Extent)>,
    validation: Option<(Assessment, Extent)>,
}

impl Collector {
    pub fn state(&mut self, strength: LabelStrength, stated: Stated) {
        self.verdicts.push((strength, stated));
    }

    pub fn has_verdict(&self) -> bool {
        !self.verdicts.is_empty()
    }

    pub fn assess(&mut self, subject: RatingSubject, text: &str, extent: &Extent) {
        let Some(opinion) = assess(text) else { return };
        // A later good rating must not replace a weak one on the same subject.
        let record = |slot: &mut Option<(Assessment, Extent)>| {
            if slot.as_ref().is_none_or(|(known, _)| !known.lacking) {
                *slot = Some((opinion.clone(), extent.clone()));
            }
        };
        if subject != RatingSubject::Validation {
            record(&mut self.evidence);
        }
        if subject != RatingSubject::Evidence {
            record(&mut self.validation);
        }
    }

    pub fn enter(&mut self, entry: Entry, topic: Topic, extent: Extent) {
        self.entries.push((entry, topic, extent));
    }

    /// If changes are requested, an entry needs the `least` sign to be a finding. Otherwise it needs a strong one: the
    /// rest stays among the other words, which rule out a pass and have the reviewer asked.
    ///
    /// `other_words` gives what the answer says outside the form and the given ranges.
    pub fn close(
        self,
        least: Sign,
        other_words: impl Fn(&[Range<usize>], Verdict) -> String,
    ) -> Result<Review, Unreadable> {
        let stated = self.stated()?;
        let least = if stated == Verdict::Issues { least } else { Sign::Strong };
        let (mut findings, mut whole, mut certain) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, topic, extent) in self.entries {
            if form::is_placeholder(&entry.text) {
                return Err(Unreadable::Unclear);
            } else if entry.sign(topic) < Some(least) {
                continue;
            }
            if entry.is_certain(topic, stated) {
                certain.push(extent.certain);
            }
            whole.push(extent.whole);
            findings.push(Remark { severity: entry.severity(topic), location: entry.location, text: entry.text });
        }
        for (_, extent) in self.evidence.iter().chain(&self.validation).filter(|(rating, _)| rating.lacking) {
            whole.push(extent.whole.clone());
            certain.push(extent.certain.clone());
        }
        Ok(Review {
            stated,
            findings,
            evidence: self.evidence.map(|(assessment, _)| assessment),
            validation: self.validation.map(|(assessment, _)| assessment),
            other_words: other_words(&whole, stated),
            is_plain: other_words(&certain, stated).is_empty(),
        })
    }

    fn stated(&self) -> Result<Verdict, Unreadable> {
        let firm = || self.verdicts.iter().filter(|(strength, _)| *strength == LabelStrength::Firm);
        // A loose label yields to a firm one, but may still contradict a pass.
        let loose_counts = firm().next().is_none() || firm().any(|(_, stated)| stated.passes());
        let counts = |strength| strength == LabelStrength::Firm || loose_counts;
        let binding: Vec<Stated> = self.verdicts.iter().filter(|it| counts(it.0)).map(|it| it.1).collect();
        match binding.first() {
            None => Err(Unreadable::NoVerdict),
            _ if binding.contains(&Stated::Unclear) => Err(Unreadable::Unclear),
            Some(&Stated::Clear(verdict)) if binding.iter().all(|it| *it == Stated::Clear(verdict)) => Ok(verdict),
            Some(_) => Err(Unreadable::Contradictory),
        }
    }
}
