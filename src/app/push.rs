//! `loop check` as git's pre-push hook: what a push adds to its remote, and whether that is clean.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::check::{Checker, committed};
use super::destination::Destination;
use crate::model::change::{Base, short};
use crate::rules::diff::secret::{self, Secrecy};
use crate::rules::standing::check::{Check, CheckResult};
use crate::sys::git::{Repo, TRUNKS};
use crate::sys::processes::Table;

/// Git writes its lines as soon as the hook has started. A hook manager in between may never write any.
const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_INPUT: u64 = 64 << 20;
const LOST_LIST: &str = "git's list of refs is empty or was used up before `loop check`, so what is pushed is not known. \
    Run `loop init --hook pre-push`, which passes the list on to each hook, or names the line for your hook manager";

/// A push that git is about to make.
pub struct Push {
    /// `None` for an address that is no named remote.
    remote: Option<String>,
    refs: Vec<PushedRef>,
}

/// One line of a pre-push hook's input.
#[derive(Debug, PartialEq)]
struct PushedRef {
    /// What the user named, such as `refs/heads/work` or `HEAD`.
    source: String,
    /// The remote's name for it.
    name: String,
    /// `None` for a deletion.
    local: Option<String>,
    /// `None` for a new ref.
    remote: Option<String>,
}

/// The branches of a remote that hold only work which needs no review any more.
struct Trunks {
    /// Their refs here.
    refs: Vec<String>,
    /// Their names on the remote.
    names: Vec<String>,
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
        if String::from_utf8_lossy(&input).lines().next().and_then(parse_line).is_some() {
            std::io::stdin().take(LARGEST_INPUT).read_to_end(&mut input).context("cannot read what is pushed")?;
            put_back(&input);
        } else if arguments.is_none() {
            return Ok(None);
        }
        let refs = String::from_utf8_lossy(input.trim_ascii()).lines().map(parse_line).collect::<Option<Vec<_>>>();
        let mut refs = refs.context("standard input does not list what is pushed; give the hook git's own input")?;
        if refs.is_empty() {
            let Some(only) = ref_from_pre_commit() else { bail!(LOST_LIST) };
            refs.push(only);
        }
        let (remotes, arguments) = (repo.remotes(), arguments.unwrap_or_default());
        let remote = match arguments.iter().all(|word| word.starts_with('-')) {
            true => Some(repo.default_remote()),
            false => arguments.into_iter().find(|word| remotes.contains(word)),
        };
        Ok(Some(Self { remote, refs }))
    }

    /// The result for the tip of each ref, under its name.
    pub fn check(&self, checker: &mut Checker) -> Result<Vec<(String, Check)>> {
        let repo = checker.judge.repo().clone();
        let peel = |id: fn(&PushedRef) -> &Option<String>, kind: &str| {
            let names = self.refs.iter().map(|it| format!("{}^{{{kind}}}", id(it).as_deref().unwrap_or("-")));
            repo.resolve_all(&names.collect::<Vec<_>>())
        };
        let (tips, trees, olds) =
            (peel(|it| &it.local, "commit")?, peel(|it| &it.local, "tree")?, peel(|it| &it.remote, "commit")?);
        let ids = |ids: &[Option<String>]| ids.iter().flatten().cloned().collect::<Vec<_>>();
        let absent = self.refs.iter().filter(|it| it.remote.is_none());
        let gone: Vec<_> = absent.filter_map(|it| it.name.strip_prefix("refs/heads/")).collect();
        let new = repo.new_to_remote(&ids(&tips), (self.remote.as_deref(), &gone), &ids(&olds))?;
        let (trunks, mut checks) = (self.trunks(checker), Vec::new());
        for (index, pushed) in self.refs.iter().enumerate() {
            let branch = pushed.name.strip_prefix("refs/heads/");
            let is_trunk = branch.is_some_and(|name| trunks.names.iter().any(|trunk| trunk == name));
            let check = match (&tips[index], &trees[index]) {
                _ if pushed.local.is_none() || pushed.name.starts_with("refs/notes/") => {
                    Check::bare(CheckResult::NothingNew, None)
                }
                // Another branch of the remote may hold a commit that was rejected, so that says nothing for a trunk.
                (Some(tip), _) if !is_trunk && !new.contains(tip) => {
                    Check::bare(CheckResult::NothingNew, Some(tip.clone()))
                }
                (Some(tip), Some(tree)) => {
                    let old = olds[index].as_ref().filter(|_| is_trunk);
                    let destination = self.destination(checker, &trunks, pushed, tip, old)?;
                    match self.rejected_on_other_trunk(checker, pushed, (tip, tree), old, &destination)? {
                        Some(rejected) => rejected,
                        None => self.judge(checker, pushed, (tip, tree), destination, is_trunk)?,
                    }
                }
                _ => bail!("{} is no commit; push it with --no-verify", pushed.name),
            };
            checks.push((pushed.name.clone(), check));
        }
        Ok(checks)
    }

    /// The trunks of this remote, and of the project that it is a fork of.
    fn trunks(&self, checker: &Checker) -> Trunks {
        let repo = checker.judge.repo();
        let mut remotes = Vec::from_iter(self.remote.clone());
        if self.remote.as_deref() != Some("upstream") {
            remotes.extend(repo.home_remotes().into_iter().filter(|name| name == "upstream" || name == "origin"));
        }
        let mut refs = repo.remote_trunks(&remotes);
        let named = checker.setting.as_deref().and_then(|name| repo.branch_named(name));
        let mut names = Vec::new();
        if let Some(remote) = &self.remote {
            let prefix = format!("refs/remotes/{remote}/");
            refs.extend(repo.existing(named.as_ref().map(|name| format!("{prefix}{name}"))));
            names.extend(refs.iter().filter_map(|full| full.strip_prefix(&prefix)).map(str::to_owned));
        }
        names.extend(TRUNKS.map(str::to_owned));
        names.extend(named);
        Trunks { names, refs }
    }

    /// `old` is where the remote has the ref now, if that is a trunk.
    fn destination(
        &self,
        checker: &Checker,
        trunks: &Trunks,
        pushed: &PushedRef,
        tip: &str,
        old: Option<&String>,
    ) -> Result<Destination> {
        let (repo, branch) = (checker.judge.repo(), pushed.branch(checker.judge.repo()));
        let (name, remote) =
            (pushed.name.trim_start_matches("refs/heads/"), self.remote.as_deref().unwrap_or("the remote"));
        // What git reports is newer than what was last fetched.
        let is_outdated = |full: &&String| {
            **full == format!("refs/remotes/{remote}/{name}") && (old.is_some() || pushed.remote.is_none())
        };
        let refs: Vec<_> = trunks.refs.iter().filter(|full| !is_outdated(full)).cloned().collect();
        let own = old.and_then(|old| repo.fork(old, &format!("{remote}/{name}"), tip).ok());
        let base = match (own, repo.base_among(&refs, tip)) {
            (Some(own), Ok(Some(other))) if repo.commit(&other.commit).is_ok() => Some(repo.nearer(own, other, tip)),
            (Some(own), _) => Some(own),
            (None, other) => other?,
        };
        if let Some(base) = base {
            return Ok(Destination::at(base));
        }
        let local = match trunks.names.iter().any(|trunk| trunk == name) {
            true => None,
            false => repo.base_among(&repo.local_trunks(branch.as_deref()), tip)?,
        };
        let anchor = match local {
            Some(base) if base.commit != tip => return Ok(Destination::at(base)),
            Some(trunk) => checker.judge.anchor(Some(&trunk.name), tip)?,
            None => checker.judge.anchor(branch.as_deref(), tip)?,
        };
        // Under a trunk of an unknown name, the first review may have begun after commits that the remote lacks.
        let pushed_before = pushed.remote.as_ref().and_then(|old| repo.merge_base(old, tip));
        let known = match pushed_before {
            Some(commit) => Some(Base { commit, name: format!("{remote}/{name}") }),
            None => repo
                .last_on_remote(tip, remote, name)
                .map(|commit| Base { commit, name: format!("already on {remote}") }),
        };
        let is_earlier =
            |known: &Base| known.commit != anchor.base.commit && repo.is_ancestor(&known.commit, &anchor.base.commit);
        Ok(known.filter(is_earlier).map_or(anchor, Destination::at))
    }

    /// What another trunk of the remote holds needs no review, but its open findings must not spread to this one.
    fn rejected_on_other_trunk(
        &self,
        checker: &mut Checker,
        pushed: &PushedRef,
        (tip, tree): (&str, &str),
        old: Option<&String>,
        destination: &Destination,
    ) -> Result<Option<Check>> {
        let repo = checker.judge.repo().clone();
        let (Some(remote), Some(old)) = (&self.remote, old) else { return Ok(None) };
        let name = format!("{remote}/{}", pushed.name.trim_start_matches("refs/heads/"));
        if destination.base.name == name || !destination.base.name.starts_with(&format!("{remote}/")) {
            return Ok(None);
        }
        let Ok(own) = repo.fork(old, &name, tip).map(Destination::at) else { return Ok(None) };
        let files = committed(tip, tree.to_owned());
        let check = checker.check(&own.candidate(pushed.branch(&repo).as_deref(), &files), &own)?;
        Ok((check.result == CheckResult::Rejected).then_some(Check { commit: files.head, ..check }))
    }

    /// The files of secrets that the pushed commits hold and their tip does not, so that no review has named them.
    fn passing_secrets(&self, checker: &Checker, base: &Base, tip: &str) -> Result<Vec<String>> {
        let repo = checker.judge.repo();
        let passes = || checker.judge.book.entries.iter().flat_map(|entry| &entry.passes);
        let is_secret = |path: &String| {
            secret::by_name(Path::new(path)) == Some(Secrecy::Whole) || passes().any(|it| it.withheld.contains(path))
        };
        let written = repo.written_paths(&base.commit, tip, self.remote.as_deref())?;
        Ok(written.into_iter().filter(|path| is_secret(path) && !repo.has_path(tip, path)).collect())
    }

    fn judge(
        &self,
        checker: &mut Checker,
        pushed: &PushedRef,
        (tip, tree): (&str, &str),
        destination: Destination,
        is_trunk: bool,
    ) -> Result<Check> {
        let repo = checker.judge.repo().clone();
        let (branch, files) = (pushed.branch(&repo), committed(tip, tree.to_owned()));
        let candidate = destination.candidate(branch.as_deref(), &files);
        let mut check = checker.check(&candidate, &destination)?;
        // A branch that begins on another of the remote's adds only its own commits.
        if let Some(remote) = self.remote.as_ref().filter(|_| !check.passes() && !is_trunk)
            && let Some(commit) = repo.last_on_remote(tip, remote, pushed.name.trim_start_matches("refs/heads/"))
            && commit != destination.base.commit
        {
            let nearer = Destination::at(Base { commit, name: format!("already on {remote}") });
            let own = checker.check(&nearer.candidate(branch.as_deref(), &files), &nearer)?;
            check = if own.passes() { own } else { check };
        }
        if check.passes() {
            check.changed = self.passing_secrets(checker, &destination.base, tip)?;
            if !check.changed.is_empty() {
                return Ok(Check { result: CheckResult::Withheld, commit: files.head, ..check });
            }
        } else if check.result != CheckResult::Rejected
            && let Some(name) = branch.as_deref()
            && let Some(below) = checker.judge.base_below(name, tip).filter(|it| it.commit != destination.base.commit)
        {
            let (below, trunk) = (below.name, &destination.base.name);
            check.notes.push(format!(
                "The push holds the commits of {below} too. Review that branch, or both with `loop review --base {trunk}`."
            ));
        } else if check.result != CheckResult::Rejected
            && let Ok(usual) = checker.judge.destination(checker.setting.as_deref(), branch.as_deref(), Some(tip))
            && (usual.is_unknown || usual.first_review.is_some())
            && repo.commit(&destination.base.commit).is_ok_and(|commit| commit != usual.base.commit)
        {
            check.notes.push(format!(
                "No trunk is known here, so a review needs `--base {}`. The setting `base` can name your trunk.",
                short(&destination.base.commit)
            ));
        }
        checker.explain_commit(check, &candidate)
    }
}

impl PushedRef {
    /// The local branch that is pushed, or else the remote's that it goes to.
    fn branch(&self, repo: &Repo) -> Option<String> {
        let named = |full: &str| full.strip_prefix("refs/heads/").map(str::to_owned);
        let checked_out = || repo.branch().filter(|_| self.source.starts_with("HEAD"));
        named(&self.source).or_else(checked_out).or_else(|| named(&self.name))
    }
}

/// Writes the list into the pipe again, since a later command of the hook, such as that of Git LFS, needs it too.
/// Only Linux lets a pipe's reader do so.
fn put_back(list: &[u8]) {
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    const STDIN: &str = "/proc/self/fd/0";
    if std::fs::metadata(STDIN).is_ok_and(|input| input.file_type().is_fifo())
        && let Ok(mut pipe) =
            std::fs::File::options().write(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32).open(STDIN)
    {
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, list.len().max(64 << 10));
        let _ = pipe.write_all(list);
    }
}

/// The tool pre-commit uses the list up, and tells its hooks of the first ref.
fn ref_from_pre_commit() -> Option<PushedRef> {
    let variable = |name: &str| std::env::var(format!("PRE_COMMIT_{name}")).ok();
    let (source, name) = (variable("LOCAL_BRANCH")?, variable("REMOTE_BRANCH")?);
    Some(PushedRef { local: variable("TO_REF").or(Some(source.clone())), source, name, remote: variable("FROM_REF") })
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
    let [remote, name, local, source] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    Some(PushedRef { source: source.to_owned(), name: name.to_owned(), local: id(local)?, remote: id(remote)? })
}
