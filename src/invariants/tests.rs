//! The fixtures, damaged at random.

use fastrand::Rng;
use serde_json::{Value, json};

/// Fragments to insert, separated by `¦`.
const MARKDOWN: &str = "\n¦\n¦\n\n¦\r\n¦\r¦\t¦ ¦    ¦- ¦1. ¦## ¦> ¦```¦---¦|¦|-|-|\n¦**¦`¦[¦]¦(¦)¦:¦：¦—¦•¦\u{a0}¦\
                        \u{feff}¦İ¦空¦✅¦\\¦{¦\"¦Verdict¦PASS¦ISSUES¦Findings¦Validation¦Summary¦P1¦F1¦fixed¦None¦\
                        a.rs:3¦ready for cross-review cycle 1";
const DRAWING: &str =
    "\n¦\n\n¦ ¦────¦╭──╮¦╰──╯¦│¦┃¦╹▀▀▀¦❯\u{a0}¦› ¦> ¦空¦🙂¦\u{301}¦\x1b[2m¦\x1b[7m¦\x1b[0m¦\x1b[¦\x08¦\t";
const SETTINGS: &str = " ¦\n¦`¦\"¦=¦:¦空¦(¦task-¦http://localhost/¦GEMINI_API_KEY=¦Authorization: Bearer ¦x";

fn fixtures(pattern: &str) -> Vec<String> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    crate::sys::files::below(&folder, pattern).map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn strewn(rng: &mut Rng, text: &str, scraps: &str, most: usize) -> String {
    let (mut text, scraps) = (text.to_owned(), scraps.split('¦').collect::<Vec<_>>());
    for _ in 0..rng.usize(..most) {
        text.insert_str(text.floor_char_boundary(rng.usize(..=text.len())), rng.choice(&scraps).unwrap());
    }
    text
}

/// Puts values of the wrong kind here and there, as a CLI that changes its format would.
fn drift(rng: &mut Rng, value: &mut Value) {
    let oddities =
        [json!(null), json!(-1), json!(u64::MAX), json!(1e300), json!(""), json!([[]]), json!({}), json!(true)];
    match value {
        _ if rng.u8(..12) == 0 => *value = rng.choice(oddities).unwrap(),
        Value::Array(items) => items.iter_mut().for_each(|item| drift(rng, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| drift(rng, field)),
        _ => {}
    }
}

#[test]
fn every_text_taken_from_a_damaged_answer_is_the_authors() {
    let (mut rng, answers) = (Rng::with_seed(1), fixtures("verdicts/*.md"));
    for _ in 0..1000 {
        let answer = if rng.bool() { rng.choice(&answers).unwrap() } else { "Verdict: ISSUES\n" };
        super::answer(&strewn(&mut rng, answer, MARKDOWN, 30));
    }
}

#[test]
fn a_drifted_transcript_makes_up_no_answer() {
    let (mut rng, transcripts) =
        (Rng::with_seed(2), [fixtures("transcripts/*.jsonl"), fixtures("headless/*/*.stdout")]);
    for _ in 0..200 {
        let kind = rng.choice(&transcripts).unwrap();
        let lines = rng.choice(kind).unwrap().lines();
        let mut records: Vec<Value> = lines.filter_map(|line| serde_json::from_str(line).ok()).collect();
        records.retain(|_| rng.u8(..5) > 0);
        records.iter_mut().for_each(|record| drift(&mut rng, record));
        super::transcript(&records.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn a_damaged_screen_invites_no_key_into_a_draft() {
    let (mut rng, screens) = (Rng::with_seed(3), fixtures("screens/*/*.ansi"));
    for _ in 0..400 {
        let screen = rng.choice(&screens).unwrap();
        let (screen, rows) = (strewn(&mut rng, screen, DRAWING, 6), screen.lines().count() as u8);
        super::screen(&screen, rng.u8(..160), [rng.u8(..8), (rows + 1).saturating_sub(rng.u8(..9))], rng.bool());
    }
}

#[test]
fn no_surroundings_hide_a_key() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..500 {
        super::redaction(&strewn(&mut rng, "", SETTINGS, 6), &strewn(&mut rng, "", SETTINGS, 6));
    }
}
