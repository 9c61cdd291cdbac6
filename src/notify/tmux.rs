//! A message on every attached tmux client, and a bell in the worker's window.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Alert, Channel, SHORT_REASON, write_to_terminal};
use crate::sys::tmux::Tmux;

pub(super) const CHANNEL: Channel = Channel { name: "tmux", send: |alert| Box::pin(announce(alert)) };
/// tmux redraws no pane while it shows a message, so the message waits this long for a dashboard to show the change.
const DASHBOARD_LEAD: Duration = Duration::from_millis(600);

async fn announce(alert: &Alert) -> Result<()> {
    let Some(tmux) = alert.tmux() else { return Ok(()) };
    if tmux.clients().await.is_ok_and(|clients| !clients.is_empty()) {
        tokio::time::sleep(DASHBOARD_LEAD).await;
    }
    let shown = tmux.announce(&format!("{}: {}", alert.title(), alert.body(SHORT_REASON))).await;
    // The bell marks the window of the first seat that is still there, which is usually the worker's.
    for pane in &alert.panes {
        if let Some((info, _)) = Tmux::look(pane).await.ok().filter(|(info, _)| !info.dead) {
            write_to_terminal(&info.tty, "\x07").context("cannot ring the bell")?;
            break;
        }
    }
    Ok(shown?)
}
