//! Runs work that calls git on other threads. On a large repository git can take minutes, and meanwhile the router must
//! go on keeping deadlines, following orders and sending notices.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::sync::Notify;
use tokio::sync::oneshot::{self, error::TryRecvError};

#[derive(Default)]
pub(super) struct Background {
    finished: Arc<Notify>,
}

/// Work that has begun. Dropping it drops its result, and does not end it.
pub(super) struct Task<T>(oneshot::Receiver<Result<T>>);

impl Background {
    pub fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
        let (sender, receiver) = oneshot::channel();
        let finished = self.finished.clone();
        tokio::task::spawn_blocking(move || {
            if sender.send(work()).is_ok() {
                finished.notify_one();
            }
        });
        Task(receiver)
    }

    /// Returns when a task has finished.
    pub async fn wait(&self) {
        self.finished.notified().await;
    }
}

impl<T> Task<T> {
    /// The result, or `None` while the work goes on. It can be taken once.
    pub fn take(&mut self) -> Option<Result<T>> {
        match self.0.try_recv() {
            Ok(result) => Some(result),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Closed) => Some(Err(anyhow!("a background thread has crashed"))),
        }
    }
}
