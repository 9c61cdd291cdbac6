//! What a loop reviews, and how that changes its requests and the reading of their answers.

use super::plan::{self, Plan};
use crate::model::ask::Ask;
use crate::model::id::FindingId;
use crate::model::reply::Reply;
use crate::model::review::{Review, Unreadable};
use crate::rules::answer::{read_reply, read_review};

/// What a loop's verdicts are about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UnderReview<'a> {
    /// What differs between the base and the files.
    Change,
    /// One document.
    Plan(&'a Plan),
}

/// One turn of the worker's.
pub struct WorkerAnswer {
    pub reply: Reply,
    /// It is all that was asked for, with or without a ready line.
    pub is_complete: bool,
}

impl UnderReview<'_> {
    /// The template of a request.
    pub fn template(self, ask: Ask) -> String {
        match (self, ask) {
            (Self::Plan(_), Ask::Review | Ask::Fix | Ask::Reminder) => format!("plan-{}.md", ask.name()),
            _ => format!("{}.md", ask.name()),
        }
    }

    /// The template that describes the form of the answer to a request.
    pub fn format_template(self, ask: Ask) -> String {
        match (self, ask) {
            (Self::Plan(_), _) => "plan-format.md".to_owned(),
            (Self::Change, Ask::Review) => "format.md".to_owned(),
            (Self::Change, _) => format!("{}-format.md", ask.name()),
        }
    }

    pub fn read_review(self, answer: &str) -> Result<Review, Unreadable> {
        read_review(answer).map(|review| self.interpret(review, answer))
    }

    /// What the review that was read from `answer` means for this kind of work.
    pub fn interpret(self, review: Review, answer: &str) -> Review {
        match self {
            Self::Change => review,
            Self::Plan(_) => plan::interpret(review, answer),
        }
    }

    /// Reads one turn of the worker's, who has been asked about the `open` findings.
    pub fn read_worker(self, answer: &str, open: &[FindingId]) -> WorkerAnswer {
        match self {
            Self::Change => WorkerAnswer { reply: read_reply(answer), is_complete: false },
            Self::Plan(_) => plan::read_worker(answer, open),
        }
    }

    /// Whether the worker is asked what it ran, and must change a file when it says "fixed".
    pub fn demands_proof(self) -> bool {
        self == Self::Change
    }
}
