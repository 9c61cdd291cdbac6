//! The real binary, on a private tmux server, with scripted agents. The loop's rules are tested in `src/machine`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod dashboard;
mod delivery;
mod discovery;
mod fallback;
mod gate;
mod headless;
mod notifications;
mod offline;
mod protocols;
mod recovery;
mod routing;
mod setup;
mod stage;
