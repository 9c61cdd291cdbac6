//! What refs and reflogs say of where work comes from and where it has gone.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::DateTime;

use super::{Repo, lines};
use crate::model::Time;
use crate::rules::standing::Lineage;

/// A branch with more commits than this is known by its latest.
const MOST_COMMITS: &str = "--max-count=5000";

/// Whether a reflog's note tells of a new commit, and not of a move to one that was there.
fn makes_commit(note: &str) -> bool {
    let (action, detail) = note.split_once(": ").unwrap_or((note, ""));
    let steps = ["(pick)", "(continue)", "(reword)", "(edit)", "(squash)", "(fixup)", "(merge)"];
    match action.split(' ').next() {
        _ if detail == "fast-forward" => false,
        Some("commit" | "cherry-pick" | "revert" | "am") => true,
        _ => detail.starts_with("Merge made") || steps.iter().any(|step| action.ends_with(step)),
    }
}

impl Repo {
    /// A branch's names, its age, and the commits from `fork` to `head`.
    pub fn lineage(&self, branch: Option<&str>, head: Option<&str>, fork: Option<&str>) -> Lineage {
        let mut lineage = Lineage::default();
        if let Some(branch) = branch {
            let log = self.reflog(branch);
            let renamed =
                log.iter().filter_map(|(_, note)| note.strip_prefix("Branch: renamed refs/heads/")?.split_once(" to "));
            lineage.names = renamed.map(|(old, _)| old.to_owned()).chain([branch.to_owned()]).collect();
            let created = log.last().filter(|(_, note)| note.starts_with("branch: Created"));
            lineage.created_at = created.map(|(second, _)| self.moment_of_creation(branch, *second));
        }
        if let Some((head, fork)) = head.zip(fork) {
            let listed =
                self.git(["rev-list", MOST_COMMITS, head, &format!("^{fork}"), "--"]).line().unwrap_or_default();
            lineage.commits = listed.lines().map(str::to_owned).collect();
        }
        lineage
    }

    /// A reflog tells only the second. Within that, its file's own time is finer.
    fn moment_of_creation(&self, branch: &str, second: Time) -> Time {
        let born = self.common_dir.join("logs/refs/heads").join(branch).metadata().and_then(|file| file.created());
        born.ok().map(Time::from).filter(|born| born.timestamp() == second.timestamp()).unwrap_or(second)
    }

    /// The time and the note of each move of the branch, latest first.
    pub(super) fn reflog(&self, branch: &str) -> Vec<(Time, String)> {
        let log = ["log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gd %gs"];
        let listed = self.git(log.into_iter().chain([format!("refs/heads/{branch}").as_str(), "--"])).line();
        let entry = |line: &str| {
            let (seconds, note) = line.split_once("@{")?.1.split_once("} ")?;
            Some((DateTime::from_timestamp(seconds.parse().ok()?, 0)?, note.to_owned()))
        };
        listed.unwrap_or_default().lines().filter_map(entry).collect()
    }

    /// Whether the commit that is checked out was made in this worktree at such a time `since` then.
    pub fn has_committed(&self, since: Time, is_in_time: impl Fn(Time) -> bool) -> bool {
        // The reflog has whole seconds, and the time of its file is finer.
        let written = self.git_dir.join("logs/HEAD").metadata().and_then(|file| file.modified());
        if written.is_ok_and(|at| Time::from(at) < since) {
            return false;
        }
        let log = ["log", "--walk-reflogs", "-500", "--no-show-signature", "--date=unix", "--format=%H %gd %gs"];
        let listed = self.git(log.into_iter().chain(["HEAD", "--"])).line().unwrap_or_default();
        let Some(head) = self.head() else { return false };
        let made_at = |line: &str| {
            let (seconds, note) = line.strip_prefix(&head)?.split_once("@{")?.1.split_once("} ")?;
            DateTime::from_timestamp(seconds.parse().ok()?, 0).filter(|_| makes_commit(note))
        };
        listed.lines().filter_map(made_at).any(is_in_time)
    }

    /// Whether `HEAD` has commits since `base`, and the user wrote none of them.
    pub fn is_by_others(&self, base: &str) -> bool {
        let own = self.git(["var", "GIT_AUTHOR_IDENT"]).line().unwrap_or_default().to_lowercase();
        let authors = self.git(["log", "--format=<%ae>", "HEAD", "--not", base, "--"]).line().unwrap_or_default();
        !authors.is_empty() && authors.to_lowercase().lines().all(|address| !own.contains(address))
    }

    /// Whether a merge, rebase, cherry-pick, revert or bisect has begun in this worktree and not ended.
    pub fn is_in_mid_operation(&self) -> bool {
        let marks = ["MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG"];
        marks.iter().any(|name| self.git_dir.join(name).exists())
    }

    /// Each local branch with its commit.
    pub fn branches(&self) -> Vec<(String, String)> {
        let listed = self.git(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads/"]).line();
        let branch = |line: &str| line.split_once(' ').map(|(name, commit)| (name.to_owned(), commit.to_owned()));
        listed.unwrap_or_default().lines().filter_map(branch).collect()
    }

    /// The latest commit that `tip` and all of these have. `None` if there is none, or if one of them is no commit.
    pub fn common_ancestor<'a>(&self, tip: &'a str, others: impl Iterator<Item = &'a str>) -> Option<String> {
        self.git(["merge-base", "--octopus", tip].into_iter().chain(others)).line().ok()
    }

    /// The address of someone other than the user who wrote a commit of `tip` since `base`.
    pub fn other_author(&self, base: &str, tip: &str) -> Result<Option<String>> {
        let own = self.git(["var", "GIT_AUTHOR_IDENT"]).line().unwrap_or_default().to_lowercase();
        let base = self.commit(base).ok();
        let authors = self.git(["log", "--format=%ae", tip, "--not"].into_iter().chain(base.as_deref())).line()?;
        let is_other = |address: &&str| !own.contains(&format!("<{}>", address.to_lowercase()));
        Ok(authors.lines().find(is_other).map(str::to_owned))
    }

    pub fn has_path(&self, commit: &str, path: &str) -> bool {
        self.git(["cat-file", "-e", &format!("{commit}:{path}")]).run().is_ok()
    }

    /// What each name peels to, such as `ID^{commit}`, if it is here.
    pub fn resolve_all(&self, names: &[String]) -> Result<Vec<Option<String>>> {
        let listed = self.git(["cat-file", "--batch-check=%(objectname)"]).input(lines(names.iter())).line()?;
        Ok(listed.lines().map(|line| (!line.contains(' ')).then(|| line.to_owned())).collect())
    }

    /// The commits of these tips that neither the remote's branches, as last fetched, nor the `known` commits have. The
    /// branches that are `gone` from the remote do not count.
    pub fn new_to_remote(
        &self,
        tips: &[String],
        (remote, gone): (Option<&str>, &[&str]),
        known: &[String],
    ) -> Result<BTreeSet<String>> {
        let mut list = ["rev-list", "--stdin", "--not"].map(str::to_owned).to_vec();
        if let Some(remote) = remote {
            list.extend(gone.iter().map(|branch| format!("--exclude={remote}/{branch}")));
            list.push(format!("--remotes={remote}"));
        }
        let asked = lines(tips.iter().map(ToString::to_string).chain(known.iter().map(|commit| format!("^{commit}"))));
        Ok(self.git(list).input(asked).line()?.lines().map(str::to_owned).collect())
    }

    /// Each path that a commit since `base` wrote, but for commits that the remote has. A merge writes what none of its
    /// parents had.
    pub fn written_paths(&self, base: &str, tip: &str, remote: Option<&str>) -> Result<BTreeSet<String>> {
        let (branches, base) = (remote.map(|remote| format!("--remotes={remote}")), self.commit(base).ok());
        let log =
            ["log", "-z", "-c", "--format=", "--name-status", "--no-renames", "--no-show-signature", tip, "--not"];
        let listed = self.git(log.into_iter().chain(branches.as_deref()).chain(base.as_deref())).line()?;
        let words = listed.split('\0').map(|word| word.trim_start_matches('\n'));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let written = words.as_chunks().0.iter().filter(|[status, _]| !status.starts_with('D'));
        Ok(written.map(|[_, path]| (*path).to_owned()).collect())
    }

    /// The latest commit of `tip` that the remote has on another branch than this one.
    pub fn last_on_remote(&self, tip: &str, remote: &str, branch: &str) -> Option<String> {
        let (own, others) = (format!("--exclude={remote}/{branch}"), format!("--remotes={remote}"));
        let listed = self.git(["rev-list", "--boundary", "--topo-order", tip, "--not", &own, &others]).line().ok()?;
        listed.lines().find_map(|line| line.strip_prefix('-')).map(str::to_owned)
    }
}
