//! The choices that the user makes about a loop.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::review::Severity;
use super::text::span;
use crate::redact::Masked;

/// The settings that a loop's rules go by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub max_cycles: u32,
    pub evidence: bool,
    pub allow_commands: bool,
    pub fingerprint: bool,
    /// The mildest severity that blocks.
    pub block_on: Severity,
    /// Nits first raised after this cycle do not block.
    pub nit_cycles: Option<u32>,
    /// How long an agent may show no sign of life.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub reply_timeout: Duration,
    /// How long a seat may wait for its user or for a limit to lift.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub max_wait: Duration,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub on_clean: Option<Masked>,
    /// At the cycle limit, minor findings are fixed and just those fixes are reviewed.
    #[serde(default)]
    pub finish: bool,
    /// How many requests one reviewer gets for one review.
    #[serde(default = "default_max_parts")]
    pub max_parts: u32,
    /// How long one check may run.
    #[serde(with = "humantime_serde", default = "default_check_timeout")]
    #[schemars(with = "String")]
    pub check_timeout: Duration,
}

fn default_check_timeout() -> Duration {
    Policy::DEFAULT.check_timeout
}

pub const DEFAULT_MAX_PARTS: NonZeroU32 = NonZeroU32::new(10).unwrap();

fn default_max_parts() -> u32 {
    DEFAULT_MAX_PARTS.get()
}

pub const DEFAULT_MAX_CYCLES: NonZeroU32 = NonZeroU32::new(3).unwrap();

impl Policy {
    pub const DEFAULT: Self = Self {
        max_cycles: DEFAULT_MAX_CYCLES.get(),
        evidence: true,
        allow_commands: false,
        fingerprint: true,
        block_on: Severity::Nit,
        nit_cycles: None,
        reply_timeout: Duration::from_mins(20),
        max_wait: Duration::from_hours(12),
        max_time: None,
        max_tokens: None,
        on_clean: None,
        finish: false,
        check_timeout: Duration::from_mins(30),
        max_parts: DEFAULT_MAX_PARTS.get(),
    };
}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// New values for the settings that may change while a loop runs. The fields are named after the settings' keys.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Adjustment {
    pub block_on: Option<Severity>,
    pub nit_cycles: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub reply_timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_wait: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub on_clean: Option<Masked>,
}

impl Adjustment {
    pub fn apply(&self, policy: &mut Policy) {
        policy.block_on = self.block_on.unwrap_or(policy.block_on);
        policy.nit_cycles = self.nit_cycles.or(policy.nit_cycles);
        policy.reply_timeout = self.reply_timeout.unwrap_or(policy.reply_timeout);
        policy.max_wait = self.max_wait.unwrap_or(policy.max_wait);
        policy.max_time = self.max_time.or(policy.max_time);
        policy.max_tokens = self.max_tokens.or(policy.max_tokens);
        policy.on_clean = self.on_clean.clone().or(policy.on_clean.take());
    }

    /// The changes as the flags that make them.
    pub fn flags(&self) -> Vec<String> {
        let flags = [
            self.block_on.map(|severity| format!("--block-on {severity}")),
            self.nit_cycles.map(|cycles| format!("--nit-cycles {cycles}")),
            self.reply_timeout.map(|limit| format!("--reply-timeout {}", span(limit))),
            self.max_wait.map(|limit| format!("--max-wait {}", span(limit))),
            self.max_time.map(|limit| format!("--max-time {}", span(limit))),
            self.max_tokens.map(|limit| format!("--max-tokens {limit}")),
            self.on_clean.as_ref().map(|text| format!("--on-clean {text:?}")),
        ];
        flags.into_iter().flatten().collect()
    }
}
