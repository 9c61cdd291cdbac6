//! A reviewer's rating of the evidence or validation, and the findings that it lists for a weak one.

use super::form::is_good_rating;
use super::text::{pattern, plain};
use crate::model::review::{Assessment, Subject};

const LACKING: &str = "weak|missing|insufficient|inadequate|lacking|incomplete|absent|thin|stale|unconvincing|partial|\
                       not (?:sufficient|adequate)|不足|缺失";

pattern!(
    /// The request's own list, which a reviewer may repeat.
    OPTIONS = r"sufficient ?[,|/] ?(?:or )?weak ?[,|/] ?(?:or )?missing(?:[ ,|/]+(?:or )?not applicable)?"
);
pattern!(LEAD_IN = r"^(?:[-+: \[(]|[0-9]+[.)] |(?:status|rating|assessment|verdict|result|evidence|validation) ?:)*");
pattern!(RATED_LACKING = r"^(?:", LACKING, r")(?:$|[.,;:\])]| [-(]| (?:for|on|because|and|since|as|an?)\b)");
pattern!(GAP_LABEL = r"(?i)^[*`]*\[(evidence|validation)\]");

/// A rating is weak only if one of its lines begins with a weak rating word. Any other words are relayed or asked about.
pub fn assess(text: &str) -> Option<Assessment> {
    (!text.is_empty()).then(|| Assessment { text: text.to_owned(), lacking: text.lines().any(is_lacking) })
}

fn is_lacking(line: &str) -> bool {
    RATED_LACKING.is_match(&LEAD_IN.replace(&OPTIONS.replace(&plain(line), ""), ""))
}

/// Whether a plain value begins with a rating word, which the `Evidence:` field of a finding does not.
pub fn is_rating(value: &str) -> bool {
    let first = value.split(['.', ',', ';', ':', '(', '-']).next().unwrap_or_default();
    is_good_rating(first) || is_lacking(first)
}

/// What a finding is about. The form puts `[evidence]` or `[validation]` in place of a gap's location.
pub fn subject_of(finding: &str) -> Subject {
    match GAP_LABEL.captures(finding) {
        Some(label) if label[1].eq_ignore_ascii_case("evidence") => Subject::Evidence,
        Some(_) => Subject::Validation,
        None => Subject::Work,
    }
}
