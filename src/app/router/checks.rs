//! Runs a loop's checks in the background, one after the other, and ends them if the loop stops.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::app::steer::changed_since_review;
use crate::model::text::{printable, span, uncoloured};
use crate::redact::{self, Masked};
use crate::rules::diff::secret;
use crate::rules::machine::checks::CheckRun;
use crate::rules::machine::{Input, Loop};
use crate::store::Store;
use crate::sys::files;
use crate::sys::job::{self, ChildEnd, ChildOutput, Job};

/// How much of a failed check's output the worker gets.
const LAST_LINES: usize = 80;
const LAST_BYTES: usize = 8 << 10;
/// A shorter value is too likely to be an ordinary word or number.
const SHORTEST_SECRET: usize = 8;
const LARGEST_SECRETS: u64 = 1 << 20;

/// The checks that are under way, if any are.
#[derive(Default)]
pub(super) struct Checks(Option<Running>);

struct Running {
    /// The round that they are for.
    round: u32,
    /// Dropping it ends them.
    keep_going: Option<watch::Sender<()>>,
    task: JoinHandle<Result<Input>>,
}

impl Checks {
    pub fn is_idle(&self) -> bool {
        self.0.is_none()
    }

    /// Starts or ends the checks as the loop wants. Gives the machine's input once they have run.
    pub async fn step(&mut self, store: &Store, state: &Loop) -> Option<Input> {
        let wanted = state.round().map(|round| round.number).filter(|_| state.wants_checks());
        let Some(running) = &mut self.0 else {
            let (keep_going, ended) = watch::channel(());
            let round = wanted?;
            let task = tokio::spawn(run_all(store.clone(), state.clone(), ended));
            self.0 = Some(Running { round, keep_going: Some(keep_going), task });
            return None;
        };
        if wanted != Some(running.round) {
            running.keep_going = None;
        }
        let Running { keep_going, task, .. } = self.0.take_if(|running| running.task.is_finished())?;
        let input = task.await.unwrap_or_else(|panic| Err(panic.into()));
        keep_going.map(|_| input.unwrap_or_else(|error| Input::SnapshotFailed(format!("{error:#}"))))
    }
}

async fn run_all(store: Store, state: Loop, mut ended: watch::Receiver<()>) -> Result<Input> {
    let (mark, mut runs) = (format!("{}-checks", state.id()), Vec::new());
    // A router that was killed leaves its check running.
    job::end_orphans(&mark).await;
    for command in state.checks_to_run() {
        let limit = state.policy().check_timeout;
        let job = Job {
            program: "/bin/sh".into(),
            // Only the end of stderr is kept, so a check may print any amount.
            arguments: vec!["-c".to_owned(), format!("exec 1>&2\n{command}")],
            environment: std::env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
                .collect(),
            directory: Some(state.setup().files().to_owned()),
            mark: mark.clone(),
            deadline: Some(limit),
            ..Job::default()
        };
        let output = job.run(ended.changed()).await.context("cannot start a check")?;
        let failure = (!output.end.is_success()).then(|| describe_failure(&output, limit, &secrets(&state)));
        runs.push(CheckRun { command, failure });
        if output.end == ChildEnd::Cancelled {
            break;
        }
    }
    let changed = match state.policy().fingerprint {
        true => tokio::task::spawn_blocking(move || changed_since_review(&store, &state)).await??,
        false => Vec::new(),
    };
    Ok(Input::Checks { runs, changed })
}

fn describe_failure(ran: &ChildOutput, limit: Duration, secrets: &[String]) -> Masked {
    let how = match ran.end {
        ChildEnd::Exited(Some(code)) => format!("It exited with {code}."),
        ChildEnd::TimedOut => format!("It was ended after {}, which is the limit `check_timeout`.", span(limit)),
        _ => "It was ended by a signal.".to_owned(),
    };
    // It is masked before it is cut, since half a key would not be known for one.
    let output = Masked::from(redact::values(&printable(&uncoloured(&ran.stderr)), secrets));
    let output = output.trim_end();
    let by_lines = output.rmatch_indices('\n').nth(LAST_LINES - 1).map_or(0, |(at, _)| at + 1);
    match &output[by_lines.max(output.ceil_char_boundary(output.len().saturating_sub(LAST_BYTES)))..] {
        "" => format!("{how} It printed nothing.").into(),
        end => format!("{how} Its output ends:\n\n{end}").into(),
    }
}

/// What a failing test may print of its settings: the variables that are named as secrets, and the values in files
/// such as `.env`.
fn secrets(state: &Loop) -> Vec<String> {
    let is_secret = |name: &str| ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word));
    let variables = std::env::vars_os().filter(|(name, _)| is_secret(&name.to_string_lossy()));
    let mut values: Vec<_> = variables.filter_map(|(_, value)| value.into_string().ok()).collect();
    // No snapshot names a file that git ignores, so those are looked for in the root.
    let root = &state.setup().root;
    let mut paths: Vec<_> = files::entries(root).filter(|path| secret::by_name(path).is_some()).collect();
    paths.extend(state.unshown().iter().filter(|file| file.reason.is_secret()).map(|file| root.join(&file.path)));
    for text in paths.iter().filter_map(|path| files::read_text(path, LARGEST_SECRETS).ok()) {
        let assigned = text.lines().filter_map(|line| Some(line.split_once(['=', ':'])?.1));
        values.extend(assigned.map(|value| value.trim_matches([' ', '"', '\'', ',']).to_owned()));
    }
    values.retain(|value| value.len() >= SHORTEST_SECRET);
    values
}
