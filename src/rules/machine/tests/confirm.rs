use super::*;
use crate::model::review::Severity;

const WORDY: &str = "## Verdict\n\nPASS\n\n## Findings\n\nNone. The check at auth.py:12 is inverted.";

fn confirming() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, WORDY);
    sim
}

#[test]
fn a_wordy_pass_counts_once_its_author_confirms_it_in_the_same_conversation() {
    let mut sim = confirming();
    assert_eq!((sim.request(R1).ask, sim.request(R1).fresh), (Ask::Confirm, false));
    assert!(sim.prompt(R1).contains("is inverted") && !sim.is_clean());
    sim.answer(R1, "**PASS.**");
    assert!(sim.is_clean());
}

#[test]
fn a_list_in_reply_goes_to_the_worker_with_the_first_words() {
    for reply in
        ["- [P1] [auth.py:12] Turn it round.", "- Turn it round.", &issues(&["[P1] [auth.py:12] Turn it round."])]
    {
        let mut sim = confirming();
        sim.answer(R1, reply);
        let fix = sim.prompt(WORKER);
        assert!(fix.contains("Turn it round.") && fix.contains("is inverted"), "{fix}");
    }
}

#[test]
fn any_other_reply_stops_the_loop_and_a_resume_reviews_afresh() {
    for reply in [WORDY, "PASS, but do look at auth.py", "Hard to say.", ""] {
        let mut sim = confirming();
        sim.answer(R1, reply);
        assert!(matches!(sim.reason(), Reason::SeatFailed(R1, Failure::Unconfirmed { .. })), "{reply}");
        sim.order(Order::Resume);
        assert_eq!((sim.request(R1).ask, sim.request(R1).fresh), (Ask::Review, true));
    }
}

#[test]
fn the_question_outlasts_a_limit_and_an_error() {
    let mut sim = confirming();
    sim.end_turn(R1, Ending::Limited { message: "429".into(), until: None }, None);
    sim.wait(60);
    sim.end_turn(R1, Ending::Failed("500".into()), None);
    sim.order(Order::Resume);
    assert!(sim.request(R1).ask == Ask::Confirm && sim.prompt(R1).contains("is inverted"));
}

#[test]
fn a_pass_that_comes_before_the_question_is_no_answer_to_it() {
    let mut sim = confirming();
    let turn = sim.turn(Ending::Answered("PASS".into()), None, false);
    sim.event(R1, turn);
    assert_eq!(sim.request(R1).ask, Ask::Confirm);
}

#[test]
fn an_optional_reviewer_is_not_skipped_while_its_words_may_hold_a_finding() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, PASS);
    sim.answer(R2, WORDY);
    sim.end_turn(R2, Ending::Failed("500".into()), None);
    assert!(matches!(sim.reason(), Reason::SeatFailed(R2, _)));
}

#[test]
fn words_beside_findings_that_do_not_block_are_asked_about_too() {
    let mut sim = Sim::reviewing(Policy { block_on: Severity::P2, ..Policy::default() });
    sim.answer(R1, &format!("It drops the users table.\n\n{}", issues(&["[P3] [a.rs:1] Minor."])));
    assert_eq!(sim.request(R1).ask, Ask::Confirm);
    sim.answer(R1, "- [P3] [a.rs:1] It is minor.");
    assert!(sim.is_clean() && sim.state.ledger.iter().len() == 1);
}

#[test]
fn an_unreadable_answer_does_not_use_up_the_question() {
    let mut sim = Sim::reviewing(Policy::default());
    for answer in ["See my notes.", WORDY, "PASS"] {
        sim.answer(R1, answer);
    }
    assert!(sim.is_clean());
}

#[test]
fn a_request_for_changes_that_twice_shows_no_finding_is_one_that_blocks() {
    const COMPLAINT: &str = "Verdict: ISSUES\n\nThe check is inverted.";
    for answers in [
        [COMPLAINT, COMPLAINT],
        [COMPLAINT, "Verdict: ISSUES"],
        [COMPLAINT, ""],
        ["See my notes.", COMPLAINT],
        [WORDY, COMPLAINT],
    ] {
        let mut sim = Sim::reviewing(Policy { block_on: Severity::P0, ..Policy::default() });
        sim.answer(R1, answers[0]);
        assert_eq!(sim.state.ledger.iter().len(), 0, "{answers:?}");
        sim.answer(R1, answers[1]);
        assert_eq!(sim.state.blocking().count(), 1, "{answers:?}");
        assert_eq!(sim.prompt(WORKER).matches("The check is inverted.").count(), 1, "{answers:?}");
    }
}

#[test]
fn a_loop_whose_templates_predate_the_question_asks_it_and_relays_other_words() {
    let mut sim = confirming();
    sim.state.setup.templates.retain(|name, _| !["confirm.md", "other-words.md"].contains(&name.as_str()));
    sim.state.setup.templates.insert("fix.md".into(), "Fix it.\n".into());
    assert!(sim.prompt(R1).contains("`PASS`"));
    sim.answer(R1, "- [P1] [auth.py:12] Turn it round.");
    assert!(sim.prompt(WORKER).contains("is inverted"));
}

#[test]
fn a_weak_rating_adds_a_finding_only_if_none_is_listed_for_it() {
    for (finding, findings) in [
        ("[P2] [validation] Run it on an empty list.", 1),
        ("[P2] [a.rs:1] No test covers this.", 2),
        ("[P2] [a.rs:1] Wrong.", 2),
    ] {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &(issues(&[finding]) + "\n\n## Validation Review\n\n- weak: it ran on Linux alone"));
        assert_eq!(sim.state.ledger.iter().len(), findings, "{finding}");
        assert!(sim.prompt(WORKER).contains("on Linux alone"), "{finding}");
    }
}

#[test]
fn a_waived_rating_covers_no_later_one_in_other_words() {
    for (later, covered) in [("weak: no benchmark was run", true), ("missing: the new tests fail", false)] {
        let rated = |words: &str| format!("{PASS}\n\n## Validation Review\n\n- {words}");
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &rated("weak: no benchmark was run"));
        sim.waive(1);
        sim.answer(R1, &rated(later));
        assert_eq!(sim.is_clean(), covered, "{later}");
    }
}

#[test]
fn blocked_keeps_its_reason() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, "## Verdict\n\nBLOCKED\n\nThe diff is unreadable.\n\n## Findings\n\nNone.");
    assert!(sim.state.stop_reason().unwrap().contains("The diff is unreadable."));
}
