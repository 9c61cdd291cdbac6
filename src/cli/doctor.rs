//! `loop doctor`.

use anyhow::Result;
use serde_json::json;

use super::output::{Exit, Output, table};
use super::runners;
use crate::gate::doctor::{Examination, examine_all, number_in};
use crate::tmux::Tmux;

pub async fn run(out: Output) -> Result<Exit> {
    let (version, agents, runners) = (Tmux::version().await, examine_all().await, runners()?);
    let server = Tmux::ambient().panes().await;
    let in_pane = |agent: &Examination| agent.path.is_some() && version.is_ok() && runners.get(agent.runner).is_ok();
    let described = agents.iter().map(|agent| {
        let mut value = json!(agent);
        (value["pane"], value["gate"]) = (in_pane(agent).into(), agent.review_supported.into());
        value
    });
    let problem = version.as_ref().err().or(server.as_ref().err()).map(ToString::to_string);
    let tmux = json!({"version": version.as_ref().ok(), "supported": version.is_ok(), "server": server.is_ok(), "problem": problem});
    let yes = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    let rows = agents.iter().filter(|agent| agent.path.is_some()).map(|agent| {
        let tested = match agent.tested_version {
            Some(version) if !agent.tested => format!("no; {version} was"),
            _ => yes(agent.tested),
        };
        let version =
            agent.version.as_deref().map_or(agent.status.clone(), |line| number_in(line).unwrap_or(line.to_owned()));
        [
            agent.runner.to_owned(),
            version,
            tested,
            yes(in_pane(agent)),
            yes(agent.review_supported),
            agent.read_only.unwrap_or("-").to_owned(),
        ]
    });
    let missing: Vec<_> = agents
        .iter()
        .filter(|agent| agent.path.is_none() && agent.read_only.is_some())
        .map(|agent| agent.runner)
        .collect();
    let text = format!(
        "tmux {}: {}\n\n{}\n\nNot on PATH: {}",
        version.as_deref().unwrap_or("-"),
        problem.as_deref().unwrap_or("its server is running"),
        table(["RUNNER", "VERSION", "TESTED", "PANE", "GATE", "A READ-ONLY GATE RESTS ON"], rows),
        if missing.is_empty() { "none".to_owned() } else { missing.join(", ") },
    );
    out.print(&json!({"tmux": tmux, "agents": described.collect::<Vec<_>>()}), text).map(|()| Exit::Done)
}
