//! The log of a plan review, which the project keeps beside the plan.

use super::ledger::Finding;
use super::outcome::{Outcome, Reason};
use super::state::Loop;
use crate::model::id::SeatId;
use crate::rules::protocol::plan::{LogEntry, Plan};
use crate::rules::protocol::{Protocol, UnderReview};

/// Long enough that a reviewer's own words start past the 500 characters which other tools search for the outcome.
const DEADLOCK: &str = "\
The rounds are spent, and the reviewers did not all agree to the plan in any one of them. The user must decide. Each \
point that is still open stands below in its reviewer's words, followed by the position that the worker took on it. \
Where the worker accepted a point in the last round, the plan was revised but no reviewer has seen that revision. To go \
on, either run `loop extend` for another round with fresh reviewers, or settle points yourself with `loop waive` and a \
reason, and then run `loop resume` to have the plan reviewed once more.";

impl Loop {
    pub fn plan_log_heading(&self, plan: &Plan) -> String {
        let reviewers = self.reviewers().map(|seat| match seat.model() {
            Some(model) => format!("\n- {}/{model}", seat.runner),
            None => format!("\n- {}", seat.runner),
        });
        let (rounds, reviewers) = (self.policy.max_cycles, reviewers.collect::<String>());
        format!("# Plan Review Log: {}\n\nMAX_ROUNDS={rounds}\nReviewers:{reviewers}", plan.title)
    }

    pub(super) fn log_plan_review(&mut self, reviewer: SeatId, answer: &str) {
        let (UnderReview::Plan(plan), Some(seat)) = (self.under_review(), self.seat(reviewer)) else { return };
        let shared = self.reviewers().filter(|other| other.runner == seat.runner).count() > 1;
        let name = if shared { format!("{}-{reviewer}", seat.runner) } else { seat.runner.clone() };
        let repeat = self.cycles.last().map(|cycle| cycle.rounds.len()).filter(|&rounds| rounds > 1);
        let (safe, cycle) = (name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"), self.cycle());
        let file = format!("{safe}-round{cycle}{}.txt", repeat.map(|nth| format!("-{nth}")).unwrap_or_default());
        let text = format!("## Round {cycle} - {name}\nRaw: {}/{file}\n\n{}", plan.raw_folder, answer.trim());
        self.add_to_plan_log(LogEntry { text, raw: Some((file, answer.to_owned())) });
    }

    pub(super) fn log_plan_response(&mut self, answer: &str) {
        self.add_to_plan_log(LogEntry { text: format!("### Orchestrator response\n{}", answer.trim()), raw: None });
    }

    /// Tools read the first word under the heading, so only an approval may begin with "approved".
    pub(super) fn log_plan_resolution(&mut self) {
        let point = |finding: &Finding| {
            let position = finding.response().and_then(|(_, reason)| reason).unwrap_or("none stated");
            let (id, said) = (finding.id, finding.latest());
            let (reviewer, text) = (self.author_name(said.reviewer), &said.remark.text);
            format!("\n\n{id} from {reviewer}:\n{text}\n\nThe worker's position:\n{position}")
        };
        let resolution = match self.outcome() {
            Some(Outcome::Clean) => "approved".to_owned(),
            Some(Outcome::Escalated(Reason::Deadlock)) => {
                format!("deadlock\n\n{DEADLOCK}{}", self.blocking().map(point).collect::<String>())
            }
            _ => "failed\n\nThe review was cut short; `loop report` says why.".to_owned(),
        };
        self.add_to_plan_log(LogEntry { text: format!("## Resolution\n{resolution}"), raw: None });
    }

    fn add_to_plan_log(&mut self, entry: LogEntry) {
        if let Protocol::Plan(plan) = &mut self.protocol {
            plan.entries.push(entry);
        }
    }
}
