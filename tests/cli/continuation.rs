//! `loop gate --resume`.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::gate::{command, counts, fails, gate, read, stage};
use crate::headless::{APPROVE, Cli};
use crate::stage::{Stage, run};

const CLAUDE: &str = "claude --max-budget-usd 1 --artifact-path work.txt";

/// A gate whose second and last attempt has timed out, and the file of its record. Its next call runs the script.
fn timed_out(flags: &str, then: &str) -> (Stage, Cli, PathBuf) {
    let stage = stage();
    let claude = stage.cli("claude", &format!("[ $call = 1 ] && begin && linger; {then}"));
    fs::write(stage.home.join("marker.json"), r#"{"k": {"attempts": 1, "successes": 0}}"#).unwrap();
    let proxy = json!({"env": {"ANTHROPIC_BASE_URL": "https://proxy.example", "ANTHROPIC_AUTH_TOKEN": "proxy-token"}});
    fs::write(stage.home.join("proxy.json"), proxy.to_string()).unwrap();
    let result = fails(gate(&stage, "g", &format!("{CLAUDE} {flags} --timeout-seconds 5")), "timeout");
    (stage, claude, result["continuation_state_path"].as_str().unwrap().into())
}

#[test]
fn a_timeout_ends_the_whole_tree_and_is_continued_only_unchanged() {
    let stage = stage();
    let codex = stage.cli("codex", &format!("begin; [ $call = 1 ] && linger; {APPROVE}"));
    fails(gate(&stage, "g", "codex --resume"), "continuation_rejected");
    assert_eq!(
        fails(gate(&stage, "g", "codex --artifact-path work.txt --timeout-seconds 5"), "timeout")["resumable"],
        true
    );
    assert!(!codex.processes(1).iter().any(|pid| stage.is_alive(pid)));
    for changed in [
        "--artifact-path work.txt",
        "--resume --artifact-path new.txt",
        "--resume --artifact-path work.txt --access full",
    ] {
        fails(gate(&stage, "g", &format!("codex {changed}")), "continuation_rejected");
    }
    let resumed =
        gate(&stage, "g", "codex --artifact-path work.txt --resume").exits(0).mentions("\"resumed\":true").json();
    assert_eq!((&resumed["continuation"], counts(&stage)), (&json!(1), json!({"attempts": 1, "successes": 1})));
    assert!(codex.given(2, "arguments").ends_with("read-only --ignore-rules resume thread-1 -\n"));
    assert_eq!(read(&stage, "cost.jsonl").lines().count(), 2);
}

#[test]
fn a_timeout_before_codex_names_its_thread_cannot_be_continued() {
    let stage = stage();
    stage.cli("codex", "sleep 600");
    assert_eq!(fails(gate(&stage, "g", "codex --timeout-seconds 0.2"), "provenance_failure")["resumable"], false);
}

#[test]
fn the_last_attempt_goes_on_in_its_session_and_private_home_under_the_same_terms_only() {
    let (stage, claude, record) = timed_out("--settings ../proxy.json", APPROVE);
    let resume = |flags: &str| gate(&stage, "g", &format!("{flags} --settings ../proxy.json --resume"));
    assert!(record.with_extension("home").exists());
    for changed in [
        CLAUDE.replace("usd 1", "usd 2"),
        format!("{CLAUDE} --add-dir .."),
        format!("{CLAUDE} --gateway-compat-cli-identity"),
    ] {
        fails(resume(&changed), "continuation_rejected");
    }
    fs::write(stage.repo.join("work.txt"), "AGAIN\n").unwrap();
    fails(resume(CLAUDE), "continuation_rejected");
    fs::write(stage.repo.join("work.txt"), "CHANGED\n").unwrap();
    let session = resume(CLAUDE).exits(0).json()["session_id"].as_str().unwrap().to_owned();
    assert!(claude.given(1, "arguments").contains(&format!("--session-id={session}")));
    assert!(claude.given(2, "arguments").contains(&format!("--resume={session}")));
    assert_eq!(
        (counts(&stage), record.with_extension("home").exists()),
        (json!({"attempts": 2, "successes": 1}), false)
    );
}

#[test]
fn a_lost_history_or_a_damaged_record_is_not_continued() {
    let (stage, claude, record) = timed_out("", APPROVE);
    fs::remove_dir_all(stage.home.join(".claude/projects")).unwrap();
    fails(gate(&stage, "g", &format!("{CLAUDE} --resume")), "continuation_rejected");
    fs::write(&record, "{").unwrap();
    fails(gate(&stage, "g", &format!("{CLAUDE} --resume")), "continuation_rejected");
    assert_eq!((claude.calls(), fs::read_to_string(record).unwrap().as_str()), (1, "{"));
}

#[test]
fn an_answer_from_another_conversation_continues_nothing() {
    let (stage, ..) = timed_out("", &format!("session=another; {APPROVE}"));
    fails(gate(&stage, "g", &format!("{CLAUDE} --resume")), "provenance_failure");
}

#[test]
fn without_a_proxy_the_users_own_home_is_used_and_left_alone() {
    let stage = stage();
    let (claude, home) = (stage.cli("claude", APPROVE), stage.home.join("own"));
    run(command(&stage, "g", &format!("{CLAUDE} --add-dir ..")).env("CLAUDE_CONFIG_DIR", &home), "").exits(0);
    assert!(home.join("projects/p").exists() && claude.given(1, "arguments").contains("--add-dir=/"));
}
