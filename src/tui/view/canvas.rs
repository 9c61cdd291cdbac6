//! Lines, panels, lists and scrolling text. All of it is clipped, so a screen need not care how little room it has.

use std::cell::Cell;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use crate::model::{Time, between};
use crate::tui::app::{App, MouseTarget};
use crate::tui::text::{elapsed, fit, wrap};
use crate::tui::theme::Theme;

/// From this width a list and its detail stand side by side.
const WIDE: u16 = 130;

/// Draws one frame, and notes what can be clicked.
pub struct Canvas<'a> {
    pub app: &'a App,
    pub theme: &'a Theme,
    pub buffer: &'a mut Buffer,
    pub targets: Vec<(Rect, MouseTarget)>,
}

/// Cuts rows off the top of the area, and returns them.
pub fn take_top(area: &mut Rect, height: impl TryInto<u16>) -> Rect {
    let height = height.try_into().unwrap_or(u16::MAX).min(area.height);
    let top = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    top
}

pub fn take_bottom(area: &mut Rect, height: impl TryInto<u16>) -> Rect {
    let height = height.try_into().unwrap_or(u16::MAX).min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

pub fn take_left(area: &mut Rect, width: impl TryInto<u16>) -> Rect {
    let width = width.try_into().unwrap_or(u16::MAX).min(area.width);
    let left = Rect { width, ..*area };
    (area.x, area.width) = (area.x + width, area.width - width);
    left
}

/// Without a column on each side.
pub fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The width of the text in a panel of this area.
pub fn room_in(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

pub fn span(text: impl ToString, style: Style) -> Span<'static> {
    Span::styled(text.to_string(), style)
}

impl Canvas<'_> {
    pub fn since(&self, time: Time) -> String {
        elapsed(between(time, self.app.now))
    }

    pub fn clock(&self, time: Time) -> String {
        time.with_timezone(&self.app.zone).format("%T").to_string()
    }

    /// In the area's first row.
    pub fn line<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) {
        if !area.is_empty() {
            self.buffer.set_line(area.x, area.y, &fit(line.into(), area.width.into()), area.width);
        }
    }

    pub fn lines<'l>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'l>>) {
        for (row, line) in area.rows().zip(lines) {
            self.line(row, line);
        }
    }

    /// At the right end of the area's first row, if that leaves `taken` columns free.
    pub fn right<'l>(&mut self, mut area: Rect, taken: usize, line: impl Into<Line<'l>>) {
        let line = line.into();
        if let Some(gap) = usize::from(area.width).checked_sub(line.width()).filter(|&gap| gap >= taken) {
            take_left(&mut area, gap);
            self.line(area, line);
        }
    }

    /// A frame with a title on its left and a remark on its right. Returns the room inside.
    pub fn panel(&mut self, area: Rect, border: Style, title: Vec<Span<'_>>, remark: Vec<Span<'_>>) -> Rect {
        if area.is_empty() {
            return area;
        }
        Clear.render(area, self.buffer);
        Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        let (edge, title) = (inset(area), padded(title));
        let cleared = |line: Line<'_>| -> Line<'static> {
            line.spans.into_iter().map(|it| span(it.content, Style::reset().patch(it.style))).collect()
        };
        self.right(edge, title.width(), cleared(padded(remark)));
        self.line(edge, cleared(title));
        area.inner(Margin::new(2, 1))
    }

    /// A panel that only has a name.
    pub fn section(&mut self, area: Rect, title: &str) -> Rect {
        self.panel(area, self.theme.border, vec![span(title, self.theme.strong)], Vec::new())
    }

    /// The page's list in a panel. Only the rows that show are built.
    pub fn list(&mut self, area: Rect, list: List<'_>, row: impl Fn(usize) -> Line<'static>) {
        let (listing, theme) = (self.app.listing(), self.theme);
        let mut title = vec![span(list.title, theme.strong)];
        title.extend(list.filters.into_iter().map(|filter| span(format!("  {filter}"), theme.warn)));
        if !listing.query.is_empty() {
            title.push(span(format!("  /{}", listing.query), theme.warn));
        }
        let place = listing.current().map(|_| format!("{} of {}", listing.selected + 1, listing.rows.len()));
        let mut inner = self.panel(area, theme.border, title, Vec::from_iter(place.map(|it| span(it, theme.muted))));
        if listing.rows.is_empty() {
            return self.lines(inner, wrap(list.empty, inner.width.into(), theme.muted));
        }
        if let Some(heading) = list.heading.filter(|_| inner.height > 1) {
            self.line(take_top(&mut inner, 1), heading);
        }
        for (area, position) in inner.rows().zip(listing.window(inner.height.into())) {
            self.line(area, row(listing.rows[position]));
            self.row(area, position);
        }
    }

    /// Makes a drawn row clickable, and marks it in the margin if it is the selected one.
    pub fn row(&mut self, area: Rect, position: usize) {
        if area.is_empty() {
            return;
        }
        let area = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }.intersection(self.buffer.area);
        if position == self.app.listing().selected {
            self.line(Rect { width: 1, ..area }, span("▌", self.theme.accent));
            self.buffer.set_style(area, self.theme.selected);
        }
        self.targets.push((area, MouseTarget::Row(position)));
    }

    /// The areas of the page's list and of its detail. One of them is empty while reading, or where both do not fit.
    pub fn split(&self, mut area: Rect, list_width: u16) -> (Rect, Rect) {
        let rows = self.app.listing().rows.len();
        if self.app.reading {
            (Rect::ZERO, area)
        } else if rows == 0 || area.height < 9 {
            (area, Rect::ZERO)
        } else if area.width >= WIDE {
            let columns = [Constraint::Length(list_width.min(area.width * 3 / 5)), Constraint::Fill(1)];
            Layout::horizontal(columns).areas(area).into()
        } else {
            let height = (rows + 3).min(usize::from(area.height * 2 / 5).max(4));
            (take_top(&mut area, height), area)
        }
    }

    /// The selected row's detail.
    pub fn detail_panel(&mut self, area: Rect, title: Vec<Span<'_>>, lines: impl Iterator<Item = Line<'static>>) {
        let border = if self.app.reading { self.theme.accent } else { self.theme.border };
        self.panel(area, border, title, Vec::new());
        self.scrolled(area, &self.app.listing().detail_offset, lines);
        self.targets.push((area, MouseTarget::Detail));
    }

    /// Fills a panel with the lines from the scroll offset on. An offset past the end is moved back.
    pub fn scrolled(&mut self, mut area: Rect, offset: &Cell<usize>, mut lines: impl Iterator<Item = Line<'static>>) {
        let inner = area.inner(Margin::new(2, 1));
        if inner.is_empty() {
            return;
        }
        let height = usize::from(inner.height);
        let read: Vec<_> = lines.by_ref().take(offset.get().saturating_add(height)).collect();
        offset.set(read.len().saturating_sub(height));
        let hint = match (offset.get() > 0, lines.next().is_some()) {
            (true, true) => " ↑↓ more ",
            (true, false) => " ↑ more ",
            (false, true) => " ↓ more ",
            (false, false) => "",
        };
        self.lines(inner, read.into_iter().skip(offset.get()));
        self.right(inset(take_bottom(&mut area, 1)), 0, span(hint, self.theme.muted));
    }
}

/// What a list says besides its rows.
#[derive(Default)]
pub struct List<'a> {
    pub title: &'a str,
    pub filters: Vec<String>,
    pub heading: Option<Line<'static>>,
    pub empty: &'a str,
}

fn padded(spans: Vec<Span<'_>>) -> Line<'_> {
    if spans.is_empty() { Line::default() } else { Line::from([vec![" ".into()], spans, vec![" ".into()]].concat()) }
}
