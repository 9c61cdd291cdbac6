//! One gate from start to end. Whatever is not a verified verdict is a failure, and leaves a handoff.

mod continuation;
mod marker;
mod report;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde_json::json;

use self::continuation::{Continuation, RunState};
use self::marker::{CAP, Counts, Marker};
use self::report::{GateError, OrFail, require};
pub use self::report::{GateReport, GateStatus};
use super::doctor;
use crate::agent::headless::{self, FaultKind, Sessions};
use crate::app::caller::refuse_reviewers;
use crate::app::change::Worktree;
use crate::app::material;
use crate::model::headless::{Permissions, is_budget};
use crate::redact;
use crate::redact::Masked;
use crate::render::template;
use crate::rules::answer::read_review;
use crate::seat::headless::artifacts::{self, Handoff, Segment, sha256};
use crate::seat::headless::{Adapter, CallResult, Query, Timeout, Unavailable};
use crate::sys::{files, job};

const LARGEST_REQUEST: u64 = 4 << 20;

/// One bounded review, as `loop gate`'s flags describe it.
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
    pub generated: Vec<String>,
    pub settings: Option<PathBuf>,
    pub more_directories: Vec<PathBuf>,
    pub gateway_identity: bool,
    pub permissions: Permissions,
}

fn shown(path: &Path) -> Option<String> {
    Some(Masked::from(&*path.to_string_lossy()).into())
}

/// What a gate has got so far. A failure at any step still reports it.
#[derive(Default)]
struct Attempt {
    request: String,
    adapter: Option<Adapter>,
    report: GateReport,
}

impl Gate {
    /// Refuses an unknown runner, and flags that do not fit the runner. Such a gate leaves no handoff.
    fn check_usage(&self, has_budget_flag: bool) -> anyhow::Result<()> {
        if let Err(unknown @ Unavailable::Unknown { .. }) = Adapter::find(&self.runner, None, &self.permissions) {
            return Err(unknown.into());
        }
        let cli = headless::find(&self.runner).filter(|_| !self.permissions.own_commands.contains_key(&self.runner));
        let (takes_budget, has_gateway) = cli.map_or((false, false), |cli| (cli.takes_budget, cli.gateway.is_some()));
        ensure!(
            (takes_budget || (!has_budget_flag && self.more_directories.is_empty()))
                && (has_gateway || !self.gateway_identity),
            "--max-budget-usd, --add-dir and --gateway-compat-cli-identity are for claude alone; leave them out"
        );
        ensure!(
            !takes_budget || has_budget_flag,
            "`gate {}` needs --max-budget-usd, the most that this review may cost",
            self.runner
        );
        Ok(())
    }

    /// Fails only if the gate may not run at all. `started` gets the `review_started` line once the attempt is counted.
    pub async fn run(&self, has_budget_flag: bool, started: impl FnOnce(String)) -> anyhow::Result<GateReport> {
        refuse_reviewers().await?;
        self.check_usage(has_budget_flag)?;
        Ok(self.attempt_and_report(started).await)
    }

    async fn attempt_and_report(&self, started: impl FnOnce(String)) -> GateReport {
        let mut progress = Attempt::default();
        let result = self.attempt(&mut progress, started).await;
        let Attempt { request, adapter, mut report } = progress;
        let Err(GateError(status, error)) = result else {
            return GateReport { status: GateStatus::Success, output_path: shown(&self.output), ..report };
        };
        let redact = |text: &str| adapter.as_ref().map_or_else(|| redact::stored(text), |adapter| adapter.redact(text));
        let mut detail = format!("{error:#}");
        if !report.changed_paths.is_empty() {
            detail += &format!(". Changed during the review, and left so: {}", report.changed_paths.join(", "));
        }
        let next_step = match report.resumable {
            true => "The review is unfinished. Run the same command with --resume to go on in the same conversation.",
            false => {
                "No review was recorded, so this is no approval. Fix the cause and run the gate again, or have the user review the request below."
            }
        };
        let handoff = Handoff {
            gate_id: &self.gate_id,
            status: &status.to_string(),
            detail: &detail,
            next_step,
            request: &request,
            answer: report.answer.as_deref(),
        };
        match handoff.write(&self.handoff_dir, redact) {
            Ok(path) => report.handoff_path = shown(&path),
            Err(error) => detail += &format!(". The handoff failed too: {error:#}"),
        }
        GateReport { status, detail: Some(redact(&detail)), ..report }
    }

    async fn attempt(&self, progress: &mut Attempt, started: impl FnOnce(String)) -> Result<(), GateError> {
        progress.request = files::read_text(&self.request_file, LARGEST_REQUEST).or_fail(GateStatus::SetupFailure)?;
        require(
            !progress.request.trim().is_empty(),
            GateStatus::SetupFailure,
            "the request file is empty; write the request first",
        )?;
        require(
            is_budget(self.permissions.max_budget_usd),
            GateStatus::BudgetRequired,
            "give a positive --max-budget-usd",
        )?;
        let directory = self
            .directory
            .canonicalize()
            .with_context(|| format!("--cd {}", self.directory.display()))
            .or_fail(GateStatus::SetupFailure)?;
        let adapter = progress.adapter.insert(self.adapter()?);
        adapter.start(&directory).or_fail(GateStatus::SetupFailure)?;
        adapter.check_flags().await.or_fail(GateStatus::SetupFailure)?;
        let record_path = continuation::path(&self.marker_path, &self.gate_id);
        let identity = self.identify(adapter, &record_path).await.or_fail(GateStatus::SetupFailure)?;
        let report = &mut progress.report;

        let marker = Marker::lock(&self.marker_path).or_fail(GateStatus::RoundStateFailure)?;
        let mut counts =
            marker.read().or_fail(GateStatus::InvalidMarker)?.get(&self.artifact_key).copied().unwrap_or_default();
        continuation::clear_dead_gates(&self.marker_path).await;
        require(
            counts.successes < CAP,
            GateStatus::RoundCapExceeded,
            "this artifact has had its two reviews; what is still open is the user's to decide",
        )?;
        let binding =
            self.binding(adapter, &progress.request, &directory, &identity).or_fail(GateStatus::SetupFailure)?;
        let mut record = self.next_record(
            adapter,
            Continuation::load(&record_path).or_fail(GateStatus::ContinuationRejected)?,
            binding,
            counts,
        )?;
        let worktree = files::worktree_of(&directory).map(|root| Worktree::snapshot(&root, &self.fingerprint_exclude));
        let mut worktree = worktree.transpose().or_fail(GateStatus::SetupFailure)?;
        let prompt = self.prompt(&progress.request, worktree.as_mut()).or_fail(GateStatus::SetupFailure)?;
        require(
            self.resume || counts.attempts < CAP,
            GateStatus::AttemptCapExceeded,
            "this artifact has had its two attempts; the user must decide",
        )?;
        let interruption = job::interruption().context("cannot watch for signals").or_fail(GateStatus::SetupFailure)?;

        counts.attempts = record.attempt;
        marker.write(&self.artifact_key, counts).or_fail(GateStatus::RoundStateFailure)?;
        (report.attempt, report.continuation) = (Some(record.attempt), Some(record.continuation));
        record.save(&record_path).or_fail(GateStatus::ContinuationStateFailure)?;
        report.continuation_state_path = shown(&record_path);
        started(self.started_line(adapter, &record));
        let result = self.review(adapter, &prompt, &directory, &mut record, report, interruption).await;
        if let Some(worktree) = &mut worktree {
            report.changed_paths = self.changes(worktree).iter().map(|path| adapter.redact(path)).collect();
        }
        let result = result.and_then(|(reply, answer)| {
            artifacts::write_review(&self.output, adapter, &self.gate_id, &reply, &answer, &report.changed_paths)
                .or_fail(GateStatus::PersistenceFailure)?;
            marker
                .write(&self.artifact_key, Counts { successes: counts.successes + 1, ..counts })
                .or_fail(GateStatus::RoundStateFailure)
        });
        record.state = match &result {
            Ok(()) => RunState::Completed,
            Err(GateError(GateStatus::Timeout, _)) if adapter.sessions() != Sessions::None => RunState::TimedOut,
            Err(_) => RunState::Failed,
        };
        record.save(&record_path).or_fail(GateStatus::ContinuationStateFailure)?;
        report.resumable = record.state == RunState::TimedOut;
        result
    }

    fn adapter(&self) -> Result<Adapter, GateError> {
        let mut adapter =
            Adapter::find(&self.runner, self.model.as_deref(), &self.permissions).map_err(|why| match why {
                Unavailable::Missing { .. } => GateError(GateStatus::Unavailable(self.runner.clone()), why.into()),
                Unavailable::Unknown { .. } => GateError(GateStatus::SetupFailure, why.into()),
            })?;
        let real = |path: &PathBuf| path.canonicalize().with_context(|| format!("--add-dir {}", path.display()));
        adapter.more_directories =
            self.more_directories.iter().map(real).collect::<anyhow::Result<_>>().or_fail(GateStatus::SetupFailure)?;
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
        earlier: Option<Continuation>,
        binding: String,
        counts: Counts,
    ) -> Result<Continuation, GateError> {
        let fresh = Continuation {
            version: 1,
            binding,
            session_id: (adapter.sessions() == Sessions::Assigned).then(|| uuid::Uuid::new_v4().to_string()),
            state: RunState::Running,
            attempt: counts.attempts.saturating_add(1),
            continuation: 0,
            successes_before: counts.successes,
            parent_pid: std::process::id(),
            job: Some(job::new_mark()),
        };
        let allow = |holds, why| require(holds, GateStatus::ContinuationRejected, why);
        let Some(earlier) = earlier.filter(|record| record.state == RunState::TimedOut) else {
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
        let is_kept =
            |pattern: String| files::matching(&pattern).any(|file| file.metadata().is_ok_and(|it| it.len() > 0));
        let session = earlier.session_id.filter(|id| !id.starts_with('-') && adapter.history(id).is_none_or(is_kept));
        allow(session.is_some(), "the reviewer no longer has that conversation; use another --gate-id")?;
        Ok(Continuation {
            session_id: session,
            attempt: earlier.attempt,
            continuation: earlier.continuation.saturating_add(1),
            ..fresh
        })
    }

    fn prompt(&self, request: &str, worktree: Option<&mut Worktree>) -> anyhow::Result<String> {
        let diff = worktree.filter(|_| !self.resume).map(|worktree| {
            let diff = worktree.diff(&worktree.repo().base(self.base.as_deref())?, &self.generated)?;
            material::standalone(&worktree.repo().root, &diff)
        });
        let diff = diff.transpose().context("cannot take the diff for the reviewer")?.unwrap_or_default();
        let base = self.base.as_ref().map(|base| format!("\n\nCompare with `{base}`.")).unwrap_or_default();
        let values = json!({"request": format!("{}{base}", request.trim_end()), "diff": diff, "resumed": self.resume});
        template::render(
            &template::embedded(&[("contract.md", include_str!("../../../templates/contract.md"))]),
            "contract.md",
            &values,
        )
    }

    fn started_line(&self, adapter: &Adapter, record: &Continuation) -> String {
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
        artifacts::line(line)
    }

    /// Runs the reviewer and logs its cost. Success is an answer with a verdict that can be read.
    async fn review(
        &self,
        adapter: &mut Adapter,
        prompt: &str,
        directory: &Path,
        record: &mut Continuation,
        report: &mut GateReport,
        interruption: impl Future,
    ) -> Result<(CallResult, String), GateError> {
        let query = Query {
            session: record.session_id.clone().unwrap_or_default(),
            resume: self.resume,
            mark: record.job.clone().unwrap_or_default(),
            ..Query::new(prompt, directory, Timeout::Total(self.timeout))
        };
        let reply = adapter.call(&query, interruption).await.or_fail(GateStatus::SetupFailure)?;
        record.session_id = record.session_id.take().filter(|_| self.resume).or(reply.envelope.session.clone());
        (report.exit_code, report.session_id) = (reply.exit_code, record.session_id.clone());
        let segment = Segment { gate_id: &self.gate_id, attempt: record.attempt, continuation: record.continuation };
        artifacts::log_cost(&self.cost_log, adapter, &segment, &reply).or_fail(GateStatus::CostLogFailure)?;
        let answer = reply.envelope.answer.clone().map_err(|fault| {
            let status = match fault.kind {
                FaultKind::Timeout if record.session_id.is_none() && adapter.sessions() == Sessions::Announced => {
                    GateStatus::ProvenanceFailure
                }
                kind => kind.into(),
            };
            GateError(status, anyhow!("{} failed: {}", adapter.name, fault.message))
        })?;
        report.answer = Some(answer.clone());
        let verdict = read_review(&answer).and_then(|review| review.verdict());
        verdict.map_err(|why| anyhow!("the answer is no review, since {why}")).or_fail(GateStatus::OtherError)?;
        Ok((reply, answer))
    }

    /// The paths that changed in the worktree, less the gate's own files and those of gates beside it.
    fn changes(&self, worktree: &mut Worktree) -> Vec<String> {
        let real = |path: &PathBuf| {
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?).to_string_lossy().into_owned())
        };
        let own: Vec<_> = [&self.marker_path, &self.cost_log, &self.output]
            .iter()
            .filter_map(|path| real(&std::path::absolute(path).ok()?))
            .collect();
        let (mut changed, root) = (worktree.changed_since(), &worktree.repo().root);
        changed.retain(|path| !own.iter().any(|own| root.join(path).to_string_lossy().starts_with(own)));
        changed
    }
}
