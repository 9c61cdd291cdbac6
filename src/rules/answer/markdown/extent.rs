//! Where one entry ends.

use crate::model::review::Severity;
use crate::rules::answer::assessment::is_rating;
use crate::rules::answer::outline::{Kind, Line};
use crate::rules::answer::statement;
use crate::rules::answer::tag::{Position, Tag, grade};
use crate::rules::answer::text::{after_id, split_label};
use crate::rules::answer::topic::{Field, Topic};

/// The field that a `Label: value` line gives.
pub fn field_of(line: &Line) -> Option<Field> {
    let (label, _) = split_label(&line.plain).filter(|_| !line.is_shown())?;
    Field::named(label)
}

/// The tag with which a line starts a finding of its own.
pub fn opening_tag(line: &Line) -> Option<Tag> {
    match line.kind {
        // A line in the middle of a paragraph may only mention a severity.
        Kind::Text if !line.opens && !line.text.starts_with("**") => {
            line.tag().filter(|tag| tag.position == Position::Leading)
        }
        Kind::Text | Kind::Item | Kind::Heading(_) => line.tag().filter(|tag| tag.marks()),
        _ => None,
    }
}

/// How many of these lines make up the entry that the first one starts.
pub fn length(lines: &[Line]) -> usize {
    let Some((line, below)) = lines.split_first() else { return 0 };
    let head = Head {
        line,
        severity: opening_tag(line).map(|tag| tag.severity),
        record_key: field_of(line).and(split_label(&line.plain)).map(|(label, _)| label),
    };
    1 + below.iter().enumerate().take_while(|(at, line)| head.owns(line, *at == 0)).count()
}

/// The first line of an entry.
struct Head<'a> {
    line: &'a Line<'a>,
    severity: Option<Severity>,
    /// If the entry is a record, its first label. The next record starts with the same.
    record_key: Option<&'a str>,
}

impl Head<'_> {
    fn owns(&self, line: &Line, is_next: bool) -> bool {
        let is_titled = self.line.is_heading();
        match line.kind {
            Kind::Rule => false,
            Kind::Code | Kind::Quote | Kind::TableHead | Kind::Row => is_titled || line.depth >= self.line.depth.max(1),
            _ if starts_section(line) || self.is_repeated_by(line) => false,
            _ if self.has_field(line) => true,
            _ if after_id(&line.plain).is_some() => false,
            Kind::Heading(level) => {
                matches!(self.line.kind, Kind::Heading(own) if own < level) && opening_tag(line).is_none()
            }
            Kind::Item | Kind::Text => match (opening_tag(line), self.severity) {
                (Some(tag), Some(own)) => self.nests(line) && own <= tag.severity,
                // A title may have its severity on the line below.
                (Some(_), None) => is_titled && is_next && line.kind == Kind::Text,
                (None, _) => is_titled || self.nests(line) || wraps(line),
            },
        }
    }

    fn nests(&self, line: &Line) -> bool {
        self.line.depth > 0 && line.indented && line.depth >= self.line.depth + usize::from(line.kind == Kind::Item)
    }

    fn is_repeated_by(&self, line: &Line) -> bool {
        !self.nests(line)
            && self.record_key.is_some_and(|key| split_label(&line.plain).is_some_and(|(label, _)| label == key))
    }

    /// `Suggestion:` is a part of the finding above it, except as the next item of the same list.
    fn has_field(&self, line: &Line) -> bool {
        let head = self.line;
        if field_of(line).is_none() {
            return false;
        }
        match line.kind {
            Kind::Heading(level) if !line.is_bold() => matches!(head.kind, Kind::Heading(own) if own < level),
            _ if self.nests(line) || self.record_key.is_some() => true,
            Kind::Item => line.depth != head.depth || line.numbered != head.numbered,
            _ => head.is_heading() || self.severity.is_some() || !line.opens,
        }
    }
}

/// Whether a line goes on with the paragraph above it.
fn wraps(line: &Line) -> bool {
    line.kind == Kind::Text && !line.opens
}

/// Whether a line starts a part of the review, which no finding runs into.
fn starts_section(line: &Line) -> bool {
    if let Some((strength, value)) = statement::labelled(&line.plain, false) {
        return match statement::read(value, strength) {
            Some(statement) => !(line.is_nested() && statement.passes()),
            None => value.is_empty() && !line.is_nested() && field_of(line).is_none(),
        };
    }
    if line.is_nested() {
        return false;
    }
    if statement::alone(&line.plain).is_some() || statement::labelled_late(&line.plain).is_some() {
        return true;
    }
    let Some((label, value)) = split_label(&line.plain) else { return false };
    let is_title = line.is_heading() || (value.is_empty() && (line.plain.ends_with(':') || line.opens));
    match Topic::of_title(label) {
        Some(Topic::Rating(_)) => label.contains(' ') || is_rating(value),
        _ if field_of(line).is_some() => false,
        Some(Topic::Findings(_)) => is_title || grade(label).is_none(),
        _ => false,
    }
}

/// How many more lines a blocking finding takes in: code, lists and paragraphs that go on with it but are not
/// indented. To relay a closing remark does less harm than to lose the proposed fix.
pub fn overflow(head: &Line, is_tagged: bool, following: &[Line]) -> usize {
    let is_item = head.kind == Kind::Item;
    let awaits_body = !is_item || head.text.ends_with([':', '*', ')', '`']);
    let mut after_code = false;
    let goes_on = |line: &&Line| {
        let follows_code = std::mem::replace(&mut after_code, line.is_shown());
        let is_detail = line.kind != Kind::Item && field_of(line) == Some(Field::Detail);
        match line.kind {
            Kind::Code | Kind::Quote => true,
            _ if starts_section(line) || after_id(&line.plain).is_some() => false,
            _ if is_detail => !line.is_heading() || line.is_bold(),
            _ if opening_tag(line).is_some()
                || (line.opens && field_of(line) == field_of(head) && field_of(head).is_some()) =>
            {
                false
            }
            Kind::Item if is_item => line.depth > head.depth || (head.numbered && !line.numbered && awaits_body),
            Kind::Item => is_tagged,
            Kind::Text if line.indented || !line.opens || follows_code => true,
            Kind::Text => is_tagged && awaits_body,
            _ => false,
        }
    };
    following.iter().take_while(goes_on).count()
}
