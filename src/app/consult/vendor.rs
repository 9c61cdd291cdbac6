//! Asks other vendors' CLIs, and keeps what they said.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::agent::headless::FaultKind;
use crate::model::headless::Permissions;
use crate::model::text::{excerpt, fenced_as};
use crate::seat::headless::{Adapter, Query, Timeout};
use crate::sys::{files, job};

const OUTPUT_CAP: usize = 32 << 10;
const STDERR_CAP: usize = 4 << 10;

/// What one vendor gave: its output, or why there is none.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct VendorOutput {
    pub cli: String,
    pub output: Option<String>,
    /// The output with its private addresses, which the verifier may need in order to check a claim.
    #[serde(skip)]
    pub claims: Option<String>,
    /// In our own words alone.
    pub skip: Option<String>,
    /// What the vendor said as it failed.
    #[serde(rename = "vendorStderr")]
    complaint: Option<String>,
}

impl VendorOutput {
    pub fn skipped(cli: &str, reason: String) -> Self {
        Self { cli: cli.to_owned(), output: None, claims: None, skip: Some(reason), complaint: None }
    }

    /// The output, or exactly one line that starts with `skip: `.
    pub fn text(&self) -> String {
        let complaint = self.complaint.as_ref().map(|words| format!(": [vendor stderr] {words}")).unwrap_or_default();
        self.output.clone().unwrap_or_else(|| {
            excerpt(&format!("skip: {}{complaint}", self.skip.as_deref().unwrap_or_default()), usize::MAX)
        })
    }

    pub fn fenced(&self) -> String {
        fenced_as("DATA", &self.text())
    }
}

/// The head of a text, cut between characters.
fn head(text: &str, cap: usize) -> &str {
    &text[..text.floor_char_boundary(cap)]
}

/// The number of the signal that ended a consultation.
pub struct Signalled(pub u8);

/// Side by side. After a signal each vendor's processes are ended.
pub async fn ask_all(
    clis: &[String],
    permissions: &Permissions,
    prompt: &str,
    root: &Path,
    deadline: Duration,
) -> Result<Result<Vec<VendorOutput>, Signalled>> {
    let interruption = job::interruption()?;
    let asks = clis.iter().map(|cli| Ok(ask(cli, permissions, prompt, root, deadline, job::interruption()?)));
    let opinions = futures_util::future::join_all(asks.collect::<Result<Vec<_>>>()?).await;
    Ok(tokio::time::timeout(Duration::ZERO, interruption).await.map_or(Ok(opinions), |signal| Err(Signalled(signal))))
}

/// One attempt, which is never repeated.
async fn ask(
    cli: &str,
    permissions: &Permissions,
    prompt: &str,
    root: &Path,
    deadline: Duration,
    cancel: impl Future,
) -> VendorOutput {
    let Ok(mut adapter) = Adapter::find(cli, None, permissions) else {
        return VendorOutput::skipped(cli, format!("{cli} not found on PATH"));
    };
    let reply = match adapter.call(&Query::new(prompt, root, Timeout::Total(deadline)), cancel).await {
        Ok(reply) => reply,
        Err(error) => return VendorOutput::skipped(cli, format!("{cli} failed to start ({})", error.root_cause())),
    };
    let capped = |answer: &str| match answer.len() > OUTPUT_CAP {
        true => format!("{}\n[output truncated at {OUTPUT_CAP} bytes]", head(answer, OUTPUT_CAP)),
        false => answer.to_owned(),
    };
    match (reply.envelope.answer, reply.exit_code) {
        (Ok(answer), _) => VendorOutput {
            cli: cli.to_owned(),
            output: Some(capped(&adapter.redact(&answer))),
            claims: Some(capped(&answer)),
            skip: None,
            complaint: None,
        },
        (Err(fault), _) if fault.kind == FaultKind::Timeout => {
            VendorOutput::skipped(cli, format!("{cli} timed out after {} ms", deadline.as_millis()))
        }
        (Err(_), Some(0)) => VendorOutput::skipped(cli, format!("{cli} produced no output")),
        (Err(fault), code) => {
            // Some CLIs report a failure only on stdout, and fill stderr with warnings.
            let words = if fault.is_quoted { &fault.message } else { reply.stderr.trim() };
            let ended = code.map_or("was ended by a signal".to_owned(), |code| format!("exited with code {code}"));
            VendorOutput {
                complaint: (!words.is_empty()).then(|| head(words, STDERR_CAP).to_owned()),
                ..VendorOutput::skipped(cli, format!("{cli} {ended}"))
            }
        }
    }
}

/// Appends the vendors' results. A vendor's text goes only inside a fence, never into the result line above the fence.
pub fn append_transcript(path: &Path, topic: &str, round: u32, opinions: &[&VendorOutput]) -> Result<()> {
    let date = chrono::Local::now().format("%F");
    let mut text = if path.exists() {
        String::new()
    } else {
        format!("---\ntopic: {}\ndate: {date}\nphase: cross-model-raw\n---\n", json!(topic))
    };
    for opinion in opinions {
        let result =
            opinion.output.as_ref().map_or("skip".to_owned(), |output| format!("output, {} bytes", output.len()));
        text += &format!("\nround {round} {}: {result}\n\n{}\n", opinion.cli, opinion.fenced());
    }
    files::make_parent(path)?;
    files::append_lines(path, &crate::model::text::printable(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_is_one_line_whatever_the_vendor_said() {
        let opinion = VendorOutput {
            complaint: Some("a\r\nb\u{2028}c".into()),
            ..VendorOutput::skipped("agy", "agy exited with code 2".into())
        };
        assert_eq!(opinion.text(), "skip: agy exited with code 2: [vendor stderr] a b c");
    }
}
