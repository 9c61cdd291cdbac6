//! `CROSS-REVIEW-LOOP.json`: a format shared with other tools, which allows no key of ours.

use jsonschema::ValidationError;
use serde_json::{Value, json};

use super::{markdown, timestamp};
use crate::model::review::Verdict;
use crate::model::seat::Role;
use crate::model::text::excerpt;
use crate::rules::machine::Loop;
use crate::rules::machine::history::{Cycle, Judgement};
use crate::rules::machine::ledger::SignedRemark;

pub const SCHEMA: &str = include_str!("../../../schemas/CROSS-REVIEW-LOOP.schema.json");
pub const SCHEMA_FILE: &str = "CROSS-REVIEW-LOOP.schema.json";

/// The ways in which a record breaks its schema.
#[derive(Debug, thiserror::Error)]
#[error("it does not match the schema: {}", crate::model::text::list(.0))]
pub struct Invalid(Vec<String>);

#[jsonschema::validator(path = "schemas/CROSS-REVIEW-LOOP.schema.json")]
struct RecordSchema;

pub fn validate(record: &Value) -> Result<(), Invalid> {
    // No value is quoted, since it may be long or secret. A key may be long too.
    let describe = |fault: ValidationError| {
        let path = fault.instance_path().as_str();
        format!("at `{}`, {}", if path.is_empty() { "/" } else { path }, excerpt(&fault.masked().to_string(), 160))
    };
    let faults: Vec<_> = RecordSchema::iter_errors(record).map(describe).collect();
    if faults.is_empty() { Ok(()) } else { Err(Invalid(faults)) }
}

pub fn of(state: &Loop) -> Result<Value, Invalid> {
    let reviewers = |role| -> Vec<_> {
        let seats = state.reviewers().filter(|seat| seat.role == role);
        seats.map(|seat| json!({"id": seat.id, "label": seat.label(), "runnerType": seat.runner, "paneId": seat.pane().map(|pane| pane.id)})).collect()
    };
    let record = json!({
        "$schema": format!("./{SCHEMA_FILE}"),
        "status": state.status(),
        "startedAt": timestamp(state.started_at()),
        "updatedAt": timestamp(state.now()),
        "task": state.task(),
        "artifactDir": state.setup().artifacts.to_string_lossy(),
        "maxCycles": state.policy().max_cycles,
        "cycles": state.cycles().len(),
        "requiredReviewers": reviewers(Role::Required),
        "optionalReviewers": reviewers(Role::Optional),
        "blockingFindingsOpen": state.blocking().count(),
        "finalVerdict": if state.is_running() { "pending" } else { state.status() },
        "stopReason": state.stop_reason(),
        "cycleRecords": state.cycles().iter().map(|it| cycle(state, it)).collect::<Vec<_>>(),
    });
    validate(&record).map(|()| record)
}

fn cycle(state: &Loop, cycle: &Cycle) -> Value {
    let (opening, fix) = (state.report_for(cycle.number), cycle.fixes.last());
    // A void pass is no verdict, and a repeated review replaces the one before.
    let round = cycle.rounds.last().filter(|round| !round.void);
    let next_round = cycle.rounds.last().map_or(0, |round| round.number + 1);
    let sent = cycle.sent.iter().filter_map(|&id| state.ledger().get(id)).flat_map(|it| it.remarks_before(next_round));
    let finding = |said: &SignedRemark| {
        let remark = &said.remark;
        let words = if remark.text.is_empty() { "(no text)" } else { &remark.text };
        json!({"reviewerId": said.reviewer, "severity": remark.severity, "reference": remark.location, "finding": words})
    };
    json!({
        "cycle": cycle.number,
        "startedAt": timestamp(cycle.started_at),
        "workerReadySignal": opening.and_then(|report| report.signal.as_ref()),
        "reviewerVerdicts": round.map_or(&[][..], |round| &round.judgements).iter().map(|it| verdict(state, it)).collect::<Vec<_>>(),
        "findingsSentToWorker": sent.map(finding).collect::<Vec<_>>(),
        "workerFixSummary": fix.map(|report| report.summary()),
        "validationSummary": fix.or(opening).and_then(|report| report.validation.as_ref()),
        "completedAt": cycle.completed_at.map(timestamp),
    })
}

fn verdict(state: &Loop, judgement: &Judgement) -> Value {
    json!({
        "reviewerId": judgement.reviewer,
        "verdict": if judgement.said() == Verdict::Pass { Verdict::Pass } else { Verdict::Issues },
        "blockingCount": judgement.blocking,
        "evidenceReview": judgement.evidence.as_ref().map(|assessment| &assessment.text),
        "validationReview": judgement.validation.as_ref().map(|assessment| &assessment.text),
        "outputArtifact": state.folder().join(&judgement.answer).to_string_lossy(),
    })
}

/// A summary of any valid record, whichever tool wrote it.
pub fn summary(record: &Value) -> anyhow::Result<String> {
    markdown("record.md", record)
}
