//! Commands that need no tmux.

use serde_json::json;

use crate::stage::{ISSUES, PASS, Stage};

#[test]
fn verdict_exits_by_what_it_reads() {
    let stage = Stage::without_server();
    stage.pipe("verdict -", PASS).exits(0);
    assert_eq!(stage.pipe("verdict - --json", ISSUES).exits(1).json()["findings"][0]["location"], "pkg/__init__.py:2");
    assert_eq!(stage.pipe("verdict - --json", "Not approved, or maybe.").exits(3).json()["verdict"], json!(null));
    stage.run("verdict missing.md").exits(2).mentions("missing.md");
}

#[test]
fn an_answer_reads_the_same_however_it_was_saved_or_copied() {
    let stage = Stage::without_server();
    let read = |answer: &str| stage.pipe("verdict - --json", answer).exits(1).json();
    let coloured = ISSUES.replace("ISSUES", "\x1b[1;31mISSUES\x1b[0m");
    for answer in [ISSUES.replace('\n', "\r"), format!("\u{feff}# Review\r\n\r\n{ISSUES}"), coloured] {
        assert_eq!(read(&answer), read(ISSUES), "{answer:?}");
    }
    assert_eq!(read("{\"verdict\":\u{a0}\"BLOCKED\"}")["verdict"], "BLOCKED");
}

#[test]
fn an_endless_answer_is_refused_by_its_limit() {
    Stage::without_server().run("verdict /dev/zero").exits(2).mentions("limit of 16 MiB");
}

#[test]
fn an_agents_escape_codes_do_not_reach_the_terminal() {
    let ran = Stage::without_server().pipe("verdict -", &format!("{ISSUES} \x1b]0;owned\x07")).exits(1);
    assert!(!ran.stdout.contains(['\x1b', '\x07']));
}

#[test]
fn report_validates_and_renders_another_tools_record() {
    let stage = Stage::without_server();
    let finding = json!({"reviewerId": "a", "severity": "nit", "reference": null, "finding": "A stale comment"});
    let cycle = json!({
        "cycle": 1, "startedAt": null, "workerReadySignal": null, "reviewerVerdicts": [], "findingsSentToWorker": [finding],
        "workerFixSummary": null, "validationSummary": "all green", "completedAt": null,
    });
    let mut record = json!({
        "status": "clean", "startedAt": null, "updatedAt": null, "task": null, "artifactDir": null, "maxCycles": 3, "cycles": 1,
        "requiredReviewers": [{"id": "a", "label": "A", "runnerType": null, "paneId": null}], "optionalReviewers": [],
        "blockingFindingsOpen": 0, "finalVerdict": "clean", "stopReason": null, "cycleRecords": [cycle],
    });
    stage.pipe("report -", &record.to_string()).exits(0).mentions("> A stale comment").mentions("> all green");
    record["cycleRecords"][0]["cycle"] = 0.into();
    stage.pipe("report -", &record.to_string()).exits(2).mentions("/cycleRecords/0/cycle");
}

#[test]
fn with_no_loop_each_command_says_how_to_start_one() {
    let stage = Stage::without_server();
    for command in ["status", "wait", "stop", "resume", "report", "note x"] {
        stage.run(command).exits(2).mentions("loop start");
    }
}
