//! A pane's screen as rows of text that remember how each character was drawn.

use std::num::NonZeroU16;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

/// One character on a screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Glyph {
    pub symbol: char,
    pub column: u16,
    /// Dim or italic, as suggestions and placeholders are.
    pub faint: bool,
    /// In reverse video, like a caret that the CLI draws itself.
    pub reversed: bool,
}

/// One line of a screen.
#[derive(Debug, Clone, Default)]
pub struct Row {
    /// The row's text, without trailing spaces.
    pub text: String,
    /// One glyph for each character of the text.
    pub glyphs: Vec<Glyph>,
}

/// Where a pane's cursor is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct Caret {
    pub x: u16,
    pub y: u16,
    pub visible: bool,
}

/// What a pane shows.
#[derive(Debug, Clone, Default)]
pub struct Screen {
    pub title: String,
    pub width: u16,
    pub caret: Caret,
    pub rows: Vec<Row>,
}

impl Screen {
    /// Reads the output of `capture-pane -e`, in which attributes carry on from row to row.
    pub fn parse(capture: &str, width: u16, title: String, caret: Caret) -> Self {
        // The spare columns keep a row from wrapping where tmux and the parser disagree on a character's width.
        let columns = width.min(2000) + 32;
        let height = u16::try_from(capture.lines().count()).unwrap_or(u16::MAX).min(1000);
        let mut parser =
            vt100::Parser::new(NonZeroU16::MIN.saturating_add(height + 1), NonZeroU16::MIN.saturating_add(columns), 0);
        for line in capture.lines().take(height.into()) {
            parser.process(line.as_bytes());
            parser.process(b"\r\n");
        }
        let rows = (0..height).map(|row| Row::read(parser.screen(), row, columns)).collect();
        Self { title, width, caret, rows }
    }
}

impl Row {
    fn of(mut glyphs: Vec<Glyph>) -> Self {
        glyphs.truncate(glyphs.iter().rposition(|glyph| glyph.symbol != ' ').map_or(0, |last| last + 1));
        Self { text: glyphs.iter().map(|glyph| glyph.symbol).collect(), glyphs }
    }

    /// The part of the row that lies in these columns.
    pub fn within(&self, columns: &Range<u16>) -> Self {
        Self::of(self.glyphs.iter().filter(|glyph| columns.contains(&glyph.column)).copied().collect())
    }

    pub fn blanking(&self, is_unwanted: impl Fn(char) -> bool) -> Self {
        let blank =
            |glyph: &Glyph| Glyph { symbol: if is_unwanted(glyph.symbol) { ' ' } else { glyph.symbol }, ..*glyph };
        Self::of(self.glyphs.iter().map(blank).collect())
    }

    /// The glyphs that draw these bytes of the text.
    pub fn glyphs_of(&self, bytes: Range<usize>) -> &[Glyph] {
        let index = |byte| self.text.get(..byte).map_or(0, |start: &str| start.chars().count());
        self.glyphs.get(index(bytes.start)..index(bytes.end)).unwrap_or_default()
    }

    fn read(screen: &vt100::Screen, row: u16, columns: u16) -> Self {
        let mut glyphs = Vec::new();
        for (column, cell) in (0..columns).filter_map(|column| Some((column, screen.cell(row, column)?))) {
            let contents = if cell.has_contents() || cell.is_wide_continuation() { cell.contents() } else { " " };
            let (faint, reversed) = (cell.dim() || cell.italic(), cell.inverse());
            glyphs.extend(contents.chars().map(|symbol| Glyph { symbol, column, faint, reversed }));
        }
        Self::of(glyphs)
    }
}

/// The rows that hold anything, as one text.
pub fn text_of(rows: &[Row]) -> String {
    rows.iter().map(|row| row.text.as_str()).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// What each line shows before the column.
pub fn left_of(text: &str, column: u16) -> String {
    let crop = |line: &str| {
        let mut width = 0;
        let fits = |symbol: &char| {
            width += symbol.width().unwrap_or(0);
            width <= column.into()
        };
        line.chars().take_while(fits).collect::<String>().trim_end().to_owned()
    };
    text.lines().map(crop).collect::<Vec<_>>().join("\n")
}
