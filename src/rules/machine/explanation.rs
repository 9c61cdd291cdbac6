//! The sentences that say why a loop has ended.

use super::ledger::Finding;
use super::outcome::{Outcome, Reason};
use super::state::Loop;
use crate::model::coverage;
use crate::model::id::{FindingId, SeatId};
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list, span};
use crate::model::wording::Audience;
use crate::rules::protocol::UnderReview;

impl Loop {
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

    /// The findings over which it has escalated, if its reason names any.
    pub fn at_issue(&self) -> Vec<FindingId> {
        self.escalation().map(|reason| self.findings_at_issue(reason)).unwrap_or_default()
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
        for (seat, failure) in self.round().map_or(&[][..], |round| &round.skipped) {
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
        let is_left = |it: &Finding| it.is_live() && !it.is_aside && !it.blocks(&self.policy);
        let excused = self.ledger.ids(|finding| is_left(finding) && finding.severity() != Severity::StyleOnly);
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
            Reason::Findings if self.is_list() && open().is_empty() => "No finding blocks.".to_owned(),
            Reason::Findings if self.is_list() => {
                format!(
                    "This is no review, but a list of what people added and all else that is open. Blocking: {}.",
                    list(&open())
                )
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
