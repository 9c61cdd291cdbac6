use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::model::review::{Severity, Verdict};
use crate::rules::answer::read_review;

#[derive(Deserialize)]
struct Label {
    verdict: Option<Verdict>,
    findings: Vec<Expected>,
}

#[derive(Deserialize)]
struct Expected {
    severity: Severity,
    location: Option<String>,
    contains: String,
}

/// Every stored answer, with its name and label.
fn cases() -> Vec<(String, String, Label)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/verdicts");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let labels = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let mut cases: Vec<_> = labels
        .map(|path| {
            let answer = fs::read_to_string(path.with_extension("md")).unwrap();
            (path.display().to_string(), answer, serde_json::from_slice(&fs::read(&path).unwrap()).unwrap())
        })
        .collect();
    cases.sort_by(|a: &(String, _, _), b| a.0.cmp(&b.0));
    assert!(!cases.is_empty());
    cases
}

pub fn answers() -> Vec<String> {
    cases().into_iter().map(|(_, answer, _)| answer).collect()
}

fn assert_all_read_as_labelled(rewrite: impl Fn(&str) -> String) {
    let mut misread = Vec::new();
    for (name, answer, label) in cases() {
        let review = read_review(&rewrite(&answer));
        let verdict = review.as_ref().ok().and_then(|review| review.strict_verdict().ok());
        let findings = review.as_ref().ok().filter(|_| verdict.is_some()).map_or(&[][..], |review| &review.findings);
        let agree = findings.iter().zip(&label.findings).all(|(found, expected)| {
            (found.severity, &found.location) == (expected.severity, &expected.location)
                && found.text.contains(&expected.contains)
        });
        if verdict != label.verdict || findings.len() != label.findings.len() || !agree {
            misread.push(format!("{name}: {review:?}"));
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n\n"));
}

#[test]
fn every_stored_answer_is_read_as_labelled() {
    assert_all_read_as_labelled(str::to_owned);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    assert_all_read_as_labelled(|answer| format!("\u{feff}{}", answer.replace("\r\n", "\n").replace('\n', "\r\n")));
}

#[test]
fn no_break_spaces_after_markers_change_nothing() {
    assert_all_read_as_labelled(|answer| answer.replace("# ", "#\u{a0}").replace("\n- ", "\n-\u{a0}"));
}
