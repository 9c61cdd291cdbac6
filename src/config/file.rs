//! Reads one file of settings. No error quotes a line of it, since that may hold a webhook's token.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use toml::Table;

use super::{DECLARATIONS, LARGEST_FILE, Settings, keys};
use crate::sys::files;

/// The file's keys as written, and as understood. A missing file sets nothing.
pub fn read(path: &Path) -> Result<(Table, Settings)> {
    if !path.exists() {
        return Ok(Default::default());
    }
    // Reading a pipe or a terminal would never end.
    ensure!(path.is_file(), "{} is no plain file; remove it", path.display());
    parse(&files::read_text(path, LARGEST_FILE)?).with_context(|| format!("cannot use {}", path.display()))
}

pub(super) fn parse(text: &str) -> Result<(Table, Settings)> {
    let table = toml::from_str(text).map_err(|error| locate(text, &error))?;
    keys::check(&table)?;
    let settings: Settings = toml::from_str(text).map_err(|error| locate(text, &error))?;
    for setting in DECLARATIONS.iter() {
        (setting.check)(&settings).with_context(|| format!("`{}`", setting.key))?;
    }
    Ok((table, settings))
}

fn locate(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
        return anyhow!("{}", error.message());
    };
    let index = before.matches('\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let hint = line.chars().find_map(lookalike).map(|hint| format!("; the line has {hint}")).unwrap_or_default();
    let written_key = line.split('=').next().unwrap_or_default().trim();
    let setting = DECLARATIONS.iter().find(|setting| setting.key == written_key);
    let key = setting.map(|setting| format!("`{}`: ", setting.key)).unwrap_or_default();
    anyhow!("line {}: {key}{}{hint}", index + 1, in_plain_words(&without_value(error.message())))
}

/// What is wrong with a flag's value, where quotes play no part.
pub(super) fn explain_flag(message: &str) -> String {
    match message.rsplit_once("expected ") {
        Some((_, expected)) => format!("give {}", kind(expected).0),
        None => message.to_owned(),
    }
}

fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once("expected ") else { return message.to_owned() };
    let (kind, quoting) = kind(expected);
    format!("{found}expected {kind}{quoting}")
}

/// serde names Rust's types, and the user needs to know what to write, and in a file whether to quote it.
fn kind(expected: &str) -> (&str, &str) {
    let bare = ", without quotes";
    match expected {
        "a nonzero u32" | "a nonzero u64" => ("a whole number from 1 up", bare),
        "u32" | "u64" => ("a whole number", bare),
        "f64" => ("a number", bare),
        "a boolean" => ("true or false", bare),
        "a sequence" => ("a list, such as [\"one\", \"two\"]", ""),
        "a duration" => ("a time such as \"90s\" or \"10m\"", ", in quotes"),
        other => (other, ""),
    }
}

/// serde quotes a string that stands where something else belongs.
pub(super) fn without_value(message: &str) -> String {
    let parts = message.split_once("invalid type: string \"").zip(message.rsplit_once("\", expected"));
    parts.map_or(message.to_owned(), |((before, _), (_, after))| format!("{before}found text, but expected{after}"))
}

/// What word processors and web pages put in, and an editor shows just like what TOML wants.
fn lookalike(character: char) -> Option<String> {
    let code = format!("U+{:04X}", u32::from(character));
    match character {
        '“' | '”' | '„' | '‘' | '’' | '«' | '»' => {
            Some(format!("a curly quote ({character}), so type a straight one"))
        }
        '\u{a0}' | '\u{202f}' => Some(format!("a no-break space ({code}), so type a plain one")),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            Some(format!("an invisible character ({code}), so retype it"))
        }
        _ if character.is_whitespace() && !character.is_ascii() => {
            Some(format!("an unusual space ({code}), so type a plain one"))
        }
        _ => None,
    }
}
