//! What the user can do next about a loop that is paused or has escalated.

use super::ledger::Finding;
use super::outcome::{Outcome, Reason};
use super::progress::Phase;
use super::state::Loop;
use crate::model::id::SeatId;
use crate::model::turn::Failure;
use crate::model::wording::{Circumstances, Commands};

impl Loop {
    pub fn next_step(&self) -> Option<String> {
        self.next_step_in(Circumstances::default())
    }

    pub fn next_step_in(&self, circumstances: Circumstances) -> Option<String> {
        let can_accept = self.can_accept() && !circumstances.files_changed;
        let Commands { accept, extend, finish, note, report, resume, uphold, waive, .. } =
            if circumstances.is_retired { Commands::new(Some(self.id())) } else { self.commands() };
        let Some(Outcome::Escalated(reason)) = self.outcome() else {
            return self.paused().then(|| format!("Run `{resume}` to go on.")).or_else(|| self.unattended_wait());
        };
        let step = match reason {
            Reason::DisputeRejected(_) | Reason::PersonDisputed(_) if self.blocking().any(Finding::is_disputed) => {
                format!(
                    "Read `{report}`. Run `{uphold}` to have it fixed, or side with the worker by `{waive}` and then `{resume}`."
                )
            }
            Reason::SeatFailed(_, Failure::Unconfirmed { .. }) if can_accept => {
                format!(
                    "Read both answers. Run `{accept} --reason TEXT` if they are a pass, or `{resume}` to ask again."
                )
            }
            _ if self.needs_more_cycles() && self.can_finish() && can_accept => {
                format!(
                    "Run `{finish}` to have the findings fixed and just the fixes reviewed, `{accept} --reason TEXT` to end \
                 without that, or `{extend}` for a whole cycle."
                )
            }
            _ if self.needs_more_cycles() && self.can_finish() => {
                format!(
                    "Run `{finish}` to have the findings fixed and just the fixes reviewed, or `{extend}` for a whole cycle."
                )
            }
            _ if self.needs_more_cycles() && can_accept => {
                format!("Run `{extend}` for another cycle, or `{accept} --reason TEXT` to take the work as it is.")
            }
            _ if self.needs_more_cycles() => {
                format!("Run `{extend}` for another cycle, or `{waive}` and then `{resume}`.")
            }
            Reason::CycleLimit
            | Reason::FixesRejected
            | Reason::DisputeRejected(_)
            | Reason::PersonDisputed(_)
            | Reason::Stuck(_)
                if can_accept && self.blocking().next().is_none() =>
            {
                format!("Run `{accept} --reason TEXT` to end it, or `{resume}` for another review.")
            }
            Reason::DisputeRejected(_)
            | Reason::PersonDisputed(_)
            | Reason::Stuck(_)
            | Reason::NoProgress
            | Reason::AuthorFailed(_)
                if self.blocking().next().is_none() =>
            {
                format!("Run `{resume}` for another review.")
            }
            Reason::DisputeRejected(_) | Reason::PersonDisputed(_) | Reason::Stuck(_) | Reason::NoProgress => {
                format!("Read `{report}`, decide with `{waive}` or `{note}`, and run `{resume}`.")
            }
            Reason::AuthorFailed(_) if can_accept => {
                format!("Run `{resume}` to ask again, or decide with `{waive}` or `{accept}`.")
            }
            Reason::AuthorFailed(_) => format!("Run `{resume}` to ask again, or decide with `{waive}`."),
            Reason::Blocked(_) => {
                format!("Read its answer (`{report}` has the path), fix the cause and run `{resume}`.")
            }
            Reason::Withheld(_) if can_accept => {
                format!(
                    "Read those files yourself and run `{accept} --reason TEXT`, or take them out of the change and run `{resume}`."
                )
            }
            Reason::Withheld(_) => format!("Run `{resume}` to review the files as they are now."),
            Reason::Stale(_) => format!("Stop what writes them, or have git ignore them, and run `{resume}`."),
            Reason::SeatFailed(SeatId::WORKER, Failure::Lost(_)) => {
                format!("Start the agent again and run `{resume}`, with `--worker PANE` if it is in another pane.")
            }
            Reason::SeatFailed(_, Failure::Lost(_)) => {
                format!("Start the agent again and run `{resume}`, with `--reviewer SEAT` if it is in another pane.")
            }
            Reason::SeatFailed(..) => format!("Fix the cause, then run `{resume}` to ask again."),
            Reason::ChangedDuringPanel(_) => "Nothing was undone. Look at those files, and review again.".to_owned(),
            Reason::WorkVanished(_) if self.phase() == Phase::Done => {
                "Restore it (see `git stash list`), and review again.".to_owned()
            }
            Reason::WorkVanished(_) => format!("Restore it (see `git stash list`), and run `{resume}`."),
            Reason::EmptyChange => {
                format!("Make the change and run `{resume}`, or start again with an earlier `--base`.")
            }
            Reason::SteppedBack(_) => {
                return Some("The next finished work starts another, or run `loop start --worker PANE`.".to_owned());
            }
            Reason::TimeCap => format!("Run `{resume} --max-time D` with a longer time."),
            Reason::TokenCap => format!("Run `{resume} --max-tokens N` with a higher number."),
            Reason::Findings if can_accept && self.blocking().next().is_none() => {
                format!("Run `{accept} --reason TEXT` to pass the work.")
            }
            Reason::Findings if self.blocking().next().is_none() => {
                "`loop check` says whether the branch needs another review.".to_owned()
            }
            Reason::Findings if (self.is_list() || self.is_held_by_check()) && self.setup.checkout.is_none() => {
                "Fix what is open and run `loop review`, or hand it to your agent with `loop start --worker PANE`."
                    .to_owned()
            }
            Reason::Findings if self.counts_for_branch() && self.setup.checkout.is_none() => {
                "Fix them and run `loop review` again, or hand them to your agent with `loop start --worker PANE`."
                    .to_owned()
            }
            Reason::Findings => format!("`{report}` has the findings, with their ids."),
            Reason::CycleLimit
            | Reason::FixesRejected
            | Reason::Deadlock
            | Reason::NoSnapshot(_)
            | Reason::Stopped(_) => {
                format!("Run `{resume}` to go on.")
            }
        };
        let cap = match self.exceeded_cap().filter(|cap| cap != reason && self.phase() != Phase::Done) {
            Some(Reason::TimeCap) => " Its time is spent, so add `--max-time D` with a longer time to go on.",
            Some(_) => " Its tokens are spent, so add `--max-tokens N` with a higher number to go on.",
            None => "",
        };
        Some(step + cap)
    }

    /// The commands that reach this loop. Without an id, no command finds the review of a checkout.
    pub fn commands(&self) -> Commands {
        Commands::new(self.setup.checkout.is_some().then(|| self.id()))
    }
}
