//! Reads a worker's answer: its ready line, its word on each finding, its report, and whether it asks something.

use std::collections::BTreeMap;

use super::outline::{BOLD_LEVEL, Kind, Line, Outline, is_fence};
use super::text::{after_label, pattern, plain, split_label};
use crate::model::id::FindingId;
use crate::model::reply::{Disposition, ReadyLine, Reply, Response};

/// No real range is longer, and `F1-F999999999` must not fill the memory.
const LONGEST_RANGE: u32 = 200;

pattern!(
    READY = r#"^(?:[-+>#"'(\[ ]|[0-9]+[.)] |x\] )*ready for cross[ -]*review[ ,:(-]*(?:cycle[ :#]*([0-9]+|n))?[-.!"')\]# ]*$"#
);
pattern!(LEADS_ON = r"(?:\bnot|n't|\bnot yet|\b(?:will|would|i'll) (?:say|write|be|send|reply|end)[a-z ]*):?$");
pattern!(
    IDS = r"^[^\p{L}\p{N}]*(?:[xX]\] |[0-9]+[.)|\s][^\p{L}\p{N}]*)?(?i:findings? )?[*`\[]*",
    r"((?i:f[0-9]+(?:[*`\]]*(?:\s*(?:,|&|/|\+|and|to|through|[-–—‑]|\.\.+)\s*)+[*`\[]*f[0-9]+|[-–][0-9]+)*))\b"
);
pattern!(ID_OR_RANGE = r"(?i)f([0-9]+)(?:[*`]*\s*(?:to|through|[-–—‑]|\.\.+)\s*[*`]*f?([0-9]+))?");
pattern!(
    DISPOSITION = r"(?i)\b(?:(needs?[-‑ _](?:an? )?(?:human|person|decision|your (?:decision|input|call))|human[- ]needed|escalated?)",
    r"|((?:can(?:not|['’]t| not)|could(?: not|n['’]t)|unable to|not able to)[-‑ _](?:be )?(?:fix(?:ed)?|reproduced?|repro)",
    r"|(?:not|partially|partly)[-‑ _](?:yet |fully |been )?(?:fixed|addressed|resolved|done|reproducible)|unfixed|deferred|blocked|skipped)",
    r"|(disputed?|disputing|disagreed?|(?:won['’]?t|will not)[-‑ _]?(?:fix|change)|rejected|declined|invalid|false positive|by design",
    r"|not (?:a bug|an issue|a problem|applicable))",
    r"|fixed|resolved|addressed|done|corrected)\b"
);
pattern!(
    /// What may come just before a disposition. Anything else makes it a word of the finding's title.
    SET_APART = r"(?i)(?:^|[:：|—–→=.,)\]\n]|\s-|\b(?:is|are|was|were|been|i|now|both|all|and))[^\p{L}\p{N}]*$"
);
pattern!(WORD_ENDS = r"^[*_`\]]*\s*(?:$|[-:：|—–.,;(\n])");
pattern!(ASIDE = r"^[*`\]\s]*(?:\([^()]*\)|\[[^\[\]]*\])");
pattern!(REASON_START = r"^[*_`\]]*(?:\s*(?:[:：|—–.,;]|-+\s))*(?:[*_]+\s)?\s*");
pattern!(
    TASK = r"^(?:the |original )?(?:task|goal|objective)(?: description| summary| (?:and|&|/) acceptance criteria)?$"
);
pattern!(
    SUMMARY = r"^(?:(?:fix|change|work|implementation) )?summary(?: of [a-z ]+)?$|^what (?:i )?(?:changed|did)$|^changes made$"
);
pattern!(
    VALIDATION =
        r"^(?:validation|verification|tests?|testing|checks)(?: (?:run|ran|performed|done|results?|summary|output))?",
    r"(?: (?:and|&|/) [a-z]+)?$|^how (?:i|it was) (?:tested|validated|verified)(?: it| this)?$"
);
pattern!(
    OTHER_PART = r"^(?:(?:ui )?evidence|base(?: branch| ref| commit)?|changed files|files(?: changed)?|notes?|findings|responses|",
    r"(?:open )?questions?|next steps|acceptance criteria|base (?:and|&) changed files)$"
);
pattern!(
    NO_VALIDATION = r"^[-( ]*(?:none(?: (?:yet|run|performed))?|nothing(?: run)?|not (?:yet )?(?:run|done|tested|validated)(?: yet)?|",
    r"no (?:tests?|validation)(?: (?:was|were))?(?: run)?|(?:i )?(?:did not|didn't) run (?:any |the )?(?:tests|anything)|",
    r"todo|tbd|pending|skipped|n/a)?[.!) ]*$"
);
pattern!(
    REQUEST = r"\b(?:let me know|tell me) (?:which|whether|what|how|where|when|your|if (?:i should|you(?:'d| would)? (?:want|prefer)))\b",
    r"|\bplease (?:confirm|advise|clarify|choose|pick|decide|provide|specify|tell me)\b",
    r"|\b(?:i need|waiting (?:for|on)|awaiting) (?:your|you to|a decision)\b"
);
pattern!(QUESTION_MARK = r#"[^ ]\?+(?:$|[ )"']|[^ -~])"#);
pattern!(
    COURTESY = r"[^.?!]*\b(?:anything (?:else|more|further)|any (?:other |more |further )?questions|what you think)\b[^.?!]*[.?!]?"
);
pattern!(CODE_OR_QUOTED = r#"`[^`]*`|"[^"]*"|“[^”]*”"#);

pub fn read_reply(answer: &str) -> Reply {
    let outline = Outline::of(answer);
    let lines = outline.lines.as_slice();
    let validation = section(&outline, Part::Validation).filter(|text| !NO_VALIDATION.is_match(&plain(text)));
    Reply {
        ready: (0..lines.len()).rev().find_map(|at| ready_line(&outline, at)),
        responses: responses(&outline),
        task: section(&outline, Part::Task),
        summary: section(&outline, Part::Summary),
        validation,
        asks_question: asks_question(lines),
    }
}

fn is_ready(line: &Line) -> bool {
    READY.is_match(&line.plain) && !line.text.contains(['❌', '🚫', '⛔'])
}

fn ready_line(outline: &Outline, at: usize) -> Option<ReadyLine> {
    let line = outline.lines.get(at).filter(|line| is_ready(line))?;
    let before = outline.lines[..at].iter().rev().find(|line| !is_fence(line.text));
    if before.is_some_and(|before| LEADS_ON.is_match(&before.plain) && (!line.opens || before.plain.ends_with(':'))) {
        return None;
    }
    let cycle = READY.captures(&line.plain)?.get(1).and_then(|number| number.as_str().parse().ok());
    Some(ReadyLine { text: outline.whole(std::slice::from_ref(line)).to_owned(), cycle })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Task,
    Summary,
    Validation,
    Other,
}

/// The part of the report that a line is the title of, and the words that follow on the same line.
fn title_of<'a>(line: &Line<'a>) -> Option<(Part, &'a str)> {
    if line.is_shown() || line.is_nested() {
        return None;
    }
    let (label, value) = split_label(&line.plain)?;
    let label = label.split(" (").next().unwrap_or(label).trim_end_matches('.');
    let part = match label {
        _ if TASK.is_match(label) => Part::Task,
        _ if SUMMARY.is_match(label) => Part::Summary,
        _ if VALIDATION.is_match(label) => Part::Validation,
        _ if OTHER_PART.is_match(label) => Part::Other,
        _ => return None,
    };
    Some((part, if value.is_empty() { "" } else { after_label(line.text) }))
}

/// How prominent a title is. A section runs to the next title that is at least as prominent.
fn rank(line: &Line) -> u8 {
    match line.kind {
        Kind::Heading(level) if level < BOLD_LEVEL => level,
        Kind::Item if !line.numbered => BOLD_LEVEL + 1,
        _ => BOLD_LEVEL,
    }
}

fn section(outline: &Outline, wanted: Part) -> Option<String> {
    let titled = outline.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line, title_of(line)?)));
    // A `Tests:` line inside the summary yields to a `## Validation` heading, and a draft to the final report.
    let matching = titled.filter(|(_, _, (part, _))| *part == wanted);
    let is_synonym = |line: &Line| !["task", "summary", "validation"].iter().any(|name| line.plain.contains(name));
    let (at, title, (_, value)) =
        matching.min_by_key(|(at, line, _)| (is_synonym(line), rank(line), usize::MAX - at))?;
    let lines = &outline.lines[at..];
    let ends_it = |line: &Line| match title_of(line) {
        _ if is_ready(line) => true,
        Some((Part::Other, _)) if wanted == Part::Task && line.plain.starts_with("acceptance") => false,
        Some((part, _)) => part != wanted && (rank(line) <= rank(title) || line.is_heading()),
        None if title.kind == Kind::Item && !value.is_empty() => {
            !line.is_nested() && (line.opens || line.kind == Kind::Item)
        }
        None => line.is_heading() && rank(line) <= rank(title),
    };
    let mut lines = &lines[..1 + lines.iter().skip(1).take_while(|line| !ends_it(line)).count()];
    // A fence left open held the ready line.
    if lines.iter().filter(|line| is_fence(line.text)).count() % 2 == 1
        && let [kept @ .., last] = lines
        && is_fence(last.text)
    {
        lines = kept;
    }
    let lines = without_last_rule(lines);
    let text = if value.is_empty() { outline.whole(lines.get(1..)?) } else { outline.starting_with(value, lines) };
    (!text.is_empty()).then(|| text.to_owned())
}

fn without_last_rule<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    match lines {
        [kept @ .., Line { kind: Kind::Rule, .. }] => kept,
        _ => lines,
    }
}

fn responses(outline: &Outline) -> Vec<Response> {
    let mut responses: Vec<Response> = Vec::new();
    let mut known = BTreeMap::new();
    let mut rest = outline.lines.as_slice();
    while let Some((head, below)) = rest.split_first() {
        let Some(ids) = IDS.captures(head.text).and_then(|found| found.get(1)).filter(|_| head.kind != Kind::Quote)
        else {
            rest = below;
            continue;
        };
        let (lines, after) = rest.split_at(1 + below.iter().take_while(|line| continues(head, line)).count());
        rest = after;
        let Some((disposition, reason)) = disposition(outline.starting_with(&head.text[ids.end()..], lines)) else {
            continue;
        };
        let reason = if head.kind == Kind::Row { reason.trim_end_matches('|').trim_end() } else { reason };
        for finding in expand(ids.as_str()) {
            let response = Response { finding, disposition, reason: reason.to_owned() };
            match known.get(&finding).and_then(|at| responses.get_mut(*at)) {
                // A recap of the same answer must not replace its reason, but a change of mind counts.
                Some(Response { disposition: same, reason, .. }) if *same == disposition && !reason.is_empty() => {}
                Some(earlier) => *earlier = response,
                None => {
                    known.insert(finding, responses.len());
                    responses.push(response);
                }
            }
        }
    }
    responses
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

/// Finds the disposition in what follows the ids, and the reason after it.
fn disposition(text: &str) -> Option<(Disposition, &str)> {
    let text = ASIDE
        .find(text)
        .filter(|aside| !DISPOSITION.is_match(aside.as_str()))
        .map_or(text, |aside| &text[aside.end()..]);
    let mut searched = 0;
    let mut candidates = DISPOSITION.captures_iter(text).filter_map(|found| {
        let word = found.get_match();
        let before = &text[std::mem::replace(&mut searched, word.start())..word.start()];
        let is_first = word.start() == before.len() && !before.contains(char::is_alphanumeric);
        let is_fixed = (1..=3).all(|group| found.get(group).is_none());
        let is_clear = is_first || WORD_ENDS.is_match(&text[word.end()..]);
        (SET_APART.is_match(before) || (!is_fixed && word.as_str().contains(' '))).then_some((is_clear, found))
    });
    let first = candidates.next()?;
    let (_, found) = if first.0 { first } else { candidates.find(|(is_clear, _)| *is_clear).unwrap_or(first) };
    let kinds = [Disposition::NeedsHuman, Disposition::CannotFix, Disposition::Disputed];
    let kind =
        (1..).zip(kinds).find(|(group, _)| found.get(*group).is_some()).map_or(Disposition::Fixed, |(_, kind)| kind);
    let after = &text[found.get_match().end()..];
    let reason = REASON_START.find(after).map_or(after, |start| &after[start.end()..]);
    let before = text[..found.get_match().start()].trim_matches(|c: char| c.is_whitespace() || "*:|—–-[(".contains(c));
    // `Not fixed - disputed: …` and `not fixed, needs human` say more with their second word.
    let second =
        DISPOSITION.captures(reason).filter(|next| kind == Disposition::CannotFix && next.get_match().start() == 0);
    let kind = match second {
        Some(next) if next.get(1).is_some() => Disposition::NeedsHuman,
        Some(next) if next.get(3).is_some() => Disposition::Disputed,
        _ => kind,
    };
    Some((kind, if reason.contains(char::is_alphanumeric) { reason } else { before }))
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

fn asks_question(lines: &[Line]) -> bool {
    let spoken: Vec<&Line> =
        lines.iter().filter(|line| !line.is_shown() && line.kind != Kind::Rule && !is_ready(line)).collect();
    // The end is the last two paragraphs with their lists, for options and a recommendation often follow a question.
    let mut paragraphs = spoken.iter().enumerate().rev().filter(|(_, line)| line.opens && line.depth == 0);
    let (last, before) = (paragraphs.next(), paragraphs.next());
    let start = match last {
        Some((at, line)) if line.is_heading() || title_of(line).is_some() => at,
        _ => before.map_or(0, |(at, _)| at),
    };
    spoken[start..].iter().any(|line| {
        let words = plain(&CODE_OR_QUOTED.replace_all(line.text, "code"));
        let words = COURTESY.replace_all(&words, "");
        QUESTION_MARK.is_match(&words) || REQUEST.is_match(&words)
    })
}
