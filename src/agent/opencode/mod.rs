//! OpenCode.

mod headless;
mod settings;
pub(super) mod transcript;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn = BuiltIn {
    profile: include_str!("profile.toml"),
    dialect: Some(&transcript::OpenCode),
    headless: &headless::CLI,
    overrides: Some(settings::overrides),
};
