//! The rows of the first screen: the loops gathered by branch, and what comes next on each.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::app::{App, Page};
use crate::app::survey::Survey;
use crate::model::seat::Role;
use crate::model::text::excerpt;
use crate::render::report::status::{Status, StatusKind};
use crate::rules::machine::progress::Phase;
use crate::store::Store;
use crate::store::summary::{LoopList, LoopSummary};

/// One branch of one repository. Loops are given by their index in the list of all.
#[derive(Debug, Clone)]
pub struct Branch {
    /// The name of its repository.
    pub project: String,
    /// Latest first.
    pub loops: Vec<usize>,
    /// The loop that speaks for it: one that needs the user, else one that runs, else the latest.
    pub lead: usize,
    /// Changes when a loop of its repository does something that may change a standing.
    pub stamp: u64,
}

/// A survey, or why there is none.
#[derive(Debug, Clone, PartialEq)]
pub struct Surveyed {
    pub survey: Result<Survey, String>,
    /// Changes with the files, the refs and the stamp.
    pub version: u64,
}

/// What the user can set going on a branch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NextStep {
    Decide,
    Resume,
    Fix,
    /// With the loop whose headless reviewers are asked again, if the branch was last reviewed that way.
    Review(Option<String>),
}

/// Those that need the user come first, then those that run, and each kind latest first.
pub fn gather(list: &LoopList) -> Vec<Branch> {
    let (mut groups, mut stamps) = (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::<_, DefaultHasher>::new());
    for (index, (store, summary)) in list.loops.iter().enumerate() {
        let (status, repository) = (&summary.status, repository(store, summary));
        let detached = status.branch.is_none().then_some(&status.worktree);
        groups.entry((repository, &status.branch, &status.target, detached)).or_default().push(index);
        // A running loop saves its state far more often than its findings or passes change.
        let saved = summary.has_ended().then_some(summary.updated_at);
        let facts = (&status.id, status.phase.name(), status.cycle, status.blocking_findings_open, saved);
        facts.hash(stamps.entry(repository).or_default());
    }
    let rank = |&index: &usize| {
        let summary = &list.loops[index].1;
        (!summary.status.kind.needs_user(), summary.has_ended(), index)
    };
    let branch = |((repository, ..), loops): ((&Path, _, _, _), Vec<usize>)| {
        let (lead, stamp) = (loops.iter().copied().min_by_key(rank)?, stamps.get(repository)?.finish());
        Some(Branch { project: project(repository), lead, loops, stamp })
    };
    let mut branches: Vec<_> = groups.into_iter().filter_map(branch).collect();
    branches.sort_by_key(|branch| rank(&branch.lead));
    branches
}

fn repository<'a>(store: &'a Store, summary: &'a LoopSummary) -> &'a Path {
    let shared = store.git_folder().filter(|_| !store.folder().starts_with(summary.status.worktree.join(".loop")));
    shared.unwrap_or(&summary.status.worktree)
}

/// `api` for the git folder `api/.git`, and for the bare `api.git`.
fn project(repository: &Path) -> String {
    let mut names = repository.iter().rev().map(|name| name.to_string_lossy());
    excerpt(names.find(|name| !matches!(&**name, ".git" | ".bare")).unwrap_or_default().trim_end_matches(".git"), 40)
}

impl App {
    /// The name that the loop's branch has now.
    pub fn branch_name(&self, status: &Status) -> String {
        let now = self.survey(&status.id).and_then(|survey| survey.branch.as_ref());
        status.target.as_ref().or(now).or(status.branch.as_ref()).map_or("(detached)".to_owned(), String::clone)
    }

    pub fn lead(&self, branch: &Branch) -> &LoopSummary {
        &self.all()[branch.lead].1
    }

    /// The branch of the open loop, or the selected one.
    pub fn branch(&self) -> Option<&Branch> {
        self.branches.get(self.opened_branch.or(self.listing_of(Page::Branches).current())?)
    }

    pub fn branch_of(&self, id: &str) -> Option<usize> {
        let index = self.all().iter().position(|(_, summary)| summary.status.id == id)?;
        self.branches.iter().position(|branch| branch.loops.contains(&index))
    }

    pub fn survey(&self, loop_id: &str) -> Option<&Survey> {
        self.surveys.get(loop_id)?.survey.as_ref().ok()
    }

    /// The kind of a listed loop, with what is known of its branch. `None` for a pass that may or may not still hold.
    pub fn kind(&self, status: &Status) -> Option<StatusKind> {
        match (status.kind, self.survey(&status.id).and_then(|survey| survey.subject.as_ref())) {
            (StatusKind::Clean, check) => Some(if check?.passes() { StatusKind::Clean } else { StatusKind::Stale }),
            (StatusKind::Findings | StatusKind::Settled, Some(check)) => {
                Some(if check.findings.is_empty() { StatusKind::Settled } else { StatusKind::Findings })
            }
            (kind, _) => Some(kind),
        }
    }

    pub fn next_step(&self) -> Option<NextStep> {
        let (branch, detail) = (self.branch()?, self.current()?);
        let lead = self.lead(branch);
        let is_lead = lead.status.id == detail.state.id();
        match lead.status.kind {
            StatusKind::Escalated => return (is_lead && self.page != Page::Escalation).then_some(NextStep::Decide),
            StatusKind::Dead | StatusKind::Paused => return (is_lead && detail.can_resume).then_some(NextStep::Resume),
            _ if !lead.has_ended() => return None,
            _ => {}
        }
        let survey = self.survey(detail.state.id()).filter(|it| !it.files.passes() && lead.status.target.is_none())?;
        let statuses = branch.loops.iter().map(|&index| &self.all()[index].1.status);
        let last =
            statuses.filter(|it| matches!(it.protocol.as_str(), "review" | "quick")).find(|it| !it.seats.is_empty());
        let headless = last.filter(|it| it.seats.iter().all(|seat| seat.pane_id.is_none()));
        Some(match survey.files.findings.is_empty() || (survey.is_worth_a_review && headless.is_some()) {
            true => NextStep::Review(headless.map(|it| it.id.clone())),
            false => NextStep::Fix,
        })
    }
}

/// Who has to act for the branch to get on, if anyone has.
pub fn turn(lead: &LoopSummary, survey: Option<&Survey>) -> Option<&'static str> {
    let status = &lead.status;
    let has_worker = status.seats.iter().any(|seat| seat.role == Role::Worker);
    match status.kind {
        StatusKind::Running | StatusKind::RateLimited => Some(match status.phase {
            Phase::Testing => "checks",
            Phase::Preparing | Phase::Fixing | Phase::Closing if has_worker => "worker",
            _ => "reviewers",
        }),
        kind if kind.needs_user() || kind == StatusKind::Paused => Some("you"),
        _ => survey.filter(|survey| !survey.files.passes()).map(|_| "you"),
    }
}
