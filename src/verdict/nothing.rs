//! Tells an answer that has nothing to report from one whose report was not understood.
//!
//! "No security issues" may follow two real ones, so the whole answer must say nothing else.

use super::read_review;
use super::text::{pattern, plain};
use crate::model::review::Verdict;

pattern!(
    NOTHING = r"^(?:findings: ?)?(?:none|nothing|n/a|lgtm|looks good(?: to me)?)\b",
    r"|(?:\bno|(?:\bnot|n't) (?:find|see|identify|have) any) (?:[a-z-]+,? ){0,3}",
    r"(?:findings?|issues?|defects?|claims?|problems?|bugs?|concerns?)\b|\bnothing (?:to (?:report|add)|wrong)\b"
);
pattern!(
    /// What an agent says of its own work, or to be polite.
    CHATTER = r"^(?:(?:i|we)(?:'ve| have)? (?:\w+ly )?)?(?:reviewed|checked|read|inspected|examined|looked|went through)\b",
    r"|^(?:sure|done|thanks|let me know|here (?:is|are)|here's)\b|^(?:\w+ )?(?:review|findings|verdict):?$"
);
pattern!(
    TROUBLE = r"\b(?:but|however|though|although|except|apart|besides|aside|beyond|unless|must|should|found (?:a|an|one|two|that))\b",
    r"|\bno (?:other|further|more|else)\b"
);
pattern!(
    EXCUSE = r"(?:\bcannot|n't|\bnot|\bunable to|\bfailed to) (?:been |be )?(?:able to )?(?:read|see the|access|open|review|inspect)",
    r"|(?:\bno|n't have|\bnot have|\bwithout|\black) (?:\w+ )?(?:access|permission)|permission denied|\bblocked\b"
);
pattern!(GRADED = r"\bp[0-3]\b|\bseverity\b|\b(?:bugs?|crash\w*|defects?)\b");

pub fn reports_nothing(answer: &str) -> bool {
    let lines: Vec<_> = answer.lines().map(|line| plain(line.trim_start_matches(['#', '-', '>', ' ']))).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).filter(|line| line.contains(char::is_alphanumeric)).collect();
    !lines.iter().any(|line| EXCUSE.is_match(line))
        && (says_only_that(&lines) || ends_with_none(&lines) || is_a_plain_pass(answer))
}

fn says_only_that(lines: &[&str]) -> bool {
    let sentences = || lines.iter().flat_map(|line| line.split(". ")).flat_map(|part| part.split("! "));
    let is_harmless =
        |sentence: &str| !TROUBLE.is_match(sentence) && (NOTHING.is_match(sentence) || CHATTER.is_match(sentence));
    sentences().any(|sentence| NOTHING.is_match(sentence)) && sentences().all(is_harmless)
}

/// The word that was asked for, after notes on what was checked. Under a label it answers only that label.
fn ends_with_none(lines: &[&str]) -> bool {
    let [notes @ .., before, last] = lines else { return false };
    let is_label = before.ends_with(':') || !before.contains(['.', ',']) && before.split(' ').count() <= 4;
    let is_alarming = |line: &&str| TROUBLE.is_match(line) || GRADED.is_match(line);
    last.trim_end_matches('.') == "none"
        && (!is_label || before.trim_end_matches(':') == "findings")
        && !notes.iter().chain([before]).any(is_alarming)
}

fn is_a_plain_pass(answer: &str) -> bool {
    read_review(answer).is_ok_and(|review| review.stated == Verdict::Pass && review.findings.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_may_be_said_in_many_ways() {
        for answer in [
            "None.",
            "**None**",
            "## Findings\n\nNone",
            "I have no high-confidence findings.",
            "I carefully reviewed the diff. No issues found! Let me know if you want more.",
            "LGTM. I didn't find any problems.",
            "I reviewed the diff.\n\n- Checked `a.py:2`: only a comment was added.\n- Behaviour is unchanged.\n\nNone",
            "## Verdict\n\nPASS\n\n## Findings\n\nNone.\n\n## Validation Review\n\n- sufficient",
        ] {
            assert!(reports_nothing(answer), "{answer}");
        }
    }

    #[test]
    fn a_complaint_or_an_excuse_is_not_nothing_whatever_stands_beside_it() {
        for answer in [
            "Hello.",
            "No style issues. However, `mean` crashes on an empty list.",
            "The division by zero is real and serious. No other issues.",
            "1. `mean` raises on an empty list.\n2. A generator has no len.\n\nNo security issues.",
            "`mean` divides by zero.\n\nAdditional findings:\nNone",
            "I could not read the diff, so no findings.",
            "I don't have access to the repository, so I have no findings.",
            "I wasn't able to open the files.\n\nNone",
        ] {
            assert!(!reports_nothing(answer), "{answer}");
        }
    }
}
