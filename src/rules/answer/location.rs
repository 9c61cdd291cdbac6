//! Where a finding points: `path:line` as written, or an artifact's path.

use super::text::pattern;

/// The search for each candidate may read the rest of the text, so their number needs a bound.
const MOST_CANDIDATES: usize = 100;
const LINES: &str = r"(?::L?|#L)[0-9]+(?:[-–:]L?[0-9]+)*";
/// A path outside any markup. Brackets are part of it only as a name of their own, as in `app/(shop)/[id].tsx`.
const BARE_PATH: &str = concat!(
    r"(?:\b[A-Za-z]:[\\/]|https?:|(?:\([\w.-]+\)|\[+[\w.-]+\]+)[/.])?",
    r"(?:/(?:\([\w.-]+\)|\[+[\w.-]+\]+)+|[\p{L}\p{M}\p{N}_./\\@+~$-])+"
);

pattern!(
    /// In order: a bare path, a link, code, brackets. The last three may hold spaces.
    CANDIDATE = r"(",
    BARE_PATH,
    LINES,
    r")|\[([^\[\]\n]*)\]\(<?((?:[^()<>\n]|\([^()\n]*\))+)>?\)|`([^`\n]+)`|\[((?:[^\[\]`\n]|\[[^\[\]\n]*\])+)\]"
);
pattern!(WITH_LINES = r"^(.+?)", LINES, r"(?:, ?[0-9]+(?:[-–][0-9]+)?)*$");
pattern!(WORD_WITH_LINE = r"^[A-Za-z][A-Za-z0-9_-]*:[0-9]+(?:-[0-9]+)?$");
pattern!(BARE = BARE_PATH, LINES);
pattern!(
    FILE = r"\.[A-Za-z][A-Za-z0-9_+-]*$|[/\\][^/\\ ]*[A-Za-z][^/\\ ]*$|^(?:[A-Z][a-z]+|make|just)file$|^[A-Z]{5,}$"
);
pattern!(NOT_A_FILE = r"^//|\.(?:com|org|net|io|local)$|^(?i:n/a|https?:|see |severity)|[=;{}]|: |, ");
pattern!(SPELLED_OUT = r"([\p{L}\p{N}_./\\-]+)[`*]*,? \(?(?:(?:at|on) )?(?:[Ll]ines? |L)([0-9]+(?:[-–][0-9]+)?)");
pattern!(
    /// Without a line number, a path needs a folder and an extension, since `self.len` looks like a file too.
    LEADING_PATH = r"^[^\p{L}./]*([\w.@+~-]*(?:/[\w.@+~-]+)+\.\w{1,5})\b"
);

/// The first `path:line` in the text.
pub fn first_place(text: &str) -> Option<String> {
    let written = CANDIDATE.captures_iter(text).take(MOST_CANDIDATES).find_map(|found| {
        let part = |group| found.get(group).map(|part| part.as_str().trim().trim_matches('`'));
        let mut parts = [1, 3, 2, 4, 5].into_iter().filter_map(part);
        parts.find_map(|part| if is_place(part) { Some(part) } else { bare_place(part) })
    });
    written.map(str::to_owned).or_else(|| spelled_out(text))
}

fn bare_place(text: &str) -> Option<&str> {
    BARE.find_iter(text).map(|found| found.as_str()).find(|found| is_place(found))
}

/// The text with each bare `path:line` replaced.
pub fn without_places(text: &str, replacement: &str) -> String {
    let replace = |found: &regex::Captures| if is_place(&found[0]) { replacement } else { &found[0] }.to_owned();
    BARE.replace_all(text, replace).into_owned()
}

/// Reads a place that is written like `a.py, line 3`.
fn spelled_out(text: &str) -> Option<String> {
    let mut found = SPELLED_OUT.captures_iter(text).map(|found| found.extract().1);
    found.find(|[path, _]| is_file(path)).map(|[path, lines]| format!("{path}:{lines}"))
}

fn is_place(text: &str) -> bool {
    let path = WITH_LINES.captures(text).and_then(|found| found.get(1)).map(|path| path.as_str());
    path.is_some_and(|path| is_file(path.trim_start_matches("https:")) || (path.contains("://") && text.contains("#L")))
}

fn is_file(path: &str) -> bool {
    FILE.is_match(path) && !NOT_A_FILE.is_match(path)
}

/// The location in a spot that is meant for one: a field, a column, or the brackets after the severity.
pub fn named_place(value: &str) -> Option<String> {
    let bare = value.trim().trim_matches(['`', '*']);
    let is_whole = !bare.contains(['`', '*']) && !bare.contains("](");
    if is_whole && (is_place(bare) || WORD_WITH_LINE.is_match(bare)) {
        return Some(bare.to_owned());
    }
    first_place(value).or_else(|| (is_whole && is_file(bare)).then(|| bare.to_owned())).or_else(|| leading_path(value))
}

/// A file named with no line, at the start of the text.
pub fn leading_path(text: &str) -> Option<String> {
    Some(LEADING_PATH.captures(text)?.get(1)?.as_str().to_owned())
}

/// Joins a file and a line that were given apart.
pub fn with_line(place: String, line: Option<&str>) -> String {
    let line = line.map(|line| line.trim().trim_matches(['`', '*', 'L']));
    match line.filter(|line| line.starts_with(|c: char| c.is_ascii_digit()) && !WITH_LINES.is_match(&place)) {
        Some(line) => format!("{place}:{line}"),
        None => place,
    }
}
