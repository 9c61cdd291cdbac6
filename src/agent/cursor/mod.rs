//! Cursor's CLI.

mod headless;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn =
    BuiltIn { profile: include_str!("profile.toml"), dialect: None, headless: &headless::CLI, overrides: None };
