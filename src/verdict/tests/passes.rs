//! The line between an honest pass and one that hides a finding.

use super::{assert_all, assert_all_below, reading};

#[test]
fn there_are_many_ways_to_have_no_findings() {
    assert_all_below(
        "PASS",
        "PASS",
        &[
            "## Findings\n\n(none)",
            "## Findings\n\n- N/A",
            "## Findings\n\n—\n\n## Validation Review\nsufficient",
            "## Findings\n\n- No issues found.",
            "## Findings\n\nNo blocking or non-blocking findings.",
            "## Findings\n\nI found no problems in this change.",
            "## Findings\n\nI didn’t find any defects.",
            "## Findings\n\nNothing to report. The guard at `a.rs:3` covers the empty list.",
            "## Findings\n\nNone. I looked for races but found nothing.",
            "## Findings\n\nNone.\n\nThe guard at `a.rs:3` covers the empty list.",
            "## Findings\n\nNo findings. I checked:\n\n- `a.rs:3` handles zero\n- the callers",
            "## Findings\n\nNone.\n\n- Checked the callers.\n- Verified the migration.",
            "## Findings\n\nThe change is small and correct. No issues found.",
            "## Findings\n\n- P0: none\n- P1: none\n- **Nits:** none",
            "## Findings\n\n- [severity: none] No findings.",
            "## Findings (0)\n\n## Validation Review\n\nsufficient",
            "## Findings\n\n### Security\nNo concerns.\n\n### Performance\nLooks good.",
            "## Findings\n\n| Severity | Location | Finding |\n|---|---|---|\n| — | — | None |",
            "| Severity | Count |\n|---|---|\n| Critical | 0 |\n| High | 0 |",
            "| P0 | P1 | P2 |\n|---|---|---|\n| 0 | 0 | 0 |",
            "**Critical issues:** None\n**Suggestions:** None",
            "P0/P1/P2: none",
            "Issues found: 0",
            "## No issues found",
        ],
    );
}

#[test]
fn praise_checks_and_notes_are_not_findings() {
    assert_all_below(
        "PASS",
        "PASS",
        &[
            "- The lock is held at `a.rs:3`.\n- Tests cover both branches.",
            "## Strengths\n\n- High test coverage\n- Low coupling",
            "## Checklist\n\n- [x] Tests pass\n- [x] No secrets\n- ✅ Docs updated",
            "## What I verified\n\n1. `a.rs:3` must hold the lock, and does.\n2. A bad key fails to parse.",
            "### Potential issues I ruled out\n\n- Overflow at `a.rs:9`: the value is clamped.",
            "## Notes\n\n- Risk: low\n- Confidence: high",
            "## Notes\n\n- I did not run the integration tests.\n- The `[P1]` tag in the fixture is intended.",
            "High-level design is sound. Critical section is short. Minor version bump only.",
            "Nothing must be fixed before merging.",
            "The old code at `a.rs:3` would panic on zero; this no longer does.",
            "The fixture holds this report:\n\n```\nVerdict: ISSUES\n- [P0] a.rs:1 invented\n```",
            "| Area | Risk | Notes |\n|---|---|---|\n| Auth | Low | unchanged |",
            "## Summary\n\nThis fixes two bugs in the parser.\n\n## Conclusion\n\nReady to merge.",
            "## Test results\n\n- Passed: 12\n- Failed: 0",
            "## Requirements\n\n- Sorts by priority: high, medium, low",
        ],
    );
}

#[test]
fn settled_findings_do_not_spoil_a_pass() {
    assert_all_below(
        "PASS",
        "PASS",
        &[
            "## Findings\n\n- F1: fixed.\n- F2: dispute accepted, the caller does check.",
            "## Findings\n\n- [P1] [a.rs:3] F1 is now resolved; the tests still pass.",
            "## Earlier findings\n\n- F1 (P1): the guard is now in place at `a.rs:3`.\n- F2: waived by the user.",
            "## Prior findings\n\n| ID | Severity | Status |\n|---|---|---|\n| F1 | P1 | ✅ Fixed |",
            "## Resolved since cycle 1\n\n- [P1] `a.rs:3` overflow",
            "## Previous findings (all fixed)\n\n### High\n\n- `a.rs:3` overflow",
            "## Previous findings\n\n### F1: [P1] Overflow\n\n**Status:** Fixed\n\nIt is clamped.",
            "## Previous findings\n\n- ~~[P1] `a.rs:3` overflow~~",
            "## Previous findings\n\n- [P1] `a.rs:3` token is still valid after logout — fixed",
            "## Previous findings\n\n- [P1] `a.rs:3` the path is not resolved against the root — **Fixed.**",
            "## Previous findings\n\nNone; this is the first cycle.",
            "The P1 from the last cycle (`a.rs:3`) has been addressed.",
            "> [P1] a.rs:3 overflow\n\nFixed by the clamp.",
            "## Findings\n\nNone. The earlier [P1] at `a.rs:3` is fixed.",
            "## Previous findings\n\n| Finding | Status |\n|-|-|\n| [P1] No check (`a.ts:4`) | Fixed in `a.ts:6` |",
            "I accept the dispute of F2: the caller does check.",
        ],
    );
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
fn a_pass_beside_anything_like_a_finding_is_never_a_pass() {
    for text in [
        "## Findings\n\nThe cache is never emptied.",
        "## Findings\n\nNone, except that the cache is never emptied.",
        "## Findings\n\nNone blocking, but the cache grows for ever.",
        "## Findings\n\nNo major issues. The name `tmp2` could be clearer.",
        "## Findings\n\nNone.\n\n- `a.rs:3` drops the error.",
        "## Findings\n\n- None of the callers check the error.",
        "## Findings\n\n- No test covers the empty list.",
        "## Findings\n\n- Nothing closes the file.",
        "## Findings\n\n- `None` is returned for a full queue.",
        "## Findings\n\n- 0 is treated as missing.",
        "## Findings\n\n- No issue is opened when the job fails.",
        "## Findings\n\n```\na.rs:3 overflows\n```",
        "## Findings\n\nSee review.md.",
        "## Findings\n\n- [style-only] a.rs:1 spacing\n  - [P1] and it overflows",
        "## Findings\n\n- [style-only] a.rs:1 spacing\n\nThe loop at a.rs:9 reads past the end.",
        "## Findings\n\n- [style-only] a.rs:1 spacing\n- The loop reads past the end.",
        "## Previous findings\n\n- F1: fixed\n  - [P1] a.rs:9 the fix overflows",
        "## Previous findings\n\n- F1: fixed, but only for ASCII",
        "## Previous findings\n\n- F1: fixed. The fix introduces a leak.",
        "## Previous findings\n\n- [P1] a.rs:3 overflow",
        "## Previous findings\n\n- F1: confirmed, it overflows",
        "F2 still stands.",
        "## Findings\n\n- `None`, `0` and the empty string are treated alike.",
        "- [P2] bar.css:3 — fixed, rather than sticky, positioning hides the footer.",
        "- [P2] The timeout (fixed at 30 s) is too short.",
        "- [P2] No issues are filed.",
        "## Findings\n\n- `a.rs:3` parses the header correctly, and then throws it away.",
        "## Other things\n\n- The export silently drops the last row (`a.py:4`).",
        "Wait, the verdict should be ISSUES.",
        "> [P1] a.rs:3 overflows",
        "Looks good. Nit: rename `tmp2`.",
        "I have two minor suggestions.",
        "Findings: 2",
        "Critical: 0 · High: 1",
        "Correctness: FAIL",
        "- ❌ Tests fail",
        "- `a.rs:3` leaks the handle.",
        "## Notes\n\nThere is a race in the cache.",
        "## Non-blocking observations\n\n- `a.rs:3` repeats the constant.",
        "The overflow must be fixed before release.",
    ] {
        let answer = format!("## Verdict\n\nPASS\n\n{text}");
        assert!(!reading(&answer).starts_with("PASS"), "{text}");
    }
}

#[test]
fn a_verdict_line_cannot_hide_a_finding() {
    assert_all(
        "unreadable",
        &[
            "Verdict: PASS (2 nits)",
            "Verdict: PASS — nit: rename `tmp2`",
            "Verdict: APPROVE with minor comments",
            "Verdict: LGTM, please fix the typo",
        ],
    );
}

#[test]
fn style_only_findings_leave_a_pass_standing() {
    assert_all_below(
        "PASS",
        "PASS, style-only a.rs:1",
        &[
            "## Findings\n\n- [style-only] a.rs:1 Spacing should match.\n\nOtherwise this is good.",
            "## Findings\n\nOnly a style note:\n\n- **Style only** `a.rs:1` Spacing.",
            "## Style-only notes\n\n- a.rs:1 Spacing.",
            "## Findings\n\n- [style] a.rs:1 Spacing.",
        ],
    );
}
