//! Where a branch's work is bound for, and so what its change is compared with.

use std::collections::BTreeMap;

use anyhow::Result;

use super::judge::Judge;
use crate::model::change::{Base, Snapshot};
use crate::rules::standing::Candidate;
use crate::sys::git::TRUNKS;

/// The name of a base that is only where an earlier review began.
const ANCHOR: &str = "the first review's base";

/// Where work left its destination.
#[derive(Debug, Clone)]
pub struct Destination {
    pub base: Base,
    /// Where it left the trunk.
    pub fork: String,
    /// There is neither a trunk nor an earlier review, so `base` is only the work's own last commit.
    pub is_unknown: bool,
    /// The loop on whose base it rests, if there is no trunk.
    pub first_review: Option<String>,
}

impl Destination {
    pub fn at(base: Base) -> Self {
        Self { fork: base.commit.clone(), base, is_unknown: false, first_review: None }
    }

    pub fn candidate(&self, branch: Option<&str>, snapshot: &Snapshot) -> Candidate {
        Candidate {
            branch: branch.map(str::to_owned),
            alias: None,
            head: snapshot.head.clone(),
            base: self.base.clone(),
            fork: self.fork.clone(),
            tree: snapshot.tree.clone(),
            untracked: Default::default(),
        }
    }
}

impl Judge {
    /// For the commit `tip` of a `branch`. `setting` is the `base` of the settings, never that of a flag.
    pub fn destination(&self, setting: Option<&str>, branch: Option<&str>, tip: Option<&str>) -> Result<Destination> {
        let repo = self.repo();
        let Some(tip) = tip else { return repo.empty_base("no commit yet").map(Destination::at) };
        let is_own = |name: &&str| branch.is_some_and(|own| repo.full_name(name) == Some(format!("refs/heads/{own}")));
        let trunk = match setting.filter(|name| !is_own(name)) {
            Some(name) => Some(repo.named_base(tip, name)?),
            None => repo.trunk_base(tip, branch)?,
        };
        let below = branch.filter(|own| !TRUNKS.contains(own)).and_then(|own| self.base_below(own, tip));
        match (trunk, below) {
            // Nobody guards a local trunk, so a detached commit of it is judged as the trunk is.
            (Some(trunk), None) if branch.is_none() && trunk.commit == tip && TRUNKS.contains(&trunk.name.as_str()) => {
                self.anchor(Some(&trunk.name), tip)
            }
            (Some(trunk), Some(below)) => {
                Ok(Destination { base: repo.nearer(trunk.clone(), below, tip), ..Destination::at(trunk) })
            }
            (Some(base), None) | (None, Some(base)) => Ok(Destination::at(base)),
            (None, None) => self.anchor(branch, tip),
        }
    }

    /// Where a stacked branch left the one below it, known by its pull request or its upstream.
    pub fn base_below(&self, branch: &str, tip: &str) -> Option<Base> {
        let own = self.book.entries.iter().filter(|entry| entry.branch.as_deref() == Some(branch));
        let named = own.filter_map(|entry| Some((entry.destination.clone()?, entry.started_at))).next();
        let is_current = |(_, at): &(String, _)| {
            self.repo().lineage(Some(branch), None, None).was_called(Some(&branch.to_owned()), *at)
        };
        let refs = named.filter(is_current).map(|(name, _)| name).into_iter().chain(self.repo().branch_below(branch));
        let base = self.repo().base_among(&self.repo().existing(refs), tip).ok()??;
        self.repo().commit(&base.commit).is_ok().then_some(base)
    }

    /// For a branch that has no destination: the earliest base of its reviews, or for a trunk of all reviews.
    pub fn anchor(&self, branch: Option<&str>, tip: &str) -> Result<Destination> {
        let (repo, lineage) = (self.repo(), self.repo().lineage(branch, None, None));
        // Any branch may have been merged into a trunk, with or without its commits.
        let is_trunk = branch.is_none_or(|name| TRUNKS.contains(&name));
        let entries = self.book.entries.iter().rev();
        let own = entries.filter(|it| is_trunk || lineage.was_called(it.branch.as_ref(), it.started_at));
        let mut bases = BTreeMap::new();
        for entry in own {
            if let Some(work) = entry.works.last() {
                bases.entry(work.base.as_str()).or_insert(&entry.id);
            }
        }
        let Some(oldest) = bases.values().min() else {
            let base = Base { commit: tip.to_owned(), name: "HEAD".to_owned() };
            return Ok(Destination { is_unknown: true, ..Destination::at(base) });
        };
        let base = match repo.common_ancestor(tip, bases.keys().copied()) {
            Some(commit) => Base { commit, name: ANCHOR.to_owned() },
            None => repo.empty_base(ANCHOR)?,
        };
        let first_review = Some((*bases.get(base.commit.as_str()).unwrap_or(oldest)).clone());
        Ok(Destination { first_review, ..Destination::at(base) })
    }

    /// The base for a review: the destination's, or the tip of a clean branch that the work is stacked on.
    /// `has_edits` says whether the work is more than the commit `head`.
    pub fn review_base(
        &mut self,
        destination: &Destination,
        branch: Option<&str>,
        head: &str,
        has_edits: impl Fn(&mut Self) -> Result<bool>,
    ) -> Result<Base> {
        let (book, repo, mut base) = (self.book.clone(), self.repo().clone(), destination.base.clone());
        let has_pass =
            |name: &str| book.entries.iter().any(|it| it.branch.as_deref() == Some(name) && !it.passes.is_empty());
        if branch.is_some_and(|own| TRUNKS.contains(&own)) || book.entries.iter().all(|it| it.passes.is_empty()) {
            return Ok(base);
        }
        let commits = repo.lineage(None, Some(head), Some(&base.commit)).commits;
        for (name, tip) in repo.branches() {
            let is_below = Some(name.as_str()) != branch && commits.contains(&tip) && has_pass(&name);
            // Two names for one commit do not say which is below.
            if is_below && (tip != head || (!branch.is_some_and(has_pass) && has_edits(self)?)) {
                let lower = Snapshot { tree: repo.tree(&tip)?, head: Some(tip.clone()), ..Snapshot::default() };
                if self.standing(&book, &destination.candidate(Some(&name), &lower), None)?.is_clean() {
                    base = repo.nearer(base, Base { commit: tip, name }, head);
                }
            }
        }
        Ok(base)
    }
}
