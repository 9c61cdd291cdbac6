//! The router: it feeds the machine what the seats say, and does what the saved state asks for.

pub mod attendant;
mod headless_seat;
pub mod launch;
mod pane_seat;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use tokio::task::JoinHandle;

use self::pane_seat::PaneSeat;
use crate::alarm::Alarm;
use crate::fingerprint::Fingerprint;
use crate::machine::request::Request;
use crate::machine::state::Phase;
use crate::machine::{Input, Loop, News};
use crate::model::seat::Place;
use crate::model::text::oversize;
use crate::model::turn::{Ending, Turn};
use crate::notify::Notifier;
use crate::pane::Pace;
use crate::redact;
use crate::runner::Runners;
use crate::store::lease::Lease;
use crate::store::{Revision, Store};
use crate::tmux::Tmux;

/// Deadlines and screens send no file event, so they are noticed only this often.
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// The same while an order or an answer would send none either.
const UNAIDED_POLL: Duration = Duration::from_millis(200);
const ALARM_GAP: Duration = Duration::from_millis(50);

/// The saved state, and the only way to change it.
struct Desk {
    store: Store,
    state: Loop,
    revision: Revision,
}

impl Desk {
    /// Takes in what other processes have saved, and says whether anything changed.
    fn refresh(&mut self) -> Result<bool> {
        let revision = self.store.revision();
        let changed = revision != self.revision;
        if changed {
            (self.revision, self.state) = (revision, self.store.load()?);
        }
        Ok(changed)
    }

    /// False if the machine refused, because an order came in between.
    fn apply(&mut self, input: Input) -> Result<bool> {
        let result = self.store.apply([input])?;
        let accepted = result.is_ok();
        self.state = result.or_else(|_| self.store.load())?;
        Ok(accepted)
    }

    fn tell(&mut self, request: &Request, news: News) -> Result<bool> {
        self.apply(Input::Seat(request.id, news))
    }

    /// The answer is on disk before the state that refers to it.
    fn tell_turn(&mut self, request: &Request, mut turn: Turn) -> Result<bool> {
        if let Ending::Answered(text) = &turn.ending
            && let Some(why) = oversize(text)
        {
            turn.ending = Ending::Failed(why);
        }
        if let Ending::Answered(text) | Ending::Failed(text) | Ending::Limited { message: text, .. } = &mut turn.ending
        {
            *text = redact::credentials(text);
        }
        if let Ending::Answered(text) = &turn.ending {
            self.store.keep(&self.state.next_answer_file(request), text)?;
        }
        self.tell(request, News::Turn(turn))
    }

    /// Most ticks change nothing, so each is tried in memory first.
    fn tick(&mut self) -> Result<()> {
        if self.state.handle(Utc::now(), Input::Tick).is_ok_and(|events| !events.is_empty()) {
            self.apply(Input::Tick)?;
        }
        Ok(())
    }

    fn fingerprint(&mut self) -> Result<()> {
        let known = self.state.round().and_then(|round| round.fingerprint.as_deref());
        let earlier = known.and_then(|digest| Fingerprint::load(&self.store, digest)).unwrap_or_default();
        let input = match Fingerprint::for_loop(&self.state, &self.state.setup.root, &earlier) {
            Ok(present) => {
                present.save(&self.store)?;
                Input::Fingerprinted { digest: present.digest(), changed: present.differences(&earlier) }
            }
            Err(error) => Input::FingerprintFailed(format!("{error:#}")),
        };
        self.apply(input).map(drop)
    }
}

struct Router {
    desk: Desk,
    runners: Runners,
    seats: Vec<PaneSeat>,
    /// A notice is sent in the background, so that a slow command holds up no seat.
    sending: Option<JoinHandle<Vec<anyhow::Error>>>,
}

/// Routes the loop until it has ended and its person has been told.
pub async fn route(store: Store, lease: Lease) -> Result<()> {
    let state = {
        let _lock = store.lock()?;
        // A crash may have come between a save and the record.
        store.load().inspect(|state| store.publish(state))?
    };
    let runners = Runners::load(&state.setup.runners)?;
    let desk = Desk { store, state, revision: Revision::default() };
    let mut router = Router { desk, runners, seats: Vec::new(), sending: None };
    let (mut pace, mut alarm) = (Pace::new(SLOWEST_POLL), Alarm::new(ALARM_GAP));
    loop {
        if router.desk.refresh()? {
            pace.stir();
        }
        router.work().await?;
        let is_over = |state: &Loop| !state.is_running() && state.outbox.is_empty();
        if is_over(&router.desk.state) {
            // Under the lock, a `resume` either comes first and is seen here, or finds the lease free.
            let _lock = router.desk.store.lock()?;
            if is_over(&router.desk.store.load()?) {
                return Ok(lease.0.unlock()?);
            }
        }
        let hears = router.awaited_files().is_some_and(|files| alarm.watch(files));
        alarm.wait(pace.interval().min(if hears { SLOWEST_POLL } else { UNAIDED_POLL })).await;
    }
}

impl Router {
    /// The loop's folder and the transcripts that it follows. `None` if it also waits for something else.
    fn awaited_files(&self) -> Option<Vec<PathBuf>> {
        let waits_on_panes = self.sending.is_none() && self.seats.len() == self.desk.state.requests.len();
        let files = self.seats.iter().map(PaneSeat::awaited_file).chain([Some(self.desk.store.folder().to_owned())]);
        files.collect::<Option<_>>().filter(|_| waits_on_panes)
    }

    async fn work(&mut self) -> Result<()> {
        if self.desk.state.wants_fingerprint() {
            self.desk.fingerprint()?;
        }
        self.serve_requests().await?;
        self.desk.tick()?;
        self.send_notices().await
    }

    async fn serve_requests(&mut self) -> Result<()> {
        let state = &self.desk.state;
        let in_pane = |request: &Request| state.seat(request.seat).is_some_and(|seat| seat.pane().is_some());
        let (open, headless): (Vec<_>, Vec<_>) =
            state.requests.iter().filter(|_| state.is_running()).cloned().partition(in_pane);
        self.seats.retain(|seat| open.iter().any(|request| request.id == seat.request));
        for request in open {
            if self.seats.iter().all(|seat| seat.request != request.id) {
                self.seats.push(PaneSeat::new(request.id));
            }
        }
        for request in headless {
            headless_seat::step(&mut self.desk, &request).await?;
        }
        for seat in &mut self.seats {
            seat.step(&mut self.desk, &self.runners).await?;
        }
        Ok(())
    }

    async fn send_notices(&mut self) -> Result<()> {
        if let Some(sent) = self.sending.take_if(|task| task.is_finished()) {
            for failure in sent.await? {
                self.desk.store.warn(&self.desk.state, &format!("a notification failed: {failure:#}"));
            }
            self.desk.apply(Input::Notified)?;
        }
        let state = &self.desk.state;
        if let Some(notice) = state.outbox.first().filter(|_| self.sending.is_none()) {
            if state.phase == Phase::Done {
                close_opened_panes(&self.desk.store, state).await;
            }
            self.sending = Some(tokio::spawn(Notifier::of(state).send(notice.clone())));
        }
        Ok(())
    }
}

pub async fn close_opened_panes(store: &Store, state: &Loop) {
    for seat in &state.seats {
        if let Place::Opened { pane, .. } = &seat.place
            && let Err(error) = Tmux::close(pane).await
        {
            store.warn(state, &format!("{seat} could not be closed: {error}"));
        }
    }
}
