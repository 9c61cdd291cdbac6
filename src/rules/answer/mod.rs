//! Reads what agents write: a reviewer's verdict and findings, and a worker's reply.
//!
//! `outline` cuts an answer into lines, each with its role in the Markdown. For a review, `markdown` or `json` walks the
//! answer and hands each `verdict` and `entry` to the `collector`. An entry is a finding by its structure, never by its
//! meaning. `form` then finds whatever else the answer says, which rules out a plain pass. `reply` reads the worker's
//! answer and `records` a panel's, from the same outline.
//!
//! Words are compared in a folded form (`text::plain`), but what is returned is always the author's own text.

mod assessment;
pub mod claims;
mod collector;
mod entry;
mod form;
mod json;
mod location;
mod markdown;
mod outline;
pub mod records;
mod reply;
mod tag;
#[cfg(test)]
mod tests;
mod text;
mod topic;
mod verdict;

pub use assessment::subject_of;
pub use form::{is_bare_rating, reports_nothing};
pub use location::named_place;
pub use reply::{Arbitration, read_arbitration, read_reply};

use self::entry::Sign;
use self::outline::Outline;
use crate::model::review::{Review, Severity, Unreadable};

/// Reads a reviewer's answer, in Markdown or JSON.
pub fn read_review(answer: &str) -> Result<Review, Unreadable> {
    json::read(outline::unwrapped(answer)).unwrap_or_else(|| markdown::read(&Outline::of(answer), Sign::Weak))
}

/// Reads an answer that states no verdict as a list of what should change.
pub fn read_list(answer: &str) -> Result<Review, Unreadable> {
    let review = markdown::read(&Outline::of(&format!("Verdict: ISSUES\n\n{answer}")), Sign::Item)?;
    if review.findings.is_empty() { Err(Unreadable::NoVerdict) } else { Ok(review) }
}

/// Reads the value of a field that holds a severity in any vocabulary.
pub fn read_severity(value: &str) -> Option<Severity> {
    tag::field_severity(&text::plain(value))
}
