//! `loop verdict`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::output::{Exit, Output};
use crate::model::review::{Assessment, Verdict};
use crate::model::text::uncoloured;
use crate::verdict::read_review;
use crate::{files, redact};

/// Read a reviewer's answer. Exits 0 for PASS, 1 for ISSUES or BLOCKED, and 3 if it is unreadable
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop verdict review.md --json")]
pub struct Args {
    /// The answer, or - for standard input
    file: PathBuf,
}

pub fn run(args: &Args, out: Output) -> Result<Exit> {
    let answer = redact::credentials(&uncoloured(&files::read_text(&args.file, files::LARGEST_TEXT)?));
    let (verdict, review) = match read_review(&answer).and_then(|review| Ok((review.verdict()?, review))) {
        Ok(read) => read,
        Err(why) => {
            let value = json!({"verdict": null, "findings": [], "evidence": null, "validation": null, "reason": why.to_string()});
            return out.print(&value, format!("unreadable: {why}")).map(|()| Exit::Incomplete);
        }
    };
    let mut text = verdict.to_string();
    for finding in &review.findings {
        let location = finding.location.as_ref().map(|at| format!(" [{at}]")).unwrap_or_default();
        write!(text, "\n- [{}]{location} {}", finding.severity, finding.text)?;
    }
    for (label, assessment) in [("Evidence", &review.evidence), ("Validation", &review.validation)] {
        assessment.iter().try_for_each(|assessment| write!(text, "\n{label}: {}", assessment.text))?;
    }
    let words = |assessment: Option<Assessment>| assessment.map(|assessment| assessment.text);
    let value = json!({
        "verdict": verdict,
        "findings": review.findings,
        "evidence": words(review.evidence),
        "validation": words(review.validation),
        "reason": null,
    });
    out.print(&value, text)?;
    Ok(if verdict == Verdict::Pass { Exit::Done } else { Exit::NotClean })
}
