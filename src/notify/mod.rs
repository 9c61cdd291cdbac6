//! Reaches the user wherever they are. Each channel is one file with a `CHANNEL`, listed in `CHANNELS`.

mod command;
mod desktop;
mod tmux;
pub mod webhook;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::{BoxFuture, join_all};

use crate::model::event::{Notice, NoticeKind};
use crate::model::seat::PaneRef;
use crate::model::text::excerpt;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::Setup;
use crate::sys::tmux::Tmux;

const CHANNELS: &[Channel] = &[tmux::CHANNEL, desktop::CHANNEL, command::CHANNEL, webhook::CHANNEL];
/// How many characters of a reason fit in a status line or a desktop notification.
const SHORT_REASON: usize = 140;

/// One way to reach the user.
struct Channel {
    /// The channel's name in a warning.
    name: &'static str,
    /// Does nothing if the channel is not turned on.
    send: fn(&Alert) -> BoxFuture<'_, Result<()>>,
}

/// A notice, with all that a channel needs to send it.
pub struct Alert {
    notice: Notice,
    setup: Setup,
    panes: Vec<PaneRef>,
}

impl Alert {
    pub fn new(state: &Loop, mut notice: Notice) -> Self {
        if notice.event == NoticeKind::Clean {
            notice.next_step = Some("`loop report` prints a summary for the pull request.".to_owned());
        }
        Self { notice, setup: state.setup().clone(), panes: state.panes().cloned().collect() }
    }

    /// A call to the user at this pane that is about no loop.
    pub fn without_loop(setup: Setup, pane: PaneRef, reason: String) -> Self {
        let notice = Notice {
            event: NoticeKind::NeedsYou,
            id: String::new(),
            reason: reason.into(),
            next_step: None,
            cycle: 0,
            blocking_findings_open: 0,
            artifacts: Default::default(),
        };
        Self { notice, setup, panes: vec![pane] }
    }

    /// Tries every channel at once, and returns what failed.
    pub async fn send(self) -> Vec<anyhow::Error> {
        let results = join_all(CHANNELS.iter().map(|channel| (channel.send)(&self))).await;
        results.into_iter().zip(CHANNELS).filter_map(|(result, channel)| result.context(channel.name).err()).collect()
    }

    fn title(&self) -> String {
        let headline = match self.notice.event {
            NoticeKind::Clean => "is clean",
            NoticeKind::Escalated => "has escalated",
            NoticeKind::NeedsYou => "needs you",
        };
        format!("{}: loop {headline}", excerpt(&self.setup.root.file_name().unwrap_or_default().to_string_lossy(), 40))
    }

    /// The notice on one line. Only the reason is cut, so that the next step is always shown.
    fn body(&self, limit: usize) -> String {
        let next_step = excerpt(self.notice.next_step.as_deref().unwrap_or_default(), usize::MAX);
        format!("{} {next_step}", excerpt(&self.notice.reason, limit)).trim().to_owned()
    }

    /// The notice for a webhook or a command. Its reason ends with the next step.
    fn payload(&self) -> Notice {
        let mut notice = self.notice.clone();
        if let Some(step) = notice.next_step.take() {
            notice.reason = format!("{} {step}", notice.reason).into();
        }
        notice
    }

    fn tmux(&self) -> Option<Tmux> {
        self.panes.first().map(|pane| Tmux::at(&pane.socket))
    }
}

/// Writes without blocking, since a terminal that has stopped reading must not hold up the router. The terminal also
/// must not become the router's controlling terminal.
fn write_to_terminal(tty: &Path, sequence: &str) -> io::Result<()> {
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
    File::options().write(true).custom_flags(flags.bits() as i32).open(tty)?.write_all(sequence.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::policy::Policy;
    use crate::rules::machine::tests::{R1, Sim, issues};

    pub fn escalation() -> Alert {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(&[&format!("[P1] [a.rs:1] {}", "It is wrong. ".repeat(50))]));
        sim.worker_ready("- F1: needs-human - a product decision");
        Alert::new(&sim.state, sim.state.outbox()[0].clone())
    }

    #[test]
    fn a_long_reason_is_cut_and_the_next_step_is_not() {
        let alert = escalation();
        let (body, step) = (alert.body(SHORT_REASON), alert.notice.next_step.as_ref().unwrap());
        assert!(body.starts_with("The worker needs") && body.len() < 250, "{body}");
        assert!(body.ends_with(&format!("… {step}")), "{body}");
        assert_eq!(alert.payload().reason.as_str(), format!("{} {step}", alert.notice.reason));
    }
}
