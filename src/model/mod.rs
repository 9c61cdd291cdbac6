//! The words that every other module speaks. Nothing here touches a file, a process or the clock.

pub mod ask;
pub mod change;
pub mod commands;
pub mod coverage;
pub mod error;
pub mod event;
pub mod headless;
pub mod id;
pub mod location;
pub mod peer;
pub mod policy;
pub mod price;
pub mod reply;
pub mod review;
pub mod seat;
pub mod source;
pub mod text;
pub mod turn;
pub mod waiver;
pub mod wording;
pub mod work;

/// A moment on the wall clock.
pub type Time = chrono::DateTime<chrono::Utc>;

/// The time from `start` to `end`, or zero if the clock was set back in between.
pub fn between(start: Time, end: Time) -> std::time::Duration {
    (end - start).to_std().unwrap_or_default()
}
