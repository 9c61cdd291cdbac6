use crate::model::reply::Disposition::{self, CannotFix, Disputed, Fixed, NeedsHuman};
use crate::rules::answer::read_reply;

fn responses(answer: &str) -> Vec<(u32, Disposition, String)> {
    read_reply(answer).responses.into_iter().map(|said| (said.finding.0, said.disposition, said.reason)).collect()
}

#[test]
fn the_ready_line_counts_in_any_markup() {
    for line in [
        "ready for cross-review cycle 2",
        "**Ready for Cross-Review Cycle 2.**",
        "`ready for cross-review cycle 2`",
        "## READY FOR CROSS REVIEW CYCLE 2 ✅",
        "- “ready for cross‑review cycle 2”",
        "> _ready for cross–review cycle\u{a0}2_",
        "```\nready for cross-review cycle 2\n```",
        "ready for cross-review cycle 1\n\nready for cross-review (cycle 2)!\n\nThanks.",
    ] {
        assert_eq!(read_reply(&format!("Done.\n{line}")).ready.and_then(|ready| ready.cycle), Some(2), "{line}");
    }
}

#[test]
fn the_ready_line_is_none_in_a_sentence_or_negated() {
    for answer in [
        "I will say `ready for cross-review cycle 2` when done.",
        "Not ready for cross-review cycle 2",
        "When it is done I will reply with:\n\nready for cross-review cycle 2",
        "ready for cross-review cycle 2?",
        "ready for cross-review cycle 2 once the tests pass",
        "~~ready for cross-review cycle 2~~",
        "- [ ] ready for cross-review cycle 2",
    ] {
        assert_eq!(read_reply(answer).ready, None, "{answer}");
    }
}

#[test]
fn a_response_is_read_in_any_shape() {
    for answer in [
        "- F1: fixed - `a_b` is *clamped*",
        "- **F1: fixed** — `a_b` is *clamped*",
        "1. **F1**: **Fixed.** `a_b` is *clamped*",
        "F1 (P1, file.rs:3) — Fixed. `a_b` is *clamped*",
        "- [F1] ✅ fixed: `a_b` is *clamped*",
        "- F1 (fixed): `a_b` is *clamped*",
        "- F1 — invalid input is rejected — fixed: `a_b` is *clamped*",
        "### F1: Overflow\n\n**Status:** fixed\n\n`a_b` is *clamped*\n\n## Summary\nx",
        "| ID | Status | Why |\n|-|-|-|\n| F1 | fixed | `a_b` is *clamped* |",
        "```\n- F1: fixed - `a_b` is *clamped*\n```",
        "F1: fixed - `a_b` is *clamped*\nready for cross-review cycle 2",
        "F1: fixed - `a_b` is *clamped*\n\nIn short:\n- F1: fixed",
    ] {
        assert_eq!(responses(answer), [(1, Fixed, "`a_b` is *clamped*".to_owned())], "{answer}");
    }
}

#[test]
fn dispositions_have_synonyms() {
    for (words, expected) in [
        ("disputed - it is fixed upstream", Disputed),
        ("won’t fix", Disputed),
        ("cannot-fix", CannotFix),
        ("can't fix, no device", CannotFix),
        ("cannot reproduce", CannotFix),
        ("**not** fixed", CannotFix),
        ("needs-human", NeedsHuman),
        ("Needs human: F2 says the opposite", NeedsHuman),
        ("fixed - invalid input is now rejected.", Fixed),
    ] {
        assert_eq!(responses(&format!("- F1: {words}")).first().map(|said| said.1), Some(expected), "{words}");
    }
}

#[test]
fn a_disposition_inside_a_sentence_is_no_response() {
    assert_eq!(responses("- F1: the seed is fixed in the tests\n- F2 was disputed last time"), []);
}

#[test]
fn one_response_may_answer_several_findings() {
    let ids = |answer| responses(answer).into_iter().map(|said| said.0).collect::<Vec<_>>();
    assert_eq!(ids("- F1, F2 and F5: fixed"), [1, 2, 5]);
    assert_eq!(ids("- **F1**–**F3**: fixed"), [1, 2, 3]);
    assert_eq!(ids("F1: fixed\nF3: disputed"), [1, 3]);
    assert_eq!(ids("- F1-F4000000000: fixed"), [1]);
}

#[test]
fn a_reason_may_span_lines() {
    let reason = "the caller checks:\n  - in `a.rs`\n\n  ```\n  if n > 0\n  ```";
    assert_eq!(responses(&format!("- F1: disputed - {reason}\n\nThat is all.")), [(1, Disputed, reason.to_owned())]);
}

#[test]
fn sections_keep_their_words_in_any_markup() {
    for answer in [
        "## Task\nT\n\n## Summary\n\nS `a_b`\n\n## Validation\n\n```\nok\n```\n\n## Evidence\nE\n\n\
         ready for cross-review cycle 1",
        "**Task:** T\n**Summary:** S `a_b`\n\n**Validation**\n```\nok\n```\n\n---\nready for cross-review cycle 1",
        "Task: T\nBase: main\nSummary of changes:\nS `a_b`\nValidation:\n```\nok\n```\n```\n\
         ready for cross-review cycle 1\n```",
    ] {
        let reply = read_reply(answer);
        let sections = [reply.task.as_deref(), reply.summary.as_deref(), reply.validation.as_deref()];
        assert_eq!(sections, [Some("T"), Some("S `a_b`"), Some("```\nok\n```")], "{answer}");
    }
}

#[test]
fn a_section_keeps_its_own_subtitles() {
    let reply = read_reply("## Summary\n- Tests: added two\n\n## Validation\n### Tests\nok\n### Evidence\nlog");
    assert_eq!(reply.summary.as_deref(), Some("- Tests: added two"));
    assert_eq!(reply.validation.as_deref(), Some("### Tests\nok\n### Evidence\nlog"));
}

#[test]
fn validation_that_says_nothing_is_none() {
    for words in ["", "None.", "- n/a"] {
        assert_eq!(read_reply(&format!("## Validation\n{words}\n\nready for cross-review cycle 1")).validation, None);
    }
    assert!(read_reply("## Validation\nnot applicable, docs only").validation.is_some());
}

#[test]
fn a_closing_question_is_noticed() {
    for answer in [
        "I can keep or drop it. Which do you want?",
        "**Should I keep it?**\n\n1. Keep\n2. Drop\n\nI lean to the first.",
        "要保留吗？",
    ] {
        assert!(read_reply(answer).asks_question, "{answer}");
    }
}

#[test]
fn code_and_earlier_paragraphs_ask_nothing() {
    for answer in [
        "Done. Let me know if you need anything else.",
        "It now uses `parse()?` and https://a.test/?q=1.",
        "Done:\n\n```\nparse()?\n```",
        "Why did it fail?\n\nThe lock.\n\nIt is held now.\n\nAll done.",
    ] {
        assert!(!read_reply(answer).asks_question, "{answer}");
    }
}
