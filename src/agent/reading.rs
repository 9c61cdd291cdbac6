//! Reads an agent's state from its own status, its title, the cursor and the screen.
//!
//! Markers are looked for only where the CLI itself draws, next to the composer, because an answer can quote any of
//! them. What matches no rule is unknown, never idle.

use super::AgentStatus;
use super::composer::Composer;
use super::profile::{Pattern, Profile, found, without};
use super::screen::{Screen, text_of};
use crate::model::seat::PaneState;

/// An agent's state, and the evidence for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub state: PaneState,
    /// The rule that decided, and the text that it matched.
    pub rule: &'static str,
    pub evidence: String,
    /// What has been typed or pasted into the composer, as far as it is visible.
    pub draft: Option<String>,
    pub compacting: bool,
    /// The screen says that the conversation has had no prompt yet.
    pub fresh: bool,
    /// The screen shows no earlier prompt, for a CLI whose files do not say which conversation a pane is in.
    pub cleared: bool,
    /// Changes with the agent's output, but not with a spinner or a timer.
    pub pulse: String,
    /// The column at which the output ends, if a panel stands beside it.
    pub side_panel: Option<u16>,
}

impl Reading {
    pub fn plain(state: PaneState, rule: &'static str, evidence: &str) -> Self {
        let (draft, compacting, fresh, cleared, pulse, side_panel) = Default::default();
        Self { state, rule, evidence: evidence.to_owned(), draft, compacting, fresh, cleared, pulse, side_panel }
    }
}

impl Profile {
    pub fn read(&self, screen: &Screen, status: Option<&AgentStatus>) -> Reading {
        use PaneState::{Busy, Dialog, Draft, Error, Idle, Unknown};
        let marks = &self.markers;
        let marked = |state, rule, pattern: &Option<Pattern>, text: &str| {
            Some(Reading::plain(state, rule, found(pattern, text)?.as_str().lines().next().unwrap_or_default()))
        };
        let reported = |state: PaneState| {
            (status?.state == Some(state)).then(|| Reading::plain(state, "status file", &state.to_string()))
        };
        let dialog = reported(Dialog).or_else(|| marked(Dialog, "dialog_title", &marks.dialog_title, &screen.title));
        let Some(Composer { above, footer, draft, ghost, side_panel }) = Composer::find(self, screen) else {
            let all = text_of(&screen.rows);
            return dialog
                .or_else(|| marked(Dialog, "dialog", &marks.dialog, &all))
                .or_else(|| Some(Reading { pulse: all.clone(), ..marked(Busy, "busy", &marks.busy, &all)? }))
                .unwrap_or_else(|| Reading::plain(Unknown, "no composer at the cursor", ""));
        };
        // An agent that reports its own state is believed over rows that an answer could have imitated.
        let unreported = if status.is_some_and(|status| status.state.is_some()) { "" } else { above.as_str() };
        let strange_footer = marks.idle_footer.as_ref().is_some_and(|idle| !idle.matches(&footer));
        let mut reading = dialog
            .or_else(|| marked(Dialog, "dialog_above", &marks.dialog_above, unreported))
            .or_else(|| marked(Dialog, "dialog_footer", &marks.dialog_footer, &footer))
            .or_else(|| reported(Busy))
            .or_else(|| marked(Busy, "busy_title", &marks.busy_title, &screen.title))
            .or_else(|| marked(Busy, "busy_footer", &marks.busy_footer, &footer))
            .or_else(|| marked(Busy, "busy_above", &marks.busy_above, unreported))
            .or_else(|| marked(Busy, "busy_ghost", &marks.busy_ghost, &ghost))
            .or_else(|| marked(Draft, "mode_footer", &marks.mode_footer, &footer))
            .or_else(|| draft.as_ref().map(|draft| Reading::plain(Draft, "text in the composer", draft)))
            .or_else(|| strange_footer.then(|| Reading::plain(Unknown, "idle_footer", &footer)))
            .or_else(|| marked(Idle, "interrupted_above", &marks.interrupted_above, &above))
            .or_else(|| marked(Error, "error_above", &marks.error_above, &above))
            .or_else(|| marked(Error, "error_ghost", &marks.error_ghost, &ghost))
            .unwrap_or_else(|| Reading::plain(Idle, "empty composer", &ghost));
        let (output, status_row) = above.split_at(without(&marks.busy_above, &above).len());
        let progress = found(&marks.progress, status_row).or_else(|| found(&marks.progress, &footer));
        let latest = output.lines().rev().take(4).chain(progress.map(|part| part.as_str()));
        // Only words count as progress, since a bullet may keep blinking while the model hangs.
        reading.pulse = latest.flat_map(str::chars).filter(|c| c.is_alphanumeric()).collect();
        reading.side_panel = side_panel;
        reading.compacting = found(&marks.compacting, status_row).is_some();
        let signs = [(&marks.fresh_title, &screen.title), (&marks.fresh_ghost, &ghost), (&marks.fresh_above, &above)];
        reading.fresh = signs.iter().any(|(pattern, text)| found(pattern, text).is_some());
        reading.cleared = reading.state != Busy && found(&marks.cleared_above, &above).is_some();
        // In another mode, Enter would not send even our own text to the model.
        reading.draft = draft.filter(|_| reading.rule != "mode_footer");
        reading
    }

    /// The rule behind a reading, in a sentence, with the pattern that the config can change.
    pub fn explain(&self, reading: &Reading) -> String {
        let Some((name, pattern)) = self.markers.named().find(|(name, _)| *name == reading.rule) else {
            return match reading.rule {
                "start_up" => "the agent is younger than `process.start_up` and has begun no conversation yet",
                "status file" => "the agent says so in its status file",
                "text in the composer" => "the composer holds text, or is in another mode, and no busy marker matches",
                "empty composer" => "the composer is empty, and no marker of a dialog, work or an error matches",
                "no composer at the cursor" => "neither the `composer` patterns nor `markers.dialog` fit the screen",
                _ => "the agent's process is not in front, so what it left on the screen does not count",
            }
            .to_owned();
        };
        let place = match name.split_once('_').map(|(_, place)| place) {
            Some("title") => "the pane's title",
            Some("above") => "the rows above the composer",
            Some("footer") => "the rows under the composer",
            Some("ghost") => "the suggestion in the composer",
            _ => "a screen that has no composer",
        };
        let verb = if reading.state == PaneState::Unknown { "does not match" } else { "matches" };
        format!("`markers.{name}` {verb} {place}: {}", pattern.source())
    }

    /// Whether the visible part of the composer holds `text` and nothing else.
    pub fn shows(&self, draft: &str, text: &str) -> bool {
        const SHORTEST_TAIL: usize = 12;
        // Wrapping moves spaces, and tmux and the CLIs draw emoji and scroll marks each in their own way.
        let essence =
            |text: &str| text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect::<String>();
        let (seen, ours) = (essence(draft), essence(text));
        // A tall composer scrolls to its end.
        let is_tail = draft.chars().count() >= SHORTEST_TAIL && !seen.is_empty() && ours.ends_with(&seen);
        let may_collapse = text.contains('\n') || text.chars().count() > 150;
        seen == ours
            || is_tail
            || (may_collapse && self.composers().any(|marks| found(&marks.collapsed, draft).is_some()))
    }
}
