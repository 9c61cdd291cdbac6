use super::*;
use crate::model::review::Unreadable;
use crate::rules::answer::{read_reply, read_review};

#[test]
fn a_nit_sends_the_work_back_and_every_reviewer_looks_again() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, PASS);
    sim.answer(R2, "PASS\n\n- [nit] [a.rs:3] An unused import.");
    assert_eq!(sim.state.phase(), Phase::Fixing);
    sim.worker_fixes();
    assert!(sim.request(R1).fresh && sim.request(R2).fresh);
    sim.answer(R2, PASS);
    assert!(!sim.is_clean());
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
    assert_eq!(sim.notices(), [NoticeKind::Clean]);
}

#[test]
fn the_last_cycle_escalates_with_its_findings_and_no_fix_request() {
    let sim = Sim::fixing(Policy { max_cycles: 1, ..Policy::default() });
    assert_eq!(sim.reason(), &Reason::CycleLimit);
    assert!(sim.state.requests.is_empty());
    assert_eq!(sim.record()["blockingFindingsOpen"], 1);
}

#[test]
fn an_unreadable_answer_is_asked_once_more_and_never_passes() {
    for answer in ["", "I could read nothing."] {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, answer);
        assert!(matches!(sim.request(R1).ask, Ask::Restate(_)) && !sim.request(R1).fresh);
        sim.answer(R1, answer);
        assert!(matches!(sim.reason(), Reason::SeatFailed(R1, Failure::Unreadable(_))));
        assert!(!sim.reason().is_about_the_work());
    }
}

#[test]
fn an_api_error_is_no_pass() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.end_turn(R1, Ending::Failed("401".into()), None);
    assert_eq!(sim.reason(), &Reason::SeatFailed(R1, Failure::Error("401".into())));
}

#[test]
fn a_failed_optional_reviewer_is_skipped_and_named_everywhere() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready("");
    sim.event(R2, SeatEvent::Failed(Failure::Silent));
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
    let overview = crate::render::report::overview::Overview::of(&sim.state);
    for text in [
        sim.record()["stopReason"].to_string(),
        overview.summary(crate::render::report::summary::SummaryLayout::FOLDED).unwrap(),
        overview.log().unwrap(),
        sim.state.outbox[0].reason.to_string(),
    ] {
        assert!(text.replace(" in %2", "").contains("r2 (claude) was skipped"), "{text}");
    }
}

#[test]
fn blocked_goes_to_the_person_and_is_recorded_as_issues() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, "Verdict: BLOCKED\n\nThe diff is empty.");
    assert_eq!(sim.reason(), &Reason::Blocked(R1));
    assert_eq!(sim.record()["cycleRecords"][0]["reviewerVerdicts"][0]["verdict"], "ISSUES");
    sim.order(Order::Resume);
    assert_eq!((sim.request(R1).ask, sim.state.cycle()), (Ask::Review, 1));
}

#[test]
fn an_answer_to_an_earlier_request_is_ignored() {
    let mut sim = Sim::reviewing(Policy::default());
    let earlier = sim.request(R1).id;
    sim.answer(R1, &issues(&["[P1] [a.rs:1] Wrong."]));
    sim.worker_fixes();
    let late = sim.turn(Ending::Answered(PASS.into()), None, false);
    assert_eq!(sim.try_input(Input::Seat(earlier, late)), Err(Refusal::Stale));
}

#[test]
fn an_echo_of_a_request_is_no_answer() {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    assert_eq!(read_reply(&sim.prompt(WORKER)).ready, None);
    sim.worker_ready("Verdict: PASS");
    assert!(read_review(&sim.prompt(R1)).is_err());
    sim.answer(R1, "Hm.");
    assert_eq!(sim.request(R1).ask, Ask::Restate(Unreadable::NoVerdict));
    assert!(read_review(&sim.prompt(R1)).is_err());
    sim.answer(R1, &issues(&["[P1] [a.rs:1] Wrong."]));
    assert_eq!(read_reply(&sim.prompt(WORKER)).ready, None);
}

#[test]
fn a_worker_without_the_ready_line_is_reminded_once_and_then_watched() {
    let mut sim = Sim::fixing(Policy::default());
    sim.answer(WORKER, "- F1: disputed - It cannot be empty.\n\n## Validation\n\n3 passed");
    assert_eq!(sim.request(WORKER).ask, Ask::Reminder);
    assert!(sim.prompt(WORKER).contains("ready for cross-review cycle 2"));
    sim.answer(WORKER, "All done.");
    sim.wait(3);
    assert!(sim.state.needs_you().unwrap().contains("%0"));
    sim.assisted(WORKER, "**Ready for cross-review cycle 2**");
    assert_eq!((sim.state.cycle(), sim.status(1)), (2, "disputed"));
    assert!(sim.state.cycles[0].fixes[0].assisted);
}

#[test]
fn a_worker_that_asks_a_question_is_not_reminded() {
    let mut sim = Sim::fixing(Policy::default());
    sim.answer(WORKER, "Should it return zero, or raise an error?");
    sim.wait(3);
    assert_eq!((sim.request(WORKER).ask, sim.notices()), (Ask::Fix, vec![NoticeKind::NeedsYou]));
}

#[test]
fn missing_validation_is_asked_for_once_and_then_left_to_the_reviewers() {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.answer(WORKER, "ready for cross-review cycle 1");
    assert_eq!(sim.request(WORKER).ask, Ask::Validation);
    sim.answer(WORKER, "ready for cross-review cycle 1");
    assert!(sim.prompt(R1).contains("reported no validation"));
}

#[test]
fn a_persons_exchange_is_not_our_answer_but_a_verdict_after_it_counts() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.deliver(R1);
    sim.assisted(R1, "LGTM");
    assert_eq!(sim.request(R1).ask, Ask::Review);
    sim.assisted(R1, PASS);
    assert!(sim.is_clean() && sim.state.round().unwrap().judgements[0].assisted);
}

#[test]
fn a_verdict_that_comes_before_the_second_request_is_sent_cancels_it() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, "Which branch?");
    sim.assisted(R1, PASS);
    assert!(sim.is_clean());
}

#[test]
fn a_pass_for_files_that_changed_is_repeated_once_and_then_escalates() {
    let mut sim = Sim::reviewing(Policy { max_cycles: 1, ..Policy::default() });
    sim.content += 1;
    sim.answer(R1, PASS);
    assert!(sim.prompt(R1).contains("changed after the worker's report: a.rs"));
    assert_eq!((sim.state.cycle(), sim.record()["cycleRecords"][0]["reviewerVerdicts"].to_string()), (1, "[]".into()));
    sim.content += 1;
    sim.answer(R1, PASS);
    assert_eq!(sim.reason(), &Reason::Stale(vec!["a.rs".into()]));
}

#[test]
fn findings_are_relayed_even_if_files_changed() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.content += 1;
    sim.answer(R1, &issues(&["[P1] [a.rs:1] Wrong."]));
    assert!(sim.prompt(WORKER).contains("changed while the review ran"));
}

#[test]
fn a_reset_that_did_not_happen_is_tried_once_more() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.event(R1, SeatEvent::Failed(Failure::NotFresh));
    assert!(sim.request(R1).fresh);
    sim.event(R1, SeatEvent::Failed(Failure::NotFresh));
    assert_eq!(sim.reason(), &Reason::SeatFailed(R1, Failure::NotFresh));
}

#[test]
fn the_closing_prompt_goes_out_before_the_loop_is_clean() {
    let mut sim = Sim::reviewing(Policy { on_clean: Some("Commit it.".into()), ..Policy::default() });
    sim.answer(R1, PASS);
    assert_eq!(sim.prompt(WORKER), "Commit it.");
    sim.deliver(WORKER);
    assert!(sim.is_clean());
}

#[test]
fn reviewers_see_what_the_worker_ran_for_its_latest_report() {
    use crate::model::turn::ToolUse;

    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.deliver(WORKER);
    let command = |line: &str, exit| ToolUse::Command { line: line.into(), exit };
    let tool_uses = Some(vec![command("pytest", Some(1)), ToolUse::Edit, command("ls", None)]);
    let turn = Turn { tool_uses, ..Turn::bare(Ending::Answered(sim.report("").into()), sim.cursor(false)) };
    sim.event(WORKER, SeatEvent::Turn(turn));
    let prompt = sim.prompt(R1);
    assert!(prompt.contains("Exit status 1; it edited files afterwards:\n\n```text\npytest\n"), "{prompt}");
    assert!(prompt.contains("No exit status recorded:\n\n```text\nls\n"));
    sim.answer(R1, &issues(&["[P1] [a.rs:1] The tests fail."]));
    sim.worker_fixes();
    assert!(!sim.prompt(R1).contains("What the worker ran"));
}

#[test]
fn a_remark_that_a_stop_hook_adds_takes_nothing_from_the_answer_before_it() {
    let continued = |answer: &str| format!("{answer}{}I ran the linter too.", crate::model::turn::CONTINUATION);
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.answer(WORKER, &continued(&sim.report("")));
    sim.answer(R1, &continued(&issues(&["[P0] [a.rs:1] It deletes the data."])));
    assert!(sim.prompt(WORKER).contains("It deletes the data."));
    sim.worker_fixes();
    sim.answer(R1, &continued(PASS));
    assert!(!sim.is_clean(), "the remark may hold a finding");
    sim.answer(R1, &continued("PASS"));
    assert!(sim.is_clean());
}

#[test]
fn a_worker_that_is_cleared_gets_the_whole_request_again_but_not_for_ever() {
    let mut sim = Sim::fixing(Policy::default());
    for _ in 0..3 {
        sim.deliver(WORKER);
        sim.event(WORKER, SeatEvent::Cleared);
        assert!(sim.request(WORKER).stage.is_unsent() && sim.prompt(WORKER).contains("divides by zero"));
    }
    sim.deliver(WORKER);
    sim.event(WORKER, SeatEvent::Cleared);
    assert!(matches!(sim.reason(), Reason::SeatFailed(WORKER, Failure::Lost(_))));
}
