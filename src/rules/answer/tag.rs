//! Severity words, and where on a line they mark a finding.

use super::location::without_places;
use super::text::{pattern, plain};
use crate::model::review::Severity;

pub const SEVERITY: &str = "p[0-3]|style[ -]only|(?:minor|small|tiny) nit(?:pick)?s?|critical|blockers?|high|major|\
                            medium|moderate|low|minor|nit(?:[ -]?pick)?s?|suggestions?|trivial|严重|高|中|低";

pattern!(SEVERITY_WORD = r"\b(?:", SEVERITY, r")\b|严重|高|中|低");
pattern!(
    /// A phrase that is a severity and nothing more.
    GRADE = r"^(?:(?:one|an?|another|just|only|small|tiny|very|new|optional|non-?blocking|severity|priority) )*(?:",
    SEVERITY,
    r")(?:[ /&-]+(?:",
    SEVERITY,
    r"|and|or|severity|priority|(?:issue|finding|bug|concern|problem|point|note|thing",
    r"|comment)s?))*(?: #?[0-9]+)?\.?$"
);
pattern!(
    /// What may stand before a leading tag: a number, an id, a checkbox or a label.
    PREAMBLE = r"^(?:(?:finding |issue )?#?[0-9]+|[a-z]{1,3}-?[0-9]+|x|new|finding|issue|bug|severity|sev|priority",
    r"|严重程度|严重性|级别)?\.?$"
);
pattern!(NUMBERING = r"^(?:#?[0-9]+\.?|f[0-9]+\.?) ");
pattern!(DELIMITER = r"[\[\]()|:;]| -+ | / |\. ");
pattern!(CODE_SPAN = r"`[^`]*`");
pattern!(
    /// The severities of the form, which unlike `high` have no other meaning.
    OF_THE_FORM = r"\b(?:p[0-3]|nit|nitpick|style[ -]only)\b"
);

/// Where a severity word stands on its line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    /// `Risk: low`. A severity only if the line is a finding anyway.
    Incidental,
    /// `The cache is stale (P1)`.
    Inner,
    /// `[P1] The cache is stale`.
    Leading,
}

/// A severity word on a line.
#[derive(Debug, Clone, Copy)]
pub struct Tag {
    pub severity: Severity,
    pub position: Position,
}

impl Tag {
    pub fn leading(severity: Severity) -> Self {
        Self { severity, position: Position::Leading }
    }

    /// Whether the tag makes its line a finding.
    pub fn marks(self) -> bool {
        self.position > Position::Incidental
    }

    pub fn blocks(self) -> bool {
        self.marks() && self.severity != Severity::StyleOnly
    }
}

/// The gravest severity named in a plain phrase. A code such as `P2` outranks its gloss.
pub fn severity_in(phrase: &str) -> Option<Severity> {
    let words = || SEVERITY_WORD.find_iter(phrase).map(|word| word.as_str());
    let code = words().filter(|word| word.starts_with('p')).filter_map(|word| word.parse().ok()).min();
    code.or_else(|| words().map(severity_of_word).min())
}

fn severity_of_word(word: &str) -> Severity {
    match word {
        "critical" | "blocker" | "blockers" | "严重" => Severity::P0,
        "high" | "major" | "高" => Severity::P1,
        "medium" | "moderate" | "中" => Severity::P2,
        "low" | "minor" | "低" => Severity::P3,
        _ if word.starts_with("style") => Severity::StyleOnly,
        _ => Severity::Nit,
    }
}

/// The severity that a plain phrase is, if it is nothing else.
pub fn grade(phrase: &str) -> Option<Severity> {
    if GRADE.is_match(phrase) { severity_in(phrase) } else { None }
}

/// Reads the plain value of a severity field or column. The label makes it safe to accept vaguer words too.
pub fn field_severity(value: &str) -> Option<Severity> {
    let first = DELIMITER.split(value).map(str::trim).find(|part| !part.is_empty())?;
    severity_in(first).or(match first {
        "style" | "cosmetic" => Some(Severity::StyleOnly),
        "important" | "error" => Some(Severity::P1),
        "optional" | "info" => Some(Severity::Nit),
        _ => None,
    })
}

/// Whether plain words only count findings, as in `Critical: 0, High: none`.
pub fn is_tally(words: &str) -> bool {
    let rest = SEVERITY_WORD.replace_all(words, "");
    let has_count = rest.contains(|c: char| c.is_ascii_digit()) || rest.contains("none");
    has_count
        && rest.split(|c: char| !c.is_alphabetic()).all(|word| matches!(word, "" | "none" | "findings" | "issues"))
}

/// The tag of a line. Of several severity words, the first in the strongest position counts.
pub fn tag_of(line: &str) -> Option<Tag> {
    let line = delimited(line);
    let (mut best, mut is_leading, mut is_named, mut start) = (None::<Tag>, true, false, 0);
    for end in DELIMITER.find_iter(&line).map(|mark| mark.range()).chain(std::iter::once(line.len()..line.len())) {
        let (before, phrase, after) = (&line[..start], line[start..end.start].trim(), &line[end.start..]);
        start = end.end;
        let phrase = NUMBERING.find(phrase).map_or(phrase, |number| &phrase[number.end()..]);
        if phrase.is_empty() {
            continue;
        }
        let is_bracketed = before.ends_with(['[', '(']) && !after.starts_with("](");
        let is_one_word = before.ends_with('[') && after.starts_with(']') && phrase.chars().all(char::is_alphabetic);
        let severity = if is_named || (is_leading && is_bracketed && is_one_word) {
            field_severity(phrase)
        } else if before.ends_with(['[', '(']) {
            phrase.split([',', '/']).filter_map(|part| grade(part.trim())).min()
        } else {
            // `P1 The cache is stale` needs no delimiter.
            let code = phrase.split(' ').next().filter(|word| is_leading && word.starts_with('p'));
            grade(phrase).or_else(|| code?.parse().ok())
        };
        if let Some(severity) = severity {
            let position = match is_named || is_bracketed || OF_THE_FORM.is_match(phrase) {
                _ if is_leading => Position::Leading,
                true => Position::Inner,
                false => Position::Incidental,
            };
            let tag = Tag { severity, position };
            // In `[style-only] [P1]`, the blocking severity must win.
            if best.is_none_or(|best| position > best.position || (tag.blocks() && !best.blocks())) {
                best = Some(tag);
            }
        } else if !PREAMBLE.is_match(phrase) {
            is_leading = false;
        }
        is_named = matches!(phrase, "severity" | "sev");
    }
    best
}

/// Folds a line for [`tag_of`]. Bold marks become delimiters, and paths and code are blanked, so that `low.rs:3` is no tag.
fn delimited(line: &str) -> String {
    // A number between delimiters is a preamble, so a tag that follows a place still leads.
    const PLACE: &str = "|1.|";
    let line = without_places(line, PLACE);
    let line = CODE_SPAN.replace_all(&line, |found: &regex::Captures| {
        let span = found.get_match().as_str();
        let is_tag = found.get_match().start() <= 2 && (span.starts_with("`[") || OF_THE_FORM.is_match(&plain(span)));
        if is_tag || span.contains(PLACE) { span } else { "code" }.to_owned()
    });
    plain(&line.replace("**", "|"))
}
