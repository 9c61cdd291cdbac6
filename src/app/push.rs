//! `loop check` as git's pre-push hook: what is being pushed, and installing the hook.

use std::collections::BTreeSet;
use std::fs;
use std::io::{IsTerminal, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::check::{Check, CheckResult, Checker};
use crate::model::change::Base;
use crate::sys::files;
use crate::sys::git::Repo;
use crate::sys::processes::Table;

pub const HOOK: &str = "#!/bin/sh\nexec loop check --pushing-to \"$1\"\n";
/// Git writes its lines as soon as the hook has started. A hook manager in between may never write any.
const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_INPUT: u64 = 64 << 20;

/// A push that git is about to make.
pub struct Push {
    /// `None` for an address that is no named remote.
    remote: Option<String>,
    refs: Vec<PushedRef>,
}

/// One line of a pre-push hook's input.
#[derive(Debug, PartialEq)]
struct PushedRef {
    /// The remote's name for it.
    name: String,
    /// `None` for a deletion.
    local: Option<String>,
    /// `None` for a new ref.
    remote: Option<String>,
}

impl Push {
    /// The push that this process is the hook of, if any. Outside one it takes only input that is there already.
    pub fn detect(repo: &Repo, remote: Option<&str>) -> Result<Option<Self>> {
        let arguments = remote.map(|remote| vec![remote.to_owned()]).or_else(push_arguments);
        let mut input = Vec::new();
        if is_readable(if arguments.is_some() { PATIENCE } else { Duration::ZERO }) {
            input.resize(4096, 0);
            let length = rustix::io::read(std::io::stdin(), &mut input[..]).unwrap_or(0);
            input.truncate(length);
        }
        let is_git = String::from_utf8_lossy(&input).lines().next().and_then(parse_line).is_some();
        if is_git {
            std::io::stdin().take(LARGEST_INPUT).read_to_end(&mut input).context("cannot read what is pushed")?;
        } else if arguments.is_none() {
            return Ok(None);
        }
        let refs = String::from_utf8_lossy(&input).lines().map(parse_line).collect::<Option<Vec<_>>>();
        let mut refs = refs.context("standard input does not list what is pushed; give the hook git's own input")?;
        if refs.is_empty() {
            // Either there is nothing to push, or an earlier command of the hook has read the list.
            refs.push(PushedRef { name: "HEAD".to_owned(), local: repo.head(), remote: None });
        }
        let (remotes, arguments) = (repo.remotes(), arguments.unwrap_or_default());
        let remote = match arguments.iter().all(|word| word.starts_with('-')) {
            true => Some(repo.default_remote()),
            false => arguments.into_iter().find(|word| remotes.contains(word)),
        };
        Ok(Some(Self { remote, refs }))
    }

    /// The result for the tip of each ref, under its name.
    pub fn check(&self, repo: &Repo, checker: &mut Checker) -> Result<Vec<(String, Check)>> {
        let is_there = |commit: &str| {
            self.remote.as_ref().is_some_and(|remote| repo.is_on_remote(commit, remote))
                || self.refs.iter().filter_map(|it| it.remote.as_ref()).any(|tip| repo.is_ancestor(commit, tip))
        };
        let mut checks = Vec::new();
        for PushedRef { name, local, .. } in &self.refs {
            let commit = local.as_deref().map(|id| repo.commit(id)).transpose();
            let check = match commit.with_context(|| format!("{name} is no commit; push it with --no-verify"))? {
                Some(commit) if !is_there(&commit) => judge(repo, checker, name, &commit, is_there)?,
                commit => Check::nothing_new(commit),
            };
            checks.push((name.clone(), check));
        }
        Ok(checks)
    }
}

/// A pass against a later base than the usual one counts only if the work before that base is pushed or has passed too.
fn judge(repo: &Repo, checker: &mut Checker, name: &str, tip: &str, is_there: impl Fn(&str) -> bool) -> Result<Check> {
    let check = checker.commit(tip)?;
    if !check.passes() {
        return Ok(check);
    }
    let usual = repo.base_of(tip, name.strip_prefix("refs/heads/"), None)?.commit;
    let (mut base, mut seen) = (check.base.clone(), BTreeSet::new());
    while let Some(Base { commit, .. }) =
        base.filter(|it| it.commit != usual && repo.is_ancestor(&usual, &it.commit) && !is_there(&it.commit))
    {
        let earlier = checker.decided(&repo.tree(&commit)?).filter(|it| it.passes() && seen.insert(commit));
        let Some(earlier) = earlier else { return Ok(Check { result: CheckResult::Partial, ..check }) };
        base = earlier.base;
    }
    Ok(check)
}

/// The words after `push` of the git that runs this process.
fn push_arguments() -> Option<Vec<String>> {
    // Git sets this for all that it starts, and it spares other callers the look at the processes.
    std::env::var_os("GIT_EXEC_PATH")?;
    let ancestors = Table::open().ok()?.ancestors();
    let is_git = |program: &String| program.rsplit('/').next() == Some("git");
    let git = ancestors.iter().find(|process| process.arguments.first().is_some_and(is_git))?;
    Some(git.arguments[git.arguments.iter().position(|word| word == "push")? + 1..].to_vec())
}

fn is_readable(patience: Duration) -> bool {
    let (stdin, limit) = (std::io::stdin(), Timespec::try_from(patience).ok());
    let poll = || rustix::event::poll(&mut [PollFd::new(&stdin, PollFlags::IN)], limit.as_ref());
    !stdin.is_terminal() && poll().is_ok_and(|ready| ready > 0)
}

/// `LOCAL_REF LOCAL_ID REMOTE_REF REMOTE_ID`. The first may be any expression, with spaces in it.
fn parse_line(line: &str) -> Option<PushedRef> {
    let id = |word: &str| {
        let is_id = matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Some(word.to_owned()).filter(|id| id.bytes().any(|byte| byte != b'0')))
    };
    let [remote, name, local, _] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    Some(PushedRef { name: name.to_owned(), local: id(local)?, remote: id(remote)? })
}

/// Installs the hook, and says where and whether it is new. It never replaces another.
pub fn install_hook(repo: &Repo) -> Result<(PathBuf, bool)> {
    let path = repo.hooks_folder()?.join("pre-push");
    let is_new = path.symlink_metadata().is_err();
    let calls_check = |line: &str| !line.trim_start().starts_with('#') && line.contains("loop check");
    if is_new {
        files::make_parent(&path)?;
        files::replace(&path, HOOK)?;
    } else if !String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).lines().any(calls_check) {
        bail!(
            "{} is another hook, and stays as it is; add the line `loop check --pushing-to \"$1\" || exit` to it, \
             before any command that reads its input",
            path.display()
        );
    }
    let mode = path.metadata()?.permissions().mode();
    fs::set_permissions(&path, fs::Permissions::from_mode(mode | 0o100))
        .with_context(|| format!("cannot make {} executable", path.display()))?;
    Ok((path, is_new))
}
