//! Walks an answer from top to bottom, keeping track of the section it is in.

mod entries;
mod extent;
mod sections;
mod titles;
mod verdicts;

use self::sections::Section;
use super::collector::{Collector, Extent};
use super::entry::{Certainty, Context};
use super::outline::{Kind, Line, Outline, is_fence, span};
use super::statement::LabelStrength;
use super::text::plain;
use super::topic::{Field, Topic};
use super::{form, json, wording};
use crate::model::review::{Review, Severity, Unreadable};

pub fn read(outline: &Outline) -> Result<Review, Unreadable> {
    let (top, collector) = (Context::new(Topic::Untitled), Collector::default());
    let mut walk = Walk { outline, at: 0, sections: Vec::new(), top, collector };
    while let Some(line) = outline.lines.get(walk.at) {
        walk.close_sections(|section| section.ends_at(line));
        walk.at += walk.step(line);
    }
    walk.close_sections(|_| true);
    walk.collector.close(|taken, stated| form::other_words(outline.source, taken, stated))
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    /// The index of the current line.
    at: usize,
    /// Those that are open, from the outermost in.
    sections: Vec<Section>,
    /// The context outside every section.
    top: Context,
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

    fn previous(&self) -> Option<&'a Line<'a>> {
        self.outline.lines.get(self.at.checked_sub(1)?)
    }

    fn next(&self) -> Option<&'a Line<'a>> {
        self.outline.lines.get(self.at + 1)
    }

    /// Whether the line before presents this one as somebody else's words.
    fn is_reported(&self) -> bool {
        self.previous().is_some_and(|line| {
            let looks_back = line.is_heading() && Topic::of_title(&line.plain) == Some(Topic::Earlier);
            looks_back || (line.plain.ends_with(':') && wording::introduces_exhibit(&line.plain))
        })
    }

    fn entry(&mut self, head: &Line) -> usize {
        let (rest, context) = (self.rest(), self.context());
        let (mut lines, following) = rest.split_at(extent::length(rest));
        let mut entry = entries::of_lines(self.outline, head, lines);
        let weight = entry.weight(context);
        if matches!(weight, Certainty::Finding | Certainty::Likely)
            && entry.severity(context.topic) != Severity::StyleOnly
        {
            let overflow = extent::overflow(head, entry.tag.is_some(), following);
            if overflow > 0 {
                lines = &rest[..lines.len() + overflow];
                entry = entries::of_lines(self.outline, head, lines);
            }
        }
        let wraps = |pair: &&[Line]| {
            pair[1].kind == Kind::Text && pair[1].indented && !pair[1].opens && !pair[0].text.ends_with('.')
        };
        let wrapped = lines.windows(2).take_while(wraps).count();
        let extent = Extent { whole: span(lines), certain: span(&lines[..=wrapped]) };
        *self.context_mut() = self.collector.enter(entry, extent, weight, context);
        lines.len()
    }

    fn table(&mut self, head: &Line) -> usize {
        let rest = self.rest();
        let length = 1 + rest.iter().skip(1).take_while(|line| line.kind == Kind::Row).count();
        let titles: Vec<String> = head.cells().into_iter().map(plain).collect();
        let columns: Vec<_> = titles.iter().map(|title| Field::named(title)).collect();
        let lists_checks = titles.iter().any(|title| matches!(title.as_str(), "check" | "result" | "criterion"));
        let mut context = self.context();
        if lists_checks && !context.topic.looks_back() {
            context = Context::new(Topic::Checks);
        }
        for line in &rest[..length] {
            if let Some(statement) = verdicts::in_row(line) {
                self.collector.state(LabelStrength::Firm, statement);
            } else if line.kind == Kind::Row {
                let entry = entries::of_row(&columns, line);
                let weight = entry.weight(context);
                context = self.collector.enter(entry, span(std::slice::from_ref(line)).into(), weight, context);
            }
        }
        self.context_mut().so_far = context.so_far;
        length
    }

    /// Code or a quotation outside any finding. It may be the review itself, as JSON.
    fn exhibit(&mut self, first: &Line) -> usize {
        let rest = self.rest();
        let block = &rest[..rest.iter().take_while(|line| line.kind == first.kind).count()];
        if let [_, inside @ .., _] = block
            && is_fence(first.text)
            && (!self.is_reported() || self.context().topic.lists_findings())
        {
            json::read_embedded(self.outline.whole(inside), &mut self.collector);
        }
        block.len()
    }
}
