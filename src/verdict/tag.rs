//! Severity words, and where on a line they mark a finding.

use super::text::{pattern, plain};
use crate::model::review::Severity;

const SEVERITY: &str = "p[0-3]|style[ -]only|(?:minor|small|tiny) nit(?:pick)?s?|critical|blockers?|high|major|medium|\
                        moderate|low|minor|nit(?:[ -]?pick)?s?|suggestions?|trivial|严重|高|中|低";

pattern!(SEVERITY_WORD = r"\b(?:", SEVERITY, r")\b|严重|高|中|低");
pattern!(
    /// A phrase that is a severity and nothing more.
    GRADE = r"^(?:(?:one|an?|another|just|only|small|tiny|very|new|optional|non-?blocking|severity|priority) )*(?:",
    SEVERITY,
    r")(?:[ /&-]+(?:",
    SEVERITY,
    r"|and|or|severity|priority|(?:issue|finding|bug|concern|problem|point|note|thing|comment)s?))*(?: #?[0-9]+)?\.?$"
);
pattern!(
    /// These announce a finding and leave its severity open.
    UNGRADED = r"^(?:bug|defect|issue|problem|concern|finding|(?:non-?)?blocking(?: issue)?|(?:must|should)[ -]fix)",
    r"(?: #?[a-z]?[0-9]+)?\.?$"
);
pattern!(
    /// What may stand before a leading tag: a number, an id, a checkbox.
    PREAMBLE = r"^(?:#?[0-9]+|[a-z]{1,3}-?[0-9]+|x|new|open|still open|severity|sev|priority|严重程度|严重性|级别)?\.?$"
);
pattern!(NUMBERING = r"^(?:#?[0-9]+\.?|f[0-9]+\.?) ");
pattern!(BARE_CODE = r"^(p[0-3]) ([^ ]+)");
pattern!(TALK_OF_CODE = r"^(?:and|or|to|through|is|was|are|were|from|findings?|issues?|items?)\b");
pattern!(DELIMITER = r"[\[\]()|:;]| -+ | / |\. ");
pattern!(CODE_SPAN = r"`[^`]*`");
pattern!(PLACE = r#"[^\s\[(`*]*[./][^\s:]*(?::|#L)[0-9][0-9:L-]*"#);
pattern!(CERTAIN = r"\b(?:p[0-3]|nit|nitpick|style[ -]only)\b");

/// How surely a severity word marks the line as a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    /// `Risk: low`. A severity only if the line is a finding anyway.
    Incidental,
    /// `The cache is stale (P1)`.
    Inner,
    /// `[P1] The cache is stale`.
    Leading,
}

#[derive(Debug, Clone)]
pub struct Tag {
    pub severity: Option<Severity>,
    pub position: Position,
    /// The plain words after the tag.
    pub rest: String,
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
    GRADE.is_match(phrase).then(|| severity_in(phrase)).flatten()
}

/// The value of a severity field or column, where vaguer words are safe to read too.
pub fn field_severity(value: &str) -> Option<Severity> {
    let first = DELIMITER.split(value).map(str::trim).find(|part| !part.is_empty())?;
    severity_in(first).or(match first {
        "style" | "cosmetic" => Some(Severity::StyleOnly),
        "important" | "error" => Some(Severity::P1),
        "optional" | "info" => Some(Severity::Nit),
        _ => None,
    })
}

/// Finds the tag that says most about a line.
pub fn tag_of(line: &str) -> Option<Tag> {
    let line = delimited(line);
    let (mut best, mut leading, mut previous, mut start) = (None::<Tag>, true, "", 0);
    let ends = DELIMITER.find_iter(&line).map(|mark| mark.range()).chain(std::iter::once(line.len()..line.len()));
    for end in ends {
        let (before, written, after) = (&line[..start], line[start..end.start].trim(), &line[end.start..]);
        start = end.end;
        let phrase = NUMBERING.find(written).filter(|_| leading).map_or(written, |number| &written[number.end()..]);
        let squared = before.ends_with('[') && after.starts_with(']') && !after.starts_with("](");
        let named = matches!(previous, "severity" | "sev");
        let severity = match () {
            () if named || (squared && leading && !phrase.contains([' ', '.', '/'])) => field_severity(phrase),
            () if before.ends_with(['[', '(']) => phrase.split(',').filter_map(|part| grade(part.trim())).min(),
            () => grade(phrase),
        };
        let rest = || after.trim_start_matches(|c: char| !c.is_alphanumeric()).replace('|', "");
        if leading && let Some(tag) = bare_code(phrase, after) {
            return Some(tag);
        }
        if severity.is_some() {
            let position = match () {
                () if leading => Position::Leading,
                () if named || squared || CERTAIN.is_match(phrase) => Position::Inner,
                () => Position::Incidental,
            };
            match &mut best {
                // `Issue: the cache is stale (high)`
                Some(tag) if tag.severity.is_none() => tag.severity = severity,
                // `[style-only] [P1]` must not pass for harmless.
                Some(tag) if tag.severity == Some(Severity::StyleOnly) && position > Position::Incidental => {
                    tag.severity = severity;
                }
                Some(tag) if tag.position >= position => {}
                _ => best = Some(Tag { severity, position, rest: rest() }),
            }
        } else if leading && best.is_none() && (named && !phrase.is_empty() || UNGRADED.is_match(phrase)) {
            let rest = if named { format!("{phrase}{after}") } else { rest() };
            best = Some(Tag { severity: None, position: Position::Leading, rest });
        } else if !PREAMBLE.is_match(phrase) {
            leading = false;
        }
        if !phrase.is_empty() {
            previous = phrase;
        }
    }
    best
}

/// `P1 The cache is stale` needs no delimiter, unless it goes on like `P1 and P2 are fixed`.
fn bare_code(phrase: &str, after: &str) -> Option<Tag> {
    let (_, [code, next]) = BARE_CODE.captures(phrase)?.extract();
    let is_tag = !TALK_OF_CODE.is_match(next) && grade(phrase).is_none();
    is_tag.then(|| Tag {
        severity: code.parse().ok(),
        position: Position::Leading,
        rest: format!("{}{after}", phrase[code.len()..].trim_start()),
    })
}

/// The plain line, in which bold ends a phrase, a location is a mere number, and quoted code says nothing.
fn delimited(line: &str) -> String {
    let line = CODE_SPAN.replace_all(line, |found: &regex::Captures| {
        let span = found.get_match();
        let opens_line = span.start() <= 2 && CERTAIN.is_match(&plain(span.as_str()));
        if opens_line || PLACE.is_match(span.as_str()) { span.as_str() } else { "code" }.to_owned()
    });
    plain(&PLACE.replace_all(&line, "|1.|").replace("**", "|"))
}
