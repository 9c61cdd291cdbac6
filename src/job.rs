//! Runs one child within bounds of time and output, and leaves nothing of it behind.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

/// Every process of a job inherits this, so it is found even in a session of its own or after its parent has gone.
const MARK_VARIABLE: &str = "LOOP_JOB";
pub const LARGEST_STDOUT: usize = 128 << 20;
const STDERR_TAIL: usize = 64 << 10;
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// All that it gets.
    pub environment: BTreeMap<String, OsString>,
    pub directory: Option<PathBuf>,
    /// Written and then closed. Without it stdin is empty.
    pub stdin: Option<String>,
    /// Unique to this job.
    pub mark: String,
    pub deadline: Option<Duration>,
    /// How long it may go without output, a running tool, or a change to its `traces`.
    pub silence: Option<Duration>,
    /// A glob of files that it writes as it works.
    pub traces: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// `None` for a signal that was not ours.
    Exited(Option<i32>),
    TimedOut,
    Silent,
    Flooded,
    Cancelled,
}

#[derive(Debug)]
pub struct Ran {
    pub end: End,
    pub stdout: String,
    /// Only its end.
    pub stderr: String,
}

pub fn new_mark() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Job {
    pub async fn run(&self, cancel: impl Future) -> io::Result<Ran> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).env_clear().envs(&self.environment).env(MARK_VARIABLE, &self.mark);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        self.directory.iter().for_each(|directory| _ = command.current_dir(directory));
        let mut child = command.spawn()?;
        let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the child has no pipes"));
        };
        let (leader, input) = (child.id(), self.stdin.clone().unwrap_or_default());
        // A child that does not read its input is judged by its output.
        let feeding = tokio::spawn(async move { drop(stdin.write_all(input.as_bytes()).await) });
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let (mut out_open, mut err_open) = (true, true);
        let (mut alive, mut traces) = (Instant::now(), self.trace_size());
        let (mut ticks, mut cancel) = (tokio::time::interval(TICK), std::pin::pin!(cancel));
        let mut deadline = std::pin::pin!(tokio::time::sleep(self.deadline.unwrap_or(Duration::MAX)));
        let end = loop {
            tokio::select! {
                status = child.wait() => break End::Exited(status?.code()),
                _ = &mut cancel => break End::Cancelled,
                () = &mut deadline => break End::TimedOut,
                read = stdout.read_buf(&mut out), if out_open => (out_open, alive) = (read.is_ok_and(|n| n > 0), Instant::now()),
                read = stderr.read_buf(&mut err), if err_open => (err_open, alive) = (read.is_ok_and(|n| n > 0), Instant::now()),
                _ = ticks.tick() => if self.silence.is_some_and(|limit| alive.elapsed() >= limit) {
                    if std::mem::replace(&mut traces, self.trace_size()) == traces && !runs_a_tool(&self.mark, leader) {
                        break End::Silent;
                    }
                    alive = Instant::now();
                },
            }
            if out.len() > LARGEST_STDOUT {
                break End::Flooded;
            } else if err.len() > 2 * STDERR_TAIL {
                err.drain(..err.len() - STDERR_TAIL);
            }
        };
        feeding.abort();
        end_tree(&self.mark, leader).await;
        // With the writers gone the pipes end at once. The limits are for one that escaped.
        let (mut stdout, mut stderr) = (stdout.take(1 << 20), stderr.take(1 << 20));
        let drain = async { tokio::join!(stdout.read_to_end(&mut out), stderr.read_to_end(&mut err), child.wait()) };
        let _ = tokio::time::timeout(GRACE, drain).await;
        Ok(Ran {
            end,
            stdout: String::from_utf8_lossy(&out).into_owned(),
            stderr: String::from_utf8_lossy(&err).into_owned(),
        })
    }

    fn trace_size(&self) -> u64 {
        let files = self.traces.iter().filter_map(|pattern| glob::glob(pattern).ok()).flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }
}

fn group_of(pid: Pid) -> Option<u32> {
    let group = rustix::process::getpgid(Some(rustix::process::Pid::from_raw(pid.as_u32() as i32)?)).ok()?;
    Some(group.as_raw_nonzero().get() as u32)
}

fn scan() -> Option<System> {
    let (mut system, always) = (System::new().ok()?, UpdateKind::Always);
    let details = ProcessRefreshKind::nothing().with_environ(always).with_exe(always).without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    Some(system)
}

/// A process shows no environment while it is in `exec`, so it may yet turn out to bear a mark.
fn may_be_starting(process: &sysinfo::Process) -> bool {
    process.environ().is_empty() && process.exe().is_some() && process.run_time() <= 1
}

/// The living processes that bear the mark or are already `known`, and all below them.
fn members(system: &System, mark: &str, known: &BTreeSet<(Pid, u64)>) -> BTreeSet<(Pid, u64)> {
    let mark = OsString::from(format!("{MARK_VARIABLE}={mark}"));
    let is_root = |process: &sysinfo::Process| {
        process.environ().contains(&mark) || known.contains(&(process.pid(), process.start_time()))
    };
    let roots: BTreeSet<_> =
        system.processes().values().filter(|process| is_root(process)).map(sysinfo::Process::pid).collect();
    let belongs = |pid: Pid| {
        let mut line = std::iter::successors(Some(pid), |pid| system.process(*pid)?.parent()).take(100);
        pid.as_u32() != std::process::id() && line.any(|pid| roots.contains(&pid))
    };
    let living = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    living.filter(|process| belongs(process.pid())).map(|process| (process.pid(), process.start_time())).collect()
}

/// The CLIs run each tool in a process group of its own.
fn runs_a_tool(mark: &str, leader: Option<u32>) -> bool {
    scan()
        .is_some_and(|system| members(&system, mark, &BTreeSet::new()).iter().any(|(pid, _)| group_of(*pid) != leader))
}

/// Ends what is left of a job whose supervisor has died.
pub async fn end_orphans(mark: &str) {
    end_tree(mark, None).await;
}

/// SIGTERM first, so that a CLI can save its conversation.
async fn end_tree(mark: &str, leader: Option<u32>) {
    let (began, mut left, mut was_clear) = (Instant::now(), BTreeSet::new(), false);
    while let Some(system) = scan().filter(|_| began.elapsed() < 2 * GRACE) {
        let found = members(&system, mark, &left);
        let signal = if began.elapsed() < GRACE { Signal::TERM } else { Signal::KILL };
        for (pid, _) in found.iter().filter(|member| signal == Signal::KILL || !left.contains(member)) {
            rustix::process::Pid::from_raw(pid.as_u32() as i32).map(|pid| rustix::process::kill_process(pid, signal));
        }
        // One scan can miss a child whose parent ends as it forks.
        let is_clear =
            found.is_empty() && (began.elapsed() > TICK || !system.processes().values().any(may_be_starting));
        if is_clear && was_clear {
            break;
        }
        (left, was_clear) = (found, is_clear);
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    // An orphan that has cleared its environment is still in the group.
    let group = leader.and_then(|pid| rustix::process::Pid::from_raw(pid as i32));
    group.map(|group| rustix::process::kill_process_group(group, Signal::KILL));
}

/// From this call on, SIGINT, SIGTERM and SIGHUP no longer end the process. The result gives the number of the first.
pub fn interruption() -> io::Result<impl Future<Output = u8> + use<>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = hangup.recv() => 1,
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    })
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    fn shell(script: &str) -> Job {
        let environment = BTreeMap::from([("PATH".to_owned(), std::env::var_os("PATH").unwrap())]);
        Job {
            program: "/bin/sh".into(),
            arguments: vec!["-c".into(), script.into()],
            environment,
            mark: new_mark(),
            ..Job::default()
        }
    }

    #[tokio::test]
    async fn stdin_is_closed_and_both_outputs_are_drained() {
        let job = Job { stdin: Some("x".repeat(1 << 20)), ..shell("head -c 1000000 /dev/zero >&2; wc -c") };
        let ran = job.run(pending::<()>()).await.unwrap();
        assert_eq!((ran.end, ran.stdout.trim()), (End::Exited(Some(0)), "1048576"));
        assert!(ran.stderr.len() < 300_000);
    }

    #[tokio::test]
    async fn an_endless_flood_is_cut_off() {
        assert_eq!(shell("cat /dev/zero").run(pending::<()>()).await.unwrap().end, End::Flooded);
    }

    #[tokio::test]
    async fn a_child_that_outlives_its_parent_in_a_group_of_its_own_is_ended() {
        let job = Job { program: "bash".into(), ..shell("set -m; trap '' TERM; sleep 600 & echo $!") };
        let pid: u32 = job.run(pending::<()>()).await.unwrap().stdout.trim().parse().unwrap();
        assert_eq!(crate::processes::Vitals::of(pid), None);
    }

    #[tokio::test]
    async fn silence_ends_a_job_unless_a_tool_runs() {
        let quiet = |script| Job { program: "bash".into(), silence: Some(Duration::from_secs(1)), ..shell(script) };
        assert_eq!(quiet("sleep 600").run(pending::<()>()).await.unwrap().end, End::Silent);
        assert_eq!(quiet("set -m; sleep 3 & wait").run(pending::<()>()).await.unwrap().end, End::Exited(Some(0)));
    }
}
