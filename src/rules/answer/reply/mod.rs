//! Reads a worker's answer: its ready line, its word on each finding, its report, and whether it asks something.

mod report;
mod responses;

use self::report::{ReportSection, section, title_of};
use self::responses::responses;
use super::outline::{Kind, Line, Outline, is_fence};
use super::text::{pattern, plain};
use crate::model::reply::{ReadyLine, Reply};

pattern!(
    READY = r#"^(?:[-+>#"'(\[ ]|[0-9]+[.)] |x\] )*ready for cross[ -]*review[ ,:(-]*(?:cycle[ :#]*([0-9]+"#,
    r#"|n))?[-.!"')\]# ]*$"#
);
pattern!(
    /// A line that negates or only announces the one below it.
    LEADS_ON = r"(?:\bnot|n't|\bnot yet|\b(?:will|would|i'll) (?:say|write|be|send|reply|end)[a-z ]*):?$"
);
pattern!(
    NO_VALIDATION = r"^[-( ]*(?:none(?: (?:yet|run|performed))?|nothing(?: run)?",
    r"|not (?:yet )?(?:run|done|tested|validated)(?: yet)?",
    r"|no (?:tests?|validation)(?: (?:was|were))?(?: run)?",
    r"|(?:i )?(?:did not|didn't) run (?:any |the )?(?:tests|anything)|todo|tbd|pending|skipped",
    r"|n/a)?[.!) ]*$"
);
pattern!(
    REQUEST = r"\b(?:let me know|tell me) (?:which|whether|what|how|where|when|your",
    r"|if (?:i should|you(?:'d| would)? (?:want|prefer)))\b",
    r"|\bplease (?:confirm|advise|clarify|choose|pick|decide|provide|specify|tell me)\b",
    r"|\b(?:i need|waiting (?:for|on)|awaiting) (?:your|you to|a decision)\b"
);
pattern!(QUESTION_MARK = r#"[^ ]\?+(?:$|[ )"']|[^ -~])"#);
pattern!(
    COURTESY = r"[^.?!]*\b(?:anything (?:else|more|further)|any (?:other |more |further )?questions",
    r"|what you think)\b[^.?!]*[.?!]?"
);
pattern!(CODE_OR_QUOTED = r#"`[^`]*`|"[^"]*"|“[^”]*”"#);

/// Reads a worker's answer. What it does not say is left empty.
pub fn read_reply(answer: &str) -> Reply {
    let outline = Outline::of(answer);
    let lines = outline.lines.as_slice();
    let validation = section(&outline, ReportSection::Validation).filter(|text| !NO_VALIDATION.is_match(&plain(text)));
    Reply {
        ready: (0..lines.len()).rev().find_map(|at| ready_line(&outline, at)),
        responses: responses(&outline),
        task: section(&outline, ReportSection::Task),
        base: section(&outline, ReportSection::Base),
        summary: section(&outline, ReportSection::Summary),
        validation,
        asks_question: asks_question(lines),
    }
}

fn is_ready(line: &Line) -> bool {
    READY.is_match(&line.plain) && !line.text.contains(['❌', '🚫', '⛔'])
}

fn ready_line(outline: &Outline, at: usize) -> Option<ReadyLine> {
    let line = outline.lines.get(at).filter(|line| is_ready(line))?;
    let before = outline.lines[..at].iter().rev().find(|line| !is_fence(line.text));
    if before.is_some_and(|before| LEADS_ON.is_match(&before.plain) && (!line.opens || before.plain.ends_with(':'))) {
        return None;
    }
    let cycle = READY.captures(&line.plain)?.get(1).and_then(|number| number.as_str().parse().ok());
    Some(ReadyLine { text: outline.whole(std::slice::from_ref(line)).to_owned(), cycle })
}

fn asks_question(lines: &[Line]) -> bool {
    let spoken: Vec<&Line> =
        lines.iter().filter(|line| !line.is_shown() && line.kind != Kind::Rule && !is_ready(line)).collect();
    // The end is the last two paragraphs with their lists, for options and a recommendation often follow a question.
    let mut paragraphs = spoken.iter().enumerate().rev().filter(|(_, line)| line.opens && line.depth == 0);
    let (last, before) = (paragraphs.next(), paragraphs.next());
    let start = match last {
        Some((at, line)) if line.is_heading() || title_of(line).is_some() => at,
        _ => before.map_or(0, |(at, _)| at),
    };
    spoken[start..].iter().any(|line| {
        let words = plain(&CODE_OR_QUOTED.replace_all(line.text, "code"));
        let words = COURTESY.replace_all(&words, "");
        QUESTION_MARK.is_match(&words) || REQUEST.is_match(&words)
    })
}
