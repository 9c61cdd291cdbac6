//! How a loop ends, and the words that say why and what to do next.

use serde::{Deserialize, Serialize};

use super::ledger::{Fate, Finding};
use super::state::{Loop, Phase};
use crate::model::event::{EventKind, NoticeKind};
use crate::model::id::{FindingId, SeatId};
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list, span};
use crate::model::turn::Failure;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Clean,
    Escalated(Reason),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    CycleLimit,
    /// The rounds of a plan review are spent.
    Deadlock,
    /// A panel has agreed on findings, or could not agree.
    Findings,
    DisputeRejected(Vec<FindingId>),
    /// The worker answered `cannot-fix` or `needs-human`.
    Stuck(Vec<FindingId>),
    NoProgress,
    Blocked(SeatId),
    Stale(Vec<String>),
    SeatFailed(SeatId, Failure),
    NoFingerprint(String),
    TimeCap,
    TokenCap,
    Stopped,
}

impl Reason {
    /// Whether the reviews ran and the work was found wanting, as opposed to the loop being cut short.
    pub fn is_about_the_work(&self) -> bool {
        !matches!(self, Self::SeatFailed(..) | Self::NoFingerprint(_) | Self::TimeCap | Self::TokenCap | Self::Stopped)
    }
}

impl Loop {
    pub(super) fn end_clean(&mut self) {
        self.requests.clear();
        self.phase = Phase::Done;
        self.end(Outcome::Clean);
    }

    /// Hands the findings to the person.
    pub(super) fn refer(&mut self, reason: Reason) {
        self.phase = Phase::Deciding;
        self.escalate(reason);
    }

    /// Open requests stay, so that a resumed loop takes the answers that arrive meanwhile.
    pub(super) fn escalate(&mut self, reason: Reason) {
        self.end(Outcome::Escalated(reason));
    }

    fn end(&mut self, outcome: Outcome) {
        if let Some(cycle) = self.cycles.last_mut() {
            cycle.completed_at = Some(self.now);
        }
        let (event, notice) = match outcome {
            Outcome::Clean => (EventKind::Clean, Some(NoticeKind::Clean)),
            // Whoever stops a loop needs no telling.
            Outcome::Escalated(Reason::Stopped) => (EventKind::Escalated, None),
            Outcome::Escalated(_) => (EventKind::Escalated, Some(NoticeKind::Escalated)),
        };
        (self.outcome, self.paused) = (Some(outcome), false);
        self.log_resolution();
        let reason = self.stop_reason().unwrap_or_default();
        self.log(event, reason.clone());
        if let Some(notice) = notice {
            self.notify(notice, self.next_step().map_or(reason.clone(), |step| format!("{reason} {step}")));
        }
    }

    pub fn stop_reason(&self) -> Option<String> {
        let mut sentences = match self.outcome.as_ref()? {
            Outcome::Clean => self.why_clean(),
            Outcome::Escalated(reason) => vec![self.why_escalated(reason)],
        };
        for (seat, failure) in self.round().iter().flat_map(|round| &round.skipped) {
            sentences.push(format!("Optional {} was skipped: it {failure}.", self.name(*seat)));
        }
        sentences.extend(self.caveats());
        Some(sentences.join(" "))
    }

    /// A sentence for each seat whose answers are weaker evidence.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        self.seats.iter().filter_map(|seat| Some(format!("{seat} gives weaker evidence: {}.", seat.fallback.as_ref()?)))
    }

    fn why_clean(&self) -> Vec<String> {
        let mut sentences = vec![match self.round() {
            None => "No finding stands.".to_owned(),
            Some(_) if self.plan().is_some() => format!("Every reviewer approved the plan in round {}.", self.cycle()),
            Some(_) => format!("Every required reviewer passed the work in cycle {}.", self.cycle()),
        }];
        let assisted =
            self.round().into_iter().flat_map(|round| &round.judgements).filter(|judgement| judgement.assisted);
        sentences
            .extend(assisted.map(|judgement| format!("A person had typed into the review of {}.", judgement.reviewer)));
        let waived = self.ledger.ids(|finding| finding.fate() == Fate::Waived);
        if !waived.is_empty() {
            sentences.push(format!("A person waived {}.", list(&waived)));
        }
        let excused = self.ledger.ids(|finding| finding.is_live() && finding.severity() != Severity::StyleOnly);
        if !excused.is_empty() {
            let nits = self.policy.nit_cycles.map(|cycles| format!(" --nit-cycles {cycles}")).unwrap_or_default();
            let choice = format!("--block-on {}{nits}", self.policy.block_on);
            sentences.push(format!("Left open by the choice of {choice}: {}.", list(&excused)));
        }
        sentences
    }

    fn why_escalated(&self, reason: &Reason) -> String {
        let open = || self.blocking().map(|finding| finding.id).collect::<Vec<_>>();
        match reason {
            Reason::CycleLimit => {
                let findings = count(open().len(), "blocking finding");
                format!("The last cycle ({}) ended with {findings} open.", self.cycle())
            }
            Reason::Deadlock => format!(
                "The plan is in deadlock after {}.{}",
                count(self.cycle() as usize, "round"),
                self.both_sides(&open())
            ),
            Reason::Findings => "The agents have found fault with the work.".to_owned(),
            Reason::DisputeRejected(ids) => {
                format!("The worker disputed {}, and a reviewer insists.{}", list(ids), self.both_sides(ids))
            }
            Reason::Stuck(ids) => format!("The worker needs a person for {}.{}", list(ids), self.both_sides(ids)),
            Reason::NoProgress => {
                format!("The worker said \"fixed\" twice, and no file changed.{}", self.both_sides(&open()))
            }
            Reason::Blocked(seat) => format!("{} answered BLOCKED.", self.name(*seat)),
            Reason::Stale(paths) => format!("Files changed during two reviews, so no pass holds: {}.", list(paths)),
            Reason::SeatFailed(seat, failure) => {
                format!("{} {}.", self.name(*seat), failure.to_string().trim_end_matches('.'))
            }
            Reason::NoFingerprint(cause) => format!("The worktree could not be fingerprinted: {cause}."),
            Reason::TimeCap => format!("The time cap is reached, after {}.", span(self.stopwatch.read(self.now))),
            Reason::TokenCap => format!("The token cap is reached, after {} tokens.", self.tokens()),
            Reason::Stopped => {
                let before =
                    self.stopped_after.as_ref().map(|reason| format!(" Before that: {}", self.why_escalated(reason)));
                format!("The loop was stopped on request.{}", before.unwrap_or_default())
            }
        }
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
        let Some(Outcome::Escalated(reason)) = &self.outcome else {
            return self.paused.then(|| "Run `loop resume` to go on.".to_owned());
        };
        let step = match reason {
            _ if self.needs_more_cycles() => {
                "Run `loop extend` for another cycle, or `loop waive` and then `loop resume`."
            }
            Reason::DisputeRejected(_) | Reason::Stuck(_) | Reason::NoProgress => {
                "Read `loop report`, decide with `loop waive` or `loop note`, and run `loop resume`."
            }
            Reason::Blocked(_) => "Read its answer (`loop report` has the path), mend the cause and run `loop resume`.",
            Reason::Stale(_) => "Stop what writes them, or have git ignore them, and run `loop resume`.",
            Reason::SeatFailed(SeatId::WORKER, Failure::Lost(_)) => {
                "Start the agent again and run `loop resume`, with `--worker PANE` if it is in another pane."
            }
            Reason::SeatFailed(_, Failure::Lost(_)) => {
                "Start the agent again and run `loop resume`, with `--reviewer SEAT` if it is in another pane."
            }
            Reason::SeatFailed(..) => "Mend the cause, then run `loop resume` to ask again.",
            Reason::TimeCap => "Run `loop resume --max-time D` with a longer time.",
            Reason::TokenCap => "Run `loop resume --max-tokens N` with a higher number.",
            Reason::Findings => "`loop report` has the findings.",
            Reason::CycleLimit | Reason::Deadlock | Reason::NoFingerprint(_) | Reason::Stopped => {
                "Run `loop resume` to go on."
            }
        };
        Some(step.to_owned())
    }
}
