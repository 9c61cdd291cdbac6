//! Where one entry ends, and what its lines say about it.

use super::assessment::is_rating;
use super::ledger::{Entry, Form};
use super::location::{first_place, leading_path, named_place, with_line};
use super::outline::{BOLD_LEVEL, Kind, Line, Outline};
use super::statement;
use super::tag::{Position, Tag, field_severity, grade, tag_of};
use super::text::{after_label, pattern, plain, split_label};
use super::topic::{Field, Topic};
use crate::model::review::Severity;

pattern!(BRACKETS = r"^(?:\[((?:[^\[\]]|\[[^\[\]]*\])*)\]|\*\*\[([^\[\]]*)\]\*\*)(?:\s+|$)");
pattern!(OPENS_WITH_ID = r"^[\[(]?f[0-9]+\b");

/// The field that a `Label: value` line gives.
pub fn field_of(line: &Line) -> Option<Field> {
    let (label, _) = split_label(&line.plain).filter(|_| !line.is_shown())?;
    Field::named(label)
}

/// The tag with which a line starts a finding of its own.
pub fn opening_tag(line: &Line) -> Option<Tag> {
    let is_speech = matches!(line.kind, Kind::Heading(_) | Kind::Item | Kind::Text);
    let least =
        if line.kind == Kind::Text && !line.text.starts_with("**") { Position::Leading } else { Position::Inner };
    is_speech.then(|| tag_of(line.text)).flatten().filter(|tag| tag.position >= least)
}

/// Whether the line starts a part of the review, which no finding runs into.
fn starts_section(line: &Line) -> bool {
    if line.is_shown() {
        return false;
    }
    if let Some((force, value)) = statement::labelled(&line.plain, false) {
        return match statement::read(value, force) {
            Some(statement) => !(line.is_nested() && statement.passes()),
            None => value.is_empty() && !line.is_nested() && field_of(line).is_none(),
        };
    }
    let is_verdict = statement::alone(&line.plain).is_some() || statement::labelled_late(&line.plain).is_some();
    let Some((label, value)) = split_label(&line.plain).filter(|_| !line.is_nested()) else {
        return is_verdict && line.depth == 0;
    };
    let is_title = line.is_heading() || (value.is_empty() && (line.plain.ends_with(':') || line.opens));
    match Topic::of_title(label) {
        _ if is_verdict && line.depth == 0 => true,
        Some(Topic::Assessment(_)) => label.contains(' ') || is_rating(value),
        _ if field_of(line).is_some() => false,
        Some(Topic::Findings(_)) => is_title || grade(label).is_none(),
        topic => topic.is_some() && is_title,
    }
}

/// How many of these lines make up the entry that the first one starts.
pub fn length(lines: &[Line]) -> usize {
    let Some((head, rest)) = lines.split_first() else { return 0 };
    let severity = opening_tag(head).map(|tag| tag.severity.unwrap_or(Severity::P2));
    let first_field = split_label(&head.plain).map(|(label, _)| label).filter(|_| field_of(head).is_some());
    let belongs = |(at, line): &(usize, &Line)| {
        if line.is_shown() || matches!(line.kind, Kind::TableHead | Kind::Row | Kind::Rule) {
            return if head.is_heading() {
                line.kind != Kind::Rule || !line.opens
            } else {
                line.depth >= head.depth.max(1)
            };
        }
        let field = field_of(line);
        let is_inside = line.indented && line.depth >= head.depth + usize::from(line.kind == Kind::Item);
        if starts_section(line) || (!is_inside && first_field.is_some_and(|label| line.plain.starts_with(label))) {
            return false;
        }
        if let (Kind::Heading(level), Kind::Heading(own)) = (line.kind, head.kind) {
            return (level > own && opening_tag(line).is_none())
                || (field.is_some() && level >= own && level == BOLD_LEVEL);
        }
        // `Suggestion:` is a part of the finding above it, except as the next item of the same list.
        let is_sibling = line.kind == Kind::Item && line.depth == head.depth && line.numbered == head.numbered;
        if field.is_some()
            && (is_inside || !is_sibling || first_field.is_some())
            && (!line.is_heading() || line.kind == Kind::Heading(BOLD_LEVEL))
        {
            return is_inside
                || head.is_heading()
                || severity.is_some()
                || first_field.is_some()
                || !line.opens
                || line.kind == Kind::Item;
        }
        if let Some(tag) = opening_tag(line) {
            let grades_the_title = *at == 0 && head.is_heading() && severity.is_none() && line.kind == Kind::Text;
            let is_lesser = severity.is_some_and(|own| own <= tag.severity.unwrap_or(Severity::P2));
            return grades_the_title || (is_inside && head.depth > 0 && is_lesser);
        }
        let wraps = line.kind == Kind::Text && !line.opens && !OPENS_WITH_ID.is_match(&line.plain);
        head.is_heading() || wraps || (is_inside && head.depth > 0)
    };
    1 + rest.iter().enumerate().take_while(belongs).count()
}

/// How many more lines a finding takes in: code, lists and paragraphs that go on with it but are not indented.
/// To relay a closing remark does less harm than to lose the proposed fix.
pub fn overflow(head: &Line, is_tagged: bool, following: &[Line]) -> usize {
    let is_title = head.kind != Kind::Item || head.text.ends_with([':', '*', ')', '`']);
    let mut after_code = false;
    let goes_on = |line: &&Line| {
        let follows_code = std::mem::replace(&mut after_code, line.is_shown());
        if line.is_shown() {
            return true;
        }
        let is_field = field_of(line).is_some_and(|field| field == Field::Detail);
        if starts_section(line)
            || OPENS_WITH_ID.is_match(&line.plain)
            || (opening_tag(line).is_some() && !(is_field && line.kind != Kind::Item))
        {
            return false;
        }
        match line.kind {
            Kind::Heading(level) => level == BOLD_LEVEL && is_field,
            Kind::Item if head.kind == Kind::Item => {
                line.depth > head.depth || (head.numbered && !line.numbered && is_title)
            }
            Kind::Item => is_tagged,
            Kind::Text if line.indented || !line.opens || follows_code || is_field => true,
            Kind::Text => {
                is_tagged && is_title && !(line.plain.ends_with(':') && Topic::of_introduction(&line.plain).is_some())
            }
            _ => false,
        }
    };
    following.iter().take_while(goes_on).count()
}

/// Reads the lines of one entry.
pub fn entry(outline: &Outline, lines: &[Line]) -> Option<Entry> {
    let head = lines.first()?;
    let spoken = || lines.iter().filter(|line| !line.is_shown());
    let value = |field| spoken().find(|line| field_of(line) == Some(field)).map(|line| after_label(line.text));
    let words = spoken().map(|line| line.plain.as_str()).collect::<Vec<_>>().join(" ");

    let of_field = value(Field::Severity).map(plain).and_then(|value| field_severity(&value));
    let of_next_line =
        || lines.get(1).filter(|line| head.is_heading() && field_of(line).is_none()).and_then(opening_tag);
    let mut tag = match tag_of(head.text).or_else(of_next_line) {
        Some(tag) if of_field.is_none() || (tag.severity.is_some() && tag.position > Position::Incidental) => Some(tag),
        _ => {
            of_field.map(|severity| Tag { severity: Some(severity), position: Position::Leading, rest: words.clone() })
        }
    };
    if let Some(tag) = tag.as_mut().filter(|tag| tag.rest.is_empty()) {
        tag.rest = words.get(head.plain.len()..).unwrap_or_default().trim_start().to_owned();
    }

    let (of_brackets, untagged) = without_tags(head.text);
    let location = of_brackets
        .or_else(|| Some(with_line(named_place(value(Field::Location)?)?, value(Field::Line))))
        .or_else(|| spoken().find_map(|line| first_place(line.text)))
        .or_else(|| leading_path(untagged));
    let text = Some(outline.starting_with(untagged, lines)).filter(|text| !text.is_empty());
    let is_record = field_of(head).is_some() && lines.get(1).is_some_and(|line| field_of(line).is_some());
    let form = if head.kind == Kind::Text && !is_record { Form::Prose } else { Form::Listed };
    Some(Entry { form, text: text.unwrap_or(outline.unmarked(lines)).to_owned(), plain: words, tag, location })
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
    match named_place(inside) {
        Some(place) if place == inside.trim_matches('`') => (Some(place), after),
        place => (place, rest),
    }
}

/// Reads a table's row, given what its columns hold.
pub fn row(columns: &[Option<Field>], line: &Line) -> Entry {
    let written = line.cells();
    let cells = || written.iter().copied().zip(columns.iter().copied());
    let value = |field| cells().find(|(_, column)| *column == Some(field)).map(|(cell, _)| cell);
    let of_column = value(Field::Severity).and_then(|cell| field_severity(&plain(cell)));
    let said = cells().filter(|(_, column)| !matches!(column, Some(Field::Severity | Field::Id)));
    let rest = said
        .map(|(cell, _)| plain(cell))
        .filter(|cell| cell.contains(char::is_alphanumeric))
        .collect::<Vec<_>>()
        .join(" | ");
    let tag = match of_column {
        Some(severity) => Some(Tag { severity: Some(severity), position: Position::Leading, rest: rest.clone() }),
        None => tag_of(line.text),
    };
    let location = value(Field::Location).and_then(named_place).map(|place| with_line(place, value(Field::Line)));
    let is_blank = tag.is_none() && !columns.contains(&Some(Field::Id));
    Entry {
        form: Form::Row,
        text: line.text.to_owned(),
        plain: if is_blank || !line.plain.contains(|c: char| c.is_ascii_digit()) { rest } else { line.plain.clone() },
        tag,
        location: location.or_else(|| first_place(line.text)),
    }
}
