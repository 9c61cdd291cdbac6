//! The part of a runner that is data. Each runner's `profile.toml` gives the reasons for its values.

use std::path::Path;
use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub process: ProcessMarks,
    pub files: Files,
    pub launch: Launch,
    pub composer: ComposerMarks,
    pub markers: Markers,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessMarks {
    /// File names of the program or script.
    pub programs: Vec<String>,
    /// Part of the path of a program whose file name says nothing.
    pub path: Option<String>,
    /// Arguments with which the program is no interactive agent.
    pub headless: Vec<String>,
    /// The argument of a daemon that runs the commands of several panes.
    pub daemon: Option<String>,
    /// A variable that is set for every command that the agent runs.
    pub caller_variable: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// Names the agent's folder, in the agent's own environment.
    pub home_variable: Option<String>,
    /// That folder otherwise, below `HOME`. The paths that follow are below the folder.
    pub home: String,
    /// With `{pid}`.
    pub status: Option<String>,
    /// A glob of files that appear when a conversation begins, with its id in their paths.
    pub conversations: Option<String>,
    /// A glob, with `{id}` for the conversation.
    pub transcripts: String,
    /// A glob of subagents' transcripts, below the transcript's path without its extension.
    pub subagents: Option<String>,
    /// Whether it reads a file above its working directory without asking.
    pub reads_above_cwd: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub command: Vec<String>,
    pub read_only: Vec<String>,
    /// In place of `read_only` under `--allow-commands`.
    pub with_commands: Vec<String>,
    /// Prefixes of the variables that choose its account and endpoint.
    pub environment: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComposerMarks {
    /// The rows that bound it, looked for upward and downward from the cursor.
    pub top: Pattern,
    pub bottom: Pattern,
    /// What starts its first row when the text would go to the model.
    pub prompt: Pattern,
    /// What stands in for a long paste.
    pub collapsed: Pattern,
    /// The cursor is hidden whenever the composer does not have the keys.
    pub shows_cursor: bool,
    pub reset: String,
}

/// `above` is the rows over the composer and `footer` those under it, without blank ones.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Markers {
    pub dialog_title: Option<Pattern>,
    /// On the whole screen, when there is no composer.
    pub dialog: Option<Pattern>,
    pub dialog_above: Option<Pattern>,
    pub busy_title: Option<Pattern>,
    pub busy_footer: Option<Pattern>,
    /// The status row and all that hangs under it. It ticks even when the model is silent.
    pub busy_above: Option<Pattern>,
    /// The parts of the status row that change only with progress.
    pub progress: Option<Pattern>,
    pub compacting: Option<Pattern>,
    pub interrupted_above: Option<Pattern>,
    pub error_above: Option<Pattern>,
    pub error_ghost: Option<Pattern>,
}

impl ProcessMarks {
    pub fn names(&self, program: &Path) -> bool {
        let name = program.file_name().unwrap_or_default();
        self.programs.iter().any(|known| name == known.as_str())
            || self.path.as_ref().is_some_and(|part| program.to_string_lossy().contains(part))
    }
}

/// A regular expression that is compiled when first used: one command needs few of all the runners' patterns.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        regex_syntax::parse(&source).map_err(|error| error.to_string())?;
        Ok(Self { source, compiled: OnceLock::new() })
    }
}

impl Pattern {
    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }

    pub fn find<'a>(&self, text: &'a str) -> Option<regex::Match<'a>> {
        self.regex()?.find(text)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }
}
