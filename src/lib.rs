//! `loop` has other AI coding agents review the work of one, carries their findings back, and repeats until the work is
//! clean or the user must decide. This crate is the `loop` command; its interface is the command line.
//!
//! The modules are listed in layers, and each uses only its own layer and those above. `docs/architecture.md` has the picture.

// Pure: no file, process or clock.
mod model;

mod agent;
mod redact;
mod rules;

#[cfg(any(test, fuzzing))]
pub mod invariants;
mod render;

// I/O.
mod sys;

mod config;
mod notify;
mod store;

mod seat;

mod app;

mod cli;
mod demo;
mod tui;

/// Runs the command line that this process was started with.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
