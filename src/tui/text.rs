//! Text made fit for cells: no escapes, and measured by its width on the screen.

use std::sync::LazyLock;
use std::time::Duration;

use ansi_to_tui::IntoText;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;
use crate::redact::Masked;

/// Makes text printable. Also drops the marks that reverse its direction, which could disguise the text next to them.
pub fn clean(text: &str) -> String {
    printable(text)
        .replace('\t', "    ")
        .replace(|c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), "")
}

/// The opening of the text on one line, cut to more than any screen can show.
pub fn flat(text: &str) -> String {
    let opening: String = text.chars().take(600).collect();
    clean(&opening).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Cuts the line to the width, and marks the cut.
pub fn fit(line: Line<'_>, width: usize) -> Line<'_> {
    if line.width() <= width {
        return line;
    }
    let (mut kept, mut room) = (Vec::new(), width.saturating_sub(1));
    for grapheme in line.styled_graphemes(Style::new()) {
        let Some(left) = room.checked_sub(grapheme.symbol.width()) else {
            kept.push(Span::styled("…", grapheme.style));
            break;
        };
        kept.push(Span::styled(grapheme.symbol.to_owned(), grapheme.style));
        room = left;
    }
    Line::from(kept)
}

/// A path or a place, cut at its start, so that the file's name and the line are the last to go.
pub fn path_end(place: &str, width: usize) -> String {
    let place = clean(place).replace('\n', " ");
    if place.width() <= width {
        return place;
    }
    let starts = place.char_indices().rev().map(|(start, _)| start);
    let start = starts.take_while(|&start| place[start..].width() < width).last().unwrap_or(place.len());
    let end = &place[start..];
    format!("…{}", end.find('/').map_or(end, |slash| &end[slash..]))
}

/// A table's cell of exactly this width, with the gap that follows it.
pub fn cell(text: impl ToString, width: usize, style: Style) -> Span<'static> {
    let text = fit(Line::from(flat(&text.to_string())), width).to_string();
    Span::styled(format!("{text}{}", " ".repeat(width.saturating_sub(text.width()) + 2)), style)
}

/// Wraps lazily, so that only as much of a long text is measured as is shown.
pub fn wrap(text: &str, width: usize, style: Style) -> impl Iterator<Item = Line<'static>> {
    text.lines().flat_map(move |line| {
        let options = textwrap::Options::new(width.max(2)).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let rows = textwrap::wrap(&clean(line), options).into_iter().map(String::from).collect::<Vec<_>>();
        rows.into_iter().map(move |row| Line::from(Span::styled(row, style)))
    })
}

/// Wrapped into at most `rows` rows, with a mark if that leaves some of it out.
pub fn opening(text: &str, width: usize, rows: usize, style: Style) -> Vec<Line<'static>> {
    let mut lines: Vec<_> = wrap(text, width, style).take(rows + 1).collect();
    let rest = lines.split_off(rows.min(lines.len()));
    if let Some(last) = lines.last_mut().filter(|_| !rest.is_empty()) {
        *last = fit(Line::from(Span::styled(format!("{last}…"), style)), width);
    }
    lines
}

/// A captured screen in its own colours, without credentials, and with each run of empty rows as one.
pub fn preview(capture: &str) -> Vec<Line<'static>> {
    static LINKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)").expect("constant pattern"));
    let mut lines = LINKS.replace_all(capture, "").as_bytes().into_text().unwrap_or_default().lines;
    for span in lines.iter_mut().flat_map(|line| &mut line.spans) {
        span.content = clean(&span.content).into();
    }
    // A change of colour can fall inside a credential, so credentials are looked for in the text without colours.
    let bare = lines.iter().map(Line::to_string).collect::<Vec<_>>().join("\n");
    let redacted = Masked::from(bare.as_str());
    if *redacted != bare {
        lines = redacted.lines().map(|line| Line::from(line.to_owned())).collect();
    }
    let is_empty = |line: &Line<'_>| line.spans.iter().all(|span| span.content.trim().is_empty());
    lines.dedup_by(|line, before| is_empty(line) && is_empty(before));
    lines.pop_if(|line| is_empty(line));
    lines
}

/// `42s`, `3m 07s`, `2h 05m`, `3d`.
pub fn elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    #[test]
    fn a_cell_is_as_wide_as_asked_whatever_is_in_it() {
        for text in ["", "plain words", "空のリストで割る", "a👩‍💻b🦀c❤️d", "e\u{301}\t\x1b[31m"] {
            for width in 1..12 {
                assert_eq!(cell(text, width, Style::new()).width(), width + 2, "{text:?} in {width}");
            }
        }
    }

    #[test]
    fn a_cut_path_keeps_its_file_name_and_line() {
        let cut = [40, 20, 12, 0].map(|width| path_end("services/空/export/stats.rs:14", width));
        assert_eq!(cut, ["services/空/export/stats.rs:14", "…/export/stats.rs:14", "…stats.rs:14", "…"]);
    }

    #[test]
    fn a_preview_keeps_colours_and_nothing_else() {
        let lines = preview("\x1b[31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x0e\n\n\n\nend\n\n\n");
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), ["red link", "", "end"]);
        assert_eq!(lines[0].spans[0].style.fg, Some(Color::Red));
    }

    #[test]
    fn a_colour_inside_a_credential_does_not_hide_it() {
        assert_eq!(preview("key \x1b[1msk-ant\x1b[32m-api03-AAAABBBB\n")[0].to_string(), "key [REDACTED]");
    }
}
