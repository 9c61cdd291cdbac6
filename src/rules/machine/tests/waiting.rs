use super::*;
use crate::model::turn::Hold;

fn impatient() -> Policy {
    Policy { reply_timeout: Duration::from_secs(60), max_wait: Duration::from_hours(2), ..Policy::default() }
}

fn limited(until: Option<Time>) -> Ending {
    Ending::Limited { message: "429".into(), until }
}

#[test]
fn a_hold_stops_the_clock_tells_the_person_once_and_clears_by_itself() {
    for hold in [Hold::Dialog, Hold::Draft, Hold::Scrolled, Hold::Compacting] {
        let mut sim = Sim::reviewing(impatient());
        sim.event(R1, SeatEvent::Activity(Activity::Held(hold)));
        sim.wait(1);
        assert_eq!(sim.state.needs_you(), None);
        sim.wait(600);
        sim.order(Order::Resume);
        sim.wait(1);
        sim.wait(600);
        assert!(sim.state.needs_you().unwrap().contains("%1"));
        sim.answer(R1, PASS);
        assert_eq!(sim.notices(), [NoticeKind::NeedsYou, NoticeKind::Clean]);
    }
}

#[test]
fn a_draft_that_never_goes_escalates_in_the_end() {
    let mut sim = Sim::reviewing(impatient());
    sim.event(R1, SeatEvent::Activity(Activity::Held(Hold::Draft)));
    sim.wait(7200);
    assert_eq!(sim.reason(), &Reason::SeatFailed(R1, Failure::WaitedTooLong));
}

#[test]
fn the_reply_timeout_bounds_silence_and_not_work() {
    let mut sim = Sim::reviewing(impatient());
    sim.deliver(R1);
    sim.wait(36_000);
    sim.event(R1, SeatEvent::Activity(Activity::Silent { since: sim.now }));
    sim.wait(59);
    assert!(sim.state.is_running());
    sim.wait(1);
    assert_eq!(sim.reason(), &Reason::SeatFailed(R1, Failure::Silent));
}

#[test]
fn a_limit_backs_off_doubling_spends_no_cycle_and_is_told_once() {
    let mut sim = Sim::reviewing(Policy { max_cycles: 1, ..impatient() });
    for seconds in [10, 20, 40] {
        sim.end_turn(R1, limited(None), None);
        sim.wait(seconds - 1);
        assert!(!sim.state.may_send(sim.request(R1), sim.now));
        sim.wait(1);
    }
    sim.answer(R1, PASS);
    assert_eq!(sim.notices(), [NoticeKind::NeedsYou, NoticeKind::Clean]);
}

#[test]
fn a_limit_with_a_stated_time_is_waited_out_until_then() {
    let mut sim = Sim::fixing(impatient());
    let until = sim.now + Duration::from_hours(1);
    sim.end_turn(WORKER, limited(Some(until)), None);
    assert_eq!((sim.request(WORKER).ask, sim.request(WORKER).not_before), (Ask::Fix, Some(until)));
    assert!(sim.prompt(WORKER).contains("It divides by zero."));
}

#[test]
fn a_review_that_quotes_a_limit_is_a_review() {
    let mut sim = Sim::reviewing(impatient());
    sim.answer(R1, &issues(&["[P2] [a.rs:1] \"You've hit your usage limit. Try again in 3s\" (429) is not handled."]));
    assert_eq!(sim.state.phase(), Phase::Fixing);
}

#[test]
fn a_request_that_a_compaction_swallowed_is_asked_again_once() {
    let mut sim = Sim::reviewing(impatient());
    let first = sim.request(R1).id;
    sim.end_turn(R1, Ending::Swallowed, None);
    let second = sim.request(R1).id;
    sim.end_turn(R1, Ending::Swallowed, None);
    sim.wait(3);
    assert!(first != second && second == sim.request(R1).id && sim.state.needs_you().is_some());
}

#[test]
fn a_pass_given_while_subagents_work_waits_for_the_turn_that_follows() {
    let mut sim = Sim::reviewing(impatient());
    sim.end_turn(R1, Ending::Answered(PASS.into()), Some(Background::Subagents));
    sim.wait(3600);
    sim.answer(R1, &issues(&["[P1] [a.rs:1] My agent found this."]));
    assert_eq!(sim.state.phase(), Phase::Fixing);
}

#[test]
fn findings_outlast_a_later_turn_without_a_verdict_but_a_pass_does_not() {
    for (first, next) in [(issues(&["[P1] [a.rs:1] Wrong."]), WORKER), (PASS.to_owned(), R1)] {
        let mut sim = Sim::reviewing(impatient());
        sim.end_turn(R1, Ending::Answered(first.into()), Some(Background::Commands));
        sim.answer(R1, "The tests have finished.");
        assert_eq!(sim.state.requests[0].seat, next);
    }
}

#[test]
fn an_optional_reviewer_is_not_waited_for_through_a_long_limit() {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], impatient());
    sim.worker_ready("");
    sim.answer(R1, PASS);
    sim.end_turn(R2, limited(Some(sim.now + Duration::from_hours(1))), None);
    assert!(sim.is_clean() && sim.state.stop_reason().unwrap().contains("skipped"));
}

#[test]
fn a_provisional_verdict_stands_if_no_turn_follows() {
    let mut sim = Sim::reviewing(impatient());
    sim.end_turn(R1, Ending::Answered(PASS.into()), Some(Background::Commands));
    sim.wait(30);
    assert!(!sim.is_clean());
    sim.wait(30);
    assert!(sim.is_clean());
}

#[test]
fn a_worker_is_not_reminded_while_its_command_runs_and_its_ready_line_counts() {
    let mut sim = Sim::fixing(impatient());
    sim.end_turn(WORKER, Ending::Answered("The tests are running.".into()), Some(Background::Commands));
    sim.wait(300);
    assert_eq!(sim.request(WORKER).ask, Ask::Fix);
    sim.end_turn(WORKER, Ending::Answered(sim.report("").into()), Some(Background::Commands));
    assert_eq!(sim.state.cycle(), 2);
}

#[test]
fn an_interrupted_reviewer_waits_for_its_person_who_can_have_it_asked_again() {
    let mut sim = Sim::reviewing(impatient());
    sim.end_turn(R1, Ending::Interrupted, None);
    sim.wait(3);
    assert!(sim.state.needs_you().unwrap().contains("interrupted"));
    sim.order(Order::AskAgain);
    assert_eq!(sim.request(R1).stage, Stage::Waiting);
}

#[test]
fn a_prompt_is_never_pasted_once_enter_was_tried() {
    let mut sim = Sim::reviewing(impatient());
    let (id, pasted) = (sim.request(R1).id, SeatEvent::Intent(Stage::Pasted { at: sim.now }));
    sim.event(R1, pasted.clone());
    sim.event(R1, SeatEvent::Intent(Stage::Entered { at: sim.now }));
    sim.order(Order::Resume);
    assert_eq!(sim.try_input(Input::Seat(id, pasted)), Err(Refusal::Stale));
}

#[test]
fn a_limit_that_is_days_off_is_shown_with_its_date() {
    let mut sim = Sim::reviewing(Policy { max_wait: Duration::from_hours(100), ..impatient() });
    sim.end_turn(R1, limited(Some(sim.now + Duration::from_hours(60))), None);
    assert!(sim.state.needs_you().unwrap().contains("2026-01-03 12:00:00 UTC"));
}

#[test]
fn a_limit_beyond_max_wait_goes_to_the_user_at_once() {
    let mut sim = Sim::reviewing(impatient());
    sim.end_turn(R1, limited(Some(sim.now + Duration::from_hours(60))), None);
    assert!(matches!(sim.reason(), Reason::SeatFailed(R1, Failure::LongLimit { .. })));
    assert_eq!(sim.notices(), [NoticeKind::Escalated]);
    assert!(sim.state.stop_reason().unwrap().contains("2026-01-03 12:00 UTC"));
}

fn sleep_overnight(sim: &mut Sim) {
    let night = Duration::from_hours(9);
    sim.now += night;
    sim.input(Input::Unwatched(night));
}

#[test]
fn sleep_is_not_silence_and_the_silence_around_it_still_counts() {
    let mut sim = Sim::reviewing(impatient());
    sim.deliver(R1);
    sim.event(R1, SeatEvent::Activity(Activity::Silent { since: sim.now }));
    sim.wait(30);
    sleep_overnight(&mut sim);
    sim.wait(29);
    assert!(sim.state.is_running());
    sim.wait(1);
    assert_eq!(sim.reason(), &Reason::SeatFailed(R1, Failure::Silent));
}

#[test]
fn sleep_is_neither_waiting_nor_time_spent() {
    let policy = Policy { max_time: Some(Duration::from_hours(1)), ..impatient() };
    let (mut held, mut throttled) = (Sim::reviewing(policy.clone()), Sim::reviewing(policy));
    held.event(R1, SeatEvent::Activity(Activity::Held(Hold::Dialog)));
    throttled.end_turn(R1, limited(None), None);
    for mut sim in [held, throttled] {
        sleep_overnight(&mut sim);
        sim.wait(3599);
        assert!(sim.state.is_running());
        sim.wait(1);
        assert_eq!(sim.reason(), &Reason::TimeCap);
    }
}
