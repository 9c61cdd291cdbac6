//! The person's own command, which gets the notice as JSON on its stdin.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::process::{Pid, Signal};
use tokio::io::AsyncWriteExt;

use crate::model::event::Notice;

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn run(command: &str, directory: &Path, notice: &Notice) -> Result<()> {
    let mut shell = tokio::process::Command::new("sh");
    shell.arg("-c").arg(command).current_dir(directory).process_group(0);
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let (group, input) = (child.id().and_then(|id| Pid::from_raw(id as i32)), serde_json::to_string(notice)? + "\n");
    let finish = async {
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free not to read it.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(DEADLINE, finish).await else {
        group.map(|group| rustix::process::kill_process_group(group, Signal::KILL));
        bail!("it was ended after {} s", DEADLINE.as_secs());
    };
    let status = status?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
