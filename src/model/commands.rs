//! The commands that a worker ran for one report.

use serde::{Deserialize, Serialize};

use super::turn::ToolUse;

/// The last commands say most about the work as it stands.
const MOST_COMMANDS: usize = 40;

/// The latest commands, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandLog {
    pub commands: Vec<LoggedCommand>,
    /// How many came before those.
    pub omitted: usize,
    /// It changed files after the last command, or without running any.
    pub edited_last: bool,
}

/// One command of the worker's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoggedCommand {
    pub line: String,
    pub exit: Option<i64>,
    /// It changed files at some time after this command.
    pub edited_after: bool,
}

impl Extend<ToolUse> for CommandLog {
    fn extend<Uses: IntoIterator<Item = ToolUse>>(&mut self, uses: Uses) {
        for tool_use in uses {
            self.edited_last = tool_use == ToolUse::Edit;
            match tool_use {
                ToolUse::Edit => self.commands.iter_mut().for_each(|command| command.edited_after = true),
                ToolUse::Command { line, exit } => {
                    self.commands.push(LoggedCommand { line, exit, edited_after: false })
                }
            }
            if self.commands.len() > MOST_COMMANDS {
                self.commands.remove(0);
                self.omitted += 1;
            }
        }
    }
}
