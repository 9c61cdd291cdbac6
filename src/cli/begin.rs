//! The flags and the output that every command which begins a loop shares.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::{Limits, PermissionFlags, SetupFlags};
use super::output::{Exit, Output, progress};
use super::wait;
use crate::app::begin::{Options, Ready, StartedLoop};
use crate::app::seating::PlannedSeat;
use crate::app::steer;
use crate::config::ProjectFiles;
use crate::model::coverage::{self, Coverage};
use crate::model::error::WithKind;
use crate::model::policy::Policy;
use crate::model::text::{count, list};
use crate::redact::Masked;
use crate::render::report::status::Status;
use crate::rules::machine::Loop;
use crate::rules::machine::setup::FOLDER;
use crate::store::{EventTail, catalog};
use crate::sys::{files, job};

const LARGEST_TASK: u64 = 1 << 20;

#[derive(clap::Args, Default)]
pub struct CommonFlags {
    /// What the work is meant to do
    #[arg(long, value_name = "TEXT", conflicts_with = "task_file", allow_hyphen_values = true)]
    task: Option<String>,
    /// Read the task from a file, or - for standard input
    #[arg(long, value_name = "FILE")]
    task_file: Option<PathBuf>,
    #[command(flatten)]
    settings: SetupFlags,
    /// Check the set-up and show the plan, but start nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    permissions: PermissionFlags,
}

impl CommonFlags {
    pub fn options(self) -> Result<Options> {
        let from_file = self.task_file.map(|file| files::read_text(&file, LARGEST_TASK)).transpose()?;
        Ok(Options {
            root: None,
            task: self.task.or(from_file).map(Into::into),
            settings: self.settings.0.and(self.limits.0),
            is_full: false,
            forces_checks: false,
            permissions: self.permissions.options(),
            approve: (!self.dry_run && io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(ask_approval),
        })
    }
}

fn ask_approval(files: &ProjectFiles) -> bool {
    progress(format!("{}\nThese differ from the settings of the base. Use them? [y/N]", files.text()));
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// What a loop would be.
#[derive(Serialize, JsonSchema)]
pub struct DryRun<'a> {
    worktree: &'a Path,
    artifacts: String,
    seats: &'a [PlannedSeat],
    policy: &'a Policy,
    /// What the reviewers would be given. Null unless they review a change to code.
    change: Option<&'a Coverage>,
}

/// A loop whose router has been started.
#[derive(Serialize, JsonSchema)]
pub struct Started<'a> {
    id: &'a str,
    artifacts: &'a Path,
    /// The router's process.
    pid: Option<u32>,
    /// What the reviewers would be given now. Null unless they review a change to code.
    change: Option<&'a Coverage>,
}

/// The lines that say what a loop reviews.
pub fn subject(begun: &StartedLoop) -> Option<String> {
    let setup = begun.state.setup();
    let name = setup.checkout.as_ref().map_or_else(|| setup.root.display().to_string(), |it| it.name.clone());
    let mut lines = vec![format!("It reviews {name} since {}.", setup.base_commit.as_ref()?)];
    if setup.begins_with_fixes {
        lines.push("It begins with the findings that are open.".to_owned());
    }
    lines.extend(describe(begun.coverage.as_ref()));
    Some(lines.join("\n"))
}

fn describe(change: Option<&Coverage>) -> Vec<String> {
    change.map(|change| [change.describe(), coverage::sentences(&change.unshown)].concat()).unwrap_or_default()
}

/// Prints what a loop would be, for `--dry-run`.
pub fn preview(ready: &Ready, out: Output) -> Result<Exit> {
    ready.ensure_free()?;
    let (setup, policy, plan) = (&ready.draft.setup, &ready.draft.policy, &ready.seats);
    let record = ready.draft.artifacts.clone().unwrap_or_else(|| setup.root.join(FOLDER).join("ID"));
    let mut lines = vec![format!("Would start a loop in {}:", setup.root.display())];
    lines.extend(plan.iter().map(|seat| format!("  {:<7}{}", seat.id, seat.describe())));
    if let Some(base) = &setup.base_commit {
        lines.push(format!("It reviews the change since {base}."));
    }
    lines.extend(describe(ready.coverage.as_ref()));
    lines.extend(
        setup.checks.iter().map(|check| format!("Before each review it runs: {}", Masked::from(check.as_str()))),
    );
    let length = match ready.draft.worker {
        Some(_) => format!("Up to {}", count(policy.max_cycles as usize, "cycle")),
        None => "One review".to_owned(),
    };
    lines.push(format!("{length}; {} and graver block. Record: {}", policy.block_on, record.display()));
    lines.extend(ready.warnings());
    let value = DryRun {
        worktree: &setup.root,
        artifacts: record.to_string_lossy().into_owned(),
        seats: plan,
        policy,
        change: ready.coverage.as_ref(),
    };
    out.print(&value, lines.join("\n")).map(|()| Exit::Done)
}

/// Follows the loop to its end, or tells the user how to follow it.
pub async fn hand_over(begun: &StartedLoop, waits: bool, out: Output) -> Result<Exit> {
    let state = &begun.state;
    let subject = subject(begun);
    if (waits || out.json)
        && let Some(subject) = &subject
    {
        progress(subject);
    }
    if waits {
        progress(format!("loop {} runs in the background; Ctrl-C stops only the watching", state.id()));
        return wait::follow(&begun.store, None, out).await;
    }
    // With `--wait`, the warnings come from the loop's log instead.
    begun.warnings.iter().for_each(progress);
    let started = Started {
        id: state.id(),
        artifacts: &state.setup().artifacts,
        pid: begun.pid,
        change: begun.coverage.as_ref(),
    };
    out.print(&started, {
        let lines = [
            Some(format!("Started loop {} with {}.", state.id(), list(state.seats()))),
            subject,
            Some(next_step(begun)),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    })
    .map(|()| Exit::Done)
}

pub fn next_step(begun: &StartedLoop) -> String {
    let (id, setup) = (begun.state.id(), begun.state.setup());
    if begun.by_worker {
        "End your turn now, without waiting or polling. The loop's request comes to you as a new message.".to_owned()
    } else if catalog::current_worktree().as_ref() == Some(&setup.root) {
        "Follow it with `loop wait`, or watch it with `loop`.".to_owned()
    } else {
        format!("It works in {}. Follow it with `loop wait {id}`, or watch it with `loop`.", setup.root.display())
    }
}

/// Stays in the foreground until the first review or the panel is over. A signal stops the loop, and with it the
/// agents.
pub async fn follow_first_review(begun: &StartedLoop, events: &mut EventTail) -> Result<(Exit, Loop)> {
    tokio::select! {
            ended = wait::until(&begun.store, events, None, Loop::is_past_first_review) => {
                let (exit, state, pid) = ended?;
                if pid.is_none() && let Some(words) = Status::of(&state, pid).needs_you {
    progress(words);
    }
                return Ok((exit, state));
            }
            _ = job::interruption().after_sending()? => {}
        }
    // The order is refused if the loop has just ended by itself.
    let state = steer::stop(&begun.store).await.or_else(|_| begun.store.load()).after_sending()?;
    Ok((Exit::Incomplete, state))
}
