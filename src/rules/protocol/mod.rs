//! What differs between the kinds of loop. Each protocol is one module that implements [`Rules`].
//!
//! Delivery, waiting, limits, second chances and recovery are the machine's, and the same for all.

pub mod peer;
pub mod plan;
pub mod quick;
pub mod review;
pub mod verification;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::read_reply;
use super::machine::Loop;
use super::machine::ledger::Finding;
use super::machine::outcome::Reason;
use super::machine::request::Ask;
use crate::model::id::{FindingId, SeatId};
use crate::model::reply::Reply;
use crate::model::review::{Remark, Review, Unreadable};
use crate::model::turn::Failure;

macro_rules! protocols {
    ($($variant:ident($rules:ty),)*) => {
        /// Which rules a loop follows, with the state that only they need. It derefs to those [`Rules`].
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "name", rename_all = "kebab-case")]
        pub enum Protocol {
            $($variant($rules),)*
        }

        impl Deref for Protocol {
            type Target = dyn Rules;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(rules) => rules,)*
                }
            }
        }

        impl DerefMut for Protocol {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$variant(rules) => rules,)*
                }
            }
        }

        /// The template variable of each protocol that has one, with every value filled in.
        pub fn sample_variables() -> BTreeMap<&'static str, Value> {
            [$(<$rules>::sample_variable(),)*].into_iter().flatten().collect()
        }
    };
}

protocols! {
    Review(review::ReviewLoop),
    Quick(quick::QuickReview),
    Plan(plan::Plan),
    Peer(peer::Peer),
    Verification(verification::Verification),
}

impl Protocol {
    /// The protocols' template variables for a request to this seat. Those of the other protocols are null.
    pub fn variables(&self, seat: SeatId) -> BTreeMap<&'static str, Value> {
        let value = |name| if name == self.name() { self.variable(seat) } else { Value::Null };
        sample_variables().into_keys().map(|name| (name, value(name))).collect()
    }
}

/// The questions that the machine puts to a protocol. The default answers are those of the review loop.
pub trait Rules {
    /// As `status --json` shows it.
    fn name(&self) -> &'static str;

    fn opening(&self) -> Opening;

    /// The one file that is reviewed, relative to the worktree. Without one, the worktree's change is.
    fn document(&self) -> Option<&str> {
        None
    }

    /// Whether its findings are only advice, and none of its branch's.
    fn is_advisory(&self) -> bool {
        false
    }

    /// The template of a request.
    fn template(&self, ask: Ask) -> String {
        format!("{}.md", ask.name())
    }

    /// The template that describes the form of the answer to a request.
    fn format_template(&self, ask: Ask) -> String {
        if ask == Ask::Review { "format.md".to_owned() } else { format!("{}-format.md", ask.name()) }
    }

    /// What its templates find under the protocol's name.
    fn variable(&self, _seat: SeatId) -> Value {
        Value::Null
    }

    /// That name and an example of the value, with which a project's own templates are tried at the start.
    fn sample_variable() -> Option<(&'static str, Value)>
    where
        Self: Sized,
    {
        None
    }

    /// What a reviewer's answer means under these rules.
    fn interpret(&self, review: Review, _answer: &str) -> Review {
        review
    }

    /// What follows a round of reviews that left findings which block.
    fn after_findings(&self, state: &Loop) -> Next {
        review::after_findings(state)
    }

    /// Reads one turn of the worker's, who has been asked about the `open` findings.
    fn read_worker(&self, answer: &str, _open: &[FindingId]) -> WorkerAnswer {
        WorkerAnswer { reply: read_reply(answer), is_complete: false }
    }

    /// Whether the worker is asked what it ran, and must change a file when it says "fixed".
    fn demands_proof(&self) -> bool {
        true
    }

    /// Why no review follows the worker's answer, if none does.
    fn after_fixes(&self, state: &Loop) -> Option<Reason> {
        review::after_fixes(state)
    }

    /// Whether a blocking finding keeps a loop that has spent its cycles from being resumed.
    fn needs_cycle(&self, finding: &Finding) -> bool {
        finding.awaits_worker()
    }

    /// The sentence for a cycle in which every required reviewer passed.
    fn describe_pass(&self, cycle: u32) -> String {
        format!("Every required reviewer passed the work in cycle {cycle}.")
    }

    /// Is told of each milestone, once `state` has reached it.
    fn observe(&mut self, _state: &Loop, _milestone: Milestone<'_>) {}

    /// The log that it keeps in the project, if it keeps one.
    fn journal(&self, _state: &Loop) -> Option<Journal<'_>> {
        None
    }

    /// Itself, if it opens with a panel.
    fn panel(&self) -> Option<&dyn Panel> {
        None
    }

    fn panel_mut(&mut self) -> Option<&mut dyn Panel> {
        None
    }
}

/// How a loop begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// The worker is asked for its report.
    Report,
    /// The reviewers are asked at once.
    Review,
    /// The protocol's [`Panel`] puts its questions.
    Panel,
}

/// What follows findings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    /// They go to the worker.
    Fix,
    /// They go to the user, who can resume the loop.
    Escalate(Reason),
    /// They are the loop's result.
    End(Reason),
}

/// One turn of the worker's, as a protocol reads it.
pub struct WorkerAnswer {
    pub reply: Reply,
    /// It is all that was asked for, with or without a ready line.
    pub is_complete: bool,
}

/// A point in a loop that a protocol may want to record.
#[derive(Debug, Clone, Copy)]
pub enum Milestone<'a> {
    Reviewed { reviewer: SeatId, answer: &'a str },
    WorkerAnswered { answer: &'a str },
    Ended,
}

/// A log in the project that is only ever added to. Its paths are relative to the worktree.
pub struct Journal<'a> {
    pub file: &'a str,
    /// Holds the raw answers. Its first component is kept out of git's sight.
    pub raw_folder: &'a str,
    pub heading: String,
    pub entries: &'a [JournalEntry],
}

/// One section of a [`Journal`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub text: String,
    /// The name and content of the file that keeps a reviewer's raw answer.
    pub raw: Option<(String, String)>,
}

/// Agents that judge each other's words, with no worker in between. It says whom to ask, and takes their answers.
pub trait Panel {
    /// The questions that are open, at most one for each seat. With none, the panel is over.
    fn questions(&self) -> Vec<(SeatId, Ask)>;

    /// On the seat's `last_chance`, an answer with a minor flaw is taken as it is.
    fn take_answer(&mut self, seat: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable>;

    /// The seats that could not answer. The others go on without them.
    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)>;

    /// The findings that stand, each with who raised it.
    fn findings(&self) -> Vec<(SeatId, Remark)>;
}
