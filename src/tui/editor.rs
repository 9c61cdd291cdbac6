//! The command that opens the user's editor at a line.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// A file of the worktree, by its whole path, and a line in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileLine {
    pub path: PathBuf,
    pub line: u32,
}

impl FileLine {
    /// Runs the editor until it ends. It needs the terminal.
    pub fn edit(&self) -> Result<()> {
        ensure!(self.path.is_file(), "{} is not in the worktree any more", self.path.display());
        let set = |name| std::env::var(name).ok().filter(|line| !line.trim().is_empty());
        let editor = set("VISUAL").or_else(|| set("EDITOR")).unwrap_or_else(|| "vi".to_owned());
        let words = shlex::split(&editor).filter(|words| !words.is_empty());
        let words = words.with_context(|| format!("cannot read the editor `{editor}`; check the quotes in $EDITOR"))?;
        let ran = Command::new(&words[0]).args(&words[1..]).args(self.arguments(&words[0])).status();
        ran.map(drop).with_context(|| format!("cannot run `{}`; set $EDITOR", words[0]))
    }

    fn arguments(&self, program: &str) -> Vec<String> {
        let (path, line) = (self.path.display(), self.line);
        match Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "code" | "code-insiders" | "codium" | "cursor" | "windsurf" => {
                vec!["--goto".to_owned(), format!("{path}:{line}")]
            }
            "subl" | "zed" | "hx" | "helix" => vec![format!("{path}:{line}")],
            "idea" | "pycharm" | "webstorm" | "goland" | "rustrover" | "clion" | "kate" | "mate" => {
                vec!["--line".to_owned(), line.to_string(), path.to_string()]
            }
            _ => vec![format!("+{line}"), path.to_string()],
        }
    }
}
