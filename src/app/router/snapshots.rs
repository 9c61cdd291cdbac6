//! Takes the snapshots that a loop wants, in the background and one at a time.

use anyhow::Result;

use super::background::Task;
use super::saved::SavedLoop;
use crate::app::change;
use crate::rules::machine::progress::Phase;
use crate::rules::machine::snapshot::Comparison;
use crate::rules::machine::{Input, Loop};
use crate::sys::files;

/// The snapshot that is under way, if one is.
#[derive(Default)]
pub(super) struct Snapshots(Option<(Occasion, Task<Comparison>)>);

/// The point in a loop for which a snapshot was begun. After an order, such as a pause for an edit, that snapshot is
/// stale.
#[derive(Clone, Copy, PartialEq)]
struct Occasion {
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
        self.0.is_none()
    }

    /// Begins a snapshot if the loop wants one and none is under way.
    pub fn begin(&mut self, saved: &SavedLoop) {
        if self.is_idle()
            && let Some(occasion) = Occasion::of(&saved.state)
        {
            let (store, state) = (saved.store.clone(), saved.state.clone());
            self.0 = Some((occasion, saved.background.spawn(move || change::compare(&store, &state))));
        }
    }

    /// The machine's input for a finished snapshot. A stale snapshot is dropped.
    pub fn take_input(&mut self, state: &Loop) -> Result<Option<Input>> {
        let Some((occasion, task)) = &mut self.0 else { return Ok(None) };
        let Some(result) = task.take() else { return Ok(None) };
        let is_stale = Occasion::of(state) != Some(*occasion);
        self.0 = None;
        match result {
            _ if is_stale => Ok(None),
            Ok(comparison) => Ok(Some(Input::Snapshot(Box::new(comparison)))),
            Err(error) if files::is_disk_full(&error) => Err(error),
            Err(error) => Ok(Some(Input::SnapshotFailed(format!("{error:#}")))),
        }
    }
}
