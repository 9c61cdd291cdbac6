//! `loop completions`.

use serde_json::json;

use crate::stage::{Stage, eventually, run};

/// What `loop` offers for the last word of the line.
fn offered(stage: &Stage, line: &str) -> Vec<String> {
    let ran = run(stage.command("loop").env("LOOP_COMPLETE", "fish").args(["--", "loop"]).args(line.split(' ')), "");
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    let values = ran.stdout.lines().filter_map(|line| line.split('\t').next());
    values.filter(|value| !value.starts_with("--")).map(str::to_owned).collect()
}

#[test]
fn it_offers_live_panes_seats_runners_and_loops() {
    let stage = Stage::new();
    stage.configure("headless.mine.command = ['mine']");
    let (worker, reviewer) =
        (stage.agent("claude", json!({"replies": [{"until": "never"}]})), stage.agent("codex", json!({})));
    let id = stage.start(&worker, &reviewer, "")["id"].as_str().unwrap().to_owned();
    let cases: [(&str, &[&str]); 15] = [
        ("init --hook c", &["claude", "codex", "copilot"]),
        ("review --reviewer new:ot", &["new:other"]),
        ("templates fi", &["finish.md", "fix.md"]),
        ("start --worker ", &["%1", "%2"]),
        ("start --reviewer %", &["%1", "%2"]),
        ("send ", &["%1", "%2"]),
        ("reset 0:2", &["0:2.0"]),
        ("explain ", &["%0", "%1", "%2"]),
        ("peer --agent headless:m", &["headless:mine"]),
        ("resume --reviewer new:cl", &["new:claude"]),
        ("init --skill g", &["gemini", "grok"]),
        ("gate --gate-id ", &[]),
        ("start --block-on ", &["P0", "P1", "P2", "P3", "nit"]),
        ("status ", &[&id]),
        ("note --id ", &[&id]),
    ];
    for (line, expected) in cases {
        assert_eq!(offered(&stage, line), expected, "{line}");
    }
}

#[test]
fn without_tmux_or_with_a_faulty_config_it_stays_quiet() {
    let stage = Stage::without_server();
    assert_eq!(offered(&stage, "start --worker "), [""; 0]);
    stage.configure("not toml");
    assert_eq!(offered(&stage, "gate cl"), ["claude"]);
}

#[test]
fn tab_in_bash_completes_even_across_a_colon_or_an_equals_sign() {
    let stage = Stage::new();
    stage.agent("claude", json!({}));
    let pane = stage.tmux(&["new-window", "-d", "-P", "-F", "#{pane_id}", "bash --norc"]);
    stage.type_in(&pane, r#"eval "$(loop completions bash)" && PS1="ready:$? ""#);
    stage.enter(&pane);
    eventually("the script to load", || stage.screen(&pane).contains("ready:0"));
    for (typed, completed) in [
        ("loop start --worker ", "loop start --worker %1"),
        ("loop start --worker=", "loop start --worker=%1"),
        ("loop send 0:", "loop send 0:1.0"),
        ("loop peer --agent new:codex --agent headless:ge", "loop peer --agent new:codex --agent headless:gemini"),
        ("loop start --task 'a: b' --dry", "loop start --task 'a: b' --dry-run"),
        ("loop verdict wo", "loop verdict work.txt"),
    ] {
        stage.tmux(&["send-keys", "-t", &pane, "C-u", typed, "Tab"]);
        eventually(completed, || stage.screen(&pane).ends_with(&format!("ready:0 {completed}")));
    }
}
