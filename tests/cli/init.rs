//! `loop init`.

use std::fs;

use serde_json::json;

use crate::stage::{Stage, run};

#[test]
fn the_new_file_sets_nothing_until_its_keys_are_uncommented_and_then_each_is_valid() {
    let stage = Stage::without_server();
    fs::create_dir(stage.repo.join("deep")).unwrap();
    run(stage.command("loop").arg("init").current_dir(stage.repo.join("deep")), "").exits(0);
    let defaults = stage.settings();
    assert!(defaults.iter().all(|row| row["source"] == "default"));

    let path = stage.repo.join(".loop.toml");
    let is_key = |line: &&str| line.starts_with(char::is_alphabetic);
    let text = fs::read_to_string(&path).unwrap();
    let keys = text.lines().filter_map(|line| line.strip_prefix('#')).filter(is_key).collect::<Vec<_>>().join("\n");
    fs::create_dir(stage.repo.join(".loop-templates")).unwrap();
    stage.trust(&keys);
    crate::schemas::assert_fits("config", &toml::from_str(&keys).unwrap());
    for (row, default) in stage.settings().iter().zip(defaults) {
        assert_eq!(row["source"] == "worktree", row["worktreeMaySet"] == true, "{row}");
        assert!([json!(null), json!([]), row["value"].clone()].contains(&default["value"]), "{row} is not the default");
    }
}

#[test]
fn a_file_that_differs_is_replaced_only_by_force_and_a_link_is_never_followed() {
    let stage = Stage::without_server();
    let (path, elsewhere) = (stage.repo.join(".loop.toml"), stage.home.join("elsewhere"));
    fs::write(&elsewhere, "max_cycles = 9").unwrap();
    std::os::unix::fs::symlink(&elsewhere, &path).unwrap();
    stage.run("init").exits(2).mentions("--force");
    stage.run("config --trust").exits(0);
    assert_eq!(stage.setting("max_cycles"), json!([9, "worktree"]));
    assert_eq!(stage.run("init --force --json").exits(0).json()[0]["result"], "replaced");
    assert_eq!(stage.run("init --json").exits(0).json()[0]["result"], "unchanged");
    assert_eq!(fs::read_to_string(elsewhere).unwrap(), "max_cycles = 9");
}

#[test]
fn a_skill_goes_where_its_agent_looks() {
    let stage = Stage::without_server();
    let places = [
        ("claude", ".claude"),
        ("codex", ".agents"),
        ("gemini", ".agents"),
        ("opencode", ".agents"),
        ("grok", ".grok"),
        ("copilot", ".copilot"),
        ("cursor", ".cursor"),
        ("agy", ".gemini/config"),
    ];
    for (runner, folder) in places {
        let path = stage.home.join(folder).join("skills/loop-review/SKILL.md");
        assert_eq!(stage.run(&format!("init --skill {runner} --json")).exits(0).json()[0]["path"], json!(path));
        assert!(fs::read_to_string(path).unwrap().starts_with("---\nname: loop-review\ndescription: "));
    }
    let moved = stage.home.join("moved");
    run(stage.command("loop").args(["init", "--skill", "claude"]).env("CLAUDE_CONFIG_DIR", &moved), "").exits(0);
    assert!(moved.join("skills/loop-review/SKILL.md").exists() && !stage.repo.join(".loop.toml").exists());
}

#[test]
fn one_refused_skill_leaves_the_others_unwritten() {
    let stage = Stage::without_server();
    stage.configure("[runners.mine]\nprocess.programs = ['mine']\ncomposer.prompt = '^> '\nmarkers.busy = 'wait'");
    stage.run("init --skill claude --skill hal").exits(2).mentions("use one of claude");
    stage.run("init --skill claude --skill mine").exits(2).mentions("runners.mine.files.skills");
    stage.run("init --skill grok").exits(0);
    fs::write(stage.home.join(".grok/skills/loop-review/SKILL.md"), "My own").unwrap();
    stage.run("init --skill claude --skill grok").exits(2).mentions("--force");
    assert!(!stage.home.join(".claude").exists());
}
