//! Reads the findings that one side of a peer review proposes, and its audit of the other side's.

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

/// A finding, with the id that its author gave it.
pub type Proposed = (Option<String>, Claim);

pub fn records(answer: &str) -> Vec<FieldRecord> {
    read_records(answer, &FIELDS)
}

/// An answer that lists no findings must say that there are none, and nothing else.
pub fn read_proposals(answer: &str) -> Result<Vec<Proposed>, Unreadable> {
    let records: Vec<_> = records(answer).into_iter().filter(|record| record.get("decision").is_none()).collect();
    let is_whole = |record: &&FieldRecord| ["claim", "evidence", "location"].iter().any(|it| record.get(it).is_some());
    // A summary may name a finding again, by its id and a few words.
    let is_recalled = |record: &FieldRecord| {
        !is_whole(&record) && records.iter().filter(is_whole).any(|it| id_of(it) == id_of(record))
    };
    let is_finding = |record: &&FieldRecord| {
        !is_recalled(record) && ["id", "severity", "claim"].iter().any(|name| record.get(name).is_some())
    };
    let proposed = records.iter().filter(is_finding).map(|record| Some((id_of(record), claim_in(record, None)?)));
    match proposed.collect::<Option<Vec<_>>>() {
        Some(proposed) if !proposed.is_empty() || reports_nothing(answer) => Ok(proposed),
        None if records.iter().any(|record| record.get("claim").is_some()) => Err(Unreadable::NoRecords),
        _ => match remarks_in(answer) {
            remarks if !remarks.is_empty() => Ok(remarks.into_iter().map(|remark| (None, remark.into())).collect()),
            _ if read_review(answer).is_ok_and(|review| review.strict_verdict() == Ok(Verdict::Pass)) => Ok(Vec::new()),
            _ if answer.lines().any(opens_with_none) => Err(Unreadable::WordyPass),
            _ => Err(Unreadable::NoRecords),
        },
    }
}

/// The findings of an ordinary review, with or without a verdict.
pub fn remarks_in(answer: &str) -> Vec<Remark> {
    let review = read_review(answer).or_else(|_| read_list(answer));
    let mut remarks = review.map(|review| review.findings).unwrap_or_default();
    let is_list = LIST_ITEM.is_match(answer);
    remarks.retain(|remark| remark.location.is_some() || is_list);
    remarks
}

/// The findings that an audit adds. What cannot be read as records is one finding, for the other side to judge. So is
/// a "None" with more words, but only at the auditor's `last_chance`.
pub fn read_additions(answer: &str, audited: &[&str], last_chance: bool) -> Result<Vec<Proposed>, Unreadable> {
    let Some(label) = ADDITIONAL.find(answer) else {
        let is_new = |record: &&FieldRecord| {
            record.get("decision").is_none() && id_of(record).is_some_and(|id| !audited.contains(&id.as_str()))
        };
        let added = records(answer);
        let added = added.iter().filter(|record| is_new(record) && record.get("claim").is_some());
        return Ok(added.filter_map(|record| Some((id_of(record), claim_in(record, None)?))).collect());
    };
    let rest = &answer[label.end()..];
    let section = rest[..AFTER_ADDITIONAL.find(rest).map_or(rest.len(), |next| next.start())].trim();
    match read_proposals(section) {
        Ok(proposed) => Ok(proposed),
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

/// What a revision leaves out stays as it was `before`.
pub fn claim_in(record: &FieldRecord, before: Option<&Claim>) -> Option<Claim> {
    let field = |name, old: Option<&Option<String>>| record.get(name).map(str::to_owned).or(old.cloned().flatten());
    let title = record.get(TITLE).filter(|_| before.is_none());
    let graded = title.and_then(|title| title.split(['(', ')', '[', ']']).take(2).find_map(read_severity));
    let severity = record.plain("severity").and_then(read_severity).or(graded).map(PeerSeverity::from);
    let location = record.get("location").and_then(named_place).or(record.plain("location").map(str::to_owned));
    let claim = record.get("claim").or(before.map(|it| it.claim.as_str())).or(title).or(record.get("evidence"))?;
    Some(Claim {
        severity: severity.or(before.map(|it| it.severity)).unwrap_or(PeerSeverity::Medium),
        location: location.or(before.and_then(|it| it.location.clone())).or(title.and_then(first_place)),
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

/// An acceptance with a condition, or among other choices, is none.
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

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "- ID: A1\n  Severity: High\n  Location: a.py:2\n  Claim: It divides by zero.\n";

    fn shown(proposed: &[Proposed]) -> Vec<String> {
        let show =
            |(_, it): &Proposed| format!("{:?} {} {}", it.severity, it.location.as_deref().unwrap_or("-"), it.claim);
        proposed.iter().map(show).collect()
    }

    #[test]
    fn a_finding_in_another_layout_is_not_lost_beside_a_well_formed_one() {
        for second in [
            "### A2: A title\n\n**Severity:** Low\n**File:** `db.py`, line 9\n**Issue:** It is unescaped.\n\nNo other issues.",
            "- ID: A2, Severity: Low, Location: db.py:9, Claim: It is unescaped.",
            "**ID:** A2\n\n**Severity:** Low\n\n**Location:** db.py:9\n\n**Claim:**\n\nIt is unescaped.\n\n- A1: is the graver",
            "### A2\n\n| Field | Value |\n|---|---|\n| Severity | Low |\n| Location | db.py:9 |\n| Claim | It is unescaped. |",
        ] {
            let read = read_proposals(&format!("{FIRST}\n{second}")).unwrap();
            assert_eq!(shown(&read), ["High a.py:2 It divides by zero.", "Low db.py:9 It is unescaped."], "{second}");
        }
        assert_eq!(
            read_proposals(&format!("{FIRST}- ID: A2\n  Severity: High\n  Snag: It is unescaped.")),
            Err(Unreadable::NoRecords)
        );
    }

    #[test]
    fn a_plain_list_is_findings_and_plain_prose_is_asked_for_again() {
        assert_eq!(
            read_proposals("1. `mean` raises.\n2. A generator has no len.\n\nNo security issues.").unwrap().len(),
            2
        );
        assert_eq!(read_proposals("`mean` crashes."), Err(Unreadable::NoRecords));
    }

    #[test]
    fn no_findings_counts_only_when_nothing_else_is_said() {
        for plain in
            ["None.", "**None**", "## Findings\n\nNone", "I have no high-confidence findings.", "Verdict: PASS"]
        {
            assert_eq!(read_proposals(plain), Ok(Vec::new()), "{plain}");
        }
        for wordy in [
            "No findings. The token check is inverted.",
            "I reviewed the diff, in which every token is accepted.\n\nNone",
        ] {
            assert_eq!(read_proposals(wordy), Err(Unreadable::WordyPass), "{wordy}");
        }
        for empty in [
            "",
            "## Findings",
            "No style issues. However, `mean` crashes.",
            "I could not read the diff, so no findings.",
        ] {
            assert!(read_proposals(empty).is_err(), "{empty}");
        }
    }

    #[test]
    fn what_an_audit_adds_is_kept_in_any_layout() {
        let audit = "## Finding Audit\n- ID: B1\n  Decision: REJECT\n\n";
        for added in [
            format!("## Additional Findings\n\n### A title\n\n{FIRST}"),
            format!("Additional Findings:\n\n{FIRST}\n## Verdict\n\nAPPROVED"),
            FIRST.to_owned(),
            "## Additional Findings\n\n- **A1 (High)** `a.py:2`: It divides by zero.".to_owned(),
            "**Additional findings:** It divides by zero, at a.py:2.".to_owned(),
        ] {
            let read = shown(&read_additions(&format!("{audit}{added}"), &["B1"], false).unwrap());
            assert!(matches!(&read[..], [it] if it.contains("a.py:2") && it.contains("by zero")), "{added}: {read:?}");
        }
        let added = |words, last| read_additions(&format!("{audit}## Additional Findings\n\n{words}"), &["B1"], last);
        for none in ["", "None.", "- No additional findings."] {
            assert_eq!(added(none, false), Ok(Vec::new()));
        }
        let wordy = "None. The token check is inverted.";
        assert_eq!(added(wordy, false), Err(Unreadable::WordyPass));
        assert_eq!(added(wordy, true).unwrap()[0].1.claim, wordy);
    }

    #[test]
    fn only_an_id_that_is_named_as_one_is_a_duplicate() {
        let duplicate = |value| audit_in(&records(&format!("ID: B1\nDecision: ✅ ACCEPT\nDuplicate of: {value}"))[0]);
        assert_eq!(duplicate("**A1** (same cause)").unwrap().duplicate_of.as_deref(), Some("A1"));
        assert_eq!(duplicate("none (its cause is not that of A1)").unwrap().duplicate_of, None);
    }
}
