//! `loop panes` and `loop explain`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::output::{Exit, Output, progress, table};
use super::runners;
use crate::agent::AgentStatus;
use crate::agent::screen::Caret;
use crate::model::id::PaneId;
use crate::model::seat::PaneState;
use crate::model::text::excerpt;
use crate::redact::Masked;
use crate::seat::pane::discover::PaneSurvey;
use crate::seat::pane::evidence;
use crate::sys::files;
use crate::sys::processes::Table;
use crate::sys::tmux::Tmux;

/// Show the evidence behind the reading of one pane
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop explain %3\n  loop explain %3 --bundle report.json")]
pub struct ExplainArgs {
    /// A tmux target, such as %3 or dev:1.2
    pane: String,
    /// Also save what a bug report needs, with credentials and personal paths taken out
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

/// One tmux pane, with its agent if it has one.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PaneRow {
    pane_id: PaneId,
    runner: Option<String>,
    state: PaneState,
    position: String,
    command: String,
    title: Masked,
    pid: Option<u32>,
    cwd: Option<String>,
    /// Why the agent's answers would not come from its transcript.
    fallback: Option<String>,
}

/// The evidence behind the reading of one pane.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation<'a> {
    #[serde(flatten)]
    pane: PaneRow,
    rule: &'a str,
    why: String,
    matched: Masked,
    draft: Option<Masked>,
    cursor: Caret,
    size: String,
    input_off: bool,
    /// The version of the agent on which its profile was tested.
    tested: Option<&'a str>,
    program: Option<String>,
    home: Option<String>,
    status: Option<&'a AgentStatus>,
    transcripts: Option<Vec<String>>,
}

impl PaneRow {
    fn of(survey: &PaneSurvey) -> Self {
        let agent = survey.agent.as_ref().ok().map(|(agent, _)| agent);
        Self {
            pane_id: survey.info.pane.id,
            runner: agent.map(|agent| agent.runner.name.clone()),
            state: survey.reading().state,
            position: survey.info.position.clone(),
            command: survey.info.command.clone(),
            title: Masked::from(survey.info.title.as_str()),
            pid: agent.map(|agent| agent.process.pid),
            cwd: agent.map(|agent| agent.cwd.display().to_string()),
            fallback: agent.and_then(|agent| Some(agent.fallback.as_ref()?.why.clone())),
        }
    }
}

pub async fn list(out: Output) -> Result<Exit> {
    let rows: Vec<_> = PaneSurvey::all(&runners()?, &Tmux::ambient()).await?.iter().map(PaneRow::of).collect();
    let cells = rows.iter().map(|row| {
        let (runner, cwd) = (row.runner.as_deref().unwrap_or("-"), row.cwd.as_deref().unwrap_or("-"));
        let runner = format!("{runner}{}", if row.fallback.is_some() { " (fallback)" } else { "" });
        [row.pane_id.to_string(), row.position.clone(), runner, row.state.to_string(), excerpt(cwd, 200)]
    });
    out.print(&rows, table(["PANE", "POSITION", "RUNNER", "STATE", "DIRECTORY"], cells)).map(|()| Exit::Done)
}

pub async fn explain(args: &ExplainArgs, out: Output) -> Result<Exit> {
    let info = Tmux::ambient().resolve(&args.pane).await?;
    let survey = PaneSurvey::take(&runners()?, &mut Table::open()?, info).await?;
    let (reading, info) = (survey.reading(), &survey.info);
    let agent = survey.agent.as_ref().ok();
    let shown = |paths: Vec<PathBuf>| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let value = json!(Explanation {
        pane: PaneRow::of(&survey),
        rule: if reading.state == PaneState::Scrolled { "pane_in_mode" } else { reading.rule },
        why: match agent {
            _ if reading.state == PaneState::Scrolled =>
                "the pane is in copy-mode, which would take the keys".to_owned(),
            Some((agent, _)) => agent.runner.profile.explain(&reading),
            None => "no process of the pane is an agent that loop knows".to_owned(),
        },
        matched: Masked::from(reading.evidence.as_str()),
        draft: reading.draft.as_deref().map(Masked::from),
        cursor: info.caret,
        size: format!("{}x{}", info.width, info.height),
        input_off: info.input_off,
        tested: agent.map(|(agent, _)| agent.runner.profile.tested.as_deref().unwrap_or("never")),
        program: agent.and_then(|(agent, _)| agent.process.executable.as_ref()).map(|path| path.display().to_string()),
        home: agent.map(|(agent, _)| agent.home.display().to_string()),
        status: agent.and_then(|(_, look)| look.status.as_ref()),
        transcripts: agent.map(|(agent, _)| shown(evidence::latest_transcripts(agent))),
    });
    let mut text = String::new();
    for (key, fact) in value.as_object().into_iter().flatten().filter(|(_, fact)| !fact.is_null()) {
        writeln!(text, "{key:<12} {}", fact.as_str().map_or_else(|| fact.to_string(), str::to_owned))?;
    }
    if let Some(path) = &args.bundle {
        files::replace(path, &format!("{:#}\n", evidence::bundle(&survey, &value).await?))?;
        progress(format!(
            "loop: saved {}. It holds what the pane shows, so read it before you share it.",
            path.display()
        ));
    }
    out.print(&value, text).map(|()| Exit::Done)
}
