//! The two ways to put a request to an agent: in a tmux pane, or as a headless process.

mod archive;
pub mod headless;
pub mod launch;
pub mod pane;
