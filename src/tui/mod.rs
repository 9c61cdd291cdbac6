//! The dashboard. It only reads, and steers as the commands do, so closing it never stops a loop.
//!
//! `poller` and `terminal` send messages, which change the state in `app`; `keys` turns keys into tasks; `view` draws
//! the state. `app`, `keys`, `input` and `view` do no I/O.

mod app;
mod branches;
mod code;
mod detail;
mod discovery;
mod editor;
mod highlight;
mod input;
mod keys;
mod listing;
mod picker;
mod poller;
mod review;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{Local, SubsecRound, Utc};
use crossterm::event::Event;

use self::app::{App, Message};
use self::detail::LoopDetail;
pub use self::picker::{Choice, Preset};
use self::poller::Poller;
use self::terminal::Terminal;
pub use self::theme::Scheme;
use self::theme::Theme;

/// The longest that a signal or a new second goes unnoticed.
const WAKE: Duration = Duration::from_millis(100);

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
}

/// Shows every loop, or the one with this whole id, until the user quits.
pub fn watch(id: Option<String>, scheme: Scheme) -> Result<()> {
    // A task that is under way is finished, even if the terminal has closed.
    std::thread::scope(|tasks| show(App::watching(id), scheme, tasks).map(drop))
}

/// Asks for a loop's set-up. `None` if the user leaves without choosing.
pub fn pick(preset: Preset, scheme: Scheme) -> Result<Option<Choice>> {
    std::thread::scope(|tasks| show(App::picking(preset), scheme, tasks)).map(|app| app.picked)
}

fn show<'scope>(mut app: App, scheme: Scheme, tasks: &'scope std::thread::Scope<'scope, '_>) -> Result<App> {
    let (theme, (sender, messages)) = (Theme::of(scheme), mpsc::channel());
    let mut terminal = Terminal::open(sender.clone()).context("cannot use this terminal; `loop list` needs none")?;
    let mut poller = Poller::start(&sender)?;
    app.zone = *Local::now().offset();
    while !app.closed && !terminal.is_closing() {
        poller.subscribe(app.subscription());
        let (first, now) = (messages.recv_timeout(WAKE).ok(), Utc::now().trunc_subsecs(0));
        let mut changed = app.set_time(now);
        // All that has piled up is taken before drawing, so a held key never runs ahead of the screen.
        for message in first.into_iter().chain(messages.try_iter()) {
            match &message {
                Message::Input(Event::Resize(..)) => terminal.forget()?,
                Message::Report(report) => terminal.copy(report)?,
                _ => {}
            }
            if let Some(task) = app.update(message) {
                let sender = sender.clone();
                tasks.spawn(move || sender.send(task.run()).is_ok());
            }
            if let Some(place) = app.editing.take()
                && let Err(error) = terminal.lend(|| place.edit())?
            {
                app.update(Message::Refused(format!("{error:#}")));
            }
            // Read here and now, since the next key may be about that loop.
            if let Some(Ok(detail)) = app.missing_detail().map(LoopDetail::load) {
                app.update(Message::Detail(Box::new(detail)));
            }
            changed = true;
        }
        if changed && !terminal.is_closing() {
            let mut picture = terminal.blank()?;
            app.targets = view::draw(&app, &theme, &mut picture);
            terminal.show(picture)?;
        }
    }
    Ok(app)
}

/// For a thread that calls tmux.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
