//! The places in which a verdict word counts.

use super::Walk;
use super::extent::opening_tag;
use crate::rules::answer::outline::{Kind, Line};
use crate::rules::answer::statement::{self, LabelStrength, StatedVerdict};
use crate::rules::answer::text::{plain, word_count};
use crate::rules::answer::topic::Topic;

impl<'a> Walk<'a> {
    /// Reads a verdict that starts at the current line, and says how many lines it took.
    pub(super) fn verdict(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let labelled = statement::labelled(&line.plain, line.is_heading() || self.is_first());
        let late = || statement::labelled_late(&line.plain).filter(|_| line.depth == 0 && opening_tag(line).is_none());
        match labelled.or_else(|| Some((LabelStrength::Firm, late()?))) {
            Some((strength, value)) => self.labelled_verdict(line, strength, value),
            None => self.bare_verdict(line),
        }
    }

    fn labelled_verdict(&mut self, line: &Line, strength: LabelStrength, value: &str) -> Option<usize> {
        let below = self.next().filter(|next| value.is_empty() && may_be_value(next));
        let statement = statement::read(below.map_or(value, |next| &next.plain), strength);
        let is_in_rating = matches!(self.topic(), Topic::Rating(_)) && !line.is_heading();
        let is_in_aside = is_in_rating || (!line.is_heading() && line.depth > 0);
        let is_side_conclusion = line.is_nested() || (strength == LabelStrength::Loose && is_in_aside);
        let counts = match statement {
            Some(statement) => !(statement.passes() && (is_side_conclusion || self.is_introduced(line))),
            None => strength == LabelStrength::Firm && !is_side_conclusion && !is_in_rating,
        };
        if !counts {
            return None;
        }
        let length = 1 + usize::from(below.is_some() && statement.is_some());
        if let Some(statement) = statement {
            self.collector.state(strength, statement);
        }
        self.open(line, Topic::Verdict, !value.is_empty());
        Some(length)
    }

    /// A word alone states the verdict on the first line or under its heading. Elsewhere it cannot state a pass.
    fn bare_verdict(&mut self, line: &Line) -> Option<usize> {
        let is_under_heading = self.topic() == Topic::Verdict;
        let is_title = names_section(line) && (!is_under_heading || self.collector.has_verdict());
        let statement = statement::alone(&line.plain).filter(|_| !is_title && !line.is_nested())?;
        if self.is_first() || is_under_heading {
            self.collector.state(LabelStrength::Firm, statement);
        } else if !statement.passes() {
            self.collector.state(LabelStrength::Loose, statement);
        }
        Some(1)
    }

    /// Whether a sentence that ends in a colon leads into this line, which may then be somebody else's words.
    fn is_introduced(&self, line: &Line) -> bool {
        let before = self.outline.lines.get(..self.at).and_then(<[Line]>::last);
        !line.is_heading() && before.is_some_and(|before| before.plain.ends_with(':') && word_count(&before.plain) > 2)
    }

    /// Whether nothing but the review's title comes before the current line.
    fn is_first(&self) -> bool {
        let is_title = |line: &Line| line.kind == Kind::Rule || (line.is_heading() && line.plain.contains("review"));
        self.at <= 2 && self.topic() == Topic::Other && self.outline.lines.iter().take(self.at).all(is_title)
    }
}

/// `| Verdict | PASS |`
pub fn in_row(line: &Line) -> Option<StatedVerdict> {
    let [label, value] = line.cells().try_into().ok()?;
    let is_verdict = statement::labelled(&plain(label), false) == Some((LabelStrength::Firm, ""));
    if is_verdict { statement::read(&plain(value), LabelStrength::Firm) } else { None }
}

fn may_be_value(line: &Line) -> bool {
    // `Changes Requested` would be a title anywhere else.
    let is_title = names_section(line) && statement::alone(&line.plain).is_none();
    !line.is_shown() && !is_title && statement::labelled(&line.plain, false).is_none()
}

/// `## Issues` is a title, though `ISSUES` is a verdict.
fn names_section(line: &Line) -> bool {
    let is_shouted = !line.text.contains(char::is_lowercase) && statement::alone(&line.plain).is_some();
    line.is_heading() && !is_shouted && Topic::of_title(&line.plain).is_some()
}
