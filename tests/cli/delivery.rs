//! `loop send` and `loop reset`.

use serde_json::json;

use crate::stage::{Agent, Stage, eventually, kill, says};

fn refuses(stage: &Stage, agent: &Agent, state: &str) {
    stage.becomes(&agent.pane, state);
    let result = stage.run(&format!("send {} 'touch stray.txt' --timeout 300ms --json", agent.pane)).exits(3).json();
    assert_eq!(result["delivery"], "refused");
    assert!(!stage.screen(&agent.pane).contains("stray") && !stage.repo.join("stray.txt").exists());
    assert_eq!(stage.tmux(&["list-buffers"]), "");
}

#[test]
fn any_text_arrives_as_data_once_and_never_as_a_command() {
    let stage = Stage::new();
    let long = "a line of text\n".repeat(2000) + "end";
    let texts = ["-n ends with ;", "C-c", "!rm x", "/clear", "#{pane_id} #(id) %Y 'a' \\", "两行\n\tsecond 🙂", &long];
    for runner in ["claude", "codex"] {
        let agent = stage.agent(runner, json!({}));
        for text in texts {
            let result = stage.pipe(&format!("send {} - --wait --json", agent.pane), text).exits(0).json();
            assert!(result["answer"].as_str().unwrap().ends_with(&format!("] {text} ")), "{result}");
        }
        assert_eq!(agent.histories(), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(agent.file("stray"), "");
    }
}

#[test]
fn an_escape_in_the_text_cannot_end_the_paste() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({}));
    stage.pipe(&format!("send {} - --wait", agent.pane), "a\x1b[201~\rb\x03").exits(0).mentions("a[201~\nb");
    assert_eq!(agent.prompts().len(), 1);
}

#[test]
fn a_lost_enter_is_pressed_again_without_a_second_paste() {
    let stage = Stage::new();
    let agent = stage.agent("codex", json!({"lost_enters": 2}));
    stage.run(&format!("send {} hello --wait", agent.pane)).exits(0);
    assert_eq!(agent.file("prompts.jsonl").matches("hello").count(), 1);
}

#[test]
fn a_prompt_that_vanishes_after_enter_is_unknown_and_not_repeated() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({"swallows_prompts": true}));
    assert_eq!(stage.run(&format!("send {} hello --json", agent.pane)).exits(3).json()["delivery"], "unknown");
    assert_eq!((agent.file("swallowed").lines().count(), agent.file("stray")), (1, String::new()));
}

#[test]
fn sends_at_the_same_time_each_get_their_own_answer() {
    let stage = Stage::new();
    // Two panes of one runner, in one directory and one home.
    let agents = [stage.agent("codex", json!({})), stage.agent("codex", json!({}))];
    std::thread::scope(|scope| {
        for n in 0..6 {
            let (stage, pane) = (&stage, &agents[n % 2].pane);
            scope.spawn(move || {
                let answer = stage.run(&format!("send {pane} text-{n} --wait")).exits(0).mentions(&format!("text-{n}"));
                assert_eq!(answer.stdout.matches("text-").count(), 1);
            });
        }
    });
    assert_eq!(agents.map(|agent| agent.prompts().len()), [3, 3]);
    assert_eq!(stage.tmux(&["list-buffers"]), "");
}

#[test]
fn nothing_is_typed_into_copy_mode_a_draft_a_dialog_a_shell_or_a_dead_pane() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({"replies": [{"dialog": true}]}));
    stage.tmux(&["copy-mode", "-t", &agent.pane]);
    refuses(&stage, &agent, "scrolled");
    stage.tmux(&["copy-mode", "-q", "-t", &agent.pane]);
    stage.tmux(&["select-pane", "-d", "-t", &agent.pane]);
    refuses(&stage, &agent, "idle");
    stage.tmux(&["select-pane", "-e", "-t", &agent.pane]);
    stage.type_in(&agent.pane, "my own words");
    refuses(&stage, &agent, "draft");
    stage.enter(&agent.pane);
    refuses(&stage, &agent, "dialog");
    assert!(!agent.folder.join("approved").exists());
    kill(stage.pane(&agent.pane)["pid"].as_i64().unwrap());
    refuses(&stage, &agent, "shell");
    stage.tmux(&["set-option", "-p", "-t", &agent.pane, "remain-on-exit", "on"]);
    kill(stage.pane_fact(&agent.pane, "pane_pid").parse().unwrap());
    refuses(&stage, &agent, "dead");
}

#[test]
fn a_suspended_agents_composer_invites_no_typing() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({}));
    stage.command("kill").args(["-STOP", &stage.pane(&agent.pane)["pid"].to_string()]).status().unwrap();
    refuses(&stage, &agent, "shell");
    kill(stage.pane(&agent.pane)["pid"].as_i64().unwrap());
}

#[test]
fn a_dim_suggestion_is_typed_over_and_no_other_key_is_sent() {
    let stage = Stage::new();
    // The fake puts any other key, such as an Escape for vim mode, into the prompt.
    let agent = stage.agent("claude", json!({"ghost": "yes, go ahead"}));
    let answer = stage.run(&format!("send {} hello --wait", agent.pane)).exits(0).stdout;
    assert!(answer.starts_with("heard [loop ") && answer.ends_with("] hello \n"), "{answer}");
}

#[test]
fn a_busy_pane_is_waited_for() {
    let stage = Stage::new();
    let agent = stage.agent("codex", json!({"replies": [{"until": "go", "say": "first"}, {"say": "second"}]}));
    stage.run(&format!("send {} one", agent.pane)).exits(0);
    refuses(&stage, &agent, "busy");
    std::thread::scope(|scope| {
        scope.spawn(|| stage.run(&format!("send {} two --wait", agent.pane)).exits(0).mentions("second"));
        agent.release("go");
    });
    assert_eq!(agent.file("stray"), "");
}

#[test]
fn synchronized_panes_get_none_of_the_keys() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({}));
    let neighbour = stage.tmux(&["split-window", "-d", "-P", "-F", "#{pane_id}", "-t", &agent.pane, "cat -n"]);
    stage.tmux(&["set-option", "-w", "-t", &agent.pane, "synchronize-panes", "on"]);
    stage.run(&format!("send {} hello --wait", agent.pane)).exits(0);
    assert_eq!((stage.screen(&neighbour), stage.pane_fact(&neighbour, "cursor_y")), (String::new(), "0".into()));
}

#[test]
fn an_answer_far_longer_than_the_screen_comes_back_whole() {
    let stage = Stage::new();
    let long: String = (0..500).map(|n| format!("- pkg/__init__.py:{n} a*b*c\n")).collect();
    let agent = stage.agent("claude", says(&[&long]));
    assert_eq!(stage.run(&format!("send {} review --wait", agent.pane)).exits(0).stdout, long);
}

#[test]
fn an_api_error_and_an_interrupt_are_outcomes_of_their_own() {
    let stage = Stage::new();
    let error =
        json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": [{"text": "Invalid API key"}]}});
    let interrupt = json!({"type": "user", "message": {"content": "[Request interrupted by user]"}});
    let agent = stage.agent("claude", json!({"replies": [{"records": [error]}, {"records": [interrupt]}, {}]}));
    for outcome in ["error", "interrupted", "interrupted"] {
        let result = stage.run(&format!("send {} hello --wait --json", agent.pane)).exits(3).json();
        assert_eq!(
            (&result["delivery"], &result["outcome"], &result["answer"]),
            (&"confirmed".into(), &outcome.into(), &json!(null))
        );
    }
}

#[test]
fn a_reset_is_proved_by_a_new_conversation() {
    let stage = Stage::new();
    for runner in ["claude", "codex"] {
        let agent = stage.agent(runner, json!({}));
        for command in ["send PANE one --wait", "reset PANE", "send PANE two --wait"] {
            stage.run(&command.replace("PANE", &agent.pane)).exits(0);
        }
        eventually("both prompts", || agent.histories() == [0, 0]);
    }
}

#[test]
fn a_reset_that_did_not_happen_is_not_confirmed() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({"ignores_reset": true}));
    stage.run(&format!("reset {}", agent.pane)).exits(3).mentions("old conversation");
}
