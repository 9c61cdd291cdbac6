//! What many loops cost, how they ended, and what each reviewer found.

mod tables;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::report::cost::TotalCost;

use crate::model::ask::Ask;
use crate::model::id::{FindingId, SeatId};
use crate::model::location::Location;
use crate::model::price::Prices;
use crate::model::reply::Disposition;
use crate::model::review::{Severity, Verdict};
use crate::model::seat::Seat;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Change, Finding, FindingStatus};
use crate::rules::machine::outcome::{Outcome, Reason};

/// What `loop stats` prints.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Stats {
    #[serde(skip)]
    prices: Prices,
    /// Loops of several repositories are counted, whose branches may have the same names.
    #[serde(skip)]
    names_worktrees: bool,
    loops: LoopCounts,
    /// A row for each runner and model. The row with the most fixed findings is first.
    reviewers: Vec<ReviewerStats>,
    workers: Vec<AgentCost>,
    /// What all reviewers and workers took.
    total: Spend,
    /// A row for each branch, the dearest first.
    branches: Vec<BranchCost>,
    /// The ids of the loops whose state cannot be read. They are in no figure.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
struct LoopCounts {
    total: usize,
    /// The number of loops for each way to end.
    ended: BTreeMap<LoopEnding, usize>,
    /// The number of ended loops for each number of cycles.
    cycles: BTreeMap<usize, usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum LoopEnding {
    Clean,
    /// A review without a worker found fault.
    Findings,
    CycleLimit,
    /// The user had to decide something else, such as a dispute.
    Escalated,
    /// The loop could not be completed.
    Failed,
    Stopped,
    Running,
}

/// What one runner and model took.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AgentCost {
    /// For a command of the user's own, its name.
    runner: String,
    model: Option<String>,
    /// The reasoning effort, if one was chosen.
    effort: Option<String>,
    #[serde(flatten)]
    spend: Spend,
}

/// What the loops of one branch took.
#[derive(Debug, Default, Serialize, JsonSchema)]
struct BranchCost {
    /// `#12` for a pull request whose branch is not here. Null for work on no branch.
    branch: Option<String>,
    /// The name of the worktree's folder. Only with --all.
    worktree: Option<String>,
    loops: usize,
    #[serde(flatten)]
    spend: Spend,
}

/// A cost, with how much of it is not known.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spend {
    #[serde(flatten)]
    known: TotalCost,
    /// The requests that were answered.
    answers: usize,
    /// The answers whose tokens are not known.
    without_tokens: usize,
    /// The answers whose dollars are not known.
    without_usd: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReviewerStats {
    #[serde(flatten)]
    cost: AgentCost,
    reviews: usize,
    /// The findings that this reviewer was the first to raise. Each figure below counts a part of these findings.
    findings: usize,
    by_severity: BTreeMap<&'static str, usize>,
    /// The worker said that it fixed the finding, and the next review did not raise the finding again.
    fixed: usize,
    /// At any time, whatever followed.
    disputed: usize,
    waived: usize,
    open: usize,
    /// The findings of reviews that had another reviewer. Only these can be unique.
    compared: usize,
    /// No other reviewer of the loop raised the finding, or another finding on those lines in that review.
    unique: usize,
}

impl Stats {
    pub fn new(prices: Prices, names_worktrees: bool) -> Self {
        Self { prices, names_worktrees, ..Self::default() }
    }

    pub fn add(&mut self, state: &Loop) {
        if state.is_list() {
            return;
        }
        self.loops.total += 1;
        *self.loops.ended.entry(LoopEnding::of(state)).or_default() += 1;
        if !state.is_running() && !state.cycles().is_empty() {
            *self.loops.cycles.entry(state.cycles().len()).or_default() += 1;
        }
        self.total.add(state, None, &self.prices);
        self.add_to_branch(state);
        let shared = shared_findings(state);
        for seat in state.seats().iter().filter(|seat| state.exchanges().iter().any(|it| it.seat == seat.id)) {
            let model = state.model_of(seat);
            let is_same = |cost: &AgentCost| {
                cost.runner == seat.runner && cost.model.as_deref() == model && cost.effort == seat.effort
            };
            let new = || AgentCost {
                runner: seat.runner.clone(),
                model: model.map(str::to_owned),
                effort: seat.effort.clone(),
                ..AgentCost::default()
            };
            if seat.id == SeatId::WORKER {
                row(&mut self.workers, is_same, new).spend.add(state, Some(seat.id), &self.prices);
            } else {
                let new = || ReviewerStats::new(new());
                row(&mut self.reviewers, |it| is_same(&it.cost), new).add(state, seat, &shared, &self.prices);
            }
        }
    }

    fn add_to_branch(&mut self, state: &Loop) {
        let setup = state.setup();
        let branch = setup.alias.clone().or(setup.branch.clone());
        let worktree =
            setup.root.file_name().filter(|_| self.names_worktrees).map(|it| it.to_string_lossy().into_owned());
        let is_same = |row: &BranchCost| row.branch == branch && row.worktree == worktree;
        let new = || BranchCost { branch: branch.clone(), worktree: worktree.clone(), ..BranchCost::default() };
        let row = row(&mut self.branches, is_same, new);
        row.loops += 1;
        row.spend.add(state, None, &self.prices);
    }

    pub fn ranked(mut self) -> Self {
        self.branches.sort_by(|a, b| {
            let (a, b) = (a.spend.known, b.spend.known);
            b.usd.unwrap_or(0.0).total_cmp(&a.usd.unwrap_or(0.0)).then(b.tokens.total().cmp(&a.tokens.total()))
        });
        self.reviewers.sort_by_key(|row| Reverse((row.fixed, row.findings, row.reviews)));
        self.workers.sort_by_key(|row| Reverse(row.spend.answers));
        self
    }
}

fn row<Row>(rows: &mut Vec<Row>, is_wanted: impl Fn(&Row) -> bool, new: impl FnOnce() -> Row) -> &mut Row {
    let index = rows.iter().position(is_wanted).unwrap_or_else(|| {
        rows.push(new());
        rows.len() - 1
    });
    &mut rows[index]
}

impl LoopEnding {
    fn of(state: &Loop) -> Self {
        match state.outcome() {
            None => Self::Running,
            Some(Outcome::Escalated(Reason::Stopped(_) | Reason::SteppedBack(_))) => Self::Stopped,
            Some(Outcome::Escalated(Reason::Findings)) => Self::Findings,
            Some(Outcome::Escalated(Reason::CycleLimit | Reason::FixesRejected | Reason::Deadlock)) => Self::CycleLimit,
            Some(Outcome::Escalated(reason)) if reason.is_about_the_work() => Self::Escalated,
            Some(Outcome::Escalated(_)) => Self::Failed,
            Some(Outcome::Clean) => Self::Clean,
        }
    }
}

impl Spend {
    /// Adds the requests of one seat, or else of all.
    fn add(&mut self, state: &Loop, seat: Option<SeatId>, prices: &Prices) {
        for exchange in state.exchanges().iter().filter(|exchange| seat.is_none_or(|seat| exchange.seat == seat)) {
            let cost = TotalCost::of(state, exchange, prices);
            self.known.add(cost);
            if !exchange.answers.is_empty() {
                self.answers += 1;
                self.without_tokens += usize::from(exchange.tokens.total() == 0);
                self.without_usd += usize::from(cost.usd.is_none());
            }
        }
    }
}

impl ReviewerStats {
    fn new(cost: AgentCost) -> Self {
        Self { cost, by_severity: Severity::ALL.map(|severity| (severity.name(), 0)).into(), ..Self::default() }
    }

    fn add(&mut self, state: &Loop, seat: &Seat, shared: &BTreeSet<FindingId>, prices: &Prices) {
        self.cost.spend.add(state, Some(seat.id), prices);
        let mut answered = state.exchanges().iter().filter(|it| it.seat == seat.id && !it.answers.is_empty());
        // All of a panel's turns are one review.
        self.reviews += usize::from(answered.any(|it| matches!(it.ask, Ask::Propose | Ask::Audit | Ask::Verify)));
        self.reviews += state.rounds().flat_map(|round| &round.judgements).filter(|it| it.reviewer == seat.id).count();
        for finding in
            state.ledger().iter().filter(|finding| finding.first.reviewer == seat.id && finding.first.round > 0)
        {
            let is_dispute =
                |change: &Change| matches!(change, Change::Answered { disposition: Disposition::Disputed, .. });
            let is_fix = matches!(finding.response(), Some((Disposition::Fixed, _)));
            self.findings += 1;
            *self.by_severity.entry(finding.first.remark.severity.name()).or_default() += 1;
            self.fixed += usize::from(is_fix && finding.status() == FindingStatus::Closed);
            self.disputed += usize::from(finding.history.iter().any(|step| is_dispute(&step.change)));
            self.waived += usize::from(finding.status() == FindingStatus::Waived);
            self.open += usize::from(finding.is_live());
            if had_another_reviewer(state, seat.id, finding.first.round) {
                self.compared += 1;
                self.unique += usize::from(!shared.contains(&finding.id));
            }
        }
    }
}

/// Whether another reviewer gave a verdict in that round, or answered in the panel that came before any round.
fn had_another_reviewer(state: &Loop, seat: SeatId, round: u32) -> bool {
    let judgements = state.rounds().find(|it| it.number == round).map_or(&[][..], |round| &round.judgements);
    let mut proposals = state.exchanges().iter().filter(|it| it.ask == Ask::Propose && !it.answers.is_empty());
    match judgements {
        [] => proposals.any(|exchange| exchange.seat != seat),
        _ => judgements.iter().any(|it| it.reviewer != seat && it.verdict != Verdict::Blocked),
    }
}

/// The findings that more than one reviewer raised.
fn shared_findings(state: &Loop) -> BTreeSet<FindingId> {
    let place = |finding: &Finding| Location::parse(finding.first.remark.location.as_deref()?, state.setup().files());
    let placed: Vec<_> = state.ledger().iter().map(|finding| (finding, place(finding))).collect();
    let is_shared = |(finding, place): &&(&Finding, Option<Location>)| {
        let first = &finding.first;
        let is_by_another =
            |change: &Change| matches!(change, Change::RaisedAgain(said) if said.reviewer != first.reviewer);
        let is_twin = |(other, other_place): &(&Finding, Option<Location>)| {
            let overlap = place.as_ref().zip(other_place.as_ref()).is_some_and(|(a, b)| a.overlaps(b));
            let is_same = overlap || other.first.remark.text == first.remark.text;
            other.first.reviewer != first.reviewer && other.first.round == first.round && is_same
        };
        let duplicates = state.ledger().group_of(finding.id);
        duplicates.iter().filter_map(|&id| state.ledger().get(id)).any(|other| other.first.reviewer != first.reviewer)
            || finding.history.iter().any(|step| is_by_another(&step.change))
            || placed.iter().any(is_twin)
    };
    placed.iter().filter(is_shared).map(|(finding, _)| finding.id).collect()
}
