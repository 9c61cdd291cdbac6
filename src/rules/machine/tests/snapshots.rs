//! A verdict is about one base and one tree.

use super::*;
use crate::model::change::Base;
use crate::rules::protocol::peer::Peer;

/// Ends the seat's turn, and leaves the snapshot that follows to the test.
fn answer_only(sim: &mut Sim, seat: SeatId, text: &str) {
    sim.deliver(seat);
    let turn = sim.turn(Ending::Answered(text.into()), None, false);
    sim.try_input(Input::Seat(sim.request(seat).id, turn)).unwrap();
}

fn passed_trees(sim: &Sim) -> Vec<String> {
    sim.entry().passes.into_iter().map(|pass| pass.tree).collect()
}

#[test]
fn an_empty_change_asks_no_reviewer_until_there_is_work() {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    let report = format!("## Base\n\norigin/main\n{}", sim.report(""));
    answer_only(&mut sim, WORKER, &report);
    assert_eq!(sim.state.base_named_by_worker(), Some("origin/main"));
    let base = Some(Base { commit: "1".repeat(40), name: "origin/main".into() });
    sim.input(Input::Snapshot(Box::new(Comparison { is_empty: true, base, ..Comparison::default() })));
    assert!(*sim.reason() == Reason::EmptyChange && sim.state.requests.is_empty());
    assert!(sim.state.stop_reason().unwrap().contains("111111111111 (origin/main)"));
    sim.order(Order::Resume);
    sim.answer(R1, PASS);
    assert!(sim.is_clean() && sim.state.cycle() == 1);
}

#[test]
fn work_that_vanishes_during_a_review_escalates_whatever_the_verdict() {
    for answer in [PASS.to_owned(), issues(&["[P1] [a.rs:1] It is missing."])] {
        let mut sim = Sim::reviewing(Policy::default());
        answer_only(&mut sim, R1, &answer);
        let gone = vec!["a.rs".to_owned()];
        sim.input(Input::Snapshot(Box::new(Comparison {
            changed: gone.clone(),
            vanished: gone.clone(),
            ..Default::default()
        })));
        assert!(*sim.reason() == Reason::WorkVanished(gone) && sim.state.requests.is_empty());
        assert!(passed_trees(&sim).is_empty());
    }
}

#[test]
fn only_the_tree_that_passed_has_a_pass_and_a_void_one_has_none() {
    let mut sim = Sim::fixing(Policy::default());
    sim.worker_fixes();
    sim.content += 1;
    sim.answer(R1, PASS);
    assert!(passed_trees(&sim).is_empty());
    sim.answer(R1, PASS);
    assert_eq!(passed_trees(&sim), ["2"]);
}

#[test]
fn without_the_fingerprint_a_pass_is_for_no_tree() {
    let mut sim = Sim::reviewing(Policy { fingerprint: false, ..Policy::default() });
    sim.content += 1;
    sim.answer(R1, PASS);
    assert!(sim.is_clean() && passed_trees(&sim).is_empty());
}

#[test]
fn a_panel_that_finds_nothing_is_clean_only_if_no_file_changed() {
    for edits in [0, 1] {
        let peer = Peer::new("it".into(), String::new(), true, None).unwrap();
        let mut sim = Sim::following(Protocol::Peer(peer), &[Role::Required; 2], Policy::default());
        sim.state.setup.snapshot = Some(Snapshot { tree: "0".into(), ..Snapshot::default() });
        sim.content += edits;
        sim.answer(R1, "No findings.");
        sim.answer(R2, "No findings.");
        let (status, notice) =
            if edits == 0 { ("clean", NoticeKind::Clean) } else { ("escalated", NoticeKind::Escalated) };
        assert_eq!((sim.record()["status"].as_str(), sim.notices()), (Some(status), vec![notice]));
        assert!(passed_trees(&sim).is_empty());
    }
}
