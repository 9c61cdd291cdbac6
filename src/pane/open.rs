//! Opens a read-only reviewer in a pane of its own.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::agent::Agent;
use crate::model::seat::PaneRef;
use crate::runner::Runner;
use crate::tmux::{Opening, Tmux};

/// Set in a reviewer's environment, so that it cannot start reviews of its own.
pub const REVIEWER_VARIABLE: &str = "LOOP_REVIEWER";
const NETWORK: [&str; 8] = [
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];

/// A reviewer that is ready to be opened: all that can be wrong with it has been checked.
pub struct Reviewer {
    pub command: Vec<String>,
    environment: BTreeMap<String, String>,
}

impl Reviewer {
    pub fn plan(runner: &Runner, model: Option<&str>, allow_commands: bool, worker: &Agent) -> Result<Self> {
        let launch = &runner.profile.launch;
        let mut command = launch.command.clone();
        let environment = environment(runner, worker);
        let program = command.first_mut().with_context(|| format!("the command of runner {} is empty", runner.name))?;
        let absolute = |path: &&Path| path.is_absolute();
        let path = environment.get("PATH").map_or("", String::as_str);
        let folders = std::env::join_paths(path.split(':').map(Path::new).filter(absolute))?;
        let found = which::which_in(&*program, Some(folders), "/").ok().with_context(|| {
            format!(
                "`{program}` is not on PATH; install it, or set `runners.{}.launch.command` in your config",
                runner.name
            )
        })?;
        *program = found.to_string_lossy().into_owned();
        command.extend(if allow_commands { &launch.with_commands } else { &launch.read_only }.iter().cloned());
        command.extend(model.map(|model| format!("--model={model}")));
        Ok(Self { command, environment })
    }

    pub async fn open(&self, worker: &PaneRef, root: &Path) -> Result<PaneRef> {
        let (neighbour, _) = Tmux::look(worker).await?;
        let opening = Opening { directory: root, environment: &self.environment, command: &self.command };
        Tmux::open_beside(&neighbour, &opening).await.context("cannot open a pane for the reviewer")
    }
}

/// The reviewer uses the worker's account, unless it is another runner or this shell chooses another.
/// The two sets are never mixed, so that one's key cannot go to the other's endpoint.
fn environment(runner: &Runner, worker: &Agent) -> BTreeMap<String, String> {
    let own: BTreeMap<_, _> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let workers = &worker.process.environment;
    let is_account = |name: &str| runner.profile.launch.environment.iter().any(|prefix| name.starts_with(prefix));
    let differs = own.iter().any(|(name, value)| is_account(name) && workers.get(name).is_some_and(|it| it != value));
    let mut chosen = if worker.runner.name == runner.name && !differs { workers.clone() } else { own.clone() };
    chosen.retain(|name, _| is_account(name) || NETWORK.contains(&name.as_str()));
    let paths: Vec<_> = [own.get("PATH"), workers.get("PATH")].into_iter().flatten().map(String::as_str).collect();
    chosen.extend([("PATH".to_owned(), paths.join(":")), (REVIEWER_VARIABLE.to_owned(), "1".to_owned())]);
    chosen
}
