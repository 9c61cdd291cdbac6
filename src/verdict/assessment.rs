//! Whether a reviewer calls the evidence or validation lacking.

use super::text::{pattern, plain};
use super::wording::affirms;
use crate::model::review::Assessment;

const ENOUGH: &str =
    "sufficient|adequate|not applicable|n/a|not (?:needed|required)|none (?:needed|required)|充分|不适用";
const LACKING: &str =
    "weak|missing|insufficient|inadequate|lacking|incomplete|absent|thin|stale|unconvincing|partial|不足|缺失";

pattern!(
    /// The request's own list, which a reviewer may repeat.
    OPTIONS = r"sufficient ?[,|/] ?(?:or )?weak ?[,|/] ?(?:or )?missing(?:[ ,|/]+(?:or )?not applicable)?"
);
pattern!(LEAD_IN = r"^(?:[-+: \[(]|[0-9]+[.)] |(?:status|rating|assessment|verdict|result|evidence|validation) ?:)*");
pattern!(RATED_ENOUGH = r"^(?:", ENOUGH, r"|(?:good|strong|ok|fine|solid)\b)");
pattern!(RATED_LACKING = r"^(?:", LACKING, r")(?:$|[.,;:\])]| [-(]| (?:for|on|because|and|since|as)\b)");
pattern!(RATING = r"^(?:", ENOUGH, r"|", LACKING, r")(?:$|[.,;:]| [-(])");
pattern!(
    CALLED_LACKING = r"\b(?:(?:is|are|was|were|looks?|seems?|remains?|still|too|rather|somewhat",
    r"|it's) (?:[a-z]+ly )?(?:",
    LACKING,
    r")(?:$|[.,;:]| [-(]| (?:for|on|because|and|since|as|here|from|in|an?|the|any)\b)|insufficient|inadequate",
    r"|lacks|weak (?:evidence|validation|coverage))|^(?:",
    LACKING,
    r")\b"
);
pattern!(
    DENIED = r"(?:\bnot|n't) (?:[a-z]+ly |quite |yet )?(?:sufficient|adequate|enough|convincing)\b",
    r"|^not (?:provided|given|supplied|run|shown)\b",
    r"|\bnone (?:was |were )?(?:provided|given|supplied|attached|reported|run)\b",
    r"|\bno (?:[a-z]+ )?(?:evidence|validation|tests?|screenshots?) (?:[a-z]+ ){0,2}(?:provided|given",
    r"|supplied|attached|reported|run)\b"
);
pattern!(
    EXCUSED = r"\b(?:not applicable|(?:not|none|nor|no [a-z ]+) (?:is |are |was )?(?:needed|required|necessary",
    r"|expected))\b"
);
pattern!(
    /// `…covers the case where the key is missing`
    ABOUT_THE_CODE = r"\b(?:where|when|whether|if) [^.,;]*"
);
pattern!(TURN = r"\b(?:but|however|except|though|although)\b");

pub fn assess(text: &str) -> Option<Assessment> {
    (!text.is_empty()).then(|| Assessment { text: text.to_owned(), lacking: is_lacking(text) })
}

/// Whether a plain value opens with a rating, which the `Evidence:` field of a finding does not.
pub fn is_rating(value: &str) -> bool {
    RATING.is_match(value)
}

fn is_lacking(text: &str) -> bool {
    let bare = |line| LEAD_IN.replace(&OPTIONS.replace(&plain(line), ""), "").into_owned();
    let lines: Vec<String> = text.lines().map(bare).filter(|line| !line.is_empty()).collect();
    if lines.iter().any(|line| RATED_LACKING.is_match(line)) {
        return true;
    }
    let whole = lines.join(" ");
    if RATED_ENOUGH.is_match(&whole) {
        // The rating stands, and "missing" after it is about the code, unless the reviewer turns against it.
        return TURN.split(&whole).skip(1).any(|part| affirms(&CALLED_LACKING, part.trim_start_matches([' ', ','])));
    }
    let rates = ABOUT_THE_CODE.replace_all(&whole, "");
    affirms(&CALLED_LACKING, &rates) || (DENIED.is_match(&whole) && !EXCUSED.is_match(&whole))
}
