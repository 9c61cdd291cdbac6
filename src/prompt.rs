//! Writes the requests that agents get, from the loop's frozen templates.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::machine::Loop;
use crate::machine::ledger::{Fate, Finding, Statement, Subject};
use crate::machine::panel::peer::A;
use crate::machine::request::{Ask, Request};
use crate::machine::state::Protocol;
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::template;

macro_rules! templates {
    ($($name:literal)*) => { template::embedded(&[$((concat!($name, ".md"), include_str!(concat!("../templates/", $name, ".md")))),*]) };
}

pub fn built_in() -> BTreeMap<String, String> {
    templates! {
        "report" "review" "format" "restate" "fix" "reminder" "validation" "notes"
        "plan-review" "plan-format" "plan-fix" "plan-reminder"
        "propose" "propose-format" "audit" "audit-format" "revise" "revise-format" "peer-rules"
        "verify" "verify-format" "peer-finding"
    }
}

/// What every template can use. Projects write their own against these names, so none may go.
#[derive(Serialize)]
struct Values<'a> {
    cycle: u32,
    ready_line: String,
    task: Option<&'a str>,
    base: Option<&'a str>,
    evidence: bool,
    allow_commands: bool,
    block_on: Severity,
    notes: &'a [String],
    /// The worker's reports, each under a title.
    reports: Vec<(&'static str, String)>,
    validated: bool,
    changed: Vec<&'a String>,
    earlier: Vec<Item<'a>>,
    sections: Vec<(&'static str, Vec<Group<'a>>)>,
    problem: String,
    /// The template that describes the form of the answer.
    format: String,
    plan: Value,
    peer: Value,
    verification: Value,
}

#[derive(Serialize)]
struct Group<'a> {
    reviewer: String,
    findings: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    id: FindingId,
    severity: Severity,
    location: Option<&'a str>,
    text: &'a str,
    fate: &'static str,
    reason: Option<&'a str>,
    waiver: Option<&'a str>,
    remarks: Vec<String>,
}

pub fn render(state: &Loop, request: &Request) -> Result<String, minijinja::Error> {
    if request.ask == Ask::Closing {
        return Ok(state.policy.on_clean.iter().chain(&request.notes).cloned().collect::<Vec<_>>().join("\n\n"));
    }
    let prefix = if state.plan().is_some() && !matches!(request.ask, Ask::Restate(_)) { "plan-" } else { "" };
    template::render(&state.setup.templates, &format!("{prefix}{}.md", request.ask.name()), &values(state, request))
}

fn values<'a>(state: &'a Loop, request: &'a Request) -> Values<'a> {
    let cycle = state.cycle();
    let reports = [
        ("The worker's report", state.first_report.as_ref()),
        ("The worker's report on its latest fixes", state.fix_before(cycle)),
    ];
    let round = state.round().map_or(0, |round| round.number);
    // What the other reviewers of this round have said is left out, so that each judges alone.
    let earlier = state.ledger.iter().filter(|finding| finding.first.round < round).map(|finding| {
        let before = finding.statements_before(round);
        Item {
            fate: finding.fate_before(round).name(),
            ..item(finding, before.last().unwrap_or(&&finding.first), Vec::new())
        }
    });
    Values {
        cycle,
        ready_line: format!("ready for cross-review cycle {}", state.next_cycle()),
        // A reviewer gets the worker's own account of the task with its report, but a replaced worker has not seen it.
        task: if request.ask == Ask::Fix { state.task() } else { state.setup.task.as_deref() },
        base: state.setup.base.as_deref(),
        evidence: state.policy.evidence,
        allow_commands: state.policy.allow_commands,
        block_on: state.policy.block_on,
        notes: &request.notes,
        reports: reports
            .into_iter()
            .filter_map(|(title, report)| Some((title, report?.answers.join("\n\n"))))
            .collect(),
        validated: state.report_for(cycle).is_none_or(|report| report.validation.is_some()),
        changed: state.cycles.last().iter().flat_map(|cycle| &cycle.rounds).flat_map(|round| &round.changed).collect(),
        earlier: earlier.collect(),
        sections: sections(state, request),
        problem: if let Ask::Restate(why) = request.ask { why.to_string() } else { String::new() },
        format: match state.main_ask(request.seat) {
            Ask::Review if state.plan().is_none() => "format.md".to_owned(),
            Ask::Review => "plan-format.md".to_owned(),
            ask => format!("{}-format.md", ask.name()),
        },
        plan: state.plan().map_or(Value::Null, |plan| {
            // What the other reviewers of this round have said is left out here too.
            let answered = plan.entries.iter().rposition(|entry| entry.raw.is_none()).map_or(0, |last| last + 1);
            json!({"file": plan.file, "log": plan.entries[..answered].iter().map(|entry| entry.text.as_str()).collect::<Vec<_>>().join("\n\n")})
        }),
        peer: match &state.protocol {
            Protocol::Peer(peer) => {
                let (side, findings, own) = (if request.seat == A { "A" } else { "B" }, peer.before(request.seat), peer.own(request.seat));
                json!({"target": peer.target, "diff": peer.diff, "side": side, "findings": findings, "own": own})
            }
            _ => Value::Null,
        },
        verification: if let Protocol::Verification(verification) = &state.protocol { json!(verification) } else { Value::Null },
    }
}

fn sections<'a>(state: &'a Loop, request: &Request) -> Vec<(&'static str, Vec<Group<'a>>)> {
    let section = |finding: &Finding| match (finding.blocks(&state.policy), finding.subject) {
        (true, Subject::Work) => "Required fixes",
        (true, _) => "Gaps in evidence or validation, which block too",
        (false, _) => "Notes that do not block",
    };
    let places: Vec<Vec<&Finding>> =
        state.ledger.by_place(|finding| request.findings.binary_search(&finding.id).is_ok());
    let mut sections: Vec<(&str, BTreeMap<_, Vec<Item<'_>>>)> = Vec::new();
    let mut ordered: Vec<_> =
        places.iter().flat_map(|place| place.iter().map(move |&finding| (finding, place))).collect();
    ordered.sort_by_key(|(finding, _)| (!finding.blocks(&state.policy), finding.subject != Subject::Work));
    for (finding, place) in ordered {
        if sections.last().is_none_or(|(title, _)| *title != section(finding)) {
            sections.push((section(finding), BTreeMap::new()));
        }
        for statement in finding.statements() {
            if let Some((_, groups)) = sections.last_mut() {
                groups.entry(statement.reviewer).or_default().push(item(finding, statement, remarks(finding, place)));
            }
        }
    }
    let group = |(reviewer, findings)| Group { reviewer: state.name(reviewer), findings };
    sections.into_iter().map(|(title, groups)| (title, groups.into_iter().map(group).collect())).collect()
}

fn remarks(finding: &Finding, place: &[&Finding]) -> Vec<String> {
    let others: Vec<_> = place.iter().map(|other| other.id).filter(|&id| id != finding.id).collect();
    let remarks = [
        (finding.subject == Subject::Evidence).then(|| "about the evidence".to_owned()),
        (finding.subject == Subject::Validation).then(|| "about the validation".to_owned()),
        (finding.fate() == Fate::Open && !finding.history.is_empty()).then(|| "raised again".to_owned()),
        finding.is_disputed().then(|| "your dispute was rejected, and your person did not waive it".to_owned()),
        (!others.is_empty()).then(|| format!("at the same place as {}", crate::model::text::list(&others))),
    ];
    remarks.into_iter().flatten().collect()
}

fn item<'a>(finding: &'a Finding, statement: &'a Statement, remarks: Vec<String>) -> Item<'a> {
    Item {
        id: finding.id,
        severity: statement.remark.severity,
        location: statement.remark.location.as_deref(),
        text: &statement.remark.text,
        fate: finding.fate().name(),
        reason: finding.response().and_then(|(_, reason)| reason),
        waiver: finding.waiver(),
        remarks,
    }
}

/// Renders every template with every value filled in, so that a fault shows at the start and not in cycle 2.
pub fn check(templates: &BTreeMap<String, String>) -> Result<(), minijinja::Error> {
    let (word, words) = ("x", vec!["x".to_owned()]);
    let item = || Item {
        id: FindingId(1),
        severity: Severity::P1,
        location: Some(word),
        text: word,
        fate: word,
        reason: Some(word),
        waiver: Some(word),
        remarks: words.clone(),
    };
    let proposal = json!({
        "ids": [word], "severity": word, "location": word, "claim": word, "evidence": word, "consequence": word, "validation": word,
        "audits": [{"decision": word, "rationale": word, "required": word}],
    });
    let values = Values {
        cycle: 1,
        ready_line: word.to_owned(),
        task: Some(word),
        base: Some(word),
        evidence: true,
        allow_commands: true,
        block_on: Severity::Nit,
        notes: &words,
        reports: vec![(word, word.to_owned())],
        validated: false,
        changed: words.iter().collect(),
        earlier: vec![item()],
        sections: vec![(word, vec![Group { reviewer: word.to_owned(), findings: vec![item()] }])],
        problem: word.to_owned(),
        format: "format.md".to_owned(),
        plan: json!({"file": word, "log": word}),
        peer: json!({"target": word, "diff": word, "side": word, "findings": [proposal], "own": [proposal]}),
        verification: json!({"target": word, "outputs": [[word, word]]}),
    };
    // That one is only ever included, for one finding at a time.
    built_in()
        .keys()
        .filter(|&name| name != "peer-finding.md")
        .try_for_each(|name| template::render(templates, name, &values).map(drop))
}
