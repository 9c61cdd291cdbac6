//! Looks at the stores and at tmux, and reports what has changed. Each has a thread, so a slow one holds up nothing else.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::app::Message;
use super::text::preview;
use super::world::{Discovery, Loops, Pane, Paper, Watched, Worktree};
use crate::config::{self, Config};
use crate::model::event::Event;
use crate::model::seat::PaneRef;
use crate::pane::discover::Survey;
use crate::store::{Revision, Store, catalog};
use crate::tmux::Tmux;
use crate::{files, redact};

const POLL: Duration = Duration::from_millis(200);
/// Finding agents scans every process.
const DISCOVERY_POLL: Duration = Duration::from_secs(1);

/// What the screen shows just now, beyond the loops themselves.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Interest {
    pub panes: Vec<PaneRef>,
    /// A loop's folder, and files in it.
    pub papers: Option<(PathBuf, Vec<String>)>,
    pub discovery: bool,
}

/// The threads end when this is dropped.
pub struct Feed {
    threads: [Sender<Interest>; 2],
    interest: Interest,
}

impl Feed {
    pub fn start(messages: &Sender<Message>) -> std::io::Result<Self> {
        let (mut stores, mut panes) = (StoreWatch::default(), PaneWatch::default());
        let runtime = super::runtime()?;
        let threads = [
            repeat(messages.clone(), move |interest| stores.look(interest)),
            repeat(messages.clone(), move |interest| runtime.block_on(panes.look(interest))),
        ];
        Ok(Self { threads, interest: Interest::default() })
    }

    pub fn follow(&mut self, interest: Interest) {
        if interest != self.interest {
            for thread in &self.threads {
                let _ = thread.send(interest.clone());
            }
            self.interest = interest;
        }
    }
}

/// Looks on every poll, and at once when the interest changes.
fn repeat(
    messages: Sender<Message>,
    mut look: impl FnMut(&Interest) -> Vec<Message> + Send + 'static,
) -> Sender<Interest> {
    let (sender, interests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut interest = Interest::default();
        while look(&interest).into_iter().all(|message| messages.send(message).is_ok()) {
            match interests.recv_timeout(POLL) {
                Ok(next) => interest = interests.try_iter().last().unwrap_or(next),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    sender
}

/// The state, the router and the length of the log: whatever changes in a loop changes one of these.
type Version = (Revision, Option<u32>, usize);

#[derive(Default)]
struct StoreWatch {
    known: Option<BTreeMap<PathBuf, Known>>,
    papers: Option<(PathBuf, Vec<String>)>,
}

struct Known {
    version: Option<Version>,
    events: Vec<Event>,
    read_events: Box<dyn FnMut() -> Vec<Event> + Send>,
    watched: Result<Arc<Watched>, String>,
}

impl Known {
    fn new(store: &Store) -> Self {
        let mut tail = store.events();
        let read_events = Box::new(move || tail.read());
        Self { version: None, events: Vec::new(), read_events, watched: Err(String::new()) }
    }

    /// Returns whether anything has changed.
    fn refresh(&mut self, store: &Store) -> bool {
        // Asked first, so that a router which has just finished is not taken for dead.
        let router = store.router();
        self.events.extend((self.read_events)());
        let version = Some((store.revision(), router, self.events.len()));
        if version == self.version {
            return false;
        }
        let watched = store.load().map(|state| Arc::new(Watched::new(state, router, self.events.clone())));
        (self.version, self.watched) = (version, watched.map_err(|error| format!("{error:#}")));
        true
    }
}

impl StoreWatch {
    fn look(&mut self, interest: &Interest) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.loops().map(Message::Loops));
        if interest.papers != self.papers {
            self.papers = interest.papers.clone();
            let papers = self.papers.iter().flat_map(|(folder, names)| names.iter().map(|name| paper(folder, name)));
            messages.push(Message::Papers(papers.collect()));
        }
        messages
    }

    fn loops(&mut self) -> Option<Loops> {
        let stores = catalog::everywhere();
        let mut changed = self.known.as_ref().is_none_or(|known| known.len() != stores.len());
        let (known, mut loops) = (self.known.get_or_insert_default(), Loops::default());
        known.retain(|folder, _| stores.iter().any(|store| store.folder() == folder));
        for store in &stores {
            let known = known.entry(store.folder().to_owned()).or_insert_with(|| Known::new(store));
            changed |= known.refresh(store);
            match &known.watched {
                Ok(watched) => loops.all.push(watched.clone()),
                Err(fault) => loops.faults.push(fault.clone()),
            }
        }
        changed.then_some(loops)
    }
}

fn paper(folder: &Path, name: &str) -> Paper {
    let read = || {
        // The name comes from a state, and a stranger's branch can carry one.
        let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let is_file = folder.join(name).symlink_metadata().is_ok_and(|it| it.is_file());
        ensure!(inside && is_file, "this file is not in {}", folder.display());
        files::read_text(&folder.join(name), files::LARGEST_TEXT)
    };
    let text = read().map_or_else(|error| format!("({error:#})"), |text| redact::credentials(&text));
    Paper { name: name.to_owned(), text }
}

#[derive(Default)]
struct PaneWatch {
    captures: Vec<(PaneRef, Result<String, String>)>,
    discovered: Option<Instant>,
}

impl PaneWatch {
    async fn look(&mut self, interest: &Interest) -> Vec<Message> {
        let (mut messages, mut captures) = (Vec::new(), Vec::new());
        for pane in &interest.panes {
            let capture = Tmux::look(pane).await.map(|(_, screen)| screen);
            captures.push((pane.clone(), capture.map_err(|error| error.to_string())));
        }
        if captures != self.captures {
            let previews = captures.iter().cloned().map(|(pane, capture)| (pane, capture.map(|it| preview(&it))));
            messages.push(Message::Previews(previews.collect()));
            self.captures = captures;
        }
        if interest.discovery && self.discovered.is_none_or(|at| at.elapsed() >= DISCOVERY_POLL) {
            let failed = |error| Discovery { fault: Some(format!("{error:#}")), ..Discovery::default() };
            messages.push(Message::Discovered(discover().await.unwrap_or_else(failed)));
            self.discovered = Some(Instant::now());
        }
        messages
    }
}

async fn discover() -> Result<Discovery> {
    let runners = config::runners(&config::user_settings()?.runners)?;
    let loops = catalog::everywhere().into_iter().filter_map(|store| store.load().ok());
    let running: Vec<_> = loops.filter(|state| state.is_running()).collect();
    let pane = |survey: &Survey| {
        let agent = survey.agent.as_ref().ok().map(|(agent, _)| agent);
        let serves = running.iter().find(|state| state.panes().any(|pane| *pane == survey.info.pane));
        Pane {
            id: survey.info.pane.id,
            identity: survey.info.pane.clone(),
            position: survey.info.position.clone(),
            program: agent.map_or(&survey.info.command, |agent| &agent.runner.name).clone(),
            state: survey.reading().state,
            worktree: agent.and_then(|agent| files::worktree_of(&agent.cwd)).map(worktree),
            serves: serves.map(|state| state.id.clone()),
        }
    };
    let installed = runners
        .iter()
        .filter(|runner| runner.profile.launch.command.first().is_some_and(|program| which::which(program).is_ok()));
    Ok(Discovery {
        panes: Survey::all(&runners, &Tmux::ambient()).await?.iter().map(pane).collect(),
        runners: installed.map(|runner| runner.name.clone()).collect(),
        here: catalog::current_worktree(),
        fault: None,
    })
}

/// Faulty settings give the built-in defaults here, and `loop start` then says what is wrong with them.
fn worktree(root: PathBuf) -> Worktree {
    let settings = Config::load(&root).unwrap_or_default().settings;
    let policy = settings.policy().unwrap_or_default();
    Worktree { root, policy, reviewers: settings.reviewers, optional_reviewers: settings.optional_reviewers }
}
