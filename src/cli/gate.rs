//! `loop gate`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::flags::PermissionFlags;
use super::output::{Exit, Output, erase_clock, progress, with_clock};
use crate::app::gate::{Gate, GateStatus};
use crate::config::Config;
use crate::config::model_name;
use crate::seat::headless::artifacts;
use crate::sys::files;

/// Run one bounded headless review. It prints one line of JSON, and exits 0 for any verdict and 1 for none
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  loop gate codex --request-file request.md --output review.md \\
    --gate-id login-1 --artifact-key login --marker-path .review/marker.json \\
    --cost-log .review/cost.jsonl --handoff-dir .review")]
pub struct GateArgs {
    /// claude, codex, gemini, grok, opencode, copilot, cursor, agy, custom, or a name from your config
    runner: String,
    /// What to review, and what to ask of it
    #[arg(long, value_name = "FILE")]
    request_file: PathBuf,
    /// Where the review goes, on success only
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Names this gate, for its handoff and for --resume
    #[arg(long, value_name = "ID")]
    gate_id: String,
    /// Names what is reviewed. Each key gets two attempts
    #[arg(long, value_name = "KEY")]
    artifact_key: String,
    /// The file that counts attempts
    #[arg(long, value_name = "FILE")]
    marker_path: PathBuf,
    /// Gets a line of JSON for each run
    #[arg(long, value_name = "FILE")]
    cost_log: PathBuf,
    /// Where a failure leaves its handoff
    #[arg(long, value_name = "DIR")]
    handoff_dir: PathBuf,
    /// Where the reviewer works
    #[arg(long, value_name = "DIR", default_value = ".")]
    cd: PathBuf,
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    timeout_seconds: Duration,
    /// [default: the CLI's own]
    #[arg(long, value_parser = model_name)]
    model: Option<String>,
    /// Go on with this gate after a timeout, in the same conversation and attempt
    #[arg(long)]
    resume: bool,
    /// A reviewed file, relative to --cd, that must be unchanged for --resume; repeat for more
    #[arg(long, value_name = "FILE")]
    artifact_path: Vec<PathBuf>,
    /// What the change is compared with [default: the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Claude Code's settings, read for a proxy [default: ~/.claude/settings.json]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Another folder that Claude Code may read; repeat for more
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Have Claude Code name itself claude-cli/VERSION, for a gateway that refuses its headless name
    #[arg(long)]
    gateway_compat_cli_identity: bool,
    #[command(flatten)]
    permissions: PermissionFlags,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or_else(|| "give a positive number of seconds".to_owned())
}

pub async fn run(args: GateArgs) -> Result<Exit> {
    let settings = Config::load(files::worktree_of(&args.cd).as_deref(), &Default::default())?.settings;
    let permissions = args.permissions.options().unchecked(&settings);
    let gate = Gate {
        runner: args.runner,
        gate_id: args.gate_id,
        artifact_key: args.artifact_key,
        request_file: args.request_file,
        handoff_dir: args.handoff_dir,
        marker_path: args.marker_path,
        cost_log: args.cost_log,
        output: args.output,
        directory: args.cd,
        timeout: args.timeout_seconds,
        model: args.model,
        resume: args.resume,
        artifact_paths: args.artifact_path,
        base: args.base.or(settings.base),
        fingerprint_exclude: settings.fingerprint_exclude,
        generated: settings.generated,
        settings: args.settings,
        more_directories: args.add_dir,
        gateway_identity: args.gateway_compat_cli_identity,
        permissions,
    };
    let has_budget_flag = args.permissions.max_budget_usd.is_some();
    let started = |line| {
        erase_clock();
        progress(line);
    };
    let outcome = with_clock(&format!("{} is reviewing", gate.runner), gate.run(has_budget_flag, started)).await?;
    // A program expects only one line of JSON on stderr. So the cause is printed only at a terminal, or if no handoff
    // file holds it.
    if let Some(detail) =
        outcome.detail.as_ref().filter(|_| std::io::stderr().is_terminal() || outcome.handoff_path.is_none())
    {
        progress(format!("loop: {detail}"));
    }
    Output { json: false }.print(&(), artifacts::line(serde_json::to_value(&outcome)?))?;
    Ok(if outcome.status == GateStatus::Success { Exit::Done } else { Exit::NotClean })
}
