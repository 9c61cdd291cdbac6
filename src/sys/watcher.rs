//! Wakes a waiting process when a file changes.
//!
//! A wait always has a limit too, since a system may be out of watches and a network disk sends no events.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

/// Wakes its owner when a file changes.
pub struct FileWatcher {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    bell: Arc<Notify>,
    /// The least time between two rings, so that an agent which records each word does not keep us at work.
    gap: Duration,
    quiet_until: Instant,
}

impl FileWatcher {
    pub fn new(gap: Duration) -> Self {
        let bell = Arc::new(Notify::new());
        let rung = Arc::clone(&bell);
        // Our own reading must not wake us.
        let ring = move |event: notify::Result<Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                rung.notify_one();
            }
        };
        let watcher = notify::recommended_watcher(ring).ok();
        Self { watcher, watched: BTreeSet::new(), bell, gap, quiet_until: Instant::now() }
    }

    /// Watches these files and folders from now on, and no others. Says whether all of them could be watched.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> bool {
        let (wanted, Some(watcher)) = (BTreeSet::from_iter(paths), &mut self.watcher) else { return false };
        for path in self.watched.extract_if(.., |path| !wanted.contains(path)) {
            // A file that is gone has taken its watch with it.
            let _ = watcher.unwatch(&path);
        }
        for path in &wanted {
            if !self.watched.contains(path) && watcher.watch(path, RecursiveMode::NonRecursive).is_ok() {
                self.watched.insert(path.clone());
                // The file may have changed since the caller last looked.
                self.bell.notify_one();
            }
        }
        self.watched == wanted
    }

    pub async fn wait(&mut self, limit: Duration) {
        let rings = async {
            sleep_until(self.quiet_until).await;
            self.bell.notified().await;
        };
        if timeout(limit, rings).await.is_ok() {
            self.quiet_until = Instant::now() + self.gap;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_write_ends_the_wait_and_a_missing_file_is_not_heard() {
        let (file, mut watcher) = (tempfile::NamedTempFile::new().unwrap(), FileWatcher::new(Duration::ZERO));
        assert!(watcher.watch([file.path().to_owned()]));
        watcher.wait(Duration::from_hours(1)).await;
        std::fs::write(&file, "more").unwrap();
        timeout(Duration::from_mins(1), watcher.wait(Duration::from_hours(1))).await.unwrap();
        assert!(!watcher.watch([file.path().with_extension("missing")]));
    }
}
