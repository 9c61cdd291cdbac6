//! `loop panes` and `loop explain`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::output::{Exit, Output, table};
use super::runners;
use crate::model::id::PaneId;
use crate::model::seat::PaneState;
use crate::model::text::excerpt;
use crate::pane::discover::Survey;
use crate::processes::Table;
use crate::redact;
use crate::tmux::Tmux;

/// Show the evidence behind the reading of one pane
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop explain %3")]
pub struct ExplainArgs {
    /// A tmux target, such as %3 or dev:1.2
    pane: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    pane_id: PaneId,
    runner: Option<String>,
    state: PaneState,
    position: String,
    command: String,
    title: String,
    pid: Option<u32>,
    cwd: Option<String>,
}

impl Row {
    fn of(survey: &Survey) -> Self {
        let agent = survey.agent.as_ref().ok().map(|(agent, _)| agent);
        Self {
            pane_id: survey.info.pane.id,
            runner: agent.map(|agent| agent.runner.name.clone()),
            state: survey.reading().state,
            position: survey.info.position.clone(),
            command: survey.info.command.clone(),
            title: redact::credentials(&survey.info.title),
            pid: agent.map(|agent| agent.process.pid),
            cwd: agent.map(|agent| agent.cwd.display().to_string()),
        }
    }
}

pub async fn list(out: Output) -> Result<Exit> {
    let rows: Vec<_> = Survey::all(&runners()?, &Tmux::ambient()).await?.iter().map(Row::of).collect();
    let cells = rows.iter().map(|row| {
        let (runner, cwd) = (row.runner.as_deref().unwrap_or("-"), row.cwd.as_deref().unwrap_or("-"));
        [row.pane_id.to_string(), row.position.clone(), runner.to_owned(), row.state.to_string(), excerpt(cwd, 200)]
    });
    out.print(&rows, table(["PANE", "POSITION", "RUNNER", "STATE", "DIRECTORY"], cells)).map(|()| Exit::Done)
}

pub async fn explain(args: &ExplainArgs, out: Output) -> Result<Exit> {
    let info = Tmux::ambient().resolve(&args.pane).await?;
    let survey = Survey::take(&runners()?, &mut Table::scan()?, info).await?;
    let (reading, info) = (survey.reading(), &survey.info);
    let agent = survey.agent.as_ref().ok();
    let shown = |paths: Vec<PathBuf>| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let mut value = json!(Row::of(&survey));
    let evidence = json!({
        "rule": if reading.state == PaneState::Scrolled { "pane_in_mode" } else { reading.rule },
        "matched": redact::credentials(&reading.evidence),
        "draft": reading.draft.as_deref().map(redact::credentials),
        "cursor": info.caret,
        "size": format!("{}x{}", info.width, info.height),
        "inputOff": info.input_off,
        "program": agent.and_then(|(agent, _)| agent.process.executable.as_ref()).map(|path| path.display().to_string()),
        "home": agent.map(|(agent, _)| agent.home.display().to_string()),
        "status": agent.and_then(|(_, look)| look.status.as_ref()),
        "transcripts": agent.map(|(agent, _)| shown(agent.transcripts())),
    });
    let mut text = String::new();
    if let (Some(value), serde_json::Value::Object(evidence)) = (value.as_object_mut(), evidence) {
        value.extend(evidence);
        for (key, fact) in value.iter().filter(|(_, fact)| !fact.is_null()) {
            writeln!(text, "{key:<12} {}", fact.as_str().map_or_else(|| fact.to_string(), str::to_owned))?;
        }
    }
    out.print(&value, text).map(|()| Exit::Done)
}
