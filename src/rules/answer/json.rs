//! A review given as JSON. Strings are relayed as their author meant them, with the escapes undone.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::collector::{Collector, Extent};
use super::entry::{Entry, Layout, Sign};
use super::form;
use super::location::{first_place, named_place, with_line};
use super::tag::{Tag, field_severity, tag_of};
use super::text::{cites_id, pattern, plain};
use super::topic::{Field, Topic};
use super::verdict::{self, LabelStrength, Stated};
use crate::model::review::{Review, Severity, Unreadable};

pattern!(CAMEL_HUMP = r"([a-z])([A-Z])");
pattern!(REVIEW_KEY = r#""(?:verdict|findings|severity)"\s*:"#);
pattern!(STRING = r#""(?:[^"\\]|\\.)*""#);

type JsonObject = Map<String, Value>;

fn parse(text: &str) -> Option<Value> {
    // A page that the answer was copied from may have turned its spaces into no-break ones.
    let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.replace('\u{a0}', " ")));
    parsed.ok().filter(|value: &Value| value.is_object() || value.is_array())
}

/// Returns `None` if the answer is not JSON.
pub fn read(text: &str) -> Option<Result<Review, Unreadable>> {
    let (value, mut collector) = (parse(text)?, Collector::default());
    let mut visitor = Visitor { is_embedded: false, collector: &mut collector, values: Vec::new() };
    visitor.visit("", &value, Topic::Other, 0);
    let values = visitor.values;
    // Of two equal keys the parser keeps the last, and the first may have held the complaint.
    let has_lost_a_key = STRING.find_iter(text).count() != STRING.find_iter(&value.to_string()).count();
    Some(collector.close(Sign::Weak, |taken, _| {
        let taken: HashSet<usize> = taken.iter().cloned().flatten().collect();
        let others = values.iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, words)| words.as_str());
        if has_lost_a_key { text.to_owned() } else { others.collect::<Vec<_>>().join("\n") }
    }))
}

/// Collects from a code block, if it holds a review. The block also stays among the answer's other words.
pub fn read_embedded(text: &str, collector: &mut Collector) {
    if let Some(value) = parse(text).filter(|_| REVIEW_KEY.is_match(text)) {
        Visitor { is_embedded: true, collector, values: Vec::new() }.visit("", &value, Topic::Other, 0);
    }
}

struct Visitor<'a> {
    /// The JSON stands in a code block, where it may be only an example.
    is_embedded: bool,
    collector: &'a mut Collector,
    /// Each value that says more than the form does, as `key: value`.
    values: Vec<String>,
}

impl Visitor<'_> {
    /// The parser refuses nesting beyond 128 levels, which bounds the recursion.
    fn visit(&mut self, key: &str, value: &Value, topic: Topic, depth: usize) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.visit(key, item, topic, depth + 1)),
            Value::Object(object) if depth > 0 && is_finding(object, topic) => {
                self.enter(key, value, finding(object), topic);
            }
            Value::Object(object) => {
                let parent = name_of(key);
                object.iter().for_each(|(key, value)| self.member(&parent, key, value, topic, depth));
            }
            Value::String(text) if text.trim().is_empty() || (topic.lists_findings() && form::is_none(text)) => {}
            Value::String(text) => self.enter(key, value, sentence(text), topic),
            Value::Number(_) if name_of(key).contains("confidence") => {}
            Value::Number(_) | Value::Bool(_) => _ = self.keep(key, value),
            Value::Null => {}
        }
    }

    fn member(&mut self, parent: &str, key: &str, value: &Value, outer: Topic, depth: usize) {
        let name = name_of(key);
        if let Value::String(word) = value
            && let Some((strength, stated, is_bare)) = verdict_in(&name, word, depth == 0)
            && (depth == 0 || (depth == 1 && matches!(parent, "" | "review") && strength == LabelStrength::Firm))
        {
            self.collector.state(if self.is_embedded { LabelStrength::Loose } else { strength }, stated);
            if !is_bare {
                self.keep(key, value);
            }
            return;
        }
        if cites_id(key) && !value.is_array() {
            let entry = value.as_object().map_or_else(|| sentence(&words_of(value)), finding);
            return self.enter(key, value, Entry { text: format!("{key}: {}", entry.text), ..entry }, outer);
        }
        match Topic::of_title(&name) {
            Some(Topic::Rating(subject)) => {
                let words = words_of(value);
                let is_form = words.is_empty() || form::is_good_rating(&words);
                let extent = if is_form { Extent::default() } else { self.keep(key, value) };
                self.collector.assess(subject, &words, &extent);
            }
            Some(topic) => self.visit(key, value, topic, depth + 1),
            None => self.visit(key, value, outer, depth + 1),
        }
    }

    fn keep(&mut self, key: &str, value: &Value) -> Extent {
        let words = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.values.push(format!("{key}: {words}"));
        if self.is_embedded { Extent::default() } else { (self.values.len() - 1..self.values.len()).into() }
    }

    fn enter(&mut self, key: &str, value: &Value, entry: Entry, topic: Topic) {
        let extent = self.keep(key, value);
        self.collector.enter(entry, topic, extent);
    }
}

/// The verdict that a member states, and whether its value is that word alone.
fn verdict_in(name: &str, value: &str, is_prominent: bool) -> Option<(LabelStrength, Stated, bool)> {
    // Codex's own review states its verdict in these words.
    let (name, value) = match (name, plain(value).as_str()) {
        ("overall correctness", "patch is correct") => ("verdict", "PASS"),
        ("overall correctness", "patch is incorrect") => ("verdict", "ISSUES"),
        _ => (name, value),
    };
    let (strength, _) = verdict::labelled(name, is_prominent).filter(|(_, rest)| rest.is_empty())?;
    let stated = verdict::read(&plain(value), strength)?;
    Some((strength, stated, matches!(stated, Stated::Clear(verdict) if form::is_verdict_word(value, verdict))))
}

fn name_of(key: &str) -> String {
    plain(&CAMEL_HUMP.replace_all(key, "$1 $2"))
}

fn field(object: &JsonObject, wanted: Field) -> Option<&Value> {
    object
        .iter()
        .find(|(key, value)| !value.is_null() && Field::named(&name_of(key)) == Some(wanted))
        .map(|(_, value)| value)
}

fn is_finding(object: &JsonObject, topic: Topic) -> bool {
    let is_group = |(key, value): (&String, &Value)| {
        cites_id(key) || (!value.is_string() && Topic::of_title(&name_of(key)).is_some_and(Topic::lists_findings))
    };
    let has_line = place_of(object).is_some_and(|place| first_place(&place).is_some());
    field(object, Field::Severity).is_some() || ((topic.lists_findings() || has_line) && !object.iter().any(is_group))
}

fn sentence(text: &str) -> Entry {
    Entry { text: text.to_owned(), tag: tag_of(text), location: first_place(text), layout: Layout::Element }
}

fn finding(object: &JsonObject) -> Entry {
    let severity = field(object, Field::Severity).and_then(|value| match value.as_u64() {
        Some(number) => Severity::ALL.into_iter().find(|severity| severity.name() == format!("P{number}")),
        None => field_severity(&plain(&words_of(value))),
    });
    let location = place_of(object);
    let is_carried = |key: &str| match Field::named(&name_of(key)) {
        Some(Field::Severity) => severity.is_some(),
        Some(Field::Location | Field::Line) => location.is_some(),
        _ => false,
    };
    let said: Vec<_> = object.iter().filter(|(key, value)| !is_carried(key) && !value.is_null()).collect();
    let text = match said.as_slice() {
        [] => Value::Object(object.clone()).to_string(),
        [(_, value)] => words_of(value),
        _ => said.iter().map(|(key, value)| format!("{key}: {}", words_of(value))).collect::<Vec<_>>().join("\n"),
    };
    let tag = severity.map(Tag::leading).or_else(|| tag_of(&words_of(field(object, Field::Text)?)));
    Entry { location: location.or_else(|| first_place(&text)), text, tag, layout: Layout::Element }
}

fn place_of(object: &JsonObject) -> Option<String> {
    let line = field(object, Field::Line).map(|line| match line {
        Value::Array(ends) => range(ends.iter()),
        Value::Object(ends) => range(ends.values()),
        _ => words_of(line),
    });
    match field(object, Field::Location)? {
        Value::Object(inner) => place_of(inner),
        path => Some(with_line(named_place(&words_of(path))?, line.as_deref())),
    }
}

fn range<'a>(ends: impl Iterator<Item = &'a Value>) -> String {
    let mut ends: Vec<_> = ends.map(words_of).collect();
    ends.dedup();
    ends.join("-")
}

fn words_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words_of).collect::<Vec<_>>().join("\n"),
        Value::Object(object) => object.values().map(words_of).collect::<Vec<_>>().join("\n"),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
