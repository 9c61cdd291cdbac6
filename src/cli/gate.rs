//! `loop gate`, and the flags of every command that runs a headless agent.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::output::{Exit, Output, progress};
use super::refuse_reviewers;
use crate::config::{self, Settings, model_name};
use crate::gate::review::Gate;
use crate::gate::{Adapter, CUSTOM, CUSTOM_VARIABLE, Unavailable, papers};
use crate::model::headless::{Access, Grant, OwnCommand};
use crate::model::text::span;
use crate::runner::headless;

#[derive(clap::Args, Default, Clone)]
#[command(next_help_heading = "Headless agents")]
pub struct GrantFlags {
    /// What a headless agent may do
    #[arg(long, value_enum, default_value_t)]
    access: Access,
    /// Pass this variable on too, such as a provider's key for OpenCode; repeat for more
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    env: Vec<String>,
    /// Claude Code's ceiling in dollars for each request [default: 5, but `gate claude` requires it]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    max_budget_usd: Option<f64>,
}

fn variable_name(name: &str) -> Result<String, String> {
    let valid = !name.is_empty() && !name.contains('=');
    if valid {
        Ok(name.to_owned())
    } else {
        Err("give only the name, and set its value in your environment".to_owned())
    }
}

impl GrantFlags {
    /// The grant, with a budget that has not been checked.
    fn unchecked(&self, settings: &Settings) -> Grant {
        let mut own_commands = settings.headless.clone();
        if let Some(line) = std::env::var(CUSTOM_VARIABLE).ok().filter(|line| !line.trim().is_empty()) {
            let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '`', '~', '\n'])
                || line.split(' ').next().is_some_and(|it| it.contains('='));
            let command =
                shlex::split(&line).filter(|_| !needs_shell).unwrap_or_else(|| vec!["sh".into(), "-c".into(), line]);
            own_commands.insert(CUSTOM.to_owned(), OwnCommand { command, env: Vec::new() });
        }
        let env = self.env.iter().chain(&settings.env).cloned().collect();
        Grant {
            access: self.access,
            env,
            max_budget_usd: self.max_budget_usd.or(settings.max_budget_usd),
            own_commands,
        }
    }

    pub fn grant(&self, settings: &Settings) -> Result<Grant> {
        let grant = self.unchecked(settings);
        ensure!(
            grant.max_budget_usd.is_none_or(|usd| usd.is_finite() && usd > 0.0),
            "--max-budget-usd must be a positive number"
        );
        Ok(grant)
    }
}

/// Run one bounded headless review. It prints one line of JSON, and exits 0 for any verdict and 1 for none
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  loop gate codex --request-file request.md --output review.md --gate-id login-1 --artifact-key login \\
    --marker-path .review/marker.json --cost-log .review/cost.jsonl --handoff-dir .review")]
pub struct Args {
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
    grant: GrantFlags,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or_else(|| "give a positive number of seconds".to_owned())
}

pub async fn run(args: Args) -> Result<Exit> {
    refuse_reviewers()?;
    let grant = args.grant.unchecked(&config::user_settings()?);
    if let Err(unknown @ Unavailable::Unknown { .. }) = Adapter::find(&args.runner, None, &grant) {
        return Err(unknown.into());
    }
    let is_claude = headless::find(&args.runner).is_some_and(|cli| cli.takes_budget)
        && !grant.own_commands.contains_key(&args.runner);
    let claude_flags =
        args.grant.max_budget_usd.is_some() || !args.add_dir.is_empty() || args.gateway_compat_cli_identity;
    ensure!(
        is_claude || !claude_flags,
        "--max-budget-usd, --add-dir and --gateway-compat-cli-identity are for claude alone; leave them out"
    );
    ensure!(
        !is_claude || args.grant.max_budget_usd.is_some(),
        "`gate claude` needs --max-budget-usd, the most that this review may cost"
    );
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
        base: args.base,
        settings: args.settings,
        more_directories: args.add_dir,
        gateway_identity: args.gateway_compat_cli_identity,
        grant,
    };
    let started = |line| {
        erase_clock();
        progress(line);
    };
    let outcome = with_clock(&format!("{} is reviewing", gate.runner), gate.run(started)).await;
    // A program reads stderr as one line of JSON, so the cause goes there only for a person, or with no handoff to hold it.
    if let Some(detail) =
        outcome.detail.as_ref().filter(|_| std::io::stderr().is_terminal() || outcome.handoff_path.is_none())
    {
        progress(format!("loop: {detail}"));
    }
    Output { json: false }.print(&(), papers::line(serde_json::to_value(&outcome)?))?;
    Ok(if outcome.status == "success" { Exit::Done } else { Exit::NotClean })
}

fn erase_clock() {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
}

/// Shows how long the work has taken so far, if a person is watching.
pub async fn with_clock<T>(label: &str, work: impl Future<Output = T>) -> T {
    let (began, mut work) = (Instant::now(), std::pin::pin!(work));
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            erase_clock();
            return result;
        } else if std::io::stderr().is_terminal() {
            let _ = write!(std::io::stderr(), "\r\x1b[K{label} ({})", span(began.elapsed()));
        }
    }
}
