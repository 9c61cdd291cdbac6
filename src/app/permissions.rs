//! What headless agents may do: a command's options over the settings.

use anyhow::{Result, ensure};

use crate::config::Settings;
use crate::model::headless::{Access, OwnCommand, Permissions, is_budget};
use crate::seat::headless::{CUSTOM, CUSTOM_VARIABLE};

/// What a command says about headless agents.
#[derive(Debug, Clone, Default)]
pub struct PermissionOptions {
    pub access: Access,
    pub env: Vec<String>,
    pub max_budget_usd: Option<f64>,
}

impl PermissionOptions {
    /// The permissions, with a budget that has not been checked.
    pub fn unchecked(&self, settings: &Settings) -> Permissions {
        let mut own_commands = settings.headless.clone();
        if let Some(line) = std::env::var(CUSTOM_VARIABLE).ok().filter(|line| !line.trim().is_empty()) {
            let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '`', '~', '\n'])
                || line.split(' ').next().is_some_and(|it| it.contains('='));
            let command =
                shlex::split(&line).filter(|_| !needs_shell).unwrap_or_else(|| vec!["sh".into(), "-c".into(), line]);
            own_commands.insert(CUSTOM.to_owned(), OwnCommand { command, env: Vec::new() });
        }
        let env = self.env.iter().chain(&settings.env).cloned().collect();
        Permissions {
            access: self.access,
            env,
            max_budget_usd: self.max_budget_usd.or(Some(settings.max_budget_usd)),
            own_commands,
        }
    }

    pub fn checked(&self, settings: &Settings) -> Result<Permissions> {
        let permissions = self.unchecked(settings);
        ensure!(is_budget(permissions.max_budget_usd), "--max-budget-usd must be a positive number");
        Ok(permissions)
    }
}
