//! The demo's two agents. They are small programs and no models, but the defect that they find and fix is real.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::disguise::{Disguise, Key, Model, keyboard};

pub const SCRIPT: &str = "mean.sh";
pub const PLANTED: &str = "#!/bin/sh
# Prints the mean of its arguments, or nothing if there are none.
sum=0
for number in \"$@\"; do sum=$((sum + number)); done
echo $((sum / $#))
";
const GUARD: &str = "[ $# -gt 0 ] || exit 0";
/// Milliseconds that a stand-in takes over each request, so that a person can follow.
pub const PACE_VARIABLE: &str = "LOOP_STAND_IN_PACE";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Worker,
    Reviewer,
}

pub fn play(part: Part) -> Result<()> {
    let (model, banner) = match part {
        Part::Worker => (Model::Claude, "Stand-in worker: a script, not Claude Code"),
        Part::Reviewer => (Model::Codex, "Stand-in reviewer: a script, not Codex"),
    };
    let pace = Duration::from_millis(std::env::var(PACE_VARIABLE).ok().and_then(|it| it.parse().ok()).unwrap_or(0));
    let (next_key, mut agent) = (keyboard()?, Disguise::new(model)?);
    loop {
        agent.draw(banner, "")?;
        match next_key() {
            Key::Quit => return Ok(()),
            Key::Lull => {}
            Key::Text(text) => agent.draft.push_str(&text),
            Key::Enter => match std::mem::take(&mut agent.draft).trim() {
                "" => {}
                "/clear" => agent.new_conversation()?,
                prompt => {
                    agent.accept(prompt)?;
                    agent.draw(banner, "")?;
                    std::thread::sleep(pace);
                    let request = prompt
                        .split(' ')
                        .find(|word| word.ends_with(".md"))
                        .and_then(|file| fs::read_to_string(file).ok());
                    agent.answer(&match (request, part) {
                        (None, _) => "I am a stand-in, and understand only the loop's requests.".to_owned(),
                        (Some(request), Part::Worker) => work(&request)?,
                        (Some(_), Part::Reviewer) => review()?,
                    })?;
                }
            },
        }
    }
}

/// Runs the script, and returns its output or its complaint.
fn run(arguments: &[&str]) -> Result<Result<String, String>> {
    let output = Command::new("sh").arg(SCRIPT).args(arguments).output().context("cannot run sh")?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() && output.stderr.is_empty() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    })
}

fn validation(arguments: &[&str]) -> Result<String> {
    let outcome = run(arguments)?.map_or_else(|error| format!("fails: {error}"), |mean| format!("prints \"{mean}\""));
    Ok(format!("- `{}` {outcome}", [&["sh", SCRIPT], arguments].concat().join(" ")))
}

fn work(request: &str) -> Result<String> {
    let ready = request.split('"').find(|words| words.starts_with("ready for cross-review")).unwrap_or_default();
    let finding = request.lines().find(|line| line.contains(&format!("[{SCRIPT}:")));
    let report = match finding
        .and_then(|line| line.split("**").nth(1).zip(line.rsplit([':', ']']).nth(1)?.parse::<usize>().ok()))
    {
        Some((id, line)) => {
            let script = fs::read_to_string(SCRIPT)?;
            let mut lines: Vec<_> = script.lines().collect();
            lines.insert(line.saturating_sub(1).min(lines.len()), GUARD);
            fs::write(SCRIPT, lines.join("\n") + "\n")?;
            let checks = [validation(&["2", "4", "9"])?, validation(&[])?].join("\n");
            format!(
                "- {id}: fixed - it now stops before the division\n\n## Summary\n\nAdded `{GUARD}`.\n\n## Validation\n\n{checks}"
            )
        }
        None => format!("## Summary\n\nAdded {SCRIPT}.\n\n## Validation\n\n{}", validation(&["2", "4", "9"])?),
    };
    Ok(format!("I am a stand-in, not a model.\n\n{report}\n\n{ready}"))
}

fn review() -> Result<String> {
    let (verdict, findings) = match run(&[])? {
        Ok(_) => ("PASS", "None.".to_owned()),
        Err(error) => {
            let line =
                fs::read_to_string(SCRIPT)?.lines().position(|line| line.contains("/ $#")).map_or(1, |index| index + 1);
            (
                "ISSUES",
                format!(
                    "- [severity: P1] [{SCRIPT}:{line}] With no arguments it should print nothing, but it fails: {error}"
                ),
            )
        }
    };
    Ok(format!("I am a stand-in, not a model.\n\n## Verdict\n\n{verdict}\n\n## Findings\n\n{findings}"))
}
