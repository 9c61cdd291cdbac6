//! Renders Markdown templates. Values are only ever data: nothing in them is expanded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use regex::Regex;
use serde::Serialize;

use super::markdown;
use crate::model::text;

/// Enough for a hundred thousand findings. A stranger's template could otherwise run for ever.
const MOST_STEPS: u64 = 20_000_000;

/// Renders the template `name`, which may include the others. An error quotes the expression at fault.
pub fn render(templates: &BTreeMap<String, String>, name: &str, values: &impl Serialize) -> anyhow::Result<String> {
    try_render(templates, name, values).map_err(|error| {
        let causes = std::iter::successors(Some(&error), |error| std::error::Error::source(*error)?.downcast_ref());
        let cause = causes.last().unwrap_or(&error);
        match cause.name().and_then(|name| templates.get(name)?.get(cause.range()?)) {
            Some(words) => anyhow::anyhow!("`{}`: {cause}", text::excerpt(words, 80)),
            None => anyhow::anyhow!("{cause}"),
        }
    })
}

fn try_render(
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
    environment.add_filter("code", |words: &str| markdown::code(words));
    environment.add_filter("block", |words: &str| markdown::block(words));
    environment.add_filter("inert", |words: &str| markdown::inert(words));
    environment.add_filter("opening", |words: &str| text::excerpt(words, 100));
    environment.add_filter("quoted", |words: &str| {
        words.trim().lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    });
    for (name, source) in templates {
        environment.add_template(name, source)?;
    }
    environment.get_template(name)?.render(Serde(values))
}

/// Refuses mistakes by which a custom template would send less than it seems to.
pub fn check_nothing_is_lost(name: &str, source: &str, built_in: &BTreeMap<String, String>) -> anyhow::Result<()> {
    static PARENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\{%-?\s*extends\s+["']builtin/([\w.-]+)"#).expect("constant pattern"));
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{%-?\s*block\s+(\w+)").expect("constant pattern"));
    static NO_TEXT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\{#.*?#\}|\{%-?\s*(block|macro|set)\b.*end(block|macro|set)[^%]*%\}|\{%.*?%\}")
            .expect("constant pattern")
    });
    // A section that is only sometimes sent may be turned off.
    let is_optional = built_in.get(name).is_some_and(|original| original.starts_with("{%"));
    ensure!(is_optional || !source.trim().is_empty(), "it is empty, so its request would say nothing");
    let Some(parent) = PARENT.captures(source).and_then(|found| built_in.get(&found[1])) else { return Ok(()) };
    let blocks = |text| BLOCK.captures_iter(text).map(|found| found[1].to_owned()).collect::<Vec<_>>();
    let known = blocks(parent);
    if let Some(unknown) = blocks(source).into_iter().find(|name| !known.contains(name)) {
        bail!("the built-in template has no block `{unknown}`; its blocks are [{}]", known.join(", "));
    }
    let outside = NO_TEXT.replace_all(source, "");
    ensure!(outside.trim().is_empty(), "`{}` is outside every block, so it is not sent", text::excerpt(&outside, 60));
    Ok(())
}

/// Templates that are compiled in, by name.
pub fn embedded(templates: &[(&str, &str)]) -> BTreeMap<String, String> {
    templates.iter().map(|&(name, source)| (name.to_owned(), source.to_owned())).collect()
}
