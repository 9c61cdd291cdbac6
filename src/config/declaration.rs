//! What the declaration of a setting says, and the macro that reads the list in `settings.rs`.

use anyhow::Result;

use super::Settings;
use crate::model::policy::Policy;
use crate::rules::machine::setup::Setup;

/// Everything about one setting except its type and default, which `Settings` has.
pub struct Declaration {
    pub key: &'static str,
    /// Whether `.loop.toml` may set this setting. The user's own config always may.
    pub project_may_set: bool,
    pub flag: Option<Flag>,
    /// Refuses the values that the setting's type lets through.
    pub(super) check: fn(&Settings) -> Result<()>,
    /// Whether this setting makes a review looser in `chosen` than in `usual`.
    pub(super) is_looser: fn(usual: &Settings, chosen: &Settings) -> bool,
}

/// How a setting is given on the command line.
pub struct Flag {
    pub group: FlagGroup,
    /// Without the dashes in front.
    pub name: String,
    pub help: &'static str,
    pub takes: FlagValue,
}

/// What a flag sets its setting to.
#[derive(Clone, Copy)]
pub enum FlagValue {
    /// The word after the flag, which the help calls by this name. `DIR` and `FILE` are paths from the current folder.
    Word(&'static str),
    Fixed(bool),
}

/// Which commands have a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlagGroup {
    /// The commands that start a review loop.
    Review,
    /// The commands that start a loop of any protocol.
    Setup,
    /// The commands that start or resume a loop. `Adjustment` has a field for each such setting.
    Limits,
}

/// A setting that `.loop.toml` may set too.
pub(super) fn project() -> Declaration {
    Declaration { project_may_set: true, ..user() }
}

/// A setting that only the user may set.
pub(super) fn user() -> Declaration {
    Declaration { key: "", project_may_set: false, flag: None, check: |_| Ok(()), is_looser: |_, _| false }
}

impl Declaration {
    /// Adds `--KEY VALUE`. For a list it can be repeated.
    pub(super) fn flag(self, group: FlagGroup, value_name: &'static str) -> Self {
        self.with_flag(group, "", FlagValue::Word(value_name))
    }

    /// Adds `--KEY`, which turns the setting on.
    pub(super) fn switch(self, group: FlagGroup) -> Self {
        self.with_flag(group, "", FlagValue::Fixed(true))
    }

    /// Adds `--no-KEY`, which turns the setting off.
    pub(super) fn off_switch(self, group: FlagGroup, help: &'static str) -> Self {
        self.with_flag(group, help, FlagValue::Fixed(false))
    }

    /// Gives the flag a name other than the key's.
    pub(super) fn named(self, name: &str) -> Self {
        Self { flag: self.flag.map(|flag| Flag { name: name.to_owned(), ..flag }), ..self }
    }

    pub(super) fn check(self, check: fn(&Settings) -> Result<()>) -> Self {
        Self { check, ..self }
    }

    /// Says when the setting's flag weakens a review. A loop records each such flag that an agent gave.
    pub(super) fn looser_if(self, is_looser: fn(&Settings, &Settings) -> bool) -> Self {
        Self { is_looser, ..self }
    }

    fn with_flag(self, group: FlagGroup, help: &'static str, takes: FlagValue) -> Self {
        Self { flag: Some(Flag { group, name: String::new(), help, takes }), ..self }
    }

    /// Fills in what follows from the field's name and documentation.
    pub(super) fn of_field(mut self, key: &'static str, documentation: &'static str) -> Self {
        if let Some(flag) = &mut self.flag {
            if flag.name.is_empty() {
                let prefix = if matches!(flag.takes, FlagValue::Fixed(false)) { "no-" } else { "" };
                flag.name = format!("{prefix}{}", key.replace('_', "-"));
            }
            if flag.help.is_empty() {
                flag.help = documentation.trim();
            }
        }
        Self { key, ..self }
    }
}

/// The two parts of a loop's state that keep settings.
#[derive(Default)]
pub struct LoopSettings {
    pub policy: Policy,
    pub setup: Setup,
}

/// Makes `Settings` and `DECLARATIONS` of entries that read `/// help`, then `key: Type = default, declaration;`.
/// An entry that ends in `=> policy.FIELD` or `=> setup.FIELD` is kept in that field of each new loop.
macro_rules! settings {
    ($($(#[doc = $help:literal])+ $(#[schemars $schema:tt])? $key:ident: $type:ty = $default:expr, $declaration:expr
        $(=> $part:ident.$field:ident)?;)*) => {
        /// A project's .loop.toml, or the user's loop/config.toml
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct Settings {
            $($(#[doc = $help])+ $(#[schemars $schema])? pub $key: $type,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl Settings {
            /// The settings that a new loop keeps.
            pub fn for_loop(&self) -> super::LoopSettings {
                let mut kept = super::LoopSettings::default();
                $($(kept.$part.$field = super::values::Stored::stored(self.$key.clone());)?)*
                kept
            }
        }

        /// One for each field of `Settings`, in their order.
        pub static DECLARATIONS: std::sync::LazyLock<Vec<super::Declaration>> =
            std::sync::LazyLock::new(|| vec![$($declaration.of_field(stringify!($key), concat!($($help),+)),)*]);
    };
}
pub(super) use settings;
