//! What a headless agent is given: an allowlist of variables, and never another vendor's key.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agent::headless::{Cli, Gateway, Invocation};
use crate::agent::profile::Files;
use crate::model::seat::{REVIEWER_VARIABLE, is_network_variable};
use crate::seat::launch::{self, LaunchPlan};
use crate::sys::files;

const PLAIN: [&str; 5] = ["HOME", "TMPDIR", "TERM", "LANG", "LC_ALL"];
/// How a CLI finds a stored login: in the Keychain, in a keyring over D-Bus, or in an XDG folder.
const LOGIN: [&str; 8] = [
    "USER",
    "LOGNAME",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
];
/// A shorter value, such as `true`, is no secret and would be found all over a text.
const SHORTEST_SECRET: usize = 8;

/// A relative entry would let the repository under review supply the program.
fn absolute_path() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute())).unwrap_or_default()
}

/// The very file to start. A name with a slash must be absolute.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let is_relative_path = name.contains('/') && !name.starts_with('/');
    which::which_in(name, Some(absolute_path()), "/").ok().filter(|path| path.is_absolute() && !is_relative_path)
}

/// The variables of one headless agent.
#[derive(Debug, Clone, Default)]
pub struct Environment(BTreeMap<String, OsString>);

impl Environment {
    pub(super) fn path_only() -> BTreeMap<String, OsString> {
        BTreeMap::from([("PATH".to_owned(), absolute_path())])
    }

    pub(super) fn allowed(vendor: Option<&Cli>, model: Option<&str>, named: &[&String]) -> Self {
        let providers = vendor.map(|cli| (cli.provider_variables)(&launch::host(&launch::own_variables()), model));
        let providers = providers.unwrap_or_default();
        let providers: Vec<_> = providers.iter().map(String::as_str).filter(|it| !it.is_empty()).collect();
        let has = |prefixes: &[&str], name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_allowed = |name: &str| {
            let wanted = PLAIN.contains(&name)
                || LOGIN.contains(&name)
                || has(&providers, name)
                || is_network_variable(name)
                || named.iter().any(|own| *own == name)
                || vendor.is_some_and(|cli| has(cli.variables, name));
            wanted && !vendor.is_some_and(|cli| has(cli.withheld, name))
        };
        let own = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut variables: BTreeMap<_, _> = own.filter(|(name, _)| is_allowed(name)).collect();
        variables.extend(Self::path_only());
        variables.insert(REVIEWER_VARIABLE.to_owned(), "1".into());
        Self(variables)
    }

    /// The variables whose values are valid UTF-8.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.0.iter().filter_map(|(name, value)| Some((name.clone(), value.to_str()?.to_owned()))).collect()
    }

    pub(super) fn with(&self, invocation: &Invocation, start: &LaunchPlan) -> BTreeMap<String, OsString> {
        let pairs = |pairs: &BTreeMap<&str, String>| -> Vec<(String, OsString)> {
            pairs.iter().map(|(&name, value)| (name.to_owned(), value.into())).collect()
        };
        let policy = start.variables.iter().map(|(name, value)| (name.clone(), value.into()));
        pairs(&invocation.defaults)
            .into_iter()
            .chain(self.0.clone())
            .chain(policy)
            .chain(pairs(&invocation.variables))
            .collect()
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub(super) fn home(&self, files: &Files) -> PathBuf {
        let variable = |name: &str| self.0.get(name).map(PathBuf::from);
        files.folder(variable, &variable("HOME").unwrap_or_default())
    }

    fn values(&self, words: &[&str]) -> Vec<String> {
        let named = self.0.iter().filter(|(name, _)| words.iter().any(|word| name.to_uppercase().ends_with(word)));
        named
            .filter_map(|(_, value)| value.to_str())
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .map(str::to_owned)
            .collect()
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.values(&["KEY", "TOKEN", "SECRET", "PASSWORD"])
    }

    pub(super) fn endpoints(&self) -> Vec<String> {
        self.values(&["BASE_URL"])
    }

    /// Takes a proxy from the CLI's settings, or else from the environment, and says from which.
    /// Such a child gets `private_home` in place of the user's own, so that their login cannot reach the proxy.
    pub fn isolate_proxy(
        &mut self,
        gateway: &Gateway,
        own: &Files,
        settings: Option<&Path>,
        private_home: &Path,
    ) -> Result<Option<&'static str>> {
        let path = settings.map_or_else(|| self.home(own).join(gateway.settings), Path::to_owned);
        let text =
            if settings.is_some() || path.exists() { files::read_text(&path, 1 << 20)? } else { "{}".to_owned() };
        let file: Value =
            serde_json::from_str(&text).with_context(|| format!("{} is not JSON; fix it", path.display()))?;
        let from_file = gateway.variables.map(|name| file["env"][name].as_str().map(OsString::from));
        let inherited = gateway.variables.map(|name| self.0.get(name).cloned());
        let is_whole =
            |pair: &[Option<OsString>]| pair.iter().all(|value| value.as_ref().is_some_and(|value| !value.is_empty()));
        let Some((source, pair)) =
            [("settings", from_file), ("environment", inherited)].into_iter().find(|(_, pair)| is_whole(pair))
        else {
            return Ok(None);
        };
        self.0.retain(|name, _| !name.ends_with("_API_KEY") && !name.ends_with("_OAUTH_TOKEN"));
        self.0.extend(gateway.variables.map(str::to_owned).into_iter().zip(pair.into_iter().flatten()));
        self.set(own.home_variable.as_deref().unwrap_or("HOME"), private_home);
        Ok(Some(source))
    }
}
