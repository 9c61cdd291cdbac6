//! Walks a review in Markdown from top to bottom, and keeps track of the section that each line is in.

use super::collector::{Collector, Extent};
use super::entry::{self, Entry, Sign};
use super::location::first_place;
use super::outline::{Kind, Line, Outline, block, is_fence, span, without_last_rule};
use super::tag::grade;
use super::text::{after_id, after_label, plain, word_count};
use super::topic::{Field, Topic};
use super::verdict::{self, LabelStrength};
use super::{form, json};
use crate::model::review::{Review, Unreadable};

/// A line with more words is a sentence, and not just the name of a group of findings.
const LONGEST_NAME: usize = 3;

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

struct Section<'a> {
    title: &'a Line<'a>,
    /// The index of the title's line.
    start: usize,
    topic: Topic,
    /// The title is a `Label: value` line, so the section ends with its paragraph.
    has_value: bool,
    /// The title is a list item, so the section holds only what is nested in it.
    is_item: bool,
}

impl Section<'_> {
    fn ends_at(&self, line: &Line) -> bool {
        match line.kind {
            _ if self.title.is_hash_heading() => line.rank() <= self.title.rank(),
            // A bold line below `Findings:` may be the title of one finding.
            Kind::Heading(_) => {
                line.is_hash_heading() || self.has_value || self.is_item || !self.topic.lists_findings()
            }
            kind if self.is_item => line.depth < self.title.depth + usize::from(kind == Kind::Item),
            kind => self.has_value && kind == Kind::Text && line.opens && line.depth == 0,
        }
    }
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    /// The index of the current line.
    at: usize,
    /// The open sections, outermost first.
    sections: Vec<Section<'a>>,
    collector: Collector,
}

impl<'a> Walk<'a> {
    /// Reads what starts at the current line, and returns its number of lines.
    fn step(&mut self, line: &'a Line<'a>) -> usize {
        match line.kind {
            Kind::Rule => 1,
            Kind::Code | Kind::Quote => self.quotation(line),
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
        self.rest().get(1).filter(|line| !line.is_quoted())
    }

    fn topic(&self) -> Topic {
        self.sections.last().map_or(Topic::Other, |section| section.topic)
    }

    fn entry(&mut self, head: &Line) -> usize {
        let (lines, topic) = (entry::lines_of(head, self.rest()), self.topic());
        let entry = Entry::of_lines(self.outline, head, lines);
        // `None.` answers a title of findings, so what follows it does not stand under that title.
        if let Some(section) = self.sections.last_mut()
            && topic.lists_findings()
            && entry.tag.is_none()
            && entry.says_none()
        {
            section.topic = Topic::Other;
        }
        let wraps = |pair: &&[Line]| {
            pair[1].kind == Kind::Text && pair[1].indented && !pair[1].opens && !pair[0].text.ends_with('.')
        };
        let wrapped = lines.windows(2).take_while(wraps).count();
        self.collector.enter(entry, topic, Extent { whole: span(lines), certain: span(&lines[..=wrapped]) });
        lines.len()
    }

    fn table(&mut self, head: &Line) -> usize {
        let rows = block(self.rest(), |line| line.kind == Kind::Row);
        let columns: Vec<_> = head.cells().into_iter().map(|title| Field::named(&plain(title))).collect();
        for row in rows {
            if let Some((LabelStrength::Firm, value)) = verdict::labelled(&row.plain, false)
                && let Some(stated) = verdict::read(value, LabelStrength::Firm).filter(|_| row.cells().len() == 2)
            {
                self.collector.state(LabelStrength::Firm, stated);
            } else if row.kind == Kind::Row {
                let extent = span(std::slice::from_ref(row)).into();
                self.collector.enter(Entry::of_row(&columns, row), self.topic(), extent);
            }
        }
        rows.len()
    }

    /// Skips code or a quotation outside any finding, unless the code is a review in JSON.
    fn quotation(&mut self, first: &Line) -> usize {
        let lines = block(self.rest(), |line| line.kind == first.kind);
        if let [_, inside @ .., _] = lines
            && is_fence(first.text)
        {
            json::read_embedded(self.outline.whole(inside), &mut self.collector);
        }
        lines.len()
    }

    /// Reads a verdict that starts at the current line, and returns its number of lines.
    fn verdict(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let labelled = verdict::labelled(&line.plain, line.is_heading() || self.is_first());
        let late = || verdict::labelled_late(&line.plain).filter(|_| line.depth == 0 && line.opening_tag().is_none());
        let Some((strength, value)) = labelled.or_else(|| Some((LabelStrength::Firm, late()?))) else {
            return self.bare_verdict(line);
        };
        let below = self.next().filter(|next| value.is_empty() && may_be_verdict_value(next));
        let stated = verdict::read(below.map_or(value, |next| &next.plain), strength);
        let is_in_rating = matches!(self.topic(), Topic::Rating(_)) && !line.is_heading();
        let is_in_aside = is_in_rating || (!line.is_heading() && line.depth > 0);
        let is_side_conclusion = line.is_nested() || (strength == LabelStrength::Loose && is_in_aside);
        match stated {
            Some(stated) if stated.passes() && (is_side_conclusion || self.is_introduced(line)) => return None,
            Some(stated) => self.collector.state(strength, stated),
            None if strength == LabelStrength::Loose || is_side_conclusion || is_in_rating => return None,
            None => {}
        }
        self.open(line, Topic::Verdict, !value.is_empty());
        Some(1 + usize::from(below.is_some() && stated.is_some()))
    }

    /// A word alone states the verdict on the first line or under a `Verdict` title. Elsewhere it cannot state a pass.
    fn bare_verdict(&mut self, line: &Line) -> Option<usize> {
        let is_under_title = self.topic() == Topic::Verdict;
        let is_title = names_section(line) && (!is_under_title || self.collector.has_verdict());
        let stated = verdict::alone(&line.plain).filter(|_| !is_title && !line.is_nested())?;
        if self.is_first() || is_under_title {
            self.collector.state(LabelStrength::Firm, stated);
        } else if !stated.passes() {
            self.collector.state(LabelStrength::Loose, stated);
        }
        Some(1)
    }

    /// Whether a sentence that ends in a colon leads into this line, which may then be somebody else's words.
    fn is_introduced(&self, line: &Line) -> bool {
        let before = self.outline.lines.get(..self.at).and_then(<[Line]>::last);
        !line.is_heading() && before.is_some_and(|before| before.plain.ends_with(':') && word_count(&before.plain) > 2)
    }

    /// Whether nothing but the review's title comes before the current line.
    fn is_first(&self) -> bool {
        let is_title = |line: &Line| line.kind == Kind::Rule || (line.is_heading() && line.plain.contains("review"));
        self.at <= 2 && self.topic() == Topic::Other && self.outline.lines.iter().take(self.at).all(is_title)
    }

    /// Opens the section that the current line starts, if any. Returns whether the line is only a title, and no entry.
    fn title(&mut self, line: &'a Line<'a>) -> bool {
        let (outer, is_item) = (self.topic(), line.kind == Kind::Item);
        let has_place = first_place(line.text).is_some();
        let is_finding = has_place || line.opening_tag().is_some() || after_id(&line.plain).is_some();
        if let Some((label, _)) = line.label().filter(|(_, value)| !value.is_empty())
            && let Some(topic) = Topic::of_title(label)
        {
            let opens = match topic {
                // In a list of findings, `Validation: …` names the theme of one finding.
                Topic::Rating(_) => outer != topic && (label.contains(' ') || !(is_item && outer.lists_findings())),
                _ => grade(label).is_none() && line.field().is_none(),
            };
            if opens {
                self.open(line, topic, true);
            }
            return opens && line.is_heading() && !is_finding;
        }
        let child = self.next().filter(|next| next.is_inside(line));
        let introduces = line.kind == Kind::Text && line.plain.ends_with(':') && self.next().is_some();
        let last_sentence = line.plain.rsplit(". ").next().filter(|_| introduces).unwrap_or(&line.plain);
        if let Some(topic) = Topic::of_title(last_sentence)
            && !has_place
            && (!is_item || (child.is_some() && !(outer.lists_findings() && matches!(topic, Topic::Rating(_)))))
        {
            self.open(line, topic.within(outer), false);
            return true;
        }
        let is_title = match line.kind {
            Kind::Heading(_) if has_place && self.next().is_some_and(is_tagged_item) => line.opening_tag().is_none(),
            _ if is_finding => false,
            Kind::Item => return child.is_some_and(is_tagged_item) && word_count(&line.plain) <= LONGEST_NAME,
            Kind::Heading(_) => !self.heads_an_entry(line),
            _ => introduces,
        };
        // An unknown title ends a labelled section. Below a heading of findings or of a rating, it only subdivides.
        if is_title && !matches!(outer, Topic::Rating(_)) && (line.is_heading() || outer.lists_findings()) {
            self.close_sections(|section| !section.title.is_hash_heading());
            self.open(line, if self.topic().lists_findings() { self.topic() } else { Topic::Other }, false);
        }
        is_title
    }

    /// Whether a heading in unknown words is the title of one finding, and not of a group.
    fn heads_an_entry(&self, heading: &Line) -> bool {
        let Some(next) = self.next() else { return self.topic().lists_findings() };
        let is_name = word_count(&heading.plain) <= LONGEST_NAME && !heading.plain.contains(char::is_numeric);
        match next.field() {
            Some(Field::Severity | Field::Location) => true,
            Some(Field::Id) => false,
            None if is_name && next.kind == Kind::Item => false,
            _ => self.topic().lists_findings() && !is_tagged_item(next) && !form::is_none(next.text),
        }
    }

    fn open(&mut self, title: &'a Line<'a>, topic: Topic, has_value: bool) {
        let is_item = title.kind == Kind::Item && (has_value || self.rest().get(1).is_some_and(Line::is_nested));
        if !is_item {
            self.close_sections(|section| !section.title.is_hash_heading());
        }
        // A rating ends where any other section begins, even at a deeper level.
        self.close_sections(|section| matches!(section.topic, Topic::Rating(_)));
        self.sections.push(Section { title, start: self.at, topic, has_value, is_item });
    }

    /// Closes sections from the innermost out while `ends` holds, and collects the text of each rating.
    fn close_sections(&mut self, ends: impl Fn(&Section) -> bool) {
        while let Some(section) = self.sections.pop_if(|section| ends(section)) {
            let Topic::Rating(subject) = section.topic else { continue };
            let lines = without_last_rule(self.outline.lines.get(section.start..self.at).unwrap_or_default());
            let Some((title, body)) = lines.split_first() else { continue };
            let text = match (after_label(title.text), body) {
                // The marker of a single bullet is not among the reviewer's words.
                ("", [_, more @ ..]) if more.iter().all(|line| line.kind != Kind::Item) => self.outline.unmarked(body),
                ("", _) => self.outline.whole(body),
                (value, _) => self.outline.starting_with(value, lines),
            };
            self.collector.assess(subject, text, &span(lines).into());
        }
    }
}

fn is_tagged_item(line: &Line) -> bool {
    line.kind == Kind::Item && line.field().is_none() && line.opening_tag().is_some()
}

/// Whether the line below a `Verdict` title may hold its value, as opposed to starting the next section.
fn may_be_verdict_value(line: &Line) -> bool {
    let is_title = names_section(line) && verdict::alone(&line.plain).is_none();
    !is_title && verdict::labelled(&line.plain, false).is_none()
}

/// `## Issues` names a section, whereas `## ISSUES` states a verdict.
fn names_section(line: &Line) -> bool {
    let is_shouted = !line.text.contains(char::is_lowercase) && verdict::alone(&line.plain).is_some();
    line.is_heading() && !is_shouted && Topic::of_title(&line.plain).is_some()
}
