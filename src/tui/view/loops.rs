//! All loops, those that need the user first, above a look at the selected one.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span, take_top};
use super::{chrome, cycles, seats};
use crate::model::between;
use crate::render::report::status::Status;
use crate::tui::text::{cell, elapsed, flat};

/// The least in which the selected loop's seats are worth drawing.
const SEATS_HEIGHT: u16 = 9;
/// The columns that are always the same, with the gaps.
const FIXED_WIDTH: usize = 44;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    if app.loops.is_none() {
        return;
    }
    // The first screenful decides the widths, so that thousands of loops cost no more than a few.
    let sample = app.all().iter().take(area.height.into()).map(|(_, summary)| &summary.status);
    let widest = |text: fn(&Status) -> String| sample.clone().map(|it| Line::from(text(it)).width()).max().unwrap_or(0);
    let room = room_in(area).saturating_sub(FIXED_WIDTH);
    let project = widest(Status::project).clamp(7, (room / 2).clamp(7, 28));
    let branch = widest(|it| it.branch.clone().unwrap_or_default()).clamp(6, room.saturating_sub(project).clamp(6, 32));
    let names = [("STATE", 11), ("PROJECT", project), ("BRANCH", branch), ("ID", 4), ("CYCLE", 5), ("OPEN", 4)];
    let roomy = room >= 27 + project + branch;
    let mut heading = Line::from_iter(names.map(|(name, width)| cell(name, width, theme.muted)));
    heading.push_span(span(if roomy { "AGE      TREND         TASK" } else { "AGE" }, theme.muted));
    let row = |index: usize| {
        let summary = &app.all()[index].1;
        let (status, kind) = (&summary.status, app.kind(&summary.status));
        let style = if kind.needs_user() { theme.status(kind).bold() } else { theme.status(kind) };
        let open = status.blocking_findings_open;
        let mut line = Line::from(vec![
            cell(format!("{} {}", kind.sign(), kind.name(status.phase)), 11, style),
            cell(status.project(), project, theme.strong),
            cell(status.branch.as_deref().unwrap_or("-"), branch, theme.accent),
            cell(status.short_id(), 4, theme.muted),
            cell(status.cycles().unwrap_or("-".to_owned()), 5, theme.text),
            cell(open, 4, if open > 0 { theme.bad } else { theme.muted }),
        ]);
        let age = elapsed(between(status.started_at, app.now));
        if roomy {
            let task = summary.task.clone().unwrap_or_else(|| format!("({})", status.protocol));
            let trend = cell(cycles::figures(&summary.trend), 12, theme.text);
            line.extend([cell(age, 7, theme.muted), trend, span(flat(&task), theme.text)]);
        } else {
            line.push_span(span(age, theme.muted));
        }
        line
    };
    let most = if area.height >= 2 * SEATS_HEIGHT { area.height / 2 } else { area.height.saturating_sub(2) };
    let table = take_top(&mut area, (app.listing().rows.len() + 3).min(most.into()));
    let list = List { title: "Loops", heading: Some(heading), empty: "No loop matches.", ..List::default() };
    canvas.list(table, list, row);
    if let Some(detail) = app.current() {
        chrome::banner(canvas, &mut area, detail);
        if area.height >= SEATS_HEIGHT {
            cycles::draw(canvas, &mut area, detail);
        }
        seats::cards(canvas, area, detail);
    }
}
