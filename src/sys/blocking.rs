//! One child process for a caller that is not async. It takes no thread, and has the bounds of [`super::child`].

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::child::{ChildEnd, ChildOutput, LARGEST_STDOUT, STDERR_TAIL};

/// A process that the child left behind can keep its pipes open, so the child itself is looked at this often.
const EXIT_POLL: Duration = Duration::from_millis(100);

/// Runs the command to its end, or kills it at the deadline.
pub fn run(command: &mut Command, input: &[u8], deadline: Duration) -> io::Result<ChildOutput<Vec<u8>>> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let cut_short = exchange(&mut child, input, deadline, &mut stdout, &mut stderr);
    if !matches!(cut_short, Ok(None)) {
        let _ = child.kill();
    }
    let status = child.wait()?;
    let end = cut_short?.unwrap_or(ChildEnd::Exited(status.code()));
    Ok(ChildOutput { end, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() })
}

/// Writes the input and reads both outputs to their end. Gives the bound that was reached, if one was.
fn exchange(
    child: &mut Child,
    mut input: &[u8],
    deadline: Duration,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> io::Result<Option<ChildEnd>> {
    let (mut to, mut out, mut err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let pipes = [to.as_ref().map(AsFd::as_fd), out.as_ref().map(AsFd::as_fd), err.as_ref().map(AsFd::as_fd)];
    for pipe in pipes.into_iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    let (began, mut has_exited) = (Instant::now(), false);
    loop {
        if let Some(pipe) = &mut to {
            match pipe.write(input) {
                Ok(count) => input = &input[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // A child that does not read its input is judged by its output.
                Err(_) => input = &[],
            }
        }
        to = to.filter(|_| !input.is_empty());
        read_available(&mut out, stdout)?;
        read_available(&mut err, stderr)?;
        stderr.drain(..stderr.len().saturating_sub(STDERR_TAIL));
        if stdout.len() > LARGEST_STDOUT {
            return Ok(Some(ChildEnd::Flooded));
        } else if has_exited {
            return Ok(None);
        } else if out.is_none() && err.is_none() {
            drop(to);
            return await_exit(child, deadline.saturating_sub(began.elapsed()));
        } else if began.elapsed() >= deadline {
            return Ok(Some(ChildEnd::TimedOut));
        }
        let awaited = [
            to.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
            out.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
            err.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
        ];
        let mut awaited: Vec<_> = awaited.into_iter().flatten().collect();
        if rustix::event::poll(&mut awaited, Timespec::try_from(EXIT_POLL).ok().as_ref()) == Ok(0) {
            has_exited = child.try_wait()?.is_some();
        }
    }
}

/// A child closes its pipes a moment before it exits, so the first pauses are short. It may also close them and hang.
fn await_exit(child: &mut Child, deadline: Duration) -> io::Result<Option<ChildEnd>> {
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() >= deadline {
            return Ok(Some(ChildEnd::TimedOut));
        }
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_micros(20), EXIT_POLL));
    }
    Ok(None)
}

/// Reads what the pipe has now, and closes the pipe once it has ended.
fn read_available(pipe: &mut Option<impl Read>, bytes: &mut Vec<u8>) -> io::Result<()> {
    const MOST: u64 = 4 << 20;
    let Some(open) = pipe else { return Ok(()) };
    match open.take(MOST).read_to_end(bytes) {
        Ok(count) if (count as u64) < MOST => *pipe = None,
        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(600);

    #[test]
    fn a_child_that_writes_while_it_reads_is_served_on_both_pipes() {
        let input = vec![b'x'; 9 << 20];
        let ran = run(Command::new("sh").args(["-c", "cat; echo oops >&2; exit 3"]), &input, PATIENCE).unwrap();
        assert_eq!((ran.end, ran.stdout.len(), &*ran.stderr), (ChildEnd::Exited(Some(3)), input.len(), "oops\n"));
    }

    #[test]
    fn the_deadline_ends_a_child_that_has_closed_its_pipes() {
        let ran = run(Command::new("sh").args(["-c", "exec sleep 600 >&- 2>&-"]), &[], Duration::from_millis(200));
        assert_eq!(ran.unwrap().end, ChildEnd::TimedOut);
    }

    #[test]
    fn the_deadline_ends_a_child_that_reads_no_input() {
        let ran = run(Command::new("sleep").arg("600"), &vec![0; 1 << 20], Duration::from_millis(50)).unwrap();
        assert_eq!(ran.end, ChildEnd::TimedOut);
    }
}
