//! `loop init`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::output::{Exit, Output};
use super::runners;
use crate::config::WORKTREE_FILE;
use crate::files;
use crate::runner::Runner;
use crate::store::catalog;

const SETTINGS: &str = include_str!("../../templates/init/loop.toml");
pub(super) const SKILL: &str = include_str!("../../templates/init/SKILL.md");
/// Not plain `loop`, which Claude Code has a command of its own for.
const SKILL_FILE: &str = "loop-review/SKILL.md";

/// Write a commented .loop.toml for this worktree, or teach an agent to use loop
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop init\n  loop init --skill claude --skill codex")]
pub struct Args {
    /// Install a skill for this agent in your home folder, in place of writing .loop.toml; repeat for more
    #[arg(long, value_name = "RUNNER")]
    skill: Vec<String>,
    /// Replace a file that is there and differs
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, out: Output) -> Result<Exit> {
    let (paths, content, next_step) = if args.skill.is_empty() {
        let root = catalog::required_worktree()?;
        (
            BTreeSet::from([root.join(WORKTREE_FILE)]),
            SETTINGS,
            "Uncomment what you want; `loop config` shows the result.",
        )
    } else {
        let runners = runners()?;
        let paths = args.skill.iter().map(|name| skill_path(runners.get(name)?));
        (paths.collect::<Result<_>>()?, SKILL, "Start the agent anew, and ask it to have its work reviewed with loop.")
    };
    // A refusal comes before the first write, so that nothing is half done.
    let changes = paths.iter().map(|path| Ok((path, Change::of(path, content, args.force)?)));
    let (mut rows, mut text) = (Vec::new(), String::new());
    for (path, change) in changes.collect::<Result<Vec<_>>>()? {
        if change != Change::Unchanged {
            files::make_parent(path)?;
            files::replace(path, content)?;
        }
        rows.push(json!({"path": path.to_string_lossy(), "result": change.name()}));
        text += &format!("{}: {}\n", path.display(), change.name());
    }
    out.print(&rows, text + next_step).map(|()| Exit::Done)
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Created,
    Replaced,
    Unchanged,
}

impl Change {
    fn of(path: &Path, content: &str, force: bool) -> Result<Self> {
        match path.symlink_metadata() {
            Err(_) => Ok(Self::Created),
            Ok(file) if file.is_file() && fs::read(path).is_ok_and(|it| it == content.as_bytes()) => {
                Ok(Self::Unchanged)
            }
            Ok(_) if force => Ok(Self::Replaced),
            Ok(_) => bail!("{} is already there, and differs; keep it, or replace it with --force", path.display()),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Replaced => "replaced",
            Self::Unchanged => "unchanged",
        }
    }
}

fn skill_path(runner: &Runner) -> Result<PathBuf> {
    let (name, files) = (&runner.name, &runner.profile.files);
    let skills = files.skills.as_deref().with_context(|| {
        format!("loop does not know where {name} looks for skills; set `runners.{name}.files.skills` in your config")
    })?;
    let home = etcetera::home_dir().context("there is no home folder; set HOME")?;
    let moved = files.home_variable.as_ref().and_then(std::env::var_os).filter(|folder| !folder.is_empty());
    let folder = match skills.strip_prefix("~/") {
        Some(below_home) => home.join(below_home),
        None => moved.map_or_else(|| home.join(&files.home), PathBuf::from).join(skills),
    };
    Ok(folder.join(SKILL_FILE))
}
