//! Puts agents' text into Markdown so that it stays text. In code, GitHub finds no mention, issue, link or HTML.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::{excerpt, fenced, printable};

/// The text on one line, as inline code.
pub fn code(text: &str) -> String {
    span(&excerpt(text, usize::MAX))
}

/// The whole text as code. One line is inline code, which wraps where a fenced block would scroll.
pub fn block(text: &str) -> String {
    let text = printable(text);
    match text.trim() {
        line if !line.contains('\n') => span(line),
        _ => fenced(&with_short_runs(text.trim_matches('\n'))),
    }
}

/// The text on one line: as it is if Markdown finds nothing in it, and otherwise as inline code.
pub fn inert(text: &str) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)[@#`*_~<>\[\]\\|&$]|:[a-z0-9+/-]|www\.|gh-[0-9]").expect("constant pattern")
    });
    let line = excerpt(text, usize::MAX);
    if ACTIVE.is_match(&line) { span(&line) } else { line }
}

fn span(line: &str) -> String {
    let line = with_short_runs(line);
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (mark, gap) = ("`".repeat(longest + 1), if longest > 0 || line.is_empty() { " " } else { "" });
    format!("{mark}{gap}{line}{gap}{mark}")
}

/// GitHub's parser counts only so many backticks, so a longer run could close any code around it.
fn with_short_runs(text: &str) -> String {
    let run = "`".repeat(32);
    text.replace(&run, &format!("{run} "))
}

#[cfg(test)]
pub mod tests {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};

    use super::*;

    /// All that a renderer shows or obeys outside code.
    pub fn outside_code(markdown: &str) -> String {
        let (mut in_code, mut outside) = (false, String::new());
        for event in Parser::new(markdown) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !in_code => outside += &text,
                _ => {}
            }
        }
        outside
    }

    #[test]
    fn no_text_leaves_its_code() {
        let pieces = ["`", "```", "~~~", "\n", "\r", "\n\n", " ", "\t", "\\", "@x", "</details>", "<!--", "\x1b", "- "];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for quoted in [code(&text), block(&text)] {
                assert_eq!(outside_code(&format!("a\n{quoted}\n\nb")), "ab", "{text:?}");
            }
            assert!(!outside_code(&format!("a {}", inert(&text))).contains(['@', '<']), "{text:?}");
        }
    }

    #[test]
    fn a_fence_stays_short_enough_for_github_to_count() {
        let text = block(&format!("{}\n@x", "`".repeat(300)));
        assert_eq!(text.split(|c| c != '`').map(str::len).max(), Some(33));
    }

    #[test]
    fn plain_words_stay_plain() {
        assert_eq!(inert("r1 (codex) is lost: it ended."), "r1 (codex) is lost: it ended.");
        assert_eq!(["Fixes #1", "see GH-2", "https://a.b"].map(inert), ["`Fixes #1`", "`see GH-2`", "`https://a.b`"]);
    }
}
