//! What a re-review says has become of an earlier finding.

use super::text::{cited_id, is_crossed, is_ticked, pattern};
use super::topic::Topic;

const DONE: &str = "fixed|resolved|addressed|closed|withdrawn|waived|retracted|dispute (?:is )?(?:accepted|upheld)|\
                    no longer (?:applies|applicable|an issue|present|reproduces)|已修复|已解决";

pattern!(
    OPEN = r"(?:\bnot|n't|\bnever|\bpartially|\bpartly|\bhalf|\bmostly|\bclaimed|\bsupposedly)[ -]",
    r"(?:(?:yet|been|be|fully|really|actually|completely|properly|entirely|quite|as) )*(?:fixed|resolved|addressed|done)\b",
    r"|\b(?:still|remains?|stays) (?:open|stands?|present|there|broken|applies|outstanding|unfixed|an issue|valid\.)",
    r"|\b(?:unresolved|unfixed|unaddressed|reopened|regressed|fix is (?:incomplete|wrong|partial)|i insist)\b",
    r"|\b(?:issue|problem|finding|bug|f[0-9]+) (?:remains|persists|stands)\b|(?:[-:|(\[] ?)open ?(?:$|[.|)\];,]| -)",
    r"|\bdispute (?:is )?(?:rejected|not accepted|denied)|(?:not|n't) accept\b|\breject the dispute|\bi disagree|未修复|仍"
);
pattern!(
    /// Set apart as an outcome, which `a fixed seed` and `the path is resolved late` are not.
    MARKED = r"(?:^|[(\[|] ?| - |\b(?:status|resolution|outcome): ?|\bf[0-9]+\b[\])]?(?: ?[(\[][^)\]]*[)\]])*[:,]? )",
    r"(?:(?:is|are|was|were|has been|have been|now|both|all|verified|confirmed|fully|correctly|as) )*(?:",
    DONE,
    r")(?:$| ?[.,;:()\]|!]| - | (?:in|by|now|at|with|and|as|correctly|but)\b)"
);
pattern!(MENTIONED = r"\b(?:", DONE, r")\b|已修复|已解决");
pattern!(
    IMPLIED = r"\b(?:now|no longer|gone|done|verified|confirmed|corrected|removed|added|accept(?:ed)?|agreed?|",
    r"withdraw|is right|ok|yes)\b"
);
pattern!(
    LOOKS_BACK =
        r"\b(?:previous(?:ly)?|prior|earlier|(?:last|first) (?:cycle|round|review|time)|(?:cycle|round)[ -][0-9])\b"
);
pattern!(RESERVATION = r"\b(?:but|however|except|although|though|yet|only (?:for|in|on)|introduc[a-z]+ an?|still)\b");
pattern!(STILL_FINE = r"\bstill (?:pass|green|work|hold|correct|fine|succeed|compil|build|cover)");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Nothing says that it is an earlier finding.
    New,
    Open,
    Settled,
    /// An earlier finding with no clear outcome, such as `fixed, but…`.
    Unsure,
}

impl Standing {
    /// Reads one entry, given as written and plain.
    pub fn of(text: &str, plain: &str, topic: Topic) -> Self {
        let has_id = cited_id(plain).is_some();
        let is_earlier = topic.looks_back() || (!topic.lists_findings() && (has_id || LOOKS_BACK.is_match(plain)));
        if OPEN.is_match(plain) || (topic.looks_back() && is_crossed(text)) {
            return if is_earlier || has_id { Self::Open } else { Self::New };
        }
        let outcome = MARKED
            .find(plain)
            .or_else(|| MENTIONED.find(plain).filter(|_| is_earlier))
            .or_else(|| IMPLIED.find(plain).filter(|_| topic.looks_back()));
        match outcome {
            Some(outcome) if has_reservation(&plain[outcome.start()..]) => Self::Unsure,
            Some(_) => Self::Settled,
            None if topic == Topic::Settled => Self::Settled,
            None if is_earlier && (is_ticked(text) || text.starts_with("~~")) => Self::Settled,
            None if topic == Topic::Earlier => Self::Unsure,
            None => Self::New,
        }
    }
}

fn has_reservation(plain: &str) -> bool {
    RESERVATION.is_match(&STILL_FINE.replace_all(plain, ""))
}
