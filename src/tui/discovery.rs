//! Finds the panes and runners that the picker can offer.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::{self, Config, SeatSpec};
use crate::model::id::PaneId;
use crate::model::policy::Policy;
use crate::model::seat::{PaneRef, PaneState};
use crate::seat::pane::discover::PaneSurvey;
use crate::store::{Store, catalog};
use crate::sys::files;
use crate::sys::git::Repo;
use crate::sys::tmux::Tmux;

/// A pane, as the picker offers it.
#[derive(Debug, Clone, PartialEq)]
pub struct FoundPane {
    pub id: PaneId,
    pub identity: PaneRef,
    pub position: String,
    /// The runner of the pane's agent, or else the pane's command.
    pub program: String,
    pub state: PaneState,
    /// Only an agent in a git worktree can take a seat.
    pub worktree: Option<WorktreeDefaults>,
    /// The running loop in which the pane has a seat.
    pub serves: Option<String>,
}

/// A worktree, and the picker's defaults according to its settings.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WorktreeDefaults {
    pub root: PathBuf,
    pub branch: Option<String>,
    pub policy: Policy,
    pub reviewers: Vec<SeatSpec>,
    pub optional_reviewers: Vec<SeatSpec>,
}

/// What one look at tmux has found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Discovery {
    pub panes: Vec<FoundPane>,
    /// The runners that are installed, and so can be opened in a new pane.
    pub runners: Vec<String>,
    /// The worktree that the user is in.
    pub here: Option<PathBuf>,
    pub error: Option<String>,
}

/// The panes of the `running` loops are marked as taken.
pub async fn discover(running: &[Store]) -> Result<Discovery> {
    let runners = config::runners(&config::user_settings()?.runners)?;
    let running: Vec<_> = running.iter().filter_map(|store| store.load().ok()).filter(|it| it.is_running()).collect();
    let pane = |survey: &PaneSurvey| {
        let agent = survey.agent.as_ref().ok().map(|(agent, _)| agent);
        let serves = running.iter().find(|state| state.panes().any(|pane| *pane == survey.info.pane));
        FoundPane {
            id: survey.info.pane.id,
            identity: survey.info.pane.clone(),
            position: survey.info.position.clone(),
            program: agent.map_or(&survey.info.command, |agent| &agent.runner.name).clone(),
            state: survey.reading().state,
            worktree: agent.and_then(|agent| files::worktree_of(&agent.cwd)).map(defaults),
            serves: serves.map(|state| state.id().to_owned()),
        }
    };
    let installed = runners
        .iter()
        .filter(|runner| runner.profile.launch.command.first().is_some_and(|program| which::which(program).is_ok()));
    Ok(Discovery {
        panes: PaneSurvey::all(&runners, &Tmux::ambient()).await?.iter().map(pane).collect(),
        runners: installed.map(|runner| runner.name.clone()).collect(),
        here: catalog::current_worktree(),
        error: None,
    })
}

/// Faulty settings give the built-in defaults here, and `loop start` then says what is wrong with them.
fn defaults(root: PathBuf) -> WorktreeDefaults {
    let settings = Config::load(Some(&root), &Default::default()).unwrap_or_default().settings;
    WorktreeDefaults {
        branch: Repo::open(&root).ok().and_then(|repo| repo.branch()),
        root,
        policy: settings.for_loop().policy,
        reviewers: settings.reviewers,
        optional_reviewers: settings.optional_reviewers,
    }
}
