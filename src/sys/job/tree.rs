//! The processes of one job, followed as they come and go so that all of them can be ended.
//!
//! A process belongs to the job if it was seen in it before, descends from one that belongs, or is in the same session
//! as one. None of that needs its environment, which macOS hides and a process can clear. Where the environment can be
//! read, the job's mark in it also finds a process that left for a session of its own between two scans.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::sys::processes::SHOWS_ENVIRONMENTS;

pub(super) const MARK_VARIABLE: &str = "LOOP_JOB";
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process may take to show its environment.
const EXEC_TIME: Duration = Duration::from_millis(500);
/// A session that has not been seen for this long may have ended, and its id may be another's.
const SESSION_MEMORY: Duration = Duration::from_secs(30);

/// A process's id and start time. Together they tell it from a later process with the same id.
type ProcessKey = (u32, u64);

/// All the processes that a job has started.
pub(super) struct Tree {
    mark: String,
    members: BTreeSet<ProcessKey>,
    sessions: BTreeSet<Pid>,
    /// The sessions of the scan before. One scan can miss a child whose parent ends as it forks.
    earlier_sessions: BTreeSet<Pid>,
    scanned_at: Instant,
}

impl Tree {
    /// The tree of a process that has just been started as the leader of a new session.
    pub fn of(mark: &str, leader: Option<u32>) -> Self {
        let sessions = leader.map(Pid::from_u32).into_iter().collect();
        Self {
            mark: mark.to_owned(),
            members: BTreeSet::new(),
            sessions,
            earlier_sessions: BTreeSet::new(),
            scanned_at: Instant::now(),
        }
    }

    /// The tree as the job's supervisor last saw it.
    pub fn recorded(mark: &str) -> Self {
        let mut tree = Self::of(mark, None);
        // The temporary folder may be shared, and another user must not choose what is killed.
        let is_own = |file: fs::Metadata| file.is_file() && file.uid() == rustix::process::geteuid().as_raw();
        if tree.file().symlink_metadata().is_ok_and(is_own) {
            tree.members = serde_json::from_slice(&fs::read(tree.file()).unwrap_or_default()).unwrap_or_default();
        }
        if let Some(system) = scan(false) {
            let living = system.processes().values().filter(|process| tree.members.contains(&member(process)));
            tree.sessions = living.filter_map(Process::session_id).collect();
        }
        tree
    }

    /// The tree's record is in the temporary folder, since process ids mean nothing after a reboot.
    fn file(&self) -> PathBuf {
        std::env::temp_dir().join(format!("loop-job-{}", self.mark.replace('/', "")))
    }

    /// Looks for new members, and records them for the case that this process is killed.
    pub fn follow(&mut self) {
        let before = self.members.clone();
        if scan(false).map(|system| self.update(&system)).is_some() && self.members != before {
            // The job can run without the record.
            let _ = self.record();
        }
    }

    fn record(&self) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&serde_json::to_vec(&self.members)?)?;
        file.persist(self.file()).map(drop).map_err(|failure| failure.error)
    }

    fn update(&mut self, system: &System) {
        if std::mem::replace(&mut self.scanned_at, Instant::now()).elapsed() > SESSION_MEMORY {
            self.sessions.clear();
            self.earlier_sessions.clear();
        }
        let mark = OsString::from(format!("{MARK_VARIABLE}={}", self.mark));
        let own_session = system.process(Pid::from_u32(std::process::id())).and_then(Process::session_id);
        let is_candidate =
            |it: &&Process| it.status() != ProcessStatus::Zombie && it.pid().as_u32() != std::process::id();
        let mut others: Vec<_> =
            system.processes().values().filter(is_candidate).map(|it| (it, it.session_id())).collect();
        let (known, mut sessions) = (std::mem::take(&mut self.members), std::mem::take(&mut self.sessions));
        let earlier = std::mem::replace(&mut self.earlier_sessions, sessions.clone());
        sessions.extend(earlier);
        sessions.retain(|session| Some(*session) != own_session);
        let mut pids = BTreeSet::new();
        loop {
            let belongs = |(process, session): &mut (&Process, Option<Pid>)| {
                known.contains(&member(process))
                    || process.parent().is_some_and(|parent| pids.contains(&parent))
                    || session.is_some_and(|session| sessions.contains(&session))
                    || process.environ().contains(&mark)
            };
            let found: Vec<_> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                return;
            }
            for (process, session) in found {
                pids.insert(process.pid());
                self.members.insert(member(process));
                // A session counts only if the job made it. Ending any other session would kill processes of the
                // user's.
                let is_ours = |it: &Pid| Some(*it) != own_session && (*it == process.pid() || sessions.contains(it));
                if let Some(session) = session.filter(is_ours) {
                    self.sessions.insert(session);
                }
                sessions.extend(&self.sessions);
            }
        }
    }

    /// Ends every process of the job. `with_sigterm` sends SIGTERM first, so that a CLI can save its conversation.
    pub async fn end(mut self, with_sigterm: bool) {
        let (began, mut warned, mut was_clear) = (Instant::now(), BTreeSet::new(), false);
        while let Some(system) = scan(SHOWS_ENVIRONMENTS) {
            self.update(&system);
            let is_clear = self.members.is_empty()
                && (began.elapsed() > EXEC_TIME
                    || !SHOWS_ENVIRONMENTS
                    || !system.processes().values().any(may_be_in_exec));
            if is_clear && was_clear || began.elapsed() > 2 * GRACE {
                break;
            }
            was_clear = is_clear;
            for &member in &self.members {
                if !with_sigterm || began.elapsed() >= GRACE {
                    send(member, Signal::KILL);
                } else if warned.insert(member) {
                    send(member, Signal::TERM);
                }
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }
}

impl Drop for Tree {
    /// A job that is dropped while it runs has no time for SIGTERM.
    fn drop(&mut self) {
        if let Some(system) = (!self.members.is_empty()).then(|| scan(SHOWS_ENVIRONMENTS)).flatten() {
            self.update(&system);
            self.members.iter().for_each(|&member| send(member, Signal::KILL));
        }
        let _ = fs::remove_file(self.file());
    }
}

fn member(process: &Process) -> ProcessKey {
    (process.pid().as_u32(), process.start_time())
}

fn send((pid, _): ProcessKey, signal: Signal) {
    rustix::process::Pid::from_raw(pid as i32).map(|pid| rustix::process::kill_process(pid, signal));
}

fn scan(with_environments: bool) -> Option<System> {
    let (mut system, mut details) = (System::new().ok()?, ProcessRefreshKind::nothing().without_tasks());
    if with_environments {
        details = details.with_environ(UpdateKind::Always).with_exe(UpdateKind::Always);
    }
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    Some(system)
}

/// A process shows no environment while it is in `exec`, so it may yet turn out to have the mark.
fn may_be_in_exec(process: &Process) -> bool {
    process.environ().is_empty() && process.exe().is_some() && process.run_time() <= 1
}
