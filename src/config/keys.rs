//! Finds keys that are no setting, and what was probably meant. The schema says which keys there are.

use anyhow::{Result, bail};
use serde_json::Value;
use toml::Table;

use crate::agent::Runners;
use crate::model::text::excerpt;

/// Below this, two words have too little in common for one to be a slip for the other.
const LIKENESS: f64 = 0.8;
const LONGEST_KEY: usize = 64;

pub(super) fn check(table: &Table) -> Result<()> {
    let schema = super::schema::schema();
    check_below("", table, &schema, &schema)
}

fn check_below(prefix: &str, table: &Table, shape: &Value, schema: &Value) -> Result<()> {
    for (key, value) in table {
        let named_freely = shape.get("additionalProperties").filter(|it| it.is_object());
        match (shape["properties"].get(key).or(named_freely), shape["properties"].as_object()) {
            (Some(inner), _) => {
                value
                    .as_table()
                    .map(|table| check_below(&format!("{prefix}{key}."), table, inner, schema))
                    .transpose()?;
            }
            (None, Some(known)) => {
                let advice = match closest(key, known.keys().map(String::as_str)) {
                    // TOML reads the dot in a model's name as the start of a table within a table.
                    _ if prefix.starts_with("prices.") && value.is_table() => {
                        "quote a name that has a dot, as in [prices.\"gpt-5.1\"]".to_owned()
                    }
                    _ if schema["properties"].get(key).is_some() => "move it above the first [table]".to_owned(),
                    Some(meant) => format!("did you mean `{prefix}{meant}`?"),
                    None => format!("use one of {}", known.keys().cloned().collect::<Vec<_>>().join(", ")),
                };
                bail!("`{prefix}{}` is no setting; {advice}", excerpt(key, LONGEST_KEY));
            }
            // No table belongs here, which is for the reader of the value to say.
            (None, None) => {}
        }
    }
    Ok(())
}

/// A question to add to an error, if a table that describes no new agent is named almost like a built-in one.
pub(super) fn misspelt_runner(overrides: &Table) -> Option<String> {
    let built_in = Runners::load(&Table::new()).ok()?;
    let (name, _) = overrides.iter().find(|(name, it)| built_in.get(name).is_err() && it.get("process").is_none())?;
    let meant = closest(name, built_in.iter().map(|runner| runner.name.as_str()))?;
    Some(format!("; did you mean `runners.{meant}`?"))
}

fn closest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |word: &str| word.to_lowercase().chars().filter(|c| c.is_alphanumeric()).take(LONGEST_KEY).collect();
    let word: String = letters(word);
    // `webhook` is far from `notify_webhook` by its letters alone.
    let least = |known: &str| if known.split('_').any(|part| part == word) { LIKENESS } else { 0.0 };
    let scored = known.map(|known| (strsim::jaro_winkler(&word, &letters(known)).max(least(known)), known));
    scored.filter(|(score, _)| *score >= LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}
