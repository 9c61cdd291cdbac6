//! Runs an agent's CLI as a child, notices when it falls silent, and leaves nothing of it behind.

mod tree;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_tokio::Signals;

use self::tree::{MARK_VARIABLE, Tree};
use super::child::RunningChild;
pub use super::child::{ChildEnd, ChildOutput, LARGEST_STDOUT};
use super::processes;

const TICK: Duration = Duration::from_millis(500);

/// A program to run, and its bounds.
#[derive(Debug, Default)]
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// The program's whole environment. Nothing is inherited.
    pub environment: BTreeMap<String, OsString>,
    pub directory: Option<PathBuf>,
    /// Written and then closed. Without it stdin is empty.
    pub stdin: Option<String>,
    /// Unique to this job.
    pub mark: String,
    pub deadline: Option<Duration>,
    /// How long the program may go without output, a running tool, or a change to its `traces`.
    pub silence: Option<Duration>,
    /// A glob of files that the program writes as it works.
    pub traces: Option<String>,
    /// The program is ended with SIGKILL at once.
    pub skips_sigterm: bool,
}

pub fn new_mark() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Job {
    pub async fn run(&self, cancel: impl Future) -> io::Result<ChildOutput> {
        self.run_watched(cancel, |_| {}).await
    }

    /// Runs the job. `on_lines` gets its stdout as it arrives, in whole lines.
    pub async fn run_watched(&self, cancel: impl Future, on_lines: impl Fn(&[u8]) + Sync) -> io::Result<ChildOutput> {
        let mut child = RunningChild::spawn(&mut self.command()?, true)?;
        let (leader, wrote) = (child.id(), AtomicBool::default());
        let mut tree = Tree::of(&self.mark, leader);
        let stop = async {
            tokio::select! {
                _ = cancel => ChildEnd::Cancelled,
                () = self.until_silent(&mut tree, leader, &wrote) => ChildEnd::Silent,
            }
        };
        let on_output = |lines: &[u8]| {
            wrote.store(true, Ordering::Relaxed);
            on_lines(lines);
        };
        let end = child.wait(self.stdin.as_deref().map(str::as_bytes), self.deadline, &on_output, stop).await?;
        tree.end(!self.skips_sigterm).await;
        Ok(child.finish(end).await.into_text())
    }

    fn command(&self) -> io::Result<tokio::process::Command> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.arguments).env_clear().envs(&self.environment).env(MARK_VARIABLE, &self.mark);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        // A session of its own holds the process groups of its tools together, even after their parents have ended.
        ProcessSession.pre_spawn(&mut command, &CommandWrap::with_new(&self.program, |_| {}))?;
        Ok(command.into())
    }

    /// Follows the tree meanwhile. Silence is counted in ticks, so time in which the machine slept is none.
    async fn until_silent(&self, tree: &mut Tree, leader: Option<u32>, wrote: &AtomicBool) {
        let (mut silence, mut traces) = (Duration::ZERO, self.trace_size());
        loop {
            tree.follow();
            tokio::time::sleep(TICK).await;
            silence = if wrote.swap(false, Ordering::Relaxed) { Duration::ZERO } else { silence + TICK };
            if self.silence.is_some_and(|limit| silence >= limit) {
                let is_unchanged = std::mem::replace(&mut traces, self.trace_size()) == traces;
                if is_unchanged && !leader.is_some_and(processes::runs_a_tool) {
                    return;
                }
                silence = Duration::ZERO;
            }
        }
    }

    fn trace_size(&self) -> u64 {
        let Some(pattern) = &self.traces else { return 0 };
        super::files::matching(pattern).filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }
}

/// Ends what is left of a job whose supervisor has died.
pub async fn end_orphans(mark: &str) {
    Tree::recorded(mark).end(true).await;
}

/// From this call on, SIGINT, SIGTERM and SIGHUP no longer end the process. The result gives the number of the first.
pub fn interruption() -> io::Result<impl Future<Output = u8> + use<>> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    // The stream ends only if it is closed, which nothing does.
    Ok(async move { signals.next().await.unwrap_or(SIGTERM) as u8 })
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;
    use crate::sys::processes::ProcessStatus;

    fn shell(script: &str) -> Job {
        let environment = BTreeMap::from([
            ("PATH".to_owned(), std::env::var_os("PATH").unwrap()),
            ("RECORDS".to_owned(), std::env::temp_dir().into()),
        ]);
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
        assert_eq!((ran.end, ran.stdout.trim()), (ChildEnd::Exited(Some(0)), "1048576"));
        assert!(ran.stderr.len() < 300_000);
    }

    #[tokio::test]
    async fn an_endless_flood_is_cut_off() {
        assert_eq!(shell("cat /dev/zero").run(pending::<()>()).await.unwrap().end, ChildEnd::Flooded);
    }

    /// Runs a script that prints the id of a process which it leaves behind.
    async fn leftover(script: &str) -> Option<ProcessStatus> {
        let job = Job { program: "bash".into(), ..shell(script) };
        ProcessStatus::of(job.run(pending::<()>()).await.unwrap().stdout.trim().parse().unwrap())
    }

    /// Starts `sleep` with no environment in a session of its own, and waits until the job's record lists it.
    const ESCAPE: &str = r#"env -i "$(command -v perl)" -MPOSIX -e 'setsid; exec "/bin/sleep", 600' & child=$!
        until grep -qs "\[$child," "$RECORDS/loop-job-$LOOP_JOB"; do sleep 0.1; done"#;

    #[tokio::test]
    async fn an_orphan_with_no_environment_in_a_group_of_its_own_is_ended() {
        let script = "set -m; trap '' TERM; env -i /bin/sleep 600 & echo $!";
        assert_eq!(
            leftover(&format!("exec env -u LOOP_JOB bash -c {}", shlex::try_quote(script).unwrap())).await,
            None
        );
    }

    #[tokio::test]
    async fn an_orphan_with_no_environment_in_a_session_of_its_own_is_ended() {
        assert_eq!(leftover(&format!("{ESCAPE}; echo $child")).await, None);
    }

    #[tokio::test]
    async fn what_a_killed_supervisor_left_is_ended_from_its_record() {
        let folder = tempfile::tempdir().unwrap();
        let mut job = shell(&format!("{ESCAPE}; echo $$ $child > new; mv new pids; exec env -i /bin/sleep 600"));
        job.directory = Some(folder.path().to_owned());
        let mut running = Box::pin(job.run(pending::<()>()));
        while !folder.path().join("pids").exists() {
            assert!(tokio::time::timeout(Duration::from_millis(50), &mut running).await.is_err());
        }
        // As with SIGKILL, nothing is cleaned up.
        std::mem::forget(running);
        let pids = std::fs::read_to_string(folder.path().join("pids")).unwrap();
        let living = || pids.split_whitespace().filter_map(|pid| ProcessStatus::of(pid.parse().unwrap())).count();
        assert_eq!(living(), 2);
        end_orphans(&job.mark).await;
        assert_eq!(living(), 0);
    }

    #[tokio::test]
    async fn silence_ends_a_job_unless_a_tool_runs() {
        let quiet = |script| Job { program: "bash".into(), silence: Some(Duration::from_secs(1)), ..shell(script) };
        assert_eq!(quiet("sleep 600").run(pending::<()>()).await.unwrap().end, ChildEnd::Silent);
        assert_eq!(
            quiet("set -m; sleep 3 </dev/null & wait").run(pending::<()>()).await.unwrap().end,
            ChildEnd::Exited(Some(0))
        );
    }

    #[tokio::test]
    async fn an_idle_server_is_no_sign_of_life() {
        let script = "exec 3< <(sleep 600); set -m; cat <&3 & wait";
        let job = Job { program: "bash".into(), silence: Some(Duration::from_secs(1)), ..shell(script) };
        assert_eq!(job.run(pending::<()>()).await.unwrap().end, ChildEnd::Silent);
    }
}
