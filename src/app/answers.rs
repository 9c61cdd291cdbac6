//! Works out which threads of a pull request are owed an answer.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::check::Checker;
use crate::render::report::answer::{ThreadAnswer, ThreadState};
use crate::rules::standing::entry::Fate;
use crate::rules::standing::{Candidate, findings};
use crate::sys::gh::Comment;

/// An answer for each thread whose finding stands otherwise than `login` last said there. `comments` are all the
/// inline comments, oldest first. Every loop of the branch counts, since a finding that is closed is not handed on.
pub fn owed(
    checker: &mut Checker,
    candidate: &Candidate,
    comments: &[Comment],
    login: &str,
) -> Result<Vec<ThreadAnswer>> {
    let (book, judge) = (checker.judge.book.clone(), &mut checker.judge);
    let open = judge.standing(&book, candidate, None)?.findings;
    let all = findings::all(candidate, &book.entries, judge)?;
    let settled = all.iter().filter(|finding| finding.copy.fate != Fate::Open).map(|finding| (finding, false));
    let mut deciding = BTreeMap::new();
    for (finding, is_open) in open.iter().map(|finding| (finding, true)).chain(settled) {
        // A thread may have been deleted, or be on another pull request.
        if let Some(thread) = finding.copy.comment.filter(|&id| comments.iter().any(|comment| comment.id == id)) {
            deciding.entry(thread).or_insert((finding, is_open));
        }
    }
    let mut answers = Vec::new();
    for (thread, (held, is_open)) in deciding {
        let missing = || format!("loop {} no longer has {}; run this again", held.entry.id, held.copy.id);
        let state = book.store(&held.entry.id).with_context(missing)?.load()?;
        let finding = state.ledger().get(held.copy.id).with_context(missing)?;
        let is_on_head = |it: &Comment| it.id == thread && it.original_commit_id == candidate.head;
        let now = match held.copy.fate {
            _ if is_open && finding.is_disputed() => ThreadState::Disputed,
            _ if is_open => ThreadState::Open,
            Fate::Open => ThreadState::Open,
            Fate::Waived(_) => ThreadState::Waived,
            // Whatever edit closed it, such as dropping local work, the pull request has gained none.
            Fate::Fixed(_) | Fate::Dropped if comments.iter().any(is_on_head) => continue,
            Fate::Fixed(_) | Fate::Dropped => ThreadState::Fixed,
        };
        let ours = comments.iter().filter(|it| it.in_reply_to_id == Some(thread) && it.login() == Some(login));
        if ours.filter_map(|comment| ThreadState::told_by(&comment.body)).next_back() != Some(now) {
            answers.extend(ThreadAnswer::of(&state, finding, now));
        }
    }
    Ok(answers)
}
