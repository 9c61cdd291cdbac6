//! Plan review: a review loop about one document, in which the worker has the last word on each point.
//!
//! Only what differs from a review of code is here. There is no ready report, a rejected point goes round again in
//! place of escalating, and the last round is arbitrated too.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Journal, JournalEntry, Milestone, Next, Opening, Rules, WorkerAnswer};
use crate::model::id::{FindingId, SeatId};
use crate::model::reply::{Disposition, Reply, Response};
use crate::model::review::{Remark, Review, Severity, Verdict};
use crate::model::seat::Place;
use crate::rules::answer::{Arbitration, read_arbitration, read_reply};
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::rules::machine::request::Ask;

pub const LOG: &str = "PLAN-REVIEW-LOG.md";
/// Holds the raw answers of every plan review.
pub const FOLDER: &str = ".plan-reviews";

/// The plan under review, and the log of its review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// These three are relative to the worktree.
    pub file: String,
    pub log_file: String,
    pub raw_folder: String,
    pub title: String,
    /// The entries of the log after its heading. They are only ever added to.
    pub entries: Vec<JournalEntry>,
}

impl Rules for Plan {
    fn name(&self) -> &'static str {
        "plan"
    }

    fn opening(&self) -> Opening {
        Opening::Review
    }

    fn document(&self) -> Option<&str> {
        Some(&self.file)
    }

    fn template(&self, ask: Ask) -> String {
        let has_own = matches!(ask, Ask::Review | Ask::Fix | Ask::Reminder);
        format!("{}{}.md", if has_own { "plan-" } else { "" }, ask.name())
    }

    fn format_template(&self, _: Ask) -> String {
        "plan-format.md".to_owned()
    }

    /// What the other reviewers of this round have said is left out, so that each judges alone.
    fn variable(&self, _: SeatId) -> Value {
        let answered = self.entries.iter().rposition(|entry| entry.raw.is_none()).map_or(0, |last| last + 1);
        let log: Vec<_> = self.entries[..answered].iter().map(|entry| entry.text.as_str()).collect();
        json!({"file": self.file, "log": log.join("\n\n")})
    }

    fn sample_variable() -> Option<(&'static str, Value)> {
        Some(("plan", json!({"file": "x", "log": "x"})))
    }

    /// An approval stands over nits and minor points, and a call to revise stands even if it lists no point.
    fn interpret(&self, review: Review, answer: &str) -> Review {
        let Review { stated, mut findings, mut other_words, is_plain, .. } = review;
        if stated == Verdict::Pass {
            findings.retain(|finding| finding.severity < Severity::P3);
        } else if stated == Verdict::Issues && findings.iter().all(|finding| finding.severity == Severity::StyleOnly) {
            findings = vec![Remark { severity: Severity::P2, location: None, text: answer.trim().to_owned() }];
            other_words.clear();
        }
        Review { stated, findings, evidence: None, validation: None, other_words, is_plain }
    }

    fn after_findings(&self, _: &Loop) -> Next {
        Next::Fix
    }

    fn read_worker(&self, answer: &str, open: &[FindingId]) -> WorkerAnswer {
        let arbitration = read_arbitration(answer);
        let reply = Reply {
            responses: arbitration.iter().flat_map(|arbitration| responses(arbitration, open)).collect(),
            asks_question: read_reply(answer).asks_question,
            ..Reply::default()
        };
        WorkerAnswer { reply, is_complete: arbitration.is_some() }
    }

    fn demands_proof(&self) -> bool {
        false
    }

    fn after_fixes(&self, state: &Loop) -> Option<Reason> {
        state.is_last_cycle().then_some(Reason::Deadlock)
    }

    /// A point that the worker has answered still needs the round in which reviewers see that answer.
    fn needs_cycle(&self, _: &Finding) -> bool {
        true
    }

    fn describe_pass(&self, cycle: u32) -> String {
        format!("Every reviewer approved the plan in round {cycle}.")
    }

    fn observe(&mut self, state: &Loop, milestone: Milestone<'_>) {
        let text = match milestone {
            Milestone::Reviewed { reviewer, answer } => {
                return self.entries.extend(self.critique(state, reviewer, answer));
            }
            Milestone::WorkerAnswered { answer } => format!("### Orchestrator response\n{}", answer.trim()),
            Milestone::Ended => format!("## Resolution\n{}", resolution(state)),
        };
        self.entries.push(JournalEntry { text, raw: None });
    }

    fn journal(&self, state: &Loop) -> Option<Journal<'_>> {
        let reviewers = state.reviewers().map(|seat| match &seat.place {
            Place::Headless { model: Some(model) } | Place::Opened { model: Some(model), .. } => {
                format!("\n- {}/{model}", seat.runner)
            }
            _ => format!("\n- {}", seat.runner),
        });
        let (rounds, reviewers) = (state.policy().max_cycles, reviewers.collect::<String>());
        let heading = format!("# Plan Review Log: {}\n\nMAX_ROUNDS={rounds}\nReviewers:{reviewers}", self.title);
        Some(Journal { file: &self.log_file, raw_folder: &self.raw_folder, heading, entries: &self.entries })
    }
}

impl Plan {
    fn critique(&self, state: &Loop, reviewer: SeatId, answer: &str) -> Option<JournalEntry> {
        let (seat, cycle) = (state.seat(reviewer)?, state.cycle());
        let shared = state.reviewers().filter(|other| other.runner == seat.runner).count() > 1;
        let name = if shared { format!("{}-{reviewer}", seat.runner) } else { seat.runner.clone() };
        let repeat = state.cycles().last().map(|cycle| cycle.rounds.len()).filter(|&rounds| rounds > 1);
        let safe = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let file = format!("{safe}-round{cycle}{}.txt", repeat.map(|nth| format!("-{nth}")).unwrap_or_default());
        let text = format!("## Round {cycle} - {name}\nRaw: {}/{file}\n\n{}", self.raw_folder, answer.trim());
        Some(JournalEntry { text, raw: Some((file, answer.to_owned())) })
    }
}

/// The worker's word on each open point that it speaks of.
fn responses(arbitration: &Arbitration, open: &[FindingId]) -> Vec<Response> {
    // Items that name no point can be told apart only by a reader, so each unnamed point gets all of them.
    let unnamed = |items: &[String]| {
        let items: Vec<_> = items.iter().filter(|item| !open.iter().any(|&id| cites(item, id))).cloned().collect();
        (!items.is_empty()).then(|| items.join("\n"))
    };
    let (accepted, rejected) = (unnamed(&arbitration.accepted), unnamed(&arbitration.rejected));
    let response = |&finding: &FindingId| {
        let about = |items: &[String]| items.iter().find(|item| cites(item, finding)).cloned();
        let (disposition, reason) = match (about(&arbitration.rejected), about(&arbitration.accepted)) {
            (Some(reason), _) => (Disposition::Disputed, reason),
            (None, Some(reason)) => (Disposition::Fixed, reason),
            (None, None) if rejected.is_some() => (Disposition::Disputed, rejected.clone()?),
            (None, None) => (Disposition::Fixed, accepted.clone()?),
        };
        Some(Response { finding, disposition, reason, duplicate_of: None })
    };
    open.iter().filter_map(response).collect()
}

/// Whether the item answers that point. It answers those that it begins with, or else all that it names:
/// "F2: needless, now that F1 is done" says nothing of F1.
fn cites(item: &str, id: FindingId) -> bool {
    let words = || item.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "and"));
    let leading: Vec<_> =
        words().map_while(|word| word.parse::<FindingId>().ok().filter(|_| word.starts_with('F'))).collect();
    if leading.is_empty() { words().any(|word| word == id.to_string()) } else { leading.contains(&id) }
}

/// Tools read the first word under the heading, so only an approval may begin with "approved".
fn resolution(state: &Loop) -> String {
    let point = |finding: &Finding| {
        let position = finding.response().and_then(|(_, reason)| reason).unwrap_or("none stated");
        let (id, said) = (finding.id, finding.latest());
        format!(
            "\n\n{id} from {}:\n{}\n\nThe worker's position:\n{position}",
            state.name(said.reviewer),
            said.remark.text
        )
    };
    match state.outcome() {
        Some(Outcome::Clean) => "approved".to_owned(),
        Some(Outcome::Escalated(Reason::Deadlock)) => {
            format!("deadlock\n\n{DEADLOCK}{}", state.blocking().map(point).collect::<String>())
        }
        _ => "failed\n\nThe review was cut short; `loop report` says why.".to_owned(),
    }
}

/// Long enough that a reviewer's own words start past the 500 characters which other tools search for the outcome.
const DEADLOCK: &str = "\
The rounds are spent, and the reviewers did not all agree to the plan in any one of them. The user must decide. Each \
point that is still open stands below in its reviewer's words, followed by the position that the worker took on it. \
Where the worker accepted a point in the last round, the plan was revised but no reviewer has seen that revision. To go \
on, either run `loop extend` for another round with fresh reviewers, or settle points yourself with `loop waive` and a \
reason, and then run `loop resume` to have the plan reviewed once more.";
