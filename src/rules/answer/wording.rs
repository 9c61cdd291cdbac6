//! Phrases that stand among findings and are none: denials, counts and praise.
//!
//! A mistake here loses nothing, because what is not taken as a finding reaches the worker as other words.

use super::text::pattern;

const FAULT: &str = "(?:finding|issue|problem|concern|bug|defect|nit|nitpick|blocker|suggestion|regression)";

pattern!(
    /// `None.`, `No issues found`, but not `None of the callers` or `No test covers it`.
    NOTHING = r"^[(\[ -]*(?:overall,? |findings: )?(?:(?:none|nothing|n/a|nil|0|zero|not applicable",
    r"|all (?:good|clear)|looks good|lgtm)(?: (?:found|identified|noted|observed|remaining|remain|new",
    r"|open|outstanding|further|else|blocking|here|at all|of note|to [a-z]+|worth [a-z]+",
    r"|(?:at|in|for|from) (?:this|the|my) [a-z]+|this [a-z]+|that [a-z ]+))*(?:$|[.,;:!)\]|]| [-(])",
    r"|(?:(?:i|we) (?:found|have|see|saw|identified|noticed) |there (?:are|were|is) )?(?:no|0",
    r"|zero) (?:[a-z0-9/,-]+ ){0,5}?(?:",
    FAULT,
    r"s?|comments|changes (?:needed|required|requested))(?:$|[.,;:!)]| [-(]",
    r"| (?:found|identified|were|was|remain|in|to|at|with|from|of|this|that|for|or|and|on|here|noted|worth",
    r"|beyond|other|apart|except|but)\b)|(?:i|we) (?:found|have|see|saw) nothing\b",
    r"|(?:i|we) (?:did not|didn't|could not|couldn't) (?:find|spot|identify) any|(?:无|没有|暂无)(?:$|[.,]|问题|发现)",
    r"|未发现)"
);
pattern!(
    TALLY = r"^(?:[0-9]+(?: ",
    FAULT,
    r"s?)?|none|nothing|n/a|no (?:",
    FAULT,
    r"s|comments))(?: (?:found|identified|noted|remaining|to [a-z]+|worth [a-z]+|this [a-z]+))?(?:\)?$",
    r"|\.(?:$| )|;| [-(|]|\] no |,? [a-z0-9 -]{1,16}: ?(?:[0-9]|none))"
);
pattern!(
    COUNT = r"^[0-9]+(?:$| ?[-,|/()]| (?:total|found|",
    FAULT,
    r"s?)\b)|^(?:please )?see\b|\b(?:findings|details|review|report|list)(?: [a-z]+){0,3} (?:in",
    r"|to) [^ ]+\.(?:md|json|txt)\.?$"
);
pattern!(
    APPROVAL = r"^[\[(]?(?:x\] )?(?:i |we )?(?:also )?(?:checked|verified|confirmed|reviewed|traced|read|ran|inspected",
    r"|good|nice|great|excellent|solid|praise|positive|strength|well[ -][a-z]+|thanks)\b",
    r"|\b(?:correctly|properly|as (?:expected|intended)|looks? (?:good|fine|right|correct)",
    r"|(?:is|are) (?:correct|fine|sound|good|clean|clear|solid|thorough|appropriate|well[ -][a-z]+))\b[^,;.]*\.?$"
);
pattern!(
    CONTRAST = r"\b(?:but|however|except|although|though|only|not|no|never|instead|should|must|needs?|consider|could",
    r"|would|fails?|cannot|unable|missing|wrong)\b|n't\b"
);
pattern!(
    REPORTED = r"\b(?:previous|earlier|prior|last (?:cycle|round|time)|(?:cycle|round) [0-9] (?:ended|was)|said",
    r"|says|wrote|claims?|example|sample|fixture|template|outputs?|prints?|printed|returns?|emits?",
    r"|contains?|would be)\b"
);
pattern!(ECHO = r"\bp0 ?\| ?p1 ?\| ?p2\b");

/// It says that there are no findings.
pub fn denies(plain: &str) -> bool {
    NOTHING.is_match(plain)
}

/// The words after a severity only say how many there are: `none found`, `0 · High: 2`.
pub fn is_tally(plain: &str) -> bool {
    TALLY.is_match(plain)
}

/// A number of findings, or a pointer to them, in place of a finding.
pub fn is_count(plain: &str) -> bool {
    COUNT.is_match(plain)
}

/// It reports a check or gives praise, without reservation.
pub fn approves(plain: &str) -> bool {
    APPROVAL.is_match(plain) && !CONTRAST.is_match(plain)
}

/// It introduces somebody else's words, or a program's.
pub fn introduces_exhibit(plain: &str) -> bool {
    REPORTED.is_match(plain.rsplit(". ").next().unwrap_or(plain))
}

/// It repeats the request's list of severities.
pub fn echoes_template(plain: &str) -> bool {
    plain.contains("[severity") && ECHO.is_match(plain)
}
