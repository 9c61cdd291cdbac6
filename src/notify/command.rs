//! The user's own command, which gets the notice as JSON on its stdin.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};

use super::{Alert, Channel};
use crate::sys::child::{self, ChildEnd};

pub(super) const CHANNEL: Channel = Channel { name: "--notify-command", send: |alert| Box::pin(run(alert)) };
const DEADLINE: Duration = Duration::from_secs(30);

async fn run(alert: &Alert) -> Result<()> {
    let Some(command) = &alert.setup.notify_command else { return Ok(()) };
    let mut shell = tokio::process::Command::new("sh");
    shell.arg("-c").arg(command).current_dir(&alert.setup.root).process_group(0).stdout(Stdio::null());
    let input = serde_json::to_string(&alert.payload())? + "\n";
    match child::run(&mut shell, Some(&input), DEADLINE).await?.end {
        ChildEnd::Exited(Some(0)) => Ok(()),
        ChildEnd::Exited(Some(code)) => bail!("it ended with exit status: {code}"),
        ChildEnd::Exited(None) => bail!("a signal ended it"),
        _ => bail!("it was ended after {} s", DEADLINE.as_secs()),
    }
}
