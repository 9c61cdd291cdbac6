//! The dashboard. It only reads, and gives orders as the commands do, so closing it never stops a loop.
//!
//! `feed` and `terminal` send messages, which change the state in `app`; `keys` turns keys into errands; `view` draws
//! the state. Only `feed`, `errand` and `terminal` touch the world.

mod app;
mod errand;
mod feed;
mod input;
mod keys;
mod listing;
mod picker;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod view;
mod world;

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{Local, SubsecRound, Utc};
use crossterm::event::Event;

use self::app::{App, Message};
use self::feed::Feed;
pub use self::picker::{Choice, Preset};
use self::terminal::Terminal;
pub use self::theme::Scheme;
use self::theme::Theme;
pub use self::world::{Standing, Watched};

/// The longest that a signal or a new second goes unnoticed.
const WAKE: Duration = Duration::from_millis(100);

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
}

/// Shows every loop, or the one with this whole id, until the person quits.
pub fn watch(id: Option<String>, scheme: Scheme) -> Result<()> {
    show(App::watching(id), scheme).map(drop)
}

/// Asks for a loop's set-up. `None` if the person leaves without choosing.
pub fn pick(preset: Preset, scheme: Scheme) -> Result<Option<Choice>> {
    show(App::picking(preset), scheme).map(|app| app.picked)
}

fn show(mut app: App, scheme: Scheme) -> Result<App> {
    let (theme, (sender, messages)) = (Theme::of(scheme), mpsc::channel());
    let mut terminal = Terminal::open(sender.clone()).context("cannot use this terminal; `loop list` needs none")?;
    let mut feed = Feed::start(&sender)?;
    app.zone = *Local::now().offset();
    while !app.closed && !terminal.is_closing() {
        feed.follow(app.interest());
        let (first, now) = (messages.recv_timeout(WAKE).ok(), Utc::now().trunc_subsecs(0));
        let mut changed = std::mem::replace(&mut app.now, now) != now;
        // All that has piled up is taken before drawing, so a held key never runs ahead of the screen.
        for message in first.into_iter().chain(messages.try_iter()) {
            match &message {
                Message::Input(Event::Resize(..)) => terminal.forget()?,
                Message::Report(report) => terminal.copy(report)?,
                _ => {}
            }
            if let Some(errand) = app.take(message) {
                let sender = sender.clone();
                std::thread::spawn(move || sender.send(errand.run()).is_ok());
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
