//! The arguments and variables for Codex that depend on the user's `config.toml`.

use std::path::Path;

use serde_json::Value;

use crate::agent::headless::AWS_VARIABLES;
use crate::agent::launch::{Host, Mode, Overrides, StartFolder};
use crate::agent::text;

/// These features of Codex act outside its sandbox.
const UNSANDBOXED: [&str; 6] = [
    "features.hooks=false",
    "features.plugins=false",
    "features.apps=false",
    "features.browser_use=false",
    "features.computer_use=false",
    "notify=[]",
];

fn config(host: &Host<'_>) -> Value {
    host.toml(&host.folder("CODEX_HOME", ".codex").join("config.toml"))
}

/// Codex loads nothing from the `.codex` of an untrusted folder. An MCP server can be turned off only by its name.
pub(super) fn overrides(host: &Host<'_>, mode: Mode, start: StartFolder<'_>) -> Overrides {
    let trust = |folders: &[&Path], level: &str| {
        let folders = folders.iter().map(|folder| folder.to_string_lossy().into_owned());
        vec![for_each("projects", folders, &format!(r#"trust_level="{level}""#))]
    };
    // A pane opens a dialog in any untrusted folder. A pane that may run commands starts in a folder without `.codex`.
    let mut settings = match start {
        StartFolder::Own(folder) => trust(&[folder], "trusted"),
        StartFolder::Repository(_) if mode == Mode::WithCommands => Vec::new(),
        StartFolder::Repository(folders) => trust(folders, "untrusted"),
    };
    if matches!(start, StartFolder::Repository(_)) {
        // The request already quotes the base's `AGENTS.md`. The worktree's copy is part of the change, so it is not
        // loaded.
        settings.push("project_doc_max_bytes=0".to_owned());
    }
    if mode != Mode::Full {
        let config = config(host);
        let servers = config["mcp_servers"].as_object().into_iter().flat_map(|servers| servers.keys().cloned());
        settings.push(for_each("mcp_servers", servers, "enabled=false"));
        settings.extend(UNSANDBOXED.map(str::to_owned));
    }
    let arguments = settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]).collect();
    Overrides { arguments, ..Overrides::default() }
}

/// Builds one inline table, since `-c` splits a key at every dot, even in quotes.
fn for_each(table: &str, names: impl Iterator<Item = String>, setting: &str) -> String {
    let entries: Vec<_> = names.map(|name| format!("{}={{{setting}}}", Value::from(name))).collect();
    format!("{table}={{{}}}", entries.join(","))
}

pub(super) fn has_own_provider(host: &Host<'_>) -> bool {
    !matches!(text(&config(host), "/model_provider"), "" | "openai")
}

/// The variables that the chosen provider names for its key and its headers.
pub(super) fn provider_variables(host: &Host<'_>) -> Vec<String> {
    let config = config(host);
    let name = text(&config, "/model_provider");
    let provider = &config["model_providers"][name];
    let headers = provider["env_http_headers"].as_object().into_iter().flat_map(|headers| headers.values());
    let cloud = if name.starts_with("amazon-bedrock") { AWS_VARIABLES } else { &[] };
    headers
        .chain([&provider["env_key"]])
        .filter_map(Value::as_str)
        .chain(cloud.iter().copied())
        .map(str::to_owned)
        .collect()
}
