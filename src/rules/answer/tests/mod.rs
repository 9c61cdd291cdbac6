mod arbitration;
mod assessments;
mod findings;
mod fixtures;
mod passes;
mod properties;
mod records;
mod replies;
mod verdicts;

use super::read_review;
use crate::model::review::Unreadable;

/// An answer's reading on one line: the effective verdict, then each finding's severity and location.
fn reading(answer: &str) -> String {
    let (verdict, review) = match read_review(answer).and_then(|review| Ok((review.strict_verdict()?, review))) {
        Ok(read) => read,
        Err(Unreadable::WordyPass) => return "wordy".to_owned(),
        Err(_) => return "unreadable".to_owned(),
    };
    let findings = review.findings.iter().map(|finding| match &finding.location {
        Some(location) => format!(", {} {location}", finding.severity),
        None => format!(", {}", finding.severity),
    });
    format!("{verdict}{}", findings.collect::<String>())
}

/// Reports every misreading at once.
#[track_caller]
fn assert_readings<A: AsRef<str>>(cases: impl IntoIterator<Item = (A, &'static str)>) {
    let misread = cases.into_iter().filter_map(|(answer, expected)| {
        let (answer, found) = (answer.as_ref(), reading(answer.as_ref()));
        (found != expected).then(|| format!("{answer:?}\n  read as {found}, not {expected}\n"))
    });
    let misread: String = misread.collect();
    assert!(misread.is_empty(), "\n{misread}");
}

#[track_caller]
fn assert_all(expected: &'static str, answers: &[&str]) {
    assert_readings(answers.iter().map(|answer| (answer, expected)));
}

/// As [`assert_all`], with each text below the same verdict.
#[track_caller]
fn assert_all_below(verdict: &str, expected: &'static str, texts: &[&str]) {
    assert_readings(texts.iter().map(|text| (format!("## Verdict\n\n{verdict}\n\n{text}"), expected)));
}
