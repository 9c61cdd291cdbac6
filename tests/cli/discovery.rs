//! `loop panes` and `loop explain`.

use serde_json::json;

use crate::stage::Stage;

#[test]
fn every_pane_is_listed_once_with_its_runner_and_state() {
    let stage = Stage::new();
    stage.agent("claude", json!({}));
    let codex = stage.agent("codex", json!({}));
    stage.type_in(&codex.pane, "half a thought");
    stage.tmux(&["new-session", "-d", "-t", "0"]);
    let panes = stage.run("panes --json").exits(0).json();
    let rows: Vec<_> =
        panes.as_array().unwrap().iter().map(|row| json!([row["paneId"], row["runner"], row["state"]])).collect();
    assert_eq!(json!(rows), json!([["%0", null, "shell"], ["%1", "claude", "idle"], ["%2", "codex", "draft"]]));
}

#[test]
fn the_home_comes_from_the_agents_process_and_survives_a_missing_locale() {
    let stage = Stage::new();
    let pane = stage.pane(&stage.agent("claude", json!({})).pane);
    assert_eq!((&pane["home"], &pane["cwd"]), (&json!(stage.home.join("c")), &json!(stage.repo)));
    assert_eq!(pane["rule"], "empty composer");
}

#[test]
fn a_person_can_name_the_runner_of_a_renamed_program() {
    let stage = Stage::new();
    let agent = stage.agent_in(&stage.repo, "renamed", json!({}));
    assert_eq!(stage.pane(&agent.pane)["state"], "unknown");
    stage.run(&format!("start --worker {}", agent.pane)).exits(2).mentions("@loop-runner");
    stage.tmux(&["set-option", "-p", "-t", &agent.pane, "@loop-runner", "claude"]);
    stage.run(&format!("send {} hello --wait", agent.pane)).exits(0);
}

#[test]
fn a_bad_target_never_means_the_active_pane() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({}));
    stage.tmux(&["select-window", "-t", &agent.pane]);
    for target in ["%99", "0:1.7", "0:9", "nowhere", "''"] {
        stage.run(&format!("send {target} hello")).exits(2).mentions("`loop panes`");
    }
    assert_eq!(stage.pane("0:1.0")["paneId"], agent.pane);
    assert!(agent.prompts().is_empty());
}

#[test]
fn explain_names_the_marker_that_matched_and_its_pattern() {
    let stage = Stage::new();
    let agent = stage.agent("codex", json!({"replies": [{"until": "go"}]}));
    stage.run(&format!("send {} hello", agent.pane)).exits(0);
    stage.becomes(&agent.pane, "busy");
    stage
        .run(&format!("explain {}", agent.pane))
        .exits(0)
        .mentions("`markers.busy_title` matches the pane's title: ^[");
}

#[test]
fn a_bundle_holds_the_screen_and_the_shape_of_the_transcript_but_no_key_or_home() {
    let stage = Stage::new();
    let agent = stage.agent("claude", json!({}));
    stage.run(&format!("send {} hello --wait", agent.pane)).exits(0);
    stage.type_in(&agent.pane, "use sk-ant-api03-SECRETSECRET please");
    stage.run(&format!("explain {} --bundle bug.json", agent.pane)).exits(0).mentions("before you share it");
    let text = std::fs::read_to_string(stage.repo.join("bug.json")).unwrap();
    assert!(!text.contains("SECRET") && !text.contains(stage.home.to_str().unwrap()), "{text}");
    let bundle: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert!(bundle["screen"].to_string().contains("use [REDACTED] please"));
    assert_eq!((&bundle["reading"]["state"], &bundle["recordShapes"][0]["type"]), (&json!("draft"), &json!("user")));
    stage.run("explain %0 --bundle shell.json").exits(0);
    stage.run("explain %0 --bundle no/such/folder.json").exits(2).mentions("cannot write");
}
