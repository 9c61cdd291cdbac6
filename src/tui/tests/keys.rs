//! What the keys and the mouse do.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::config::SeatSpec;
use crate::machine::steering::Order;
use crate::tui::app::Page;
use crate::tui::picker::Preset;
use crate::tui::world::Standing;

const ID: &str = "--id=260101-000000-abcd";
const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

impl Desk {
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
fn loops_that_need_their_person_come_first_and_the_selection_stays_on_its_loop() {
    let order = |desk: &Desk| desk.app.all().iter().map(|it| it.short_id().to_owned()).collect::<Vec<_>>();
    let mut desk = Desk::listing(&[named(clean(), "a", "aaaa"), named(fixing(), "b", "bbbb")]);
    desk.update(&[named(clean(), "a", "aaaa"), named(fixing(), "b", "bbbb"), named(escalated(), "c", "cccc")]);
    assert_eq!(order(&desk), ["cccc", "bbbb", "aaaa"]);
    assert_eq!(desk.keys("p").commands(), ["pause --id=260101-000000-bbbb"]);
}

#[test]
fn a_loop_without_a_router_asks_to_be_resumed() {
    let watched = Watched::new(fixing().state, None, Vec::new());
    assert_eq!(watched.standing, Standing::Dead);
    let mut desk = Desk::listing(&[fixing()]);
    desk.app.take(Message::Loops(Loops { all: vec![watched.into()], faults: vec!["damaged".into()] }));
    assert!(desk.shows("is dead; run `loop resume`") && desk.shows("1 loop unreadable"));
    assert_eq!(desk.keys("r").commands(), [format!("resume {ID}")]);
}

#[test]
fn an_escalation_brings_its_screen_and_going_on_leaves_it() {
    let (mut desk, mut sim) = (Desk::opened(fixing()), escalated());
    desk.update(std::slice::from_ref(&sim));
    assert_eq!(desk.app.page, Page::Escalation);
    sim.waive(2);
    desk.update(std::slice::from_ref(&sim));
    assert!(desk.shows("Nothing blocks any more"));
    sim.order(Order::Resume);
    desk.update(&[sim]);
    assert_eq!(desk.app.page, Page::Seats);
}

#[test]
fn each_way_out_of_an_escalation_is_the_command_of_that_name() {
    for (keys, command) in [
        ("e", format!("extend {ID}")),
        ("w--no\n", format!("waive {ID} F2 --reason=--no")),
        ("xy", format!("stop {ID}")),
    ] {
        assert_eq!(Desk::opened(escalated()).keys(keys).commands(), [command]);
    }
}

#[test]
fn stopping_asks_first_and_a_waiver_needs_a_reason() {
    for keys in ["x", "x\n", "xn", "x\x1b", "w\n", "w  \n", "wLater\x1b"] {
        assert!(Desk::opened(escalated()).keys(keys).errands.is_empty(), "{keys:?}");
    }
}

#[test]
fn a_repeated_key_gives_one_order_and_typed_words_wait_their_turn() {
    let mut desk = Desk::opened(escalated()).keys("eeen-x\n");
    assert!(desk.errands.len() == 1 && desk.shows("Add a note"));
    desk.app.take(Message::Done("Done.".into()));
    assert_eq!(desk.keys("\n").commands()[1], format!("note {ID} -- -x"));
}

#[test]
fn a_paste_is_text_and_never_keys() {
    let mut desk = Desk::opened(escalated());
    desk.input(Input::Paste("exyq".into()));
    assert!(desk.errands.is_empty() && !desk.app.closed);
    let mut desk = desk.keys("n");
    desk.input(Input::Paste("two\nlines\x07".into()));
    assert_eq!(desk.keys("\n").commands(), [format!("note {ID} -- two lines")]);
}

#[test]
fn a_clean_loop_takes_no_order_but_its_report_is_copied() {
    assert_eq!(Desk::opened(clean()).keys("prenxy").errands, [Errand::CopyReport("260101-000000-abcd".into())]);
}

#[test]
fn enter_goes_to_the_selected_seats_pane() {
    let pane = fixing().state.seats[1].pane().unwrap().clone();
    assert_eq!(Desk::opened(fixing()).keys("j\n").errands, [Errand::Jump(pane)]);
}

#[test]
fn the_seat_that_needs_its_person_is_selected() {
    let pane = at_a_dialog().state.seats[1].pane().unwrap().clone();
    let mut desk = Desk::opened(Sim::reviewing(Policy::default()));
    desk.update(&[at_a_dialog()]);
    for mut desk in [desk, Desk::opened(at_a_dialog())] {
        assert!(desk.shows("shows a dialog; answer it"));
        assert_eq!(desk.keys("\n").errands, [Errand::Jump(pane.clone())]);
    }
}

#[test]
fn findings_are_filtered_by_severity_reviewer_fate_and_words() {
    let cases: [(&str, &[usize]); 8] = [
        ("\t\t", &[1, 2, 3]),
        ("2ss", &[2]),
        ("2ssss", &[1, 2, 3]),
        ("2vv", &[3]),
        ("2f", &[1, 3]),
        ("2fv", &[1]),
        ("2/CALLER logs\n", &[2]),
        ("2s/nothing\n\x1b", &[1, 2, 3]),
    ];
    for (keys, findings) in cases {
        assert_eq!(Desk::opened(escalated()).keys(keys).listed_findings(), findings, "{keys:?}");
    }
}

#[test]
fn the_mouse_selects_scrolls_and_presses() {
    let mut desk = Desk::opened(escalated());
    desk.point_at("2 Findings", CLICK);
    desk.point_at("F3", CLICK);
    assert_eq!((desk.app.page, desk.app.listing().selected), (Page::Findings, 2));
    desk.point_at("▌F3", MouseEventKind::ScrollUp);
    assert_eq!(desk.app.listing().selected, 1);
    desk.point_at("cycle 1  raised", MouseEventKind::ScrollDown);
    assert!(desk.screen((140, 12)).contains("↑ more"));
    desk.point_at("q quit", CLICK);
    assert!(desk.app.closed);
}

#[test]
fn the_picker_by_default_takes_this_worktrees_agent_and_resets_nothing() {
    let mut desk = Desk::listing(&[]);
    assert!(desk.shows("No pane of yours is reset"));
    assert_eq!(desk.keys("\n").commands(), ["--worker=%2 --reviewer=new:claude --max-cycles=3"]);
}

#[test]
fn the_picker_passes_on_all_six_answers_and_says_what_is_reset() {
    let mut desk = Desk::listing(&[]).keys("jljljhjljl");
    assert!(desk.shows("%3 will be reset before each review"));
    let flags = "--worker=%2 --reviewer=%3 --optional-reviewer=new:codex --max-cycles=2 --no-evidence --allow-commands";
    assert_eq!(desk.keys("\n").commands(), [flags]);
}

#[test]
fn the_picker_starts_from_flags_and_settings_and_offers_no_pane_of_another_loop() {
    let (mut found, preset) = (discovery(), Preset { max_cycles: Some(7), ..Preset::default() });
    found.panes[2].serves = Some("260101-000000-abcd".into());
    let worktree = found.panes[3].worktree.as_mut().unwrap();
    (worktree.reviewers, worktree.policy.evidence) = (vec![SeatSpec::Pane("dev:2".into())], false);
    let mut desk = Desk { app: App::picking(preset), errands: Vec::new() };
    desk.app.take(Message::Discovered(found));
    assert!(desk.shows("dev:2 will be reset") && desk.shows("in loop abcd"));
    let desk = desk.keys("jjjjl\n");
    assert!(desk.app.closed && desk.errands.is_empty());
    assert_eq!(desk.app.picked.unwrap().flags(), ["--worker=%3", "--max-cycles=7", "--no-evidence"]);
}
