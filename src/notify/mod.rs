//! Reaches the person wherever they are: in tmux, on the desktop, through their own command and through a webhook.

mod command;
mod desktop;
pub mod webhook;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::machine::Loop;
use crate::model::event::{Notice, NoticeKind};
use crate::model::seat::PaneRef;
use crate::model::text::excerpt;
use crate::redact;
use crate::tmux::Tmux;

const AFTER_CLEAN: &str = "`loop report` prints a summary for the pull request.";
/// What a status line or a desktop's bubble can show of a reason.
const GLANCE: usize = 140;
/// tmux draws no pane while its message shows, so a dashboard gets this long to show the news first.
const DASHBOARD_LEAD: Duration = Duration::from_millis(600);

/// All the ways to one loop's person.
#[derive(Clone)]
pub struct Notifier {
    panes: Vec<PaneRef>,
    command: Option<String>,
    webhook: Option<String>,
    desktop: bool,
    root: PathBuf,
    next_step: Option<String>,
}

/// A notice in words for people.
struct Message {
    headline: &'static str,
    project: String,
    reason: String,
    next_step: String,
}

impl Message {
    fn title(&self) -> String {
        format!("{}: loop {}", self.project, self.headline)
    }

    /// One line. Only the reason is cut, so that what to do next is always there.
    fn body(&self, limit: usize) -> String {
        format!("{} {}", excerpt(&self.reason, limit), excerpt(&self.next_step, usize::MAX)).trim().to_owned()
    }
}

impl Notifier {
    pub fn of(state: &Loop) -> Self {
        Self {
            panes: state.panes().cloned().collect(),
            command: state.setup.notify_command.clone(),
            webhook: state.setup.notify_webhook.clone(),
            desktop: state.setup.notify_desktop,
            root: state.setup.root.clone(),
            next_step: state.next_step(),
        }
    }

    /// Tries every way at once, and returns what failed.
    pub async fn send(self, mut notice: Notice) -> Vec<anyhow::Error> {
        notice.reason = redact::credentials(&notice.reason);
        if notice.event == NoticeKind::Clean {
            notice.reason = format!("{} {AFTER_CLEAN}", notice.reason);
        }
        let message = self.message(&notice);
        let (in_tmux, on_desktop, command, webhook) = tokio::join!(
            self.tell_in_tmux(&message),
            when(self.desktop.then(|| desktop::show(self.tmux(), &message))),
            when(self.command.as_deref().map(|command| command::run(command, &self.root, &notice))),
            when(self.webhook.as_deref().map(|url| webhook::post(url, &notice, &message))),
        );
        let ways =
            [(in_tmux, "tmux"), (on_desktop, "desktop"), (command, "--notify-command"), (webhook, "--notify-webhook")];
        ways.into_iter().filter_map(|(result, way)| result.context(way).err()).collect()
    }

    fn message(&self, notice: &Notice) -> Message {
        let (headline, step) = match notice.event {
            NoticeKind::Clean => ("is clean", Some(AFTER_CLEAN)),
            NoticeKind::Escalated => ("has escalated", self.next_step.as_deref()),
            NoticeKind::NeedsYou => ("needs you", None),
        };
        let parts = step.and_then(|step| Some((notice.reason.strip_suffix(step)?, step)));
        let (reason, next_step) = parts.unwrap_or((&notice.reason, ""));
        let project = excerpt(&self.root.file_name().unwrap_or_default().to_string_lossy(), 40);
        Message { headline, project, reason: reason.to_owned(), next_step: next_step.to_owned() }
    }

    fn tmux(&self) -> Option<Tmux> {
        self.panes.first().map(|pane| Tmux::at(&pane.socket))
    }

    async fn tell_in_tmux(&self, message: &Message) -> Result<()> {
        let Some(tmux) = self.tmux() else { return Ok(()) };
        if tmux.clients().await.is_ok_and(|clients| !clients.is_empty()) {
            tokio::time::sleep(DASHBOARD_LEAD).await;
        }
        let shown = tmux.announce(&format!("{}: {}", message.title(), message.body(GLANCE))).await;
        // The bell marks the window of the first seat that is still there, which is the worker's as a rule.
        for pane in &self.panes {
            if let Some((info, _)) = Tmux::look(pane).await.ok().filter(|(info, _)| !info.dead) {
                write_to_terminal(&info.tty, "\x07").context("cannot ring the bell")?;
                break;
            }
        }
        Ok(shown?)
    }
}

async fn when(way: Option<impl Future<Output = Result<()>>>) -> Result<()> {
    match way {
        Some(way) => way.await,
        None => Ok(()),
    }
}

/// A terminal that has stopped reading must not hold up the router, nor become its controlling one.
fn write_to_terminal(tty: &Path, sequence: &str) -> io::Result<()> {
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
    File::options().write(true).custom_flags(flags.bits() as i32).open(tty)?.write_all(sequence.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::tests::{R1, Sim, issues};
    use crate::model::policy::Policy;

    #[test]
    fn a_long_reason_is_cut_and_the_next_step_is_not() {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(&[&format!("[P1] [a.rs:1] {}", "It is wrong. ".repeat(50))]));
        sim.worker_ready("- F1: needs-human - a product decision");
        let body = Notifier::of(&sim.state).message(&sim.state.outbox[0]).body(GLANCE);
        assert!(body.starts_with("The worker needs a person for F1.") && body.len() < 250, "{body}");
        assert!(body.ends_with(&format!("… {}", sim.state.next_step().unwrap())), "{body}");
    }
}
