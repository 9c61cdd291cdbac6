//! Claude Code.

mod headless;
pub(super) mod transcript;

use super::BuiltIn;

pub(super) static AGENT: BuiltIn = BuiltIn {
    profile: include_str!("profile.toml"),
    dialect: Some(&transcript::Claude),
    headless: &headless::CLI,
    overrides: None,
};

/// Keeps an `@path` in the prompt from attaching that file. `profile.toml` sets this variable too.
pub(super) const NO_ATTACHMENTS: &str = "CLAUDE_CODE_DISABLE_FILE_MENTIONS";
