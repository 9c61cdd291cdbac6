//! Takes the unresolved threads of a pull request as findings of its branch.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::add::{self, Added};
use super::caller::ensure_no_agent;
use super::change::NEW_CONTENT;
use crate::model::change::short;
use crate::model::location::Location;
use crate::model::review::{Remark, Severity};
use crate::model::source::Thread;
use crate::model::text::{count, excerpt, printable};
use crate::redact::Masked;
use crate::render::report::pull_request::MARKER_START;
use crate::rules::diff::Diff;
use crate::sys::gh::{Api, Comment, Forbidden, Gh, PullRequest, PullRequestState, ReviewThread};
use crate::sys::git::{Contents, DiffTerms, Globs, Repo, Trees};

/// The severity of a person's finding, unless the user names another.
pub const USUAL_SEVERITY: Severity = Severity::P1;
/// The characters of one comment that a finding holds, so that a pasted log leaves room for the replies.
const LONGEST_COMMENT: usize = 6_000;
const LONGEST_THREAD: usize = 16_000;
/// GitHub's name for every account that was deleted.
const DELETED: &str = "ghost";

/// What became of a pull request's unresolved threads.
pub struct Taken {
    pub pull_request: u64,
    /// `None` if no thread is new.
    pub added: Option<Added>,
    /// How many threads the branch has had before.
    pub known: usize,
    pub left_out: Vec<LeftOut>,
}

/// A person whose comments were not taken.
#[derive(Serialize, JsonSchema)]
pub struct LeftOut {
    pub login: String,
    pub reason: Exclusion,
}

/// Why a person's comments are not taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exclusion {
    NoWriteAccess,
    /// GitHub would not say what access the person has.
    AccessUnknown,
    Deleted,
}

/// `name` is the pull request's number or URL, if it is not the branch's. `named` are the logins whose comments are
/// taken whatever their access.
pub async fn take(root: &Path, name: Option<&str>, named: &[String], severity: Severity) -> Result<Taken> {
    if !named.is_empty() {
        ensure_no_agent("take the comments of people without write access")?;
    }
    // A thread is taken once, so a milder severity would stay.
    if severity > USUAL_SEVERITY {
        ensure_no_agent("give a teammate's finding a milder severity")?;
    }
    let (repo, gh) = (Repo::open(root)?, Gh::new(root));
    let request = gh.pull_request(name).await?;
    let PullRequest { number, head_branch, head_commit, .. } = &request;
    ensure!(request.state == PullRequestState::Open, "pull request {number} is closed; name another with --pr NUMBER");
    let has_head = repo.head().is_some_and(|head| repo.is_ancestor(head_commit, &head));
    let is_checked_out = name.is_none() || repo.branch().as_ref() == Some(head_branch) || has_head;
    ensure!(is_checked_out, "pull request {number} is not what is checked out; run `gh pr checkout {number}` first");
    // Otherwise the pull itself would count as the edit that fixes a thread.
    ensure!(
        has_head,
        "this checkout lacks {}, the head of pull request {number} that its threads are about; run `git pull`, or push \
         first if you have rewritten the branch",
        short(head_commit)
    );
    let mut trees = Trees::new(&repo)?;
    let terms = DiffTerms { base: head_commit, generated: &Globs::default(), room: NEW_CONTENT };
    let files = trees.snapshot(Contents::Copied)?;
    let since = trees.diff(head_commit, &files, &terms)?;

    let api = gh.api(&request)?;
    let (threads, comments) = (api.threads().await?, api.inline_comments().await?);
    let (mut exclusions, mut remarks) = (BTreeMap::new(), Vec::new());
    let is_a_persons = |comment: &&Comment| !comment.body.starts_with(MARKER_START);
    for thread in threads.iter().filter(|thread| !thread.is_resolved) {
        // A comment of a review that is not yet submitted is not listed.
        let Some(first) = comments.iter().find(|it| thread.begins_with(it)).filter(is_a_persons) else { continue };
        let replies = comments.iter().filter(|it| it.in_reply_to_id == Some(first.id)).filter(is_a_persons);
        let (mut taken, mut unheard) = (Vec::new(), 0);
        for comment in std::iter::once(first).chain(replies) {
            let login = author(comment);
            if !exclusions.contains_key(login) {
                exclusions.insert(login, exclusion(&api, login, named).await?);
            }
            match exclusions.get(login) {
                Some(None) => taken.push(comment),
                // Replies would make no sense without the comment that they answer.
                _ if comment.id == first.id => break,
                _ => unheard += 1,
            }
        }
        if !taken.is_empty() {
            let url = format!("{}#discussion_r{}", request.url, first.id);
            let source = Thread { comment: first.id, login: excerpt(author(first), 80), url };
            let lines = present_lines(thread, &since);
            let text = text(thread, lines.is_some(), &taken, unheard);
            let location = location(root, Location { path: thread.path.clone(), lines });
            remarks.push((Remark { severity, location, text }, Some(source)));
        }
    }
    let found = remarks.len();
    let added = if remarks.is_empty() { None } else { add::add(&repo, remarks)? };
    let left_out =
        exclusions.into_iter().filter_map(|(login, it)| Some(LeftOut { login: excerpt(login, 80), reason: it? }));
    Ok(Taken {
        pull_request: *number,
        known: found.saturating_sub(added.as_ref().map_or(0, |added| added.findings.len())),
        added,
        left_out: left_out.collect(),
    })
}

fn author(comment: &Comment) -> &str {
    comment.login().unwrap_or(DELETED)
}

/// The text goes to an agent with a shell, so doubt excludes.
async fn exclusion(api: &Api<'_>, login: &str, named: &[String]) -> Result<Option<Exclusion>> {
    if named.iter().any(|name| name.trim_start_matches('@').eq_ignore_ascii_case(login)) {
        return Ok(None);
    } else if login == DELETED {
        return Ok(Some(Exclusion::Deleted));
    }
    match api.can_write(login).await {
        Ok(can_write) => Ok((!can_write).then_some(Exclusion::NoWriteAccess)),
        Err(error) if error.is::<Forbidden>() => Ok(Some(Exclusion::AccessUnknown)),
        Err(error) => Err(error),
    }
}

/// The thread's lines in the worktree, if that still has them. `since` leads there from the pull request's head.
fn present_lines(thread: &ReviewThread, since: &Diff) -> Option<RangeInclusive<u32>> {
    let last = thread.line.filter(|_| !thread.is_outdated && !thread.is_on_base())?;
    let first = thread.start_line.unwrap_or(last).min(last);
    if !since.paths.contains(&thread.path) {
        return Some(first..=last);
    }
    let patch = since.patches.iter().find(|patch| patch.path == thread.path)?;
    Some(patch.new_line(first)?..=patch.new_line(last)?)
}

fn location(root: &Path, location: Location) -> Option<String> {
    let place = location.to_string();
    (!place.contains(char::is_control) && Location::parse(&place, root).is_some()).then_some(place)
}

fn text(thread: &ReviewThread, has_lines: bool, comments: &[&Comment], unheard: usize) -> String {
    // A comment is masked before it is cut, since half a key would not be known for one.
    let words = |comment: &Comment| bounded(Masked::from(printable(&comment.body)).trim(), LONGEST_COMMENT);
    let said = comments.iter().enumerate().map(|(nth, comment)| match nth {
        0 => words(comment),
        _ => format!("{} replied: {}", excerpt(author(comment), 80), words(comment)),
    });
    let mut text = bounded(&said.collect::<Vec<_>>().join("\n\n"), LONGEST_THREAD);
    if let Some(line) = thread.original_line.filter(|_| !has_lines) {
        let version = if thread.is_on_base() { "the base's" } else { "an earlier" };
        text += &format!("\n\n(This is about line {line} of {version} version of the file.)");
    }
    if unheard > 0 {
        text += &format!("\n\n(Left out: {} by people without write access.)", count(unheard, "comment"));
    }
    text
}

fn bounded(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}… (cut short)", &text[..end]),
        None => text.to_owned(),
    }
}
