//! Every finding, with its full text and all that became of it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, List, room_in, span};
use crate::machine::ledger::{Fate, Finding};
use crate::model::id::SeatId;
use crate::model::reply::Disposition;
use crate::report::overview::history;
use crate::tui::text::{cell, flat, wrap};
use crate::tui::theme::Theme;
use crate::tui::world::Watched;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, watched: &Watched) {
    let (theme, filter, ledger) = (canvas.theme, &canvas.app.filter, watched.state.ledger.iter().as_slice());
    let (table, story) = canvas.split(area, area.width * 3 / 5);
    let id_width = ledger.len().to_string().len() + 1;
    let widest = |width: fn(&Finding) -> usize| ledger.iter().map(width).max().unwrap_or(0);
    let (severity_width, fate_width) =
        (widest(|it| it.severity().name().len()).max(3), widest(|it| it.fate().name().len()).max(4) + 2);
    let longest_place = widest(|it| it.first.remark.location.as_ref().map_or(0, String::len)).max(5);
    let place_width = if table.width >= 76 { longest_place.min(usize::from(table.width) / 4) } else { 0 };
    let columns = [("ID", id_width), ("SEV", severity_width), ("FATE", fate_width), ("BY", 2), ("WHERE", place_width)];
    let shown = columns.iter().filter(|(_, width)| *width > 0);
    let mut heading = Line::from_iter(shown.map(|&(name, width)| cell(name, width, theme.muted)));
    heading.push_span(span("FINDING", theme.muted));
    let row = |index: usize| {
        let (finding, said) = (&ledger[index], ledger[index].latest());
        let (fate, tone) = (fate(theme, finding), |style| if finding.is_live() { style } else { theme.muted });
        let mut line = Line::from(vec![
            cell(finding.id, id_width, tone(theme.strong)),
            cell(finding.severity(), severity_width, tone(theme.severity(finding.severity()))),
            cell(fate.content, fate_width, fate.style),
            cell(said.reviewer, 2, theme.muted),
        ]);
        line.extend((place_width > 0).then(|| cell(place(finding), place_width, tone(theme.accent))));
        line.push_span(span(flat(&said.remark.text), tone(theme.text)));
        line
    };
    let filters = [
        filter.severity.map(|severity| format!("severity {severity}")),
        filter.reviewer.map(|seat| format!("by {seat}")),
        filter.fate.map(|fate| format!("fate {fate}")),
    ];
    let empty = if ledger.is_empty() { "No reviewer has raised anything." } else { "No finding matches." };
    let filters = filters.into_iter().flatten().collect();
    canvas.list(table, List { title: "Findings", filters, heading: Some(heading), empty }, row);
    detail(canvas, story, watched);
}

/// The selected finding's whole history.
pub fn detail(canvas: &mut Canvas<'_>, area: Rect, watched: &Watched) {
    let (theme, width) = (canvas.theme, room_in(area));
    let Some(finding) = canvas.app.finding() else { return };
    let steps = history(finding).into_iter().enumerate().flat_map(|(index, step)| {
        let by = SeatId::try_from(step.by.clone()).map_or(step.by, |seat| flat(&watched.state.name(seat)));
        let heading = Line::from(vec![
            span(format!("cycle {}  ", step.cycle), theme.muted),
            span(step.what, theme.strong),
            span(format!("  {by}"), theme.muted),
        ]);
        let words = wrap(step.words.unwrap_or_default(), width.saturating_sub(2), theme.text).map(|mut line| {
            line.spans.insert(0, span("│ ", theme.border));
            line
        });
        (index > 0).then(Line::default).into_iter().chain([heading]).chain(words)
    });
    // A long path is cut in the title, and this is the place where nothing may be.
    let title = title(theme, finding);
    let is_cut = Line::from(title.clone()).width() > width;
    let location = finding.latest().remark.location.as_deref().filter(|_| is_cut).unwrap_or_default();
    canvas.detail(area, title, wrap(location, width, theme.accent).chain(steps));
}

pub fn title(theme: &Theme, finding: &Finding) -> Vec<Span<'static>> {
    let severity = span(format!("  {:3}", finding.severity()), theme.severity(finding.severity()));
    let place = Some(place(finding)).filter(|it| !it.is_empty()).map(|it| span(format!(" {it}"), theme.accent));
    [span(finding.id, theme.strong), severity].into_iter().chain(place).collect()
}

/// On one line, for where there are no columns.
pub fn brief(theme: &Theme, finding: &Finding) -> Line<'static> {
    let mut line = Line::from(title(theme, finding));
    line.extend((finding.fate() != Fate::Open).then(|| ["  ".into(), fate(theme, finding)]).into_iter().flatten());
    line.push_span(span(format!("  {}", flat(&finding.latest().remark.text)), theme.text));
    line
}

pub fn fate(theme: &Theme, finding: &Finding) -> Span<'static> {
    let (sign, style) = match finding.fate() {
        Fate::Open => ("●", theme.bad),
        Fate::Answered(Disposition::Fixed) => ("◐", theme.accent),
        Fate::Answered(_) => ("!", theme.warn),
        Fate::Waived => ("○", theme.muted),
        Fate::Closed => ("✓", theme.good),
    };
    span(format!("{sign} {}", finding.fate().name()), style)
}

fn place(finding: &Finding) -> String {
    flat(finding.latest().remark.location.as_deref().unwrap_or_default())
}
