use super::*;
use crate::model::turn::Hold;
use crate::rules::machine::self_start::{SelfStart, Sighting, StepBack};

const FAULT: &str = "[P1] [a.rs:1] It divides by zero.";

impl Sim {
    /// Starts the same loop as a hook would, with a quiet time of two minutes.
    pub fn by_hook(mut self) -> Self {
        let terms = SelfStart { quiet_time: Duration::from_mins(2), prompt: self.cursor(false), leaving: None };
        let Loop { id, protocol, setup, policy, seats, .. } = self.state;
        let setup = Setup { self_start: Some(terms), ..setup };
        Self { state: Loop::start(id, protocol, setup, policy, seats, self.now).0, ..self }
    }

    pub fn users_prompt(&mut self) -> Input {
        Input::Sighting(Sighting::Prompt(self.cursor(false).offset))
    }

    fn prompted(&mut self) {
        let prompt = self.users_prompt();
        self.input(prompt);
    }

    fn rest(&mut self, seconds: u64, answer: Option<&str>) -> Result<(), Refusal> {
        self.input(Input::Sighting(Sighting::AtRest));
        self.wait(seconds);
        self.try_input(Input::Sighting(Sighting::QuietOver(answer.map(Into::into))))
    }

    #[track_caller]
    fn assert_stepped_back(&self, why: StepBack) {
        assert_eq!(self.reason(), &Reason::SteppedBack(why));
        assert!(self.notices().is_empty() && self.state.requests.is_empty() && !self.state.awaits_user());
        assert!(self.entry().passes.is_empty() && self.state.rounds().all(|round| !round.void));
    }
}

fn quiet() -> Sim {
    Sim::new(&[Role::Required; 2], Policy { max_cycles: 2, ..Policy::default() }).by_hook()
}

fn asked() -> Sim {
    let mut sim = quiet();
    sim.rest(120, Some("Done.")).unwrap();
    sim
}

fn reviewing() -> Sim {
    let mut sim = asked();
    sim.worker_ready("");
    sim
}

fn fixing() -> Sim {
    let mut sim = reviewing();
    sim.answer(R1, &issues(&[FAULT]));
    sim.answer(R2, PASS);
    sim
}

#[test]
fn a_prompt_or_a_draft_begins_the_quiet_time_anew() {
    let mut sim = quiet();
    assert_eq!(sim.rest(119, Some("Done.")), Err(Refusal::Stale));
    sim.prompted();
    assert_eq!(sim.rest(119, Some("Done.")), Err(Refusal::Stale));
    sim.input(Input::Sighting(Sighting::InUse));
    assert_eq!(sim.rest(119, Some("Done.")), Err(Refusal::Stale));
    assert!(sim.state.requests.is_empty() && sim.state.stopwatch.read(sim.now).is_zero());
    sim.rest(1, Some("Done.")).unwrap();
    assert_eq!(sim.request(WORKER).ask, Ask::Report);
}

#[test]
fn the_worker_is_not_asked_after_a_question_or_a_turn_without_an_answer() {
    for (answer, why) in [(Some("Done. Should [] be an error?"), StepBack::Question), (None, StepBack::NotReady)] {
        let mut sim = quiet();
        sim.rest(120, answer).unwrap();
        sim.assert_stepped_back(why);
    }
}

#[test]
fn the_worker_may_decline_and_is_never_told_to_finish() {
    for (answer, why) in [("not ready", StepBack::NotReady), ("Which database?", StepBack::Question)] {
        let mut sim = asked();
        assert!(sim.prompt(WORKER).contains("\"not ready\"") && !sim.prompt(WORKER).contains("finish it"));
        sim.answer(WORKER, answer);
        sim.assert_stepped_back(why);
    }
}

#[test]
fn a_report_that_lacks_only_its_ready_line_gets_one_reminder() {
    let mut sim = asked();
    sim.answer(WORKER, "## Validation\n\n3 passed");
    assert!(sim.request(WORKER).ask == Ask::Reminder && !sim.prompt(WORKER).contains("finish it"));
    sim.answer(WORKER, "## Validation\n\n3 passed");
    sim.assert_stepped_back(StepBack::NotReady);
}

/// The user has sent a prompt while both reviewers are at work.
fn leaving() -> Sim {
    let mut sim = reviewing();
    sim.deliver(R1);
    sim.deliver(R2);
    sim.prompted();
    sim
}

#[test]
fn a_prompt_before_any_reviewer_is_asked_ends_the_loop_at_once() {
    let mut sim = reviewing();
    sim.prompted();
    sim.assert_stepped_back(StepBack::UserWorks);
}

#[test]
fn a_review_that_is_under_way_is_recorded_and_the_worker_hears_nothing_of_it() {
    for max_cycles in [1, 2] {
        let mut sim = leaving();
        sim.state.policy.max_cycles = max_cycles;
        sim.answer(R1, &issues(&[FAULT]));
        sim.answer(R2, PASS);
        sim.assert_stepped_back(StepBack::UserWorks);
        assert_eq!((sim.status(1), sim.entry().findings.len()), ("open", 1));
    }
}

#[test]
fn a_pass_counts_after_a_prompt_or_a_clear_and_no_closing_prompt_follows() {
    let mut cleared = reviewing();
    cleared.deliver(R1);
    cleared.input(Input::Sighting(Sighting::Obstacle(StepBack::WorkerLeft)));
    for mut sim in [leaving(), cleared] {
        sim.state.policy.on_clean = Some("Push.".into());
        sim.answer(R1, PASS);
        sim.answer(R2, PASS);
        assert!(sim.is_clean() && sim.state.requests.is_empty() && sim.notices().is_empty());
        assert_eq!(sim.entry().passes.len(), 1);
    }
}

#[test]
fn a_reviewer_that_fails_or_needs_the_user_meanwhile_costs_the_pass_and_calls_nobody() {
    for event in [SeatEvent::Failed(Failure::Silent), SeatEvent::Activity(Activity::Held(Hold::Dialog))] {
        for (answer, findings) in [(PASS.to_owned(), 0), (issues(&[FAULT]), 1)] {
            let mut sim = leaving();
            sim.event(R1, event.clone());
            sim.wait(5);
            sim.answer(R2, &answer);
            sim.assert_stepped_back(StepBack::UserWorks);
            assert_eq!(sim.entry().findings.len(), findings);
        }
    }
}

#[test]
fn a_fix_that_never_gets_its_ready_line_calls_nobody() {
    let mut sim = fixing();
    sim.answer(WORKER, "not ready");
    sim.answer(WORKER, "not ready");
    sim.assert_stepped_back(StepBack::NotReady);
    assert_eq!(sim.status(1), "open");
}

#[test]
fn a_user_who_goes_on_working_after_a_question_about_a_fix_is_not_called_again() {
    for answer in ["Renamed.", "Renamed. Shall I commit it?"] {
        let mut sim = fixing();
        sim.answer(WORKER, "Should it return zero?");
        sim.prompted();
        sim.assisted(WORKER, answer);
        sim.assert_stepped_back(StepBack::UserWorks);
    }
}

#[test]
fn a_waiting_loop_says_what_it_waits_for() {
    let advice = quiet().state.next_step().unwrap();
    assert!(advice.contains("at rest for 2m") && advice.contains("`loop ready`"), "{advice}");
}

#[test]
fn an_edit_in_mid_review_gives_no_pass_and_no_second_review() {
    let mut sim = reviewing();
    sim.content += 1;
    sim.answer(R1, PASS);
    sim.answer(R2, PASS);
    sim.assert_stepped_back(StepBack::FilesChanged);
}

#[test]
fn a_user_who_interrupts_clears_or_quits_the_worker_is_not_called() {
    let mut sim = fixing();
    sim.end_turn(WORKER, Ending::Interrupted, None);
    sim.assert_stepped_back(StepBack::UserWorks);
    for event in [SeatEvent::Cleared, SeatEvent::Failed(Failure::Lost("it has exited".into()))] {
        let mut sim = fixing();
        sim.event(WORKER, event);
        sim.assert_stepped_back(StepBack::WorkerLeft);
    }
}

#[test]
fn a_draft_holds_the_findings_back_without_an_alert() {
    let mut sim = fixing();
    sim.event(WORKER, SeatEvent::Activity(Activity::Held(Hold::Draft)));
    sim.wait(3600);
    assert!(sim.state.is_running() && sim.notices().is_empty());
    sim.wait(12 * 3600);
    sim.assert_stepped_back(StepBack::UserWorks);
}

#[test]
fn the_users_answer_to_a_question_about_a_fix_keeps_the_loop() {
    let mut sim = fixing();
    sim.answer(WORKER, "Should it return zero?");
    sim.prompted();
    sim.content += 1;
    sim.assisted(WORKER, &sim.report(""));
    sim.answer(R1, PASS);
    sim.answer(R2, PASS);
    assert!(sim.is_clean() && sim.notices().is_empty());
}

#[test]
fn findings_that_outlast_the_cycles_still_call_the_user() {
    let mut sim = fixing();
    sim.worker_fixes();
    sim.answer(R1, &issues(&[FAULT]));
    sim.answer(R2, PASS);
    assert_eq!((sim.reason(), sim.notices()), (&Reason::CycleLimit, vec![NoticeKind::Escalated]));
}

#[test]
fn an_order_makes_it_the_users_own_loop() {
    let mut sim = quiet();
    sim.order(Order::Ready { summary: None, validation: Some("Ran it.".into()) });
    let prompt = sim.users_prompt();
    assert_eq!(sim.try_input(prompt), Err(Refusal::Stale));
    sim.answer(R1, PASS);
    sim.answer(R2, PASS);
    assert_eq!(sim.notices(), [NoticeKind::Clean]);
}
