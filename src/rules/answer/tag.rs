//! Severity words, and where on a line they mark a finding.

use super::text::{pattern, plain};
use crate::model::review::Severity;

const SEVERITY: &str = "p[0-3]|style[ -]only|(?:minor|small|tiny) nit(?:pick)?s?|critical|blockers?|high|major|medium|\
                        moderate|low|minor|nit(?:[ -]?pick)?s?|suggestions?|trivial|严重|高|中|低";

/// Stands for a location, as a phrase that may come before a leading tag.
const PLACEHOLDER: &str = "|1.|";
/// Each tag copies the rest of its line, so an endless line needs a bound.
const MOST_PHRASES: usize = 64;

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
    /// These announce a finding and leave its severity open.
    UNGRADED = r"^(?:bug|defect|issue|problem|concern|finding|(?:non-?)?blocking(?: issue)?",
    r"|(?:must|should)[ -]fix)(?: #?[a-z]?[0-9]+)?\.?$"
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
pattern!(PLACE = r"[\w./\\@+~-]*[./][\w.-]*(?::|#L)[0-9][0-9:L-]*");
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

/// A severity word, or a word such as `Bug:`, on a line.
#[derive(Debug, Clone)]
pub struct Tag {
    pub severity: Option<Severity>,
    pub position: Position,
    /// The plain words after the tag.
    pub rest: String,
}

impl Tag {
    pub fn leading(severity: Option<Severity>, rest: &str) -> Self {
        Self { severity, position: Position::Leading, rest: rest.to_owned() }
    }

    /// It surely gives a severity, and one that sends the work back.
    pub fn blocks(&self) -> bool {
        self.position > Position::Incidental && self.severity.is_some_and(|severity| severity != Severity::StyleOnly)
    }

    /// Adds a tag from further along the line.
    fn joined(self, later: Self) -> Self {
        // `Issue: the cache is stale (high)` gains a severity, and `[style-only] [P1]` must not pass for harmless.
        if self.severity.is_none() || (self.severity == Some(Severity::StyleOnly) && later.blocks()) {
            Self { severity: later.severity, ..self }
        } else if later.position > self.position {
            later
        } else {
            self
        }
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

/// The words between two delimiters, with all that stands before and after them.
struct Phrase<'a> {
    before: &'a str,
    words: &'a str,
    after: &'a str,
}

impl Phrase<'_> {
    fn is_in_square_brackets(&self) -> bool {
        self.before.ends_with('[') && self.after.starts_with(']') && !self.after.starts_with("](")
    }

    fn severity(&self, is_leading: bool) -> Option<Severity> {
        if is_leading && self.is_in_square_brackets() && self.words.chars().all(char::is_alphabetic) {
            field_severity(self.words)
        } else if self.before.ends_with(['[', '(']) {
            self.words.split([',', '/']).filter_map(|part| grade(part.trim())).min()
        } else {
            grade(self.words)
        }
    }

    fn rest(&self) -> String {
        self.after.trim_start_matches(|c: char| !c.is_alphanumeric()).replace(PLACEHOLDER, "").replace('|', "")
    }

    /// `P1 The cache is stale` needs no delimiter, unless it goes on like `P1 and P2 are fixed`.
    fn bare_code(&self) -> Option<Tag> {
        let (_, [code, next]) = BARE_CODE.captures(self.words)?.extract();
        let is_tag = !TALK_OF_CODE.is_match(next) && grade(self.words).is_none();
        is_tag.then(|| Tag::leading(code.parse().ok(), &[self.words[code.len()..].trim_start(), self.after].concat()))
    }
}

fn phrases(line: &str) -> impl Iterator<Item = Phrase<'_>> {
    let mut start = 0;
    let ends = DELIMITER.find_iter(line).map(|mark| mark.range()).chain(std::iter::once(line.len()..line.len()));
    let all = ends.map(move |end| {
        let start = std::mem::replace(&mut start, end.end);
        let words = line[start..end.start].trim();
        let words = NUMBERING.find(words).map_or(words, |number| &words[number.end()..]);
        Phrase { before: &line[..start], words, after: &line[end.start..] }
    });
    all.filter(|phrase| !phrase.words.is_empty())
}

/// Finds the tag that says most about a line.
pub fn tag_of(line: &str) -> Option<Tag> {
    let line = delimited(line);
    let (mut best, mut is_leading, mut is_named) = (None::<Tag>, true, false);
    for phrase in phrases(&line).take(MOST_PHRASES) {
        if is_leading && let Some(tag) = phrase.bare_code() {
            return Some(tag);
        }
        let severity = if is_named { field_severity(phrase.words) } else { phrase.severity(is_leading) };
        if severity.is_some() {
            let is_certain = is_named || phrase.is_in_square_brackets() || CERTAIN.is_match(phrase.words);
            let position = match (is_leading, is_certain) {
                (true, _) => Position::Leading,
                (false, true) => Position::Inner,
                (false, false) => Position::Incidental,
            };
            let tag = Tag { severity, position, rest: phrase.rest() };
            best = Some(best.map_or(tag.clone(), |best| best.joined(tag)));
        } else if is_leading && is_named {
            best.get_or_insert_with(|| Tag::leading(None, &[phrase.words, phrase.after].concat()));
        } else if is_leading && UNGRADED.is_match(phrase.words) {
            best.get_or_insert_with(|| Tag::leading(None, &phrase.rest()));
        } else if !PREAMBLE.is_match(phrase.words) {
            is_leading = false;
        }
        is_named = matches!(phrase.words, "severity" | "sev");
    }
    best
}

/// The plain line, in which bold ends a phrase, a location is a mere number, and quoted code says nothing.
fn delimited(line: &str) -> String {
    let line = CODE_SPAN.replace_all(line, |found: &regex::Captures| {
        let span = found.get_match().as_str();
        let is_tag = found.get_match().start() <= 2 && (span.starts_with("`[") || CERTAIN.is_match(&plain(span)));
        if is_tag || PLACE.is_match(span) { span } else { "code" }.to_owned()
    });
    plain(&PLACE.replace_all(&line, PLACEHOLDER).replace("**", "|"))
}
