//! Starts a router that outlives the command, the terminal and the agent that asked for it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::app::account::Variables;
use crate::store::Store;
use crate::store::lease::Lease;
use crate::sys::files;

const LOG: &str = "router.log";
const DETACH_DEADLINE: Timespec = Timespec { tv_sec: 120, tv_nsec: 0 };

/// Starts a router unless one runs, and returns the router's process id.
pub fn ensure_router(store: &Store) -> Result<Option<u32>> {
    ensure_router_with(store, &Variables::new())
}

/// Like `ensure_router`. A router that has to be started gets these variables too.
pub fn ensure_router_with(store: &Store, variables: &Variables) -> Result<Option<u32>> {
    let Some(mut lease) = store.take_lease()? else { return Ok(store.router()) };
    let mut router = spawn_detached(store, &["router"], &lease.0, variables)?;
    let pid = router.id();
    // The dashboard outlives the routers that it starts, and must not collect zombies.
    std::thread::spawn(move || router.wait());
    lease.sign(pid).map(|()| Some(pid))
}

/// Runs one of loop's hidden commands on the loop's folder, and returns once it has detached.
/// It inherits the lock as its stdin, so there is no moment at which it looks dead.
pub(super) fn spawn_detached(store: &Store, command: &[&str], lock: &File, variables: &Variables) -> Result<Child> {
    let log = store.folder().join(LOG);
    let mut child = Command::new(own_program()?)
        .args(command)
        .arg(store.folder())
        .envs(variables)
        .current_dir(store.folder())
        .stdin(lock.try_clone()?)
        .stdout(Stdio::piped())
        .stderr(files::open_own(&log)?)
        .spawn()
        .context("cannot start a process of loop's own")?;
    if !child.stdout.take().is_some_and(has_detached) {
        let _ = child.kill();
        let _ = child.wait();
        bail!("a process of loop's own ended or hung as soon as it began; see {}", log.display());
    }
    Ok(child)
}

/// Waits for the byte that [`detach`] writes.
fn has_detached(mut pipe: ChildStdout) -> bool {
    let ready = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&DETACH_DEADLINE)));
    ready != Ok(0) && pipe.read_exact(&mut [0]).is_ok()
}

/// Linux adds a word to the path of a program that was replaced while it ran, as by an upgrade.
fn own_program() -> Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find loop's own program")?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// Called in the child. Leaves the parent's session, so that the session's signals do not reach the child, and then
/// tells the parent.
pub fn detach() -> Result<Lease> {
    let lease = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    ensure!(
        lease.metadata()?.is_file() && lease.try_lock().is_ok(),
        "this command is for loop itself; use `loop start` or `loop resume`"
    );
    rustix::process::setsid().context("cannot leave the caller's session")?;
    // The parent may be gone already, and the loop goes on without it.
    let _ = writeln!(std::io::stdout());
    Ok(Lease(lease))
}

/// The last thing that a router wrote before it ended, if it had anything to say.
pub fn last_words(store: &Store) -> Option<String> {
    String::from_utf8_lossy(&files::read_plain(&store.folder().join(LOG)).ok()?).lines().next_back().map(str::to_owned)
}
