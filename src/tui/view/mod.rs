//! Draws the state: a file for each screen, and `canvas` for what they share.

mod canvas;
mod chrome;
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
use super::app::{App, Page, Target};
use super::theme::Theme;

/// Returns what each part of the picture means to the mouse.
pub fn draw(app: &App, theme: &Theme, buffer: &mut Buffer) -> Vec<(Rect, Target)> {
    let whole = buffer.area;
    let mut canvas = Canvas { app, theme, buffer, targets: Vec::new() };
    let body = chrome::draw(&mut canvas, whole);
    match (app.page, app.watched()) {
        (Page::Picker, _) => picker::draw(&mut canvas, body),
        (Page::Loops, _) | (_, None) => loops::draw(&mut canvas, body),
        (Page::Seats, Some(watched)) => seats::draw(&mut canvas, body, watched),
        (Page::Findings, Some(watched)) => findings::draw(&mut canvas, body, watched),
        (Page::Events, Some(watched)) => events::draw(&mut canvas, body, watched),
        (Page::Exchanges, Some(watched)) => exchanges::draw(&mut canvas, body, watched),
        (Page::Escalation, Some(watched)) => escalation::draw(&mut canvas, body, watched),
    }
    dialog::draw(&mut canvas, whole);
    // The last word on both, whatever a screen or a preview has put in a cell.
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
