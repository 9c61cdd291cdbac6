//! What the dashboard knows about loops and panes. All that is costly to work out is worked out here, once per change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::config::SeatSpec;
use crate::machine::Loop;
use crate::machine::outcome::{Outcome, Reason};
use crate::machine::state::Cycle;
use crate::model::Time;
use crate::model::event::Event;
use crate::model::id::PaneId;
use crate::model::policy::Policy;
use crate::model::review::Verdict;
use crate::model::seat::{PaneRef, PaneState, Seat};
use crate::model::text::excerpt;
use crate::report::status::{Router, Status};

/// How a loop stands, from the most urgent down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    NeedsYou,
    Dead,
    Escalated,
    Running,
    Paused,
    /// A peer review or a verification has ended with findings, and nothing is left to steer.
    Found,
    Clean,
    Stopped,
}

impl Standing {
    pub fn needs_person(self) -> bool {
        self <= Self::Escalated
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::NeedsYou => "!",
            Self::Dead => "✗",
            Self::Escalated => "▲",
            Self::Running => "●",
            Self::Paused => "‖",
            Self::Found => "◆",
            Self::Clean => "✓",
            Self::Stopped => "■",
        }
    }
}

/// One loop at one moment.
#[derive(Debug)]
pub struct Watched {
    pub state: Loop,
    pub events: Vec<Event>,
    pub standing: Standing,
    pub headline: &'static str,
    pub needs_you: Option<String>,
    pub stop_reason: Option<String>,
    pub blocking: usize,
    /// In the order of the seats.
    pub seats: Vec<SeatCard>,
    /// For each cycle, how many findings blocked; `None` until every reviewer has answered.
    pub trend: Vec<Option<usize>>,
}

#[derive(Debug)]
pub struct SeatCard {
    pub seat: Seat,
    pub doing: String,
    pub since: Time,
    pub busy: bool,
    pub needs_you: bool,
    /// Its latest verdict, and the cycle of that.
    pub verdict: Option<(Verdict, u32)>,
    pub tokens: u64,
}

impl Watched {
    /// `router` is the router's process, if one runs.
    pub fn new(state: Loop, router: Option<u32>, events: Vec<Event>) -> Self {
        let status = Status::of(&state, router);
        let standing = match &state.outcome {
            Some(Outcome::Clean) => Standing::Clean,
            Some(Outcome::Escalated(Reason::Stopped)) => Standing::Stopped,
            Some(Outcome::Escalated(Reason::Findings)) => Standing::Found,
            Some(_) => Standing::Escalated,
            None if status.router == Router::Dead => Standing::Dead,
            None if status.needs_you.is_some() => Standing::NeedsYou,
            None if state.paused => Standing::Paused,
            None => Standing::Running,
        };
        let seats = state.seats.iter().zip(&status.seats);
        Self {
            standing,
            headline: match standing {
                Standing::Stopped => "stopped",
                Standing::Found => "findings",
                _ => status.headline(),
            },
            seats: seats.map(|(seat, told)| SeatCard::new(&state, seat, &told.doing, told.tokens)).collect(),
            trend: state.cycles.iter().map(|cycle| blocking_in(&state, cycle)).collect(),
            blocking: status.blocking_findings_open,
            needs_you: status.needs_you,
            stop_reason: status.stop_reason.as_deref().map(without_quotes),
            events,
            state,
        }
    }

    pub fn project(&self) -> String {
        folder_name(&self.state.setup.root)
    }

    /// The four letters that are enough to name it.
    pub fn short_id(&self) -> &str {
        self.state.id.rsplit('-').next().unwrap_or_default()
    }

    /// Those that need their person come first, then those under way. Loops of one rank stay latest first.
    pub fn rank(&self) -> (bool, bool) {
        (!self.standing.needs_person(), !self.state.is_running())
    }
}

impl SeatCard {
    fn new(state: &Loop, seat: &Seat, doing: &str, tokens: u64) -> Self {
        let request = state.requests.iter().find(|request| request.seat == seat.id);
        let last = state.exchanges.iter().rfind(|exchange| exchange.seat == seat.id);
        let verdict = state.cycles.iter().rev().find_map(|cycle| {
            let said = cycle.rounds.iter().flat_map(|round| &round.judgements).rfind(|it| it.reviewer == seat.id)?;
            Some((said.verdict, cycle.number))
        });
        let since = request.map(|request| request.activity_since).or(last.and_then(|exchange| exchange.ended_at));
        let open = request.filter(|_| state.is_running());
        Self {
            seat: seat.clone(),
            // The verdict has a place of its own on the card.
            doing: if doing.starts_with("said ") { "answered" } else { doing }.to_owned(),
            since: since.unwrap_or(state.started_at),
            busy: open.is_some(),
            needs_you: open.is_some_and(|request| request.told.is_some()),
            verdict,
            tokens,
        }
    }
}

/// A reason may go on to quote both sides of a finding, which the escalation's screen shows better.
fn without_quotes(reason: &str) -> String {
    static QUOTES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#" F[0-9]+: \w+ says ".*"\."#).expect("constant pattern"));
    QUOTES.replace(reason, "").into_owned()
}

fn blocking_in(state: &Loop, cycle: &Cycle) -> Option<usize> {
    let round = cycle.rounds.last()?;
    let raised = round.judgements.iter().filter(|said| said.blocking > 0).flat_map(|said| &said.findings);
    let blocks = |id: &_| state.ledger.get(*id).is_some_and(|it| it.would_block(it.severity(), &state.policy));
    let count = raised.copied().filter(blocks).collect::<BTreeSet<_>>().len();
    let answered = round.judgements.len() + round.skipped.len() >= state.reviewers().count();
    // A review that is void or blocked has found nothing, which must not read as a pass.
    let holds = !round.void && round.judgements.iter().all(|said| said.verdict != Verdict::Blocked);
    (answered && (count > 0 || holds)).then_some(count)
}

pub fn folder_name(path: &Path) -> String {
    excerpt(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy(), 40)
}

/// Every loop that could be found.
#[derive(Debug, Default)]
pub struct Loops {
    pub all: Vec<Arc<Watched>>,
    /// Why others could not be read.
    pub faults: Vec<String>,
}

/// A pane, as the picker offers it.
#[derive(Debug, Clone, PartialEq)]
pub struct Pane {
    pub id: PaneId,
    pub identity: PaneRef,
    pub position: String,
    /// Its agent's runner, or else its command.
    pub program: String,
    pub state: PaneState,
    /// Only an agent in a git worktree can take a seat.
    pub worktree: Option<Worktree>,
    /// The running loop in which it has a seat.
    pub serves: Option<String>,
}

/// A worktree, and what its settings make the defaults.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Worktree {
    pub root: PathBuf,
    pub policy: Policy,
    pub reviewers: Vec<SeatSpec>,
    pub optional_reviewers: Vec<SeatSpec>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Discovery {
    pub panes: Vec<Pane>,
    /// The runners that are installed, and so can be opened in a new pane.
    pub runners: Vec<String>,
    /// The worktree that the person is in.
    pub here: Option<PathBuf>,
    pub fault: Option<String>,
}

/// A request or an answer, as it was kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Paper {
    pub name: String,
    pub text: String,
}
