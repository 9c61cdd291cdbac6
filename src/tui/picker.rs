//! The six decisions that set up a loop, with their defaults.

use std::path::PathBuf;

use super::discovery::{Discovery, FoundPane, WorktreeDefaults};
use crate::config::Overrides;
use crate::config::SeatSpec;
use crate::model::id::PaneId;

const MOST_CYCLES: u32 = 99;

/// One question of the picker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PickerField {
    Worker,
    Reviewer,
    SecondReviewer,
    Cycles,
    Evidence,
    Commands,
}

impl PickerField {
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

/// The answers. A reviewer that is `None` is left to the settings.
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
    /// Puts the answers in place of what the flags said.
    pub fn apply(&self, flags: &mut Overrides) {
        for (key, seat) in [("reviewers", &self.reviewer), ("optional_reviewers", &self.optional_reviewer)] {
            if let Some(seat) = seat {
                flags.set(key, vec![seat.as_str()]);
            }
        }
        flags.set("max_cycles", self.max_cycles);
        flags.set("evidence", self.evidence);
        flags.set("allow_commands", self.allow_commands);
    }
}

/// Who could review.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReviewerOption {
    Nobody,
    Configured(Vec<SeatSpec>),
    New(String),
    Pane(PaneId),
}

impl ReviewerOption {
    fn seat(&self) -> Option<String> {
        match self {
            Self::Nobody | Self::Configured(_) => None,
            Self::New(runner) => Some(format!("new:{runner}")),
            Self::Pane(id) => Some(id.to_string()),
        }
    }
}

/// Keeps only the answers that the user has changed, so the others follow the worker's settings as panes come and go.
#[derive(Debug, Default)]
pub struct Picker {
    /// `None` until the first look at tmux.
    pub found: Option<Discovery>,
    preset: Preset,
    /// Only the agents in this worktree are offered.
    pub within: Option<PathBuf>,
    reviewer: Option<ReviewerOption>,
    second_reviewer: Option<ReviewerOption>,
}

impl Picker {
    pub fn new(preset: Preset) -> Self {
        Self { preset, ..Self::default() }
    }

    pub fn within(root: PathBuf, worker: Option<PaneId>) -> Self {
        Self { within: Some(root), ..Self::new(Preset { worker, ..Preset::default() }) }
    }

    pub fn panes(&self) -> &[FoundPane] {
        self.found.as_ref().map_or(&[], |found| &found.panes)
    }

    fn free_agents(&self) -> impl Iterator<Item = &FoundPane> {
        let is_offered = |it: &WorktreeDefaults| self.within.as_ref().is_none_or(|root| *root == it.root);
        self.panes().iter().filter(move |pane| pane.worktree.as_ref().is_some_and(is_offered) && pane.serves.is_none())
    }

    /// The chosen worker, or else the first agent in the user's own worktree.
    pub fn worker(&self) -> Option<&FoundPane> {
        let here = self.found.as_ref()?.here.as_ref();
        let is_here = |pane: &FoundPane| pane.worktree.as_ref().map(|it| &it.root) == here;
        self.free_agents().min_by_key(|pane| (Some(pane.id) != self.preset.worker, !is_here(pane)))
    }

    fn worktree(&self) -> Option<&WorktreeDefaults> {
        self.worker()?.worktree.as_ref()
    }

    /// The answers to one question, the default first. A pane that the user has not named is never the default, since a
    /// reviewer's pane is reset.
    pub fn options(&self, field: PickerField) -> Vec<ReviewerOption> {
        let (Some(worker), Some(worktree), Some(found)) = (self.worker(), self.worktree(), &self.found) else {
            return Vec::new();
        };
        let is_first = field == PickerField::Reviewer;
        let configured = match &self.preset.optional_reviewers {
            _ if is_first => &worktree.reviewers,
            named if !named.is_empty() => named,
            _ => &worktree.optional_reviewers,
        };
        let mut options = Vec::new();
        if !configured.is_empty() {
            options.push(ReviewerOption::Configured(configured.clone()));
        }
        if is_first {
            options.push(ReviewerOption::New(worker.program.clone()));
        } else if configured.is_empty() {
            options.push(ReviewerOption::Nobody);
        }
        let taken = (!is_first).then(|| self.reviewer(PickerField::Reviewer));
        let beside = self.free_agents().filter(|pane| {
            let same_worktree = pane.worktree.as_ref().is_some_and(|it| it.root == worktree.root);
            same_worktree && pane.id != worker.id && (is_first || pane.program != worker.program)
        });
        options
            .extend(beside.map(|pane| ReviewerOption::Pane(pane.id)).filter(|option| Some(option) != taken.as_ref()));
        options
            .extend(found.runners.iter().filter(|&runner| *runner != worker.program).cloned().map(ReviewerOption::New));
        options
    }

    pub fn reviewer(&self, field: PickerField) -> ReviewerOption {
        let chosen = if field == PickerField::Reviewer { &self.reviewer } else { &self.second_reviewer };
        let options = self.options(field);
        chosen.as_ref().filter(|it| options.contains(it)).or(options.first()).cloned().unwrap_or(ReviewerOption::Nobody)
    }

    /// The targets of the panes whose conversations will be cleared.
    pub fn resets(&self) -> Vec<String> {
        let target = |seat: &SeatSpec| if let SeatSpec::Pane(target) = seat { Some(target.clone()) } else { None };
        let targets = |field| match self.reviewer(field) {
            ReviewerOption::Pane(id) => vec![id.to_string()],
            ReviewerOption::Configured(seats) => seats.iter().filter_map(target).collect(),
            ReviewerOption::Nobody | ReviewerOption::New(_) => Vec::new(),
        };
        [PickerField::Reviewer, PickerField::SecondReviewer].into_iter().flat_map(targets).collect()
    }

    /// The worker's pane, and the panes that will be reset.
    pub fn involved(&self) -> Vec<&FoundPane> {
        let resets = self.resets();
        self.worker().into_iter().chain(self.panes().iter().filter(|it| resets.contains(&it.id.to_string()))).collect()
    }

    /// Whether the settings have decided this field, and no flag exists to override them.
    pub fn is_settled(&self, field: PickerField) -> bool {
        self.worktree().is_some_and(|worktree| match field {
            PickerField::Evidence => !worktree.policy.evidence,
            PickerField::Commands => worktree.policy.allow_commands,
            _ => false,
        })
    }

    pub fn choice(&self) -> Option<Choice> {
        let policy = &self.worktree()?.policy;
        Some(Choice {
            worker: self.worker()?.id,
            reviewer: self.reviewer(PickerField::Reviewer).seat(),
            optional_reviewer: self.reviewer(PickerField::SecondReviewer).seat(),
            max_cycles: self.preset.max_cycles.unwrap_or(policy.max_cycles),
            evidence: policy.evidence && !self.preset.no_evidence,
            allow_commands: policy.allow_commands || self.preset.allow_commands,
        })
    }

    /// Takes the next answer, or with -1 the one before.
    pub fn change(&mut self, field: PickerField, step: i32) {
        let Some(choice) = self.choice().filter(|_| !self.is_settled(field)) else { return };
        let other_reviewer = || neighbour(&self.options(field), &self.reviewer(field), step);
        match field {
            PickerField::Worker => {
                let agents: Vec<_> = self.free_agents().map(|pane| pane.id).collect();
                self.preset.worker = neighbour(&agents, &choice.worker, step);
            }
            PickerField::Reviewer => self.reviewer = other_reviewer(),
            PickerField::SecondReviewer => self.second_reviewer = other_reviewer(),
            PickerField::Cycles => {
                self.preset.max_cycles = Some(choice.max_cycles.saturating_add_signed(step).clamp(1, MOST_CYCLES));
            }
            PickerField::Evidence => self.preset.no_evidence ^= true,
            PickerField::Commands => self.preset.allow_commands ^= true,
        }
    }
}

/// The item that many places on, going round at the ends.
pub fn neighbour<T: PartialEq + Clone>(items: &[T], current: &T, step: i32) -> Option<T> {
    let position = items.iter().position(|item| item == current)? as i32;
    items.get((position + step).rem_euclid(items.len() as i32) as usize).cloned()
}
