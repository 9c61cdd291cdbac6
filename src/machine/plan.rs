//! Plan review: a review loop about one document, in which the worker has the last word on each point.
//!
//! Only what differs from a review of code is here. There is no ready report, a rejected point goes round again in
//! place of escalating, and the last round is arbitrated too.

use serde::{Deserialize, Serialize};

use super::ledger::Change;
use super::outcome::{Outcome, Reason};
use super::request::{Answer, Ask, Request, Wait};
use super::state::{Loop, Protocol, Report};
use crate::model::event::EventKind;
use crate::model::id::{FindingId, SeatId};
use crate::model::reply::Disposition;
use crate::model::review::{Remark, Review, Severity, Verdict};
use crate::verdict::arbitration::{Arbitration, read_arbitration};
use crate::verdict::read_reply;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// These three are relative to the worktree.
    pub file: String,
    pub log_file: String,
    pub raw_folder: String,
    pub title: String,
    /// The entries of the log after its heading. They are only ever added to.
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub text: String,
    /// The name and content of the file that keeps a reviewer's raw answer.
    pub raw: Option<(String, String)>,
}

/// Whether the item answers that point. It answers those that it begins with, or else all that it names:
/// "F2: needless, now that F1 is done" says nothing of F1.
fn cites(item: &str, id: FindingId) -> bool {
    let words = || item.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "and"));
    let leading: Vec<_> =
        words().map_while(|word| word.parse::<FindingId>().ok().filter(|_| word.starts_with('F'))).collect();
    if leading.is_empty() { words().any(|word| word == id.to_string()) } else { leading.contains(&id) }
}

impl Loop {
    pub fn plan(&self) -> Option<&Plan> {
        if let Protocol::Plan(plan) = &self.protocol { Some(plan) } else { None }
    }

    fn add_entry(&mut self, text: String, raw: Option<(String, String)>) {
        if let Protocol::Plan(plan) = &mut self.protocol {
            plan.entries.push(Entry { text, raw });
        }
    }

    /// An approval stands over nits and minor points, and a call to revise stands even if it lists no point.
    pub(super) fn as_plan_review(review: Review, answer: &str) -> Review {
        let Review { stated, mut findings, .. } = review;
        if stated == Verdict::Pass {
            findings.retain(|finding| finding.severity < Severity::P3);
        } else if stated == Verdict::Issues && findings.iter().all(|finding| finding.severity == Severity::StyleOnly) {
            findings = vec![Remark { severity: Severity::P2, location: None, text: answer.trim().to_owned() }];
        }
        Review { stated, findings, evidence: None, validation: None }
    }

    pub(super) fn log_critique(&mut self, reviewer: SeatId, answer: &str) {
        let (Some(plan), Some(seat)) = (self.plan(), self.seat(reviewer)) else { return };
        let shared = self.reviewers().filter(|other| other.runner == seat.runner).count() > 1;
        let name = if shared { format!("{}-{reviewer}", seat.runner) } else { seat.runner.clone() };
        let repeat = self.cycles.last().map(|cycle| cycle.rounds.len()).filter(|&rounds| rounds > 1);
        let safe = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let file =
            format!("{safe}-round{}{}.txt", self.cycle(), repeat.map(|nth| format!("-{nth}")).unwrap_or_default());
        let text = format!("## Round {} - {name}\nRaw: {}/{file}\n\n{}", self.cycle(), plan.raw_folder, answer.trim());
        self.add_entry(text, Some((file, answer.to_owned())));
    }

    pub(super) fn is_arbitration(&self, answer: &Answer) -> bool {
        self.plan().is_some() && read_arbitration(&answer.text).is_some()
    }

    pub(super) fn hear_arbiter(&mut self, request: &Request, answer: &Answer) {
        match read_arbitration(&answer.text) {
            Some(arbitration) => self.accept_arbitration(&arbitration, answer),
            None if self.draft_report.signal.is_some() => self.accept_arbitration(&Arbitration::default(), answer),
            None if request.stage.is_unsent() => {}
            None if read_reply(&answer.text).asks_question => self.stall(request, Wait::Question),
            None if answer.assisted || request.retries.asked_again => self.stall(request, Wait::NoAnswer),
            None => self.follow_up(request, Ask::Reminder).retries.asked_again = true,
        }
    }

    fn accept_arbitration(&mut self, arbitration: &Arbitration, answer: &Answer) {
        self.close_request(SeatId::WORKER);
        let (cycle, open) = (self.cycle(), self.ledger.ids(|finding| finding.awaits_worker()));
        // Items that name no point can be told apart only by a reader, so each unnamed point gets all of them.
        let unnamed = |items: &[String]| {
            items.iter().filter(|item| !open.iter().any(|&id| cites(item, id))).cloned().collect::<Vec<_>>()
        };
        let (accepted, rejected) = (unnamed(&arbitration.accepted), unnamed(&arbitration.rejected));
        for &id in &open {
            let about = |items: &[String]| items.iter().find(|item| cites(item, id)).cloned();
            let (disposition, reason) = match (about(&arbitration.rejected), about(&arbitration.accepted)) {
                (Some(reason), _) => (Disposition::Disputed, Some(reason)),
                (None, None) if !rejected.is_empty() => (Disposition::Disputed, Some(rejected.join("\n"))),
                (None, reason) => (Disposition::Fixed, reason.or((!accepted.is_empty()).then(|| accepted.join("\n")))),
            };
            self.ledger.record(id, cycle, Change::Answered { disposition, reason });
        }
        let report = Report {
            answers: vec![answer.text.clone()],
            assisted: answer.assisted,
            ..std::mem::take(&mut self.draft_report)
        };
        self.cycles.last_mut().into_iter().for_each(|cycle| cycle.fixes.push(report.clone()));
        self.add_entry(format!("### Orchestrator response\n{}", answer.text.trim()), None);
        self.log(EventKind::Ready, format!("the worker has answered the points of round {cycle}"));
        if cycle >= self.policy.max_cycles { self.refer(Reason::Deadlock) } else { self.open_cycle() }
    }

    /// Tools read the first word under the heading, so only an approval may begin with "approved".
    pub(super) fn log_resolution(&mut self) {
        let point = |finding: &super::ledger::Finding| {
            let position = finding.response().and_then(|(_, reason)| reason).unwrap_or("none stated");
            let said = finding.latest();
            format!(
                "\n\n{} from {}:\n{}\n\nThe worker's position:\n{position}",
                finding.id,
                self.name(said.reviewer),
                said.remark.text
            )
        };
        let text = match &self.outcome {
            Some(Outcome::Clean) => "approved".to_owned(),
            Some(Outcome::Escalated(Reason::Deadlock)) => {
                format!("deadlock\n\n{DEADLOCK}{}", self.blocking().map(point).collect::<String>())
            }
            _ => "failed\n\nThe review was cut short; `loop report` says why.".to_owned(),
        };
        self.add_entry(format!("## Resolution\n{text}"), None);
    }
}

/// Long enough that a reviewer's own words start past the 500 characters which other tools search for the outcome.
const DEADLOCK: &str = "\
The rounds are spent, and the reviewers did not all agree to the plan in any one of them. A person must decide. Each \
point that is still open stands below in its reviewer's words, followed by the position that the worker took on it. \
Where the worker accepted a point in the last round, the plan was revised but no reviewer has seen that revision. To go \
on, either run `loop extend` for another round with fresh reviewers, or settle points yourself with `loop waive` and a \
reason, and then run `loop resume` to have the plan reviewed once more.";
