//! A change as reviewers get it: what each file shows, and how a large change is dealt into parts.

pub mod content;
pub mod parts;
pub mod secret;

use crate::model::coverage::{Omission, Unshown};
use crate::redact::Masked;

/// One file's share of a diff, with credentials masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Patch {
    pub path: String,
    pub text: Masked,
    pub is_tracked: bool,
    pub is_deletion: bool,
}

/// A change, file by file. Each changed file has a patch, is unshown, or is named in the patch that renames it.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    /// Every path that differs, in git's order.
    pub paths: Vec<String>,
    pub patches: Vec<Patch>,
    pub unshown: Vec<Unshown>,
}

impl Patch {
    /// The number that a line of the old file has in the new one. `None` if the line was changed or removed.
    pub fn new_line(&self, line: u32) -> Option<u32> {
        let (mut old, mut new) = (1u32, 1u32);
        for row in self.text.lines().skip_while(|row| !row.starts_with("@@")) {
            match row.chars().next() {
                Some('@') => {
                    let start: u32 = row.strip_prefix("@@ -")?.split([',', ' ']).next()?.parse().ok()?;
                    if start > line {
                        break;
                    }
                    (old, new) = (start.max(old), new + start.saturating_sub(old));
                }
                Some('-') if old == line => return None,
                Some(' ') | None if old == line => break,
                Some('-') => old += 1,
                Some('+') => new += 1,
                Some(' ') | None => (old, new) = (old + 1, new + 1),
                _ => {}
            }
        }
        new.checked_add(line.checked_sub(old)?)
    }

    /// What is left of the file when its patch does not fit. A deletion is told in full by the name.
    fn past_cap(&self) -> Unshown {
        let reason = if self.is_deletion { Omission::Deleted } else { Omission::PastCap };
        Unshown { path: self.path.clone(), reason, bytes: self.text.len() as u64, tracked: self.is_tracked }
    }
}

impl Diff {
    /// As many whole patches as fit in `room` bytes, in the order of their paths, and the names of the other patches.
    pub fn fit(&self, room: usize) -> (String, Vec<&str>) {
        let (mut kept, dropped) = self.most_needed(room);
        kept.sort_by_key(|patch| &patch.path);
        (kept.iter().map(|it| it.text.as_str()).collect(), dropped.iter().map(|it| it.path.as_str()).collect())
    }

    /// The patches that fit, and the others. Tracked files come first, and among like files the smallest.
    fn most_needed(&self, mut room: usize) -> (Vec<&Patch>, Vec<&Patch>) {
        let mut patches: Vec<_> = self.patches.iter().collect();
        patches.sort_by_key(|patch| (!patch.is_tracked, patch.is_deletion, patch.text.len()));
        patches.into_iter().partition(|patch| {
            let fits = patch.text.len() <= room;
            if fits {
                room -= patch.text.len();
            }
            fits
        })
    }

    /// Drops these paths, as if they had not changed.
    pub fn forget(&mut self, is_dropped: impl Fn(&str) -> bool) {
        self.paths.retain(|path| !is_dropped(path));
        self.patches.retain(|patch| !is_dropped(&patch.path));
        self.unshown.retain(|file| !is_dropped(&file.path));
    }

    /// Whether reviewers would get nothing that a pass could cover.
    pub fn is_all_withheld(&self) -> bool {
        self.patches.is_empty() && self.unshown.iter().all(|file| file.reason.is_withheld())
    }
}
