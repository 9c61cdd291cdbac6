//! `--effort` and its setting. The tests on the real CLIs show that it reaches the model.

use crate::headless::APPROVE;
use crate::stage::{Stage, says};

#[test]
fn the_report_and_stats_name_the_effort_and_another_effort_judges_the_whole_change() {
    let stage = Stage::without_server().with_change();
    stage.cli("codex", APPROVE);
    stage.cli("opencode", APPROVE);
    stage.configure("reviewers = ['headless:codex']\neffort = ['r1=low']");
    stage.run("review").exits(0);
    stage.run("report").mentions("low effort");
    stage.sh("echo more > more.txt").exits(0);
    let plan = |flags| stage.run(&format!("review --dry-run --json {flags}")).exits(0).json();
    assert_eq!(plan("")["seats"][0]["effort"], "low");
    assert_ne!(plan("")["change"], plan("--full")["change"]);
    assert_eq!(plan("--effort r1=high")["change"], plan("--full")["change"]);
    stage.run("review --effort r1=high").exits(0);
    stage.run("stats").mentions("codex low").mentions("codex high");
    // The file's effort is for the file's reviewer.
    assert!(plan("--reviewer headless:opencode")["seats"][0]["effort"].is_null());
}

#[test]
fn an_effort_that_cannot_be_set_is_refused() {
    let stage = Stage::new().with_change();
    stage.cli("codex", APPROVE);
    stage.cli("opencode", APPROVE);
    stage.cli("cursor-agent", APPROVE);
    stage.configure("headless.mine.command = ['true']");
    let pane = stage.agent("claude", says(&[])).pane;
    for (seat, effort, cause) in [
        ("headless:codex", "low", "as in r1=low"),
        ("headless:codex", "r2=low", "the reviewers end at r1"),
        ("headless:codex", "r1=lots", "use one of none, minimal, low"),
        ("headless:cursor", "r1=low", "no way to set the effort of cursor"),
        ("headless:mine", "r1=low", "put the effort in the command"),
        ("new:opencode", "r1=low", "use headless:opencode"),
        (&pane, "r1=low", "a pane of yours"),
    ] {
        stage.run(&format!("review --reviewer {seat} --effort {effort}")).exits(2).mentions(cause);
    }
}

#[test]
fn a_flag_for_one_seat_leaves_the_settings_of_the_others() {
    let stage = Stage::without_server().with_change();
    stage.cli("codex", APPROVE);
    stage.configure(
        "reviewers = ['headless:codex', 'headless:codex']\neffort = ['r1=low', 'r2=low']\nfocus = ['r2=speed']",
    );
    let seats = |flags| stage.run(&format!("review --dry-run --json {flags}")).exits(0).json()["seats"].clone();
    let both = seats("--effort r1=high");
    assert_eq!([&both[0]["effort"], &both[1]["effort"]], ["high", "low"]);
    assert_eq!(seats("--effort r1=high --reviewer headless:codex")[0]["effort"], "high");
    stage.run("review --dry-run --focus r1=style").exits(2).mentions("every required reviewer has a focus");
}

#[test]
fn config_names_an_effort_that_no_loop_could_use() {
    let stage = Stage::without_server();
    for (reviewers, effort, cause) in [
        ("", "r1=bogus", "no runner has the effort"),
        ("'headless:codex'", "r1=max", "use one of none"),
        ("'headless:codex'", "r2=low", "the reviewers end at r1"),
        ("'headless:mine'", "r1=low", "a command of your own"),
        ("'new:opencode'", "r1=low", "use headless:opencode"),
        ("'%3'", "r1=low", "a pane of yours"),
    ] {
        stage.configure(&format!("reviewers = [{reviewers}]\neffort = ['{effort}']\nheadless.mine.command = ['true']"));
        stage.run("config").exits(2).mentions(cause);
    }
    stage.configure("optional_reviewers = ['headless:opencode']\neffort = ['r1=max', 'r2=low']");
    stage.run("config").exits(0);
}
