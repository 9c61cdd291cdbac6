//! Takes a loop's snapshots on another thread. On a large repository git can take minutes, and meanwhile the router
//! must go on keeping deadlines, following orders and sending notices.

use anyhow::Result;
use tokio::task::JoinHandle;

use crate::app::change;
use crate::rules::machine::progress::Phase;
use crate::rules::machine::snapshot::Comparison;
use crate::rules::machine::{Input, Loop};
use crate::store::Store;
use crate::sys::files;

/// At most one snapshot is under way at a time.
#[derive(Default)]
pub(super) enum Snapshots {
    #[default]
    Idle,
    Running(Occasion, JoinHandle<Result<Comparison>>),
    Finished(Occasion, Box<Result<Comparison>>),
}

/// The point in a loop for which a snapshot was begun. After an order, such as a pause for an edit, that snapshot is
/// stale.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Occasion {
    phase: Phase,
    next_round: u32,
    orders: usize,
}

impl Occasion {
    /// `None` if the loop wants no snapshot.
    fn of(state: &Loop) -> Option<Self> {
        let occasion = Self { phase: state.phase(), next_round: state.next_round(), orders: state.steering().len() };
        state.wants_snapshot().then_some(occasion)
    }
}

impl Snapshots {
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Idle)
    }

    /// Begins a snapshot if the loop wants one and none is under way.
    pub fn begin(&mut self, store: &Store, state: &Loop) {
        if self.is_idle()
            && let Some(occasion) = Occasion::of(state)
        {
            let (store, state) = (store.clone(), state.clone());
            *self = Self::Running(occasion, tokio::task::spawn_blocking(move || change::compare(&store, &state)));
        }
    }

    /// Returns when the running snapshot is finished, and never if none runs. It is safe to cancel.
    pub async fn wait(&mut self) {
        let Self::Running(occasion, task) = self else { return std::future::pending().await };
        let result = task.await.unwrap_or_else(|panic| Err(panic.into()));
        *self = Self::Finished(*occasion, Box::new(result));
    }

    /// The machine's input for a finished snapshot. A stale snapshot is dropped.
    pub fn take_input(&mut self, state: &Loop) -> Result<Option<Input>> {
        match std::mem::take(self) {
            Self::Finished(occasion, _) if Occasion::of(state) != Some(occasion) => Ok(None),
            Self::Finished(_, result) => match *result {
                Ok(comparison) => Ok(Some(Input::Snapshot(Box::new(comparison)))),
                Err(error) if files::is_disk_full(&error) => Err(error),
                Err(error) => Ok(Some(Input::SnapshotFailed(format!("{error:#}")))),
            },
            unfinished => {
                *self = unfinished;
                Ok(None)
            }
        }
    }
}
