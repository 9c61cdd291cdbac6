use crate::model::review::Unreadable;
use crate::rules::answer::claims::{NumberedClaim, audit_in, read_additions, read_claims, records};
use crate::rules::answer::records::{FieldRecord, TITLE, read_records};

fn decisions(answer: &str) -> Vec<String> {
    let show = |record: FieldRecord| {
        format!("{} {}", record.plain("id").unwrap(), record.plain("decision").or(record.plain(TITLE)).unwrap())
    };
    read_records(answer, &["id", "decision", "rationale"]).into_iter().map(show).collect()
}

#[test]
fn records_are_read_however_they_are_laid_out() {
    let layouts = [
        "- ID: A1\n  Decision: ACCEPT\n- ID: A2\n  Decision: REJECT",
        "- ID: A1\n- Decision: ACCEPT\n- Rationale: x\n\n- ID: A2\n- Decision: REJECT",
        "1. **ID:** A1\r\n   **Decision**: `ACCEPT`\r\n2. **ID:** A2\r\n   **Decision:** **REJECT**",
        "### A1: a title\n\nID: A1\nDecision: ACCEPT\n\n### A2\nDecision: REJECT.",
        "### A1 (a title)\n\n**Decision:**\n\nACCEPT\n\n---\n\n### A2\n\n**Decision:**\n**REJECT**",
        "```\n- ID: A1\n  Decision: ACCEPT\n- ID: A2\n  Decision: REJECT\n```",
        "* `ID`: A1\n  `Decision`: ACCEPT\n* ID: A2\n  Decision: REJECT",
        "- A1: ACCEPT\n- **A2** — REJECT",
    ];
    for layout in layouts {
        assert_eq!(decisions(layout), ["A1 ACCEPT", "A2 REJECT"], "{layout}");
    }
}

#[test]
fn a_value_keeps_its_code_and_leaves_out_a_closing_remark() {
    let answer = "- ID: A1\n  Rationale: see\n  ```yaml\n  id: 7\n  ```\n\nHappy to help.";
    let records = read_records(answer, &["id", "rationale"]);
    assert_eq!((records.len(), records[0].get("rationale")), (1, Some("see\n  ```yaml\n  id: 7\n  ```")));
}

const FIRST: &str = "- ID: A1\n  Severity: High\n  Location: a.py:2\n  Claim: It divides by zero.\n";

fn shown(claims: &[NumberedClaim]) -> Vec<String> {
    let show =
        |(_, it): &NumberedClaim| format!("{:?} {} {}", it.severity, it.location.as_deref().unwrap_or("-"), it.claim);
    claims.iter().map(show).collect()
}

#[test]
fn a_claim_in_other_markup_is_read() {
    for second in [
        "### A2: A title\n\n**Severity:** Low\n**File:** `db.py`, line 9\n**Claim:** It is unescaped.\n\nNo other issues.",
        "**ID:** A2\n\n**Severity:** Low\n\n**Location:** db.py:9\n\n**Claim:**\n\nIt is unescaped.\n\n- A1: is the graver",
    ] {
        let read = read_claims(&format!("{FIRST}\n{second}")).unwrap();
        assert_eq!(shown(&read), ["High a.py:2 It divides by zero.", "Low db.py:9 It is unescaped."], "{second}");
    }
}

#[test]
fn a_claim_outside_the_form_is_asked_for_again_and_not_lost_beside_a_good_one() {
    for second in [
        "- ID: A2\n  Severity: High\n  Snag: It is unescaped.",
        "- ID: A2, Severity: Low, Location: db.py:9, Claim: It is unescaped.",
        "- **A2 (Low)** It is unescaped.",
        "### A2\n\n| Field | Value |\n|---|---|\n| Severity | Low |\n| Claim | It is unescaped. |",
        "| ID | Claim |\n|---|---|\n| A2 | It is unescaped. |",
        "```\n- ID: A2\n  Claim: It is unescaped.\n```",
    ] {
        assert_eq!(read_claims(&format!("{FIRST}\n{second}")), Err(Unreadable::NoRecords), "{second}");
    }
}

#[test]
fn a_plain_list_is_findings_and_plain_prose_is_asked_for_again() {
    assert_eq!(read_claims("1. `mean` raises.\n2. A generator has no len.\n\nNo security issues.").unwrap().len(), 2);
    assert_eq!(read_claims("`mean` crashes."), Err(Unreadable::NoRecords));
}

#[test]
fn no_findings_counts_only_when_nothing_else_is_said() {
    for plain in ["None.", "**None**", "## Findings\n\nNone", "I have no high-confidence findings.", "Verdict: PASS"] {
        assert_eq!(read_claims(plain), Ok(Vec::new()), "{plain}");
    }
    for wordy in
        ["No findings. The token check is inverted.", "I reviewed the diff, in which every token is accepted.\n\nNone"]
    {
        assert_eq!(read_claims(wordy), Err(Unreadable::WordyPass), "{wordy}");
    }
    for empty in
        ["", "## Findings", "No style issues. However, `mean` crashes.", "I could not read the diff, so no findings."]
    {
        assert!(read_claims(empty).is_err(), "{empty}");
    }
}

#[test]
fn what_an_audit_adds_is_kept_in_any_layout() {
    let audit = "## Finding Audit\n- ID: B1\n  Decision: REJECT\n\n";
    for added in [
        format!("## Additional Findings\n\n### A title\n\n{FIRST}"),
        format!("Additional Findings:\n\n{FIRST}\n## Verdict\n\nAPPROVED"),
        FIRST.to_owned(),
        "- ID: A1\n  Location: a.py:2\n  Issue: It divides by zero.".to_owned(),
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
