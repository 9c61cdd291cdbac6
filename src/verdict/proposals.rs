//! Reads the findings that one side of a peer review proposes, and its audit of the other side's.

use super::location::{first_place, named_place};
use super::nothing::reports_nothing;
use super::records::{Record, TITLE, read_records};
use super::text::{pattern, plain};
use super::{read_review, read_severity};
use crate::model::peer::{Audit, Claim, Decision, Gravity};
use crate::model::review::Remark;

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

pub fn records(answer: &str) -> Vec<Record> {
    read_records(answer, &FIELDS)
}

/// `None` if the answer neither lists findings nor says that there are none.
pub fn read_proposals(answer: &str) -> Option<Vec<Proposed>> {
    let records: Vec<_> = records(answer).into_iter().filter(|record| record.get("decision").is_none()).collect();
    let is_whole = |record: &&Record| ["claim", "evidence", "location"].iter().any(|it| record.get(it).is_some());
    // A summary may name a finding again, by its id and a few words.
    let is_recalled =
        |record: &Record| !is_whole(&record) && records.iter().filter(is_whole).any(|it| id_of(it) == id_of(record));
    let is_finding = |record: &&Record| {
        !is_recalled(record) && ["id", "severity", "claim"].iter().any(|name| record.get(name).is_some())
    };
    let proposed = records.iter().filter(is_finding).map(|record| Some((id_of(record), claim_in(record, None)?)));
    match proposed.collect::<Option<Vec<_>>>() {
        Some(proposed) if !proposed.is_empty() => Some(proposed),
        Some(_) if reports_nothing(answer) => Some(Vec::new()),
        None if records.iter().any(|record| record.get("claim").is_some()) => None,
        _ => {
            let remarks = remarks_in(answer);
            (!remarks.is_empty()).then(|| remarks.into_iter().map(|remark| (None, remark.into())).collect())
        }
    }
}

/// The findings of an ordinary review, with or without a verdict.
pub fn remarks_in(answer: &str) -> Vec<Remark> {
    let review = read_review(answer).or_else(|_| read_review(&format!("Verdict: ISSUES\n\n{answer}")));
    let mut remarks = review.map(|review| review.findings).unwrap_or_default();
    let is_list = LIST_ITEM.is_match(answer);
    remarks.retain(|remark| remark.location.is_some() || is_list);
    remarks
}

/// The findings that an audit adds. What cannot be read as records is one finding, for the other side to judge.
pub fn read_additions(answer: &str, audited: &[&str]) -> Vec<Proposed> {
    let Some(label) = ADDITIONAL.find(answer) else {
        let is_new = |record: &&Record| {
            record.get("decision").is_none() && id_of(record).is_some_and(|id| !audited.contains(&id.as_str()))
        };
        let added = records(answer);
        let added = added.iter().filter(|record| is_new(record) && record.get("claim").is_some());
        return added.filter_map(|record| Some((id_of(record), claim_in(record, None)?))).collect();
    };
    let rest = &answer[label.end()..];
    let section = rest[..AFTER_ADDITIONAL.find(rest).map_or(rest.len(), |next| next.start())].trim();
    let opening = plain(section.lines().next().unwrap_or_default());
    let is_empty = ["none", "no ", "nothing", "n/a"]
        .iter()
        .any(|word| opening.trim_start_matches(['-', ' ', '(']).starts_with(word));
    match read_proposals(section) {
        _ if section.is_empty() || (is_empty && first_place(section).is_none() && records(section).is_empty()) => {
            Vec::new()
        }
        Some(proposed) => proposed,
        None => vec![(None, Claim::bare(Gravity::Medium, first_place(section), section.to_owned()))],
    }
}

pub fn id_of(record: &Record) -> Option<String> {
    record.plain("id")?.split(|c: char| !c.is_ascii_alphanumeric()).find_map(as_id)
}

fn as_id(word: &str) -> Option<String> {
    word.strip_prefix(['A', 'B', 'a', 'b'])?.parse::<u16>().ok().map(|_| word.to_uppercase())
}

/// What a revision leaves out stays as it was `before`.
pub fn claim_in(record: &Record, before: Option<&Claim>) -> Option<Claim> {
    let field = |name, old: Option<&Option<String>>| record.get(name).map(str::to_owned).or(old.cloned().flatten());
    let title = record.get(TITLE).filter(|_| before.is_none());
    let graded = title.and_then(|title| title.split(['(', ')', '[', ']']).take(2).find_map(read_severity));
    let severity = record.plain("severity").and_then(read_severity).or(graded).map(Gravity::from);
    let location = record.get("location").and_then(named_place).or(record.plain("location").map(str::to_owned));
    let claim = record.get("claim").or(before.map(|it| it.claim.as_str())).or(title).or(record.get("evidence"))?;
    Some(Claim {
        severity: severity.or(before.map(|it| it.severity)).unwrap_or(Gravity::Medium),
        location: location.or(before.and_then(|it| it.location.clone())).or(title.and_then(first_place)),
        claim: claim.to_owned(),
        evidence: field("evidence", before.map(|it| &it.evidence)),
        consequence: field("consequence", before.map(|it| &it.consequence)),
        validation: field("validation", before.map(|it| &it.validation)),
    })
}

/// The record's decision, in plain form.
pub fn decision_in(record: &Record) -> Option<String> {
    record.plain("decision").or(record.plain(TITLE)).map(plain)
}

/// An acceptance with a condition, or among other choices, is none.
pub fn audit_in(record: &Record) -> Option<Audit> {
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
        assert_eq!(read_proposals(&format!("{FIRST}- ID: A2\n  Severity: High\n  Snag: It is unescaped.")), None);
    }

    #[test]
    fn a_plain_list_is_findings_and_plain_prose_is_asked_for_again() {
        assert_eq!(
            read_proposals("1. `mean` raises.\n2. A generator has no len.\n\nNo security issues.").unwrap().len(),
            2
        );
        assert_eq!(read_proposals("No style issues. However, `mean` crashes."), None);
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
            let read = shown(&read_additions(&format!("{audit}{added}"), &["B1"]));
            assert!(matches!(&read[..], [it] if it.contains("a.py:2") && it.contains("by zero")), "{added}: {read:?}");
        }
        for none in ["", "None.\n\nHappy to look again.", "- No additional findings.", "_None verified._"] {
            assert_eq!(read_additions(&format!("{audit}## Additional Findings\n\n{none}"), &["B1"]), []);
        }
    }

    #[test]
    fn only_an_id_that_is_named_as_one_is_a_duplicate() {
        let duplicate = |value| audit_in(&records(&format!("ID: B1\nDecision: ✅ ACCEPT\nDuplicate of: {value}"))[0]);
        assert_eq!(duplicate("**A1** (same cause)").unwrap().duplicate_of.as_deref(), Some("A1"));
        assert_eq!(duplicate("none (its cause is not that of A1)").unwrap().duplicate_of, None);
    }
}
