//! Collects the verdicts, entries and ratings of an answer, whatever its format, and makes a review of them.

use std::ops::Range;

use super::assessment::assess;
use super::form;
use super::statement::{LabelStrength, StatedVerdict};
use super::tag::{Position, Tag, is_tally};
use super::text::{after_id, after_label, pattern, plain, split_label};
use super::topic::{RatingSubject, Topic};
use crate::model::review::{Assessment, Remark, Review, Severity, Unreadable, Verdict};

pattern!(
    /// The request's two words for a finding to leave out, right after its id. Captures any further words.
    SETTLED = r"^(?:\W|f[0-9]+|and )*(?:is |are )?(?:fixed|waived)\b\W*(.*)"
);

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

/// A list item, paragraph, heading, row, record or JSON element, which may be a finding.
pub struct Entry {
    pub text: String,
    pub tag: Option<Tag>,
    pub location: Option<String>,
    /// It is not a paragraph or a heading.
    pub is_listed: bool,
    /// It is a list item with a place and a single clause, as the form asks.
    pub is_one_clause: bool,
}

/// What makes an entry a finding, from the weakest sign to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It only stands in a list.
    Item,
    /// It names a place outside the findings, or is a paragraph among them.
    Weak,
    /// It has a severity, or stands among the findings as an item or with a place.
    Strong,
}

impl Entry {
    pub fn sign(&self, topic: Topic) -> Option<Sign> {
        let is_blank = !self.text.contains(char::is_alphanumeric);
        let words = plain(&self.text);
        let is_marked = self.tag.is_some_and(Tag::marks);
        if let Some(said) = after_id(&words).filter(|_| !is_marked) {
            return match SETTLED.captures(said) {
                None => Some(Sign::Strong),
                Some(settled) if settled[1].is_empty() => None,
                Some(_) => Some(Sign::Weak),
            };
        }
        match topic {
            _ if self.says_none() || (self.location.is_none() && (is_blank || is_tally(&words))) => None,
            _ if is_marked => Some(Sign::Strong),
            Topic::Rating(_) => None,
            Topic::Findings(_) if self.is_listed || self.location.is_some() => Some(Sign::Strong),
            Topic::Findings(_) => Some(Sign::Weak),
            _ if self.location.is_some() => Some(Sign::Weak),
            _ => self.is_listed.then_some(Sign::Item),
        }
    }

    pub fn severity(&self, topic: Topic) -> Severity {
        let own = self.tag.filter(|tag| tag.marks() || topic.severity().is_none());
        own.map(|tag| tag.severity).or(topic.severity()).unwrap_or(Severity::P2)
    }

    /// Whether it opens with the form's `None.`, perhaps behind a title such as `Nits:`, and lacks a severity or a place.
    pub fn says_none(&self) -> bool {
        let has_title = split_label(&plain(&self.text)).is_some_and(|(label, _)| Topic::of_title(label).is_some());
        let value = if has_title { after_label(&self.text) } else { &self.text };
        (self.tag.is_none() || self.location.is_none()) && form::opens_with_none(value)
    }
}

/// What has been read of one answer so far.
#[derive(Default)]
pub struct Collector {
    statements: Vec<(LabelStrength, StatedVerdict)>,
    entries: Vec<(Entry, Topic, Extent)>,
    evidence: Option<(Assessment, Extent)>,
    validation: Option<(Assessment, Extent)>,
}

impl Collector {
    pub fn state(&mut self, strength: LabelStrength, statement: StatedVerdict) {
        self.statements.push((strength, statement));
    }

    pub fn has_verdict(&self) -> bool {
        !self.statements.is_empty()
    }

    pub fn assess(&mut self, subject: RatingSubject, text: &str, extent: &Extent) {
        let Some(opinion) = assess(text) else { return };
        // Of two opinions on one subject, the harsher must not be lost.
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
            // A finding that does not block may leave a pass standing, so its severity must be the reviewer's choice.
            let is_graded = entry.tag.is_some_and(Tag::marks) || topic.severity().is_some();
            let leads = entry.tag.is_some_and(|tag| tag.position == Position::Leading);
            let is_certain = match entry.severity(topic) {
                Severity::StyleOnly => leads && topic.lists_findings() && entry.is_one_clause,
                // The earlier finding may be graver than the default severity.
                _ if !is_graded && after_id(&plain(&entry.text)).is_some() => false,
                _ => leads || (entry.is_listed && (is_graded || stated == Verdict::Issues)),
            };
            if is_certain {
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
        let firm = || self.statements.iter().filter(|(strength, _)| *strength == LabelStrength::Firm);
        // A loose statement yields to a firm one, but may still contradict a pass.
        let loose_counts = firm().next().is_none() || firm().any(|(_, statement)| statement.passes());
        let binding = self.statements.iter().filter(|(strength, _)| *strength == LabelStrength::Firm || loose_counts);
        let verdicts: Option<Vec<Verdict>> = binding.map(|(_, statement)| statement.verdict()).collect();
        match verdicts.ok_or(Unreadable::Unclear)?.as_slice() {
            [] => Err(Unreadable::NoVerdict),
            [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(*first),
            _ => Err(Unreadable::Contradictory),
        }
    }
}
