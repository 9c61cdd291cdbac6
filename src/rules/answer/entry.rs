//! An entry is a list item, paragraph, heading, record, row or JSON element. Its structure tells whether it is a finding.

use super::assessment::is_rating;
use super::location::{first_place, leading_path, named_place, with_line};
use super::outline::{Kind, Line, Outline, block};
use super::tag::{Position, Tag, field_severity, grade, is_tally};
use super::text::{after_id, after_label, cites_id, pattern, plain, split_label};
use super::topic::{Field, Topic};
use super::{form, verdict};
use crate::model::review::{Severity, Verdict};

pattern!(BRACKETS = r"^(?:\[((?:[^\[\]]|\[[^\[\]]*\])*)\]|\*\*\[([^\[\]]*)\]\*\*)(?:\s+|$)");
pattern!(ID_THEN_PLACE = r"^[Ff][0-9]+[:,]? ");
pattern!(
    /// The request's two words for a finding to leave out, right after its id. Captures any further words.
    SETTLED = r"^(?:\W|f[0-9]+|and )*(?:is |are )?(?:fixed|waived)\b\W*(.*)"
);
pattern!(
    /// What sets a further clause apart, cites a finding, or belongs to a script whose clauses cannot be told apart.
    SECOND_CLAUSE = r"- |: |[|\[]|[)\]]\.?$|\bf[0-9]+\b|[^ -~]"
);

/// A part of an answer that may be a finding.
pub struct Entry {
    pub text: String,
    pub tag: Option<Tag>,
    pub location: Option<String>,
    pub layout: Layout,
}

/// How an entry is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A list item, as the form asks.
    Item,
    /// A record, a table row or a JSON element.
    Element,
    /// A paragraph, or a heading with its body.
    Prose,
}

/// What makes an entry a finding, from the weakest sign to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// The entry only stands in a list.
    Item,
    /// The entry names a place outside the findings, or is a paragraph among them.
    Weak,
    /// The entry has a severity, begins with an id, or stands among the findings as an item or with a place.
    Strong,
}

impl Entry {
    /// Reads an item, a paragraph, a record or a heading with its body. `lines` begins with `head`.
    pub fn of_lines(outline: &Outline, head: &Line, lines: &[Line]) -> Self {
        let value = |field| lines.iter().find(|line| line.field() == Some(field)).map(|line| after_label(line.text));
        let second = lines.get(1);

        let of_second = || second.filter(|line| head.is_heading() && line.field().is_none())?.opening_tag();
        let of_title = head.tag().or_else(of_second);
        let of_field = value(Field::Severity).and_then(|value| field_severity(&plain(value))).map(Tag::leading);
        let tag = of_title.filter(|tag| tag.blocks()).or(of_field).or(of_title);

        let (of_brackets, untagged) = without_tags(head.text);
        let location = of_brackets
            .or_else(|| Some(with_line(named_place(value(Field::Location)?)?, value(Field::Line))))
            .or_else(|| lines.iter().filter(|line| !line.is_quoted()).find_map(|line| first_place(line.text)))
            .or_else(|| leading_path(untagged));
        let text = match outline.starting_with(untagged, lines) {
            "" => outline.unmarked(lines),
            text => text,
        };
        let layout = match head.kind {
            Kind::Item => Layout::Item,
            _ if head.field().is_some() && second.and_then(Line::field).is_some() => Layout::Element,
            _ => Layout::Prose,
        };
        Self { text: text.to_owned(), tag, location, layout }
    }

    /// Reads a table row, given the field that each column holds.
    pub fn of_row(columns: &[Option<Field>], line: &Line) -> Self {
        let cells = line.cells();
        let value = |field| cells.get(columns.iter().position(|column| *column == Some(field))?).copied();
        let of_column = value(Field::Severity).and_then(|cell| field_severity(&plain(cell)));
        let location = value(Field::Location).and_then(named_place).map(|place| with_line(place, value(Field::Line)));
        Self {
            text: line.text.to_owned(),
            tag: of_column.map(Tag::leading).or(line.tag()),
            location: location.or_else(|| first_place(line.text)),
            layout: Layout::Element,
        }
    }

    pub fn sign(&self, topic: Topic) -> Option<Sign> {
        let (words, is_marked) = (plain(&self.text), self.tag.is_some_and(Tag::marks));
        if let Some(said) = after_id(&words).filter(|_| !is_marked) {
            return match SETTLED.captures(said) {
                None => Some(Sign::Strong),
                Some(settled) if settled[1].is_empty() => None,
                Some(_) => Some(Sign::Weak),
            };
        }
        let is_empty = !self.text.contains(char::is_alphanumeric) || is_tally(&words);
        let is_listed = self.layout != Layout::Prose;
        match topic {
            _ if self.says_none() || (self.location.is_none() && is_empty) => None,
            _ if is_marked => Some(Sign::Strong),
            Topic::Rating(_) => None,
            Topic::Findings(_) if is_listed || self.location.is_some() => Some(Sign::Strong),
            Topic::Findings(_) => Some(Sign::Weak),
            _ if self.location.is_some() => Some(Sign::Weak),
            _ => is_listed.then_some(Sign::Item),
        }
    }

    pub fn severity(&self, topic: Topic) -> Severity {
        let own = self.tag.filter(|tag| tag.marks() || topic.severity().is_none());
        own.map(|tag| tag.severity).or(topic.severity()).unwrap_or(Severity::P2)
    }

    /// Whether the severity is clearly the reviewer's choice for this entry. If it is not, and the finding does not
    /// block, the reviewer is asked before the pass counts.
    pub fn is_certain(&self, topic: Topic, stated: Verdict) -> bool {
        let words = plain(&self.text);
        let leads = self.tag.is_some_and(|tag| tag.position == Position::Leading);
        if self.severity(topic) == Severity::StyleOnly {
            let is_in_form = leads && self.layout == Layout::Item && self.location.is_some() && topic.lists_findings();
            return is_in_form && !SECOND_CLAUSE.is_match(&words);
        }
        let is_graded = self.tag.is_some_and(Tag::marks) || topic.severity().is_some();
        // A finding that is raised again by its id alone may be graver than the default severity.
        let default_holds = stated == Verdict::Issues && after_id(&words).is_none();
        leads || (self.layout != Layout::Prose && (is_graded || default_holds))
    }

    /// Whether the entry lacks a severity or a place, and begins with `None.`, perhaps after a title such as `Nits:`.
    pub fn says_none(&self) -> bool {
        let has_title = split_label(&plain(&self.text)).is_some_and(|(label, _)| Topic::of_title(label).is_some());
        let value = if has_title { after_label(&self.text) } else { &self.text };
        (self.tag.is_none() || self.location.is_none()) && form::opens_with_none(value)
    }
}

/// Takes a leading `[severity] [location]` off a line. Brackets that hold anything else stay.
fn without_tags(line: &str) -> (Option<String>, &str) {
    let brackets = |text| {
        let found = BRACKETS.captures(text)?;
        Some((found.get(1).or(found.get(2))?.as_str(), &text[found.get_match().end()..]))
    };
    let is_severity =
        |inside| grade(plain(inside).trim_start_matches("severity").trim_start_matches([':', ' '])).is_some();
    let line = line.strip_prefix("[ ] ").unwrap_or(line);
    let rest = brackets(line).filter(|(inside, _)| is_severity(inside)).map_or(line, |(_, rest)| rest);
    let Some((inside, after)) = brackets(rest) else { return (None, rest) };
    // Brackets are sure to hold the location only if they follow a severity.
    let place = if rest == line { first_place(rest) } else { named_place(&ID_THEN_PLACE.replace(inside, "")) };
    let holds_no_more = place.as_deref() == Some(inside.trim_matches('`')) && !cites_id(inside);
    (place, if holds_no_more { after } else { rest })
}

/// The lines of the entry that `head` starts. `lines` begins with `head`.
pub fn lines_of<'a, 'b>(head: &Line, lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    // A heading may have its severity on the line below.
    let severity_line = lines.get(1).filter(|line| head.is_heading() && line.kind == Kind::Text);
    block(lines, |line| continues(head, line, severity_line.is_some_and(|it| std::ptr::eq(it, line))))
}

fn continues(head: &Line, line: &Line, may_give_severity: bool) -> bool {
    let (is_inside, is_record) = (line.is_inside(head), head.field().is_some());
    let starts_next_record = is_record && !is_inside && line.label().map(|it| it.0) == head.label().map(|it| it.0);
    let is_next_item = line.kind == Kind::Item && line.depth <= head.depth && line.numbered == head.numbered;
    let is_subheading = head.is_heading() && line.rank() > head.rank();
    // The worker never sees a style-only finding, so only a blocking one takes in what is not indented under it.
    let blocks = head.opening_tag().is_some_and(Tag::blocks);
    if line.kind == Kind::Rule || starts_next_record || starts_section(line) {
        return false;
    }
    if line.field().is_some() && !line.is_hash_heading() && !matches!(line.kind, Kind::TableHead | Kind::Row) {
        return is_inside || is_record || (!is_next_item && (blocks || head.is_heading() || !line.opens));
    }
    if !line.is_quoted() && after_id(&line.plain).is_some() {
        return false;
    }
    if let Some(tag) = line.opening_tag() {
        return head.opening_tag().map_or(may_give_severity, |own| is_inside && own.severity <= tag.severity);
    }
    match line.kind {
        Kind::Heading(_) => is_subheading,
        _ if head.is_heading() || line.belongs_to(head) => true,
        Kind::Code | Kind::Quote => blocks,
        Kind::TableHead | Kind::Row => false,
        _ if is_record && !line.opens && line.label().is_some_and(|(_, value)| !value.is_empty()) => true,
        // An item that ends in a colon or in markup is a title, whose body may follow without indentation.
        _ => blocks && !is_next_item && (head.kind != Kind::Item || head.text.ends_with([':', '*', ')', '`'])),
    }
}

/// Whether a line states the verdict or starts a section. No entry runs past such a line.
fn starts_section(line: &Line) -> bool {
    if line.is_quoted() {
        return false;
    }
    if let Some((strength, value)) = verdict::labelled(&line.plain, false) {
        return match verdict::read(value, strength) {
            Some(stated) => !(line.is_nested() && stated.passes()),
            None => value.is_empty() && !line.is_nested() && line.field().is_none(),
        };
    }
    if line.is_nested() {
        return false;
    }
    if verdict::alone(&line.plain).is_some() || verdict::labelled_late(&line.plain).is_some() {
        return true;
    }
    let Some((label, value)) = line.label() else { return false };
    let is_title = line.is_heading() || (value.is_empty() && (line.plain.ends_with(':') || line.opens));
    match Topic::of_title(label) {
        Some(Topic::Rating(_)) => label.contains(' ') || is_rating(value),
        Some(Topic::Findings(_)) => line.field().is_none() && (is_title || grade(label).is_none()),
        _ => false,
    }
}
