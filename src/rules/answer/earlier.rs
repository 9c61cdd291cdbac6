//! What a re-review says has become of an earlier finding.

use regex::Match;

use super::text::{cited_id, is_crossed, is_ticked, pattern, word_count};
use super::topic::Topic;
use super::wording::denies;

const DONE: &str = "fixed|resolved|addressed|withdrawn|waived|retracted|dispute (?:is )?(?:accepted|upheld)|\
                    no longer (?:applies|applicable|an issue|present|reproduces)";
const AUXILIARIES: &str =
    "(?:(?:is|are|was|were|has been|have been|now|both|all|verified|confirmed|fully|correctly|as) )*";

pattern!(
    OPEN = r"(?:\bnot|n't|\bnever|\bpartially|\bpartly|\bhalf|\bmostly|\bclaimed|\bmarked",
    r"|\bsupposedly)[ -](?:(?:yet|been|be|fully|really|actually|completely|properly|entirely|quite",
    r"|as) )*(?:fixed|resolved|addressed|done)\b",
    r"|\b(?:still|remains?|stays) (?:open|stands?|present|there|broken|applies|outstanding|unfixed|an issue",
    r"|valid\.)|\b(?:unresolved|unfixed|unaddressed|reopened|regressed|fix is (?:incomplete|wrong|partial)",
    r"|i insist)\b|\b(?:issue|problem|finding|bug|f[0-9]+) (?:remains|persists|stands)\b",
    r"|(?:[-:|(\[] ?)open ?(?:$|[.|)\];,]| -)|\bdispute (?:is )?(?:rejected|not accepted|denied)",
    r"|(?:not|n't) accept\b|\breject the dispute|\bi disagree|未修复|仍"
);
pattern!(
    NONE_OPEN = r"\b(?:no|none|nothing)\b[a-z ]{0,40}\b(?:open|unresolved|unaddressed|outstanding|remains?",
    r"|regressed)\b"
);
pattern!(
    /// Set apart as an outcome, which `a fixed seed` and `(fixed at 30 s)` are not.
    OUTCOME = r"(?:^[(\[]?|\] ?\[|\| | - |\b(?:status|resolution|outcome): ?)",
    AUXILIARIES,
    r"(?:",
    DONE,
    r")(?:$| ?[.,;:()\]|!]| - | in (?:this|the latest|cycle|commit|[0-9a-f]{7}))|[(\[](?:",
    DONE,
    r")[)\]]\.?$|\bf[0-9]+\b[\])]?(?: ?[(\[][^)\]]{0,80}[)\]]){0,3}[:,]? (?:- )?",
    AUXILIARIES,
    r"(?:",
    DONE,
    r")(?:$| ?[.,;:()\]|!]| - | (?:in|by|now|at|with|and|as|correctly|but)\b)|已修复|已解决"
);
pattern!(
    /// Enough in an entry that is known to be about an earlier finding.
    MENTIONED = r"\b(?:",
    DONE,
    r"|closed|accept (?:the|this|your) (?:[a-z']+ )?dispute)\b"
);
pattern!(
    /// Enough only under a title that says so.
    IMPLIED = r"\b(?:now|no longer|gone|done|verified|corrected|removed|added|accept(?:ed)?|agreed?|withdraw",
    r"|is right|ok|yes)\b"
);
pattern!(
    /// The first break that follows a few words.
    AFTER_CLAIM = r"[a-z] [^ ]+(?: - |\. |: |; | \| )"
);
pattern!(
    LOOKS_BACK = r"\b(?:previous(?:ly)?|prior|earlier|(?:last|first) (?:cycle|round|review|time)",
    r"|(?:cycle|round)[ -][0-9])\b"
);
pattern!(RESERVATION = r"\b(?:but|however|except|although|though|yet|only (?:for|in|on)|introduc[a-z]+ an?|still)\b");
pattern!(STILL_FINE = r"\bstill (?:pass|green|work|hold|correct|fine|succeed|compil|build|cover)");

/// What an entry says of an earlier finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EarlierStatus {
    /// Nothing says that it is an earlier finding.
    New,
    Open,
    Settled,
    /// An earlier finding with no clear outcome, such as `fixed, but…`.
    Unsure,
}

impl EarlierStatus {
    /// Reads one entry, given as written and plain. A tagged entry opens with a claim about the code, in which
    /// `fixed` and `now` are no outcome.
    pub fn of(text: &str, plain: &str, topic: Topic, is_tagged: bool) -> Self {
        let plain = &*NONE_OPEN.replace_all(plain, "");
        let has_id = cited_id(plain).is_some();
        let may_be_new = is_tagged || (topic.lists_findings() && !denies(plain));
        let refers_back = !may_be_new && (has_id || LOOKS_BACK.is_match(plain));
        let is_earlier = topic.looks_back() || refers_back;
        // In `[P2] bar.css:3 — fixed, not sticky, is wrong` the word begins the claim.
        let begins_claim = |word: &Match| {
            word.as_str().starts_with(" - ") && word.end() < plain.len() && word_count(&plain[..word.start()]) <= 3
        };
        let declared =
            OUTCOME.find(plain).filter(|word| is_earlier || has_id || !begins_claim(word)).map(|word| word.start());

        // In `the path is not resolved — fixed`, the first part is the old claim.
        let verdict_from = declared.filter(|_| topic.looks_back() && !has_id).unwrap_or(0);
        if OPEN.is_match_at(plain, verdict_from) || (topic.looks_back() && is_crossed(text)) {
            return if is_earlier || has_id { Self::Open } else { Self::New };
        }
        let comment =
            if is_tagged && !has_id { AFTER_CLAIM.find(plain).map_or(plain.len(), |end| end.end()) } else { 0 };
        let mentioned = || MENTIONED.find_at(plain, comment).filter(|_| is_earlier);
        let implied = || IMPLIED.find_at(plain, comment).filter(|_| topic.looks_back());
        match declared.or_else(|| Some(mentioned().or_else(implied)?.start())) {
            Some(outcome) if has_reservation(&plain[outcome..]) => Self::Unsure,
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
