//! A loop's open findings as SARIF 2.1.0, which editors and code scanning read.

use serde_json::{Value, json};

use super::public;
use crate::model::location::Location;
use crate::model::review::Severity;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::outcome::Outcome;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn of(state: &Loop) -> Value {
    let fingerprints = public::fingerprints(state);
    let results = public::open_findings(state).into_iter().map(|it| result(state, it, &fingerprints[&it.id]));
    // A reader must not take the missing results of an unfinished review for a pass.
    let is_complete = match state.outcome() {
        _ if state.is_list() || state.is_held_by_check() => false,
        Some(Outcome::Escalated(reason)) => reason.is_about_the_work(),
        outcome => outcome.is_some(),
    };
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "loop", "version": env!("CARGO_PKG_VERSION"), "rules": Severity::ALL.map(rule)}},
            "invocations": [{"executionSuccessful": is_complete}],
            "results": results.collect::<Vec<_>>(),
            "properties": {"loop": state.id(), "status": state.status()},
        }],
    })
}

/// Reviewers follow no catalog of rules, so each severity serves as one SARIF rule.
fn rule(severity: Severity) -> Value {
    json!({
        "id": severity,
        "shortDescription": {"text": format!("Review finding ({severity})")},
        "defaultConfiguration": {"level": level(severity)},
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::P0 | Severity::P1 => "error",
        Severity::P2 => "warning",
        Severity::P3 | Severity::Nit | Severity::StyleOnly => "note",
    }
}

fn result(state: &Loop, finding: &Finding, fingerprint: &str) -> Value {
    let words = finding.own_words();
    let text = if words.is_empty() { "(no text)" } else { &words };
    // GitHub refuses a whole file for one result without a location, so such a finding is put on the root folder.
    let location = public::location(state, finding).unwrap_or(Location { path: ".".to_owned(), lines: None });
    let mut place = json!({"artifactLocation": {"uri": uri(&location.path), "uriBaseId": "%SRCROOT%"}});
    if let Some(lines) = location.lines {
        place["region"] = json!({"startLine": lines.start(), "endLine": lines.end()});
    }
    json!({
        "ruleId": finding.severity(),
        "level": level(finding.severity()),
        "message": {"text": public::relative(state, text)},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"loopFinding/v1": fingerprint},
        "properties": {
            "id": finding.id,
            "status": finding.status().name(),
            "blocks": finding.blocks(state.policy()),
            "reviewer": public::author(state, finding).or(finding.source.describe()),
            "thread": finding.source.thread().map(|thread| &thread.url),
        },
    })
}

fn uri(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
