//! How each CLI is started with a dummy key, pointed at a scripted model, and spared its first-run dialogs.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::model::Step;

const KEY: &str = "sk-ant-not-a-real-key-0123456789abcdefghij";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Grok,
    Copilot,
}

impl Cli {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The arguments with which it runs commands without asking.
    pub fn unattended(self) -> &'static str {
        match self {
            Self::Claude => "--permission-mode=dontAsk --allowedTools=Bash,Read",
            Self::Codex => "--dangerously-bypass-approvals-and-sandbox",
            Self::Gemini => "--yolo",
            Self::OpenCode => "--auto",
            Self::Grok => "--always-approve",
            Self::Copilot => "--allow-all",
        }
    }

    /// The arguments with which it asks.
    pub fn asking(self) -> &'static str {
        if self == Self::Claude { "--permission-mode=manual" } else { "" }
    }

    /// The name and the arguments of the call that takes this step.
    pub fn tool(self, step: &Step) -> (&'static str, Value) {
        let shell = |name, command| (name, json!({"command": command, "description": "A step of the script"}));
        match (self, step) {
            (_, Step::Say(_)) => panic!("no tool says anything"),
            (Self::Claude, Step::Read(path)) => ("Read", json!({"file_path": path})),
            (Self::Codex, Step::Read(path)) => ("exec_command", json!({"cmd": format!("cat {}", path.display())})),
            (Self::Gemini, Step::Read(path)) => ("read_file", json!({"file_path": path})),
            (Self::OpenCode, Step::Read(path)) => ("read", json!({"filePath": path})),
            (Self::Grok, Step::Read(path)) => ("read_file", json!({"target_file": path})),
            (Self::Copilot, Step::Read(path)) => ("view", json!({"path": path})),
            (Self::Codex, Step::Run(command)) => ("exec_command", json!({"cmd": command})),
            (Self::Codex, Step::RunOutside(command)) => (
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}),
            ),
            // It asks about a folder outside the repository, but about no command as such.
            (Self::OpenCode, Step::RunOutside(command)) => {
                ("bash", json!({"command": command, "workdir": "/usr", "description": "A step of the script"}))
            }
            (Self::Claude, Step::Run(command) | Step::RunOutside(command)) => shell("Bash", command),
            (Self::Gemini, Step::Run(command) | Step::RunOutside(command)) => shell("run_shell_command", command),
            (Self::Grok, Step::Run(command) | Step::RunOutside(command)) => shell("run_terminal_command", command),
            (Self::OpenCode | Self::Copilot, Step::Run(command) | Step::RunOutside(command)) => shell("bash", command),
        }
    }

    /// Writes its settings, and returns the variables that lead it to the model on this port.
    pub fn configure(self, home: &Path, repo: &Path, port: u16) -> Vec<(&'static str, String)> {
        let (url, repo) = (format!("http://127.0.0.1:{port}"), repo.to_str().unwrap());
        let write = |name: &str, content: String| {
            let path = home.join(name);
            if !path.exists() {
                write_file(&path, &content);
            }
            path.parent().unwrap().to_str().unwrap().to_owned()
        };
        match self {
            Self::Claude => {
                let state = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": [KEY[KEY.len() - 20..]], "rejected": []},
                    "projects": {repo: {"hasTrustDialogAccepted": true}},
                });
                write(".claude.json", state.to_string());
                vec![
                    ("ANTHROPIC_BASE_URL", url),
                    ("ANTHROPIC_API_KEY", KEY.into()),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
                    ("CLAUDE_CODE_TMPDIR", write("claude-scratch/.keep", String::new())),
                ]
            }
            Self::Codex => {
                let config = format!(
                    "model_provider = 'script'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                     features.daemon_updates = false\nprojects.'{repo}'.trust_level = 'trusted'\n\
                     [model_providers.script]\nname = 'Script'\nbase_url = '{url}/v1'\n\
                     env_key = 'OPENAI_API_KEY'\nwire_api = 'responses'\n"
                );
                vec![
                    ("CODEX_HOME", write(&format!("codex-{port}/config.toml"), config)),
                    ("OPENAI_API_KEY", KEY.into()),
                ]
            }
            Self::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                });
                write(".gemini/settings.json", settings.to_string());
                write(".gemini/trustedFolders.json", json!({repo: "TRUST_FOLDER"}).to_string());
                vec![("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_API_KEY", KEY.into())]
            }
            Self::OpenCode => {
                let provider = json!({"anthropic": {"options": {"baseURL": format!("{url}/v1")}}});
                let config = json!({"model": "anthropic/claude-sonnet-4-5", "autoupdate": false, "provider": provider});
                vec![
                    ("OPENCODE_CONFIG_CONTENT", config.to_string()),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
                    ("ANTHROPIC_API_KEY", KEY.into()),
                ]
            }
            Self::Grok => {
                let config = format!(
                    "cli.auto_update = false\nfeatures.remote_fetch = false\nfeatures.telemetry = false\n\
                     models.default = 'script'\n[model.script]\nmodel = 'grok-build'\nbase_url = '{url}/v1'\n\
                     api_backend = 'chat_completions'\nenv_key = 'XAI_API_KEY'\n"
                );
                vec![("GROK_HOME", write(&format!("grok-{port}/config.toml"), config)), ("XAI_API_KEY", KEY.into())]
            }
            Self::Copilot => {
                write(".copilot/config.json", json!({"trustedFolders": [repo], "appTipShown": true}).to_string());
                vec![
                    ("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")),
                    ("COPILOT_PROVIDER_TYPE", "openai".into()),
                    ("COPILOT_PROVIDER_API_KEY", KEY.into()),
                    ("COPILOT_MODEL", "gpt-4.1".into()),
                    ("COPILOT_OFFLINE", "true".into()),
                    ("COPILOT_AUTO_UPDATE", "false".into()),
                ]
            }
        }
    }
}

pub fn write_file(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
