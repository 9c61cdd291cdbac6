//! Chooses among the installed CLIs, for a review that names no reviewer and for the runner `other`.

use anyhow::{Context, Result, ensure};

use super::seating::Seating;
use crate::agent::headless::{self, Cli};
use crate::config::SeatSpec;
use crate::model::headless::Permissions;
use crate::seat::headless::find_program;
use crate::seat::pane::caller::Caller;

/// Stands for an installed runner of another vendor than the worker's.
pub const OTHER: &str = "other";

/// The tested ones first. Only a CLI's first name counts, since another, such as `agent`, may be any program's.
fn installed() -> Vec<&'static Cli> {
    let is_installed = |cli: &&Cli| cli.programs.first().is_some_and(|program| find_program(program).is_some());
    let mut found: Vec<_> = headless::all().filter(is_installed).collect();
    found.sort_by_key(|cli| cli.tested_version().is_none());
    found
}

/// The installed CLIs, then the user's own commands.
pub fn headless_runners(permissions: &Permissions) -> Vec<String> {
    let built_in =
        installed().into_iter().map(|cli| cli.name).filter(|name| !permissions.own_commands.contains_key(*name));
    built_in.map(str::to_owned).chain(permissions.own_commands.keys().cloned()).collect()
}

/// How to install a tested CLI that is none of this provider's.
pub fn install_advice(provider: Option<&str>) -> String {
    let suitable = headless::all()
        .filter(|cli| cli.tested_version().is_some() && cli.provider.is_some() && cli.provider != provider);
    format!("install one with {}", suitable.map(|cli| format!("`{}`", cli.install)).collect::<Vec<_>>().join(" or "))
}

impl Seating<'_> {
    /// The seat with a real runner in place of `other`. A runner that is `seated` already is chosen last.
    pub fn resolve_other(&self, spec: &SeatSpec, seated: &[&str]) -> Result<SeatSpec> {
        let mut spec = spec.clone();
        let (runner, model, is_own) = match &mut spec {
            SeatSpec::New { runner, model } => (runner, model, self.runners.get(OTHER).is_ok()),
            SeatSpec::Headless { runner, model } => (runner, model, self.permissions.own_commands.contains_key(OTHER)),
            SeatSpec::Pane(_) => return Ok(spec),
        };
        if runner == OTHER && !is_own {
            ensure!(model.is_none(), "`{OTHER}` takes no model, since that depends on the runner; name the runner");
            let author = self.author();
            let provider = author.and_then(|author| author.provider);
            let chosen = choose(installed(), author, seated).with_context(|| {
                let than =
                    author.map(|author| format!(" of another vendor than {}'s", author.name)).unwrap_or_default();
                format!("`{OTHER}` needs a CLI{than}, and none is on PATH; {}", install_advice(provider))
            })?;
            chosen.name.clone_into(runner);
        }
        Ok(spec)
    }

    /// The worker's CLI. Without a worker, the CLI of the agent that runs this command, if an agent does.
    fn author(&self) -> Option<&'static Cli> {
        self.worker.map(|worker| &worker.runner).or_else(|| Caller::runner(self.runners))?.cli()
    }
}

/// Prefers a CLI with a vendor of its own, since a CLI that runs any vendor's models may be set to the author's vendor.
fn choose(installed: Vec<&'static Cli>, author: Option<&Cli>, seated: &[&str]) -> Option<&'static Cli> {
    let vendor = |cli: &Cli| cli.provider.unwrap_or(cli.name);
    let others = installed.into_iter().filter(|cli| author.is_none_or(|author| vendor(author) != vendor(cli)));
    others.min_by_key(|cli| (seated.contains(&cli.name), cli.tested_version().is_none(), cli.provider.is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_is_another_vendors_and_by_choice_not_seated_yet() {
        for (installed, author, seated, chosen) in [
            ("claude codex gemini", "claude", "", Some("codex")),
            ("claude codex gemini", "codex", "", Some("claude")),
            ("claude codex gemini", "claude", "codex", Some("gemini")),
            ("claude codex", "claude", "codex", Some("codex")),
            ("claude opencode grok", "claude", "", Some("grok")),
            ("claude opencode", "claude", "", Some("opencode")),
            ("gemini agy", "gemini", "", None),
            ("opencode", "opencode", "", None),
            ("claude", "", "", Some("claude")),
        ] {
            let installed = installed.split(' ').filter_map(headless::find).collect();
            assert_eq!(choose(installed, headless::find(author), &[seated]).map(|cli| cli.name), chosen, "{author}");
        }
    }
}
