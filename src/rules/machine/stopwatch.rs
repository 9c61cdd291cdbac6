//! A loop's running time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Time, between};

/// Counts the time during which a loop is neither paused nor ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stopwatch {
    #[serde(with = "humantime_serde")]
    spent: Duration,
    since: Option<Time>,
}

impl Stopwatch {
    pub fn read(&self, now: Time) -> Duration {
        self.spent.saturating_add(self.since.map(|since| between(since, now)).unwrap_or_default())
    }

    /// Moves the start of the stretch that is being counted.
    pub(super) fn shift(&mut self, moved: impl FnOnce(Time) -> Time) {
        self.since = self.since.map(moved);
    }

    pub(super) fn run(&mut self, running: bool, now: Time) {
        if running != self.since.is_some() {
            *self = Self { spent: self.read(now), since: running.then_some(now) };
        }
    }
}
