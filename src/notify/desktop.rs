//! A desktop notification: from this machine's own service, or from the person's terminal, which also works over ssh.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{GLANCE, Message, write_to_terminal};
use crate::tmux::Tmux;

const DEADLINE: Duration = Duration::from_secs(5);
/// The words are arguments, so that none of them is read as AppleScript.
const APPLESCRIPT: &str = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

pub async fn show(tmux: Option<Tmux>, message: &Message) -> Result<()> {
    let (title, body) = (message.title(), message.body(GLANCE));
    let shown_here = show_here(&title, &body).await;
    let Some(tmux) = tmux else { return Ok(()) };
    let mut outcome = Ok(());
    // A terminal on this desktop would only say it a second time.
    for client in tmux.clients().await?.iter().filter(|client| client.over_ssh || !shown_here) {
        let written = write_to_terminal(&client.tty, &sequence(&client.terminal, &title, &body));
        outcome = outcome.and(written.with_context(|| format!("cannot write to {}", client.tty.display())));
    }
    outcome
}

/// False where there is no desktop or no program to ask, which is usual and no failure.
async fn show_here(title: &str, body: &str) -> bool {
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let markup = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let (program, arguments) = match cfg!(target_os = "macos") {
        true => ("osascript", vec!["-e", APPLESCRIPT, "--", title, body]),
        false if has_desktop => ("notify-send", vec!["--app-name=loop", "--", title, &markup]),
        false => return false,
    };
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
    matches!(tokio::time::timeout(DEADLINE, command.status()).await, Ok(Ok(status)) if status.success())
}

/// One sequence only, since a terminal that knows two would show both. A terminal that knows none ignores it.
fn sequence(terminal: &str, title: &str, body: &str) -> String {
    let is = |names: &[&str]| names.iter().any(|name| terminal.to_lowercase().contains(name));
    if is(&["kitty"]) {
        format!("\x1b]99;;{title}: {body}\x1b\\")
    } else if is(&["foot", "rxvt", "vte"]) {
        format!("\x1b]777;notify;{};{body}\x1b\\", title.replace(';', ","))
    } else {
        // A number after `9;` would be another command, and a project's name may be one.
        format!("\x1b]9; {title}: {body}\x07")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_terminal_gets_the_sequence_that_it_knows() {
        assert_eq!(sequence("xterm-kitty", "a", "b"), "\x1b]99;;a: b\x1b\\");
        assert_eq!(sequence("foot", "a;x", "b"), "\x1b]777;notify;a,x;b\x1b\\");
        assert_eq!(sequence("xterm-256color iTerm2 3.5", "4;1", "b"), "\x1b]9; 4;1: b\x07");
    }
}
