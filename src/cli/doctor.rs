//! `loop doctor`.

use anyhow::Result;

use super::output::{Exit, Output, table};
use super::runners;
use crate::app::doctor::{AgentCheck, diagnose, number_in};
use crate::app::permissions::PermissionOptions;
use crate::config;

const HEADER: [&str; 7] = ["RUNNER", "VERSION", "TESTED", "SIGNED IN", "PANE", "GATE", "READ-ONLY THROUGH"];

pub async fn run(out: Output) -> Result<Exit> {
    let found = diagnose(&runners()?, &PermissionOptions::default().unchecked(&config::user_settings()?)).await;
    let (installed, absent): (Vec<_>, Vec<_>) = found.agents.iter().partition(|agent| agent.path.is_some());
    let missing: Vec<_> = absent.iter().filter(|agent| agent.read_only.is_some()).map(|agent| agent.runner).collect();
    let text = format!(
        "tmux {}: {}\n\n{}\n\nNot on PATH: {}",
        found.tmux.version.as_deref().unwrap_or("-"),
        found.tmux.problem.as_deref().unwrap_or("its server is running"),
        table(HEADER, installed.into_iter().map(row)),
        if missing.is_empty() { "none".to_owned() } else { missing.join(", ") },
    );
    out.print(&found, text).map(|()| Exit::Done)
}

fn row(agent: &AgentCheck) -> [String; 7] {
    let yes = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    [
        agent.runner.to_owned(),
        agent.version.as_deref().map_or(agent.status.to_string(), |line| number_in(line).unwrap_or(line.to_owned())),
        match &agent.tested_version {
            Some(version) if !agent.tested => format!("no; {version} was"),
            _ => yes(agent.tested),
        },
        agent.signed_in.map_or("unknown".to_owned(), yes),
        yes(agent.pane),
        yes(agent.gate),
        agent.read_only.unwrap_or("-").to_owned(),
    ]
}
