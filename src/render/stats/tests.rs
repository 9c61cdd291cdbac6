use serde_json::json;

use super::Stats;
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::price::Price;
use crate::model::seat::Role;
use crate::model::turn::Failure;
use crate::render::report::tests::disputed;
use crate::rules::machine::SeatEvent;
use crate::rules::machine::tests::{PASS, R1, R2, Sim, issues};

fn stats(sims: &[Sim]) -> Stats {
    let mut stats = Stats::default();
    sims.iter().for_each(|sim| stats.add(&sim.state));
    stats.ranked()
}

fn clean() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.deliver(R1);
    sim.event(R1, SeatEvent::Billed(0.25));
    sim.wait(75);
    sim.answer(R1, PASS);
    sim
}

#[test]
fn each_finding_counts_by_what_became_of_it() {
    let stats = json!(stats(&[disputed(), clean(), Sim::reviewing(Policy::default())]));
    let figures = ["reviews", "findings", "fixed", "disputed", "waived", "open", "unique", "seconds", "withoutUsd"];
    assert_eq!(json!(figures.map(|name| &stats["reviewers"][0][name])), json!([3, 5, 1, 2, 1, 2, 0, 75, 2]));
    let ended = json!({"clean": 1, "escalated": 1, "running": 1});
    assert_eq!(stats["loops"], json!({"total": 3, "ended": ended, "cycles": {"1": 1, "2": 1}}));
}

#[test]
fn a_finding_is_unique_unless_another_reviewer_raised_it_too() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, &issues(&["[P1] [a.rs:1-4] It divides by zero.", "[P2] [a.rs:9] It leaks.", "[P2] [b.rs:1] Slow."]));
    sim.answer(R2, &issues(&["[P1] [./a.rs:3] The divisor may be 0."]));
    sim.worker_fixes();
    sim.answer(R1, PASS);
    sim.answer(R2, &issues(&["[P2] [a.rs:9] F2 still stands."]));
    let stats = stats(&[sim]);
    assert_eq!((stats.reviewers[0].findings, stats.reviewers[0].unique), (4, 1));
}

#[test]
fn a_finding_on_the_lines_of_another_reviewers_repeat_is_not_unique() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.state.seats_mut()[2].runner = "two".into();
    sim.worker_ready("");
    sim.answer(R1, &issues(&["[P1] [a.rs:2] It divides by zero."]));
    sim.answer(R2, PASS);
    sim.worker_fixes();
    sim.answer(R1, &issues(&["[P1] [a.rs:2] It divides by zero."]));
    sim.answer(R2, &issues(&["[P1] [a.rs:2] The divisor may be 0."]));
    let rows = stats(&[sim]).reviewers;
    assert_eq!(rows.iter().map(|row| (row.unique, row.compared)).collect::<Vec<_>>(), [(0, 1); 2]);
}

#[test]
fn a_review_whose_other_reviewer_was_skipped_has_no_unique_finding() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.worker_ready("");
    sim.event(R2, SeatEvent::Failed(Failure::Silent));
    sim.answer(R1, &issues(&["[P1] [a.rs:1] It divides by zero."]));
    let row = &stats(&[sim]).reviewers[0];
    assert_eq!((row.findings, row.compared, row.unique), (1, 0, 0));
}

#[test]
fn a_price_estimates_only_what_the_agent_did_not_report() {
    let mut dear = clean();
    dear.state.setup_mut().branch = Some("dear".into());
    let price = Price { input: 1000.0, cached: Some(100.0), output: 10_000.0 };
    let mut stats = Stats::new(dear.state.seats().iter().map(|seat| (seat.runner.clone(), price)).collect(), false);
    stats.add(&Sim::reviewing(Policy::default()).state);
    stats.add(&dear.state);
    let stats = stats.ranked();
    let spends = [&stats.reviewers[0].cost.spend, &stats.branches[0].spend, &stats.branches[1].spend, &stats.total];
    assert_eq!(spends.map(|it| it.known.dollars().unwrap()), ["$0.25", "~$0.42", "~$0.17", "~$0.59"]);
    assert!(stats.to_string().contains("~ An estimate"));
}

#[test]
fn the_users_chat_with_the_worker_is_no_cost_of_the_loop() {
    let mut sim = Sim::fixing(Policy::default());
    sim.answer(SeatId::WORKER, "Which way should I fix it?");
    let before = sim.state.tokens();
    sim.assisted(SeatId::WORKER, "The weather is fine.");
    assert_eq!(sim.state.tokens(), before);
    sim.assisted(SeatId::WORKER, &sim.report("- F1: fixed - as you said"));
    assert_eq!(sim.state.tokens(), before + 100);
}

#[test]
fn the_tables_fit_eighty_columns() {
    let mut stats = stats(&[disputed(), clean(), clean()]);
    stats.reviewers[0].cost.model = Some("a-vendor/a-model-with-a-very-long-name".into());
    let text = stats.to_string();
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    insta::assert_snapshot!(text);
}
