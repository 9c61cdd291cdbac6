//! Puts the records of any agent's transcript together into turns.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::turn::Tokens;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// The file is a subagent's, whatever prompts it holds.
    Foreign,
    /// Text that was submitted in the composer.
    Prompt(String),
    TurnStarted,
    Said {
        message: String,
        text: String,
        /// The model meant to stop here.
        last: bool,
        /// It ran out of room, and the next message goes on from here.
        cut_short: bool,
    },
    /// What has been said so far is withdrawn, or is about to be given again in full.
    Retracted,
    /// The model was cut off, and the CLI takes a piece of its answer for the whole.
    Truncated,
    ToolStarted(String),
    ToolEnded(String),
    Backgrounded,
    Compacted,
    Usage {
        message: String,
        tokens: Tokens,
    },
    /// Without an answer of its own, the answer is what was last said.
    TurnEnded {
        answer: Option<String>,
        subagents: bool,
    },
    /// One request to the model is over, and with it the turn if the model meant to stop.
    StepEnded,
    /// What went wrong, for a turn that then fails without saying why.
    Complaint(String),
    Failed {
        message: String,
        limit: bool,
    },
    Interrupted,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Close {
    Answered { text: String, subagents: bool },
    Failed { message: String, limit: bool },
    Interrupted,
    Swallowed,
}

/// The turn under way.
#[derive(Debug, Default)]
pub struct Assembler {
    open: bool,
    /// The model has been heard from. A late mark from the turn before ours ends nothing.
    underway: bool,
    message: String,
    text: String,
    complete: bool,
    cut_short: bool,
    truncated: bool,
    compacted: bool,
    complaint: Option<String>,
    tools: BTreeSet<String>,
    /// By message, since a CLI repeats a message's usage in each of its records.
    usage: BTreeMap<String, Tokens>,
}

impl Assembler {
    pub fn is_open(&self) -> bool {
        self.open
    }

    /// The last thing in the turn is a message with which the model meant to stop.
    pub fn has_answer(&self) -> bool {
        self.complete
    }

    pub fn runs_a_tool(&self) -> bool {
        !self.tools.is_empty()
    }

    /// Takes one entry, and returns the turn if that ended it.
    pub fn push(&mut self, entry: Entry) -> Option<(Close, Tokens)> {
        match entry {
            Entry::Prompt(_) | Entry::TurnStarted => (self.open, self.complete) = (true, false),
            Entry::Said { message, text, last, cut_short } => {
                if message != self.message && !self.cut_short {
                    self.text.clear();
                }
                self.text.push_str(&text);
                (self.open, self.underway) = (true, true);
                (self.message, self.complete, self.cut_short) = (message, last, cut_short);
            }
            Entry::Retracted => (self.text, self.complete) = (String::new(), false),
            Entry::ToolStarted(call) => {
                self.text.clear();
                (self.open, self.underway, self.complete) = (true, true, false);
                self.tools.insert(call);
            }
            Entry::ToolEnded(call) => {
                self.tools.remove(&call);
                self.truncated = false;
            }
            Entry::Truncated => self.truncated = true,
            Entry::Compacted => self.compacted = self.open,
            Entry::Usage { message, tokens } => {
                self.underway = self.open;
                self.usage.insert(message, tokens);
            }
            Entry::TurnEnded { answer: Some(text), .. } if text.is_empty() && self.compacted => {
                return Some(self.close(Close::Swallowed));
            }
            Entry::TurnEnded { answer, subagents } if answer.is_some() || self.underway => {
                let text = answer.unwrap_or_else(|| std::mem::take(&mut self.text));
                return Some(self.close(Close::Answered { text, subagents }));
            }
            Entry::StepEnded if self.complete => return Some(self.abandon()),
            Entry::Complaint(words) => self.complaint = Some(words),
            Entry::Failed { message, limit } => {
                let message = self.complaint.take().unwrap_or(message);
                return Some(self.close(Close::Failed { message, limit }));
            }
            Entry::Interrupted => return Some(self.close(Close::Interrupted)),
            Entry::TurnEnded { .. } | Entry::StepEnded | Entry::Backgrounded | Entry::Foreign => {}
        }
        None
    }

    /// Ends a turn that the agent has left without marking its end.
    pub fn abandon(&mut self) -> (Close, Tokens) {
        let close = match (self.complete, self.compacted) {
            (true, _) if self.truncated => Close::Failed {
                message: "its answer was cut off by the token limit or a filter".to_owned(),
                limit: false,
            },
            (true, _) => Close::Answered { text: std::mem::take(&mut self.text), subagents: false },
            (false, true) => Close::Swallowed,
            (false, false) => {
                self.complaint.take().map_or(Close::Interrupted, |message| Close::Failed { message, limit: false })
            }
        };
        self.close(close)
    }

    fn close(&mut self, close: Close) -> (Close, Tokens) {
        let mut total = Tokens::default();
        std::mem::take(self).usage.into_values().for_each(|tokens| total += tokens);
        (close, total)
    }
}
