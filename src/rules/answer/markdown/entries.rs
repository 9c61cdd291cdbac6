//! What the lines of one entry say about its severity and location.

use super::extent::{field_of, opening_tag};
use crate::rules::answer::collector::Entry;
use crate::rules::answer::location::{first_place, leading_path, named_place, with_line};
use crate::rules::answer::outline::{Kind, Line, Outline};
use crate::rules::answer::tag::{Tag, field_severity, grade};
use crate::rules::answer::text::{after_label, cited_id, pattern, plain};
use crate::rules::answer::topic::Field;

pattern!(BRACKETS = r"^(?:\[((?:[^\[\]]|\[[^\[\]]*\])*)\]|\*\*\[([^\[\]]*)\]\*\*)(?:\s+|$)");
pattern!(
    /// What sets a further clause apart, cites a finding, or belongs to a script whose clauses cannot be told apart.
    SECOND_CLAUSE = r"- |: |[|\[]|[)\]]\.?$|\bf[0-9]+\b|[^ -~]"
);
pattern!(ID_THEN_PLACE = r"^[Ff][0-9]+[:,]? ");

/// Reads an item, a paragraph or a heading with its body. `lines` begins with `head`.
pub fn of_lines(outline: &Outline, head: &Line, lines: &[Line]) -> Entry {
    let spoken = || lines.iter().filter(|line| !line.is_shown());
    let value = |field| spoken().find(|line| field_of(line) == Some(field)).map(|line| after_label(line.text));
    let second = lines.get(1);

    let of_second = || second.filter(|line| head.is_heading() && field_of(line).is_none()).and_then(opening_tag);
    let of_title = head.tag().or_else(of_second);
    let of_field = value(Field::Severity).and_then(|value| field_severity(&plain(value))).map(Tag::leading);
    let tag = of_title.filter(|tag| tag.blocks()).or(of_field).or(of_title);

    let (of_brackets, untagged) = without_tags(head.text);
    let location = of_brackets
        .or_else(|| Some(with_line(named_place(value(Field::Location)?)?, value(Field::Line))))
        .or_else(|| spoken().find_map(|line| first_place(line.text)))
        .or_else(|| leading_path(untagged));
    let text = match outline.starting_with(untagged, lines) {
        "" => outline.unmarked(lines),
        text => text,
    };
    let is_record = field_of(head).is_some() && second.and_then(field_of).is_some();
    let is_one_clause = head.kind == Kind::Item && location.is_some() && !SECOND_CLAUSE.is_match(&plain(text));
    Entry { text: text.to_owned(), tag, location, is_listed: head.kind == Kind::Item || is_record, is_one_clause }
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
    // Only after a severity are brackets sure to be meant for the location.
    let place = if rest == line { first_place(rest) } else { named_place(&ID_THEN_PLACE.replace(inside, "")) };
    let holds_no_more = place.as_deref() == Some(inside.trim_matches('`')) && cited_id(inside).is_none();
    (place, if holds_no_more { after } else { rest })
}

/// Reads a table's row, given what its columns hold.
pub fn of_row(columns: &[Option<Field>], line: &Line) -> Entry {
    let written = line.cells();
    let cells = || written.iter().copied().zip(columns.iter().copied());
    let value = |field| cells().find(|(_, column)| *column == Some(field)).map(|(cell, _)| cell);
    let of_column = value(Field::Severity).and_then(|cell| field_severity(&plain(cell)));
    let location = value(Field::Location).and_then(named_place).map(|place| with_line(place, value(Field::Line)));
    Entry {
        text: line.text.to_owned(),
        tag: of_column.map(Tag::leading).or(line.tag()),
        location: location.or_else(|| first_place(line.text)),
        is_listed: true,
        is_one_clause: false,
    }
}
