//! The whole story of a loop, as `loop report` and `cross-review-loop.md` tell it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::markdown;
use crate::machine::Loop;
use crate::machine::ledger::{Change, Finding, Statement, Subject, Tally};
use crate::machine::state::{Cycle, FOLDER, Round, Steering};
use crate::model::between;
use crate::model::id::{FindingId, SeatId};
use crate::model::policy::Policy;
use crate::model::review::{Severity, Verdict};
use crate::model::seat::Role;
use crate::model::turn::Tokens;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    id: &'a str,
    status: &'static str,
    stop_reason: Option<String>,
    next_step: Option<String>,
    task: Option<&'a str>,
    base: Option<&'a str>,
    artifacts: &'a Path,
    policy: &'a Policy,
    worktree_overrides: &'a [String],
    caveats: Vec<String>,
    worker: String,
    required_reviewers: Vec<String>,
    optional_reviewers: Vec<String>,
    cycles: Vec<CycleView<'a>>,
    /// Findings at one place are in one group.
    findings: Vec<Vec<FindingView<'a>>>,
    validation: Option<&'a str>,
    steering: &'a [Steering],
    cost: Cost,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CycleView<'a> {
    number: u32,
    ready_signal: Option<&'a str>,
    ready_assisted: bool,
    #[serde(flatten)]
    tally: Tally,
    rounds: Vec<RoundView<'a>>,
    sent: &'a [FindingId],
    fix_summary: Option<String>,
    validation: Option<&'a str>,
}

#[derive(Serialize)]
struct RoundView<'a> {
    void: bool,
    changed: &'a [String],
    verdicts: Vec<VerdictView>,
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct VerdictView {
    reviewer: SeatId,
    verdict: Verdict,
    blocking: usize,
    excused: bool,
    assisted: bool,
    /// Relative to the worktree.
    answer: String,
}

#[derive(Serialize)]
struct FindingView<'a> {
    id: FindingId,
    subject: Subject,
    severity: Severity,
    location: Option<&'a str>,
    fate: &'static str,
    blocks: bool,
    history: Vec<StepView<'a>>,
}

#[derive(Serialize)]
pub struct StepView<'a> {
    pub cycle: u32,
    pub what: &'static str,
    pub by: String,
    pub words: Option<&'a str>,
}

#[derive(Serialize)]
struct Cost {
    worker: Spend,
    reviewers: Spend,
    rows: Vec<CostRow>,
}

#[derive(Serialize)]
struct CostRow {
    cycle: u32,
    seat: SeatId,
    #[serde(flatten)]
    spend: Spend,
}

#[derive(Default, Serialize)]
struct Spend {
    tokens: Tokens,
    seconds: u64,
    /// Of the requests for which the CLI reported it.
    usd: Option<f64>,
}

impl<'a> Overview<'a> {
    pub fn of(state: &'a Loop) -> Self {
        let names = |role| state.seats.iter().filter(|seat| seat.role == role).map(ToString::to_string).collect();
        let places = state.ledger.by_place(|_| true);
        Self {
            id: &state.id,
            status: state.status(),
            stop_reason: state.stop_reason(),
            next_step: state.next_step(),
            task: state.task(),
            base: state.setup.base.as_deref(),
            artifacts: &state.setup.artifacts,
            policy: &state.policy,
            worktree_overrides: &state.setup.worktree_overrides,
            caveats: state.caveats().collect(),
            worker: state.name(SeatId::WORKER),
            required_reviewers: names(Role::Required),
            optional_reviewers: names(Role::Optional),
            cycles: state.cycles.iter().map(|it| cycle(state, it)).collect(),
            findings: places
                .into_iter()
                .map(|place| place.into_iter().map(|it| finding(state, it)).collect())
                .collect(),
            validation: state.report_for(u32::MAX).and_then(|report| report.validation.as_deref()),
            steering: &state.steering,
            cost: cost(state),
        }
    }

    /// For a pull request.
    pub fn summary(&self) -> Result<String, minijinja::Error> {
        markdown("summary.md", self)
    }

    /// `cross-review-loop.md`.
    pub fn log(&self) -> Result<String, minijinja::Error> {
        markdown("log.md", self)
    }
}

fn cycle<'a>(state: &'a Loop, cycle: &'a Cycle) -> CycleView<'a> {
    let (opening, fix) = (state.report_for(cycle.number), cycle.fixes.last());
    CycleView {
        number: cycle.number,
        ready_signal: opening.and_then(|report| report.signal.as_deref()),
        ready_assisted: opening.is_some_and(|report| report.assisted),
        tally: state.ledger.tally(cycle.number),
        rounds: cycle.rounds.iter().map(|it| round(state, it)).collect(),
        sent: &cycle.sent,
        fix_summary: fix.map(|report| report.summary()),
        validation: fix.or(opening).and_then(|report| report.validation.as_deref()),
    }
}

fn round<'a>(state: &Loop, round: &'a Round) -> RoundView<'a> {
    let verdicts = round.judgements.iter().map(|judgement| VerdictView {
        reviewer: judgement.reviewer,
        verdict: judgement.verdict,
        blocking: judgement.blocking,
        excused: judgement.excused,
        assisted: judgement.assisted,
        answer: format!("{FOLDER}/{}/{}", state.id, judgement.answer),
    });
    RoundView {
        void: round.void,
        changed: &round.changed,
        verdicts: verdicts.collect(),
        skipped: round.skipped.iter().map(|(seat, failure)| format!("{} {failure}", state.name(*seat))).collect(),
    }
}

fn finding<'a>(state: &Loop, finding: &'a Finding) -> FindingView<'a> {
    FindingView {
        id: finding.id,
        subject: finding.subject,
        severity: finding.severity(),
        location: finding.latest().remark.location.as_deref(),
        fate: finding.fate().name(),
        blocks: finding.blocks(&state.policy),
        history: history(finding),
    }
}

pub fn history(finding: &Finding) -> Vec<StepView<'_>> {
    fn raised<'a>(cycle: u32, what: &'static str, said: &'a Statement) -> StepView<'a> {
        StepView { cycle, what, by: said.reviewer.to_string(), words: Some(&said.remark.text) }
    }
    let steps = finding.history.iter().map(|step| {
        let (what, by, words) = match &step.change {
            Change::RaisedAgain(said) => return raised(step.cycle, "raised again", said),
            Change::Answered { reason: None, .. } => ("not mentioned, so taken as fixed", "worker", None),
            Change::Answered { disposition, reason } => (disposition.name(), "worker", reason.as_deref()),
            Change::Waived { reason } => ("waived", "person", Some(reason.as_str())),
            Change::Closed => ("not raised again, so closed", "reviewers", None),
        };
        StepView { cycle: step.cycle, what, by: by.to_owned(), words }
    });
    std::iter::once(raised(finding.cycle, "raised", &finding.first)).chain(steps).collect()
}

fn cost(state: &Loop) -> Cost {
    let (mut worker, mut reviewers) = (Spend::default(), Spend::default());
    let mut rows: BTreeMap<_, Spend> = BTreeMap::new();
    for exchange in &state.exchanges {
        let took = between(exchange.sent_at, exchange.ended_at.unwrap_or(exchange.sent_at));
        let side = if exchange.seat == SeatId::WORKER { &mut worker } else { &mut reviewers };
        for spend in [side, rows.entry((exchange.cycle, exchange.seat)).or_default()] {
            spend.tokens += exchange.tokens;
            spend.usd = exchange.usd.map(|usd| usd + spend.usd.unwrap_or(0.0)).or(spend.usd);
            spend.seconds += took.as_secs_f64().round() as u64;
        }
    }
    Cost {
        worker,
        reviewers,
        rows: rows.into_iter().map(|((cycle, seat), spend)| CostRow { cycle, seat, spend }).collect(),
    }
}
