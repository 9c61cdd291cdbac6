//! An answer as a flat list of lines, each with its role in the Markdown.
//!
//! Lines, not a tree: models put labels on consecutive lines of one paragraph, and a flat list needs no recursion.

use std::cell::OnceCell;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag as Block};

use super::tag::{Tag, tag_of};
use super::text::{pattern, plain, word_count};

/// The level of a line that is all bold, which models use as a heading.
pub const BOLD_LEVEL: u8 = 7;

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
    /// As written, less indentation and the list or heading marker.
    pub text: &'a str,
    pub plain: String,
    /// How many list items it lies in.
    pub depth: usize,
    pub indented: bool,
    pub numbered: bool,
    /// It follows a blank line or a block of another kind.
    pub opens: bool,
    tag: OnceCell<Option<Tag>>,
    /// The whole line, with its marker.
    span: Range<usize>,
}

impl<'a> Line<'a> {
    /// The cells of a table's row. Unlike the parser, this lets a pipe stand in code.
    pub fn cells(&self) -> Vec<&'a str> {
        let row = self.text.strip_prefix('|').unwrap_or(self.text);
        CELL.find_iter(row).map(|cell| cell.as_str().trim_end_matches('|').trim()).collect()
    }

    /// Code and quotations show something; they are not the author speaking.
    pub fn is_shown(&self) -> bool {
        matches!(self.kind, Kind::Code | Kind::Quote)
    }

    pub fn tag(&self) -> Option<Tag> {
        *self.tag.get_or_init(|| tag_of(self.text))
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading(_))
    }

    pub fn is_bold(&self) -> bool {
        self.kind == Kind::Heading(BOLD_LEVEL)
    }

    /// It belongs to an item that began on an earlier line.
    pub fn is_nested(&self) -> bool {
        self.indented && self.depth > usize::from(self.kind == Kind::Item)
    }

    /// Where `text` starts in the source.
    fn start(&self) -> usize {
        self.span.end - self.text.len()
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
        // What is left of a line such as `</details>` says nothing.
        lines.retain(|line| !(line.kind == Kind::Text && line.plain.is_empty() && line.text.starts_with('<')));
        Self { source, lines }
    }

    /// The source of these lines, with every marker.
    pub fn whole(&self, lines: &[Line]) -> &'a str {
        self.between(lines.first().map(|line| line.span.start), lines)
    }

    /// The source of these lines from `tail` on, which must be an end of the first line's text.
    pub fn starting_with(&self, tail: &str, lines: &[Line]) -> &'a str {
        self.between(lines.first().map(|line| line.span.end.saturating_sub(tail.len())), lines)
    }

    /// The source of these lines, less the first one's marker.
    pub fn unmarked(&self, lines: &[Line]) -> &'a str {
        self.between(lines.first().map(Line::start), lines)
    }

    fn between(&self, start: Option<usize>, lines: &[Line]) -> &'a str {
        let text = start.zip(lines.last()).and_then(|(start, last)| self.source.get(start..last.span.end));
        text.unwrap_or_default().trim()
    }
}

/// The bytes of the source that these lines take up.
pub fn span(lines: &[Line]) -> Range<usize> {
    lines.first().zip(lines.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end)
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
    // An answer may also begin with one block and end with another. Then the next fence closes the first.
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

/// The character that makes the parser see the structure that the author meant.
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
                // An unmarked line straight after a quotation is the author again, whatever the parser thinks.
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
    // The parser also counts prose that follows with no blank line.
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
    } else {
        plain(line.text)
    };
}
