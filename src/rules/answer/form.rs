//! The form that reviewers are asked for, as a closed list of lines. Any other line is the reviewer's own words.
//!
//! No word list can tell a complaint from praise, so a line either matches the form in full or is kept as other words.

use std::ops::Range;

use super::tag::grade;
use super::text::{pattern, to_ascii};
use super::verdict::{ISSUES, PASS};
use crate::model::review::Verdict;

/// Markup and punctuation that change no meaning. A question mark, a strike-through and a cross are not among them.
const DECORATION: &str = "#*_`-+•–—:.,;!|=[]()\"'/✅✔✓☑🟢👍\u{fe0f}\u{feff}";
const NO_FINDINGS: &str = "(?:i (?:found|have|see) )?no (?:new |additional |other |further |high confidence )?\
                           (?:findings|issues|problems|defects|claims)(?: found)?|nothing to report";

pattern!(NUMBERING = r"^[#*_\s]*[0-9]{1,2}[.)]\s");
pattern!(DOCUMENT_TITLE = r"^(?:code |cross |plan )?review(?: (?:cycle|round) [0-9]+)?$");
pattern!(
    /// Captures the title of the verdict, of the findings or of a rating, and then the rest of the line.
    TITLE = r"^(?:((?:final |overall |review )?(?:verdict|decision|result|conclusion)|结论)",
    r"|(findings|issues)|((?:evidence|validation)(?: review)?))(?: (.*))?$"
);
pattern!(PASS_WORD = r"^(?:", PASS, r")$");
pattern!(ISSUES_WORD = r"^(?:", ISSUES, r")$");
pattern!(DENIAL = r"^(?:", NO_FINDINGS, r")$");
pattern!(NONE = r"^(?:none(?: found)?|nothing|n a|无|", NO_FINDINGS, r")$");
pattern!(GOOD_RATING = r"^(?:sufficient|adequate|not applicable|n a)$");

/// What a title asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Slot {
    Verdict,
    Findings,
    Rating,
}

/// The words of a line in lower case, or `None` if the line holds a symbol that is not mere decoration.
fn words(line: &str) -> Option<String> {
    let line = NUMBERING.find(line).map_or(line, |number| &line[number.end()..]);
    let fold = |c: char| match to_ascii(c) {
        c if c.is_alphanumeric() => Some(c.to_ascii_lowercase()),
        c => (c.is_whitespace() || DECORATION.contains(c)).then_some(' '),
    };
    Some(line.chars().map(fold).collect::<Option<String>>()?.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn is(text: &str, known: impl Fn(&str) -> bool) -> bool {
    words(text).is_some_and(|words| known(&words))
}

pub fn is_verdict_word(text: &str, verdict: Verdict) -> bool {
    is(text, |words| match verdict {
        Verdict::Pass => PASS_WORD.is_match(words),
        Verdict::Issues => ISSUES_WORD.is_match(words),
        Verdict::Blocked => words == "blocked",
    })
}

pub fn is_none(text: &str) -> bool {
    is(text, |words| NONE.is_match(words))
}

/// Whether the first sentence is the form's `None.`
pub fn opens_with_none(text: &str) -> bool {
    text.split(['.', ';', '—', '。']).next().is_some_and(is_none)
}

/// Whether the text repeats the form's sample finding.
pub fn is_placeholder(text: &str) -> bool {
    text.replace(' ', "").to_lowercase().contains("p0|p1|p2|p3|nit|style-only]")
}

pub fn is_good_rating(text: &str) -> bool {
    is(text, |words| GOOD_RATING.is_match(words))
}

/// Whether a rating is one word, with no reason.
pub fn is_bare_rating(text: &str) -> bool {
    is_good_rating(text) || is(text, |words| !words.contains(' '))
}

/// Whether an answer that was to list findings says that there are none, and nothing else.
pub fn reports_nothing(answer: &str) -> bool {
    let says_so = |line: &str| {
        let value = words(line).map(|words| split_title(&words).1.to_owned()).unwrap_or_default();
        is_none(&value) || is_verdict_word(&value, Verdict::Pass)
    };
    let source = super::outline::unwrapped(answer);
    source.lines().any(says_so) && other_words(source, &[], Verdict::Pass).is_empty()
}

fn split_title(words: &str) -> (Option<Slot>, &str) {
    let Some(found) = TITLE.captures(words) else {
        return if grade(words).is_some() { (Some(Slot::Findings), "") } else { (None, words) };
    };
    let slots = [(1, Slot::Verdict), (2, Slot::Findings), (3, Slot::Rating)];
    let slot = slots.into_iter().find(|(group, _)| found.get(*group).is_some()).map(|(_, slot)| slot);
    (slot, found.get(4).map_or("", |rest| rest.as_str()))
}

/// All that the answer says besides the form and the `taken` bytes, which are passed on as findings.
pub fn other_words(source: &str, taken: &[Range<usize>], stated: Verdict) -> String {
    let mut is_taken = vec![false; source.len()];
    for range in taken {
        if let Some(bytes) = is_taken.get_mut(range.clone()) {
            bytes.fill(true);
        }
    }
    let mut scan = Scan { stated, title: None, runs: Vec::new(), in_run: false };
    let mut start = 0;
    for raw in source.split_inclusive('\n') {
        let span = start..start + raw.trim_end().len();
        start += raw.len();
        if span.is_empty() {
            continue;
        } else if is_taken[span.end - 1] {
            scan.title.take_if(|(slot, _)| *slot == Slot::Findings);
            scan.keep_unanswered_title();
            scan.in_run = false;
        } else {
            scan.read(raw, span);
        }
    }
    scan.keep_unanswered_title();
    scan.runs.into_iter().map(|run| &source[run]).collect::<Vec<_>>().join("\n\n")
}

struct Scan {
    stated: Verdict,
    /// A title whose value has yet to come.
    title: Option<(Slot, Range<usize>)>,
    /// The stretches of other words.
    runs: Vec<Range<usize>>,
    in_run: bool,
}

impl Scan {
    fn read(&mut self, line: &str, span: Range<usize>) {
        let Some(words) = words(line) else { return self.keep(span) };
        let awaited = self.title.as_ref().map(|(slot, _)| *slot);
        // `ISSUES` is a title too, but under `Verdict` or on the first line it is the verdict.
        let is_verdict = (awaited == Some(Slot::Verdict) || span.start == 0) && self.fits(Slot::Verdict, &words);
        match if is_verdict { (None, words.as_str()) } else { split_title(&words) } {
            (None, "") if self.in_run && line.trim_start().starts_with("```") => self.keep(span),
            (None, "") => {}
            (None, title) if span.start == 0 && DOCUMENT_TITLE.is_match(title) => {}
            (Some(slot), "") => {
                // `Findings` may be followed by `High`.
                self.title.take_if(|(outer, _)| *outer == Slot::Findings && slot == Slot::Findings);
                self.keep_unanswered_title();
                self.title = Some((slot, span));
            }
            (Some(slot), value) if self.fits(slot, value) => {
                self.keep_unanswered_title();
                self.in_run = false;
            }
            (None, value) if awaited.is_some_and(|slot| self.fits(slot, value)) => {
                (self.title, self.in_run) = (None, false);
            }
            // After other words, a lone `None` may be their last line, so it is kept with them.
            (None, value) if awaited.is_none() && !self.in_run && self.stands_alone(value, &span) => {}
            _ => self.keep(span),
        }
    }

    fn fits(&self, slot: Slot, value: &str) -> bool {
        match slot {
            Slot::Verdict => is_verdict_word(value, self.stated),
            Slot::Findings => NONE.is_match(value),
            // A weak rating never belongs to a pass: it becomes a finding or stays among the other words.
            Slot::Rating => GOOD_RATING.is_match(value),
        }
    }

    /// Whether the value needs no title. A lone `None` further down could be about the validation.
    fn stands_alone(&self, value: &str, span: &Range<usize>) -> bool {
        self.fits(Slot::Verdict, value) || DENIAL.is_match(value) || (span.start == 0 && NONE.is_match(value))
    }

    /// A title with nothing below it may be where the answer was cut off.
    fn keep_unanswered_title(&mut self) {
        if let Some((_, span)) = self.title.take() {
            self.keep(span);
        }
    }

    fn keep(&mut self, span: Range<usize>) {
        // Only a rating's title is needed to understand the words below it.
        let title = self.title.take().filter(|(slot, _)| *slot == Slot::Rating);
        match self.runs.last_mut().filter(|_| self.in_run) {
            Some(run) => run.end = span.end,
            None => self.runs.push(title.map_or(span.start, |(_, title)| title.start)..span.end),
        }
        self.in_run = true;
    }
}
