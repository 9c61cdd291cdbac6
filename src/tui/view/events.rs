//! The event log.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span};
use crate::model::event::{Event, EventKind};
use crate::tui::detail::LoopDetail;
use crate::tui::text::{cell, flat, wrap};
use crate::tui::theme::Theme;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let (app, theme) = (canvas.app, canvas.theme);
    if let Some(event) = app.listing().current().and_then(|row| detail.events.get(row)).filter(|_| app.reading) {
        let when = span(format!("  {}  cycle {}", canvas.clock(event.at), event.cycle), theme.muted);
        let title = vec![span(kind(event), style(theme, event).bold()), when];
        return canvas.detail_panel(area, title, wrap(&event.message, room_in(area), theme.text));
    }
    let row = |index: usize| {
        let event = &detail.events[index];
        Line::from(vec![
            cell(event.at.with_timezone(&app.zone).format("%T"), 8, theme.muted),
            cell(format!("#{}", event.cycle), 3, theme.muted),
            cell(kind(event), 9, style(theme, event)),
            span(flat(&event.message), theme.text),
        ])
    };
    canvas.list(area, List { title: "Events", empty: "No event matches.", ..List::default() }, row);
}

pub fn brief(canvas: &Canvas<'_>, event: &Event) -> Line<'static> {
    let theme = canvas.theme;
    Line::from(vec![cell(canvas.clock(event.at), 8, theme.muted), span(flat(&event.message), style(theme, event))])
}

/// The event's kind, spelled as in the log file.
fn kind(event: &Event) -> String {
    serde_json::json!(event.kind).as_str().unwrap_or_default().to_owned()
}

fn style(theme: &Theme, event: &Event) -> Style {
    use EventKind::{Clean, Escalated, NeedsYou, Retry, Skipped, Steered, Verdict, Void, Warning};
    match event.kind {
        Clean => theme.good,
        Escalated => theme.bad,
        NeedsYou | Retry | Skipped | Void | Warning => theme.warn,
        Verdict | Steered => theme.accent,
        _ => theme.text,
    }
}
