//! Puts the records of any agent's transcript together into turns.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::turn::Tokens;

/// What a record of a transcript means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// The id by which the CLI resumes the conversation, where the file's name does not give it.
    Conversation(String),
    Model(String),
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
        /// The message hit the output limit, and the next message continues it.
        cut_short: bool,
    },
    /// What has been said so far is withdrawn, or is about to be given again in full.
    Retracted,
    /// The model was cut off, and the CLI takes a piece of its answer for the whole.
    Truncated,
    /// A hook has the model go on after it meant to stop. A prompt that follows at once is the hook's.
    Continued,
    ToolStarted(String),
    ToolEnded(String),
    /// The tool call waits for a subagent, so by itself it is no sign of life.
    Delegated,
    /// A subagent has started the tool call with this id.
    SubagentTool(String),
    /// The tool call with this id runs a shell command. It may be recorded more than once.
    Command {
        call: String,
        line: String,
    },
    Exited {
        call: String,
        status: i64,
    },
    /// The tool call with this id changes files.
    Edit(String),
    Backgrounded,
    Compacted,
    Usage {
        message: String,
        tokens: Tokens,
    },
    /// The turn is over. If this entry holds no answer, the answer is the last message.
    TurnEnded {
        answer: Option<String>,
        subagents: bool,
    },
    /// One request to the model is over. If the model meant to stop, the turn is over too.
    StepEnded,
    /// Names the response that the next entry belongs to, for a CLI that reports a broken response as whole.
    Stream(u64),
    /// A response has failed and is asked for again.
    Retried,
    /// How many of the turn's responses came to their end.
    WholeStreams(u64),
    /// What went wrong, for a turn that then fails without saying why.
    Complaint(String),
    Failed {
        message: String,
        limit: bool,
    },
    Interrupted,
}

/// How a turn ended, as far as its transcript says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    Answered { text: String, subagents: bool },
    Failed { message: String, limit: bool },
    Interrupted,
    Swallowed,
}

/// The turn under way.
#[derive(Debug, Clone, Default)]
pub struct Assembler {
    open: bool,
    /// The model has begun to answer. Until then, an end mark belongs to the previous turn and is ignored.
    underway: bool,
    message: String,
    text: String,
    /// The messages with which the model had meant to stop before it was made to go on.
    earlier: Vec<String>,
    /// A hook's record came before the record of the message that triggered the hook.
    keeps_next: bool,
    complete: bool,
    cut_short: bool,
    truncated: bool,
    compacted: bool,
    complaint: Option<String>,
    tools: BTreeSet<String>,
    streams: BTreeSet<u64>,
    retries: u64,
    /// Usage by message id, since a CLI repeats a message's usage in each of its records.
    usage: BTreeMap<String, Tokens>,
}

impl Assembler {
    pub fn is_open(&self) -> bool {
        self.open
    }

    /// Whether the turn so far ends in a message with which the model meant to stop.
    pub fn has_answer(&self) -> bool {
        self.complete
    }

    /// What the open turn has said since its last tool call.
    pub fn latest_message(&self) -> &str {
        &self.text
    }

    pub fn runs_a_tool(&self) -> bool {
        !self.tools.is_empty()
    }

    /// Takes one entry, and returns the turn if that ended it.
    pub fn push(&mut self, entry: Entry) -> Option<(TurnEnd, Tokens)> {
        match entry {
            Entry::Prompt(_) | Entry::TurnStarted => (self.open, self.complete) = (true, false),
            Entry::Said { message, text, last, cut_short } => {
                if message != self.message && !self.cut_short {
                    self.end_message();
                }
                self.text.push_str(&text);
                (self.open, self.underway) = (true, true);
                (self.message, self.complete, self.cut_short) = (message, last, cut_short);
            }
            Entry::Retracted => (self.text, self.complete) = (String::new(), false),
            Entry::Continued => {
                (self.keeps_next, self.complete) = (true, false);
                self.end_message();
            }
            Entry::ToolStarted(_) | Entry::Delegated => {
                self.end_message();
                (self.open, self.underway, self.complete) = (true, true, false);
                if let Entry::ToolStarted(call) = entry {
                    self.tools.insert(call);
                }
            }
            Entry::SubagentTool(call) => drop(self.tools.insert(call)),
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
                return Some(self.close(TurnEnd::Swallowed));
            }
            Entry::TurnEnded { answer, subagents } if answer.is_some() || self.underway => {
                let text = self.whole(answer);
                return Some(self.close(TurnEnd::Answered { text, subagents }));
            }
            Entry::StepEnded if self.complete => return Some(self.abandon()),
            Entry::Stream(id) => _ = self.streams.insert(id),
            Entry::Retried => self.retries += 1,
            Entry::WholeStreams(count) if self.streams.len() as u64 > count.saturating_add(self.retries) => {
                let message = "a response ended without its token counts, so the answer may be cut off".to_owned();
                return Some(self.close(TurnEnd::Failed { message, limit: false }));
            }
            Entry::Complaint(words) => self.complaint = Some(words),
            Entry::Failed { message, limit } => {
                let message = self.complaint.take().unwrap_or(message);
                return Some(self.close(TurnEnd::Failed { message, limit }));
            }
            Entry::Interrupted => return Some(self.close(TurnEnd::Interrupted)),
            _ => {}
        }
        None
    }

    /// Ends a message. Text that precedes a tool call is not part of the answer.
    fn end_message(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() && (std::mem::take(&mut self.keeps_next) || self.complete) {
            self.earlier.push(text);
        }
    }

    /// `last` is the CLI's own record of its last message, if it keeps one.
    fn whole(&mut self, last: Option<String>) -> String {
        let last = last.unwrap_or_else(|| std::mem::take(&mut self.text));
        let mut parts = std::mem::take(&mut self.earlier);
        parts.extend((!last.trim().is_empty() || parts.is_empty()).then_some(last));
        parts.dedup();
        parts.join(crate::model::turn::CONTINUATION)
    }

    /// Ends a turn that the agent has left without marking its end.
    pub fn abandon(&mut self) -> (TurnEnd, Tokens) {
        let close = match (self.complete, self.compacted) {
            (true, _) if self.truncated => TurnEnd::Failed {
                message: "its answer was cut off by the token limit or a filter".to_owned(),
                limit: false,
            },
            (true, _) => TurnEnd::Answered { text: self.whole(None), subagents: false },
            (false, true) => TurnEnd::Swallowed,
            (false, false) => {
                self.complaint.take().map_or(TurnEnd::Interrupted, |message| TurnEnd::Failed { message, limit: false })
            }
        };
        self.close(close)
    }

    fn close(&mut self, close: TurnEnd) -> (TurnEnd, Tokens) {
        let mut total = Tokens::default();
        std::mem::take(self).usage.into_values().for_each(|tokens| total += tokens);
        (close, total)
    }
}
