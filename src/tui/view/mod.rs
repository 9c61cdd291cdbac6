//! Draws the state: a file for each screen, and `canvas` for what they share.

mod branches;
mod canvas;
mod changes;
mod chrome;
mod code;
mod cycles;
mod dialog;
mod escalation;
mod events;
mod exchanges;
mod findings;
mod loops;
mod picker;
mod seats;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use self::canvas::Canvas;
use super::app::{App, MouseTarget, Page};
use super::theme::Theme;

/// Returns what each part of the picture means to the mouse.
pub fn draw(app: &App, theme: &Theme, buffer: &mut Buffer) -> Vec<(Rect, MouseTarget)> {
    let whole = buffer.area;
    let mut canvas = Canvas { app, theme, buffer, targets: Vec::new() };
    let body = chrome::draw(&mut canvas, whole);
    match (app.page, app.current()) {
        (Page::Picker, _) => picker::draw(&mut canvas, body),
        (Page::Branches, _) | (_, None) => branches::draw(&mut canvas, body),
        (Page::Loops, Some(_)) => loops::draw(&mut canvas, body),
        (Page::Seats, Some(detail)) => seats::draw(&mut canvas, body, detail),
        (Page::Findings, Some(detail)) => findings::draw(&mut canvas, body, detail),
        (Page::Changes, Some(_)) => changes::draw(&mut canvas, body),
        (Page::Events, Some(detail)) => events::draw(&mut canvas, body, detail),
        (Page::Exchanges, Some(detail)) => exchanges::draw(&mut canvas, body, detail),
        (Page::Escalation, Some(detail)) => escalation::draw(&mut canvas, body, detail),
    }
    dialog::draw(&mut canvas, whole);
    // Removes control characters, and colours if the theme has none, whatever a page or a preview has put in a cell.
    for cell in &mut canvas.buffer.content {
        if cell.symbol().contains(char::is_control) {
            cell.set_char(' ');
        }
        if !theme.has_colour {
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
    }
    canvas.targets
}
