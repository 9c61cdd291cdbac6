//! Which findings of all loops are open on a piece of work.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::entry::{Entry, Fate, FindingCopy};
use super::{Candidate, History};
use crate::model::Time;
use crate::model::review::Severity;
use crate::model::work::{Origin, Work};

/// One loop's copy of a finding.
#[derive(Debug, Clone, Copy)]
pub struct OpenFinding<'a> {
    pub entry: &'a Entry,
    pub copy: &'a FindingCopy,
}

impl<'a> OpenFinding<'a> {
    /// The work on which the finding was last raised.
    pub fn work(self) -> &'a Work {
        &self.entry.works[self.copy.raised_on]
    }

    fn raised_at(self) -> Time {
        self.work().at
    }
}

/// Each finding's copies, from the latest loop down.
fn by_origin(entries: &[Entry]) -> BTreeMap<&Origin, Vec<OpenFinding<'_>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        for copy in entry.findings.iter().filter(|copy| copy.raised_on < entry.works.len()) {
            groups.entry(&copy.origin).or_default().push(OpenFinding { entry, copy });
        }
    }
    groups
}

/// The copies whose loops knew that the finding was raised at `since`. A loop that did not know cannot settle it.
fn informed<'a>(copies: &[OpenFinding<'a>], since: Time) -> Vec<OpenFinding<'a>> {
    copies.iter().copied().filter(|copy| copy.raised_at() >= since).collect()
}

fn last_raised(copies: &[OpenFinding<'_>]) -> Time {
    copies.iter().map(|copy| copy.raised_at()).max().unwrap_or_default()
}

/// Whether the finding is settled for all work, and not only for that which has a fix.
fn is_final(copy: &OpenFinding<'_>) -> bool {
    matches!(copy.copy.fate, Fate::Waived(_) | Fate::Dropped)
}

/// The findings that are open on the candidate, oldest first.
pub fn open<'a>(
    candidate: &Candidate,
    entries: &'a [Entry],
    history: &mut impl History,
) -> Result<Vec<OpenFinding<'a>>> {
    let (mut open, superseded) = (Vec::new(), superseded(entries));
    for (origin, copies) in by_origin(entries) {
        let is_inherited = copies.iter().any(|copy| !copy.entry.is_isolated);
        if informed(&copies, last_raised(&copies)).iter().any(is_final)
            || (!is_inherited && superseded.contains(&origin.0))
        {
            continue;
        }
        let mut applying = Vec::new();
        for &copy in &copies {
            if applies(candidate, &copy.entry.id, copy.work(), history)? {
                applying.push(copy);
            }
        }
        let since = last_raised(&applying);
        let Some(&latest) = informed(&applying, since).first() else { continue };
        let mut is_settled = false;
        for copy in informed(&copies, since) {
            is_settled = is_settled || is_final(&copy) || is_fixed(candidate, copy, history)?;
        }
        if !is_settled {
            open.push(latest);
        }
    }
    Ok(open)
}

/// Loops of the time before findings were handed on could not close each other's. There a later pass of other files on
/// the same branch did. Gives the ids of the loops whose findings are closed in that way.
fn superseded(entries: &[Entry]) -> BTreeSet<&String> {
    let (mut passed, mut superseded) = (BTreeMap::<_, Vec<&String>>::new(), BTreeSet::new());
    for entry in entries.iter().filter(|entry| entry.is_isolated) {
        let Some(work) = entry.works.last() else { continue };
        let lines = [(&entry.root, entry.branch.as_ref(), None), (&entry.root, None, Some(&work.base))];
        // Work without a commit of its own may have gone on under another branch's name.
        let own_lines = if work.head.as_ref() == Some(&work.base) { &lines[..] } else { &lines[..1] };
        let later = own_lines.iter().filter_map(|line| passed.get(line)).flatten();
        if later.clone().next().is_some() && later.into_iter().all(|tree| **tree != work.tree) {
            superseded.insert(&entry.id);
        }
        for line in lines.into_iter().filter(|_| !entry.passes.is_empty()) {
            if line.2.is_none() || work.head.is_some() {
                passed.entry(line).or_default().push(&work.tree);
            }
        }
    }
    superseded
}

/// Whether the candidate is that work, or has grown out of it and still touches its files.
pub(super) fn applies(candidate: &Candidate, loop_id: &str, work: &Work, history: &mut impl History) -> Result<bool> {
    if (&work.base, &work.tree) == (&candidate.base.commit, &candidate.tree) {
        return Ok(true);
    }
    let (lineage, sketch) = (history.lineage(candidate), history.sketch(loop_id, &work.base, &work.tree));
    let outline = history.outline(&candidate.base.commit, &candidate.tree)?;
    let descends = lineage.was_called(work.branch.as_ref(), work.at) || lineage.contains(work);
    // Work can move without its commits, and is then known by its lines: after a stash, a cherry-pick or a squash onto a new branch.
    Ok((descends && outline.touches(&sketch)) || outline.holds(&sketch, !descends))
}

/// Whether the fix that closed this copy holds for the candidate.
fn is_fixed(candidate: &Candidate, copy: OpenFinding<'_>, history: &mut impl History) -> Result<bool> {
    let Fate::Fixed(index) = copy.copy.fate else { return Ok(false) };
    let (Some(fix), raised, lineage) = (copy.entry.works.get(index), copy.work(), history.lineage(candidate)) else {
        return Ok(false);
    };
    // A fix on a branch above does not mend the branch below until it has landed.
    let is_here = |work: &Work| lineage.was_called(work.branch.as_ref(), work.at);
    if is_here(raised) && !is_here(fix) && !lineage.contains(fix) && fix.tree != candidate.tree {
        return Ok(copy.entry.passes.iter().any(|pass| history.has_landed(pass, &candidate.base.commit)));
    }
    let sketch = history.sketch(&copy.entry.id, &raised.base, &raised.tree);
    let outline = history.outline(&candidate.base.commit, &candidate.tree)?;
    if fix.tree == candidate.tree {
        return Ok(true);
    } else if outline.resembles(&sketch) && is_same(candidate, &copy.entry.id, raised, &[], history) {
        return Ok(false);
    }
    let id = &copy.entry.id;
    Ok(match history.outline_of(id, raised).zip(history.outline_of(id, fix)) {
        Some((faulty, fixed)) => !outline.undoes(&faulty, &fixed),
        None => true,
    })
}

/// Whether the candidate's own change is still that of the work, whatever the trunk has gained.
pub fn is_same(
    candidate: &Candidate,
    loop_id: &str,
    work: &Work,
    excluded: &[String],
    history: &mut impl History,
) -> bool {
    if work.tree == candidate.tree {
        return true;
    }
    let replayed = history.replay(loop_id, &work.base, &work.tree, &candidate.base.commit);
    let mut trees = replayed.iter().chain([&work.tree]);
    trees.any(|tree| history.changed(tree, &candidate.tree, excluded).is_ok_and(|paths| paths.is_empty()))
}

/// Every finding that was ever raised on the candidate's work, whatever became of it.
pub fn all<'a>(
    candidate: &Candidate,
    entries: &'a [Entry],
    history: &mut impl History,
) -> Result<Vec<OpenFinding<'a>>> {
    let mut all = Vec::new();
    for copy in by_origin(entries).into_values().flatten() {
        if applies(candidate, &copy.entry.id, copy.work(), history)? {
            all.push(copy);
        }
    }
    Ok(all)
}

/// The ids of the loops that must stay beside the `kept` ones, so that no finding is lost and none comes back.
pub fn loops_needed<'a>(entries: &'a [Entry], kept: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let (groups, superseded, mut needed) = (by_origin(entries), superseded(entries), kept.clone());
    loop {
        let before = needed.len();
        for (origin, copies) in &groups {
            let latest = informed(copies, last_raised(copies));
            let settling = latest.iter().find(|copy| copy.copy.fate != Fate::Open);
            let is_open = settling.is_none() && !superseded.contains(&origin.0);
            let is_kept = copies.iter().any(|copy| needed.contains(copy.entry.id.as_str()));
            if let Some(copy) = settling.or(latest.first())
                && (is_kept || (is_open && copy.copy.severity != Severity::StyleOnly))
            {
                needed.insert(&copy.entry.id);
            }
        }
        if needed.len() == before {
            return needed.difference(kept).copied().collect();
        }
    }
}
