//! The worker's word on each finding.

use std::collections::BTreeMap;

use regex::Match;

use super::is_ready;
use super::report::{rank, title_of};
use crate::model::id::FindingId;
use crate::model::reply::{Disposition, Response};
use crate::rules::answer::outline::{Kind, Line, Outline, is_fence};
use crate::rules::answer::text::pattern;

/// No real range is longer, and `F1-F999999999` must not fill the memory.
const LONGEST_RANGE: u32 = 200;

pattern!(
    IDS = r"^[^\p{L}\p{N}]*(?:[xX]\] |[0-9]+[.)|\s][^\p{L}\p{N}]*)?(?i:findings? )?[*`\[]*",
    r"((?i:f[0-9]+(?:[*`\]]*(?:\s*(?:,|&|/|\+|and|to|through|[-–—‑]|\.\.+)\s*)+[*`\[]*f[0-9]+",
    r"|[-–][0-9]+)*))\b"
);
pattern!(ID_OR_RANGE = r"(?i)f([0-9]+)(?:[*`]*\s*(?:to|through|[-–—‑]|\.\.+)\s*[*`]*f?([0-9]+))?");
pattern!(
    /// Captures needs-human, cannot-fix or disputed. A match with no capture means fixed.
    DISPOSITION = r"(?i)\b(?:(needs?[-‑ _](?:an? )?(?:human|person|decision|your (?:decision|input|call))",
    r"|human[- ]needed|escalated?)|((?:can(?:not|['’]t| not)|could(?: not|n['’]t)|unable to",
    r"|not able to)[-‑ _](?:be )?(?:fix(?:ed)?|reproduced?|repro)",
    r"|(?:not|[a-z]+n['’]t|partially|partly)[*_]*[-‑ _](?:yet |fully |been )?(?:fixed|addressed",
    r"|resolved|done|reproducible)|unfixed|deferred|blocked|skipped)",
    r"|(disputed?|disputing|disagreed?|(?:won['’]?t|will not)[-‑ _]?(?:fix|change)|rejected|declined",
    r"|invalid|false positive|by design|not (?:a bug|an issue|a problem|applicable))|fixed|resolved",
    r"|addressed|done|corrected)\b"
);
pattern!(
    /// What may come just before a disposition. Anything else makes it a word of the finding's title.
    SET_APART = r"(?i)(?:^|[:：|—–→=.,)\]\n]|\s-)[^\p{L}\p{N}]*(?:(?:this|it|is|are|was|were|has|have|been|i|now",
    r"|both|all|already) [*`]*)*$"
);
pattern!(
    DUPLICATE = r"(?i)^[^\p{L}\p{N}]*(?:(?:this|it) )?(?:is )?(?:an? )?(dup(?:e|licates?)?)[*_`]*[-: ]+(?:of[: ]+)?[*`\[]*(f[0-9]+)\b"
);
pattern!(WORD_ENDS = r"^[*_`\])]*\s*(?:$|[-:：|—–.,;(\n])");
pattern!(
    /// The `(P1, a.rs:3)` after an id.
    ASIDE = r"^[*`\]\s]*(?:\([^()]*\)|\[[^\[\]]*\])"
);
pattern!(REASON_START = r"^[*_`\])]*(?:\s*(?:[:：|—–.,;]|-+\s))*(?:[*_]+\s)?\s*");
pattern!(
    /// A second response on the same line.
    NEXT_ON_LINE = r"[;.,] ([*`]*F[0-9]+[*`]*:[*`]* (?i:fixed|disputed|cannot|needs))"
);

pub fn responses(outline: &Outline) -> Vec<Response> {
    let mut responses = BTreeMap::new();
    for (ids, text) in passages(outline) {
        let said = read(text);
        let duplicate = [text].into_iter().chain(said.map(|(_, reason)| reason)).find_map(read_duplicate);
        // Without an original that is open, "duplicate" claims that there is nothing to fix.
        let (disposition, reason) = match (duplicate, said) {
            (Some((_, words)), Some((disposition, reason))) if reason.ends_with(words) => (disposition, words),
            (Some((_, words)), _) => (Disposition::Disputed, words),
            (None, Some(said)) => said,
            (None, None) => continue,
        };
        for finding in expand(ids) {
            // A recap of the same answer must not replace its reason, but a change of mind counts.
            let is_recap = |earlier: &Response| earlier.disposition == disposition && !earlier.reason.is_empty();
            if !responses.get(&finding).is_some_and(is_recap) {
                let duplicate_of = duplicate.map(|(original, _)| original).filter(|&original| original != finding);
                responses.insert(finding, Response { finding, disposition, reason: reason.to_owned(), duplicate_of });
            }
        }
    }
    responses.into_values().collect()
}

/// Each run of ids that starts a line, with the text that belongs to it.
fn passages<'a>(outline: &Outline<'a>) -> Vec<(&'a str, &'a str)> {
    let mut passages = Vec::new();
    let mut rest = outline.lines.as_slice();
    while let Some((head, below)) = rest.split_first() {
        if head.kind == Kind::Quote || !IDS.is_match(head.text) {
            rest = below;
            continue;
        }
        let lines;
        (lines, rest) = rest.split_at(1 + below.iter().take_while(|line| continues(head, line)).count());
        let whole = outline.unmarked(lines);
        let mut text = if head.kind == Kind::Row { whole.trim_end_matches('|').trim_end() } else { whole };
        while let Some(ids) = IDS.captures(text).and_then(|found| found.get(1)) {
            let after = &text[ids.end()..];
            let next = NEXT_ON_LINE.captures(after).and_then(|found| found.get(1));
            let own;
            (own, text) = after.split_at(next.map_or(after.len(), |next| next.start()));
            passages.push((ids.as_str(), own.trim_end()));
        }
    }
    passages
}

/// Whether a line goes on with the response that `head` starts.
fn continues(head: &Line, line: &Line) -> bool {
    let is_titled = head.is_heading() && (!line.is_heading() || rank(line) > rank(head));
    let starts_part = title_of(line).is_some() && (line.is_heading() || !is_titled);
    if is_ready(line) || starts_part || IDS.is_match(line.text) || line.kind == Kind::Rule || head.kind == Kind::Row {
        return false;
    }
    match line.kind {
        Kind::Code if head.kind == Kind::Code => line.indented && !is_fence(line.text),
        Kind::Item => is_titled || line.depth > head.depth,
        Kind::Heading(_) => is_titled,
        _ => is_titled || line.indented || !line.opens || line.kind == Kind::Code,
    }
}

/// The original that the text opens by naming, and the text from that claim on.
fn read_duplicate(text: &str) -> Option<(FindingId, &str)> {
    let text =
        ASIDE.find(text).filter(|aside| !DUPLICATE.is_match(aside.as_str())).map_or(text, |it| &text[it.end()..]);
    let found = DUPLICATE.captures(text)?;
    Some((found.get(2)?.as_str().parse().ok()?, &text[found.get(1)?.start()..]))
}

/// Finds the disposition in what follows the ids, and the reason after it.
fn read(text: &str) -> Option<(Disposition, &str)> {
    let aside = ASIDE.find(text).filter(|aside| !DISPOSITION.is_match(aside.as_str()));
    let text = aside.map_or(text, |aside| &text[aside.end()..]);
    let (disposition, word) = deciding_word(text)?;
    let (before, after) = (&text[..word.start()], &text[word.end()..]);
    let reason = REASON_START.find(after).map_or(after, |start| &after[start.end()..]);
    // `Not fixed - disputed: …` and `not fixed, needs human` say more with their second word.
    let disposition = match dispositions(reason).next() {
        Some((second, word))
            if disposition == Disposition::CannotFix && second != Disposition::Fixed && word.start() == 0 =>
        {
            second
        }
        _ => disposition,
    };
    let before = before.trim_matches(|c: char| c.is_whitespace() || "*:|—–-[(".contains(c));
    Some((disposition, if reason.contains(char::is_alphanumeric) { reason } else { before }))
}

/// The word right after the ids, or else the first that stands alone: a finding's title may come between.
fn deciding_word(text: &str) -> Option<(Disposition, Match<'_>)> {
    let first_letter = text.find(char::is_alphanumeric);
    let (mut searched, mut fallback) = (0, None);
    for (disposition, word) in dispositions(text) {
        let before = &text[std::mem::replace(&mut searched, word.start())..word.start()];
        let is_phrase = disposition != Disposition::Fixed && word.as_str().contains(' ');
        if !is_phrase && !SET_APART.is_match(before) {
            continue;
        }
        let is_first = Some(word.start()) == first_letter && !word.as_str().eq_ignore_ascii_case("invalid");
        if is_first || WORD_ENDS.is_match(&text[word.end()..]) {
            return Some((disposition, word));
        }
        fallback.get_or_insert((disposition, word));
    }
    fallback
}

fn dispositions(text: &str) -> impl Iterator<Item = (Disposition, Match<'_>)> {
    let groups = [(1, Disposition::NeedsHuman), (2, Disposition::CannotFix), (3, Disposition::Disputed)];
    DISPOSITION.captures_iter(text).map(move |found| {
        let group = groups.into_iter().find(|(group, _)| found.get(*group).is_some());
        (group.map_or(Disposition::Fixed, |(_, disposition)| disposition), found.get_match())
    })
}

fn expand(ids: &str) -> Vec<FindingId> {
    let ranges = ID_OR_RANGE.captures_iter(ids).filter_map(|found| {
        let number = |group| found.get(group)?.as_str().parse::<u32>().ok();
        let first = number(1)?;
        Some(
            first
                ..=number(2)
                    .filter(|last| last.checked_sub(first).is_some_and(|span| span < LONGEST_RANGE))
                    .unwrap_or(first),
        )
    });
    ranges.flatten().take(LONGEST_RANGE as usize).map(FindingId).collect()
}
