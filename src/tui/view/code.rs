//! Code and diffs as rows, for the screens that show a finding or a change.

use ratatui::text::Line;
use unicode_width::UnicodeWidthChar;

use super::canvas::span;
use crate::tui::code::{Code, CodeLine, Excerpt, LineKind};
use crate::tui::highlight::{HighlightedLine, TokenKind};
use crate::tui::text::wrap;
use crate::tui::theme::Theme;

/// How many digits the largest line number has.
pub fn number_width(lines: &[CodeLine]) -> usize {
    lines.iter().filter_map(|line| line.new.max(line.old)).max().unwrap_or(0).to_string().len()
}

/// One row, whose background runs to the `width`.
pub fn row(theme: &Theme, line: &CodeLine, digits: usize, width: usize) -> Line<'static> {
    let (sign, sign_style, background) = match line.kind {
        LineKind::Note => return line.tokens.iter().map(|(_, text)| span(text, theme.muted)).collect(),
        LineKind::Added => ("+", theme.good, theme.added),
        LineKind::Removed => ("-", theme.bad, theme.removed),
        LineKind::Same if line.is_marked => (" ", theme.text, theme.selected),
        LineKind::Same => (" ", theme.text, theme.text),
    };
    let (mark, gutter) = if line.is_marked { ("▶", theme.warn.bold()) } else { (" ", theme.muted) };
    let mut row = Line::from(span(format!("{mark}{:>digits$} ", line.new.or(line.old).unwrap_or(0)), gutter));
    row.push_span(span(format!("{sign} "), background.patch(sign_style)));
    // A comment's grey is too faint on a colour.
    let is_tinted = line.kind != LineKind::Same && background.bg.is_some();
    let style = |kind| if is_tinted && kind == TokenKind::Comment { theme.text.italic() } else { theme.token(kind) };
    row.extend(line.tokens.iter().map(|(kind, text)| span(text, background.patch(style(*kind)))));
    row.push_span(span(" ".repeat(width.saturating_sub(row.width())), background));
    row
}

/// As `row`, but a long line goes on in further rows, since a review must see all of it.
pub fn rows(theme: &Theme, line: &CodeLine, digits: usize, width: usize) -> Vec<Line<'static>> {
    let room = width.saturating_sub(digits + 4);
    if line.kind == LineKind::Note || room < 8 {
        return vec![row(theme, line, digits, width)];
    }
    let (mut parts, mut part, mut used) = (Vec::new(), HighlightedLine::new(), 0);
    for (kind, letter) in line.tokens.iter().flat_map(|(kind, text)| text.chars().map(|letter| (*kind, letter))) {
        let needed = letter.width().unwrap_or(0);
        if used + needed > room {
            parts.push(std::mem::take(&mut part));
            used = 0;
        }
        used += needed;
        match part.last_mut() {
            Some((last, text)) if *last == kind => text.push(letter),
            _ => part.push((kind, letter.to_string())),
        }
    }
    parts.push(part);
    let rows = parts.into_iter().enumerate().map(|(index, tokens)| {
        let mut row = row(theme, &CodeLine { tokens, ..line.clone() }, digits, width);
        if let Some(gutter) = row.spans.first_mut().filter(|_| index > 0) {
            *gutter = span(format!(" {:>digits$} ", "↪"), theme.muted);
        }
        row
    });
    rows.collect()
}

/// A finding's code and what the worker then changed there, in at most `height` rows.
pub fn at_finding(theme: &Theme, code: Option<&Code>, width: usize, height: usize) -> Vec<Line<'static>> {
    let Excerpt { lines, fix, .. } = match code {
        Some(Code::Excerpt(excerpt)) => excerpt,
        Some(Code::Missing(why)) => return wrap(why, width, theme.muted).take(height).collect(),
        _ => return Vec::new(),
    };
    let rows = |lines: &[CodeLine], height: usize, matters: fn(&CodeLine) -> bool| -> Vec<_> {
        let (shown, digits) = (window(lines, height, matters), number_width(lines));
        shown.iter().map(|line| row(theme, line, digits, width)).collect()
    };
    let heading = |words: &str| Line::from(span(words, theme.strong));
    let fix = match fix.as_deref().filter(|_| height >= 4) {
        None => Vec::new(),
        Some([only]) if only.kind == LineKind::Note => {
            let words = only.tokens.iter().map(|(_, text)| span(text, theme.muted));
            vec![std::iter::once(span("Then changed: ", theme.strong)).chain(words).collect()]
        }
        Some(fix) => {
            let room = (height / 2).max(height.saturating_sub(lines.len() + 1));
            [vec![heading("Then changed:")], rows(fix, room, |line| line.kind != LineKind::Same)].concat()
        }
    };
    [rows(lines, height - fix.len(), |line| line.is_marked), fix].concat()
}

/// At most `height` lines, centred on the lines that matter. If those do not fit, the window starts at the first of
/// them.
fn window(lines: &[CodeLine], height: usize, matters: fn(&CodeLine) -> bool) -> &[CodeLine] {
    let (first, last) = (lines.iter().position(matters).unwrap_or(0), lines.iter().rposition(matters).unwrap_or(0));
    let spare = height.saturating_sub(last - first + 1);
    let start = first.saturating_sub(spare.div_ceil(2)).min(lines.len().saturating_sub(height));
    &lines[start..lines.len().min(start + height)]
}
