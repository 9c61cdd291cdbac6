//! `loop config`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::stage::{Stage, run};

impl Stage {
    pub fn configure(&self, settings: &str) {
        fs::create_dir_all(self.home.join(".config/loop")).unwrap();
        fs::write(self.home.join(".config/loop/config.toml"), settings).unwrap();
    }

    /// Writes the worktree's `.loop.toml`, and approves it.
    pub fn trust(&self, settings: impl AsRef<[u8]>) {
        fs::write(self.repo.join(".loop.toml"), settings).unwrap();
        self.run("config --trust").exits(0);
    }

    pub fn settings(&self) -> Vec<Value> {
        self.run("config --json").exits(0).json()["settings"].as_array().unwrap().clone()
    }

    /// Its value and where that came from.
    pub fn setting(&self, key: &str) -> Value {
        let row = self.settings().into_iter().find(|row| row["key"] == key).unwrap();
        json!([row["value"], row["source"]])
    }
}

#[test]
fn each_value_comes_with_its_source() {
    let stage = Stage::without_server();
    stage.configure("max_cycles = 4\nblock_on = 'P1'\n[runners.codex.markers]\nbusy_footer = 'Pondering'");
    stage.trust("max_cycles = 5");
    assert_eq!(
        json!(
            ["max_cycles", "block_on", "max_wait", "runners.codex.markers.busy_footer"].map(|key| stage.setting(key))
        ),
        json!([[5, "worktree"], ["P1", "user"], ["12h", "default"], ["Pondering", "user"]])
    );
    let outside = run(stage.command("loop").arg("config").current_dir(&stage.home), "").exits(0).stdout;
    assert!(outside.lines().any(|line| line.split_whitespace().eq(["max_cycles", "user", "4"])), "{outside}");
}

#[test]
fn no_secret_is_shown() {
    let stage = Stage::without_server();
    let settings = r#"
        notify_webhook = "https://SECRET.example.com/SECRET"
        notify_command = "curl -d @- https://example.com/SECRET"
        on_clean = "Push with sk-ant-SECRETSECRET"
        headless.mine.command = ["review", "--key", "SECRET"]
        [runners.claude.launch]
        command = ["KEY=SECRET claude"]
        read_only = ["--key=SECRET"]
        read_only_variables.KEY = "SECRET"
        files."auth.json" = "SECRET"
    "#;
    stage.configure(settings);
    crate::schemas::assert_fits("config", &toml::from_str(settings).unwrap());
    for line in ["config", "config --json"] {
        let ran = stage.run(line).exits(0).mentions("curl [REDACTED]");
        assert!(!ran.stdout.contains("SECRET"), "{}", ran.stdout);
    }
}

#[test]
fn a_fault_names_its_file_and_the_way_out() {
    let stage = Stage::without_server();
    for (text, advice) in [
        ("Max-Cycles = 2", "did you mean `max_cycles`?"),
        ("block_on = “P1”", "line 1"),
        ("notify_command = 'x'", "your own config"),
    ] {
        fs::write(stage.repo.join(".loop.toml"), text).unwrap();
        stage.run("config").exits(2).mentions(".loop.toml").mentions(advice);
    }
    for seat in ["new:codx", "headless:codx"] {
        fs::write(stage.repo.join(".loop.toml"), format!("reviewers = ['{seat}']")).unwrap();
        stage.run("config --trust").exits(2).mentions("codx").mentions("codex");
    }
}

#[test]
fn a_file_saved_on_windows_reads_as_a_clean_one() {
    let stage = Stage::without_server();
    let text = "\u{feff}# Ours\r\nmax_cycles = 7\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        stage.trust(bytes);
        assert_eq!(stage.setting("max_cycles"), json!([7, "worktree"]));
    }
}

#[test]
fn it_shows_every_key_of_the_schema_and_the_manual_agrees() {
    let (settings, manual) = (Stage::without_server().settings(), include_str!("../../docs/settings.md"));
    let schema: Value = serde_json::from_str(include_str!("../../schemas/config.schema.json")).unwrap();
    let shown: BTreeSet<_> = settings.iter().map(|row| row["key"].as_str().unwrap()).collect();
    assert_eq!(shown, schema["properties"].as_object().unwrap().keys().map(String::as_str).collect());
    for row in &settings {
        let default = if row["value"].is_null() { "none".to_owned() } else { format!("`{}`", row["value"]) };
        let allowed = if row["worktreeMaySet"] == true { "yes" } else { "no" };
        let line = format!("| `{}` | {default} | {allowed}", row["key"].as_str().unwrap());
        assert!(manual.contains(&line), "docs/settings.md lacks: {line}");
    }
}
