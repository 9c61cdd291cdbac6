//! Any size, any palette, and any text of an agent's.

use ratatui::style::Color;

use super::*;

#[test]
fn every_screen_stays_inside_any_terminal() {
    for (name, mut harness) in screens() {
        for width in [0, 1, 2, 3, 4, 5, 9, 20, 39, 76, 115, 200] {
            for height in [0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 21, 50] {
                let screen = harness.picture(&Theme::DARK, (width, height)).area;
                let inside = |(area, _): &(Rect, _)| area.is_empty() || screen.union(*area) == screen;
                assert!(harness.app.targets.iter().all(inside), "{name} at {width}x{height}");
            }
        }
    }
}

#[test]
fn without_colour_every_screen_says_the_same() {
    let symbols = |picture: &Buffer| picture.content.iter().map(|cell| cell.symbol()).collect::<String>();
    for (name, mut harness) in screens() {
        let [plain, light, dark] = [Theme::PLAIN, Theme::LIGHT, Theme::DARK].map(|it| harness.picture(&it, (120, 30)));
        assert!(plain.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)), "{name}");
        assert_eq!(symbols(&plain), symbols(&dark), "{name}");
        assert_ne!(light, dark, "{name}");
    }
}

#[test]
fn a_preview_is_in_its_panes_own_colours() {
    let picture = Harness::opened(fixing()).picture(&Theme::DARK, (120, 30));
    assert!(picture.content.iter().any(|cell| cell.symbol() == "T" && cell.fg == Color::Green));
}

#[test]
fn an_agents_words_carry_no_escape_to_the_terminal() {
    let hostile = "\x1b]52;c;eA==\x07\x1b[2J\u{9b}31m\u{202e}visible";
    let mut sim = Sim::reviewing(Policy { max_cycles: 1, ..Policy::default() });
    sim.state.setup_mut().task = Some(hostile.into());
    sim.answer(R1, &issues(&[&format!("[P1] [a.rs:1] {hostile}")]));
    for keys in ["", "w", "1", "2", "\x1b"] {
        let harness = Harness::listing(std::slice::from_ref(&sim));
        let screen = harness.keys("\n").keys(keys).screen((140, 32));
        assert!(screen.contains("visible"), "{screen}");
        assert!(!screen.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{screen:?}");
    }
}

#[test]
fn the_last_of_five_thousand_findings_is_one_key_away() {
    let mut sim = Sim::fixing(Policy::default());
    let first = serde_json::json!(sim.state.ledger())[0].clone();
    let copy = |number| {
        let mut finding = first.clone();
        finding["id"] = format!("F{number}").into();
        finding
    };
    *sim.state.ledger_mut() = serde_json::from_value((1..=5000).map(copy).collect()).unwrap();
    let mut harness = Harness::opened(sim).keys("2G");
    assert!(harness.shows("5000 of 5000") && harness.shows("▌F5000") && !harness.shows("F4900"));
    assert!(harness.keys("/f4321\n").shows("▌F4321"));
}

#[test]
fn an_ended_loop_does_not_change_with_the_clock() {
    let mut harness = Harness::opened(clean());
    let before = harness.screen((140, 32));
    harness.app.now += std::time::Duration::from_secs(90);
    assert_eq!(harness.screen((140, 32)), before);
}
