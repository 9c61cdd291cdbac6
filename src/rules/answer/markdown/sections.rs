//! How far a title reaches.

use super::Walk;
use crate::rules::answer::entry::Context;
use crate::rules::answer::outline::{BOLD_LEVEL, Kind, Line, span, without_last_rule};
use crate::rules::answer::text::after_label;
use crate::rules::answer::topic::Topic;

/// A title, and how much of the answer lies under it.
pub struct Section {
    reach: SectionScope,
    context: Context,
    /// The index of its title's line.
    title: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SectionScope {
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
        let starts_paragraph = line.kind == Kind::Text && line.opens && line.depth == 0;
        match (self.reach, line.kind) {
            (SectionScope::Heading(own), Kind::Heading(level)) => level <= own,
            (SectionScope::Heading(_), _) => false,
            // A bold line below `Findings:` may well be a finding's title.
            (SectionScope::Label, Kind::Heading(BOLD_LEVEL)) => !self.context.topic.holds_entries(),
            (_, Kind::Heading(_)) => true,
            (SectionScope::Item(depth), kind) => line.depth < depth + usize::from(kind == Kind::Item),
            (SectionScope::Paragraph, _) => starts_paragraph,
            // Prose after a list of checks or of settled findings is no longer part of it.
            (SectionScope::Label, _) => {
                starts_paragraph && matches!(self.context.topic, Topic::Checks | Topic::Settled)
            }
        }
    }
}

impl Walk<'_> {
    pub(super) fn context(&self) -> Context {
        self.sections.last().map_or(self.top, |section| section.context)
    }

    pub(super) fn context_mut(&mut self) -> &mut Context {
        self.sections.last_mut().map_or(&mut self.top, |section| &mut section.context)
    }

    /// Starts a section at the current line, which may hold a value after its label.
    pub(super) fn open(&mut self, line: &Line, topic: Topic, has_value: bool) {
        let reach = match line.kind {
            Kind::Heading(level) if level < BOLD_LEVEL => SectionScope::Heading(level),
            Kind::Item if has_value || self.next().is_some_and(Line::is_nested) => SectionScope::Item(line.depth),
            _ if has_value => SectionScope::Paragraph,
            _ => SectionScope::Label,
        };
        if !matches!(reach, SectionScope::Item(_)) {
            self.close_sections(|section| !matches!(section.reach, SectionScope::Heading(_)));
        }
        // An assessment ends where anything else begins, even at a deeper level.
        self.close_sections(|section| matches!(section.context.topic, Topic::Assessment(_)));
        self.sections.push(Section { reach, context: Context::new(topic), title: self.at });
    }

    pub(super) fn close_sections(&mut self, ends: impl Fn(&Section) -> bool) {
        while let Some(section) = self.sections.pop_if(|section| ends(section)) {
            let Topic::Assessment(subject) = section.context.topic else { continue };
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
