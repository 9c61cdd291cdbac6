//! `loop waive` and `loop accept`.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::{Exit, Output, table};
use super::steer::{IdArgument, IdFlag, confirm, confirm_with};
use super::{status, wait};
use crate::app::branch;
use crate::app::{steer, waivers};
use crate::model::id::{FindingId, WaiverId};
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list};
use crate::model::waiver::Waiver;
use crate::rules::machine::Loop;
use crate::rules::machine::progress::Phase;
use crate::store::catalog;
use crate::store::waivers::Waivers;
use crate::sys::git::{Contents, Repo, Trees};

/// Decide that findings need no fix, here and in later loops until their code changes. Only the user may
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loop waive F3 F7 --reason 'Out of scope'
  loop waive --severity nit --reason 'Later'
  loop waive --list
  loop waive --undo W2")]
pub struct WaiveArgs {
    #[arg(value_name = "FINDING", required_unless_present_any = ["severity", "list", "undo"], value_delimiter = ',')]
    findings: Vec<FindingId>,
    /// Every open finding of this severity
    #[arg(long)]
    severity: Option<Severity>,
    /// Why. Reviewers and the report show it
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["list", "undo"])]
    reason: Option<String>,
    /// List the repository's waivers
    #[arg(long, conflicts_with_all = ["findings", "severity", "reason", "undo", "id"])]
    list: bool,
    /// Take back waivers, by their own ids (W2) or those of the loop's findings (F3)
    #[arg(long, value_name = "WAIVER", num_args = 1.., value_delimiter = ',', conflicts_with_all = ["findings", "severity", "reason"])]
    undo: Vec<String>,
    #[command(flatten)]
    which: IdFlag,
}

/// Waive all that is open and end the loop clean, with no further review. It also takes a pass that was not confirmed. Only the user may
#[derive(clap::Args)]
#[command(
    after_help = "The files must be those that were last reviewed.\n\nExample:\n  loop accept --reason 'Nits, for a later change'"
)]
pub struct AcceptArgs {
    #[command(flatten)]
    which: IdArgument,
    /// Why. Later reviewers and the report show it
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

/// One of the repository's waivers.
#[derive(Serialize, JsonSchema)]
pub struct ListedWaiver {
    #[serde(flatten)]
    waiver: Waiver,
    /// This worktree still has the code that the waiver is about.
    holds: bool,
}

pub async fn run(args: WaiveArgs, out: Output) -> Result<Exit> {
    if args.list {
        return print_list("", out);
    } else if !args.undo.is_empty() {
        return undo(&args, out);
    }
    let store = branch::find_with(args.which.id(), &args.findings, args.severity)?;
    let waived = steer::waive(&store, args.findings, args.severity, &args.reason.unwrap_or_default()).await?;
    let (state, status) = (store.load()?, status::status_of(&store)?);
    let open = count(status.blocking_findings_open, "blocking finding");
    let findings = waived.iter().filter_map(|&id| state.ledger().get(id));
    let waived: Vec<_> = findings.map(|finding| format!("{} [{}]", finding.id, finding.severity())).collect();
    confirm_with(&status, &format!("Waived {} of loop {}; {open} open.", list(&waived), store.id()), out)
}

pub async fn accept(args: &AcceptArgs, out: Output) -> Result<Exit> {
    let store = branch::find_unambiguous(args.which.id())?;
    let before = store.load()?;
    let waived = steer::accept(&store, &args.reason).await?;
    if before.has_passed() || before.is_list() {
        let done = format!("Accepted, with {} waived. The work has its pass already.", count(waived.len(), "finding"));
        return out.print(&status::status_of(&store)?, done).map(|()| Exit::Done);
    }
    // The files are compared once more before an unconfirmed pass counts.
    let (mut events, is_compared) = (store.events(), |state: &Loop| state.phase() != Phase::Checking);
    if !is_compared(&store.load()?) {
        events.read();
        wait::until(&store, &mut events, None, is_compared).await?;
    }
    let done = match store.load()?.is_accepted() {
        true => format!("Accepted, with {} waived. Loop {} ends clean.", count(waived.len(), "finding"), store.id()),
        false => format!("Accepted as a pass. Loop {} ends clean if no other review objects.", store.id()),
    };
    confirm(&store, &done, out)
}

fn undo(args: &WaiveArgs, out: Output) -> Result<Exit> {
    let (mut waivers, mut findings) = (Vec::<WaiverId>::new(), Vec::<FindingId>::new());
    for word in &args.undo {
        match word.parse() {
            Ok(id) => waivers.push(id),
            Err(_) => findings.push(word.parse().ok().with_context(|| format!("`{word}` is no id such as W2 or F3"))?),
        }
    }
    steer::undo(&Repo::open(&catalog::required_worktree()?)?, &waivers)?;
    if !findings.is_empty() {
        steer::undo_findings(&branch::find_unambiguous(args.which.id())?, &findings)?;
    }
    print_list(&format!("Took back {}, and what that covered is open again.\n", list(&args.undo)), out)
}

fn print_list(opening: &str, out: Output) -> Result<Exit> {
    let repo = Repo::open(&catalog::required_worktree()?)?;
    let (all, mut trees) = (Waivers::load(&repo)?.waivers, Trees::new(&repo)?);
    let tree = trees.snapshot(Contents::Copied)?.tree;
    let holding = waivers::holding(&trees, &tree, all.clone())?;
    let listed = all.into_iter().map(|waiver| match holding.iter().find(|it| it.id == waiver.id) {
        Some(moved) => ListedWaiver { waiver: moved.clone(), holds: true },
        None => ListedWaiver { waiver, holds: false },
    });
    let listed: Vec<_> = listed.collect();
    let rows = listed.iter().map(|ListedWaiver { waiver, holds }| {
        [
            waiver.id.to_string(),
            if *holds { "yes" } else { "no" }.to_owned(),
            waiver.remark.severity.to_string(),
            waiver.remark.location.clone().unwrap_or("-".to_owned()),
            excerpt(&waiver.remark.text, 40),
            excerpt(&waiver.reason, 60),
        ]
    });
    let text = match listed.is_empty() {
        true => "This repository has no waivers.".to_owned(),
        false => table(["ID", "HOLDS HERE", "SEVERITY", "PLACE", "FINDING", "REASON"], rows),
    };
    out.print(&listed, format!("{opening}{text}")).map(|()| Exit::Done)
}
