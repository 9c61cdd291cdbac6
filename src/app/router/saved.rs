//! The loop as the router's seats see it: its saved state, the text of their requests, and a way to report to it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;

use super::background::{Background, Task};
use crate::app::{material, places, project_rules};
use crate::model::ask::Ask;
use crate::model::id::RequestId;
use crate::model::location::Places;
use crate::model::text::oversize;
use crate::model::turn::{Ending, Turn};
use crate::model::{Time, between};
use crate::render::prompt;
use crate::rules::machine::request::Request;
use crate::rules::machine::{Input, Loop, SeatEvent};
use crate::store::{Revision, Store};

/// The router takes a step at least once a second, so after a gap this long it has been asleep or stopped.
const UNWATCHED_AFTER: Duration = Duration::from_secs(4);

/// The saved state, and the only way to change it.
pub(super) struct SavedLoop {
    pub store: Store,
    pub state: Loop,
    pub background: Background,
    revision: Revision,
    /// When the router last gave the machine an input. It is wall-clock time, since the monotonic clock stops
    /// while the computer sleeps.
    pub watched_at: Time,
    /// The appendices that are being read.
    appendices: BTreeMap<RequestId, Task<String>>,
    /// The turns that the machine has yet to be told of, oldest first.
    turns: VecDeque<EndedTurn>,
}

struct EndedTurn {
    request: Request,
    turn: Turn,
    /// Resolves the places that a review names.
    places: Option<Task<Places>>,
}

impl SavedLoop {
    pub fn new(store: Store, state: Loop) -> Self {
        let (background, revision, appendices, turns) = Default::default();
        Self { store, state, background, revision, watched_at: Utc::now(), appendices, turns }
    }

    /// Takes in what other processes have saved, and says whether anything changed.
    pub fn refresh(&mut self) -> Result<bool> {
        let mut revision = self.store.revision();
        let is_missing = revision == Revision::default();
        // The router's working directory is the loop's folder, so it shows where a moved repository has gone.
        if is_missing && let Ok(folder) = std::env::current_dir() {
            self.store = Store::at(folder);
            revision = self.store.revision();
        }
        let changed = is_missing || revision != self.revision;
        if changed {
            (self.revision, self.state) = (revision, self.store.load()?);
        }
        Ok(changed)
    }

    /// False if the machine refused, because an order came in between.
    pub fn apply(&mut self, input: Input) -> Result<bool> {
        self.report_gap()?;
        let result = self.store.apply([input])?;
        let accepted = result.is_ok();
        self.state = result.or_else(|_| self.store.load())?;
        Ok(accepted)
    }

    /// Tells the machine how long the router was not watching. This precedes any input, since every input fires the
    /// deadlines that have passed.
    fn report_gap(&mut self) -> Result<()> {
        let now = Utc::now();
        let gap = between(std::mem::replace(&mut self.watched_at, now), now);
        if gap >= UNWATCHED_AFTER {
            self.state = self.store.apply([Input::Unwatched(gap)])?.or_else(|_| self.store.load())?;
        }
        Ok(())
    }

    pub fn tell(&mut self, request: &Request, event: SeatEvent) -> Result<bool> {
        self.apply(Input::Seat(request.id, event))
    }

    /// The text of a request, or `None` while its appendix is being read.
    pub fn request_text(&mut self, request: &Request) -> Result<Option<String>> {
        let mut appended = String::new();
        if request.ask.starts_afresh() {
            self.appendices.retain(|&id, _| self.state.request(id).is_some());
            let task = self.appendices.entry(request.id).or_insert_with(|| {
                let (store, state, request) = (self.store.clone(), self.state.clone(), request.clone());
                self.background.spawn(move || appendix(&store, &state, &request))
            });
            let Some(read) = task.take() else { return Ok(None) };
            self.appendices.remove(&request.id);
            appended = read?;
        }
        Ok(Some(prompt::render(&self.state, request).context("its template is faulty")? + &appended))
    }

    /// Queues a turn for [`Self::tell_turns`].
    pub fn end_turn(&mut self, request: &Request, mut turn: Turn) {
        let mut places = None;
        if let Ending::Answered(text) = &turn.ending {
            if let Some(why) = oversize(text) {
                turn.ending = Ending::Failed(why.into());
            } else if request.part.is_some() {
                let (store, state, text) = (self.store.clone(), self.state.clone(), text.clone());
                places = Some(self.background.spawn(move || places::of_review(&store, &state, &text)));
            }
        }
        self.turns.push_back(EndedTurn { request: request.clone(), turn, places });
    }

    /// Whether a turn is queued. Its seat must report nothing more until the machine has been told.
    pub fn has_ended_turn(&self, id: RequestId) -> bool {
        self.turns.iter().any(|ended| ended.request.id == id)
    }

    /// Tells the machine of the queued turns, as far as their places are resolved.
    pub fn tell_turns(&mut self) -> Result<()> {
        while let Some(first) = self.turns.front_mut() {
            let places = match first.places.as_mut().map(Task::take) {
                Some(None) => break,
                // A place that cannot be resolved stays as it was written.
                Some(Some(resolved)) => resolved.unwrap_or_default(),
                None => Places::new(),
            };
            let Some(EndedTurn { request, turn, .. }) = self.turns.pop_front() else { break };
            // The answer is on disk before the state that refers to it.
            if let Ending::Answered(text) = &turn.ending {
                self.store.keep(&self.state.next_answer_file(&request), text)?;
            }
            if !places.is_empty() {
                self.tell(&request, SeatEvent::Places(places))?;
            }
            self.tell(&request, SeatEvent::Turn(turn))?;
        }
        Ok(())
    }

    /// Forgets all that a new router would not know either.
    pub fn forget_unsaved(&mut self) {
        self.appendices.clear();
        self.turns.clear();
    }

    /// Most ticks change nothing, so each is tried in memory first.
    pub fn tick(&mut self) -> Result<()> {
        self.report_gap()?;
        if self.state.handle(Utc::now(), Input::Tick).is_ok_and(|events| !events.is_empty()) {
            self.apply(Input::Tick)?;
        }
        Ok(())
    }
}

/// What a request that starts afresh is given from git: the project's rules, and for a review its part of the change.
fn appendix(store: &Store, state: &Loop, request: &Request) -> Result<String> {
    let mut text = project_rules::section(store, state)?;
    if let Some(part) = request.part.filter(|_| request.ask == Ask::Review) {
        text += &material::section(store, state, request.seat, part).context("the change cannot be read for it")?;
    }
    Ok(text)
}
