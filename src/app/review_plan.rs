//! Works out one round of review from the files and the branch's standing: what each reviewer is given, which findings
//! are open, and what a pass would cover.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use super::change::in_scope;
use super::destination::Destination;
use super::judge::Judge;
use super::material::{Material, Narrowing};
use crate::model::change::{Base, Snapshot};
use crate::model::coverage::{Unshown, View};
use crate::model::id::SeatId;
use crate::model::location::Location;
use crate::model::policy::Policy;
use crate::model::work::{Covered, Narrowed, Scope, Work};
use crate::rules::machine::Loop;
use crate::rules::machine::branch::Inheritance;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::setup::Setup;
use crate::rules::standing::Candidate;
use crate::rules::standing::findings;
use crate::rules::standing::remainder::Remainder;
use crate::store::Store;
use crate::sys::git::Trees;

/// The loop that a review is planned for.
pub struct Terms<'a> {
    pub setup: &'a Setup,
    pub policy: &'a Policy,
    /// Each with its name in a pass.
    pub reviewers: BTreeMap<SeatId, String>,
    /// `None` before it has begun.
    pub state: Option<&'a Loop>,
}

/// One round of review.
pub struct ReviewPlan {
    /// The files in the loop's scope.
    pub snapshot: Snapshot,
    pub material: Material,
    pub work: Work,
    pub covered: Covered,
    pub inheritance: Inheritance,
    /// Where the work left the trunk. Git may drop any later commit, such as that of a lower branch.
    fork: String,
}

impl ReviewPlan {
    pub fn make(judge: &mut Judge, terms: &Terms<'_>, base: &Base, files: &Snapshot) -> Result<Self> {
        let (setup, repo) = (terms.setup, judge.repo().clone());
        let snapshot = in_scope(&mut judge.trees, &setup.scope, &base.commit, files)?;
        let branch =
            if setup.checkout.is_some() { setup.work_branch() } else { repo.branch().or(setup.branch.clone()) };
        let destination = destination(judge, setup, branch.as_deref(), base, files);
        let reviewed = Candidate {
            base: base.clone(),
            untracked: judge.trees.untracked_paths(),
            ..destination.candidate(branch.as_deref(), &snapshot)
        };
        let narrowing = narrowing(judge, terms, &reviewed)?;
        let (trees, seats) = (&mut judge.trees, Vec::from_iter(terms.reviewers.keys().copied()));
        let passed = narrowing.as_ref().filter(|it| it.view == View::Remainder).map(|it| it.from.clone());
        let material = Material::deal(trees, (setup, terms.policy), (&base.commit, &snapshot), &seats, narrowing)?;
        let without = |tree: &str, is_dropped: fn(&Unshown) -> bool| {
            let dropped =
                material.coverage.withheld().filter(|file| is_dropped(file) && !files.secrets.contains(&file.path));
            trees.restore(
                tree,
                passed.as_ref().unwrap_or(&base.commit),
                &dropped.map(|file| file.path.as_str()).collect(),
            )
        };
        let covered = Covered {
            base: base.commit.clone(),
            base_tree: repo.tree(&base.commit)?,
            shown: without(&snapshot.tree, |_| true)?,
            accepted: without(&snapshot.tree, |file| !file.tracked)?,
        };
        let is_narrowed = setup.scope != Scope::All || base.commit != destination.base.commit;
        let work = Work {
            at: Utc::now(),
            head: files.head.clone(),
            base: destination.base.commit.clone(),
            tree: if snapshot.tree == files.tree {
                covered.accepted.clone()
            } else {
                without(&files.tree, |file| !file.tracked)?
            },
            narrowed: is_narrowed.then(|| Narrowed {
                base: base.commit.clone(),
                scope: setup.scope.clone(),
                tree: snapshot.tree.clone(),
            }),
            branch,
        };
        let candidate = Candidate { tree: work.tree.clone(), ..destination.candidate(work.branch.as_deref(), files) };
        let inheritance = match terms.policy.fingerprint {
            true => inheritance(judge, terms, (&candidate, &work), &material.paths)?,
            false => Inheritance::default(),
        };
        Ok(Self { snapshot, material, work, covered, inheritance, fork: destination.fork })
    }

    /// Whether a finding that blocks is on the very change that it was raised on, so that a review could not close it.
    pub fn awaits_fixes(&self, policy: &Policy) -> bool {
        let is_unchanged = |finding: &Finding| {
            finding.inherited.as_ref().is_some_and(|it| self.inheritance.unchanged.contains(&it.origin))
        };
        self.inheritance.findings.iter().any(|it| it.blocks(policy) && it.awaits_worker() && is_unchanged(it))
    }

    /// Stores the diff's parts, and every tree that the round's pass and findings refer to.
    pub fn keep(&self, trees: &mut Trees, store: &Store, round: u32) -> Result<()> {
        self.material.store(store, round)?;
        let (work, covered) = (&self.work, &self.covered);
        let own = [&self.snapshot.tree, &covered.shown, &covered.accepted, &work.tree];
        let mut changes: Vec<_> = own.into_iter().map(|tree| (&self.fork, tree)).collect();
        if covered.base != self.fork {
            changes.push((&self.fork, &covered.base_tree));
        }
        for inherited in self.inheritance.findings.iter().filter_map(|finding| finding.inherited.as_ref()) {
            changes.extend([&inherited.work.tree, &inherited.snapshot.tree].map(|tree| (&inherited.work.base, tree)));
        }
        changes.sort();
        changes.dedup();
        for (base, tree) in changes {
            let kept = trees.keep(Some(base), tree, &self.material.secrets, &store.objects());
            // Git may have dropped what an old finding was raised on. The finding counts without it.
            if own.contains(&tree) {
                kept?;
            }
        }
        Ok(())
    }
}

/// The branch's destination. The review's own base stands in if that is earlier, or if the branch has none.
fn destination(judge: &Judge, setup: &Setup, branch: Option<&str>, base: &Base, files: &Snapshot) -> Destination {
    let found = match &setup.destination {
        Some(fixed) => Some(Destination::at(fixed.clone())),
        None => judge.destination(setup.usual_base.as_deref(), branch, files.head.as_deref()).ok(),
    };
    let repo = judge.repo();
    let is_earlier = |it: &Destination| {
        it.base.commit == base.commit
            || repo.commit(&it.base.commit).is_err()
            || repo.is_ancestor(&it.base.commit, &base.commit)
    };
    found.filter(|it| !it.is_unknown && is_earlier(it)).unwrap_or_else(|| Destination::at(base.clone()))
}

/// The fixes of a finish, or else the remainder for the reviewers that gave every pass before it.
fn narrowing(judge: &mut Judge, terms: &Terms<'_>, reviewed: &Candidate) -> Result<Option<Narrowing>> {
    if let Some(state) = terms.state.filter(|state| state.is_fixes_only()) {
        let last = state.cycles().iter().rev().skip(1).find_map(|cycle| cycle.rounds.last()?.snapshot.as_ref());
        let seats = terms.reviewers.keys().copied().collect();
        return Ok(last.map(|last| Narrowing { view: View::Fixes, from: last.tree.clone(), seats }));
    } else if terms.setup.is_full || !terms.policy.fingerprint {
        return Ok(None);
    }
    let book = judge.book.clone();
    let others = book.entries.iter().filter(|entry| terms.state.is_none_or(|state| state.id() != entry.id));
    let passes: Vec<_> = others.flat_map(|entry| &entry.passes).collect();
    let remainder = Remainder::of(reviewed, &passes, judge)?;
    if remainder.passes.is_empty() {
        return Ok(None);
    }
    let has_passed =
        |name: &String| !remainder.paths.is_empty() && remainder.passes.iter().all(|it| it.reviewers.contains(name));
    let seats = terms.reviewers.iter().filter(|(_, name)| has_passed(name)).map(|(seat, _)| *seat).collect();
    Ok(Some(Narrowing { view: View::Remainder, from: remainder.from, seats }))
}

/// The findings that are open on the work. `paths` are those of the change that is reviewed.
pub fn inheritance(
    judge: &mut Judge,
    terms: &Terms<'_>,
    (candidate, work): (&Candidate, &Work),
    paths: &[String],
) -> Result<Inheritance> {
    let (book, mut inheritance) = (judge.book.clone(), Inheritance::default());
    inheritance.last_id =
        findings::all(candidate, &book.entries, judge)?.iter().map(|it| it.copy.id.0).max().unwrap_or(0);
    let (mut sources, mut open) = (BTreeMap::new(), Vec::new());
    for found in findings::open(candidate, &book.entries, judge)? {
        let Some(store) = book.store(&found.entry.id).filter(|it| terms.state.is_none_or(|own| own.id() != it.id()))
        else {
            continue;
        };
        if !sources.contains_key(store.id()) {
            judge.open_loop(store.id())?;
            sources.insert(store.id(), store.load()?);
        }
        let source = &sources[store.id()];
        if let Some(finding) = source.ledger().get(found.copy.id) {
            open.push((found.copy.origin.clone(), found.work().clone(), finding.latest().remark.location.clone()));
            inheritance.findings.push(source.hand_on(finding, found.work().clone()));
        }
    }
    if let Some(state) = terms.state {
        for finding in state.ledger().iter().filter(|finding| finding.is_live()) {
            let place = finding.latest().remark.location.clone();
            open.extend(state.work_of(finding).map(|raised| (state.origin_of(finding), raised, place)));
        }
    }
    let (excluded, mut compared) = (terms.setup.excluded(), BTreeMap::new());
    for (origin, raised, place) in open {
        let is_same = *compared
            .entry((raised.base.clone(), raised.tree.clone()))
            .or_insert_with(|| findings::is_same(candidate, "", &raised, &excluded, judge));
        let narrowed = work
            .narrowed
            .as_ref()
            .zip(raised.narrowed.as_ref())
            .filter(|(now, then)| (&now.base, &now.scope) == (&then.base, &then.scope));
        // A fix may have been in the worktree all along, and only now be staged.
        if is_same && narrowed.is_none_or(|(now, then)| now.tree == then.tree) {
            inheritance.unchanged.push(origin.clone());
        }
        let path = place.and_then(|written| Location::parse(&written, terms.setup.files())).map(|place| place.path);
        let is_own = terms.state.is_some_and(|state| origin.0 == state.id());
        if work.narrowed.is_some() && narrowed.is_none() && !is_own && path.is_none_or(|path| !paths.contains(&path)) {
            inheritance.aside.push(origin);
        }
    }
    Ok(inheritance)
}
