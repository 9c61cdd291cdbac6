//! Reads a worker's answer by the requested form: titled sections, a response to each finding, and the ready line.

use std::collections::BTreeMap;

use super::form;
use super::outline::{Kind, Line, Outline, block, is_fence, without_last_rule};
use super::text::{after_id, after_label, pattern, plain};
use crate::model::id::FindingId;
use crate::model::reply::{Disposition, ReadyLine, Reply, Response};

/// The titles that the requests ask for.
const TITLES: [&str; 7] = ["task", "base", "summary", "validation", "evidence", "accepted", "rejected"];
/// No real range of ids is longer, and `F1-F999999999` must not fill the memory.
const LONGEST_RANGE: u32 = 200;
/// Captures `fixed`, `disputed`, `cannot-fix`, `needs-human` or the id after `duplicate of`.
const DISPOSITION: &str = concat!(
    r"(?i:(fixed|resolved|addressed|done)|(disputed|won['’]?t[- ]fix|disagree|false positive|by design)",
    r"|(can(?:not|['’]t)[-‑ _](?:fix|reproduce)|(?:not|partially)[*_]* fixed|deferred)",
    r"|(needs[-‑ _](?:human|a decision))|(?:a )?dup(?:licates?)?[*_`]*[-: ]+(?:of[: ]+)?[*`\[]*(f[0-9]+))\b"
);

pattern!(
    READY = r#"^(?:[-+>#"'(\[ ]|[0-9]+[.)] |x\] )*ready for cross[ -]*review[ ,:(-]*(?:cycle[ :#]*([0-9]+"#,
    r#"|n))?[-.!"')\]# ]*$"#
);
pattern!(
    IDS = r"^[^\p{L}\p{N}]*(?:[xX]\] |[0-9]+[.)|\s][^\p{L}\p{N}]*)?(?i:findings? )?[*`\[]*",
    r"((?i:f[0-9]+(?:[*`\]]*(?:\s*(?:,|&|/|and|[-–—‑])\s*)+[*`\[]*f[0-9]+|[-–][0-9]+)*))\b"
);
pattern!(ID_OR_RANGE = r"(?i)f([0-9]+)(?:[*`]*\s*[-–—‑]\s*[*`]*f?([0-9]+))?");
pattern!(
    /// A disposition right after the ids, or after an aside such as `(P1, a.rs:3)`.
    LEADING_DISPOSITION = r"^(?:[*`\]\s]*(?:\([^()]*\)|\[[^\[\]]*\]))??[^\p{L}\p{N}]*",
    DISPOSITION
);
pattern!(
    /// A disposition that punctuation sets apart on both sides, as it is after the finding's title.
    LATER_DISPOSITION = r"(?:[:|—–\n]|\s-)[^\p{L}\p{N}]*",
    DISPOSITION,
    r"[*_`\])]*\s*(?:$|[-:|—–.,;(\n])"
);
pattern!(REASON_START = r"^[*_`\])]*(?:\s*(?:[:：|—–.,;]|-+\s))*(?:[*_]+\s)?\s*");
pattern!(QUESTION_MARK = r#"[^ ]\?+(?:$|[ )"']|[^ -~])"#);
pattern!(CODE_OR_QUOTED = r#"`[^`]*`|"[^"]*"|“[^”]*”"#);

/// Reads a worker's answer. What the answer does not say is left empty.
pub fn read_reply(answer: &str) -> Reply {
    let outline = Outline::of(answer);
    let text_of = |name| {
        let lines = section(&outline, name)?;
        let text = match after_label(lines.first()?.text) {
            "" => outline.whole(&lines[1..]),
            value => outline.starting_with(value, lines),
        };
        (!text.is_empty()).then(|| text.to_owned())
    };
    Reply {
        ready: (0..outline.lines.len()).rev().find_map(|at| ready_line(&outline, at)),
        responses: responses(&outline),
        task: text_of("task"),
        base: text_of("base"),
        summary: text_of("summary"),
        validation: text_of("validation").filter(|text| !form::is_none(text)),
        asks_question: asks_question(&outline.lines),
    }
}

/// The `Accepted:` and `Rejected:` lists with which a plan's author answers its reviewers, in the author's words.
#[derive(Debug, Default, PartialEq)]
pub struct Arbitration {
    pub accepted: Vec<String>,
    pub rejected: Vec<String>,
}

/// Returns `None` if the answer has neither list.
pub fn read_arbitration(answer: &str) -> Option<Arbitration> {
    let outline = Outline::of(answer);
    let items_of = |name| {
        let has_id = |line: &Line| after_id(&line.plain).is_some();
        let all = section(&outline, name)?;
        let title = block(all, |line| line.kind == Kind::Text && !line.opens && !has_id(line));
        let mut items = vec![outline.starting_with(after_label(title.first()?.text), title)];
        let mut rest = &all[title.len()..];
        while let Some(head) = rest.first() {
            let lines = block(rest, |line| line.is_inside(head) || (line.belongs_to(head) && !has_id(line)));
            if head.kind == Kind::Item || has_id(head) {
                items.push(outline.unmarked(lines).trim_matches(['|', ' ']));
            } else if head.kind == Kind::Text && items.len() > 1 {
                // A paragraph ends the list, so that a later list is not taken for more points.
                break;
            }
            rest = &rest[lines.len()..];
        }
        items.retain(|item| !item.is_empty() && !form::opens_with_none(item));
        Some(items.into_iter().map(str::to_owned).collect())
    };
    match (items_of("accepted"), items_of("rejected")) {
        (None, None) => None,
        (accepted, rejected) => {
            Some(Arbitration { accepted: accepted.unwrap_or_default(), rejected: rejected.unwrap_or_default() })
        }
    }
}

/// The requested title that a line gives. A heading or a line that ends in a colon may go on: `Summary of changes:`.
fn title_of(line: &Line) -> Option<&'static str> {
    let (label, _) = line.label().filter(|_| !line.is_nested() && !matches!(line.kind, Kind::TableHead | Kind::Row))?;
    let may_go_on = line.is_heading() || line.plain.ends_with(':');
    let name = label.split(if may_go_on { " " } else { " (" }).next()?;
    TITLES.into_iter().find(|title| *title == name)
}

/// The lines of a section, with its title. Of several such titles the most prominent counts, and of equals the last.
fn section<'a, 'b>(outline: &'a Outline<'b>, name: &str) -> Option<&'a [Line<'b>]> {
    let titles = outline.lines.iter().enumerate().rev().filter(|(_, line)| title_of(line) == Some(name));
    let (at, title) = titles.min_by_key(|(_, line)| line.rank())?;
    let lines = block(&outline.lines[at..], |line| {
        let is_heading = line.is_hash_heading() || (line.is_heading() && after_id(&line.plain).is_none());
        let is_title = title_of(line).map_or(is_heading, |other| other != name);
        !(is_ready(line) || (is_title && line.rank() <= title.rank()))
    });
    match lines {
        // A last fence without a partner opens the block that holds the ready line.
        [kept @ .., last] if is_fence(last.text) && kept.iter().filter(|it| is_fence(it.text)).count() % 2 == 0 => {
            Some(kept)
        }
        _ => Some(without_last_rule(lines)),
    }
}

fn is_ready(line: &Line) -> bool {
    READY.is_match(&line.plain) && !line.text.contains(['❌', '🚫', '⛔'])
}

fn ready_line(outline: &Outline, at: usize) -> Option<ReadyLine> {
    let line = outline.lines.get(at).filter(|line| is_ready(line))?;
    // After a sentence that ends in a colon, the worker may only be announcing what it will write later.
    let before = outline.lines[..at].iter().rev().find(|line| !is_fence(line.text));
    if before.is_some_and(|before| before.plain.ends_with(':') && !before.is_quoted() && title_of(before).is_none()) {
        return None;
    }
    let cycle = READY.captures(&line.plain)?.get(1).and_then(|number| number.as_str().parse().ok());
    Some(ReadyLine { text: outline.whole(std::slice::from_ref(line)).to_owned(), cycle })
}

/// Looks at the last two paragraphs with their lists, since options and a recommendation often follow a question.
fn asks_question(lines: &[Line]) -> bool {
    let own: Vec<&Line> = lines.iter().filter(|it| !it.is_quoted() && it.kind != Kind::Rule && !is_ready(it)).collect();
    let mut paragraphs = own.iter().enumerate().rev().filter(|(_, line)| line.opens && line.depth == 0);
    let start = match (paragraphs.next(), paragraphs.next()) {
        (Some((at, line)), _) if line.is_heading() || title_of(line).is_some() => at,
        (_, before) => before.map_or(0, |(at, _)| at),
    };
    own[start..].iter().any(|line| QUESTION_MARK.is_match(&plain(&CODE_OR_QUOTED.replace_all(line.text, "code"))))
}

fn responses(outline: &Outline) -> Vec<Response> {
    let mut responses = BTreeMap::new();
    for (at, head) in outline.lines.iter().enumerate().filter(|(_, line)| line.kind != Kind::Quote) {
        let Some(ids) = IDS.captures(head.text).and_then(|found| found.get(1)) else { continue };
        let lines = block(&outline.lines[at..], |line| continues(head, line));
        let text = outline.starting_with(&head.text[ids.end()..], lines);
        let text = if head.kind == Kind::Row { text.trim_end_matches('|').trim_end() } else { text };
        let Some((disposition, original, reason)) = read_response(text) else { continue };
        for finding in expand(ids.as_str()) {
            // A recap with the same disposition must not replace the reason, but a change of mind counts.
            let is_recap = |earlier: &Response| earlier.disposition == disposition && !earlier.reason.is_empty();
            if !responses.get(&finding).is_some_and(is_recap) {
                let duplicate_of = original.filter(|&original| original != finding);
                responses.insert(finding, Response { finding, disposition, reason: reason.to_owned(), duplicate_of });
            }
        }
    }
    responses.into_values().collect()
}

/// Whether a line is part of the response that `head` starts.
fn continues(head: &Line, line: &Line) -> bool {
    let starts_section = title_of(line).is_some() && (line.is_heading() || !head.is_heading());
    match line.kind {
        _ if is_ready(line) || starts_section || IDS.is_match(line.text) || head.kind == Kind::Row => false,
        Kind::Rule => false,
        Kind::Code if head.kind == Kind::Code => line.indented && !is_fence(line.text),
        Kind::Heading(_) => head.is_heading() && line.rank() > head.rank(),
        _ => head.is_heading() || line.belongs_to(head) || line.depth > head.depth || line.kind == Kind::Code,
    }
}

/// Reads what follows the ids: the disposition, the finding that this one duplicates, and the reason.
fn read_response(text: &str) -> Option<(Disposition, Option<FindingId>, &str)> {
    let found = LEADING_DISPOSITION.captures(text).or_else(|| LATER_DISPOSITION.captures(text))?;
    let (group, word) = (1..=5).find_map(|group| Some((group, found.get(group)?)))?;
    let after = &text[word.end()..];
    let reason = REASON_START.find(after).map_or(after, |start| &after[start.end()..]);
    let original_in = |text| LEADING_DISPOSITION.captures(text)?.get(5)?.as_str().parse().ok();
    let disposition = match group {
        1 => Disposition::Fixed,
        2 => Disposition::Disputed,
        3 => Disposition::CannotFix,
        4 => Disposition::NeedsHuman,
        // If the original is not open, calling a finding a duplicate claims that there is nothing to fix.
        _ => return Some((Disposition::Disputed, word.as_str().parse().ok(), text.trim_start_matches(is_separator))),
    };
    // With no reason after the disposition, the words before it are the reason.
    let before = text[..word.start()].trim_matches(is_separator);
    Some((disposition, original_in(reason), if reason.contains(char::is_alphanumeric) { reason } else { before }))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "*:|—–-[(".contains(c)
}

/// Lists the ids in a run such as `F1, F3-F5`.
fn expand(ids: &str) -> Vec<FindingId> {
    let ranges = ID_OR_RANGE.captures_iter(ids).filter_map(|found| {
        let number = |group| found.get(group)?.as_str().parse::<u32>().ok();
        let first = number(1)?;
        let last = number(2).filter(|last| last.checked_sub(first).is_some_and(|span| span < LONGEST_RANGE));
        Some(first..=last.unwrap_or(first))
    });
    ranges.flatten().take(LONGEST_RANGE as usize).map(FindingId).collect()
}
