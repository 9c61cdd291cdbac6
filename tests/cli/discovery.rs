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
