//! A running agent in a pane, and one look at it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use super::fallback::Fallback;
use crate::agent::reading::Reading;
use crate::agent::screen::{Screen, left_of};
use crate::agent::{AgentStatus, Runner};
use crate::model::seat::{PaneRef, PaneState};
use crate::model::turn::Hold;
use crate::sys::files::below;
use crate::sys::processes::{Process, ProcessStatus};
use crate::sys::tmux::{PaneInfo, Tmux, TmuxError};

/// Below so many columns or rows, the CLIs begin to draw one part of their screen over another.
const SMALL_PANE: (u16, u16) = (50, 16);

/// An agent's process, and the pane that it runs in.
#[derive(Clone)]
pub struct Agent {
    pub runner: Runner,
    pub pane: PaneRef,
    pub process: Process,
    started: String,
    /// Where the agent keeps its status and transcripts, according to its own environment.
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The agent runs behind ssh or in a container, so it shares no files with us.
    pub is_remote: bool,
    pub fallback: Option<Fallback>,
}

/// All that one look at a pane shows.
pub struct Observation {
    pub info: PaneInfo,
    pub screen: Screen,
    pub status: Option<AgentStatus>,
    /// The agent's own state, which goes on beneath copy-mode.
    pub reading: Reading,
    /// The agent's process has ended.
    pub exited: bool,
    /// The screen with what has scrolled off it. It is read only for a fallback, and only while the agent is at rest.
    pub history: String,
}

impl Agent {
    pub(super) fn new(runner: &Runner, info: &PaneInfo, process: &Process) -> Option<Self> {
        let variable = |name: &str| process.environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_home = variable("HOME").or_else(std::env::home_dir).unwrap_or_default();
        let home = runner.profile.files.folder(variable, &user_home);
        let started_in = process.cwd.clone().unwrap_or_default();
        let named = runner.profile.process.directory(&process.arguments).map(|folder| started_in.join(folder));
        let cwd = named.and_then(|folder| folder.canonicalize().ok()).unwrap_or_else(|| started_in.clone());
        Some(Self {
            runner: runner.clone(),
            pane: info.pane.clone(),
            process: process.clone(),
            started: ProcessStatus::of(process.pid)?.started,
            home: started_in.join(home),
            cwd,
            is_remote: false,
            fallback: None,
        })
    }

    pub async fn look(&self) -> Result<Observation, TmuxError> {
        // The first time, the patterns are compiled while tmux answers.
        let (shown, ()) = tokio::join!(biased; Tmux::look(&self.pane), async { self.runner.profile.compile() });
        let (info, capture) = shown?;
        let screen = Screen::parse(&capture, info.width, info.title.clone(), info.caret);
        let vitals = ProcessStatus::of(self.process.pid).filter(|vitals| vitals.started == self.started);
        let status = self.status();
        // A killed agent leaves its composer on the screen, so the process is believed first.
        let reading = match &vitals {
            _ if info.dead => Reading::plain(PaneState::Dead, "pane_dead", ""),
            None => Reading::plain(PaneState::Shell, "the agent has exited", &info.command),
            Some(ProcessStatus { foreground: false, .. }) => {
                Reading::plain(PaneState::Shell, "the agent is suspended", &info.command)
            }
            Some(_) => match self.runner.profile.read(&screen, status.as_ref()) {
                reading if reading.state.takes_input() && self.is_starting() => {
                    Reading::plain(PaneState::Busy, "start_up", "")
                }
                reading => reading,
            },
        };
        let exited = info.dead || vitals.is_none();
        let mut look = Observation { exited, info, screen, status, reading, history: String::new() };
        if self.fallback.is_some() && look.is_at_rest() {
            let history = Tmux::history(&self.pane).await?;
            look.history = look.reading.side_panel.map(|column| left_of(&history, column)).unwrap_or(history);
        }
        Ok(look)
    }

    fn is_starting(&self) -> bool {
        let profile = &self.runner.profile;
        let is_young = |began: &SystemTime| began.elapsed().is_ok_and(|age| age < profile.process.start_up);
        let Some(began) = self.process.began.filter(is_young) else { return false };
        let Some(pattern) = &profile.files.conversations else { return true };
        let files = below(&self.home, &self.own(pattern));
        let mut births =
            files.into_iter().filter_map(|path| path.metadata().and_then(|it| it.created().or(it.modified())).ok());
        !births.any(|born| born >= began)
    }

    pub fn status(&self) -> Option<AgentStatus> {
        let path = self.runner.profile.files.status.as_ref()?.replace("{pid}", &self.process.pid.to_string());
        let status = self.runner.dialect.status(&self.json(&path)?, self.process.pid)?;
        // Only on Linux is the stamp known to be the kernel's.
        let stale = cfg!(target_os = "linux") && status.process_started.as_ref().is_some_and(|at| *at != self.started);
        (!stale).then_some(status)
    }

    fn json(&self, path: &str) -> Option<serde_json::Value> {
        serde_json::from_slice(&std::fs::read(self.home.join(path)).ok()?).ok()
    }

    fn project(&self) -> Option<String> {
        self.runner.dialect.project(&self.json(self.runner.profile.files.projects.as_ref()?)?, &self.cwd)
    }

    /// Fills in what a glob of the profile says of this agent.
    fn own(&self, pattern: &str) -> String {
        let project = self.project().map_or("*".to_owned(), |name| globset::escape(&name));
        pattern.replace("{pid}", &self.process.pid.to_string()).replace("{project}", &project)
    }

    /// A folder of the agent's own, from which it reads files without a dialog.
    pub fn inbox(&self) -> Option<PathBuf> {
        let folder = self.runner.profile.files.inbox.as_ref()?.replace("{project}", &self.project()?);
        Some(self.home.join(folder))
    }

    /// The conversations that this pane may be in. Most agents' files do not say which pane each belongs to.
    pub fn conversations(&self) -> BTreeSet<String> {
        let mut ids = BTreeSet::new();
        if let Some(status) = self.status() {
            ids.insert(status.conversation);
        }
        if let Some(pattern) = &self.runner.profile.files.conversations {
            let depth = pattern.rsplit('/').position(|part| part.contains('*')).unwrap_or(0);
            let id = |path: PathBuf| Some(path.ancestors().nth(depth)?.file_stem()?.to_str()?.to_owned());
            ids.extend(below(&self.home, &self.own(pattern)).filter_map(id));
        }
        ids
    }

    /// The transcripts of the agent's present conversations, or the databases that hold them.
    pub fn transcripts(&self) -> Vec<PathBuf> {
        let (files, ids) = (&self.runner.profile.files, self.conversations());
        if files.queries.is_some() {
            return self.all_transcripts();
        }
        let only = ids.first().filter(|_| ids.len() == 1).map(|id| globset::escape(id));
        let pattern = self.own(&files.transcripts).replace("{id}", only.as_deref().unwrap_or("*"));
        let is_present = |path: &PathBuf| ids.iter().any(|id| path.to_string_lossy().contains(id));
        if ids.is_empty() { Vec::new() } else { below(&self.home, &pattern).filter(is_present).collect() }
    }

    /// Every transcript in the agent's home. There may be thousands.
    pub fn all_transcripts(&self) -> Vec<PathBuf> {
        let pattern = self.runner.profile.files.transcripts.replace("{project}", "*").replace("{id}", "*");
        below(&self.home, &self.own(&pattern)).collect()
    }
}

impl Observation {
    /// An observation that assumes an idle pane, for a first try. This is safe, since a paste checks the pane itself.
    pub fn presuming_idle(info: PaneInfo) -> Self {
        let reading = Reading::plain(PaneState::Idle, "presumed", "");
        Self { info, screen: Screen::default(), status: None, reading, exited: false, history: String::new() }
    }

    pub fn state(&self) -> PaneState {
        if self.info.in_mode && !self.exited { PaneState::Scrolled } else { self.reading.state }
    }

    /// The agent is between turns, whatever its composer holds.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.reading.state, PaneState::Idle | PaneState::Error | PaneState::Draft)
    }

    /// What keeps the agent itself from going on.
    pub fn agent_hold(&self) -> Option<Hold> {
        match self.reading.state {
            PaneState::Dialog => Some(Hold::Dialog),
            PaneState::Shell => Some(Hold::Suspended),
            PaneState::Busy if self.reading.compacting => Some(Hold::Compacting),
            _ => None,
        }
    }

    /// What keeps keys from being sent, other than the agent being at work.
    pub fn input_hold(&self) -> Option<Hold> {
        match self.state() {
            PaneState::Scrolled => Some(Hold::Scrolled),
            _ if self.info.input_off => Some(Hold::InputOff),
            PaneState::Draft => Some(Hold::Draft),
            PaneState::Unknown if self.info.width < SMALL_PANE.0 || self.info.height < SMALL_PANE.1 => {
                Some(Hold::TooSmall)
            }
            PaneState::Unknown => Some(Hold::Unrecognised),
            _ => self.agent_hold(),
        }
    }

    pub fn takes_input(&self) -> bool {
        self.state().takes_input() && !self.info.input_off
    }
}
