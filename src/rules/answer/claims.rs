//! Reads a peer's claims, and its audit of the other peer's claims. A claim is a remark with named fields.

use super::form::opens_with_none;
use super::location::{first_place, named_place};
use super::records::{FieldRecord, TITLE, read_records};
use super::text::{pattern, plain};
use super::{read_list, read_review, read_severity, reports_nothing};
use crate::model::peer::{Audit, Claim, Decision, PeerSeverity};
use crate::model::review::{Remark, Unreadable, Verdict};

const FIELDS: [&str; 11] = [
    "id",
    "severity",
    "location",
    "claim",
    "evidence",
    "consequence",
    "validation",
    "decision",
    "rationale",
    "required change",
    "duplicate",
];

pattern!(
    ADDITIONAL = r"(?im)^[#*_ \d.]*(?:additional|new|other|further) (?:findings?|issues?)\b[*_]*(?:[:：][*_]*|\s*$)"
);
pattern!(AFTER_ADDITIONAL = r"(?im)^[#*_ ]*(?:(?:final |overall )?verdict|finding audit|summary)[*_]*\s*(?:[:：]|$)");
pattern!(LIST_ITEM = r"(?m)^\s*(?:[-*•]|\d+[.)]) ");

/// A claim, with the id that its author gave it, if any.
pub type NumberedClaim = (Option<String>, Claim);

pub fn records(answer: &str) -> Vec<FieldRecord> {
    read_records(answer, &FIELDS)
}

/// An answer that lists no claims must say that there are none, and nothing else.
pub fn read_claims(answer: &str) -> Result<Vec<NumberedClaim>, Unreadable> {
    let records: Vec<_> = records(answer).into_iter().filter(|record| record.get("decision").is_none()).collect();
    let claims: Vec<_> = records.iter().filter_map(|record| Some((id_of(record), claim_in(record, None)?))).collect();
    if !claims.is_empty() {
        // A summary may name a claim again by its id. Any other record without a claim would be lost.
        let is_lost = |record: &FieldRecord| {
            let is_recap = record.get("severity").is_none() && claims.iter().any(|(id, _)| *id == id_of(record));
            record.get("claim").is_none() && record.get("id").or(record.get("severity")).is_some() && !is_recap
        };
        return if records.iter().any(is_lost) { Err(Unreadable::NoRecords) } else { Ok(claims) };
    }
    match remarks_in(answer) {
        _ if reports_nothing(answer) => Ok(Vec::new()),
        remarks if !remarks.is_empty() => Ok(remarks.into_iter().map(|remark| (None, remark.into())).collect()),
        _ if read_review(answer).is_ok_and(|review| review.strict_verdict() == Ok(Verdict::Pass)) => Ok(Vec::new()),
        _ if answer.lines().any(opens_with_none) => Err(Unreadable::WordyPass),
        _ => Err(Unreadable::NoRecords),
    }
}

/// The remarks of an ordinary review, with or without a verdict.
pub fn remarks_in(answer: &str) -> Vec<Remark> {
    let review = read_review(answer).or_else(|_| read_list(answer));
    let mut remarks = review.map(|review| review.findings).unwrap_or_default();
    let is_list = LIST_ITEM.is_match(answer);
    remarks.retain(|remark| remark.location.is_some() || is_list);
    remarks
}

/// The claims that an audit adds. Text that cannot be read as records becomes one claim, for the other peer to judge.
/// A "None" with more words is asked for again, and becomes one claim only at the auditor's `last_chance`.
pub fn read_additions(answer: &str, audited: &[&str], last_chance: bool) -> Result<Vec<NumberedClaim>, Unreadable> {
    let Some(label) = ADDITIONAL.find(answer) else {
        let is_new = |record: &&FieldRecord| {
            record.get("decision").is_none() && id_of(record).is_some_and(|id| !audited.contains(&id.as_str()))
        };
        let added = records(answer);
        let added = added.iter().filter(|record| is_new(record));
        return Ok(added.filter_map(|record| Some((id_of(record), claim_in(record, None)?))).collect());
    };
    let rest = &answer[label.end()..];
    let section = rest[..AFTER_ADDITIONAL.find(rest).map_or(rest.len(), |next| next.start())].trim();
    match read_claims(section) {
        Ok(claims) => Ok(claims),
        Err(_) if section.is_empty() => Ok(Vec::new()),
        Err(Unreadable::WordyPass) if !last_chance => Err(Unreadable::WordyPass),
        Err(_) => Ok(vec![(None, Claim::bare(PeerSeverity::Medium, first_place(section), section.to_owned()))]),
    }
}

pub fn id_of(record: &FieldRecord) -> Option<String> {
    record.plain("id")?.split(|c: char| !c.is_ascii_alphanumeric()).find_map(as_id)
}

fn as_id(word: &str) -> Option<String> {
    word.strip_prefix(['A', 'B', 'a', 'b'])?.parse::<u16>().ok().map(|_| word.to_uppercase())
}

/// Reads a claim. In a revision, each field that the record leaves out keeps its value from `before`.
pub fn claim_in(record: &FieldRecord, before: Option<&Claim>) -> Option<Claim> {
    let field = |name, old: Option<&Option<String>>| record.get(name).map(str::to_owned).or(old.cloned().flatten());
    let severity = record.plain("severity").and_then(read_severity).map(PeerSeverity::from);
    let location = record.get("location").and_then(named_place).or(record.plain("location").map(str::to_owned));
    let claim = record.get("claim").or(before.map(|it| it.claim.as_str()))?;
    Some(Claim {
        severity: severity.or(before.map(|it| it.severity)).unwrap_or(PeerSeverity::Medium),
        location: location.or(before.and_then(|it| it.location.clone())),
        claim: claim.to_owned(),
        evidence: field("evidence", before.map(|it| &it.evidence)),
        consequence: field("consequence", before.map(|it| &it.consequence)),
        validation: field("validation", before.map(|it| &it.validation)),
    })
}

/// The record's decision, in plain form.
pub fn decision_in(record: &FieldRecord) -> Option<String> {
    record.plain("decision").or(record.plain(TITLE)).map(plain)
}

/// `ACCEPT` counts only by itself: with a condition it asks for a revision, and among other choices it decides nothing.
pub fn audit_in(record: &FieldRecord) -> Option<Audit> {
    let said = decision_in(record)?;
    let word = said.split([':', '(', ',', '.', ';']).next()?.split(" - ").next()?.trim();
    // "None (its cause is not A1's)" names no duplicate.
    let named = record.get("duplicate").or(said.split_once("duplicate of").map(|(_, rest)| rest));
    let first_word = |text: &str| {
        text.split(|c: char| !c.is_ascii_alphanumeric())
            .find(|word| !matches!(*word, "" | "finding" | "Finding"))
            .and_then(as_id)
    };
    let duplicate_of = named.and_then(first_word);
    let decision = match word {
        "accept" | "accepted" => Decision::Accept,
        "reject" | "rejected" => Decision::Reject,
        "needs evidence" | "needs-evidence" => Decision::NeedsEvidence,
        _ if word.starts_with("duplicate") && duplicate_of.is_some() => Decision::Accept,
        _ if word == "revise" || word.starts_with("accept with") => Decision::Revise,
        _ => return None,
    };
    let text = |name| record.get(name).map(str::to_owned);
    Some(Audit {
        decision,
        rationale: text("rationale").or(text(TITLE)),
        required: text("required change"),
        duplicate_of,
    })
}
