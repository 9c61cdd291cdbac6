//! A pass counts by itself only if it says nothing else.

use super::{assert_all, assert_all_below, reading};
use crate::rules::answer::read_review;

pub const FORM: &str = "## Verdict\n\nPASS\n\n## Findings\n\nNone.\n\n## Evidence Review\n\n- not applicable\n\n## Validation Review\n\n- sufficient";

#[test]
fn markup_does_not_make_a_pass_wordy() {
    assert_all(
        "PASS",
        &[
            FORM,
            &FORM.to_uppercase().replace('\n', "\r\n"),
            &FORM.replace("- ", "").replace("sufficient", "**Sufficient.**"),
            &format!("```markdown\n{FORM}\n```"),
            "PASS",
            "**pass.**",
            "`PASS`",
            "```\nPASS\n```",
            "\"PASS\"",
            "VERDICT: APPROVED",
            "# Code review\n\n✅ LGTM\n\nNo findings.",
            "- **Verdict:** PASS\n- **Findings:** none\n- **Evidence:** N/A\n- **Validation:** sufficient",
            "## Findings\n\n### High\n\nNone.\n\n### Low\n\n- None found.\n\n---\n\nVerdict: Approve",
            r#"{"verdict": "PASS"}"#,
            "```json\n{\"verdict\": \"pass\", \"findings\": [], \"evidenceReview\": \"n/a\", \"validation\": \"Sufficient.\"}\n```",
        ],
    );
}

#[test]
fn any_other_word_or_sign_does() {
    assert_all_below(
        "PASS",
        "wordy",
        &[
            "Well done.",
            "if you add the missing test",
            "令牌检查反了",
            "❌",
            "<!-- the check is inverted -->",
            "> The check is inverted.",
            "```\nThe check is inverted.\n```",
            "## Findings\n\nNone?",
            "## Findings\n\n~~None~~",
            "## Findings\n\nNone. The check at auth.py:12 is inverted.",
            "## Findings\n\n- [style-only] a.rs:1 Spacing.\nThe check is inverted.",
            "## Previous findings\n\n- F1: fixed",
            "## Validation Review\n\nNone",
            "## Validation Review\n\nsufficient\n\nNone",
            "## Validation Review\n\n- sufficient. The check is inverted.",
            "## Validation Review\n\nNo tests were run.",
        ],
    );
    assert_all(
        "wordy",
        &[
            "Verdict: APPROVE WITH NITS",
            "```\nPASS\n\nNone\n```\nThe check is inverted.\n\nVerdict: PASS",
            r#"{"verdict": "PASS", "summary": "The check is inverted."}"#,
            r#"{"verdict": "PASS", "findings": 2}"#,
            r#"{"verdict": "PASS", "testsPass": false}"#,
            r#"{"verdict": "PASS", "validation": {"rating": "sufficient", "why": "It fails."}}"#,
            r#"{"verdict": "ISSUES", "verdict": "PASS"}"#,
        ],
    );
}

#[test]
fn under_a_pass_a_mere_place_or_paragraph_is_asked_about() {
    assert_all_below(
        "PASS",
        "wordy",
        &[
            "What I checked:\n\n- `a.rs:3` closes the file.",
            "## Findings\n\nI saw nothing wrong in the diff.",
            "## Findings\n\nNone.\n\nWhat I checked:\n\n- The callers",
        ],
    );
}

#[test]
fn a_pass_rests_on_no_severity_that_the_reviewer_did_not_give() {
    let is_plain = |text| read_review(&format!("Verdict: PASS\n\n{text}")).unwrap().is_plain;
    assert!(is_plain("## Findings\n\n- [P3] The name is vague."));
    assert!(!is_plain("## Findings\n\n- The check is inverted."));
    assert!(!is_plain("The check is inverted, and so is the spacing (style-only)."));
    assert!(!is_plain("## Style-only\n\na.rs:3 is inverted."));
}

#[test]
fn a_pass_that_breaks_off_is_no_pass() {
    for end in
        ["## Findings", "## Findings\n\n-", "## Findings\n\n- [severity: P", "Findings: none\n\n## Validation Review"]
    {
        assert_ne!(reading(&format!("## Verdict\nPASS\n\n{end}")), "PASS", "{end}");
    }
    assert_all("unreadable", &["## Verdict", "{\"verdict\": \"PASS\", \"findings\": [{\"sev"]);
}

#[test]
fn a_weak_rating_overrules_a_pass() {
    assert_all_below("PASS", "ISSUES", &["Validation: weak", "## Evidence Review\n\n- missing: no screenshot"]);
}

#[test]
fn a_marked_finding_overrules_a_pass_wherever_it_stands() {
    assert_all_below(
        "PASS",
        "ISSUES, nit a.rs:3",
        &[
            "Nit: `a.rs:3` has a typo.",
            "One small nit: `a.rs:3` has a typo.",
            "## Notes\n\n- (nit) a.rs:3 has a typo.",
            "## What I checked\n\n- The callers\n  - [nit] a.rs:3 has a typo.",
            "## Findings\n\nNone.\n\n## Optional suggestions\n\n- a.rs:3 has a typo.",
            "## Findings\n\nNo blocking issues. A few nits:\n\n- a.rs:3 has a typo.",
            "## Validation Review\n\n- sufficient\n- [nit] a.rs:3 has a typo.",
            "<details>\n<summary>Nitpicks (1)</summary>\n- a.rs:3 has a typo.\n</details>",
            "## Findings\n\n- [nit] a.rs:3 None of the names say what they hold.",
            "## Findings\n\n- [nit] a.rs:3 The seed is fixed.",
            "## Findings\n\n- [nit] a.rs:3 F1 is fixed, but its comment is stale.",
            "## Previous findings\n\n- [nit] a.rs:3 typo — partially fixed",
        ],
    );
}

#[test]
fn style_only_findings_leave_a_pass_standing() {
    assert_all_below(
        "PASS",
        "PASS, style-only a.rs:1",
        &[
            "## Findings\n\n- [style-only] a.rs:1 Spacing should\n  match.",
            "## Findings\n\n- **Style only** `a.rs:1` Spacing.",
        ],
    );
}

#[test]
fn a_style_only_finding_outside_the_form_is_asked_about() {
    assert_all_below(
        "PASS",
        "wordy",
        &[
            "- [style-only] a.rs:1 The check is inverted.\n\n## Findings\n\n- [style-only] a.rs:1 Spacing.",
            "## Findings\n\n- [style-only] [a.rs:1] Spacing - fixed",
            "## Findings\n\n- [style-only] [a.rs:1] Spacing (fixed).",
            "## Findings\n\n- [style-only] [a.rs:1] F1 is fixed.",
            "## Findings\n\n- [style-only] None found.",
            "## Findings\n\n- [style-only] 2 issues",
            "## Style-only notes\n\n- a.rs:1 Spacing.",
        ],
    );
    let in_json =
        r#"{"verdict": "PASS", "findings": [{"severity": "style-only", "file": "a.rs:1", "text": "Fixed."}]}"#;
    assert_eq!(reading(in_json), "wordy");
}
