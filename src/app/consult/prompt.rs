//! The prompts of a consultation, made to fit.

use anyhow::{Result, bail};
use serde_json::json;

use crate::render::change::UnshownLists;
use crate::render::template;
use crate::rules::diff::Diff;

pub const PROMPT_CAP: usize = 128 << 10;
const TASK_SECTIONS: [&str; 3] = ["stated goal", "inferred goal", "acceptance signals"];

fn render(source: &str, values: &serde_json::Value) -> Result<String> {
    template::render(&template::embedded(&[("prompt", source)]), "prompt", values)
}

/// The prompt with as many whole files as fit, and the names of the rest. `None` if not even one fits.
pub fn code_prompt(change: &Diff) -> Result<(Option<String>, Vec<String>)> {
    let (mut room, unshown) = (PROMPT_CAP, UnshownLists::of(&change.unshown).render()?);
    loop {
        let (diff, dropped) = change.fit(room);
        let prompt =
            render(include_str!("../../../templates/consult-code.md"), &json!({"diff": diff, "dropped": dropped}))?
                + &unshown;
        if diff.is_empty() || prompt.len() <= PROMPT_CAP {
            let withheld = change.unshown.iter().filter(|file| file.reason.is_withheld() && !file.reason.is_secret());
            let dropped = dropped.into_iter().chain(withheld.map(|file| file.path.as_str()));
            return Ok(((!diff.is_empty()).then_some(prompt), dropped.map(str::to_owned).collect()));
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
            include_str!("../../../templates/consult-design.md"),
            &json!({"name": name, "design": design, "task": task}),
        )?;
        if prompt.len() <= PROMPT_CAP {
            return Ok(Some(prompt));
        }
    }
    Ok(None)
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
}
