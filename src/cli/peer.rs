//! `loop peer`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::begin::{CommonFlags, follow_first_review, next_step, preview};
use super::output::{Exit, Output, progress};
use super::wait;
use crate::app::begin::CommandWaits;
use crate::app::peer::{self, PeerOptions};
use crate::config::SeatSpec;
use crate::model::error::WithKind;
use crate::render::report;
use crate::sys::files;

/// Have two agents review blind and audit each other. Exits 1 if a finding is accepted or disputed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loop peer --agent headless:claude --agent headless:codex
  loop peer main..HEAD --findings mine.md --agent headless:codex
  loop peer --agent headless:claude --agent %5 --fix %3")]
pub struct PeerArgs {
    /// Files, a commit range, a branch, or a pull request's number or URL [default: the working tree]
    #[arg(value_name = "TARGET", value_hint = clap::ValueHint::AnyPath, conflicts_with = "branch")]
    target: Vec<String>,
    /// The target is this branch, even if a file has its name
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Give it twice: first side A, then side B [default for B: the command in PEER_REVIEW_AGENT_CMD]
    #[arg(long, value_name = "SEAT")]
    agent: Vec<SeatSpec>,
    /// Your own findings, as side A's. A lone --agent is then side B
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// Hand the accepted findings to this worker, and go on as a review loop with both agents as reviewers
    #[arg(long, value_name = "PANE")]
    fix: Option<String>,
    /// With --fix, escalate after this many reviews, the peer review being the first [default: 3]
    #[arg(long, value_name = "N", requires = "fix", value_parser = clap::value_parser!(u32).range(2..))]
    max_cycles: Option<u32>,
    /// With --fix, follow that loop to its end
    #[arg(long, requires = "fix")]
    wait: bool,
    #[command(flatten)]
    common: CommonFlags,
}

pub async fn run(args: PeerArgs, out: Output) -> Result<Exit> {
    let dry_run = args.common.dry_run;
    let options = PeerOptions {
        target: args.target,
        branch: args.branch,
        agents: args.agent,
        findings: args.findings.map(|file| files::read_masked(&file, files::LARGEST_TEXT)).transpose()?,
        fix: args.fix,
        max_cycles: args.max_cycles,
        common: args.common.options()?,
    };
    let (ready, mut before) =
        peer::prepare(options, if args.wait { CommandWaits::ForAll } else { CommandWaits::ForReviewers }).await?;
    if dry_run {
        return preview(&ready, out);
    }
    let begun = ready.begin(Some(&mut before)).await?;
    let mut events = begun.store.events();
    let (exit, state) = follow_first_review(&begun, &mut events).await?;
    let is_fixing = !state.cycles().is_empty();
    let (value, text) = report::panel::peer(&state).after_sending()?.context("the loop is no peer review")?;
    out.print(&value, text)?;
    if !is_fixing {
        Ok(exit)
    } else if args.wait {
        wait::until(&begun.store, &mut events, None, |_| false).await.map(|(exit, ..)| exit)
    } else {
        progress(format!("The accepted findings go to the worker, as loop {}. {}", state.id(), next_step(&begun)));
        Ok(Exit::NotClean)
    }
}
