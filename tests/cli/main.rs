//! The real binary, on a private tmux server, with scripted agents. The loop's rules are tested in `src/machine`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod completions;
mod continuation;
mod dashboard;
mod delivery;
mod discovery;
mod fallback;
mod gate;
mod headless;
mod init;
mod notifications;
mod offline;
mod protocols;
mod pruning;
mod recovery;
mod routing;
mod schemas;
mod settings;
mod setup;
mod stage;
