//! Which lines are the titles of sections, and how far each reaches.

use super::Walk;
use super::extent::{field_of, opening_tag};
use crate::rules::answer::form;
use crate::rules::answer::location::first_place;
use crate::rules::answer::outline::{BOLD_LEVEL, Kind, Line, span, without_last_rule};
use crate::rules::answer::tag::grade;
use crate::rules::answer::text::{after_id, after_label, split_label, word_count};
use crate::rules::answer::topic::{Field, Topic};

/// So many lines below a heading tell what it heads. A bound keeps the walk linear.
const LOOK_AHEAD: usize = 12;
/// A longer line in no known words is a sentence, and does not just name a group.
const LONGEST_NAME: usize = 3;

/// A title, and how much of the answer lies under it.
pub struct Section {
    reach: Reach,
    topic: Topic,
    /// The index of its title's line.
    title: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// To the next heading of this level or above.
    Heading(u8),
    /// `Label:` and a bold line reach to the next heading or label.
    Label,
    /// `Label: value` reaches to the next paragraph.
    Paragraph,
    /// An item at this depth covers what is nested in it.
    Item(usize),
}

impl Section {
    pub fn ends_at(&self, line: &Line) -> bool {
        match (self.reach, line.kind) {
            (Reach::Heading(own), Kind::Heading(level)) => level <= own,
            // A bold line below `Findings:` may well be a finding's title.
            (Reach::Label, Kind::Heading(BOLD_LEVEL)) => !self.topic.lists_findings(),
            (_, Kind::Heading(_)) => true,
            (Reach::Item(depth), kind) => line.depth < depth + usize::from(kind == Kind::Item),
            (Reach::Paragraph, kind) => kind == Kind::Text && line.opens && line.depth == 0,
            (Reach::Heading(_) | Reach::Label, _) => false,
        }
    }
}

impl<'a> Walk<'a> {
    pub(super) fn topic(&self) -> Topic {
        self.sections.last().map_or(Topic::Other, |section| section.topic)
    }

    /// Says whether the current line is only a title. One with a value opens its section and is still an entry.
    pub(super) fn title(&mut self, line: &'a Line<'a>) -> bool {
        let (outer, is_item) = (self.topic(), line.kind == Kind::Item);
        if let Some((label, value)) = split_label(&line.plain)
            && !value.is_empty()
            && let Some(topic) = Topic::of_title(label)
        {
            let opens = match topic {
                // Among the findings, a lone `Validation:` is the theme of one.
                Topic::Rating(_) => outer != topic && (label.contains(' ') || !(is_item && outer.lists_findings())),
                _ => grade(label).is_none() && field_of(line).is_none(),
            };
            if opens {
                self.open(line, topic, true);
            }
            return opens && line.is_heading() && opening_tag(line).is_none() && first_place(line.text).is_none();
        }
        let below = self.next().filter(|next| !next.is_shown());
        let child = below.filter(|next| next.is_nested() && next.depth >= line.depth);
        let introduces = line.kind == Kind::Text && line.plain.ends_with(':') && below.is_some();
        let last_sentence = line.plain.rsplit(". ").next().filter(|_| introduces).unwrap_or(&line.plain);
        let known = Topic::of_title(last_sentence).filter(|topic| match topic {
            _ if first_place(line.text).is_some() || (is_item && child.is_none()) => false,
            Topic::Rating(_) if outer.lists_findings() => !is_item && !self.has_severity_field(),
            _ => true,
        });
        if let Some(topic) = known {
            self.open(line, topic.within(outer), false);
            return true;
        }
        if opening_tag(line).is_some() || after_id(&line.plain).is_some() {
            return false;
        }
        if is_item {
            return child.is_some_and(is_tagged_item) && word_count(&line.plain) <= LONGEST_NAME;
        }
        let is_title =
            if line.is_heading() { !self.heads_an_entry(line) } else { introduces && first_place(line.text).is_none() };
        // A title in no known words only divides the findings or the rating that a heading has begun.
        if is_title && !matches!(outer, Topic::Rating(_)) && (line.is_heading() || outer.lists_findings()) {
            self.close_sections(|section| !matches!(section.reach, Reach::Heading(_)));
            self.open(line, if self.topic().lists_findings() { self.topic() } else { Topic::Other }, false);
        }
        is_title
    }

    /// Whether a heading in no known words is the title of one finding, and not of a group.
    fn heads_an_entry(&self, line: &Line) -> bool {
        let first = self.body().next();
        if first.is_some_and(|it| is_tagged_item(it) || field_of(it) == Some(Field::Id) || form::is_none(it.text)) {
            return false;
        }
        let is_name = word_count(&line.plain) <= LONGEST_NAME && !line.plain.contains(|c: char| c.is_ascii_digit());
        let heads_a_list = first.is_none_or(|first| first.kind == Kind::Item && field_of(first).is_none());
        first_place(line.text).is_some()
            || (self.topic().lists_findings() && !(is_name && heads_a_list))
            || (line.kind != Kind::Heading(1) && self.has_severity_field())
    }

    /// The lines from below the current one to the next heading.
    fn body(&self) -> impl Iterator<Item = &'a Line<'a>> + use<'a> {
        self.rest().iter().skip(1).take(LOOK_AHEAD).take_while(|line| !line.is_heading() || field_of(line).is_some())
    }

    /// Whether one `Severity:` line stands below, as in a finding. A section would have several.
    fn has_severity_field(&self) -> bool {
        self.body().filter(|line| field_of(line) == Some(Field::Severity) && !line.is_nested()).count() == 1
    }

    /// Starts a section at the current line, which may hold a value after its label.
    pub(super) fn open(&mut self, line: &Line, topic: Topic, has_value: bool) {
        let reach = match line.kind {
            Kind::Heading(level) if level < BOLD_LEVEL => Reach::Heading(level),
            Kind::Item if has_value || self.next().is_some_and(Line::is_nested) => Reach::Item(line.depth),
            _ if has_value => Reach::Paragraph,
            _ => Reach::Label,
        };
        if !matches!(reach, Reach::Item(_)) {
            self.close_sections(|section| !matches!(section.reach, Reach::Heading(_)));
        }
        // A rating ends where any other section begins, even at a deeper level.
        self.close_sections(|section| matches!(section.topic, Topic::Rating(_)));
        self.sections.push(Section { reach, topic, title: self.at });
    }

    /// `None.` answers a title of findings, so what follows does not stand under it.
    pub(super) fn end_findings(&mut self) {
        if let Some(section) = self.sections.last_mut().filter(|section| section.topic.lists_findings()) {
            section.topic = Topic::Other;
        }
    }

    pub(super) fn close_sections(&mut self, ends: impl Fn(&Section) -> bool) {
        while let Some(section) = self.sections.pop_if(|section| ends(section)) {
            let Topic::Rating(subject) = section.topic else { continue };
            let lines = without_last_rule(self.outline.lines.get(section.title..self.at).unwrap_or_default());
            let Some((title, body)) = lines.split_first() else { continue };
            let text = match (after_label(title.text), body) {
                // The marker of a lone bullet is not among the reviewer's words.
                ("", [_, more @ ..]) if more.iter().all(|line| line.kind != Kind::Item) => self.outline.unmarked(body),
                ("", _) => self.outline.whole(body),
                (value, _) => self.outline.starting_with(value, lines),
            };
            self.collector.assess(subject, text, &span(lines).into());
        }
    }
}

fn is_tagged_item(line: &Line) -> bool {
    line.kind == Kind::Item && field_of(line).is_none() && opening_tag(line).is_some()
}
