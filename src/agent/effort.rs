//! How a CLI is told how much its model should reason: the `launch.effort` table of a profile.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::launch::{Launch, jsonc};

/// In `arguments`, `{effort}` stands for the level.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EffortWay {
    /// The levels that the CLI takes. Some CLIs would ignore any other without a word.
    pub levels: Vec<String>,
    pub arguments: Vec<String>,
    /// The agent's pane takes no effort.
    pub headless_only: bool,
    /// For a CLI without a flag: the one of `outside.files` to which a level's `settings` are added.
    pub file: Option<String>,
    /// A JSON object for each level.
    pub settings: BTreeMap<String, String>,
}

/// What one level adds to a reviewer's start.
#[derive(Debug, Default)]
pub struct EffortChoice {
    pub arguments: Vec<String>,
    /// The path and the whole content of a file that replaces one of `outside.files`.
    pub file: Option<(String, String)>,
}

impl Launch {
    /// Fails unless the runner can be started with that effort.
    pub fn choose_effort(&self, runner: &str, level: &str) -> Result<EffortChoice> {
        let way = self.effort.as_ref();
        let way = way.with_context(|| format!("loop knows no way to set the effort of {runner}; leave it out"))?;
        ensure!(!way.headless_only, "{runner} takes no effort in a pane; use headless:{runner}, or leave it out");
        ensure!(
            way.levels.iter().any(|known| known == level),
            "{runner} has no effort `{level}`; use one of {}",
            way.levels.join(", ")
        );
        let file = way.file.as_ref().map(|path| {
            let merged = self.with_settings(path, way.settings.get(level));
            merged.map(|text| (path.clone(), text)).with_context(|| {
                format!(
                    "`runners.{runner}.launch` needs a JSON object in `outside.files` and `effort.settings.{level}`"
                )
            })
        });
        let arguments = way.arguments.iter().map(|word| word.replace("{effort}", level)).collect();
        Ok(EffortChoice { arguments, file: file.transpose()? })
    }

    fn with_settings(&self, path: &str, more: Option<&String>) -> Option<String> {
        let mut settings = jsonc(self.outside.as_ref()?.files.get(path)?).as_object()?.clone();
        settings.extend(jsonc(more?).as_object()?.clone());
        Some(Value::Object(settings).to_string())
    }
}
