//! How a loop ends, and the words that say why and what to do next.

use serde::{Deserialize, Serialize};

use super::ledger::Finding;
use super::progress::{Phase, Progress};
use super::self_start::StepBack;
use super::state::Loop;
use crate::model::coverage;
use crate::model::event::{EventKind, NoticeKind};
use crate::model::id::{FindingId, SeatId};
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list, span};
use crate::model::turn::Failure;
use crate::model::wording::{Audience, Circumstances, Commands};
use crate::rules::protocol::UnderReview;

/// How a loop ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome<'a> {
    Clean,
    Escalated(&'a Reason),
}

/// Why a loop ended without a pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    CycleLimit,
    /// The rounds of a plan review are spent.
    Deadlock,
    /// A panel has agreed on findings, or could not agree.
    Findings,
    DisputeRejected(Vec<FindingId>),
    /// The worker has disputed findings that a person raised or upheld.
    PersonDisputed(Vec<FindingId>),
    /// The worker answered `cannot-fix` or `needs-human`.
    Stuck(Vec<FindingId>),
    NoProgress,
    /// The reviewers that raised these have failed since, so nobody has checked the worker's answer.
    AuthorFailed(Vec<FindingId>),
    /// A review of just the fixes has found fault.
    FixesRejected,
    Blocked(SeatId),
    /// These tracked files were withheld, and nothing else stands in the way.
    Withheld(Vec<String>),
    Stale(Vec<String>),
    /// These paths changed while a panel ran that found nothing.
    ChangedDuringPanel(Vec<String>),
    /// The work in these paths was undone during a review.
    WorkVanished(Vec<String>),
    /// Nothing differs from the base.
    EmptyChange,
    SeatFailed(SeatId, Failure),
    #[serde(rename = "no-fingerprint")]
    NoSnapshot(String),
    TimeCap,
    TokenCap,
    /// It started by itself, and has given way.
    SteppedBack(StepBack),
    /// With the reason for which it had escalated before, if it had.
    Stopped(#[serde(skip)] Option<Box<Reason>>),
}

impl Reason {
    /// Whether the reviews ran and the work was found wanting, as opposed to the loop being cut short.
    pub fn is_about_the_work(&self) -> bool {
        !matches!(
            self,
            Self::SeatFailed(..)
                | Self::NoSnapshot(_)
                | Self::EmptyChange
                | Self::TimeCap
                | Self::TokenCap
                | Self::SteppedBack(_)
                | Self::Stopped(_)
        )
    }
}

impl Loop {
    pub(super) fn end_clean(&mut self) {
        self.requests.clear();
        self.end(Progress::Clean);
    }

    /// Ends the loop so that it cannot be resumed.
    pub(super) fn end_for_good(&mut self, reason: Reason) {
        self.end(Progress::Over(reason));
    }

    /// Whether it is a review with no worker, whose result is its findings.
    pub fn ended_with_findings(&self) -> bool {
        self.progress == Progress::Over(Reason::Findings)
    }

    /// Hands the findings to the user.
    pub(super) fn refer(&mut self, reason: Reason) {
        self.end(Progress::Deciding(reason));
    }

    /// Open requests stay, so that a resumed loop takes the answers that arrive meanwhile.
    pub(super) fn escalate(&mut self, reason: Reason) {
        self.end(self.progress.interrupted(reason));
    }

    fn end(&mut self, progress: Progress) {
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.completed_at = Some(self.now);
        }
        self.progress = progress;
        let (event, notice) = match self.outcome() {
            // Nobody waits for a loop that started by itself.
            Some(Outcome::Clean) => (EventKind::Clean, (!self.is_unattended()).then_some(NoticeKind::Clean)),
            Some(Outcome::Escalated(Reason::SteppedBack(_))) => (EventKind::Escalated, None),
            // Whoever stops a loop needs no telling.
            Some(Outcome::Escalated(Reason::Stopped(_))) => (EventKind::Escalated, None),
            _ => (EventKind::Escalated, Some(NoticeKind::Escalated)),
        };
        self.log_plan_resolution();
        let reason = self.stop_reason().unwrap_or_default();
        self.log(event, reason.clone());
        if let Some(notice) = notice {
            self.notify(notice, reason);
        }
    }

    /// Why the loop ended, with the opening words of each side on the findings at issue.
    pub fn stop_reason(&self) -> Option<String> {
        let mut sentences =
            self.describe_outcome(&User(self), |reason| self.both_sides(&self.findings_at_issue(reason)))?;
        sentences.extend(coverage::sentences(self.unshown()));
        sentences.extend(self.caveats());
        Some(sentences.join(" "))
    }

    /// Why the loop ended, for a screen that shows the findings and the unshown files itself.
    pub fn brief_stop_reason(&self) -> Option<String> {
        let mut sentences = self.describe_outcome(&User(self), |_| String::new())?;
        sentences.extend(self.caveats());
        Some(sentences.join(" "))
    }

    /// Why the loop ended, sentence by sentence. While it runs, there are only the unshown files and the caveats.
    pub fn outcome_sentences(&self, audience: &dyn Audience) -> Vec<String> {
        let mut sentences = self.describe_outcome(audience, |_| String::new()).unwrap_or_default();
        sentences.extend(coverage::sentences(self.unshown()));
        sentences.extend(self.caveats_for(audience));
        sentences
    }

    fn findings_at_issue(&self, reason: &Reason) -> Vec<FindingId> {
        match reason {
            Reason::Deadlock | Reason::NoProgress => self.blocking().map(|finding| finding.id).collect(),
            Reason::DisputeRejected(ids)
            | Reason::PersonDisputed(ids)
            | Reason::Stuck(ids)
            | Reason::AuthorFailed(ids) => ids.clone(),
            Reason::Stopped(Some(before)) => self.findings_at_issue(before),
            _ => Vec::new(),
        }
    }

    fn describe_outcome(&self, audience: &dyn Audience, quotes: impl Fn(&Reason) -> String) -> Option<Vec<String>> {
        let mut sentences = match self.outcome()? {
            Outcome::Clean => self.why_clean(),
            Outcome::Escalated(reason) => vec![self.why_escalated(reason, audience) + &quotes(reason)],
        };
        for (seat, failure) in self.round().iter().flat_map(|round| &round.skipped) {
            let (name, failure) = (audience.seat_name(*seat), audience.quote(&failure.to_string()));
            sentences.push(format!("Optional {name} was skipped: it {failure}."));
        }
        let kept = self.blocking().filter(|it| it.is_kept() && !it.has_person_behind());
        let (kept, unchecked): (Vec<_>, Vec<_>) = kept.partition(|finding| finding.source.is_review());
        let [kept, unchecked] = [kept, unchecked].map(|all| Vec::from_iter(all.iter().map(|finding| finding.id)));
        if !unchecked.is_empty() {
            sentences.push(format!(
                "Only a run of its check or a waiver closes {}, and the checks were left out.",
                list(&unchecked)
            ));
        }
        if !kept.is_empty() {
            let rule = "a finding closes only after an edit, a dispute or, if it is about validation, a new report";
            sentences.push(format!("No reviewer raised {} again, but {rule}.", list(&kept)));
        }
        let aside = self.ledger.ids(|finding| finding.is_live() && finding.is_aside);
        if !aside.is_empty() {
            sentences.push(format!("Still open on the branch, outside this review: {}.", list(&aside)));
        }
        Some(sentences)
    }

    /// A sentence for each thing that makes the loop's result weaker evidence.
    pub fn caveats(&self) -> Vec<String> {
        self.caveats_for(&User(self))
    }

    fn caveats_for(&self, audience: &dyn Audience) -> Vec<String> {
        let mut sentences = Vec::new();
        for seat in &self.seats {
            if let Some(why) = &seat.fallback {
                sentences.push(format!(
                    "{} gives weaker evidence: {}.",
                    audience.seat_name(seat.id),
                    audience.quote(why)
                ));
            }
        }
        if !self.setup.agent_flags.is_empty() {
            sentences.push(format!("The agent that started the loop chose {}.", self.setup.agent_flags.join(" ")));
        }
        sentences
    }

    fn why_clean(&self) -> Vec<String> {
        let cycle = self.cycle();
        let mut sentences = vec![match self.round() {
            None => "No finding stands.".to_owned(),
            Some(round) if self.accepted_at.is_some() => {
                let withheld = round.coverage.withheld_tracked();
                let unseen = format!(", and with it what no reviewer saw: {}", list(&withheld));
                format!(
                    "The user accepted the work as reviewed in cycle {cycle}{}.",
                    if withheld.is_empty() { "" } else { &unseen }
                )
            }
            Some(round) if round.judgements.iter().any(|it| it.excused) => {
                format!("No finding of cycle {cycle} blocks the work.")
            }
            Some(_) if self.is_fixes_only() => format!("Every required reviewer passed the fixes in cycle {cycle}."),
            Some(_) => match self.under_review() {
                UnderReview::Change => format!("Every required reviewer passed the work in cycle {cycle}."),
                UnderReview::Plan(_) => format!("Every reviewer approved the plan in round {cycle}."),
            },
        }];
        if let Some(full) = self.cycles.iter().rfind(|it| !it.fixes_only).filter(|_| self.is_fixes_only()) {
            let number = full.number;
            sentences.push(format!(
                "It ended by a finish: cycle {number} left only minor findings, and just what changed since was reviewed."
            ));
        }
        for seat in self.round().map_or(&[][..], |round| &round.accepted_passes) {
            sentences.push(format!("The user accepted a pass that {seat} did not confirm."));
        }
        let assisted =
            self.round().into_iter().flat_map(|round| &round.judgements).filter(|judgement| judgement.assisted);
        sentences
            .extend(assisted.map(|judgement| format!("The user had typed into the review of {}.", judgement.reviewer)));
        for (inherited, words) in [(false, "The user waived"), (true, "Earlier waivers cover")] {
            let waived = self.ledger.ids(|it| it.waiver().is_some() && it.inherited_waiver().is_some() == inherited);
            if !waived.is_empty() {
                sentences.push(format!("{words} {}.", list(&waived)));
            }
        }
        let excused = self
            .ledger
            .ids(|finding| finding.is_live() && !finding.is_aside && finding.severity() != Severity::StyleOnly);
        if !excused.is_empty() {
            let nits = self.policy.nit_cycles.map(|cycles| format!(" --nit-cycles {cycles}")).unwrap_or_default();
            let choice = format!("--block-on {}{nits}", self.policy.block_on);
            sentences.push(format!("Left open under {choice}: {}.", list(&excused)));
        }
        sentences
    }

    fn why_escalated(&self, reason: &Reason, audience: &dyn Audience) -> String {
        let open = || self.blocking().map(|finding| finding.id).collect::<Vec<_>>();
        match reason {
            Reason::CycleLimit if open().is_empty() => {
                format!("The last cycle ({}) is spent, and no finding blocks any more.", self.cycle())
            }
            Reason::CycleLimit if self.is_held_by_check() => {
                format!("In the last cycle ({}) a check failed, so no reviewer was asked.", self.cycle())
            }
            Reason::CycleLimit => {
                let findings = count(open().len(), "blocking finding");
                format!("The last cycle ({}) ended with {findings} open.", self.cycle())
            }
            Reason::Deadlock => format!("The plan is in deadlock after {}.", count(self.cycle() as usize, "round")),
            Reason::Findings if self.is_list() && open().is_empty() => "No added finding blocks.".to_owned(),
            Reason::Findings if self.is_list() => {
                format!("This is no review, but a list of findings that people added. Blocking: {}.", list(&open()))
            }
            Reason::Findings if self.is_held_by_check() => "A check failed, so no reviewer was asked.".to_owned(),
            Reason::Findings => format!("The review ended with {} open.", count(open().len(), "blocking finding")),
            Reason::FixesRejected => format!("The review of the fixes left {} open.", list(&open())),
            Reason::AuthorFailed(ids) => {
                format!(
                    "The reviewer that raised {} has failed since, and has not seen the worker's answer.",
                    list(ids)
                )
            }
            Reason::DisputeRejected(ids) => {
                let is_reviewers = |id: &FindingId| self.ledger.get(*id).is_some_and(|it| it.source.is_review());
                let answer = if ids.iter().all(is_reviewers) { "a reviewer insists" } else { "that does not close it" };
                format!("The worker disputed {}, and {answer}.", list(ids))
            }
            Reason::PersonDisputed(ids) => {
                format!("The worker disputed {}, which only the user can settle.", list(ids))
            }
            Reason::Stuck(ids) => format!("The worker needs the user for {}.", list(ids)),
            Reason::NoProgress => "The worker said \"fixed\" twice, and no file changed.".to_owned(),
            Reason::Blocked(seat) => match self.why_blocked(*seat) {
                Some(words) => format!(
                    "{} answered BLOCKED: \"{}\".",
                    audience.seat_name(*seat),
                    excerpt(&audience.quote(words), 500)
                ),
                None => format!("{} answered BLOCKED.", audience.seat_name(*seat)),
            },
            Reason::Withheld(paths) => {
                format!("No reviewer has seen {} of the change.", count(paths.len(), "tracked file"))
            }
            Reason::Stale(paths) if self.round().is_some_and(|round| round.judgements.is_empty()) => {
                format!("Files changed while the checks ran, so their result does not hold: {}.", list(paths))
            }
            Reason::Stale(paths) => format!("Files changed during two reviews, so no pass holds: {}.", list(paths)),
            Reason::SeatFailed(seat, failure) => {
                format!("{} {}.", audience.seat_name(*seat), audience.quote(&failure.to_string()).trim_end_matches('.'))
            }
            Reason::ChangedDuringPanel(paths) => {
                format!("Files changed during the review, so its result does not hold: {}.", list(paths))
            }
            Reason::WorkVanished(paths) => format!("Part of the work was undone during the review: {}.", list(paths)),
            Reason::EmptyChange => {
                let base = self.setup.base_commit.as_ref().map_or("the base".to_owned(), ToString::to_string);
                format!(
                    "There is nothing to review: the worktree does not differ from {base} in a file that can be shown."
                )
            }
            Reason::NoSnapshot(cause) => {
                format!("No snapshot of the worktree could be taken: {}.", audience.quote(cause))
            }
            Reason::TimeCap => format!("The time cap is reached, after {}.", span(self.stopwatch.read(self.now))),
            Reason::TokenCap => format!("The token cap is reached, after {} tokens.", self.tokens()),
            Reason::SteppedBack(why) => format!("The loop started by itself, and stepped back because {why}."),
            Reason::Stopped(None) => "The loop was stopped on request.".to_owned(),
            Reason::Stopped(Some(before)) => {
                format!("The loop was stopped on request. Before that: {}", self.why_escalated(before, audience))
            }
        }
    }

    fn why_blocked(&self, seat: SeatId) -> Option<&str> {
        let judgement = self.round()?.judgements.iter().find(|judgement| judgement.reviewer == seat)?;
        let listed = || Some(self.ledger.get(*judgement.findings.first()?)?.latest().remark.text.as_str());
        Some(judgement.other_words.as_str()).filter(|words| !words.is_empty()).or_else(listed)
    }

    /// The opening words of each side on the first few findings. The report has them whole.
    fn both_sides(&self, ids: &[FindingId]) -> String {
        let quote = |finding: &Finding| {
            let said = finding.latest();
            let answer = finding.response().and_then(|(_, reason)| reason).unwrap_or("no reason given");
            let (said_text, answer) = (excerpt(&said.remark.text, 240), excerpt(answer, 240));
            format!(" {}: {} says \"{said_text}\"; the worker says \"{answer}\".", finding.id, said.reviewer)
        };
        ids.iter().take(3).filter_map(|&id| self.ledger.get(id)).map(quote).collect()
    }

    pub fn next_step(&self) -> Option<String> {
        self.next_step_in(Circumstances::default())
    }

    pub fn next_step_in(&self, circumstances: Circumstances) -> Option<String> {
        let can_accept = self.can_accept() && !circumstances.files_changed;
        let Commands { accept, extend, finish, note, report, resume, uphold, waive, .. } =
            if circumstances.is_retired { Commands::new(Some(self.id())) } else { self.commands() };
        let Some(Outcome::Escalated(reason)) = self.outcome() else {
            return self.paused().then(|| format!("Run `{resume}` to go on."));
        };
        let step = match reason {
            Reason::DisputeRejected(_) | Reason::PersonDisputed(_) if self.blocking().any(Finding::is_disputed) => {
                format!(
                    "Read `{report}`. Run `{uphold}` to have it fixed, or side with the worker by `{waive}` and then `{resume}`."
                )
            }
            Reason::SeatFailed(_, Failure::Unconfirmed { .. }) if can_accept => {
                format!(
                    "Read both answers. Run `{accept} --reason TEXT` if they are a pass, or `{resume}` to ask again."
                )
            }
            _ if self.needs_more_cycles() && self.can_finish() && can_accept => {
                format!(
                    "Run `{finish}` to have the findings fixed and just the fixes reviewed, `{accept} --reason TEXT` to end \
                 without that, or `{extend}` for a whole cycle."
                )
            }
            _ if self.needs_more_cycles() && self.can_finish() => {
                format!(
                    "Run `{finish}` to have the findings fixed and just the fixes reviewed, or `{extend}` for a whole cycle."
                )
            }
            _ if self.needs_more_cycles() && can_accept => {
                format!("Run `{extend}` for another cycle, or `{accept} --reason TEXT` to take the work as it is.")
            }
            _ if self.needs_more_cycles() => {
                format!("Run `{extend}` for another cycle, or `{waive}` and then `{resume}`.")
            }
            Reason::CycleLimit
            | Reason::FixesRejected
            | Reason::DisputeRejected(_)
            | Reason::PersonDisputed(_)
            | Reason::Stuck(_)
                if can_accept && self.blocking().next().is_none() =>
            {
                format!("Run `{accept} --reason TEXT` to end it, or `{resume}` for another review.")
            }
            Reason::DisputeRejected(_)
            | Reason::PersonDisputed(_)
            | Reason::Stuck(_)
            | Reason::NoProgress
            | Reason::AuthorFailed(_)
                if self.blocking().next().is_none() =>
            {
                format!("Run `{resume}` for another review.")
            }
            Reason::DisputeRejected(_) | Reason::PersonDisputed(_) | Reason::Stuck(_) | Reason::NoProgress => {
                format!("Read `{report}`, decide with `{waive}` or `{note}`, and run `{resume}`.")
            }
            Reason::AuthorFailed(_) if can_accept => {
                format!("Run `{resume}` to ask again, or decide with `{waive}` or `{accept}`.")
            }
            Reason::AuthorFailed(_) => format!("Run `{resume}` to ask again, or decide with `{waive}`."),
            Reason::Blocked(_) => {
                format!("Read its answer (`{report}` has the path), fix the cause and run `{resume}`.")
            }
            Reason::Withheld(_) if can_accept => {
                format!(
                    "Read those files yourself and run `{accept} --reason TEXT`, or take them out of the change and run `{resume}`."
                )
            }
            Reason::Withheld(_) => format!("Run `{resume}` to review the files as they are now."),
            Reason::Stale(_) => format!("Stop what writes them, or have git ignore them, and run `{resume}`."),
            Reason::SeatFailed(SeatId::WORKER, Failure::Lost(_)) => {
                format!("Start the agent again and run `{resume}`, with `--worker PANE` if it is in another pane.")
            }
            Reason::SeatFailed(_, Failure::Lost(_)) => {
                format!("Start the agent again and run `{resume}`, with `--reviewer SEAT` if it is in another pane.")
            }
            Reason::SeatFailed(..) => format!("Fix the cause, then run `{resume}` to ask again."),
            Reason::ChangedDuringPanel(_) => "Nothing was undone. Look at those files, and review again.".to_owned(),
            Reason::WorkVanished(_) if self.phase() == Phase::Done => {
                "Restore it (see `git stash list`), and review again.".to_owned()
            }
            Reason::WorkVanished(_) => format!("Restore it (see `git stash list`), and run `{resume}`."),
            Reason::EmptyChange => {
                format!("Make the change and run `{resume}`, or start again with an earlier `--base`.")
            }
            Reason::SteppedBack(_) => {
                return Some("The next finished work starts another, or run `loop start --worker PANE`.".to_owned());
            }
            Reason::TimeCap => format!("Run `{resume} --max-time D` with a longer time."),
            Reason::TokenCap => format!("Run `{resume} --max-tokens N` with a higher number."),
            Reason::Findings if can_accept && self.blocking().next().is_none() => {
                format!("Run `{accept} --reason TEXT` to pass the work.")
            }
            Reason::Findings if self.blocking().next().is_none() => {
                "`loop check` says whether the branch needs another review.".to_owned()
            }
            Reason::Findings if (self.is_list() || self.is_held_by_check()) && self.setup.checkout.is_none() => {
                "Fix what is open and run `loop review`, or hand it to your agent with `loop start --worker PANE`."
                    .to_owned()
            }
            Reason::Findings if self.counts_for_branch() && self.setup.checkout.is_none() => {
                "Fix them and run `loop review` again, or hand them to your agent with `loop start --worker PANE`."
                    .to_owned()
            }
            Reason::Findings => format!("`{report}` has the findings, with their ids."),
            Reason::CycleLimit
            | Reason::FixesRejected
            | Reason::Deadlock
            | Reason::NoSnapshot(_)
            | Reason::Stopped(_) => {
                format!("Run `{resume}` to go on.")
            }
        };
        let cap = match self.exceeded_cap().filter(|cap| cap != reason && self.phase() != Phase::Done) {
            Some(Reason::TimeCap) => " Its time is spent, so add `--max-time D` with a longer time to go on.",
            Some(_) => " Its tokens are spent, so add `--max-tokens N` with a higher number to go on.",
            None => "",
        };
        Some(step + cap)
    }

    /// The commands that reach this loop. Without an id, no command finds the review of a checkout.
    pub fn commands(&self) -> Commands {
        Commands::new(self.setup.checkout.is_some().then(|| self.id()))
    }
}

/// The user, who may see panes and paths.
struct User<'a>(&'a Loop);

impl Audience for User<'_> {
    fn seat_name(&self, seat: SeatId) -> String {
        self.0.name(seat)
    }

    fn quote(&self, text: &str) -> String {
        text.to_owned()
    }
}
