//! A review given as JSON. Strings are relayed as their author meant them, with the escapes undone.

use serde_json::{Map, Value};

use super::entry::{Context, Entry, Form};
use super::ledger::Ledger;
use super::location::{first_place, named_place, with_line};
use super::statement::{self, Force};
use super::tag::{Tag, field_severity, tag_of};
use super::text::{cited_id, pattern, plain};
use super::topic::{Field, Topic};
use crate::model::review::{Severity, Unreadable};

pattern!(CAMEL_HUMP = r"([a-z])([A-Z])");
pattern!(FINDINGS_KEY = r#""(?:verdict|findings)"\s*:"#);

type Object = Map<String, Value>;

/// Enters the text in the ledger if it is a review in JSON, and says whether it was.
pub fn read(text: &str, force: Force, ledger: &mut Ledger) -> bool {
    // A page that the answer was copied from may have turned its spaces into no-break ones.
    let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.replace('\u{a0}', " ")));
    let Ok(value @ (Value::Object(_) | Value::Array(_))) = parsed else { return false };
    let is_review = force == Force::Firm || FINDINGS_KEY.is_match(text) || text.contains("\"severity\"");
    if is_review {
        // Of two equal keys the parser keeps the last, and the first may have held the bad news.
        if FINDINGS_KEY.find_iter(text).count() > 2 {
            ledger.doubt_a_pass(Unreadable::Contradictory);
        }
        Reader { force, ledger }.visit(&value, Topic::Untitled, 0);
    }
    is_review
}

struct Reader<'a> {
    force: Force,
    ledger: &'a mut Ledger,
}

impl Reader<'_> {
    /// The parser refuses nesting beyond 128 levels, which bounds the recursion.
    fn visit(&mut self, value: &Value, topic: Topic, depth: usize) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.visit(item, topic, depth + 1)),
            Value::Object(object) if depth > 0 && is_finding(object, topic) => self.enter(finding(object), topic),
            Value::Object(object) => object.iter().for_each(|(key, value)| self.member(key, value, topic, depth)),
            Value::String(text) => self.enter(sentence(text), topic),
            Value::Number(count) if topic.lists_findings() && count.as_u64() != Some(0) => {
                self.ledger.expect_findings()
            }
            _ => {}
        }
    }

    fn member(&mut self, key: &str, value: &Value, outer: Topic, depth: usize) {
        let name = name_of(key);
        if let Some((force, "")) = statement::labelled(&name, depth == 0)
            && let Value::String(word) = value
            && (depth == 0 || (depth == 1 && outer == Topic::Untitled && force == Force::Firm))
            && let Some(statement) = statement::read(&plain(word), force)
        {
            self.ledger.state(if self.force == Force::Firm { force } else { Force::Loose }, statement);
            self.ledger.overhear_closely(&plain(word));
            return;
        }
        if cited_id(key).is_some() && !value.is_array() {
            let keyed =
                value.as_object().cloned().unwrap_or_else(|| Object::from_iter([("text".into(), value.clone())]));
            let identified = std::iter::once(("id".to_owned(), key.into())).chain(keyed).collect();
            return self.enter(finding(&identified), outer);
        }
        match Topic::of_title(&name) {
            Some(Topic::Assessment(subject)) => self.ledger.assess(subject, &words_of(value)),
            _ if matches!(name.as_str(), "conditions" | "error") && !words_of(value).is_empty() => {
                self.ledger.doubt_a_pass(Unreadable::Unclear);
            }
            Some(topic) => self.visit(value, topic, depth + 1),
            None if name == "review" => self.visit(value, outer, depth + 1),
            None if outer == Topic::Untitled => self.visit(value, Topic::Notes, depth + 1),
            None => self.visit(value, outer, depth + 1),
        }
    }

    fn enter(&mut self, entry: Entry, topic: Topic) {
        let context = Context::new(topic);
        let weight = entry.weight(context);
        self.ledger.enter(entry, weight, context);
    }
}

fn name_of(key: &str) -> String {
    plain(&CAMEL_HUMP.replace_all(key, "$1 $2"))
}

fn field(object: &Object, wanted: Field) -> Option<&Value> {
    object
        .iter()
        .find(|(key, value)| !value.is_null() && Field::named(&name_of(key)) == Some(wanted))
        .map(|(_, value)| value)
}

fn is_finding(object: &Object, topic: Topic) -> bool {
    let is_group = |(key, value): (&String, &Value)| {
        cited_id(key).is_some()
            || (!value.is_string() && Topic::of_title(&name_of(key)).is_some_and(Topic::lists_findings))
    };
    let is_listed = topic.lists_findings() || topic.looks_back();
    field(object, Field::Severity).is_some() || (is_listed && !object.iter().any(is_group))
}

fn sentence(text: &str) -> Entry {
    Entry {
        form: Form::Listed,
        text: text.to_owned(),
        plain: plain(text),
        tag: tag_of(text),
        location: first_place(text),
    }
}

fn finding(object: &Object) -> Entry {
    let severity = field(object, Field::Severity).map(|value| match value.as_u64() {
        Some(number) => Severity::ALL.into_iter().find(|severity| severity.name() == format!("P{number}")),
        None => field_severity(&plain(&words_of(value))),
    });
    let location = place_of(object);
    let is_carried = |key: &str| match Field::named(&name_of(key)) {
        Some(Field::Severity) => severity.flatten().is_some(),
        Some(Field::Location | Field::Line) => location.is_some(),
        _ => false,
    };
    let said: Vec<_> = object.iter().filter(|(key, value)| !is_carried(key) && !value.is_null()).collect();
    let text = match said.as_slice() {
        [] => Value::Object(object.clone()).to_string(),
        [(_, value)] => words_of(value),
        _ => said.iter().map(|(key, value)| format!("{key}: {}", words_of(value))).collect::<Vec<_>>().join("\n"),
    };
    let words = plain(&text.replace('\n', ". "));
    let tag = match severity {
        Some(severity) => Some(Tag::leading(severity, &words)),
        None => field(object, Field::Claim).and_then(|claim| tag_of(&words_of(claim))),
    };
    Entry { form: Form::Listed, location: location.or_else(|| first_place(&text)), text, plain: words, tag }
}

fn place_of(object: &Object) -> Option<String> {
    let line = field(object, Field::Line).map(|line| match line {
        Value::Array(ends) => ends.iter().map(words_of).collect::<Vec<_>>().join("-"),
        Value::Object(ends) => ends.values().map(words_of).collect::<Vec<_>>().join("-"),
        _ => words_of(line),
    });
    match field(object, Field::Location)? {
        Value::Object(inner) => place_of(inner),
        path => Some(with_line(named_place(&words_of(path))?, line.as_deref())),
    }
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
