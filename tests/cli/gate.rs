//! `loop gate` and `loop doctor`.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{Ran, Stage, eventually, run};

const SECRET: &str = "sk-ant-api03-AAAABBBB";

pub fn stage() -> Stage {
    let stage = Stage::without_server().with_change();
    fs::write(stage.home.join("request.md"), format!("Review it. The old key was {SECRET}.")).unwrap();
    stage
}

/// The line names the runner, and any flags beyond the required ones.
pub fn command(stage: &Stage, id: &str, line: &str) -> Command {
    let mut command = stage.command("loop");
    command.arg("gate").args(shlex::split(line).unwrap()).args(["--gate-id", id, "--artifact-key", "k"]);
    let files = [
        ("request-file", "request.md"),
        ("handoff-dir", "h"),
        ("marker-path", "marker.json"),
        ("cost-log", "cost.jsonl"),
        ("output", "out.md"),
    ];
    for (flag, name) in files {
        command.arg(format!("--{flag}")).arg(stage.home.join(name));
    }
    command
}

pub fn gate(stage: &Stage, id: &str, line: &str) -> Ran {
    run(&mut command(stage, id, line), "")
}

pub fn read(stage: &Stage, name: &str) -> String {
    fs::read_to_string(stage.home.join(name)).unwrap_or_default()
}

pub fn counts(stage: &Stage) -> Value {
    serde_json::from_str::<Value>(&read(stage, "marker.json")).unwrap()["k"].clone()
}

pub fn fails(ran: Ran, status: &str) -> Value {
    let result = ran.exits(1).json();
    assert!(result["status"] == status && result["output_path"].is_null(), "{result}");
    let handoff = fs::read_to_string(result["handoff_path"].as_str().unwrap()).unwrap();
    assert!(handoff.contains(&format!("**{status}**")) && handoff.contains("The old key was [REDACTED]"), "{handoff}");
    result
}

#[test]
fn a_review_is_counted_before_it_starts_and_kept_without_secrets() {
    let stage = stage();
    let codex = stage.cli(
        "codex",
        &format!("cp ~/marker.json $here/marker; say 'REQUEST CHANGES\\n\\n- [P1] {SECRET} goes to http://10.1.2.3/x'"),
    );
    let ran = gate(&stage, "g", "codex").exits(0);
    assert_eq!(
        ran.stderr,
        "{\"artifact_key\":\"k\",\"attempt\":1,\"gate_id\":\"g\",\"status\":\"review_started\",\"timeout_seconds\":600.0}\n"
    );
    assert!(ran.stdout.starts_with("{\"attempt\":1,\"continuation\":0,") && ran.json()["session_id"] == "thread-1");
    assert!(
        codex.given(1, "marker").contains("\"attempts\": 1") && codex.given(1, "arguments").contains("-s read-only")
    );
    assert!(read(&stage, "out.md").ends_with("## Review\n\nREQUEST CHANGES\n\n- [P1] [REDACTED] goes to [REDACTED]\n"));
    assert!(codex.given(1, "stdin").contains("Style consistency:") && !codex.given(1, "stdin").contains(SECRET));
    let cost: Value = serde_json::from_str(&read(&stage, "cost.jsonl")).unwrap();
    assert_eq!(
        json!([cost["total_cost_usd"], cost["provider"], cost["usage"]["input_tokens"]]),
        json!([null, "codex", 7])
    );
}

#[test]
fn twenty_gates_racing_on_one_marker_never_exceed_the_cap() {
    let stage = stage();
    let codex = stage.cli("codex", APPROVE);
    let passed = std::thread::scope(|scope| {
        let gates: Vec<_> = (0..20)
            .map(|n| (n, &stage))
            .map(|(n, stage)| scope.spawn(move || gate(stage, &format!("g{n}"), "codex").code))
            .collect();
        gates.into_iter().filter_map(|gate| gate.join().ok()).filter(|&code| code == 0).count()
    });
    assert_eq!((passed, codex.calls(), counts(&stage)), (2, 2, json!({"attempts": 2, "successes": 2})));
    fails(gate(&stage, "late", "codex"), "round_cap_exceeded");
}

#[test]
fn only_a_readable_verdict_is_a_success_and_a_failure_spends_its_attempt() {
    let stage = stage();
    for (id, script) in [("a", "say 'My verdict is in review.md.'"), ("b", "exit 0")] {
        stage.cli("codex", script);
        fails(gate(&stage, id, "codex"), "other_error");
    }
    fails(gate(&stage, "c", "codex"), "attempt_cap_exceeded");
    assert_eq!((read(&stage, "out.md").as_str(), read(&stage, "cost.jsonl").lines().count()), ("", 2));
}

#[test]
fn a_damaged_marker_fails_closed_and_is_kept_and_an_old_one_is_read() {
    let stage = stage();
    let codex = stage.cli("codex", APPROVE);
    for damaged in [
        "",
        "[]",
        r#"{"z": {"attempts": 1}}"#,
        r#"{"z": -1}"#,
        r#"{"z": [1, 1]}"#,
        r#"{"z": {"attempts": 0, "successes": 0, "x": 0}}"#,
    ] {
        fs::write(stage.home.join("marker.json"), damaged).unwrap();
        fails(gate(&stage, "g", "codex"), "invalid_marker");
        assert_eq!((read(&stage, "marker.json").as_str(), codex.calls()), (damaged, 0));
    }
    fs::write(stage.home.join("marker.json"), r#"{"k": 1}"#).unwrap();
    assert_eq!(gate(&stage, "g", "codex").exits(0).json()["attempt"], 2);
}

#[test]
fn a_signal_ends_the_tree_and_a_killed_gate_does_not_block_its_id() {
    for signal in ["-TERM", "-INT", "-KILL"] {
        let stage = stage();
        let codex = stage.cli("codex", &format!("[ $call = 1 ] && linger; {APPROVE}"));
        let mut first = command(&stage, "g", "codex")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let processes = codex.processes(1);
        run(stage.command("sh").args(["-c", &format!("kill {signal} {}", first.id())]), "").exits(0);
        assert_eq!(first.wait().unwrap().code(), (signal != "-KILL").then_some(1));
        assert_eq!(processes.iter().any(|pid| stage.is_alive(pid)), signal == "-KILL");
        assert_eq!(gate(&stage, "g", "codex").exits(0).json()["attempt"], 2);
        eventually("the orphans to end", || !processes.iter().any(|pid| stage.is_alive(pid)));
    }
}

#[test]
fn the_child_gets_its_own_vendors_variables_and_those_that_are_named() {
    let stage = stage();
    let codex = stage.cli("codex", "say \"APPROVE\\n\\nIts key is $OPENAI_API_KEY.\"");
    let given = [("OPENAI_API_KEY", "a-long-value"), ("https_proxy", "p"), ("WANTED", "w")];
    let withheld = [("ANTHROPIC_API_KEY", "x"), ("GH_TOKEN", "x"), ("CODEX_THREAD_ID", "x"), ("TMUX", "x")];
    run(command(&stage, "g", "codex --env WANTED").envs(given).envs(withheld), "").exits(0);
    let environment = codex.given(1, "env");
    let has = |(name, _): &(&str, &str)| environment.lines().any(|line| line.starts_with(&format!("{name}=")));
    assert!(given.iter().all(has) && !withheld.iter().any(has), "{environment}");
    assert!(read(&stage, "out.md").contains("Its key is [REDACTED]."));
}

#[test]
fn a_relative_path_entry_supplies_no_program() {
    let stage = stage();
    stage.cli("agy", APPROVE);
    fs::rename(stage.home.join("bin/agy"), stage.repo.join("agy")).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), stage.home.join("bin/git")).unwrap();
    let path = format!(".:{}", stage.home.join("bin").display());
    fails(run(command(&stage, "g", "agy").env("PATH", path), ""), "agy_unavailable");
}

#[test]
fn claude_needs_a_budget_and_a_proxy_gets_a_private_home_that_goes_afterwards() {
    let stage = stage();
    let claude = stage.cli("claude", &format!("ls -ld \"$CLAUDE_CONFIG_DIR\" >$here/home; {APPROVE}"));
    gate(&stage, "g", "claude").exits(2).mentions("--max-budget-usd");
    fails(gate(&stage, "g", "claude --max-budget-usd 0"), "budget_required");
    fs::create_dir(stage.home.join(".claude")).unwrap();
    let settings =
        json!({"env": {"ANTHROPIC_BASE_URL": "https://proxy.example", "ANTHROPIC_AUTH_TOKEN": "proxy-token"}});
    fs::write(stage.home.join(".claude/settings.json"), settings.to_string()).unwrap();
    let inherited = [
        ("ANTHROPIC_API_KEY", "own-key"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X: inherited"),
        ("CLAUDE_CODE_ENTRYPOINT", "claude-vscode"),
    ];
    run(command(&stage, "g", "claude --max-budget-usd 2.5").envs(inherited), "").exits(0);
    let environment = claude.given(1, "env");
    assert!(
        environment.contains("ANTHROPIC_AUTH_TOKEN=proxy-token")
            && inherited.iter().all(|(_, value)| !environment.contains(value))
    );
    assert!(claude.given(1, "home").starts_with("drwx------") && claude.given(1, "stdin").contains("+UNTRACKED"));
    assert_eq!(fs::read_dir(stage.home.join("marker.json.sessions")).unwrap().count(), 1);
    gate(&stage, "h", "claude --max-budget-usd 1 --gateway-compat-cli-identity").exits(0);
    assert!(claude.given(2, "env").contains("ANTHROPIC_CUSTOM_HEADERS=User-Agent: claude-cli/9.8.7\n"));
    assert!(read(&stage, "cost.jsonl").contains("\"max_budget_usd\":2.5"));
}

#[test]
fn a_bad_model_or_a_cli_without_the_flag_fails_before_an_attempt() {
    let stage = stage();
    stage.cli("codex", APPROVE);
    for model in ["''", "-x", "'a\tb'", &"m".repeat(129)] {
        gate(&stage, "g", &format!("codex --model={model}")).exits(2);
    }
    fails(gate(&stage, "g", "codex --model m"), "setup_failure");
    assert_eq!(read(&stage, "marker.json"), "");
}

#[test]
fn an_unclear_help_blocks_no_model_but_an_unclear_version_gives_no_identity() {
    let stage = stage();
    stage.cli("claude", APPROVE);
    fs::write(stage.home.join("bin/claude.mute"), "").unwrap();
    fails(gate(&stage, "g", "claude --max-budget-usd 1 --gateway-compat-cli-identity"), "setup_failure");
    let ran =
        gate(&stage, SECRET, "claude --max-budget-usd 1 --model m").exits(0).mentions("\"gate_id\":\"[REDACTED]\"");
    assert!(!ran.stderr.contains(SECRET) && read(&stage, "cost.jsonl").contains("\"requested_model\":\"m\""));
}

#[test]
fn gates_of_different_artifacts_on_one_marker_run_in_turn() {
    let stage = stage();
    stage.cli("codex", &format!("mkdir ~/alone || exit 1; sleep 0.2; rmdir ~/alone; {APPROVE}"));
    std::thread::scope(|scope| {
        for key in ["a", "b", "c"] {
            let mut gate = stage.command("loop");
            gate.args(
                command(&stage, key, "codex").get_args().map(|word| if word == "k" { key.as_ref() } else { word }),
            );
            scope.spawn(move || run(&mut gate, "").exits(0));
        }
    });
    assert!(stage.home.join("marker.json.lock").exists() && read(&stage, "marker.json").contains("\"c\""));
}

#[test]
fn an_answer_that_is_no_review_is_kept_whole_in_the_handoff() {
    let stage = stage();
    stage.cli("codex", &format!("say '{} THE END'", "Words. ".repeat(200)));
    let handoff = fails(gate(&stage, "g", "codex"), "other_error")["handoff_path"].as_str().unwrap().to_owned();
    assert!(fs::read_to_string(handoff).unwrap().contains("THE END"));
}

#[test]
fn a_reviewers_change_is_reported_by_path_and_left_and_it_cannot_start_a_review() {
    let stage = stage();
    let codex = stage.cli(
        "codex",
        &format!(
            "echo x >meddled.txt; loop consult code 2>$here/nested; loop start --worker %1 2>>$here/nested; {OBJECT}"
        ),
    );
    assert_eq!(gate(&stage, "g", "codex --access full").exits(0).json()["changed_paths"], json!(["meddled.txt"]));
    assert!(stage.repo.join("meddled.txt").exists() && read(&stage, "out.md").contains("`meddled.txt`"));
    assert_eq!(codex.given(1, "nested").matches("a reviewer may not").count(), 2);
    run(command(&stage, "h", "codex").env("LOOP_REVIEWER", "1"), "").exits(2);
}

#[test]
fn a_command_of_the_users_own_is_a_runner() {
    let stage = stage();
    let mine = stage.cli("mine", APPROVE);
    gate(&stage, "g", "mine").exits(2).mentions("[headless]");
    run(command(&stage, "g", "custom").env("PEER_REVIEW_AGENT_CMD", "mine 'a b'"), "").exits(0);
    fs::create_dir_all(stage.home.join(".config/loop")).unwrap();
    fs::write(stage.home.join(".config/loop/config.toml"), "[headless.mine]\ncommand = ['mine', '--quick']").unwrap();
    gate(&stage, "h", "mine").exits(0);
    assert_eq!([mine.given(1, "arguments"), mine.given(2, "arguments")], ["a b\n", "--quick\n"]);
}

#[test]
fn doctor_names_versions_and_calls_no_model() {
    let stage = stage();
    let clis = ["claude", "codex", "aider"].map(|name| stage.cli(name, APPROVE));
    let report = run(stage.command(env!("CARGO_BIN_EXE_loop")).args(["doctor", "--json"]).env("USER", "someone"), "")
        .exits(0)
        .json();
    let row = |name: &str| {
        report["agents"].as_array().unwrap().iter().find(|agent| agent["command"] == name).unwrap().clone()
    };
    let codex = row("codex");
    assert_eq!(
        json!([codex["version"], codex["status"], codex["tested"], codex["pane"], codex["gate"]]),
        json!(["codex 9.8.7", "supported", false, true, true])
    );
    assert_eq!(
        json!([row("aider")["status"], row("claude")["max_budget_supported"], report["tmux"]["server"]]),
        json!(["detected_not_supported", true, false])
    );
    assert_eq!(
        json!(["claude", "codex", "aider"].map(|name| row(name)["signed_in"].clone())),
        json!([true, false, null])
    );
    assert!(clis.iter().all(|cli| cli.calls() == 0));
}
