//! The file and lines that a finding points at.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Each place as a reviewer wrote it, with the same place written from the worktree's root.
pub type Places = BTreeMap<String, String>;

/// A file of the worktree, and lines in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// Relative to the worktree's root, with `/` between its parts.
    pub path: String,
    /// Counted from 1.
    pub lines: Option<RangeInclusive<u32>>,
}

impl Location {
    /// Reads a location as a reviewer wrote it. `None` for a web address, and for a path outside the worktree. A path in
    /// double quotes is taken as it is.
    pub fn parse(written: &str, root: &Path) -> Option<Self> {
        // A column, or more lines after a comma, may follow.
        static WITH_LINES: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(".+"|.+?)(?::L?|#L)([0-9]+)(?::[0-9]+)?(?:[-–]L?([0-9]+))?[-–:,L 0-9]*$"#)
                .expect("constant pattern")
        });
        let written = written.trim().trim_start_matches("file://");
        let found = WITH_LINES.captures(written);
        let part = |group| Some(found.as_ref()?.get(group)?.as_str());
        let line = |group| part(group)?.parse::<u32>().ok().filter(|&line| line > 0);
        let path = part(1).unwrap_or(written);
        let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
        let path = quoted.map_or_else(|| path.replace('\\', "/"), str::to_owned);
        let path = Path::new(&path);
        let path = path.strip_prefix(root).unwrap_or(path).to_str()?;
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let is_outside = path.starts_with(['/', '~']) || path.contains(":/") || parts.contains(&"..");
        let lines = line(2).map(|first| first..=line(3).unwrap_or(first).max(first));
        (!is_outside && !parts.is_empty()).then(|| Self { path: parts.join("/"), lines })
    }

    pub fn first_line(&self) -> Option<u32> {
        self.lines.as_ref().map(|lines| *lines.start())
    }

    /// Whether both name a line in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let lines = self.lines.as_ref().zip(other.lines.as_ref());
        self.path == other.path && lines.is_some_and(|(a, b)| a.start() <= b.end() && b.start() <= a.end())
    }
}

/// `src/a.rs`, `src/a.rs:3` or `src/a.rs:3-5`. A path that would be read as another is quoted: `"c:12":3`.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_misread = Self::parse(&self.path, Path::new("")).is_some_and(|read| read.path != self.path);
        if is_misread { write!(f, "\"{}\"", self.path) } else { f.write_str(&self.path) }?;
        match &self.lines {
            None => Ok(()),
            Some(lines) if lines.start() == lines.end() => write!(f, ":{}", lines.start()),
            Some(lines) => write!(f, ":{}-{}", lines.start(), lines.end()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(written: &str) -> Option<String> {
        Location::parse(written, Path::new("/my repo")).map(|location| location.to_string())
    }

    #[test]
    fn each_way_to_write_a_location_gives_the_same_one() {
        for written in ["src/a.rs:3", "./src/a.rs:3:14", r"src\a.rs#L3", "/my repo/src/a.rs:L3", "src/a.rs:3, 9"] {
            assert_eq!(read(written).as_deref(), Some("src/a.rs:3"), "{written}");
        }
        for written in ["a.rs:3-5", "a.rs#L3-L5", "a.rs:3–5", "a.rs:3:1-5:9", "file:///my repo/a.rs:3-5"] {
            assert_eq!(read(written).as_deref(), Some("a.rs:3-5"), "{written}");
        }
    }

    #[test]
    fn a_name_that_looks_like_a_place_is_read_back_as_it_was_written() {
        for path in ["c:12", "e/x#L3", r"a\b", "\"q\"", "a.rs"] {
            for lines in [None, Some(3..=3), Some(3..=5)] {
                let location = Location { path: path.to_owned(), lines };
                assert_eq!(Location::parse(&location.to_string(), Path::new("/repo")), Some(location));
            }
        }
    }

    #[test]
    fn a_line_that_cannot_exist_is_dropped() {
        assert_eq!(["a.rs:0", "a.rs:99999999999", "a.rs:5-3"].map(|it| read(it).unwrap()), ["a.rs", "a.rs", "a.rs:5"]);
    }

    #[test]
    fn nothing_outside_the_worktree_is_a_location() {
        for written in ["/etc/hosts:1", "../a.rs:1", "~/a.rs", r"C:\a.rs:1", "https://example.com/a.rs#L3", "."] {
            assert_eq!(read(written), None, "{written}");
        }
    }
}
