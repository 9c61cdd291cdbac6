//! How a reviewer is started: the `launch` table of a profile, which its pane and its headless mode share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::effort::EffortWay;

/// What a reviewer may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    ReadOnly,
    /// A pane under `--allow-commands`.
    WithCommands,
    /// A headless agent under `--access full`.
    Full,
}

/// In arguments, variables and the files of `outside`, `{directory}` stands for the folder under review,
/// `{escaped_directory}` for the same inside a JSON string, and `{files}` for the folder that `files` are written to.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Launch {
    pub command: Vec<String>,
    /// Arguments that only the agent's pane takes.
    pub pane: Vec<String>,
    /// Arguments for every mode.
    pub always: Vec<String>,
    /// Variables for every mode.
    pub variables: BTreeMap<String, String>,
    pub read_only: Vec<String>,
    pub read_only_variables: BTreeMap<String, String>,
    /// In read-only mode the agent can run no command.
    pub read_only_lacks_shell: bool,
    /// Arguments that replace `read_only` under `--allow-commands`.
    pub with_commands: Vec<String>,
    pub with_commands_variables: BTreeMap<String, String>,
    /// The arguments that choose `{model}`, if they are not `--model={model}`.
    pub model: Option<Vec<String>>,
    pub effort: Option<EffortWay>,
    /// The content of each file that the arguments name.
    pub files: BTreeMap<String, String>,
    /// Files in a repository from which the agent runs commands, whatever its arguments. It never starts beside one.
    pub repository_files: Vec<String>,
    /// Names of files that the agent reads as instructions, at any depth. It starts outside a repository that has one.
    pub rule_files: Vec<String>,
    pub outside: Option<Outside>,
    /// The command with which the user gets back the conversation `{id}`.
    pub resume: Option<String>,
    /// Prefixes of the variables that choose the agent's account and endpoint.
    pub environment: Vec<String>,
    /// Prefixes of the account variables of other vendors whose models the agent can use.
    pub providers: Vec<String>,
}

/// How a CLI reviews a repository from a folder of ours, where it finds none of the repository's settings.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Outside {
    /// Only a pane starts outside. When headless, the agent's arguments already keep it from the repository's settings.
    pub panes_only: bool,
    /// Further arguments. `{instructions}` stands for the text that says where the repository is.
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// The file in the starting folder from which the agent reads where the repository is.
    pub instructions: Option<String>,
    /// The agent's settings files, by their paths in the starting folder.
    pub files: BTreeMap<String, String>,
}

impl Outside {
    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys().chain(&self.instructions)
    }
}

impl Launch {
    /// Drops what applies only to a pane.
    pub fn make_headless(&mut self) {
        if let Some(effort) = &mut self.effort {
            effort.headless_only = false;
        }
        if self.outside.take_if(|outside| outside.panes_only).is_some() {
            self.repository_files.clear();
        }
    }

    /// The arguments and the variables that are particular to a mode.
    pub fn policy(&self, mode: Mode) -> Option<(&[String], &BTreeMap<String, String>)> {
        match mode {
            Mode::ReadOnly => Some((&self.read_only, &self.read_only_variables)),
            Mode::WithCommands => Some((&self.with_commands, &self.with_commands_variables)),
            Mode::Full => None,
        }
    }

    pub fn describes(&self, mode: Mode) -> bool {
        self.policy(mode).is_some_and(|(arguments, variables)| !arguments.is_empty() || !variables.is_empty())
    }
}

/// What a start needs beyond the profile, because of the user's settings or of where it starts.
#[derive(Debug, Default)]
pub struct Overrides {
    pub arguments: Vec<String>,
    /// The content of each file, by its path in the folder that `loop` provides.
    pub files: BTreeMap<String, String>,
}

/// Finds the [`Overrides`] for one runner.
pub type FindOverrides = fn(&Host<'_>, Mode, StartFolder<'_>) -> Overrides;

/// Where a reviewer starts.
#[derive(Debug, Clone, Copy)]
pub enum StartFolder<'a> {
    /// The folder under review, then those above it in its worktree.
    Repository(&'a [&'a Path]),
    /// A folder that `loop` provides.
    Own(&'a Path),
}

/// The user's variables and files, as a CLI would find them.
pub struct Host<'a> {
    pub variables: &'a BTreeMap<String, String>,
    /// Reads a file, and returns an empty text if it cannot be read.
    pub reader: fn(&Path) -> String,
    /// Whether a folder holds anything.
    pub has_entries: fn(&Path) -> bool,
}

impl Host<'_> {
    /// The folder that the variable names, or else the one below `HOME`.
    pub(super) fn folder(&self, variable: &str, below_home: &str) -> PathBuf {
        let named = |name| self.variables.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        named(variable).unwrap_or_else(|| named("HOME").unwrap_or_else(|| "/".into()).join(below_home))
    }

    pub(super) fn read(&self, path: &Path) -> String {
        (self.reader)(path)
    }

    /// Reads a TOML file. Returns null if it is missing or invalid, which the CLI itself will report.
    pub(super) fn toml(&self, path: &Path) -> Value {
        toml::from_str(&self.read(path)).unwrap_or_default()
    }
}

/// Reads settings in JSON with comments. Returns null for invalid text, which the CLI itself will report.
pub(super) fn jsonc(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default()).unwrap_or_default()
}
