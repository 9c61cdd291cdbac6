//! Verdict words, and the labels under which they count.

use super::text::pattern;
use crate::model::review::Verdict;

const QUALIFIER: &str =
    r"(?:(?:my|our|the|final|overall|code|plan|cross|re|review|reviewer|updated|revised|corrected)[ -])*";
const SEPARATOR: &str = r"(?: ?\([^)]*\)| for [^:]{1,30})? ?(?::|-+ |=|is\b:?|$) ?(.*)$";
pub const PASS: &str = r"pass(?:ed)?|approved?|lgtm|looks good to me|通过|批准";
pub const ISSUES: &str = "issues(?: found)?|request(?:ing|ed)?[ -]changes|changes[ -](?:requested|required|needed)|revise|\
                      needs?[ -](?:changes|work|revision|fixes)|reject(?:ed)?|fail(?:ed)?|\
                      (?:not|do not|cannot) (?:yet )?(?:approved?|pass(?:ed)?)|不通过|未通过|需要修改";

pattern!(FIRM_LABEL = r"^(?:[0-9][.)] )?", QUALIFIER, r"(?:verdict|(?:审查|评审|最终|审核)?结论|判定)", SEPARATOR);
pattern!(LATE_LABEL = r"(?:[.!] | - |\| )", QUALIFIER, r"verdict(?::| is\b:?) ?(.*)$");
pattern!(
    LOOSE_LABEL = r"^(?:[0-9][.)] )?",
    QUALIFIER,
    r"(?:decision|conclusion|recommendation|assessment|overall|review",
    r"|(?:review|overall|final) (?:result|status|outcome)|审查结果)",
    SEPARATOR
);
pattern!(RESULT_LABEL = r"^(?:result|status|outcome)", SEPARATOR);
pattern!(
    /// Captures a pass, a request for changes or a block, then the tail.
    WORD = r#"^(?:\[x\] |["'\[(< -])*(?:("#,
    PASS,
    r")(?:[ -]with[ -]nits)?|(",
    ISSUES,
    r#")|(blocked))["'\])>]*(.*)$"#
);
pattern!(ANY_WORD = r"\b(?:", PASS, r"|", ISSUES, r"|blocked)\b");
pattern!(
    /// The tail of `PASS or ISSUES`.
    ALTERNATIVE = r"^ ?(?:[,/|?]|or\b|and\b|vs\b|-+>?|\(or\b)[ ,]*(?:or )?(?:",
    PASS,
    r"|",
    ISSUES,
    r"|blocked) ?(?:$|[,/|.)>\]]|or\b)"
);

/// A verdict as one line of an answer states it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stated {
    Clear(Verdict),
    /// A pass with more words after it, a choice of verdicts, or a verdict word inside a sentence.
    Unclear,
}

/// How surely the label before a word makes it the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LabelStrength {
    /// `Verdict:` can mean nothing else.
    Firm,
    /// `Conclusion:` may also introduce prose, or be about one aspect only.
    Loose,
}

/// Splits a plain line that opens with a verdict label. `Result:` usually reports a test, so it needs a prominent line.
pub fn labelled(line: &str, is_prominent: bool) -> Option<(LabelStrength, &str)> {
    let value = |label: &regex::Regex| Some(label.captures(line)?.get(1)?.as_str());
    let loose = || value(&LOOSE_LABEL).or_else(|| value(&RESULT_LABEL).filter(|_| is_prominent));
    value(&FIRM_LABEL).map(|value| (LabelStrength::Firm, value)).or_else(|| Some((LabelStrength::Loose, loose()?)))
}

/// The value in `That is all I read. Verdict: PASS`.
pub fn labelled_late(line: &str) -> Option<&str> {
    Some(LATE_LABEL.captures(line)?.get(1)?.as_str())
}

/// Reads a plain line that holds a verdict word and nothing else.
pub fn alone(line: &str) -> Option<Stated> {
    let tail = WORD.captures(line)?.get(4)?.as_str();
    if tail.chars().all(|c| ".! ".contains(c)) { read(line, LabelStrength::Firm) } else { None }
}

/// Reads the plain value of a verdict label. Prose with no verdict word in it states nothing.
pub fn read(value: &str, strength: LabelStrength) -> Option<Stated> {
    let unclear = (strength == LabelStrength::Firm).then_some(Stated::Unclear);
    let Some(found) = WORD.captures(value) else {
        return unclear.filter(|_| ANY_WORD.is_match(&value.replace("no issues", "")));
    };
    let tail = found.get(4).map_or("", |tail| tail.as_str());
    let verdict = match (found.get(1), found.get(2)) {
        (Some(_), _) => Verdict::Pass,
        (None, Some(_)) => Verdict::Issues,
        (None, None) => Verdict::Blocked,
    };
    if tail.chars().all(|c| ".,;:!- ".contains(c)) {
        return Some(Stated::Clear(verdict));
    }
    if tail.starts_with(char::is_alphanumeric) {
        return unclear;
    }
    // Any word after a pass could be a condition. Words after the other verdicts only give a reason.
    if verdict == Verdict::Pass || ALTERNATIVE.is_match(tail) {
        return Some(Stated::Unclear);
    }
    let is_set_apart = tail.trim_start().starts_with(['.', ',', ';', ':', '!', '(', '-', '/']);
    let word_ends = is_set_apart || (strength == LabelStrength::Firm && tail.starts_with(' '));
    if word_ends { Some(Stated::Clear(verdict)) } else { unclear }
}

impl Stated {
    pub fn passes(self) -> bool {
        self == Self::Clear(Verdict::Pass)
    }
}
