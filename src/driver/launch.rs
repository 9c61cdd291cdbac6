//! Starts a router that outlives the command, the terminal and the agent that asked for it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::files;
use crate::store::Store;
use crate::store::lease::Lease;

const LOG: &str = "router.log";

/// Returns the router's process id, whether it had to be started or not.
pub fn ensure_router(store: &Store) -> Result<Option<u32>> {
    let Some(mut lease) = store.take_lease()? else { return Ok(store.router()) };
    let log = store.folder().join(LOG);
    // The router inherits the lease as its stdin, so there is no moment at which the loop looks dead.
    let mut router = Command::new(std::env::current_exe().context("cannot find loop's own program")?)
        .arg("router")
        .arg(store.folder())
        .current_dir(store.folder())
        .stdin(lease.0.try_clone()?)
        .stdout(Stdio::piped())
        .stderr(files::open_own(&log)?)
        .spawn()
        .context("cannot start the router")?;
    lease.sign(router.id())?;
    let detached = router.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok());
    ensure!(detached, "the router ended as soon as it began; see {}", log.display());
    Ok(Some(router.id()))
}

/// The router's half: it leaves its parent's session, so that no signal to that reaches it, and then says so.
pub fn detach() -> Result<Lease> {
    let lease = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    ensure!(
        lease.metadata()?.is_file() && lease.try_lock().is_ok(),
        "a router is started by `loop start` or `loop resume`"
    );
    rustix::process::setsid().context("cannot leave the caller's session")?;
    // The parent may be gone already, and the loop goes on without it.
    let _ = writeln!(std::io::stdout());
    Ok(Lease(lease))
}

/// The last thing that a router wrote before it ended, if it had anything to say.
pub fn last_words(store: &Store) -> Option<String> {
    std::fs::read_to_string(store.folder().join(LOG)).ok()?.lines().next_back().map(str::to_owned)
}
