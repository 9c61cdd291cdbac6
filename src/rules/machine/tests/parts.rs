//! A change that takes several requests, and files that are withheld.

use super::*;
use crate::model::coverage::{Extent, Omission, Unshown, View};

fn in_parts(reviewers: &[Role], parts: u32, is_headless: bool) -> Sim {
    let mut sim = Sim::new(reviewers, Policy::default());
    for seat in sim.state.seats.iter_mut().skip(1) {
        sim.coverage.briefs.insert(seat.id, (View::Whole, Extent { files: 9, bytes: 30_000 * parts as usize, parts }));
        if is_headless {
            seat.place = Place::Headless { model: None };
        }
    }
    sim.worker_ready("");
    sim
}

fn asked(sim: &Sim) -> Vec<String> {
    sim.state.requests.iter().filter_map(|request| Some(request.part?.to_string())).collect()
}

fn withholding(tracked: bool) -> Sim {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.coverage.unshown.push(Unshown { path: ".env".into(), reason: Omission::Secret, bytes: 1, tracked });
    sim
}

#[test]
fn a_pane_takes_its_parts_in_turn_and_a_headless_seat_side_by_side() {
    assert_eq!(asked(&in_parts(&[Role::Required], 5, false)), ["part 1"]);
    let mut sim = in_parts(&[Role::Required], 5, true);
    assert_eq!(asked(&sim), ["part 1", "part 2", "part 3"]);
    for _ in 0..5 {
        assert!(!sim.is_clean());
        sim.answer(R1, PASS);
    }
    assert!(sim.is_clean());
    assert_eq!(sim.record()["cycleRecords"][0]["reviewerVerdicts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_finding_in_one_part_blocks_and_counts_once() {
    let mut sim = in_parts(&[Role::Required], 3, false);
    let finding = issues(&["[P1] [a.rs:1] It divides by zero."]);
    for answer in [&finding, &finding, PASS] {
        sim.answer(R1, answer);
    }
    assert_eq!((sim.state.phase(), sim.state.blocking().count()), (Phase::Fixing, 1));
    assert_eq!(sim.record()["cycleRecords"][0]["reviewerVerdicts"][0]["verdict"], "ISSUES");
}

#[test]
fn a_part_that_is_too_long_is_halved_until_that_cannot_be_the_cause() {
    let mut sim = in_parts(&[Role::Required], 2, false);
    sim.end_turn(R1, Ending::TooLong("prompt is too long".into()), None);
    assert_eq!(asked(&sim), ["piece 1 of 2 of part 1"]);
    sim.answer(R1, PASS);
    assert_eq!(asked(&sim), ["piece 2 of 2 of part 1"]);
    while sim.state.is_running() {
        sim.end_turn(R1, Ending::TooLong("prompt is too long".into()), None);
    }
    assert!(matches!(sim.reason(), Reason::SeatFailed(R1, Failure::Error(_))) && sim.state.exchanges.len() < 9);
}

#[test]
fn a_resume_asks_again_only_the_part_that_failed() {
    let mut sim = in_parts(&[Role::Required], 3, true);
    sim.answer(R1, PASS);
    sim.end_turn(R1, Ending::Failed("no credit".into()), None);
    let under_way = sim.state.requests[1].id;
    sim.order(Order::Resume);
    assert_eq!((asked(&sim), sim.state.requests[0].id), (vec!["part 3".into(), "part 2".into()], under_way));
    // It failed for the same cause, before that was mended.
    sim.end_turn(R1, Ending::Failed("no credit".into()), None);
    sim.answer(R1, PASS);
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
}

#[test]
fn an_optional_reviewer_that_fails_halfway_keeps_its_findings_and_gives_no_pass() {
    for (answer, phase, verdicts) in
        [(PASS.to_owned(), Phase::Done, 1), (issues(&["[P1] [a.rs:1] Bad."]), Phase::Fixing, 2)]
    {
        let mut sim = in_parts(&[Role::Required, Role::Optional], 2, false);
        sim.answer(R2, &answer);
        sim.end_turn(R2, Ending::Failed("down".into()), None);
        sim.answer(R1, PASS);
        sim.answer(R1, PASS);
        assert_eq!((sim.state.phase(), sim.state.round().unwrap().judgements.len()), (phase, verdicts));
    }
}

#[test]
fn a_note_reaches_the_parts_that_are_still_to_come() {
    let mut sim = in_parts(&[Role::Required], 3, false);
    sim.order(Order::Note("Mind the cache.".into()));
    sim.answer(R1, PASS);
    assert!(sim.prompt(R1).contains("Mind the cache."));
}

#[test]
fn an_untracked_secret_stops_no_pass_and_is_named() {
    let mut sim = withholding(false);
    sim.worker_ready("");
    sim.answer(R1, PASS);
    assert!(sim.is_clean() && sim.state.stop_reason().unwrap().contains(".env (secret)"));
}

#[test]
fn a_tracked_file_that_is_withheld_waits_for_the_user_to_accept_it() {
    let mut sim = withholding(true);
    sim.worker_ready("");
    sim.answer(R1, PASS);
    assert_eq!(sim.reason(), &Reason::Withheld(vec![".env".into()]));
    sim.order(Order::Accept { reason: "Only defaults.".into(), changed: Vec::new() });
    assert!(sim.is_clean() && sim.record()["stopReason"].as_str().unwrap().contains("what no reviewer saw: .env"));
}

#[test]
fn no_reviewer_is_paid_when_every_file_is_withheld() {
    let mut sim = withholding(true);
    sim.coverage.briefs.insert(R1, (View::Whole, Extent::default()));
    sim.worker_ready("");
    assert!(matches!(sim.reason(), Reason::Withheld(_)) && sim.state.can_accept());
    assert!(sim.state.exchanges.iter().all(|exchange| exchange.seat == WORKER));
}
