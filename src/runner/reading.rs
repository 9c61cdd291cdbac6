//! Reads an agent's state from its own status, its title, the cursor and the screen.
//!
//! Markers are looked for only where the CLI itself draws, next to the composer, because an answer can quote any of
//! them. What matches no rule is unknown, never idle.

use super::Status;
use super::profile::{Pattern, Profile};
use super::screen::{Glyph, Screen, text_of};
use crate::model::seat::PaneState;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub state: PaneState,
    /// The rule that decided, and the text that it matched.
    pub rule: &'static str,
    pub evidence: String,
    /// What has been typed or pasted into the composer, as far as it is visible.
    pub draft: Option<String>,
    pub compacting: bool,
    /// Changes with the agent's output, but not with a spinner or a timer.
    pub pulse: String,
}

impl Reading {
    pub fn plain(state: PaneState, rule: &'static str, evidence: &str) -> Self {
        Self { state, rule, evidence: evidence.to_owned(), draft: None, compacting: false, pulse: String::new() }
    }
}

struct Composer {
    above: String,
    footer: String,
    draft: Option<String>,
    ghost: String,
}

impl Profile {
    pub fn read(&self, screen: &Screen, status: Option<&Status>) -> Reading {
        use PaneState::{Busy, Dialog, Draft, Error, Idle, Unknown};
        let marks = &self.markers;
        let found = |state, rule, pattern: &Option<Pattern>, text: &str| {
            Some(Reading::plain(state, rule, pattern.as_ref()?.find(text)?.as_str().lines().next().unwrap_or_default()))
        };
        let reported = |state: PaneState| {
            (status?.state == Some(state)).then(|| Reading::plain(state, "status file", &state.to_string()))
        };
        let dialog = reported(Dialog).or_else(|| found(Dialog, "dialog_title", &marks.dialog_title, &screen.title));
        let Some(composer) = self.find_composer(screen) else {
            return dialog
                .or_else(|| found(Dialog, "dialog", &marks.dialog, &text_of(&screen.rows)))
                .unwrap_or_else(|| Reading::plain(Unknown, "no composer at the cursor", ""));
        };
        let Composer { above, footer, draft, ghost } = composer;
        // An agent that reports its own state is believed over rows that an answer could have imitated.
        let unreported = if status.is_some_and(|status| status.state.is_some()) { "" } else { above.as_str() };
        let mut reading = dialog
            .or_else(|| found(Dialog, "dialog_above", &marks.dialog_above, unreported))
            .or_else(|| reported(Busy))
            .or_else(|| found(Busy, "busy_title", &marks.busy_title, &screen.title))
            .or_else(|| found(Busy, "busy_footer", &marks.busy_footer, &footer))
            .or_else(|| found(Busy, "busy_above", &marks.busy_above, unreported))
            .or_else(|| draft.as_ref().map(|draft| Reading::plain(Draft, "text in the composer", draft)))
            .or_else(|| found(Idle, "interrupted_above", &marks.interrupted_above, &above))
            .or_else(|| found(Error, "error_above", &marks.error_above, &above))
            .or_else(|| found(Error, "error_ghost", &marks.error_ghost, &ghost))
            .unwrap_or_else(|| Reading::plain(Idle, "empty composer", &ghost));
        let ticking = marks.busy_above.as_ref().and_then(|pattern| pattern.find(&above));
        let (output, status_row) = above.split_at(ticking.map_or(above.len(), |row| row.start()));
        let progress = marks.progress.as_ref().and_then(|pattern| pattern.find(status_row));
        reading.pulse = output.lines().rev().take(4).chain(progress.map(|part| part.as_str())).collect();
        reading.compacting = marks.compacting.as_ref().is_some_and(|pattern| pattern.matches(status_row));
        reading.draft = draft;
        reading
    }

    fn find_composer(&self, screen: &Screen) -> Option<Composer> {
        let (marks, caret) = (&self.composer, screen.caret);
        if marks.shows_cursor && !caret.visible {
            return None;
        }
        let (before, from_caret) = screen.rows.split_at_checked(caret.y.into())?;
        let top = before.iter().rposition(|row| marks.top.matches(&row.text))?;
        let bottom = before.len() + from_caret.iter().position(|row| marks.bottom.matches(&row.text))?;
        let (first, rest) = screen.rows.get(top + 1..bottom).filter(|_| bottom > before.len())?.split_first()?;
        // Without its prompt the composer is scrolled, or in a mode such as `!`. Either way it holds something.
        let prompt = marks.prompt.find(&first.text).map(|prompt| prompt.as_str().chars().count());
        let mut glyphs: Vec<&Glyph> = first.glyphs.iter().skip(prompt.unwrap_or(0)).collect();
        glyphs.extend(rest.iter().flat_map(|row| &row.glyphs));
        let text = glyphs.iter().map(|glyph| glyph.symbol).collect::<String>().trim().to_owned();
        let start = prompt.and_then(|length| first.glyphs.get(..length)?.last()).map(|last| last.column + 2);
        let at_start = usize::from(caret.y) == top + 1 && start.is_some_and(|start| caret.x <= start);
        let empty = at_start && (is_ghost(&glyphs) || (text.is_empty() && rest.is_empty()));
        Some(Composer {
            above: text_of(&before[..top]),
            footer: text_of(&screen.rows[bottom + 1..]),
            draft: (!empty).then(|| text.clone()),
            ghost: if empty { text } else { String::new() },
        })
    }

    /// Whether the composer holds `text` and nothing else, as far as can be seen.
    pub fn shows(&self, draft: &str, text: &str) -> bool {
        const SHORTEST_TAIL: usize = 12;
        // Wrapping moves spaces, and tmux and the CLIs draw emoji and scroll marks each in their own way.
        let essence =
            |text: &str| text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect::<String>();
        let (seen, ours) = (essence(draft), essence(text));
        // A tall composer scrolls to its end.
        let is_tail = draft.chars().count() >= SHORTEST_TAIL && !seen.is_empty() && ours.ends_with(&seen);
        let may_collapse = text.contains('\n') || text.chars().count() > 150;
        seen == ours || is_tail || (may_collapse && self.composer.collapsed.matches(draft))
    }
}

/// A suggestion is faint throughout, but for a caret drawn over its first character.
fn is_ghost(glyphs: &[&Glyph]) -> bool {
    let mut marks = glyphs.iter().filter(|glyph| !glyph.symbol.is_whitespace()).peekable();
    marks.next_if(|first| first.reversed && !first.faint);
    marks.peek().is_some() && marks.all(|glyph| glyph.faint)
}
