//! What the reviewers of one round are given. It is dealt once and stored, so that each request shows the same.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::model::change::Snapshot;
use crate::model::coverage::{Coverage, Extent, Part, View};
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::text::count;
use crate::model::work::Scope;
use crate::redact::Masked;
use crate::render::change::{ChangeSection, UnshownLists, names};
use crate::rules::diff::Diff;
use crate::rules::diff::parts::{PART_SIZE, piece_of};
use crate::rules::machine::Loop;
use crate::rules::machine::setup::Setup;
use crate::store::{Store, location};
use crate::sys::files;
use crate::sys::git::{DiffTerms, Globs, Repo, Trees};

/// How much of a diff goes into a request that cannot be dealt into parts.
const STANDALONE_SIZE: usize = 2 * PART_SIZE;
const MOST_MESSAGES: usize = 40;
/// In characters: of one commit message, and of all.
const LONGEST_MESSAGE: usize = 2000;
const LONGEST_MESSAGES: usize = 12_000;

/// Less than the whole change, for some of the reviewers.
pub struct Narrowing {
    pub view: View,
    /// The tree that they compare with.
    pub from: String,
    pub seats: Vec<SeatId>,
}

/// A change, dealt into parts.
pub struct Material {
    pub coverage: Coverage,
    /// Every path of the whole change.
    pub paths: Vec<String>,
    /// The paths whose content is not to be stored.
    pub secrets: Vec<String>,
    whole: String,
    parts: BTreeMap<View, Vec<String>>,
}

impl Material {
    pub fn deal(
        trees: &mut Trees,
        (setup, policy): (&Setup, &Policy),
        (base, snapshot): (&str, &Snapshot),
        reviewers: &[SeatId],
        narrowing: Option<Narrowing>,
    ) -> Result<Self> {
        let (generated, most) = (Globs::new(&setup.generated)?, policy.max_parts as usize);
        let marks = if setup.rules.commit.is_empty() { base } else { &setup.rules.commit };
        let terms = DiffTerms { base: marks, generated: &generated, room: (most * PART_SIZE) as u64 };
        let record = Globs::new(&setup.record_globs())?;
        let mut deal = |from: &str| {
            let mut diff = trees.diff(from, snapshot, &terms)?;
            diff.forget(|path| record.covers(Path::new(path)));
            let parts = diff.deal(most);
            let bytes = parts.iter().map(String::len).sum();
            let extent = Extent { files: diff.paths.len(), bytes, parts: parts.len() as u32 };
            anyhow::Ok((diff, parts, extent))
        };
        let (whole, parts, extent) = deal(base)?;
        let mut coverage = Coverage { unshown: whole.unshown.clone(), ..Coverage::default() };
        let mut is_all_withheld = whole.is_all_withheld();
        let mut parts = BTreeMap::from([(View::Whole, parts)]);
        coverage.briefs.extend(reviewers.iter().map(|&seat| (seat, (View::Whole, extent))));
        if let Some(Narrowing { view, from, seats }) = narrowing {
            let (narrow, narrow_parts, extent) = deal(&from)?;
            if view == View::Remainder {
                // An earlier pass covers a withheld file that has not changed since.
                let is_whole_given = seats.len() < reviewers.len();
                let is_new = |path: &String| narrow.paths.contains(path) || snapshot.secrets.contains(path);
                coverage.unshown.retain(|file| is_whole_given && (is_new(&file.path) || !file.reason.is_withheld()));
                is_all_withheld = narrow.is_all_withheld() && !is_whole_given;
            }
            coverage.unshown.extend(narrow.unshown.into_iter().filter(|_| !seats.is_empty()));
            coverage.unshown.sort_by(|a, b| (&a.path, b.reason).cmp(&(&b.path, a.reason)));
            coverage.unshown.dedup_by(|a, b| a.path == b.path);
            coverage.briefs.extend(seats.into_iter().map(|seat| (seat, (view, extent))));
            parts.insert(view, narrow_parts);
            parts.retain(|view, _| coverage.briefs.values().any(|(given, _)| given == view));
        }
        if is_all_withheld {
            coverage.briefs.values_mut().for_each(|(_, extent)| extent.parts = 0);
        }
        let secrets = whole.unshown.iter().filter(|it| it.reason.is_secret()).map(|it| it.path.clone()).collect();
        Ok(Self { coverage, secrets, whole: whole.fit(usize::MAX).0, paths: whole.paths, parts })
    }

    pub fn store(&self, store: &Store, round: u32) -> Result<()> {
        store.keep(&file_name(round, "whole.diff"), &self.whole)?;
        store.keep(&file_name(round, "paths.txt"), &self.paths.join("\n"))?;
        for (view, parts) in &self.parts {
            for (text, number) in parts.iter().zip(1..) {
                store.keep(&part_file(round, *view, number), text)?;
            }
        }
        Ok(())
    }
}

fn file_name(round: u32, name: &str) -> String {
    format!("change/{round}-{name}")
}

fn part_file(round: u32, view: View, number: u32) -> String {
    file_name(round, &format!("{view:?}-{number}.diff").to_lowercase())
}

/// The section of a review request that shows one part of the change.
pub fn section(store: &Store, state: &Loop, seat: SeatId, part: Part) -> Result<String> {
    let round = state.round().context("no review has begun")?;
    let base = state.setup().base_commit.as_ref().context("the loop has no base")?;
    let read = |name: String| {
        let path = store.folder().join(name);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let (view, extent) = round.coverage.brief(seat);
    let (whole, paths) = (read(file_name(round.number, "whole.diff"))?, read(file_name(round.number, "paths.txt"))?);
    let file = store.share(state.setup().files(), &format!("change-{}.diff", round.number), &whole)?;
    let tip = round.snapshot.as_ref().and_then(|snapshot| snapshot.head.as_deref());
    let section = ChangeSection {
        view,
        base: base.to_string(),
        count: count(paths.lines().count(), "file"),
        file: file.display().to_string(),
        scope: match &state.setup().scope {
            Scope::All => None,
            Scope::Staged => {
                Some("Only what is staged is under review, and the worktree's files may differ from that.")
            }
            Scope::Paths(_) => Some("Only these files are under review. Changes to others are no part of it."),
        },
        messages: tip.map(|tip| messages(&state.setup().root, &base.commit, tip)).transpose()?.unwrap_or_default(),
        part: (extent.parts > 1 || part.halvings > 0).then(|| part.among(extent.parts)),
        paths: names(paths.lines()),
        diff: piece_of(read(part_file(round.number, view, part.number))?, part),
        unshown: UnshownLists::of(&round.coverage.unshown),
    };
    section.render()
}

/// The latest commit messages that fit, oldest first.
fn messages(root: &Path, base: &str, tip: &str) -> Result<Vec<String>> {
    let (mut kept, mut room) = (Vec::new(), LONGEST_MESSAGES);
    for message in Repo::open(root)?.messages(base, tip, MOST_MESSAGES)? {
        let whole = crate::model::text::printable(&Masked::from(message.as_str()));
        let cut: String = whole.chars().take(LONGEST_MESSAGE).collect();
        let Some(left) = room.checked_sub(cut.chars().count()) else { break };
        room = left;
        kept.insert(0, if cut.len() < whole.len() { cut + "…" } else { cut });
    }
    Ok(kept)
}

/// The diff for a request that gives no pass, and so has no parts. What does not fit is put in a file.
pub fn standalone(root: &Path, diff: &Diff) -> Result<String> {
    let (mut text, left_out) = diff.fit(STANDALONE_SIZE);
    if !left_out.is_empty() {
        let whole = diff.fit(usize::MAX).0;
        let file =
            location::mail_folder(root)?.join(format!("change-{:.12}.diff", blake3::hash(whole.as_bytes()).to_hex()));
        files::replace(&file, &whole)?;
        let (names, file) = (names(left_out), file.display());
        text += &format!("\nLeft out for their size, and to be reviewed too:\n{names}\nThe whole diff is in {file}\n");
    }
    if diff.paths.is_empty() { Ok(text) } else { Ok(text + &UnshownLists::of(&diff.unshown).render()?) }
}
