//! What Linux tells of a process, through `/proc`.

use std::fs;
use std::os::unix::fs::FileTypeExt;

use super::ProcessStatus;

/// Any process of the same user shows its environment.
pub const SHOWS_ENVIRONMENTS: bool = true;

pub fn vitals(pid: u32) -> Option<ProcessStatus> {
    parse_stat(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
}

fn parse_stat(stat: &str) -> Option<ProcessStatus> {
    // The program's name comes in brackets and may hold anything.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    ProcessStatus::new(fields.first()?, fields.get(2)?, fields.get(5)?, fields.get(19)?)
}

/// `None` if the kernel keeps no such lists, or a thread ends meanwhile.
pub fn children(parent: u32) -> Option<Vec<u32>> {
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{parent}/task")).ok()? {
        let listed = fs::read_to_string(thread.ok()?.path().join("children")).ok()?;
        children.extend(listed.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
    }
    Some(children)
}

/// The processes among `pids` whose stdin is a pipe or a socket.
pub fn with_piped_stdin(pids: &[u32]) -> Vec<u32> {
    let is_piped = |file: fs::Metadata| file.file_type().is_fifo() || file.file_type().is_socket();
    pids.iter().copied().filter(|pid| fs::metadata(format!("/proc/{pid}/fd/0")).is_ok_and(is_piped)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let stat = "41 (a) Z (b) S 40 41 39 34816 41 4194304 90 0 0 0 0 0 0 0 20 0 1 0 7001 8000 200";
        assert_eq!(
            parse_stat(stat),
            Some(ProcessStatus { foreground: true, has_terminal: true, started: "7001".into() })
        );
        assert_eq!(parse_stat(&stat.replace(") S", ") Z")), None);
    }
}
