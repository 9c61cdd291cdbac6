//! Splits source code into the few kinds of token that the theme has a colour for.

use std::path::Path;

use synoptic::TokOpt;

use super::text::clean;
use crate::model::text::count;
use crate::redact;
use crate::redact::Masked;

/// No screen shows more of a line, and a minified file has lines of megabytes.
const LONGEST_LINE: usize = 400;

/// What a piece of code is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Plain,
    Keyword,
    Text,
    Number,
    Comment,
    Name,
}

/// The pieces of one line.
pub type HighlightedLine = Vec<(TokenKind, String)>;

/// Consecutive lines of the file at that path, fit for the screen and without credentials.
pub fn highlight<'a>(path: &str, lines: impl Iterator<Item = &'a str>) -> Vec<HighlightedLine> {
    let shown = |line: &str| clean(line.trim_end_matches('\r')).replace('\n', " ");
    let lines: Vec<_> = lines.map(shown).collect();
    let mut lines = masked(lines);
    let cut = |line: &mut String| Some(line.split_off(line.char_indices().nth(LONGEST_LINE)?.0).chars().count());
    let cuts: Vec<_> = lines.iter_mut().map(cut).collect();
    let extension = Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut highlighter = synoptic::from_extension(&extension, 4).unwrap_or_else(|| synoptic::Highlighter::new(4));
    highlighter.run(&lines);
    let tokens = |(row, line): (usize, &String)| {
        let mut tokens: HighlightedLine = highlighter.line(row, line).into_iter().map(token).collect();
        // The highlighter takes the `#` of a shell's `$#` for the start of a comment.
        if let [.., (_, before), (kind @ TokenKind::Comment, _)] = &mut tokens[..]
            && matches!(extension.as_str(), "sh" | "bash" | "zsh")
            && before.ends_with(|letter: char| !letter.is_whitespace())
        {
            *kind = TokenKind::Plain;
        }
        // The code that is shown must be the file's, whatever the highlighter makes of it.
        let is_whole = tokens.iter().map(|(_, text)| text.as_str()).collect::<String>() == *line;
        if !is_whole {
            tokens = vec![(TokenKind::Plain, line.clone())];
        }
        if let Some(rest) = cuts[row] {
            tokens.push((TokenKind::Comment, format!("… ({} not shown)", count(rest, "more character"))));
        }
        tokens
    };
    lines.iter().enumerate().map(tokens).collect()
}

/// Line by line, so that the numbers still fit. A private key runs over many.
fn masked(lines: Vec<String>) -> Vec<String> {
    let mut is_in_key = false;
    let mask = |line: String| {
        let is_edge = line.contains("PRIVATE KEY") && line.contains("-----");
        is_in_key = if is_edge { !line.contains("-----END") } else { is_in_key && !line.trim().contains(' ') };
        if is_in_key && !is_edge { redact::MASK.to_owned() } else { Masked::from(line.as_str()).into() }
    };
    lines.into_iter().map(mask).collect()
}

fn token(token: TokOpt) -> (TokenKind, String) {
    match token {
        TokOpt::None(text) => (TokenKind::Plain, text),
        TokOpt::Some(text, name) => {
            let kind = match name.as_str() {
                "keyword" | "kw" | "tag" | "heading" | "header" | "table" => TokenKind::Keyword,
                "string" | "character" | "link" => TokenKind::Text,
                "digit" | "boolean" => TokenKind::Number,
                "comment" => TokenKind::Comment,
                "function" | "struct" | "type" | "macro" | "key" => TokenKind::Name,
                _ => TokenKind::Plain,
            };
            (kind, text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_strings_and_comments_are_told_apart() {
        let [line] = &highlight("a.py", ["return \"x\"  # why"].into_iter())[..] else { unreachable!() };
        let kinds: Vec<_> = line.iter().map(|(kind, _)| *kind).filter(|kind| *kind != TokenKind::Plain).collect();
        assert_eq!(kinds, [TokenKind::Keyword, TokenKind::Text, TokenKind::Comment]);
    }

    #[test]
    fn a_hash_inside_a_shells_word_begins_no_comment() {
        let lines = highlight("a.sh", ["echo $# more", "echo # more"].into_iter());
        let has_comment = |line: &HighlightedLine| line.iter().any(|(kind, _)| *kind == TokenKind::Comment);
        assert_eq!(lines.iter().map(has_comment).collect::<Vec<_>>(), [false, true]);
    }

    #[test]
    fn no_text_is_lost_or_makes_it_panic() {
        let pieces = [
            "\"", "'", "`", "\\", "/*", "*/", "//", "#", "${", "}", "{", "<", ">", "f\"", "空", "e\u{301}", "🦀", " ",
            "fn", "1",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for path in ["a.rs", "a.py", "a.ts", "a.go", "a.c", "a.md", "a.html", "a.sh", "a.rb", "a.yaml", "a"] {
            for _ in 0..60 {
                let line = |_| (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
                let lines: Vec<_> = (0..4).map(line).collect();
                let shown = highlight(path, lines.iter().map(String::as_str)).into_iter();
                assert_eq!(shown.map(|line| line.into_iter().map(|it| it.1).collect()).collect::<Vec<String>>(), lines);
            }
        }
    }

    #[test]
    fn a_private_key_is_not_shown() {
        let lines = ["-----BEGIN PRIVATE KEY-----", "MIIEvQIBADANBg", "-----END PRIVATE KEY-----", "after"];
        let shown: Vec<_> = highlight("a", lines.into_iter()).into_iter().map(|line| line[0].1.clone()).collect();
        assert_eq!(shown, [lines[0], redact::MASK, lines[2], lines[3]]);
    }
}
