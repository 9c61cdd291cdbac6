//! Where the user is in a diff: the line cursor, a range, the search, and the files that have been seen.

use std::cell::Cell;
use std::ops::RangeInclusive;

use super::app::{App, Page};
use super::code::{ChangedFile, Code, CodeLine, LineKind};
use crate::model::location::Location;

/// The place in the selected file's lines.
#[derive(Debug, Default)]
pub struct Cursor {
    pub line: usize,
    /// The other end of a range.
    pub anchor: Option<usize>,
    /// The first line on the screen. Only drawing knows how many fit.
    pub top: Cell<usize>,
    /// The file that this is about.
    path: String,
    /// Where to go once the lines of the file have been read, and from which end to look.
    landing: Option<(Stop, Direction)>,
}

/// What the cursor can jump to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Hunk,
    Match,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Cursor {
    pub fn range(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.line);
        anchor.min(self.line)..=anchor.max(self.line)
    }
}

impl App {
    pub fn changed_file(&self) -> Option<&ChangedFile> {
        self.changed_files().get(self.listing().current().filter(|_| self.page == Page::Changes)?)
    }

    /// Those of the selected file, once they have been read.
    pub fn diff_lines(&self) -> &[CodeLine] {
        if let Some(Code::Change { lines, .. }) = self.code() { lines } else { &[] }
    }

    pub fn move_cursor(&mut self, rows: isize) {
        let last = self.diff_lines().len().saturating_sub(1);
        self.cursor.line = self.cursor.line.saturating_add_signed(rows).min(last);
    }

    /// Puts the cursor into the selected file. Call this when the file or its lines may have changed.
    pub fn settle_cursor(&mut self) {
        let Some(path) = self.changed_file().map(|file| file.path.clone()) else { return };
        if path != self.cursor.path {
            let landing = self.cursor.landing.or(Some((Stop::Hunk, Direction::Forward)));
            self.cursor = Cursor { path, landing, ..Cursor::default() };
        }
        if self.diff_lines().is_empty() {
            return;
        }
        if let Some((stop, direction)) = self.cursor.landing.take() {
            let stops = self.stops(stop);
            let found = if direction == Direction::Forward { stops.first() } else { stops.last() };
            self.cursor.line = found.copied().unwrap_or(0);
        }
        self.move_cursor(0);
    }

    /// Goes to the first match in the selected file.
    pub fn begin_search(&mut self) {
        self.cursor.landing = Some((Stop::Match, Direction::Forward));
        self.settle_cursor();
    }

    /// Goes on into the next file if this one has no more. A search goes round at the ends.
    pub fn jump_to(&mut self, stop: Stop, direction: Direction) {
        let (stops, line) = (self.stops(stop), self.cursor.line);
        let found = match direction {
            Direction::Forward => stops.iter().find(|&&stop| stop > line),
            Direction::Backward => stops.iter().rfind(|&&stop| stop < line),
        };
        if let Some(&found) = found {
            self.cursor.line = found;
            return;
        }
        let (selected, files) = (self.listing().selected, self.listing().rows.len());
        let (next, round) = match direction {
            Direction::Forward => (Some(selected + 1).filter(|&next| next < files), 0),
            Direction::Backward => (selected.checked_sub(1), files.saturating_sub(1)),
        };
        if let Some(next) = next.or((stop == Stop::Match).then_some(round)) {
            self.cursor.landing = Some((stop, direction));
            self.listing_mut().select(next);
            self.settle_cursor();
        }
    }

    fn stops(&self, stop: Stop) -> Vec<usize> {
        let (lines, query) = (self.diff_lines(), self.listing().query.to_lowercase());
        let is_change = |line: &CodeLine| matches!(line.kind, LineKind::Added | LineKind::Removed);
        let is_stop = |&index: &usize| match stop {
            Stop::Hunk => is_change(&lines[index]) && !lines[..index].last().is_some_and(is_change),
            Stop::Match => lines[index].has(&query),
        };
        (0..lines.len()).filter(is_stop).collect()
    }

    /// The lines of the new file that the cursor or the range is at. Removed lines stand at the nearest that is left.
    pub fn cursor_lines(&self) -> Option<RangeInclusive<u32>> {
        let (lines, range) = (self.diff_lines(), self.cursor.range());
        let mut chosen = lines.iter().take(range.end() + 1).skip(*range.start()).filter_map(|line| line.new);
        let after =
            || lines.iter().skip(*range.end() + 1).map_while(|it| (it.kind != LineKind::Note).then_some(it.new));
        let before = || lines.iter().take(*range.start()).rev().find_map(|line| line.new);
        let first = chosen.next().or_else(|| after().flatten().next()).or_else(before)?;
        Some(first..=chosen.next_back().unwrap_or(first))
    }

    /// `FILE`, `FILE:LINE` or `FILE:LINE-LINE`, if the diff shows the worktree's files, which a new finding is about.
    pub fn comment_place(&self) -> Option<String> {
        self.survey(self.current()?.state.id()).filter(|survey| survey.worktree.is_some() && self.scope.is_live())?;
        let path = &self.changed_file().filter(|_| !self.diff_lines().is_empty())?.path;
        Some(Location { path: path.clone(), lines: self.cursor_lines() }.to_string())
    }

    /// A mark is for the file's patch, so it goes when the file changes.
    pub fn toggle_seen(&mut self) {
        let Some(digest) = self.changed_file().map(|file| file.digest) else { return };
        if !self.seen.remove(&digest) {
            self.seen.insert(digest);
            self.listing_mut().step(1);
        }
    }
}
