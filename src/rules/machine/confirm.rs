//! A pass that says more than the form asks for goes back to its author with one closed question.

use super::outcome::Reason;
use super::request::{Answer, Request, Wait};
use super::state::Loop;
use super::steering::Refusal;
use crate::model::ask::Ask;
use crate::model::event::EventKind;
use crate::model::review::{Remark, Review, Severity, Unreadable, Verdict};
use crate::model::turn::CONTINUATION;
use crate::model::turn::Failure;
use crate::rules::answer::read_list;

impl Loop {
    pub(super) fn ask_to_confirm(&mut self, request: &Request, answer: Answer) {
        let name = self.name(request.seat);
        self.log(EventKind::Retry, format!("{name} wrote more than a plain pass, and is asked to confirm it"));
        self.follow_up(request, Ask::Confirm).unconfirmed = Some(answer);
    }

    pub(super) fn handle_confirmation(&mut self, request: &Request, first: &Answer, reply: Answer) {
        let seat = request.seat;
        // Until the question is out, a turn cannot answer it. It can still report a fault.
        let is_settled =
            |second: &Review| self.would_stop(seat, second) || (!request.stage.is_unsent() && self.is_plain(second));
        let second = self.read_confirmation(&reply).filter(is_settled);
        let second = second.or_else(|| self.pass_before_hook(&reply).filter(is_settled));
        match self.read(first).ok().zip(second) {
            Some((review, second)) => {
                self.log_plan_review(seat, &format!("{}\n\n{}", first.text.trim_end(), reply.text));
                let file = if second.findings.is_empty() { first.file.clone() } else { reply.file };
                let answer = Answer { file, assisted: first.assisted || reply.assisted, text: reply.text };
                self.enter_review(request.lane(), merged(review, second), answer);
            }
            None if request.stage.is_unsent() => {}
            None if reply.assisted => self.stall(request, Wait::NoAnswer),
            None => self.fail(
                request,
                Failure::Unconfirmed {
                    answer: self.folder().join(&first.file),
                    reply: Some(self.folder().join(&reply.file)),
                },
            ),
        }
    }

    /// The request whose pass was not confirmed, if that is what the loop has escalated for.
    pub(super) fn unconfirmed_request(&self) -> Option<&Request> {
        let Some(Reason::SeatFailed(seat, Failure::Unconfirmed { .. })) = self.escalation() else { return None };
        self.requests.iter().find(|it| it.seat == *seat && it.ask == Ask::Confirm && !it.retries.outlived_failure)
    }

    /// The user has read both answers, and takes the first for the pass that it calls itself.
    pub(super) fn accept_unconfirmed(&mut self, request: &Request) -> Result<(), Refusal> {
        let first = request.unconfirmed.clone().ok_or(Refusal::NoWholeReview)?;
        let review = self.read(&first).map_err(|_| Refusal::NoWholeReview)?;
        self.log_plan_review(request.seat, &first.text);
        if let Some(round) = self.round_mut() {
            round.accepted_passes.push(request.seat);
        }
        self.enter_review(request.lane(), review, first);
        self.resume()
    }

    /// A hook that has the agent go on does so after every turn, so no reply of such an agent's is plain as a whole.
    /// What it then adds is an answer to the hook, unless it gives a verdict or a finding.
    fn pass_before_hook(&self, reply: &Answer) -> Option<Review> {
        let (answer, remark) = reply.text.split_once(CONTINUATION)?;
        let is_harmless = |part: &str| {
            let review = self.read_confirmation(&Answer { text: part.into(), ..reply.clone() });
            review.is_none_or(|review| review.stated == Verdict::Pass && review.findings.is_empty())
        };
        let before = Answer { text: answer.into(), ..reply.clone() };
        remark.split(CONTINUATION).all(is_harmless).then(|| self.read_confirmation(&before))?
    }

    /// The reply as a review, whether it states a verdict or only lists what should change.
    fn read_confirmation(&self, reply: &Answer) -> Option<Review> {
        match self.read(reply) {
            Err(Unreadable::NoVerdict) if !reply.assisted => {
                // A list takes back no approval, so each item counts as it would have in the first answer.
                let list = Review { stated: Verdict::Pass, ..read_list(&reply.text).ok()? };
                let list = self.under_review().interpret(list, &reply.text);
                let has_fault = list.findings.iter().any(|finding| finding.severity != Severity::StyleOnly);
                Some(Review { stated: if has_fault { Verdict::Issues } else { Verdict::Pass }, ..list })
            }
            read => read.ok(),
        }
    }
}

/// One review from a wordy pass and the reply to the question about it.
fn merged(mut first: Review, second: Review) -> Review {
    if second.stated == Verdict::Pass && second.strict_verdict() == Ok(Verdict::Pass) {
        // Its author has just said that these words ask for nothing.
        return Review { other_words: String::new(), ..first };
    }
    let is_repeated = |old: &Remark| {
        second.findings.iter().any(|new| {
            new.text == old.text
                || (new.location.is_some() && (new.severity, &new.location) == (old.severity, &old.location))
        })
    };
    first.findings.retain(|old| !is_repeated(old));
    Review {
        stated: second.stated,
        findings: [first.findings, second.findings].concat(),
        evidence: second.evidence.filter(|it| it.lacking).or(first.evidence),
        validation: second.validation.filter(|it| it.lacking).or(first.validation),
        other_words: format!("{}\n\n{}", second.other_words, first.other_words).trim().to_owned(),
        is_plain: false,
    }
}
