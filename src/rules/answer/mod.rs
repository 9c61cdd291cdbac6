//! Reads what agents write: a reviewer's verdict and findings, and a worker's reply.
//!
//! An answer is cut into lines by their Markdown role (`outline`). `markdown` or `json` walks it, and hands each
//! `statement` of a verdict and each entry to the `collector`, which tells a finding by its structure and never by its
//! meaning. `form` then finds all that the answer says besides, which rules out a pass.
//!
//! Words are compared in a folded form (`text::plain`), but what is returned is always the author's own text.

pub mod arbitration;
mod assessment;
mod collector;
mod form;
mod json;
mod location;
mod markdown;
mod outline;
pub mod proposals;
pub mod records;
mod reply;
mod statement;
mod tag;
#[cfg(test)]
mod tests;
mod text;
mod topic;

pub use assessment::subject_of;
pub use form::{is_bare_rating, reports_nothing};
pub use location::named_place;
pub use reply::read_reply;

use self::collector::Sign;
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
