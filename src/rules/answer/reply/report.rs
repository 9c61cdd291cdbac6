//! The parts of a worker's report.

use super::is_ready;
use crate::rules::answer::outline::{BOLD_LEVEL, Kind, Line, Outline, is_fence, without_last_rule};
use crate::rules::answer::text::{after_label, pattern, split_label};

pattern!(
    TASK = r"^(?:the |original )?(?:task|goal|objective)(?: description| summary",
    r"| (?:and|&|/) acceptance criteria)?$"
);
pattern!(
    SUMMARY = r"^(?:(?:fix|change|work|implementation) )?summary(?: of [a-z ]+)?$|^what (?:i )?(?:changed|did)$",
    r"|^changes made$"
);
pattern!(
    VALIDATION = r"^(?:validation|verification|tests?|testing",
    r"|checks)(?: (?:run|ran|performed|done|results?|summary|output))?(?: (?:and|&|/) [a-z]+)?$",
    r"|^how (?:i|it was) (?:tested|validated|verified)(?: it| this)?$"
);
pattern!(
    OTHER_PART = r"^(?:(?:ui )?evidence|changed files|files(?: changed)?|notes?",
    r"|findings|responses|(?:open )?questions?|next steps|acceptance criteria)$"
);
pattern!(BASE = r"^base(?: branch| ref| commit| (?:and|&) changed files)?$");

/// A titled part of the worker's report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReportSection {
    Task,
    Base,
    Summary,
    Validation,
    Other,
}

/// The part of the report that a line is the title of, and the words that follow on the same line.
pub fn title_of<'a>(line: &Line<'a>) -> Option<(ReportSection, &'a str)> {
    if line.is_shown() || line.is_nested() {
        return None;
    }
    let (label, value) = split_label(&line.plain)?;
    let label = label.split(" (").next().unwrap_or(label).trim_end_matches('.');
    let part = match label {
        _ if TASK.is_match(label) => ReportSection::Task,
        _ if BASE.is_match(label) => ReportSection::Base,
        _ if SUMMARY.is_match(label) => ReportSection::Summary,
        _ if VALIDATION.is_match(label) => ReportSection::Validation,
        _ if OTHER_PART.is_match(label) => ReportSection::Other,
        _ => return None,
    };
    Some((part, if value.is_empty() { "" } else { after_label(line.text) }))
}

/// How prominent a title is. A section runs to the next title that is at least as prominent.
pub fn rank(line: &Line) -> u8 {
    match line.kind {
        Kind::Heading(level) if level < BOLD_LEVEL => level,
        Kind::Item if !line.numbered => BOLD_LEVEL + 1,
        _ => BOLD_LEVEL,
    }
}

pub fn section(outline: &Outline, wanted: ReportSection) -> Option<String> {
    let titled = outline.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line, title_of(line)?)));
    // A `Tests:` line inside the summary yields to a `## Validation` heading, and a draft to the final report.
    let matching = titled.filter(|(_, _, (part, _))| *part == wanted);
    let is_synonym = |line: &Line| !["task", "summary", "validation"].iter().any(|name| line.plain.contains(name));
    let (at, title, (_, value)) =
        matching.min_by_key(|(at, line, _)| (is_synonym(line), rank(line), usize::MAX - at))?;
    let lines = &outline.lines[at..];
    let ends_it = |line: &Line| match title_of(line) {
        _ if is_ready(line) => true,
        Some((ReportSection::Other, _)) if wanted == ReportSection::Task && line.plain.starts_with("acceptance") => {
            false
        }
        Some((part, _)) => {
            part != wanted
                && (rank(line) <= rank(title)
                    || (!matches!(part, ReportSection::Other | ReportSection::Base) && line.is_heading()))
        }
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
