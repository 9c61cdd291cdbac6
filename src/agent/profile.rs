//! The part of a runner that is data. Each runner's `profile.toml` gives the reasons for its values.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::launch::Launch;

/// What a runner's `profile.toml` says about its pane.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The version of the real CLI that the project's tests run.
    pub tested: Option<String>,
    #[serde(default)]
    pub answers: Answers,
    pub process: ProcessMarks,
    #[serde(default)]
    pub files: Files,
    #[serde(default)]
    pub launch: Launch,
    pub composer: ComposerMarks,
    /// Tried when `composer` is not found, as for a CLI with two interfaces.
    pub other_composer: Option<ComposerMarks>,
    pub markers: Markers,
}

/// Where an agent's answers are read from. Every source but the transcript is a fallback, and weaker evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answers {
    Transcript,
    #[default]
    File,
    Screen,
}

/// How an agent is recognised among a pane's processes.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ProcessMarks {
    /// File names of the program or script.
    pub programs: Vec<String>,
    /// Part of the program's path, for a program whose file name does not identify it.
    pub path: Option<String>,
    /// Arguments that show that the program is not running as an interactive agent.
    pub headless: Vec<String>,
    /// Flags that set the agent's working directory without changing the directory of its process.
    pub directory_flags: Vec<String>,
    /// The argument of a daemon that runs the commands of several panes.
    pub daemon: Option<String>,
    /// A variable that is set for every command that the agent runs.
    pub caller_variable: Option<String>,
    /// How long after its start the agent may take a paste for single keys. The wait ends once a conversation begins.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub start_up: Duration,
}

/// Paths are below the agent's folder. `{pid}` stands for its process and `{project}` for its entry in `projects`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Files {
    /// The variable in the agent's own environment that names its folder.
    pub home_variable: Option<String>,
    /// The agent's folder below `HOME`, if that variable is not set.
    pub home: String,
    pub status: Option<String>,
    /// The file in which the agent gives each working directory a name.
    pub projects: Option<String>,
    /// A glob of files that appear when a conversation begins. The last part with a `*` is the conversation's id.
    pub conversations: Option<String>,
    /// A glob, with `{id}` for the conversation. With `queries`, a glob of SQLite databases.
    pub transcripts: String,
    pub queries: Option<Queries>,
    /// A glob of subagents' transcripts, below the transcript's path without its extension.
    pub subagents: Option<String>,
    /// Whether the agent reads a file above its working directory without asking.
    pub reads_above_cwd: bool,
    /// A folder from which the agent can read a request, if it refuses every file that git ignores.
    pub inbox: Option<String>,
    /// The folder in which the agent looks for the user's skills. With `~/` in front, the folder is below `HOME`.
    pub skills: Option<String>,
    /// Where the user can set a command to run at the end of each turn.
    pub hook: Option<Hook>,
}

/// An end-of-turn hook. `{command}` stands for a shell command as a JSON string.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// The hook's file, in the agent's folder. With `~/` in front, the file is below `HOME`.
    pub file: String,
    /// The list under `hooks` in the JSON file to which `entry` is added. If unset, `entry` is the whole file.
    pub event: Option<String>,
    pub entry: String,
    /// What the user must still do, if anything.
    pub then: Option<String>,
}

/// How to read transcripts out of a database. Times are milliseconds since 1970.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Queries {
    /// The ids of the conversations with a record from the time `?1` on.
    pub conversations: String,
    /// The time and the JSON of each record of conversation `?1` from the time `?2` on, oldest first.
    pub records: String,
}

/// How an agent's input box is found on its screen.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComposerMarks {
    /// What starts the composer's first row when the text would go to the model.
    pub prompt: Pattern,
    /// The rows above and below the composer, looked for from the cursor outward.
    pub top: Option<Pattern>,
    pub bottom: Option<Pattern>,
    /// The composer's first row in any mode, if that is not the row under `top`.
    pub opening: Option<Pattern>,
    /// What the rows under the composer say while it has the keyboard focus.
    pub footer: Option<Pattern>,
    /// The composer lies between the two ends of what `bottom` matches, with a border down its left side.
    #[serde(default)]
    pub boxed: bool,
    /// The composer's text has a blank row above, and a blank row and a caption below.
    #[serde(default)]
    pub padded: bool,
    /// Nothing is drawn under the composer but a blank row and the footer.
    #[serde(default)]
    pub unruled: bool,
    /// Characters that the CLI scatters over the composer for ornament.
    pub ornament: Option<Pattern>,
    /// What an empty composer shows, if that text is neither dim nor italic.
    pub placeholder: Option<Pattern>,
    /// The hint that the CLI draws after a typed command.
    pub hint: Option<Pattern>,
    /// Text that makes the CLI attach a file, even in a paste. A request that holds such text is sent as a file.
    pub attachment: Option<Pattern>,
    /// What stands for such an `@` in quoted text, if that is not `\@`.
    #[serde(default)]
    pub escaped_at: Option<String>,
    /// The placeholder that the composer shows for a long paste.
    pub collapsed: Option<Pattern>,
    /// The cursor is hidden whenever the composer lacks the keyboard focus.
    #[serde(default)]
    pub shows_cursor: bool,
    /// The CLI leaves the cursor elsewhere, so the composer is the last on the screen.
    #[serde(default)]
    pub ignores_cursor: bool,
    /// How long a paste must have shown before Enter submits it.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "String")]
    pub settle: Duration,
    /// A request of more bytes than this is sent as a file.
    pub largest_paste: Option<usize>,
    /// The command that starts a new conversation.
    pub reset: Option<String>,
}

/// Declares the markers, and lists each with the name that it has in a profile.
macro_rules! markers {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// `above` is the rows over the composer and `footer` those under it, without blank ones.
        #[derive(Debug, Clone, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Markers {
            $($(#[$doc])* pub $name: Option<Pattern>,)*
        }

        impl Markers {
            pub fn named(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
                [$((stringify!($name), &self.$name)),*].into_iter().filter_map(|(name, it)| Some((name, it.as_ref()?)))
            }
        }
    };
}

markers! {
    dialog_title,
    /// On the whole screen, when there is no composer.
    dialog,
    dialog_above,
    dialog_footer,
    /// On the whole screen, when there is no composer.
    busy,
    busy_title,
    busy_footer,
    busy_ghost,
    /// The status row and the rows attached below it. They change even while the model is silent.
    busy_above,
    /// The parts of the status row or the footer that change only with progress.
    progress,
    compacting,
    /// The composer is in a mode whose text does not go to the model.
    mode_footer,
    interrupted_above,
    error_above,
    error_ghost,
    /// If set, an empty composer counts as idle only while its footer matches this.
    idle_footer,
    /// The conversation has had no prompt yet.
    fresh_title,
    fresh_ghost,
    fresh_above,
    /// The screen shows no earlier prompt. This does not prove a reset, since it also matches while one is under way.
    cleared_above,
    /// On the whole screen: a prompt, and the notice that a hook has rejected it, with the reason in the group `why`.
    rejected,
    /// What is drawn at the side of the output, such as a scrollbar.
    margin,
}

impl Profile {
    pub(super) fn composers(&self) -> impl Iterator<Item = &ComposerMarks> {
        std::iter::once(&self.composer).chain(&self.other_composer)
    }

    /// Compiles the patterns that are needed to read an idle screen.
    pub fn compile(&self) {
        let ComposerMarks { prompt, top, bottom, .. } = &self.composer;
        let markers =
            self.markers.named().filter(|(name, _)| !matches!(*name, "dialog" | "busy" | "rejected")).map(|(_, it)| it);
        markers.chain([prompt]).chain(top).chain(bottom).for_each(|pattern| _ = pattern.regex());
    }

    /// The key of the first invalid pattern, and what is wrong with it.
    pub(super) fn faulty_pattern(&self) -> Option<(String, String)> {
        let composers = [("composer", Some(&self.composer)), ("other_composer", self.other_composer.as_ref())];
        let of_composers = composers.into_iter().flat_map(|(table, marks)| {
            marks.into_iter().flat_map(ComposerMarks::named).map(move |(key, pattern)| (table, key, pattern))
        });
        let mut all = of_composers.chain(self.markers.named().map(|(key, pattern)| ("markers", key, pattern)));
        all.find_map(|(table, key, it)| Some((format!("{table}.{key}"), Regex::new(&it.source).err()?.to_string())))
    }
}

impl Files {
    /// The agent's folder, given its environment and the user's home.
    pub fn folder(&self, variable: impl Fn(&str) -> Option<PathBuf>, user_home: &Path) -> PathBuf {
        let named = self.home_variable.as_deref().and_then(variable).filter(|folder| !folder.as_os_str().is_empty());
        named.unwrap_or_else(|| user_home.join(&self.home))
    }
}

impl ComposerMarks {
    /// The text with a backslash beside each `@` that would attach a file, and a line that says so.
    pub fn without_attachments(&self, text: &str) -> String {
        let Some(pattern) = self.attachment.as_ref().and_then(Pattern::regex).filter(|it| it.is_match(text)) else {
            return text.to_owned();
        };
        let at = self.escaped_at.as_deref().unwrap_or(r"\@");
        let escaped = pattern.replace_all(text, |found: &regex::Captures<'_>| found[0].replace('@', at));
        format!("{escaped}\n\nA backslash was put beside at signs above, so that they attach no file. Read past it.\n")
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
        let optional = [
            ("top", &self.top),
            ("bottom", &self.bottom),
            ("opening", &self.opening),
            ("footer", &self.footer),
            ("ornament", &self.ornament),
            ("placeholder", &self.placeholder),
            ("hint", &self.hint),
            ("attachment", &self.attachment),
            ("collapsed", &self.collapsed),
        ];
        optional
            .into_iter()
            .filter_map(|(name, pattern)| Some((name, pattern.as_ref()?)))
            .chain([("prompt", &self.prompt)])
    }
}

impl ProcessMarks {
    pub fn names(&self, program: &Path) -> bool {
        let name = program.file_name().unwrap_or_default();
        self.programs.iter().any(|known| name == known.as_str())
            || self.path.as_ref().is_some_and(|part| program.to_string_lossy().contains(part))
    }

    /// The working directory that its arguments name, as `--cd DIR`, `--cd=DIR` or `-CDIR`.
    pub fn directory<'a>(&self, arguments: &'a [String]) -> Option<&'a str> {
        let arguments = arguments.split(|argument| argument == "--").next()?;
        arguments.iter().enumerate().rev().find_map(|(index, argument)| {
            self.directory_flags.iter().find_map(|flag| match argument.strip_prefix(flag)? {
                "" => arguments.get(index + 1).map(String::as_str),
                joined => joined.strip_prefix('=').or((!flag.starts_with("--")).then_some(joined)),
            })
        })
    }
}

/// A regular expression that is compiled when first used: one command needs few of all the runners' patterns.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String", description = "A Rust regular expression.")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn source(&self) -> &str {
        &self.source
    }

    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }

    pub fn find<'a>(&self, text: &'a str) -> Option<regex::Match<'a>> {
        self.regex()?.find(text)
    }

    /// The group `why` of the first match that holds the mark.
    pub fn reason_near(&self, mark: &str, text: &str) -> Option<String> {
        let found = self.regex()?.captures_iter(text).find(|found| found[0].contains(mark))?;
        Some(found.name("why").map_or("", |why| why.as_str()).to_owned())
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }
}

/// The match of an optional pattern in the text.
pub fn found<'a>(pattern: &Option<Pattern>, text: &'a str) -> Option<regex::Match<'a>> {
    pattern.as_ref()?.find(text)
}

/// The text without the ending that the pattern matches.
pub fn without<'a>(pattern: &Option<Pattern>, text: &'a str) -> &'a str {
    found(pattern, text).map_or(text, |end| &text[..end.start()])
}
