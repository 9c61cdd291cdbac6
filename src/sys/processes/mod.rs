//! The machine's processes: who is whose child, what each runs, and who has its terminal.
//!
//! What differs between platforms is in `linux` and `macos`, which have the same functions. Tests build both.

#[cfg(any(target_os = "linux", test))]
#[cfg_attr(test, allow(dead_code))]
mod linux;
#[cfg(any(not(target_os = "linux"), test))]
#[cfg_attr(test, allow(dead_code))]
mod macos;
mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(not(target_os = "linux"))]
use self::macos as platform;
pub use self::tools::runs_a_tool;

/// Whether the environment of every process of this user can be read.
pub const SHOWS_ENVIRONMENTS: bool = platform::SHOWS_ENVIRONMENTS;

/// One process, as it was when it was read.
#[derive(Debug, Clone, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    pub executable: Option<PathBuf>,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    /// To the second.
    pub began: Option<SystemTime>,
}

impl Process {
    /// The names of the process's own program.
    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        self.arguments.first().map(Path::new).into_iter().chain(self.executable.as_deref())
    }

    /// The script that the process runs, if the process is an interpreter.
    pub fn script(&self) -> Option<&Path> {
        const INTERPRETERS: [&str; 7] = ["node", "nodejs", "bun", "deno", "sh", "bash", "python"];
        let (program, rest) = self.arguments.split_first()?;
        let name = Path::new(program).file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        rest.iter().find(|argument| !argument.starts_with('-')).filter(|_| INTERPRETERS.contains(&name)).map(Path::new)
    }
}

/// The process table. Only what is asked about is read, since a scan takes longer than a whole paste.
pub struct Table {
    system: System,
    is_scanned: bool,
}

impl Table {
    pub fn open() -> Result<Self> {
        Ok(Self { system: System::new().context("cannot list processes")?, is_scanned: false })
    }

    fn scanned(&mut self) -> &System {
        if !std::mem::replace(&mut self.is_scanned, true) {
            let nothing = ProcessRefreshKind::nothing().without_tasks();
            self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, nothing);
        }
        &self.system
    }

    fn children_by_scan(&mut self, parent: Pid) -> Vec<Pid> {
        let children = self.scanned().processes().values().filter(|process| process.parent() == Some(parent));
        children.map(sysinfo::Process::pid).collect()
    }

    /// The process and all below it, nearest first.
    pub fn family(&mut self, root: u32) -> Vec<Process> {
        let mut pids = vec![Pid::from_u32(root)];
        let mut next = 0;
        while let Some(&parent) = pids.get(next) {
            let listed = platform::children(parent.as_u32()).map(|pids| pids.into_iter().map(Pid::from_u32).collect());
            let mut children = listed.unwrap_or_else(|| self.children_by_scan(parent));
            children.retain(|pid| !pids.contains(pid));
            children.sort();
            pids.extend(children);
            next += 1;
        }
        self.describe(&pids)
    }

    /// The parents of this very process, nearest first.
    pub fn ancestors(&mut self) -> Vec<Process> {
        let system = self.scanned();
        let parent = |pid: &Pid| system.process(*pid)?.parent();
        let pids: Vec<_> =
            std::iter::successors(parent(&Pid::from_u32(std::process::id())), parent).take(100).collect();
        self.describe(&pids)
    }

    fn describe(&mut self, pids: &[Pid]) -> Vec<Process> {
        let always = UpdateKind::Always;
        let details =
            ProcessRefreshKind::nothing().with_exe(always).with_cmd(always).with_environ(always).with_cwd(always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(pids), false, details.without_tasks());
        let words = |words: &[std::ffi::OsString]| -> Vec<String> {
            words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
        };
        let describe = |process: &sysinfo::Process| Process {
            pid: process.pid().as_u32(),
            parent: process.parent().map(Pid::as_u32),
            executable: process.exe().map(Path::to_owned),
            arguments: words(process.cmd()),
            environment: words(process.environ())
                .iter()
                .filter_map(|pair| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())))
                .collect(),
            cwd: process.cwd().map(Path::to_owned),
            began: SystemTime::now().checked_sub(Duration::from_secs(process.run_time())),
        };
        pids.iter().filter_map(|pid| self.system.process(*pid)).map(describe).collect()
    }
}

/// What can be learned of one process cheaply enough to ask before every key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProcessStatus {
    /// The process runs, and keys sent to its terminal reach its process group.
    pub foreground: bool,
    pub has_terminal: bool,
    /// The start time, which tells this process from a later process with the same id.
    pub started: String,
}

impl ProcessStatus {
    /// `None` once the process has ended.
    pub fn of(pid: u32) -> Option<Self> {
        platform::vitals(pid)
    }

    fn new(state: &str, group: &str, terminal_group: &str, started: &str) -> Option<Self> {
        (!state.starts_with(['Z', 'X'])).then(|| Self {
            foreground: group == terminal_group && !state.starts_with(['T', 't']),
            has_terminal: !matches!(terminal_group, "0" | "-1"),
            started: started.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_finds_the_same_family_as_the_native_way() {
        use std::io::Read;
        use std::process::{Command, Stdio};
        let mut shell = Command::new("sh");
        shell.args(["-c", "exec 3<&0; cat <&3 & echo; wait"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut shell = shell.spawn().unwrap();
        shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let mut table = Table::open().unwrap();
        let family: Vec<_> = table.family(shell.id()).iter().map(|process| Pid::from_u32(process.pid)).collect();
        assert_eq!((family.len(), &table.children_by_scan(family[0])[..]), (2, &family[1..]));
        shell.wait().unwrap();
    }

    #[test]
    fn only_an_interpreter_has_a_script() {
        let process = |words: &[&str]| Process {
            arguments: words.iter().map(|&word| word.into()).collect(),
            ..Process::default()
        };
        assert_eq!(process(&["/bin/node", "--no-warnings", "/x/codex"]).script(), Some(Path::new("/x/codex")));
        assert_eq!(process(&["vim", "codex"]).script(), None);
    }
}
