//! Collects from a transcript the commands that an agent ran, and its edits between them.

use super::transcript::Entry;
use crate::model::text::excerpt;
use crate::model::turn::ToolUse;
use crate::redact::Masked;

/// Commands are cut to this length, since one can hold a whole file.
const LONGEST_LINE: usize = 300;

/// The tool uses of the turn under way, each with the id of its call.
#[derive(Debug, Default)]
pub struct ToolLog(Vec<(String, ToolUse)>);

impl ToolLog {
    pub fn push(&mut self, entry: &Entry) {
        let (call, tool_use) = match entry {
            Entry::Command { call, line } => {
                // The command is masked before it is cut, since half a key would no longer be recognised as one.
                (call, ToolUse::Command { line: excerpt(&Masked::from(line.as_str()), LONGEST_LINE), exit: None })
            }
            Entry::Edit(call) => (call, ToolUse::Edit),
            Entry::Exited { call, status } => {
                if let Some((_, ToolUse::Command { exit, .. })) = self.0.iter_mut().rfind(|(known, _)| known == call) {
                    *exit = Some(*status);
                }
                return;
            }
            _ => return,
        };
        if self.0.iter().all(|(known, _)| known != call) {
            self.0.push((call.clone(), tool_use));
        }
    }

    pub fn take(&mut self) -> Vec<ToolUse> {
        self.0.drain(..).map(|(_, tool_use)| tool_use).collect()
    }
}

/// The names that one CLI gives its tools.
pub(super) struct ToolNames {
    pub shell: &'static [&'static str],
    pub edit: &'static [&'static str],
    pub subagent: &'static [&'static str],
}

impl ToolNames {
    /// The entries for the start of a tool call. `command` is the call's `command` argument, if it has one.
    pub fn started(&self, call: &str, name: &str, command: &str) -> Vec<Entry> {
        let call = call.to_owned();
        if self.subagent.contains(&name) {
            vec![Entry::Delegated]
        } else if self.shell.contains(&name) {
            vec![Entry::ToolStarted(call.clone()), Entry::Command { call, line: command.to_owned() }]
        } else if self.edit.contains(&name) {
            vec![Entry::ToolStarted(call.clone()), Entry::Edit(call)]
        } else {
            vec![Entry::ToolStarted(call)]
        }
    }
}

/// The entries for the end of a call.
pub(super) fn ended(call: &str, status: Option<i64>) -> Vec<Entry> {
    let exited = status.map(|status| Entry::Exited { call: call.to_owned(), status });
    std::iter::once(Entry::ToolEnded(call.to_owned())).chain(exited).collect()
}

/// The entry for a model's name, unless that is empty.
pub(super) fn model(name: &str) -> Option<Entry> {
    (!name.is_empty()).then(|| Entry::Model(name.to_owned()))
}
