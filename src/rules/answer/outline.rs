//! An answer as a flat list of lines, each with its role in the Markdown.
//!
//! The list is not a tree because models put labels on consecutive lines of one paragraph, and a flat list needs no recursion.

use std::cell::OnceCell;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag as Block};

use super::tag::{Position, Tag, tag_of};
use super::text::{pattern, plain, split_label, word_count};
use super::topic::Field;

/// The level of a line that is all bold, which models use as a heading.
const BOLD_LEVEL: u8 = 7;

pattern!(MARKER = r"^\s*(?:(?:[-*+•◦‣▪●–]|[0-9]{1,9}[.)])(?:\s+|$))+");
pattern!(CELL = r"(?:`[^`]*`|\\.|[^|])+\|?|\|");
pattern!(HASHES = r"^\s*#{1,6}\s*");
pattern!(ALL_BOLD = r"^[^\p{L}*_]*(?:\*\*[^*]+\*\*|__[^_]+__)[^\p{L}*]*$|^(?:<details>)?\s*<summary>.*</summary>$");

/// A line's role in the Markdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading(u8),
    Text,
    /// The first line of a list item.
    Item,
    TableHead,
    Row,
    Code,
    Quote,
    Rule,
}

/// One line that is not blank.
#[derive(Debug)]
pub struct Line<'a> {
    pub kind: Kind,
    /// The line as written, without its indentation and its list or heading marker.
    pub text: &'a str,
    /// The text folded by [`plain`], for comparisons.
    pub plain: String,
    /// The number of list items around the line.
    pub depth: usize,
    pub indented: bool,
    pub numbered: bool,
    /// Whether the line follows a blank line or a block of another kind.
    pub opens: bool,
    tag: OnceCell<Option<Tag>>,
    /// The bytes of the whole line, including its marker.
    span: Range<usize>,
}

impl<'a> Line<'a> {
    /// The cells of a table row. Unlike the Markdown parser, this allows a pipe inside code.
    pub fn cells(&self) -> Vec<&'a str> {
        let row = self.text.strip_prefix('|').unwrap_or(self.text);
        CELL.find_iter(row).map(|cell| cell.as_str().trim_end_matches('|').trim()).collect()
    }

    /// Whether the line is code or a quotation, and so not the author's own words.
    pub fn is_quoted(&self) -> bool {
        matches!(self.kind, Kind::Code | Kind::Quote)
    }

    /// The plain label and value of a `Label: value` line. A short line with no separator is all label.
    pub fn label(&self) -> Option<(&str, &str)> {
        split_label(&self.plain).filter(|_| !self.is_quoted())
    }

    pub fn field(&self) -> Option<Field> {
        Field::named(self.label()?.0)
    }

    pub fn tag(&self) -> Option<Tag> {
        *self.tag.get_or_init(|| tag_of(self.text))
    }

    /// The severity with which the line starts a finding of its own.
    pub fn opening_tag(&self) -> Option<Tag> {
        match self.kind {
            // A line in the middle of a paragraph may only mention a severity.
            Kind::Text if !self.opens && !self.text.starts_with("**") => {
                self.tag().filter(|tag| tag.position == Position::Leading)
            }
            Kind::Text | Kind::Item | Kind::Heading(_) => self.tag().filter(|tag| tag.marks()),
            _ => None,
        }
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading(_))
    }

    /// Whether the line is a real heading, as opposed to a bold line.
    pub fn is_hash_heading(&self) -> bool {
        self.rank() < BOLD_LEVEL
    }

    /// How prominent the line is as a title. A lower rank is more prominent.
    pub fn rank(&self) -> u8 {
        match self.kind {
            Kind::Heading(level) => level,
            Kind::Item if !self.numbered => BOLD_LEVEL + 1,
            _ => BOLD_LEVEL,
        }
    }

    /// Whether the line belongs to a list item that began on an earlier line.
    pub fn is_nested(&self) -> bool {
        self.indented && self.depth > usize::from(self.kind == Kind::Item)
    }

    /// Whether the line is nested in the list item that `head` starts.
    pub fn is_inside(&self, head: &Line) -> bool {
        head.depth > 0 && self.indented && self.depth >= head.depth + usize::from(self.kind == Kind::Item)
    }

    /// Whether the line is part of the list item or paragraph that `head` starts.
    pub fn belongs_to(&self, head: &Line) -> bool {
        self.is_inside(head) || (self.kind == Kind::Text && !self.opens)
    }
}

/// An answer and its lines.
pub struct Outline<'a> {
    pub source: &'a str,
    /// Blank lines are left out.
    pub lines: Vec<Line<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(answer: &'a str) -> Self {
        let source = unwrapped(answer);
        let mut lines = split(source);
        assign_roles(source, &mut lines);
        lines.retain(|line| !line.text.is_empty());
        let mut previous = Kind::Rule;
        for line in &mut lines {
            line.opens |= !matches!(previous, Kind::Text | Kind::Item) && previous != line.kind;
            finish(line);
            previous = line.kind;
        }
        // A line that is only an HTML tag, such as `</details>`, has no content.
        lines.retain(|line| !(line.kind == Kind::Text && line.plain.is_empty() && line.text.starts_with('<')));
        Self { source, lines }
    }

    /// The source of these lines, with every marker.
    pub fn whole(&self, lines: &[Line]) -> &'a str {
        self.source.get(span(lines)).unwrap_or_default().trim()
    }

    /// The source of these lines from `tail` on, which must be a suffix of the first line's text.
    pub fn starting_with(&self, tail: &str, lines: &[Line]) -> &'a str {
        let start = lines.first().map_or(0, |line| line.span.end.saturating_sub(tail.len()));
        self.source.get(start..span(lines).end).unwrap_or_default().trim()
    }

    /// The source of these lines, without the first line's marker.
    pub fn unmarked(&self, lines: &[Line]) -> &'a str {
        self.starting_with(lines.first().map_or("", |line| line.text), lines)
    }
}

/// The bytes of the source that these lines take up.
pub fn span(lines: &[Line]) -> Range<usize> {
    lines.first().zip(lines.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end)
}

/// The first line, and the lines after it for as long as `continues` holds.
pub fn block<'a, 'b>(lines: &'a [Line<'b>], continues: impl Fn(&Line) -> bool) -> &'a [Line<'b>] {
    let end = lines.iter().skip(1).position(|line| !continues(line));
    end.map_or(lines, |end| &lines[..=end])
}

pub fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("~~~")
}

pub fn without_last_rule<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    match lines {
        [kept @ .., Line { kind: Kind::Rule, .. }] => kept,
        _ => lines,
    }
}

/// Takes off a fence around the whole answer.
pub fn unwrapped(answer: &str) -> &str {
    let answer = answer.trim_start_matches('\u{feff}').trim();
    let Some((opening, rest)) = answer.split_once('\n') else { return answer };
    let Some((inside, closing)) = rest.rsplit_once('\n') else { return answer };
    if !is_fence(opening) || !is_fence(closing) || !closing.trim().chars().all(|c| c == '`' || c == '~') {
        return answer;
    }
    // An answer may also begin with one block and end with another. In that case the second fence closes the first.
    let closes_early = inside.lines().find(|line| is_fence(line)).is_some_and(|line| line.trim() == closing.trim());
    match opening.trim().trim_start_matches(['`', '~']).trim().to_lowercase().as_str() {
        "markdown" | "md" => inside.trim(),
        "" | "text" | "txt" | "plaintext" | "json" | "yaml" if !closes_early => inside.trim(),
        _ => answer,
    }
}

fn split(source: &str) -> Vec<Line<'_>> {
    let (mut start, mut after_blank) = (0, true);
    let lines = source.split_inclusive('\n').map(|raw| {
        let line = Line {
            kind: Kind::Text,
            text: raw.trim(),
            plain: String::new(),
            depth: 0,
            indented: raw.starts_with(char::is_whitespace),
            numbered: false,
            opens: after_blank,
            tag: OnceCell::new(),
            span: start..start + raw.trim_end().len(),
        };
        start += raw.len();
        after_blank = line.text.is_empty();
        line
    });
    lines.collect()
}

/// Replaces characters that would keep the Markdown parser from seeing the intended structure.
fn for_parser(c: char) -> char {
    match c {
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => ' ',
        '•' | '◦' | '‣' | '▪' | '●' => '-',
        // An HTML block or a link definition would hide its lines, and inline markup is of no interest.
        '<' | '[' | ']' => ',',
        _ => c,
    }
}

fn assign_roles(source: &str, lines: &mut [Line]) {
    let copy: String = source.chars().map(for_parser).collect();
    let line_ends: Vec<usize> = copy.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset| line_ends.partition_point(|end| *end < offset);
    let mut depth_changes = vec![0_isize; lines.len() + 1];
    let mut quoted_until = 0;
    for (event, range) in Parser::new_ext(&copy, Options::ENABLE_TABLES).into_offset_iter() {
        if range.start < quoted_until || !matches!(event, Event::Start(_) | Event::Rule) {
            continue;
        }
        // A block's range may take in the line break before it and the indentation after it.
        let written = copy.get(range.clone()).unwrap_or_default();
        let first = line_at(range.end - written.trim_start().len());
        let end = line_at(range.start + written.trim_end().len()) + 1;
        let Some(block) = lines.get_mut(first..end) else { continue };
        let mut mark = |kind| block.iter_mut().for_each(|line| line.kind = kind);
        match event {
            Event::Rule => mark(Kind::Rule),
            Event::Start(Block::CodeBlock(_)) => mark(Kind::Code),
            Event::Start(Block::Table(_)) => mark_table(block),
            Event::Start(Block::Heading { level, .. }) => mark_heading(block, level as u8),
            Event::Start(Block::BlockQuote(_)) => {
                // The parser extends a quotation to an unmarked line after it, which is the author's own text.
                block.iter_mut().filter(|line| line.text.starts_with('>')).for_each(|line| line.kind = Kind::Quote);
                quoted_until = range.end;
            }
            Event::Start(Block::Item) => {
                depth_changes[first] += 1;
                depth_changes[end] -= 1;
                if let Some(line) = block.first_mut() {
                    line.kind = Kind::Item;
                }
            }
            _ => {}
        }
    }
    let mut depth = 0_usize;
    for (line, change) in lines.iter_mut().zip(depth_changes) {
        depth = depth.saturating_add_signed(change);
        line.depth = depth;
    }
}

fn mark_table(block: &mut [Line]) {
    let [head, dashes, rows @ ..] = block else { return };
    head.kind = Kind::TableHead;
    dashes.text = "";
    // The parser also takes prose that follows with no blank line for a row.
    rows.iter_mut().filter(|row| row.text.contains('|')).for_each(|row| row.kind = Kind::Row);
}

fn mark_heading(block: &mut [Line], level: u8) {
    match block {
        [line] => line.kind = Kind::Heading(level),
        [.., title, underline] if word_count(title.text) <= 8 && !title.text.ends_with('.') => {
            title.kind = Kind::Heading(level);
            underline.text = "";
        }
        // Dashes straight after a sentence were meant as a rule.
        [.., underline] => underline.kind = Kind::Rule,
        [] => {}
    }
}

/// Strips the markers, and corrects the parser where it is stricter than the author.
fn finish(line: &mut Line) {
    if matches!(line.kind, Kind::Text | Kind::Item)
        && let Some(marker) = MARKER.find(line.text)
    {
        line.depth += usize::from(line.kind == Kind::Text);
        line.kind = Kind::Item;
        line.numbered = marker.as_str().contains(|c: char| c.is_ascii_digit());
        line.text = &line.text[marker.end()..];
    }
    if line.kind == Kind::Text && !line.is_nested() {
        if line.text.starts_with("##") {
            line.kind = Kind::Heading(2);
        } else if line.opens && ALL_BOLD.is_match(line.text) {
            line.kind = Kind::Heading(BOLD_LEVEL);
        }
    }
    line.plain = if line.is_heading() {
        line.text = HASHES.find(line.text).map_or(line.text, |hashes| &line.text[hashes.end()..]);
        plain(line.text.trim_end_matches('#'))
    } else if matches!(line.kind, Kind::TableHead | Kind::Row) {
        // A row then reads like a `Label: value` line.
        plain(&line.cells().join(": "))
    } else {
        plain(line.text)
    };
}
