//! The two ways to put a request to an agent: in a tmux pane, or as a headless process.

pub mod headless;
pub mod launch;
pub mod pane;
