//! `loop resume`, `loop extend`, `loop finish` and `loop uphold`.

use anyhow::Result;

use super::flags::Limits;
use super::output::{Exit, Output};
use super::steer::{IdArgument, IdFlag, confirm};
use crate::app::resume::{self, Changes, Resumed, Ruling};
use crate::model::id::FindingId;
use crate::model::wording::Commands;

/// Go on after a pause, an escalation or a dead router, with other panes or limits if need be
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop resume\n  loop resume --block-on P2\n  loop resume --reviewer r2=%9")]
pub struct ResumeArgs {
    #[command(flatten)]
    which: IdArgument,
    #[command(flatten)]
    changes: ChangeFlags,
}

/// Allow more cycles, and go on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop extend 2")]
pub struct ExtendArgs {
    /// How many more
    #[arg(default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    cycles: u32,
    #[command(flatten)]
    which: IdFlag,
    #[command(flatten)]
    changes: ChangeFlags,
}

/// Have the open P3s and nits fixed, and just those fixes reviewed. A pass ends the loop clean
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop finish && loop wait")]
pub struct FinishArgs {
    #[command(flatten)]
    which: IdArgument,
    #[command(flatten)]
    changes: ChangeFlags,
}

/// Side with a finding that the worker has disputed, and have it fixed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop uphold F2 --reason 'Callers do pass an empty list'")]
pub struct UpholdArgs {
    /// The findings [default: every disputed one]
    #[arg(value_name = "FINDING")]
    findings: Vec<FindingId>,
    /// Why; the worker and later reviewers read it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    which: IdFlag,
    #[command(flatten)]
    changes: ChangeFlags,
}

#[derive(clap::Args, Default)]
pub struct ChangeFlags {
    /// A pane in place of the worker's
    #[arg(long, value_name = "PANE")]
    worker: Option<String>,
    /// A seat in place of a lost reviewer's, or of the one that it names, as in r2=%9
    #[arg(long, value_name = "[rN=]SEAT")]
    reviewer: Vec<String>,
    #[command(flatten)]
    limits: Limits,
}

impl ChangeFlags {
    fn changes(self, more_cycles: Option<u32>) -> Result<Changes> {
        Ok(Changes {
            worker: self.worker,
            reviewers: self.reviewer,
            limits: self.limits.0.adjustment()?,
            more_cycles,
            ..Changes::default()
        })
    }
}

pub async fn resume(args: ResumeArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    let Commands { wait, status, .. } = store.load()?.commands();
    let done = match resume::resume(&store, args.changes.changes(None)?).await? {
        Resumed::Running => format!("Resumed. Follow it with `{wait}`."),
        Resumed::Ended => format!("The loop has ended; `{status}` says how."),
    };
    confirm(&store, &done, out)
}

pub async fn extend(args: ExtendArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    resume::resume(&store, args.changes.changes(Some(args.cycles))?).await?;
    confirm(&store, &format!("The loop may now run {} cycles.", store.load()?.policy().max_cycles), out)
}

pub async fn finish(args: FinishArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    resume::resume(&store, Changes { finish: true, ..args.changes.changes(None)? }).await?;
    let wait = store.load()?.commands().wait;
    let done = format!("The worker fixes what is open, and just those fixes are reviewed. Follow it with `{wait}`.");
    confirm(&store, &done, out)
}

pub async fn uphold(args: UpholdArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    let ruling = Ruling { findings: args.findings, reason: args.reason.map(Into::into) };
    resume::resume(&store, Changes { ruling: Some(ruling), ..args.changes.changes(None)? }).await?;
    confirm(&store, "Upheld. The worker and later reviewers get your ruling.", out)
}
