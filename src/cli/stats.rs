//! `loop stats`.

use std::time::Duration;

use anyhow::Result;

use super::output::{Exit, Output};
use crate::app::stats;

/// Show what the stored loops cost, how they ended, and what each reviewer found
#[derive(clap::Args)]
#[command(after_help = "\
It counts the loops of all of this repository's worktrees, removed ones too.

Examples:
  loop stats --since 7d
  loop stats --all --json")]
pub struct StatsArgs {
    /// Only loops in which something has happened within this time, such as 24h or 7d
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Those of every repository
    #[arg(long)]
    all: bool,
}

pub fn run(args: &StatsArgs, out: Output) -> Result<Exit> {
    let stats = stats::gather(args.all, args.since)?;
    out.print(&stats, &stats)?;
    Ok(Exit::Done)
}
