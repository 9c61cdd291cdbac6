//! The runners that `loop` knows: the built-in ones with the user's changes, and those that the user's config adds.

use std::path::{Component, Path};

use toml::{Table, Value};

use super::launch::Outside;
use super::profile::{Answers, Profile};
use super::{BUILT_IN, BuiltIn, Dialect, Runner};

/// The key that bases a user-defined runner on a built-in one.
const LIKE: &str = "like";

/// Every runner, built in or the user's.
#[derive(Clone)]
pub struct Runners(Vec<Runner>);

/// A fault in the `runners` table of the user's config.
#[derive(Debug, thiserror::Error)]
#[error("`runners.{runner}` {fault}")]
pub struct BadProfile {
    runner: String,
    fault: String,
}

/// A name that no runner has.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` is not a runner that loop knows; use one of {known}")]
pub struct UnknownRunner {
    name: String,
    known: String,
}

/// The dialect of an agent whose transcript cannot be read.
struct Unread;

impl Dialect for Unread {
    fn entries(&self, _record: &serde_json::Value) -> Vec<super::transcript::Entry> {
        Vec::new()
    }
}

impl Runners {
    /// `overrides` is the `runners` table of the user's config, whose keys replace those of the built-in profiles.
    pub fn load(overrides: &Table) -> Result<Self, BadProfile> {
        let added = overrides.keys().map(String::as_str).filter(|name| built_in(name).is_none());
        let load = |name: &str| {
            let runner = match (built_in(name), overrides.get(name)) {
                (Some(base), None) => as_built(base),
                (base, changes) => as_configured(name, base, changes.and_then(Value::as_table)),
            };
            runner.map_err(|fault| BadProfile { runner: name.to_owned(), fault })
        };
        BUILT_IN.iter().map(|agent| agent.name()).chain(added).map(load).collect::<Result<_, _>>().map(Self)
    }

    #[cfg(test)]
    pub fn built_in() -> Result<Self, BadProfile> {
        Self::load(&Table::new())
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

impl Runner {
    /// A built-in runner as it runs headless: without the user's changes, which describe only its pane.
    pub fn headless(name: &str) -> Option<Self> {
        let mut runner = as_built(built_in(name)?).ok()?;
        runner.profile.launch.make_headless();
        Some(runner)
    }

    /// The runner's headless mode. Only a built-in runner has one.
    pub fn cli(&self) -> Option<&'static super::headless::Cli> {
        super::headless::find(&self.name)
    }
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().copied().find(|agent| agent.name() == name)
}

fn built_in_names() -> String {
    BUILT_IN.iter().map(|agent| agent.name()).collect::<Vec<_>>().join(", ")
}

/// Loads a built-in profile. Its patterns are checked by the tests and not here, because every command would pay for it.
fn as_built(agent: &BuiltIn) -> Result<Runner, String> {
    let profile = toml::from_str(agent.profile).map_err(unusable)?;
    Ok(Runner {
        name: agent.name().to_owned(),
        profile,
        dialect: agent.dialect.unwrap_or(&Unread),
        overrides: agent.overrides,
    })
}

fn as_configured(name: &str, own_base: Option<&'static BuiltIn>, changes: Option<&Table>) -> Result<Runner, String> {
    let mut changes = changes.ok_or("must be a table, with keys such as `markers.busy_footer`")?.clone();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err("needs a name of letters, digits, `-` and `_`".to_owned());
    }
    if own_base.is_none() && !changes.contains_key("process") {
        let names = built_in_names();
        return Err(format!(
            "is none of {names}; check its spelling, or add `process.programs` to describe a new agent"
        ));
    }
    let like = changes.remove(LIKE).map(|like| like.as_str().and_then(built_in));
    let like = like.map(|base| base.ok_or_else(|| format!("must be `{LIKE}` one of {}", built_in_names())));
    let base = like.transpose()?.or(own_base);
    let mut table: Table = base.map_or("", |agent| agent.profile).parse().map_err(unusable)?;
    if own_base.is_none() {
        // The new runner is another program, so it inherits neither the tested version nor the process names.
        table.retain(|key, _| !matches!(key, "tested" | "process"));
    }
    merge(&mut table, &changes);
    let (profile, dialect) = (table.try_into().map_err(unusable)?, base.and_then(|agent| agent.dialect));
    check(&profile, dialect.is_some())?;
    Ok(Runner {
        name: name.to_owned(),
        profile,
        dialect: dialect.unwrap_or(&Unread),
        overrides: base.and_then(|agent| agent.overrides),
    })
}

fn unusable(error: toml::de::Error) -> String {
    format!("cannot be used: {}", error.to_string().trim().replace('\n', " "))
}

fn check(profile: &Profile, has_dialect: bool) -> Result<(), String> {
    let tells_work = |(name, _): (&str, _)| name.starts_with("busy") || name == "idle_footer";
    if let Some((key, fault)) = profile.faulty_pattern() {
        Err(format!("has a `{key}` that is no regular expression: {fault}"))
    } else if !profile.markers.named().any(tells_work) {
        Err("cannot tell work from rest; give it one of the `markers.busy…` keys, or `markers.idle_footer`".to_owned())
    } else if profile.answers == Answers::Transcript && !has_dialect {
        Err(format!("has no transcript that loop reads; set `answers` to \"file\" or \"screen\", or set `{LIKE}`"))
    } else if let Some(name) = profile.launch.files.keys().find(|name| name.contains('/')) {
        Err(format!("has the path `{name}` in `launch.files`; give only a file's name"))
    } else if let Some(path) = profile.launch.outside.iter().flat_map(Outside::paths).find(|path| !is_below(path)) {
        Err(format!("has the path `{path}` in `launch.outside`; give a relative path without `..`"))
    } else {
        Ok(())
    }
}

fn is_below(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

/// An empty string removes a key, since TOML has no null.
fn merge(base: &mut Table, changes: &Table) {
    for (key, change) in changes {
        match (base.get_mut(key), change) {
            (Some(Value::Table(base)), Value::Table(changes)) => merge(base, changes),
            (_, Value::Table(changes)) => {
                let mut added = Table::new();
                merge(&mut added, changes);
                base.insert(key.clone(), added.into());
            }
            (_, Value::String(text)) if text.is_empty() => drop(base.remove(key)),
            _ => drop(base.insert(key.clone(), change.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "[mine]\nprocess.programs = ['mine']\ncomposer.prompt = '^> '\n";

    fn load(config: &str) -> Result<Runners, String> {
        Runners::load(&config.parse().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_built_in_profile_passes_the_checks_of_a_users() {
        for (runner, agent) in load("").unwrap().iter().zip(BUILT_IN) {
            assert_eq!(check(&runner.profile, agent.dialect.is_some()), Ok(()), "{}", runner.name);
        }
    }

    #[test]
    fn one_marker_can_be_changed_or_taken_away_and_the_rest_stay() {
        let runners = load("[codex.markers]\nbusy_footer = 'Pondering'\nbusy_title = ''").unwrap();
        let markers = &runners.get("codex").unwrap().profile.markers;
        assert_eq!(markers.busy_footer.as_ref().unwrap().source(), "Pondering");
        assert!(markers.busy_title.is_none() && markers.busy_above.is_some());
    }

    #[test]
    fn a_new_agent_falls_back_unless_it_is_like_a_known_one() {
        let runners =
            load(&format!("{OWN}markers.busy = 'wait'\n[fork]\nlike = 'gemini'\nprocess.programs = ['fork']"));
        let profile = |name| runners.as_ref().unwrap().get(name).unwrap().profile.clone();
        assert_eq!((profile("mine").answers, profile("fork").answers), (Answers::File, Answers::Transcript));
        assert_eq!((profile("fork").tested, profile("fork").process.path), (None, None));
    }

    #[test]
    fn each_mistake_is_named() {
        for (config, words) in [
            ("[claud.markers]\nbusy_footer = 'x'", "`runners.claud` is none of claude, codex"),
            ("[claude.markers]\nbusy_foter = 'x'", "unknown field `busy_foter`"),
            ("[claude.markers]\nbusy_footer = '('", "`markers.busy_footer` that is no regular expression"),
            ("[grok.composer]\ntop = '['", "`composer.top` that is no regular expression"),
            ("claude = 3", "must be a table"),
            ("['a:b']", "needs a name of letters"),
            ("[fork]\nlike = 'nothing'\nprocess.programs = ['x']", "must be `like` one of claude"),
            ("[mine]\nprocess.programs = ['mine']", "missing field `composer`"),
            (&format!("{OWN}markers.dialog = 'x'"), "cannot tell work from rest"),
            ("[cursor]\nanswers = 'transcript'", "has no transcript that loop reads"),
            ("[gemini.launch.files]\n'../x' = 'y'", "give only a file's name"),
            ("[gemini.launch.outside]\ninstructions = '../x'", "a relative path without `..`"),
        ] {
            let error = load(config).err().unwrap();
            assert!(error.contains(words), "{error}");
        }
    }
}
