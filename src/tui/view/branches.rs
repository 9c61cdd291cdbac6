//! All branches, those that need the user first, above a look at the selected one.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, List, inset, room_in, span, take_top};
use super::{chrome, cycles, findings, loops, seats};
use crate::app::survey::Survey;
use crate::model::between;
use crate::model::text::count;
use crate::render::check;
use crate::render::report::status::StatusKind;
use crate::rules::standing::check::CheckResult;
use crate::tui::branches::{Branch, turn};
use crate::tui::detail::LoopDetail;
use crate::tui::text::{cell, elapsed, flat, opening};
use crate::tui::theme::Theme;

/// The least in which the selected loop's seats are worth drawing.
const SEATS_HEIGHT: u16 = 9;
/// PUSH, OPEN, UNREVIEWED and LOOP, each with the gap before it.
const FIXED_WIDTH: usize = 39;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) {
    if canvas.app.loops.is_none() {
        return;
    }
    let most = if area.height >= 2 * SEATS_HEIGHT { area.height / 2 } else { area.height.saturating_sub(2) };
    let rows = canvas.app.listing().rows.len();
    table(canvas, take_top(&mut area, (rows + 3).min(most.into())));
    let Some((detail, branch)) = canvas.app.current().zip(canvas.app.branch()) else { return };
    if !detail.state.is_running() {
        return at_rest(canvas, area, detail, branch);
    }
    chrome::banner(canvas, &mut area, detail);
    if area.height >= SEATS_HEIGHT {
        cycles::draw(canvas, &mut area, detail);
    }
    seats::cards(canvas, area, detail);
}

fn table(canvas: &mut Canvas<'_>, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    // The first screenful decides the widths, so that thousands of branches cost no more than a few.
    let sample = app.branches.iter().take(area.height.into());
    let widest = |text: &dyn Fn(&Branch) -> String| sample.clone().map(|it| Line::from(text(it)).width()).max();
    let room = room_in(area).saturating_sub(FIXED_WIDTH);
    let (mut project, mut turn_width) = (0, 0);
    if room >= 30 {
        project = widest(&|it| it.project.clone()).unwrap_or(0).clamp(7, (room / 4).clamp(7, 28));
        // Only a running loop has a turn that is longer than the heading.
        turn_width = if sample.clone().all(|it| app.lead(it).has_ended()) { 4 } else { 9 };
    }
    let room = room.saturating_sub(if project > 0 { project + turn_width + 4 } else { 0 });
    let branch = widest(&|it| app.branch_name(&app.lead(it).status)).unwrap_or(0).clamp(6, room.clamp(12, 60));
    let roomy = room >= branch + 30;
    let names = ["PROJECT", "BRANCH", "PUSH", "OPEN", "UNREVIEWED", "TURN", "LOOP", "AGE", "TASK"];
    let widths = [project, branch, 6, 4, 10, turn_width, 11, if roomy { 7 } else { 0 }, if roomy { 200 } else { 0 }];
    let line = |cells: [(String, Style); 9]| {
        let (mut line, mut left) = (Line::default(), room_in(area));
        for ((text, style), width) in cells.into_iter().zip(widths).filter(|(_, width)| *width > 0) {
            if left >= width + 2 {
                line.push_span(cell(text, width, style));
            } else if left >= width.min(8) {
                line.push_span(span(flat(&text), style));
            }
            left = left.saturating_sub(width + 2);
        }
        line
    };
    let row = |index: usize| {
        let lead = app.lead(&app.branches[index]);
        let (status, survey) = (&lead.status, app.survey(&lead.status.id));
        let unknown = || (if app.surveys.contains_key(&status.id) { "–" } else { "…" }.to_owned(), theme.muted);
        let [push, open, unreviewed] = survey.map_or_else(|| [(); 3].map(|()| unknown()), |it| facts(theme, it));
        let turn = match turn(lead, survey) {
            Some("you") => ("you".to_owned(), theme.warn.bold()),
            other => (other.unwrap_or("–").to_owned(), if other.is_some() { theme.text } else { theme.muted }),
        };
        line([
            (app.branches[index].project.clone(), theme.strong),
            (app.branch_name(status), theme.accent),
            push,
            open,
            unreviewed,
            turn,
            loops::state(theme, status, app.kind(status)),
            (elapsed(between(status.started_at, app.now)), theme.muted),
            (lead.task.clone().unwrap_or_default(), theme.text),
        ])
    };
    let heading = Some(line(names.map(|name| (name.to_owned(), theme.muted))));
    canvas.list(area, List { title: "Branches", heading, empty: "No branch matches.", ..List::default() }, row);
}

/// Whether it can be pushed, what blocks, and how much is unreviewed.
fn facts(theme: &Theme, survey: &Survey) -> [(String, Style); 3] {
    let none = || ("–".to_owned(), theme.muted);
    let push = match (survey.commit.result, survey.files.result) {
        (CheckResult::Clean, _) => ("✓ yes".to_owned(), theme.good.bold()),
        (_, CheckResult::Clean) => ("commit".to_owned(), theme.warn),
        (CheckResult::NothingNew, CheckResult::NothingNew) => none(),
        _ => ("✗ no".to_owned(), theme.bad),
    };
    let open = match (survey.files.findings.len(), survey.open.first()) {
        (0, _) => none(),
        (1000.., _) => ("999+".to_owned(), theme.bad),
        (number, gravest) => (number.to_string(), gravest.map_or(theme.bad, |it| theme.severity(it.severity()))),
    };
    let unreviewed = match (survey.files.changed.len(), survey.unreviewed_lines) {
        (0, _) => none(),
        (files, 0 | 10_000..) => (count(files, "file"), theme.warn),
        (_, lines) => (count(lines, "line"), theme.warn),
    };
    [push, open, unreviewed]
}

/// A branch on which no loop runs: how it stands, what is open, and its loops.
fn at_rest(canvas: &mut Canvas<'_>, mut area: Rect, detail: &LoopDetail, branch: &Branch) {
    let (app, theme) = (canvas.app, canvas.theme);
    let survey = app.surveys.get(detail.state.id()).map(|it| it.survey.as_ref());
    if matches!(detail.status().kind, StatusKind::Escalated | StatusKind::Stale) {
        chrome::banner(canvas, &mut area, detail);
    } else {
        let words = match survey {
            Some(Ok(survey)) => check::headline("", &survey.files),
            Some(Err(why)) => format!("How it stands cannot be told: {why}."),
            None => "Looking at the branch…".to_owned(),
        };
        let lines = opening(&words, room_in(area), 2, theme.text);
        canvas.lines(inset(inset(take_top(&mut area, lines.len()))), lines);
        chrome::unshown_files(canvas, &mut area, detail);
    }
    let open = survey.and_then(Result::ok).map_or(Vec::new(), |survey| survey.open.iter().collect());
    if !open.is_empty() && area.height >= 3 {
        let lines = findings::digest(theme, open, room_in(area));
        let height = (lines.len() + 2).min(usize::from(area.height * 2 / 3).max(3));
        let inner = canvas.section(take_top(&mut area, height), "Open");
        canvas.lines(inner, lines);
    }
    if area.height >= 4 {
        let remark = vec![span(branch.loops.len(), theme.muted)];
        let place = take_top(&mut area, branch.loops.len() + 3);
        let inner = canvas.panel(place, theme.border, vec![span("Its loops", theme.strong)], remark);
        let rows = branch.loops.iter().map(|&index| loops::row(app, theme, index));
        canvas.lines(inner, std::iter::once(loops::heading(theme)).chain(rows));
    }
}
