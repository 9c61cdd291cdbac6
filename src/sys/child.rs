//! One child process, within bounds of time and output.

use std::future::pending;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

pub const LARGEST_STDOUT: usize = 128 << 20;
pub(super) const STDERR_TAIL: usize = 64 << 10;
/// How long and how much to read once the child has ended. Only a process that it left behind can keep a pipe open.
const DRAIN_TIME: Duration = Duration::from_secs(2);
const DRAIN_SIZE: u64 = 1 << 20;

/// Why the wait for a child ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChildEnd {
    /// `None` for a signal that was not ours.
    Exited(Option<i32>),
    TimedOut,
    Silent,
    Flooded,
    Cancelled,
}

/// How a child ended, and what it wrote to the outputs that were piped.
#[derive(Debug)]
pub struct ChildOutput<Stdout = String> {
    pub end: ChildEnd,
    pub stdout: Stdout,
    /// Only the last part of stderr.
    pub stderr: String,
}

impl ChildOutput<Vec<u8>> {
    pub(super) fn into_text(self) -> ChildOutput {
        ChildOutput { end: self.end, stdout: String::from_utf8_lossy(&self.stdout).into_owned(), stderr: self.stderr }
    }
}

impl ChildEnd {
    pub fn is_success(self) -> bool {
        self == Self::Exited(Some(0))
    }
}

/// Runs the command to its end, or kills it at the deadline, with its process group if it leads one.
pub async fn run(command: &mut Command, input: Option<&str>, deadline: Duration) -> io::Result<ChildOutput> {
    let mut child = RunningChild::spawn(command, input.is_some())?;
    let end = child.wait(input.map(str::as_bytes), Some(deadline), &|_| {}, pending()).await?;
    Ok(child.finish(end).await.into_text())
}

/// A child that has been started. Dropping it kills the child.
pub(super) struct RunningChild {
    child: tokio::process::Child,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl RunningChild {
    pub fn spawn(command: &mut Command, has_input: bool) -> io::Result<Self> {
        let child = command.stdin(if has_input { Stdio::piped() } else { Stdio::null() }).kill_on_drop(true).spawn()?;
        Ok(Self { child, stdout: Vec::new(), stderr: Vec::new() })
    }

    /// The process id. `None` once the child has been waited for.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Writes the input and reads the outputs until the child ends, a bound is reached, or `stop` gives a reason.
    /// Each read calls `on_output`, with the lines of stdout that it completed.
    pub async fn wait(
        &mut self,
        input: Option<&[u8]>,
        deadline: Option<Duration>,
        on_output: &(dyn Fn(&[u8]) + Sync),
        stop: impl Future<Output = ChildEnd>,
    ) -> io::Result<ChildEnd> {
        let (stdin, mut stdout, mut stderr) =
            (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take());
        let feed = async {
            if let Some((mut stdin, input)) = stdin.zip(input) {
                // A child that does not read its input is judged by its output.
                let _ = stdin.write_all(input).await;
            }
            pending().await
        };
        let read_stdout = async {
            let mut reported = 0;
            while self.stdout.len() <= LARGEST_STDOUT {
                let known = self.stdout.len();
                read_more(&mut stdout, &mut self.stdout).await;
                let complete = memchr::memrchr(b'\n', &self.stdout[known..]).map_or(reported, |end| known + end + 1);
                on_output(&self.stdout[std::mem::replace(&mut reported, complete)..complete]);
            }
            ChildEnd::Flooded
        };
        let read_stderr = async {
            loop {
                read_more(&mut stderr, &mut self.stderr).await;
                on_output(&[]);
                if self.stderr.len() > 2 * STDERR_TAIL {
                    self.stderr.drain(..self.stderr.len() - STDERR_TAIL);
                }
            }
        };
        let end = tokio::select! {
            status = self.child.wait() => ChildEnd::Exited(status?.code()),
            () = tokio::time::sleep(deadline.unwrap_or(Duration::MAX)) => ChildEnd::TimedOut,
            end = stop => end,
            end = feed => end,
            end = read_stdout => end,
            end = read_stderr => end,
        };
        (self.child.stdout, self.child.stderr) = (stdout, stderr);
        Ok(end)
    }

    /// Kills the child if it still runs, and reads what is left in its pipes.
    pub async fn finish(mut self, end: ChildEnd) -> ChildOutput<Vec<u8>> {
        // Until the child has been waited for, no other process or group can have its id.
        if let Some(pid) = self.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(pid, Signal::KILL);
            let _ = self.child.start_kill();
        }
        let stdout = read_rest(self.child.stdout.take(), &mut self.stdout);
        let stderr = read_rest(self.child.stderr.take(), &mut self.stderr);
        let _ = tokio::time::timeout(DRAIN_TIME, async { tokio::join!(stdout, stderr, self.child.wait()) }).await;
        ChildOutput { end, stdout: self.stdout, stderr: String::from_utf8_lossy(&self.stderr).into_owned() }
    }
}

/// Never returns if the pipe is at its end.
async fn read_more(pipe: &mut Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    bytes.reserve(8 << 10);
    if let Some(pipe) = pipe
        && pipe.read_buf(bytes).await.is_ok_and(|count| count > 0)
    {
        return;
    }
    pending().await
}

async fn read_rest(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    if let Some(pipe) = pipe {
        let _ = pipe.take(DRAIN_SIZE).read_to_end(bytes).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_deadline_ends_a_child_that_reads_no_input() {
        let input = "x".repeat(1 << 20);
        let ran = run(Command::new("sleep").arg("600"), Some(&input), Duration::from_millis(50)).await.unwrap();
        assert_eq!(ran.end, ChildEnd::TimedOut);
    }

    #[tokio::test]
    async fn all_that_a_child_wrote_is_read_after_it_has_ended() {
        let mut command = Command::new("sh");
        command.args(["-c", "cat; echo oops >&2; exit 3"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let input = "x".repeat(1 << 20);
        let ran = run(&mut command, Some(&input), Duration::from_secs(600)).await.unwrap();
        assert_eq!((ran.end, ran.stdout.len(), &*ran.stderr), (ChildEnd::Exited(Some(3)), input.len(), "oops\n"));
    }
}
