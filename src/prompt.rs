//! Writes the requests that agents get, from the loop's frozen templates.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::machine::Loop;
use crate::machine::ledger::{Fate, Finding, Statement, Subject};
use crate::machine::request::{Ask, Request};
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::template;

pub fn built_in() -> BTreeMap<String, String> {
    template::embedded(&[
        ("fix.md", include_str!("../templates/fix.md")),
        ("format.md", include_str!("../templates/format.md")),
        ("notes.md", include_str!("../templates/notes.md")),
        ("reminder.md", include_str!("../templates/reminder.md")),
        ("report.md", include_str!("../templates/report.md")),
        ("restate.md", include_str!("../templates/restate.md")),
        ("review.md", include_str!("../templates/review.md")),
        ("validation.md", include_str!("../templates/validation.md")),
    ])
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
    template::render(&state.setup.templates, &format!("{}.md", request.ask.name()), &values(state, request))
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
        task: state.setup.task.as_deref(),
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
    };
    built_in().keys().try_for_each(|name| template::render(templates, name, &values).map(drop))
}
