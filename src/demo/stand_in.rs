//! The demo's two agents. They are small programs, not models.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::style::Stylize;

use super::disguise::{CliKind, ImitatedCli, Key, keyboard};
use super::project;

/// Names a file with the milliseconds that a stand-in takes over each request, so that the user can follow.
pub const PACE_VARIABLE: &str = "LOOP_STAND_IN_PACE";
const REDRAW: Duration = Duration::from_millis(50);

/// Which side of the loop a stand-in plays.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum StandInRole {
    Worker,
    Reviewer,
}

pub fn play(part: StandInRole) -> Result<()> {
    let (model, banner) = match part {
        StandInRole::Worker => (CliKind::Claude, "Stand-in worker: a script, not Claude Code"),
        StandInRole::Reviewer => (CliKind::Codex, "Stand-in reviewer: a script, not Codex"),
    };
    let pace = || {
        let milliseconds = fs::read_to_string(std::env::var_os(PACE_VARIABLE)?).ok()?.parse().ok()?;
        Some(Duration::from_millis(milliseconds))
    };
    let (next_key, mut agent) = (keyboard()?, ImitatedCli::new(model)?);
    loop {
        draw(&mut agent, banner, "")?;
        match next_key() {
            Key::Quit => return Ok(()),
            Key::Lull => {}
            Key::Text(text) => agent.draft.push_str(&text),
            Key::Enter => match std::mem::take(&mut agent.draft).trim() {
                "" => {}
                "/clear" => agent.new_conversation()?,
                prompt => {
                    agent.accept(prompt)?;
                    let answer = answer(part, prompt)?;
                    stream(&mut agent, banner, &answer, pace().unwrap_or_default())?;
                    agent.answer(&answer)?;
                }
            },
        }
    }
}

fn answer(part: StandInRole, prompt: &str) -> Result<String> {
    let request = prompt.split(' ').find(|word| word.ends_with(".md")).and_then(|file| fs::read_to_string(file).ok());
    let words = match (request, part) {
        (None, _) => "I understand only the loop's requests.".to_owned(),
        (Some(request), StandInRole::Worker) => project::work(&request)?,
        (Some(request), StandInRole::Reviewer) => project::review(&request)?,
    };
    // A pass that says anything more would have to be confirmed.
    Ok(if matches!(part, StandInRole::Reviewer) { words } else { format!("I am a stand-in, not a model.\n\n{words}") })
}

/// Shows the answer bit by bit, as a model would, and then pauses.
fn stream(agent: &mut ImitatedCli, banner: &str, answer: &str, pace: Duration) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < pace {
        let letters = answer.len() as f64 * 1.25 * began.elapsed().div_duration_f64(pace);
        draw(agent, banner, &format!("\n{}", answer.chars().take(letters as usize).collect::<String>()))?;
        std::thread::sleep(REDRAW);
    }
    Ok(())
}

/// Wraps lines between words, since [`ImitatedCli`] would cut through them.
fn draw(agent: &mut ImitatedCli, banner: &str, coming: &str) -> Result<()> {
    let width = crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns)).max(12) - 4;
    let said = std::mem::take(&mut agent.lines);
    let lines = said.iter().map(String::as_str).chain(coming.lines());
    agent.lines = lines.map(|line| coloured(line, width).unwrap_or_else(|| textwrap::fill(line, width))).collect();
    let drawn = agent.draw(banner, "");
    agent.lines = said;
    Ok(drawn?)
}

/// [`ImitatedCli`] counts escape sequences as letters, so a line is coloured only if it still fits with them.
fn coloured(line: &str, width: usize) -> Option<String> {
    let styled = match line {
        "ISSUES" => line.red().bold(),
        _ if line == "PASS" || line.starts_with("ready for") => line.green(),
        _ => line.strip_prefix("## ")?.magenta().bold(),
    };
    Some(styled.to_string()).filter(|styled| styled.len() <= width)
}
