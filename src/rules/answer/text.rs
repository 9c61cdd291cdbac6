//! Folds the many ways to write a phrase into one.

/// Declares a constant regex, the concatenation of its parts.
macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $($part:expr),+ $(,)?) => {
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            // With a Unicode word boundary, `regex` falls back to its slow engine on any non-ASCII text.
            let source = [$($part),+].concat().replace(r"\b", r"(?-u:\b)");
            regex::Regex::new(&source).expect("a constant pattern is valid")
        });
    };
}
pub(super) use pattern;

const LONGEST_LABEL: usize = 60;

pattern!(HTML_TAG = r"(?i)</?(?:b|strong|i|em|u|p|br|details|summary|h[1-6])(?: open| ?/)?>");
pattern!(NUMBER = r"^[0-9]{1,2}[.)] ");
pattern!(LABEL_END = r":| - ");
pattern!(LEADING_ID = r"^\W*(?:id: )?f[0-9]+\b");
pattern!(FINDING_ID = r"\b[Ff][0-9]{1,9}\b");

/// Folds text to lower case, ASCII punctuation and single spaces, and drops emphasis and emoji.
pub fn plain(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let space = |folded: &mut String| {
        if !folded.is_empty() && !folded.ends_with(' ') {
            folded.push(' ');
        }
    };
    for c in HTML_TAG.replace_all(text, "").chars().map(to_ascii) {
        match c {
            '*' | '`' | '\\' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {}
            _ if c.is_ascii_alphanumeric() => folded.push(c.to_ascii_lowercase()),
            '—' | '–' | '―' | '→' | '·' | '•' => {
                space(&mut folded);
                folded.push_str("- ");
            }
            _ if c.is_alphanumeric() || (c.is_ascii_graphic() && c != '_') => folded.extend(c.to_lowercase()),
            _ => space(&mut folded),
        }
    }
    folded.truncate(folded.trim_end().len());
    folded
}

/// The ASCII form of a typographic or full-width sign.
pub fn to_ascii(c: char) -> char {
    match c {
        '‘' | '’' => '\'',
        '“' | '”' | '«' | '»' | '「' | '」' => '"',
        '‐' | '‑' | '‒' | '−' => '-',
        '。' | '…' => '.',
        '、' => ',',
        '【' => '[',
        '】' => ']',
        // The full-width forms mirror ASCII at a fixed distance.
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    }
}

/// Splits plain `label: value` or `label - value`. A short line with neither mark is all label.
pub fn split_label(plain: &str) -> Option<(&str, &str)> {
    let line = NUMBER.find(plain).map_or(plain, |number| &plain[number.end()..]);
    // The search is bounded because the first line of an entry is split again for each line below it.
    let end = LABEL_END.find(&line[..line.floor_char_boundary(LONGEST_LABEL + " - ".len())]);
    let (label, value) = end.map_or((line, ""), |end| (&line[..end.start()], &line[end.end()..]));
    (1..=LONGEST_LABEL).contains(&label.len()).then(|| (label.trim_end(), value.trim_start()))
}

/// What follows the label of a line, as written.
pub fn after_label(line: &str) -> &str {
    let marks = [":", "：", " - ", "—", "–"];
    let first = marks.iter().filter_map(|mark| line.split_once(mark)).min_by_key(|(label, _)| label.len());
    let (label, value) = first.unwrap_or((line, ""));
    let left_open = ["**", "__", "*"].into_iter().find(|mark| label.matches(mark).count() % 2 == 1);
    left_open.and_then(|mark| value.strip_prefix(mark)).unwrap_or(value).trim_start()
}

pub fn word_count(plain: &str) -> usize {
    plain.split(' ').filter(|word| word.contains(char::is_alphabetic)).count()
}

/// Whether the text holds a finding id, such as `F3`.
pub fn cites_id(text: &str) -> bool {
    FINDING_ID.is_match(text)
}

/// What follows the finding id with which plain text begins.
pub fn after_id(plain: &str) -> Option<&str> {
    LEADING_ID.find(plain).map(|id| &plain[id.end()..])
}
