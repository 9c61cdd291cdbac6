//! `loop verdict`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::output::{Exit, Output};
use crate::model::review::Remark;
use crate::model::review::{Assessment, Verdict};
use crate::model::text::uncoloured;
use crate::redact::Masked;
use crate::rules::answer::read_review;
use crate::sys::files;

/// Read a reviewer's answer. Exits 0 for a plain PASS, 1 for ISSUES or BLOCKED, and 3 for anything else
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop verdict review.md --json")]
pub struct VerdictArgs {
    /// The answer, or - for standard input
    file: PathBuf,
}

/// A reviewer's answer, as a loop would read it.
#[derive(Default, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadAnswer {
    verdict: Option<Verdict>,
    findings: Vec<Remark>,
    evidence: Option<String>,
    validation: Option<String>,
    /// What the answer says outside its findings.
    other_words: String,
    /// Why there is no verdict.
    reason: Option<String>,
}

pub fn run(args: &VerdictArgs, out: Output) -> Result<Exit> {
    let answer = Masked::from(uncoloured(&files::read_text(&args.file, files::LARGEST_TEXT)?));
    let (verdict, review) = match read_review(&answer).and_then(|review| Ok((review.strict_verdict()?, review))) {
        Ok(read) => read,
        Err(why) => {
            let value = ReadAnswer { reason: Some(why.to_string()), ..ReadAnswer::default() };
            return out.print(&value, format!("unreadable: {why}")).map(|()| Exit::Incomplete);
        }
    };
    let mut text = verdict.to_string();
    for finding in &review.findings {
        let location = finding.location.as_ref().map(|at| format!(" [{at}]")).unwrap_or_default();
        write!(text, "\n- [{}]{location} {}", finding.severity, finding.text)?;
    }
    for (label, assessment) in [("Evidence", &review.evidence), ("Validation", &review.validation)] {
        if let Some(assessment) = assessment {
            write!(text, "\n{label}: {}", assessment.text)?;
        }
    }
    if !review.other_words.is_empty() {
        write!(text, "\nOther words:\n{}", review.other_words)?;
    }
    let words = |assessment: Option<Assessment>| assessment.map(|assessment| assessment.text);
    let value = ReadAnswer {
        verdict: Some(verdict),
        findings: review.findings,
        evidence: words(review.evidence),
        validation: words(review.validation),
        other_words: review.other_words,
        reason: None,
    };
    out.print(&value, text)?;
    Ok(if verdict == Verdict::Pass { Exit::Done } else { Exit::NotClean })
}
