//! Waivers that last: each is tied to the code that it is about, and holds in later loops while that code is there.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use super::change::trees_of;
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::model::review::Remark;
use crate::model::waiver::{Anchor, Waiver};
use crate::rules::machine::Loop;
use crate::rules::protocol::UnderReview;
use crate::store::Store;
use crate::store::waivers::Waivers;
use crate::sys::git::{Repo, Trees};

/// The lines before and after a finding's own that count as its place.
const CONTEXT: usize = 2;
/// Waivers in files that a change does not touch fill a request only up to this number.
const MOST_UNTOUCHED: usize = 20;

/// Keeps the waivers that `state` has for these findings, in place of any that an interrupted command kept for them.
pub fn remember(store: &Store, state: &Loop, ids: &[FindingId]) -> Result<()> {
    let Some(repo) = store.repository(state).filter(|_| state.under_review() == UnderReview::Change && !ids.is_empty())
    else {
        return Ok(());
    };
    let mut trees = trees_of(store, &repo)?;
    Waivers::update(&repo, |stored| {
        stored.waivers.retain(|waiver| waiver.loop_id != state.id() || !ids.contains(&waiver.finding));
        for finding in ids.iter().filter_map(|&id| state.ledger().get(id)) {
            let said = finding.latest();
            let Some((snapshot, reason)) = state.snapshot_for(finding, said).zip(finding.waiver()) else { continue };
            let location = said.remark.location.as_deref().and_then(|it| Location::parse(it, state.setup().files()));
            let remark = Remark {
                location: location.as_ref().map(Location::to_string).or(said.remark.location.clone()),
                text: finding.first.remark.text.clone(),
                ..said.remark.clone()
            };
            let (id, anchor) = (stored.next_id(), anchor(&mut trees, &snapshot.tree, location)?);
            let (loop_id, reason) = (state.id().to_owned(), reason.to_owned());
            stored.waivers.push(Waiver {
                id,
                loop_id,
                finding: finding.id,
                at: Utc::now(),
                reason: reason.into(),
                remark,
                anchor,
            });
        }
        Ok(())
    })
}

/// The waivers whose code the tree still has, each with the place that it has now.
pub fn holding(trees: &Trees, tree: &str, waivers: Vec<Waiver>) -> Result<Vec<Waiver>> {
    let mut paths: Vec<_> = waivers.iter().filter_map(|waiver| waiver.anchor.path().map(str::to_owned)).collect();
    paths.sort();
    paths.dedup();
    let files = trees.read_all(tree, &paths)?;
    // For each file and length, where each run of lines begins.
    let mut runs: BTreeMap<(String, usize), BTreeMap<String, Vec<usize>>> = BTreeMap::new();
    let mut holding = Vec::new();
    for mut waiver in waivers {
        let file = waiver.anchor.path().and_then(|path| files.get(path));
        let holds = match (&waiver.anchor, file) {
            (Anchor::Tree { tree: waived }, _) => waived == tree,
            (_, None) => false,
            (Anchor::File { hash, .. }, Some(file)) => hash_of(&lines(file)) == *hash,
            (Anchor::Lines { path, count, offset, hash }, Some(file)) => {
                let starts = runs.entry((path.clone(), *count)).or_insert_with(|| runs_of(file, *count)).get(hash);
                let written =
                    waiver.remark.location.as_deref().and_then(|it| Location::parse(it, "".as_ref())?.first_line());
                // The same lines may be there twice.
                let lines = starts.into_iter().flatten().map(|start| start + offset + 1);
                let line = lines.min_by_key(|line| line.abs_diff(written.unwrap_or(0) as usize));
                waiver.remark.location = line.map(|line| format!("{path}:{line}"));
                line.is_some()
            }
        };
        if holds {
            holding.push(waiver);
        }
    }
    Ok(holding)
}

fn runs_of(file: &[u8], count: usize) -> BTreeMap<String, Vec<usize>> {
    let mut starts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (start, run) in lines(file).windows(count.max(1)).enumerate() {
        starts.entry(hash_of(run)).or_default().push(start);
    }
    starts
}

/// The waivers that hold for the tree, for the reviewers of a change to these paths.
pub fn for_review(repo: &Repo, trees: &Trees, tree: &str, changed: &[String]) -> Result<Vec<Waiver>> {
    let is_touched = |waiver: &Waiver| waiver.anchor.path().is_none_or(|path| changed.iter().any(|it| it == path));
    let (touched, others): (Vec<_>, Vec<_>) = Waivers::load(repo)?.waivers.into_iter().partition(is_touched);
    let mut holding = holding(trees, tree, touched)?;
    for latest in others.rchunks(MOST_UNTOUCHED * 10) {
        if holding.len() < MOST_UNTOUCHED {
            let room = MOST_UNTOUCHED - holding.len();
            holding.extend(self::holding(trees, tree, latest.to_vec())?.into_iter().rev().take(room));
        }
    }
    holding.sort_by_key(|waiver| waiver.id);
    Ok(holding)
}

fn anchor(trees: &mut Trees, tree: &str, location: Option<Location>) -> Result<Anchor> {
    let found = location.as_ref().map(|location| trees.find(tree, &location.path)).transpose()?.flatten();
    let Some((path, file)) = found else { return Ok(Anchor::Tree { tree: tree.to_owned() }) };
    let lines = lines(&file);
    let named = location.and_then(|it| it.lines).map(|it| (*it.start() as usize - 1, *it.end() as usize));
    Ok(match named.filter(|(first, _)| *first < lines.len()) {
        Some((first, last)) => {
            let start = first.saturating_sub(CONTEXT);
            let run = &lines[start..lines.len().min(last + CONTEXT)];
            Anchor::Lines { path, count: run.len(), offset: first - start, hash: hash_of(run) }
        }
        None => Anchor::File { hash: hash_of(&lines), path },
    })
}

fn lines(file: &[u8]) -> Vec<&[u8]> {
    file.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).collect()
}

fn hash_of(lines: &[&[u8]]) -> String {
    blake3::hash(&lines.join(&b'\n')).to_hex().to_string()
}
