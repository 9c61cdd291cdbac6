//! What the keys and the mouse do.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::config::SeatSpec;
use crate::rules::machine::steering::Order;
use crate::tui::app::Page;
use crate::tui::picker::Preset;

const ID: &str = "--id=260101-000000-abcd";
const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

impl Harness {
    fn listed_findings(&self) -> Vec<usize> {
        self.app.listing().rows.iter().map(|row| row + 1).collect()
    }

    /// Uses the mouse on the first place where the words show.
    fn point_at(&mut self, words: &str, kind: MouseEventKind) {
        let screen = self.screen((140, 12));
        let found = screen.lines().zip(0..).find_map(|(line, row)| Some((row, &line[..line.find(words)?])));
        let (row, before) = found.unwrap_or_else(|| panic!("no {words:?} in\n{screen}"));
        let column = before.chars().count() as u16 - 1;
        self.input(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
    }
}

#[test]
fn branches_that_need_the_user_come_first_and_the_selection_stays_on_its_branch() {
    let order = |harness: &Harness| {
        harness.app.branches.iter().map(|it| harness.app.lead(it).status.short_id().to_owned()).collect::<Vec<_>>()
    };
    let mut harness = Harness::listing(&[named(clean(), "a", "aaaa"), named(fixing(), "b", "bbbb")]);
    harness.update(&[named(clean(), "a", "aaaa"), named(fixing(), "b", "bbbb"), named(escalated(), "c", "cccc")]);
    assert_eq!(order(&harness), ["cccc", "bbbb", "aaaa"]);
    assert_eq!(harness.keys("p").commands(), ["pause --id=260101-000000-bbbb"]);
}

#[test]
fn a_loop_without_a_router_asks_to_be_resumed() {
    let mut harness = Harness::listing(&[fixing()]);
    harness.loops[0].1 = None;
    harness.send_loops(vec!["damaged".into()]);
    assert!(harness.shows("is dead; run `loop resume`") && harness.shows("1 loop unreadable"));
    assert_eq!(harness.keys("r").commands(), [format!("resume {ID}")]);
}

#[test]
fn an_escalation_brings_its_screen_and_going_on_leaves_it() {
    let (mut harness, mut sim) = (Harness::opened(fixing()), escalated());
    harness.update(std::slice::from_ref(&sim));
    assert_eq!(harness.app.page, Page::Escalation);
    sim.waive(2);
    harness.update(std::slice::from_ref(&sim));
    assert!(harness.shows("Nothing blocks any more"));
    sim.order(Order::Resume);
    harness.update(&[sim]);
    assert_eq!(harness.app.page, Page::Seats);
}

#[test]
fn each_way_out_of_an_escalation_is_the_command_of_that_name() {
    for (keys, command) in [
        ("e", format!("extend {ID}")),
        ("w--no\n", format!("waive {ID} F2 --reason=--no")),
        ("u", format!("uphold(findingid(2)) {ID}")),
        ("xy", format!("stop {ID}")),
    ] {
        assert_eq!(Harness::opened(escalated()).keys(keys).commands(), [command]);
    }
}

#[test]
fn stopping_asks_first_and_a_waiver_needs_a_reason() {
    for keys in ["x", "x\n", "xn", "x\x1b", "w\n", "w  \n", "wLater\x1b"] {
        assert!(Harness::opened(escalated()).keys(keys).tasks.is_empty(), "{keys:?}");
    }
}

#[test]
fn a_repeated_key_gives_one_order_and_typed_words_wait_their_turn() {
    let mut harness = Harness::opened(escalated()).keys("eeem-x\n");
    assert!(harness.tasks.len() == 1 && harness.shows("Add a note"));
    harness.app.update(Message::Done("Done.".into()));
    assert_eq!(harness.keys("\n").commands()[1], format!("note {ID} -- -x"));
}

#[test]
fn a_paste_is_text_and_never_keys() {
    let mut harness = Harness::opened(escalated());
    harness.input(Input::Paste("exyq".into()));
    assert!(harness.tasks.is_empty() && !harness.app.closed);
    let mut harness = harness.keys("m");
    harness.input(Input::Paste("two\nlines\x07".into()));
    assert_eq!(harness.keys("\n").commands(), [format!("note {ID} -- two lines")]);
}

#[test]
fn a_clean_loop_takes_no_order_but_its_report_is_copied() {
    assert_eq!(
        Harness::opened(clean()).keys("premsxy").tasks,
        [Task::OnLoop("260101-000000-abcd".into(), super::LoopTask::CopyReport)]
    );
}

#[test]
fn a_pass_is_stale_for_as_long_as_the_files_differ() {
    let mut harness = Harness::listing(&[clean()]);
    assert!(harness.shows("✓ yes") && harness.shows("✓ clean"));
    harness.app.update(surveyed(&clean().state, CheckResult::Stale));
    assert!(harness.shows("✗ no") && harness.shows("12 lines"));
    assert!(harness.shows("≠ stale") && harness.shows("changed since this pass: a.rs") && !harness.shows("✓ clean"));
    let mut harness = harness.keys("\n");
    assert!(harness.shows("≠ stale"));
    harness.app.update(surveyed(&clean().state, CheckResult::Clean));
    assert!(harness.shows("✓ clean") && !harness.shows("stale"));
}

#[test]
fn enter_goes_to_the_selected_seats_pane() {
    let pane = fixing().state.seats()[1].pane().unwrap().clone();
    assert_eq!(Harness::opened(fixing()).keys("j\n").tasks, [Task::Jump(pane)]);
}

#[test]
fn the_seat_that_needs_the_user_is_selected() {
    let pane = at_a_dialog().state.seats()[1].pane().unwrap().clone();
    let mut harness = Harness::opened(Sim::reviewing(Policy::default()));
    harness.update(&[at_a_dialog()]);
    for mut harness in [harness, Harness::opened(at_a_dialog())] {
        assert!(harness.shows("shows a dialog; answer it"));
        assert_eq!(harness.keys("\n").tasks, [Task::Jump(pane.clone())]);
    }
}

#[test]
fn minor_findings_can_be_finished_accepted_or_waived_by_place() {
    for (keys, command) in [
        ("f", format!("finish {ID}")),
        ("aLater\n", format!("accept {ID} --reason=Later")),
        ("jWLater\n", format!("waive {ID} F1,F3 --reason=Later")),
    ] {
        assert_eq!(Harness::opened(nits()).keys(keys).commands(), [command]);
    }
}

#[test]
fn an_escalation_offers_no_key_that_would_be_refused() {
    assert!(Harness::opened(nits()).keys("rW").commands().is_empty());
    assert!(Harness::opened(escalated()).keys("f").commands().is_empty());
    let mut changed = Harness::opened(nits());
    changed.app.update(Message::AsReviewed("260101-000000-abcd".into(), false));
    assert!(changed.shows("finish") && !changed.shows("accept"));
}

#[test]
fn a_dropped_dispute_does_not_look_like_a_fix() {
    let mut sim = fixing();
    sim.content += 1;
    sim.worker_ready("- F2: disputed - the caller logs it");
    sim.answer(R1, PASS);
    sim.answer(R2, PASS);
    let mut harness = Harness::opened(sim).keys("2");
    assert!(harness.shows("F2  P2   – dropped") && harness.shows("F1  P1   ✓ closed"));
}

#[test]
fn the_editor_opens_at_the_marked_line() {
    let place = Harness::opened(escalated()).keys("o").app.editing.unwrap();
    assert_eq!((place.path.to_str(), place.line), (Some("/repo/src/stats.rs"), 4));
}

#[test]
fn findings_are_filtered_by_severity_reviewer_status_and_words() {
    let cases: [(&str, &[usize]); 8] = [
        ("\t\t", &[2, 1, 3]),
        ("2SS", &[2]),
        ("2SSSS", &[2, 1, 3]),
        ("2RR", &[3]),
        ("2T", &[1, 3]),
        ("2TR", &[1]),
        ("2/CALLER logs\n", &[2]),
        ("2S/nothing\n\x1b", &[2, 1, 3]),
    ];
    for (keys, findings) in cases {
        assert_eq!(Harness::opened(escalated()).keys(keys).listed_findings(), findings, "{keys:?}");
    }
}

#[test]
fn the_mouse_selects_scrolls_and_presses() {
    let mut harness = Harness::opened(escalated());
    harness.point_at("2 Findings", CLICK);
    harness.point_at("F3", CLICK);
    assert_eq!((harness.app.page, harness.app.listing().selected), (Page::Findings, 2));
    harness.point_at("▌F3", MouseEventKind::ScrollUp);
    assert_eq!(harness.app.listing().selected, 1);
    harness.point_at("cycle 1  raised", MouseEventKind::ScrollDown);
    assert!(harness.screen((140, 12)).contains("↑↓ more"));
    harness.point_at("q quit", CLICK);
    assert!(harness.app.closed);
}

#[test]
fn the_picker_by_default_takes_this_worktrees_agent_and_resets_nothing() {
    let mut harness = Harness::listing(&[]);
    assert!(harness.shows("No pane of yours is reset"));
    assert_eq!(harness.keys("\n").commands(), ["--worker=%2 --reviewer=new:claude --max-cycles=3"]);
}

#[test]
fn the_picker_passes_on_all_six_answers_and_says_what_is_reset() {
    let mut harness = Harness::listing(&[]).keys("jljljhjljl");
    assert!(harness.shows("%3 will be reset before each review"));
    let flags = "--worker=%2 --reviewer=%3 --optional-reviewer=new:codex --max-cycles=2 --no-evidence --allow-commands";
    assert_eq!(harness.keys("\n").commands(), [flags]);
}

#[test]
fn the_picker_starts_from_flags_and_settings_and_offers_no_pane_of_another_loop() {
    let (mut found, preset) = (discovery(), Preset { max_cycles: Some(7), ..Preset::default() });
    found.panes[2].serves = Some("260101-000000-abcd".into());
    let worktree = found.panes[3].worktree.as_mut().unwrap();
    (worktree.reviewers, worktree.policy.evidence) = (vec![SeatSpec::Pane("dev:2".into())], false);
    let mut harness = Harness::of(App::picking(preset));
    harness.app.update(Message::Discovered(found));
    assert!(harness.shows("dev:2 will be reset") && harness.shows("in loop abcd"));
    let harness = harness.keys("jjjjl\n");
    assert!(harness.app.closed && harness.tasks.is_empty());
    assert_eq!(harness.app.picked.unwrap().flags(), ["--worker=%3", "--max-cycles=7", "--no-evidence"]);
}

#[test]
fn a_branch_is_one_row_and_its_loops_are_its_history() {
    let mut harness = Harness::listing(&[named(fixing(), "api", "bbbb"), named(clean(), "api", "aaaa")]);
    assert!(harness.shows("1 of 1") && harness.shows("worker") && !harness.shows("clean"));
    let mut harness = harness.keys("\n6");
    assert!(harness.shows("aaaa  · passed"));
    assert_eq!(harness.keys("j\n").app.current().unwrap().status().short_id(), "aaaa");
}

#[test]
fn a_pass_is_not_called_clean_until_its_branch_has_been_looked_at() {
    let mut harness = Harness::listing(&[clean()]);
    harness.app.surveys.clear();
    assert!(harness.shows("· passed") && !harness.shows("clean") && !harness.shows("yes"));
}

#[test]
fn the_next_step_offers_only_the_agents_in_the_branchs_worktree() {
    for (project, commands) in [("web", &["--worker=%1 --reviewer=new:codex --max-cycles=3"][..]), ("docs", &[])] {
        let mut harness = Harness::listing(&[named(clean(), project, "aaaa")]);
        harness.app.update(surveyed(&harness.loops[0].0, CheckResult::Stale));
        assert!(harness.shows("s start review"));
        assert_eq!(harness.keys("s\n").commands(), commands);
    }
    assert_eq!(Harness::listing(&[escalated()]).keys("s").app.page, Page::Escalation);
}

#[test]
fn many_nits_are_folded_until_they_are_asked_for() {
    for (keys, findings) in [("", &[3][..]), ("2", &[3]), ("2z", &[3, 1, 2, 4]), ("2/comma\n", &[2])] {
        assert_eq!(Harness::opened(many_nits()).keys(keys).listed_findings(), findings, "{keys:?}");
    }
}

#[test]
fn both_answers_of_an_unconfirmed_pass_are_read_and_accepted() {
    let mut harness = Harness::opened(unconfirmed());
    assert!(harness.shows("Its review") && harness.shows("Asked to confirm"));
    assert_eq!(harness.keys("aFine\n").commands(), [format!("accept {ID} --reason=Fine")]);
}

#[test]
fn a_letter_means_one_thing_on_every_screen() {
    let mut meanings = std::collections::BTreeMap::new();
    for (name, harness) in screens() {
        for binding in harness.app.bindings() {
            if let KeyCode::Char(letter) = binding.key {
                assert_eq!(*meanings.entry(letter).or_insert(binding.action), binding.action, "{letter} in {name}");
            }
        }
    }
}
