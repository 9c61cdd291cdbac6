//! Runners from the user's config, and agents whose transcript cannot be read.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::stage::{Agent, ISSUES, PASS, READY, Ran, Stage, eventually, says, worker};

/// Describes the scripted agent to `loop` as one that it has never heard of.
const OWN_AGENT: &str = r"
[runners.mine]
process.programs = ['renamed']
composer = { top = '^──', bottom = '^──', prompt = '^❯(\x{A0}|$)', reset = '/clear' }
markers.busy_footer = 'esc to interrupt'
launch = { command = ['renamed'], read_only = ['--look-only'], read_only_lacks_shell = true, model = ['-m', '{model}'] }
";

fn configured(config: &str) -> Stage {
    let stage = Stage::new();
    fs::create_dir_all(stage.home.join(".config/loop")).unwrap();
    fs::write(stage.home.join(".config/loop/config.toml"), config).unwrap();
    stage
}

fn framed(answer: &str) -> String {
    format!("{{begin}}\n{answer}\n{{end}}")
}

fn writes(answers: &[&str]) -> Value {
    json!({"replies": answers.iter().map(|text| json!({"write": text, "say": "Written."})).collect::<Vec<_>>()})
}

fn ask(stage: &Stage, agent: &Agent) -> Ran {
    stage.run(&format!("send {} review --wait --json", agent.pane))
}

fn says_it_is_weaker(stage: &Stage, why: &str) {
    stage.run("status").mentions("weaker evidence");
    stage.run("status --json").mentions(why);
    stage.run("report").mentions("weaker evidence").mentions(why);
}

#[test]
fn a_marker_is_mended_in_the_config_and_a_mistake_there_is_named() {
    let stage = configured("[runners.codex.markers]\nbusy_footer = 'idle'");
    assert_eq!(stage.pane(&stage.agent("codex", json!({})).pane)["state"], "busy");
    fs::write(stage.home.join(".config/loop/config.toml"), "[runners.codx.markers]\nbusy_footer = 'idle'").unwrap();
    stage.run("panes").exits(2).mentions("config.toml").mentions("`runners.codx` is none of");
}

#[test]
fn an_agent_that_is_starting_is_busy_until_it_begins_a_conversation() {
    let stage = configured("[runners.claude]\nprocess.start_up = '1h'\nfiles.conversations = 'begun-*'");
    let agent = stage.agent("claude", json!({}));
    assert_eq!(stage.pane(&agent.pane)["rule"], "start_up");
    eventually("the agent to be idle", || {
        tempfile::Builder::new().prefix("begun-").tempfile_in(stage.home.join("c")).unwrap().keep().unwrap();
        stage.pane(&agent.pane)["state"] == "idle"
    });
}

#[test]
fn a_fork_of_a_known_cli_is_read_from_its_transcript() {
    let stage = configured("[runners.fork]\nlike = 'claude'\nprocess.programs = ['renamed']");
    let agent = stage.agent("renamed", says(&["PASS"]));
    assert_eq!(stage.pane(&agent.pane)["runner"], "fork");
    let result = ask(&stage, &agent).exits(0).json();
    assert_eq!((&result["answer"], &result["fallback"]), (&json!("PASS"), &Value::Null));
}

#[test]
fn a_users_own_agent_reviews_through_a_file_and_the_loop_says_so() {
    let stage = configured(OWN_AGENT);
    let long = format!("{ISSUES}{}", "\n  More than a screen holds.".repeat(50));
    let (worker, reviewer) =
        (stage.agent("claude", worker()), stage.agent("renamed", writes(&[&framed(&long), &framed(PASS)])));
    stage
        .run(&format!("start --dry-run --worker {} --reviewer {}", worker.pane, reviewer.pane))
        .mentions("weaker evidence");
    stage.start(&worker, &reviewer, "");
    stage.ends(0);
    assert!(worker.request(1).contains("a*b*c divides by zero"));
    assert_eq!(reviewer.histories(), [0, 0]);
    says_it_is_weaker(&stage, "profile of mine reads no transcript");
}

#[test]
fn a_partial_answer_is_refused_from_a_file_and_from_the_screen() {
    let stage = configured(OWN_AGENT);
    let scrolled_off = framed(&format!("ISSUES{}\nPASS", "\nmore".repeat(50)));
    for script in [writes(&["{begin}\nPASS"]), says(&["{begin}\nPASS"]), says(&[&scrolled_off])] {
        let result = ask(&stage, &stage.agent("renamed", script)).exits(3).mentions("weaker evidence").json();
        assert_eq!(
            json!([result["delivery"], result["outcome"], result["answer"]]),
            json!(["confirmed", "partial", null])
        );
    }
}

#[test]
fn a_pass_that_is_never_whole_is_no_pass() {
    let stage = configured(OWN_AGENT);
    let reviewer = stage.agent("renamed", says(&[&format!("{{begin}}\n{PASS}")]));
    stage.start(&stage.agent("claude", worker()), &reviewer, "");
    stage.ends(3);
    assert_eq!(reviewer.histories(), [0, 1], "it is asked once more");
}

#[test]
fn a_reset_that_leaves_the_last_answer_on_the_screen_is_not_confirmed() {
    let stage = configured(OWN_AGENT);
    let agent = stage.agent("renamed", json!({"ignores_reset": true, "replies": [{"say": framed("PASS")}]}));
    ask(&stage, &agent).exits(0);
    stage.run(&format!("reset {}", agent.pane)).exits(3).mentions("old conversation");
}

#[test]
fn a_worker_behind_a_gateway_gets_its_requests_pasted_and_answers_on_its_screen() {
    let stage = Stage::new();
    symlink(fs::read_link(stage.home.join("bin/renamed")).unwrap(), stage.home.join("bin/ssh")).unwrap();
    let worker = stage.agent("ssh", says(&[&framed(READY)]));
    stage.tmux(&["set-option", "-p", "-t", &worker.pane, "@loop-runner", "claude"]);
    let reviewer = stage.agent("codex", says(&[PASS]));
    stage.start(&worker, &reviewer, "--task TASK-TEXT");
    stage.ends(0);
    assert!(worker.prompts()[0]["prompt"].as_str().unwrap().contains("ready for cross-review cycle 1"));
    assert!(reviewer.request(0).contains("3 passed"));
    says_it_is_weaker(&stage, "its transcript is behind ssh");
}

#[test]
fn a_person_can_declare_the_fallback_for_one_pane() {
    let stage = Stage::new();
    let agent = stage.agent("claude", says(&[&framed("one\n  two")]));
    stage.tmux(&["set-option", "-p", "-t", &agent.pane, "@loop-answers", "screen"]);
    assert_eq!(ask(&stage, &agent).exits(0).mentions("@loop-answers").json()["answer"], "one\n  two");
    stage.run("panes").mentions("claude (fallback)");
    stage.tmux(&["set-option", "-p", "-t", &agent.pane, "@loop-answers", "scren"]);
    ask(&stage, &agent).exits(2).mentions("`file` or `screen`");
}

#[test]
fn a_transcript_that_has_drifted_downgrades_its_seat_aloud() {
    let stage = configured("[runners.codex.files]\ntranscripts = 'moved/{id}.jsonl'");
    let reviewer = stage.agent("codex", says(&[PASS, &framed(PASS)]));
    stage.start(&stage.agent("claude", worker()), &reviewer, "");
    stage.ends(0);
    assert_eq!(reviewer.histories(), [0, 1], "the answer without marker lines does not count");
    assert!(reviewer.request(1).contains("could not be read"), "the review request itself is not repeated");
    says_it_is_weaker(&stage, "its transcript does not show a prompt");
}

#[test]
fn an_opened_reviewer_without_a_shell_gets_the_change_in_its_request() {
    let stage = configured(OWN_AGENT);
    assert!(stage.command("git").args(["init", "-q"]).status().unwrap().success());
    let worker = stage.agent("claude", worker());
    let reviewer = Agent { pane: String::new(), folder: stage.openable(&says(&[&framed(PASS)])) };
    let start = format!("start --worker {} --reviewer new:mine:large", worker.pane);
    stage.run(&format!("{start} --allow-commands")).exits(2).mentions("runners.mine.launch.with_commands");
    stage.run(&start).exits(0);
    stage.ends(0);
    assert!(reviewer.file("arguments").ends_with("--look-only -m large"));
    assert!(reviewer.request(0).contains("+++ b/work.txt"));
    assert!(!reviewer.file("prompts.jsonl").contains(".answer.md"), "it may write no file");
}

#[test]
fn a_text_too_large_to_paste_goes_in_a_file_that_git_ignores() {
    let stage = configured("[runners.claude.composer]\nlargest_paste = 10");
    let agent = stage.agent("claude", json!({}));
    stage.run(&format!("send {} 'more than ten bytes' --wait", agent.pane)).exits(0);
    assert_eq!(agent.request(0), "more than ten bytes");
    assert_eq!(fs::read_to_string(stage.repo.join(".loop/mail/.gitignore")).unwrap(), "*\n");
}

#[test]
fn a_program_that_only_prints_a_prompt_and_reads_a_line_can_be_an_agent() {
    let stage = configured(
        "[runners.tiny]\nprocess.programs = ['tiny']\ncomposer.prompt = '^idle>( |$)'\nmarkers.busy = 'thinking\\z'",
    );
    let script = r#"#!/bin/sh
while printf 'idle> ' && read -r line; do
  code=${line#*the code }
  echo "BEGIN-${code%% *}" && seq 100 && echo "END-${code%% *}"
done"#;
    fs::write(stage.home.join("bin/tiny"), script).unwrap();
    fs::set_permissions(stage.home.join("bin/tiny"), fs::Permissions::from_mode(0o755)).unwrap();
    let result = ask(&stage, &stage.agent("tiny", json!({}))).exits(0).json();
    assert_eq!(result["answer"].as_str().unwrap().lines().count(), 100, "the start comes from tmux's history");
}
