//! Whether a stretch of an answer is a finding.

use super::standing::Standing;
use super::tag::{Position, Tag};
use super::text::{cited_id, is_crossed, is_ticked, word_count};
use super::topic::Topic;
use super::wording::{self, Denial};
use crate::model::review::Severity;

pub struct Entry {
    pub form: Form,
    pub text: String,
    /// Without code blocks and quotations.
    pub plain: String,
    pub tag: Option<Tag>,
    pub location: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A list item, a record, a heading with its body, or a JSON element.
    Listed,
    Row,
    Prose,
}

/// Where an entry stands.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub topic: Topic,
    pub so_far: SoFar,
}

/// What a section has come to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SoFar {
    Nothing,
    /// It has said that there are no findings.
    Denied,
    /// Its last entry was a finding in a list.
    Listing,
    /// It has given findings, or denied only the grave ones.
    Answered,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Finding,
    /// A finding unless the reviewer passes the work, and then a reason to ask again.
    Likely,
    /// A reason to doubt a pass; a finding only if changes are asked for and nothing clearer is listed.
    Suspect,
    /// No reason to doubt a pass; a finding on the same terms.
    Possible,
    /// It counts findings that are listed elsewhere.
    Count,
    Denial(Denial),
    Settled,
    Aside,
}

impl Context {
    pub fn new(topic: Topic) -> Self {
        Self { topic, so_far: SoFar::Nothing }
    }

    pub fn awaits_findings(self) -> bool {
        self.topic.lists_findings() && self.so_far == SoFar::Nothing
    }

    pub fn after(self, entry: &Entry, weight: Weight) -> Self {
        let so_far = match (weight, self.so_far) {
            (Weight::Denial(Denial::Total), SoFar::Nothing) if entry.tag.is_none() => SoFar::Denied,
            (Weight::Denial(_) | Weight::Settled, SoFar::Denied) => SoFar::Denied,
            (Weight::Finding, _) | (Weight::Likely, SoFar::Listing) if entry.form == Form::Listed => SoFar::Listing,
            (Weight::Finding | Weight::Denial(_) | Weight::Settled, _) | (_, SoFar::Listing) => SoFar::Answered,
            (_, so_far) => so_far,
        };
        Self { so_far, ..self }
    }
}

impl Entry {
    pub fn weight(&self, context: Context) -> Weight {
        self.as_no_finding(context.topic)
            .or_else(|| self.as_earlier(context.topic))
            .unwrap_or_else(|| self.as_new(context))
    }

    pub fn severity(&self, topic: Topic) -> Severity {
        let of_section = if let Topic::Findings(severity) = topic { severity } else { None };
        let of_tag = self.tag.as_ref().and_then(|tag| tag.severity);
        let severity = if self.is_tagged(Position::Inner) { of_tag.or(of_section) } else { of_section.or(of_tag) };
        severity.unwrap_or(Severity::P2)
    }

    /// `None.`, `Critical: 0`, `High: 2`
    fn as_no_finding(&self, topic: Topic) -> Option<Weight> {
        let claim = match &self.tag {
            None | Some(Tag { position: Position::Incidental, .. }) => &self.plain,
            // `[P2] No issues are filed` is a finding, for all its first words.
            Some(tag) if self.location.is_some() || !wording::is_tally(&tag.rest) => return None,
            Some(tag) => &tag.rest,
        };
        if self.tag.is_none() && !claim.contains(char::is_alphanumeric) && !is_crossed(&self.text) {
            return Some(Weight::Denial(Denial::Total));
        }
        // `None` in backticks is the value.
        if self.text.starts_with('`') && word_count(claim) > 1 {
            return None;
        }
        let in_closing = || wording::closing_denial(claim).filter(|_| self.form == Form::Prose && self.tag.is_none());
        match wording::denial(claim).or_else(in_closing) {
            Some(Denial::WithException) if topic.lists_findings() || self.tag.is_some() => Some(Weight::Suspect),
            Some(_) if self.sounds_like_a_finding(topic) => Some(Weight::Suspect),
            Some(Denial::Partial) if wording::complains(claim) => Some(Weight::Suspect),
            Some(denial) => Some(Weight::Denial(denial)),
            None => {
                (wording::is_count(claim) && self.location.is_none() && (self.tag.is_some() || topic.lists_findings()))
                    .then_some(Weight::Count)
            }
        }
    }

    fn as_earlier(&self, topic: Topic) -> Option<Weight> {
        let is_listed = self.form != Form::Prose;
        Some(match Standing::of(&self.text, &self.plain, topic, self.is_tagged(Position::Leading)) {
            Standing::New => return None,
            Standing::Settled => Weight::Settled,
            Standing::Open if self.is_marked() => Weight::Finding,
            Standing::Open if cited_id(&self.plain).is_some() && (is_listed || self.plain.starts_with('f')) => {
                Weight::Finding
            }
            Standing::Open if is_listed && topic.holds_entries() => Weight::Finding,
            Standing::Unsure if self.is_marked() && topic.lists_findings() => Weight::Finding,
            Standing::Unsure if self.is_marked() || (is_listed && self.is_specific()) => Weight::Likely,
            Standing::Unsure if !is_listed && !self.is_specific() => return None,
            Standing::Open | Standing::Unsure => Weight::Suspect,
        })
    }

    fn as_new(&self, Context { topic, so_far }: Context) -> Weight {
        let is_listed = self.form != Form::Prose;
        let is_graded = self.tag.as_ref().is_some_and(|tag| tag.severity.is_some());
        match topic {
            Topic::Findings(_) if self.is_tagged(Position::Inner) => Weight::Finding,
            _ if self.is_marked() && is_graded => Weight::Finding,
            // `Problem:` may as well describe what the change solves.
            _ if self.is_marked() => Weight::Likely,
            _ if self.is_tagged(Position::Inner) => Weight::Suspect,
            Topic::Findings(_) if self.is_praise() => Weight::Possible,
            Topic::Findings(_) if is_listed && so_far == SoFar::Denied => Weight::Likely,
            Topic::Findings(_) if is_listed => Weight::Finding,
            Topic::Findings(_) if so_far != SoFar::Denied && self.is_specific() => Weight::Likely,
            Topic::Findings(Some(_)) if so_far == SoFar::Nothing => Weight::Likely,
            Topic::Findings(None) if so_far == SoFar::Nothing => Weight::Suspect,
            Topic::Assessment(_) => Weight::Aside,
            Topic::Untitled | Topic::Verdict if is_listed && so_far == SoFar::Listing && !self.is_praise() => {
                Weight::Likely
            }
            _ if self.sounds_like_a_finding(topic) => Weight::Suspect,
            Topic::Untitled | Topic::Verdict if is_listed || self.is_specific() => Weight::Possible,
            _ => Weight::Aside,
        }
    }

    fn is_tagged(&self, least: Position) -> bool {
        self.tag.as_ref().is_some_and(|tag| tag.position >= least)
    }

    /// Prose may talk about a `(P1)`, so there the tag has to come first, or follow a bold title.
    fn is_marked(&self) -> bool {
        let is_prose = self.form == Form::Prose && !self.text.starts_with("**");
        self.is_tagged(if is_prose { Position::Leading } else { Position::Inner })
    }

    fn is_specific(&self) -> bool {
        self.is_marked() || self.location.is_some() || cited_id(&self.plain).is_some()
    }

    fn is_praise(&self) -> bool {
        wording::approves(&self.plain) || (is_ticked(&self.text) && !self.text.starts_with('['))
    }

    fn sounds_like_a_finding(&self, topic: Topic) -> bool {
        let complains = topic != Topic::Checks && self.location.is_some() && wording::complains(&self.plain);
        complains || wording::demands(&self.plain) || (self.form != Form::Prose && is_crossed(&self.text))
    }
}
