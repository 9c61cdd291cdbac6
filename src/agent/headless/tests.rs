use super::*;
use crate::agent::text;

fn sample(cli: &Cli, file: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/headless").join(cli.name).join(file),
    )
    .unwrap_or_default()
}

fn read(name: &str, stdout: &str) -> Envelope {
    let cli = find(name).unwrap();
    (cli.read)(&Captured { exit: Some(0), stdout, stderr: "", result_file: &sample(cli, "resume.usage.json") })
}

fn arguments(cli: &Cli, access: Access, as_root: bool) -> (String, Invocation) {
    let (directory, scratch) = (Path::new("/repo"), Path::new("/scratch"));
    let launch = crate::agent::Runner::headless(cli.name).unwrap().profile.launch;
    let policy = if access == Access::ReadOnly { launch.read_only.as_slice() } else { &[] };
    let call = Call {
        prompt: "PROMPT",
        access,
        policy,
        model: Some("m 1"),
        session: "S",
        resume: false,
        directory,
        scratch,
        budget_usd: 2.5,
        more_directories: &[],
        streaming: false,
        as_root,
    };
    let invocation = (cli.invoke)(&call);
    (format!("{} {:?}", invocation.arguments.join(" "), invocation.variables), invocation)
}

#[test]
fn every_sample_is_read_correctly() {
    for cli in all() {
        let index = sample(cli, "index.jsonl");
        assert!(!index.is_empty());
        for row in index.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let stream = |kind| sample(cli, &format!("{}.{kind}", text(&row, "/name")));
            let exit = row["exit"].as_i64().map(|code| code as i32).filter(|code| *code >= 0);
            let envelope =
                (cli.read)(&Captured { exit, stdout: &stream("stdout"), stderr: &stream("stderr"), result_file: "" });
            let reading = match &envelope.answer {
                Ok(_) if envelope.session.is_some() => "answer",
                Err(Fault { kind: FaultKind::Auth, .. }) => "auth",
                Err(Fault { kind: FaultKind::Limit, .. }) => "limit",
                _ => "error",
            };
            assert_eq!(reading, row["reading"], "{} {}: {envelope:?}", cli.name, row["name"]);
        }
    }
}

#[test]
fn the_answer_is_the_last_message_and_dollars_are_known_only_where_reported() {
    let cases = [
        ("claude", "success-json", "None.", 1380, true),
        ("codex", "success-json", "divides by zero", 1280, false),
        ("grok", "success", "No findings.", 1280, false),
        ("gemini", "success-stream", "Done.", 2500, false),
        ("opencode", "success-json", "Add mean\n", 2760, true),
        ("copilot", "success", "No findings.", 2560, false),
    ];
    for (name, file, end, tokens, priced) in cases {
        let envelope = read(name, &sample(find(name).unwrap(), &format!("{file}.stdout")));
        assert!(envelope.answer.as_ref().unwrap().ends_with(end), "{envelope:?}");
        assert_eq!((envelope.tokens.total(), envelope.usd.is_some()), (tokens, priced), "{name}");
    }
}

#[test]
fn an_answer_without_its_session_or_token_pair_fails_closed() {
    let drifts = [
        ("codex", "success-json", "thread.started"),
        ("codex", "success-json", "turn.completed"),
        ("codex", "success-json", "\"output_tokens"),
        ("grok", "success", "sessionId"),
        ("grok", "success", "\"input_tokens"),
    ];
    for (name, file, word) in drifts {
        let drifted = sample(find(name).unwrap(), &format!("{file}.stdout")).replace(word, &format!("{word}2"));
        assert_eq!(read(name, &drifted).answer.unwrap_err().kind, FaultKind::Provenance, "{word}");
    }
}

#[test]
fn exit_0_proves_nothing() {
    let denied = sample(find("claude").unwrap(), "401-json.stdout");
    assert_eq!(read("claude", &denied).answer.unwrap_err().kind, FaultKind::Auth);
    assert!(all().all(|cli| read(cli.name, "APPROVE\n{\"a\":\n").answer.is_err()));
}

#[test]
fn only_full_access_has_a_flag_that_lifts_the_limits() {
    for cli in all() {
        let lifts = |access| {
            ["danger", "yolo", "--force", "allow-all ", "\\\"allow"]
                .iter()
                .any(|word| arguments(cli, access, false).0.contains(word))
        };
        assert!(!lifts(Access::ReadOnly), "{}", cli.name);
        assert!(lifts(Access::Full) || !arguments(cli, Access::Full, false).0.contains("--deny"), "{}", cli.name);
    }
    assert!(!arguments(find("claude").unwrap(), Access::Full, true).0.contains("bypass"));
}

#[test]
fn the_model_is_one_word_and_the_prompt_is_no_argument_where_it_need_not_be() {
    for cli in all() {
        let (line, invocation) = arguments(cli, Access::ReadOnly, false);
        assert!(invocation.arguments.contains(&"--model=m 1".to_owned()));
        let is_argument = invocation.arguments.iter().any(|word| word.contains("PROMPT"));
        assert_eq!(is_argument, cli.name == "cursor", "{line}");
    }
}

#[test]
fn each_cli_shows_its_tool_calls_as_it_works() {
    for (name, file, expected) in [
        ("claude", "success-stream", "Bash git log --oneline"),
        ("codex", "bypass-tool", "$ /bin/bash -lc 'touch w; echo hi'"),
        ("gemini", "plan-write", "run_shell_command touch w"),
        ("opencode", "permission-rejected", "read /home/user/p.md"),
        ("copilot", "needs-approval", "bash echo x > a.txt"),
        ("grok", "tool-stream", "read_file /home/user/repo/stats.py"),
    ] {
        let path = format!("{}/tests/fixtures/headless/{name}/{file}.stdout", env!("CARGO_MANIFEST_DIR"));
        let output = std::fs::read_to_string(path).unwrap();
        let shown: Vec<_> = output.lines().filter_map(|line| find(name).unwrap().activity(line.as_bytes())).collect();
        assert_eq!(shown, [expected]);
    }
}
