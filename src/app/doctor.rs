//! What is installed, and what it can do. It calls no model.

use std::path::Path;
use std::{fmt, io};

use serde::{Serialize, Serializer};

use crate::agent::Runners;
use crate::agent::headless::{self, Cli};
use crate::model::headless::Permissions;
use crate::model::text::excerpt;
use crate::seat::headless::{Adapter, find_program, probe};
use crate::sys::job::ChildEnd;
use crate::sys::tmux::Tmux;

/// Agents that are worth naming if they are here, though `loop` cannot drive them by itself.
const OTHERS: [&str; 5] = ["aider", "goose", "amp", "cline", "droid"];

/// What `loop doctor` finds.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Diagnosis {
    pub tmux: TmuxCheck,
    pub agents: Vec<AgentCheck>,
}

/// Whether tmux can be used.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TmuxCheck {
    pub version: Option<String>,
    supported: bool,
    server: bool,
    pub problem: Option<String>,
}

/// Whether one agent's CLI can be used.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct AgentCheck {
    pub runner: &'static str,
    command: &'static str,
    pub path: Option<String>,
    pub version: Option<String>,
    #[schemars(with = "String")]
    pub status: InstallStatus,
    review_supported: bool,
    review_directions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_budget_supported: Option<bool>,
    pub read_only: Option<&'static str>,
    pub tested_version: Option<String>,
    /// The installed version is the one that was tested.
    pub tested: bool,
    /// Whether the CLI is signed in as a headless agent. Null if the CLI cannot tell without calling a model.
    pub signed_in: Option<bool>,
    pub pane: bool,
    pub gate: bool,
}

/// Whether a CLI is there and tells its version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstallStatus {
    Supported,
    NotSupported,
    NotFound,
    DidNotStart(io::ErrorKind),
    TimedOut,
    Failed,
    PrintedNothing,
}

impl fmt::Display for InstallStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Supported => "supported",
            Self::NotSupported => "detected_not_supported",
            Self::NotFound => "not_found",
            Self::DidNotStart(kind) => return write!(f, "version_probe_failed:{kind:?}"),
            Self::TimedOut => "version_probe_failed:timeout",
            Self::Failed => "version_probe_nonzero",
            Self::PrintedNothing => "version_probe_empty",
        })
    }
}

impl Serialize for InstallStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The first line of `--version`, or why there is none.
pub async fn version_of(program: &Path) -> Result<String, InstallStatus> {
    let ran = probe(program, &["--version"]).await.map_err(|error| InstallStatus::DidNotStart(error.kind()))?;
    match (ran.end, ran.stdout.lines().chain(ran.stderr.lines()).find(|line| !line.trim().is_empty())) {
        (ChildEnd::Exited(Some(0)), Some(line)) => Ok(excerpt(line, 160)),
        (ChildEnd::Exited(Some(0)), None) => Err(InstallStatus::PrintedNothing),
        (ChildEnd::Exited(_), _) => Err(InstallStatus::Failed),
        _ => Err(InstallStatus::TimedOut),
    }
}

/// The `1.2.3` in a line.
pub fn number_in(line: &str) -> Option<String> {
    let is_version = |word: &&str| word.split('.').count() == 3 && word.split('.').all(|part| !part.is_empty());
    line.split(|c: char| !c.is_ascii_digit() && c != '.')
        .map(|word| word.trim_matches('.'))
        .find(is_version)
        .map(str::to_owned)
}

/// `permissions` decide which variables a CLI may find its login in.
pub async fn diagnose(runners: &Runners, permissions: &Permissions) -> Diagnosis {
    let (version, server) = (Tmux::version().await, Tmux::ambient().panes().await);
    let tmux = TmuxCheck {
        problem: version.as_ref().err().or(server.as_ref().err()).map(ToString::to_string),
        supported: version.is_ok(),
        server: server.is_ok(),
        version: version.ok(),
    };
    let known = headless::all().map(|cli| (cli.name, cli.programs.first().copied().unwrap_or(cli.name), Some(cli)));
    let mut agents = Vec::new();
    // One at a time: several of these CLIs starting at once can each miss the probe's deadline.
    for (runner, command, cli) in known.chain(OTHERS.map(|name| (name, name, None))) {
        let mut agent = check(runner, command, cli).await;
        agent.pane = agent.path.is_some() && tmux.supported && runners.get(runner).is_ok();
        if let Ok(adapter) = Adapter::find(runner, None, permissions) {
            agent.signed_in = adapter.is_signed_in().await;
        }
        agents.push(agent);
    }
    Diagnosis { tmux, agents }
}

async fn check(runner: &'static str, command: &'static str, cli: Option<&Cli>) -> AgentCheck {
    let path = find_program(command);
    let (version, max_budget_supported) = match &path {
        Some(path) if cli.is_some_and(|cli| cli.takes_budget) => (
            version_of(path).await,
            probe(path, &["--help"]).await.ok().map(|help| help.stdout.contains("--max-budget-usd")),
        ),
        Some(path) => (version_of(path).await, None),
        None => (Err(InstallStatus::NotFound), None),
    };
    let review_supported = path.is_some() && cli.is_some();
    let tested_version = cli.and_then(|cli| cli.tested_version());
    AgentCheck {
        runner,
        command,
        path: path.map(|path| path.display().to_string()),
        status: match (&version, cli) {
            (Err(status), _) => *status,
            (Ok(_), Some(_)) => InstallStatus::Supported,
            (Ok(_), None) => InstallStatus::NotSupported,
        },
        review_supported,
        review_directions: if review_supported { vec![format!("any->{runner}")] } else { Vec::new() },
        max_budget_supported,
        read_only: cli.map(|cli| cli.read_only_by),
        tested: tested_version.is_some() && version.as_deref().ok().and_then(number_in) == tested_version,
        tested_version,
        version: version.ok(),
        signed_in: None,
        pane: false,
        gate: review_supported,
    }
}
