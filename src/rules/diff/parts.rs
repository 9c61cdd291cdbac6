//! Deals a diff into parts that each fit one request.

use std::collections::BTreeMap;

use super::{Diff, Patch};
use crate::model::coverage::Part;

/// The bytes of diff in one request: some 55,000 tokens, which leaves a model room to read around them.
pub const PART_SIZE: usize = 192 << 10;
/// Stands where a patch goes on that began in another part.
const CONTINUED: &str = "(This file's diff began in another part.)\n";
const FILE_START: &str = "diff --git ";

impl Diff {
    /// The text of each part: at least one, and at most `most`. The patches that do not fit become unshown.
    pub fn deal(&mut self, most: usize) -> Vec<String> {
        let mut room = most.saturating_mul(PART_SIZE);
        let (parts, dropped) = loop {
            let (kept, dropped) = self.most_needed(room);
            let groups = related(kept);
            // Each part costs a review, so keeping files together may add only a few.
            let (together, tight) = (pack(&groups, true), pack(&groups, false));
            let parts = if together.len() <= most.min(tight.len() + tight.len() / 3) { together } else { tight };
            if parts.len() <= most || room == 0 {
                break (parts, dropped.into_iter().map(Patch::past_cap).collect::<Vec<_>>());
            }
            room = room.saturating_sub(PART_SIZE / 16);
        };
        let by_path: BTreeMap<_, _> = dropped.into_iter().map(|file| (file.path.clone(), file)).collect();
        self.patches.retain(|patch| !by_path.contains_key(&patch.path));
        self.unshown.retain(|file| !by_path.contains_key(&file.path));
        self.unshown.extend(by_path.into_values());
        self.unshown.sort_by(|a, b| a.path.cmp(&b.path));
        parts
    }
}

/// The patches by folder. A test that lies apart from its source goes with the source.
fn related(patches: Vec<&Patch>) -> Vec<Vec<&Patch>> {
    let mut sources = BTreeMap::new();
    for patch in &patches {
        if let (folder, subject, false) = describe(&patch.path) {
            sources.entry(subject).or_insert(folder);
        }
    }
    let mut groups: BTreeMap<&str, Vec<&Patch>> = BTreeMap::new();
    for patch in patches {
        let (folder, subject, is_test) = describe(&patch.path);
        let source = sources.get(subject).filter(|_| is_test);
        groups.entry(source.unwrap_or(&folder)).or_default().push(patch);
    }
    for group in groups.values_mut() {
        group.sort_by_cached_key(|patch| (describe(&patch.path).1, describe(&patch.path).2, &patch.path));
    }
    groups.into_values().collect()
}

/// A file's folder, its name without endings or a word for "test", and whether it is a test.
fn describe(path: &str) -> (&str, &str, bool) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or(name);
    let subject = stem.trim_start_matches("test_");
    let subject =
        ["_test", "_spec", "Test", "Tests"].iter().find_map(|end| subject.strip_suffix(end)).unwrap_or(subject);
    let is_in_tests = path.split(['/', '.']).any(|word| matches!(word, "test" | "tests" | "__tests__" | "spec"));
    (folder, subject, is_in_tests || subject != stem)
}

/// With `keeps_together`, a folder or file that fits one part is not spread over two.
fn pack(groups: &[Vec<&Patch>], keeps_together: bool) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let needs_new_part = |part: &str, size| keeps_together && size <= PART_SIZE && part.len() + size > PART_SIZE;
    for group in groups {
        if needs_new_part(&part, group.iter().map(|patch| patch.text.len()).sum()) {
            parts.push(std::mem::take(&mut part));
        }
        for patch in group {
            if needs_new_part(&part, patch.text.len()) {
                parts.push(std::mem::take(&mut part));
            }
            part += &patch.text;
            while part.len() > PART_SIZE {
                let (first, rest) = cut(&part, PART_SIZE, PART_SIZE / 32);
                parts.push(first);
                part = rest;
            }
        }
    }
    parts.push(part);
    parts
}

/// What is left of a part's text once it has been halved as often as the part says.
pub fn piece_of(text: String, part: Part) -> String {
    (0..part.halvings.min(u32::BITS)).rev().fold(text, |text, bit| {
        let (first, second) = cut(&text, text.len() / 2, text.len() / 4);
        if part.piece >> bit & 1 == 0 { first } else { second }
    })
}

/// Cuts a diff at most `slack` bytes before `at`: between files if it can, else between hunks, else between lines.
/// A file that is cut is named again, with the line at which it goes on.
fn cut(diff: &str, at: usize, slack: usize) -> (String, String) {
    let at = diff.floor_char_boundary(at);
    let from = diff.floor_char_boundary(at.saturating_sub(slack));
    let boundary = ["\ndiff --git ", "\n@@ ", "\n"].iter().find_map(|start| diff[from..at].rfind(start));
    let (first, rest) = diff.split_at(boundary.map_or(at, |offset| from + offset + 1));
    if first.is_empty() || rest.starts_with(FILE_START) {
        return (first.to_owned(), rest.to_owned());
    }
    let file = &first[first.rfind("\ndiff --git ").map_or(0, |start| start + 1)..];
    let name = file.lines().next().unwrap_or_default();
    let hunk = if rest.starts_with("@@ ") { String::new() } else { next_hunk_header(file).unwrap_or_default() };
    (first.to_owned(), format!("{name}\n{CONTINUED}{hunk}{rest}"))
}

/// The header for the lines that follow the last of these.
fn next_hunk_header(patch: &str) -> Option<String> {
    let (header, body) = patch[patch.rfind("\n@@ -")? + 1..].split_once('\n')?;
    let mut starts = header.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse::<usize>().ok());
    let (old, new) = (starts.next()??, starts.next()??);
    let lines =
        |sign| body.split_inclusive('\n').filter(|it| it.ends_with('\n') && it.starts_with([' ', sign])).count();
    Some(format!("@@ -{} +{} @@\n", old.saturating_add(lines('-')), new.saturating_add(lines('+'))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::coverage::Omission;

    fn patch(path: &str, lines: usize, is_tracked: bool) -> Patch {
        let body: String = (1..=lines).map(|n| format!("+{path} {n:<40}\n")).collect();
        let text = format!("diff --git a/{path} b/{path}\n@@ -0,0 +1,{lines} @@\n{body}");
        Patch { path: path.to_owned(), text: text.into(), is_tracked, is_deletion: false }
    }

    fn added(text: &str) -> Vec<&str> {
        let mut lines: Vec<_> = text.lines().filter(|line| line.starts_with('+')).collect();
        lines.sort();
        lines
    }

    #[test]
    fn every_line_is_in_one_part_or_its_file_is_withheld() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..25 {
            let file = |n| patch(&format!("d{}/f{n}.py", rng.u8(..4)), 1 << rng.u8(..14), rng.bool());
            let mut diff = Diff { patches: (0..12).map(file).collect(), ..Diff::default() };
            let most = rng.usize(1..6);
            let parts = diff.deal(most);
            assert!(parts.len() <= most && parts.iter().all(|part| part.len() <= PART_SIZE));
            assert_eq!(diff.patches.len() + diff.unshown.len(), 12);
            assert_eq!(added(&parts.concat()), added(&diff.fit(usize::MAX).0));
        }
    }

    #[test]
    fn tracked_files_come_first_and_then_the_smallest() {
        let patches = vec![patch("big.csv", 2000, false), patch("a.py", 2500, true), patch("small.py", 9, false)];
        let mut diff = Diff { patches, ..Diff::default() };
        diff.deal(1);
        let withheld: Vec<_> = diff.unshown.iter().map(|file| (file.path.as_str(), file.reason)).collect();
        assert_eq!(withheld, [("big.csv", Omission::PastCap)]);
    }

    #[test]
    fn a_folder_stays_together_with_its_tests() {
        let patches = ["api/a.py", "api/b.py", "db/c.py", "db/d.py", "tests/test_a.py"].map(|it| patch(it, 1100, true));
        let parts = Diff { patches: patches.into(), ..Diff::default() }.deal(9);
        let files = |part: &String| part.matches(FILE_START).count();
        assert_eq!(parts.iter().map(files).collect::<Vec<_>>(), [3, 2]);
        assert!(parts[0].contains("tests/test_a.py"));
    }

    #[test]
    fn the_pieces_of_a_part_hold_all_its_lines_under_their_own_numbers() {
        let text = patch("a.py", 400, true).text;
        let pieces: Vec<_> = Part::whole(1).halves().into_iter().flat_map(Part::halves).collect();
        let pieces: Vec<_> = pieces.into_iter().map(|part| piece_of(text.to_string(), part)).collect();
        assert_eq!(added(&pieces.concat()), added(&text));
        for piece in &pieces[1..] {
            let first = piece.lines().find_map(|line| line.strip_prefix("+a.py ")).unwrap().trim();
            assert!(piece.starts_with("diff --git a/a.py") && piece.contains(&format!(" +{first} @@")), "{piece}");
        }
    }

    #[test]
    fn one_endless_line_is_cut_too() {
        let text = format!("diff --git a/a.js b/a.js\n@@ -0,0 +1 @@\n+{}\n", "空".repeat(PART_SIZE));
        let patches = vec![Patch { text: text.into(), ..patch("a.js", 0, true) }];
        let parts = Diff { patches, ..Diff::default() }.deal(9);
        assert_eq!((parts.len(), parts.concat().matches('空').count()), (4, PART_SIZE));
    }
}
