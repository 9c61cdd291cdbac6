//! `loop report`.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::output::{Exit, Output};
use crate::app::{branch, report};
use crate::render::report::summary::SummaryLayout;
use crate::render::report::{record, sarif};
use crate::store::artifacts;
use crate::sys::files;

/// Print a loop's outcome, findings and cost as Markdown, or its open findings as SARIF
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loop report\n  loop report --format sarif > review.sarif\n  loop report docs/CROSS-REVIEW-LOOP.json"
)]
pub struct ReportArgs {
    /// A loop's id, or a CROSS-REVIEW-LOOP.json of any tool's to validate and render [default: the latest loop]
    #[arg(value_name = "ID|FILE")]
    source: Option<String>,
    /// The loop's id, as a flag
    #[arg(long, conflicts_with = "source")]
    id: Option<String>,
    /// `sarif` gives the open findings as SARIF 2.1.0
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// Show every finding in full, the cycles and the cost
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Markdown,
    Sarif,
}

pub fn run(args: &ReportArgs, out: Output) -> Result<Exit> {
    let is_path = |source: &&str| *source == "-" || source.contains(['/', '.']) || Path::new(source).is_file();
    if let Some(path) = args.source.as_deref().filter(is_path).map(Path::new) {
        ensure!(args.format == Format::Markdown, "SARIF is made from a loop, not from a record; give a loop's id");
        let path = if path.is_dir() { path.join(artifacts::RECORD) } else { path.to_owned() };
        let text = files::read_masked(&path, files::LARGEST_TEXT)?;
        let fault = || format!("{} is no valid record", path.display());
        let value = serde_json::from_str(&text).with_context(fault)?;
        record::validate(&value).with_context(fault)?;
        out.print(&value, record::summary(&value)?)?;
    } else {
        let store = branch::find(args.id.as_deref().or(args.source.as_deref()))?;
        if args.format == Format::Sarif {
            let log = sarif::of(&branch::with_open(&store, store.load()?));
            return out.print(&log, format!("{log:#}")).map(|()| Exit::Done);
        }
        let layout = match () {
            _ if args.full => SummaryLayout::FULL,
            _ if io::stdout().is_terminal() => SummaryLayout::SCREEN,
            _ => SummaryLayout::FOLDED,
        };
        let report = report::of(&store, layout)?;
        out.print(&report.json, report.markdown)?;
    }
    Ok(Exit::Done)
}
