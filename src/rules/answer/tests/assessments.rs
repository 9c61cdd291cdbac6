use crate::model::review::Assessment;
use crate::rules::answer::read_review;

fn validation(words: &str) -> Assessment {
    read_review(&format!("Verdict: ISSUES\n\n## Validation Review\n\n{words}")).unwrap().validation.unwrap()
}

#[test]
fn weak_or_missing_validation_is_lacking() {
    for words in [
        "- weak: nothing combines a coupon with tax",
        "**Missing.**",
        "Insufficient",
        "Not sufficient for a migration.",
        "- sufficient for the parser\n- weak for the CLI",
        "sufficient, weak, missing, or not applicable: weak",
        "Tests ran.\n\nAssessment: weak",
        "Missing a test for the empty list.",
    ] {
        assert!(validation(words).lacking, "{words}");
    }
}

#[test]
fn other_uses_of_those_words_are_not() {
    for words in [
        "sufficient; nothing is missing",
        "not applicable",
        "- sufficient, weak, missing, or not applicable",
        "Sufficient: the test covers the case where the key is missing.",
        "The tests cover a missing file and a weak password.",
        "The tests are sufficient and cover the case where the key is missing.",
        "It is neither weak nor missing.",
        "None provided, and none is needed for a rename.",
    ] {
        assert!(!validation(words).lacking, "{words}");
    }
}

#[test]
fn assessments_keep_their_words_in_any_form() {
    for answer in [
        "Verdict: PASS\n\n## Evidence Review\n\n- n/a\n\n## Validation Review\n\n- weak: no `a_b` test\n\n---",
        "Verdict: PASS\n**Evidence Review:** n/a\n**Validation Review:** weak: no `a_b` test",
        "- Verdict: PASS\n- Evidence: n/a\n- Validation: weak: no `a_b` test",
        "**Evidence Review**\nn/a\n\n**Validation Review**\nweak: no `a_b` test\n\nVerdict: PASS",
        "### [P1] Overflow\n\nEvidence: a crash\n\nEvidence: n/a\nValidation: weak: no `a_b` test\n\nVerdict: ISSUES",
        r#"{"verdict": "PASS", "evidenceReview": "n/a", "validation_review": "weak: no `a_b` test"}"#,
    ] {
        let review = read_review(answer).unwrap();
        assert_eq!(review.evidence, Some(Assessment { text: "n/a".into(), lacking: false }), "{answer}");
        assert_eq!(
            review.validation,
            Some(Assessment { text: "weak: no `a_b` test".into(), lacking: true }),
            "{answer}"
        );
    }
}

#[test]
fn the_fields_of_a_finding_are_no_assessment() {
    let review = read_review("Verdict: ISSUES\n\n- [P1] x\n  Evidence: missing check\n  Validation: weak").unwrap();
    assert_eq!((review.evidence, review.validation), (None, None));
}
