//! Waivers that last: each is tied to the code that it is about, and holds in later loops while that code is there.

use anyhow::Result;
use chrono::Utc;

use super::change::trees_of;
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::model::review::Remark;
use crate::model::waiver::{Anchor, Waiver};
use crate::rules::machine::Loop;
use crate::store::Store;
use crate::store::waivers::Waivers;
use crate::sys::git::{Repo, Trees};

/// The lines before and after a finding's own that count as its place.
const CONTEXT: usize = 2;
/// Waivers in files that a change does not touch fill a request only up to this number.
const MOST_SHOWN: usize = 20;

/// Keeps the waivers that the user has just given for these findings.
pub fn remember(store: &Store, state: &Loop, ids: &[FindingId]) -> Result<()> {
    let Some(repo) = store.repository(state).filter(|_| state.reviews_code()) else { return Ok(()) };
    let trees = trees_of(store, &repo)?;
    Waivers::update(&repo, |stored| {
        for finding in ids.iter().filter_map(|&id| state.ledger().get(id)) {
            let said = finding.latest();
            let Some((snapshot, reason)) = state.snapshot_of(said.round).zip(finding.waiver()) else { continue };
            let location = said.remark.location.as_deref().and_then(|it| Location::parse(it, state.setup().files()));
            let remark = Remark {
                location: location.as_ref().map(Location::to_string),
                text: finding.first.remark.text.clone(),
                ..said.remark.clone()
            };
            let (id, anchor) = (stored.next_id(), anchor(&trees, &snapshot.tree, location)?);
            let (loop_id, reason) = (state.id().to_owned(), reason.to_owned());
            stored.waivers.push(Waiver { id, loop_id, finding: finding.id, at: Utc::now(), reason, remark, anchor });
        }
        Ok(())
    })
}

/// The waivers whose code the tree still has, each with the place that it has now.
pub fn holding(trees: &Trees, tree: &str, waivers: Vec<Waiver>) -> Result<Vec<Waiver>> {
    let mut holding = Vec::new();
    for mut waiver in waivers {
        let holds = match &waiver.anchor {
            Anchor::Tree { tree: waived } => waived == tree,
            Anchor::File { path, hash } => trees.read(tree, path)?.is_some_and(|file| hash_of(&lines(&file)) == *hash),
            Anchor::Lines { path, count, offset, hash } => {
                let file = trees.read(tree, path)?.unwrap_or_default();
                let first = lines(&file).windows((*count).max(1)).position(|run| hash_of(run) == *hash);
                waiver.remark.location = first.map(|first| format!("{path}:{}", first + offset + 1));
                first.is_some()
            }
        };
        holding.extend(holds.then_some(waiver));
    }
    Ok(holding)
}

/// Those of other loops that hold for the tree, for the reviewers of a change to these paths.
pub fn for_review(repo: &Repo, state: &Loop, trees: &Trees, tree: &str, changed: &[String]) -> Result<Vec<Waiver>> {
    let mut waivers = Waivers::load(repo)?.waivers;
    waivers.retain(|waiver| waiver.loop_id != state.id());
    let mut holding = holding(trees, tree, waivers)?;
    let is_touched = |waiver: &Waiver| match &waiver.anchor {
        Anchor::Lines { path, .. } | Anchor::File { path, .. } => changed.contains(path),
        Anchor::Tree { .. } => true,
    };
    holding.sort_by_key(|waiver| (!is_touched(waiver), std::cmp::Reverse(waiver.id)));
    holding.truncate(MOST_SHOWN.max(holding.iter().filter(|waiver| is_touched(waiver)).count()));
    holding.sort_by_key(|waiver| waiver.id);
    Ok(holding)
}

fn anchor(trees: &Trees, tree: &str, location: Option<Location>) -> Result<Anchor> {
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
