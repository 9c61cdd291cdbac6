//! Walks an answer from top to bottom, keeping track of the section it is in.

mod entries;
mod extent;
mod sections;
mod titles;
mod verdicts;

use self::sections::Section;
use super::entry::{Context, Weight};
use super::json;
use super::ledger::Ledger;
use super::outline::{Kind, Line, Outline, is_fence};
use super::standing::Standing;
use super::statement::{self, Force, Statement};
use super::tag::{Tag, tag_of};
use super::text::{pattern, plain, word_count};
use super::topic::{Field, Topic};
use super::wording;
use crate::model::review::{Severity, Unreadable};

pattern!(BROKEN_OFF = r"(?:[,:(]|\b(?:and|but|the|however|except|although|because))$|\[[a-z0-9: -]*$");

pub fn read(outline: &Outline) -> Ledger {
    let mut ledger = Ledger::default();
    if json::read(outline.source, Force::Firm, &mut ledger) {
        return ledger;
    }
    let mut walk = Walk { outline, at: 0, sections: Vec::new(), top: Context::new(Topic::Untitled), ledger };
    while let Some(line) = outline.lines.get(walk.at) {
        walk.close_sections(|section| section.ends_at(line));
        walk.at += walk.step(line);
    }
    walk.close_sections(|_| true);
    if breaks_off(&outline.lines) {
        walk.ledger.doubt_a_pass(Unreadable::Unclear);
    }
    walk.ledger
}

/// Whether the answer stops where more had to follow.
fn breaks_off(lines: &[Line]) -> bool {
    let Some(last) = lines.last() else { return false };
    match last.kind {
        Kind::Code => lines.iter().filter(|line| line.kind == Kind::Code && is_fence(line.text)).count() % 2 == 1,
        Kind::Quote | Kind::Rule => false,
        Kind::Item if last.text.is_empty() => true,
        Kind::Heading(_) if statement::alone(&last.plain).is_none() && wording::denial(&last.plain).is_none() => {
            Topic::of_title(&last.plain).is_some() || (!last.is_bold() && word_count(&last.plain) <= 1)
        }
        _ => BROKEN_OFF.is_match(&last.plain),
    }
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    /// The index of the current line.
    at: usize,
    /// Those that are open, from the outermost in.
    sections: Vec<Section>,
    /// The context outside every section.
    top: Context,
    ledger: Ledger,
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
        if matches!(weight, Weight::Finding | Weight::Likely) && entry.severity(context.topic) != Severity::StyleOnly {
            let overflow = extent::overflow(head, entry.tag.is_some(), following);
            if overflow > 0 {
                lines = &rest[..lines.len() + overflow];
                entry = entries::of_lines(self.outline, head, lines);
            }
        } else if lines.iter().skip(1).any(|line| hides_a_finding(line, weight)) {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        let is_a_stump = following.is_empty() && word_count(&entry.plain) <= 2 && BROKEN_OFF.is_match(&entry.plain);
        if is_a_stump && head.kind == Kind::Item {
            self.ledger.state(Force::Firm, Statement::Hedged);
        }
        *self.context_mut() = self.ledger.enter(entry, weight, context);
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
                self.ledger.state(Force::Firm, statement);
            } else if line.kind == Kind::Row {
                let entry = entries::of_row(&columns, line);
                let weight = entry.weight(context);
                context = self.ledger.enter(entry, weight, context);
            }
        }
        self.context_mut().so_far = context.so_far;
        length
    }

    /// Code or a quotation outside any finding. It may be the review itself, as JSON, or hide a finding.
    fn exhibit(&mut self, first: &Line) -> usize {
        let rest = self.rest();
        let (block, following) = rest.split_at(rest.iter().take_while(|line| line.kind == first.kind).count());
        let context = self.context();
        let is_among_findings = context.topic.lists_findings();
        if self.is_reported() && !is_among_findings {
            return block.len();
        }
        if let [_, inside @ .., _] = block
            && is_fence(first.text)
            && json::read(self.outline.whole(inside), Force::Loose, &mut self.ledger)
        {
            return block.len();
        }
        let is_settled = |line: &Line| Standing::of(line.text, &line.plain, Topic::Earlier, false) == Standing::Settled;
        let is_answered = first.kind == Kind::Quote && following.first().is_some_and(is_settled);
        let is_tagged =
            |line: &Line| tag_of(line.text.trim_start_matches(['>', '-', '#', ' '])).is_some_and(|tag| tag.blocks());
        let denies = |line: &Line| wording::denial(line.plain.trim_start_matches('>')).is_some();
        let stands_for_findings = context.awaits_findings() && !block.iter().any(denies);
        if !is_answered && (stands_for_findings || block.iter().any(is_tagged)) {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        block.len()
    }
}

/// Whether a later line of a harmless entry marks something that blocks. A settled finding may give its old severity.
fn hides_a_finding(line: &Line, weight: Weight) -> bool {
    let may_be_new = weight != Weight::Settled || extent::field_of(line).is_none();
    may_be_new && !line.is_shown() && line.tag().is_some_and(Tag::blocks)
}
