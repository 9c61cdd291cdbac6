//! The project's own rules for reviewers. They are read from the base, so that a change cannot rewrite them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::model::change::RuleFiles;
use crate::model::text::printable;
use crate::render::prompt;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::Setup;
use crate::sys::git::Repo;

const NAMES: [&str; 3] = ["REVIEW.md", "AGENTS.md", "CLAUDE.md"];
/// How many bytes of rules a request quotes.
const MOST_QUOTED: u64 = 48 << 10;

/// The files that apply to these changed paths. What is written for reviews comes first, and then the root's.
pub fn find(repo: &Repo, setup: &Setup, changed: &[String]) -> Result<RuleFiles> {
    let mut rules = RuleFiles { commit: setup.rules.commit.clone(), ..RuleFiles::default() };
    if rules.commit.is_empty() {
        return Ok(rules);
    }
    let above = changed.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).chain([Path::new("")]);
    let folders: BTreeSet<_> = above.map(|folder| (folder.components().count(), folder)).collect();
    let named = |names: &'static [&str]| {
        let paths = folders.iter().flat_map(move |(_, folder)| names.iter().map(|name| folder.join(name)));
        paths.map(|path| path.to_string_lossy().into_owned())
    };
    let listed = setup.more_rules.iter().map(|path| path.trim_start_matches("./").to_owned());
    let paths: Vec<_> = named(&NAMES[..1]).chain(listed).chain(named(&NAMES[1..])).collect();
    let (mut seen, mut room) = (BTreeSet::new(), MOST_QUOTED);
    for (blob, path) in repo.blobs(&rules.commit, &paths)?.into_iter().zip(paths) {
        match blob.filter(|blob| blob.size > 0 && seen.insert(blob.id.clone())) {
            Some(blob) if blob.size <= room => {
                room -= blob.size;
                rules.quoted.push(path);
            }
            Some(_) => rules.named.push(path),
            None => {}
        }
    }
    Ok(rules)
}

/// A warning about the files in the `rules` setting that the base lacks.
pub fn missing(repo: &Repo, setup: &Setup) -> Result<Option<String>> {
    let paths: Vec<_> = setup.more_rules.iter().map(|path| path.trim_start_matches("./").to_owned()).collect();
    let found = repo.blobs(&setup.rules.commit, &paths)?.into_iter().zip(paths);
    let missing: Vec<_> = found.filter_map(|(blob, path)| blob.is_none().then_some(path)).collect();
    Ok((!missing.is_empty())
        .then(|| format!("The base has no {}, so reviewers do not get those rules.", missing.join(", "))))
}

/// The section of a request that quotes them.
pub fn section(state: &Loop) -> Result<String> {
    let (rules, mut quoted) = (&state.setup().rules, Vec::new());
    if !rules.quoted.is_empty() {
        let repo = Repo::open(&state.setup().root)?;
        for (blob, path) in repo.blobs(&rules.commit, &rules.quoted)?.into_iter().zip(&rules.quoted) {
            let bytes = blob.map(|blob| repo.read(&blob)).transpose()?.unwrap_or_default();
            quoted.push((path.as_str(), printable(&encoding_rs::UTF_8.decode(&bytes).0)));
        }
    }
    prompt::project_rules(state, &quoted)
}
