//! Renders Markdown templates. Values are only ever data: nothing in them is expanded.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

use crate::model::text;

/// Enough for a hundred thousand findings. A stranger's template could otherwise run for ever.
const MOST_STEPS: u64 = 20_000_000;

/// Renders the template `name`, which may include the others.
pub fn render(
    templates: &BTreeMap<String, String>,
    name: &str,
    values: &impl Serialize,
) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(MOST_STEPS));
    // Otherwise a misspelt name would render as nothing.
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    environment.add_filter("fenced", |words: &str| text::fenced(words));
    environment.add_filter("data", |words: &str| text::fenced_as("DATA", words));
    environment.add_filter("listed", |items: Vec<String>| text::list(&items));
    environment.add_filter("line", |words: &str| text::excerpt(words, usize::MAX));
    environment.add_filter("quoted", |words: &str| {
        words.trim().lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    });
    for (name, source) in templates {
        environment.add_template(name, source)?;
    }
    environment.get_template(name)?.render(Serde(values))
}

/// Templates that are compiled in, by name.
pub fn embedded(templates: &[(&str, &str)]) -> BTreeMap<String, String> {
    templates.iter().map(|&(name, source)| (name.to_owned(), source.to_owned())).collect()
}
