//! Tells whether a reviewer's remark is an earlier finding again, or one that a waiver covers.

use std::sync::LazyLock;

use regex::Regex;

use super::ledger::{Finding, FindingStatus};
use crate::model::id::FindingId;
use crate::model::reply::Disposition;
use crate::model::review::{Remark, Subject};
use crate::model::waiver::Waiver;
use crate::rules::answer::subject_of;

impl Finding {
    pub(super) fn is_raised_again_by(&self, subject: Subject, remark: &Remark, citations: &[Citation]) -> bool {
        match is_rating(subject, remark) {
            true => self.subject == subject && self.is_rated_again(remark),
            false => self.is_repeated_by(remark, citations),
        }
    }

    /// Whether a later weak rating of its subject is this finding again. A waiver covers only the words that were waived.
    fn is_rated_again(&self, rating: &Remark) -> bool {
        match self.status() {
            FindingStatus::Closed => false,
            FindingStatus::Waived => letters(&rating.text) == letters(&self.latest().remark.text),
            _ => is_rating(self.subject, &self.first.remark),
        }
    }

    /// Whether a later remark is about this finding and not a new one.
    fn is_repeated_by(&self, remark: &Remark, citations: &[Citation]) -> bool {
        let known = &self.latest().remark;
        // A waiver silences what it covers, so it must not stretch to something graver.
        if self.status() == FindingStatus::Waived && remark.severity < known.severity {
            return false;
        }
        let same_file = file(&remark.location).zip(file(&known.location)).is_none_or(|(new, old)| new == old);
        let cited = citations.iter().filter(|citation| citation.id == self.id).any(|citation| match self.status() {
            FindingStatus::Waived => {
                (citation.leads || citation.insists) && is_near(remark, known) && !adds_news(&remark.text)
            }
            // Any mention of a dispute goes to the user, who can tell better than a pattern.
            FindingStatus::Answered(Disposition::Disputed) => true,
            _ => citation.insists || (citation.leads && same_file),
        });
        cited || (remark.text == known.text && remark.location == known.location)
    }
}

/// Whether a remark stands for a weak rating, as opposed to being listed as a finding.
fn is_rating(subject: Subject, remark: &Remark) -> bool {
    subject != subject_of(&remark.text)
}

fn file(location: &Option<String>) -> Option<&str> {
    let location = location.as_deref()?;
    let path = location.trim_end_matches(|c: char| c.is_ascii_digit() || ":-,#L".contains(c));
    path.rsplit(['/', '\\']).next()
}

/// Whether two remarks are about one place, allowing for the lines that a fix has moved.
fn is_near(a: &Remark, b: &Remark) -> bool {
    const DRIFT: u64 = 10;
    let line =
        |remark: &Remark| remark.location.as_deref()?.split([':', '-']).find_map(|part| part.parse::<u64>().ok());
    file(&a.location).zip(file(&b.location)).is_none_or(|(a, b)| a == b)
        && line(a).zip(line(b)).is_none_or(|(a, b)| a.abs_diff(b) <= DRIFT)
}

/// "F1 is waived, but it also leaks" is about more than F1. In doubt a finding blocks.
fn adds_news(text: &str) -> bool {
    let words =
        ["but", "however", "also", "new", "another", "separately", "aside", "apart", "besides", "unlike", "now"];
    text.split(|c: char| !c.is_alphabetic()).any(|word| words.iter().any(|turn| word.eq_ignore_ascii_case(turn)))
}

/// A mention of an id. "The fix for F1 broke the build" is one too, but it is about something new.
pub(super) struct Citation {
    id: FindingId,
    leads: bool,
    insists: bool,
}

pub(super) fn citations(text: &str) -> Vec<Citation> {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\b)F[0-9]+(?-u:\b)").expect("constant pattern"));
    static LEAD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^\W*(id|re)?\W*$").expect("constant pattern"));
    static INSISTS: LazyLock<Regex> = LazyLock::new(|| {
        let denial = r"(not|n't|partly|partially) (\w+ )?(fixed|resolved|addressed)|un(fixed|resolved|addressed)";
        let phrases = format!(r"(?i)^[^.;\n]{{0,40}}?(\b(still|stands|remains|persists|again)\b|{denial})");
        Regex::new(&phrases).expect("constant pattern")
    });
    let cite = |found: regex::Match<'_>| {
        Some(Citation {
            id: found.as_str().parse().ok()?,
            leads: LEAD.is_match(&text[..found.start()]),
            insists: INSISTS.is_match(&text[found.end()..]),
        })
    };
    ID.find_iter(text).filter_map(cite).collect()
}

/// Whether the remark is what an earlier loop's waiver is about. In doubt it is not, and blocks.
pub(super) fn covers(waiver: &Waiver, remark: &Remark) -> bool {
    let opening = remark.text.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
    let is_cited = opening.is_some_and(|word| word.parse() == Ok(waiver.id)) && !adds_news(&remark.text);
    remark.severity >= waiver.remark.severity
        && is_near(remark, &waiver.remark)
        && (is_cited || letters(&remark.text) == letters(&waiver.remark.text))
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
