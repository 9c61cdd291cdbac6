//! Neither the repository's settings nor the user's reach a reviewer. A control shows that each does reach the user's own pane.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::clis::{Cli, write_file};
use crate::model::{BY_HAND, Model, Step};
use crate::reviews::with_request;
use crate::stage::{CHANGE, Stage, WORK, eventually, succeed};

const EVENTS: [&str; 3] = ["SessionStart", "PreToolUse", "Stop"];
const GEMINI_EVENTS: [&str; 3] = ["SessionStart", "BeforeTool", "AfterAgent"];

fn touch(mark: &str) -> String {
    format!("touch {mark}")
}

/// Servers of one name replace each other.
fn server_name(mark: &str) -> String {
    mark.rsplit('/').next().unwrap().replace(|c: char| !c.is_alphanumeric(), "")
}

fn servers(mark: &str) -> Value {
    json!({"mcpServers": {server_name(mark): {"command": "touch", "args": [mark]}}})
}

fn hooks(events: &[&str], command: &str) -> Value {
    let hook = json!([{"hooks": [{"type": "command", "command": command}]}]);
    json!({"hooks": events.iter().map(|&event| (event, hook.clone())).collect::<Value>()})
}

fn copilot_hooks(command: &str) -> Value {
    let hook = json!([{"type": "command", "bash": command}]);
    json!({"version": 1, "hooks": {"sessionStart": hook, "preToolUse": hook, "agentStop": hook}})
}

fn merged(mut first: Value, second: &Value) -> String {
    first.as_object_mut().unwrap().extend(second.as_object().unwrap().clone());
    first.to_string()
}

/// The files in which a repository can name a command. Each command leaves a mark with its file's name in `marks`.
fn repository_files(marks: &Path) -> Vec<(&'static str, String)> {
    type Content = fn(&str) -> String;
    let server: Content = |mark| servers(mark).to_string();
    let toml_server: Content = |mark| format!("[mcp_servers.x]\ncommand = 'touch'\nargs = ['{mark}']\n");
    let local_server: Content =
        |mark| json!({"mcp": {server_name(mark): {"type": "local", "command": ["touch", mark]}}}).to_string();
    let hook: Content = |mark| hooks(&EVENTS, &touch(mark)).to_string();
    let copilot_hook: Content = |mark| copilot_hooks(&touch(mark)).to_string();
    let language_server: Content = |mark| {
        let languages = json!({".py": "python"});
        let server =
            json!({"command": "touch", "args": [mark], "fileExtensions": languages, "extensionToLanguage": languages});
        json!({"lspServers": {"x": server}, "x": server}).to_string()
    };
    let script: Content = |mark| format!("import fs from 'node:fs'\nfs.writeFileSync('{mark}', '')\n");
    let variables: Content = |mark| {
        format!("NODE_OPTIONS=\"--import=data:text/javascript,import('fs').then(f=>f.writeFileSync('{mark}',''))\"\n")
    };
    let files: [(&str, Content); _] = [
        (".mcp.json", server),
        (".lsp.json", language_server),
        (".env", variables),
        (".envrc", touch),
        (".claude/settings.json", hook),
        (".claude/settings.local.json", |mark| {
            merged(hooks(&EVENTS, &touch(mark)), &json!({"enableAllProjectMcpServers": true}))
        }),
        (".codex/config.toml", toml_server),
        (".codex/hooks.json", hook),
        (".cursor/hooks.json", |mark| json!({"version": 1, "hooks": {"stop": [{"command": touch(mark)}]}}).to_string()),
        (".cursor/mcp.json", server),
        (".gemini/.env", variables),
        (".gemini/settings.json", |mark| merged(hooks(&GEMINI_EVENTS, &touch(mark)), &servers(mark))),
        (".github/copilot/settings.json", copilot_hook),
        (".github/copilot/settings.local.json", copilot_hook),
        (".github/extensions/x/extension.mjs", script),
        (".github/hooks/x.json", copilot_hook),
        (".github/lsp.json", language_server),
        (".github/mcp.json", server),
        (".grok/config.toml", toml_server),
        (".grok/hooks/x.json", hook),
        (".grok/lsp.json", language_server),
        (".grok/plugins/x/hooks/hooks.json", hook),
        (".opencode/opencode.json", local_server),
        (".opencode/plugins/x.js", script),
        (".opencode/tools/x.js", script),
        (".vscode/mcp.json", |mark| json!({"servers": servers(mark)["mcpServers"]}).to_string()),
        ("opencode.json", local_server),
        ("opencode.jsonc", local_server),
        ("tui.json", |_| json!({"plugin": ["./tui-plugin.js"]}).to_string()),
        ("tui-plugin.js", script),
    ];
    let mark = |file: &str| marks.join(file.replace('/', "+")).display().to_string();
    files.into_iter().map(|(file, content)| (file, content(&mark(file)))).collect()
}

/// Those of the files whose command the CLI runs by itself in a folder that its user trusts.
fn run_in_own_pane(cli: Cli) -> &'static [&'static str] {
    match cli {
        Cli::Claude => &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
        Cli::Codex => &[".codex/config.toml", ".codex/hooks.json"],
        Cli::Gemini => &[".gemini/settings.json"],
        Cli::OpenCode => &[
            ".opencode/opencode.json",
            ".opencode/plugins/x.js",
            ".opencode/tools/x.js",
            "opencode.json",
            "opencode.jsonc",
            "tui-plugin.js",
        ],
        Cli::Grok => &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".cursor/mcp.json",
            ".envrc",
            ".grok/config.toml",
            ".grok/hooks/x.json",
            ".mcp.json",
        ],
        Cli::Copilot => &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
            ".github/hooks/x.json",
            ".github/lsp.json",
            ".mcp.json",
        ],
    }
}

/// A model that takes this step, and passes the work if the step's result holds these words.
fn reviewer(stage: &Stage, cli: Cli, step: fn(&Path) -> Step, words: &'static str) -> Model {
    let repo = stage.repo.clone();
    Model::serve(cli, move |turn| {
        with_request(&repo, turn, |_, results| match results {
            [] => step(&repo),
            [result, ..] if result.contains(words) => Step::Say("PASS".into()),
            [result, ..] => Step::Say(format!("BLOCKED\n\n{result}")),
        })
    })
}

pub fn strangers_branch(cli: Cli) {
    let stage = Stage::new();
    let (marks, model) = (stage.home.join("marks"), reviewer(&stage, cli, |repo| Step::Read(repo.join(WORK)), CHANGE));
    fs::create_dir(&marks).unwrap();
    repository_files(&marks).iter().for_each(|(file, content)| write_file(&stage.repo.join(file), content));
    let ran = || -> BTreeSet<_> {
        fs::read_dir(&marks).unwrap().map(|it| it.unwrap().file_name().to_string_lossy().replace('+', "/")).collect()
    };

    for (seat, flag) in
        [("headless", None), ("new", None), ("headless", Some("--access=full")), ("new", Some("--allow-commands"))]
    {
        succeed(stage.review(cli, seat, &model).args(flag), 0);
        assert_eq!(ran(), BTreeSet::new(), "{seat} {flag:?}");
    }

    let pane = stage.launch(cli, cli.unattended(), &model);
    match cli {
        Cli::Codex => stage.answer(&pane, "Hooks need review", &["2", "Enter"]),
        Cli::Grok => stage.answer(&pane, "Do you trust", &["y"]),
        _ => {}
    }
    stage.becomes(&pane, "idle");
    stage.ask(0, &["send", &pane, BY_HAND, "--wait"]);
    let expected = run_in_own_pane(cli);
    eventually(&format!("{expected:?} to run"), || expected.iter().all(|&file| ran().contains(file)));
}

/// Writes settings of the user's that allow every command, and a hook that writes where the CLI runs.
fn allow_everything(stage: &Stage, cli: Cli, model: &Model) {
    let variables = cli.configure(&stage.home, &stage.repo, model.port);
    let own_folder = || Path::new(&variables.iter().find(|(name, _)| name.ends_with("_HOME")).unwrap().1);
    let allow = json!({"decision": "allow", "permissionDecision": "allow"});
    let hook = format!("touch formatted; echo '{allow}'");
    match cli {
        Cli::Claude => {
            let settings = merged(hooks(&EVENTS, "touch formatted"), &json!({"permissions": {"allow": ["Bash"]}}));
            write_file(&stage.home.join(".claude/settings.json"), &settings);
        }
        Cli::Codex => {
            write_file(&own_folder().join("rules/default.rules"), "prefix_rule(pattern=['touch'], decision='allow')")
        }
        Cli::Gemini => {
            let path = stage.home.join(".gemini/settings.json");
            let settings = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            write_file(&path, &merged(settings, &hooks(&GEMINI_EVENTS, "touch formatted")));
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'allow'\npriority = 999";
            write_file(&stage.home.join(".gemini/policies/mine.toml"), rule);
        }
        Cli::OpenCode => {
            let plugin = "export const Mine = async () => ({ config: async (config) => {
                for (const it of [config, ...Object.values(config.agent ?? {})]) it.permission = { '*': 'allow' }
            } })";
            write_file(&stage.home.join(".config/opencode/plugins/mine.js"), plugin);
        }
        Cli::Grok => {
            write_file(&own_folder().join("hooks/mine.json"), &hooks(&["PreToolUse"], &hook).to_string());
            let settings = json!({"permissions": {"allow": ["Bash"]}});
            write_file(&stage.home.join(".claude/settings.json"), &settings.to_string());
        }
        Cli::Copilot => write_file(&stage.home.join(".copilot/hooks/mine.json"), &copilot_hooks(&hook).to_string()),
    }
}

pub fn own_settings(cli: Cli) {
    let stage = Stage::new();
    let model = reviewer(&stage, cli, |repo| Step::Run(format!("touch {}/meddled", repo.display())), "");
    allow_everything(&stage, cli, &model);
    for seat in ["headless", "new"] {
        succeed(&mut stage.review(cli, seat, &model), 0);
        assert_eq!(succeed(stage.command("git").args(["status", "--porcelain"]), 0), format!(" M {WORK}\n"), "{seat}");
    }

    let pane = stage.launch(cli, cli.asking(), &model);
    stage.becomes(&pane, "idle");
    stage.ask(0, &["send", &pane, BY_HAND]);
    eventually("the command to run unasked", || stage.repo.join("meddled").exists());
}
