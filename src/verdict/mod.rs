//! Reads what agents write: a reviewer's verdict and findings, and a worker's reply.
//!
//! An answer is cut into lines by their Markdown role (`outline`). `markdown` or `json` walks it, and hands each
//! `statement` of a verdict and each `entry` to the `ledger`, which concludes. The other modules each know one piece
//! of vocabulary.
//!
//! Words are compared in a folded form (`text::plain`), but what is returned is always the author's own text.

pub mod arbitration;
mod assessment;
mod entry;
mod json;
mod ledger;
mod location;
mod markdown;
pub mod nothing;
mod outline;
pub mod proposals;
pub mod records;
mod reply;
mod standing;
mod statement;
mod tag;
#[cfg(test)]
mod tests;
mod text;
mod topic;
mod wording;

pub use location::named_place;
pub use reply::read_reply;

use crate::model::review::{Review, Severity, Unreadable};

/// Reads a reviewer's answer. A pass that leaves room for doubt is unreadable: asking again costs little.
pub fn read_review(answer: &str) -> Result<Review, Unreadable> {
    markdown::read(&outline::Outline::of(answer)).close()
}

/// Reads the value of a field that holds a severity in any vocabulary.
pub fn read_severity(value: &str) -> Option<Severity> {
    tag::field_severity(&text::plain(value))
}
