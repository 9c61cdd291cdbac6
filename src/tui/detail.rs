//! The loop that is selected or open, in full. What is costly to work out is worked out here, once for each change.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Result, ensure};

use crate::model::Time;
use crate::model::event::Event;
use crate::model::id::RequestId;
use crate::model::location::Location;
use crate::model::review::Verdict;
use crate::model::seat::Seat;
use crate::model::turn::Failure;
use crate::render::report::status::{SeatProgress, Status};
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::ledger::FindingStatus;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::progress::Phase;
use crate::rules::machine::steering::Order;
use crate::store::Store;
use crate::store::summary::LoopSummary;
use crate::sys::files;

/// One loop at one moment.
#[derive(Debug)]
pub struct LoopDetail {
    pub store: Store,
    /// With the open findings that it has taken up from its branch.
    pub state: Loop,
    /// Those findings, and the state without them.
    taken_up: Option<(Vec<Finding>, Box<Loop>)>,
    pub summary: LoopSummary,
    pub events: Vec<Event>,
    pub stop_reason: Option<String>,
    /// In the order of the seats.
    pub seats: Vec<SeatCard>,
    /// The indexes of the findings, grouped by place. Open findings come first, the gravest on top.
    pub groups: Vec<Vec<usize>>,
    /// For each finding, the index of its group.
    group_of: Vec<usize>,
    /// Whether a plain resume, and one with another cycle, would be carried out.
    pub can_resume: bool,
    pub can_extend: bool,
}

/// What a seat's card shows.
#[derive(Debug)]
pub struct SeatCard {
    pub seat: Seat,
    pub progress: SeatProgress,
    pub since: Time,
    pub busy: bool,
    /// The seat's latest verdict, and the cycle in which it was given.
    pub verdict: Option<(Verdict, u32)>,
    pub tokens: u64,
    /// The seat's open request, or else its last request.
    pub request: Option<RequestId>,
}

/// A request or an answer, as it was kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExchangeFile {
    pub name: String,
    pub text: String,
}

impl LoopDetail {
    pub fn load(store: &Store) -> Result<Self> {
        // Asked first, so that a router which has just finished is not taken for dead.
        let router = store.router();
        Ok(Self::new(store.clone(), store.load()?, router, store.events().read()))
    }

    /// `router` is the router's process, if one runs.
    pub fn new(store: Store, state: Loop, router: Option<u32>, events: Vec<Event>) -> Self {
        let summary = LoopSummary::of(&state, router);
        let seats = state.seats().iter().zip(&summary.status.seats);
        let (groups, mut group_of) = (groups(&state), vec![0; state.ledger().iter().len()]);
        groups.iter().enumerate().for_each(|(group, rows)| rows.iter().for_each(|&row| group_of[row] = group));
        let can_resume = state.allows(Order::Resume);
        Self {
            can_resume,
            taken_up: None,
            // Elsewhere a resume goes on with the cycle that was cut short.
            can_extend: state.phase() == Phase::Deciding && state.allows(Order::Extend(1)),
            groups,
            group_of,
            seats: seats.map(|(seat, status)| SeatCard::new(&state, seat, status.tokens)).collect(),
            stop_reason: state.brief_stop_reason(),
            store,
            state,
            summary,
            events,
        }
    }

    /// Whether it shows just these findings beside those of its saved state.
    pub fn has_taken_up(&self, missing: &[Finding]) -> bool {
        self.taken_up.as_ref().map_or(&[][..], |(taken, _)| taken) == missing
    }

    pub fn taking_up(self, missing: &[Finding]) -> Self {
        let saved = self.taken_up.map_or_else(|| Box::new(self.state), |(_, saved)| saved);
        let shown = saved.clone().with_open(missing.to_vec());
        let detail = Self::new(self.store, shown, self.summary.status.pid, self.events);
        Self { taken_up: Some((missing.to_vec(), saved)), ..detail }
    }

    pub fn status(&self) -> &Status {
        &self.summary.status
    }

    /// The files of a pass that its reviewer has not confirmed, and of its reply, if the loop has stopped for that.
    pub fn unconfirmed_answers(&self) -> Vec<String> {
        let Some(Outcome::Escalated(Reason::SeatFailed(_, Failure::Unconfirmed { answer, reply }))) =
            self.state.outcome()
        else {
            return Vec::new();
        };
        let kept = self.state.exchanges().iter().flat_map(|exchange| &exchange.answers);
        kept.filter(|name| std::iter::once(answer).chain(reply).any(|path| path.ends_with(name))).cloned().collect()
    }

    /// All findings at the same place as the finding at `index`, including that finding.
    pub fn group(&self, index: usize) -> impl Iterator<Item = &Finding> {
        self.groups[self.group_of[index]].iter().map(|&row| &self.state.ledger().iter().as_slice()[row])
    }
}

fn groups(state: &Loop) -> Vec<Vec<usize>> {
    let findings = state.ledger().iter().as_slice();
    let stage = |finding: &Finding| (!finding.is_live(), finding.status() == FindingStatus::Closed);
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, finding) in findings.iter().enumerate() {
        let leader = finding.original().and_then(|id| state.ledger().get(id)).unwrap_or(finding);
        let location =
            leader.latest().remark.location.as_deref().and_then(|it| Location::parse(it, state.setup().files()));
        let place = location.and_then(|it| Some((it.first_line()?, it.path))).ok_or(leader.id);
        groups.entry((stage(finding), place)).or_default().push(index);
    }
    let rank = |&index: &usize| {
        let finding = &findings[index];
        (stage(finding), !finding.blocks(state.policy()), finding.severity(), index)
    };
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.sort_by_cached_key(rank));
    groups.sort_by_cached_key(|group| group.first().map(rank));
    groups
}

impl SeatCard {
    fn new(state: &Loop, seat: &Seat, tokens: u64) -> Self {
        let request = state.requests().iter().find(|request| request.seat == seat.id);
        let last = state.exchanges().iter().rfind(|exchange| exchange.seat == seat.id);
        let verdict = state.cycles().iter().rev().find_map(|cycle| {
            let said = cycle.rounds.iter().flat_map(|round| &round.judgements).rfind(|it| it.reviewer == seat.id)?;
            Some((said.said(), cycle.number))
        });
        let since = request.map(|request| request.activity_since).or(last.and_then(|exchange| exchange.ended_at));
        Self {
            seat: seat.clone(),
            progress: SeatProgress::of(state, seat),
            since: since.unwrap_or(state.started_at()),
            busy: request.is_some() && state.is_running(),
            verdict,
            tokens,
            request: request.map(|request| request.id).or(last.map(|exchange| exchange.request)),
        }
    }

    pub fn needs_you(&self) -> bool {
        self.progress == SeatProgress::NeedsYou
    }
}

impl ExchangeFile {
    /// If the file cannot be read, the text is the error.
    pub fn read(store: &Store, name: &str) -> Self {
        let read = || {
            // The name comes from a state, and a stranger's branch can carry one.
            let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            let path = store.folder().join(name);
            let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
            ensure!(inside && is_file, "this file is not in {}", store.folder().display());
            files::read_masked(&path, files::LARGEST_TEXT)
        };
        let text = read().map_or_else(|error| format!("({error:#})"), String::from);
        Self { name: name.to_owned(), text }
    }
}
