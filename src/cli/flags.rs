//! Flags that several commands share.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::config::{Settings, blocking_severity};
use crate::gate::{CUSTOM, CUSTOM_VARIABLE};
use crate::model::headless::{Access, Grant, OwnCommand, is_budget};
use crate::model::policy::Adjustment;
use crate::model::review::Severity;
use crate::redact;

// The settings that `resume` and `extend` can change too.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The mildest severity that blocks: P0, P1, P2, P3 or nit [default: nit]
    #[arg(long, value_name = "SEVERITY", value_parser = blocking_severity)]
    block_on: Option<Severity>,
    /// Nits first raised after this many cycles do not block
    #[arg(long, value_name = "N")]
    nit_cycles: Option<u32>,
    /// How long an agent may show no sign of life [default: 20m]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    reply_timeout: Option<Duration>,
    /// How long to wait for you, or for a rate limit, before escalating [default: 12h]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    max_wait: Option<Duration>,
    /// Escalate after this much time in all, not counting pauses
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    max_time: Option<Duration>,
    /// Escalate after this many tokens in all
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// One closing prompt for the worker once the work is clean
    #[arg(long, value_name = "TEXT")]
    on_clean: Option<String>,
}

impl From<Limits> for Adjustment {
    fn from(limits: Limits) -> Self {
        let Limits { block_on, nit_cycles, reply_timeout, max_wait, max_time, max_tokens, on_clean } = limits;
        let on_clean = on_clean.filter(|text| !text.trim().is_empty()).map(|text| redact::credentials(&text));
        Self { block_on, nit_cycles, reply_timeout, max_wait, max_time, max_tokens, on_clean }
    }
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text)
        .ok()
        .filter(|it| !it.is_zero())
        .ok_or_else(|| "give a time such as 90s or 10m".to_owned())
}

#[derive(clap::Args, Default, Clone)]
#[command(next_help_heading = "Headless agents")]
pub struct GrantFlags {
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

impl GrantFlags {
    /// The grant, with a budget that has not been checked.
    pub fn unchecked(&self, settings: &Settings) -> Grant {
        let mut own_commands = settings.headless.clone();
        if let Some(line) = std::env::var(CUSTOM_VARIABLE).ok().filter(|line| !line.trim().is_empty()) {
            let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '`', '~', '\n'])
                || line.split(' ').next().is_some_and(|it| it.contains('='));
            let command =
                shlex::split(&line).filter(|_| !needs_shell).unwrap_or_else(|| vec!["sh".into(), "-c".into(), line]);
            own_commands.insert(CUSTOM.to_owned(), OwnCommand { command, env: Vec::new() });
        }
        let env = self.env.iter().chain(&settings.env).cloned().collect();
        Grant {
            access: self.access,
            env,
            max_budget_usd: self.max_budget_usd.or(settings.max_budget_usd),
            own_commands,
        }
    }

    pub fn grant(&self, settings: &Settings) -> Result<Grant> {
        let grant = self.unchecked(settings);
        ensure!(is_budget(grant.max_budget_usd), "--max-budget-usd must be a positive number");
        Ok(grant)
    }
}
