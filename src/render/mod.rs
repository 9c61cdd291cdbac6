//! Turns a loop's state into text: requests for agents, and reports for people.

pub mod change;
pub mod check;
pub mod findings;
pub mod markdown;
pub mod prompt;
pub mod report;
pub mod stats;
pub mod template;
