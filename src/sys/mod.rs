//! The operating system and the programs that loop calls: files, processes, git and tmux.

pub mod files;
pub mod gh;
pub mod git;
pub mod job;
pub mod processes;
pub mod tmux;
pub mod watcher;

pub mod child;
