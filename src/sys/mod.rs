//! The operating system and the programs that loop calls: files, processes, git and tmux.

pub mod blocking;
pub mod child;
pub mod files;
pub mod gh;
pub mod git;
pub mod job;
pub mod processes;
pub mod scratch;
pub mod tmux;
pub mod watcher;
