//! Waivers of earlier loops, waivers that are taken back, and duplicates.

use super::*;
use crate::model::id::WaiverId;
use crate::model::review::{Remark, Severity};
use crate::model::waiver::Anchor;

fn with_waiver() -> Sim {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.waivers = vec![Waiver {
        id: WaiverId(7),
        loop_id: "earlier".into(),
        finding: FindingId(1),
        at: sim.now,
        reason: "By design.".into(),
        remark: Remark {
            severity: Severity::P2,
            location: Some("a.rs:10".into()),
            text: "It blocks the thread.".into(),
        },
        anchor: Anchor::Tree { tree: "0".into() },
    }];
    sim.worker_ready("");
    sim
}

/// F2 has been called a duplicate of F1, and the second review is under way.
fn with_duplicate(answer: &str) -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &issues(&["[nit] [a.rs:1] It divides by zero.", "[P1] [b.rs:9] An empty list crashes it."]));
    sim.content += 1;
    sim.worker_ready(&format!("- F1: fixed - guarded\n- F2: {answer}"));
    sim
}

#[test]
fn an_earlier_waiver_covers_the_same_finding_and_nothing_more() {
    for (finding, is_covered) in [
        ("[P2] [a.rs:10] It blocks the thread", true),
        ("[nit] [./a.rs:10] W7: it blocks the thread.", true),
        ("[P2] [a.rs:12] It blocks the thread.", false),
        ("[P2] [src/a.rs:10] It blocks the thread.", false),
        ("[P2] [a.rs:10] W7 no longer applies.", false),
        ("[P1] [a.rs:10] It blocks the thread.", false),
        ("[P2] [b.rs:10] It blocks the thread.", false),
        ("[P2] [a.rs:90] It blocks the thread.", false),
        ("[P2] [a.rs:10] It leaks a handle.", false),
        ("[P2] [a.rs:10] W7 is waived, but it also leaks.", false),
    ] {
        let mut sim = with_waiver();
        assert!(sim.prompt(R1).contains("**W7**") && sim.prompt(R1).contains("By design."));
        sim.answer(R1, &issues(&[finding]));
        assert_eq!(sim.is_clean(), is_covered, "{finding}");
    }
}

#[test]
fn an_earlier_waiver_lapses_when_its_code_changes_in_this_loop() {
    let (mut sim, waived) = (with_waiver(), "[P2] [a.rs:10] It blocks the thread.");
    sim.answer(R1, &issues(&[waived, "[P1] [b.rs:1] It leaks."]));
    sim.waivers.clear();
    sim.worker_fixes();
    sim.answer(R1, &issues(&[waived]));
    assert_eq!([sim.status(1), sim.status(2)], ["open", "closed"]);
}

#[test]
fn a_waiver_taken_back_during_a_review_is_not_closed_by_that_review() {
    let mut sim = Sim::fixing(Policy::default());
    sim.waive(1);
    sim.order(Order::Unwaive(vec![FindingId(1)]));
    sim.answer(R1, PASS);
    assert!(sim.status(1) == "open" && sim.prompt(WORKER).contains("divides by zero"));
}

#[test]
fn duplicates_close_and_stand_together_and_a_waiver_takes_no_graver_one_along() {
    for answer in ["duplicate of F1", "**Duplicate of `F1`** - same cause", "fixed - a duplicate of F1", "(dup of F1)"]
    {
        let mut closes = with_duplicate(answer);
        assert!(
            closes.prompt(R1).contains("fixed, as a duplicate of F1") && closes.prompt(R1).contains("empty list"),
            "{answer}"
        );
        closes.answer(R1, PASS);
        assert_eq!([closes.status(1), closes.status(2)], ["closed"; 2]);
    }
    let mut stands = with_duplicate("duplicate of F1");
    stands.answer(R1, &issues(&["[nit] [a.rs:1] F1 still stands."]));
    assert_eq!([stands.status(1), stands.status(2)], ["open"; 2]);
    let mut graver = Sim { state: stands.state.clone(), ..Sim::reviewing(Policy::default()) };
    stands.waive(1);
    graver.waive(2);
    assert_eq!([stands.status(2), graver.status(1)], ["open", "waived"]);
}

#[test]
fn the_worker_cannot_hide_a_finding_behind_a_waived_or_milder_one() {
    assert_eq!(with_duplicate("duplicate of F9").status(2), "disputed");
    let mut sim = with_duplicate("duplicate of F1");
    sim.order(Order::Waive { findings: vec![], severity: Some(Severity::Nit), reason: "Later.".into() });
    assert_eq!([sim.status(1), sim.status(2)], ["waived", "fixed"]);
}

#[test]
fn a_closed_finding_takes_one_line_of_a_request() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &issues(&[&format!("[P1] [a.rs:1] It is wrong.\n  {} THE END", "Why. ".repeat(80))]));
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[P1] [b.rs:1] Another."]));
    sim.worker_fixes();
    assert!(
        sim.prompt(R1).contains("- **F1** [P1] [a.rs:1]: It is wrong. Why.") && !sim.prompt(R1).contains("THE END")
    );
}
