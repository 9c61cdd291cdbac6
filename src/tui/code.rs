//! Reads the code that the screen shows from a loop's snapshots and its branch: the lines at a finding, and the diffs.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::highlight::{HighlightedLine, highlight};
use crate::app::branch;
use crate::app::change::{NEW_CONTENT, trees_of};
use crate::app::survey::{self, BranchChange};
use crate::model::change::Snapshot;
use crate::model::coverage::Unshown;
use crate::model::id::FindingId;
use crate::model::location::Location;
use crate::rules::diff::{Diff, content, secret};
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Finding, SignedRemark};
use crate::store::Store;
use crate::sys::git::{DiffTerms, Globs, Trees};

/// The lines that an excerpt has on each side of a finding's own.
const AROUND: u32 = 12;
/// How far above an excerpt the highlighter starts, so that it knows of a comment or string that began there.
const RUN_UP: u32 = 300;
/// An edit this close to a finding counts as made there.
const NEAR: u32 = 3;
const MOST_LINES: usize = 3000;
const MOST_DIFFS_KEPT: usize = 4;

/// The code that the screen needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CodeRequest {
    Finding(FindingId),
    /// The files of a diff, and the lines of the one at this index.
    Change(Scope, usize),
}

/// Which diff.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    /// From the base to the branch's files as they are now.
    Now,
    /// The part of that which has not passed.
    Remainder,
    /// From the base to the latest review.
    #[default]
    Whole,
    /// The change from the previous cycle's review, or else from the base, to this cycle's review.
    Cycle(u32),
}

/// What a request has found.
#[derive(Debug, Clone, PartialEq)]
pub enum Code {
    Excerpt(Excerpt),
    Change {
        files: Vec<ChangedFile>,
        lines: Vec<CodeLine>,
        /// Those in the file whose lines these are.
        findings: Vec<Finding>,
    },
    /// Why there is nothing to show.
    Missing(String),
}

/// A finding's code as it was reviewed.
#[derive(Debug, Clone, PartialEq)]
pub struct Excerpt {
    pub path: String,
    pub lines: Vec<CodeLine>,
    /// What the worker then changed there. `None` until a later review has seen its answer.
    pub fix: Option<Vec<CodeLine>>,
}

/// One file of a diff.
#[derive(Debug, Clone, PartialEq)]
pub struct ChangedFile {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    /// How many of its findings are open.
    pub findings: usize,
    /// Its path and the lines of its patch, in lower case.
    pub words: String,
    /// It has changed, and has no patch to search.
    pub is_unread: bool,
    /// Of its path and its whole patch.
    pub digest: u64,
}

/// One row of code.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CodeLine {
    pub kind: LineKind,
    /// The line's number before and after the change.
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub tokens: HighlightedLine,
    /// All the code of a diff that the row stands for, shown or not, in lower case.
    pub words: Arc<str>,
    /// A finding points at this line.
    pub is_marked: bool,
    /// The findings that are shown below this line, by their index in those of the file.
    pub findings: Vec<usize>,
}

/// What a row stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LineKind {
    Same,
    Added,
    Removed,
    /// No line of the file: the start of a hunk, or a remark.
    #[default]
    Note,
}

/// The diffs that were last read.
#[derive(Default)]
pub struct DiffCache {
    /// By their two trees.
    reviewed: BTreeMap<(String, String), Diff>,
    pub branch: Option<BranchChange>,
}

/// A finding in a diff.
struct Pin<'a> {
    finding: &'a Finding,
    location: Location,
    /// The number by which the location counts a line, if it counts that line at all.
    number: fn(&CodeLine) -> Option<u32>,
}

/// The snapshots of one loop.
struct CodeReader<'a> {
    trees: &'a mut Trees,
    diffs: &'a mut BTreeMap<(String, String), Diff>,
}

impl Scope {
    /// A loop's scopes, in the order in which a key steps through them.
    pub fn all(state: &Loop) -> Vec<Self> {
        let reviewed = state.cycles().iter().filter(|cycle| !cycle.rounds.is_empty() && state.cycles().len() > 1);
        let live = [Self::Now, Self::Remainder].into_iter().filter(|_| state.counts_for_branch());
        let whole = (!state.is_list()).then_some(Self::Whole);
        live.chain(whole).chain(reviewed.map(|cycle| Self::Cycle(cycle.number))).collect()
    }

    /// Whether it follows the branch, and not a snapshot.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Now | Self::Remainder)
    }

    fn ends(self, state: &Loop) -> Option<(&str, &Snapshot)> {
        let of = |number| state.cycles().iter().find(|it| it.number == number)?.rounds.last()?.snapshot.as_ref();
        let base = || Some(state.setup().base_commit.as_ref()?.commit.as_str());
        let first = || Some(state.rounds().next()?.snapshot.as_ref()?.tree.as_str());
        match self {
            Self::Now | Self::Remainder => None,
            Self::Whole => base().or_else(first).zip(state.snapshot()),
            Self::Cycle(number) => {
                of(number.saturating_sub(1)).map(|it| it.tree.as_str()).or_else(base).zip(of(number))
            }
        }
    }
}

impl CodeLine {
    /// `query` is in lower case. No line has an empty one.
    pub fn has(&self, query: &str) -> bool {
        !query.is_empty() && self.words.contains(query)
    }

    fn note(words: &str) -> Self {
        Self { tokens: highlight("", [words].into_iter()).pop().unwrap_or_default(), ..Self::default() }
    }
}

pub fn read(store: &Store, state: &Loop, request: &CodeRequest, cache: &mut DiffCache) -> Result<Code> {
    if let CodeRequest::Change(scope, index) = *request
        && scope.is_live()
    {
        let change = match &mut cache.branch {
            Some(change) => change,
            empty => empty.insert(survey::change(store, state)?),
        };
        let pins =
            change.findings.iter().map(|(finding, at)| Pin { finding, location: at.clone(), number: |it| it.new });
        let diff = if scope == Scope::Now { &change.whole } else { &change.remainder };
        return Ok(lay_out(diff, &[], (&pins.collect::<Vec<_>>(), scope == Scope::Now), index));
    }
    if let CodeRequest::Finding(id) = *request
        && state.ledger().get(id).is_none()
        && let Some((missing, mut checker)) = branch::missing_now(store, state)
        && let Some(finding) = missing.iter().find(|finding| finding.id == id)
    {
        return CodeReader { trees: &mut checker.judge.trees, diffs: &mut cache.reviewed }.excerpt(state, finding);
    }
    let repo = store.repository(state).context("its repository is gone")?;
    let mut reader = CodeReader { trees: &mut trees_of(store, &repo)?, diffs: &mut cache.reviewed };
    match request {
        CodeRequest::Finding(id) => reader.excerpt(state, state.ledger().get(*id).context("it is gone")?),
        CodeRequest::Change(scope, index) => reader.change(state, *scope, *index),
    }
}

impl CodeReader<'_> {
    fn diff(&mut self, from: &str, to: &Snapshot) -> Result<&Diff> {
        let key = (from.to_owned(), to.tree.clone());
        if !self.diffs.contains_key(&key) {
            if self.diffs.len() >= MOST_DIFFS_KEPT {
                self.diffs.clear();
            }
            let terms = DiffTerms { base: from, generated: &Globs::default(), room: NEW_CONTENT };
            self.diffs.insert(key.clone(), self.trees.diff(from, to, &terms)?);
        }
        Ok(&self.diffs[&key])
    }

    fn excerpt(&mut self, state: &Loop, finding: &Finding) -> Result<Code> {
        let placed: Vec<_> = finding.all_remarks().filter_map(|said| place(state, finding, said)).collect();
        let (Some(first), Some((location, snapshot))) = (placed.first(), placed.last()) else {
            return Ok(Code::Missing(String::new()));
        };
        let Some((path, content)) = self.trees.find(&snapshot.tree, &location.path)? else {
            return Ok(Code::Missing(format!("The reviewed files have no text of {}.", location.path)));
        };
        let text = content::text(&content);
        if secret::secrecy(Path::new(&path), &text).is_some() || content::is_binary(Path::new(&path), &content) {
            return Ok(Code::Missing(format!("{path} is binary or may hold secrets, and is not shown.")));
        }
        let lines = lines_around(&path, &text, location.lines.clone());
        let (raised, last) = (finding.first.round, finding.latest().round);
        let answered =
            state.rounds().find(|it| it.number == last + 1).or(state.round().filter(|it| it.number > raised));
        let fix = match answered.and_then(|round| round.snapshot.as_ref()) {
            Some(later) => {
                let patch = self.diff(&first.1.tree, later)?.patches.iter().find(|patch| patch.path == path);
                let hunks = hunks(&path, patch.map_or("", |patch| &patch.text));
                Some(fix_at(hunks, first.0.lines.clone()))
            }
            None => None,
        };
        Ok(Code::Excerpt(Excerpt { path, lines, fix }))
    }

    fn change(&mut self, state: &Loop, scope: Scope, index: usize) -> Result<Code> {
        let Some((from, to)) = scope.ends(state) else {
            return Ok(Code::Missing("No review has begun yet, so there is no snapshot.".to_owned()));
        };
        let pin = |finding| {
            let mut placed = Finding::all_remarks(finding).rev().filter_map(|said| place(state, finding, said));
            let (location, at) =
                placed.find(|(_, at)| scope == Scope::Whole || at.tree == to.tree || at.tree == from)?;
            let number: fn(&CodeLine) -> Option<u32> = match &at.tree {
                tree if *tree == to.tree => |line| line.new,
                tree if tree == from => |line| line.old,
                // Lines that were counted in another snapshot may have moved.
                _ => |_| None,
            };
            Some(Pin { finding, location, number })
        };
        let pins: Vec<_> = state.ledger().iter().filter_map(pin).collect();
        Ok(lay_out(self.diff(from, to)?, state.unshown(), (&pins, scope == Scope::Whole), index))
    }
}

/// The files of the diff, and the lines of the one at `index`. A finding whose line is not among them goes on top.
/// With `shows_all`, a file that is not in the diff is listed too if it has an open finding.
fn lay_out(diff: &Diff, unshown: &[Unshown], (pins, shows_all): (&[Pin<'_>], bool), index: usize) -> Code {
    let unshown: BTreeMap<_, _> = diff.unshown.iter().chain(unshown).map(|it| (it.path.as_str(), it.reason)).collect();
    let mut patches: BTreeMap<_, _> = diff.unshown.iter().map(|file| (file.path.as_str(), "")).collect();
    patches.extend(diff.patches.iter().map(|patch| (patch.path.as_str(), patch.text.as_str())));
    let is_in = |path: &str, at: &str| path.strip_suffix(at).is_some_and(|it| it.is_empty() || it.ends_with('/'));
    for pin in pins.iter().filter(|pin| shows_all && pin.finding.is_live()) {
        if !patches.keys().any(|path| is_in(path, &pin.location.path)) {
            patches.insert(&pin.location.path, "");
        }
    }
    let in_file = |path: &str| {
        let mut pins: Vec<_> = pins.iter().filter(|pin| is_in(path, &pin.location.path)).collect();
        pins.sort_by_key(|pin| pin.finding.severity());
        pins
    };
    let files = patches.iter().map(|(&path, &patch)| {
        let body = || patch.lines().skip_while(|line| !line.starts_with("@@"));
        let [added, removed] = ['+', '-'].map(|sign| body().filter(|line| line.starts_with(sign)).count());
        let words = format!("{}\n{}", path.to_lowercase(), words_of(body()));
        let is_unread = patch.is_empty() && unshown.contains_key(path);
        let mut hasher = DefaultHasher::new();
        (path, patch).hash(&mut hasher);
        let findings = in_file(path).iter().filter(|pin| pin.finding.is_live()).count();
        ChangedFile { path: path.to_owned(), added, removed, findings, words, is_unread, digest: hasher.finish() }
    });
    let files = files.collect();
    let Some((&path, &patch)) = patches.iter().nth(index) else {
        return Code::Change { files, lines: Vec::new(), findings: Vec::new() };
    };
    let (mut lines, pins) = (hunks(path, patch).concat(), in_file(path));
    let mut header = patch.lines().take_while(|line| !line.starts_with("@@"));
    if let Some(old) = header.find_map(|line| line.strip_prefix("rename from ")) {
        lines.insert(0, CodeLine::note(&format!("Renamed from {old}.")));
    }
    if let Some(reason) = unshown.get(path) {
        lines.insert(0, CodeLine::note(&format!("Reviewers are not shown this in full: {reason}.")));
    } else if lines.is_empty() {
        lines.push(CodeLine::note(patch.lines().last().unwrap_or("This file is not in the diff.")));
    }
    for (index, Pin { location, number, .. }) in pins.iter().enumerate() {
        let is_named =
            |line: &CodeLine| number(line).zip(location.lines.as_ref()).is_some_and(|(n, it)| it.contains(&n));
        let last = lines.iter().rposition(is_named).unwrap_or(0);
        lines.iter_mut().filter(|line| is_named(line)).for_each(|line| line.is_marked = true);
        lines[last].findings.push(index);
    }
    Code::Change { files, lines, findings: pins.iter().map(|pin| pin.finding.clone()).collect() }
}

fn place<'a>(state: &'a Loop, finding: &'a Finding, said: &SignedRemark) -> Option<(Location, &'a Snapshot)> {
    Location::parse(said.remark.location.as_deref()?, state.setup().files()).zip(state.snapshot_for(finding, said))
}

fn lines_around(path: &str, text: &str, named: Option<RangeInclusive<u32>>) -> Vec<CodeLine> {
    let (first, last) = named.clone().map_or((1, 1), RangeInclusive::into_inner);
    let (start, end) =
        (first.saturating_sub(RUN_UP).max(1), last.min(first.saturating_add(RUN_UP)).saturating_add(AROUND));
    let read = text.lines().take(end as usize).skip(start as usize - 1);
    let numbered = highlight(path, read).into_iter().zip(start..=end);
    let line = |(tokens, number)| CodeLine {
        kind: LineKind::Same,
        new: Some(number),
        tokens,
        is_marked: named.as_ref().is_some_and(|lines| lines.contains(&number)),
        ..CodeLine::default()
    };
    let lines: Vec<_> = numbered.filter(|(_, number)| number.saturating_add(AROUND) >= first).map(line).collect();
    let is_past_end = named.is_some() && lines.iter().all(|line| !line.is_marked);
    if is_past_end { vec![CodeLine::note(&format!("The file has no line {first}."))] } else { lines }
}

/// The hunks that change these lines of the old file, or ones close to them.
fn fix_at(hunks: Vec<Vec<CodeLine>>, named: Option<RangeInclusive<u32>>) -> Vec<CodeLine> {
    let is_near = |hunk: &&Vec<CodeLine>| {
        let near = |it: &RangeInclusive<u32>, old| {
            (it.start().saturating_sub(NEAR)..=it.end().saturating_add(NEAR)).contains(&old)
        };
        named.as_ref().is_none_or(|named| hunk.iter().filter_map(|line| line.old).any(|old| near(named, old)))
    };
    let near: Vec<_> = hunks.iter().filter(is_near).flatten().skip(1).cloned().collect();
    match near.is_empty() {
        true if hunks.is_empty() => vec![CodeLine::note("Nothing in this file.")],
        true => vec![CodeLine::note("Nothing at these lines, but other parts of this file.")],
        false => near,
    }
}

/// The hunks of git's patch for one file. Each begins with a note.
fn hunks(path: &str, patch: &str) -> Vec<Vec<CodeLine>> {
    let mut rows = patch.lines().skip_while(|row| !row.starts_with("@@")).filter(|row| !row.starts_with('\\'));
    let shown: Vec<_> = rows.by_ref().take(MOST_LINES).collect();
    let mut hunks = Vec::new();
    for rows in shown.chunk_by(|_, next| !next.starts_with("@@")) {
        let Some((heading, body)) = rows.split_first() else { continue };
        let start = |sign| heading.split(' ').find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse().ok());
        let (mut old, mut new) = (start('-').unwrap_or(1u32).., start('+').unwrap_or(1u32)..);
        let tokens = highlight(path, body.iter().map(|row| row.get(1..).unwrap_or_default()));
        let lines = body.iter().zip(tokens).map(|(row, tokens)| {
            let (kind, old, new) = match row.chars().next() {
                Some('+') => (LineKind::Added, None, new.next()),
                Some('-') => (LineKind::Removed, old.next(), None),
                _ => (LineKind::Same, old.next(), new.next()),
            };
            CodeLine { kind, old, new, tokens, words: words_of(std::iter::once(*row)).into(), ..CodeLine::default() }
        });
        hunks.push(std::iter::once(CodeLine::note(heading)).chain(lines).collect());
    }
    let rest: Vec<_> = rows.collect();
    if !rest.is_empty() {
        let note = CodeLine::note(&format!("{} more lines are not shown.", rest.len()));
        hunks.push(vec![CodeLine { words: words_of(rest.into_iter()).into(), ..note }]);
    }
    hunks
}

/// The code in these rows of a patch, as a search sees it.
fn words_of<'a>(rows: impl Iterator<Item = &'a str>) -> String {
    rows.filter_map(|row| row.strip_prefix([' ', '+', '-'])).collect::<Vec<_>>().join("\n").to_lowercase()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    const SOURCE: &str = "/// The mean of the values.\npub fn mean(values: &[f64]) -> f64 {\n    let sum: f64 = values.iter().sum();\n    sum / values.len() as f64\n}\n";
    const PATCH: &str = "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -3,3 +3,3 @@ pub fn mean\n     let sum: f64 = values.iter().sum();\n-    sum / values.len() as f64\n+    sum / values.len().max(1) as f64\n }\n\\ No newline at end of file\n@@ -40 +40,2 @@\n // End.\n+// More.\n";

    /// What a reader might find, for the tests of the screens.
    pub fn sample(state: &Loop, request: &CodeRequest) -> Code {
        let (path, hunks) = ("src/stats.rs".to_owned(), hunks("a.rs", PATCH));
        match request {
            CodeRequest::Finding(_) => {
                let lines = lines_around(&path, SOURCE, Some(4..=4));
                Code::Excerpt(Excerpt { path, lines, fix: Some(fix_at(hunks, Some(4..=4))) })
            }
            CodeRequest::Change(_, index) => {
                let patch = |path: &str| crate::rules::diff::Patch {
                    path: path.to_owned(),
                    text: PATCH.into(),
                    is_tracked: true,
                    is_deletion: false,
                };
                let patches = vec![patch(&path), patch("tests/a/folder/with/a/long/name/report.rs")];
                let location = Location::parse("src/stats.rs:4", Path::new("/repo")).unwrap();
                let pin = state.ledger().iter().next().map(|finding| Pin { finding, location, number: |it| it.new });
                lay_out(&Diff { patches, ..Diff::default() }, &[], (pin.as_slice(), true), *index)
            }
        }
    }

    #[test]
    fn a_patch_gives_each_line_its_old_and_new_number() {
        let numbers: Vec<_> =
            hunks("a.rs", PATCH).concat().iter().map(|it| (it.old.unwrap_or(0), it.new.unwrap_or(0))).collect();
        assert_eq!(numbers, [(0, 0), (3, 3), (4, 0), (0, 4), (5, 5), (0, 0), (40, 40), (0, 41)]);
    }

    fn laid_out(text: &str, pins: &[Pin<'_>], index: usize) -> (Vec<ChangedFile>, Vec<CodeLine>) {
        let patch =
            crate::rules::diff::Patch { path: "a.rs".into(), text: text.into(), is_tracked: true, is_deletion: false };
        match lay_out(&Diff { patches: vec![patch], ..Diff::default() }, &[], (pins, true), index) {
            Code::Change { files, lines, .. } => (files, lines),
            other => panic!("{other:?}"),
        }
    }

    fn text(line: &CodeLine) -> String {
        line.tokens.iter().map(|(_, text)| text.as_str()).collect()
    }

    #[test]
    fn what_is_cut_is_marked_and_still_searched() {
        let patch = format!("@@ -0,0 +1,4000 @@\n+{}WIDE\n{}+DEEP\n", "x ".repeat(200), "+y\n".repeat(3998));
        let (files, lines) = laid_out(&patch, &[], 0);
        let found = |query| lines.iter().find(|line| files[0].words.contains(query) && line.has(query)).map(text);
        assert!(found("wide").unwrap().ends_with("… (4 more characters not shown)"));
        assert_eq!(found("deep").unwrap(), "1001 more lines are not shown.");
    }

    #[test]
    fn a_renamed_file_says_from_what() {
        for hunk in ["", "@@ -1 +1 @@\n-a\n+b\n"] {
            let (_, lines) =
                laid_out(&format!("diff --git a/z.rs b/a.rs\nrename from z.rs\nrename to a.rs\n{hunk}"), &[], 0);
            assert_eq!(text(&lines[0]), "Renamed from z.rs.");
        }
    }

    #[test]
    fn a_file_that_has_not_changed_is_listed_for_its_finding() {
        use crate::rules::machine::tests::{R1, Sim, issues};
        let mut sim = Sim::reviewing(Default::default());
        sim.answer(R1, &issues(&["[P1] [b.rs:3] Wrong."]));
        let (finding, location) =
            (sim.state.ledger().iter().next().unwrap(), Location::parse("b.rs:3", Path::new("/")));
        let (files, lines) = laid_out(PATCH, &[Pin { finding, location: location.unwrap(), number: |it| it.new }], 1);
        assert_eq!((files[1].path.as_str(), files[1].findings, &lines[0].findings[..]), ("b.rs", 1, &[0][..]));
    }

    #[test]
    fn a_fix_is_the_hunks_at_the_finding_or_says_that_there_are_none() {
        let fix = |patch, line| fix_at(hunks("a.rs", patch), Some(line..=line));
        assert_eq!(fix(PATCH, 4).len(), 4);
        assert!(
            fix(PATCH, 20)[0].tokens[0].1.contains("other parts") && fix("", 4)[0].tokens[0].1.contains("this file")
        );
    }

    #[test]
    fn any_line_number_gives_an_excerpt_or_a_remark() {
        let marked = |lines| lines_around("a.rs", SOURCE, lines).iter().filter(|line| line.is_marked).count();
        assert_eq!([Some(1..=1), Some(4..=u32::MAX), Some(u32::MAX..=u32::MAX), None].map(marked), [1, 2, 0, 0]);
    }
}
