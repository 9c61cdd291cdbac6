//! Finds the files that a review's findings point at. Reviewers leave out folders, or copy a diff's `b/`.

use anyhow::Result;

use super::change::trees_of;
use crate::model::location::{Location, Places};
use crate::model::review::Remark;
use crate::rules::answer::{read_list, read_review};
use crate::rules::machine::Loop;
use crate::store::Store;
use crate::sys::git::Repo;

pub fn of_review(store: &Store, state: &Loop, answer: &str) -> Result<Places> {
    let review = read_review(answer).or_else(|_| read_list(answer));
    resolve(store, state, review.map(|review| review.findings).unwrap_or_default())
}

pub fn of_panel(store: &Store, state: &Loop) -> Result<Places> {
    resolve(store, state, state.panel_findings().into_iter().map(|(_, remark)| remark).collect())
}

/// Leaves out the places that are already written from the worktree's root.
fn resolve(store: &Store, state: &Loop, findings: Vec<Remark>) -> Result<Places> {
    let parse = |written: String| Some((Location::parse(&written, state.setup().files())?, written));
    let places: Vec<_> = findings.into_iter().filter_map(|remark| parse(remark.location?)).collect();
    let Some(snapshot) = state.snapshot().filter(|_| !places.is_empty()) else { return Ok(Places::new()) };
    let mut trees = trees_of(store, &Repo::open(&state.setup().root)?)?;
    let base = state.setup().base_commit.as_ref().map(|base| base.commit.as_str());
    let paths =
        trees.locate(base, &snapshot.tree, &places.iter().map(|(at, _)| at.path.clone()).collect::<Vec<_>>())?;
    let rewrite = |((at, written), path): ((Location, String), Option<String>)| {
        let path = path.unwrap_or(at.path.clone());
        // What follows the path may name more lines than a location holds.
        let resolved = match written.split_once(&at.path) {
            Some((_, rest)) => format!("{path}{rest}"),
            None => Location { path, ..at }.to_string(),
        };
        (resolved != written).then_some((written, resolved))
    };
    Ok(places.into_iter().zip(paths).filter_map(rewrite).collect())
}
