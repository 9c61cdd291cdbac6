//! Each request exactly as it was sent, and each answer exactly as it came.

use crate::render::report::cost::rounded;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span};
use crate::model::between;
use crate::tui::app::exchange_files;
use crate::tui::detail::LoopDetail;
use crate::tui::text::{cell, elapsed, flat, wrap};

const COLUMNS: [(&str, usize); 5] = [("SENT", 8), ("CYCLE", 5), ("SEAT", 6), ("REQUEST", 10), ("TOOK", 7)];

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let (app, theme, state) = (canvas.app, canvas.theme, &detail.state);
    let (table, files) = canvas.split(area, 58);
    let mut heading = Line::from_iter(COLUMNS.map(|(name, width)| cell(name, width, theme.muted)));
    heading.push_span(span("TOKENS", theme.muted));
    let row = |index: usize| {
        let exchange = &state.exchanges()[index];
        let took = exchange.ended_at.map(|end| (elapsed(between(exchange.sent_at, end)), theme.muted));
        let cells = [
            (exchange.sent_at.with_timezone(&app.zone).format("%T").to_string(), theme.muted),
            (exchange.cycle.to_string(), theme.text),
            (exchange.seat.to_string(), theme.strong),
            (exchange.ask.name().to_owned(), theme.text),
            took.unwrap_or(("● open".to_owned(), theme.accent)),
        ];
        let mut line =
            Line::from_iter(cells.into_iter().zip(COLUMNS).map(|((text, style), it)| cell(text, it.1, style)));
        line.push_span(span(rounded(exchange.tokens.total()), theme.muted));
        line
    };
    let empty = if state.exchanges().is_empty() { "No request has arrived yet." } else { "No exchange matches." };
    canvas.list(table, List { title: "Exchanges", heading: Some(heading), empty, ..List::default() }, row);

    let Some(exchange) = app.exchange() else { return };
    let (names, width) = (exchange_files(exchange), room_in(files));
    let loaded = app.exchange_files.iter().filter(|file| names.contains(&file.name));
    let lines = loaded.enumerate().flat_map(|(index, file)| {
        let label = span(if index == 0 { " Request " } else { " Answer " }, theme.accent.reversed());
        let heading = Line::from(vec![label, span(format!(" {}", flat(&file.name)), theme.muted)]);
        let gap = (index > 0).then(Line::default);
        gap.into_iter().chain([heading]).chain(wrap(&file.text, width, theme.text))
    });
    let whom = span(format!("  {} to {}", exchange.ask.name(), flat(&state.name(exchange.seat))), theme.text);
    canvas.detail_panel(files, vec![span(exchange.request, theme.strong), whom], lines);
}
