//! The places in which a verdict word counts.

use super::Walk;
use super::extent::opening_tag;
use crate::rules::answer::outline::{Kind, Line};
use crate::rules::answer::statement::{self, LabelStrength, StatedVerdict};
use crate::rules::answer::text::plain;
use crate::rules::answer::topic::Topic;

impl<'a> Walk<'a> {
    /// Reads a verdict that starts at the current line, and says how many lines it took.
    pub(super) fn verdict(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let labelled = statement::labelled(&line.plain, line.is_heading() || self.is_first());
        let late = || statement::labelled_late(&line.plain).filter(|_| line.depth == 0 && opening_tag(line).is_none());
        match labelled.or_else(|| Some((LabelStrength::Firm, late()?))) {
            Some((force, value)) => self.labelled_verdict(line, force, value),
            None => self.bare_verdict(line),
        }
    }

    fn labelled_verdict(&mut self, line: &Line, force: LabelStrength, value: &str) -> Option<usize> {
        let below = self.next().filter(|next| value.is_empty() && may_be_value(next));
        let statement = statement::read(below.map_or(value, |next| &next.plain), force);
        let topic = self.context().topic;
        let is_in_assessment = matches!(topic, Topic::Assessment(_)) && !line.is_heading();
        let is_in_aside = is_in_assessment || (!line.is_heading() && (line.depth > 0 || topic == Topic::Checks));
        let is_side_conclusion = line.is_nested() || (force == LabelStrength::Loose && is_in_aside);
        let counts = match statement {
            Some(statement) => !(is_side_conclusion && statement.passes()),
            None => force == LabelStrength::Firm && !is_side_conclusion && !is_in_assessment,
        };
        if !counts {
            return None;
        }
        let below = below.filter(|_| statement.is_some());
        let length = 1 + usize::from(below.is_some());
        if self.is_reported() {
            return Some(length);
        }
        if let Some(statement) = statement {
            self.collector.state(force, statement);
        }
        self.open(line, Topic::Verdict, !value.is_empty());
        Some(length)
    }

    /// A word alone states the verdict on the first line or under its heading. Elsewhere it cannot state a pass.
    fn bare_verdict(&mut self, line: &Line) -> Option<usize> {
        let is_under_heading = self.context().topic == Topic::Verdict;
        let is_title = names_section(line) && (!is_under_heading || self.collector.has_verdict());
        let statement = statement::alone(&line.plain).filter(|_| !is_title && !line.is_nested())?;
        if self.is_first() || is_under_heading {
            self.collector.state(LabelStrength::Firm, statement);
        } else if !statement.passes() && !self.is_reported() {
            self.collector.state(LabelStrength::Loose, statement);
        }
        Some(1)
    }

    /// Whether nothing but a title comes before the current line.
    fn is_first(&self) -> bool {
        let is_title = |line: &Line| match line.kind {
            Kind::Rule | Kind::Heading(1) => true,
            _ => line.is_heading() && line.plain.contains("review"),
        };
        self.at <= 2 && self.context().topic == Topic::Untitled && self.outline.lines.iter().take(self.at).all(is_title)
    }
}

/// `| Verdict | PASS |`
pub fn in_row(line: &Line) -> Option<StatedVerdict> {
    let [label, value] = line.cells().try_into().ok()?;
    let is_verdict = statement::labelled(&plain(label), false) == Some((LabelStrength::Firm, ""));
    is_verdict.then(|| statement::read(&plain(value), LabelStrength::Firm)).flatten()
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
