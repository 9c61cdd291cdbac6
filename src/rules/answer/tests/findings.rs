use super::{assert_all, assert_all_below, assert_readings};
use crate::rules::answer::read_review;

fn texts(findings: &str) -> Vec<String> {
    let review = read_review(&format!("Verdict: ISSUES\n\n## Findings\n\n{findings}")).unwrap();
    review.findings.into_iter().map(|finding| finding.text).collect()
}

#[test]
fn a_severity_is_read_in_any_dress() {
    assert_all_below(
        "ISSUES",
        "ISSUES, P1 a.rs:3",
        &[
            "- [Severity: HIGH] [a.rs:3] It overflows.",
            "- **[P1]** `a.rs:3` It overflows.",
            "- `P1` a.rs:3 It overflows.",
            "- `[high]` a.rs:3 It overflows.",
            "- P1 a.rs:3 It overflows.",
            "- P1 It overflows at a.rs:3.",
            "- HIGH a.rs:3 It overflows.",
            "- 🟠 **Major**: a.rs:3 overflows.",
            "- [P1, correctness] a.rs:3 overflows.",
            "- [High/Security] a.rs:3 overflows.",
            "- [bug][high] a.rs:3 overflows.",
            "- P1 (critical): a.rs:3 overflows.",
            "- `a.rs:3` (high): It overflows.",
            "- a.rs:3: major: It overflows.",
            "- It overflows at a.rs:3 (severity: high).",
            "- **Overflow** (High) — a.rs:3",
            "- F4 [P1] a.rs:3 overflows.",
            "• High severity – a.rs:3 overflows.",
            "1) 【P1】a.rs:3 溢出",
            "**Finding 1 (High):** a.rs:3 overflows.",
            "**Issue 1:** It overflows.\n**Severity:** High\n**File:** `a.rs`\n**Line:** 3",
            "### P1 - must fix\n\n- a.rs:3 overflows.",
            "### High-priority issues (1)\n\n- a.rs:3 overflows.",
            "**Major:**\n- a.rs:3 overflows.",
            "- Major\n  - a.rs:3 overflows.",
        ],
    );
}

#[test]
fn a_location_is_kept_as_written() {
    let cases = [
        ("[src/a.rs:3:14] x", "ISSUES, P1 src/a.rs:3:14"),
        ("src/a.rs#L10-L12 x", "ISSUES, P1 src/a.rs#L10-L12"),
        ("[My Docs/read me.md:4] x", "ISSUES, P1 My Docs/read me.md:4"),
        ("`données/été 2.py:4` x", "ISSUES, P1 données/été 2.py:4"),
        ("Makefile:3 x", "ISSUES, P1 Makefile:3"),
        ("[BUILD:3] x", "ISSUES, P1 BUILD:3"),
        ("[configure:3] x", "ISSUES, P1 configure:3"),
        ("bin/run:3 x", "ISSUES, P1 bin/run:3"),
        (".gitignore:3 x", "ISSUES, P1 .gitignore:3"),
        ("[app/[id]/page.tsx:3] x", "ISSUES, P1 app/[id]/page.tsx:3"),
        ("app/[id]/page.tsx:3 x", "ISSUES, P1 app/[id]/page.tsx:3"),
        ("[id]/page.tsx:3 x", "ISSUES, P1 [id]/page.tsx:3"),
        ("pages/[[...slug]].tsx:3 x", "ISSUES, P1 pages/[[...slug]].tsx:3"),
        ("app/(shop)/page.tsx:3 x", "ISSUES, P1 app/(shop)/page.tsx:3"),
        ("x (see app/(critical)/page.tsx:3)", "ISSUES, P1 app/(critical)/page.tsx:3"),
        ("cafe\u{301}/menu.py:3 x", "ISSUES, P1 cafe\u{301}/menu.py:3"),
        ("**pkg/__init__.py:3** x", "ISSUES, P1 pkg/__init__.py:3"),
        ("[a.rs:3](/repo/a.rs#L3) x", "ISSUES, P1 /repo/a.rs#L3"),
        ("[a.rs:3](/repo/a.rs) x", "ISSUES, P1 a.rs:3"),
        ("[a.rs:3, b.rs:4] x", "ISSUES, P1 a.rs:3"),
        ("`a.rs` line 3 x", "ISSUES, P1 a.rs:3"),
        ("`shots/after.png` shows the old page", "ISSUES, P1 shots/after.png"),
        ("[README.md] x", "ISSUES, P1 README.md"),
        ("[general] x", "ISSUES, P1"),
        ("[n/a] The task is half done", "ISSUES, P1"),
        ("It calls http://db.internal:5432 and 127.0.0.1:80 at 12:30", "ISSUES, P1"),
        ("`items[i:3]` and `self.len` are wrong", "ISSUES, P1"),
    ];
    assert_readings(cases.map(|(finding, expected)| (format!("Verdict: ISSUES\n\n- [P1] {finding}"), expected)));
}

#[test]
fn findings_come_in_many_shapes() {
    assert_all_below(
        "REQUEST CHANGES",
        "ISSUES, P1 a.rs:3, P3 b.rs:9",
        &[
            "**Findings**\n\n1. High – a.rs:3 x\n2. Low – b.rs:9 y\n\n**Open questions / assumptions**\n\n\
             - Is it large?",
            "- **[P1] x** — `a.rs:3`\n- **[P3] y** — `b.rs:9`\n\nThings that are fine:\n- The lock",
            "[P1] a.rs:3 overflows.\n[P3] b.rs:9 is slow.",
            "**1. [High] Overflow**\n\nAt `a.rs:3`.\n\n**Suggestion:** clamp.\n\n**2. [Low] Slow**\n\nAt `b.rs:9`.",
            "## Findings\n\n**1. Overflow**\n- Severity: High\n- File: `a.rs:3`\n\n**2. Slow**\n- Severity: Low\n\
             - File: `b.rs:9`",
            "### Overflow\n\n- **Severity:** High\n- **Where:** a.rs:3\n\n---\n\n### Slow\n\n- **Severity:** Low\n\
             - **Where:** b.rs:9",
            "## Findings\n\n### Overflow\n**High** · `a.rs:3`\n\nBad.\n\n### Slow\n**Low** · `b.rs:9`\n\nMeh.",
            "## Findings\n\n### Finding 1\nSeverity: High\nLocation: a.rs:3\n\n#### Evidence\nx\n\n### Finding 2\n\
             Severity: Low\nLocation: b.rs:9",
            "ID: A1\nSeverity: High\nLocation: a.rs:3\nEvidence: x\n\nID: A2\nSeverity: Low\nLocation: b.rs:9\n\
             Validation: none",
            "- ID: A1\n- Severity: High\n- Location: a.rs:3\n\n- ID: A2\n- Severity: Low\n- Location: b.rs:9",
            "File: a.rs:3\nSeverity: high\nIssue: overflow\n\nFile: b.rs:9\nSeverity: low\nIssue: slow",
            "1. Overflow\n   - Severity: high\n   - Location: a.rs:3\n\
             2. Slow\n   - Severity: low\n   - Location: b.rs:9",
            "## Findings\n\n### `a.rs`\n\n- [P1] a.rs:3 overflows.\n\n### `b.rs`\n\n- [P3] b.rs:9 is slow.",
            "## Findings\n\n- **Correctness**\n  - [P1] a.rs:3 overflows.\n- **Speed**\n  - [P3] b.rs:9 is slow.",
            "## High\n\n### Overflow in the sum\n\n`a.rs:3` is bad.\n\n## Low\n\n### Slow\n\n`b.rs:9` is meh.",
            "## High\n\n`a.rs:3` overflows.\n\n## Low\n\n`b.rs:9` is slow.",
            "| Problem | Line | File | Priority |\n|---|---|---|---|\n| Overflow | 3 | a.rs | 🔴 High |\n\
             | `a || b` | 9 | b.rs | Low |",
            "## Summary\n\n- High: 1\n- Low: 1\n\n## Findings\n\n- [P1] a.rs:3 x\n- [P3] b.rs:9 y",
            "## Findings\n\n### [P1] Previous review comments are lost\n\na.rs:3\n\n### [P3] Slow tests\n\nb.rs:9",
            "## Findings\n\n```json\n\
             [{\"severity\":\"high\",\"file\":\"a.rs:3\",\"m\":\"x\"},{\"severity\":\"low\",\"file\":\"b.rs:9\",\"m\":\"y\"}]\n```",
        ],
    );
}

#[test]
fn a_finding_without_a_severity_is_p2() {
    assert_all_below(
        "REVISE",
        "ISSUES, P2 a.rs:3, P2",
        &[
            "## Findings\n\na.rs:3 overflows.\n\n## Other issues\n\nThere is no rollback.",
            "## Required changes\n\n- a.rs:3 overflows.\n- There is no rollback.",
            "## Issues\n\n### 1. Overflow\n\nSee a.rs:3.\n\n### 2. No rollback\n\nAdd one.",
            "## Findings\n\n### Correctness\n\n- a.rs:3 overflows.\n- There is no rollback.",
        ],
    );
}

#[test]
fn json_may_name_its_fields_in_any_way() {
    assert_all(
        "ISSUES, P1 a.rs:3",
        &[
            r#"{"verdict":"changes_requested","issues":[{"level":"major","file":"a.rs","line":3,"message":"x"}]}"#,
            r#"{"Verdict":"PASS","comments":[{"priority":1,"filePath":"a.rs","lineNumber":3,"body":"x"}]}"#,
            r#"{"review":{"verdict":"REVISE","findings":["[P1] a.rs:3 x"]}}"#,
            r#"{"verdict":"REVISE","findings":{"high":[{"location":{"path":"a.rs","line":3},"text":"x"}],"low":[]}}"#,
            r#"{"verdict":"REVISE","findings":[{"severity":"P1","at":"a.rs:3"}]}"#,
            "Here is my review:\n\n```json\n\
             {\"verdict\":\"ISSUES\",\"findings\":[{\"severity\":\"P1\",\"path\":\"a.rs:3\"}]}\n```",
        ],
    );
}

#[test]
fn the_json_of_codexs_own_review_is_read() {
    let review = |findings: &str, correctness: &str, explanation: &str| {
        format!(
            r#"{{"findings": [{findings}], "overall_correctness": "patch is {correctness}",
                "overall_explanation": "{explanation}", "overall_confidence_score": 0.8}}"#
        )
    };
    let finding = r#"{"title": "[P1] Guard the sum", "body": "It wraps.", "confidence_score": 0.9, "priority": 1,
        "code_location": {"absolute_file_path": "/repo/a.rs", "line_range": {"start": 3, "end": 3}}}"#;
    assert_readings([
        (review(finding, "incorrect", "It is unsafe."), "ISSUES, P1 /repo/a.rs:3"),
        (review(&finding.replace("\"priority\": 1", "\"priority\": null"), "correct", ""), "ISSUES, P1 /repo/a.rs:3"),
        (review("", "correct", "The check is inverted."), "wordy"),
        (review("", "correct", ""), "PASS"),
    ]);
    let read = read_review(&review(finding, "incorrect", "It is unsafe.")).unwrap();
    assert_eq!(read.other_words, "overall_explanation: It is unsafe.");
}

#[test]
fn what_an_entry_says_does_not_decide_whether_it_is_a_finding() {
    for words in
        ["Good use of the lock.", "The bug is fixed.", "Perhaps it wraps.", "No test covers it.", "See my notes."]
    {
        assert_all_below(
            "ISSUES",
            "ISSUES, P2",
            &[&format!("## Findings\n\n- {words}"), &format!("Findings: {words}")],
        );
        assert_all_below("ISSUES", "ISSUES, P2 a.rs:3", &[&format!("## Notes\n\na.rs:3 {words}")]);
        assert_all_below("PASS", "ISSUES, P1", &[&format!("## Fixed\n\n- [P1] {words}")]);
        assert_all_below("ISSUES", "unreadable", &[words, &format!("## Notes\n\n- {words}")]);
    }
}

#[test]
fn none_and_a_count_are_no_findings() {
    assert_all_below(
        "ISSUES",
        "ISSUES, P1 a.rs:3",
        &[
            "## Critical\n\nNone. I looked twice.\n\n## High\n\n- a.rs:3 overflows.",
            "Critical: 0, High: 1\n\n- [P1] a.rs:3 overflows.\n- Nits: none",
            "## Findings\n\n### Security\n\nNone.\n\n### Speed\n\n- [P1] a.rs:3 is slow.",
        ],
    );
}

#[test]
fn what_is_no_finding_is_kept_word_for_word() {
    let answer = "## Verdict\n\nISSUES\n\nAbove all, it is never imported.\n\n## Findings\n\n- [P1] [a.rs:1] It wraps.\n\n\
                  ## Elsewhere\n\n```\nx\n```\n\n## Evidence Review\n\n- n/a\n\n## Validation Review\n\n- sufficient; it fails";
    assert_eq!(
        read_review(answer).unwrap().other_words,
        "Above all, it is never imported.\n\n## Elsewhere\n\n```\nx\n```\n\n## Validation Review\n\n- sufficient; it fails"
    );
}

#[test]
fn a_line_that_begins_with_an_id_raises_that_finding_again() {
    for text in [
        "F2: still open",
        "I read the fixes.\nF2: still open",
        "## Previous findings\n\n- F1: fixed\n- **F2** is not fixed\n- F3, F4: waived",
        "- Earlier findings\n  - [F2] still open",
        "### F2: still open\n\nIt wraps.",
        "| ID | Status |\n|-|-|\n| F1 | fixed |\n| F2 | open |",
        "## Findings\n\nNone.\n\n## Validation Review\n\n- sufficient\n- F2: still open",
    ] {
        for verdict in ["PASS", "ISSUES"] {
            let review = read_review(&format!("Verdict: {verdict}\n\n{text}")).unwrap();
            let is_raised = |text: &str| text.trim_start_matches(['*', '[', '|', ' ']).starts_with("F2");
            assert!(matches!(&review.findings[..], [found] if is_raised(&found.text)), "{text}: {review:?}");
            assert!(!review.is_plain, "{text}");
        }
    }
    assert_all("ISSUES, P2", &[r#"{"verdict": "PASS", "earlier": {"F2": "still open"}}"#]);
}

#[test]
fn an_id_that_is_called_fixed_is_raised_only_with_more_words_or_a_severity() {
    assert_all_below("PASS", "wordy", &["F1: fixed", "F1: fixed, but it is slow now"]);
    assert_all_below("ISSUES", "ISSUES, P2", &["F1: fixed, but it is slow now"]);
    let answer = "Verdict: ISSUES\n\n## Previous findings\n\n- F1: fixed\n- F2 [P1] a.rs:3: still open";
    assert_readings([(answer, "ISSUES, P1 a.rs:3")]);
    assert_eq!(read_review(answer).unwrap().other_words, "## Previous findings\n\n- F1: fixed");
}

#[test]
fn a_findings_text_is_the_reviewers_own() {
    let words = "`pkg/__init__.py` turns a*b*c into Vec<T> &amp; 空 $(id);";
    assert_eq!(texts(&format!("- [severity: P2] [a.py:1] {words}")), [words]);
    assert_eq!(texts("- [P2] [a.py:1] one\r\n  two\r\n  - three\r\n"), ["one\r\n  two\r\n  - three"]);
}

#[test]
fn a_finding_runs_to_its_end() {
    for finding in [
        "**P1 — Overflow** (`a.rs:3`)\n\nIt wraps.\n\n- on 32 bits\n- on 16 bits\n\nClamp it.",
        "**P1: Overflow**\n\nIt wraps.\n\n**Evidence:** a crash\n\n**Validation:** run it",
        "1. **[P1] Overflow**\n\nIt wraps at a.rs:3.\n\n```\nboom\n```\n\nClamp it.",
        "- P1: It wraps.\n  > the spec says no\n\n  Clamp it.",
        "### P1: Overflow\n\n**Problem**\n\nIt wraps.\n\n**Suggested fix**\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\nClamp it.",
    ] {
        let found = texts(&format!("{finding}\n\n## Validation Review\n\nsufficient"));
        assert!(matches!(found.as_slice(), [text] if finding.ends_with(text) && text.contains("P1")), "{found:?}");
    }
}

#[test]
fn a_cited_id_stays_in_the_text() {
    for findings in [
        "- [F3] [P1] [a.rs:1] x",
        "- [P1] [F3] x",
        "- [P1, F3] [a.rs:1] x",
        "- [P1] [F3 a.rs:1] x",
        "| ID | Severity | Finding |\n|-|-|-|\n| F3 | P1 | x |",
        "```json\n{\"findings\": [{\"id\": \"F3\", \"severity\": \"P1\", \"text\": \"x\"}]}\n```",
        "```json\n{\"findings\": {\"F3\": {\"severity\": \"P1\", \"text\": \"x\"}}}\n```",
    ] {
        assert!(matches!(texts(findings).as_slice(), [text] if text.contains("F3")), "{findings}");
    }
}
