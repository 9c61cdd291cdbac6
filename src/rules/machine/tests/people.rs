//! Findings of the user's, their rulings and their notes; and the project's checks.

use super::*;
use crate::model::review::{Remark, Severity};
use crate::rules::machine::checks::CheckRun;
use crate::rules::machine::people::Addition;

pub fn addition(sim: &Sim, text: &str) -> Order {
    let remark = Remark { severity: Severity::P1, location: Some("a.rs:9".into()), text: text.into() };
    let work = Work { at: sim.now, tree: sim.content.to_string(), ..Work::default() };
    Order::Add(Box::new(Addition { remark, thread: None, work, snapshot: Snapshot::default(), last_id: 0 }))
}

fn run_check(sim: &mut Sim, failure: Option<&str>) {
    let runs = vec![CheckRun { command: "make test".into(), failure: failure.map(Into::into) }];
    sim.input(Input::Checks { runs, changed: Vec::new() });
}

#[test]
fn a_finding_that_is_added_during_a_review_outlasts_its_pass() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.deliver(R1);
    sim.content += 5;
    sim.order(addition(&sim, "Mine."));
    sim.content -= 5;
    sim.answer(R1, PASS);
    assert!(sim.prompt(WORKER).contains("From the user"));
    sim.worker_fixes();
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
}

#[test]
fn one_that_is_added_while_the_worker_is_busy_reaches_it_before_any_review() {
    for mut sim in [Sim::new(&[Role::Required], Policy::default()), Sim::fixing(Policy::default())] {
        sim.deliver(WORKER);
        sim.order(addition(&sim, "Mine."));
        sim.worker_fixes();
        assert!(sim.state.requests.len() == 1 && sim.prompt(WORKER).contains("Mine."));
    }
}

#[test]
fn no_agent_can_dismiss_it_or_make_it_milder() {
    let mut sim = Sim::new(&[Role::Required], Policy { block_on: Severity::P2, ..Policy::default() });
    sim.order(addition(&sim, "Mine."));
    sim.worker_ready("");
    sim.content += 1;
    sim.worker_ready("- F1: disputed - No.");
    assert_eq!(sim.reason(), &Reason::PersonDisputed(vec![FindingId(1)]));
    sim.order(Order::Resume);
    sim.answer(R1, &issues(&["[nit] [a.rs:9] F1 is a trifle."]));
    assert!(!sim.state.has_passed() && sim.state.blocking().count() == 1);
}

#[test]
fn an_upheld_finding_goes_back_with_the_ruling_even_after_the_last_cycle() {
    let mut sim = Sim::fixing(Policy { max_cycles: 2, ..Policy::default() });
    sim.worker_ready("- F1: disputed - No.");
    sim.answer(R1, &issues(&["[P1] [a.rs:1] F1 stands."]));
    sim.order(Order::Uphold { findings: Vec::new(), reason: Some("It does.".into()) });
    assert!(sim.prompt(WORKER).contains("must be fixed: \"It does.\""));
    sim.worker_fixes();
    assert!(sim.prompt(R1).contains("It does."));
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
}

#[test]
fn a_late_note_reaches_the_worker_and_costs_a_review_only_if_files_change() {
    for edits in [0, 1] {
        let mut sim = Sim::reviewing(Policy { max_cycles: 1, ..Policy::default() });
        sim.deliver(R1);
        sim.order(Order::Note("One more thing.".into()));
        sim.answer(R1, PASS);
        assert!(sim.prompt(WORKER).contains("One more thing."));
        sim.content += edits;
        sim.worker_ready("");
        assert_eq!(sim.is_clean(), edits == 0);
    }
}

#[test]
fn the_user_can_accept_a_pass_that_was_not_confirmed() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &format!("{PASS}\n\n## Thoughts\n\nI liked it."));
    sim.answer(R1, "PASS - no changes needed");
    assert!(sim.state.stop_reason().unwrap().matches("answers/").count() == 2 && sim.state.can_accept());
    sim.order(Order::Accept { reason: "Read both.".into(), changed: Vec::new() });
    assert!(sim.is_clean() && sim.state.stop_reason().unwrap().contains("r1 did not confirm"));
}

#[test]
fn a_check_that_stays_red_ends_in_an_escalation_with_no_review() {
    let mut sim = Sim::new(&[Role::Required], Policy { max_cycles: 2, ..Policy::default() });
    sim.state.setup.checks = vec!["make test".into()];
    sim.worker_ready("");
    run_check(&mut sim, Some("RED 1"));
    assert!(sim.prompt(WORKER).contains("RED 1"));
    sim.worker_fixes();
    run_check(&mut sim, Some("RED 2"));
    assert_eq!((sim.reason(), sim.state.ledger.iter().count()), (&Reason::CycleLimit, 1));
    assert!(sim.state.exchanges.iter().all(|exchange| exchange.seat == WORKER));
    sim.order(Order::Extend(1));
    sim.worker_fixes();
    run_check(&mut sim, None);
    assert!(sim.status(1) == "closed" && sim.prompt(R1).contains("make test"));
}
