//! What is installed, and what it can do. It calls no model and passes on no credential.

use std::path::Path;

use serde::Serialize;

use super::{find_program, probe};
use crate::job::End;
use crate::model::text::excerpt;
use crate::runner::headless::{CLIS, Cli};

/// Agents that are worth naming if they are here, though `loop` cannot drive them by itself.
const OTHERS: [&str; 5] = ["aider", "goose", "amp", "cline", "droid"];

#[derive(Debug, Serialize)]
pub struct Examination {
    pub runner: &'static str,
    pub command: &'static str,
    pub path: Option<String>,
    pub version: Option<String>,
    pub status: String,
    pub review_supported: bool,
    review_directions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_budget_supported: Option<bool>,
    pub read_only: Option<&'static str>,
    pub tested_version: Option<&'static str>,
    /// The installed version is the one that was tested.
    pub tested: bool,
}

/// The first line of `--version`, or the status that says why there is none.
pub async fn version_of(program: &Path) -> Result<String, String> {
    let ran =
        probe(program, &["--version"]).await.map_err(|error| format!("version_probe_failed:{:?}", error.kind()))?;
    match (ran.end, ran.stdout.lines().chain(ran.stderr.lines()).find(|line| !line.trim().is_empty())) {
        (End::Exited(Some(0)), Some(line)) => Ok(excerpt(line, 160)),
        (End::Exited(Some(0)), None) => Err("version_probe_empty".to_owned()),
        (End::Exited(_), _) => Err("version_probe_nonzero".to_owned()),
        _ => Err("version_probe_failed:timeout".to_owned()),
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

/// One at a time: several of these CLIs starting at once can each miss the probe's deadline.
pub async fn examine_all() -> Vec<Examination> {
    let known = CLIS.into_iter().map(|cli| (cli.name, cli.programs.first().copied().unwrap_or(cli.name), Some(cli)));
    let mut all = Vec::new();
    for (runner, command, cli) in known.chain(OTHERS.map(|name| (name, name, None))) {
        all.push(examine(runner, command, cli).await);
    }
    all
}

async fn examine(runner: &'static str, command: &'static str, cli: Option<&Cli>) -> Examination {
    let path = find_program(command);
    let (version, max_budget_supported) = match &path {
        Some(path) if cli.is_some_and(|cli| cli.takes_budget) => (
            version_of(path).await,
            probe(path, &["--help"]).await.ok().map(|help| help.stdout.contains("--max-budget-usd")),
        ),
        Some(path) => (version_of(path).await, None),
        None => (Err("not_found".to_owned()), None),
    };
    let review_supported = path.is_some() && cli.is_some();
    let tested_version = cli.and_then(|cli| cli.tested_version);
    Examination {
        runner,
        command,
        path: path.map(|path| path.display().to_string()),
        status: version
            .clone()
            .err()
            .unwrap_or_else(|| if cli.is_some() { "supported" } else { "detected_not_supported" }.to_owned()),
        review_supported,
        review_directions: Vec::from_iter(review_supported.then(|| format!("any->{runner}"))),
        max_budget_supported,
        read_only: cli.map(|cli| cli.read_only_by),
        tested: tested_version.is_some() && version.as_deref().ok().and_then(number_in).as_deref() == tested_version,
        tested_version,
        version: version.ok(),
    }
}
