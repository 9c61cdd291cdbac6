//! Walks an answer from top to bottom, keeping track of the section it is in.

use super::extent::{self, field_of, opening_tag};
use super::json;
use super::ledger::{Context, Ledger, SoFar, Weight};
use super::location::first_place;
use super::outline::{BOLD_LEVEL, Kind, Line, Outline, is_fence};
use super::standing::Standing;
use super::statement::{self, Force, Statement};
use super::tag::{Position, grade, tag_of};
use super::text::{after_label, cited_id, pattern, plain, split_label, word_count};
use super::topic::{Field, Topic};
use super::wording::{self, Denial};
use crate::model::review::{Severity, Unreadable, Verdict};

pattern!(NUMBERED = r"^(?:#?[0-9]+[.):]|\[?[a-z][0-9]+\b)");
pattern!(BROKEN_OFF = r"(?:[,:(\[]|\b(?:and|but|the|however|except|although|because|that the))$|\[[^\]]*$");

pub fn read(outline: &Outline) -> Ledger {
    let mut walk =
        Walk { outline, at: 0, sections: Vec::new(), top: Context::new(Topic::Untitled), ledger: Ledger::default() };
    if json::read(outline.source, Force::Firm, &mut walk.ledger) {
        return walk.ledger;
    }
    while let Some(line) = outline.lines.get(walk.at) {
        walk.close_sections(|section| section.ends_at(line));
        walk.at += walk.step(line).max(1);
    }
    walk.close_sections(|_| true);
    if breaks_off(&outline.lines) {
        walk.ledger.doubt_a_pass(Unreadable::Unclear);
    }
    walk.ledger
}

/// Whether the answer stops where more had to follow.
fn breaks_off(lines: &[Line]) -> bool {
    let fences = lines.iter().filter(|line| line.kind == Kind::Code && is_fence(line.text)).count();
    let Some(last) = lines.last() else { return false };
    let is_bare_title = matches!(last.kind, Kind::Heading(level) if level < BOLD_LEVEL)
        && statement::alone(&last.plain).is_none()
        && statement::labelled(&last.plain, true).is_none_or(|(_, value)| value.is_empty())
        && wording::denial(&last.plain).is_none();
    let is_bare_item = last.kind == Kind::Item && last.text.is_empty();
    is_bare_title || is_bare_item || if last.is_shown() { fences % 2 == 1 } else { BROKEN_OFF.is_match(&last.plain) }
}

struct Section {
    reach: Reach,
    context: Context,
    /// The index of its title's line.
    title: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// To the next heading of this level or above.
    Heading(u8),
    /// `Label:` reaches to the next heading or label.
    Label,
    /// `Label: value` reaches to the next paragraph.
    Paragraph,
    /// An item at this depth covers what is nested in it.
    Item(usize),
}

impl Section {
    fn ends_at(&self, line: &Line) -> bool {
        let starts_paragraph = line.kind == Kind::Text && line.opens && line.depth == 0;
        match (self.reach, line.kind) {
            (Reach::Heading(own), Kind::Heading(level)) if level <= own && level < BOLD_LEVEL => true,
            (Reach::Heading(level), _) if level < BOLD_LEVEL => false,
            // A bold line below `Findings:` may well be a finding's title.
            (Reach::Heading(_) | Reach::Label, Kind::Heading(BOLD_LEVEL)) => !self.holds_entries(),
            (_, Kind::Heading(_)) => true,
            (Reach::Item(depth), kind) => line.depth < depth + usize::from(kind == Kind::Item),
            (Reach::Paragraph, _) => starts_paragraph,
            // Prose after a list of checks is no longer part of it.
            _ => starts_paragraph && self.context.topic == Topic::Checks,
        }
    }

    fn holds_entries(&self) -> bool {
        self.context.topic.lists_findings() || self.context.topic.looks_back()
    }
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    at: usize,
    sections: Vec<Section>,
    /// The context outside every section.
    top: Context,
    ledger: Ledger,
}

impl<'a> Walk<'a> {
    /// Reads what starts at this line, and says how many lines that was.
    fn step(&mut self, line: &'a Line<'a>) -> usize {
        match line.kind {
            Kind::Rule => 1,
            Kind::Code | Kind::Quote => self.exhibit(line),
            Kind::TableHead | Kind::Row => self.table(line),
            Kind::Heading(_) | Kind::Item | Kind::Text => {
                self.verdict(line).or_else(|| self.title(line)).unwrap_or_else(|| self.entry(line))
            }
        }
    }

    fn rest(&self) -> &'a [Line<'a>] {
        self.outline.lines.get(self.at..).unwrap_or_default()
    }

    fn previous(&self) -> Option<&'a Line<'a>> {
        self.outline.lines.get(self.at.checked_sub(1)?)
    }

    fn context(&self) -> Context {
        self.sections.last().map_or(self.top, |section| section.context)
    }

    fn open(&mut self, line: &Line, topic: Topic, has_value: bool) {
        let reach = match line.kind {
            Kind::Heading(level) => Reach::Heading(level),
            Kind::Item if self.rest().get(1).is_some_and(|next| next.depth >= line.depth) || has_value => {
                Reach::Item(line.depth)
            }
            _ if has_value => Reach::Paragraph,
            _ => Reach::Label,
        };
        if !matches!(reach, Reach::Item(_)) {
            self.close_sections(|section| !matches!(section.reach, Reach::Heading(level) if level < BOLD_LEVEL));
        }
        // An assessment ends where anything else begins, even at a deeper level.
        self.close_sections(|section| matches!(section.context.topic, Topic::Assessment(_)));
        self.sections.push(Section { reach, context: Context::new(topic), title: self.at });
    }

    fn close_sections(&mut self, ends: impl Fn(&Section) -> bool) {
        while let Some(section) = self.sections.pop_if(|section| ends(section)) {
            if let Topic::Assessment(subject) = section.context.topic {
                let mut lines = self.outline.lines.get(section.title..self.at).unwrap_or_default();
                while let [before @ .., Line { kind: Kind::Rule, .. }] = lines {
                    lines = before;
                }
                let text = match lines {
                    [title, body @ ..] if after_label(title.text).is_empty() => self.outline.whole(body),
                    [title, ..] => self.outline.starting_with(after_label(title.text), lines),
                    [] => "",
                };
                // The marker of a lone bullet is not among the reviewer's words.
                let lone = text.strip_prefix("- ").filter(|item| !item.contains("\n-"));
                self.ledger.assess(subject, lone.unwrap_or(text));
            }
        }
    }

    /// Whether the line before presents this one as somebody else's words.
    fn is_reported(&self) -> bool {
        self.previous().is_some_and(|line| {
            let looks_back = line.is_heading() && Topic::of_title(&line.plain) == Some(Topic::Earlier);
            looks_back || (line.plain.ends_with(':') && wording::introduces_exhibit(&line.plain))
        })
    }

    /// Whether nothing but a title comes before this line.
    fn is_first(&self) -> bool {
        let is_title = |line: &Line| line.kind == Kind::Rule || (line.is_heading() && line.plain.contains("review"));
        let is_top_heading = |line: &Line| line.kind == Kind::Heading(1);
        self.at <= 2
            && self.context().topic == Topic::Untitled
            && self.outline.lines.iter().take(self.at).all(|line| is_title(line) || is_top_heading(line))
    }

    fn verdict(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let topic = self.context().topic;
        let labelled = statement::labelled(&line.plain, line.is_heading() || self.is_first());
        let late = || statement::labelled_late(&line.plain).filter(|_| line.depth == 0 && opening_tag(line).is_none());
        let Some((force, value)) = labelled.or_else(|| Some((Force::Firm, late()?))) else {
            return self.bare_verdict(line);
        };
        let below = self.rest().get(1).filter(|next| value.is_empty() && !next.is_shown() && !names_section(next));
        let below = below.filter(|next| statement::labelled(&next.plain, false).is_none());
        let statement = statement::read(below.map_or(value, |next| &next.plain), force);
        let is_side_conclusion = force == Force::Loose
            && !line.is_heading()
            && (line.depth > 0 || matches!(topic, Topic::Checks | Topic::Assessment(_)));
        let is_rating = matches!(topic, Topic::Assessment(_)) && !line.is_heading() && statement.is_none();
        let is_inconclusive = force == Force::Loose && statement.is_none();
        if is_inconclusive
            || is_rating
            || ((is_side_conclusion || line.is_nested()) && statement.is_none_or(Statement::passes))
        {
            return None;
        }
        match statement {
            _ if self.is_reported() => {}
            Some(statement) => self.ledger.state(force, statement),
            None if !value.is_empty() && wording::denial(value).is_none() => {
                self.ledger.doubt_a_pass(Unreadable::Unclear)
            }
            None => {}
        }
        self.open(line, Topic::Verdict, !value.is_empty());
        let below = below.filter(|_| statement.is_some());
        let said = below.unwrap_or(line);
        self.ledger.overhear_closely(&said.plain);
        if tag_of(said.text)
            .is_some_and(|tag| tag.position > Position::Incidental && tag.severity < Some(Severity::StyleOnly))
            || (first_place(said.text).is_some() && wording::complains(&said.plain))
        {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        self.hear_wrapped_condition(said, usize::from(below.is_some()));
        Some(1 + usize::from(below.is_some()))
    }

    /// A condition on a pass may continue on the next line of its paragraph.
    fn hear_wrapped_condition(&mut self, said: &Line, offset: usize) {
        let next = self.rest().get(offset + 1).filter(|next| next.kind == Kind::Text && !next.opens);
        if let Some(next) = next.filter(|next| next.text.starts_with(|c: char| c.is_lowercase() || c == '('))
            && !said.plain.ends_with('.')
            && statement::read(&format!("pass - {}", next.plain), Force::Firm) == Some(Statement::Hedged)
        {
            self.ledger.doubt_a_pass(Unreadable::Unclear);
        }
    }

    fn bare_verdict(&mut self, line: &Line) -> Option<usize> {
        let statement = statement::alone(&line.plain).filter(|_| !names_section(line) && !line.is_nested())?;
        let topic = self.context().topic;
        if self.is_first() || topic == Topic::Verdict {
            self.ledger.state(Force::Firm, statement);
            self.hear_wrapped_condition(line, 0);
        } else if statement == Statement::PassWithRemarks {
            self.ledger.expect_findings();
        } else if statement != Statement::Plain(Verdict::Pass) && !self.is_reported() {
            self.ledger.doubt_a_pass(Unreadable::Contradictory);
        }
        Some(1)
    }

    /// Opens a section if the line is a heading, a label or an introduction, and not a finding.
    fn title(&mut self, line: &'a Line<'a>) -> Option<usize> {
        let outer = self.context().topic;
        let (label, value) = split_label(&line.plain).unwrap_or(("", &line.plain));
        let introduces = line.plain.ends_with(':') && self.rest().get(1).is_some_and(|next| !next.is_shown());
        let has_children = self.rest().get(1).is_some_and(|next| next.is_nested() && next.depth >= line.depth);
        let is_bare = match line.kind {
            Kind::Heading(_) => true,
            Kind::Item => has_children && value.is_empty(),
            _ => value.is_empty() && (introduces || (!line.plain.ends_with('.') && word_count(label) <= 3)),
        };
        let is_specific = || cited_id(&line.plain).is_some() || first_place(line.text).is_some();
        let is_numbered_entry = (outer.lists_findings() || outer.looks_back())
            && (line.numbered || NUMBERED.is_match(&line.plain))
            && word_count(&line.plain) > 2;
        let is_tagged =
            || opening_tag(line).is_some_and(|tag| word_count(&tag.rest) > 2 && tag.position == Position::Leading);
        let of_title =
            (is_bare && !is_numbered_entry && !is_specific() && !is_tagged()).then(|| Topic::of_title(&line.plain));

        if let Some(topic) = of_title.flatten().filter(|topic| self.may_open(line, *topic)) {
            self.open(line, within(outer, topic), false);
            self.ledger.overhear_closely(&line.plain);
            return Some(1);
        }
        if !value.is_empty() && self.labelled_value(line, label, value) {
            return Some(1);
        }
        if line.is_heading() {
            if self.heads_an_entry(line) {
                return None;
            }
            let inherits =
                outer.lists_findings() || outer.looks_back() || matches!(outer, Topic::Checks | Topic::Notes);
            let is_part = line.kind == Kind::Heading(BOLD_LEVEL) && outer != Topic::Untitled;
            if !is_part && !matches!(outer, Topic::Assessment(_)) {
                self.open(line, if inherits { outer } else { Topic::Untitled }, false);
            }
            if wording::denial(&line.plain).is_some() || (is_part && !outer.lists_findings()) {
                return None;
            }
        } else if introduces && line.kind == Kind::Text && opening_tag(line).is_none() && !is_specific() {
            let denies = self.context().so_far == SoFar::Denied || wording::denial(&line.plain) == Some(Denial::Total);
            match Topic::of_introduction(&line.plain).or(denies.then_some(Topic::Notes)) {
                Some(topic) if !matches!(outer, Topic::Assessment(_)) => self.open(line, within(outer, topic), false),
                _ => {}
            }
        } else if !(line.kind == Kind::Item && self.only_groups(line)) {
            return None;
        }
        self.ledger.overhear_closely(&line.plain);
        Some(1)
    }

    /// A loose title must not carry a list of findings off into praise, nor cut an assessment short.
    fn may_open(&self, line: &Line, topic: Topic) -> bool {
        let is_minor = !matches!(line.kind, Kind::Heading(level) if level < BOLD_LEVEL);
        match (self.context().topic, topic) {
            (Topic::Assessment(_), Topic::Checks | Topic::Notes) => !is_minor,
            (Topic::Findings(_), Topic::Checks | Topic::Notes | Topic::Assessment(_)) => {
                line.kind != Kind::Item
                    && !self.body().any(|line| field_of(line) == Some(Field::Severity) && line.depth == 0)
            }
            _ => true,
        }
    }

    /// Reads `Findings: none` and `Validation: weak`. Says whether the line is done with.
    fn labelled_value(&mut self, line: &Line, label: &str, value: &str) -> bool {
        let outer = self.context();
        let topic = match Topic::of_title(label) {
            Some(topic @ Topic::Assessment(_))
                if line.kind != Kind::Item || label.contains(' ') || !outer.topic.lists_findings() =>
            {
                let is_a_check = outer.topic == Topic::Checks && !label.contains(' ');
                if !is_a_check && outer.topic != topic {
                    self.open(line, topic, true);
                }
                return false;
            }
            Some(topic @ Topic::Findings(_))
                if grade(label).is_none() && field_of(line).is_none() || label == "问题" =>
            {
                topic
            }
            Some(topic @ Topic::Earlier) if line.kind != Kind::Item => topic,
            _ => return false,
        };
        if matches!(outer.topic, Topic::Checks | Topic::Assessment(_)) && line.kind == Kind::Item {
            return false;
        }
        self.open(line, topic, true);
        let so_far = match wording::denial(value) {
            Some(Denial::Total) => SoFar::Denied,
            Some(Denial::Partial) => SoFar::Answered,
            None if wording::is_count(value) && topic.lists_findings() => {
                self.ledger.expect_findings();
                SoFar::Nothing
            }
            _ => return false,
        };
        if let Some(section) = self.sections.last_mut() {
            section.context.so_far = so_far;
        }
        self.ledger.overhear_closely(value);
        true
    }

    /// The lines from below this one to the next heading. A dozen tell enough, and keep the walk linear.
    fn body(&self) -> impl Iterator<Item = &'a Line<'a>> + use<'a> {
        self.rest().iter().skip(1).take(12).take_while(|line| !line.is_heading() || field_of(line).is_some())
    }

    /// Whether a heading is the title of one finding, and not of a group of them.
    fn heads_an_entry(&self, line: &Line) -> bool {
        let topic = self.context().topic;
        let first = self.body().next();
        let has_fields = first.is_some_and(|first| field_of(first).is_some());
        if opening_tag(line).is_some() || cited_id(&line.plain).is_some() {
            return true;
        }
        if first.is_some_and(|first| first.kind == Kind::Item && !has_fields && opening_tag(first).is_some()) {
            return false;
        }
        let is_graded =
            self.body().any(|line| field_of(line) == Some(Field::Severity) && line.depth <= usize::from(has_fields));
        let starts_record = first.is_some_and(|first| field_of(first) == Some(Field::Id));
        let is_denied =
            first.is_some_and(|first| wording::denial(&first.plain).is_some() || wording::approves(&first.plain));
        let is_particular = NUMBERED.is_match(&line.plain) || has_fields || first_place(line.text).is_some();
        let is_sentence = word_count(&line.plain) > 3 && wording::denial(&line.plain).is_none();
        let is_listed = topic.lists_findings() || topic.looks_back();
        !starts_record && (is_graded || (is_listed && !is_denied && (is_particular || is_sentence)))
    }

    /// Whether an item only names a file or a theme for the findings nested in it.
    fn only_groups(&self, line: &Line) -> bool {
        let child = self.rest().get(1).filter(|next| next.kind == Kind::Item && next.depth > line.depth);
        child.is_some_and(|child| field_of(child).is_none() && opening_tag(child).is_some())
            && word_count(&line.plain) <= 4
            && opening_tag(line).is_none()
    }

    fn entry(&mut self, head: &Line) -> usize {
        let (rest, context) = (self.rest(), self.context());
        let mut length = extent::length(rest);
        if head.is_heading() && self.sections.last().is_some_and(|section| section.title == self.at) {
            length = 1;
        }
        let Some(mut entry) = extent::entry(self.outline, &rest[..length]) else { return 1 };
        let weight = entry.weight(context);
        let blocks = entry.severity(context.topic) != Severity::StyleOnly;
        if matches!(weight, Weight::Finding | Weight::Likely) && blocks {
            let more = extent::overflow(head, entry.tag.is_some(), &rest[length..]);
            if more > 0 {
                length += more;
                entry = extent::entry(self.outline, &rest[..length]).unwrap_or(entry);
            }
        } else if rest[1..length].iter().any(|line| {
            !line.is_shown()
                && line.text.contains('[')
                && opening_tag(line).is_some_and(|tag| tag.severity < Some(Severity::StyleOnly))
        }) {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        if length == rest.len() && BROKEN_OFF.is_match(&entry.plain) && word_count(&entry.plain) <= 2 {
            self.ledger.state(Force::Firm, Statement::Hedged);
        }
        let context = self.sections.last_mut().map_or(&mut self.top, |section| &mut section.context);
        self.ledger.enter(entry, weight, context);
        length
    }

    fn table(&mut self, head: &Line) -> usize {
        let rest = self.rest();
        let length = 1 + rest.iter().skip(1).take_while(|line| line.kind == Kind::Row).count();
        let titles: Vec<String> = head.cells().into_iter().map(plain).collect();
        let columns: Vec<_> = titles.iter().map(|title| Field::named(title)).collect();
        let lists_checks =
            titles.iter().any(|title| matches!(title.as_str(), "check" | "result" | "criterion" | "count"));
        for line in &rest[..length] {
            if let [label, value] = line.cells().as_slice()
                && let Some((Force::Firm, "")) = statement::labelled(&plain(label), false)
                && let Some(statement) = statement::read(&plain(value), Force::Firm)
            {
                self.ledger.state(Force::Firm, statement);
            } else if line.kind == Kind::Row {
                let entry = extent::row(&columns, line);
                let mut aside = Context::new(Topic::Checks);
                let context = self.sections.last_mut().map_or(&mut self.top, |section| &mut section.context);
                let context = if lists_checks && !context.topic.looks_back() { &mut aside } else { context };
                let weight = entry.weight(*context);
                self.ledger.enter(entry, weight, context);
            }
        }
        length
    }

    /// Code or a quotation outside any finding. It may be the review itself, as JSON, or hide a finding.
    fn exhibit(&mut self, first: &Line) -> usize {
        let rest = self.rest();
        let length = rest.iter().take_while(|line| line.kind == first.kind).count();
        let block = &rest[..length];
        let context = self.context();
        if self.is_reported() && !context.topic.lists_findings() {
            return length;
        }
        if let [_, inside @ .., _] = block
            && is_fence(first.text)
            && json::read(self.outline.whole(inside), Force::Loose, &mut self.ledger)
        {
            return length;
        }
        let is_introduced =
            self.previous().is_some_and(|line| line.plain.ends_with(':')) && !context.topic.lists_findings();
        let is_settled = |line: &Line| Standing::of(line.text, &line.plain, Topic::Earlier) == Standing::Settled;
        let is_answered = first.kind == Kind::Quote && rest.get(length).is_some_and(is_settled);
        let is_tagged = |line: &Line| {
            tag_of(line.text.trim_start_matches(['>', '-', '*', ' ']))
                .is_some_and(|tag| tag.position == Position::Leading)
        };
        let stands_for_findings = context.topic.lists_findings()
            && context.so_far == SoFar::Nothing
            && !block.iter().any(|line| wording::denial(line.plain.trim_start_matches('>')).is_some());
        if !is_introduced && !is_answered && (stands_for_findings || block.iter().any(is_tagged)) {
            self.ledger.doubt_a_pass(Unreadable::UnlistedFindings);
        }
        length
    }
}

/// `## Issues` is a title, though `ISSUES` is a verdict.
fn names_section(line: &Line) -> bool {
    let is_shouted = !line.text.contains(char::is_lowercase) && statement::alone(&line.plain).is_some();
    line.is_heading() && !is_shouted && Topic::of_title(&line.plain).is_some()
}

/// What a title means below another: `Critical` under `Resolved` lists nothing new.
fn within(outer: Topic, inner: Topic) -> Topic {
    match (outer, inner) {
        (Topic::Findings(severity), Topic::Findings(None)) if severity != Some(Severity::StyleOnly) => outer,
        _ => inner,
    }
}
