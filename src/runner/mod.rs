//! All that is particular to one agent CLI, in a folder of its own: a profile of data, and a reader for its records.

mod claude;
mod codex;
pub mod headless;
pub mod limit;
pub mod profile;
pub mod reading;
pub mod screen;
#[cfg(test)]
mod tests;
pub mod transcript;

use serde_json::Value;

use self::profile::Profile;
use self::transcript::Entry;
use crate::model::seat::PaneState;

/// What an agent says of itself in its status file.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub conversation: String,
    pub state: Option<PaneState>,
    /// A command runs in the background.
    pub background: bool,
    /// The kernel's start stamp of the process that wrote it. The file outlives `kill -9`.
    pub process_started: Option<String>,
}

/// Reads the files that one CLI writes.
pub trait Dialect: Sync {
    /// What one record of a transcript means. Most mean nothing.
    fn entries(&self, record: &Value) -> Vec<Entry>;

    fn status(&self, _file: &Value, _pid: u32) -> Option<Status> {
        None
    }
}

#[derive(Clone)]
pub struct Runner {
    pub name: String,
    pub profile: Profile,
    pub dialect: &'static dyn Dialect,
}

const BUILT_IN: [(&str, &str, &dyn Dialect); 2] = [
    ("claude", include_str!("claude/profile.toml"), &claude::Claude),
    ("codex", include_str!("codex/profile.toml"), &codex::Codex),
];

/// The runners that `loop` knows.
#[derive(Clone)]
pub struct Runners(Vec<Runner>);

impl Runners {
    /// `overrides` is the `runners` table of the user's config, whose keys replace those of the built-in profiles.
    pub fn load(overrides: &toml::Table) -> Result<Self, toml::de::Error> {
        let load = |(name, source, dialect): (&str, &str, &'static dyn Dialect)| {
            let mut profile = toml::Value::Table(source.parse()?);
            overrides.get(name).into_iter().for_each(|changes| merge(&mut profile, changes));
            Ok(Runner { name: name.to_owned(), profile: profile.try_into()?, dialect })
        };
        BUILT_IN.into_iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    #[cfg(test)]
    pub fn built_in() -> Result<Self, toml::de::Error> {
        Self::load(&toml::Table::new())
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Runner> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Result<&Runner, UnknownRunner> {
        self.iter().find(|runner| runner.name == name).ok_or_else(|| UnknownRunner {
            name: name.to_owned(),
            known: self.iter().map(|runner| runner.name.as_str()).collect::<Vec<_>>().join(", "),
        })
    }
}

fn merge(base: &mut toml::Value, changes: &toml::Value) {
    match (base, changes) {
        (toml::Value::Table(base), toml::Value::Table(changes)) => {
            for (key, change) in changes {
                merge(base.entry(key).or_insert_with(|| change.clone()), change);
            }
        }
        (base, _) => *base = changes.clone(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{name}` is not a runner that loop knows; use one of {known}")]
pub struct UnknownRunner {
    name: String,
    known: String,
}

/// The string at a JSON pointer, or an empty one.
fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The count at a JSON pointer, or zero.
fn number(value: &Value, pointer: &str) -> u64 {
    value.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

/// The items of the array at a JSON pointer, or none.
fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Message content, which is either a string or a list of parts.
fn content(value: &Value, pointer: &str) -> String {
    let parts = items(value, pointer).iter().map(|part| text(part, "/text"));
    std::iter::once(text(value, pointer)).chain(parts).collect()
}
