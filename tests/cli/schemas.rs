//! Keeps `schemas/` true. Every test's JSON output, event log and notifications pass through here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::{Retrieve, Uri, Validator};
use serde_json::{Value, json};

use crate::headless::{APPROVE, OBJECT};
use crate::stage::{PASS, READY, Stage, says};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas");

struct Published;

impl Retrieve for Published {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Ok(serde_json::from_slice(&fs::read(format!("{FOLDER}{}", uri.path()))?)?)
    }
}

fn validator(name: &str) -> Arc<Validator> {
    static BUILT: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());
    let build = || {
        let options = jsonschema::options().with_retriever(Published).should_validate_formats(true);
        Arc::new(options.build(&json!({"$ref": format!("file:///{name}.schema.json")})).unwrap())
    };
    BUILT.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_insert_with(build).clone()
}

#[track_caller]
pub fn assert_fits(name: &str, value: &Value) {
    let validator = validator(name);
    let faults: Vec<_> = validator.iter_errors(value).map(|it| format!("{}: {it}", it.instance_path())).collect();
    assert!(faults.is_empty(), "schemas/{name}.schema.json is out of date:\n{}", faults.join("\n"));
}

/// The name of the schema for what `loop` prints with these arguments, if that is JSON.
fn schema_for(arguments: &[&str]) -> Option<String> {
    let words: Vec<_> = arguments.iter().copied().filter(|&word| word != "--json").collect();
    match words[..] {
        ["gate", ..] => Some("gate".to_owned()),
        _ if words.len() == arguments.len() => None,
        [] => Some("watch".to_owned()),
        ["consult", verb, ..] => Some(format!("consult-{verb}")),
        [command, ..] => Some(command.to_owned()),
    }
}

pub fn check_output(command: &Command, stdout: &str) {
    let arguments: Vec<_> = command.get_args().filter_map(|word| word.to_str()).collect();
    if let Some(name) = schema_for(&arguments).filter(|_| command.get_program() == "loop" && !stdout.is_empty()) {
        assert_fits(&format!("output/{name}"), &serde_json::from_str(stdout).unwrap());
    }
}

pub fn check_logs(stage: &Stage) {
    let logs = entries(&stage.repo.join(".loop")).map(|folder| ("event", folder.join("events.jsonl")));
    for (name, path) in logs.chain([("notification", stage.home.join("notices"))]) {
        // A router that is killed may leave a torn line.
        let text = fs::read_to_string(path).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).for_each(|line| assert_fits(name, &line));
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

fn is_closed(schema: &Value) -> bool {
    match schema {
        Value::Object(keys) if keys.contains_key("properties") && schema["additionalProperties"] != false => false,
        Value::Object(keys) => keys.values().all(is_closed),
        Value::Array(items) => items.iter().all(is_closed),
        _ => true,
    }
}

#[test]
fn every_schema_is_valid_and_allows_no_extra_key() {
    let folder = Path::new(FOLDER);
    for path in
        ["", "output", "types"].into_iter().flat_map(|below| entries(&folder.join(below))).filter(|path| path.is_file())
    {
        let schema = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert!(jsonschema::meta::is_valid(&schema) && is_closed(&schema), "{}", path.display());
    }
    let check = json!({"id": null, "result": "unreviewed", "changed": [], "commit": null, "base": null, "findings": [], "notes": []});
    assert!(validator("output/check").is_valid(&check) && !validator("output/resume").is_valid(&check));
}

#[test]
fn every_commands_real_output_fits_its_schema() {
    let stage = Stage::new().with_change();
    let replies = json!([{"until": "go", "say": READY}, {"run": "echo fix >> work.txt", "say": READY}]);
    let (worker, other) = (stage.agent("claude", json!({"replies": replies})), stage.agent("codex", says(&[PASS])));
    let (worker_pane, other_pane) = (&worker.pane, &other.pane);
    let claims = r"case $(head -n 1 $here/stdin) in
        *Audit*) say '- ID: A1\n  Decision: ACCEPT' ;;
        *Independent*) say 'None.' ;;
        *) say '- Vendor: codex\n  Fate: verified\n  Severity: P1\n  Claim: Nothing limits retries.' ;;
      esac";
    stage.cli("claude", claims);
    stage.cli("codex", OBJECT);
    // Each is stood in for, or `consult` and `doctor` would run one that is really installed.
    for program in ["gemini", "agy", "grok", "opencode", "copilot", "cursor-agent"] {
        stage.cli(program, APPROVE);
    }
    fs::write(stage.repo.join("PLAN.md"), "# A plan").unwrap();
    fs::write(stage.home.join("mine.md"), "- ID: A1\n  Severity: Low\n  Location: work.txt:1\n  Claim: MINE").unwrap();

    let mut seen = BTreeSet::new();
    let mut show = |lines: &[&str]| {
        for line in lines {
            let ran = stage.pipe(&format!("--json {line}"), crate::stage::ISSUES);
            assert!(!ran.stdout.is_empty(), "`{line}` printed nothing: {}", ran.stderr);
            let words: Vec<_> = line.split(' ').chain(["--json"]).collect();
            seen.extend(schema_for(&words).map(|name| format!("{name}.schema.json")));
        }
    };
    show(&["init", "config", "verdict -", "panes", "explain %0", &format!("explain {worker_pane}")]);
    show(&[&format!("send {other_pane} hello --wait"), &format!("reset {other_pane}"), "send %0 hello --timeout 1ms"]);
    let start = format!("start --worker {worker_pane} --reviewer headless:codex --max-cycles 1");
    show(&[&format!("{start} --dry-run"), &format!("{start} --notify-command 'cat >> ~/notices'")]);
    worker.is_asked(1);
    show(&["pause", "note hello", "resume", "ready", "status", "status --short", "list", "watch"]);
    worker.release("go");
    show(&["wait", "extend", "wait", "waive --severity P1 --reason later", "report", "stop", "check", "prune"]);
    show(&["waive --list", "report --format sarif", "stats", "templates", &format!("{start} --if-needed")]);
    assert_eq!(stage.notices(1)[0], "escalated");
    show(&[&format!("report {}", stage.status()["artifacts"]), "prune --older-than 0s --dry-run"]);
    show(&[&format!("plan --worker {worker_pane} --reviewer headless:gemini --wait")]);
    show(&["peer --findings ../mine.md --agent headless:claude", "report"]);
    show(&[
        "consult detect",
        "consult run codex .",
        "consult code",
        "consult design PLAN.md --verifier headless:claude",
    ]);
    let paths = "--output ../out --marker-path ../marker --cost-log ../cost --handoff-dir ../handoff";
    show(&[&format!("gate codex --request-file PLAN.md --gate-id g --artifact-key k {paths}"), "doctor", "demo"]);

    // The tests of these commands arrange what they need, and their output is checked there.
    seen.extend(["accept", "add", "finish", "publish", "review", "uphold"].map(|name| format!("{name}.schema.json")));
    let published = entries(&Path::new(FOLDER).join("output"));
    assert_eq!(seen, published.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect());
}
