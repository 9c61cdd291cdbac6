//! Where a person decides: why the loop stopped, both sides of each open finding, and the ways on.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::canvas::{Canvas, inset, room_in, span, take_bottom, take_top};
use super::{chrome, cycles, findings, seats};
use crate::machine::ledger::{Change, Finding, Step};
use crate::machine::state::Phase;
use crate::tui::app::Target;
use crate::tui::text::{flat, opening, wrap};
use crate::tui::world::Watched;

/// From this width the two sides face each other.
const FACING: u16 = 90;
/// More of a side than this is read on a page of its own.
const LONGEST_SIDE: usize = 8;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect, watched: &Watched) {
    if canvas.app.reading {
        return findings::detail(canvas, area, watched);
    }
    why(canvas, &mut area, watched);
    if area.height >= 18 {
        cycles::draw(canvas, &mut area, watched);
    }
    open_findings(canvas, &mut area, watched);
    if area.height >= 10 || watched.blocking == 0 {
        seats::cards(canvas, area, watched);
    }
}

fn why(canvas: &mut Canvas<'_>, area: &mut Rect, watched: &Watched) {
    let (theme, width, roomy) = (canvas.theme, room_in(*area), area.height >= 18);
    let (state, reason) = (&watched.state, watched.stop_reason.as_deref().unwrap_or_default());
    let mut lines = opening(reason, width, if roomy { 6 } else { 3 }, theme.strong);
    let waived_now = |step: &Step| step.cycle == state.cycle() && matches!(step.change, Change::Waived { .. });
    match (state.phase, watched.blocking) {
        (Phase::Deciding, 0) if state.ledger.iter().flat_map(|finding| &finding.history).any(waived_now) => {
            lines.extend(wrap("Nothing blocks any more. Resume for a fresh review.", width, theme.good));
        }
        // The keys below are the next step.
        (Phase::Deciding, 1..) => {}
        _ => lines.extend(wrap(&state.next_step().unwrap_or_default(), width, theme.text)),
    }
    let place = take_top(area, lines.len() + if roomy { 4 } else { 3 });
    let mut inner = canvas.panel(place, theme.bad, vec![span("▲ Why it stopped", theme.bad.bold())], Vec::new());
    let mut choices = take_bottom(&mut inner, 1);
    canvas.lines(inner, lines);
    for binding in canvas.app.bindings().iter().filter(|binding| binding.action.is_decision()) {
        chrome::button(canvas, &mut choices, binding, theme.accent.reversed().bold(), theme.text);
    }
}

/// Takes the rows that it needs off the top of the area.
fn open_findings(canvas: &mut Canvas<'_>, area: &mut Rect, watched: &Watched) {
    let (listing, ledger) = (canvas.app.listing(), watched.state.ledger.iter().as_slice());
    let facing = area.width >= FACING;
    let width = if facing { room_in(*area).saturating_sub(3) / 2 } else { room_in(*area) };
    let height_of = |&row: &usize| {
        let [reviewer, worker] = sides(canvas, watched, &ledger[row], width, LONGEST_SIDE).map(|side| side.len());
        2 + if facing { reviewer.max(worker) } else { reviewer + worker }
    };
    // One height for all, which a sample decides, so that thousands of them scroll like any list.
    let tallest = listing.rows.iter().take(20).map(height_of).max().unwrap_or(1);
    let height = tallest.min(area.height.into()).max(1);
    for position in listing.window(usize::from(area.height) / height) {
        card(canvas, take_top(area, height), watched, &ledger[listing.rows[position]], position);
    }
}

fn card(canvas: &mut Canvas<'_>, area: Rect, watched: &Watched, finding: &Finding, position: usize) {
    let (theme, listing) = (canvas.theme, canvas.app.listing());
    let mut title = findings::title(theme, finding);
    let selected = position == listing.selected;
    title.splice(..0, selected.then(|| span("▸ ", theme.accent)));
    let remark = vec![span(format!("{} of {}", position + 1, listing.rows.len()), theme.muted)];
    let inner = canvas.panel(area, if selected { theme.accent } else { theme.border }, title, remark);
    canvas.targets.push((area, Target::Row(position)));
    let height = usize::from(inner.height);
    if area.width >= FACING {
        let [left, gap, right] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Length(3), Constraint::Fill(1)]).areas(inner);
        let [reviewer, worker] = sides(canvas, watched, finding, left.width.min(right.width).into(), height);
        canvas.lines(left, reviewer);
        canvas.lines(inset(gap), std::iter::repeat(span("│", theme.border).into()));
        canvas.lines(right, worker);
    } else {
        let [_, worker] = sides(canvas, watched, finding, inner.width.into(), height / 2);
        let [reviewer, _] = sides(canvas, watched, finding, inner.width.into(), height.saturating_sub(worker.len()));
        canvas.lines(inner, reviewer.into_iter().chain(worker));
    }
}

/// The reviewer's latest words and the worker's, each under a heading and in at most `height` rows.
fn sides(
    canvas: &Canvas<'_>,
    watched: &Watched,
    finding: &Finding,
    width: usize,
    height: usize,
) -> [Vec<Line<'static>>; 2] {
    let (theme, said) = (canvas.theme, finding.latest());
    let side = |heading: String, style, words: &str| {
        let mut lines = vec![Line::from(span(heading, style))];
        lines.extend(wrap(words, width, theme.text).take(height));
        if lines.len() > height {
            lines[0].push_span(span("  (enter reads on)", theme.muted));
            lines.truncate(height);
        }
        lines
    };
    let reviewer = format!("{} says", flat(&watched.state.name(said.reviewer)));
    let worker = match finding.response() {
        Some((answer, why)) => {
            side(format!("The worker says: {}", answer.name()), theme.warn, why.unwrap_or("It gave no reason."))
        }
        None => side("The worker has not answered it".to_owned(), theme.muted, ""),
    };
    [side(reviewer, theme.bad, &said.remark.text), worker]
}
