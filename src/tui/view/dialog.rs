//! What lies over a screen: help, a question, a text box or a refusal.

use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::canvas::{Canvas, inset, room_in, span, take_bottom, take_left};
use super::findings;
use crate::tui::app::{Dialog, Purpose};
use crate::tui::text::{cell, wrap};

const WIDTH: u16 = 72;
const HELP: [(&str, &[(&str, &str)]); 3] = [
    (
        "Move",
        &[
            ("↑ ↓ j k", "select, or scroll while reading"),
            ("g G PgUp", "first, last, a page"),
            ("tab 1-5", "the pages of a loop"),
            ("enter", "open a loop, go to a pane, read in full"),
            ("esc", "clear the filter, or go back"),
            ("/", "filter by words"),
            ("s v f", "filter by severity, reviewer, fate"),
            ("mouse", "click selects, the wheel scrolls"),
        ],
    ),
    (
        "Steer",
        &[
            ("a", "start a new loop, from the list"),
            ("p r", "pause, resume"),
            ("n", "add a note to the next request"),
            ("w", "waive the finding, with a reason"),
            ("e", "allow another cycle after an escalation"),
            ("x", "stop the loop; it asks first"),
            ("y", "copy the report"),
        ],
    ),
    ("Leave", &[("q", "quit; every loop runs on")]),
];

pub fn draw(canvas: &mut Canvas<'_>, mut screen: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let Some(dialog) = &app.dialog else { return };
    let mut footer = inset(take_bottom(&mut screen, 1));
    let width = room_in(Rect { width: screen.width.min(WIDTH), ..screen });
    let paragraph = |words: &str, style| wrap(words, width, style).collect::<Vec<_>>();
    let find = |id: &String| app.all().iter().find(|watched| watched.state.id == *id);
    match dialog {
        Dialog::Words(Purpose::Filter, input) => {
            canvas.line(take_left(&mut footer, 2), span("/", theme.accent.bold()));
            text_box(canvas, footer, input);
        }
        Dialog::Words(Purpose::Note { .. }, input) => {
            let lines = paragraph("Your words go into the next request.", theme.muted);
            ask(canvas, screen, "Add a note", lines, input);
        }
        Dialog::Words(Purpose::Waiver { id, finding }, input) => {
            let waived = find(id).and_then(|watched| watched.state.ledger.get(*finding));
            let mut lines = Vec::from_iter(waived.map(|it| findings::brief(theme, it)));
            lines.extend(paragraph("Why does it need no fix? Reviewers and the record see this.", theme.muted));
            ask(canvas, screen, &format!("Waive {finding}"), lines, input);
        }
        Dialog::Stop(id) => {
            let name =
                find(id).map_or(id.clone(), |watched| format!("{} in {}", watched.short_id(), watched.project()));
            let words = "Panes that it opened are closed. No agent is interrupted, and you can resume it later.";
            let lines = [paragraph(&format!("Stop loop {name}?"), theme.strong), paragraph(words, theme.text)].concat();
            tell(canvas, screen, "Stop", theme.bad, lines);
        }
        Dialog::Refusal(why) => tell(canvas, screen, "✗ That did not work", theme.bad, paragraph(why, theme.text)),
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
