//! `loop` has other AI coding agents review the work of one, carries their findings back, and repeats until the work is
//! clean or a person must decide. This crate is the `loop` command; its interface is the command line.
//!
//! The modules are listed in layers, and each uses only its own layer and those above. `docs/architecture.md` has the picture.

// Pure: no file, process or clock.
mod model;

mod machine;
mod redact;
mod runner;
mod verdict;

#[cfg(any(test, fuzzing))]
pub mod invariants;
mod prompt;
mod report;
mod template;

// The edge.
mod alarm;
mod change;
mod config;
mod files;
mod fingerprint;
mod job;
mod processes;
mod store;

mod gate;
mod notify;
mod tmux;

mod pane;

mod demo;
mod driver;
mod tui;

mod cli;

/// Runs the command line that this process was started with.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
