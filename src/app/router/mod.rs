//! The router: it feeds the machine what the seats say, and does what the saved state asks for.

mod background;
mod checks;
mod full_disk;
mod headless_seat;
pub mod launch;
mod lookout;
mod pane_seat;
mod saved;
mod snapshots;
pub mod supervisor;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;

use self::checks::Checks;
use self::full_disk::FullDisk;
use self::lookout::Lookout;
use self::pane_seat::PaneSeat;
use self::saved::SavedLoop;
use self::snapshots::Snapshots;
use crate::agent::Runners;
use crate::app::judge::Judge;
use crate::model::event::NoticeKind;
use crate::model::seat::Place;
use crate::notify::Alert;
use crate::rules::machine::progress::Phase;
use crate::rules::machine::request::Request;
use crate::rules::machine::{Input, Loop};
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
    let mut router = Router {
        saved: SavedLoop::new(store, state),
        runners,
        seats: Vec::new(),
        lookout: Lookout::default(),
        snapshots: Snapshots::default(),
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
                // As after a crash, the router goes on from what was saved.
                self.seats.clear();
                self.lookout = Lookout::default();
                self.saved.forget_unsaved();
                if self.saved.store.revision() == Revision::default() {
                    // The repository was moved in mid-step. The next refresh finds it, or fails if it is gone.
                    continue;
                }
                full_disk.wait(&self.saved.state, error).await?;
                // The wait counts against no agent.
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
                () = self.saved.background.wait() => {}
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
        self.saved.tell_turns()?;
        self.serve_requests().await?;
        self.saved.tell_turns()?;
        self.saved.tick()?;
        self.snapshots.begin(&self.saved);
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
            if !self.saved.has_ended_turn(request.id) {
                headless_seat::step(&mut self.saved, &request).await?;
            }
        }
        for seat in &mut self.seats {
            if !self.saved.has_ended_turn(seat.request) {
                seat.step(&mut self.saved, &self.runners).await?;
            }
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
