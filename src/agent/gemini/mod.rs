//! Gemini CLI.

mod headless;
pub(super) mod transcript;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn = BuiltIn {
    profile: include_str!("profile.toml"),
    dialect: Some(&transcript::Gemini),
    headless: &headless::CLI,
    overrides: None,
};
