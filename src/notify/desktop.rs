//! A desktop notification: from this machine's own service, or from the user's terminal, which also works over ssh.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{Alert, Channel, SHORT_REASON, write_to_terminal};
use crate::model::event::NoticeKind;
use crate::sys::child;

pub(super) const CHANNEL: Channel = Channel { name: "desktop", send: |alert| Box::pin(show(alert)) };
const DEADLINE: Duration = Duration::from_secs(5);

/// The program that shows notifications on this machine.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Service {
    NotifySend,
    /// `osascript` exits with 0 even if macOS drops the notification, which happens until Script Editor is allowed to
    /// notify.
    Osascript,
}

impl Service {
    /// Returns `None` if there is no desktop, which is common and not a failure.
    fn here() -> Option<Self> {
        let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
        if cfg!(target_os = "macos") { Some(Self::Osascript) } else { has_display.then_some(Self::NotifySend) }
    }

    fn command(self, title: &str, body: &str, is_urgent: bool) -> Command {
        match self {
            Self::NotifySend => {
                let markup = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let mut command = Command::new("notify-send");
                command.args(["--app-name=loop", "--", title, &markup]);
                command
            }
            Self::Osascript => {
                // The words are arguments, so that none of them is read as AppleScript. A beep needs no permission.
                let show = "display notification (item 2 of argv) with title (item 1 of argv)";
                let script = format!("on run argv\n{show}\n{}end run", if is_urgent { "beep\n" } else { "" });
                let mut command = Command::new("osascript");
                command.args(["-e", &script, "--", title, body]);
                command
            }
        }
    }
}

async fn show(alert: &Alert) -> Result<()> {
    if !alert.setup.notify_desktop {
        return Ok(());
    }
    let (title, body, is_urgent) = (alert.title(), alert.body(SHORT_REASON), alert.notice.event != NoticeKind::Clean);
    let mut succeeded = None;
    if let Some(service) = Service::here() {
        let ran = child::run(service.command(&title, &body, is_urgent).stdout(Stdio::null()), None, DEADLINE).await;
        succeeded = ran.is_ok_and(|ran| ran.end.is_success()).then_some(service);
    }
    let Some(tmux) = alert.tmux() else { return Ok(()) };
    let mut outcome = Ok(());
    for client in tmux.clients().await?.iter().filter(|client| client.over_ssh || !is_known_to_be_shown(succeeded)) {
        // The bell also reaches a terminal that has no notification sequence, such as Apple's, whichever session it shows.
        let text = sequence(&client.terminal, &title, &body) + if is_urgent { "\x07" } else { "" };
        let written = write_to_terminal(&client.tty, &text);
        outcome = outcome.and(written.with_context(|| format!("cannot write to {}", client.tty.display())));
    }
    outcome
}

/// Whether the desktop surely showed the notification. A terminal on the same desktop would then only repeat it.
fn is_known_to_be_shown(succeeded: Option<Service>) -> bool {
    succeeded == Some(Service::NotifySend)
}

/// Picks one escape sequence, since a terminal that knows two would show both. Other terminals ignore it.
fn sequence(terminal: &str, title: &str, body: &str) -> String {
    let is = |names: &[&str]| names.iter().any(|name| terminal.to_lowercase().contains(name));
    if is(&["kitty"]) {
        format!("\x1b]99;;{title}: {body}\x1b\\")
    } else if is(&["foot", "rxvt", "vte"]) {
        format!("\x1b]777;notify;{};{body}\x1b\\", title.replace(';', ","))
    } else {
        // The space matters: a number right after `9;` would be another command, and a project's name may be a number.
        format!("\x1b]9; {title}: {body}\x07")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_macos_a_call_for_the_user_beeps_and_success_proves_nothing() {
        let command = Service::Osascript.command("api", "\" & (do shell script \"id\")", true);
        let words: Vec<_> = command.as_std().get_args().map(|word| word.to_str().unwrap()).collect();
        assert!(words[1].ends_with("\nbeep\nend run") && !words[1].contains("shell"), "{words:?}");
        assert_eq!(words[2..], ["--", "api", "\" & (do shell script \"id\")"]);
        assert!(!is_known_to_be_shown(Some(Service::Osascript)));
    }

    #[test]
    fn each_terminal_gets_the_sequence_that_it_knows() {
        assert_eq!(sequence("xterm-kitty", "a", "b"), "\x1b]99;;a: b\x1b\\");
        assert_eq!(sequence("foot", "a;x", "b"), "\x1b]777;notify;a,x;b\x1b\\");
        assert_eq!(sequence("xterm-256color iTerm2 3.5", "4;1", "b"), "\x1b]9; 4;1: b\x07");
    }
}
