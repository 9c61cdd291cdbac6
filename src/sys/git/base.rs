//! Finds the commit that a change is compared with.

use anyhow::{Context, Result};

use super::Repo;
use crate::model::change::Base;

/// The usual names of the branch that work is merged into. The first two are never merged into the others.
const TRUNKS: [&str; 5] = ["main", "master", "develop", "development", "trunk"];
/// Git takes four hex digits for a commit, and so would take words such as "added".
const SHORTEST_ID: usize = 7;

impl Repo {
    /// The base of the worktree's change: where `HEAD` left `name`, or else the trunk.
    pub fn base(&self, name: Option<&str>) -> Result<Base> {
        match (self.head(), name) {
            (Some(head), _) => self.base_of(&head, self.branch().as_deref(), name),
            (None, Some(name)) => Ok(Base { commit: self.commit(name)?, name: name.to_owned() }),
            (None, None) => Ok(Base { commit: self.empty_tree()?, name: "no commit yet".to_owned() }),
        }
    }

    /// Where the commit `tip`, which may be that of a `branch`, left `name`, or else the trunk.
    pub fn base_of(&self, tip: &str, branch: Option<&str>, name: Option<&str>) -> Result<Base> {
        if let Some(name) = name {
            let commit = self.commit(name).context("cannot use the base that --base or the setting `base` names")?;
            return Ok(self.fork(&commit, name, tip));
        }
        // What a remote has comes first, so that commits which are not pushed yet count, even on the trunk.
        let found = self
            .nearest(self.remote_trunks(), tip)
            .or_else(|| self.nearest(self.upstream(branch), tip))
            .or_else(|| self.nearest(self.local_trunks(branch), tip));
        Ok(found.unwrap_or_else(|| Base { commit: tip.to_owned(), name: "HEAD".to_owned() }))
    }

    /// Where `tip` left the commit of that name.
    pub fn fork(&self, commit: &str, name: &str, tip: &str) -> Base {
        Base { commit: self.merge_base(commit, tip).unwrap_or_else(|| commit.to_owned()), name: name.to_owned() }
    }

    /// The base and the tip of `A..B` or `A...B`. What `A` has gained since `B` left it is no part of the change.
    pub fn range(&self, range: &str) -> Result<(Base, String)> {
        let (from, to) =
            range.split_once("..").with_context(|| format!("`{range}` is no range; give one such as main..HEAD"))?;
        let end = |name: &str| self.commit(if name.is_empty() { "HEAD" } else { name });
        let (commit, tip) = (end(from)?, end(to.trim_start_matches('.'))?);
        let name = if from.is_empty() { "HEAD" } else { from };
        Ok((self.fork(&commit, name, &tip), tip))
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

    fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.git(["merge-base", one, other]).line().ok()
    }

    /// Of these refs, the one that `tip` left last.
    fn nearest(&self, refs: Vec<String>, tip: &str) -> Option<Base> {
        let forks = refs.iter().filter_map(|full| {
            let commit = self.merge_base(full, tip)?;
            let ahead: u64 =
                self.git(["rev-list", "--count", &format!("{commit}..{tip}")]).line().ok()?.parse().ok()?;
            let name = full.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/").to_owned();
            Some((ahead, Base { commit, name }))
        });
        forks.min_by_key(|(ahead, _)| *ahead).map(|(_, base)| base)
    }

    fn remote_trunks(&self) -> Vec<String> {
        let mut remotes = self.remotes();
        // Any other remote may be a contributor's, whose trunk holds the very work under review.
        let is_usual = |name: &String| name == "origin" || name == "upstream";
        if remotes.iter().any(is_usual) {
            remotes.retain(is_usual);
        }
        let names = || ["HEAD"].into_iter().chain(TRUNKS);
        self.existing(
            remotes.iter().flat_map(|remote| names().map(move |name| format!("refs/remotes/{remote}/{name}"))),
        )
    }

    fn upstream(&self, branch: Option<&str>) -> Vec<String> {
        let of =
            |branch| self.git(["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")]).line().ok();
        Vec::from_iter(branch.and_then(of).filter(|name| !name.is_empty()))
    }

    fn local_trunks(&self, branch: Option<&str>) -> Vec<String> {
        let default = self.git(["config", "init.defaultBranch"]).line().ok();
        let names: Vec<_> = match branch {
            Some(own) if TRUNKS[..2].contains(&own) => vec![own],
            own => TRUNKS.into_iter().chain(default.as_deref()).filter(|&name| Some(name) != own).collect(),
        };
        self.existing(names.into_iter().map(|name| format!("refs/heads/{name}")))
    }

    /// Those of the refs that exist. A symbolic one is replaced by its target.
    fn existing(&self, refs: impl Iterator<Item = String>) -> Vec<String> {
        let refs: Vec<_> = refs.collect();
        if refs.is_empty() {
            return refs;
        }
        let list = ["for-each-ref", "--format=%(refname) %(symref)"].into_iter().chain(refs.iter().map(String::as_str));
        let listed = self.git(list).line().unwrap_or_default();
        // A pattern also matches what is below it, such as `develop/mine`.
        let exact = listed.lines().filter(|line| refs.iter().any(|name| line.split(' ').next() == Some(name)));
        exact.filter_map(|line| line.split_whitespace().next_back().map(str::to_owned)).collect()
    }
}
