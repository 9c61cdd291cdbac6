//! Tells whether a reviewer's remark is an earlier finding again, or one that a waiver covers.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::ledger::{Finding, FindingStatus};
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::model::review::{Remark, Subject};
use crate::model::waiver::Waiver;

impl Finding {
    /// Whether the remark begins with its id, or has the same words about the same file. Not for a waived finding.
    pub(super) fn is_repeated_by(&self, subject: Subject, remark: &Remark) -> bool {
        if is_rating(subject, remark) {
            return self.subject == subject && self.is_live() && is_rating(self.subject, &self.first.remark);
        }
        let (ids, words) = split_ids(&remark.text);
        let is_cited = ids.split(|c: char| !c.is_alphanumeric()).any(|word| word.parse::<FindingId>() == Ok(self.id));
        let is_same = |known: &Remark| {
            letters(split_ids(&known.text).1) == letters(words)
                && place(known).map(|it| it.path) == place(remark).map(|it| it.path)
        };
        self.status() != FindingStatus::Waived && (is_cited || self.all_remarks().any(|said| is_same(&said.remark)))
    }

    /// Whether it is waived, and the remark says the same of the same place.
    pub(super) fn is_waived_as(&self, remark: &Remark) -> bool {
        self.status() == FindingStatus::Waived && self.all_remarks().any(|said| says_no_more(remark, &said.remark))
    }
}

/// Whether a remark stands for a weak rating, as opposed to being listed as a finding.
fn is_rating(subject: Subject, remark: &Remark) -> bool {
    subject != Subject::Work && remark.location.is_none()
}

/// Whether the remark is what the waiver is about: the same words about the same lines of the same file.
pub(super) fn covers(waiver: &Waiver, remark: &Remark) -> bool {
    says_no_more(remark, &waiver.remark)
}

fn says_no_more(remark: &Remark, known: &Remark) -> bool {
    let start = |remark: &Remark| place(remark).map(|at| (at.first_line(), at.path)).ok_or(remark.location.clone());
    remark.severity >= known.severity
        && start(remark) == start(known)
        && letters(split_ids(&remark.text).1) == letters(split_ids(&known.text).1)
}

pub(super) fn place(remark: &Remark) -> Option<Location> {
    Location::parse(remark.location.as_deref()?, Path::new(""))
}

/// The ids of findings and waivers that a text begins with, and the rest.
fn split_ids(text: &str) -> (&str, &str) {
    static IDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[^\w]*(?:(?i:id|re)\W+)?[FW][0-9]+\b(?:(?:[^\w.]|and )+[FW][0-9]+\b)*").expect("constant pattern")
    });
    text.split_at(IDS.find(text).map_or(0, |ids| ids.end()))
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
