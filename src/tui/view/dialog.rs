//! What lies over a screen: help, a question, a text box or a refusal.

use crate::model::text::list;
use crate::rules::machine::ledger::Finding;
use crate::tui::App;
use crate::tui::Theme;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::canvas::{Canvas, inset, room_in, span, take_bottom, take_left, take_top};
use super::findings;
use crate::tui::app::{Dialog, InputKind, MouseTarget};
use crate::tui::text::{cell, path_end, wrap};

const WIDTH: u16 = 72;
const FINDING_HEIGHT: u16 = 6;
const HELP: [(&str, &[(&str, &str)]); 3] = [
    (
        "Move",
        &[
            ("↑ ↓ j k", "select, or scroll while reading"),
            ("g G PgUp", "first, last, a page"),
            ("tab 1-7", "the pages of a loop"),
            ("enter", "open a branch or loop, go to a pane, read in full"),
            ("esc", "clear the filter, or go back"),
            ("/", "filter by words; in a diff, search"),
            ("S R T", "filter by severity, reviewer, status"),
            ("z", "show or fold the nits"),
            ("o", "open $EDITOR at the line"),
            ("q", "quit; every loop runs on"),
            ("mouse", "click selects, the wheel scrolls"),
        ],
    ),
    (
        "Review, in Changes",
        &[
            ("] [ } {", "next and previous hunk, file"),
            ("n N", "next and previous match"),
            ("space", "mark the file as seen"),
            ("d", "the change now, what has not passed, a cycle's"),
            ("v c", "begin a range; comment, which adds a finding"),
        ],
    ),
    (
        "Steer",
        &[
            ("s", "start what comes next on the branch"),
            ("+", "set up a new loop"),
            ("p r", "pause, resume"),
            ("m", "add a note to the next request"),
            ("u", "uphold a disputed finding, and go on"),
            ("w W", "waive the finding, or all at its place"),
            ("f", "finish: fix the nits, review just that"),
            ("a", "accept: waive all, and end clean"),
            ("e", "allow another cycle after an escalation"),
            ("x", "stop the loop; it asks first"),
            ("y", "copy the report"),
        ],
    ),
];

pub fn draw(canvas: &mut Canvas<'_>, mut screen: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let Some(dialog) = &app.dialog else { return };
    let mut footer = inset(take_bottom(&mut screen, 1));
    let width = room_in(Rect { width: screen.width.min(WIDTH), ..screen });
    let paragraph = |words: &str, style| wrap(words, width, style).collect::<Vec<_>>();
    match dialog {
        Dialog::Input(InputKind::Filter, input) => {
            canvas.line(take_left(&mut footer, 2), span("/", theme.accent.bold()));
            text_box(canvas, footer, input);
        }
        Dialog::Input(InputKind::Note { .. }, input) => {
            let lines = paragraph(
                "The next agent that is asked gets your words. They are also in the report, which `loop publish` posts.",
                theme.muted,
            );
            ask(canvas, screen, "Add a note", lines, input);
        }
        Dialog::Input(InputKind::Finding { place, severity, .. }, input) => {
            let mut lines = vec![Line::from(vec![
                span(format!("{severity:3}  "), theme.severity(*severity)),
                span(path_end(place, width.saturating_sub(5)), theme.accent),
            ])];
            lines.extend(paragraph("What is wrong? The worker gets it, and no agent can dismiss it.", theme.muted));
            // The code that it is about stays in view.
            let is_low = canvas.targets.iter().any(|(area, target)| {
                *target == MouseTarget::Line(app.cursor.line) && area.y + FINDING_HEIGHT >= screen.bottom()
            });
            let strip =
                if is_low { take_top(&mut screen, FINDING_HEIGHT) } else { take_bottom(&mut screen, FINDING_HEIGHT) };
            ask(canvas, strip, "Add a finding", lines, input);
        }
        Dialog::Input(InputKind::Acceptance { .. }, input)
            if app.current().is_some_and(|it| !it.unconfirmed_answers().is_empty()) =>
        {
            let lines = paragraph("The reviewer's answer counts as a pass, by your choice. Why?", theme.muted);
            ask(canvas, screen, "Accept the pass", lines, input);
        }
        Dialog::Input(InputKind::Waiver { id, findings }, input) => {
            let mut lines = briefs(app, theme, id, width, |finding| findings.contains(&finding.id));
            lines.extend(paragraph(
                "Why is no fix needed? It lasts until this code changes, and reviewers see it.",
                theme.muted,
            ));
            ask(canvas, screen, &format!("Waive {}", list(findings)), lines, input);
        }
        Dialog::Input(InputKind::Acceptance { id }, input) => {
            let mut lines = briefs(app, theme, id, width, Finding::is_live);
            lines.extend(paragraph(
                "All that is open is waived, and the loop ends clean with no further review. Why?",
                theme.muted,
            ));
            ask(canvas, screen, "Accept the work", lines, input);
        }
        Dialog::Warning(words) => tell(canvas, screen, "! Started, but", theme.warn, paragraph(words, theme.text)),
        Dialog::Stop(id) => {
            let status = app.find(id).map(|(_, summary)| &summary.status);
            let name = status.map_or(id.clone(), |status| format!("{} in {}", status.short_id(), status.project()));
            let words = "Panes that it opened are closed. No agent is interrupted, and you can resume it later.";
            let lines = [paragraph(&format!("Stop loop {name}?"), theme.strong), paragraph(words, theme.text)].concat();
            tell(canvas, screen, "Stop", theme.bad, lines);
        }
        Dialog::Refusal(why) => {
            let mut lines = paragraph(why, theme.text);
            if app.submitted.is_some() {
                lines.extend(paragraph("Any key goes back to your text.", theme.muted));
            }
            tell(canvas, screen, "✗ That did not work", theme.bad, lines);
        }
        Dialog::Help => {
            let key = |&(keys, what): &(&str, &str)| {
                Line::from(vec!["  ".into(), cell(keys, 10, theme.accent.bold()), span(what, theme.text)])
            };
            let groups = HELP.iter().map(|(name, keys)| {
                std::iter::once(span(name, theme.strong).into()).chain(keys.iter().map(key)).collect::<Vec<_>>()
            });
            let lines = groups.collect::<Vec<_>>().join(&Line::default());
            let (area, _) = frame(canvas, screen, "Keys", theme.accent, lines.len());
            canvas.scrolled(area, &app.help.detail_offset, lines.into_iter());
        }
    }
}

/// A line for each of the first few findings that a decision is about.
fn briefs(app: &App, theme: &Theme, id: &str, width: usize, wanted: impl Fn(&Finding) -> bool) -> Vec<Line<'static>> {
    const SHOWN: usize = 6;
    let Some(detail) = app.current().filter(|detail| detail.state.id() == id) else { return Vec::new() };
    let mut findings: Vec<_> = detail.state.ledger().iter().filter(|finding| wanted(finding)).collect();
    findings.sort_by_key(|finding| finding.severity());
    let rest =
        (findings.len() > SHOWN).then(|| span(format!("and {} more", findings.len() - SHOWN), theme.muted).into());
    findings.iter().take(SHOWN).map(|finding| findings::brief(theme, finding, width)).chain(rest).collect()
}

/// Fades the screen and draws a panel in its middle. Returns the panel and the room inside.
fn frame(canvas: &mut Canvas<'_>, screen: Rect, title: &str, style: Style, rows: usize) -> (Rect, Rect) {
    canvas.buffer.set_style(screen, Style::reset().patch(canvas.theme.border));
    let height = u16::try_from(rows + 2).unwrap_or(u16::MAX).min(screen.height);
    let area = screen.centered(Constraint::Length(WIDTH.min(screen.width)), Constraint::Length(height));
    // A wide character just left of the panel would cover its edge.
    for row in area.rows().filter(|row| row.x > screen.x) {
        canvas.line(Rect { x: row.x - 1, width: 1, ..row }, " ");
    }
    (area, canvas.panel(area, style, vec![span(title, style.bold())], Vec::new()))
}

fn tell(canvas: &mut Canvas<'_>, screen: Rect, title: &str, style: Style, lines: Vec<Line<'_>>) {
    let (_, inner) = frame(canvas, screen, title, style, lines.len());
    canvas.lines(inner, lines);
}

fn ask(canvas: &mut Canvas<'_>, screen: Rect, title: &str, lines: Vec<Line<'_>>, input: &Input) {
    let (_, mut inner) = frame(canvas, screen, title, canvas.theme.accent, lines.len() + 2);
    let mut field = take_bottom(&mut inner, 1);
    canvas.lines(inner, lines);
    canvas.line(take_left(&mut field, 2), span("›", canvas.theme.accent.bold()));
    text_box(canvas, field, input);
}

/// Scrolled so that the cursor shows.
fn text_box(canvas: &mut Canvas<'_>, area: Rect, input: &Input) {
    let mut letters = input.value().chars();
    let before: Vec<_> = letters.by_ref().take(input.cursor()).collect();
    let mut room = usize::from(area.width).saturating_sub(3);
    let fits = |letter: &&char| room.checked_sub(Span::from(letter.to_string()).width()).map(|it| room = it).is_some();
    let shown = before.iter().rev().take_while(fits).count();
    let cursor = span(letters.next().unwrap_or(' '), Style::new().reversed());
    let before = String::from_iter(&before[before.len() - shown..]);
    canvas.line(area, vec![before.into(), cursor, letters.as_str().into()]);
}
