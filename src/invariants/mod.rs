//! What must hold of the readers on any input. Seeded tests and `scripts/fuzz` both call these checks.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use crate::agent::frame::Frame;
use crate::agent::headless::{self, Captured};
use crate::agent::screen::{Caret, Screen};
use crate::agent::transcript::{Assembler, Entry, TurnEnd};
use crate::agent::{Runners, limit};
use crate::model::seat::PaneState;
use crate::redact::Masked;
use crate::rules::answer;

static RUNNERS: LazyLock<Runners> = LazyLock::new(|| Runners::load(&toml::Table::new()).expect("built-in profiles"));

/// Whatever is taken from an answer is its author's own text.
pub fn answer(text: &str) {
    let reasons = answer::read_reply(text).responses.into_iter().map(|response| response.reason);
    let findings = answer::read_review(text).into_iter().flat_map(|review| review.findings).map(|it| it.text);
    // JSON is exempt, because its strings are unescaped.
    for taken in reasons.chain(findings).filter(|_| !text.contains("\":")) {
        assert!(text.contains(&taken), "{taken:?} is not in {text:?}");
    }
    for (_, claim) in
        answer::claims::read_additions(text, &[], true).iter().flatten().filter(|_| !text.contains(['|', '"', '\r']))
    {
        assert!(text.contains(claim.claim.lines().next().unwrap_or_default()), "{claim:?} is not in {text:?}");
    }
    _ = answer::claims::read_claims(text);
    answer::read_arbitration(text);
    Frame::of("tag").find(text, &None);
}

/// A transcript yields an answer only if one of its records held one.
pub fn transcript(text: &str) {
    let records: Vec<serde_json::Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    for runner in RUNNERS.iter() {
        let (mut assembler, mut has_spoken) = (Assembler::default(), false);
        for record in &records {
            runner.dialect.status(record, 1);
            for entry in runner.dialect.entries(record) {
                has_spoken |= matches!(entry, Entry::Said { .. } | Entry::TurnEnded { answer: Some(_), .. });
                match assembler.push(entry) {
                    Some((TurnEnd::Answered { text, .. }, _)) => {
                        assert!(std::mem::take(&mut has_spoken) || text.is_empty())
                    }
                    Some((TurnEnd::Failed { message, .. }, _)) => {
                        limit::ending(message, true, &chrono::DateTime::UNIX_EPOCH);
                    }
                    _ => {}
                }
            }
        }
    }
    for cli in headless::all() {
        (cli.read)(&Captured { exit: Some(0), stdout: text, stderr: text, result_file: text });
    }
}

/// A screen reads as ready for input only if its composer is empty and the cursor is not hidden by a dialog.
pub fn screen(capture: &str, width: u8, [x, y]: [u8; 2], visible: bool) {
    let screen = Screen::parse(capture, width.into(), String::new(), Caret { x: x.into(), y: y.into(), visible });
    for runner in RUNNERS.iter() {
        let (profile, reading) = (&runner.profile, runner.profile.read(&screen, None));
        let needs_cursor =
            profile.composer.shows_cursor && profile.other_composer.as_ref().is_none_or(|it| it.shows_cursor);
        assert!(!reading.state.takes_input() || (reading.draft.is_none() && (visible || !needs_cursor)), "{reading:?}");
        assert!(reading.state != PaneState::Shell && !profile.explain(&reading).is_empty());
    }
}

/// A key is masked whatever text surrounds it.
pub fn redaction(before: &str, after: &str) {
    const BODY: &str = "0Secret0Secret0Secret0Secret0Secret0";
    if before.contains(BODY) || after.contains(BODY) {
        return;
    }
    let leads = [" ", r"\n", r"\t", "%20", "%3D", "\x1b[1;32m", r"\033[0m", r"\u0020", "=3D", "_"];
    let after_a_lead = leads.iter().flat_map(|lead| ["sk-", "ghp_", "AIza"].map(|prefix| format!("{lead}{prefix}")));
    for key in after_a_lead.chain(["sk-ant-".to_owned()]) {
        let text = format!("{before}{key}{BODY}{after}");
        assert!(!Masked::from(text.as_str()).contains(BODY), "{text:?}");
    }
}

/// Feeds the reader that `LOOP_FUZZ` names.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    static READER: LazyLock<String> = LazyLock::new(|| std::env::var("LOOP_FUZZ").unwrap_or_default());
    let text = String::from_utf8_lossy(bytes);
    match (READER.as_str(), bytes) {
        ("transcript", _) => transcript(&text),
        ("screen", [.., width, x, y, flags]) => screen(&text, *width, [*x % 8, *y % 48], flags & 1 == 0),
        ("redaction", _) => redaction(&text, &text),
        _ => answer(&text),
    }
}
