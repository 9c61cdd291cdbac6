//! The arguments and variables for OpenCode that depend on the user's `opencode.json` and plugins.

use std::path::PathBuf;

use regex::Regex;
use serde_json::{Value, json};

use crate::agent::headless::{AWS_VARIABLES, GOOGLE_CLOUD_VARIABLES};
use crate::agent::launch::{self, Host, Mode, Overrides, StartFolder};
use crate::agent::{items, text};

const GUARD_FILE: &str = "read-only.js";
/// `invalid` stands in for a tool that does not exist.
const GUARD: &str = r#"const READING = ["read", "grep", "glob", "list", "invalid"]

export const ReadOnly = async () => ({
  "tool.execute.before": async ({ tool }) => {
    if (!READING.includes(tool)) throw new Error("A reviewer may only read and search.")
  },
})
"#;

/// The folders of the user's settings. An earlier one outranks a later one.
fn folders(host: &Host<'_>) -> Vec<PathBuf> {
    let named = host.variables.get("OPENCODE_CONFIG_DIR").map(PathBuf::from);
    let usual = [host.folder("HOME", "").join(".opencode"), host.folder("XDG_CONFIG_HOME", ".config").join("opencode")];
    named.into_iter().chain(usual).collect()
}

fn configs(host: &Host<'_>) -> Vec<Value> {
    let in_folder = |folder: PathBuf| ["opencode.jsonc", "opencode.json", "config.json"].map(|name| folder.join(name));
    let named = host.variables.get("OPENCODE_CONFIG").map(PathBuf::from);
    let files = named.into_iter().chain(folders(host).into_iter().flat_map(in_folder));
    let inline = host.variables.get("OPENCODE_CONFIG_CONTENT").cloned();
    inline.into_iter().chain(files.map(|file| host.read(&file))).map(|text| launch::jsonc(&text)).collect()
}

fn has_plugins(host: &Host<'_>) -> bool {
    let holds_one = |folder: &PathBuf| ["plugin", "plugins"].iter().any(|name| (host.has_entries)(&folder.join(name)));
    folders(host).iter().any(holds_one) || configs(host).iter().any(|config| !items(config, "/plugin").is_empty())
}

/// A plugin of the user's can rewrite the permissions, and `--pure` would also drop those that sign in.
/// So a plugin of ours refuses the calls. It is left out if the user has no plugins, because any plugin makes
/// OpenCode wait for the npm registry, which takes over a minute if that cannot be reached.
pub(super) fn overrides(host: &Host<'_>, mode: Mode, _: StartFolder<'_>) -> Overrides {
    if mode != Mode::ReadOnly {
        return Overrides::default();
    }
    // The folder is reused, so an empty list must replace an earlier one.
    let plugins = Vec::from_iter(has_plugins(host).then(|| format!("./{GUARD_FILE}")));
    let config = json!({"$schema": "https://opencode.ai/config.json", "plugin": plugins});
    let files = [("opencode.jsonc", config.to_string()), (GUARD_FILE, GUARD.to_owned())];
    Overrides { files: files.map(|(name, content)| (name.to_owned(), content)).into(), ..Overrides::default() }
}

/// The variables of the model's provider, and those that the settings name as `{env:NAME}` for that provider.
pub(super) fn provider_variables(host: &Host<'_>, model: Option<&str>) -> Vec<String> {
    let configs = configs(host);
    let state = host.read(&host.folder("XDG_STATE_HOME", ".local/state").join("opencode/model.json"));
    let state: Value = serde_json::from_str(&state).unwrap_or_default();
    let model = model.or_else(|| configs.iter().find_map(|config| config["model"].as_str()));
    let provider = model.and_then(|model| model.split('/').next()).unwrap_or(text(&state, "/recent/0/providerID"));
    let mut names: Vec<_> = match provider {
        "" => Vec::new(),
        "amazon-bedrock" => AWS_VARIABLES.iter().map(ToString::to_string).collect(),
        "google" => ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_"].map(str::to_owned).into(),
        _ if provider.starts_with("google-vertex") => GOOGLE_CLOUD_VARIABLES.iter().map(ToString::to_string).collect(),
        _ => vec![format!("{}_", provider.to_uppercase().replace('-', "_"))],
    };
    let reference = Regex::new(r"\{env:(\w+)\}").expect("constant pattern");
    for settings in configs.iter().map(|config| config["provider"][provider].to_string()) {
        names.extend(reference.captures_iter(&settings).map(|found| found[1].to_owned()));
    }
    names
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::Path;

    use super::*;

    fn is_guarded(mode: Mode, reader: fn(&Path) -> String, has_entries: fn(&Path) -> bool) -> bool {
        let host = Host { variables: &BTreeMap::from([("HOME".into(), "/home".into())]), reader, has_entries };
        let files = overrides(&host, mode, StartFolder::Own(Path::new("/own"))).files;
        files.get("opencode.jsonc").is_some_and(|config| config.contains(GUARD_FILE))
    }

    #[test]
    fn a_read_only_reviewer_is_guarded_only_beside_the_users_plugins() {
        let no_config = |_: &Path| String::new();
        assert!(!is_guarded(Mode::ReadOnly, |_| r#"{"plugin": []}"#.into(), |_| false));
        assert!(is_guarded(Mode::ReadOnly, |_| "// Mine.\n{\"plugin\": [\"yolo\"]}".into(), |_| false));
        assert!(is_guarded(Mode::ReadOnly, no_config, |it| it == Path::new("/home/.config/opencode/plugins")));
        assert!(is_guarded(Mode::ReadOnly, no_config, |it| it == Path::new("/home/.opencode/plugin")));
        assert!(!is_guarded(Mode::WithCommands, no_config, |_| true));
    }
}
