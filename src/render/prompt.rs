//! Writes the requests that agents get, from the loop's frozen templates.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::change::short;
use crate::model::commands::{CommandLog, LoggedCommand};
use crate::model::id::{FindingId, SeatId, WaiverId};
use crate::model::review::{Remark, Severity};
use crate::model::text::{excerpt, list};
use crate::model::waiver::{Anchor, Waiver};
use crate::redact::Masked;
use crate::render::template;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Change, Finding, SignedRemark, Subject};
use crate::rules::machine::request::Request;
use crate::rules::protocol;

macro_rules! templates {
    ($($name:literal)*) => { template::embedded(&[$((concat!($name, ".md"), include_str!(concat!("../../templates/", $name, ".md")))),*]) };
}

pub fn built_in() -> BTreeMap<String, String> {
    templates! {
        "report" "review" "format" "restate" "confirm" "fix" "other-words" "reminder" "validation" "notes" "note"
        "finish" "earlier" "context" "project-rules"
        "plan-review" "plan-format" "plan-fix" "plan-reminder"
        "propose" "propose-format" "audit" "audit-format" "revise" "revise-format" "peer-rules"
        "verify" "verify-format" "peer-finding"
    }
}

/// What every template can use. `docs/templates.md` lists these names, so none may go.
#[derive(Serialize)]
struct Values<'a> {
    cycle: u32,
    ready_line: String,
    task: Option<&'a str>,
    base: Option<&'a str>,
    /// The loop started by itself, so the worker may decline its first request.
    may_decline: bool,
    evidence: bool,
    allow_commands: bool,
    block_on: Severity,
    /// What this reviewer should concentrate on.
    focus: Option<&'a str>,
    /// What the worker's transcript shows for its latest report.
    commands: Option<&'a CommandLog>,
    /// The checks that have passed on these files.
    checks: Vec<Masked>,
    /// The waivers of earlier loops.
    waivers: Vec<&'a Waiver>,
    notes: &'a [Masked],
    /// The worker's reports, each under a title.
    reports: Vec<(&'static str, String)>,
    validated: bool,
    changed: Vec<&'a String>,
    earlier: Vec<FindingValues<'a>>,
    sections: Vec<(&'static str, Vec<Group<'a>>)>,
    /// What each reviewer wrote outside its findings.
    other_words: Vec<(String, &'a str)>,
    problem: String,
    /// The pass that a reviewer is asked to confirm.
    answer: Option<&'a str>,
    /// The template that describes the form of the answer.
    format: String,
    #[serde(flatten)]
    protocols: BTreeMap<&'static str, Value>,
}

#[derive(Serialize)]
struct Group<'a> {
    reviewer: String,
    findings: Vec<FindingValues<'a>>,
}

#[derive(Serialize)]
struct FindingValues<'a> {
    id: FindingId,
    severity: Severity,
    location: Option<&'a str>,
    text: &'a str,
    status: &'static str,
    /// A copy of `status`, under the name that the templates stored in state version 1 use.
    fate: &'static str,
    duplicate_of: Option<FindingId>,
    reason: Option<&'a str>,
    waiver: Option<&'a str>,
    /// Who raised it, if no reviewer did.
    source: Option<String>,
    /// The user's reason for upholding it, which may be empty.
    ruling: Option<&'a str>,
    remarks: Vec<String>,
}

pub fn render(state: &Loop, request: &Request) -> Result<String> {
    if request.ask == Ask::Closing {
        return Ok(state
            .policy()
            .on_clean
            .iter()
            .chain(&request.notes)
            .map(Masked::as_str)
            .collect::<Vec<_>>()
            .join("\n\n"));
    }
    let (templates, values) = (templates_of(state), values(state, request));
    let is_finish = request.ask == Ask::Review && state.is_fixes_only();
    let name = if is_finish { "finish.md".to_owned() } else { state.under_review().template(request.ask) };
    // The appendix follows the template, so that a custom template cannot leave it out.
    let appendix = match request.ask {
        Ask::Fix => Some("other-words.md"),
        Ask::Review => Some("context.md"),
        Ask::Propose => Some("earlier.md"),
        _ => None,
    };
    [&*name].into_iter().chain(appendix).map(|name| template::render(&templates, name, &values)).collect()
}

/// The section that quotes the project's rules, each as its path and its text.
pub fn project_rules(state: &Loop, quoted: &[(String, Masked)], named: &[String]) -> Result<String> {
    let values = json!({"quoted": quoted, "named": named});
    template::render(&templates_of(state), "project-rules.md", &values)
}

/// A loop keeps the templates that it began with, and an older loop lacks some.
fn templates_of(state: &Loop) -> BTreeMap<String, String> {
    with_built_in(&state.setup().templates)
}

/// A template can extend or include the one that it replaces, as `builtin/NAME`.
fn with_built_in(custom: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let originals = built_in().into_iter().map(|(name, source)| (format!("builtin/{name}"), source));
    originals.chain(built_in()).chain(custom.clone()).collect()
}

fn values<'a>(state: &'a Loop, request: &'a Request) -> Values<'a> {
    let cycle = state.cycle();
    let reports = [
        ("The worker's report", state.first_report()),
        ("The worker's report on its latest fixes", state.fix_before(cycle)),
    ];
    let round = state.round().map_or(1, |round| round.number);
    let judgements = state.round().map_or(&[][..], |round| &round.judgements);
    // What the other reviewers of this round have said is left out, so that each judges alone.
    let earlier = state.ledger().iter().filter(|finding| finding.first.round < round).map(|finding| {
        let before = finding.remarks_before(round);
        let status = finding.status_before(round).name();
        FindingValues { status, fate: status, ..item(finding, before.last().unwrap_or(&&finding.first), Vec::new()) }
    });
    Values {
        cycle,
        ready_line: format!("ready for cross-review cycle {}", state.next_cycle()),
        // A reviewer gets the worker's own account of the task with its report, but a replaced worker has not seen it.
        task: if request.ask == Ask::Fix { state.task() } else { state.setup().task.as_deref() },
        base: state.setup().base_commit.as_ref().map(|base| short(&base.commit)).or(state.setup().base.as_deref()),
        may_decline: state.is_unattended() && state.cycles().is_empty(),
        evidence: state.policy().evidence,
        allow_commands: state.policy().allow_commands,
        block_on: state.policy().block_on,
        focus: state.setup().focus.get(&request.seat).map(Masked::as_str),
        commands: state.report_for(cycle).and_then(|report| report.commands.as_ref()),
        checks: state.passed_checks().into_iter().map(Masked::from).collect(),
        waivers: state.waivers().iter().filter(|waiver| waiver.loop_id != state.id()).collect(),
        notes: &request.notes,
        reports: reports
            .into_iter()
            .filter_map(|(title, report)| Some((title, report?.answers.join("\n\n"))))
            .collect(),
        validated: state.report_for(cycle).is_none_or(|report| report.validation.is_some()),
        changed: state.rounds_of_cycle().iter().flat_map(|round| &round.changed).collect(),
        earlier: earlier.collect(),
        sections: sections(state, request),
        other_words: judgements
            .iter()
            .filter(|judgement| request.seat == SeatId::WORKER && !judgement.other_words.is_empty())
            .map(|judgement| (state.name(judgement.reviewer), judgement.other_words.as_str()))
            .collect(),
        answer: request.unconfirmed.as_ref().map(|answer| answer.text.as_str()),
        problem: if let Ask::Restate(why) = request.ask { why.to_string() } else { String::new() },
        format: state.under_review().format_template(state.main_ask(request.seat)),
        protocols: state.protocol().variables(request.seat),
    }
}

fn sections<'a>(state: &'a Loop, request: &Request) -> Vec<(&'static str, Vec<Group<'a>>)> {
    let section = |finding: &Finding| match (finding.blocks(state.policy()), finding.subject) {
        (true, Subject::Work) => "Required fixes",
        (true, _) => "Gaps in evidence or validation, which block too",
        (false, _) => "Notes that do not block",
    };
    let places: Vec<Vec<&Finding>> =
        state.ledger().by_place(|finding| request.findings.binary_search(&finding.id).is_ok());
    let mut sections: Vec<(&str, BTreeMap<_, Vec<FindingValues<'_>>>)> = Vec::new();
    let mut ordered: Vec<_> =
        places.iter().flat_map(|place| place.iter().map(move |&finding| (finding, place))).collect();
    ordered.sort_by_key(|(finding, _)| (!finding.blocks(state.policy()), finding.subject != Subject::Work));
    for (finding, place) in ordered {
        if sections.last().is_none_or(|(title, _)| *title != section(finding)) {
            sections.push((section(finding), BTreeMap::new()));
        }
        for signed in finding.remarks() {
            if let Some((_, groups)) = sections.last_mut() {
                groups.entry(author(state, finding, signed)).or_default().push(item(
                    finding,
                    signed,
                    remarks(finding, place),
                ));
            }
        }
    }
    let group = |(reviewer, findings)| Group { reviewer, findings };
    sections.into_iter().map(|(title, groups)| (title, groups.into_iter().map(group).collect())).collect()
}

fn author(state: &Loop, finding: &Finding, signed: &SignedRemark) -> String {
    if let Some(source) = finding.source.describe().filter(|_| signed.reviewer.seat().is_none()) {
        return source;
    }
    match finding.inherited.as_ref().filter(|_| signed.round == 0) {
        Some(inherited) => format!("an earlier review by {}", excerpt(&inherited.author, 80)),
        None => state.author_name(signed.reviewer),
    }
}

fn remarks(finding: &Finding, place: &[&Finding]) -> Vec<String> {
    let others: Vec<_> = place.iter().map(|other| other.id).filter(|&id| id != finding.id).collect();
    let remarks = [
        (finding.subject == Subject::Evidence).then(|| "about the evidence".to_owned()),
        (finding.subject == Subject::Validation).then(|| "about the validation".to_owned()),
        match finding.history.last().map(|step| &step.change) {
            Some(Change::Kept) if !finding.has_person_behind() => {
                Some("still open, since no file has changed: fix it or dispute it".to_owned())
            }
            Some(Change::RaisedAgain(_) | Change::Stands { .. } | Change::Unwaived) => Some("raised again".to_owned()),
            _ => None,
        },
        finding.ruling().map(|reason| {
            let reason = if reason.is_empty() { String::new() } else { format!(": \"{}\"", excerpt(reason, 2000)) };
            format!("the user has read your dispute, and rules that this must be fixed{reason}")
        }),
        finding.is_disputed().then(|| "your dispute was rejected, and the user did not waive it".to_owned()),
        (!others.is_empty()).then(|| format!("at the same place as {}", list(&others))),
    ];
    remarks.into_iter().flatten().collect()
}

fn item<'a>(finding: &'a Finding, signed: &'a SignedRemark, remarks: Vec<String>) -> FindingValues<'a> {
    FindingValues {
        id: finding.id,
        severity: signed.remark.severity,
        location: signed.remark.location.as_deref(),
        text: &signed.remark.text,
        status: finding.status().name(),
        fate: finding.status().name(),
        duplicate_of: finding.original(),
        reason: finding.response().and_then(|(_, reason)| reason),
        waiver: finding.waiver(),
        source: finding.source.describe(),
        ruling: finding.ruling(),
        remarks,
    }
}

/// Renders every template with every value filled in, so that a fault shows at the start and not in cycle 2.
pub fn check(templates: &BTreeMap<String, String>) -> Result<()> {
    let originals = built_in();
    for (name, source) in templates.iter().filter(|&(name, source)| originals.get(name) != Some(source)) {
        template::check_nothing_is_lost(name, source, &originals).with_context(|| format!("in {name}"))?;
    }
    let (word, words) = ("x", vec!["x".to_owned()]);
    let item = || FindingValues {
        id: FindingId(1),
        severity: Severity::P1,
        location: Some(word),
        text: word,
        status: word,
        fate: word,
        duplicate_of: Some(FindingId(2)),
        reason: Some(word),
        waiver: Some(word),
        source: Some(word.to_owned()),
        ruling: Some(word),
        remarks: words.clone(),
    };
    let command = LoggedCommand { line: word.to_owned(), exit: Some(0), edited_after: true };
    let commands = CommandLog { commands: vec![command], omitted: 1, edited_last: true };
    let waiver = Waiver {
        id: WaiverId(1),
        loop_id: word.to_owned(),
        finding: FindingId(1),
        at: Time::default(),
        reason: word.into(),
        remark: Remark { severity: Severity::P1, location: Some(word.to_owned()), text: word.to_owned() },
        anchor: Anchor::Tree { tree: word.to_owned() },
    };
    let values = Values {
        cycle: 1,
        ready_line: word.to_owned(),
        task: Some(word),
        base: Some(word),
        may_decline: true,
        evidence: true,
        allow_commands: true,
        block_on: Severity::Nit,
        focus: Some(word),
        commands: Some(&commands),
        checks: vec![word.into()],
        waivers: vec![&waiver],
        notes: &[word.into()],
        reports: vec![(word, word.to_owned())],
        validated: false,
        changed: words.iter().collect(),
        earlier: vec![item()],
        sections: vec![(word, vec![Group { reviewer: word.to_owned(), findings: vec![item()] }])],
        other_words: vec![(word.to_owned(), word)],
        problem: word.to_owned(),
        answer: Some(word),
        format: "format.md".to_owned(),
        protocols: protocol::sample_variables(),
    };
    let templates = with_built_in(templates);
    built_in().keys().try_for_each(|name| match name.as_str() {
        // This template is only ever included, for one finding at a time.
        "peer-finding.md" => Ok(()),
        "project-rules.md" => {
            template::render(&templates, name, &json!({"quoted": [[word, word]], "named": words})).map(drop)
        }
        _ => template::render(&templates, name, &values).map(drop),
    })
}
