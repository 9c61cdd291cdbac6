use super::*;
use crate::model::review::Severity;
use crate::render::report::overview::Overview;
use crate::rules::machine::ledger::Tally;

#[test]
fn findings_reach_the_worker_word_for_word_by_reviewer_with_notes_apart() {
    let words = "`{{ 7*7 }}` in __init__ and $(id):\n  ```\n  a*b*c\n  ```";
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, &issues(&["[style-only] [b.rs:2] Spacing.", &format!("[P1] [a.rs:1] {words}")]));
    sim.answer(R2, &(issues(&["[P2] [a.rs:1] Also wrong."]) + "\n\n## Validation Review\n\n- weak: no test"));
    let prompt = sim.prompt(WORKER);
    let order =
        ["## Required", "From r1", "same place as F3", words, "From r2", "## Gaps", "no test", "## Notes", "Spacing."];
    let places: Vec<_> =
        order.iter().map(|part| prompt.find(part).unwrap_or_else(|| panic!("{part} in {prompt}"))).collect();
    assert!(places.is_sorted(), "{prompt}");
}

#[test]
fn weak_evidence_blocks_only_when_it_is_in_scope() {
    for evidence in [true, false] {
        let mut sim = Sim::reviewing(Policy { evidence, ..Policy::default() });
        sim.answer(R1, &format!("{PASS}\n\n## Evidence Review\n\n- missing"));
        assert_eq!(sim.is_clean(), !evidence);
    }
}

#[test]
fn each_cycle_counts_new_repeated_and_closed_findings() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &issues(&["[P1] [a.rs:1] One.", "[P2] [b.rs:1] Two."]));
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[P1] [a.rs:4] F1 is still there.", "[P2] [c.rs:1] The fix for F2 broke the build."]));
    assert_eq!(sim.state.ledger.tally(2), Tally { new: 1, repeated: 1, closed: 1 });
    assert_eq!([sim.status(1), sim.status(2), sim.status(3)], ["open", "closed", "open"]);
}

#[test]
fn a_reviewer_does_not_see_what_another_said_in_the_same_round() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, &issues(&["[P1] [a.rs:1] A secret opinion."]));
    assert!(!sim.prompt(R2).contains("secret opinion"));
}

#[test]
fn a_rejected_dispute_escalates_with_both_sides() {
    let mut sim = Sim::fixing(Policy::default());
    sim.worker_ready("- F1: disputed - The list is never empty.\n- F9: fixed - unknown ids are ignored");
    assert!(sim.prompt(R1).contains("The list is never empty."));
    sim.answer(R1, &issues(&["[P1] [a.rs:1] F1: an import gives an empty one."]));
    assert_eq!(sim.reason(), &Reason::DisputeRejected(vec![FindingId(1)]));
    let reason = sim.state.stop_reason().unwrap();
    assert!(reason.contains("never empty") && reason.contains("an import gives"), "{reason}");
    sim.order(Order::Resume);
    assert!(sim.prompt(WORKER).contains("your dispute was rejected"));
}

#[test]
fn an_accepted_dispute_is_closed_and_stays_in_the_report() {
    let mut sim = Sim::fixing(Policy::default());
    sim.worker_ready("- F1: disputed - The list is never empty.");
    sim.answer(R1, PASS);
    assert!(
        sim.is_clean()
            && Overview::of(&sim.state)
                .summary(crate::render::report::summary::SummaryLayout::FOLDED)
                .unwrap()
                .contains("worker: disputed")
    );
}

#[test]
fn cannot_fix_and_needs_human_escalate_without_a_review() {
    for word in ["cannot-fix", "needs-human"] {
        let mut sim = Sim::fixing(Policy::default());
        sim.answer(WORKER, &format!("- F1: {word} - It takes a device."));
        assert_eq!((sim.reason(), sim.status(1)), (&Reason::Stuck(vec![FindingId(1)]), word));
    }
}

#[test]
fn fixed_twice_with_no_file_changed_escalates() {
    let mut sim = Sim::fixing(Policy { max_cycles: 9, ..Policy::default() });
    sim.worker_ready("- F1: fixed - done");
    sim.answer(R1, &issues(&["[P1] [a.rs:1] Zero is still a divisor."]));
    sim.worker_ready("- F2: fixed - really done");
    assert_eq!(sim.reason(), &Reason::NoProgress);
    assert!(sim.state.stop_reason().unwrap().contains("really done"));
    sim.order(Order::Resume);
    assert_eq!((sim.request(R1).ask, sim.state.cycle()), (Ask::Review, 3));
}

#[test]
fn better_validation_needs_no_changed_file() {
    let mut sim = Sim::reviewing(Policy { max_cycles: 9, ..Policy::default() });
    for _ in 0..3 {
        sim.answer(R1, "Verdict: ISSUES\n\n## Validation Review\n\n- weak: run all of it");
        sim.worker_ready("- F1: fixed - ran more");
    }
    assert_eq!((sim.state.phase(), sim.state.ledger.iter().len()), (Phase::Reviewing, 1));
}

#[test]
fn a_waiver_does_not_cover_a_new_finding_that_mentions_it() {
    let remarks = [
        ("[P1] [a.rs:1] F1: It divides by zero.", true),
        ("[P1] [a.rs:1] F1 still stands.", false),
        ("[P0] [a.rs:1] F1 still stands, and loses data.", false),
        ("[P1] [a.rs:1] F1 is waived, but save() still logs passwords.", false),
        ("[P1] [a.rs:40] F1: save() logs passwords.", false),
        ("[P1] [b.rs:7] F1: this leaks.", false),
        ("[P1] [a.rs:9] Unlike F1, this one overflows.", false),
    ];
    for (remark, covered) in remarks {
        let mut sim = Sim::fixing(Policy::default());
        sim.waive(1);
        sim.answer(R1, &issues(&[remark]));
        assert_eq!(sim.is_clean(), covered, "{remark}");
    }
}

#[test]
fn only_a_persons_choice_turns_issues_into_a_pass_and_the_record_says_so() {
    let mut sim = Sim::reviewing(Policy { block_on: Severity::P2, ..Policy::default() });
    sim.answer(R1, &issues(&["[P3] [a.rs:1] Minor."]));
    assert!(sim.is_clean() && sim.record()["stopReason"].to_string().contains("--block-on P2: F1"));
}

#[test]
fn after_the_nit_cycles_only_old_nits_block() {
    let mut sim = Sim::reviewing(Policy { nit_cycles: Some(1), ..Policy::default() });
    sim.answer(R1, &issues(&["[nit] [a.rs:1] Old."]));
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[nit] [a.rs:1] F1 remains.", "[nit] [b.rs:1] New."]));
    assert_eq!(sim.state.blocking().map(|finding| finding.id).collect::<Vec<_>>(), [FindingId(1)]);
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[nit] [c.rs:1] Newer."]));
    assert!(sim.is_clean());
}

#[test]
fn cost_is_counted_by_seat_and_cycle_with_the_reviewers_apart() {
    let mut sim = Sim::fixing(Policy::default());
    sim.deliver(WORKER);
    sim.wait(90);
    sim.worker_fixes();
    sim.answer(R1, PASS);
    let cost = &serde_json::json!(Overview::of(&sim.state))["cost"];
    assert_eq!((&cost["worker"]["seconds"], &cost["worker"]["tokens"]["input"]), (&90.into(), &140.into()));
    assert_eq!((&cost["reviewers"]["seconds"], cost["rows"].as_array().unwrap().len()), (&0.into(), 3));
}
