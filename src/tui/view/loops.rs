//! All loops, those that need their person first, above a look at the selected one.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span, take_top};
use super::{chrome, cycles, seats};
use crate::machine::state::Protocol;
use crate::model::between;
use crate::tui::text::{cell, elapsed, flat};
use crate::tui::world::Watched;

/// The least in which the selected loop's seats are worth drawing.
const SEATS_HEIGHT: u16 = 9;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    if app.loops.is_none() {
        return;
    }
    let widest = app.all().iter().map(|it| Line::from(it.project()).width()).max().unwrap_or(0);
    let project = widest.clamp(7, room_in(area).saturating_sub(45).clamp(7, 28));
    let names = [("STATE", 11), ("PROJECT", project), ("ID", 4), ("CYCLE", 5), ("OPEN", 4), ("AGE", 7)];
    let roomy = room_in(area) >= 70 + project;
    let mut heading = Line::from_iter(names.map(|(name, width)| cell(name, width, theme.muted)));
    heading.extend(roomy.then(|| span("TREND         TASK", theme.muted)));
    let row = |index: usize| {
        let watched: &Watched = &app.all()[index];
        let (state, standing) = (&watched.state, theme.standing(watched.standing));
        let standing = if watched.standing.needs_person() { standing.bold() } else { standing };
        let mut line = Line::from(vec![
            cell(format!("{} {}", watched.standing.sign(), watched.headline), 11, standing),
            cell(watched.project(), project, theme.strong),
            cell(watched.short_id(), 4, theme.muted),
            cell(format!("{}/{}", state.cycle(), state.policy.max_cycles), 5, theme.text),
            cell(watched.blocking, 4, if watched.blocking > 0 { theme.bad } else { theme.muted }),
            span(format!("{:7}", elapsed(between(state.started_at, app.now))), theme.muted),
        ]);
        if roomy {
            let kind = if state.protocol == Protocol::Review {
                String::new()
            } else {
                format!("({}) ", state.protocol.name())
            };
            let task = span(flat(&(kind + state.task().unwrap_or_default())), theme.text);
            line.extend(["  ".into(), cell(cycles::figures(watched), 12, theme.text), task]);
        }
        line
    };
    if !roomy {
        heading.spans.pop();
        heading.push_span(span("AGE", theme.muted));
    }
    let most = if area.height >= 2 * SEATS_HEIGHT { area.height / 2 } else { area.height.saturating_sub(2) };
    let table = take_top(&mut area, (app.listing().rows.len() + 3).min(most.into()));
    let list = List { title: "Loops", heading: Some(heading), empty: "No loop matches.", ..List::default() };
    canvas.list(table, list, row);
    if let Some(watched) = app.watched() {
        chrome::banner(canvas, &mut area, watched);
        if area.height >= SEATS_HEIGHT {
            cycles::draw(canvas, &mut area, watched);
        }
        seats::cards(canvas, area, watched);
    }
}
