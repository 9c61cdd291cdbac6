//! `loop watch`, bare `loop`, and the picker of `loop start`.

use anyhow::Result;

use super::output::{Exit, Output};
use super::steer::IdArgument;
use super::{runners, status};
use crate::seat::pane::caller::Caller;
use crate::sys::tmux::Tmux;
use crate::tui::{self, Choice, Preset, Scheme};

const THEME_VARIABLE: &str = "LOOP_THEME";

/// Open the dashboard, as plain `loop` does. Closing it stops no loop
#[derive(clap::Args)]
#[command(after_help = "\
Without an ID it shows every loop. Without a terminal it prints `loop list`.

Examples:
  loop watch
  tmux display-popup -E -w 90% -h 90% loop")]
pub struct WatchArgs {
    #[command(flatten)]
    which: IdArgument,
    /// The colours [default: $LOOP_THEME, or auto]
    #[arg(long)]
    theme: Option<Scheme>,
}

/// `None` is bare `loop`.
pub fn run(args: Option<WatchArgs>, out: Output) -> Result<Exit> {
    let store = args.as_ref().filter(|args| args.which.id().is_some()).map(|args| args.which.find()).transpose()?;
    if out.json || !tui::has_terminal() {
        return store.map_or_else(|| status::list(&Default::default(), out), |store| status::print(&store, out));
    }
    let id = store.map(|store| store.load().map(|state| state.id().to_owned())).transpose()?;
    tui::watch(id, args.and_then(|args| args.theme).unwrap_or_else(usual_scheme)).map(|()| Exit::Done)
}

/// An agent may run commands in a terminal too, and would never answer a picker.
pub async fn can_ask(out: Output) -> Result<bool> {
    if out.json || !tui::has_terminal() {
        return Ok(false);
    }
    let caller = Caller::identify(&runners()?, &Tmux::ambient()).await?;
    Ok(caller.panes.is_empty() && !caller.through_daemon)
}

/// `None` if the user leaves without choosing.
pub fn pick(preset: Preset) -> Result<Option<Choice>> {
    tui::pick(preset, usual_scheme())
}

fn usual_scheme() -> Scheme {
    std::env::var(THEME_VARIABLE).ok().and_then(|name| clap::ValueEnum::from_str(&name, true).ok()).unwrap_or_default()
}
