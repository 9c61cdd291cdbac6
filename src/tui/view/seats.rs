//! One loop at a glance: a card for each seat with its pane, and what blocks.

use crate::render::report::cost::rounded;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, inset, span, take_bottom, take_top};
use super::{chrome, cycles, events, findings};
use crate::model::seat::{PaneRef, Role};
use crate::render::report::status::SeatProgress;
use crate::tui::app::{MouseTarget, Page};
use crate::tui::detail::{LoopDetail, SeatCard};
use crate::tui::text::{cell, flat, wrap};

const NARROWEST_CARD: usize = 38;
const LOWEST_CARD: u16 = 4;
const SPACIOUS_PREVIEW: u16 = 12;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect, detail: &LoopDetail) {
    chrome::banner(canvas, &mut area, detail);
    cycles::draw(canvas, &mut area, detail);
    if area.height >= 17 {
        let height = (area.height / 4).clamp(5, 10);
        let below = take_bottom(&mut area, height);
        let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).areas(below);
        match below.width >= 110 {
            true => {
                blocking(canvas, left, detail);
                latest(canvas, right, detail);
            }
            false if detail.status().blocking_findings_open > 0 => blocking(canvas, below, detail),
            false => latest(canvas, below, detail),
        }
    }
    cards(canvas, area, detail);
}

fn blocking(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let theme = canvas.theme;
    let remark = vec![span(format!("{} open", detail.status().blocking_findings_open), theme.muted)];
    let inner = canvas.panel(area, theme.border, vec![span("What blocks", theme.strong)], remark);
    if detail.status().blocking_findings_open == 0 {
        canvas.line(inner, span("Nothing.", theme.muted));
    }
    canvas.lines(inner, findings::digest(theme, detail.state.blocking().collect(), inner.width.into()));
}

fn latest(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail) {
    let inner = canvas.section(area, "Latest events");
    let shown = &detail.events[detail.events.len().saturating_sub(inner.height.into())..];
    let lines: Vec<_> = shown.iter().map(|event| events::brief(canvas, event)).collect();
    canvas.lines(inner, lines);
}

/// Draws the seats' cards side by side if they fit. Otherwise each seat is one row, with the selected seat's pane
/// below.
pub fn cards(canvas: &mut Canvas<'_>, mut area: Rect, detail: &LoopDetail) {
    if detail.seats.is_empty() {
        let words = "This loop has no agents. It holds findings that people have added, until a worker takes them on.";
        return canvas.lines(inset(area), wrap(words, inset(area).width.into(), canvas.theme.muted));
    }
    let (seats, selects) = (&detail.seats, canvas.app.page == Page::Seats);
    let selected = canvas.app.listing().current().filter(|_| selects);
    if usize::from(area.width) >= seats.len() * NARROWEST_CARD && area.height >= LOWEST_CARD {
        let places = Layout::horizontal(vec![Constraint::Fill(1); seats.len()]).split(area);
        for (index, (seat, &place)) in seats.iter().zip(places.iter()).enumerate() {
            card(canvas, place, detail, seat, selected == Some(index));
            if selects {
                canvas.targets.push((place, MouseTarget::Row(index)));
            }
        }
        return;
    }
    let rows = inset(take_top(&mut area, seats.len()));
    let shown = if selects { canvas.app.listing().window(rows.height.into()) } else { 0..seats.len() };
    for (row, index) in rows.rows().zip(shown) {
        let Some(seat) = seats.get(index) else { break };
        canvas.line(row, summary(canvas, detail, seat, row.width));
        if selects {
            canvas.row(row, index);
        }
    }
    let busiest = || seats.iter().min_by_key(|seat| (!seat.needs_you(), !seat.busy));
    if let Some(seat) = selected.and_then(|index| seats.get(index)).or_else(busiest).filter(|_| area.height > 2) {
        let inner = canvas.panel(area, canvas.theme.border, name(canvas, seat), role(canvas, seat));
        pane(canvas, inner, seat);
    }
}

fn card(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail, seat: &SeatCard, selected: bool) {
    let theme = canvas.theme;
    let border = match selected {
        _ if seat.needs_you() => theme.warn,
        true => theme.accent,
        false => theme.border,
    };
    let mut title = if selected { vec![span("▸ ", theme.accent)] } else { Vec::new() };
    title.extend(name(canvas, seat));
    let mut inner = canvas.panel(area, border, title, role(canvas, seat));
    let state = Line::from(vec![doing(canvas, seat), span(format!(" {}", time(canvas, detail, seat)), theme.muted)]);
    let tokens = span(format!("{} tokens", rounded(seat.tokens)), theme.muted);
    let mut facts = Line::from(vec![verdict(canvas, detail, seat), "  ".into(), tokens]);
    if state.width() + facts.width() >= inner.width.into() {
        facts.spans[2] = span(rounded(seat.tokens), theme.muted);
    }
    let first = take_top(&mut inner, 1);
    canvas.right(first, state.width() + 1, facts);
    canvas.line(first, state);
    if inner.height > 2 {
        let rule = take_top(&mut inner, 1);
        let whole = Rect { x: area.x, width: area.width, ..rule };
        canvas.line(whole, span(format!("├{}┤", "─".repeat(usize::from(area.width) - 2)), border));
    }
    pane(canvas, inner, seat);
}

fn summary(canvas: &Canvas<'_>, detail: &LoopDetail, seat: &SeatCard, width: u16) -> Line<'static> {
    let (theme, doing, verdict) = (canvas.theme, doing(canvas, seat), verdict(canvas, detail, seat));
    let place = seat.seat.pane().map_or("-".to_owned(), |pane| pane.id.to_string());
    let weaker = if seat.seat.fallback.is_some() { "~" } else { "" };
    let roomy = width >= 76;
    Line::from(vec![
        cell(format!("{}{weaker}", seat.seat.id), 7, theme.strong),
        cell(format!("{} {place}", seat.seat.runner), if roomy { 13 } else { 10 }, theme.text),
        cell(doing.content, if roomy { 18 } else { 11 }, doing.style),
        cell(time(canvas, detail, seat), 6, theme.muted),
        cell(verdict.content, if roomy { 10 } else { 9 }, verdict.style),
        span(format!("{}{}", rounded(seat.tokens), if roomy { " tokens" } else { "" }), theme.muted),
    ])
}

fn name(canvas: &Canvas<'_>, seat: &SeatCard) -> Vec<Span<'static>> {
    vec![span(seat.seat.id, canvas.theme.strong), span(format!(" {}", flat(&seat.seat.label())), canvas.theme.text)]
}

fn role(canvas: &Canvas<'_>, seat: &SeatCard) -> Vec<Span<'static>> {
    match seat.seat.role {
        Role::Worker => Vec::new(),
        Role::Required => vec![span("required", canvas.theme.muted)],
        Role::Optional => vec![span("optional", canvas.theme.muted)],
    }
}

fn doing(canvas: &Canvas<'_>, seat: &SeatCard) -> Span<'static> {
    let (sign, style) = match seat.busy {
        _ if seat.needs_you() => ("!", canvas.theme.warn.bold()),
        true => ("●", canvas.theme.accent.bold()),
        false => ("○", canvas.theme.muted),
    };
    match seat.progress {
        // The verdict has a place of its own on the card.
        SeatProgress::Answered(_) => span(format!("{sign} answered"), style),
        progress => span(format!("{sign} {progress}"), style),
    }
}

/// Once a loop has ended its seats have no state to time, and the screen can rest.
fn time(canvas: &Canvas<'_>, detail: &LoopDetail, seat: &SeatCard) -> String {
    if detail.state.is_running() { canvas.since(seat.since) } else { String::new() }
}

fn verdict(canvas: &Canvas<'_>, detail: &LoopDetail, seat: &SeatCard) -> Span<'static> {
    match seat.verdict {
        Some((verdict, cycle)) if cycle == detail.state.cycle() && !seat.busy => {
            span(verdict, canvas.theme.verdict(verdict))
        }
        // This verdict was about code that has since changed.
        Some((verdict, cycle)) => span(format!("{verdict} #{cycle}"), canvas.theme.muted),
        None => Span::default(),
    }
}

fn pane(canvas: &mut Canvas<'_>, mut area: Rect, seat: &SeatCard) {
    let theme = canvas.theme;
    if let Some(why) = &seat.seat.fallback {
        canvas.line(take_top(&mut area, 1), span(format!("~ weaker evidence: {}", flat(why)), theme.warn));
    }
    let Some(pane) = seat.seat.pane() else {
        return activity(canvas, area, seat);
    };
    preview(canvas, area, pane);
}

/// A headless agent's latest tool calls, with the last one at the bottom.
fn activity(canvas: &mut Canvas<'_>, area: Rect, seat: &SeatCard) {
    let (theme, calls) = (canvas.theme, seat.request.and_then(|request| canvas.app.activity.get(&request)));
    let Some(calls) = calls.filter(|calls| !calls.is_empty()) else {
        let words = if seat.busy {
            "It has the request, and has called no tool yet."
        } else {
            "Its answers are on the Exchanges page."
        };
        return canvas.lines(area, wrap(words, area.width.into(), theme.muted));
    };
    let line = |(age, call): (usize, &String)| match age {
        0 if seat.busy => Line::from(vec![span("● ", theme.accent), span(flat(call), theme.text)]),
        _ => Line::from(span(format!("· {}", flat(call)), theme.muted)),
    };
    canvas.lines(area, calls.iter().take(area.height.into()).enumerate().rev().map(line));
}

/// The pane's last rows, where an agent's latest words and any dialog are.
pub fn preview(canvas: &mut Canvas<'_>, area: Rect, pane: &PaneRef) {
    match canvas.app.previews.iter().find(|(shown, _)| shown == pane).map(|(_, preview)| preview) {
        Some(Ok(lines)) => {
            // Gaps and the composer's rules would fill a low card by themselves.
            let has_words = |line: &Line<'_>| line.spans.iter().any(|it| it.content.contains(char::is_alphanumeric));
            let lines: Vec<_> =
                lines.iter().filter(|line| area.height >= SPACIOUS_PREVIEW || has_words(line)).collect();
            for (row, line) in area.rows().zip(&lines[lines.len().saturating_sub(area.height.into())..]) {
                canvas.buffer.set_line(row.x, row.y, line, row.width);
            }
        }
        Some(Err(why)) => {
            canvas.lines(area, wrap(&format!("No preview: {why}."), area.width.into(), canvas.theme.muted));
        }
        None => {}
    }
}
