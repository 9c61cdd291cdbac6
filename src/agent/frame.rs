//! The two lines that mark off one request's answer, where it must be taken from a file or from the screen.

use super::profile::{Pattern, without};

const CODE_LENGTH: usize = 8;

/// The pair of marker lines between which an agent is asked to put its answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub code: String,
}

/// What a text holds between the lines of a [`Frame`].
#[derive(Debug, PartialEq, Eq)]
pub enum Framed {
    Whole(String),
    /// Only one of the lines is there: the answer was cut off, or its start has scrolled away.
    Partial,
    Absent,
}

impl Frame {
    /// The frame of the request with this tag.
    pub fn of(tag: &str) -> Self {
        Self { code: blake3::hash(tag.as_bytes()).to_hex()[..CODE_LENGTH].to_owned() }
    }

    /// Asks for the frame without spelling out either line, so that no echo of the request can pass for an answer.
    pub fn instruction(&self, file: Option<&str>) -> String {
        let frame = format!(
            "Put your whole answer between two marker lines. The first is the word BEGIN, a hyphen and the code {} \
             with no spaces; the last is the word END, a hyphen and the same code, after an empty line.",
            self.code
        );
        match file {
            Some(file) => format!(
                "{frame} Write all of that to the file {file} whatever else the request says about files, or give \
                 it as your reply if you cannot."
            ),
            None => frame,
        }
    }

    /// Whether the text holds the last line of the answer to any request.
    pub fn any_ends_in(text: &str) -> bool {
        let is_code = |code: &str| code.chars().all(|c| c.is_ascii_hexdigit());
        text.split("END-").skip(1).any(|rest| rest.get(..CODE_LENGTH).is_some_and(is_code))
    }

    /// The last answer in the text. What the CLI draws left of the first line, or in its margin, is left out.
    pub fn find(&self, text: &str, margin: &Option<Pattern>) -> Framed {
        let lines: Vec<_> = text.lines().collect();
        let last = |word: &str, may_follow_text: bool| {
            let marker = format!("{word}-{}", self.code);
            lines.iter().enumerate().rev().find_map(|(index, line)| {
                let (before, after) = without(margin, line).split_once(&marker)?;
                let stands_apart = !before.contains(char::is_alphanumeric);
                (stands_apart || (may_follow_text && after.trim().is_empty())).then_some((index, before, stands_apart))
            })
        };
        let begin = last("BEGIN", false);
        // Markdown joins a line to the list item above it.
        match (begin, last("END", begin.is_some())) {
            (Some((begin, indent, _)), Some((end, joined, stands_apart))) if begin < end => {
                let inner = lines[begin + 1..end].iter().map(|line| without(margin, line));
                let inner = inner.chain((!stands_apart).then(|| joined.trim_end()));
                Framed::Whole(inner.map(|line| outdent(line, indent.chars().count())).collect::<Vec<_>>().join("\n"))
            }
            (None, None) => Framed::Absent,
            _ => Framed::Partial,
        }
    }
}

fn outdent(line: &str, indent: usize) -> &str {
    let drawn = line.chars().take(indent).take_while(|c| matches!(c, ' ' | '│' | '┃'));
    &line[drawn.map(char::len_utf8).sum::<usize>()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(text: &str) -> Framed {
        Frame { code: "c0de".into() }.find(text, &Some(r"\s*█$".to_owned().into()))
    }

    #[test]
    fn an_answer_is_taken_from_between_its_lines_without_what_the_cli_drew() {
        let screen = "● BEGIN-c0de   9:04 AM\n  ISSUES   █\n\n  - a\n    b\n  END-c0de\n> ";
        assert_eq!(find(screen), Framed::Whole("ISSUES\n\n- a\n  b".into()));
        assert_eq!(find("BEGIN-c0de\nPASS\n• enough END-c0de  █"), Framed::Whole("PASS\n• enough".into()));
    }

    #[test]
    fn an_answer_that_lacks_either_line_is_partial() {
        for text in ["BEGIN-c0de\nPASS", "PASS\nEND-c0de", "BEGIN-c0de\nPASS\nEND-c0de\nBEGIN-c0de\nISSUES"] {
            assert_eq!(find(text), Framed::Partial, "{text}");
        }
    }

    #[test]
    fn neither_an_echo_a_mention_nor_another_requests_answer_counts() {
        let echo = Frame { code: "c0de".into() }.instruction(Some("a.md")).replace(' ', "\n");
        for text in [&echo, "I will write BEGIN-c0de\nPASS\nand END-c0de", "BEGIN-01d0\nPASS\nEND-01d0"] {
            assert_eq!(find(text), Framed::Absent, "{text}");
        }
    }
}
