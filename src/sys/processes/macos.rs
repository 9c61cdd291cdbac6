//! What macOS, which has no `/proc`, tells of a process: through `ps` and `lsof`.

use std::process::Command;
use std::time::Duration;

use super::ProcessStatus;
use crate::sys::blocking;
use crate::sys::child::ChildEnd;

/// Apple's own programs, such as `sh` and `sleep`, hide their environment.
pub const SHOWS_ENVIRONMENTS: bool = false;

pub fn vitals(pid: u32) -> Option<ProcessStatus> {
    let arguments = ["-o", "state=", "-o", "pgid=", "-o", "tpgid=", "-o", "lstart=", "-p", &pid.to_string()];
    parse_ps(&output("ps", &arguments)?)
}

fn parse_ps(line: &str) -> Option<ProcessStatus> {
    let fields: Vec<_> = line.split_whitespace().collect();
    ProcessStatus::new(fields.first()?, fields.get(1)?, fields.get(2)?, &fields.get(3..)?.join(" "))
}

/// Always `None`: on macOS only a scan of all processes finds a process's children.
pub fn children(_parent: u32) -> Option<Vec<u32>> {
    None
}

/// The processes among `pids` whose stdin is a pipe or a socket.
pub fn with_piped_stdin(pids: &[u32]) -> Vec<u32> {
    let pids = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    // A PATH that cron or launchd made may lack /usr/sbin. `-b` avoids calls that can block on a network mount.
    let listing = output("/usr/sbin/lsof", &["-bnPw", "-a", "-d", "0", "-p", &pids, "-F", "pt"]);
    parse_lsof(&listing.unwrap_or_default())
}

/// Each line is one field, named by its first letter: `p` begins a process, and `t` is the type of a file.
fn parse_lsof(listing: &str) -> Vec<u32> {
    let (mut process, mut piped) = (None, Vec::new());
    for line in listing.lines() {
        match line.split_at_checked(1) {
            Some(("p", pid)) => process = pid.parse::<u32>().ok(),
            Some(("t", "PIPE" | "FIFO" | "unix")) => piped.extend(process),
            _ => {}
        }
    }
    piped
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    // `lsof` can hang on a network disk that is gone.
    const DEADLINE: Duration = Duration::from_secs(30);
    let output = blocking::run(Command::new(program).args(arguments).env("LC_ALL", "C"), &[], DEADLINE).ok()?;
    matches!(output.end, ChildEnd::Exited(_)).then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_states_of_the_ps_manual_are_read() {
        let read = |line| parse_ps(line).map(|it| (it.foreground, it.has_terminal));
        assert_eq!(read("S+    812   812 Tue Jan  6 09:30:12 2026    \n"), Some((true, true)));
        assert_eq!(read("Ss    700   812 Tue Jan  6 09:30:12 2026\n"), Some((false, true)));
        assert_eq!(read("T+    812   812 Tue Jan  6 09:30:12 2026\n"), Some((false, true)));
        assert_eq!(read("Us    812     0 Tue Jan  6 09:30:12 2026\n"), Some((false, false)));
        assert_eq!((read("Z     812     0 Tue Jan  6 09:30:12 2026\n"), read("")), (None, None));
        assert_eq!(parse_ps("I 1 0 Tue Jan  6 09:30:12 2026").unwrap().started, "Tue Jan 6 09:30:12 2026");
    }

    #[test]
    fn the_fields_of_the_lsof_manual_are_read() {
        let listing = "p11\nf0\ntCHR\np12\nf0\ntPIPE\np13\nf0\ntunix\np14\nf0\ntREG\np15\ntFIFO\n";
        assert_eq!(parse_lsof(listing), [12, 13, 15]);
    }

    #[test]
    fn ps_tells_the_same_as_this_platforms_own_way() {
        let (portable, native) = (vitals(std::process::id()).unwrap(), ProcessStatus::of(std::process::id()).unwrap());
        assert_eq!((portable.foreground, portable.has_terminal), (native.foreground, native.has_terminal));
        assert_eq!(vitals(4_194_303), None);
    }
}
