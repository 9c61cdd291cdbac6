//! Opens a read-only reviewer in a pane of its own.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::agent::Agent;
use super::discover::unread;
use super::fallback::Fallback;
use crate::agent::Runner;
use crate::agent::launch::Mode;
use crate::agent::profile::Answers;
use crate::model::seat::{PaneRef, REVIEWER_VARIABLE, is_network_variable};
use crate::seat::launch::LaunchPlan;
use crate::sys::tmux::{NewPane, Tmux};

/// A reviewer that is ready to be opened: all that can be wrong with it has been checked.
pub struct Reviewer {
    pub command: Vec<String>,
    /// Why the reviewer's answers will not come from its transcript.
    pub fallback: Option<String>,
    /// The variables that the reviewer takes from the user or the worker.
    pub account: BTreeMap<String, String>,
    environment: BTreeMap<String, String>,
    start: LaunchPlan,
    neighbour: PaneRef,
}

/// What a reviewer is told to run. `None` leaves the choice to its CLI.
pub struct ModelChoice<'a> {
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
}

impl Reviewer {
    pub async fn plan(
        runner: &Runner,
        ModelChoice { model, effort }: ModelChoice<'_>,
        allow_commands: bool,
        root: &Path,
        worker: Option<&Agent>,
        own: &BTreeMap<String, String>,
        neighbour: PaneRef,
    ) -> Result<Self> {
        let launch = &runner.profile.launch;
        let mut command = launch.command.clone();
        let worker = worker.map(|worker| (worker.runner.name.as_str(), &worker.process.environment));
        let account = environment(runner, worker, own);
        let mut environment = account.clone();
        let (mode, key) =
            if allow_commands { (Mode::WithCommands, "with_commands") } else { (Mode::ReadOnly, "read_only") };
        let lacks =
            |key| format!("loop cannot open {0} until your config sets `runners.{0}.launch.{key}`", runner.name);
        let program = command.first_mut().with_context(|| lacks("command"))?;
        ensure!(launch.describes(mode), lacks(key));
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
        // The reviewer finds the user's settings through the variables that it inherits, such as `HOME`.
        let mut all_variables = Tmux::inherited_variables(&neighbour).await?;
        all_variables.extend(environment.clone());
        let start = LaunchPlan::new(runner, mode, effort, root, &all_variables)?;
        command.extend(launch.pane.iter().chain(&start.arguments).cloned());
        if let Some(model) = model {
            let usual = ["--model={model}".to_owned()];
            command.extend(launch.model.as_deref().unwrap_or(&usual).iter().map(|word| word.replace("{model}", model)));
        }
        environment.extend(start.variables.clone());
        // A read-only reviewer may write no file, not even its answer.
        let answers = if runner.profile.answers == Answers::File { Answers::Screen } else { runner.profile.answers };
        let fallback = Fallback::of(answers, &unread(runner)).map(|fallback| fallback.why);
        Ok(Self { command, fallback, account, environment, start, neighbour })
    }

    pub async fn open(&self, keeps_apart: bool) -> Result<PaneRef> {
        self.start.prepare()?;
        let (neighbour, _) = Tmux::look(&self.neighbour).await?;
        let opening =
            NewPane { directory: &self.start.directory, environment: &self.environment, command: &self.command };
        let opened = match keeps_apart {
            true => Tmux::open_apart(&neighbour, &opening).await,
            false => Tmux::open_beside(&neighbour, &opening).await,
        };
        opened.context("cannot open a pane for the reviewer")
    }
}

/// The reviewer uses the worker's account, unless the runners differ or the caller's environment chooses another
/// account.
/// The two sets are never mixed, so that one's key cannot go to the other's endpoint.
fn environment(
    runner: &Runner,
    worker: Option<(&str, &BTreeMap<String, String>)>,
    own: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let workers = worker.map_or(own, |(_, variables)| variables);
    let launch = &runner.profile.launch;
    let is_account = |name: &str| launch.environment.iter().chain(&launch.providers).any(|it| name.starts_with(it));
    // A shell sets the XDG folders for every program, so setting them does not choose an account.
    let is_choice = |name: &str| is_account(name) && !name.starts_with("XDG_");
    let differs = own.iter().any(|(name, value)| is_choice(name) && workers.get(name).is_some_and(|it| it != value));
    let is_same_runner = worker.is_some_and(|(name, _)| name == runner.name);
    let mut chosen = if is_same_runner && !differs { workers.clone() } else { own.clone() };
    chosen.retain(|name, _| is_account(name) || is_network_variable(name));
    let paths: Vec<_> = [own.get("PATH"), workers.get("PATH")].into_iter().flatten().map(String::as_str).collect();
    chosen.extend([("PATH".to_owned(), paths.join(":")), (REVIEWER_VARIABLE.to_owned(), "1".to_owned())]);
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_vendors_variable_in_the_shell_overrules_the_workers_folders() {
        let variables = |data: &str, key: &str| {
            [("XDG_DATA_HOME", data), ("OPENAI_API_KEY", key)].map(|(name, value)| (name.into(), value.into())).into()
        };
        let (runner, workers) = (Runner::headless("opencode").unwrap(), variables("/workers", "one"));
        for (key, expected) in [("one", "/workers"), ("another", "/shells")] {
            let chosen = environment(&runner, Some(("opencode", &workers)), &variables("/shells", key));
            assert_eq!(chosen["XDG_DATA_HOME"], expected);
        }
    }
}
