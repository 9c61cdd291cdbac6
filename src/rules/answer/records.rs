//! Reads an answer that lists records of `Name: value` lines, as the seats of a panel are asked to write.

use super::outline::{Kind, Line, Outline, block};
use super::text::{after_label, pattern};
use super::topic::Field;

/// The name of the field that holds the words after a leading id, as in `A1: ACCEPT`.
pub const TITLE: &str = "title";

pattern!(
    LEADING_ID = r"^[-|*_`\[ ]*(?:Finding |ID: )?([AB][0-9]{1,4})[*_`\]]*(?:\s*[:.|—–-][*_]*\s*(.*)|\s*([(\[].*))?$"
);

/// One group of `Name: value` lines.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldRecord {
    /// Each name is one of the `known` names, and each value is the author's own text.
    fields: Vec<(&'static str, String)>,
}

impl FieldRecord {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().filter(|(known, _)| *known == name).map(|(_, value)| value.trim()).find(|it| !it.is_empty())
    }

    /// The first line of a value without its markup, for a value that is one word or one place.
    pub fn plain(&self, name: &str) -> Option<&str> {
        Some(self.get(name)?.lines().next()?.trim_matches(|c: char| c.is_whitespace() || "*`.".contains(c)))
    }
}

/// `known` names the fields in lower case. A record starts at a heading, at the first known field, or where a field
/// repeats.
pub fn read_records(answer: &str, known: &[&'static str]) -> Vec<FieldRecord> {
    let outline = Outline::of(answer);
    // A record inside a code block yields only its id, which tells the caller that the record was not read.
    let leading_id = |line: &Line| {
        known.contains(&"id") && (!line.is_quoted() || line.text.contains("ID: ")) && LEADING_ID.is_match(line.text)
    };
    let (mut records, mut current) = (Vec::new(), FieldRecord::default());
    for (at, line) in outline.lines.iter().enumerate() {
        if let Some(name) = name_of(line, known) {
            // A label alone on its line has its value below, whatever that line looks like.
            let first_below = outline.lines.get(at + 1).filter(|_| line.plain.ends_with(':'));
            let lines = block(&outline.lines[at..], |next| match next.kind {
                _ if name_of(next, known).is_some() || leading_id(next) || next.is_hash_heading() => false,
                _ if first_below.is_some_and(|first| std::ptr::eq(first, next)) => true,
                Kind::Heading(_) | Kind::Rule => false,
                Kind::Text => next.indented || !next.opens,
                _ => true,
            });
            let value = outline.starting_with(after_label(line.text), lines);
            // A heading may already have given the record its id.
            if name == "id" && current.fields.len() <= 2 && current.get(name).is_some_and(|id| value.contains(id)) {
                continue;
            } else if known.first() == Some(&name) || current.get(name).is_some() {
                records.push(std::mem::take(&mut current));
            }
            current.fields.push((name, value.to_owned()));
        } else if let Some(found) = LEADING_ID.captures(line.text).filter(|_| leading_id(line)) {
            let title = found.get(2).or(found.get(3)).map_or("", |title| title.as_str());
            let fields = vec![("id", found[1].to_owned()), (TITLE, title.to_owned())];
            records.push(std::mem::replace(&mut current, FieldRecord { fields }));
        } else if line.is_hash_heading() {
            records.push(std::mem::take(&mut current));
        }
    }
    records.push(current);
    records.retain(|record| !record.fields.is_empty());
    records
}

/// The known field that a line gives. The label may run on, as in `Required change or missing evidence`.
fn name_of(line: &Line, known: &[&'static str]) -> Option<&'static str> {
    let is_row = matches!(line.kind, Kind::TableHead | Kind::Row);
    let (label, _) = line.label().filter(|(label, _)| !is_row && line.plain.contains(&format!("{label}:")))?;
    let label = match line.field() {
        Some(Field::Severity) => "severity",
        Some(Field::Location) => "location",
        _ if matches!(label, "issue" | "problem" | "description") => "claim",
        _ if label == "reason" => "rationale",
        _ if label == "fate" => "status",
        _ => label,
    };
    let is_named = |name: &&str| match label.strip_prefix(name) {
        Some("" | "s") => true,
        Some(rest) => *name != "id" && rest.starts_with(' ') && rest.len() < 22,
        None => false,
    };
    known.iter().copied().find(is_named)
}
