use super::*;
use crate::rules::protocol::plan::Plan;

const REVISE: &str = "- [P1] [PLAN.md:3] There is no rollback.\n- [P2] [PLAN.md:9] No owner.\n\nVERDICT: REVISE";
const APPROVED: &str = "VERDICT: APPROVED";
const ARBITRATION: &str = "**Accepted:**\n- F2: I named one, as F1 is wrong.\n\n**Rejected:**\n- F1 because the copy is kept\n  for a week, as for F2.\n\nDone.";

pub fn plan() -> Protocol {
    Protocol::Plan(Plan {
        file: "PLAN.md".into(),
        log_file: "LOG.md".into(),
        raw_folder: "raw".into(),
        title: "T".into(),
        entries: vec![],
    })
}

fn planning(max_cycles: u32) -> Sim {
    let mut sim = Sim::following(plan(), &[Role::Required; 2], Policy { max_cycles, ..Policy::default() });
    sim.wait(0);
    sim
}

fn log(sim: &Sim) -> String {
    let UnderReview::Plan(plan) = sim.state.under_review() else { panic!("no plan") };
    plan.entries.iter().map(|entry| entry.text.clone() + "\n").collect()
}

#[test]
fn all_must_approve_in_one_round_and_fresh_reviewers_see_the_log() {
    let mut sim = planning(5);
    sim.answer(R1, REVISE);
    assert!(!sim.prompt(R2).contains("rollback"));
    sim.answer(R2, APPROVED);
    assert!(sim.prompt(WORKER).contains("There is no rollback.") && !sim.prompt(WORKER).contains("ready for"));
    sim.answer(WORKER, ARBITRATION);
    assert_eq!([sim.status(1), sim.status(2)], ["disputed", "fixed"]);
    assert!(sim.request(R2).fresh && sim.prompt(R2).contains("the copy is kept"));
    sim.answer(R1, APPROVED);
    assert!(!sim.is_clean());
    sim.answer(R2, "- [nit] [PLAN.md:1] A typo.\n\nVERDICT: APPROVED");
    assert!(log(&sim).ends_with("## Resolution\napproved\n"));
}

#[test]
fn a_rejected_point_goes_round_again_and_the_last_round_ends_in_a_logged_deadlock() {
    let mut sim = planning(2);
    for _ in 0..2 {
        sim.answer(R1, REVISE);
        sim.answer(R2, APPROVED);
        sim.answer(WORKER, ARBITRATION);
    }
    assert_eq!(sim.reason(), &Reason::Deadlock);
    let log = log(&sim);
    let resolution = log.split_once("## Resolution\n").unwrap().1;
    assert!(
        resolution.starts_with("deadlock")
            && !resolution[..500].contains("approved")
            && !resolution[..500].contains("F1")
    );
    assert!(resolution.contains("There is no rollback.") && resolution.contains("for a week"));
    assert_eq!(sim.try_input(Input::Order(Order::Resume)), Err(Refusal::NoCyclesLeft));
    sim.order(Order::Extend(1));
    assert_eq!((sim.state.cycle(), sim.request(R1).ask), (3, Ask::Review));
}

#[test]
fn a_call_to_revise_stands_with_only_a_nit_or_no_list_at_all() {
    for answer in ["- [nit] [PLAN.md:1] A typo.\n\nVERDICT: REVISE", "VERDICT: REVISE"] {
        let mut sim = planning(5);
        sim.answer(R1, answer);
        sim.answer(R2, APPROVED);
        assert_eq!(sim.state.phase(), Phase::Fixing, "{answer}");
    }
}

#[test]
fn a_wordy_approval_is_asked_about_and_the_log_keeps_both_answers() {
    for (reply, approved) in
        [("PASS", true), ("- [nit] [PLAN.md:1] A typo.", true), ("- [P1] [PLAN.md:3] Add one.", false)]
    {
        let mut sim = planning(5);
        sim.answer(R2, APPROVED);
        sim.answer(R1, "There is no rollback.\n\nVERDICT: APPROVED");
        assert!(sim.request(R1).ask == Ask::Confirm && sim.prompt(R1).contains("There is no rollback."));
        sim.answer(R1, reply);
        assert_eq!(sim.is_clean(), approved, "{reply}");
        assert!(log(&sim).contains("There is no rollback.") && log(&sim).contains(reply));
    }
}

#[test]
fn a_worker_that_gives_no_lists_is_reminded_of_them() {
    let mut sim = planning(5);
    sim.answer(R1, REVISE);
    sim.answer(R2, "Looks hard.");
    assert!(sim.prompt(R2).contains("REVISE"));
    sim.answer(R2, APPROVED);
    sim.answer(WORKER, "I have revised it.");
    assert!(sim.request(WORKER).ask == Ask::Reminder && sim.prompt(WORKER).contains("Rejected:"));
}
