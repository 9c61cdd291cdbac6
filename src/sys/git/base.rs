//! Finds the commit that a change is compared with.

use anyhow::{Context, Result, bail, ensure};

use super::Repo;
use crate::model::change::Base;

/// The usual names of the branch that work is merged into. The first two are never merged into the others.
pub const TRUNKS: [&str; 5] = ["main", "master", "develop", "development", "trunk"];
/// Git takes four hex digits for a commit, and so would take words such as "added".
const SHORTEST_ID: usize = 7;

impl Repo {
    /// Where `HEAD` left `name`, or else the trunk. With no trunk but its own branch, it is `HEAD`.
    pub fn base(&self, name: Option<&str>) -> Result<Base> {
        match (self.head(), name) {
            (Some(head), Some(name)) => self.named_base(&head, name),
            (Some(head), None) => {
                let trunk = self.trunk_base(&head, self.branch().as_deref())?;
                Ok(trunk.unwrap_or(Base { commit: head, name: "HEAD".to_owned() }))
            }
            (None, Some(name)) => Ok(Base { commit: self.commit(name)?, name: name.to_owned() }),
            (None, None) => self.empty_base("no commit yet"),
        }
    }

    /// The base of work that has none: the empty tree.
    pub fn empty_base(&self, name: &str) -> Result<Base> {
        Ok(Base { commit: self.empty_tree()?, name: name.to_owned() })
    }

    /// Where `tip` left what a flag or setting names.
    pub fn named_base(&self, tip: &str, name: &str) -> Result<Base> {
        // The only way to have a repository's first commit reviewed.
        if name == self.empty_tree()? {
            return self.empty_base("no commit");
        }
        let commit = self.commit(name).context("cannot use the base that --base or the setting `base` names")?;
        self.fork(&commit, name, tip)
    }

    /// Where `tip`, which may be that of a `branch`, left the trunk. `None` if there is none but that branch.
    /// What a remote has comes first, so that commits which are not pushed yet count, even on the trunk.
    pub fn trunk_base(&self, tip: &str, branch: Option<&str>) -> Result<Option<Base>> {
        let mut trunks = self.remote_trunks(&self.home_remotes());
        if trunks.is_empty() {
            trunks = self.local_trunks(branch);
        }
        self.base_among(&trunks, tip)
    }

    /// Of these refs, where `tip` left the nearest. Work that shares no history with them is new as a whole.
    pub fn base_among(&self, refs: &[String], tip: &str) -> Result<Option<Base>> {
        let Some(first) = refs.first() else { return Ok(None) };
        let forks =
            refs.iter().filter_map(|full| Some(Base { commit: self.merge_base(full, tip)?, name: short_name(full) }));
        match forks.reduce(|one, other| self.nearer(one, other, tip)) {
            Some(base) => Ok(Some(base)),
            None => self.ensure_deep(&short_name(first)).and_then(|()| self.empty_base("no common commit")).map(Some),
        }
    }

    /// The one that `tip` left last, or else the first.
    pub fn nearer(&self, one: Base, other: Base, tip: &str) -> Base {
        let ahead = |base: &Base| {
            let count = self.git(["rev-list", "--count", &format!("{}..{tip}", base.commit)]).line();
            count.ok().and_then(|count| count.parse().ok()).unwrap_or(u64::MAX)
        };
        if one.commit != other.commit && ahead(&other) < ahead(&one) { other } else { one }
    }

    /// Where `tip` left the commit of that name.
    pub fn fork(&self, commit: &str, name: &str, tip: &str) -> Result<Base> {
        match self.merge_base(commit, tip) {
            Some(commit) => Ok(Base { commit, name: name.to_owned() }),
            None => {
                self.ensure_deep(name)?;
                bail!("the work has no commit in common with {name}; name another base")
            }
        }
    }

    /// A shallow clone of one branch has no trunk, and cannot show where that branch began.
    pub fn ensure_trunk_is_fetched(&self) -> Result<()> {
        ensure!(
            !self.common_dir.join("shallow").exists() || self.remotes().is_empty(),
            "this shallow clone has no trunk to compare the work with; run `git remote set-branches origin '*'` and \
             `git fetch --unshallow`, or name a base with --base"
        );
        Ok(())
    }

    pub fn is_remote_branch(&self, name: &str) -> bool {
        self.full_name(name).is_some_and(|full| full.starts_with("refs/remotes/"))
    }

    fn ensure_deep(&self, name: &str) -> Result<()> {
        ensure!(
            !self.common_dir.join("shallow").exists(),
            "this shallow clone does not reach back to where the work left {name}; run `git fetch --unshallow`, or \
             check out with `fetch-depth: 0`"
        );
        Ok(())
    }

    /// The base and the tip of `A..B` or `A...B`. What `A` has gained since `B` left it is no part of the change.
    pub fn range(&self, range: &str) -> Result<(Base, String)> {
        let (from, to) =
            range.split_once("..").with_context(|| format!("`{range}` is no range; give one such as main..HEAD"))?;
        let end = |name: &str| self.commit(if name.is_empty() { "HEAD" } else { name });
        let (commit, tip) = (end(from)?, end(to.trim_start_matches('.'))?);
        let name = if from.is_empty() { "HEAD" } else { from };
        Ok((self.fork(&commit, name, &tip)?, tip))
    }

    /// What `trunk` was before the merge commit that brought `tip` into it, if one did.
    pub fn before_merge(&self, tip: &str, trunk: &str) -> Option<String> {
        let listed = self
            .git(["rev-list", "--first-parent", "--merges", "--parents", &format!("{tip}..{trunk}")])
            .line()
            .ok()?;
        let mut merges = listed.lines().rev().filter_map(|line| line.split_once(' '));
        let (_, parents) = merges.find(|(merge, _)| self.is_ancestor(tip, merge))?;
        parents.split(' ').next().filter(|first| !self.is_ancestor(tip, first)).map(str::to_owned)
    }

    /// The earlier base that the first revision in a worker's `words` names. A later one would hide work.
    pub fn widened(&self, base: &Base, words: &str) -> Option<Base> {
        let is_part = |c: char| c.is_alphanumeric() || "/._-~^".contains(c);
        let is_short_id = |word: &str| word.len() < SHORTEST_ID && word.chars().all(|c| c.is_ascii_hexdigit());
        let names = words.lines().next()?.split(|c| !is_part(c)).map(|word| word.trim_matches(['.', '-']));
        let mut names = names.filter(|word| !is_short_id(word)).take(24);
        let (name, named) = names.find_map(|name| Some((name, self.commit(name).ok()?)))?;
        let commit = self.merge_base(&named, &base.commit).filter(|commit| *commit != base.commit)?;
        Some(Base { commit, name: name.to_owned() })
    }

    /// The remote's copy of the local branch `name`, if `tip` has commits of that copy which the branch lacks.
    pub fn remote_ahead_of(&self, name: &str, tip: &str) -> Option<String> {
        let branch = self.full_name(name)?.strip_prefix("refs/heads/")?.to_owned();
        let copies = self.home_remotes().into_iter().map(|remote| format!("refs/remotes/{remote}/{branch}"));
        let own = self.merge_base(name, tip)?;
        let is_ahead =
            |copy: &String| self.merge_base(copy, tip).is_some_and(|it| it != own && self.is_ancestor(&own, &it));
        self.existing(copies).into_iter().find(is_ahead).map(|copy| short_name(&copy))
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.git(["merge-base", one, other]).line().ok()
    }

    /// The remotes that work is merged into. Beside `upstream`, `origin` is a fork. Any other may be a contributor's,
    /// whose trunk holds the very work under review.
    pub fn home_remotes(&self) -> Vec<String> {
        let remotes = self.remotes();
        let has_trunk =
            |name: &&str| remotes.iter().any(|it| it == name) && !self.remote_trunks(&[(*name).to_owned()]).is_empty();
        match ["upstream", "origin"].into_iter().find(has_trunk) {
            Some(name) => vec![name.to_owned()],
            None if remotes.iter().any(|name| name == "origin") => Vec::new(),
            None => remotes,
        }
    }

    /// The refs of these remotes' default branches and trunks.
    pub fn remote_trunks(&self, remotes: &[String]) -> Vec<String> {
        let names = || ["HEAD"].into_iter().chain(TRUNKS);
        self.existing(
            remotes.iter().flat_map(|remote| names().map(move |name| format!("refs/remotes/{remote}/{name}"))),
        )
    }

    /// The refs of the local trunks that `branch` may be merged into.
    pub fn local_trunks(&self, branch: Option<&str>) -> Vec<String> {
        if branch.is_some_and(|own| TRUNKS[..2].contains(&own)) {
            return Vec::new();
        }
        let default = self.git(["config", "init.defaultBranch"]).line().ok();
        let names = TRUNKS.into_iter().chain(default.as_deref()).filter(|&name| Some(name) != branch);
        self.existing(names.map(|name| format!("refs/heads/{name}")))
    }

    /// The branch's upstream, unless that is its own copy on a remote.
    pub fn branch_below(&self, branch: &str) -> Option<String> {
        let format = "--format=%(refname) %(upstream) %(upstream:remoteref)";
        let listed = self.git(["for-each-ref", format, &format!("refs/heads/{branch}")]).line().ok()?;
        let [_, upstream, name] = listed.lines().next()?.split(' ').collect::<Vec<_>>()[..] else { return None };
        if name.strip_prefix("refs/heads/") == Some(branch) {
            return None;
        }
        // A copy that was pushed under another name is neither a local branch nor where this one began.
        let began_there = || {
            let log = self.reflog(branch);
            log.last()
                .is_some_and(|(_, note)| note.starts_with("branch: Created") && note.ends_with(&short_name(upstream)))
        };
        (self.commit(name).is_ok() || began_there()).then(|| upstream.to_owned())
    }

    /// The refs that exist, once each. A symbolic ref is replaced by its target.
    pub fn existing(&self, refs: impl IntoIterator<Item = String>) -> Vec<String> {
        let refs: Vec<_> = refs.into_iter().collect();
        if refs.is_empty() {
            return refs;
        }
        let list = ["for-each-ref", "--format=%(refname) %(symref)"].into_iter().chain(refs.iter().map(String::as_str));
        let listed = self.git(list).line().unwrap_or_default();
        // A pattern also matches what is below it, such as `develop/mine`.
        let exact = listed.lines().filter(|line| refs.iter().any(|name| line.split(' ').next() == Some(name)));
        let mut found = Vec::new();
        for name in exact.filter_map(|line| line.split_whitespace().next_back().map(str::to_owned)) {
            if !found.contains(&name) {
                found.push(name);
            }
        }
        found
    }
}

fn short_name(full: &str) -> String {
    full.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/").to_owned()
}
