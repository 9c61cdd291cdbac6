//! `finish` and `accept`, and a finding whose author fails.

use super::*;

const NIT: &str = "[nit] [a.rs:1] A typo.";

fn at_the_limit(finding: &str, finish: bool) -> Sim {
    let mut sim = Sim::reviewing(Policy { max_cycles: 1, finish, ..Policy::default() });
    sim.answer(R1, &issues(&[finding]));
    sim
}

fn accept(changed: &[&str]) -> Input {
    Input::Order(Order::Accept { reason: "Later.".into(), changed: changed.iter().map(|it| it.to_string()).collect() })
}

#[test]
fn finish_has_minor_findings_fixed_and_just_the_fixes_reviewed() {
    let mut sim = at_the_limit(NIT, false);
    assert!(sim.state.next_step().unwrap().contains("loop finish"));
    sim.order(Order::Finish);
    sim.content += 1;
    sim.worker_ready("- F1: fixed - respelt");
    assert!(
        sim.request(R1).fresh && ["just the fixes", "A typo.", "respelt"].iter().all(|it| sim.prompt(R1).contains(it))
    );
    sim.answer(R1, PASS);
    assert!(sim.is_clean() && sim.record()["stopReason"].as_str().unwrap().contains("It ended by a finish"));
}

#[test]
fn finish_is_refused_over_anything_graver_and_during_a_review() {
    let mut sim = at_the_limit("[P2] [a.rs:1] It leaks.", true);
    assert!(*sim.reason() == Reason::CycleLimit && !sim.state.next_step().unwrap().contains("finish"));
    assert_eq!(sim.try_input(Input::Order(Order::Finish)), Err(Refusal::TooGrave(vec![FindingId(1)])));
    assert_eq!(Sim::reviewing(Policy::default()).try_input(Input::Order(Order::Finish)), Err(Refusal::NoWholeReview));
}

#[test]
fn the_setting_finishes_once_and_a_later_cycle_is_whole_again() {
    let mut sim = at_the_limit(NIT, true);
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[nit] [a.rs:1] F1 still stands."]));
    assert_eq!(sim.reason(), &Reason::FixesRejected);
    sim.order(Order::Extend(1));
    sim.worker_fixes();
    assert!(!sim.prompt(R1).contains("just the fixes"));
}

#[test]
fn accept_waives_all_and_passes_the_reviewed_tree_with_no_further_review() {
    let mut sim = at_the_limit("[P1] [a.rs:1] It leaks.", false);
    assert_eq!(sim.try_input(accept(&["a.rs"])), Err(Refusal::FilesChanged(vec!["a.rs".into()])));
    sim.wait(60);
    sim.input(accept(&[]));
    assert!(sim.is_clean() && sim.status(1) == "waived" && sim.state.rounds().count() == 1);
    assert_eq!(sim.entry().passes.len(), 1);
    assert!(!sim.state.stop_reason().unwrap().contains("passed"));
}

#[test]
fn accept_needs_a_review_that_was_completed() {
    let mut blocked = Sim::reviewing(Policy::default());
    blocked.answer(R1, "## Verdict\n\nBLOCKED\n\nI cannot see it.");
    let mut failed = Sim::reviewing(Policy::default());
    failed.event(R1, SeatEvent::Failed(Failure::Silent));
    let mut disturbed = Sim::reviewing(Policy { max_cycles: 1, ..Policy::default() });
    disturbed.content += 1;
    disturbed.answer(R1, &issues(&[NIT]));
    for mut sim in [blocked, failed, disturbed] {
        assert_eq!(sim.try_input(accept(&[])), Err(Refusal::NoWholeReview));
    }
}

#[test]
fn a_finding_waits_for_its_author_to_close_it() {
    for answer in ["disputed", "fixed"] {
        let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
        sim.worker_ready("");
        sim.answer(R1, PASS);
        sim.answer(R2, &issues(&["[P0] [a.rs:1] It deletes the data."]));
        sim.content += 1;
        sim.worker_ready(&format!("- F1: {answer} - see"));
        sim.event(R2, SeatEvent::Failed(Failure::Silent));
        sim.answer(R1, PASS);
        assert_eq!(sim.reason(), &Reason::AuthorFailed(vec![FindingId(1)]));
        sim.order(Order::Resume);
        [R1, R2].into_iter().for_each(|seat| sim.answer(seat, PASS));
        assert!(sim.is_clean());
    }
}

#[test]
fn a_finding_that_a_review_leaves_out_closes_only_after_an_edit_a_dispute_or_a_new_report() {
    for (finding, answer, edits, closes) in [
        ("[P1] [a.rs:1] It leaks.", "fixed", 0, false),
        ("[P1] [a.rs:1] It leaks.", "fixed", 1, true),
        ("[P1] [a.rs:1] It leaks.", "disputed", 0, true),
        ("[P1] [validation] No test was run.", "fixed", 0, true),
    ] {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(&[finding]));
        sim.content += edits;
        sim.worker_ready(&format!("- F1: {answer} - see"));
        sim.answer(R1, PASS);
        assert_eq!(sim.is_clean(), closes, "{finding} {answer} {edits}");
        assert!(closes || sim.prompt(WORKER).contains("still open, since no file has changed"));
    }
}

#[test]
fn a_seat_that_said_issues_is_never_shown_as_passing() {
    let mut sim = Sim::reviewing(Policy { block_on: crate::model::review::Severity::P1, ..Policy::default() });
    sim.answer(R1, &issues(&[NIT]));
    let status = crate::render::report::status::Status::of(&sim.state, None).to_string();
    assert!(sim.is_clean() && status.contains("said ISSUES") && !status.contains("Every required"), "{status}");
}
