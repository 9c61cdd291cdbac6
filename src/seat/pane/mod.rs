//! Drives one agent in one pane: finds it, observes it, delivers a prompt, and follows the answer.

pub mod agent;
pub mod caller;
pub mod conversation;
pub mod deliver;
pub mod discover;
pub mod driver;
pub mod evidence;
pub mod fallback;
pub mod follow;
mod keys;
pub mod latest_turn;
pub mod mailbox;
pub mod open;
pub mod reset;
mod search;
#[cfg(test)]
mod tests;
pub mod tool_times;

use std::time::{Duration, Instant};

/// Spaces out a repeated look: close together just after something happened, and ever rarer while nothing does.
#[derive(Debug)]
pub struct Backoff {
    reset_at: Instant,
    last: Option<Instant>,
    slowest: Duration,
}

impl Backoff {
    const FASTEST: Duration = Duration::from_millis(3);

    pub fn new(slowest: Duration) -> Self {
        Self { reset_at: Instant::now(), last: None, slowest }
    }

    pub fn reset(&mut self) {
        self.reset_at = Instant::now();
    }

    pub fn interval(&self) -> Duration {
        (self.reset_at.elapsed() / 20).clamp(Self::FASTEST, self.slowest)
    }

    /// Whether it is time to look again. After a yes, the caller is assumed to have looked.
    pub fn is_due(&mut self) -> bool {
        let due = self.last.is_none_or(|last| last.elapsed() >= self.interval());
        if due {
            self.last = Some(Instant::now());
        }
        due
    }

    pub async fn pause(&self) {
        tokio::time::sleep(self.interval()).await;
    }
}
