//! Codex CLI.

mod headless;
mod settings;
pub(super) mod transcript;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn = BuiltIn {
    profile: include_str!("profile.toml"),
    dialect: Some(&transcript::Codex),
    headless: &headless::CLI,
    overrides: Some(settings::overrides),
};
