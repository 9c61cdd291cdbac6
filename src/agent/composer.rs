//! Finds the composer on a screen, and separates the typed text from what the CLI draws around and inside it.

use std::borrow::Cow;
use std::ops::Range;

use super::profile::{ComposerMarks, Pattern, Profile, found, without};
use super::screen::{Caret, Glyph, Row, Screen, text_of};

/// A gap beside a boxed composer that is narrower than this is a margin, not a side panel.
const NARROWEST_PANEL: u16 = 10;

/// The input box of a CLI, and the text around it.
pub struct Composer {
    pub above: String,
    pub footer: String,
    pub draft: Option<String>,
    /// The suggestion or placeholder of an empty composer.
    pub ghost: String,
    /// The first column of a panel that shares its rows with the output.
    pub side_panel: Option<u16>,
}

/// Where a composer lies, in rows and columns of the screen.
struct ComposerBounds {
    /// The first row below the agent's output.
    top: usize,
    text: Range<usize>,
    /// The first row under the composer and its lower border.
    footer: usize,
    columns: Range<u16>,
}

impl Composer {
    pub fn find(profile: &Profile, screen: &Screen) -> Option<Self> {
        let (marks, outline, screen) = profile.composers().find_map(|marks| {
            let screen = marks.ornament.as_ref().map_or(Cow::Borrowed(screen), |it| Cow::Owned(plain(screen, it)));
            Some((marks, ComposerBounds::of(marks, &screen)?, screen))
        })?;
        let cropped = |rows: Range<usize>| -> Vec<Row> {
            screen.rows.get(rows).unwrap_or_default().iter().map(|row| row.within(&outline.columns)).collect()
        };
        let mut rows = cropped(outline.text.clone());
        // Rows between the top and the opening name the composer's mode, so they count as footer.
        let mut footer = cropped(outline.top + 1..outline.text.start);
        if marks.padded {
            let caption_end = rows.iter().rposition(|row| !row.text.is_empty())?;
            footer.extend(rows.split_off(rows[..caption_end].iter().rposition(|row| row.text.is_empty())?));
        }
        footer.extend_from_slice(&screen.rows[outline.footer..]);
        let footer =
            Some(text_of(&footer)).filter(|footer| marks.footer.as_ref().is_none_or(|it| it.matches(footer)))?;
        let (draft, ghost) = match read(marks, &rows, screen.caret, &outline)? {
            Content::Empty(ghost) => (None, ghost),
            Content::Draft(text) => (Some(text), String::new()),
        };
        let beside = outline.columns.end.saturating_add(1);
        let side_panel = (screen.width.saturating_sub(beside) >= NARROWEST_PANEL).then_some(beside);
        let above = screen.rows[..outline.top].iter().map(|row| row.within(&(0..outline.columns.end)).text);
        let above = above.map(|row| without(&profile.markers.margin, &row).to_owned()).filter(|row| !row.is_empty());
        Some(Self { above: above.collect::<Vec<_>>().join("\n"), footer, draft, ghost, side_panel })
    }
}

impl ComposerBounds {
    fn of(marks: &ComposerMarks, screen: &Screen) -> Option<Self> {
        let rows = &screen.rows;
        let opens = |row: &Row| marks.opening.as_ref().unwrap_or(&marks.prompt).matches(&row.text);
        let anchor = if marks.ignores_cursor { rows.iter().rposition(opens)? } else { screen.caret.y.into() };
        let anchor_row = rows.get(anchor).filter(|_| screen.caret.visible || !marks.shows_cursor)?;
        let (top, first) = match &marks.top {
            Some(pattern) => {
                let top = rows[..anchor].iter().rposition(|row| pattern.matches(&row.text))?;
                let skipped = if marks.opening.is_some() { rows[top + 1..].iter().position(opens)? } else { 0 };
                (top, top + 1 + skipped + usize::from(marks.padded))
            }
            None => rows[..=anchor].iter().rposition(opens).map(|first| (first, first))?,
        };
        if marks.unruled {
            // A draft may hold blank rows too, so the composer ends at the last blank row above the footer.
            let drawn = rows.iter().rposition(|row| !row.text.is_empty())?.max(anchor);
            let gap = (anchor + 1..drawn).rfind(|&index| rows[index].text.is_empty());
            let end = gap.unwrap_or(drawn + 1);
            return Some(Self { top, text: first..end, footer: end, columns: 0..u16::MAX });
        }
        let Some(pattern) = &marks.bottom else {
            // Under a line that has been submitted, the cursor is on a blank row.
            let open = first <= anchor && !anchor_row.text.is_empty();
            return open.then_some(Self { top, text: first..anchor + 1, footer: anchor + 1, columns: 0..u16::MAX });
        };
        if first > anchor || (!anchor_row.text.is_empty() && pattern.matches(&anchor_row.text)) {
            return None;
        }
        let (bottom, edge) = rows
            .iter()
            .enumerate()
            .skip(anchor + 1)
            .find_map(|(index, row)| pattern.find(&row.text).map(|edge| (index, row.glyphs_of(edge.range()))))?;
        let columns = if marks.boxed { inside(edge, &rows[first..bottom])? } else { 0..u16::MAX };
        Some(Self { top, text: first..bottom, footer: bottom + 1, columns })
    }
}

fn plain(screen: &Screen, ornament: &Pattern) -> Screen {
    let is_ornament = |symbol: char| !symbol.is_ascii() && ornament.matches(symbol.encode_utf8(&mut [0; 4]));
    Screen { rows: screen.rows.iter().map(|row| row.blanking(is_ornament)).collect(), ..screen.clone() }
}

/// The columns inside a box with this lower edge. Rows without its left border belong to something else.
fn inside(edge: &[Glyph], rows: &[Row]) -> Option<Range<u16>> {
    let (left, right) = (edge.first()?.column, edge.last()?.column);
    let has_border = |row: &Row| row.glyphs.iter().any(|glyph| glyph.column == left && glyph.symbol != ' ');
    rows.iter().all(has_border).then_some(left + 1..right)
}

enum Content {
    Empty(String),
    Draft(String),
}

fn read(marks: &ComposerMarks, rows: &[Row], caret: Caret, outline: &ComposerBounds) -> Option<Content> {
    let (first, rest) = rows.split_first()?;
    // A composer without its prompt is scrolled, or in a mode such as `!`. In both cases it is not empty.
    let prompt = marks.prompt.find(&first.text).map(|prompt| first.glyphs_of(0..prompt.end()));
    let mut glyphs: Vec<&Glyph> = first.glyphs.iter().skip(prompt.map_or(0, <[_]>::len)).collect();
    glyphs.extend(rest.iter().flat_map(|row| &row.glyphs));
    let text = glyphs.iter().map(|glyph| glyph.symbol).collect::<String>().trim().to_owned();
    let at_start = prompt.is_some_and(|prompt| {
        let start = prompt.last().map_or(outline.columns.start, |last| last.column) + 2;
        marks.ignores_cursor || (usize::from(caret.y) == outline.text.start && caret.x <= start)
    });
    let is_blank = text.is_empty() && rest.is_empty();
    Some(if at_start && (is_blank || is_ghost(&glyphs) || found(&marks.placeholder, &text).is_some()) {
        Content::Empty(text)
    } else {
        Content::Draft(without(&marks.hint, &text).to_owned())
    })
}

/// A suggestion is faint throughout, except for a caret drawn over its first character.
fn is_ghost(glyphs: &[&Glyph]) -> bool {
    let mut marks = glyphs.iter().filter(|glyph| !glyph.symbol.is_whitespace()).peekable();
    marks.next_if(|first| first.reversed && !first.faint);
    marks.peek().is_some() && marks.all(|glyph| glyph.faint)
}
