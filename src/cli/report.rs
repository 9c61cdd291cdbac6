//! `loop report`.

use std::path::Path;

use anyhow::{Context, Result};

use super::output::{Exit, Output};
use crate::report::overview::Overview;
use crate::report::{panel, record};
use crate::store::{artifacts, catalog};
use crate::{files, redact};

/// Print a loop's outcome, findings and cost as Markdown for a pull request
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loop report | gh pr comment --body-file -\n  loop report docs/CROSS-REVIEW-LOOP.json"
)]
pub struct Args {
    /// A loop's id, or a CROSS-REVIEW-LOOP.json of any tool's to validate and render [default: the latest loop]
    #[arg(value_name = "ID|FILE")]
    source: Option<String>,
    /// The loop's id, as a flag
    #[arg(long, conflicts_with = "source")]
    id: Option<String>,
}

pub fn run(args: &Args, out: Output) -> Result<Exit> {
    let is_path = |source: &&str| *source == "-" || source.contains(['/', '.']) || Path::new(source).is_file();
    if let Some(path) = args.source.as_deref().filter(is_path).map(Path::new) {
        let path = if path.is_dir() { path.join(artifacts::RECORD) } else { path.to_owned() };
        let text = redact::credentials(&files::read_text(&path, files::LARGEST_TEXT)?);
        let fault = || format!("{} is no valid record", path.display());
        let value = serde_json::from_str(&text).with_context(fault)?;
        record::validate(&value).with_context(fault)?;
        out.print(&value, record::summary(&value)?)?;
    } else {
        let state = catalog::find(args.id.as_deref().or(args.source.as_deref()))?.load()?;
        let overview = Overview::of(&state);
        match (panel::peer(&state, &[])?, panel::verification(&state)?) {
            (Some((value, text)), _) if state.cycles.is_empty() => out.print(&value, text)?,
            (Some((_, text)), _) => out.print(&overview, text + "\n" + &overview.summary()?)?,
            (None, Some(disposition)) => out.print(&overview, disposition)?,
            (None, None) => out.print(&overview, overview.summary()?)?,
        }
    }
    Ok(Exit::Done)
}
