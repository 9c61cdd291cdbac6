//! The project's own rules for reviewers. They are read from the base, so that a change cannot rewrite them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::model::change::RuleFiles;
use crate::model::text::printable;
use crate::redact::Masked;
use crate::render::prompt;
use crate::rules::diff::{content, secret};
use crate::rules::machine::Loop;
use crate::rules::machine::setup::Setup;
use crate::rules::rule_file;
use crate::store::Store;
use crate::sys::git::{Globs, Repo};

const FOR_REVIEWS: &str = "REVIEW.md";
/// Each of these applies to the folder that it is found from, and to those below.
const FOR_AGENTS: [&str; 6] =
    ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules"];
/// Folders of rules that may each name the paths which they are for.
const RULE_FOLDERS: [&str; 3] = [".claude/rules/", ".cursor/rules/", ".github/instructions/"];
/// How many bytes of rules a request quotes.
const MOST_QUOTED: usize = 48 << 10;
const LARGEST_RULE: u64 = 1 << 20;
/// As in Claude Code.
const DEEPEST_IMPORT: usize = 5;

/// The files that apply to these changed paths. What is written for reviews comes first, and then the root's.
pub fn find(repo: &Repo, setup: &Setup, changed: &[String]) -> Result<RuleFiles> {
    let mut rules = RuleFiles { commit: setup.rules.commit.clone(), ..RuleFiles::default() };
    if rules.commit.is_empty() {
        return Ok(rules);
    }
    let above = changed.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).chain([Path::new("")]);
    let folders: BTreeSet<_> = above.map(|folder| (folder.components().count(), folder)).collect();
    let named = |names: &[&str]| -> Vec<String> {
        let paths = folders.iter().flat_map(|(_, folder)| names.iter().map(|name| folder.join(name)));
        paths.map(|path| path.to_string_lossy().into_owned()).collect()
    };
    let mut scoped = repo.files_below(&rules.commit, &named(&RULE_FOLDERS))?;
    scoped.retain(|path| path.ends_with(".md") || path.ends_with(".mdc"));
    let mut paths = [named(&[FOR_REVIEWS]), listed(setup), named(&FOR_AGENTS), scoped.clone()].concat();
    let (mut seen, mut room) = (BTreeSet::new(), MOST_QUOTED);
    for _ in 0..=DEEPEST_IMPORT {
        let mut imported = Vec::new();
        for (path, text) in read(repo, &rules.commit, &paths)? {
            if (scoped.contains(&path) && !applies(&path, &text, changed)) || !seen.insert(text.clone()) {
                continue;
            }
            imported.extend(rule_file::imports(&path, &text));
            match room.checked_sub(text.len()) {
                Some(left) => {
                    room = left;
                    rules.quoted.push(path);
                }
                None => rules.named.push(path),
            }
        }
        paths = imported;
    }
    Ok(rules)
}

/// The files that the `rules` setting names.
fn listed(setup: &Setup) -> Vec<String> {
    setup.more_rules.iter().map(|path| path.trim_start_matches("./").to_owned()).collect()
}

/// Whether a file in a folder of rules is for one of the changed paths. One whose globs cannot be read is.
fn applies(path: &str, text: &str, changed: &[String]) -> bool {
    let globs = rule_file::globs(text);
    let folder = RULE_FOLDERS.iter().find_map(|name| path.split_once(name)).map_or("", |(folder, _)| folder);
    let mut below = changed.iter().filter_map(|path| path.strip_prefix(folder));
    globs.is_empty() || Globs::new(&globs).map_or(true, |globs| below.any(|path| globs.covers(Path::new(path))))
}

/// The text of those paths that the commit has. An import or a link cannot bring in a file of secrets.
fn read(repo: &Repo, commit: &str, paths: &[String]) -> Result<Vec<(String, Masked)>> {
    let mut texts = Vec::new();
    if paths.is_empty() {
        return Ok(texts);
    }
    for (blob, path) in repo.blobs(commit, paths)?.into_iter().zip(paths) {
        let Some(blob) = blob.filter(|blob| (1..=LARGEST_RULE).contains(&blob.size)) else { continue };
        let bytes = repo.read(&blob)?;
        let text = printable(&content::text(&bytes));
        // Without its ending, the file that a link leads to is judged by its content.
        let is_secret = secret::by_name(Path::new(path)).is_some() || secret::secrecy(Path::new(""), &text).is_some();
        if !is_secret && !content::is_binary(Path::new(path), &bytes) {
            texts.push((path.clone(), Masked::from(text.as_str())));
        }
    }
    Ok(texts)
}

/// A warning about the files in the `rules` setting that the base lacks.
pub fn missing(repo: &Repo, setup: &Setup) -> Result<Option<String>> {
    let paths = listed(setup);
    let found = repo.blobs(&setup.rules.commit, &paths)?.into_iter().zip(paths);
    let missing: Vec<_> = found.filter_map(|(blob, path)| blob.is_none().then_some(path)).collect();
    Ok((!missing.is_empty())
        .then(|| format!("The base has no {}, so reviewers do not get those rules.", missing.join(", "))))
}

/// The section of a request that quotes them. For one that is too long, it names a copy of the base's text.
pub fn section(store: &Store, state: &Loop) -> Result<String> {
    let (rules, repo) = (&state.setup().rules, Repo::open(&state.setup().root)?);
    let mut named = Vec::new();
    for (number, (path, text)) in read(&repo, &rules.commit, &rules.named)?.into_iter().enumerate() {
        let copy = store.share(state.setup().files(), &format!("rules-{number}.txt"), &text)?;
        named.push(format!("{path} (read its copy, {})", copy.display()));
    }
    prompt::project_rules(state, &read(&repo, &rules.commit, &rules.quoted)?, &named)
}
