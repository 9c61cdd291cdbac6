//! When an agent's tools ran in one turn. Only then can it have changed a file.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use crate::agent::transcript::Entry;
use crate::model::Time;

/// A record's time is off the moment that it tells of by less than this.
const RECORD_LAG: TimeDelta = TimeDelta::milliseconds(250);
/// The kernel stamps files by a clock that is behind by less than this.
const FILE_CLOCK_LAG: TimeDelta = TimeDelta::milliseconds(20);
/// Some CLIs give their records' times in whole seconds.
const COARSEST_TIME: TimeDelta = TimeDelta::seconds(1);

/// A time in which the agent may have changed files.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub from: Time,
    /// `None` if it has not ended.
    pub to: Option<Time>,
    /// The agent used one of its tools for changing files, and not only commands.
    pub has_edited: bool,
}

impl Span {
    pub fn holds(&self, at: Time) -> bool {
        self.from <= at && self.to.is_none_or(|to| at <= to)
    }

    /// For a time that git has cut to whole seconds.
    pub fn holds_second(&self, at: Time) -> bool {
        (self.from + FILE_CLOCK_LAG).timestamp() <= at.timestamp() && self.to.is_none_or(|to| at <= to)
    }
}

struct Call {
    began: Time,
    ended: Option<Time>,
    has_exited: bool,
}

/// The tool calls of one turn.
#[derive(Default)]
pub(super) struct ToolTimes {
    calls: BTreeMap<String, Call>,
    last_sign: Option<Time>,
    has_acted: bool,
    has_edited: bool,
    /// A subagent or a command in the background may have written at any time.
    is_untimed: bool,
}

impl ToolTimes {
    pub fn push(&mut self, entry: &Entry, at: Time) {
        match entry {
            Entry::ToolStarted(id) => {
                self.calls.entry(id.clone()).or_insert(Call { began: at, ended: None, has_exited: false });
            }
            Entry::ToolEnded(id) => {
                if let Some(call) = self.calls.get_mut(id) {
                    call.ended = Some(at);
                }
            }
            Entry::Exited { call: id, .. } => {
                // A command can outlive its call. If it has an id of its own, any call may have begun it.
                let is_known = self.calls.contains_key(id);
                for (_, call) in self.calls.iter_mut().filter(|(own, it)| *own == id || !(is_known || it.has_exited)) {
                    (call.ended, call.has_exited) = (call.ended.map(|_| at), true);
                }
            }
            Entry::Command { .. } => self.has_acted = true,
            Entry::Edit(_) => (self.has_acted, self.has_edited) = (true, true),
            Entry::Delegated | Entry::Backgrounded => (self.has_acted, self.is_untimed) = (true, true),
            Entry::Said { .. } | Entry::TurnEnded { .. } => {}
            _ => return,
        }
        self.last_sign = Some(at);
    }

    /// A span for each call if the transcript `times_calls`, and otherwise one for the turn, which `began` then.
    pub fn spans(&self, began: Time, is_over: bool, times_calls: bool) -> Vec<Span> {
        let to = self.last_sign.filter(|_| is_over).map(|at| at + COARSEST_TIME);
        let turn = Span { from: began - FILE_CLOCK_LAG, to, has_edited: self.has_edited };
        let call = |call: &Call| Span {
            from: turn.from.max(call.began - RECORD_LAG),
            to: call.ended.map(|at| at + RECORD_LAG).or(turn.to),
            ..turn
        };
        match () {
            _ if !self.has_acted => Vec::new(),
            _ if self.has_edited || self.is_untimed || !times_calls => vec![turn],
            _ => self.calls.values().map(call).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the seconds 5, 15, 25 and 45 count, in a turn of 30 whose one command ran from 10 to 20.
    fn counted(more: Option<Entry>, times_calls: bool) -> [bool; 4] {
        let (at, call) = (|second| Time::from_timestamp_secs(second).unwrap(), || "call".to_owned());
        let mut times = ToolTimes::default();
        times.push(&Entry::ToolStarted(call()), at(10));
        times.push(&Entry::Command { call: call(), line: String::new() }, at(10));
        times.push(&more.unwrap_or(Entry::Compacted), at(10));
        times.push(&Entry::ToolEnded(call()), at(20));
        times.push(&Entry::TurnEnded { answer: None, subagents: false }, at(30));
        let spans = times.spans(at(0), true, times_calls);
        [5, 15, 25, 45].map(|second| spans.iter().any(|span| span.holds(at(second))))
    }

    #[test]
    fn a_file_saved_while_no_tool_runs_is_not_the_agents() {
        assert_eq!(counted(None, true), [false, true, false, false]);
    }

    #[test]
    fn a_command_counts_until_it_exits_under_whatever_id() {
        let at = |second| Time::from_timestamp_secs(second).unwrap();
        let exit = Entry::Exited { call: "other".into(), status: 0 };
        assert_eq!(counted(Some(exit.clone()), true), [false, true, false, false]);
        let mut times = ToolTimes { has_acted: true, ..ToolTimes::default() };
        times.push(&Entry::ToolStarted("call".into()), at(10));
        times.push(&Entry::ToolEnded("call".into()), at(20));
        times.push(&exit, at(30));
        assert!(times.spans(at(0), false, true)[0].holds(at(25)));
    }

    #[test]
    fn the_whole_turn_counts_where_the_calls_do_not_tell() {
        for (more, times_calls) in [(None, false), (Some(Entry::Backgrounded), true), (Some(Entry::Delegated), true)] {
            assert_eq!(counted(more, times_calls), [true, true, true, false]);
        }
    }
}
