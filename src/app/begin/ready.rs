//! A loop that has passed its checks, and the step that saves it and starts its router.

use anyhow::Result;
use chrono::Utc;

use super::Draft;
use crate::app::change::{Worktree, snapshot_files};
use crate::app::judge::Judge;
use crate::app::review_plan::{ReviewPlan, Terms};
use crate::app::router::launch;
use crate::app::seating::{PlannedSeat, close_opened, ensure_free};
use crate::app::self_start::make_room;
use crate::model::coverage::Coverage;
use crate::model::error::WithKind;
use crate::model::seat::Role;
use crate::model::work::Work;
use crate::rules::machine::Loop;
use crate::rules::machine::branch::Inheritance;
use crate::rules::machine::setup::FOLDER;
use crate::rules::protocol::{Opening, Protocol};
use crate::store::{Store, artifacts, catalog};
use crate::sys::git::{Contents, Repo};

/// A loop that has passed its checks. Nothing has been sent or saved yet.
pub struct Ready {
    pub draft: Draft,
    pub seats: Vec<PlannedSeat>,
    /// What the reviewers would be given now. `None` unless they review a change to code.
    pub coverage: Option<Coverage>,
    /// The branch's open findings, for a loop that takes no snapshot before it asks.
    inheritance: Option<Inheritance>,
    protocol: Protocol,
    by_worker: bool,
}

/// A loop whose router runs.
pub struct StartedLoop {
    pub store: Store,
    pub state: Loop,
    pub pid: Option<u32>,
    /// The worker itself started the loop.
    pub by_worker: bool,
    pub coverage: Option<Coverage>,
    /// What the user should know, and the event log keeps.
    pub warnings: Vec<String>,
}

impl Ready {
    pub(super) fn new(
        draft: Draft,
        seats: Vec<PlannedSeat>,
        protocol: Protocol,
        by_worker: bool,
        repo: &Repo,
    ) -> Result<Self> {
        let mut ready = Self { coverage: None, inheritance: None, draft, seats, protocol, by_worker };
        if ready.protocol.judges_branch() {
            ready.look_ahead(repo)?;
        }
        Ok(ready)
    }

    /// Works out what the first review would be, were it to begin now.
    fn look_ahead(&mut self, repo: &Repo) -> Result<()> {
        let Draft { setup, policy, .. } = &mut self.draft;
        let Some(base) = setup.base_commit.clone() else { return Ok(()) };
        let mut judge = Judge::open(repo)?;
        let files = snapshot_files(&mut judge.trees, setup, Contents::Copied)?;
        let reviewers = self.seats.iter().filter(|seat| seat.role != Role::Worker);
        let reviewers = reviewers
            .map(|seat| (seat.id, setup.reviewer_name(seat.id, &seat.runner, seat.model(), seat.effort.as_deref())))
            .collect();
        let plan = ReviewPlan::make(&mut judge, &Terms { setup, policy, reviewers, state: None }, &base, &files)?;
        match self.protocol.opening() {
            Opening::Report if plan.awaits_fixes(policy) => {
                // The earlier review is the first cycle, and its fixes need a second.
                (setup.begins_with_fixes, policy.max_cycles) = (true, policy.max_cycles.max(2));
            }
            Opening::Panel => {
                // A panel is shown the open findings, and can close none.
                let aside =
                    plan.inheritance.findings.iter().filter_map(|it| Some(it.inherited.as_ref()?.origin.clone()));
                self.inheritance = Some(Inheritance { aside: aside.collect(), ..plan.inheritance });
                setup.work = Some(Work { tree: files.tree, ..plan.work });
                return Ok(());
            }
            _ => {}
        }
        self.coverage = Some(plan.material.coverage);
        Ok(())
    }

    /// What the user should know about this set-up.
    pub fn warnings(&self) -> Vec<String> {
        self.draft.warnings.iter().cloned().chain(self.seats.iter().filter_map(PlannedSeat::warning)).collect()
    }

    /// Refuses panes and a folder that another running loop has.
    pub fn ensure_free(&self) -> Result<()> {
        let panes: Vec<_> = self.seats.iter().filter_map(PlannedSeat::pane).collect();
        let gives_way = |other: &Loop| other.is_leaving() && self.draft.worker.is_some();
        ensure_free(&self.draft.setup.root, gives_way, &panes, self.draft.artifacts.as_deref())
    }

    /// Opens the panes, saves the loop and starts its router. For a panel, `before` is the worktree before any agent
    /// ran.
    pub async fn begin(self, before: Option<&mut Worktree>) -> Result<StartedLoop> {
        let root = self.draft.setup.root.clone();
        let reservation = catalog::reserve(&root)?;
        self.ensure_free()?;
        if self.draft.worker.is_some() {
            make_room(&self.draft)?;
        }
        let warnings = self.warnings();
        let Self { mut draft, seats, coverage, inheritance, protocol, by_worker } = self;
        let id = catalog::new_id(&root, Utc::now());
        if let Some(folder) = &draft.artifacts {
            artifacts::prepare(folder)?;
        }
        let seats = draft.seating().take(seats).await?;
        draft.setup.artifacts = draft.artifacts.unwrap_or_else(|| root.join(FOLDER).join(&id));
        draft.setup.snapshot = before.as_ref().map(|worktree| worktree.snapshot.clone());
        let (mut state, events) = Loop::start(id, protocol, draft.setup, draft.policy, seats, Utc::now());
        state.inherit(inheritance.unwrap_or_default());
        let create = || {
            let repo = Repo::open(&root)?;
            let store = Store::prepare(&repo, state.id())?;
            if let Some(worktree) = before {
                worktree.keep(&store, state.setup().base_commit.as_ref())?;
            }
            store.create(&repo, &state, &events).map(|()| store)
        };
        let store = match create() {
            Ok(store) => store,
            Err(error) => {
                close_opened(state.seats()).await;
                return Err(error);
            }
        };
        if let Some(checkout) = &mut draft.checkout {
            checkout.disable_cleanup(true);
        }
        warnings.iter().for_each(|warning| store.warn(&state, warning));
        let pid = launch::ensure_router(&store).after_sending()?;
        drop(reservation);
        Ok(StartedLoop { store, state, pid, by_worker, coverage, warnings })
    }
}
