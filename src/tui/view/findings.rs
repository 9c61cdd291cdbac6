//! Every finding, with its full text and all that became of it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, List, room_in, span};
use super::code;
use crate::model::reply::Disposition;
use crate::render::report::overview::{Actor, history};
use crate::rules::machine::ledger::{Finding, FindingStatus};
use crate::tui::app::Page;
use crate::tui::detail::LoopDetail;
use crate::tui::listing::{folded_nits, is_nit};
use crate::tui::text::{cell, flat, path_end, wrap};
use crate::tui::theme::Theme;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let (list, story) = canvas.split(area, area.width / 2);
    table(canvas, list, detail, "Findings");
    history_panel(canvas, story, detail);
}

/// The page's findings, with those at one place tied together.
pub fn table(canvas: &mut Canvas<'_>, table: Rect, detail: &LoopDetail, title: &str) {
    let (app, theme, ledger) = (canvas.app, canvas.theme, detail.state.ledger().iter().as_slice());
    let filter = if app.page == Page::Findings { app.filter.clone() } else { Default::default() };
    let id_width = ledger.len().to_string().len() + 1;
    let widest = |width: fn(&Finding) -> usize| ledger.iter().map(width).max().unwrap_or(0);
    let (severity_width, status_width) =
        (widest(|it| it.severity().name().len()).max(3), widest(|it| status_name(it).len()).max(4) + 2);
    let longest_place = widest(|it| it.first.remark.location.as_ref().map_or(0, String::len)).max(8);
    let place_width = if table.width >= 60 { longest_place.min(usize::from(table.width) / 4) } else { 0 };
    let by_width = widest(|it| it.latest().reviewer.to_string().len()).max(2);
    let columns =
        [("ID", id_width), ("SEV", severity_width), ("STATUS", status_width), ("BY", by_width), ("WHERE", place_width)];
    let shown = columns.iter().filter(|(_, width)| *width > 0);
    let mut heading = Line::from_iter(shown.map(|&(name, width)| cell(name, width, theme.muted)));
    heading.push_span(span("FINDING", theme.muted));
    let row = |index: usize| {
        let (finding, said) = (&ledger[index], ledger[index].latest());
        let (label, tone) = (status(theme, finding), |style| if finding.is_live() { style } else { theme.muted });
        let mut line = Line::from(vec![
            cell(finding.id, id_width, tone(theme.strong)),
            cell(finding.severity(), severity_width, tone(theme.severity(finding.severity()))),
            cell(label.content, status_width, label.style),
            cell(said.reviewer, by_width, theme.muted),
        ]);
        let leader = detail.group(index).next().filter(|leader| leader.id != finding.id);
        let (at, style) = leader
            .map_or((place(finding, place_width), tone(theme.accent)), |it| (format!("└ as {}", it.id), theme.muted));
        if place_width > 0 {
            line.push_span(cell(at, place_width, style));
        }
        line.push_span(span(flat(&finding.first.remark.text), tone(theme.text)));
        line
    };
    let filters = [
        filter.severity.map(|severity| format!("severity {severity}")),
        filter.reviewer.map(|seat| format!("by {seat}")),
        filter.status.map(|status| format!("status {status}")),
        Some(app.foldable_nits())
            .filter(|&nits| nits > 0 && !app.shows_nits)
            .map(|nits| format!("+ {nits} nits folded")),
    ];
    let empty = if ledger.is_empty() { "Nothing has been raised in this loop." } else { "No finding matches." };
    let filters = filters.into_iter().flatten().collect();
    let heading = (app.page == Page::Findings).then_some(heading);
    canvas.list(table, List { title, filters, heading, empty }, row);
}

/// The selected finding's code and its whole history.
pub fn history_panel(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let (theme, width) = (canvas.theme, room_in(area));
    let Some(finding) = canvas.app.finding() else { return };
    let steps = history(finding).into_iter().enumerate().flat_map(|(index, step)| {
        let by = match step.by {
            Actor::Seat(seat) => flat(&detail.state.name(seat)),
            Actor::Other(author) => author.to_string(),
            Actor::Reviewers => "reviewers".to_owned(),
            Actor::User => "you".to_owned(),
        };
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
    let is_cut = Line::from(title(theme, finding, usize::MAX)).width() > width;
    let title = title(theme, finding, width);
    let location = finding.latest().remark.location.as_deref().filter(|_| is_cut).unwrap_or_default();
    let height = usize::from(area.height.saturating_sub(2));
    let mut code = code::at_finding(
        theme,
        canvas.app.code(),
        width,
        if canvas.app.reading { (height / 2).max(12) } else { height * 3 / 5 },
    );
    if !code.is_empty() && height > 12 {
        code.push(Line::default());
    }
    canvas.detail_panel(area, title, wrap(location, width, theme.accent).chain(code).chain(steps));
}

/// Its id, severity and place, in at most `width` columns.
pub fn title(theme: &Theme, finding: &Finding, width: usize) -> Vec<Span<'static>> {
    let severity = span(format!("  {:3}", finding.severity()), theme.severity(finding.severity()));
    let room = width.saturating_sub(finding.id.to_string().len() + severity.width() + 1);
    let place = Some(place(finding, room)).filter(|it| !it.is_empty()).map(|it| span(format!(" {it}"), theme.accent));
    [span(finding.id, theme.strong), severity].into_iter().chain(place).collect()
}

/// A finding on one line, for places that have no columns.
pub fn brief(theme: &Theme, finding: &Finding, width: usize) -> Line<'static> {
    let mut line = Line::from(title(theme, finding, width * 3 / 5));
    if finding.status() != FindingStatus::Open {
        line.extend(["  ".into(), status(theme, finding)]);
    }
    line.push_span(span(format!("  {}", flat(&finding.first.remark.text)), theme.text));
    line
}

/// A line for each of these open findings, the gravest first, and one for all the nits if they are many.
pub fn digest(theme: &Theme, mut open: Vec<&Finding>, width: usize) -> Vec<Line<'static>> {
    /// More than any panel has rows.
    const MOST: usize = 100;
    open.sort_by_key(|finding| finding.severity());
    let folded = folded_nits(open.iter().copied());
    let shown = open.iter().filter(|finding| folded == 0 || !is_nit(finding)).take(MOST);
    let rest = (folded > 0).then(|| span(format!("and {folded} nits"), theme.muted).into());
    shown.map(|finding| brief(theme, finding, width)).chain(rest).collect()
}

pub fn status(theme: &Theme, finding: &Finding) -> Span<'static> {
    let (sign, style) = match finding.status() {
        FindingStatus::Open => ("●", theme.bad),
        FindingStatus::Answered(Disposition::Fixed) => ("◐", theme.accent),
        FindingStatus::Answered(_) => ("!", theme.warn),
        FindingStatus::Waived => ("○", theme.muted),
        FindingStatus::Closed if status_name(finding) == "dropped" => ("–", theme.muted),
        FindingStatus::Closed => ("✓", theme.good),
    };
    span(format!("{sign} {}", status_name(finding)), style)
}

/// A finding that closed without a fix, as after a dispute, was only dropped by its reviewer.
fn status_name(finding: &Finding) -> &'static str {
    match (finding.status(), finding.response()) {
        (FindingStatus::Closed, Some((Disposition::Fixed, _))) => "closed",
        (FindingStatus::Closed, _) => "dropped",
        (status, _) => status.name(),
    }
}

fn place(finding: &Finding, width: usize) -> String {
    path_end(finding.latest().remark.location.as_deref().unwrap_or_default(), width)
}
