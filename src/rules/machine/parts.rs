//! A reviewer's way through the parts of a change: which are asked when, and how their verdicts become one.

use super::history::Judgement;
use super::progress::Step;
use super::request::{Lane, Request};
use super::state::Loop;
use crate::model::ask::Ask;
use crate::model::coverage::Part;
use crate::model::event::EventKind;
use crate::model::id::SeatId;
use crate::model::review::Verdict;
use crate::model::text::excerpt;
use crate::model::turn::Failure;
use crate::rules::protocol::UnderReview;

/// How many parts a headless seat reviews side by side.
const SIDE_BY_SIDE: usize = 3;
/// Below this many bytes of diff, it is the rest of a request that is too long.
const SMALLEST_PIECE: usize = 2 << 10;
const MOST_HALVINGS: u32 = 6;

impl Loop {
    /// Lines up every part for every reviewer.
    pub(super) fn ask_reviewers(&mut self) {
        let reviewers: Vec<_> = self.reviewers().map(|seat| seat.id).collect();
        if let UnderReview::Plan(_) = self.under_review() {
            for seat in reviewers {
                self.ask(seat, Ask::Review);
            }
            return;
        }
        let Some(round) = self.round_mut() else { return };
        for seat in reviewers {
            let parts = round.coverage.brief(seat).1.parts;
            round.unasked.extend((1..=parts).map(|number| (seat, Part::whole(number))));
        }
        self.ask_next_parts();
    }

    /// Gives each seat as many parts as it takes at once. With none left to ask or to wait for, the round is over.
    pub(super) fn ask_next_parts(&mut self) {
        let unasked = self.round_mut().map(|round| std::mem::take(&mut round.unasked)).unwrap_or_default();
        let mut waiting = Vec::new();
        for (seat, part) in unasked {
            let most = if self.seat(seat).is_some_and(|seat| seat.pane().is_none()) { SIDE_BY_SIDE } else { 1 };
            if self.requests.iter().filter(|request| request.seat == seat).count() < most {
                let notes = self.round().map(|round| round.notes.clone()).unwrap_or_default();
                self.ask(Lane { seat, part: Some(part) }, Ask::Review).notes = notes;
            } else {
                waiting.push((seat, part));
            }
        }
        if let Some(round) = self.round_mut() {
            round.unasked = waiting;
        }
        if self.requests.is_empty() {
            self.progress.advance(Step::Checking);
        }
    }

    /// The model has refused the request as too long. A part is asked again in two halves.
    pub(super) fn halve(&mut self, request: &Request, message: &str) {
        let extent = self.round().map(|round| round.coverage.brief(request.seat).1).unwrap_or_default();
        let is_large = |part: &Part| {
            part.halvings < MOST_HALVINGS
                && (extent.bytes / extent.parts.max(1) as usize) >> part.halvings > SMALLEST_PIECE
        };
        let Some(part) = request.part.filter(|part| request.unconfirmed.is_none() && is_large(part)) else {
            return self.fail(request, Failure::Error(excerpt(message, 700)));
        };
        self.log(EventKind::Retry, format!("{} finds {part} too long, and gets it in halves", self.name(request.seat)));
        self.close_request(request.lane());
        if let Some(round) = self.round_mut() {
            round.unasked.splice(..0, part.halves().map(|half| (request.seat, half)));
        }
        self.ask_next_parts();
    }

    /// Notes the verdict on one part. Once the reviewer has no other left, that gives its verdict on the change.
    pub(super) fn part_done(&mut self, lane: Lane, judgement: Judgement) -> Option<Judgement> {
        self.close_request(lane);
        let is_asked = self.requests.iter().any(|request| request.seat == lane.seat);
        let round = self.round_mut()?;
        let earlier = round.partial.extract_if(.., |it| it.reviewer == lane.seat).next();
        let judgement = match earlier {
            Some(earlier) => earlier.and(judgement),
            None => judgement,
        };
        if is_asked || round.unasked.iter().any(|(seat, _)| *seat == lane.seat) {
            round.partial.push(judgement);
            return None;
        }
        round.judgements.push(judgement.clone());
        Some(judgement)
    }

    /// Leaves out an optional reviewer that has failed. What it found in other parts stands, and their passes do not.
    pub(super) fn skip_reviewer(&mut self, seat: SeatId, failure: Failure) {
        self.requests.retain(|request| request.seat != seat);
        if let Some(round) = self.round_mut() {
            round.unasked.retain(|(other, _)| *other != seat);
            let partial = round.partial.extract_if(.., |it| it.reviewer == seat).next();
            round.judgements.extend(partial.filter(|judgement| judgement.said() == Verdict::Issues));
            round.skipped.push((seat, failure));
        }
        self.ask_next_parts();
    }

    /// A review that an earlier release began has no parts to ask again, so it starts over.
    pub(super) fn restart_review_without_parts(&mut self) {
        let lacks_part = |it: &Request| it.ask == Ask::Review && it.part.is_none() && it.stage.is_unsent();
        if self.under_review() == UnderReview::Change && self.requests.iter().any(lacks_part) {
            self.requests.clear();
            self.progress.advance(Step::Snapshotting);
        }
    }
}

impl Judgement {
    /// One verdict from those on two parts: the graver, with the findings and words of both.
    fn and(self, other: Self) -> Self {
        let gravity = |it: &Self| (it.verdict == Verdict::Blocked, it.verdict == Verdict::Issues, it.excused);
        let (mut graver, milder) = if gravity(&other) > gravity(&self) { (other, self) } else { (self, other) };
        graver.findings.extend(milder.findings);
        graver.findings.sort();
        graver.findings.dedup();
        let weaker = |own: Option<_>, other: Option<crate::model::review::Assessment>| match other {
            Some(other) if other.lacking || own.is_none() => Some(other),
            _ => own,
        };
        Self {
            blocking: (graver.blocking + milder.blocking).min(graver.findings.len()),
            evidence: weaker(graver.evidence, milder.evidence),
            validation: weaker(graver.validation, milder.validation),
            other_words: format!("{}\n\n{}", graver.other_words, milder.other_words).trim().to_owned(),
            assisted: graver.assisted || milder.assisted,
            ..graver
        }
    }
}
