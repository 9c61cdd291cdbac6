//! Where the user decides: why the loop stopped, both sides of each open finding with its code, and the ways on.

use crate::tui::Theme;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::canvas::{Canvas, inset, room_in, span, take_bottom, take_top};
use super::{chrome, code, cycles, findings, seats};
use crate::rules::machine::ledger::{Change, Finding, Step};
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::progress::Phase;
use crate::tui::code::Code;
use crate::tui::detail::LoopDetail;
use crate::tui::text::{flat, opening, wrap};

/// From this width the words and the code stand side by side.
const FACING: u16 = 110;
const UNCONFIRMED: &str = "A reviewer wrote more than a plain pass, and did not plainly confirm it. Accept if its answers \
                           are a pass, or resume to ask again.";

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect, detail: &LoopDetail) {
    if canvas.app.reading {
        return findings::history_panel(canvas, area, detail);
    }
    why(canvas, &mut area, detail);
    chrome::unshown_files(canvas, &mut area, detail);
    let answers = canvas.app.unconfirmed_answers();
    if !answers.is_empty() {
        return unconfirmed(canvas, area, &answers);
    }
    let Some(finding) = canvas.app.finding() else {
        if area.height >= 18 {
            cycles::draw(canvas, &mut area, detail);
        }
        return seats::cards(canvas, area, detail);
    };
    if matches!(detail.state.outcome(), Some(Outcome::Escalated(Reason::SeatFailed(..)))) {
        // What is wrong shows in a pane.
        let height = area.height / 2;
        seats::cards(canvas, take_bottom(&mut area, height), detail);
    }
    let rows = canvas.app.listing().rows.len();
    if (rows > 1 || canvas.app.foldable_nits() > 0) && area.height >= 13 {
        let height = (rows + 2).min(usize::from(area.height / 3));
        findings::table(canvas, take_top(&mut area, height), detail, "What blocks");
    }
    card(canvas, area, detail, finding);
}

fn why(canvas: &mut Canvas<'_>, area: &mut Rect, detail: &LoopDetail) {
    let (theme, width, roomy) = (canvas.theme, room_in(*area), area.height >= 18);
    let (state, reason) = (&detail.state, detail.stop_reason.as_deref().unwrap_or_default());
    // The reason names two files, which are shown below.
    let is_unconfirmed = !canvas.app.unconfirmed_answers().is_empty();
    let reason = if is_unconfirmed { UNCONFIRMED } else { reason };
    let mut lines = opening(reason, width, if roomy { 6 } else { 3 }, theme.strong);
    let waived_now = |step: &Step| step.cycle == state.cycle() && matches!(step.change, Change::Waived { .. });
    match (state.phase(), detail.status().blocking_findings_open) {
        (Phase::Deciding, 0) if state.ledger().iter().flat_map(|finding| &finding.history).any(waived_now) => {
            lines.extend(wrap("Nothing blocks any more.", width, theme.good));
        }
        // The keys below are the next step.
        (Phase::Deciding, 1..) => {}
        _ if is_unconfirmed => {}
        _ => lines.extend(wrap(&state.next_step().unwrap_or_default(), width, theme.text)),
    }
    let place = take_top(area, lines.len() + 3);
    let mut inner = canvas.panel(place, theme.bad, vec![span("▲ Why it stopped", theme.bad.bold())], Vec::new());
    let mut choices = take_bottom(&mut inner, 1);
    canvas.lines(inner, lines);
    for binding in canvas.app.bindings().iter().filter(|binding| binding.action.is_decision()) {
        chrome::button(canvas, &mut choices, binding, theme.accent.reversed().bold(), theme.text);
    }
}

/// A reviewer's pass, and its reply when it was asked to confirm that.
fn unconfirmed(canvas: &mut Canvas<'_>, area: Rect, names: &[String]) {
    let (theme, width) = (canvas.theme, room_in(area));
    let answers = names.iter().filter_map(|name| canvas.app.exchange_files.iter().find(|file| file.name == *name));
    let lines = answers.enumerate().flat_map(|(index, file)| {
        let label = span(if index == 0 { " Its review " } else { " Asked to confirm " }, theme.accent.reversed());
        let gap = (index > 0).then(Line::default);
        gap.into_iter().chain([label.into()]).chain(wrap(&file.text, width, theme.text))
    });
    canvas.detail_panel(area, vec![span("The reviewer's answers", theme.strong)], lines);
}

fn card(canvas: &mut Canvas<'_>, area: Rect, detail: &LoopDetail, finding: &Finding) {
    let (app, theme) = (canvas.app, canvas.theme);
    let remark = vec![span(format!("{} of {}", app.listing().selected + 1, app.listing().rows.len()), theme.muted)];
    let inner = canvas.panel(area, theme.accent, findings::title(theme, finding, room_in(area)), remark);
    let (width, height) = (usize::from(inner.width), usize::from(inner.height));
    if area.width >= FACING && matches!(app.code(), Some(Code::Excerpt(_))) {
        let [left, gap, right] =
            Layout::horizontal([Constraint::Fill(2), Constraint::Length(3), Constraint::Fill(3)]).areas(inner);
        canvas.lines(left, words(theme, detail, finding, left.width.into(), height));
        canvas.lines(inset(gap), std::iter::repeat(span("│", theme.border).into()));
        canvas.lines(right, code::at_finding(theme, app.code(), right.width.into(), height));
    } else {
        let least_code = code::at_finding(theme, app.code(), width, height * 2 / 5).len();
        let words = words(theme, detail, finding, width, height - least_code);
        let code = code::at_finding(theme, app.code(), width, height.saturating_sub(words.len()));
        canvas.lines(inner, words.into_iter().chain(code));
    }
}

/// The reviewer's words and the worker's answer, if it gave one, in at most `height` rows.
fn words(theme: &Theme, detail: &LoopDetail, finding: &Finding, width: usize, height: usize) -> Vec<Line<'static>> {
    let said = |who: String, style, words: &str, rows: usize| {
        let text = format!("{who} {}", words.replace("\n\n", "\n"));
        let mut lines = opening(&text, width, rows, theme.text);
        if let Some(first) = lines.first_mut()
            && let Some(rest) = first.to_string().strip_prefix(&who)
        {
            *first = Line::from(vec![span(&who, style), span(rest, theme.text)]);
        }
        lines
    };
    let seat = finding.latest().reviewer;
    let reviewer =
        detail.state.seat_of(seat).map_or(format!("{seat}:"), |it| format!("{seat} ({}):", flat(&it.runner)));
    let worker = |rows| match finding.response() {
        Some((answer, why)) => {
            said(format!("Worker, {}:", answer.name()), theme.warn.bold(), why.unwrap_or("It gave no reason."), rows)
        }
        None => Vec::new(),
    };
    let mut lines = said(reviewer, theme.bad.bold(), &finding.own_words(), height - worker(height / 2).len());
    lines.extend(worker(height - lines.len()));
    lines
}
