//! Flags that several commands share.

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, ValueHint};

use crate::app::permissions::PermissionOptions;
use crate::config::{DECLARATIONS, Declaration, Flag, FlagGroup, FlagValue, Overrides, Settings};
use crate::model::headless::{Access, Permissions};

/// Declares a type that a command flattens to get the flags of one group of settings.
macro_rules! setting_flags {
    ($name:ident, $group:expr) => {
        /// The settings of one group that the command line gives.
        #[derive(Clone, Default)]
        pub struct $name(pub Overrides);

        impl clap::Args for $name {
            fn augment_args(command: clap::Command) -> clap::Command {
                command.args(flags_of($group).map(|(setting, flag)| argument(setting, flag)))
            }

            fn augment_args_for_update(command: clap::Command) -> clap::Command {
                Self::augment_args(command)
            }
        }

        impl clap::FromArgMatches for $name {
            fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
                Ok(Self(given($group, matches)))
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
                Self::from_arg_matches(matches).map(|flags| *self = flags)
            }
        }
    };
}

setting_flags!(ReviewFlags, FlagGroup::Review);
setting_flags!(SetupFlags, FlagGroup::Setup);
setting_flags!(Limits, FlagGroup::Limits);

fn flags_of(group: FlagGroup) -> impl Iterator<Item = (&'static Declaration, &'static Flag)> {
    let flags = DECLARATIONS.iter().filter_map(|setting| Some((setting, setting.flag.as_ref()?)));
    flags.filter(move |(_, flag)| flag.group == group)
}

/// The flag of a setting. The argument's id is the setting's key.
fn argument(setting: &'static Declaration, flag: &'static Flag) -> Arg {
    let heading = (flag.group == FlagGroup::Limits).then_some("Limits");
    let argument = Arg::new(setting.key).long(flag.name.as_str()).help_heading(heading);
    let FlagValue::Word(value_name) = flag.takes else { return argument.action(ArgAction::SetTrue).help(flag.help) };
    let (action, addition) = match setting.default_value() {
        Some(toml::Value::Array(_)) => (ArgAction::Append, ". Repeat for more".to_owned()),
        Some(default) => (ArgAction::Set, format!(" [default: {}]", default.to_string().trim_matches('"'))),
        None => (ArgAction::Set, String::new()),
    };
    let argument = argument.action(action).value_name(value_name).help(format!("{}{addition}", flag.help));
    if matches!(value_name, "DIR" | "FILE") {
        argument.value_hint(ValueHint::AnyPath).value_parser(|word: &str| {
            setting.parse(&std::path::absolute(word).map_err(|error| error.to_string())?.to_string_lossy())
        })
    } else {
        argument.value_parser(|word: &str| setting.parse(word))
    }
}

fn given(group: FlagGroup, matches: &ArgMatches) -> Overrides {
    let mut overrides = Overrides::default();
    for (setting, flag) in flags_of(group) {
        let value = match flag.takes {
            FlagValue::Fixed(value) => matches.get_flag(setting.key).then_some(value.into()),
            FlagValue::Word(_) if setting.is_list() => {
                matches.get_many(setting.key).map(|items| toml::Value::Array(items.cloned().collect()))
            }
            FlagValue::Word(_) => matches.get_one(setting.key).cloned(),
        };
        if let Some(value) = value {
            overrides.set(setting.key, value);
        }
    }
    overrides
}

#[derive(clap::Args, Default, Clone)]
#[command(next_help_heading = "Headless agents")]
pub struct PermissionFlags {
    /// What a headless agent may do
    #[arg(long, value_enum, default_value_t)]
    access: Access,
    /// Pass this variable on too, such as a provider's key for OpenCode; repeat for more
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    env: Vec<String>,
    /// Claude Code's ceiling in dollars for each request [default: 5, but `gate claude` requires it]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    pub max_budget_usd: Option<f64>,
}

fn variable_name(name: &str) -> Result<String, String> {
    let valid = !name.is_empty() && !name.contains('=');
    if valid {
        Ok(name.to_owned())
    } else {
        Err("give only the name, and set its value in your environment".to_owned())
    }
}

impl PermissionFlags {
    pub fn options(&self) -> PermissionOptions {
        PermissionOptions { access: self.access, env: self.env.clone(), max_budget_usd: self.max_budget_usd }
    }

    pub fn permissions(&self, settings: &Settings) -> Result<Permissions> {
        self.options().checked(settings)
    }
}
