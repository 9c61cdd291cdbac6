//! What the reviewers of a change were given, and what they were not.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::SeatId;
use super::text::{count, list, size};

/// Why a changed file is not shown as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// Its diff is shown, without the values of its settings.
    Masked,
    Binary,
    LockFile,
    Generated,
    /// It was deleted, and what it held is secret or does not fit.
    Deleted,
    Secret,
    /// It is under a filter such as git-crypt's.
    Filtered,
    TooLarge,
    PastCap,
    /// Its content is not on this machine: an LFS object, or a submodule's commit.
    Missing,
}

impl Omission {
    /// A pass covers such a file only if the user accepts it.
    pub fn is_withheld(self) -> bool {
        self >= Self::Secret
    }

    /// Reviewers are told not to open such a file.
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Masked | Self::Secret | Self::Filtered)
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Masked => "values masked",
            Self::Binary => "binary",
            Self::LockFile => "lock file",
            Self::Generated => "generated",
            Self::Deleted => "deleted",
            Self::Secret => "secret",
            Self::Filtered => "under a filter",
            Self::TooLarge => "too large",
            Self::PastCap => "past --max-parts",
            Self::Missing => "not fetched",
        })
    }
}

/// A changed file that reviewers do not get to read in full.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unshown {
    pub path: String,
    pub reason: Omission,
    pub bytes: u64,
    pub tracked: bool,
}

/// `logo.png (binary)`.
impl fmt::Display for Unshown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.reason)
    }
}

/// The size of what a reviewer is given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    pub files: usize,
    /// Of the diff.
    pub bytes: usize,
    /// How many requests that takes.
    pub parts: u32,
}

/// `3 files, 12 KiB of diff, in 1 request`.
impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, requests) = (count(self.files, "file"), count(self.parts as usize, "request"));
        write!(f, "{files}, {} of diff, in {requests}", size(self.bytes as u64))
    }
}

/// How much of a change a reviewer is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum View {
    Whole,
    /// What its earlier passes leave.
    Remainder,
    /// What has changed since the cycle before.
    Fixes,
}

/// What the reviewers of one round are given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// For each reviewer.
    pub briefs: BTreeMap<SeatId, (View, Extent)>,
    pub unshown: Vec<Unshown>,
}

impl Coverage {
    pub fn brief(&self, seat: SeatId) -> (View, Extent) {
        self.briefs.get(&seat).copied().unwrap_or((View::Whole, Extent { parts: 1, ..Extent::default() }))
    }

    pub fn withheld(&self) -> impl Iterator<Item = &Unshown> {
        self.unshown.iter().filter(|file| file.reason.is_withheld())
    }

    /// The paths that keep the work from being clean until the user accepts them.
    pub fn withheld_tracked(&self) -> Vec<String> {
        self.withheld().filter(|file| file.tracked).map(|file| file.path.clone()).collect()
    }

    /// Every file is withheld, so no reviewer is asked.
    pub fn has_nothing_to_show(&self) -> bool {
        !self.briefs.is_empty() && self.briefs.values().all(|(_, extent)| extent.parts == 0)
    }

    /// How large the change is, and how many requests it takes.
    pub fn describe(&self) -> Vec<String> {
        let mut seats: BTreeMap<View, (Extent, Vec<SeatId>)> = BTreeMap::new();
        for (seat, (view, extent)) in &self.briefs {
            seats.entry(*view).or_insert((*extent, Vec::new())).1.push(*seat);
        }
        let sentence = |(view, (extent, seats)): (View, (Extent, Vec<SeatId>))| {
            let what = match view {
                View::Whole => "The change",
                View::Remainder => "What is left after earlier passes",
                View::Fixes => "The fixes",
            };
            format!("{what}: {extent} for {}{}.", if seats.len() > 1 { "each of " } else { "" }, list(&seats))
        };
        seats.into_iter().map(sentence).collect()
    }
}

/// The piece of a diff that one request shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// From 1.
    pub number: u32,
    /// How often it has been halved, because the model refused it as too long.
    pub halvings: u32,
    /// Which of the pieces from that, counted from 0.
    pub piece: u32,
}

impl Part {
    pub fn whole(number: u32) -> Self {
        Self { number, halvings: 0, piece: 0 }
    }

    /// `part 2 of 4`, or `piece 1 of 2 of part 2 of 4`.
    pub fn among(self, parts: u32) -> String {
        format!("{self} of {parts}")
    }

    pub fn halves(self) -> [Self; 2] {
        [0, 1].map(|half| Self { halvings: self.halvings + 1, piece: self.piece * 2 + half, ..self })
    }
}

/// `part 2`, or `piece 1 of 4 of part 2`.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.halvings > 0 {
            write!(f, "piece {} of {} of ", self.piece + 1, 2_u64.saturating_pow(self.halvings))?;
        }
        write!(f, "part {}", self.number)
    }
}

/// A sentence for each kind of file that was not shown.
pub fn sentences(unshown: &[Unshown]) -> Vec<String> {
    type Kind = (&'static str, fn(&Unshown) -> bool);
    let kinds: [Kind; 3] = [
        ("Withheld from reviewers", |file| file.reason.is_withheld() && file.tracked),
        ("Withheld while untracked, so no part of a pass", |file| file.reason.is_withheld() && !file.tracked),
        ("Not shown in full, and covered by a pass", |file| !file.reason.is_withheld()),
    ];
    let sentence = |(title, is_of_kind): Kind| {
        let files: Vec<_> = unshown.iter().filter(|file| is_of_kind(file)).collect();
        (!files.is_empty()).then(|| format!("{title}: {}.", list(&files)))
    };
    kinds.into_iter().filter_map(sentence).collect()
}
