//! Walks an answer from top to bottom, keeping track of the section it is in.

mod entries;
mod extent;
mod sections;
mod verdicts;

use self::sections::Section;
use super::collector::{Collector, Extent, Sign};
use super::outline::{Kind, Line, Outline, is_fence, span};
use super::statement::LabelStrength;
use super::text::plain;
use super::topic::Field;
use super::{form, json};
use crate::model::review::{Review, Severity, Unreadable};

/// If changes are requested, an entry needs the `least` sign to be a finding.
pub fn read(outline: &Outline, least: Sign) -> Result<Review, Unreadable> {
    let mut walk = Walk { outline, at: 0, sections: Vec::new(), collector: Collector::default() };
    while let Some(line) = outline.lines.get(walk.at) {
        walk.close_sections(|section| section.ends_at(line));
        walk.at += walk.step(line);
    }
    walk.close_sections(|_| true);
    walk.collector.close(least, |taken, stated| form::other_words(outline.source, taken, stated))
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    /// The index of the current line.
    at: usize,
    /// Those that are open, from the outermost in.
    sections: Vec<Section>,
    collector: Collector,
}

impl<'a> Walk<'a> {
    /// Reads what starts at the current line, and says how many lines that was.
    fn step(&mut self, line: &'a Line<'a>) -> usize {
        match line.kind {
            Kind::Rule => 1,
            Kind::Code | Kind::Quote => self.exhibit(line),
            Kind::TableHead | Kind::Row => self.table(line),
            Kind::Heading(_) | Kind::Item | Kind::Text => match self.verdict(line) {
                Some(length) => length,
                None if self.title(line) => 1,
                None => self.entry(line),
            },
        }
    }

    /// The current line and all after it.
    fn rest(&self) -> &'a [Line<'a>] {
        self.outline.lines.get(self.at..).unwrap_or_default()
    }

    fn next(&self) -> Option<&'a Line<'a>> {
        self.outline.lines.get(self.at + 1)
    }

    fn entry(&mut self, head: &Line) -> usize {
        let (rest, topic) = (self.rest(), self.topic());
        let (mut lines, following) = rest.split_at(extent::length(rest));
        let mut entry = entries::of_lines(self.outline, head, lines);
        // The worker is not sent a style-only finding, so that one must take in no words that may be about more.
        if entry.sign(topic) == Some(Sign::Strong) && entry.severity(topic) != Severity::StyleOnly {
            lines = &rest[..lines.len() + extent::overflow(head, entry.tag.is_some(), following)];
            entry = entries::of_lines(self.outline, head, lines);
        }
        if entry.tag.is_none() && entry.says_none() {
            self.end_findings();
        }
        let wraps = |pair: &&[Line]| {
            pair[1].kind == Kind::Text && pair[1].indented && !pair[1].opens && !pair[0].text.ends_with('.')
        };
        let wrapped = lines.windows(2).take_while(wraps).count();
        let extent = Extent { whole: span(lines), certain: span(&lines[..=wrapped]) };
        self.collector.enter(entry, topic, extent);
        lines.len()
    }

    fn table(&mut self, head: &Line) -> usize {
        let rest = self.rest();
        let length = 1 + rest.iter().skip(1).take_while(|line| line.kind == Kind::Row).count();
        let columns: Vec<_> = head.cells().into_iter().map(|title| Field::named(&plain(title))).collect();
        for line in &rest[..length] {
            if let Some(statement) = verdicts::in_row(line) {
                self.collector.state(LabelStrength::Firm, statement);
            } else if line.kind == Kind::Row {
                let extent = span(std::slice::from_ref(line)).into();
                self.collector.enter(entries::of_row(&columns, line), self.topic(), extent);
            }
        }
        length
    }

    /// Code or a quotation outside any finding. It may be the review itself, as JSON.
    fn exhibit(&mut self, first: &Line) -> usize {
        let rest = self.rest();
        let block = &rest[..rest.iter().take_while(|line| line.kind == first.kind).count()];
        if let [_, inside @ .., _] = block
            && is_fence(first.text)
        {
            json::read_embedded(self.outline.whole(inside), &mut self.collector);
        }
        block.len()
    }
}
