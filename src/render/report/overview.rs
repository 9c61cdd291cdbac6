//! The whole story of a loop, as `loop report` and `cross-review-loop.md` tell it.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::cost::Cost;
use super::story::{OtherLoop, Story};
use super::{markdown, public};
use crate::model::change::RuleFiles;
use crate::model::coverage::Unshown;
use crate::model::id::{FindingId, SeatId};
use crate::model::policy::Policy;
use crate::model::price::Prices;
use crate::model::review::{Severity, Verdict};
use crate::model::seat::Role;
use crate::model::source::{Author, Source, Thread};
use crate::redact::Masked;
use crate::rules::machine::Loop;
use crate::rules::machine::history::{Cycle, Round, Steering};
use crate::rules::machine::ledger::{Change, Finding, SignedRemark, Subject, Tally};
use crate::rules::machine::setup::FOLDER;
use crate::rules::protocol::UnderReview;
use crate::rules::standing::check::Check;

/// All that there is to say about one loop.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    #[serde(skip)]
    pub(super) state: &'a Loop,
    id: &'a str,
    status: &'static str,
    stop_reason: Option<String>,
    next_step: Option<String>,
    task: Option<&'a str>,
    base: Option<&'a str>,
    base_commit: Option<&'a str>,
    /// The tree of the latest review.
    tree: Option<&'a str>,
    /// The commit that was checked out then, or a later one that holds just those files.
    commit: Option<String>,
    /// The tree is that commit's own.
    committed: bool,
    changed_since_pass: Option<Vec<String>>,
    /// How the loop's branch stands now, as `loop check` would say.
    pub(super) check: Option<Check>,
    /// The branch's other loops, oldest first.
    other_loops: Vec<OtherLoop>,
    /// The changed files that the latest review did not show in full.
    unshown: &'a [Unshown],
    artifacts: &'a Path,
    policy: &'a Policy,
    worktree_overrides: &'a [String],
    /// The project's rules that the latest review quoted, and those that it only named.
    rules: &'a RuleFiles,
    caveats: Vec<String>,
    worker: String,
    required_reviewers: Vec<String>,
    optional_reviewers: Vec<String>,
    cycles: Vec<CycleView<'a>>,
    /// Findings at one place are in one group.
    findings: Vec<Vec<FindingView<'a>>>,
    /// The project's checks that have passed on the files of the latest review.
    passed_checks: Vec<String>,
    validation: Option<&'a str>,
    /// The commands that failed in the turns of the worker's latest report, and did not succeed later in them.
    pub(super) failed_commands: Vec<FailedCommand<'a>>,
    steering: &'a [Steering],
    pub(super) cost: Cost,
}

/// A command of the worker's, by its transcript.
#[derive(Serialize, JsonSchema)]
pub(super) struct FailedCommand<'a> {
    pub line: &'a str,
    pub exit: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CycleView<'a> {
    number: u32,
    /// The cycle's reviewers judged just the fixes since the cycle before.
    fixes_only: bool,
    ready_signal: Option<&'a str>,
    ready_assisted: bool,
    #[serde(flatten)]
    tally: Tally,
    rounds: Vec<RoundView<'a>>,
    sent: &'a [FindingId],
    fix_summary: Option<String>,
    validation: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct RoundView<'a> {
    void: bool,
    changed: &'a [String],
    #[serde(rename = "failedChecks")]
    failed_checks: Vec<String>,
    verdicts: Vec<VerdictView>,
    skipped: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct VerdictView {
    reviewer: SeatId,
    verdict: Verdict,
    blocking: usize,
    /// The reviewer found fault, but nothing that blocks.
    excused: bool,
    assisted: bool,
    /// Relative to the worktree.
    answer: String,
}

#[derive(Serialize, JsonSchema)]
struct FindingView<'a> {
    id: FindingId,
    subject: Subject,
    severity: Severity,
    location: Option<&'a str>,
    /// Who raised it last, or the person or check that it comes from.
    from: Author,
    /// Its thread on the pull request, if a teammate raised it.
    thread: Option<&'a Thread>,
    #[serde(rename = "fate")]
    #[schemars(extend("enum" = ["open", "fixed", "disputed", "cannot-fix", "needs-human", "waived", "closed"]))]
    status: &'static str,
    #[serde(rename = "duplicateOf")]
    duplicate_of: Option<FindingId>,
    blocks: bool,
    history: Vec<StepView<'a>>,
}

/// One thing that happened to a finding.
#[derive(Serialize, JsonSchema)]
pub struct StepView<'a> {
    pub cycle: u32,
    pub what: String,
    #[schemars(with = "String")]
    pub by: Actor,
    pub words: Option<&'a str>,
}

/// Who took a step.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Reviewers,
    #[serde(rename = "person")]
    User,
    #[serde(untagged)]
    Seat(SeatId),
    /// A check or a teammate.
    #[serde(untagged)]
    Other(Author),
}

impl From<Author> for Actor {
    fn from(author: Author) -> Self {
        match author {
            Author::Reviewer(seat) => Self::Seat(seat),
            Author::User => Self::User,
            Author::Check | Author::Team => Self::Other(author),
        }
    }
}

impl<'a> Overview<'a> {
    pub fn of(state: &'a Loop) -> Self {
        let names = |role| state.seats().iter().filter(|seat| seat.role == role).map(ToString::to_string).collect();
        let (base, snapshot) = (
            state.setup().base_commit.as_ref(),
            state.snapshot().filter(|_| state.under_review() == UnderReview::Change),
        );
        let places = state.ledger().by_place(|_| true);
        Self {
            state,
            id: state.id(),
            status: state.status(),
            stop_reason: state.stop_reason(),
            next_step: state.next_step(),
            task: state.task(),
            base: base.map(|base| base.name.as_str()).or(state.setup().base.as_deref()),
            base_commit: base.map(|base| base.commit.as_str()),
            tree: snapshot.map(|snapshot| snapshot.tree.as_str()),
            commit: snapshot.and_then(|snapshot| snapshot.head.clone()),
            committed: snapshot.is_some_and(|snapshot| snapshot.committed),
            changed_since_pass: None,
            check: None,
            other_loops: Vec::new(),
            unshown: state.unshown(),
            artifacts: &state.setup().artifacts,
            policy: state.policy(),
            worktree_overrides: &state.setup().worktree_overrides,
            rules: &state.setup().rules,
            caveats: state.caveats(),
            worker: state.name(SeatId::WORKER),
            required_reviewers: names(Role::Required),
            optional_reviewers: names(Role::Optional),
            cycles: state.cycles().iter().map(|it| cycle(state, it)).collect(),
            findings: places
                .into_iter()
                .map(|place| place.into_iter().map(|it| finding(state, it)).collect())
                .collect(),
            validation: state.report_for(u32::MAX).and_then(|report| report.validation.as_deref()),
            passed_checks: state.passed_checks().into_iter().map(masked).collect(),
            failed_commands: failed_commands(state),
            steering: state.steering(),
            cost: Cost::of(state, &Prices::new()),
        }
    }

    /// Adds how the branch stands now, and its other loops.
    pub fn with(self, story: &Story) -> Self {
        let unpassed = story.check.as_ref().filter(|check| self.state.has_passed() && !check.passes());
        Self {
            changed_since_pass: unpassed.map(|check| check.changed.clone()),
            committed: self.committed || story.commit.is_some(),
            commit: story.commit.clone().or(self.commit),
            check: story.check.clone(),
            other_loops: story.other_loops(self.state),
            ..self
        }
    }

    /// Estimates the dollars that agents did not report.
    pub fn priced(self, prices: &Prices) -> Self {
        Self { cost: Cost::of(self.state, prices), ..self }
    }

    /// `cross-review-loop.md`.
    pub fn log(&self) -> anyhow::Result<String> {
        markdown("log.md", self)
    }
}

fn masked(command: &str) -> String {
    Masked::from(command).into()
}

fn failed_commands(state: &Loop) -> Vec<FailedCommand<'_>> {
    let Some(log) = state.report_for(u32::MAX).and_then(|report| report.commands.as_ref()) else { return Vec::new() };
    let mut failed: Vec<FailedCommand<'_>> = Vec::new();
    for command in &log.commands {
        let Some(exit) = command.exit else { continue };
        failed.retain(|earlier| earlier.line != command.line);
        if exit != 0 {
            failed.push(FailedCommand { line: &command.line, exit });
        }
    }
    failed
}

fn cycle<'a>(state: &'a Loop, cycle: &'a Cycle) -> CycleView<'a> {
    let (opening, fix) = (state.report_for(cycle.number), cycle.fixes.last());
    CycleView {
        number: cycle.number,
        fixes_only: cycle.fixes_only,
        ready_signal: opening.and_then(|report| report.signal.as_deref()),
        ready_assisted: opening.is_some_and(|report| report.assisted),
        tally: state.ledger().tally(cycle.number),
        rounds: cycle.rounds.iter().map(|it| round(state, it)).collect(),
        sent: &cycle.sent,
        fix_summary: fix.map(|report| report.summary()),
        validation: fix.or(opening).and_then(|report| report.validation.as_deref()),
    }
}

fn round<'a>(state: &Loop, round: &'a Round) -> RoundView<'a> {
    let verdicts = round.judgements.iter().map(|judgement| VerdictView {
        reviewer: judgement.reviewer,
        verdict: judgement.said(),
        blocking: judgement.blocking,
        excused: judgement.excused,
        assisted: judgement.assisted,
        answer: format!("{FOLDER}/{}/{}", state.id(), judgement.answer),
    });
    RoundView {
        void: round.void,
        changed: &round.changed,
        failed_checks: round
            .checks
            .iter()
            .filter(|run| run.failure.is_some())
            .map(|run| masked(&run.command))
            .collect(),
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
        from: public::raiser(finding),
        thread: finding.source.thread(),
        status: finding.status().name(),
        duplicate_of: finding.original(),
        blocks: finding.blocks(state.policy()),
        history: history(finding),
    }
}

pub fn history(finding: &Finding) -> Vec<StepView<'_>> {
    fn raised<'a>(cycle: u32, what: &'static str, said: &'a SignedRemark) -> StepView<'a> {
        StepView { cycle, what: what.to_owned(), by: said.reviewer.into(), words: Some(&said.remark.text) }
    }
    let worker = Actor::Seat(SeatId::WORKER);
    let steps = finding.history.iter().map(|step| {
        let (what, by, words) = match &step.change {
            Change::RaisedAgain(said) => return raised(step.cycle, "raised again", said),
            Change::Answered { reason: None, .. } => ("not mentioned, so taken as fixed".into(), worker, None),
            Change::Answered { disposition, reason } => (disposition.name().into(), worker, reason.as_deref()),
            Change::Duplicate { of } => (format!("a duplicate of {of}"), worker, None),
            Change::Stands { with } => (format!("stands with {with}"), Actor::Reviewers, None),
            Change::Waived { reason, by: None } => ("waived".into(), Actor::User, Some(reason.as_str())),
            Change::Waived { reason, by: Some(id) } => {
                (format!("waived earlier, as {id}"), Actor::User, Some(reason.as_str()))
            }
            Change::Unwaived => ("its waiver no longer holds".into(), Actor::User, None),
            Change::Upheld { reason } => ("upheld".into(), Actor::User, reason.as_deref().filter(|it| !it.is_empty())),
            Change::Closed if matches!(finding.source, Source::Check(_)) => {
                ("passes now, so closed".into(), Author::Check.into(), None)
            }
            Change::Reopened => ("open again, since no reviewed fix holds".into(), Actor::Reviewers, None),
            Change::Kept => ("not raised again, but nothing has changed".into(), Actor::Reviewers, None),
            Change::Closed => ("not raised again, so closed".into(), Actor::Reviewers, None),
        };
        StepView { cycle: step.cycle, what, by, words }
    });
    let what = if finding.first.round == 0 && finding.first.reviewer.seat().is_some() {
        "raised in an earlier loop"
    } else {
        "raised"
    };
    std::iter::once(raised(finding.cycle, what, &finding.first)).chain(steps).collect()
}
