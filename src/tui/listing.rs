//! A list on the screen: which rows pass its filters, which is selected, and how far it has scrolled.

use std::cell::Cell;
use std::ops::Range;

use crate::model::id::SeatId;
use crate::model::review::Severity;
use crate::rules::machine::ledger::Finding;

/// The rows of a page, and which one is selected.
#[derive(Debug, Default)]
pub struct Listing {
    /// Indexes into whatever is listed.
    pub rows: Vec<usize>,
    pub selected: usize,
    pub query: String,
    /// Only drawing knows how many rows fit, so drawing may correct both scroll offsets.
    offset: Cell<usize>,
    pub detail_offset: Cell<usize>,
}

impl Listing {
    pub fn current(&self) -> Option<usize> {
        self.rows.get(self.selected).copied()
    }

    pub fn select(&mut self, position: usize) {
        let position = position.min(self.rows.len().saturating_sub(1));
        if std::mem::replace(&mut self.selected, position) != position {
            self.detail_offset.set(0);
        }
    }

    pub fn step(&mut self, rows: isize) {
        self.select(self.selected.saturating_add_signed(rows));
    }

    pub fn scroll_detail(&self, rows: isize) {
        self.detail_offset.set(self.detail_offset.get().saturating_add_signed(rows));
    }

    pub fn is_at_end(&self) -> bool {
        self.selected + 1 >= self.rows.len()
    }

    /// Takes new rows, and stays on `kept` if that is among them.
    pub fn replace(&mut self, rows: Vec<usize>, kept: Option<usize>) {
        self.rows = rows;
        match self.rows.iter().position(|&row| Some(row) == kept) {
            Some(position) => self.selected = position,
            None => self.select(self.selected),
        }
    }

    /// The positions to draw, moved as little as will show the selection.
    pub fn window(&self, height: usize) -> Range<usize> {
        let first = self.offset.get().min(self.selected).max((self.selected + 1).saturating_sub(height));
        let first = first.min(self.rows.len().saturating_sub(height));
        self.offset.set(first);
        first..self.rows.len().min(first + height)
    }

    /// Whether every word of the query is in the text, in any case.
    pub fn matches(&self, text: impl FnOnce() -> String) -> bool {
        self.query.is_empty() || {
            let text = text().to_lowercase();
            self.query.to_lowercase().split_whitespace().all(|word| text.contains(word))
        }
    }
}

/// Which findings the Findings page shows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FindingFilter {
    pub severity: Option<Severity>,
    pub reviewer: Option<SeatId>,
    pub status: Option<&'static str>,
}

impl FindingFilter {
    pub fn admits(&self, finding: &Finding) -> bool {
        let raised_by = |seat| finding.first.reviewer == seat || finding.remarks().iter().any(|it| it.reviewer == seat);
        self.severity.is_none_or(|severity| finding.severity() == severity)
            && self.reviewer.is_none_or(raised_by)
            && self.status.is_none_or(|status| finding.status().name() == status)
    }
}

pub fn is_nit(finding: &Finding) -> bool {
    finding.severity() >= Severity::Nit
}

/// How many of these open findings are nits that are folded away. One or two are not, nor nits with nothing graver.
pub fn folded_nits<'a>(open: impl Iterator<Item = &'a Finding>) -> usize {
    let (nits, graver): (Vec<_>, Vec<_>) = open.partition(|finding| is_nit(finding));
    if nits.len() > 2 && !graver.is_empty() { nits.len() } else { 0 }
}

/// Steps a filter through the values that occur, in order, and then back to all.
pub fn advance<T: Ord + Copy>(filter: &mut Option<T>, values: impl Iterator<Item = T>) {
    *filter = values.filter(|&value| Some(value) > *filter).min();
}
