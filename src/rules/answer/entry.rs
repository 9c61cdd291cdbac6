//! Whether a stretch of an answer is a finding.

use super::earlier::EarlierStatus;
use super::tag::{Position, Tag};
use super::text::{cited_id, is_ticked, word_count};
use super::topic::Topic;
use super::wording;
use crate::model::review::Severity;

/// A list item, paragraph, row or JSON element that may be a finding.
pub struct ReviewEntry {
    pub layout: Layout,
    pub text: String,
    /// Without code blocks and quotations.
    pub plain: String,
    pub tag: Option<Tag>,
    pub location: Option<String>,
}

/// How an entry is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A list item, a record, a heading with its body, or a JSON element.
    Listed,
    Row,
    Prose,
}

/// Where an entry stands.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub topic: Topic,
    pub so_far: SectionState,
}

/// What a section has come to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SectionState {
    Nothing,
    /// It has said that there are no findings.
    Denied,
    /// Its last entry was a finding in a list.
    Listing,
    /// It has given findings.
    Answered,
}

/// How surely an entry is a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    Finding,
    /// A finding unless the reviewer passes the work. Then it may be praise, and the reviewer is asked.
    Likely,
    /// A finding only if changes are asked for and nothing clearer is listed.
    Possible,
    /// It says that there are no findings.
    Denial,
    Settled,
    Aside,
}

impl Context {
    pub fn new(topic: Topic) -> Self {
        Self { topic, so_far: SectionState::Nothing }
    }

    pub fn after(self, entry: &ReviewEntry, weight: Certainty) -> Self {
        let so_far = match (weight, self.so_far) {
            (Certainty::Denial, SectionState::Nothing) if entry.tag.is_none() => SectionState::Denied,
            (Certainty::Denial | Certainty::Settled, SectionState::Denied) => SectionState::Denied,
            (Certainty::Finding | Certainty::Likely, _) if entry.layout == Layout::Listed => SectionState::Listing,
            (Certainty::Finding | Certainty::Denial | Certainty::Settled, _) | (_, SectionState::Listing) => {
                SectionState::Answered
            }
            (_, so_far) => so_far,
        };
        Self { so_far, ..self }
    }
}

impl ReviewEntry {
    pub fn weight(&self, context: Context) -> Certainty {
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
    fn as_no_finding(&self, topic: Topic) -> Option<Certainty> {
        let claim = match &self.tag {
            None | Some(Tag { position: Position::Incidental, .. }) => &self.plain,
            // `[P2] No issues are filed` is a finding, for all its first words.
            Some(tag) if self.location.is_some() || !wording::is_tally(&tag.rest) => return None,
            Some(tag) => &tag.rest,
        };
        if self.tag.is_none() && !claim.contains(char::is_alphanumeric) {
            return Some(Certainty::Denial);
        }
        // `None` in backticks is the value.
        if self.text.starts_with('`') && word_count(claim) > 1 {
            return None;
        }
        let is_count =
            wording::is_count(claim) && self.location.is_none() && (self.tag.is_some() || topic.lists_findings());
        if wording::denies(claim) { Some(Certainty::Denial) } else { is_count.then_some(Certainty::Aside) }
    }

    fn as_earlier(&self, topic: Topic) -> Option<Certainty> {
        let is_listed = self.layout != Layout::Prose;
        Some(match EarlierStatus::of(&self.text, &self.plain, topic, self.is_tagged(Position::Leading)) {
            EarlierStatus::New => return None,
            EarlierStatus::Settled => Certainty::Settled,
            EarlierStatus::Open if self.is_marked() => Certainty::Finding,
            EarlierStatus::Open if cited_id(&self.plain).is_some() && (is_listed || self.plain.starts_with('f')) => {
                Certainty::Finding
            }
            EarlierStatus::Open if is_listed && topic.holds_entries() => Certainty::Finding,
            EarlierStatus::Unsure if self.is_marked() && topic.lists_findings() => Certainty::Finding,
            EarlierStatus::Unsure if self.is_marked() || (is_listed && self.is_specific()) => Certainty::Likely,
            EarlierStatus::Unsure if !is_listed && !self.is_specific() => return None,
            EarlierStatus::Open | EarlierStatus::Unsure => Certainty::Possible,
        })
    }

    fn as_new(&self, Context { topic, so_far }: Context) -> Certainty {
        let is_listed = self.layout != Layout::Prose;
        let is_graded = self.tag.as_ref().is_some_and(|tag| tag.severity.is_some());
        match topic {
            Topic::Findings(_) if self.is_tagged(Position::Inner) => Certainty::Finding,
            _ if self.is_marked() && is_graded => Certainty::Finding,
            // `Problem:` may as well describe what the change solves.
            _ if self.is_marked() => Certainty::Likely,
            _ if self.is_tagged(Position::Inner) => Certainty::Possible,
            Topic::Findings(_) if self.is_praise() => Certainty::Aside,
            Topic::Findings(Some(_)) if is_listed && so_far != SectionState::Denied => Certainty::Finding,
            Topic::Findings(_) if is_listed => Certainty::Likely,
            Topic::Findings(_) if so_far != SectionState::Denied && self.is_specific() => Certainty::Likely,
            Topic::Findings(Some(_)) if so_far == SectionState::Nothing => Certainty::Likely,
            Topic::Findings(None) if so_far == SectionState::Nothing => Certainty::Possible,
            Topic::Assessment(_) => Certainty::Aside,
            Topic::Untitled | Topic::Verdict if is_listed && so_far == SectionState::Listing && !self.is_praise() => {
                Certainty::Likely
            }
            _ if self.is_praise() => Certainty::Aside,
            Topic::Notes if self.is_specific() => Certainty::Possible,
            Topic::Untitled | Topic::Verdict if is_listed || self.is_specific() => Certainty::Possible,
            _ => Certainty::Aside,
        }
    }

    fn is_tagged(&self, least: Position) -> bool {
        self.tag.as_ref().is_some_and(|tag| tag.position >= least)
    }

    /// Prose may talk about a `(P1)`, so there the tag has to come first, or follow a bold title.
    fn is_marked(&self) -> bool {
        let is_prose = self.layout == Layout::Prose && !self.text.starts_with("**");
        self.is_tagged(if is_prose { Position::Leading } else { Position::Inner })
    }

    fn is_specific(&self) -> bool {
        self.is_marked() || self.location.is_some() || cited_id(&self.plain).is_some()
    }

    fn is_praise(&self) -> bool {
        wording::approves(&self.plain) || (is_ticked(&self.text) && !self.text.starts_with('['))
    }
}
