//! What many loops cost, how they ended, and what each reviewer found.

mod tables;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::report::cost::TotalCost;

use crate::model::Time;
use crate::model::ask::Ask;
use crate::model::id::{FindingId, SeatId};
use crate::model::location::Location;
use crate::model::price::Prices;
use crate::model::reply::Disposition;
use crate::model::review::{Severity, Verdict};
use crate::model::seat::Seat;
use crate::model::work::Origin;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Change, Finding, FindingStatus, SignedRemark};
use crate::rules::machine::outcome::{Outcome, Reason};

/// What `loop stats` prints.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Stats {
    #[serde(skip)]
    prices: Prices,
    /// Loops of several repositories are counted, whose branches may have the same names.
    #[serde(skip)]
    names_worktrees: bool,
    /// A finding has a copy in each loop that took it over, so its fate is known only once all loops are read.
    #[serde(skip)]
    fates: BTreeMap<Origin, Fate>,
    loops: LoopCounts,
    /// A row for each runner, model and effort. The row with the most fixed findings is first.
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

/// What one runner, model and effort took.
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
    #[serde(skip)]
    raised: Vec<Origin>,
    reviews: usize,
    /// The findings that this reviewer was the first to raise. Each figure below counts a part of these findings.
    findings: usize,
    by_severity: BTreeMap<&'static str, usize>,
    /// A review after the fix did not raise the finding again, in the same loop or a later one.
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

/// What became of one finding, in all the loops that have had it.
#[derive(Debug, Default)]
struct Fate {
    is_disputed: bool,
    is_waived: bool,
    /// When the latest of those loops started. The fields below are as that loop has them.
    latest: Time,
    is_fixed: bool,
    is_open: bool,
}

impl Fate {
    fn add(&mut self, state: &Loop, finding: &Finding) {
        let is_dispute =
            |change: &Change| matches!(change, Change::Answered { disposition: Disposition::Disputed, .. });
        self.is_disputed |= finding.history.iter().any(|step| is_dispute(&step.change));
        self.is_waived |= finding.status() == FindingStatus::Waived;
        if state.started_at() < self.latest {
            return;
        }
        let has_fix = match finding.response() {
            Some((disposition, _)) => disposition == Disposition::Fixed,
            // It was fixed between two loops, where no worker says so.
            None => finding.inherited.is_some() && finding.would_block(finding.severity(), state.policy()),
        };
        (self.latest, self.is_open) = (state.started_at(), finding.is_live());
        self.is_fixed = has_fix && finding.status() == FindingStatus::Closed;
    }
}

impl Stats {
    pub fn new(prices: Prices, names_worktrees: bool) -> Self {
        Self { prices, names_worktrees, ..Self::default() }
    }

    pub fn add(&mut self, state: &Loop) {
        for finding in state.ledger().iter().filter(|finding| !finding.is_aside) {
            self.fates.entry(state.origin_of(finding)).or_default().add(state, finding);
        }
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

    /// Credits each finding's fate to the reviewer that first raised it, and sorts the rows.
    pub fn ranked(mut self) -> Self {
        for row in &mut self.reviewers {
            for fate in row.raised.drain(..).filter_map(|origin| self.fates.get(&origin)) {
                row.disputed += usize::from(fate.is_disputed);
                row.waived += usize::from(fate.is_waived);
                row.fixed += usize::from(fate.is_fixed && !fate.is_waived);
                row.open += usize::from(fate.is_open && !fate.is_waived);
            }
        }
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
            self.findings += 1;
            *self.by_severity.entry(finding.first.remark.severity.name()).or_default() += 1;
            self.raised.push(state.origin_of(finding));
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
    let place = |said: &SignedRemark| Location::parse(said.remark.location.as_deref()?, state.setup().files());
    // A repeat counts as much as a first remark. Round 0 stands for all earlier loops, and is no one review.
    let remarks = state.ledger().iter().flat_map(|finding| finding.all_remarks().map(|said| (finding.id, said)));
    let placed: Vec<_> = remarks.filter(|(_, said)| said.round > 0).map(|(id, said)| (id, said, place(said))).collect();
    let is_shared = |finding: &Finding| {
        let author = finding.first.reviewer;
        let has_twin = |(_, said, place): &(FindingId, &SignedRemark, Option<Location>)| {
            placed.iter().any(|(_, other, other_place)| {
                let overlap = place.as_ref().zip(other_place.as_ref()).is_some_and(|(a, b)| a.overlaps(b));
                other.reviewer != author
                    && other.round == said.round
                    && (overlap || other.remark.text == said.remark.text)
            })
        };
        let duplicates = state.ledger().group_of(finding.id);
        duplicates.iter().filter_map(|&id| state.ledger().get(id)).any(|other| other.first.reviewer != author)
            || placed.iter().filter(|(id, ..)| *id == finding.id).any(has_twin)
    };
    state.ledger().ids(is_shared).into_iter().collect()
}
