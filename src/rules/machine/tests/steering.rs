use super::*;
use crate::model::policy::Adjustment;
use crate::model::review::Severity;

fn at_the_limit() -> Sim {
    Sim::fixing(Policy { max_cycles: 1, ..Policy::default() })
}

#[test]
fn a_paused_loop_takes_answers_but_sends_nothing() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.deliver(R1);
    sim.order(Order::Pause);
    sim.answer(R1, &issues(&["[P1] [a.rs:1] Wrong."]));
    assert!(!sim.state.may_send(sim.request(WORKER), sim.now));
    sim.order(Order::Resume);
    assert!(sim.state.may_send(sim.request(WORKER), sim.now));
}

#[test]
fn a_note_goes_into_the_next_request_and_no_later_one() {
    let mut sim = Sim::fixing(Policy::default());
    sim.order(Order::Note("Keep the API.".into()));
    assert!(sim.prompt(WORKER).contains("Keep the API."));
    sim.deliver(WORKER);
    sim.order(Order::Note("Mind the cache.".into()));
    sim.worker_fixes();
    assert!(sim.prompt(R1).contains("Mind the cache.") && !sim.prompt(R1).contains("Keep the API."));
}

#[test]
fn at_the_cycle_limit_resume_is_refused_and_extend_sends_the_fix_request() {
    let mut sim = at_the_limit();
    assert_eq!(sim.try_input(Input::Order(Order::Resume)), Err(Refusal::NoCyclesLeft));
    sim.order(Order::Extend(1));
    assert_eq!((sim.request(WORKER).ask, sim.record()["status"].clone()), (Ask::Fix, "running".into()));
}

#[test]
fn after_a_waiver_a_fresh_review_sees_it_even_past_the_last_cycle() {
    let mut sim = at_the_limit();
    sim.waive(1);
    assert!(!sim.is_clean());
    sim.order(Order::Resume);
    assert!(sim.prompt(R1).contains("Not ours."));
    sim.answer(R1, PASS);
    assert!(sim.record()["stopReason"].to_string().contains("waived F1"));
}

#[test]
fn after_a_waiver_the_findings_that_still_block_go_to_the_worker() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &issues(&["[nit] [a.rs:1] Small.", "[P1] [b.rs:1] Large."]));
    sim.order(Order::Waive { findings: vec![], severity: Some(Severity::Nit), reason: "Later.".into() });
    assert!(sim.prompt(WORKER).contains("Large.") && !sim.prompt(WORKER).contains("Small."));
    let again = Order::Waive { findings: vec![FindingId(1)], severity: None, reason: "x".into() };
    assert_eq!(sim.try_input(Input::Order(again)), Err(Refusal::NotOpen(FindingId(1))));
}

#[test]
fn a_stopped_loop_is_recorded_as_escalated_and_resumes_where_it_was() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.deliver(R1);
    let request = sim.request(R1).id;
    sim.order(Order::Stop);
    assert_eq!((sim.record()["status"].clone(), sim.notices()), ("escalated".into(), vec![]));
    sim.order(Order::Resume);
    assert_eq!((sim.request(R1).id, sim.request(R1).stage), (request, Stage::Confirmed));
    assert_eq!(sim.state.steering.iter().map(|it| it.order.as_str()).collect::<Vec<_>>(), ["stopped", "resumed"]);
}

#[test]
fn stopping_an_escalated_loop_keeps_why_it_had_escalated() {
    let mut sim = at_the_limit();
    sim.order(Order::Stop);
    assert!(
        sim.state.stop_reason().unwrap().contains("The last cycle")
            && sim.state.next_step().unwrap().contains("extend")
    );
}

#[test]
fn the_time_cap_leaves_out_pauses_and_must_be_raised_to_go_on() {
    let mut sim = Sim::reviewing(Policy { max_time: Some(Duration::from_secs(100)), ..Policy::default() });
    sim.order(Order::Pause);
    sim.wait(500);
    sim.order(Order::Resume);
    sim.wait(99);
    assert!(sim.state.is_running());
    sim.wait(1);
    assert_eq!(sim.try_input(Input::Order(Order::Resume)), Err(Refusal::CapReached));
    sim.order(Order::Adjust(Adjustment { max_time: Some(Duration::from_secs(200)), ..Adjustment::default() }));
    sim.order(Order::Resume);
    assert!(sim.state.is_running());
}

#[test]
fn the_token_cap_stops_new_requests_but_not_a_pass_that_is_paid_for() {
    let policy = || Policy { max_tokens: Some(150), ..Policy::default() };
    assert_eq!(Sim::fixing(policy()).reason(), &Reason::TokenCap);
    let mut sim = Sim::reviewing(policy());
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
}

#[test]
fn loop_ready_in_mid_turn_counts_when_the_turn_ends() {
    let mut sim = Sim::fixing(Policy::default());
    sim.deliver(WORKER);
    sim.order(Order::Ready { summary: None, validation: None });
    assert_eq!(sim.state.cycle(), 1);
    sim.answer(WORKER, "- F1: fixed - guarded\n\n## Validation\n\n3 passed");
    assert_eq!(sim.record()["cycleRecords"][1]["workerReadySignal"], "loop ready");
}

#[test]
fn loop_ready_frees_a_worker_that_waits_for_its_person() {
    let mut sim = Sim::fixing(Policy::default());
    sim.answer(WORKER, "Which do you prefer?");
    sim.order(Order::Ready { summary: None, validation: Some("Ran it myself.".into()) });
    assert!(sim.prompt(R1).contains("Ran it myself."));
}

#[test]
fn a_replaced_reviewer_is_asked_afresh_and_the_others_verdict_is_kept() {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy::default());
    sim.worker_ready("");
    sim.answer(R1, PASS);
    sim.deliver(R2);
    sim.event(R2, SeatEvent::Failed(Failure::Lost("closed".into())));
    sim.order(Order::Reseat(seat(R2, Role::Required, 9)));
    sim.order(Order::Resume);
    assert!(sim.request(R2).fresh && sim.state.requests.len() == 1);
    sim.answer(R2, PASS);
    assert!(sim.is_clean());
}

#[test]
fn a_doubtful_request_is_looked_for_under_its_tag_before_a_person_has_it_repeated() {
    let mut sim = Sim::fixing(Policy::default());
    sim.event(WORKER, SeatEvent::Intent(Stage::Pasted { at: sim.now }));
    let doubtful = sim.request(WORKER).clone();
    sim.event(WORKER, SeatEvent::Failed(Failure::DeliveryUnknown));
    sim.order(Order::Resume);
    assert_eq!((&sim.request(WORKER).tag, sim.request(WORKER).pasted_at), (&doubtful.tag, doubtful.pasted_at));
}
