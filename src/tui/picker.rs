//! The six decisions that set up a loop, with their defaults.

use super::world::{Discovery, Pane, Worktree};
use crate::config::SeatSpec;
use crate::model::id::PaneId;

const MOST_CYCLES: u32 = 99;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Worker,
    Reviewer,
    SecondReviewer,
    Cycles,
    Evidence,
    Commands,
}

impl Question {
    pub const ALL: [Self; 6] =
        [Self::Worker, Self::Reviewer, Self::SecondReviewer, Self::Cycles, Self::Evidence, Self::Commands];
}

/// What the flags of `loop start` have already said.
#[derive(Debug, Clone, Default)]
pub struct Preset {
    pub worker: Option<PaneId>,
    pub optional_reviewers: Vec<SeatSpec>,
    pub max_cycles: Option<u32>,
    pub no_evidence: bool,
    pub allow_commands: bool,
}

/// The answers, as the flags of `loop start`. A reviewer that is `None` is left to the settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub worker: PaneId,
    pub reviewer: Option<String>,
    pub optional_reviewer: Option<String>,
    pub max_cycles: u32,
    pub evidence: bool,
    pub allow_commands: bool,
}

impl Choice {
    pub(super) fn flags(&self) -> Vec<String> {
        let flags = [
            Some(format!("--worker={}", self.worker)),
            self.reviewer.as_ref().map(|seat| format!("--reviewer={seat}")),
            self.optional_reviewer.as_ref().map(|seat| format!("--optional-reviewer={seat}")),
            Some(format!("--max-cycles={}", self.max_cycles)),
            (!self.evidence).then(|| "--no-evidence".to_owned()),
            self.allow_commands.then(|| "--allow-commands".to_owned()),
        ];
        flags.into_iter().flatten().collect()
    }
}

/// Who could review.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Offer {
    Nobody,
    Configured(Vec<SeatSpec>),
    New(String),
    Pane(PaneId),
}

impl Offer {
    fn seat(&self) -> Option<String> {
        match self {
            Self::Nobody | Self::Configured(_) => None,
            Self::New(runner) => Some(format!("new:{runner}")),
            Self::Pane(id) => Some(id.to_string()),
        }
    }
}

/// It keeps only what the person has changed, so the rest follows the worker's settings as panes come and go.
#[derive(Debug, Default)]
pub struct Picker {
    /// `None` until the first look at tmux.
    pub found: Option<Discovery>,
    preset: Preset,
    reviewer: Option<Offer>,
    second_reviewer: Option<Offer>,
}

impl Picker {
    pub fn new(preset: Preset) -> Self {
        Self { preset, ..Self::default() }
    }

    pub fn panes(&self) -> &[Pane] {
        self.found.as_ref().map_or(&[], |found| &found.panes)
    }

    fn free_agents(&self) -> impl Iterator<Item = &Pane> {
        self.panes().iter().filter(|pane| pane.worktree.is_some() && pane.serves.is_none())
    }

    /// The chosen one, or else the first in the person's own worktree.
    pub fn worker(&self) -> Option<&Pane> {
        let here = self.found.as_ref()?.here.as_ref();
        let is_here = |pane: &Pane| pane.worktree.as_ref().map(|it| &it.root) == here;
        self.free_agents().min_by_key(|pane| (Some(pane.id) != self.preset.worker, !is_here(pane)))
    }

    fn worktree(&self) -> Option<&Worktree> {
        self.worker()?.worktree.as_ref()
    }

    /// The default comes first. It is never a pane of the person's that they have not named, since that is reset.
    pub fn offers(&self, question: Question) -> Vec<Offer> {
        let (Some(worker), Some(worktree), Some(found)) = (self.worker(), self.worktree(), &self.found) else {
            return Vec::new();
        };
        let is_first = question == Question::Reviewer;
        let configured = match &self.preset.optional_reviewers {
            _ if is_first => &worktree.reviewers,
            named if !named.is_empty() => named,
            _ => &worktree.optional_reviewers,
        };
        let mut offers = Vec::from_iter((!configured.is_empty()).then(|| Offer::Configured(configured.clone())));
        if is_first {
            offers.push(Offer::New(worker.program.clone()));
        } else if configured.is_empty() {
            offers.push(Offer::Nobody);
        }
        let taken = (!is_first).then(|| self.reviewer(Question::Reviewer));
        let beside = self.free_agents().filter(|pane| {
            let same_worktree = pane.worktree.as_ref().is_some_and(|it| it.root == worktree.root);
            same_worktree && pane.id != worker.id && (is_first || pane.program != worker.program)
        });
        offers.extend(beside.map(|pane| Offer::Pane(pane.id)).filter(|offer| Some(offer) != taken.as_ref()));
        offers.extend(found.runners.iter().filter(|&runner| *runner != worker.program).cloned().map(Offer::New));
        offers
    }

    pub fn reviewer(&self, question: Question) -> Offer {
        let chosen = if question == Question::Reviewer { &self.reviewer } else { &self.second_reviewer };
        let offers = self.offers(question);
        chosen.as_ref().filter(|it| offers.contains(it)).or(offers.first()).cloned().unwrap_or(Offer::Nobody)
    }

    /// The targets of the panes whose conversations will be cleared.
    pub fn resets(&self) -> Vec<String> {
        let target = |seat: &SeatSpec| if let SeatSpec::Pane(target) = seat { Some(target.clone()) } else { None };
        let targets = |question| match self.reviewer(question) {
            Offer::Pane(id) => vec![id.to_string()],
            Offer::Configured(seats) => seats.iter().filter_map(target).collect(),
            Offer::Nobody | Offer::New(_) => Vec::new(),
        };
        [Question::Reviewer, Question::SecondReviewer].into_iter().flat_map(targets).collect()
    }

    /// The worker's pane, and those that will be reset.
    pub fn involved(&self) -> Vec<&Pane> {
        let resets = self.resets();
        self.worker().into_iter().chain(self.panes().iter().filter(|it| resets.contains(&it.id.to_string()))).collect()
    }

    /// The settings have decided it, and no flag says the opposite.
    pub fn is_settled(&self, question: Question) -> bool {
        self.worktree().is_some_and(|worktree| match question {
            Question::Evidence => !worktree.policy.evidence,
            Question::Commands => worktree.policy.allow_commands,
            _ => false,
        })
    }

    pub fn choice(&self) -> Option<Choice> {
        let policy = &self.worktree()?.policy;
        Some(Choice {
            worker: self.worker()?.id,
            reviewer: self.reviewer(Question::Reviewer).seat(),
            optional_reviewer: self.reviewer(Question::SecondReviewer).seat(),
            max_cycles: self.preset.max_cycles.unwrap_or(policy.max_cycles),
            evidence: policy.evidence && !self.preset.no_evidence,
            allow_commands: policy.allow_commands || self.preset.allow_commands,
        })
    }

    /// Takes the next answer, or with -1 the one before.
    pub fn change(&mut self, question: Question, step: i32) {
        let Some(choice) = self.choice().filter(|_| !self.is_settled(question)) else { return };
        let other_reviewer = || neighbour(&self.offers(question), &self.reviewer(question), step);
        match question {
            Question::Worker => {
                let agents: Vec<_> = self.free_agents().map(|pane| pane.id).collect();
                self.preset.worker = neighbour(&agents, &choice.worker, step);
            }
            Question::Reviewer => self.reviewer = other_reviewer(),
            Question::SecondReviewer => self.second_reviewer = other_reviewer(),
            Question::Cycles => {
                self.preset.max_cycles = Some(choice.max_cycles.saturating_add_signed(step).clamp(1, MOST_CYCLES));
            }
            Question::Evidence => self.preset.no_evidence ^= true,
            Question::Commands => self.preset.allow_commands ^= true,
        }
    }
}

/// The item that many places on, going round at the ends.
pub fn neighbour<T: PartialEq + Clone>(items: &[T], current: &T, step: i32) -> Option<T> {
    let position = items.iter().position(|item| item == current)? as i32;
    items.get((position + step).rem_euclid(items.len() as i32) as usize).cloned()
}
