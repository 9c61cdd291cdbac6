use super::{assert_all, assert_readings};
use crate::model::review::{Unreadable, Verdict};
use crate::rules::answer::read_review;

#[track_caller]
fn assert_all_state_a_pass(answers: &[&str]) {
    for answer in answers {
        assert_eq!(read_review(answer).and_then(|review| review.verdict()), Ok(Verdict::Pass), "{answer}");
    }
}

#[test]
fn a_verdict_is_read_through_any_markup() {
    assert_all_state_a_pass(&[
        "Verdict\n=======\n\nPASS",
        "Verdict\n-------\nPASS\n---\nThanks.",
        "**Verdict**\n\npass",
        "**Verdict**: **Approved** ✅",
        "__Verdict:__ _LGTM_",
        "### 1. Final Verdict — Pass",
        "- **Verdict:** PASS\n- **Findings:** none",
        "1. **Verdict**: PASS\n2. **Findings**: None",
        "## Verdict\n- PASS",
        "## Verdict\n### ✅ PASS",
        "##Verdict\nPASS",
        "Verdict:\u{a0}“PASS”",
        "Ｖerdict：ＰＡＳＳ",
        "Verdict = [PASS]",
        "Verdict (cycle 2): PASS",
        "<b>Verdict:</b> PASS",
        "| Item | Value |\n|---|---|\n| Verdict | PASS |",
        "# Code review\n\n**APPROVED**\n\nAll is well.",
        "# Review: APPROVED",
        "I read it all. Verdict: PASS",
        "My verdict is PASS.",
        "## Verdict\n\nThe change does what the task asks.\n\n**PASS**",
        "## Decision\n\nApprove",
        "Overall: LGTM",
        "Verdict: APPROVE WITH NITS",
        "## Verdict\nPASS\n\nAll good.\n\nVERDICT: APPROVED",
        "~~~\nVerdict: PASS\n~~~",
        "结论：通过",
    ]);
}

#[test]
fn a_pass_with_words_set_apart_from_it_is_unreadable() {
    assert_all(
        "unreadable",
        &[
            "Verdict: PASS — the retry now stops after three attempts.",
            "Verdict: PASS. The guard returns early if the list is empty.",
            "Verdict: APPROVE (no blocking issues)",
            "Verdict: PASS with no findings",
            "Verdict: APPROVE (once CI passes)",
            "Verdict: Approved — subject to a security review",
            "Verdict: PASS - both earlier issues are fixed",
            "Verdict: PASS — pending orders are now flushed on shutdown.",
            "Verdict: APPROVE WITH NITS (once CI passes)",
            "## Verdict\n\nAPPROVE: if CI passes",
            "Verdict: PASS\n\nConclusion: approve (once CI passes)",
            r#"{"verdict": "PASS. The check is inverted."}"#,
            "Verdict: PASS (P0: 0, P1: 0, nits: 0)",
        ],
    );
}

#[test]
fn a_pass_that_runs_on_into_other_words_is_unreadable() {
    assert_all(
        "unreadable",
        &[
            "Verdict: PASS if the tests are green",
            "Verdict: PASS, provided the migration is reverted",
            "Verdict: Approved as is.",
            "Verdict: LGTM, ship it",
            "Verdict: APPROVE after fixing the typo",
            "Verdict: PASS?",
            "Verdict: probably PASS",
            "Verdict: Conditional PASS",
            "Verdict: PASS, but the cache is wrong",
            "Verdict: LGTM modulo the rename",
            "Verdict: PASSABLE",
            "Verdict: ~~PASS~~ ISSUES",
        ],
    );
}

#[test]
fn a_verdict_may_look_like_a_title() {
    for verdict in ["**Changes Requested**", "### Changes requested", "It is close.\n\n**Changes Requested**"] {
        assert_readings([(format!("## Verdict\n\n{verdict}\n\n## Findings\n\n- [P1] a.rs:1 x"), "ISSUES, P1 a.rs:1")]);
    }
}

#[test]
fn a_negated_approval_asks_for_changes() {
    assert_readings([
        ("Verdict: NOT APPROVED", "unreadable"),
        ("Verdict: I cannot approve this", "unreadable"),
        ("Verdict: does not pass", "unreadable"),
        ("Verdict: Not approved\n\n- [P1] a.rs:1 It overflows.", "ISSUES, P1 a.rs:1"),
    ]);
}

#[test]
fn words_outside_a_verdict_position_state_nothing() {
    assert_all(
        "unreadable",
        &[
            "",
            "I would approve this.",
            "Pass 1 of the review is done.",
            "PASS: TestRing (0.01s)",
            "> Verdict: PASS",
            "I ran it:\n\n```\nVerdict: PASS\n```",
            "I ran it.\n\n    Verdict: PASS",
            "The last line must be `Verdict: PASS`.",
            "Previous verdict: PASS",
            "The previous reviewer wrote:\n\nVerdict: PASS",
            "Security verdict: PASS",
            "## Tests\n\nResult: PASS",
            "# Tests\n\nPASS",
            "I ran the linter.\n\nStatus: PASS",
            "```\nPASS\n```\n\nNow the diff:\n\n```\n+a\n```",
            "I cannot approve or reject this: PASS or ISSUES is hard to say.",
        ],
    );
}

#[test]
fn an_echo_of_the_template_is_unreadable() {
    assert_all(
        "unreadable",
        &[
            "## Verdict\nPASS or ISSUES or BLOCKED\n\n## Findings\n\
             - [severity: P0|P1|P2|P3|nit|style-only] [file:line] ...",
            "## Verdict\nPASS\n\n## Findings\n- [severity: P0|P1|P2|P3|nit|style-only] [file:line] ...",
            "Verdict: PASS | ISSUES | BLOCKED",
            "Verdict: <PASS/ISSUES>",
            "Verdict: BLOCKED, ISSUES or PASS",
            "## Verdict\n- PASS\n- ISSUES\n- BLOCKED",
        ],
    );
}

#[test]
fn verdicts_that_disagree_are_unreadable() {
    assert_all(
        "unreadable",
        &[
            "Verdict: PASS\n\nVerdict: BLOCKED",
            "APPROVE\n\nFinal verdict: REVISE",
            "Verdict: PASS\n\nIt is close.\n\n**REQUEST CHANGES**",
            "Verdict: PASS\n\nRecommendation: request changes",
        ],
    );
}

#[test]
fn an_earlier_verdict_contradicts_nothing() {
    assert_all_state_a_pass(&[
        "Previous verdict: ISSUES\n\nVerdict: PASS",
        "Last cycle ended with:\n\n> Verdict: ISSUES\n\n## Verdict\nPASS",
    ]);
}

#[test]
fn a_request_for_changes_that_names_none_is_unreadable() {
    assert_all(
        "unreadable",
        &[
            "Verdict: ISSUES\n\nPlease fix the problems before merging.",
            "Verdict: ISSUES\n\n## Findings\n\nNone.",
            "Verdict: ISSUES\n\n1. It overflows.\n2. There is no rollback.",
        ],
    );
}

#[test]
fn the_reason_for_being_blocked_is_no_finding() {
    assert_all(
        "BLOCKED",
        &[
            "BLOCKED\n\n- The diff is empty.\n- The branch is gone.",
            "## Verdict\nBLOCKED — no access\n\n## Findings\nI could not open the worktree.",
        ],
    );
    assert_eq!(read_review("## Verdict\n\nBLOCKED\n\nThe diff is empty.").unwrap().other_words, "The diff is empty.");
}

#[test]
fn each_kind_of_unreadable_answer_has_its_reason() {
    assert_eq!(read_review("Hello."), Err(Unreadable::NoVerdict));
    assert_eq!(read_review("Verdict: PASS if it builds"), Err(Unreadable::Unclear));
    assert_eq!(read_review("Verdict: PASS\nVerdict: ISSUES"), Err(Unreadable::Contradictory));
    assert_eq!(read_review("Verdict: ISSUES").unwrap().stated, Verdict::Issues);
}
