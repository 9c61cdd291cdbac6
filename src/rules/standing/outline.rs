//! A change as hashes of its lines, by which it is measured and is known again after a rebase.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// How many added and removed lines a sketch keeps.
const SAMPLE: (usize, usize) = (16, 8);

/// One added or removed line. Its two lowest bits are flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark(u32);

impl Mark {
    const REMOVED: u32 = 1;
    /// Marks a line that every change has, such as a blank line or a brace.
    const COMMON: u32 = 2;

    pub fn of(line: &[u8], is_removed: bool) -> Self {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let common = if line.trim_ascii().len() < 4 { Self::COMMON } else { 0 };
        Self(hash(line) << 2 | common | u32::from(is_removed))
    }

    fn is(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    /// The lines that one text has more often than the other.
    pub fn between(old: &[u8], new: &[u8]) -> Vec<Self> {
        let mut balance: BTreeMap<&[u8], isize> = BTreeMap::new();
        for (text, sign) in [(old, -1), (new, 1)] {
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                *balance.entry(line.strip_suffix(b"\n").unwrap_or(line)).or_default() += sign;
            }
        }
        let changed = balance.into_iter().filter(|(_, count)| *count != 0);
        changed.flat_map(|(line, count)| std::iter::repeat_n(Self::of(line, count < 0), count.unsigned_abs())).collect()
    }
}

fn hash(bytes: &[u8]) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(bytes).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}

/// Every changed file with its marks. Each has at least one.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    files: BTreeMap<String, Vec<Mark>>,
    /// Each mark with the hash of its file's path.
    lines: BTreeSet<(Mark, u32)>,
    paths: BTreeSet<u32>,
}

/// Enough of an outline to compare it with others without asking git.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    paths: Vec<u32>,
    lines: Vec<(Mark, u32)>,
    pub size: usize,
    digest: u32,
}

impl Outline {
    pub fn add(&mut self, path: String, mut marks: Vec<Mark>) {
        if marks.is_empty() {
            marks.push(Mark::of(path.as_bytes(), false));
        }
        let file = hash(path.as_bytes());
        self.lines.extend(marks.iter().map(|&mark| (mark, file)));
        self.paths.insert(file);
        self.files.insert(path, marks);
    }

    pub fn marks(&self, path: &str) -> &[Mark] {
        self.files.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn sketch(&self) -> Sketch {
        // The lowest hashes are a fair sample, and the same one each time.
        let sample = |is_removed, most| {
            let mut lines: Vec<_> =
                self.lines.iter().copied().filter(|it| it.0.is(Mark::REMOVED) == is_removed).collect();
            if lines.iter().any(|(mark, _)| !mark.is(Mark::COMMON)) {
                lines.retain(|(mark, _)| !mark.is(Mark::COMMON));
            }
            lines.truncate(most);
            lines
        };
        Sketch {
            paths: self.paths.iter().copied().collect(),
            lines: [sample(false, SAMPLE.0), sample(true, SAMPLE.1)].concat(),
            size: self.files.values().map(Vec::len).sum(),
            digest: self.digest(),
        }
    }

    fn digest(&self) -> u32 {
        self.lines.iter().fold(0, |sum: u32, (mark, file)| sum.wrapping_mul(31).wrapping_add(mark.0 ^ file))
    }

    /// Whether it has just the sketch's lines. They may still be in another order.
    pub fn resembles(&self, sketch: &Sketch) -> bool {
        sketch.paths.len() == self.paths.len() && sketch.digest == self.digest()
    }

    /// Whether it changes one of the sketch's files. A sketch of which nothing is known may have any.
    pub fn touches(&self, sketch: &Sketch) -> bool {
        (sketch.paths.is_empty() && !self.paths.is_empty()) || sketch.paths.iter().any(|path| self.paths.contains(path))
    }

    /// How many in a hundred of the sketch's lines it has too, in any file.
    pub fn share(&self, sketch: &Sketch) -> usize {
        self.percent(&sketch.lines, false).max(self.percent(sketch.own_lines(), false))
    }

    /// Whether it has half of what the sketch adds. Two rival edits remove the same lines, so those prove less.
    pub fn holds(&self, sketch: &Sketch, in_same_files: bool) -> bool {
        self.percent(sketch.own_lines(), in_same_files) >= 50
    }

    /// Whether it lacks the edit that made `after` of `before`: most of the lines which that dropped are back, or it
    /// holds the earlier change with the edited files as they were.
    pub fn undoes(&self, before: &Self, after: &Self) -> bool {
        let dropped = Self { lines: &before.lines - &after.lines, ..Self::default() }.sketch();
        let mut edited: Vec<_> = before.files.keys().chain(after.files.keys()).collect();
        edited.retain(|path| before.marks(path) != after.marks(path));
        let is_as_before = !edited.is_empty() && edited.iter().all(|path| self.marks(path) == before.marks(path));
        self.holds(&dropped, true) || (is_as_before && self.holds(&before.sketch(), true))
    }

    fn percent(&self, lines: &[(Mark, u32)], in_same_files: bool) -> usize {
        let has = |&&(mark, file): &&(Mark, u32)| match in_same_files {
            true => self.lines.contains(&(mark, file)),
            false => self.lines.range((mark, 0)..=(mark, u32::MAX)).next().is_some(),
        };
        lines.iter().filter(has).count() * 100 / lines.len().max(1)
    }
}

impl Sketch {
    /// The added lines, or if there are none the removed ones.
    fn own_lines(&self) -> &[(Mark, u32)] {
        match self.lines.iter().take_while(|(mark, _)| !mark.is(Mark::REMOVED)).count() {
            0 => &self.lines,
            added => &self.lines[..added],
        }
    }
}
