//! The optional second-vendor pass. It is never a dependency: whatever goes wrong is a skip, with its reason.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;

use super::{Adapter, Request};
use crate::change::Change;
use crate::model::headless::Grant;
use crate::model::text::{excerpt, fenced_as};
use crate::runner::headless::FaultKind;
use crate::{files, job, template};

/// Any value but an empty one turns the pass off for the whole machine.
pub const KILL_SWITCH: &str = "TEAM_DISABLE_CROSS_MODEL";
pub const DEFAULT_VENDORS: [&str; 2] = ["codex", "agy"];
pub const PROMPT_CAP: usize = 128 << 10;
const OUTPUT_CAP: usize = 32 << 10;
const STDERR_CAP: usize = 4 << 10;
const TASK_SECTIONS: [&str; 3] = ["stated goal", "inferred goal", "acceptance signals"];

pub fn is_disabled() -> bool {
    std::env::var_os(KILL_SWITCH).is_some_and(|value| !value.is_empty())
}

/// What one vendor gave: its output, or why there is none.
#[derive(Debug, Clone, Serialize)]
pub struct Opinion {
    pub cli: String,
    pub output: Option<String>,
    /// In our own words alone.
    pub skip: Option<String>,
    /// What the vendor said as it failed.
    #[serde(rename = "vendorStderr")]
    complaint: Option<String>,
}

impl Opinion {
    pub fn skipped(cli: &str, reason: String) -> Self {
        Self { cli: cli.to_owned(), output: None, skip: Some(reason), complaint: None }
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

/// One attempt, which is never repeated.
pub async fn ask(
    cli: &str,
    grant: &Grant,
    prompt: &str,
    root: &Path,
    deadline: Duration,
    cancel: impl Future,
) -> Opinion {
    let Ok(mut adapter) = Adapter::find(cli, None, grant) else {
        return Opinion::skipped(cli, format!("{cli} not found on PATH"));
    };
    let (session, mark) = (uuid::Uuid::new_v4().to_string(), job::new_mark());
    let request = Request {
        prompt,
        directory: root,
        session: &session,
        resume: false,
        mark: &mark,
        deadline: Some(deadline),
        silence: None,
    };
    let call = async {
        let home = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        adapter.isolate_proxy(None, home.path())?;
        adapter.call(&request, cancel).await
    };
    let reply = match call.await {
        Ok(reply) => reply,
        Err(error) => return Opinion::skipped(cli, format!("{cli} failed to start ({})", error.root_cause())),
    };
    let fault = match reply.envelope.answer.map(|answer| adapter.redact(&answer)) {
        Ok(answer) if answer.len() > OUTPUT_CAP => {
            Ok(format!("{}\n[output truncated at {OUTPUT_CAP} bytes]", head(&answer, OUTPUT_CAP)))
        }
        other => other,
    };
    match (fault, reply.exit_code) {
        (Ok(output), _) => Opinion { cli: cli.to_owned(), output: Some(output), skip: None, complaint: None },
        (Err(fault), _) if fault.kind == FaultKind::Timeout => {
            Opinion::skipped(cli, format!("{cli} timed out after {} ms", deadline.as_millis()))
        }
        (Err(_), Some(0)) => Opinion::skipped(cli, format!("{cli} produced no output")),
        (Err(fault), code) => {
            // Some CLIs report a failure only on stdout, and fill stderr with warnings.
            let words = if fault.message.starts_with("it ") { reply.stderr.trim() } else { &fault.message };
            let ended = code.map_or("was ended by a signal".to_owned(), |code| format!("exited with code {code}"));
            Opinion {
                complaint: (!words.is_empty()).then(|| head(words, STDERR_CAP).to_owned()),
                ..Opinion::skipped(cli, format!("{cli} {ended}"))
            }
        }
    }
}

fn render(source: &str, values: &serde_json::Value) -> Result<String> {
    Ok(template::render(&template::embedded(&[("prompt", source)]), "prompt", values)?)
}

/// The prompt with as many whole files as fit, and the names of the rest. `None` if not even one fits.
pub fn code_prompt(change: &Change) -> Result<(Option<String>, Vec<String>)> {
    let mut room = PROMPT_CAP;
    loop {
        let (diff, dropped) = change.fit(room);
        let prompt =
            render(include_str!("../../templates/consult-code.md"), &json!({"diff": diff, "dropped": dropped}))?;
        if diff.is_empty() || prompt.len() <= PROMPT_CAP {
            return Ok(((!diff.is_empty()).then_some(prompt), dropped.into_iter().map(str::to_owned).collect()));
        }
        room = diff.len().saturating_sub(prompt.len() - PROMPT_CAP);
    }
}

/// The task gives way to the design, which is never cut. `None` if the design alone is too long.
pub fn design_prompt(name: &str, design: &str, task: &str) -> Result<Option<String>> {
    if design.trim().is_empty() {
        bail!("{name} is empty; write the design first");
    }
    let mut wanted = false;
    let in_section = |line: &&str| {
        if line.starts_with("# ") || line.starts_with("## ") {
            wanted = TASK_SECTIONS.contains(&line.trim_matches(['#', ' ']).to_lowercase().as_str());
        }
        wanted
    };
    for task in [task.lines().filter(in_section).collect::<Vec<_>>().join("\n"), String::new()] {
        let prompt = render(
            include_str!("../../templates/consult-design.md"),
            &json!({"name": name, "design": design, "task": task}),
        )?;
        if prompt.len() <= PROMPT_CAP {
            return Ok(Some(prompt));
        }
    }
    Ok(None)
}

/// A result line holds no byte of a vendor's: those are all inside the fence that follows it.
pub fn append_transcript(path: &Path, topic: &str, round: u32, opinions: &[&Opinion]) -> Result<()> {
    if opinions.is_empty() {
        return Ok(());
    }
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
    fn the_task_gives_way_and_the_design_is_never_cut() {
        let task = "# Task\n\n## Stated goal\n\nGOAL\n\n## Notes\n\nCHATTER\n\n## Acceptance signals\n\n".to_owned()
            + &"SIGNAL ".repeat(1000);
        let prompt = |size| design_prompt("design.md", &"d".repeat(size), &task).unwrap();
        assert!(prompt(10).is_some_and(|it| it.contains("GOAL") && it.contains("SIGNAL") && !it.contains("CHATTER")));
        assert!(
            prompt(PROMPT_CAP - 2000).is_some_and(|it| !it.contains("GOAL") && it.contains("No statement of the task"))
        );
        assert_eq!(prompt(PROMPT_CAP), None);
    }

    #[test]
    fn a_skip_is_one_line_whatever_the_vendor_said() {
        let opinion = Opinion {
            complaint: Some("a\r\nb\u{2028}c".into()),
            ..Opinion::skipped("agy", "agy exited with code 2".into())
        };
        assert_eq!(opinion.text(), "skip: agy exited with code 2: [vendor stderr] a b c");
    }
}
