//! Tells which agent a pane runs, from its process tree: `pane_current_command` may say only `node`.

use super::agent::{Agent, Observation};
use super::fallback::Fallback;
use crate::agent::profile::Answers;
use crate::agent::reading::Reading;
use crate::agent::{Runner, Runners, UnknownRunner};
use crate::model::id::PaneId;
use crate::model::seat::PaneState;
use crate::sys::processes::{Process, ProcessStatus, Table};
use crate::sys::tmux::{PaneInfo, Tmux, TmuxError};

const SHELLS: [&str; 12] = ["sh", "bash", "zsh", "fish", "dash", "ash", "ksh", "tcsh", "csh", "nu", "pwsh", "elvish"];
/// Programs that show the terminal of another machine or of a container.
const GATEWAYS: [&str; 13] = [
    "ssh",
    "autossh",
    "mosh-client",
    "et",
    "docker",
    "docker-compose",
    "podman",
    "nerdctl",
    "kubectl",
    "oc",
    "lxc",
    "incus",
    "multipass",
];

/// Why a pane cannot be a seat.
#[derive(Debug, thiserror::Error)]
pub enum NoAgent {
    #[error("pane {0} is dead; start an agent in another pane")]
    Dead(PaneId),
    #[error("pane {0} runs a shell ({1}) and no agent; start one there, or pick a pane from `loop panes`")]
    Shell(PaneId, String),
    #[error(
        "pane {0} runs `{1}`, which is no agent that loop knows; if it is one under another name, \
         say which with `tmux set -p -t {0} @loop-runner RUNNER`"
    )]
    Stranger(PaneId, String),
    #[error(
        "the processes of pane {0} cannot be seen from here, as inside a sandbox; run this again outside the sandbox \
         (in Codex, ask for escalated permissions), or ask the user to run it in a shell"
    )]
    Invisible(PaneId),
    #[error("the @loop-runner option of pane {0} is wrong: {1}")]
    Misnamed(PaneId, UnknownRunner),
    #[error("the @loop-answers option of pane {0} is `{1}`; set it to `file` or `screen`, or unset it")]
    Misdeclared(PaneId, String),
}

impl NoAgent {
    pub fn state(&self) -> PaneState {
        match self {
            Self::Dead(_) => PaneState::Dead,
            Self::Shell(..) => PaneState::Shell,
            _ => PaneState::Unknown,
        }
    }
}

pub fn find_agent(runners: &Runners, table: &mut Table, info: &PaneInfo) -> Result<Agent, NoAgent> {
    let id = info.pane.id;
    if info.dead {
        return Err(NoAgent::Dead(id));
    }
    let family = table.family(info.pane.pid);
    if family.is_empty() {
        return Err(NoAgent::Invisible(id));
    }
    let having = |wanted: fn(ProcessStatus) -> bool| -> Vec<_> {
        family.iter().filter(|process| ProcessStatus::of(process.pid).is_some_and(wanted)).cloned().collect()
    };
    let in_front = having(|vitals| vitals.foreground);
    let named = info.named_runner.as_deref().map(|name| runners.get(name)).transpose();
    let found = match named.map_err(|error| NoAgent::Misnamed(id, error))? {
        Some(runner) => {
            recognise([runner], &in_front).or_else(|| Some((runner, in_front.iter().find(|it| !is_shell(it))?)))
        }
        None => recognise(runners.iter(), &in_front),
    };
    // An agent that is suspended is still the pane's agent, though it takes no keys.
    let at_terminal = if found.is_none() { having(|vitals| vitals.has_terminal) } else { Vec::new() };
    let found = found.or_else(|| recognise(runners.iter(), &at_terminal));
    let agent = found.and_then(|(runner, process)| Agent::new(runner, info, process));
    let mut agent = agent.ok_or_else(|| {
        let command = info.command.clone();
        if SHELLS.contains(&command.trim_start_matches('-')) {
            NoAgent::Shell(id, command)
        } else {
            NoAgent::Stranger(id, command)
        }
    })?;
    // A gateway that an agent itself has started says nothing of where that agent runs.
    let gateway = if recognise([&agent.runner], &family).is_some() { None } else { gateway(&agent.process, &family) };
    (agent.is_remote, agent.fallback) = (gateway.is_some(), fallback(&agent.runner, info, gateway)?);
    Ok(agent)
}

/// The gateway that the process is, or that `sudo` runs.
fn gateway(process: &Process, family: &[Process]) -> Option<&'static str> {
    let runs = |process: &Process, name: &str| process.programs().any(|program| program.ends_with(name));
    let candidates = if runs(process, "sudo") { family } else { std::slice::from_ref(process) };
    GATEWAYS.into_iter().find(|name| candidates.iter().any(|process| runs(process, name)))
}

fn fallback(runner: &Runner, info: &PaneInfo, gateway: Option<&str>) -> Result<Option<Fallback>, NoAgent> {
    let declared = "its pane's @loop-answers option is set";
    Ok(match (info.named_answers.as_deref(), gateway) {
        (Some("file"), _) => Fallback::of(Answers::File, declared),
        (Some("screen"), _) => Fallback::of(Answers::Screen, declared),
        (Some(other), _) => return Err(NoAgent::Misdeclared(info.pane.id, other.to_owned())),
        (None, Some(gateway)) => Fallback::of(Answers::Screen, &format!("its transcript is behind {gateway}")),
        (None, None) => Fallback::of(runner.profile.answers, &unread(runner)),
    })
}

pub(super) fn unread(runner: &Runner) -> String {
    let untested = if runner.profile.tested.is_none() { "untested " } else { "" };
    format!("the {untested}profile of {} reads no transcript", runner.name)
}

/// The outermost agent decides the runner. Its native program is preferred to a script that wraps it.
fn recognise<'r, 'p>(
    runners: impl IntoIterator<Item = &'r Runner> + Clone,
    processes: &'p [Process],
) -> Option<(&'r Runner, &'p Process)> {
    let is_native = |runner: &Runner, process: &Process| process.programs().any(|it| runner.profile.process.names(it));
    let runs = |runner: &Runner, process: &Process| {
        let marks = &runner.profile.process;
        (is_native(runner, process) || process.script().is_some_and(|script| marks.names(script)))
            && !process.arguments.iter().any(|argument| marks.headless.contains(argument))
    };
    let (runner, outermost) = processes
        .iter()
        .find_map(|process| Some((runners.clone().into_iter().find(|runner| runs(runner, process))?, process)))?;
    let native = processes.iter().find(|process| runs(runner, process) && is_native(runner, process));
    Some((runner, native.unwrap_or(outermost)))
}

fn is_shell(process: &Process) -> bool {
    let name = |program: &std::path::Path| program.file_name().map(|name| name.to_string_lossy().into_owned());
    process.programs().filter_map(name).any(|name| SHELLS.contains(&name.trim_start_matches('-')))
}

/// A pane as `loop panes` shows it.
pub struct PaneSurvey {
    pub info: PaneInfo,
    pub agent: Result<(Agent, Observation), NoAgent>,
}

impl PaneSurvey {
    pub async fn take(runners: &Runners, table: &mut Table, info: PaneInfo) -> Result<Self, TmuxError> {
        let agent = match find_agent(runners, table, &info) {
            Ok(agent) => {
                let look = agent.look().await?;
                Ok((agent, look))
            }
            Err(why) => Err(why),
        };
        Ok(Self { info, agent })
    }

    /// Every pane of the server, less those that close meanwhile.
    pub async fn all(runners: &Runners, tmux: &Tmux) -> anyhow::Result<Vec<Self>> {
        let (panes, mut table) = (tmux.panes().await?, Table::open()?);
        let mut surveys = Vec::new();
        for info in panes {
            match Self::take(runners, &mut table, info).await {
                Err(error) if error.is_final() => {}
                survey => surveys.push(survey?),
            }
        }
        Ok(surveys)
    }

    pub fn reading(&self) -> Reading {
        match &self.agent {
            Ok((_, look)) => Reading { state: look.state(), ..look.reading.clone() },
            Err(why) => Reading::plain(why.state(), "process tree", &why.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recognised(tree: &[&str]) -> Option<(String, u32)> {
        let process = |(pid, line): (u32, &&str)| Process {
            pid,
            arguments: line.split(' ').map(Into::into).collect(),
            ..Process::default()
        };
        let (runners, tree) = (Runners::built_in().unwrap(), (0..).zip(tree).map(process).collect::<Vec<_>>());
        recognise(runners.iter(), &tree).map(|(runner, process)| (runner.name.clone(), process.pid))
    }

    #[test]
    fn an_agent_is_found_under_any_of_its_names() {
        assert_eq!(recognised(&["node /x/.bin/codex", "/x/vendor/codex"]), Some(("codex".into(), 1)));
        assert_eq!(recognised(&["bash /bin/wrapper", "/x/claude.exe"]), Some(("claude".into(), 1)));
        assert_eq!(
            recognised(&["node /x/.bin/gemini", "node --max-old-space-size=9 /x/.bin/gemini"]),
            Some(("gemini".into(), 0))
        );
        assert_eq!(recognised(&["node /x/bin/copilot", "/x/copilot-linux-x64/copilot"]), Some(("copilot".into(), 1)));
        assert_eq!(recognised(&["/u/.local/share/cursor-agent/versions/1/node index.js"]), Some(("cursor".into(), 0)));
        assert_eq!(recognised(&["/u/.local/share/claude/versions/2.1.358"]), Some(("claude".into(), 0)));
    }

    #[test]
    fn the_outermost_agent_owns_the_pane() {
        assert_eq!(recognised(&["node /x/codex.js", "claude"]), Some(("codex".into(), 0)));
    }

    #[test]
    fn an_editor_a_daemon_or_a_headless_run_is_no_agent() {
        assert_eq!(recognised(&["vim claude", "codex app-server", "claude -p hello", "node server.js"]), None);
        assert_eq!(recognised(&["opencode serve", "grok -p hello", "copilot svc deploy", "/usr/bin/agent"]), None);
    }
}
