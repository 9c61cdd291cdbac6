//! Tells an agent's running tool from the servers that it keeps beside it.

use std::path::Path;

use super::{Process, Table, platform};

const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "ksh", "fish"];

/// Whether the agent is running a command.
///
/// The CLIs give each command a process group of its own, and some do the same for an MCP or language server, which
/// stays for the whole session. But a server reads its requests from a pipe, while a command gets a terminal or no input.
pub fn runs_a_tool(agent: u32) -> bool {
    let mut family = Table::open().map(|mut table| table.family(agent)).unwrap_or_default();
    let own_group = group_of(agent);
    family.retain(|process| group_of(process.pid).is_some() && !process.arguments.is_empty());
    let (own, others): (Vec<_>, Vec<_>) = family.into_iter().partition(|process| group_of(process.pid) == own_group);
    if others.is_empty() {
        return false;
    }
    let piped = platform::with_piped_stdin(&Vec::from_iter(others.iter().map(|process| process.pid)));
    let mut branches = others.iter().filter(|process| own.iter().any(|parent| process.parent == Some(parent.pid)));
    branches.any(|top| is_tool(top, &others, &piped))
}

/// What a server itself starts, such as a browser, is no tool of the agent's. So this looks only through shells.
fn is_tool(process: &Process, family: &[Process], piped: &[u32]) -> bool {
    let name = process.arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let is_shell = name.is_some_and(|name| SHELLS.contains(&name.trim_start_matches('-')));
    let mut children = family.iter().filter(|child| child.parent == Some(process.pid));
    if is_shell && process.arguments.iter().skip(1).all(|word| word.starts_with('-')) {
        // A shell that is kept open for commands is at work only while it has a child.
        return children.next().is_some();
    }
    !piped.contains(&process.pid) || is_shell && children.any(|child| is_tool(child, family, piped))
}

fn group_of(pid: u32) -> Option<rustix::process::Pid> {
    rustix::process::getpgid(Some(rustix::process::Pid::from_raw(pid as i32)?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each process is the child of the one before, and has a pipe as stdin or not.
    fn branch_is_tool(branch: &[(&str, bool)]) -> bool {
        let process = |(pid, (line, _)): (u32, &(&str, bool))| Process {
            pid,
            parent: Some(pid - 1),
            arguments: line.split(' ').map(str::to_owned).collect(),
            ..Process::default()
        };
        let family: Vec<_> = (1..).zip(branch).map(process).collect();
        let piped: Vec<_> = (1..).zip(branch).filter(|(_, (_, piped))| *piped).map(|(pid, _)| pid).collect();
        is_tool(&family[0], &family, &piped)
    }

    #[test]
    fn a_server_is_no_tool_whatever_it_has_started() {
        assert!(!branch_is_tool(&[("node mcp.js", true), ("chrome --headless", false)]));
        assert!(!branch_is_tool(&[("/bin/sh -c serve", true), ("python3 server.py", true)]));
    }

    #[test]
    fn a_command_is_a_tool_with_or_without_a_shell() {
        assert!(branch_is_tool(&[("cargo test", false)]));
        assert!(branch_is_tool(&[("/bin/zsh -c -l eval", true), ("cargo test", false)]));
    }

    #[test]
    fn a_shell_that_waits_for_commands_is_a_tool_only_while_it_runs_one() {
        assert!(!branch_is_tool(&[("bash --norc", false)]));
        assert!(branch_is_tool(&[("bash --norc", true), ("cargo test", true)]));
    }
}
