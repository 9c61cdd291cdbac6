//! The places in which a verdict word counts.

use super::Walk;
use super::extent::opening_tag;
use crate::model::review::Unreadable;
use crate::verdict::location::first_place;
use crate::verdict::outline::{Kind, Line};
use crate::verdict::statement::{self, Force, Statement};

use crate::verdict::text::plain;
use crate::verdict::topic::Topic;
use crate::verdict::wording;

impl<'a> Walk<'a> {
    /// Reads a verdict that starts at the current line, and says how many lines it took.
    pub(super) fn verdict(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let labelled = statement::labelled(&line.plain, line.is_heading() || self.is_first());
        let late = || statement::labelled_late(&line.plain).filter(|_| line.depth == 0 && opening_tag(line).is_none());
        match labelled.or_else(|| Some((Force::Firm, late()?))) {
            Some((force, value)) => self.labelled_verdict(line, force, value),
            None => self.bare_verdict(line),
        }
    }

    fn labelled_verdict(&mut self, line: &Line, force: Force, value: &str) -> Option<usize> {
        let below = self.next().filter(|next| value.is_empty() && may_be_value(next));
        let statement = statement::read(below.map_or(value, |next| &next.plain), force);
        let topic = self.context().topic;
        let is_in_assessment = matches!(topic, Topic::Assessment(_)) && !line.is_heading();
        let is_in_aside = is_in_assessment || (!line.is_heading() && (line.depth > 0 || topic == Topic::Checks));
        let is_side_conclusion = line.is_nested() || (force == Force::Loose && is_in_aside);
        let counts = match statement {
            Some(statement) => !(is_side_conclusion && statement.passes()),
            None => force == Force::Firm && !is_side_conclusion && !is_in_assessment,
        };
        if !counts {
            return None;
        }
        let below = below.filter(|_| statement.is_some());
        let length = 1 + usize::from(below.is_some());
        if self.is_reported() {
            return Some(length);
        }
        match statement {
            Some(statement) => self.ledger.state(force, statement),
            None if value.is_empty() || wording::denial(value).is_some() => {}
            None => self.ledger.doubt_a_pass(Unreadable::Unclear),
        }
        self.open(line, Topic::Verdict, !value.is_empty());
        self.weigh_comment(below.unwrap_or(line), self.rest().get(length));
        Some(length)
    }

    /// A word alone states the verdict on the first line or under its heading. Elsewhere it can only spoil a pass.
    fn bare_verdict(&mut self, line: &Line) -> Option<usize> {
        let statement = statement::alone(&line.plain).filter(|_| !names_section(line) && !line.is_nested())?;
        if self.is_first() || self.context().topic == Topic::Verdict {
            self.ledger.state(Force::Firm, statement);
            self.weigh_comment(line, self.next());
        } else if statement == Statement::PassWithRemarks {
            self.ledger.expect_findings();
        } else if !statement.passes() && !self.is_reported() {
            self.ledger.doubt_a_pass(Unreadable::Contradictory);
        }
        Some(1)
    }

    /// What follows the verdict word may hold a finding, or a condition that wraps onto the next line.
    fn weigh_comment(&mut self, said: &Line, next: Option<&Line>) {
        self.ledger.overhear_closely(&said.plain);
        let is_tagged = said.tag().is_some_and(|tag| tag.blocks() && wording::denial(&tag.rest).is_none());
        if is_tagged || (first_place(said.text).is_some() && wording::complains(&said.plain)) {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        let goes_on =
            |next: &&Line| next.kind == Kind::Text && next.text.starts_with(|c: char| c.is_lowercase() || c == '(');
        if next.filter(goes_on).is_some_and(|next| statement::sets_condition(&next.plain)) {
            self.ledger.doubt_a_pass(Unreadable::Unclear);
        }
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
pub fn in_row(line: &Line) -> Option<Statement> {
    let [label, value] = line.cells().try_into().ok()?;
    let is_verdict = statement::labelled(&plain(label), false) == Some((Force::Firm, ""));
    is_verdict.then(|| statement::read(&plain(value), Force::Firm)).flatten()
}

fn may_be_value(line: &Line) -> bool {
    !line.is_shown() && !names_section(line) && statement::labelled(&line.plain, false).is_none()
}

/// `## Issues` is a title, though `ISSUES` is a verdict.
fn names_section(line: &Line) -> bool {
    let is_shouted = !line.text.contains(char::is_lowercase) && statement::alone(&line.plain).is_some();
    line.is_heading() && !is_shouted && Topic::of_title(&line.plain).is_some()
}
