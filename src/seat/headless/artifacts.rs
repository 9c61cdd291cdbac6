//! What a headless call leaves on disk: a line of cost, and a review or a handoff.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{Adapter, CallResult};
use crate::model::text::{fenced, printable};
use crate::sys::files;

/// One line of JSON with its keys in order.
pub fn line(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// Which run of which gate. `continuation` is zero for the first run of an attempt.
pub struct Segment<'a> {
    pub gate_id: &'a str,
    pub attempt: u64,
    pub continuation: u64,
}

pub fn log_cost(path: &Path, adapter: &Adapter, segment: &Segment<'_>, reply: &CallResult) -> Result<()> {
    let mut cost = json!({
        "gate_id": adapter.redact(segment.gate_id),
        "total_cost_usd": reply.envelope.usd,
        "wall_seconds": (reply.seconds * 1000.0).round() / 1000.0,
        "requested_model": adapter.model.as_deref().map(|model| adapter.redact(model)),
        "attempt": segment.attempt,
        "continuation": segment.continuation,
        "resumed": segment.continuation > 0,
        "session_id": reply.envelope.session,
    });
    if adapter.cli.is_some_and(|cli| cli.takes_budget) {
        cost["max_budget_usd"] = adapter.budget_usd.into();
    } else {
        cost["provider"] = adapter.name.as_str().into();
        if let Some(usage) = &reply.envelope.usage {
            cost["usage"] = usage.clone();
        }
    }
    files::make_parent(path)?;
    files::append_lines(path, &(line(cost) + "\n"))
}

pub fn write_review(
    path: &Path,
    adapter: &Adapter,
    gate_id: &str,
    reply: &CallResult,
    answer: &str,
    changed: &[String],
) -> Result<()> {
    let reviewer = adapter.cli.map_or(adapter.name.as_str(), |cli| cli.title);
    let session = reply.envelope.session.as_deref().unwrap_or("unknown");
    let cost = reply.envelope.usd.map_or("unknown".to_owned(), |usd| usd.to_string());
    let mut text = format!("# Cross-Agent Review - {gate_id}\n\nReviewer: {reviewer}\nGate: `{gate_id}`\n");
    text += &format!("Reviewer session: `{session}`\nReported cost USD: `{cost}`\n");
    if !changed.is_empty() {
        text += &format!("Changed during the review, and left so: `{}`\n", changed.join("`, `"));
    }
    files::make_parent(path)?;
    files::replace_durably(path, &printable(&adapter.redact(&format!("{text}\n## Review\n\n{}\n", answer.trim_end()))))
}

/// What someone needs in order to take over a review that did not happen.
pub struct Handoff<'a> {
    pub gate_id: &'a str,
    pub status: &'a str,
    pub detail: &'a str,
    pub next_step: &'a str,
    pub request: &'a str,
    /// An answer that was paid for but could not be taken as a review.
    pub answer: Option<&'a str>,
}

impl Handoff<'_> {
    pub fn write(&self, folder: &Path, redact: impl Fn(&str) -> String) -> Result<PathBuf> {
        let Self { gate_id, status, detail, next_step, request, answer } = self;
        let answer = answer.map(|it| format!("## The answer that came\n\n{}\n\n", fenced(&printable(it))));
        let path = folder.join(format!("handoff-{}.md", file_name(gate_id, &redact(gate_id))));
        let head =
            format!("# Cross-Agent Review Handoff — {gate_id}\n\nStatus: **{status}** (fail-closed)\nDetail: {detail}");
        files::make_parent(&path)?;
        files::replace_durably(
            &path,
            &redact(&format!(
                "{}\n\n{next_step}\n\n{}## Original review request (verbatim)\n\n{request}",
                printable(&head),
                answer.unwrap_or_default()
            )),
        )?;
        Ok(path)
    }
}

/// Two ids that redact to the same words still get a file each.
fn file_name(gate_id: &str, redacted: &str) -> String {
    let runs = redacted.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).filter(|run| !run.is_empty());
    let joined: String = runs.collect::<Vec<_>>().join("-").chars().take(180).collect();
    let name = Some(joined.trim_matches(['-', '.'])).filter(|name| !name.is_empty()).unwrap_or("review-gate");
    if redacted == gate_id { name.to_owned() } else { format!("{name}-{}", &sha256(gate_id.as_bytes())[..8]) }
}

/// Only for what a gate stores, which must match what earlier releases stored. Everything else uses BLAKE3.
pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gates_id_cannot_lead_out_of_the_folder() {
        assert_eq!(file_name("../../etc/a b", "../../etc/a b"), "etc-a-b");
        assert_eq!(file_name("空", "空"), "review-gate");
        assert_eq!(file_name("sk-abcdefgh", "[REDACTED]").len(), "REDACTED-".len() + 8);
    }
}
