//! The right to route a loop. It is a file lock, so it ends with its process however that ends.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use super::Store;
use crate::sys::files;

const LEASE: &str = "router.lock";
/// Every race here is with a process that is in the middle of a few system calls.
const ATTEMPTS: u32 = 200;
const PAUSE: Duration = Duration::from_millis(10);

/// The lock that a loop's router holds for as long as it lives.
pub struct Lease(pub File);

impl Lease {
    pub fn sign(&mut self, pid: u32) -> Result<()> {
        Ok(self.0.write_all(format!("{pid}\n").as_bytes())?)
    }
}

impl Store {
    /// Takes the lease. `None` if a router holds it.
    pub fn take_lease(&self) -> Result<Option<Lease>> {
        let file = files::open_own(&self.folder.join(LEASE))?;
        for _ in 0..ATTEMPTS {
            if file.try_lock().is_ok() {
                file.set_len(0)?;
                return Ok(Some(Lease(file)));
            } else if self.is_leased() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        Ok(None)
    }

    fn is_leased(&self) -> bool {
        files::open_plain(&self.folder.join(LEASE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The router's process, if one runs.
    pub fn router(&self) -> Option<u32> {
        for _ in 0..ATTEMPTS {
            if !self.is_leased() {
                break;
            }
            let signed = std::fs::read_to_string(self.folder.join(LEASE)).unwrap_or_default();
            if let Some(pid) = signed.strip_suffix('\n').and_then(|pid| pid.parse().ok()) {
                return Some(pid);
            }
            std::thread::sleep(PAUSE);
        }
        None
    }
}
