//! The router: it feeds the machine what the seats say, and does what the saved state asks for.

mod checks;
mod full_disk;
mod headless_seat;
pub mod launch;
mod lookout;
mod pane_seat;
mod snapshots;
pub mod supervisor;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use tokio::task::JoinHandle;

use self::checks::Checks;
use self::full_disk::FullDisk;
use self::lookout::Lookout;
use self::pane_seat::PaneSeat;
use self::snapshots::Snapshots;
use crate::agent::Runners;
use crate::app::judge::Judge;
use crate::app::{material, places, project_rules};
use crate::model::ask::Ask;
use crate::model::event::NoticeKind;
use crate::model::seat::Place;
use crate::model::text::oversize;
use crate::model::turn::{Ending, Turn};
use crate::model::{Time, between};
use crate::notify::Alert;
use crate::render::prompt;
use crate::rules::machine::progress::Phase;
use crate::rules::machine::request::Request;
use crate::rules::machine::{Input, Loop, SeatEvent};
use crate::seat::pane::Backoff;
use crate::store::checkouts;
use crate::store::lease::Lease;
use crate::store::{Revision, Store};
use crate::sys::tmux::Tmux;
use crate::sys::watcher::FileWatcher;

/// Deadlines and screens send no file event, so they are noticed only this often.
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// The longest sleep while an order or an answer would send no file event either.
const UNAIDED_POLL: Duration = Duration::from_millis(200);
const WAKE_GAP: Duration = Duration::from_millis(50);
/// The router takes a step at least once in `SLOWEST_POLL`, so after a gap this long it has been asleep or stopped.
const UNWATCHED_AFTER: Duration = Duration::from_secs(4);

/// The saved state, and the only way to change it.
struct SavedLoop {
    store: Store,
    state: Loop,
    revision: Revision,
    /// When the router last gave the machine an input. It is wall-clock time, since the monotonic clock stops
    /// while the computer sleeps.
    watched_at: Time,
}

impl SavedLoop {
    /// Takes in what other processes have saved, and says whether anything changed.
    fn refresh(&mut self) -> Result<bool> {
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
    fn apply(&mut self, input: Input) -> Result<bool> {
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

    fn tell(&mut self, request: &Request, event: SeatEvent) -> Result<bool> {
        self.apply(Input::Seat(request.id, event))
    }

    /// The answer is on disk before the state that refers to it.
    fn tell_turn(&mut self, request: &Request, mut turn: Turn) -> Result<bool> {
        if let Ending::Answered(text) = &turn.ending
            && let Some(why) = oversize(text)
        {
            turn.ending = Ending::Failed(why.into());
        }
        if let Ending::Answered(text) = &turn.ending {
            self.store.keep(&self.state.next_answer_file(request), text)?;
            // A place that cannot be resolved stays as it was written.
            let places = request.part.and_then(|_| places::resolve(&self.store, &self.state, text).ok());
            if let Some(places) = places.filter(|places| !places.is_empty()) {
                self.tell(request, SeatEvent::Places(places))?;
            }
        }
        self.tell(request, SeatEvent::Turn(turn))
    }

    /// Most ticks change nothing, so each is tried in memory first.
    fn tick(&mut self) -> Result<()> {
        self.report_gap()?;
        if self.state.handle(Utc::now(), Input::Tick).is_ok_and(|events| !events.is_empty()) {
            self.apply(Input::Tick)?;
        }
        Ok(())
    }
}

struct Router {
    saved: SavedLoop,
    runners: Runners,
    seats: Vec<PaneSeat>,
    lookout: Lookout,
    snapshots: Snapshots,
    checks: Checks,
    /// A notice is sent in the background, so that a slow command holds up no seat.
    sending: Option<JoinHandle<Vec<anyhow::Error>>>,
    /// The first notice has been sent, and the state does not say so yet.
    is_sent: bool,
}

/// Routes the loop until it has ended and the user has been told. A router that fails tells the user too.
pub async fn route(store: Store, lease: Lease) -> Result<()> {
    let state = {
        let _lock = store.lock()?;
        // A crash may have come between a save and the record.
        store.load().inspect(|state| store.publish(state))?
    };
    let runners = Runners::load(&state.setup().runners)?;
    let saved = SavedLoop { store, state, revision: Revision::default(), watched_at: Utc::now() };
    let mut router = Router {
        saved,
        runners,
        seats: Vec::new(),
        lookout: Lookout::default(),
        snapshots: Snapshots::Idle,
        checks: Checks::default(),
        sending: None,
        is_sent: false,
    };
    let result = router.run(&lease).await;
    if let Err(error) = &result {
        let (state, reason) = (&router.saved.state, format!("The router has stopped; run `loop resume` ({error:#})."));
        Alert::new(state, state.notice(NoticeKind::NeedsYou, reason)).send().await;
    }
    result
}

impl Router {
    async fn run(&mut self, lease: &Lease) -> Result<()> {
        let (mut pace, mut watcher) = (Backoff::new(SLOWEST_POLL), FileWatcher::new(WAKE_GAP));
        let mut full_disk = FullDisk::default();
        loop {
            let was_saved = self.saved.refresh()?;
            let watched_at = self.saved.watched_at;
            if let Err(error) = self.work().await {
                if self.saved.store.revision() == Revision::default() {
                    // The repository was moved in mid-step. The next refresh finds it, or fails if it is gone.
                    self.seats.clear();
                    self.lookout = Lookout::default();
                    continue;
                }
                full_disk.wait(&self.saved.state, error).await?;
                // As after a crash, the router goes on from what was saved. The wait counts against no agent.
                self.seats.clear();
                self.lookout = Lookout::default();
                (self.saved.state, self.saved.watched_at) = (self.saved.store.load()?, watched_at);
                continue;
            } else if was_saved {
                full_disk = FullDisk::default();
                pace.reset();
            }
            let is_over = |state: &Loop| !state.is_running() && state.outbox().is_empty();
            // The lease is kept until git is done, so that no other router writes the same snapshot at the same time.
            if is_over(&self.saved.state) && self.snapshots.is_idle() && self.checks.is_idle() {
                let SavedLoop { store, state, .. } = &self.saved;
                // Such a loop may end without the notice before which any other is tidied up.
                if state.phase() == Phase::Done && state.setup().self_start.is_some() {
                    tidy_up(store, state).await;
                    store.unshare(state.setup().files());
                }
                if let Some(mut judge) = self.saved.store.any_worktree().and_then(|repo| Judge::open(&repo).ok()) {
                    judge.prepare_for(self.saved.store.id());
                }
                // Under the lock, a `resume` either comes first and is seen here, or finds the lease free.
                let _lock = self.saved.store.lock()?;
                if is_over(&self.saved.store.load()?) {
                    return Ok(lease.0.unlock()?);
                }
            }
            let is_watching = self.awaited_files().is_some_and(|files| watcher.watch(files));
            let longest = pace.interval().min(if is_watching { SLOWEST_POLL } else { UNAIDED_POLL });
            tokio::select! {
                () = watcher.wait(longest) => {}
                () = self.snapshots.wait() => {}
            }
        }
    }

    /// The files to watch: the loop's folder and the followed transcripts. `None` if the router also waits for
    /// something that changes no file.
    fn awaited_files(&self) -> Option<Vec<PathBuf>> {
        let waits_on_panes =
            self.sending.is_none() && self.checks.is_idle() && self.seats.len() == self.saved.state.requests().len();
        let files = self.seats.iter().map(PaneSeat::awaited_file).chain([Some(self.saved.store.folder().to_owned())]);
        files.collect::<Option<_>>().filter(|_| waits_on_panes)
    }

    async fn work(&mut self) -> Result<()> {
        // This comes first, so that no request follows a prompt of the user's that has ended the loop.
        self.lookout.step(&mut self.saved, &self.runners).await?;
        if let Some(input) = self.snapshots.take_input(&self.saved.state)? {
            self.saved.apply(input)?;
        }
        if let Some(input) = self.checks.step(&self.saved.store, &self.saved.state).await {
            self.saved.apply(input)?;
        }
        self.serve_requests().await?;
        self.saved.tick()?;
        self.snapshots.begin(&self.saved.store, &self.saved.state);
        self.send_notices().await
    }

    async fn serve_requests(&mut self) -> Result<()> {
        let state = &self.saved.state;
        let in_pane = |request: &Request| state.seat(request.seat).is_some_and(|seat| seat.pane().is_some());
        let (open, headless): (Vec<_>, Vec<_>) =
            state.requests().iter().filter(|_| state.is_running()).cloned().partition(in_pane);
        self.seats.retain(|seat| open.iter().any(|request| request.id == seat.request));
        for request in open {
            if self.seats.iter().all(|seat| seat.request != request.id) {
                self.seats.push(PaneSeat::new(request.id));
            }
        }
        for request in headless {
            headless_seat::step(&mut self.saved, &request).await?;
        }
        for seat in &mut self.seats {
            seat.step(&mut self.saved, &self.runners).await?;
        }
        Ok(())
    }

    async fn send_notices(&mut self) -> Result<()> {
        if let Some(sent) = self.sending.take_if(|task| task.is_finished()) {
            for failure in sent.await? {
                self.saved.store.warn(&self.saved.state, &format!("a notification failed: {failure:#}"));
            }
            self.is_sent = true;
        }
        if self.is_sent {
            self.saved.apply(Input::Notified)?;
            self.is_sent = false;
        }
        let state = &self.saved.state;
        if let Some(notice) = state.outbox().first().filter(|_| self.sending.is_none()) {
            if state.phase() == Phase::Done {
                tidy_up(&self.saved.store, state).await;
                self.saved.store.unshare(state.setup().files());
            }
            self.sending = Some(tokio::spawn(Alert::new(state, notice.clone()).send()));
        }
        Ok(())
    }
}

/// The text of a request. A request that starts afresh gets the project's rules too, and a review of code gets its part
/// of the change.
fn request_text(saved: &SavedLoop, request: &Request) -> Result<String> {
    let SavedLoop { store, state, .. } = saved;
    let mut text = prompt::render(state, request).context("its template is faulty")?;
    if request.ask.starts_afresh() {
        text += &project_rules::section(store, state)?;
    }
    if let Some(part) = request.part.filter(|_| request.ask == Ask::Review) {
        text += &material::section(store, state, request.seat, part).context("the change cannot be read for it")?;
    }
    Ok(text)
}

/// Closes the panes that the loop opened, and removes its checkout.
pub async fn tidy_up(store: &Store, state: &Loop) {
    for seat in state.seats() {
        if let Place::Opened { pane, .. } = &seat.place
            && let Err(error) = Tmux::close(pane).await
        {
            store.warn(state, &format!("{seat} could not be closed: {error}"));
        }
    }
    if let Some(Err(error)) = state.setup().checkout.as_ref().map(|checkout| checkouts::remove(&checkout.folder)) {
        store.warn(state, &format!("{error:#}"));
    }
}
