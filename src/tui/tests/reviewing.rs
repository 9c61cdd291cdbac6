//! Reviewing in the Changes page. Both files of the sample have a hunk at line 4, and one at line 41.

use super::*;
use crate::model::review::Severity;

fn reviewing(keys: &str) -> Harness {
    Harness::opened(fixing()).keys("3").keys(keys)
}

#[test]
fn the_cursor_goes_by_line_hunk_file_and_match() {
    let cases = [
        ("", "stats.rs:4"),
        ("k", "stats.rs:3"),
        ("]", "stats.rs:41"),
        ("]]", "report.rs:4"),
        ("]]]]]", "report.rs:41"),
        ("}[", "stats.rs:41"),
        ("}G{", "stats.rs:4"),
        ("kvjjj", "stats.rs:3-5"),
        ("kvjjj\x1b", "stats.rs:5"),
        ("/END\n", "stats.rs:40"),
        ("/end\nn", "report.rs:40"),
        ("/end\nnn", "stats.rs:40"),
        ("/end\nN", "report.rs:40"),
    ];
    for (keys, place) in cases {
        let found = reviewing(keys).app.comment_place().unwrap();
        assert!(found.ends_with(place), "{keys:?} led to {found}");
    }
}

#[test]
fn a_comment_is_a_finding_at_the_range_with_the_chosen_severity() {
    let (branch, place) = (Some("add-mean".into()), "src/stats.rs:4-5".into());
    let add = LoopTask::Add {
        branch,
        root: fixing().state.setup().root.clone(),
        place,
        severity: Severity::P2,
        text: "No.".into(),
    };
    assert_eq!(reviewing("vjjc\tNo.\n").tasks, [Task::OnLoop("260101-000000-abcd".into(), add)]);
}

#[test]
fn a_snapshot_takes_no_comment_since_its_lines_may_have_moved() {
    let mut harness = reviewing("ddc");
    assert!(harness.shows("As last reviewed") && harness.app.dialog.is_none());
}

#[test]
fn a_file_that_is_marked_as_seen_gives_way_to_the_next() {
    let mut harness = reviewing(" ");
    assert!(harness.shows("✓ src/stats.rs") && harness.shows("1 of 2 files seen"));
    assert!(harness.app.comment_place().unwrap().ends_with("report.rs:4"));
    assert!(harness.keys("{ ").shows("0 of 2 files seen"));
}

#[test]
fn the_cursor_stays_in_view_in_a_low_terminal() {
    assert!(reviewing("G").screen((60, 8)).contains("▌ 41 + // More."));
}

#[test]
fn a_long_line_goes_on_in_the_next_row() {
    assert!(reviewing("").screen((40, 20)).contains("↪ + as f64"));
}

#[test]
fn a_comment_that_is_refused_keeps_its_text_and_severity() {
    let mut harness = reviewing("c\tNo.\n");
    harness.app.update(Message::Refused("it has another branch now".into()));
    assert!(harness.shows("another branch"));
    let harness = harness.keys("\n\n");
    assert!(harness.tasks.len() == 2 && harness.tasks[0] == harness.tasks[1]);
}

#[test]
fn the_list_of_files_is_as_wide_as_their_names() {
    let mut harness = reviewing("");
    let (request, state) = (harness.app.subscription().code.unwrap(), fixing().state);
    let mut code = crate::tui::code::tests::sample(&state, &request);
    if let crate::tui::code::Code::Change { files, .. } = &mut code {
        files[1].path = "src/billing/invoice_export_spreadsheet.rs".into();
    }
    harness.app.update(Message::Code(state.id().to_owned(), request, code));
    assert!(harness.screen((120, 40)).contains("/invoice_export_spreadsheet.rs"));
}
