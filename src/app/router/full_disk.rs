//! Waits for room on a full disk, so that no step is lost and no review is paid for twice.

use std::time::Duration;

use anyhow::{Error, Result};

use crate::model::event::NoticeKind;
use crate::notify::Alert;
use crate::rules::machine::Loop;
use crate::sys::files;

const RETRY_GAP: Duration = Duration::from_secs(1);

/// One spell of a full disk, of which the user is told once.
#[derive(Default)]
pub(super) struct FullDisk {
    is_told: bool,
}

impl FullDisk {
    /// Returns when the failed step is worth another try. Any other error is passed on.
    pub async fn wait(&mut self, state: &Loop, error: Error) -> Result<()> {
        if !files::is_disk_full(&error) {
            return Err(error);
        }
        if !std::mem::replace(&mut self.is_told, true) {
            let reason = format!("The disk is full; free some space, and the loop goes on by itself ({error:#}).");
            // The notice cannot be saved first, and a failure to send it cannot be logged.
            Alert::new(state, state.notice(NoticeKind::NeedsYou, reason)).send().await;
        }
        tokio::time::sleep(RETRY_GAP).await;
        Ok(())
    }
}
