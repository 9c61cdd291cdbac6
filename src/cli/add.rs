//! `loop add`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::{Exit, Output};
use crate::app::add::{self, Added};
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::model::text::list;
use crate::store::catalog;

/// Raise a finding of your own on this branch
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop add src/stats.py:12 'An empty list divides by zero'")]
pub struct AddArgs {
    /// FILE:LINE, FILE:LINE-LINE or FILE
    place: String,
    /// What is wrong
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// P0, P1, P2, P3 or nit
    #[arg(long, default_value = "P1", value_parser = crate::config::blocking_severity)]
    severity: Severity,
}

/// What `loop add` has added.
#[derive(Serialize, JsonSchema)]
pub struct AddResult {
    /// The loop that holds them.
    id: Option<String>,
    findings: Vec<FindingId>,
}

pub fn run(args: &AddArgs, out: Output) -> Result<Exit> {
    let (root, folder) = (catalog::required_worktree()?, std::env::current_dir()?);
    let Added { store, findings } = add::own(&root, &folder, &args.place, args.severity, &args.text)?;
    let state = store.load()?;
    let next = if state.is_running() {
        format!("Loop {} takes it up.", state.id())
    } else if state.is_list() {
        "`loop start --worker PANE` has your agent fix it.".to_owned()
    } else {
        state.next_step().unwrap_or_default()
    };
    let text = format!("Added {}. {next}", list(&findings));
    out.print(&AddResult { id: Some(state.id().to_owned()), findings }, text).map(|()| Exit::Done)
}
