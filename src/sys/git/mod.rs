//! The only code that runs git. It changes none of the user's index, refs, stash, config or files.

mod attributes;
mod base;
mod blobs;
mod checkout;
mod diff;
mod fetch;
mod globs;
mod history;
mod replay;
mod showing;
mod snapshot;
#[cfg(test)]
mod tests;
mod trees;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub use self::base::TRUNKS;
pub use self::diff::DiffTerms;
pub use self::globs::Globs;
pub use self::snapshot::Contents;
pub use self::trees::Trees;
use super::blocking;
use super::child::{ChildEnd, ChildOutput, LARGEST_STDOUT};
use crate::model::text::span;

/// Only a filter or a fetch that hangs takes this long.
const DEADLINE: Duration = Duration::from_mins(10);
const OLDEST_GIT: (u32, u32) = (2, 34);
/// How git reports a full disk.
const NO_ROOM: [&str; 3] = ["No space left on device", "Out of diskspace", "quota exceeded"];
/// A larger file is hashed as a stream. It is never copied, loaded or shown.
const LARGEST_FILE: u64 = 8 << 20;

/// Settings that would make git run a program, write beside the user's index, or refuse a file.
const OVERRIDES: [&str; 6] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.fsync=none",
];
/// Git sets these for its hooks, where they would turn our commands to another repository or index.
const HOOK_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

/// One worktree of a git repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repo {
    pub root: PathBuf,
    /// Holds this worktree's index and `HEAD`.
    pub git_dir: PathBuf,
    /// Shared by all of the repository's worktrees.
    pub common_dir: PathBuf,
}

impl Repo {
    /// Starts no process, because the status line and the dashboard call this often.
    pub fn open(root: &Path) -> Result<Self> {
        let follow = |folder: &Path, file: &str, prefix: &str| {
            let text = fs::read_to_string(folder.join(file)).ok()?;
            Some(folder.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])))
        };
        let real = |path: PathBuf| {
            path.canonicalize().with_context(|| format!("{} is no git worktree any more", root.display()))
        };
        let git_dir = real(follow(root, ".git", "gitdir: ").unwrap_or_else(|| root.join(".git")))?;
        let common_dir = real(follow(&git_dir, "commondir", "").unwrap_or_else(|| git_dir.clone()))?;
        Ok(Self { root: root.to_owned(), git_dir, common_dir })
    }

    /// The commit that a name stands for.
    pub fn commit(&self, name: &str) -> Result<String> {
        self.resolve(&format!("{name}^{{commit}}"))
            .with_context(|| format!("`{name}` is no commit, branch or tag here; check its spelling"))
    }

    /// The tree of a commit.
    pub fn tree(&self, commit: &str) -> Result<String> {
        self.resolve(&format!("{commit}^{{tree}}")).with_context(|| format!("cannot read the commit {commit}"))
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.commit("HEAD").ok()
    }

    /// The branch that is checked out, if any is.
    pub fn branch(&self) -> Option<String> {
        let name = self.git(["symbolic-ref", "--quiet", "HEAD"]).line().ok()?;
        name.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: &str, commit: &str) -> bool {
        self.git(["merge-base", "--is-ancestor", ancestor, commit]).run().is_ok()
    }

    /// The ref that a name stands for, if it stands for one.
    pub fn full_name(&self, name: &str) -> Option<String> {
        let full = self.git(["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name]);
        full.line().ok().filter(|full| full.starts_with("refs/"))
    }

    /// The branch that a name stands for, here or on a remote, if it stands for one.
    pub fn branch_named(&self, name: &str) -> Option<String> {
        let full = self.full_name(name)?;
        let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        full.strip_prefix("refs/heads/").or_else(remote).map(str::to_owned)
    }

    /// Whether the index holds this path, or anything below it.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        Ok(!self.git([OsStr::new("ls-files"), OsStr::new("--"), path.as_os_str()]).run()?.is_empty())
    }

    /// The paths of the worktree's files, less the ignored ones.
    pub fn paths(&self) -> Result<Vec<String>> {
        let listed = self.git(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).run()?;
        Ok(fields(&listed).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }

    /// The messages of the commits from `base` to `tip`, latest first and without merges.
    pub fn messages(&self, base: &str, tip: &str, most: usize) -> Result<Vec<String>> {
        let log = ["log", "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%B"];
        let (most, not_base) = (format!("--max-count={most}"), self.commit(base).map(|base| format!("^{base}")));
        // Before the first commit the base is a tree, which leaves nothing out.
        let listed = self.git(log.into_iter().chain([&most, tip]).chain(not_base.as_deref()).chain(["--"])).run()?;
        Ok(fields(&listed).map(|message| String::from_utf8_lossy(message).trim().to_owned()).collect())
    }

    /// The folder in which git looks for this repository's hooks.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let mut command = self.plain_command();
        command.args(["rev-parse", "--git-path", "hooks"]);
        Ok(self.root.join(Git { command, input: Vec::new() }.line()?))
    }

    /// The names of the remotes.
    pub fn remotes(&self) -> Vec<String> {
        self.git(["remote"]).line().unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Where a `git push` that names no remote goes.
    pub fn default_remote(&self) -> String {
        let of = |branch| self.git(["for-each-ref", "--format=%(push:remotename)", &format!("refs/heads/{branch}")]);
        let remote = self.branch().and_then(|branch| of(branch).line().ok());
        remote.filter(|name| !name.is_empty()).unwrap_or_else(|| "origin".to_owned())
    }

    fn resolve(&self, name: &str) -> Option<String> {
        self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", name]).line().ok()
    }

    pub fn empty_tree(&self) -> Result<String> {
        self.git(["hash-object", "-t", "tree", "--stdin"]).line()
    }

    fn plain_command(&self) -> Command {
        let mut command = Command::new("git");
        for name in HOOK_VARIABLES {
            command.env_remove(name);
        }
        command.current_dir(&self.root).envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        // Git's messages are in English then, like ours.
        command.env("LANGUAGE", "en");
        command
    }

    fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        let mut command = self.plain_command();
        command.args(OVERRIDES.into_iter().flat_map(|setting| ["-c", setting]));
        command.args(["-c", &format!("core.bigFileThreshold={LARGEST_FILE}")]);
        command.args(["--no-replace-objects", "--literal-pathspecs"]).args(arguments);
        Git { command, input: Vec::new() }
    }
}

/// The major and minor version of git. A version that cannot be read counts as new enough.
fn version() -> (u32, u32) {
    static VERSION: OnceLock<(u32, u32)> = OnceLock::new();
    let read = || {
        let output = blocking::run(Command::new("git").arg("version"), &[], DEADLINE).ok()?.stdout;
        let mut numbers = str::from_utf8(&output).ok()?.split(' ').nth(2)?.split('.').map(|it| it.trim().parse().ok());
        Some((numbers.next()??, numbers.next()??))
    };
    *VERSION.get_or_init(|| read().unwrap_or(OLDEST_GIT))
}

pub fn ensure_version() -> Result<()> {
    let ((major, minor), (least_major, least_minor)) = (version(), OLDEST_GIT);
    ensure!(
        version() >= OLDEST_GIT,
        "this is git {major}.{minor}, and loop needs {least_major}.{least_minor} or later; upgrade git"
    );
    Ok(())
}

/// One git command, ready to run.
struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }

    fn run(mut self) -> Result<Vec<u8>> {
        let ran = blocking::run(&mut self.command, &self.input, DEADLINE);
        let ChildOutput { end, stdout, stderr } = ran.context("cannot run git; install it")?;
        let says = || format!("git says: {}", stderr.trim());
        match end {
            ChildEnd::Exited(Some(0)) => Ok(stdout),
            ChildEnd::Flooded => {
                bail!("the diff is over the limit of {} MiB; name a later --base", LARGEST_STDOUT >> 20)
            }
            ChildEnd::TimedOut => bail!("git has not answered in {}; see whether `git status` works", span(DEADLINE)),
            _ if NO_ROOM.iter().any(|words| stderr.contains(words)) => {
                Err(io::Error::new(io::ErrorKind::StorageFull, says()).into())
            }
            _ => bail!(says()),
        }
    }
}

/// The fields of git's `-z` output.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// The input of a command that takes `-z --stdin`.
fn nul_separated<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    paths.flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat()).collect()
}

/// The input of a command that takes a name on each line.
fn lines(names: impl Iterator<Item = impl std::fmt::Display>) -> String {
    names.map(|name| format!("{name}\n")).collect()
}

/// A path on one line, whatever bytes it holds.
fn shown(path: &Path) -> String {
    match path.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) => text.to_owned(),
        None => path.as_os_str().as_encoded_bytes().escape_ascii().to_string(),
    }
}
