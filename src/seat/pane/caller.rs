//! Tells whether an agent is running this very command, and from which pane.

use anyhow::Result;

use super::discover::PaneSurvey;
use crate::agent::screen::text_of;
use crate::agent::{Runner, Runners};
use crate::model::seat::{PaneRef, PaneState};
use crate::sys::processes::{Process, Table};
use crate::sys::tmux::Tmux;

/// The panes whose agent may be the caller. There is none for the user, and more than one only under a shared daemon.
#[derive(Debug, Default)]
pub struct Caller {
    pub panes: Vec<PaneRef>,
    /// A daemon runs the command, with the `$TMUX_PANE` of whichever pane started that daemon.
    pub through_daemon: bool,
}

impl Caller {
    pub async fn identify(runners: &Runners, tmux: &Tmux) -> Result<Self> {
        let ancestors = Table::open()?.ancestors();
        let daemon = runners.iter().find(|runner| {
            let marks = &runner.profile.process;
            let nearest = ancestors.iter().find(|process| runners.iter().any(|runner| runs(runner, process)));
            let is_daemon =
                |process: &Process| marks.daemon.as_ref().is_some_and(|word| process.arguments.contains(word));
            marks.caller_variable.as_ref().is_some_and(|name| std::env::var_os(name).is_some())
                && nearest.is_none_or(|process| runs(runner, process) && is_daemon(process))
        });
        if ancestors.iter().all(|process| !runners.iter().any(|runner| runs(runner, process))) && daemon.is_none() {
            return Ok(Self::default());
        }
        let surveys = PaneSurvey::all(runners, tmux).await?;
        let mut agents: Vec<_> = surveys.iter().filter_map(|survey| survey.agent.as_ref().ok()).collect();
        if let Some(runner) = daemon {
            let home = runner.profile.files.home_variable.as_ref().and_then(|name| std::env::var(name).ok());
            agents.retain(|(agent, look)| {
                agent.runner.name == runner.name
                    && home.as_ref().is_none_or(|home| agent.home == agent.cwd.join(home))
                    && matches!(look.reading.state, PaneState::Busy | PaneState::Dialog)
            });
            // Of several that are busy, the caller is the one that shows this command.
            let command = format!("loop {}", std::env::args().nth(1).unwrap_or_default());
            if agents.iter().any(|(_, look)| text_of(&look.screen.rows).contains(&command)) {
                agents.retain(|(_, look)| text_of(&look.screen.rows).contains(&command));
            }
        } else {
            agents.retain(|(agent, _)| ancestors.iter().any(|process| process.pid == agent.process.pid));
        }
        Ok(Self {
            panes: agents.iter().map(|(agent, _)| agent.pane.clone()).collect(),
            through_daemon: daemon.is_some(),
        })
    }

    /// The runner of the nearest agent among this command's ancestors, or of the one that marks it as its own.
    pub fn runner(runners: &Runners) -> Option<&Runner> {
        let ancestors = Table::open().map(|mut table| table.ancestors()).unwrap_or_default();
        let is_marked = |runner: &&Runner| {
            runner.profile.process.caller_variable.as_ref().is_some_and(|name| std::env::var_os(name).is_some())
        };
        let nearest = ancestors.iter().find_map(|process| runners.iter().find(|runner| runs(runner, process)));
        nearest.or_else(|| runners.iter().find(is_marked))
    }

    pub fn may_be_in(&self, pane: &PaneRef) -> bool {
        self.panes.contains(pane)
    }
}

fn runs(runner: &Runner, process: &Process) -> bool {
    process.programs().chain(process.script()).any(|it| runner.profile.process.names(it))
}
