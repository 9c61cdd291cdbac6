//! What is left of a change after the passes that apply.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use super::entry::Pass;
use super::{Candidate, History};

/// A pass with fewer of its lines in the change, out of a hundred, cannot shrink it.
const LEAST_SHARE: usize = 30;
/// How many passes are replayed for one step, the likeliest first.
const MOST_TRIES: usize = 6;
/// A pass that applies may rule out a better one, so this many are tried as the first.
const MOST_STARTS: usize = 3;
/// How many passes, each on top of the next, are replayed as one.
const LONGEST_CHAIN: usize = 16;

/// The part of a change that no reviewer has passed.
#[derive(Debug, Clone)]
pub struct Remainder<'a> {
    /// The base with the passes on top.
    pub from: String,
    /// What differs between that and the candidate.
    pub paths: Vec<String>,
    /// The passes that apply, in order.
    pub passes: Vec<&'a Pass>,
}

impl<'a> Remainder<'a> {
    /// `passes` are latest first.
    pub fn of(candidate: &Candidate, passes: &[&'a Pass], history: &mut impl History) -> Result<Self> {
        let base = &candidate.base.commit;
        if let Some(pass) = passes.iter().find(|pass| pass.base == *base && pass.tree == candidate.tree) {
            return Ok(Self { from: pass.tree.clone(), paths: Vec::new(), passes: vec![pass] });
        }
        let whole = Self::after(base.clone(), Vec::new(), candidate, history)?;
        let mut best = whole.clone();
        let starts = whole.likeliest(candidate, passes, history)?;
        let mut tried = 0;
        for start in starts {
            let Some(mut rest) = whole.less(start, candidate, passes, history)? else { continue };
            while let Some(next) = rest.step(candidate, passes, history)? {
                rest = next;
            }
            if rest.size(candidate, history)? < best.size(candidate, history)? {
                best = rest;
            }
            tried += 1;
            if best.paths.is_empty() || tried == MOST_STARTS {
                break;
            }
        }
        Ok(best)
    }

    fn after(from: String, passes: Vec<&'a Pass>, candidate: &Candidate, history: &mut impl History) -> Result<Self> {
        let excluded: Vec<_> = passes.iter().flat_map(|pass| pass.excluded.clone()).collect();
        let withheld: BTreeSet<_> = passes.iter().flat_map(|pass| &pass.withheld).collect();
        let mut paths = history.changed(&from, &candidate.tree, &excluded)?;
        paths.retain(|path| !(withheld.contains(path) && candidate.untracked.contains(path)));
        Ok(Self { from, paths, passes })
    }

    /// The number of changed lines.
    fn size(&self, candidate: &Candidate, history: &mut impl History) -> Result<usize> {
        if self.paths.is_empty() {
            return Ok(0);
        }
        let outline = history.outline(&self.from, &candidate.tree)?;
        Ok(self.paths.iter().map(|path| outline.marks(path).len()).sum())
    }

    /// The remainder after one more pass, if any applies.
    fn step(&self, candidate: &Candidate, passes: &[&'a Pass], history: &mut impl History) -> Result<Option<Self>> {
        for pass in self.likeliest(candidate, passes, history)? {
            if let Some(smaller) = self.less(pass, candidate, passes, history)? {
                return Ok(Some(smaller));
            }
        }
        Ok(None)
    }

    /// The passes that are worth a replay, by how many lines each would take away.
    fn likeliest(
        &self,
        candidate: &Candidate,
        passes: &[&'a Pass],
        history: &mut impl History,
    ) -> Result<Vec<&'a Pass>> {
        if self.paths.is_empty() || passes.is_empty() {
            return Ok(Vec::new());
        }
        let outline = history.outline(&self.from, &candidate.tree)?;
        let mut seen: BTreeSet<_> = self.passes.iter().map(|pass| (&pass.base, &pass.tree)).collect();
        let mut ranked = Vec::new();
        for &pass in passes.iter().filter(|pass| seen.insert((&pass.base, &pass.tree))) {
            let sketch = history.sketch(&pass.loop_id, &pass.base_tree, &pass.tree);
            let (share, is_all) = (outline.share(&sketch), pass.tree == candidate.tree || outline.resembles(&sketch));
            if is_all || share >= LEAST_SHARE {
                ranked.push((Reverse((is_all, share.saturating_sub(50) * sketch.size, share)), pass));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().take(MOST_TRIES).map(|(_, pass)| pass).collect())
    }

    /// What the pass leaves, if it applies. One that was given on top of another is also tried together with that.
    fn less(
        &self,
        pass: &'a Pass,
        candidate: &Candidate,
        passes: &[&'a Pass],
        history: &mut impl History,
    ) -> Result<Option<Self>> {
        let (mut chain, mut best, mut first) = (vec![pass], None::<Self>, pass);
        while !history.has_landed(first, &candidate.base.commit) {
            if let Some(from) = history.replay(&pass.loop_id, &first.base_tree, &pass.tree, &self.from) {
                let rest = Self::after(from, [&self.passes[..], &chain].concat(), candidate, history)?;
                if rest.size(candidate, history)? < best.as_ref().unwrap_or(self).size(candidate, history)? {
                    best = Some(rest);
                }
            }
            let is_done = best.as_ref().is_some_and(|best| best.paths.is_empty()) || chain.len() == LONGEST_CHAIN;
            match passes.iter().find(|below| below.tree == first.base_tree && !chain.contains(below)) {
                Some(below) if !is_done && first.base != candidate.base.commit => first = below,
                _ => break,
            }
            chain.insert(0, first);
        }
        Ok(best)
    }
}
