//! Grok Build.

mod headless;
pub(super) mod transcript;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn = BuiltIn {
    profile: include_str!("profile.toml"),
    dialect: Some(&transcript::Grok),
    headless: &headless::CLI,
    overrides: None,
};
