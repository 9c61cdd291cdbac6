use serde_json::{Value, json};

use super::overview::Overview;
use super::summary::SummaryLayout;
use super::{public, sarif};
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::seat::Role;
use crate::model::turn::{Ending, Failure, Tokens, ToolUse, Turn};
use crate::render::markdown::tests::outside_code;
use crate::rules::machine::SeatEvent;
use crate::rules::machine::tests::{PASS, R1, R2, Sim, issues};

pub const HOSTILE: &str = "Ask @octocat, closes #12 `` </details> <img src=x> [a](https://b.example)";

fn summary(sim: &Sim, layout: SummaryLayout<'_>) -> String {
    Overview::of(&sim.state).summary(layout).unwrap()
}

/// F1 is fixed, F2 dropped, F3 waived, and the reviewer insists on F4. F5 is new.
pub fn disputed() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.wait(40);
    let first = ["[P1] [a.rs:1] It divides by zero.", "[P2] [a.rs:30] It leaks.", "[nit] [b.rs:2] A typo."];
    sim.answer(R1, &issues(&[&first[..], &["[P2] [/repo/src/é c.rs:3-5] The lock is held too long."]].concat()));
    sim.waive(3);
    sim.content += 1;
    sim.worker_ready("- F1: fixed - guarded\n- F2: disputed - It is freed.\n- F4: disputed - It must be.");
    sim.answer(R1, &issues(&["[P2] [/repo/src/é c.rs:3-5] F4 still stands.", "[P0] Nothing is tested."]));
    sim
}

#[test]
fn the_summary_fits_a_screen_with_open_findings_first() {
    let text = summary(&disputed(), SummaryLayout::SCREEN);
    assert!(text.lines().count() <= 30, "{text}");
    insta::assert_snapshot!(text);
}

#[test]
fn the_history_is_folded_below_the_summary() {
    insta::assert_snapshot!(summary(&disputed(), SummaryLayout::FOLDED));
}

#[test]
fn many_findings_are_counted_and_the_history_has_them_all() {
    let mut sim = Sim::reviewing(Policy::default());
    let findings: Vec<_> = (1..=40).map(|line| format!("[P2] [a.rs:{line}] Fault number {line}.")).collect();
    sim.answer(R1, &issues(&findings.iter().map(String::as_str).collect::<Vec<_>>()));
    let screen = summary(&sim, SummaryLayout::SCREEN);
    assert!(screen.lines().count() <= 24 && screen.contains("and 35 more"), "{screen}");
    assert!(summary(&sim, SummaryLayout::FOLDED).contains("Fault number 40."));
}

#[test]
fn nits_are_folded_below_graver_findings_and_listed_when_alone() {
    let raised = |findings: &[&str]| {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(findings));
        sim
    };
    let sim = raised(&["[nit] [a.rs:1] A typo.", "[nit] [a.rs:5] A comma.", "[P3] [a.rs:9] Slow."]);
    let screen = summary(&sim, SummaryLayout::SCREEN);
    assert!(screen.contains("`Slow.`\n- and 2 nits: F1, F2\n") && !screen.contains("typo"), "{screen}");
    let piped = summary(&sim, SummaryLayout::FOLDED);
    assert!(piped.contains("`Slow.`\n\n<details>\n<summary>And 2 nits</summary>\n\n- **F1** [nit]"), "{piped}");
    assert!(!summary(&sim, SummaryLayout::FULL).contains("<details>"));
    assert!(summary(&raised(&["[nit] [a.rs:1] A typo."]), SummaryLayout::SCREEN).contains("A typo."));
}

#[test]
fn a_command_that_stayed_failed_is_shown_beside_the_workers_claim() {
    let mut sim = Sim::new(&[Role::Required], Policy::default());
    sim.deliver(SeatId::WORKER);
    let ending = Ending::Answered("## Validation\n\nAll green.\n\nready for cross-review".into());
    let SeatEvent::Turn(turn) = sim.turn(ending, None, false) else { unreachable!() };
    let ran = [("make lint", Some(2)), ("make @test", Some(101)), ("make lint", Some(0)), ("make @test", None)];
    let tool_uses = Some(ran.map(|(line, exit)| ToolUse::Command { line: line.into(), exit }).into());
    sim.event(SeatId::WORKER, SeatEvent::Turn(Turn { tool_uses, ..turn }));
    let text = summary(&sim, SummaryLayout::SCREEN);
    let expected = "validation: `All green.`\n  - Its transcript shows that `make @test` exited with 101.\n";
    assert!(text.contains(expected) && !text.contains("lint"), "{text}");
}

#[test]
fn no_pane_or_local_path_is_named() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready("");
    sim.event(R2, SeatEvent::Failed(Failure::Lost("pane %2 no longer runs /home/me/bin/claude".into())));
    sim.answer(R1, &issues(&["[P1] [/repo/a.rs:1] See /repo/b.rs and /other/repo/c.rs."]));
    let text = summary(&sim, SummaryLayout::FULL);
    assert!(text.contains("r2 (claude) is lost: its pane no longer runs …/claude"), "{text}");
    assert!(text.contains("See b.rs and /other/repo/c.rs") && !text.contains(['%']) && !text.contains("/home"));
}

#[test]
fn agents_words_are_never_markup() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready(&format!("## Task\n\n{HOSTILE}"));
    sim.event(R2, SeatEvent::Failed(Failure::Error(HOSTILE.into())));
    sim.answer(R1, &issues(&[&format!("[P1] [@a/b.rs:1] {HOSTILE}\n\n  ```\n  @octocat\n  ```")]));
    sim.worker_ready(&format!("- F1: needs-human - {HOSTILE}"));
    let text = summary(&sim, SummaryLayout::FOLDED);
    let outside = outside_code(&text);
    assert!(text.matches(HOSTILE).count() >= 5 && !outside.contains(['@', '#']) && !outside.contains("img"), "{text}");
    assert_eq!(outside.matches("</details>").count(), 1);
}

fn pass_with(sim: &mut Sim, seat: SeatId, tokens: Tokens) {
    sim.deliver(seat);
    let SeatEvent::Turn(turn) = sim.turn(Ending::Answered(PASS.into()), None, false) else { unreachable!() };
    sim.event(seat, SeatEvent::Turn(Turn { tokens, ..turn }));
}

#[test]
fn a_total_names_the_seats_that_it_leaves_out() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.worker_ready("");
    sim.deliver(R1);
    sim.event(R1, SeatEvent::Billed(0.25));
    pass_with(&mut sim, R1, Tokens { input: 1200, ..Tokens::default() });
    pass_with(&mut sim, R2, Tokens::default());
    let text = summary(&sim, SummaryLayout::FULL);
    assert!(text.contains("- Cost: 1.3k tokens (leaves out r2), $0.25 (leaves out worker, r2)\n"), "{text}");
    assert!(text.contains("| 1 | r2 | - | - | - | 0 | - |"), "{text}");
}

#[test]
fn sarif_has_the_open_findings_and_fits_the_public_schema() {
    // The pattern for a language, which we never write, has a stray bracket that the validator refuses.
    let schema = include_str!("../../../tests/fixtures/sarif/schema.json").replace("{2}]?$", "{2}$");
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let (log, unfinished) = (sarif::of(&disputed().state), sarif::of(&Sim::reviewing(Policy::default()).state));
    for log in [&log, &unfinished] {
        assert_eq!(validator.iter_errors(log).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
    }
    assert!(!validator.is_valid(&json!({"version": "2.1.0"})));
    assert_eq!(unfinished["runs"][0]["invocations"][0]["executionSuccessful"], false);
    let results = log["runs"][0]["results"].as_array().unwrap().iter().map(|result| {
        let place = &result["locations"][0]["physicalLocation"];
        json!([result["properties"]["id"], result["level"], place["artifactLocation"]["uri"], place["region"]])
    });
    let lines = json!({"startLine": 3, "endLine": 5});
    let expected = [json!(["F5", "error", ".", null]), json!(["F4", "warning", "src/%C3%A9%20c.rs", lines])];
    assert_eq!(results.collect::<Vec<_>>(), expected);
}

#[test]
fn a_fingerprint_survives_a_moved_line_and_tells_twins_apart() {
    let of = |findings: &[&str]| {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(findings));
        public::fingerprints(&sim.state).into_values().collect::<Vec<_>>()
    };
    let (first, later) = (of(&["[nit] [a.rs:1] Unused.", "[nit] [a.rs:9] Unused."]), of(&["[nit] [a.rs:4] Unused."]));
    assert!(first[0] == later[0] && first[0] != first[1]);
}

#[test]
fn a_retired_loop_is_named_in_its_advice_until_it_is_no_longer_retired() {
    let sim = disputed();
    let (id, mut status) = (sim.state.id(), super::status::Status::of(&sim.state, None));
    status.set_retired_by(&sim.state, Some("later".into()));
    let advice = status.next_step.clone().unwrap();
    assert!(advice.contains(&format!("`loop waive --id {id}`")) && advice.contains(&format!("`loop resume {id}`")));
    status.set_retired_by(&sim.state, None);
    assert!(status.next_step.unwrap().contains("`loop resume`"));
}
