//! A branch's history: its loops, latest first.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, List, span};
use super::cycles;
use crate::model::between;
use crate::render::report::status::{Status, StatusKind};
use crate::tui::app::App;
use crate::tui::text::{cell, elapsed, flat};
use crate::tui::theme::Theme;

const COLUMNS: [(&str, usize); 5] = [("ID", 4), ("STATE", 11), ("CYCLE", 5), ("BLOCKED", 10), ("AGE", 7)];

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let list = List { title: "Loops of this branch", heading: Some(heading(theme)), ..List::default() };
    canvas.list(area, List { empty: "No loop matches.", ..list }, |index| row(app, theme, index));
}

pub fn heading(theme: &Theme) -> Line<'static> {
    COLUMNS.into_iter().map(|(name, width)| cell(name, width, theme.muted)).chain([span("TASK", theme.muted)]).collect()
}

pub fn row(app: &App, theme: &Theme, index: usize) -> Line<'static> {
    let Some((_, summary)) = app.all().get(index) else { return Line::default() };
    let status = &summary.status;
    let cells = [
        (status.short_id().to_owned(), theme.strong),
        // Whether a pass still holds is a fact about the branch, and no part of its history.
        state(theme, status, Some(status.kind).filter(|&kind| kind != StatusKind::Clean)),
        (status.cycles().unwrap_or("–".to_owned()), theme.text),
        (cycles::figures(&summary.trend), theme.text),
        (elapsed(between(status.started_at, app.now)), theme.muted),
    ];
    let task = match &summary.task {
        Some(task) => span(flat(task), theme.text),
        None if status.seats.is_empty() => span("(added findings)", theme.muted),
        None => span(format!("({})", flat(&status.protocol)), theme.muted),
    };
    cells.into_iter().zip(COLUMNS).map(|((text, style), (_, width))| cell(text, width, style)).chain([task]).collect()
}

/// With no `kind`, the loop has passed its work, which says nothing of that work now.
pub fn state(theme: &Theme, status: &Status, kind: Option<StatusKind>) -> (String, Style) {
    let Some(kind) = kind else { return ("· passed".to_owned(), theme.muted) };
    let style = if kind.needs_user() { theme.status(kind).bold() } else { theme.status(kind) };
    (format!("{} {}", kind.sign(), kind.name(status.phase)), style)
}
