//! Tells the title of a section from the title of a finding.

use super::Walk;
use super::extent::{field_of, opening_tag};
use crate::rules::answer::entry::SectionState;
use crate::rules::answer::location::first_place;
use crate::rules::answer::outline::{Kind, Line};
use crate::rules::answer::tag::{Position, grade};
use crate::rules::answer::text::{cited_id, pattern, split_label, word_count};
use crate::rules::answer::topic::{Field, Topic};
use crate::rules::answer::wording;

/// So many lines below a heading tell what it heads. A bound keeps the walk linear.
const LOOK_AHEAD: usize = 12;

pattern!(NUMBERED = r"^(?:#?[0-9]+[.):]|\[?[a-z][0-9]+\b)");

impl<'a> Walk<'a> {
    /// Takes the current line as a heading, a label or an introduction, if it is one.
    pub(super) fn title(&mut self, line: &'a Line<'a>) -> bool {
        let is_title = self.known_title(line)
            || self.label_with_value(line)
            || match line.kind {
                Kind::Heading(_) => self.other_heading(line),
                Kind::Item => self.only_groups(line),
                _ => self.introduction(line),
            };
        if is_title && self.context().so_far == SectionState::Listing {
            self.context_mut().so_far = SectionState::Answered;
        }
        is_title
    }

    /// `## Findings`, `**Nits**`, `Validation Review:`
    fn known_title(&mut self, line: &Line) -> bool {
        let outer = self.context().topic;
        let has_no_value = split_label(&line.plain).is_some_and(|(_, value)| value.is_empty());
        let looks_like_title = match line.kind {
            Kind::Heading(_) => true,
            Kind::Item => has_no_value && self.next().is_some_and(|next| next.is_nested() && next.depth >= line.depth),
            _ => {
                has_no_value && (self.introduces(line) || (!line.plain.ends_with('.') && word_count(&line.plain) <= 3))
            }
        };
        let Some(topic) = looks_like_title.then(|| Topic::of_title(&line.plain)).flatten() else { return false };
        let is_numbered = outer.holds_entries() && (line.numbered || NUMBERED.is_match(&line.plain));
        let is_tagged = opening_tag(line).is_some_and(|tag| match tag.position {
            Position::Leading => word_count(&tag.rest) > 2 || (word_count(&tag.rest) > 0 && !topic.lists_findings()),
            _ => !topic.lists_findings(),
        });
        let is_a_finding = is_tagged || is_specific(line) || (is_numbered && word_count(&line.plain) > 2);
        let may_open = match (outer, topic) {
            // `Tests:` does not cut an assessment short, nor does a finding about `Validation` start one.
            (Topic::Assessment(_), Topic::Checks | Topic::Notes) => line.is_heading() && !line.is_bold(),
            (Topic::Findings(_), Topic::Checks | Topic::Notes | Topic::Assessment(_)) => {
                line.kind != Kind::Item && !self.has_severity_field()
            }
            _ => true,
        };
        let opens = may_open && !is_a_finding;
        if opens {
            let is_only_a_grade = grade(&line.plain).is_some();
            self.open(
                line,
                if outer == Topic::Settled && is_only_a_grade { outer } else { topic.within(outer) },
                false,
            );
        }
        opens
    }

    /// `Findings: none`, `Validation: weak`. The value is left to be read as an entry, unless it only counts.
    fn label_with_value(&mut self, line: &Line) -> bool {
        let Some((label, value)) = split_label(&line.plain).filter(|(_, value)| !value.is_empty()) else {
            return false;
        };
        let Some(topic) = Topic::of_title(label) else { return false };
        let outer = self.context().topic;
        let is_item = line.kind == Kind::Item;
        let opens = match topic {
            // A lone `Validation:` may be the name of a check, or the theme of a finding.
            Topic::Assessment(_) if label.contains(' ') => outer != topic,
            Topic::Assessment(_) => outer != topic && outer != Topic::Checks && !(is_item && outer.lists_findings()),
            Topic::Findings(_) if is_item && matches!(outer, Topic::Checks | Topic::Assessment(_)) => false,
            Topic::Findings(_) => grade(label).is_none() && field_of(line).is_none(),
            Topic::Earlier => !is_item,
            _ => false,
        };
        if !opens {
            return false;
        }
        self.open(line, topic, true);
        let denies = topic.holds_entries() && wording::denies(value);
        if denies {
            self.context_mut().so_far = SectionState::Denied;
        }
        denies || (topic.lists_findings() && wording::is_count(value))
    }

    /// A heading in no known words groups what is below it, unless it is the title of one finding.
    fn other_heading(&mut self, line: &Line) -> bool {
        let outer = self.context().topic;
        if self.heads_an_entry(line) {
            return false;
        }
        let inherits = outer.holds_entries() || matches!(outer, Topic::Checks | Topic::Notes);
        let is_within = matches!(outer, Topic::Assessment(_)) || (line.is_bold() && outer != Topic::Untitled);
        if !is_within {
            self.open(line, if inherits { outer } else { Topic::Untitled }, false);
        }
        if wording::denies(&line.plain) {
            self.context_mut().so_far = SectionState::Denied;
        }
        true
    }

    fn heads_an_entry(&self, line: &Line) -> bool {
        if opening_tag(line).is_some() || cited_id(&line.plain).is_some() {
            return true;
        }
        let first = self.body().next();
        let first_field = first.and_then(field_of);
        let lists_tagged =
            |first: &Line| first.kind == Kind::Item && first_field.is_none() && opening_tag(first).is_some();
        if first.is_some_and(lists_tagged) || first_field == Some(Field::Id) {
            return false;
        }
        let is_denied = first.is_some_and(|first| wording::denies(&first.plain) || wording::approves(&first.plain));
        let is_particular = NUMBERED.is_match(&line.plain) || first_field.is_some() || is_specific(line);
        let is_sentence = word_count(&line.plain) > 3 && !wording::denies(&line.plain);
        let is_listed = self.context().topic.holds_entries() && !is_denied && (is_particular || is_sentence);
        is_listed || (line.kind != Kind::Heading(1) && self.has_severity_field())
    }

    /// `I found two problems:`
    fn introduction(&mut self, line: &Line) -> bool {
        if !self.introduces(line) || opening_tag(line).is_some() || is_specific(line) {
            return false;
        }
        let outer = self.context();
        let denies = outer.so_far == SectionState::Denied || wording::denies(&line.plain);
        let topic = Topic::of_introduction(&line.plain).or(denies.then_some(Topic::Notes));
        if let Some(topic) = topic.filter(|_| !matches!(outer.topic, Topic::Assessment(_))) {
            self.open(line, topic.within(outer.topic), false);
        }
        true
    }

    fn introduces(&self, line: &Line) -> bool {
        line.plain.ends_with(':') && self.next().is_some_and(|next| !next.is_shown())
    }

    /// Whether an item only names a file or a theme for the findings nested in it.
    fn only_groups(&self, line: &Line) -> bool {
        let child = self.next().filter(|next| next.kind == Kind::Item && next.depth > line.depth);
        child.is_some_and(|child| field_of(child).is_none() && opening_tag(child).is_some())
            && word_count(&line.plain) <= 4
            && opening_tag(line).is_none()
    }

    /// The lines from below the current one to the next heading.
    fn body(&self) -> impl Iterator<Item = &'a Line<'a>> + use<'a> {
        self.rest().iter().skip(1).take(LOOK_AHEAD).take_while(|line| !line.is_heading() || field_of(line).is_some())
    }

    /// Whether one `Severity:` line stands below, as in a finding. A section would have several.
    fn has_severity_field(&self) -> bool {
        self.body().filter(|line| field_of(line) == Some(Field::Severity) && !line.is_nested()).count() == 1
    }
}

fn is_specific(line: &Line) -> bool {
    cited_id(&line.plain).is_some() || first_place(line.text).is_some()
}
