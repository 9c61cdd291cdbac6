//! `loop init`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::{Exit, Output};
use super::runners;
use crate::agent::Runner;
use crate::app::{guard, hook};
use crate::config::WORKTREE_FILE;
use crate::store::catalog;
use crate::sys::files;
use crate::sys::git::Repo;

const SETTINGS: &str = include_str!("../../templates/init/loop.toml");
pub(super) const SKILL: &str = include_str!("../../templates/init/SKILL.md");
/// The skill is not named plain `loop`, because Claude Code has a command of that name.
const SKILL_FILE: &str = "loop-review/SKILL.md";

/// Write a commented .loop.toml for this worktree, teach an agent to use loop, or install a hook
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loop init
  loop init --skill claude --skill codex
  loop init --hook pre-push
  loop init --hook claude
  loop init --hook claude --remove")]
pub struct InitArgs {
    /// Install a skill for this agent in your home folder, in place of writing .loop.toml; repeat for more
    #[arg(long, value_name = "RUNNER")]
    skill: Vec<String>,
    /// Install git's pre-push hook, or a runner's end-of-turn hook that starts a loop. It never replaces another
    #[arg(long, value_name = "HOOK", conflicts_with_all = ["skill", "force"])]
    hook: Option<String>,
    /// Remove that runner's hook
    #[arg(long, requires = "hook")]
    remove: bool,
    /// Replace a file that is there and differs
    #[arg(long)]
    force: bool,
}

/// What `loop init` did to one file.
#[derive(Serialize, JsonSchema)]
pub struct WrittenFile {
    path: String,
    result: FileChange,
}

pub fn run(args: &InitArgs, out: Output) -> Result<Exit> {
    if let Some(hook) = &args.hook {
        let (path, result, next_step) = set_hook(hook, args.remove)?;
        let text = format!("The hook in {}: {}\n{next_step}", path.display(), result.name());
        return out.print(&[WrittenFile { path: path.display().to_string(), result }], text).map(|()| Exit::Done);
    }
    let (paths, content, next_step) = if args.skill.is_empty() {
        let root = catalog::required_worktree()?;
        (
            BTreeSet::from([root.join(WORKTREE_FILE)]),
            SETTINGS,
            "Uncomment what you want, and approve it with `loop config --trust`. Once it is on your trunk, it needs no approval.",
        )
    } else {
        let runners = runners()?;
        let paths = args.skill.iter().map(|name| skill_path(runners.get(name)?));
        (paths.collect::<Result<_>>()?, SKILL, "Restart the agent, and ask it to have its work reviewed with loop.")
    };
    // A refusal comes before the first write, so that nothing is half done.
    let changes = paths.iter().map(|path| Ok((path, FileChange::of(path, content, args.force)?)));
    let (mut rows, mut text) = (Vec::new(), String::new());
    for (path, change) in changes.collect::<Result<Vec<_>>>()? {
        if change != FileChange::Unchanged {
            files::make_parent(path)?;
            files::replace(path, content)?;
        }
        rows.push(WrittenFile { path: path.display().to_string(), result: change });
        text += &format!("{}: {}\n", path.display(), change.name());
    }
    out.print(&rows, text + next_step).map(|()| Exit::Done)
}

fn set_hook(name: &str, remove: bool) -> Result<(PathBuf, FileChange, String)> {
    if name == "pre-push" {
        ensure!(
            !remove,
            "--remove is for a runner's hook; delete git's pre-push file yourself, or put pre-push.before-loop in its place if that is there"
        );
        let guard = guard::install(&Repo::open(&catalog::required_worktree()?)?)?;
        let change = if guard.has_changed { FileChange::Created } else { FileChange::Unchanged };
        let lines = [vec!["A push now needs all that it adds to be clean.".to_owned()], guard.notes].concat();
        return Ok((guard.path, change, lines.join("\n")));
    }
    let runners = runners()?;
    let runner = runners.get(name).context("a hook is pre-push or a runner's name")?;
    let (path, has_changed) = hook::set(runner, !remove)?;
    let then = runner.profile.files.hook.as_ref().and_then(|hook| hook.then.as_deref()).unwrap_or_default();
    let (change, next_step) = match remove {
        true => (FileChange::Removed, format!("Restart {name} for that to take effect.")),
        false => (
            FileChange::Created,
            format!(
                "Restart {name}. In tmux, a loop then starts when it has changed files or committed, has asked no \
                 question, and has had no prompt for `quiet_time` (by default 2 minutes). {then}"
            ),
        ),
    };
    Ok((path, if has_changed { change } else { FileChange::Unchanged }, next_step.trim_end().to_owned()))
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FileChange {
    Created,
    Removed,
    Replaced,
    Unchanged,
}

impl FileChange {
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
            Self::Removed => "removed",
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
    Ok(hook::path_of(runner, skills)?.join(SKILL_FILE))
}
