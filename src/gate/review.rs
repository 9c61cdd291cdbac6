//! One gate from start to end. Whatever is not a verified verdict is a failure, and leaves a handoff.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::json;

use super::continuation::{self, Record, State, sha256};
use super::marker::{CAP, Counts, Marker};
use super::papers::{self, Handoff, Segment};
use super::{Adapter, Reply, Request, Unavailable, doctor};
use crate::fingerprint::Fingerprint;
use crate::model::headless::{Grant, is_budget};
use crate::runner::headless::{FaultKind, Sessions};
use crate::verdict::read_review;
use crate::{change, files, job, redact, template};

const LARGEST_REQUEST: u64 = 4 << 20;

pub struct Gate {
    pub runner: String,
    pub gate_id: String,
    pub artifact_key: String,
    pub request_file: PathBuf,
    pub handoff_dir: PathBuf,
    pub marker_path: PathBuf,
    pub cost_log: PathBuf,
    pub output: PathBuf,
    pub directory: PathBuf,
    pub timeout: Duration,
    pub model: Option<String>,
    pub resume: bool,
    pub artifact_paths: Vec<PathBuf>,
    pub base: Option<String>,
    pub fingerprint_exclude: Vec<String>,
    pub settings: Option<PathBuf>,
    pub more_directories: Vec<PathBuf>,
    pub gateway_identity: bool,
    pub grant: Grant,
}

/// The one line on stdout.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub status: String,
    attempt: Option<u64>,
    continuation: Option<u64>,
    continuation_state_path: Option<String>,
    exit_code: Option<i32>,
    pub handoff_path: Option<String>,
    output_path: Option<String>,
    resumable: bool,
    session_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed_paths: Vec<String>,
    /// Why it failed, redacted.
    #[serde(skip)]
    pub detail: Option<String>,
    #[serde(skip)]
    answer: Option<String>,
}

/// A status and its cause.
struct Stop(String, anyhow::Error);

trait OrStop<T> {
    fn or_stop(self, status: &str) -> Result<T, Stop>;
}

impl<T> OrStop<T> for anyhow::Result<T> {
    fn or_stop(self, status: &str) -> Result<T, Stop> {
        self.map_err(|error| Stop(status.to_owned(), error))
    }
}

fn require(holds: bool, status: &str, detail: &str) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop(status.to_owned(), anyhow!("{detail}"))) }
}

fn shown(path: &Path) -> Option<String> {
    Some(redact::credentials(&path.to_string_lossy()))
}

/// What a gate has got so far. A failure at any step still reports it.
#[derive(Default)]
struct Progress {
    request: String,
    adapter: Option<Adapter>,
    outcome: Outcome,
}

impl Gate {
    /// `started` gets the `review_started` line, once the attempt is safely counted.
    pub async fn run(&self, started: impl FnOnce(String)) -> Outcome {
        let mut progress = Progress::default();
        let result = self.attempt(&mut progress, started).await;
        let Progress { request, adapter, mut outcome } = progress;
        let Err(Stop(status, error)) = result else {
            return Outcome { status: "success".to_owned(), output_path: shown(&self.output), ..outcome };
        };
        let redact = |text: &str| adapter.as_ref().map_or_else(|| redact::stored(text), |adapter| adapter.redact(text));
        let mut detail = format!("{error:#}");
        if !outcome.changed_paths.is_empty() {
            detail += &format!(". Changed during the review, and left so: {}", outcome.changed_paths.join(", "));
        }
        let next_step = match outcome.resumable {
            true => "The review is unfinished. Run the same command with --resume to go on in the same conversation.",
            false => {
                "No review was recorded, so this is no approval. Mend the cause and run the gate again, or have a person review the request below."
            }
        };
        let handoff = Handoff {
            gate_id: &self.gate_id,
            status: &status,
            detail: &detail,
            next_step,
            request: &request,
            answer: outcome.answer.as_deref(),
        };
        match handoff.write(&self.handoff_dir, redact) {
            Ok(path) => outcome.handoff_path = shown(&path),
            Err(error) => detail += &format!(". The handoff failed too: {error:#}"),
        }
        Outcome { status, detail: Some(redact(&detail)), ..outcome }
    }

    async fn attempt(&self, progress: &mut Progress, started: impl FnOnce(String)) -> Result<(), Stop> {
        progress.request = files::read_text(&self.request_file, LARGEST_REQUEST).or_stop("setup_failure")?;
        require(
            !progress.request.trim().is_empty(),
            "setup_failure",
            "the request file is empty; write the request first",
        )?;
        require(is_budget(self.grant.max_budget_usd), "budget_required", "give a positive --max-budget-usd")?;
        let directory = self
            .directory
            .canonicalize()
            .with_context(|| format!("--cd {}", self.directory.display()))
            .or_stop("setup_failure")?;
        let adapter = progress.adapter.insert(self.adapter()?);
        adapter.check_flags().await.or_stop("setup_failure")?;
        let record_path = continuation::path(&self.marker_path, &self.gate_id);
        let identity = self.identify(adapter, &record_path).await.or_stop("setup_failure")?;
        let (adapter, outcome) = (&*adapter, &mut progress.outcome);

        let marker = Marker::lock(&self.marker_path).or_stop("round_state_failure")?;
        let mut counts = marker.read().or_stop("invalid_marker")?.get(&self.artifact_key).copied().unwrap_or_default();
        continuation::clear_dead_gates(&self.marker_path).await;
        require(
            counts.successes < CAP,
            "round_cap_exceeded",
            "this artifact has had its two reviews; what is still open is a person's to decide",
        )?;
        let binding = self.binding(adapter, &progress.request, &directory, &identity).or_stop("setup_failure")?;
        let mut record =
            self.next_record(adapter, Record::load(&record_path).or_stop("continuation_rejected")?, binding, counts)?;
        let prompt = self.prompt(adapter, &progress.request, &directory).await.or_stop("setup_failure")?;
        require(
            self.resume || counts.attempts < CAP,
            "attempt_cap_exceeded",
            "this artifact has had its two attempts; a person must decide",
        )?;
        let worktree = files::worktree_of(&directory);
        let before = worktree
            .as_ref()
            .map(|root| Fingerprint::take(root, &self.fingerprint_exclude, &Fingerprint::default()))
            .transpose()
            .or_stop("setup_failure")?;
        let interruption = job::interruption().context("cannot watch for signals").or_stop("setup_failure")?;

        counts.attempts = record.attempt;
        marker.write(&self.artifact_key, counts).or_stop("round_state_failure")?;
        (outcome.attempt, outcome.continuation) = (Some(record.attempt), Some(record.continuation));
        record.save(&record_path).or_stop("continuation_state_failure")?;
        outcome.continuation_state_path = shown(&record_path);
        started(self.started_line(adapter, &record));
        let result = self.review(adapter, &prompt, &directory, &mut record, outcome, interruption).await;
        if let Some((root, before)) = worktree.zip(before) {
            outcome.changed_paths = self.changes(&root, &before).iter().map(|path| adapter.redact(path)).collect();
        }
        let result = result.and_then(|(reply, answer)| {
            papers::write_review(&self.output, adapter, &self.gate_id, &reply, &answer, &outcome.changed_paths)
                .or_stop("persistence_failure")?;
            marker
                .write(&self.artifact_key, Counts { successes: counts.successes + 1, ..counts })
                .or_stop("round_state_failure")
        });
        record.state = match &result {
            Ok(()) => State::Completed,
            Err(Stop(status, _)) if status == "timeout" && adapter.sessions() != Sessions::None => State::TimedOut,
            Err(_) => State::Failed,
        };
        record.save(&record_path).or_stop("continuation_state_failure")?;
        outcome.resumable = record.state == State::TimedOut;
        result
    }

    fn adapter(&self) -> Result<Adapter, Stop> {
        let mut adapter = Adapter::find(&self.runner, self.model.as_deref(), &self.grant).map_err(|why| match why {
            Unavailable::Missing { .. } => Stop(format!("{}_unavailable", self.runner), why.into()),
            Unavailable::Unknown { .. } => Stop("setup_failure".to_owned(), why.into()),
        })?;
        let real = |path: &PathBuf| path.canonicalize().with_context(|| format!("--add-dir {}", path.display()));
        adapter.more_directories =
            self.more_directories.iter().map(real).collect::<anyhow::Result<_>>().or_stop("setup_failure")?;
        Ok(adapter)
    }

    /// Settles whose credentials and which client name the reviewer uses, and says so for the binding.
    async fn identify(&self, adapter: &mut Adapter, record_path: &Path) -> anyhow::Result<String> {
        let home = std::path::absolute(continuation::private_home(record_path))?;
        let source = adapter.isolate_proxy(self.settings.as_deref(), &home)?;
        let mut header = String::new();
        if let Some(gateway) = adapter.cli.and_then(|cli| cli.gateway).filter(|_| self.gateway_identity) {
            let version = doctor::version_of(&adapter.program).await.ok().and_then(|line| doctor::number_in(&line));
            let lacking = || format!("`{} --version` gives no version for the gateway identity", adapter.name);
            header = gateway.identity.replace("{version}", &version.with_context(lacking)?);
            adapter.environment.set(gateway.header_variable, &header);
        }
        Ok(format!("{} {header}", source.unwrap_or("inherited")))
    }

    fn binding(&self, adapter: &Adapter, request: &str, directory: &Path, identity: &str) -> anyhow::Result<String> {
        let hashed = |path: &PathBuf| {
            let bytes = std::fs::read(directory.join(path))
                .with_context(|| format!("cannot read --artifact-path {}", path.display()))?;
            anyhow::Ok(format!("{} {}", path.display(), sha256(&bytes)))
        };
        let artifacts = self.artifact_paths.iter().map(hashed).collect::<anyhow::Result<Vec<_>>>()?;
        let (cost_log, output) = (std::path::absolute(&self.cost_log)?, std::path::absolute(&self.output)?);
        let paths = [directory, &cost_log, &output].map(Path::to_string_lossy);
        let more: Vec<_> = adapter.more_directories.iter().map(|path| path.to_string_lossy()).collect();
        let who =
            json!([adapter.name, adapter.model, adapter.access, adapter.budget_usd, adapter.history(""), identity]);
        Ok(sha256(
            json!([self.gate_id, self.artifact_key, request, self.base, who, paths, artifacts, more])
                .to_string()
                .as_bytes(),
        ))
    }

    /// The record of the run that is about to start: a new attempt, or one more segment of the one that timed out.
    fn next_record(
        &self,
        adapter: &Adapter,
        earlier: Option<Record>,
        binding: String,
        counts: Counts,
    ) -> Result<Record, Stop> {
        let fresh = Record {
            version: 1,
            binding,
            session_id: (adapter.sessions() == Sessions::Assigned).then(|| uuid::Uuid::new_v4().to_string()),
            state: State::Running,
            attempt: counts.attempts.saturating_add(1),
            continuation: 0,
            successes_before: counts.successes,
            parent_pid: std::process::id(),
            job: Some(job::new_mark()),
        };
        let allow = |holds, why| require(holds, "continuation_rejected", why);
        let Some(earlier) = earlier.filter(|record| record.state == State::TimedOut) else {
            return allow(!self.resume, "this gate has no timeout to continue; run it without --resume")
                .map(|()| fresh);
        };
        allow(self.resume, "this gate timed out and is unfinished; add --resume, or use another --gate-id")?;
        allow(
            earlier.binding == fresh.binding,
            "the request, the artifacts or the settings have changed since the timeout; use another --gate-id",
        )?;
        allow(
            (earlier.attempt, earlier.successes_before) == (counts.attempts, counts.successes),
            "another gate has reviewed this artifact since",
        )?;
        let is_kept = |pattern: String| {
            glob::glob(&pattern)
                .into_iter()
                .flatten()
                .flatten()
                .any(|file| file.metadata().is_ok_and(|it| it.len() > 0))
        };
        let session = earlier.session_id.filter(|id| !id.starts_with('-') && adapter.history(id).is_none_or(is_kept));
        allow(session.is_some(), "the reviewer no longer has that conversation; use another --gate-id")?;
        Ok(Record {
            session_id: session,
            attempt: earlier.attempt,
            continuation: earlier.continuation.saturating_add(1),
            ..fresh
        })
    }

    async fn prompt(&self, adapter: &Adapter, request: &str, directory: &Path) -> anyhow::Result<String> {
        let diff = match files::worktree_of(directory).filter(|_| !adapter.has_shell() && !self.resume) {
            Some(root) => change::diff(&root, self.base.as_deref())
                .await
                .context("cannot take the diff for a reviewer without a shell")?,
            None => String::new(),
        };
        let base = self.base.as_ref().map(|base| format!("\n\nCompare with `{base}`.")).unwrap_or_default();
        let values = json!({"request": format!("{}{base}", request.trim_end()), "diff": diff, "resumed": self.resume});
        Ok(template::render(
            &template::embedded(&[("contract.md", include_str!("../../templates/contract.md"))]),
            "contract.md",
            &values,
        )?)
    }

    fn started_line(&self, adapter: &Adapter, record: &Record) -> String {
        let mut line = json!({
            "status": "review_started",
            "gate_id": adapter.redact(&self.gate_id),
            "artifact_key": adapter.redact(&self.artifact_key),
            "attempt": record.attempt,
            "timeout_seconds": self.timeout.as_secs_f64(),
        });
        if self.resume {
            (line["resumed"], line["continuation"], line["session_id"]) =
                (true.into(), record.continuation.into(), json!(record.session_id));
        }
        papers::line(line)
    }

    /// Runs the reviewer and logs its cost. Success is an answer with a verdict that can be read.
    async fn review(
        &self,
        adapter: &Adapter,
        prompt: &str,
        directory: &Path,
        record: &mut Record,
        outcome: &mut Outcome,
        interruption: impl Future,
    ) -> Result<(Reply, String), Stop> {
        let (session, mark) =
            (record.session_id.as_deref().unwrap_or_default(), record.job.as_deref().unwrap_or_default());
        let request = Request {
            prompt,
            directory,
            session,
            resume: self.resume,
            mark,
            deadline: Some(self.timeout),
            silence: None,
        };
        let reply = adapter.call(&request, interruption).await.or_stop("setup_failure")?;
        record.session_id = record.session_id.take().filter(|_| self.resume).or(reply.envelope.session.clone());
        (outcome.exit_code, outcome.session_id) = (reply.exit_code, record.session_id.clone());
        let segment = Segment { gate_id: &self.gate_id, attempt: record.attempt, continuation: record.continuation };
        papers::log_cost(&self.cost_log, adapter, &segment, &reply).or_stop("cost_log_failure")?;
        let answer = reply.envelope.answer.clone().map_err(|fault| {
            let status = match fault.kind {
                FaultKind::Timeout if record.session_id.is_none() && adapter.sessions() == Sessions::Announced => {
                    "provenance_failure"
                }
                kind => status_of(kind),
            };
            Stop(status.to_owned(), anyhow!("{} failed: {}", adapter.name, fault.message))
        })?;
        outcome.answer = Some(answer.clone());
        let verdict = read_review(&answer).and_then(|review| review.verdict());
        verdict.map_err(|why| anyhow!("the answer is no review, since {why}")).or_stop("other_error")?;
        Ok((reply, answer))
    }

    /// The paths that changed in the worktree, less the gate's own files and those of gates beside it.
    fn changes(&self, root: &Path, before: &Fingerprint) -> Vec<String> {
        let real = |path: &PathBuf| {
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?).to_string_lossy().into_owned())
        };
        let own: Vec<_> = [&self.marker_path, &self.cost_log, &self.output]
            .iter()
            .filter_map(|path| real(&std::path::absolute(path).ok()?))
            .collect();
        let mut changed = before.changes(root, &self.fingerprint_exclude);
        changed.retain(|path| !own.iter().any(|own| root.join(path).to_string_lossy().starts_with(own)));
        changed
    }
}

pub fn status_of(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Auth => "auth_failure",
        FaultKind::Timeout => "timeout",
        FaultKind::Provenance => "provenance_failure",
        FaultKind::Incomplete => "completion_failure",
        FaultKind::Limit | FaultKind::Empty | FaultKind::Cancelled | FaultKind::Other => "other_error",
    }
}
