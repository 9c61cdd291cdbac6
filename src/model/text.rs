//! Small helpers for text that people and agents read.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

/// Far more than a model writes. Reading one can take fifty times its size in memory.
pub const LARGEST_ANSWER: usize = 16 << 20;

/// Drops control characters but line feeds and tabs, so that the text can neither end a paste nor steer a terminal.
pub fn printable(text: &str) -> String {
    with_line_feeds(text).chars().filter(|&c| !c.is_control() || c == '\n' || c == '\t').collect()
}

pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Drops the codes with which a program colours what it prints.
pub fn uncoloured(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]*m").expect("constant pattern"));
    COLOUR.replace_all(text, "").into_owned()
}

/// Why the answer is not read, if it is too large for that.
pub fn oversize(answer: &str) -> Option<String> {
    (answer.len() > LARGEST_ANSWER).then(|| format!("its answer is over the limit of {} MiB", LARGEST_ANSWER >> 20))
}

/// The text on one line of at most `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// Wraps the text, unchanged, in a Markdown fence that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    fenced_as("text", text)
}

pub fn fenced_as(label: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{label}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `1 finding`, `2 findings`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `12 bytes`, `3 KiB`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => count(bytes as usize, "byte"),
        1024..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

/// The first few items, and how many more there are.
pub fn list<T: Display>(items: &[T]) -> String {
    const SHOWN: usize = 12;
    let shown = items.iter().take(SHOWN).map(T::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A duration to the second, as it would be typed: `1m 30s`.
pub fn span(duration: Duration) -> String {
    humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escape_cannot_end_a_paste() {
        assert_eq!(printable("a\x1b[201~\u{9b}b\r\n\tc\x03"), "a[201~b\n\tc");
    }

    #[test]
    fn a_fence_is_longer_than_any_inside_it() {
        assert_eq!(fenced("````\nx\n````\n"), "`````text\n````\nx\n````\n`````");
    }

    #[test]
    fn an_excerpt_is_cut_between_characters() {
        assert_eq!(excerpt("空 白\n文字", 3), "空 白…");
    }
}
