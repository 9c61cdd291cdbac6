//! The whole diff, or one cycle's, with the findings in place.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span};
use super::{code, findings};
use crate::model::text::list;
use crate::rules::machine::ledger::Finding;
use crate::tui::code::{Code, Scope};
use crate::tui::detail::LoopDetail;
use crate::tui::text::{cell, flat, wrap};
use crate::tui::theme::Theme;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let (app, theme) = (canvas.app, canvas.theme);
    let (table, diff) = canvas.split(area, 48);
    let files = app.changed_files();
    let row = |index: usize| {
        let Some(file) = files.get(index) else { return Line::default() };
        Line::from(vec![
            cell(format!("+{}", file.added), 4, theme.good),
            cell(format!("-{}", file.removed), 4, theme.bad),
            span(flat(&file.path), theme.text),
            span(format!("  {}", list(&file.findings)), theme.warn),
        ])
    };
    let title = match app.scope {
        Scope::Whole => "The whole change, as last reviewed".to_owned(),
        Scope::Cycle(1) => "Cycle 1: the change at first".to_owned(),
        Scope::Cycle(number) => format!("Cycle {number}: since cycle {}", number - 1),
    };
    let empty = match app.code() {
        None => "Reading…",
        Some(Code::Missing(why)) => why,
        Some(_) if files.is_empty() => "No file has changed.",
        Some(_) => "No file matches.",
    };
    canvas.list(table, List { title: &title, empty, ..List::default() }, row);

    let Some(file) = app.listing().current().and_then(|index| files.get(index)) else { return };
    let lines = if let Some(Code::Change { lines, .. }) = app.code() { &lines[..] } else { &[] };
    let (digits, width) = (code::number_width(lines), room_in(diff));
    let rows = lines.iter().flat_map(|line| {
        let below = line.findings.iter().filter_map(|&id| detail.state.ledger().get(id));
        std::iter::once(code::row(theme, line, digits, width))
            .chain(below.flat_map(move |it| comment(theme, it, width)))
    });
    let title = vec![
        span(flat(&file.path), theme.strong),
        span(if app.reading { format!("  {title}") } else { String::new() }, theme.muted),
    ];
    canvas.detail_panel(diff, title, rows);
}

/// Draws a finding below its line. A settled finding takes a single row.
fn comment(theme: &Theme, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let mut lines = vec![findings::brief(theme, finding)];
    if finding.is_live() {
        lines[0] = findings::title(theme, finding)
            .into_iter()
            .chain(["  ".into(), findings::status(theme, finding)])
            .collect();
        lines.extend(wrap(&finding.own_words(), width.saturating_sub(4), theme.text).filter(|line| line.width() > 0));
    }
    lines.iter_mut().for_each(|line| line.spans.insert(0, span("  ┃ ", theme.severity(finding.severity()))));
    lines
}
